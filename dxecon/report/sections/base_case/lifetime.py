"""What becomes of each cohort, and where each strategy's costs and QALYs arise."""

import pandas as pd

from dxecon.decision.costing.discounting import exceptions
from dxecon.display import heading, together
from dxecon.psa.results.breakdown import AMOUNTS
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.figures.runs.cohorts import MOST_PANELS
from dxecon.report.sections.base_case.partitions import partitions
from dxecon.report.sections.base_case.screening import programmes_used
from dxecon.report.sections.phrases import only, only_leading

PARTS = {"stage": "stage of the pathway", "state": "health state", "category": "category"}
NONE = {"state": "outside the cohorts", "category": "no category"}


def cohorts(document: Document, run: Run) -> None:
    if (result := run.cohorts()).table.empty:
        return
    document.section("What follows over time")
    document.text(*result.notes)
    if programmes_used(run.model.structure):
        document.method(
            "A programme stands here as its natural history, with no rounds. The moves that rounds "
            "make are in neither the figures nor the table."
        )
    partitions(document, result)
    has_moves = ~result.table["markov"].isin(result.details["curves"]["markov"])
    for markov in result.table["markov"][has_moves].unique():
        caption = (
            f"The states of the Markov model “{markov}”, and the moves between them. People can "
            "stay where \u21bb."
        )
        document.figure(f"states_{markov}", caption, result, "diagram", markov=markov)
    cut = only(MOST_PANELS, len(result.table), "cohorts")
    document.figure("cohort_trace", f"Each cohort over time, as means over draws.{cut}", result)
    remark = " Life years are not discounted." if "life_years" in result.table else ""
    document.table(f"{result.title}.{remark}", result.table.drop(columns="markov"))
    document.csv("cohorts", result.table)
    document.csv("cohort_trace", result.details["trace"])


def breakdown(document: Document, run: Run) -> None:
    result = run.breakdown()
    document.csv("breakdown", result.table)
    if result.table.empty:
        return
    document.section(f"Where do the {run.effect.beside()} arise?")
    amounts = AMOUNTS if run.model.structure.cohorts else AMOUNTS[:1]
    later = exceptions(run.model.structure, annuities=False)
    if programmes_used(run.model.structure):
        document.text(
            "Amounts are per person who enters the model. Those of a round are discounted to its "
            "time, and belong to no health state. Any other that was typed in, and not worked out "
            "by a Markov model, is taken to be discounted already, and counts the same either way.",
            *later,
        )
    elif len(amounts) > 1:
        document.text(
            "Amounts are per person who enters the model. Those that were typed in, and not worked "
            "out by a cohort, are taken to be discounted already, and count the same either way.",
            *later,
        )
    document.text(*result.notes)
    table = result.table[result.table["strategy"].isin(run.simulation.context.featured)]
    for measure, own in table.groupby("measure", sort=True):
        unfolded = amounts[-1] if measure == "life_years" else "discounted"
        for amount in amounts:
            how = f", {amount}" if len(amounts) > 1 else ""
            parts = _by_each_part(own, amount, run)
            document.table(
                f"{heading(measure, run.effect.words)} per person{how}.{only_leading(run)}",
                _rounded_alike(parts, measure),
                folded=amount != unfolded,
                data=parts,
            )


def _by_each_part(table: pd.DataFrame, amount: str, run: Run) -> pd.DataFrame:
    """One measure split in each way that applies, and then its total."""
    none = NONE | ({"state": "no health state"} if run.model.structure.programmes else {})
    blocks = [
        _wide(table.replace({part: {"": none.get(part, "")}}), part, amount, run).assign(by=words)
        for part, words in PARTS.items()
        if part == "stage" or table[part].any()
    ]
    blocks.append(_wide(table.assign(all="Total"), "all", amount, run).assign(by=""))
    whole = pd.concat(blocks, ignore_index=True)
    return whole[["by", *whole.columns.drop("by")]]


def _rounded_alike(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    numbers = table.select_dtypes("number")
    return table.assign(**dict(zip(numbers.columns, together(numbers, measure), strict=True)))


def _wide(table: pd.DataFrame, part: str, amount: str, run: Run) -> pd.DataFrame:
    wide = table.pivot_table(amount, part, "strategy", "sum", fill_value=0.0, sort=False)
    wide = wide.reindex(columns=run.simulation.context.featured, fill_value=0.0)
    # A trailing space keeps a strategy's name from being read as one of our own columns.
    return wide.add_suffix(" ").rename_axis(index="part", columns=None).reset_index()
