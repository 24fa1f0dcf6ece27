"""Results as the coordinates and rows that the templates draw.

The figures that follow a slider are plain SVG and HTML: matplotlib would take most of a second.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dxecon.decision.pathways.itemising import programme_counts
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.structure import Structure
from dxecon.display import number
from dxecon.errors import listed
from dxecon.graph.scope import Scope
from dxecon.psa import PSA
from dxecon.psa.explorer import Slider
from dxecon.psa.operating_points.axis import round_step
from dxecon.psa.planning.capacity import Allocation
from dxecon.psa.results.accuracy import PER

COLOURS = 8  # as the style sheet has
# Colour stands for a strategy, so tests are told apart by these outlines and dashes.
SYMBOLS = (
    "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0Z",
    "M0-8 7 5H-7Z",
    "M-5.5-5.5h11v11h-11Z",
    "M0-8 6 0 0 8-6 0Z",
    "M0 8 7-5H-7Z",
    "M-2.5-7h5v4.5H7v5H2.5V7h-5V2.5H-7v-5h4.5Z",
    "M-6-7H6L-6 7H6Z",
)
DASHES = ("none", "2 2", "6 2", "6 2 2 2", "2 5", "10 3", "6 2 2 2 2 2")
MOST_NODES = 63
MOST_POINTS = 400
DEEPEST_ACROSS = 1  # a deeper tree is drawn downwards, where it has room


@dataclass(frozen=True)
class Frame:
    """Axes from 0 to `top_x` and from 0 to 1, in a picture of this width and height."""

    width: int
    height: int
    top_x: float = 1
    left: int = 62
    below: int = 44

    def x(self, value: float) -> float:
        return round(self.left + (self.width - self.left - 24) * value / (self.top_x or 1), 1)

    def y(self, value: float) -> float:
        return round(10 + (self.height - self.below - 10) * (1 - value), 1)

    def line(self, xs: Iterable[float], ys: Iterable[float]) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in zip(xs, ys, strict=True))

    @property
    def ticks(self) -> list[float]:
        step = round_step((self.top_x or 1) / 4)
        return [step * at for at in range(int(self.top_x / step + 1e-9) + 1)]


def benefits(
    psa: PSA, colours: dict[str, int], wanted: Collection[str] = ()
) -> list[dict[str, Any]]:
    """The comparator, those `wanted` and the best, in the model's order, with a bar for each."""
    table = psa.net_benefit().table
    table = table[table["wtp"] == psa.wtp[0]].set_index("strategy")
    gains = table["nmb"] - table.loc[psa.comparator, "nmb"]
    ranked = table["rank"].sort_values(kind="stable").index
    kept = list(dict.fromkeys([psa.comparator, ranked[0], *wanted, *ranked]))
    names = [name for name in psa.strategies if name in kept[:COLOURS]]
    _assign(colours, names)
    low, high = gains[names].min(), gains[names].max()
    scale = 100 / (high - low) if high > low else 0
    return [
        {
            "name": name,
            "colour": colours[name],
            "gain": gains[name],
            "probability": table.loc[name, "probability_best"],
            "best": table.loc[name, "rank"] == 1,
            "zero": -low * scale,
            "start": (min(gains[name], 0) - low) * scale,
            "length": abs(gains[name]) * scale,
        }
        for name in names
    ]


def _assign(colours: dict[str, int], names: list[str]) -> None:
    """A strategy keeps its colour until it is out of sight and the palette has no other."""
    for name in (name for name in names if name not in colours):
        if len(colours) < COLOURS:
            colours[name] = len(colours)
        else:
            colours[name] = colours.pop(next(own for own in colours if own not in names))


def acceptability(psa: PSA, rows: list[dict[str, Any]]) -> dict[str, Any]:
    curves = psa.ceac().table.pivot(index="wtp", columns="strategy", values="probability_best")
    frame = Frame(470, 200, curves.index[-1])
    lines = [row | {"line": frame.line(curves.index, curves[row["name"]])} for row in rows]
    return {"frame": frame, "lines": lines}


def frontier(psa: PSA, rows: list[dict[str, Any]], strategy: str) -> dict[str, Any]:
    """Each strategy's mean cost and effect against the comparator's, and the frontier's line."""
    table = psa.incremental().table.set_index("strategy").rename(columns={"effect": "qalys"})
    points = table[["qalys", "cost"]] - table.loc[psa.comparator, ["qalys", "cost"]].astype(float)
    frame, colours = Frame(470, 230, left=74), {row["name"]: row["colour"] for row in rows}
    (xs, across), (ys, up) = _scaled(points["qalys"]), _scaled(points["cost"])
    efficient = table["status"] == "frontier"
    shown = [name for at, name in enumerate(table.index) if at < MOST_POINTS or name in colours]
    marks = [
        {"name": n, "x": xs[n], "y": ys[n], "colour": colours.get(n), "chosen": n == strategy}
        for n in shown
    ]
    line = frame.line(xs[efficient], ys[efficient])
    return {"frame": frame, "marks": marks, "line": line, "across": across, "up": up}


