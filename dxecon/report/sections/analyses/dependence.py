"""Does dependence between tests matter?"""

from dataclasses import replace

import pandas as pd

from dxecon.psa.run import Run
from dxecon.psa.sensitivity.dependence_sweep import table_to_write
from dxecon.report.document import Document, Method
from dxecon.report.figures.runs.dependence import MOST_PANELS
from dxecon.report.sections.phrases import changes_of_best, only

MOST_FIGURES = 6


def dependence(document: Document, run: Run) -> None:
    if not run.model.structure.pairs:
        return
    document.section("Does dependence between tests matter?")
    result = run.dependence_sweep()
    pairs, changes = result.details["pairs"], result.details["changes"]
    table, on_table = table_to_write(result)
    document.csv("dependence", table)
    document.csv("dependence_changes", changes)
    document.method(
        "Two tests on one path may err in the same people, even given the true state. Each "
        "pair's dependence is swept from one extreme to the other, in one state at a time "
        "and in all at once, with everything else as modelled. A share of the maximum runs "
        "from -1, where the tests agree as seldom as their accuracy allows, to 1, where they "
        "agree as often. It is used where no one correlation (phi) is the extreme in every "
        "draw and state. A strategy's `with` applies on top of the value swept.",
        Method(
            "Each dependence here is among people who are alike in their traits."
            if run.model.structure.traits
            else ""
        ),
        *result.notes,
        *on_table,
    )
    document.table("Every pair of tests that shares a path.", pairs)
    if result.table.empty:
        return
    ranges = result.details["ranges"]
    stated = ranges["stated"].notna()
    caption = "The range swept" + (", and the model's own value" if stated.any() else "") + "."
    if not stated.all():
        where = "Where that is blank, the" if stated.any() else "The"
        caption += f" {where} model's dependence is not stated as one value of this measure."
    document.table(caption, ranges)
    among = "".join(run.evaluation.among_contenders(", among {}"))
    if changes.empty:
        document.text(f"No value that was tried changes the best strategy{among}.")
    document.table(f"Where the best strategy changes{among}.", changes_of_best(changes))
    cut = only(MOST_PANELS, result.table["state"].nunique(), "sweeps")
    decisive_first = pd.concat([own[["first", "second"]] for own in (changes, table)])
    for first, second in decisive_first.drop_duplicates().head(MOST_FIGURES).to_numpy():
        document.figure(
            f"dependence_{first}_{second}",
            f"The dependence of {document.labels[first]} and {document.labels[second]}: net "
            f"benefit against {run.comparator} "
            f"{run.effect.at(run.wtp[0], run.currency)}, and the accuracy of the strategies that "
            f"use both.{cut}",
            replace(result, table=table),
            pair=(first, second),
        )
