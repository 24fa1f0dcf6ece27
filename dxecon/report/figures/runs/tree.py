"""Pathways as trees with people on their branches, and what each result does to the probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dxecon.display import number, percent
from dxecon.errors import InputError
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import GREY, INK, key, legend, ticks, wrap
from dxecon.report.registry import Drawing
from dxecon.spec.places import Origin, Place

MOST_LEAVES = 32
FONT = 8
LETTER, ROW = 0.066, 0.42  # inches


def people(count: float) -> str:
    return "0" if count < 1e-9 else "<0.01" if count < 0.01 else number(round(count, 2), 3)


def pruned(result: Result, strategy: str) -> pd.DataFrame:
    """A strategy's nodes, down to the depth at which it can still be read."""
    Place(Origin("plot")).choose(strategy, list(result.table["strategy"].unique()), "strategy")
    nodes = result.table[result.table["strategy"] == strategy]
    for depth in range(nodes["depth"].max(), 0, -1):
        kept = nodes[nodes["depth"] <= depth]
        if (~kept["node"].isin(kept["parent"])).sum() <= MOST_LEAVES:
            return kept
    return nodes[nodes["depth"] == 0]


def leaves(nodes: pd.DataFrame) -> pd.Series:
    return ~nodes["node"].isin(nodes["parent"])


@dataclass(frozen=True)
class _Layout:
    nodes: pd.DataFrame  # with each one's x and y, in inches
    states: list[str]
    table_start: float
    column: float

    @property
    def size(self) -> tuple[float, float]:
        width = self.table_start + self.column * len(self.states) + 0.15
        return width, self.nodes["y"].max() + 0.95


def _layout(result: Result, strategy: str | Sequence[str] | None) -> _Layout:
    names = (
        [strategy]
        if isinstance(strategy, str)
        else strategy or result.table["strategy"].unique()[:8]
    )
    parts, top = [], 0.0
    for name in names:
        nodes = pruned(result, name).assign(leaf=leaves).set_index("node", drop=False)
        nodes["y"] = top + ROW * (nodes["leaf"].cumsum() - 1)
        for node in nodes.index[~nodes["leaf"]][::-1]:
            children = nodes["y"][nodes["parent"] == node]
            nodes.loc[node, "y"] = (children.min() + children.max()) / 2
        parts.append(nodes)
        top = nodes["y"].max() + 1.3 * ROW
    nodes = pd.concat(parts, ignore_index=True)
    nodes["edge"] = [
        wrap(row.branch or row.strategy, 24 if row.depth == 0 else 14) for row in nodes.itertuples()
    ]
    nodes["box"] = [
        wrap(row.label, 16) + (" …" if row.leaf and row.kind != "action" else "")
        for row in nodes.itertuples()
    ]

    def widest(texts: pd.Series) -> float:
        return LETTER * max((len(line) for text in texts for line in text.split("\n")), default=0)

    x = 0.0
    for depth, level in nodes.groupby("depth"):
        nodes.loc[level.index, "start"] = x
        x += max(0.45, widest(level["edge"]) * (1.15 if depth == 0 else 1)) + 0.2
        nodes.loc[level.index, "x"] = x
        x += widest(level["box"][~level["leaf"]]) + 0.25 * (~level["leaf"]).any()
    nodes.loc[nodes["leaf"], "x"] = x
    states = [column for column in result.table.columns if column.startswith("people.")]
    column = max(0.6, widest(pd.Series([wrap(state[7:], 12) for state in states])) * 1.15 + 0.2)
    return _Layout(nodes, states, x + widest(nodes["box"][nodes["leaf"]]) + 0.25, column)


def tree_size(
    result: Result, *, strategy: str | Sequence[str] | None = None
) -> tuple[float, float]:
    return _layout(result, strategy).size


