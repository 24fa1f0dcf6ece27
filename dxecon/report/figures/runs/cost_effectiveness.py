"""Figures of a PSA: the plane, acceptability, the value of information and convergence."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from dxecon.display import money
from dxecon.psa.results.frontier import FRONTIER
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import BLUE, GREY, INK, PALE, WIDTH, Look, key, legend, ticks
from dxecon.report.registry import Drawing

UNNAMED: Look = {"color": GREY, "lw": 0.5}
THE_REST: Look = {"color": INK, "lw": 1, "ls": (0, (1, 2))}


def plane(result: Result, ax: Axes) -> None:
    context, draws = style.context_of(result), result.details["draws"]
    means = result.table.set_index("strategy")
    effect, axes = context.effect, [context.effect.column, "cost"]
    gaps = means[axes] - means.loc[context.comparator, axes].astype(float)
    ax.axhline(0, color=PALE, lw=0.8, zorder=0)
    ax.axvline(0, color=PALE, lw=0.8, zorder=0)
    entries = []
    for name in context.featured:
        own, colour = draws[draws["strategy"] == name], style.colour(context, name)
        points = own[f"incremental_{effect.column}"], own["incremental_cost"]
        ax.plot(*points, ".", color=colour, ms=3.5, mew=0, alpha=0.35, rasterized=True)
        look: Look = {**style.point(context, name), "mec": INK, "mew": 0.8, "ms": 7, "ls": ""}
        entries.append((ax.plot(*gaps.loc[name], zorder=5, **look)[0], name))
    if len(others := gaps.drop(index=list(context.featured))):
        look = style.crowd(len(others))
        dots = ax.plot(others[effect.column], others["cost"], zorder=4, **look)[0]
        entries.append((dots, "Other strategies' means"))
    frontier = gaps[means["status"] == FRONTIER]
    entries.append((ax.plot(*frontier.T.to_numpy(), color=INK, lw=1, zorder=4)[0], "Frontier"))
    slope = ax.axline((0, 0), slope=context.wtp[0], color=GREY, lw=0.9, ls="--")
    entries.append((slope, f"{money(context.wtp[0], context.currency)} per {effect.singular}"))
    against = style.wrap(context.comparator, 50, 1)
    ax.set_xlabel(f"Incremental {effect.plural} per person, against {against}")
    ax.set_ylabel(f"Incremental cost per person ({context.currency})")
    ax.locator_params(axis="x", nbins=6)
    ticks(ax, "x", "y")
    legend(ax, entries)


def ceac(result: Result, ax: Axes) -> None:
    ceac_panels({"": result}, ax)


def ceac_panels(results: Mapping[str, Result], ax: Axes) -> None:
    """Acceptability curves side by side, each under its title."""
    context = style.context_of(next(iter(results.values())))
    winners = [s for r in results.values() for s in r.table["strategy"][r.table["on_frontier"]]]
    names = style.shown_strategies(context, winners)
    unnamed = [name for name in context.leading if name not in names]
    row = style.panels(ax, 1, len(results), sharey=True, gap=0.08)[0] if len(results) > 1 else [ax]
    for axes, (title, result) in zip(row, results.items(), strict=True):
        table = result.table
        best = table[table["on_frontier"]].drop_duplicates("wtp")
        for _, run in best.groupby((best["strategy"] != best["strategy"].shift()).cumsum()):
            axes.plot(run["wtp"], run["probability_best"], color=PALE, lw=7, solid_capstyle="round")
        chances = table.pivot(index="wtp", columns="strategy", values="probability_best")
        if unnamed:
            axes.plot(chances[unnamed], **UNNAMED)
        if context.leading:
            axes.plot(chances.drop(columns=[*names, *unnamed]).sum(axis="columns"), **THE_REST)
        style.strategy_lines(axes, context, chances, names)
        axes.set(ylim=(-0.025, 1.025), title=title)
        axes.margins(x=0)
        axes.locator_params(axis="x", nbins=7 if len(results) == 1 else 4)
        style.wtp_axis(axes, context)
    row[0].set_ylabel("Probability of being best")
    frontier = key(color=PALE, lw=7), "Highest expected net benefit"
    keys = style.strategy_keys(context, names)
    if unnamed:
        keys.append((key(**UNNAMED), "Each other leading strategy"))
    if context.leading:
        keys.append((key(**THE_REST), "All the rest together"))
    legend(ax, [*keys, frontier])


def evpi(result: Result, ax: Axes) -> None:
    context, table = style.context_of(result), result.table
    ax.plot(table["wtp"], table["evpi"], color=BLUE, clip_on=False)
    ax.set(
        ylabel=f"EVPI per person ({context.currency})", ylim=(0, 1.05 * table["evpi"].max() or 1)
    )
    ax.margins(x=0)
    style.wtp_axis(ax, context)
    ticks(ax, "y")


def convergence(result: Result, ax: Axes) -> None:
    """Each running mean less its final value, so that strategies far apart share one scale."""
    context = style.context_of(result)
    rivals = [name for name in context.featured if name != context.comparator]
    names = rivals or [context.comparator]
    for name in names:
        own = result.table[result.table["strategy"] == name]
        drift = own["incremental_nmb"] - own["incremental_nmb"].iloc[-1]
        margin = 1.96 * np.nan_to_num(own["incremental_nmb_error"])
        ax.fill_between(
            own["draws"], -margin, margin, color=style.colour(context, name), alpha=0.1, lw=0
        )
        ax.plot(own["draws"], drift, **style.line(context, name), lw=1.3)
    ax.axhline(0, color=GREY, lw=0.7)
    ax.set_xlabel("Draws")
    ax.set_ylabel(
        f"Running mean of incremental net\nbenefit, less its final value ({context.currency})"
    )
    ticks(ax, "x", "y")
    legend(ax, style.strategy_keys(context, names))


FIGURES = {
    "plane": {"plane": Drawing(plane, (WIDTH, 4.8))},
    "ceac": {"ceac": Drawing(ceac)},
    "evpi": {"evpi": Drawing(evpi, (WIDTH, 3.2))},
    "convergence": {"convergence": Drawing(convergence, (WIDTH, 3.8))},
}
