"""Figures of a network of tests."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dxecon.report.figures.fits.comparison import (
    ACCURACY_TITLES,
    COMPARISONS,
    DIFFERENCE_TITLES,
    accuracy_rows,
    intervals,
    intervals_of,
    intervals_size,
    pair_labels,
)
from dxecon.report.figures.style import BLUE, GREY, INK, PALE, RED, WIDTH, key, legend, panels, wrap
from dxecon.report.registry import Drawing
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.result import NetworkFit
from dxecon.synthesis.models.network.side_by_side import SideBySide
from dxecon.synthesis.models.network.splitting import splittable

MOST_NUMBERED = 30  # links
UNUSUAL = 0.05
Pairs = Sequence[Sequence[str]] | None


def diagram(fit: NetworkFit, ax: Axes) -> None:
    shared = fit.network()
    tests, counts = list(shared.index), shared.to_numpy()
    angle = np.pi / 2 * (1 + (len(tests) == 2)) - 2 * np.pi * np.arange(len(tests)) / len(tests)
    points = np.column_stack([np.cos(angle), np.sin(angle)])
    links = [pair for pair in combinations(range(len(tests)), 2) if counts[pair]]
    most = max((counts[pair] for pair in links), default=1)
    taken = list(points)
    for pair in links:
        ends = points[list(pair)]
        ax.plot(*ends.T, color=GREY, lw=0.6 + 4 * counts[pair] / most, alpha=0.55, zorder=1)
        if len(links) <= MOST_NUMBERED:
            others = [points[list(other)] for other in links if other != pair]
            taken.append(_clear_spot(ends, taken, others))
            box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": PALE, "lw": 0.5}
            x, y = taken[-1]
            ax.text(x, y, str(counts[pair]), ha="center", va="center", size=7.5, bbox=box)
    own = counts.diagonal()
    areas = 60 + min(700, 9000 / len(tests)) * own / own.max()
    ax.scatter(
        points[:, 0], points[:, 1], s=areas, color=BLUE, edgecolors="white", zorder=2, clip_on=False
    )
    for test, (x, y), count, area in zip(tests, points, own, areas, strict=True):
        reach, crowded = np.sqrt(area) / 2 + 4, len(tests) > 14
        turn = np.degrees(np.arctan2(y, x)) + 180 * (x < 0)
        ax.annotate(
            f"{wrap(test, 16, 1 if crowded else 3)} ({count})",
            (x, y),
            (reach * x, reach * y),
            textcoords="offset points",
            ha="center" if abs(x) < 0.2 and not crowded else "left" if x >= 0 else "right",
            va="center" if abs(y) < 0.5 or crowded else "bottom" if y > 0 else "top",
            rotation=turn * crowded,
            rotation_mode="anchor",
            size=8 if crowded else 9,
        )
    height = _half_height(len(tests))
    ax.set(xlim=(-1.9, 1.9), ylim=(-height, height), aspect="equal")
    ax.set_axis_off()


def _half_height(tests: int) -> float:
    return 0.35 if tests == 2 else 1.9 if tests > 14 else 1.4


def _clear_spot(ends: np.ndarray, taken: list[np.ndarray], lines: list[np.ndarray]) -> np.ndarray:
    """The point of a line that is furthest from labels, and then from other lines."""
    shares = np.linspace(0.15, 0.85, 29)
    spots = ends[0] + shares[:, None] * (ends[1] - ends[0])
    room = np.linalg.norm(spots[:, None] - np.array(taken), axis=-1).min(axis=-1) / 2
    for start, end in lines:
        (dx, dy), offsets = (end - start) / np.linalg.norm(end - start), spots - start
        room = np.minimum(room, abs(offsets @ [dy, -dx]))
    return spots[np.argmax(np.minimum(room, 0.08) - 0.01 * abs(shares - 0.5))]


def checks(fit: NetworkFit, ax: Axes) -> None:
    tests, table = fit.studies.tests, fit.predictive_checks()
    grid = panels(ax, 1, 2, sharey=True)[0]
    usual = {"ls": "", "marker": "o", "mfc": "none", "color": INK, "ms": 3.5, "mew": 0.6}
    unusual = {"ls": "", "marker": "x", "color": RED, "ms": 5, "mew": 1.4}
    band = {"color": BLUE, "alpha": 0.25, "lw": 13}
    for axes, side in zip(grid, SIDES, strict=True):
        rows = table[table["quantity"] == side]
        within = rows.groupby("test").cumcount().to_numpy()
        y = pd.Index(tests).get_indexer(rows["test"]) + 0.5 * ((within * 0.618 + 0.5) % 1 - 0.5)
        new = fit.table.loc[[(test, f"predictive_{side}") for test in tests]]
        axes.hlines(range(len(tests)), new["lower"], new["upper"], **band)
        odd = rows["p_value"].to_numpy() < UNUSUAL
        for chosen, style in ((~odd, usual), (odd, unusual)):
            axes.plot(rows["observed"][chosen], y[chosen], clip_on=False, in_layout=False, **style)
        axes.set(xlim=(0, 1), xlabel=side.capitalize())
        axes.tick_params(axis="y", length=0)
    grid[0].set_yticks(range(len(tests)), [wrap(test, 26) for test in tests])
    grid[0].set_ylim(len(tests) - 0.5, -0.5)
    entries = [
        (key(**usual), "Observed in a study"),
        (key(**unusual), f"Unusual for its size (p < {UNUSUAL})"),
        (key(**band | {"lw": 8}), "95% of new studies' true values"),
    ]
    legend(ax, entries)


def consistency(fit: NetworkFit, ax: Axes, *, pairs: Pairs = None) -> None:
    table = fit.consistency(pairs).query("passed")
    shown = table.assign(label=pair_labels(table), series=table["source"].str.capitalize())
    intervals(ax, shown, DIFFERENCE_TITLES)


def consistency_size(fit: NetworkFit, *, pairs: Pairs = None) -> tuple[float, float]:
    return intervals_size(len(splittable(fit.studies) if pairs is None else pairs), 3)


def _accuracy_rows(fit: NetworkFit) -> pd.DataFrame:
    return accuracy_rows(fit, "Summary, with 95% interval")


def _model_rows(result: SideBySide) -> pd.DataFrame:
    return result.table.rename(columns={"test": "label", "model": "series"})


FIGURES = {
    "network": {
        "network": Drawing(
            diagram, lambda fit: (WIDTH, WIDTH * _half_height(len(fit.studies.tests)) / 1.9)
        ),
        "accuracy": intervals_of(_accuracy_rows, ACCURACY_TITLES),
        **COMPARISONS,
        "consistency": Drawing(consistency, consistency_size),
        "checks": Drawing(checks, lambda fit: (WIDTH, 1.2 + 0.36 * len(fit.studies.tests))),
    },
    "side by side": {
        "accuracy": intervals_of(_model_rows, ACCURACY_TITLES),
        "differences": intervals_of(_model_rows, DIFFERENCE_TITLES),
    },
}
