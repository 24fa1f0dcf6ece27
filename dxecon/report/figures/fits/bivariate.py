"""Figures of a bivariate fit, of one test or of several in the same studies."""

import textwrap
import warnings

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.special import expit

from dxecon.errors import DxeconError, InputError
from dxecon.report.figures.fits.forest import FONT, ROW, forest, forest_size, shortened, style_of
from dxecon.report.figures.fits.trace import trace_of_slowest
from dxecon.report.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    Look,
    key,
    legend,
    panels,
    roc_axes,
)
from dxecon.report.registry import Drawing
from dxecon.spec.places import Origin, Place
from dxecon.synthesis.data.studies import CELLS
from dxecon.synthesis.engines.maximum_likelihood.intervals import LOGIT
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.bivariate.moses_littenberg import MosesLittenberg, moses_littenberg
from dxecon.synthesis.models.bivariate.result import BivariateFit, MixedFit

MOST_INFLUENTIAL = 40


def sroc(fit: BivariateFit, ax: Axes, *, moses: bool = False) -> None:
    studies = fit.study_table()
    people = studies[CELLS].sum(axis="columns")
    ax.scatter(
        1 - studies["specificity"],
        studies["sensitivity"],
        s=12 + 130 * np.sqrt(people / people.max()),
        facecolors="none",
        edgecolors=GREY,
        linewidths=0.8,
        clip_on=False,
    )
    entries = [(key(ls="", marker="o", mfc="none", color=GREY), "Study (larger if more people)")]
    point = 1 - fit.table.loc["specificity", "estimate"], fit.table.loc["sensitivity", "estimate"]
    entries += [(ax.plot(*point, "D", color=RED, ms=6, zorder=5)[0], "Summary point")]
    curves: list[tuple[pd.DataFrame, str, Look]]
    curves = [(fit.curve(), "Summary curve, observed range", {"color": BLUE})]
    curves += [
        (fit.region("confidence"), "95% confidence region", {"color": RED, "lw": 1.2}),
        (fit.region("prediction"), "95% prediction region", {"color": INK, "lw": 1, "ls": "--"}),
    ]
    if moses and (line := moses_line(fit)) is not None:
        curves += [(line.curve(), "Moses-Littenberg (superseded)", {"color": GREEN, "ls": ":"})]
    for table, label, style in curves:
        if len(table.dropna()) > 1:
            entries.append((ax.plot(table["fpf"], table["sensitivity"], **style)[0], label))
    roc_axes(ax)
    legend(ax, entries)


def moses_line(fit: BivariateFit) -> MosesLittenberg | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return moses_littenberg(fit.studies)
    except DxeconError:  # too few studies, or too alike, for a line
        return None


def linked_roc(fit: MixedFit, ax: Axes) -> None:
    """Each study's tests joined by a line, with each test's summary."""
    studies, tests, estimates = fit.study_table(), fit.studies.tests, fit.table["estimate"]
    studies["fpf"] = 1 - studies["specificity"]
    people = studies[CELLS].sum(axis="columns")
    links = [rows[["fpf", "sensitivity"]].to_numpy() for _, rows in studies.groupby("study")]
    ax.add_collection(LineCollection(links, colors=GREY, linewidths=0.5, alpha=0.6, zorder=1))
    entries = []
    for at, test in enumerate(tests):
        style, own = style_of(at), studies["test"] == test
        ax.scatter(
            studies["fpf"][own],
            studies["sensitivity"][own],
            s=10 + 70 * np.sqrt(people[own] / people.max()),
            marker=style["marker"],
            facecolors="none",
            edgecolors=style["color"],
            linewidths=0.7,
            alpha=0.8,
            clip_on=False,
        )
        lines: tuple[Look, ...] = {"lw": 1.7, "ls": "-"}, {"lw": 1.2, "ls": "--"}
        for table, line in zip((fit.curve(test=test), fit.region(test=test)), lines, strict=True):
            ax.plot(table["fpf"], table["sensitivity"], color=style["color"], zorder=4, **line)
        point = 1 - estimates[test, "specificity"], estimates[test, "sensitivity"]
        ax.plot(*point, ms=7, mec="white", mew=0.7, zorder=5, **style)
        entries.append((key(**style), f"{test}: summary point and curve"))
    entries += [
        (key(color=GREY, lw=0.5, marker="o", mfc="none"), "One study (larger if more people)"),
        (key(color=INK, lw=1.2, ls="--"), "95% confidence region"),
    ]
    roc_axes(ax)
    legend(ax, entries)


