"""A budget's impact by year and by input, and net benefit against capacity."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dxecon.errors import InputError, plural
from dxecon.psa.operating_points.axis import NAMES
from dxecon.psa.results.result import Context, Result
from dxecon.report.figures import style
from dxecon.report.figures.runs.sensitivity import tornado_bars, tornado_size
from dxecon.report.figures.style import GREY, INK, RED, WIDTH, legend, ticks, wrap
from dxecon.report.registry import Drawing
from dxecon.spec.places import Origin, Place

MOST_CATEGORIES, MOST_CURVES = 7, 3


def _unit(amounts: object, context: Context) -> tuple[float, str]:
    """What to divide by, so that a tick has few digits, and its name."""
    is_large = np.abs(np.asarray(amounts, float)).max(initial=0) >= 2e6
    return (1e6, f"{context.currency}, millions") if is_large else (1, context.currency)


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    """The impact in each year of each category, with the smallest as one."""
    wide = table.pivot(index="year", columns="category", values="impact")
    sizes = wide.abs().sum().sort_values(ascending=False, kind="stable")
    wide = wide[sizes.index[sizes > 1e-9 * sizes.max()]]
    if wide.shape[1] <= MOST_CATEGORIES:
        return wide
    rest = wide.iloc[:, MOST_CATEGORIES - 1 :].sum(axis="columns")
    return wide.iloc[:, : MOST_CATEGORIES - 1].assign(**{"All the rest": rest})


def budget(result: Result, ax: Axes) -> None:
    table, wide = result.table, _largest(result.details["categories"])
    size, unit = _unit(
        [*table["lower"], *table["upper"], *wide.abs().max()], style.context_of(result)
    )
    entries: list[tuple[object, str]] = []
    above, below = np.zeros((2, len(table)))
    for at, name in enumerate(wide):
        own = wide[name].to_numpy() / size
        look: style.Look = {
            "color": style.nth_colour(at),
            "hatch": style.HATCHES[at],
            "edgecolor": "white",
        }
        bars = ax.bar(
            wide.index, own, 0.6, np.where(own < 0, below, above), lw=0, alpha=0.8, **look
        )
        entries.append((bars, name if wide.shape[1] > 1 else "Impact"))
        above, below = above + own.clip(min=0), below + own.clip(max=0)
    is_certain = (table["lower"] == table["upper"]).all()
    ax.vlines(table["year"], table["lower"] / size, table["upper"] / size, color=INK, lw=1.2)
    (net,) = ax.plot(table["year"], table["impact"] / size, "o", color=INK, mfc="white", ms=5)
    ax.axhline(0, color=INK, lw=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Year", xlim=(0.4, len(table) + 0.6))
    ax.set_ylabel(f"Proposed less current\n({unit})")
    ticks(ax, "y")
    legend(ax, [*entries, (net, "Net impact" + ("" if is_certain else ", with its 95% interval"))])


def budget_tornado(result: Result, ax: Axes) -> None:
    context, amounts = style.context_of(result), ["at_low", "at_high", "at_means"]
    if result.table.empty:
        raise InputError("No input moves this budget's impact, so there is no tornado.")
    size, unit = _unit(result.table[amounts], context)
    table = result.table.assign(**{name: result.table[name] / size for name in amounts})
    entries = tornado_bars(table, context, ax, "No impact")
    ax.set_xlabel(f"Impact over all the years ({unit})")
    legend(ax, [(handle, label) for label, handle in entries.items()])


def _of(result: Result, name: str, resource: str | None, wtp: float | None) -> pd.DataFrame:
    """The rows of a further table for one resource and one headline value, or else the first."""
    known, table = list(result.details["use"]["resource"].unique()), result.details[name]
    resource = Place(Origin("plot")).choose(resource or known[0], known, "resource")
    table = table[table["resource"] == resource] if "resource" in table else table
    return style.at_wtp(table, result, wtp)[0] if "wtp" in table else table


def capacity(
    result: Result, ax: Axes, *, resource: str | None = None, wtp: float | None = None
) -> None:
    context = style.context_of(result)
    use, curve, gains, slots, along = (
        _of(result, name, resource, wtp)
        for name in ("use", "curve", "net_benefit", "slots", "along_curve")
    )
    (own,), each = slots.itertuples(), use.merge(gains, on="strategy").set_index("strategy")
    # A strategy that needs far more would squeeze all that matters into a corner.
    right = 1.25 * max(own.limit, min(curve["limit"].max(), 8 * own.limit or np.inf)) or 1
    corners, heights = [*curve["limit"], max(right, *curve["limit"])], curve["incremental_nmb"]
    (line,) = ax.plot(corners, [*heights, heights.iloc[-1]], color=INK, lw=1.4)
    entries: list[tuple[object, str]] = [(line, "The best mix at each capacity")]
    highest = along[along["fits"]].groupby(["test", "strategy"])["nmb"].max()
    for at, (test, strategy) in enumerate(highest.nlargest(MOST_CURVES).index):
        rows = along[(along["test"] == test) & (along["strategy"] == strategy)]
        look: style.Look = {"color": GREY, "lw": 1, "ls": style.WTP_DASHES[at + 1]}
        label = f"{strategy}, by the {NAMES[rows['kind'].iloc[0]]} of {context.labels[test]}"
        entries.append((ax.plot(rows["use"], rows["incremental_nmb"], **look)[0], label))
    mixed = style.at_wtp(result.table, result, wtp)[0]["strategy"]
    shown = each[each["use"] <= right]
    named = [name for name in dict.fromkeys([*context.featured, *mixed]) if name in shown.index]
    if len(others := shown.drop(named)):
        (crowd,) = ax.plot(others["use"], others["incremental_nmb"], **style.crowd(len(others)))
        entries.append((crowd, "Other strategies"))
    for name in named:
        at_use, gain = shown.loc[name, ["use", "incremental_nmb"]]
        look = style.point(context, name) | {"ls": "", "ms": 6, "clip_on": False, "zorder": 3}
        entries.append((ax.plot(at_use, gain, **look)[0], name))
    entries.append((ax.axvline(own.limit, color=RED, lw=1, ls=":"), "The limit"))
    ax.set_xlim(0, right)
    seen = [*shown["incremental_nmb"], *along["incremental_nmb"][along["use"] <= right]]
    seen += [heights.iloc[0], np.interp(right, curve["limit"], heights)]
    margin = 0.06 * np.ptp(seen) or 1
    ax.set_ylim(min(seen) - margin, max(seen) + margin)
    beyond = plural(len(each) - len(shown), "strategy lies", "strategies lie")
    ax.set_title(
        style.at_price(context, own.wtp)
        + (f". {beyond} further right" if len(shown) < len(each) else "")
    )
    ax.set(xlabel=f"{wrap(context.labels[own.resource], 50, 1)}: slots a year")
    ax.set_ylabel(style.gain_label(context))
    ticks(ax, "x", "y")
    legend(ax, entries)


FIGURES = {
    "budget": {"impact": Drawing(budget)},
    "budget_tornado": {"tornado": Drawing(budget_tornado, tornado_size)},
    "capacity": {"net_benefit": Drawing(capacity, (WIDTH, 4.6))},
}
