"""The chapters of a diagnostic assessment, and which section of the HTML report goes where."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dxecon.export.word import methods, partial, synthesis
from dxecon.export.word.draft import Draft
from dxecon.psa.run import PSA, Run
from dxecon.report.sections.analyses import (
    combined_roc,
    cutoffs,
    dependence,
    operating_points,
    planning,
    prevalence,
    search,
    sensitivity,
    value_of_information,
)
from dxecon.report.sections.base_case import (
    answer,
    calibration,
    checks,
    costing,
    effects,
    lifetime,
    model,
    results,
    screening,
    severity,
)
from dxecon.report.sections.base_case import methods as settings

Section = Callable[[Draft, Any], None]
SETTINGS = "Settings and sources"


@dataclass(frozen=True)
class Part:
    key: str
    title: str  # none for a part that is the whole of its chapter
    write: Section
    # What is left of it if it needs a confidential value. With none, it stops there.
    remainder: Section | None = None


def _incremental(draft: Draft, psa: PSA) -> None:
    result = psa.incremental()
    draft.table(f"{result.title}, per person.", result.printed_table())
    draft.text(*result.notes)


def _discussion(draft: Draft, psa: PSA) -> None:
    draft.owed("the main findings, their strengths and limitations, and how far they carry.")
    draft.owed("what further research is needed; funding; and conflicts of interest.")


CHAPTERS: dict[str, list[Part]] = {
    "Summary": [Part("summary", "", answer.answer, partial.answer)],
    "Decision problem": [Part("problem", "", methods.problem)],
    "Diagnostic accuracy": [
        Part("synthesis", "Methods of synthesis", synthesis.methods),
        Part("studies", "Included studies", synthesis.included_studies),
        Part(
            "evidence",
            "Results of synthesis",
            synthesis.results,
            partial.without_prevalence(synthesis.results),
        ),
    ],
    "Economic methods": [
        Part("structure", "Structure and assumptions", methods.structure),
        Part("pathways", "Strategies", model.pathways, partial.pathways),
        Part("programmes", "Programmes", screening.design),
        Part("cohorts", "Long-term outcomes", lifetime.cohorts, partial.cohorts),
        Part("calibration", "Calibration", calibration.calibration),
        Part("parameters", "Inputs", partial.inputs),
        Part("analysis", "Analysis", lambda draft, psa: None),  # written last
    ],
    "Base-case results": [
        Part("accuracy", "Diagnostic outcomes", model.accuracy, partial.accuracy),
        Part("counts", "Costs and events", effects.counts),
        Part("screening", "Screening programmes", screening.screening, partial.programmes),
        Part("breakdown", "Breakdown of the results", lifetime.breakdown, partial.breakdown),
        Part("incremental", "Fully incremental analysis", _incremental, partial.incremental),
        Part(
            "results", "Net benefit and acceptability", results.results, partial.cost_effectiveness
        ),
    ],
    "Sensitivity analyses": [
        Part("inputs", "One-way analysis, switching values and prices", sensitivity.inputs),
        Part("perspectives", "Perspectives", costing.perspectives),
        Part("severity", "Severity", severity.severity),
        Part("scenarios", "Scenarios", sensitivity.scenarios, partial.variants("scenarios")),
        Part("subgroups", "Subgroups", sensitivity.subgroups, partial.variants("subgroups")),
        Part("prevalence", "Prevalence", prevalence.prevalence),
        Part("cutoffs", "Best cut-offs in the cohort", cutoffs.cutoffs),
        Part("points", "Operating points", operating_points.operating_points),
        Part("pairs", "Operating points of two tests together", search.points_together),
        Part("dependence", "Dependence between tests", dependence.dependence),
        Part("together", "Combined accuracy of the tests", combined_roc.combined_roc),
        Part("search", "Search over pathways", search.search),
        Part("correlation", "Ignoring the correlation", results.correlation_ignored),
    ],
    "Implementation": [
        Part("budget", "Budget impact", planning.budget),
        Part("capacity", "Capacity", planning.capacity),
    ],
    "Value of information": [Part("information", "", value_of_information.information)],
    "Validation": [
        Part("checks", "Black-box checks", checks.checks),
        Part("errors", "Monte Carlo error", results.monte_carlo_error),
    ],
    "Discussion": [Part("discussion", "", _discussion)],
    SETTINGS: [
        Part("settings", "", settings.methods, partial.without_prevalence(settings.methods))
    ],
}


# The parts that need no model, so that a PSA made elsewhere has them too.
_OF_ANY_PSA = (
    *("summary", "problem", "analysis", "incremental", "results"),
    *("information", "errors", "discussion", "settings"),
)
_OF_A_COST_COMPARISON = {"incremental": "Costs", "results": "Savings"}


def chapters(psa: PSA) -> dict[str, list[Part]]:
    titles = _OF_A_COST_COMPARISON if psa.effect.is_none else {}
    return {
        title: [
            replace(part, title=titles.get(part.key, part.title))
            for part in parts
            if isinstance(psa, Run) or part.key in _OF_ANY_PSA
        ]
        for title, parts in CHAPTERS.items()
    }
