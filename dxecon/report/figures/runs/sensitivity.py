"""The tornado, sweeps of any value, the accuracy that a price demands, and scenarios."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from dxecon.display import money, number
from dxecon.errors import InputError
from dxecon.psa.results.result import Context, Result
from dxecon.report.figures import style
from dxecon.report.figures.style import (
    BLUE,
    GREY,
    INK,
    MOST_BARS,
    PALE,
    RED,
    WIDTH,
    WTP_DASHES,
    Look,
    at_wtp,
    key,
    legend,
    roc_axes,
    rows_axis,
    ticks,
    wrap,
)
from dxecon.report.registry import Drawing

MOST_VARIANTS = 25


def tornado(result: Result, ax: Axes) -> None:
    table, context = result.table.head(MOST_BARS), style.context_of(result)
    if table.empty:
        raise InputError("No input of this model can be varied, so there is no tornado.")
    first, entries = table.iloc[0], tornado_bars(table, context, ax, "Equally good")
    if len(rows := np.flatnonzero(table["changes_choice"])):
        star: Look = {"color": INK, "ms": 7, "transform": ax.get_yaxis_transform()}
        (stars,) = ax.plot([0.985] * len(rows), rows, "*", **star)
        entries["With the others at their means, it can change the best strategy"] = stars
    pair = f"{wrap(first['strategy'], 26, 1)} against {wrap(first['against'], 26, 1)}"
    ax.set_xlabel(f"Net benefit ({context.currency} per person) of\n{pair}")
    ax.set_title(style.at_price(context, first["wtp"]))
    legend(ax, [(handle, label) for label, handle in entries.items()])


def tornado_bars(
    table: pd.DataFrame, context: Context, ax: Axes, at_zero: str
) -> dict[str, object]:
    """Draw the first rows of a tornado's table. Gives the entries of its legend."""
    table, entries = table.head(MOST_BARS), dict[str, object]()
    base = table["at_means"].iloc[0]
    for at, row in enumerate(table.itertuples()):
        if row.joint:
            bar = ax.barh(at, row.at_high - row.at_low, 0.6, row.at_low, color=GREY)
            entries["Joint input: 95% of its draws"] = bar
            continue
        ends = (
            (row.low, row.at_low, row.at_high, BLUE, "2.5%", "lower"),
            (row.high, row.at_high, row.at_low, RED, "97.5%", "higher"),
        )
        for value, end, other, colour, point, side in ends:
            name = f"Fixed input, up to 20% {side}" if row.fixed else f"At its {point} point"
            alpha = 0.4 if row.fixed else 1
            entries[name] = ax.barh(at, end - base, 0.6, base, color=colour, alpha=alpha, lw=0)
            right = end > other or (end == other and colour == RED)
            edge = max(end, base) if right else min(end, base)
            ax.annotate(
                number(value, 3),
                (edge, at),
                (3 if right else -3, 0),
                textcoords="offset points",
                ha="left" if right else "right",
                va="center",
                size=7.5,
            )
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    low, high = ax.get_xlim()
    entries["All at their means"] = ax.axvline(base, color=INK, lw=0.8)
    if low < 0 < high:
        entries[at_zero] = ax.axvline(0, color=INK, lw=0.8, ls=":")
    rows_axis(ax, list(table["label"].map(context.labels)))
    ticks(ax, "x")
    return entries


def tornado_size(result: Result) -> tuple[float, float]:
    return WIDTH, 1.6 + 0.34 * min(MOST_BARS, len(result.table))


def sweep(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    context, (table, title) = style.context_of(result), at_wtp(result.table, result, wtp)
    winners = table[table["on_frontier"]]
    ax.set(title=title, xlabel=wrap(context.labels[table["input"].iloc[0]], 70, 2))
    if "second_input" in table:
        names = list(winners["strategy"].unique())
        cells = winners.assign(best=winners["strategy"].map(names.index))
        best = cells.pivot_table("best", "second_value", "value", "first")
        named = style.area_colours(context, winners["strategy"].value_counts(sort=False).to_dict())
        colours = [(named.get(name, style.PALE), 0.6) for name in names]
        look: Look = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(names) - 0.5}
        ax.pcolormesh(best.columns, best.index, best, shading="nearest", rasterized=True, **look)
        ax.set_ylabel(wrap(context.labels[table["second_input"].iloc[0]], 40, 2))
        entries = [(Patch(color=(c, 0.6), lw=0), f"{name} is best") for name, c in named.items()]
        others = Patch(color=(style.PALE, 0.6), lw=0), style.OTHERS
        legend(ax, entries + ([others] if len(named) < len(names) else []))
    else:
        gains = style.gains(context, table, "value")
        names = style.shown_strategies(context, winners["strategy"])
        style.strategy_lines(ax, context, gains, names, marker="o" if len(gains) < 4 else "")
        changes = at_wtp(result.details["changes"], result, wtp)[0]["value"]
        marks = [(ax.axvline(x, color=INK, lw=0.8), "The best strategy changes") for x in changes]
        ax.set_ylabel(style.gain_label(context))
        legend(ax, [*style.strategy_keys(context, names), *marks[:1]])
    ticks(ax, "x", "y")


