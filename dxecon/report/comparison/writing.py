"""A comparison of two runs on the terminal, and as a report."""

from pathlib import Path

import pandas as pd

from dxecon.display import as_text, money, number
from dxecon.errors import listed
from dxecon.psa.results.result import Result
from dxecon.report.comparison import ALONE, CONFIDENTIAL, CUMULATIVE
from dxecon.report.write import new_document, write_document
from dxecon.store.files.destination import Destination
from dxecon.store.files.short_names import told_apart

WIDEST = 32  # characters of a step's name on the terminal
WAYS = {ALONE: "Each change alone", CUMULATIVE: "The changes cumulatively"}


def _changes(result: Result) -> pd.DataFrame:
    table = result.details["changes"].drop(columns="confidential")
    return table.assign(step=[number(step) for step in table["step"]])


def _marked(result: Result) -> pd.Series:
    """Of each change, whether its values are confidential."""
    return result.details["changes"]["confidential"]


def _way(result: Result, way: str) -> pd.DataFrame:
    """The first run and the rows of one way, with a word in place of an ICER that misleads."""
    table = result.table
    gains = table[f"incremental_{result.effect.column}"]
    ratios = [
        number(row.icer) + (" saved" if gain < 0 else "") if pd.notna(row.icer) else row.reading
        for row, gain in zip(table.itertuples(), gains, strict=True)
    ]
    other = ALONE if way == CUMULATIVE else CUMULATIVE
    shown = result.printed_table().assign(icer=ratios)[table["applied"] != other]
    return shown.drop(columns="applied") if len(shown) > 1 else shown[:0]


def _about(result: Result) -> str:
    assert result.context
    prices = (money(wtp, result.context.currency) for wtp in result.table["wtp"].unique())
    terms = f"per person at {listed(prices, 'or')} per {result.effect.singular}"
    terms = "the saving per person" if result.effect.is_none else terms
    return f"{result.title}. Net benefit is {terms}, and its change is from the first run."


def as_printed(result: Result) -> str:
    lines = [
        f"{row.step:>3}  {row.input} ({row.kind}): {row.first} -> {row.second}"
        + (" [confidential]" if marked else "")
        for row, marked in zip(_changes(result).itertuples(), _marked(result), strict=True)
    ]
    parts = ["\n".join(["What changed, by step", *lines])] if lines else []
    if len(result.table) > 1:
        parts.append(_about(result))
    for way, title in WAYS.items():
        if len(table := _way(result, way)):
            names = [
                name if len(name) <= WIDEST else f"{name[:WIDEST]}..." for name in table["change"]
            ]
            shown = result.effect.shown(table.assign(change=names))
            parts.append(f"{title}\n{as_text(shown, len(table), result.effect.words)}")
    if result.notes:
        parts.append("\n".join(result.notes))
    return "\n\n".join(parts)


def write_comparison(result: Result, runs: list[Path], destination: Destination) -> Path:
    first, second = told_apart(runs)
    document = new_document("Two runs compared", f"from {first} to {second}")
    document.effect = result.effect
    document.section("What changed")
    if CONFIDENTIAL in result.notes:
        document.text(CONFIDENTIAL, style="alert")
    caption = "Each input that differs. A file is shown by its checksum."
    document.table(
        caption, _changes(result), marked=_marked(result), data=result.details["changes"]
    )
    document.bullets(note for note in result.notes if note != CONFIDENTIAL)
    everything = result.details["strategies"].drop(columns=["reading", "wtp", "nmb"])
    for way, title in WAYS.items():
        if len(table := _way(result, way)):
            document.section(title)
            document.table(_about(result), table, data=result.table)
            rows = everything[everything["applied"].isin([everything["applied"][0], way])]
            caption = "Every strategy."
            if result.context and result.context.leading:
                is_shown = rows["strategy"].isin(result.context.leading) | (rows["rank"] == 1)
                rows = rows[is_shown | (rows["strategy"] == rows["against"])]
                caption = (
                    "The second run's leading strategies, and each step's best and comparator."
                )
            document.table(caption, rows.drop(columns="applied"), folded=True)
    document.csv("comparison", result.table)
    document.csv("changes", result.details["changes"])
    document.csv("comparison_strategies", result.details["strategies"])
    return write_document(document, destination)
