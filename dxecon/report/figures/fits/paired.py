"""Each test and rule of tests done in the same people, and what independence would make of it."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from dxecon.report.figures import style
from dxecon.report.figures.style import BLUE, GREY, PALE, RED, WIDTH, Look, key, legend, wrap
from dxecon.report.registry import Drawing
from dxecon.synthesis.estimates import SIDES

MOST_ROWS = 48
ESTIMATE: Look = {"color": BLUE, "marker": "o", "ms": 5}
ASSUMED: Look = {"color": RED, "marker": "D", "ms": 6, "mfc": "none", "ls": ""}
NEW_STUDY: Look = {"color": GREY, "lw": 0.7}


def rows_size(rows: int) -> tuple[float, float]:
    return WIDTH, 1.3 + 0.34 * min(rows, MOST_ROWS)


def intervals(table: pd.DataFrame, labels: pd.Series, ax: Axes, label: str) -> None:
    """A row's sensitivity and specificity, with any `predictive_` and `_if_independent` columns."""
    count, table = len(table), table.head(MOST_ROWS).reset_index(drop=True)
    entries = [(key(**ESTIMATE), label)]
    (panels,) = style.panels(ax, 1, 2, sharey=True)
    for panel, side in zip(panels, SIDES, strict=True):
        if (new := f"predictive_{side}") in table:
            panel.hlines(table.index, table[f"{new}_lower"], table[f"{new}_upper"], **NEW_STUDY)
        panel.hlines(table.index, table[f"{side}_lower"], table[f"{side}_upper"], color=BLUE)
        panel.plot(table[side], table.index, **ESTIMATE, ls="")
        if (assumed := f"{side}_if_independent") in table:
            panel.plot(table[assumed], table.index, **ASSUMED)
        panel.set_xlabel(side.capitalize())
        panel.grid(axis="x", color=PALE, lw=0.5)
        panel.set_axisbelow(True)
        panel.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(table.index, [wrap(text, 28) for text in labels[:MOST_ROWS]])
    panels[0].set_ylim(len(table) - 0.5, -0.5)
    if count > MOST_ROWS:
        panels[0].set_title(f"The first {MOST_ROWS} of {count:,}")
    if new in table:
        entries.append((key(**NEW_STUDY), "A new study, 95%"))
    if assumed in table:
        entries.append((key(**ASSUMED), "If the tests were independent"))
    legend(ax, entries)


def rules(accuracy: Callable[[Any], pd.DataFrame], label: str) -> Drawing:
    def draw(result: Any, ax: Axes) -> None:
        table = accuracy(result)
        intervals(table, table["rule"], ax, label)

    return Drawing(draw, lambda result: rows_size(len(accuracy(result))))


def _observed(study: Any) -> pd.DataFrame:
    table = study.accuracy.copy()
    alone = table["rule"].isin(study.findings.single)
    table.loc[alone, [f"{side}_if_independent" for side in SIDES]] = float("nan")
    return table


_OBSERVED = "Observed, with 95% Wilson interval"
FIGURES = {
    "paired": {"rules": rules(_observed, _OBSERVED)},
    "paired fit": {"rules": rules(lambda fit: _observed(fit.paired), _OBSERVED)},
}