def required_accuracy(result: Result, ax: Axes) -> None:
    context, (own,) = style.context_of(result), result.details["modelled"].itertuples()
    entries: list[tuple[object, str]] = []
    for wtp, dashes in zip(context.wtp, WTP_DASHES, strict=False):
        rows = result.table[result.table["wtp"] == wtp]
        fpf, least = 1 - rows["specificity"], rows["sensitivity"]
        ax.fill_between(fpf, least, 1, color=BLUE, alpha=0.12, lw=0)
        label = style.at_price(context, wtp) + (": nowhere" if least.isna().all() else "")
        entries.append((ax.plot(fpf, least, dashes, color=BLUE)[0], label))
    point = ax.plot(1 - own.specificity, own.sensitivity, "D", color=RED, clip_on=False)[0]
    roc_axes(ax)
    price = money(result.table["price"].iloc[0], context.currency)
    ax.set_title(f"{wrap(own.label, 30, 1)}, at a price of {price}")
    shade = (Patch(color=BLUE, alpha=0.2, lw=0), "Cost-effective")
    legend(ax, [*entries, shade, (point, "As modelled")])


def variants(result: Result, ax: Axes) -> None:
    context, table = style.context_of(result), result.details["net_benefit"]
    if table.empty:
        raise InputError("The model lists none of these.")
    kind = table.columns[0]
    table = table[table["wtp"] == table.groupby(kind)["wtp"].transform("first")]
    rows = list(table[kind].unique())[:MOST_VARIANTS]
    table = table[table[kind].isin(rows)]
    names = style.shown_strategies(context, table["strategy"][table["rank"] == 1])
    entries: list[tuple[object, str]] = []
    for name, shift in zip(names, (np.arange(len(names)) + 0.5) / len(names) - 0.5, strict=True):
        own, colour = table[table["strategy"] == name], style.colour(context, name)
        y, best = own[kind].map(rows.index) + 0.8 * shift, own["rank"] == 1
        ax.hlines(y, own["incremental_nmb_lower"], own["incremental_nmb_upper"], color=colour, lw=1)
        look = style.point(context, name)
        entries.append((ax.plot(own["incremental_nmb"], y, ls="", ms=4, **look)[0], name))
        ax.plot(own["incremental_nmb"][best], y[best], "o", color=INK, mfc="none", ms=9, mew=0.8)
    for at in range(1, len(rows)):
        ax.axhline(at - 0.5, color=PALE, lw=0.6)
    rows_axis(ax, [row + _own_terms(table[table[kind] == row], context) for row in rows])
    ticks(ax, "x")
    ax.set_title(style.at_price(context, context.wtp[0]))
    ax.set_xlabel(style.gain_label(context))
    legend(ax, [*entries, (key(ls="", marker="o", color=INK, mfc="none", ms=9), "Best")])


def _own_terms(rows: pd.DataFrame, context: Context) -> str:
    """For a scenario's label: its willingness to pay and comparator, if not the base case's."""
    terms = []
    if (wtp := rows["wtp"].iloc[0]) != context.wtp[0]:
        terms.append(f"at {money(wtp, context.currency)}")
    if (against := rows["against"].iloc[0]) != context.comparator:
        terms.append(f"against {against}")
    return f" ({', '.join(terms)})" if terms else ""


def _variants_size(result: Result) -> tuple[float, float]:
    rows = min(MOST_VARIANTS, result.table.iloc[:, 0].nunique())
    return WIDTH, 1.7 + rows * max(0.4, 0.11 * len(style.context_of(result).featured))


FIGURES = {
    "tornado": {"tornado": Drawing(tornado, tornado_size)},
    "sweep": {"sweep": Drawing(sweep)},
    "required_accuracy": {"region": Drawing(required_accuracy, (WIDTH, 4.4))},
    "variants": {"net_benefit": Drawing(variants, _variants_size)},
}
