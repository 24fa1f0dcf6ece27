"""ROC curves and c-indices of tests in combination."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dxecon.decision.testing.combination import Combination
from dxecon.display import number
from dxecon.errors import InputError, listed
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import GREY, INK, PALE, WIDTH, Look, key, legend
from dxecon.report.registry import Drawing

RULES: dict[str, tuple[str, Look]] = {
    "likelihood_ratio": ("Likelihood-ratio rule", {"ls": "-", "lw": 1.3}),
    "logistic": ("Logistic combination", {"ls": ":", "lw": 2.2}),
}


def of_model(result: Result, ax: Axes) -> None:
    table = result.table
    ((left, right),) = style.panels(ax, 1, 2)
    names = [
        f"{n}: {'+ ' if n > 1 else ''}{test}" for n, test in table[["tests", "added"]].to_numpy()
    ]
    entries = _curves(left, result.details["roc"], dict(zip(table["tests"], names, strict=True)))
    _indices(right, table, color=INK)
    independent: Look = {"color": GREY, "marker": "D", "mfc": "none", "ls": ""}
    if (table["c_if_independent"] - table["c_likelihood_ratio"]).abs().max() > 1e-6:
        right.plot(table["tests"], table["c_if_independent"], **independent)
        entries.append((key(**independent), "If the tests were independent"))
    legend(ax, [*entries, *_rule_keys()])


def c_index(found: Combination, ax: Axes) -> None:
    entries = []
    for at, (value, rows) in enumerate(found.table.groupby("correlation")):
        look = style.nth_point(at)
        _indices(ax, rows, **look)
        entries.append((key(**look), f"Correlation {number(value)}".replace("-", "\u2212")))
    legend(ax, [*entries, *_rule_keys()])


def roc(found: Combination, ax: Axes, *, correlation: float | None = None) -> None:
    values = list(found.roc["correlation"].unique())
    if (value := values[0] if correlation is None else correlation) not in values:
        raise InputError(f"There are curves only for a correlation of {listed(values, 'or')}.")
    curves = found.roc[found.roc["correlation"] == value]
    names = {n: f"{n} test{'s' if n > 1 else ''}" for n in curves["tests"].unique()}
    ax.set_title(f"Correlation {number(value)}")
    legend(ax, [*_curves(ax, curves, names), *_rule_keys()])


def _curves(ax: Axes, curves: pd.DataFrame, names: dict[int, str]) -> list[tuple[Any, str]]:
    ax.plot([0, 1], [0, 1], color=PALE, lw=0.8)
    colours = {count: style.nth_colour(at) for at, count in enumerate(names)}
    for (count, rule), points in curves.groupby(["tests", "rule"]):
        look: Look = {"color": colours[count], "clip_on": False, **RULES[rule][1]}
        ax.plot(points["fpf"], points["sensitivity"], **look)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="False positive fraction", ylabel="Sensitivity")
    return [(key(color=colours[count]), name) for count, name in names.items()]


def _indices(ax: Axes, table: pd.DataFrame, *, color: str, marker: str = "o") -> None:
    for rule, (_, look) in RULES.items():
        ax.plot(table["tests"], table[f"c_{rule}"], color=color, marker=marker, ms=4, **look)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of tests", ylabel="c-index (area under the curve)")


def _rule_keys() -> list[tuple[Any, str]]:
    return [(key(color=INK, **look), label) for label, look in RULES.values()]


FIGURES = {
    "together": {"together": Drawing(of_model)},
    "combination": {
        "c_index": Drawing(c_index),
        "roc": Drawing(roc, (WIDTH, 5.8)),
    },
}
