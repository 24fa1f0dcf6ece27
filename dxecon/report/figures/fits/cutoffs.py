"""Figures of a synthesis over many cut-offs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from dxecon.report.figures.fits.trace import trace_of
from dxecon.report.figures.style import (
    BLUE,
    FPF,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    key,
    legend,
    panels,
    roc_axes,
    ticks,
    wrap,
)
from dxecon.report.registry import Drawing
from dxecon.synthesis.estimates import ENDS, SIDES
from dxecon.synthesis.models.cutoff_covariate.result import TwoCurvesFit
from dxecon.synthesis.models.cutoffs.result import CutoffFit

STUDY = key(marker="o", ms=3, mfc="none", lw=0.6, color=GREY), "Study, its cut-offs joined"
LABEL_GAP = 0.07  # the least distance between two labelled points of a ROC plot


def studies_joined(
    ax: Axes, studies: pd.DataFrame, x: str, y: str, colour: str = GREY, *, faint: bool = False
) -> None:
    studies = studies.assign(fpf=1 - studies["specificity"]).dropna(subset=[x, y])
    lines = [own[[x, y]].to_numpy() for _, own in studies.sort_values("cutoff").groupby("study")]
    ax.add_collection(
        LineCollection(lines, colors=colour, linewidths=0.5, alpha=0.2 if faint else 0.5)
    )
    ax.plot(
        studies[x],
        studies[y],
        "o",
        ms=2.6,
        mfc="none",
        mew=0.6,
        color=colour,
        alpha=0.3 if faint else 0.7,
        clip_on=False,
    )


def cutoff_axis(ax: Axes, cutoffs: pd.Series, test: str) -> None:
    """On the log scale if the cut-offs span much of it, and in plain numbers either way."""
    label = wrap(f"Cut-off of {test}" if test else "Cut-off", 40, 1)
    if cutoffs.min() > 0 and (span := cutoffs.max() / cutoffs.min()) > 8:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 200 else (1,), numticks=7))
        ax.xaxis.set_minor_locator(NullLocator())
        label += " (log scale)"
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.set_xlabel(label)
    ticks(ax, "x")


def against_cutoff(
    ax: Axes, studies: pd.DataFrame, curve: pd.DataFrame, side: str, test: str
) -> None:
    x = curve["cutoff"]
    ax.fill_between(x, curve[f"{side}_lower"], curve[f"{side}_upper"], color=BLUE, alpha=0.25, lw=0)
    studies_joined(ax, studies, "cutoff", side)
    ax.plot(x, curve[side], color=BLUE, zorder=4)
    for end in ("lower", "upper"):
        ax.plot(x, curve[f"predictive_{side}_{end}"], color=INK, lw=0.9, ls="--")
    ax.set(ylim=(0, 1), ylabel=side.capitalize())
    cutoff_axis(ax, x, test)


def accuracy(fit: CutoffFit | TwoCurvesFit, ax: Axes) -> None:
    """Sensitivity and specificity against the cut-off, in a row for each test."""
    tests, studies, curve = fit.studies.tests, fit.study_table(), fit.curve()
    for test, row in zip(tests, panels(ax, len(tests), 2), strict=True):
        for side, axes in zip(SIDES, row, strict=True):
            against_cutoff(axes, of_test(studies, test), of_test(curve, test), side, test)
    entries = [
        (key(color=BLUE), "Summary"),
        (Patch(color=BLUE, alpha=0.25, lw=0), "95% interval"),
        (key(color=INK, lw=0.9, ls="--"), "95% prediction for a new study"),
    ]
    legend(ax, [*entries, STUDY])


def accuracy_size(fit: CutoffFit | TwoCurvesFit) -> tuple[float, float]:
    return WIDTH, 0.7 + 2.9 * len(fit.studies.tests)


def of_test(table: pd.DataFrame, test: str) -> pd.DataFrame:
    return table[table["test"] == test] if "test" in table else table


def sroc(fit: CutoffFit, ax: Axes) -> None:
    studies_joined(ax, fit.study_table(), "fpf", "sensitivity")
    curve = fit.curve()
    line = ax.plot(1 - curve["specificity"], curve["sensitivity"], color=BLUE, zorder=4)[0]
    labelled: list[np.ndarray] = []
    points = fit.curve(list(fit.shown_cutoffs.values()))
    for label, row in zip(fit.shown_cutoffs, points.itertuples(), strict=True):
        at = np.array([1 - row.specificity, row.sensitivity])
        if any(np.hypot(*(at - other)) < LABEL_GAP for other in labelled):
            continue
        labelled.append(at)
        ax.hlines(at[1], 1 - row.specificity_upper, 1 - row.specificity_lower, RED, lw=1, zorder=5)
        ax.vlines(at[0], row.sensitivity_lower, row.sensitivity_upper, RED, lw=1, zorder=5)
        ax.plot(*at, "D", color=RED, ms=5, zorder=5)
        box = {"facecolor": "white", "alpha": 0.8, "pad": 1, "lw": 0}
        ax.annotate(
            label, at.tolist(), (7, -12), textcoords="offset points", color=RED, bbox=box, zorder=6
        )
    roc_axes(ax)
    point = key(marker="D", ms=5, lw=1, color=RED), "A cut-off, with 95% intervals"
    legend(ax, [(line, "Summary curve, observed cut-offs"), point, STUDY])


def two_curves(fit: TwoCurvesFit, ax: Axes) -> None:
    """Both summary ROC curves, and beside them the difference in sensitivity."""
    left, right = panels(ax, 1, 2)[0]
    studies, curves, compared = fit.study_table(), fit.curve(), fit.difference()
    entries: list[tuple[Any, str]] = []
    for test, colour, dashes in zip(fit.studies.tests, (BLUE, RED), ("-", "--"), strict=True):
        studies_joined(left, of_test(studies, test), "fpf", "sensitivity", colour, faint=True)
        curve = of_test(curves, test)
        band = fit.difference(curve["specificity"].clip(1e-9, 1 - 1e-9))
        x, limits = 1 - curve["specificity"], (band[f"{test}.sensitivity{end}"] for end in ENDS[1:])
        left.fill_between(x, *limits, color=colour, alpha=0.2, lw=0)
        entries.append(
            (left.plot(x, curve["sensitivity"], dashes, color=colour, zorder=4)[0], test)
        )
    roc_axes(left)
    x = 1 - compared["specificity"]
    right.axhline(0, color=GREY, lw=0.8)
    right.fill_between(
        x, compared["difference_lower"], compared["difference_upper"], color=PALE, lw=0
    )
    entries.append((right.plot(x, compared["difference"], color=INK)[0], "Difference"))
    pair = " \u2212 ".join(wrap(test, 16, 1) for test in fit.studies.tests)
    right.set(xlim=(0, 1), xlabel=FPF, ylabel=f"Difference in sensitivity\n{pair}", box_aspect=1)
    legend(ax, [*entries, (Patch(color=PALE, lw=0), "95% interval"), STUDY])


_TRACE = trace_of(lambda fit: fit.draws[fit.diagnostics.index])
FIGURES = {
    "cutoffs": {
        "cutoffs": Drawing(accuracy, accuracy_size),
        "sroc": Drawing(sroc, (WIDTH, 5.8)),
        "trace": _TRACE,
    },
    "two curves": {
        "sroc": Drawing(two_curves, (WIDTH, 3.7)),
        "cutoffs": Drawing(accuracy, accuracy_size),
        "trace": _TRACE,
    },
}
