"""The chapters of a diagnostic assessment, and which section of the HTML report goes where."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dxecon.export.word import methods, partial, synthesis
from dxecon.export.word.draft import Draft
from dxecon.psa.run import PSA, Run
from dxecon.report import write
from dxecon.report.sections import evidence
from dxecon.report.sections.analyses import (
    combined_roc,
    dependence,
    operating_points,
    prevalence,
    search,
    sensitivity,
    value_of_information,
)
from dxecon.report.sections.base_case import answer, checks, lifetime, model, results
from dxecon.report.sections.base_case import methods as settings

Section = Callable[[Draft, Any], None]
SETTINGS, FURTHER = "Settings and sources", "Further analyses"


@dataclass(frozen=True)
class Part:
    key: str
    title: str  # none for a part that is the whole of its chapter, or that names itself
    write: Section
    # What is left of it if it needs a confidential value. With none, it stops there.
    remainder: Section | None = None
    of_model: bool = True  # or of any PSA


def _incremental(draft: Draft, psa: PSA) -> None:
    result = psa.incremental()
    draft.table(f"{result.title}, per person.", result.printed_table())
    draft.text(*result.notes)


def _discussion(draft: Draft, psa: PSA) -> None:
    draft.owed("the main findings, their strengths and limitations, and how far they carry.")
    draft.owed("what further research is needed; funding; and conflicts of interest.")


CHAPTERS: dict[str, list[Part]] = {
    "Summary": [Part("summary", "", answer.answer, partial.answer, of_model=False)],
    "Decision problem": [Part("problem", "", methods.problem, of_model=False)],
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
        Part("cohorts", "Long-term outcomes", lifetime.cohorts, partial.cohorts),
        Part("parameters", "Inputs", partial.inputs),
        Part("analysis", "Analysis", lambda draft, psa: None, of_model=False),  # written last
    ],
    "Base-case results": [
        Part("accuracy", "Diagnostic outcomes", model.accuracy, partial.accuracy),
        Part("breakdown", "Breakdown of costs and QALYs", lifetime.breakdown, partial.breakdown),
        Part(
            "incremental",
            "Fully incremental analysis",
            _incremental,
            partial.incremental,
            of_model=False,
        ),
        Part(
            "results",
            "Net benefit and acceptability",
            results.results,
            partial.cost_effectiveness,
            of_model=False,
        ),
    ],
    "Sensitivity analyses": [
        Part("inputs", "One-way analysis, switching values and prices", sensitivity.inputs),
        Part("scenarios", "Scenarios", sensitivity.scenarios, partial.variants("scenarios")),
        Part("subgroups", "Subgroups", sensitivity.subgroups, partial.variants("subgroups")),
        Part("prevalence", "Prevalence", prevalence.prevalence),
        Part("points", "Operating points", operating_points.operating_points),
        Part("pairs", "Operating points of two tests together", search.points_together),
        Part("dependence", "Dependence between tests", dependence.dependence),
        Part("together", "Combined accuracy of the tests", combined_roc.combined_roc),
        Part("search", "Search over pathways", search.search),
        Part("correlation", "Ignoring the correlation", results.correlation_ignored),
    ],
    "Value of information": [
        Part("information", "", value_of_information.information, of_model=False)
    ],
    FURTHER: [],
    "Validation": [
        Part("checks", "Black-box checks", checks.checks),
        Part("errors", "Monte Carlo error", results.monte_carlo_error, of_model=False),
    ],
    "Discussion": [Part("discussion", "", _discussion, of_model=False)],
    SETTINGS: [
        Part(
            "settings",
            "",
            settings.methods,
            partial.without_prevalence(settings.methods),
            of_model=False,
        )
    ],
}


def chapters(psa: PSA) -> dict[str, list[Part]]:
    """A section of the HTML report that has no place above still comes, under its own title."""
    is_run = isinstance(psa, Run)
    placed = {part.write for parts in CHAPTERS.values() for part in parts}
    placed |= {model.model, evidence.evidence}  # which are placed in pieces
    sections: list[Any] = write.RUN_SECTIONS if is_run else write.PSA_SECTIONS
    further = [
        Part(f"further_{at}", "", section, of_model=False)
        for at, section in enumerate(sections)
        if section not in placed
    ]
    return {
        title: [part for part in parts if is_run or not part.of_model]
        for title, parts in (CHAPTERS | {FURTHER: further}).items()
    }
