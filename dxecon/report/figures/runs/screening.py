"""The benefits and harms of screening programmes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dxecon.decision.screening.counts import AVERTED
from dxecon.display import number
from dxecon.errors import InputError
from dxecon.graph.streams import Array
from dxecon.psa.results.accuracy import PER
from dxecon.psa.results.programmes import BENEFIT, COMPETING, ENDS, HARM
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import GREY, INK, PALE, WIDTH, Look, key, legend, ticks, wrap
from dxecon.report.registry import Drawing
from dxecon.spec.places import Origin, Place

Chosen = str | Sequence[str] | None  # strategies; by default the leading ones
ACROSS = 3  # panels
BAND = 5  # years of age
NO_ROUNDS: Look = {"color": PALE, "lw": 5, "zorder": 0}


def _chosen(result: Result, table: pd.DataFrame, strategy: Chosen) -> list[str]:
    """Those of the strategies that this table has."""
    held = list(table["strategy"].unique())
    if isinstance(strategy, str):
        return [Place(Origin("plot")).choose(strategy, held, "strategy")]
    if names := [name for name in strategy or style.context_of(result).featured if name in held]:
        return names
    raise InputError("None of these strategies has a programme for this figure to show.")


def _named(table: pd.DataFrame, kind: str) -> dict[str, str]:
    """The columns such as `tests.Scan`, by the name after their kind, without their limits."""
    limits = {column + end for column in table.columns for end in ENDS[1:]}
    own = (c for c in table.columns if c.startswith(f"{kind}.") and c not in limits)
    return {column.removeprefix(f"{kind}."): column for column in own}


def _rows(panels: int) -> int:
    return -(-panels // ACROSS)


def frontier(result: Result, ax: Axes, *, strategy: Chosen = None) -> None:
    context, table = style.context_of(result), result.table.set_index("strategy")
    if not (tests := _named(table, "tests")):
        raise InputError("No programme of this model has a test in its rounds.")
    names = [strategy] if isinstance(strategy, str) else strategy or context.featured
    names = [name for name in names if name in table.index]
    crowd, efficient = style.crowd(len(table) - len(names)), result.details["efficient"]
    grid = style.panels(ax, _rows(len(tests)), min(ACROSS, len(tests)), sharey=True)
    for axes in grid.flat[len(tests) :]:
        axes.set_axis_off()
    for axes, (test, column) in zip(grid.flat, tests.items(), strict=False):
        x, y = table[column], table["life_years_gained"]
        best = efficient[efficient["test"] == test]
        axes.plot(best["tests"], best["life_years_gained"], color=INK, lw=1)
        axes.plot(x.drop(names), y.drop(names), zorder=1, **crowd)
        for name in names:
            axes.plot(x[name], y[name], **style.point(context, name), ms=7)
        axes.set_xlabel(wrap(f"Tests: {context.labels[test]}", 28))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        ticks(axes, "x", "y")
    for axes in grid[:, 0]:
        axes.set_ylabel("Life years gained")
    keys = [(key(**style.point(context, name), ls=""), name) for name in names]
    if len(names) < len(table):
        keys.append((key(**crowd), "Other strategies"))
    legend(ax, [*keys, (key(color=INK, lw=1), "Efficiency frontier")])


def _frontier_size(result: Result, *, strategy: Chosen = None) -> tuple[float, float]:
    return WIDTH, 1.0 + 2.8 * max(1, _rows(len(_named(result.table, "tests"))))


def _benefits_and_harms(result: Result, strategy: Chosen) -> list[dict[str, pd.DataFrame]]:
    """The panels of each side, by title: a mean and its limits for each strategy."""
    table = result.table.set_index("strategy").loc[_chosen(result, result.table, strategy)]

    def panel(column: str) -> pd.DataFrame:
        return table[[column + end for end in ENDS]].round(6)

    benefits = {"Life years gained": panel("life_years_gained")}
    harms = {
        "People with a false positive": panel("false_positives"),
        "Overdiagnosed cases": panel("overdiagnosed"),
    }
    for state, label, kind in result.details["deaths"].itertuples(index=False):
        if kind == BENEFIT:
            benefits[f"Deaths averted: {label}"] = panel(f"{AVERTED}.{state}")
        elif kind == HARM:
            harms[f"Deaths added: {label}"] = 0 - panel(f"{AVERTED}.{state}")
    labels = style.context_of(result).labels
    harms |= {f"Tests: {labels[test]}": panel(own) for test, own in _named(table, "tests").items()}
    return [benefits, harms]


def balance(result: Result, ax: Axes, *, strategy: Chosen = None) -> None:
    context, sides = style.context_of(result), _benefits_and_harms(result, strategy)
    names = _chosen(result, result.table, strategy)
    colours = [style.colour(context, name) for name in names]
    grid = style.panels(ax, max(map(len, sides)), 2, sharey=True)
    for column, side, word in zip(grid.T, sides, ("BENEFITS", "HARMS AND BURDENS"), strict=True):
        for axes in column[len(side) :]:
            axes.set_frame_on(False)
            axes.set_xticks([])
            axes.tick_params(axis="y", length=0)
        for axes, (title, counts) in zip(column, side.items(), strict=False):
            _bars(axes, counts.to_numpy(), colours)
            axes.set_title(wrap(title, 32))
            style.rows_axis(axes, names)
        column[0].set_title(f"{word}\n{column[0].get_title('left')}")


def _bars(ax: Axes, counts: Array, colours: list[str]) -> None:
    """Each row of `counts` is a mean and its two limits."""
    rows, (means, *limits) = range(len(counts)), counts.T
    ax.barh(rows, means, color=colours)
    ax.hlines(rows, *limits, color=INK, lw=0.8)
    for row, own in enumerate(counts):
        end, shift, side = (own.min(), -3, "right") if own[0] < 0 else (own.max(), 3, "left")
        text = number(own[0], 3).replace("-", "\u2212")
        ax.annotate(text, (end, row), (shift, 0), textcoords="offset points", ha=side, va="center")
    low, high = min(0, counts.min()), max(0, counts.max())
    room = 0.25 * ((high - low) or 1)
    ax.set(xlim=(low - room if low else 0, high + room), xticks=[])
    ax.axvline(0, color=GREY, lw=0.8, clip_on=False)
    ax.spines["bottom"].set_visible(False)


def _balance_size(result: Result, *, strategy: Chosen = None) -> tuple[float, float]:
    rows = max(map(len, _benefits_and_harms(result, strategy)))
    return WIDTH, 0.3 + rows * (0.45 + 0.22 * len(_chosen(result, result.table, strategy)))


def stages(result: Result, ax: Axes, *, strategy: Chosen = None) -> None:
    table = result.details["stages"]
    names = _chosen(result, table, strategy)
    table, left, keys = table.set_index("strategy").loc[names], np.zeros(len(names)), []
    for at, state in enumerate(_named(table, "found")):
        for how, words, alpha, hatch in (
            ("found", "found by a round", 1, ""),
            ("surfaced", "surfaced", 0.45, "///"),
        ):
            look: Look = {"facecolor": (style.nth_colour(at), alpha), "hatch": hatch, "ec": "white"}
            counts = table[f"{how}.{state}"].to_numpy()
            ax.barh(range(len(names)), counts, left=left, **look)
            left = left + counts
            keys.append((Patch(**look), f"{state}, {words}"))
    style.rows_axis(ax, names)
    ax.set_xlabel("Cases per 1,000 people at the start")
    ticks(ax, "x")
    legend(ax, keys)


def _stages_size(result: Result, *, strategy: Chosen = None) -> tuple[float, float]:
    table = result.details["stages"]
    return WIDTH, 0.9 + 0.1 * table.shape[1] + 0.36 * len(_chosen(result, table, strategy))


def by_age(result: Result, ax: Axes, *, strategy: Chosen = None) -> None:
    context, table = style.context_of(result), result.details["by_age"]
    names = _chosen(result, table, strategy)
    table = table.assign(cases=table["found"] + table["surfaced"]).sort_values("age")
    titles = {"cases": "Cases"}
    deaths = result.details["deaths"].sort_values("kind", key=lambda kind: kind == COMPETING)
    titles |= {f"deaths.{row.state}": f"Deaths: {row.label}" for row in deaths.itertuples()}
    grid = style.panels(ax, len(titles), 2, sharex=True)
    for (yearly, running), (column, title) in zip(grid, titles.items(), strict=True):
        for name in names:
            own = table[table["strategy"] == name].pivot(index="age", columns="rounds")[column]
            look = style.line(context, name) | {"lw": 1.2}
            bands = _in_bands(own)
            yearly.plot(bands[False], **NO_ROUNDS)
            yearly.plot(bands[True], **look)
            running.plot((own[True] - own[False]).cumsum().round(9), **look)
        running.axhline(0, **NO_ROUNDS)
        yearly.set(title=wrap(title, 40), ylabel=f"In {BAND} years", ylim=(0, None))
        running.set(title="Excess over no rounds", ylabel="Running total")
        ticks(yearly, "y")
        ticks(running, "y")
    for axes in grid[-1]:
        axes.set_xlabel("Age")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    keys = style.strategy_keys(context, names)
    legend(ax, [*keys, (key(**NO_ROUNDS), "The same people, no rounds")])


def _in_bands(by_age: pd.DataFrame) -> pd.DataFrame:
    """Totals at the middle of each band. Year by year, rounds make a saw that hides the trend."""
    first = by_age.index.min()
    return by_age.groupby(first + BAND * ((by_age.index - first) // BAND + 0.5)).sum()


def _by_age_size(result: Result, *, strategy: Chosen = None) -> tuple[float, float]:
    return WIDTH, 3.0 + 1.8 * len(_named(result.table, "deaths"))


def false_positives(result: Result, ax: Axes, *, strategy: Chosen = None) -> None:
    context, table = style.context_of(result), result.details["false_positives"]
    names = _chosen(result, table, strategy)
    titles = {"as_modelled": "As modelled", "if_independent": "With no persistence"}
    (row,) = style.panels(ax, 1, 2, sharey=True)
    looks = {name: style.line(context, name) | style.point(context, name) for name in names}
    for axes, (column, title) in zip(row, titles.items(), strict=True):
        for name, look in looks.items():
            own = table[table["strategy"] == name]
            axes.plot(own["age"], own[column] / PER, **look, ms=3, lw=1.2, drawstyle="steps-post")
        axes.set(title=title, xlabel="Age at the round")
        axes.grid(axis="y", color=PALE, lw=0.5)
    row[0].set(ylabel="People with a false positive so far", ylim=(0, None))
    ticks(row[0], "y", percent=True)
    legend(ax, [(key(**look, ms=3, lw=1.2), name) for name, look in looks.items()])


FIGURES = {
    "programmes": {
        "frontier": Drawing(frontier, _frontier_size),
        "balance": Drawing(balance, _balance_size),
        "stages": Drawing(stages, _stages_size),
        "by_age": Drawing(by_age, _by_age_size),
    },
    "rounds": {"false_positives": Drawing(false_positives, (WIDTH, 3.8))},
}
