"""The frontier of the pathways searched, and net benefit over two tests' operating points."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from dxecon.display import money, number
from dxecon.errors import InputError
from dxecon.psa.operating_points.axis import NAMES, Scale, round_cutoffs, scale_of
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import (
    BLUE,
    GREY,
    INK,
    RED,
    WIDTH,
    Look,
    at_wtp,
    key,
    legend,
    ticks,
    wrap,
)
from dxecon.report.registry import Drawing

REACH = 5  # on the axis's own scale, shown on each side of the best point
FPF_TICKS = np.array([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999])


def frontier(result: Result, ax: Axes) -> None:
    """The listed strategies, and the best that the pathways searched can do."""
    context, corners = style.context_of(result), result.details["frontier"]
    listed = result.details["strategies"].set_index("strategy")
    axes = [context.effect.column, "cost"]
    origin = listed.loc[context.comparator, axes].to_numpy(float)
    x, y = (corners[axes].to_numpy() - origin).T
    curve: Look = {"color": INK, "lw": 1.2, "marker": ".", "ms": 4 if len(corners) < 60 else 0}
    ax.plot(x, y, **curve)
    entries = [(key(**curve), "The frontier of the pathways searched")]
    few = len(listed) <= len(style.COLOURS)
    names = listed.index if few else dict.fromkeys([context.comparator, *result.table.best_listed])
    if not few:
        others: Look = {"color": GREY, "marker": "o", "ms": 3, "ls": "", "alpha": 0.5, "mew": 0}
        ax.plot(*(listed[axes].to_numpy() - origin).T, **others)
        entries.append((key(**others), "Other listed strategies"))
    for name in names:
        look = style.point(context, name)
        ax.plot(*(listed.loc[name, axes].to_numpy(float) - origin), **look)
        entries.append((key(**look, ls=""), name))
    for at, (_, rows) in enumerate(result.table.groupby("pathway", sort=False)):
        ring: Look = {"color": INK, "marker": "osD"[at % 3], "ms": 12 + 3 * (at // 3), "ls": ""}
        ax.plot(*(rows[axes].to_numpy()[0] - origin), **ring, mfc="none")
        prices = ", ".join(money(wtp, context.currency) for wtp in rows["wtp"])
        entries.append((key(**ring | {"ms": 9}, mfc="none"), f"Best found at {prices}"))
    ax.set_xlabel(f"{context.effect.heading} per person against {wrap(context.comparator, 50, 1)}")
    ax.set_ylabel(f"Incremental cost ({context.currency} per person)")
    ticks(ax, "x", "y")
    legend(ax, entries)


def surface(
    result: Result,
    ax: Axes,
    *,
    strategy: str | None = None,
    pair: Sequence[str] | None = None,
    wtp: float | None = None,
) -> None:
    """Contours of the net benefit lost by working anywhere but at the best two points."""
    context, (best, title) = style.context_of(result), at_wtp(result.table, result, wtp)
    if strategy is not None:
        best = best[best["strategy"] == strategy]
    if pair is not None:
        best = best[best["first"].isin(pair) & best["second"].isin(pair)]
    if best.empty:
        raise InputError("No such strategy has two tests that were moved along curves together.")
    top, keys = best.iloc[0], ["wtp", "strategy", "first", "second"]
    cells = result.details["surface"].merge(best.head(1)[keys])
    loss = top["nmb"] - cells.pivot(index="second_point", columns="first_point", values="nmb")
    points = {"first": loss.columns.to_numpy(), "second": loss.index.to_numpy()}
    scales = {side: scale_of(top[f"{side}_kind"], points[side][0]) for side in points}
    x, y = (scales[side][0](points[side]) for side in points)
    centres, values = [scales[side][0](top[f"{side}_point"]) for side in points], loss.to_numpy()
    if min(values.shape) > 3 and np.nanmax(values) > 0:
        # The grid is coarse, and the surface smooth unless a cohort's people make it jagged.
        if not np.isnan(values).any() and "optimism" not in result.table:
            from scipy.interpolate import RectBivariateSpline

            spline = RectBivariateSpline(y, x, values)
            x, y = (
                np.linspace(max(axis[0], centre - REACH), min(axis[-1], centre + REACH), 150)
                for axis, centre in zip((x, y), centres, strict=True)
            )
            values = spline(y, x)
        decades = 10 ** (np.floor(np.log10(np.nanmax(values))) - np.array([2, 1, 0]))
        levels = np.outer(decades, [1, 3]).ravel()
        levels = levels[levels <= np.nanmax(values)][-4:]
        bands = [-np.inf, *levels, np.inf]
        shades = [(BLUE, alpha) for alpha in np.linspace(0.5, 0, len(bands) - 1)]
        ax.contourf(x, y, values, bands, colors=shades)
        lines = ax.contour(x, y, values, levels, colors=INK, linewidths=0.6)
        ax.clabel(lines, fmt=lambda level: number(level, 2), fontsize=7.5)
    star: Look = {"color": RED, "marker": "*", "ms": 12, "ls": "", "mec": "white", "mew": 0.5}
    ax.plot(*centres, **star, clip_on=False)
    for axis, positions, side in ((ax.xaxis, x, "first"), (ax.yaxis, y, "second")):
        kind = top[f"{side}_kind"]
        marks = _marks(kind, scales[side], positions[0], positions[-1])
        axis.set_ticks(scales[side][0](marks), [number(mark) for mark in marks])
        axis.set_label_text(f"{NAMES[kind].capitalize()} of {context.labels[top[side]]}")
    ax.set_title(f"{wrap(top['strategy'], 50, 1)}. {title}")
    lost = f"Net benefit lost ({context.currency} per person)"
    legend(ax, [(key(**star), "The best two points"), (key(color=INK, lw=0.6), lost)])


def _marks(kind: str, scale: Scale, low: float, high: float) -> list[float]:
    """Round points, far enough apart on their scale to be read; or else the two ends."""
    forth, ends = scale[0], scale[1](np.array([low, high]))
    points = FPF_TICKS if kind == "fpf" else round_cutoffs(*ends)
    marks: list[float] = []
    for mark in points[(points >= ends[0]) & (points <= ends[1])]:
        if not marks or forth(mark) - forth(marks[-1]) > (high - low) / 13:
            marks.append(mark)
    return marks if len(marks) > 1 else [float(f"{end:.3g}") for end in ends]


FIGURES = {
    "search": {"frontier": Drawing(frontier, (WIDTH, 4.8))},
    "paired_points": {"surface": Drawing(surface, (WIDTH, 5.0))},
}