def tree(result: Result, ax: Axes, *, strategy: str | Sequence[str] | None = None) -> None:
    context, layout = style.context_of(result), _layout(result, strategy)
    nodes = layout.nodes.set_index(["strategy", "node"], drop=False)
    ends = layout.table_start + layout.column * np.arange(1, len(layout.states) + 1)
    write = partial(ax.text, size=FONT)
    for _, node in nodes.iterrows():
        colour, y = style.colour(context, node["strategy"]), node["y"]
        xs, ys, indent = [node["start"], node["x"]], [y, y], node["start"] + 0.06
        if node["depth"]:
            parent = nodes.loc[node["strategy"], node["parent"]]
            xs, ys = [parent["x"], node["start"], *xs], [parent["y"], parent["y"], *ys]
        if node["depth"] and layout.states:
            write(indent, y + 0.03, people(node["people"]), va="top", size=FONT - 0.5, color=GREY)
        ax.plot(xs, ys, color=colour, lw=1.2, solid_joinstyle="miter")
        weight = "normal" if node["depth"] else "bold"
        write(indent, y - 0.02, node["edge"], va="bottom", weight=weight, linespacing=0.95)
        shape = "round,pad=0.3,rounding_size=0.7" if node["kind"] == "chance" else "square,pad=0.3"
        face = "#f0f0f0" if node["kind"] == "action" else "white"
        box = {"boxstyle": shape, "fc": face, "ec": face if node["kind"] == "action" else colour}
        write(node["x"], y, node["box"], va="center", bbox=box, linespacing=0.95)
        for end, state in zip(ends, layout.states, strict=True) if node["leaf"] else ():
            write(end, y, people(node[state]), ha="right", va="center")
    for end, state in zip(ends, layout.states, strict=True):
        write(end, -0.24, wrap(state[7:], 12), ha="right", va="bottom", weight="bold")
    width, height = layout.size
    ax.set(xlim=(-0.03, width - 0.1), ylim=(height - 0.7, -0.6))
    ax.set_axis_off()


def probability_modifying(result: Result, ax: Axes, *, strategy: str | None = None) -> None:
    """The probability of disease before testing and after each result, along every path."""
    context = style.context_of(result)
    if "probability_diseased" not in result.table:
        raise InputError("This figure needs states that count as diseased, and others that do not.")
    strategy = strategy or str(result.table.loc[result.table["tests_read"].idxmax(), "strategy"])
    nodes = (
        pruned(result, strategy).dropna(subset="probability_diseased").set_index("node", drop=False)
    )
    colour, draw = style.colour(context, strategy), partial(ax.plot, clip_on=False)
    for _, node in nodes.iloc[1:].iterrows():
        parent = nodes.loc[node["parent"]]
        rises = node["probability_diseased"] >= parent["probability_diseased"]
        points = pd.DataFrame([parent, node])[["tests_read", "probability_diseased"]].T.to_numpy()
        draw(*points, color=colour, ls="-" if rises else "--", marker="o", ms=4, lw=1.3)
    # A path's last result is labelled; what happens by chance afterwards is not a result.
    read = nodes[nodes["parent"].map(nodes["kind"]) == "test"]
    further = [read["path"].str.startswith(f"{path}, ").any() for path in read["path"]]
    ends = read[~np.array(further, bool)].sort_values("probability_diseased")
    last = max(1, nodes["tests_read"].max())
    top = min(1.0, 1.1 * nodes["probability_diseased"].max()) or 1.0
    heights = _spread_out(ends["probability_diseased"].to_numpy(), top, top / max(16, len(ends)))
    for (_, end), height in zip(ends.iterrows(), heights, strict=True):
        xs, chance = [end["tests_read"], last, last * 1.08], end["probability_diseased"]
        draw(xs, [chance, chance, height], color=GREY, lw=0.5, ls=":")
        text = f"{percent(chance, 2)}  {wrap(end['path'], 58, 1)}"
        ax.text(
            last * 1.09, height, text, va="center", size=FONT if len(ends) <= 16 else 6, color=INK
        )
    ax.set(xlim=(0, last), ylim=(0, top), xticks=range(last + 1), xlabel="Results known")
    ax.set(ylabel="Probability of the condition", title=wrap(strategy, 45))
    ticks(ax, "y", percent=True)
    legend(
        ax,
        [
            (key(color=colour), "Raises it, or leaves it"),
            (key(color=colour, ls="--"), "Lowers it"),
        ],
    )


def _spread_out(heights: np.ndarray, top: float, gap: float) -> np.ndarray:
    """Rising heights, moved as little as keeps labels a gap apart and under the top."""
    steps = gap * np.arange(len(heights))
    raised = np.maximum.accumulate(heights - steps)
    return np.minimum(raised, top - steps.max(initial=0)) + steps


FIGURES = {
    "tree": {
        "tree": Drawing(tree, tree_size),
        "probability": Drawing(probability_modifying),
    },
}
