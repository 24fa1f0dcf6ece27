"""What a measure of effect other than QALYs means, and the events that a model counts."""

import pandas as pd

from dxecon.display import together
from dxecon.effects import Effect
from dxecon.psa.results.counts import is_asked_for
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.sections.phrases import only_leading


def effect_in_words(effect: Effect) -> str:
    """What a reader must know of it, which is nothing for QALYs."""
    if effect.is_qalys:
        return ""
    if effect.is_none:
        return (
            "This is a cost comparison. It counts no health outcome, so it cannot show that the "
            "strategies are equally good for patients: that needs other evidence. Net benefit "
            "here is minus the cost, so a gain in it is a saving."
        )
    return f"The effect is measured in {effect.plural}, and no other gain or harm is counted."


def counts(document: Document, run: Run) -> None:
    if not is_asked_for(run.model.spec):
        return
    result = run.counts()
    document.section("Costs and events")
    document.text(*result.notes)
    for column, what in (("mean", ""), ("difference", f", less those of {run.comparator}")):
        if result.table[column].isna().all():  # the comparator has none of the events
            continue
        document.table(
            f"{result.title}{what}: means and 95% intervals.{only_leading(run)}",
            _by_strategy(result, column, run),
            data=result.table,
        )
    document.csv("counts", result.table)


def _by_strategy(result: Result, column: str, run: Run) -> pd.DataFrame:
    """A row for each strategy, and a column for each quantity."""
    table = result.table[result.table["strategy"].isin(run.simulation.context.featured)]
    if column == "difference":
        table = table[table["strategy"] != run.comparator]
    stem = "" if column == "mean" else f"{column}_"
    cells = {"strategy": table["strategy"].unique()}
    for name, own in table.groupby("quantity", sort=False):
        label = own["label"].iloc[0]
        label += f" ({name})" if f"{label} " in cells else ""
        means, lows, highs = together(own[[column, f"{stem}lower", f"{stem}upper"]], "amount")
        cells[f"{label} "] = [  # the space keeps a user's label from being read as our own column
            mean if low == high else f"{mean} ({low} to {high})"
            for mean, low, high in zip(means, lows, highs, strict=True)
        ]
    return pd.DataFrame(cells)
