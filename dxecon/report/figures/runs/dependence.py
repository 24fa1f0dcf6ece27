"""Net benefit and accuracy against the dependence of one pair of tests."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from dxecon.errors import InputError
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.dependence_scales import ALL
from dxecon.report.figures import style
from dxecon.report.figures.style import GREY, INK, WIDTH, at_wtp, key, legend, ticks, wrap
from dxecon.report.registry import Drawing

MEASURES = {
    "correlation": "Correlation (phi)",
    "odds_ratio": "Odds ratio",
    "share_of_max": "Share of the maximum",
    "latent_correlation": "Latent correlation",
}
MOST_PANELS = 4


def sweep(
    result: Result, ax: Axes, *, pair: Sequence[str] | None = None, wtp: float | None = None
) -> None:
    context = style.context_of(result)
    table, _ = at_wtp(result.table, result, wtp)
    changes, _ = at_wtp(result.details["changes"], result, wtp)
    tests = list(pair or table[["first", "second"]].to_numpy().ravel()[:2])
    table, changes = (t[t["first"].isin(tests) & t["second"].isin(tests)] for t in (table, changes))
    # Of two measures in one state, the last is the one that reaches both extremes.
    widest = table[["state", "measure"]].drop_duplicates("state", keep="last")
    table, changes = table[table["feasible"]].merge(widest), changes.merge(widest)
    if table.empty:
        raise InputError("No such pair of tests was swept. `details['pairs']` says why.")
    names = style.shown_strategies(context, table["strategy"][table["on_frontier"]])
    users = context.pairs[*table[["first", "second"]].iloc[0]]
    if not set(users) & set(names):  # among many, none that does both tests may be featured
        best_users = table[table["strategy"].isin(users)].groupby("strategy")["nmb"].max()
        names += list(best_users.nlargest(2).index)
    states = list(table["state"].unique())[:MOST_PANELS]
    sides = [side for side in ("sensitivity", "specificity") if table[side].notna().any()]
    grid = style.panels(ax, 1 + len(sides), len(states), sharex="col", sharey="row")
    involved = {*users, *table["strategy"][table["on_frontier"]]}
    near: list[float] = []
    for column, state in zip(grid.T, states, strict=True):
        rows = table[table["state"] == state]
        gains = style.gains(context, rows, "value")
        style.strategy_lines(column[0], context, gains, names, lw=1.4)
        near += [gain for name in names if name in involved for gain in gains[name]]
        for axes, side in zip(column[1:], sides, strict=True):
            wide = rows.pivot(index="value", columns="strategy", values=side)
            style.strategy_lines(axes, context, wide, [n for n in names if n in users], lw=1.4)
        for value in changes["value"][changes["state"] == state]:
            column[0].axvline(value, color=INK, lw=0.8)
        for axes in column:
            axes.axvline(rows["stated"].iloc[0], color=GREY, lw=0.9, ls=":")
            axes.locator_params(nbins=4)
        column[0].set_title(
            wrap("All states" if state == ALL else f"State: {state}", 66 // len(states))
        )
        column[-1].set_xlabel(MEASURES[rows["measure"].iloc[0]])
        if rows["measure"].iloc[0] == "odds_ratio":
            column[-1].set(xscale="log", xticks=[1e-4, 1, 1e4])
            column[-1].minorticks_off()
    if margin := 0.1 * np.ptp(near):  # a strategy far behind would squeeze the others together
        grid[0, 0].set_ylim(min(near) - margin, max(near) + margin)
        names = [n for n in names if gains[n].between(*grid[0, 0].get_ylim()).any()]
    grid[0, 0].set_ylabel(f"Incremental net\nbenefit ({context.currency})")
    for axes, side in zip(grid[1:, 0], sides, strict=True):
        axes.set_ylabel(side.capitalize())
    ticks(grid[0, 0], "y")
    marks = []
    if table["stated"].notna().any():
        marks.append((key(color=GREY, lw=0.9, ls=":"), "The model's value"))
    if len(changes):
        marks.append((key(color=INK, lw=0.8), "The best strategy changes"))
    legend(ax, [*style.strategy_keys(context, names), *marks])


FIGURES = {
    "dependence": {"dependence": Drawing(sweep, (WIDTH, 5.4))},
}
