"""Figures that compare the tests of one fit."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from dxecon.graph.streams import Array
from dxecon.report.figures.fits.trace import trace_of_slowest
from dxecon.report.figures.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    Look,
    key,
    legend,
    nth_point,
    panels,
    ticks,
    wrap,
)
from dxecon.report.registry import Drawing
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.comparison import (
    DIFFERENCES,
    RANKED,
    ComparativeFit,
    accuracy_of,
)

MOST_PAIRS = 15
MOST_NUMBERED = 12  # tests, above which a rank's chance is shown by its shade alone
LIMITS = ["estimate", "lower", "upper"]
ACCURACY_TITLES = {side: side.capitalize() for side in SIDES}
DIFFERENCE_TITLES = {name: f"Difference in {name.partition('_')[0]}" for name in DIFFERENCES}


def intervals(ax: Axes, table: pd.DataFrame, titles: Mapping[str, str]) -> None:
    """A forest plot for each quantity in `titles`, side by side.

    `table` has label, quantity, estimate, lower and upper, and `series` if a label has several.
    """
    table = table if "series" in table else table.assign(series="")
    labels, series = (list(dict.fromkeys(table[column])) for column in ("label", "series"))
    grid = panels(ax, 1, len(titles), sharey=True)[0]
    styles = [nth_point(at) | {"ms": 4} for at in range(len(series))]
    for axes, (quantity, title) in zip(grid, titles.items(), strict=True):
        for at, (name, style) in enumerate(zip(series, styles, strict=True)):
            rows = table[(table["quantity"] == quantity) & (table["series"] == name)]
            y = pd.Index(labels).get_indexer(rows["label"]) + ((at + 0.5) / len(series) - 0.5) * 0.7
            axes.hlines(y, rows["lower"], rows["upper"], color=style["color"], lw=1.2)
            axes.plot(rows["estimate"], y, ls="", clip_on=False, in_layout=False, **style)
        if quantity in DIFFERENCES:
            axes.axvline(0, color=GREY, lw=0.7, zorder=0)
        else:
            axes.set_xlim(0, 1)
        for edge in range(1, len(labels)):
            axes.axhline(edge - 0.5, color=PALE, lw=0.4, zorder=0)
        axes.set_xlabel(title)
        axes.locator_params(axis="x", nbins=5)
        axes.tick_params(axis="y", length=0)
        ticks(axes, "x")
    grid[0].set_yticks(range(len(labels)), [wrap(label, 32) for label in labels])
    grid[0].set_ylim(len(labels) - 0.5, -0.5)
    if len(series) > 1:
        legend(ax, [(key(lw=1.2, **style), n) for style, n in zip(styles, series, strict=True)])


def intervals_size(labels: int, series: int = 1) -> tuple[float, float]:
    legend_height = 0.2 * math.ceil(series / 2) if series > 1 else 0
    return WIDTH, 0.8 + labels * max(0.33, 0.12 * series + 0.1) + legend_height


def accuracy_rows(
    fit: ComparativeFit, series: str, priors: Mapping[tuple[str, str], Array] | None = None
) -> pd.DataFrame:
    """For `intervals`: each test's accuracy as `series`, with any prior and any prediction."""
    rows = []
    for test, side in product(fit.studies.tests, SIDES):
        rows.append([test, side, series, *fit.table.loc[(test, side), LIMITS]])
        if priors and (test, side) in priors:
            rows.append([test, side, "Prior", *priors[test, side]])
        if (new := (test, f"predictive_{side}")) in fit.table.index:
            rows.append([test, side, "In a new study", *fit.table.loc[new, LIMITS]])
    return pd.DataFrame(rows, columns=["label", "quantity", "series", *LIMITS])


def intervals_of(rows_of: Callable[[Any], pd.DataFrame], titles: Mapping[str, str]) -> Drawing:
    """The figure that `intervals` draws of a result's `rows_of`, as tall as they need."""

    def shown(result: object) -> pd.DataFrame:
        rows = rows_of(result)
        return rows[rows["quantity"].isin(list(titles))]

    def size(result: object) -> tuple[float, float]:
        return intervals_size(*shown(result)[["label", "series"]].nunique())

    return Drawing(lambda result, ax: intervals(ax, shown(result), titles), size)


def default_baseline(fit: ComparativeFit, baseline: str | None = None) -> str | None:
    """None, for every pair, unless one is given or the pairs are too many to show."""
    count = len(fit.compared_tests)
    if baseline is not None or count * (count - 1) // 2 <= MOST_PAIRS:
        return baseline
    return fit.default_baseline


