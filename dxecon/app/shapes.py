"""Results as the coordinates and rows that the templates draw.

The figures that follow a slider are plain SVG and HTML: matplotlib would take most of a second.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dxecon.display import number
from dxecon.errors import listed
from dxecon.psa import PSA
from dxecon.psa.operating_points.axis import round_step

COLOURS = 8  # as the style sheet has
MOST_NODES = 63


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


def benefits(psa: PSA) -> list[dict[str, Any]]:
    """The comparator and the best strategies, in the model's order, with a bar for each."""
    table = psa.net_benefit().table
    table = table[table["wtp"] == psa.wtp[0]].set_index("strategy")
    gains = table["nmb"] - table.loc[psa.comparator, "nmb"]
    kept = list(dict.fromkeys([psa.comparator, *table["rank"].sort_values(kind="stable").index]))
    names = [name for name in psa.strategies if name in kept[:COLOURS]]
    low, high = gains[names].min(), gains[names].max()
    scale = 100 / (high - low) if high > low else 0
    return [
        {
            "name": name,
            "colour": colour,
            "gain": gains[name],
            "probability": table.loc[name, "probability_best"],
            "best": table.loc[name, "rank"] == 1,
            "zero": -low * scale,
            "start": (min(gains[name], 0) - low) * scale,
            "length": abs(gains[name]) * scale,
        }
        for colour, name in enumerate(names)
    ]


def acceptability(psa: PSA, rows: list[dict[str, Any]]) -> dict[str, Any]:
    curves = psa.ceac().table.pivot(index="wtp", columns="strategy", values="probability_best")
    frame = Frame(470, 200, curves.index[-1])
    lines = [row | {"line": frame.line(curves.index, curves[row["name"]])} for row in rows]
    return {"frame": frame, "lines": lines}


def roc(curves: pd.DataFrame, points: pd.DataFrame, strategy: str) -> dict[str, Any]:
    frame, tests = Frame(260, 224), list(dict.fromkeys([*points["test"], *curves["test"]]))
    colours = {test: 1 + at % (COLOURS - 1) for at, test in enumerate(tests)}
    lines = [
        {"colour": colours[test], "line": frame.line(1 - own["specificity"], own["sensitivity"])}
        for test, own in curves.groupby("test", sort=False)
    ]
    readers: dict[tuple[str, float, float], list[str]] = {}
    for reader, *point in points.itertuples(index=False):
        readers.setdefault(tuple(point), []).append(reader)
    several = pd.Series([test for test, *_ in readers]).value_counts() > 1
    marks = [
        {
            "label": _whose(test, names) if several[test] else test,
            "colour": colours[test],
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
    return next(iter(nodes.values()))


def people(count: float) -> str:
    return "<0.01" if 1e-9 < count < 0.005 else number(round(count, 2), 3)
