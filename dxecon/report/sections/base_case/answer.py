"""The first page: the answer in plain sentences, and any reason to doubt it."""

from dxecon.psa.checks import failures
from dxecon.psa.run import PSA, Run
from dxecon.psa.sensitivity.variants import fit_notes
from dxecon.report.document import Document
from dxecon.report.sections.analyses import planning
from dxecon.report.sections.base_case import costing, reference_case, screening, severity
from dxecon.report.sections.base_case.decision_drivers import decision_drivers
from dxecon.report.sections.base_case.effects import effect_in_words
from dxecon.report.sections.evidence import fits_of
from dxecon.report.verdicts import verdict
from dxecon.store.runs.provenance import since_saved


def answer(document: Document, psa: PSA) -> None:
    _verdicts(document, psa, is_checked=True)
    if isinstance(psa, Run):
        document.text(*costing.summary(psa, in_full=True), *severity.summary(psa))
    document.text(*(screening.summary(psa) if isinstance(psa, Run) else []))
    document.text(*(planning.summary(psa) if isinstance(psa, Run) else []))
    if len(psa.strategies) > 1:
        document.heading(f"What would change the choice {psa.effect.at(psa.wtp[0], psa.currency)}?")
    document.bullets(decision_drivers(psa))
    _table_and_notes(document, psa)


def short_answer(document: Document, psa: PSA, *, is_checked: bool) -> None:
    """The first page without what would change the choice, which takes nearly every analysis."""
    _verdicts(document, psa, is_checked=is_checked)
    document.text(*(costing.summary(psa, in_full=False) if isinstance(psa, Run) else []))
    _table_and_notes(document, psa)


def _verdicts(document: Document, psa: PSA, *, is_checked: bool) -> None:
    document.section("The answer")
    for alert in since_saved(psa):
        document.text(alert, style="alert")
    if isinstance(psa, Run):
        for failure in failures(psa.checks()) if is_checked else ():
            document.text(failure, style="alert")
        for name, fit in fits_of(psa).items():
            if not fit.passed:
                document.text(
                    f"The fit of {name} failed its diagnostics, and is used only because the model "
                    "allows that. Every result below is in doubt.",
                    style="alert",
                )
    document.text(*verdict(psa, psa.wtp[0]), style="lead")
    document.text(*(sentence for wtp in psa.wtp[1:] for sentence in verdict(psa, wtp)))


def _table_and_notes(document: Document, psa: PSA) -> None:
    document.heading(psa.effect.beside("Costs"))
    document.method(effect_in_words(psa.effect))
    document.text(*(reference_case.summary(psa) if isinstance(psa, Run) else []))
    result = psa.incremental()
    document.table(
        f"{result.title}, per person. Increments "
        + (
            "are against the cheapest strategy."
            if psa.effect.is_none
            else "and ICERs are against the previous strategy on the frontier."
        ),
        result.printed_table(),
    )
    document.text(*result.notes)
    if result.shown_strategies:
        on_plane = "" if psa.effect.is_none else "is a point on the cost-effectiveness plane, and "
        document.text(
            "Later tables of these draws that say “leading” show the same strategies. One of other "
            f"results, such as those at the means, chooses its own. Every strategy {on_plane}"
            "has its rows in the CSV files. Unless a sentence "
            "says otherwise, the best strategy, the probabilities of being best and the values of "
            "information are over all of them."
        )
    document.csv("strategies", result.table)
    if notes := [*psa.notes, *(fit_notes(psa.evaluation) if isinstance(psa, Run) else [])]:
        document.heading("Warnings and notes")
        document.bullets(notes)