def regression(fit: MixedFit, ax: Axes, *, covariate: str | None = None) -> None:
    """Observed and fitted accuracy against one covariate, with any others held as in the table."""
    layout, known, studies = fit.layout, fit.uncertainty, fit.study_table()
    if not layout.point:
        raise InputError("This fit has no covariate to plot. Fit it again with `covariate`.")
    name = Place(Origin("plot")).choose(
        covariate or next(iter(layout.point)), layout.point, "covariate"
    )
    categories = [one for column, one in layout.regression.categories() if column == name]
    grid = categories or np.linspace(studies[name].min(), studies[name].max(), 41).tolist()
    means = np.array([layout.means(known.rows, {**layout.point, name: x}) for x in grid])
    people, count = studies[CELLS].sum(axis="columns"), len(layout.tests)
    for i, (side, axes) in enumerate(zip(SIDES, panels(ax, 1, 2, sharey=True)[0], strict=True)):
        for test, label in enumerate(layout.tests):
            style = style_of(test)
            own = studies[studies["test"] == label] if count > 1 else studies
            fitted, low, high = np.transpose(
                [known.band(expit(row), LOGIT) for row in means[..., 2 * test + i]]
            )
            x = own[name]
            if categories:
                places = np.arange(len(grid)) + ((test + 0.5) / count - 0.5) * 0.8
                x = places[pd.Index(categories).get_indexer(x)] - 0.1 / count
                axes.vlines(places + 0.1 / count, low, high, color=style["color"], lw=1.5)
                axes.plot(places + 0.1 / count, fitted, ls="", ms=5, **style)
            else:
                axes.fill_between(grid, low, high, color=style["color"], alpha=0.15, lw=0)
                axes.plot(grid, fitted, color=style["color"])
            size = 8 + 60 * np.sqrt(people[own.index] / people.max())
            hollow = {"facecolors": "none", "edgecolors": style["color"], "linewidths": 0.6}
            axes.scatter(x, own[side], size, marker=style["marker"], clip_on=False, **hollow)
        if categories:
            crowded = sum(map(len, categories)) > 30
            labels = [shortened(category, 24) for category in categories]
            axes.set_xticks(range(len(grid)), labels, rotation=90 * crowded)
            axes.set_xlim(-0.5, len(grid) - 0.5)
        else:
            axes.locator_params(axis="x", nbins=5)
        axes.set(title=side.capitalize(), xlabel=name, ylim=(0, 1))
    if count > 1:
        legend(ax, [(key(**style_of(at)), test) for at, test in enumerate(layout.tests)])


def influence_size(fit: BivariateFit, **options: object) -> tuple[float, float]:
    return WIDTH, ROW * min(len(fit.studies), MOST_INFLUENTIAL) + 1


def influence(fit: BivariateFit, ax: Axes, *, table: pd.DataFrame | None = None) -> None:
    """The summary without each study, the most influential first."""
    table = fit.influence() if table is None else table
    table = table.sort_values("cooks_distance", ascending=False).head(MOST_INFLUENTIAL)
    y = np.arange(len(table))
    left, middle, right = panels(ax, 1, 3)[0]
    for axes, side in zip((left, middle), SIDES, strict=True):
        estimate, low, high = fit.table.loc[side, ["estimate", "lower", "upper"]]
        axes.axvspan(low, high, color=PALE, alpha=0.5, lw=0)
        axes.axvline(estimate, color=RED, lw=0.8)
        axes.plot(table[side], y, "o", color=BLUE, ms=3.5)
        axes.set_xlabel(f"{side.capitalize()} without it")
    right.barh(y, table["cooks_distance"], color=GREY, height=0.6)
    right.set_xlabel("Cook's distance")
    for axes in (left, middle, right):
        axes.set(yticks=[], ylim=(len(table) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=3)
    names = [textwrap.shorten(name, 32, placeholder="…") for name in table.index]
    left.set_yticks(y, names, fontsize=FONT)


_OF_ANY = {
    "forest": Drawing(forest, forest_size),
    "regression": Drawing(regression, (WIDTH, 3.8)),
    "trace": trace_of_slowest(lambda fit: fit.thinned_sample()),
}
FIGURES = {
    "fit": {
        "sroc": Drawing(sroc, (WIDTH, 5.8)),
        "influence": Drawing(influence, influence_size),
        **_OF_ANY,
    },
    "linked": {"sroc": Drawing(linked_roc, (WIDTH, 5.8)), **_OF_ANY},
}