def _scaled(values: pd.Series) -> tuple[pd.Series, dict[float, float]]:
    """Their places from 0 to 1 on an axis with round ends, and the value at each tick."""
    step = round_step((values.max() - values.min() or 1) / 4)
    low = math.floor(values.min() / step)
    steps = max(math.ceil(values.max() / step) - low, 1)
    ticks = {at / steps: (low + at) * step for at in range(steps + 1)}
    return (values / step - low) / steps, ticks


def rounds(structure: Structure, scope: Scope, strategy: str) -> dict[str, Any]:
    """By age and per 1,000 people at the start: those invited, each test, and cases found."""
    sums: dict[float, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for counts in programme_counts(structure, ledger_of(structure, strategy, scope)):
        for age, own in counts.done_in_rounds.items():
            for name, count in own.items():
                sums[age][name] += PER * float(count.mean())
    tests = structure.tests_of(strategy)
    columns = {"invited": "Invited"} | {f"tests.{t}": structure.tests[t].label for t in tests}
    for programme in structure.programmes_of(strategy):
        for action in (name for name, own in programme.actions.items() if own.moves):
            columns[action] = action
            for row in sums.values():
                row[action] = sum(row[f"{state}.{action}"] for state in structure.people.states)
    rows = {age: [sums[age][name] for name in columns] for age in sorted(sums)}
    return {"headings": list(columns.values()), "rows": rows}


def capacity(allocation: Allocation) -> dict[str, Any]:
    """The best mix and single strategy within the limits, and what one more slot is worth."""
    wtp = allocation.run.wtp[0]
    return {
        "mix": allocation.mix(wtp).to_dict("records"),
        "choices": allocation.choices(wtp).to_dict("records"),
        "slots": allocation.slots(wtp)[0].to_dict("records"),
    }


def roc(curves: pd.DataFrame, points: pd.DataFrame, strategy: str) -> dict[str, Any]:
    frame, tests = Frame(260, 224), list(dict.fromkeys([*points["test"], *curves["test"]]))
    symbols = {test: SYMBOLS[at % len(SYMBOLS)] for at, test in enumerate(tests)}
    dashes = {test: DASHES[at % len(DASHES)] for at, test in enumerate(tests)}
    lines = [
        {"dash": dashes[test], "line": frame.line(1 - own["specificity"], own["sensitivity"])}
        for test, own in curves.groupby("test", sort=False)
    ]
    readers: dict[tuple[str, float, float], list[str]] = {}
    for reader, *point in points.itertuples(index=False):
        readers.setdefault(tuple(point), []).append(reader)
    several = pd.Series([test for test, *_ in readers]).value_counts() > 1
    marks = [
        {
            "label": _whose(test, names) if several[test] else test,
            "symbol": symbols[test],
            "dash": dashes[test],
            "sensitivity": sensitivity,
            "specificity": specificity,
            "read": strategy in names,
        }
        for (test, sensitivity, specificity), names in readers.items()
    ]
    return {"frame": frame, "lines": lines, "marks": marks}


def _whose(test: str, strategies: list[str]) -> str:
    names = listed(strategies, most=2)
    return names if test in names else f"{test}: {names}"


def tree(table: pd.DataFrame) -> dict[str, Any]:
    """The root, with each node's `children`, down to the depth at which it can still be read."""
    sizes = table["depth"].value_counts().sort_index().cumsum()
    shown = table[table["depth"] <= sizes[sizes <= MOST_NODES].index[-1]]
    nodes = {row["node"]: row | {"children": []} for row in shown.to_dict("records")}
    for node in nodes.values():
        node["states"] = {
            key.removeprefix("people."): count
            for key, count in node.items()
            if key.startswith("people.")
        }
        if node["parent"] in nodes:
            nodes[node["parent"]]["children"].append(node)
    root = next(iter(nodes.values()))
    return root | {
        "is_deep": shown["depth"].max() > DEEPEST_ACROSS,
        "is_cut": len(shown) < len(table),
    }


def position(slider: Slider, steps: int) -> float:
    """On a track that rises by ratios."""
    if slider.high <= slider.low or slider.value <= 0:
        return 0
    return steps * math.log(slider.value / slider.low) / math.log(slider.high / slider.low)


def people(count: float) -> str:
    return "<0.01" if 1e-9 < count < 0.005 else number(round(count, 2), 3)
