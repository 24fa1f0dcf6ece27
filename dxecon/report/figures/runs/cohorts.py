"""A Markov model's states and moves, and each cohort's way through them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dxecon.errors import InputError
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    HATCHES,
    INK,
    PALE,
    WIDTH,
    Look,
    legend,
    wrap,
)
from dxecon.report.registry import Drawing
from dxecon.spec.places import Origin, Place

MOST_PANELS = 6
MOST_LINES = len(DASHES)
LONGEST_ROW = 5  # of living states; more go round a ring


def _chosen(result: Result, part: str, column: str, name: str | None) -> pd.DataFrame:
    if (table := result.details[part]).empty:
        raise InputError("No strategy of this model uses a Markov cohort.")
    if name is None:
        return table
    return table[table[column] == Place(Origin("plot")).choose(name, set(table[column]), column)]


def _grid(result: Result, cohort: str | None) -> tuple[list[str], int, int]:
    names = list(_chosen(result, "trace", "cohort", cohort)["cohort"].unique())[:MOST_PANELS]
    columns = 2 if len(names) == 4 else min(3, len(names))
    return names, -(-len(names) // columns), columns


def trace(result: Result, ax: Axes, *, cohort: str | None = None) -> None:
    names, rows, columns = _grid(result, cohort)
    table = result.details["trace"].query("cohort in @names")
    dead = set(result.details["moves"].query("not alive")["from"])
    looks: dict[str, Look] = {}
    for at, state in enumerate(table["state"].unique()):
        colour = GREY if state in dead else COLOURS[1 + at % (len(COLOURS) - 1)]
        earlier_dead = len(dead & set(looks)) if state in dead else 0
        hatch = HATCHES[(at // (len(COLOURS) - 1) + earlier_dead) % len(HATCHES)]
        looks[state] = {"facecolor": (colour, 0.3 if state in dead else 0.8), "hatch": hatch}
    grid = style.panels(ax, rows, columns, sharey=True)
    for axes in grid.flat[len(names) :]:
        axes.set_axis_off()
    for axes, name in zip(grid.flat, names, strict=False):
        below = 0
        for state, own in table[table["cohort"] == name].groupby("state", sort=False):
            above = below + own["share"].to_numpy()
            axes.fill_between(own["time"], below, above, **looks[state], ec="white", lw=0.4)
            below = above
        axes.set(title=wrap(name, 84 // columns), xlabel="Years", ylim=(0, 1))
        axes.margins(x=0)
    for axes in grid[:, 0]:
        axes.set_ylabel("Share of the cohort")
    legend(ax, [(Patch(**look, ec="white"), state) for state, look in looks.items()])


def _curves(result: Result, markov: str | None) -> pd.DataFrame:
    if result.details["curves"].empty:
        raise InputError("No strategy of this model uses a cohort of a `partition`.")
    table = _chosen(result, "curves", "markov", markov)
    return table[table["markov"] == table["markov"].iloc[0]]


def curves(result: Result, ax: Axes, *, markov: str | None = None) -> None:
    table = _curves(result, markov)
    names, cohorts = table["curve"].unique(), table["cohort"].unique()[:MOST_LINES]
    columns = min(3, len(names))
    grid = style.panels(ax, -(-len(names) // columns), columns, sharey=True)
    for axes in grid.flat[len(names) :]:
        axes.set_axis_off()
    lines = {}
    for at, (axes, name) in enumerate(zip(grid.flat, names, strict=False)):
        for colour, dashes, cohort in zip(COLOURS, DASHES, cohorts, strict=False):
            own = table[(table["curve"] == name) & (table["cohort"] == cohort)]
            (lines[cohort],) = axes.plot(own["time"], own["survival"], color=colour, dashes=dashes)
        title = "Alive" if at == len(names) - 1 else f"{name}, or earlier" if at else name
        axes.set(title=wrap(title, 84 // columns), xlabel="Years", ylim=(0, 1))
        axes.margins(x=0)
    for axes in grid[:, 0]:
        axes.set_ylabel("Share of the cohort")
    legend(ax, [(line, cohort) for cohort, line in lines.items()])


def _curves_size(result: Result, *, markov: str | None = None) -> tuple[float, float]:
    return WIDTH, 0.8 + 2.6 * -(-_curves(result, markov)["curve"].nunique() // 3)


def _states(result: Result, markov: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    moves = _chosen(result, "moves", "markov", markov)
    moves = moves[moves["markov"] == moves["markov"].iloc[0]]
    return moves, moves.drop_duplicates("from").set_index("from")


def diagram(result: Result, ax: Axes, *, markov: str | None = None) -> None:
    moves, states = _states(result, markov)
    living, dead = states.index[states["alive"]], states.index[~states["alive"]]
    ring = len(living) > LONGEST_ROW
    if ring:
        angles = np.pi / 2 - 2 * np.pi * np.arange(len(states)) / len(states)
        places = 0.5 + 0.42 * np.c_[np.cos(angles), np.sin(angles)]
        at = dict(zip([*living, *dead], places, strict=True))
    else:
        rows = ((living, 0.58), (dead, 0.1))
        at = {n: np.array([(i + 0.5) / len(row), y]) for row, y in rows for i, n in enumerate(row)}
    stays = set(moves["from"][moves["from"] == moves["to"]])
    boxes = {}
    for name, state in states.iterrows():
        text = wrap(name, 14, 3) + (" \u21bb" if name in stays and state["alive"] else "")
        text += f"\n({state['tunnel']} stages)" if state["tunnel"] > 1 else ""
        look = {"boxstyle": "round,pad=0.5", "fc": "white" if state["alive"] else PALE}
        look["ec"] = BLUE if state["alive"] else GREY
        size = 9 if len(living) < 13 else 7
        boxes[name] = ax.text(
            at[name][0], at[name][1], text, ha="center", va="center", bbox=look, size=size, zorder=3
        )
    for start, end in zip(moves["from"], moves["to"], strict=True):
        if start != end:
            span = float(np.hypot(*(at[start] - at[end])))
            bend = 0 if end in dead else 0.02 / span if ring else -min(0.3, 0.17 / span)
            arrow = {"arrowstyle": "-|>", "color": GREY if end in dead else INK, "lw": 0.9}
            arrow["alpha"] = 0.5 if ring and end in dead else 1
            arrow["patchA"], arrow["patchB"] = (boxes[own].get_bbox_patch() for own in (start, end))
            arrow["connectionstyle"] = f"arc3,rad={bend}"
            ax.annotate("", tuple(at[end]), tuple(at[start]), arrowprops=arrow, zorder=4)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()


def _trace_size(result: Result, *, cohort: str | None = None) -> tuple[float, float]:
    keys = result.details["trace"].get("state", pd.Series()).nunique()
    return WIDTH, 0.7 + 0.09 * keys + 2.3 * _grid(result, cohort)[1]


def _diagram_size(result: Result, *, markov: str | None = None) -> tuple[float, float]:
    return WIDTH, 6.2 if _states(result, markov)[1]["alive"].sum() > LONGEST_ROW else 3.0


FIGURES = {
    "cohorts": {
        "trace": Drawing(trace, _trace_size),
        "diagram": Drawing(diagram, _diagram_size),
        "curves": Drawing(curves, _curves_size),
    }
}
