"""Figures of the prevalence sweep."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import HATCHES, INK, WIDTH, Look, at_wtp, legend, ticks
from dxecon.report.registry import Drawing

# Of a map. Any darker would be taken for the first strategy's grey.
_UNNAMED: Look = {"facecolor": "#f5f5f5", "edgecolor": style.PALE, "lw": 0.6}


def prevalence_axis(
    ax: Axes, result: Result, prevalences: Iterable[float]
) -> list[tuple[object, str]]:
    ax.set_xlabel("Prevalence")
    ticks(ax, "x", percent=True)
    ax.margins(x=0)
    own, points = style.context_of(result).own_prevalence, list(prevalences)
    if not min(points) <= own <= max(points):
        return []
    return [(ax.axvline(own, color=INK, lw=0.7), "The model's prevalence")]


def prevalence_benefit(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    context = style.context_of(result)
    table, title = at_wtp(result.table, result, wtp)
    gains = style.gains(context, table, "prevalence")
    names = style.shown_strategies(context, table["strategy"][table["on_frontier"]])
    style.strategy_lines(ax, context, gains, names, marker="o" if len(gains) == 1 else "")
    entries: list[tuple[object, str]] = [*style.strategy_keys(context, names)]
    crossovers, _ = at_wtp(result.details["crossovers"], result, wtp)
    inside = crossovers[crossovers["prevalence"].between(gains.index[0], gains.index[-1])]
    if len(inside):
        heights = [
            np.interp(row.prevalence, gains.index, gains[row.above]) for row in inside.itertuples()
        ]
        dots = ax.plot(inside["prevalence"], heights, "o", color=INK, mfc="white", ms=5.5)[0]
        entries.append((dots, "The best strategy changes"))
    ax.set(ylabel=style.gain_label(context), title=title)
    ticks(ax, "y")
    legend(ax, entries + prevalence_axis(ax, result, gains.index))


def prevalence_probability(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    context = style.context_of(result)
    table, title = at_wtp(result.table, result, wtp)
    names = style.shown_strategies(context, table["strategy"][table["on_frontier"]])
    chances = table.pivot(index="prevalence", columns="strategy", values="probability_best")
    style.strategy_lines(ax, context, chances, names, marker="o" if len(chances) == 1 else "")
    ax.set(ylabel="Probability of being best", ylim=(-0.02, 1.02), title=title)
    legend(ax, [*style.strategy_keys(context, names), *prevalence_axis(ax, result, chances.index)])


def prevalence_map(result: Result, ax: Axes) -> None:
    """Where each strategy has the highest expected net benefit."""
    context = style.context_of(result)
    table, _ = at_wtp(result.table, result, None)
    grid = np.unique(table["prevalence"])
    fine, top = np.linspace(grid[0], grid[-1], 500), 2 * max(context.wtp) or 50_000
    cost, qalys = (
        np.array(
            [np.interp(fine, grid, own) for own in wide[list(context.strategies)].T.to_numpy()]
        )
        for wide in (
            table.pivot_table(part, "prevalence", "strategy")
            for part in ("cost", context.effect.column)
        )
    )
    regions, areas, entries = {}, {}, dict[str, Patch]()
    drawn = set(context.strategies)
    if context.leading:  # each region is found against every rival, so few can be
        wtps = np.linspace(0, top, 50)
        winners = np.ravel([(wtp * qalys[:, ::10] - cost[:, ::10]).argmax(axis=0) for wtp in wtps])
        drawn = set(style.shown_strategies(context, (context.strategies[at] for at in winners)))
        entries[style.OTHERS] = ax.axhspan(0, top, **_UNNAMED)
    for at, name in enumerate(context.strategies):
        if name not in drawn:
            continue
        dearer, better = cost[at] - cost, qalys[at] - qalys
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = dearer / better
        low = np.where(better > 0, ratio, 0).max(axis=0).clip(0, top)
        high = np.where(better < 0, ratio, top).min(axis=0).clip(0, top)
        earlier = np.arange(len(cost))[:, None] < at  # of identical strategies, the first is shown
        tied_and_beaten = (better == 0) & ((dearer > 0) | (dearer == 0) & earlier)
        wins = (low < high) & ~tied_and_beaten.any(axis=0)
        if wins.any():
            regions[name], areas[name] = (low, high, wins.tolist()), (high - low)[wins].sum()
    colours = style.area_colours(context, areas)
    for name, bounds in regions.items():
        look: Look = _UNNAMED
        if context.leading and name not in colours:
            continue
        if colour := colours.get(name):
            hatch = HATCHES[style.rank(context, name) % len(HATCHES)]
            look = {"facecolor": (colour, 0.4), "edgecolor": colour, "hatch": hatch, "lw": 0}
        ax.fill_between(fine, *bounds, color="white", lw=0)
        ax.fill_between(fine, *bounds, **look)
        entries[name if colour else style.OTHERS] = Patch(**look)
    keys = [(entries[name], name) for name in (*colours, style.OTHERS) if name in entries]
    ax.set_ylim(0, top)
    style.wtp_axis(ax, context, "y")
    legend(ax, [*keys, *prevalence_axis(ax, result, grid)])


FIGURES = {
    "prevalence": {
        "net_benefit": Drawing(prevalence_benefit),
        "probability": Drawing(prevalence_probability),
        "map": Drawing(prevalence_map, (WIDTH, 4.6)),
    },
}
