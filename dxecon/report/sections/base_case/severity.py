"""How severe is the condition, and what would a severity weight change?"""

from dxecon.decision.severity import BANDS, CURRENT, has_severity
from dxecon.display import money, number, percent
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.sections.phrases import only


def summary(run: Run) -> list[str]:
    """For the first page, after the unweighted answer."""
    if not has_severity(run.model.structure):
        return []
    row = run.severity().details["variants"].iloc[0]
    weight = number(row["weight"])
    sentences = [
        f"The QALY shortfall is {number(row['absolute_shortfall'], 3)}, or "
        f"{percent(row['proportional_shortfall'], 2)}, and the severity weight is {weight}."
    ]
    if row["weight"] != 1:
        verb = "stays" if row["weighted_best_strategy"] == row["best_strategy"] else "becomes"
        sentences.append(
            f"With that weight, the best strategy at {money(row['wtp'], run.currency)} per QALY "
            f"{verb} {row['weighted_best_strategy']}. Every other result is unweighted."
        )
    return sentences


def severity(document: Document, run: Run) -> None:
    structure = run.model.structure
    if not structure.settings.severity:
        return
    document.section("How severe is the condition?")
    if not has_severity(structure):
        document.text("There is no shortfall or severity weight for this measure of effect.")
        return
    result = run.severity()
    bands = (
        f"{number(own.weight)} if it is at least {number(own.absolute)} QALYs or "
        f"{percent(own.proportional)}"
        for own in BANDS
    )
    who = "" if CURRENT in structure.graph.values else f", taken to be {run.comparator}"
    document.method(
        "The shortfall is what people with the condition lose in expected discounted QALYs under "
        f"current care{who}, against the general population. The weight of a QALY is "
        f"{', '.join(bands)}, and otherwise 1, as in NICE's manual (PMG36 section 6.2). It "
        "multiplies every QALY gained or lost, by people with the condition or without. NICE does "
        "not at present apply it to HealthTech, such as diagnostics, so it stands only beside the "
        "unweighted result."
    )
    document.table("QALY shortfall.", result.details["shortfall"])
    document.text(*result.notes)
    shown = result.printed_table()
    cut = only(len(shown), len(result.table), "strategies", "leading")
    document.table(f"{result.title}, per person.{cut}", shown)
    benefit = result.details["net_benefit"]
    best = benefit[(benefit["rank"] == 1) | (benefit["weighted_rank"] == 1)]
    document.table("The strategies that are best without the weight, or with it.", best)
    if len(variants := result.details["variants"]) > 1:
        document.table("Each scenario and subgroup, with a shortfall of its own.", variants)
    document.csv("severity", result.table)
    for name, table in result.details.items():
        document.csv(f"severity_{name}", table)