def differences(fit: ComparativeFit, ax: Axes, *, baseline: str | None = None) -> None:
    table = fit.comparisons(default_baseline(fit, baseline))
    intervals(ax, table.assign(label=pair_labels(table)), DIFFERENCE_TITLES)


def pair_labels(table: pd.DataFrame) -> pd.Series:
    return table["test"] + " \u2212 " + table["against"]


def differences_size(fit: ComparativeFit, *, baseline: str | None = None) -> tuple[float, float]:
    count = len(fit.compared_tests)
    every = default_baseline(fit, baseline) is None
    return intervals_size(count * (count - 1) // 2 if every else count - 1)


def league(fit: ComparativeFit, ax: Axes) -> None:
    """Row minus column in percentage points: sensitivity above the diagonal, specificity below."""
    tests = fit.compared_tests
    accuracies = [accuracy_of(fit.sample, test) for test in tests]
    size = 6.5 if len(tests) > 6 else 8.5
    for row, column in product(range(len(tests)), repeat=2):
        one, other = accuracies[row], accuracies[column]
        if row == column:
            se, sp = (100 * np.median(one[side]) for side in SIDES)
            text, fill, weight = f"Se {se:.1f}\nSp {sp:.1f}", to_rgba(PALE), "normal"
        else:
            side = SIDES[row > column]
            middle, low, high = 100 * np.quantile(one[side] - other[side], [0.5, 0.025, 0.975])
            text = f"{middle:z.1f}\n{low:z.1f}, {high:z.1f}".replace("-", "\u2212")
            clear = low > 0 or high < 0
            fill = to_rgba(BLUE if middle > 0 else RED, 0.25 * clear)
            weight = "bold" if clear and size > 7 else "normal"
        ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fc=fill, ec=PALE, lw=0.5))
        ax.text(column, row, text, ha="center", va="center", fontsize=size, fontweight=weight)
    ax.set(xlim=(-0.5, len(tests) - 0.5), ylim=(len(tests) - 0.5, -0.5))
    width = 9 if len(tests) > 6 else 72 // len(tests)
    ax.set_xticks(range(len(tests)), [wrap(test, width, 4) for test in tests], fontsize=size + 0.5)
    ax.set_yticks(range(len(tests)), [wrap(test, 18) for test in tests], fontsize=size + 0.5)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.set_xlabel(
        "Row minus column in percentage points, with 95% limits; shaded where they exclude 0.\n"
        "Sensitivity above the diagonal, specificity below it.",
        fontsize=8,
    )


def league_size(fit: ComparativeFit) -> tuple[float, float]:
    return max(WIDTH, 1.1 + 0.66 * len(fit.compared_tests)), 1.1 + 0.42 * len(fit.compared_tests)


def ranks(fit: ComparativeFit, ax: Axes) -> None:
    tests, table = fit.compared_tests, fit.ranks()
    count, places = len(tests), range(1, len(tests) + 1)
    grid = panels(ax, 1, len(RANKED), sharey=True)[0]
    for axes, name in zip(grid, RANKED, strict=True):
        chances = table.loc[table["quantity"] == name, "probability"].to_numpy().reshape(count, -1)
        edges = np.arange(count + 1)
        axes.pcolormesh(edges + 0.5, edges - 0.5, chances, cmap="Blues", vmin=0, vmax=1)
        for (row, column), chance in np.ndenumerate(chances):
            if count <= MOST_NUMBERED and chance >= 0.005:
                look: Look = {"color": "white" if chance > 0.6 else INK, "va": "center"}
                size = 8 if count <= 6 else 6
                axes.text(column + 1, row, f"{100 * chance:.0f}", ha="center", size=size, **look)
        axes.set_title(name.replace("_", " ").capitalize())
        axes.set_xticks(places[:: 1 + count // 11])
        axes.tick_params(length=0, labelsize=8)
        axes.spines[:].set_visible(False)
    grid[1].set_xlabel("Rank, 1 the highest. Darker is more likely; numbers are percentages.")
    grid[0].set_yticks(range(count), [wrap(test, 20) for test in tests])
    grid[0].invert_yaxis()


# For any fit that is `ComparativeFit` to list among its FIGURES.
COMPARISONS = {
    "differences": Drawing(differences, differences_size),
    "league": Drawing(league, league_size),
    "ranks": Drawing(ranks, lambda fit: (WIDTH, 0.9 + 0.3 * len(fit.compared_tests))),
    "trace": trace_of_slowest(lambda fit: fit.draws),
}
