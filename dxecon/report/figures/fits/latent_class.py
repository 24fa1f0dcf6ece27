"""Figures of a latent class fit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dxecon.report.figures.fits.comparison import (
    ACCURACY_TITLES,
    COMPARISONS,
    accuracy_rows,
    intervals,
    intervals_of,
)
from dxecon.report.figures.style import BLUE, GREY, PALE, RED, WIDTH, key, legend, ticks, wrap
from dxecon.report.registry import Drawing
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.latent_class.result import LatentClassFit

MOST_PAIRS = 28


def _accuracy_rows(fit: LatentClassFit) -> pd.DataFrame:
    series = "Posterior" if fit.method == "bayes" else "Estimate"
    return accuracy_rows(fit, series, fit.prior_limits())


def _study_rows(fit: LatentClassFit, rows: slice) -> pd.DataFrame:
    table = fit.study_table()
    table = table[table["study"].isin(fit.studies.names[rows])]
    return table.assign(label=table["study"], series=table["test"].replace("", "Prevalence"))


def studies(fit: LatentClassFit, ax: Axes, *, rows: slice = slice(None)) -> None:
    table = _study_rows(fit, rows)
    shown = [name for name in ("prevalence", *SIDES) if name in set(table["quantity"])]
    intervals(ax, table, {name: name.capitalize() for name in shown})


def studies_size(fit: LatentClassFit, *, rows: slice = slice(None)) -> tuple[float, float]:
    table = _study_rows(fit, rows)
    series = table["series"].nunique()
    return WIDTH, 1.3 + table["study"].nunique() * max(0.26, 0.08 * series)


def patterns(fit: LatentClassFit, ax: Axes) -> None:
    """On square-root scales, where a count's scatter is much the same at any size."""
    table = fit.predictive_checks()["patterns"]
    outside = (table["observed"] < table["lower"]) | (table["observed"] > table["upper"])
    top = 1.08 * table[["observed", "upper"]].to_numpy().max()
    ax.plot([0, top], [0, top], color=GREY, lw=0.7, zorder=0)
    ax.vlines(table["expected"], table["lower"], table["upper"], color=PALE, lw=2, zorder=1)
    entries = [(key(color=PALE, lw=2), "95% of replicates")]
    for rows, marker, colour, label in (
        (table[~outside], "o", BLUE, "Observed, inside"),
        (table[outside], "D", RED, "Observed, outside"),
    ):
        points = rows["expected"], rows["observed"]
        ax.plot(*points, marker, color=colour, ms=3.2, clip_on=False, in_layout=False)
        entries.append((key(ls="", marker=marker, color=colour, ms=4), label))
    marks = np.unique([float(f"{mark:.1g}") for mark in np.linspace(0, np.sqrt(top), 7) ** 2])
    for scale in (ax.set_xscale, ax.set_yscale):
        scale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    ax.set(xticks=marks, yticks=marks, xlim=(0, top), ylim=(0, top))
    ax.set(xlabel="People expected with a pattern (square-root scale)", ylabel="People observed")
    ticks(ax, "x")
    ticks(ax, "y")
    legend(ax, entries)


def _pair_rows(fit: LatentClassFit) -> pd.DataFrame:
    """The pairs that the fit explains worst, in their own order."""
    table = fit.predictive_checks()["pairs"]
    distance = (table["observed"] - table["predicted"]).abs() / table["sd"]
    return table.loc[distance.fillna(0).nlargest(MOST_PAIRS).index.sort_values()]


def pairs(fit: LatentClassFit, ax: Axes) -> None:
    table = _pair_rows(fit)
    y = np.arange(len(table))
    ax.hlines(y, table["lower"], table["upper"], color=PALE, lw=6)
    ax.plot(table["predicted"], y, "|", color=GREY, ms=9)
    (observed,) = ax.plot(table["observed"], y, "o", color=BLUE, ms=4)
    ax.set_yticks(y, [wrap(name, 32) for name in table["tests"]])
    ax.set(ylim=(max(len(table), 1) - 0.5, -0.5), xlabel="Correlation of the results (phi)")
    ticks(ax, "x")
    legend(ax, [(observed, "Observed"), (key(color=PALE, lw=6), "95% of replicates")])


FIGURES = {
    "classes": {
        "accuracy": intervals_of(_accuracy_rows, ACCURACY_TITLES),
        **COMPARISONS,
        "studies": Drawing(studies, studies_size),
        "patterns": Drawing(patterns, (WIDTH, 4.4)),
        "pairs": Drawing(pairs, lambda fit: (WIDTH, 1.1 + 0.3 * len(_pair_rows(fit)))),
    }
}
