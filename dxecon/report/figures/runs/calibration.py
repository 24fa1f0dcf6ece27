"""A calibration: the targets against the model, priors against posteriors, and pairs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dxecon.errors import InputError
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import BLUE, GREY, INK, PALE, WIDTH
from dxecon.report.registry import Drawing
from dxecon.spec.sections.calibration import VALIDATION

MOST_SERIES, MOST_ROWS = 8, 24  # of targets that were written with `for`, and of the others
MOST_DENSITIES, MOST_PAIRED, MOST_DOTS = 24, 6, 1_000
SAME_SCALE = 20  # the most by which targets that share an axis differ
SERIES_HEIGHT, ROW_HEIGHT, AXIS_HEIGHT = 2.2, 0.36, 0.4


def target_panels(result: Result) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
    """The targets that are drawn: each series, and the others in sets of like size."""
    table = result.details["targets"]
    in_series = table["group"].duplicated(keep=False)
    series = [own for _, own in table[in_series].groupby("group", sort=False)][:MOST_SERIES]
    others = table[~in_series].head(MOST_ROWS)
    sizes = others[["observed_upper", "modelled_upper"]].abs().max(axis="columns").sort_values()
    scales, least = {}, -1.0
    for row, size in sizes.items():
        least = size if size > SAME_SCALE * least else least
        scales[row] = least
    return series, [own for _, own in others.groupby(others.index.map(scales), sort=False)]


def _heights(result: Result) -> list[float]:
    series, sets = target_panels(result)
    rows = [ROW_HEIGHT * len(own) + AXIS_HEIGHT for own in sets]
    return [SERIES_HEIGHT] * -(-len(series) // 2) + rows


def targets(result: Result, ax: Axes) -> None:
    series, sets = target_panels(result)
    heights, place = _heights(result), ax.get_subplotspec()
    assert place is not None
    ax.set_axis_off()
    grid, figure = place.subgridspec(len(heights), 2, height_ratios=heights), ax.figure
    for at, own in enumerate(series):
        cell = grid[at // 2, at % 2] if series[1:] else grid[0, :]
        _series(figure.add_subplot(cell), own)
    for at, own in enumerate(sets, start=len(heights) - len(sets)):
        _rows(figure.add_subplot(grid[at, :]), own)
    entries = [
        (style.key(color=BLUE, marker="s", ms=4), "Model, with 95% of draws"),
        (style.key(color=INK, marker="o", ms=4, lw=1), "Observed, with 95% limits"),
    ]
    if (result.details["targets"]["use"] == VALIDATION).any():
        hollow = style.key(color=INK, marker="o", ms=4, lw=1, mfc="white")
        entries.append((hollow, "Observed, for validation only"))
    style.legend(ax, entries)


def _faces(own: pd.DataFrame) -> list[str]:
    return ["white" if use == VALIDATION else INK for use in own["use"]]


def _series(axes: Axes, own: pd.DataFrame) -> None:
    at = np.arange(len(own))
    axes.fill_between(at, own["modelled_lower"], own["modelled_upper"], color=BLUE, alpha=0.2, lw=0)
    axes.plot(at, own["modelled"], color=BLUE, marker="s", ms=2.5, lw=1.2)
    axes.vlines(at, own["observed_lower"], own["observed_upper"], color=INK, lw=1)
    axes.scatter(at, own["observed"], s=14, c=_faces(own), edgecolors=INK, zorder=3)
    names, title = list(own["target"]), own["group"].iloc[0]
    # Each is ticked with the part of its name that the others do not share.
    start, end = title.partition("{")[0], title.rpartition("}")[2]
    labels = [style.wrap(name.removeprefix(start).removesuffix(end), 14, 1) for name in names]
    step = -(-len(names) // 10)
    is_crowded = sum(map(len, labels[::step])) > 34
    turned: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
    axes.set_xticks(at[::step], labels[::step], **turned)
    axes.set_title(style.wrap(title.replace("{", "[").replace("}", "]"), 44))
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]) if (own["observed_lower"] < 0).any() else 0)
    style.ticks(axes, "y")


def _rows(axes: Axes, own: pd.DataFrame) -> None:
    above, below = np.arange(len(own)) - 0.15, np.arange(len(own)) + 0.15
    axes.hlines(above, own["observed_lower"], own["observed_upper"], color=INK, lw=1)
    axes.scatter(own["observed"], above, s=18, c=_faces(own), edgecolors=INK, zorder=3)
    axes.hlines(below, own["modelled_lower"], own["modelled_upper"], color=BLUE, lw=1.7)
    axes.scatter(own["modelled"], below, s=16, c=BLUE, marker="s", zorder=3)
    style.rows_axis(axes, list(own["label"]))
    style.ticks(axes, "x")


def _parameters(result: Result, least: int) -> pd.DataFrame:
    if len(result.table) < least:
        raise InputError(f"This figure needs {least} or more calibrated parameters.")
    return result.table.set_index("parameter")


def _density_grid(result: Result) -> tuple[int, int]:
    count = min(len(result.table), MOST_DENSITIES)
    columns = 2 if count == 4 else max(1, min(count, 3))
    return -(-count // columns), columns


def priors(result: Result, ax: Axes) -> None:
    table = _parameters(result, 1).head(MOST_DENSITIES)
    grid = style.panels(ax, *_density_grid(result))
    for axes in grid.flat[len(table) :]:
        axes.set_axis_off()
    for axes, (name, row) in zip(grid.flat, table.iterrows(), strict=False):
        prior, draws = (result.details[part][name].dropna() for part in ("prior", "draws"))
        own = draws.quantile([0.0005, 0.9995]).to_numpy()
        low, high = min(own[0], prior.quantile(0.005)), max(own[1], prior.quantile(0.97))
        for values, span, look in (
            (prior, (low, high), {"color": PALE}),
            (draws, tuple(own), {"color": BLUE, "alpha": 0.75}),
        ):
            counts, edges = np.histogram(values, bins=36, range=span)
            axes.stairs(counts / max(counts.max(), 1), edges, fill=True, **look)
        axes.set_title(style.wrap(row["label"], 28))
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        style.ticks(axes, "x")
    style.legend(ax, [(Patch(color=PALE), "Prior"), (Patch(color=BLUE, alpha=0.75), "Posterior")])


def paired(result: Result) -> list[str]:
    """The parameters in the figure of pairs: all, or those that are most correlated."""
    correlations = result.details["draws"].corr().abs()
    strongest = correlations.where(~np.eye(len(correlations), dtype=bool)).max()
    chosen = strongest.sort_values(ascending=False, kind="stable").index[:MOST_PAIRED]
    return [name for name in correlations if name in chosen]


def pairs(result: Result, ax: Axes) -> None:
    labels, names, draws = _parameters(result, 2)["label"], paired(result), result.details["draws"]
    size = len(names) - 1
    grid, some = style.panels(ax, size, size, sharex="col", sharey="row"), draws.head(MOST_DOTS)
    for (row, column), axes in np.ndenumerate(grid):
        if column > row:
            axes.set_axis_off()
            continue
        across, up = names[column], names[row + 1]
        axes.plot(some[across], some[up], ".", color=BLUE, ms=2, mew=0, alpha=0.5, rasterized=True)
        correlation = f"r = {draws[across].corr(draws[up]):z.2f}".replace("-", "\u2212")
        axes.set_title(correlation, color=GREY, fontsize=8, pad=2)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(2 if size > 3 else 3))
        style.ticks(axes, "x", "y")
        axes.tick_params(labelsize=7.5)
        width = max(15, 70 // size)
        if row == size - 1:
            axes.set_xlabel(style.wrap(labels[across], width, 3), fontsize=8)
        if column == 0:
            axes.set_ylabel(style.wrap(labels[up], width, 3), fontsize=8)


FIGURES = {
    "calibration": {
        "targets": Drawing(targets, lambda result: (WIDTH, sum(_heights(result)) + 0.6)),
        "priors": Drawing(priors, lambda result: (WIDTH, 1.5 * _density_grid(result)[0] + 0.6)),
        "pairs": Drawing(pairs, lambda result: (WIDTH, min(6.4, 1.3 * len(result.table) + 1))),
    }
}
