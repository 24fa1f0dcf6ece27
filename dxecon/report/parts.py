"""The parts of a report, by the names that a quick run chooses them by."""

from collections.abc import Callable, Iterable, Sequence

from dxecon.errors import InputError, listed
from dxecon.graph.measured import PeopleNotSavedError
from dxecon.psa.run import PSA, Run
from dxecon.report.document import Document
from dxecon.report.sections import evidence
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
    methods,
    model,
    results,
    screening,
    severity,
)
from dxecon.spec.places import Origin, Place

TABLE, DRAWS, RUN = "table", "draws", "run"  # the first is always made; the others are files

# Each section in its order, with the name of the part that it belongs to.
RUN_SECTIONS: dict[Callable[[Document, Run], None], str] = {
    answer.answer: "answer",
    evidence.evidence: "evidence",
    model.model: "model",
    calibration.calibration: "calibration",
    lifetime.cohorts: "cohorts",
    results.results: "results",
    model.accuracy: "accuracy",
    effects.counts: "counts",
    screening.screening: "screening",
    lifetime.breakdown: "breakdown",
    costing.perspectives: "perspectives",
    severity.severity: "severity",
    sensitivity.inputs: "sensitivity",
    sensitivity.scenarios: "scenarios",
    sensitivity.subgroups: "subgroups",
    prevalence.prevalence: "prevalence",
    cutoffs.cutoffs: "operating_points",
    operating_points.operating_points: "operating_points",
    search.points_together: "operating_points",
    dependence.dependence: "dependence",
    combined_roc.combined_roc: "combinations",
    search.search: "search",
    planning.budget: "budget",
    planning.capacity: "capacity",
    value_of_information.information: "voi",
    results.correlation_ignored: "correlation",
    results.monte_carlo_error: "convergence",
    checks.checks: "checks",
    methods.methods: "settings",
}
PSA_SECTIONS: list[Callable[[Document, PSA], None]] = [
    answer.answer,
    results.results,
    value_of_information.information,
    results.monte_carlo_error,
    methods.methods,
]


def part_names(*, has_model: bool) -> list[str]:
    """Those of a run's report, or of a PSA that was made elsewhere."""
    sections = RUN_SECTIONS if has_model else PSA_SECTIONS
    return list(dict.fromkeys([TABLE, *(RUN_SECTIONS[each] for each in sections), DRAWS, RUN]))


def chosen_parts(only: str | Iterable[str] | None, *, has_model: bool) -> list[str]:
    """The parts to make, in the report's order. Commas may join names, and None is every part."""
    known, place = part_names(has_model=has_model), Place(Origin("only"))
    if only is None:
        return known
    texts = only if isinstance(only, Iterable) and not isinstance(only, str) else [only]
    words = [word for text in texts for word in str(text).replace(",", " ").split()]
    if not words:
        raise InputError(f"only: no part is named. Name one, such as {TABLE}, or leave this out.")
    named = {place.choose(word.lower().replace("-", "_"), known, "part") for word in words}
    return [name for name in known if name in named or name == TABLE]


def add_sections(document: Document, psa: PSA, parts: Sequence[str]) -> None:
    """Write these parts, and compute nothing for any other."""
    if "answer" not in parts:
        answer.short_answer(document, psa, is_checked="checks" in parts)
    written = {TABLE, DRAWS, RUN}
    for section, name in RUN_SECTIONS.items():
        if name in parts:
            before = len(document.blocks)
            try:
                section(document, psa)  # type: ignore[arg-type]  # a PSA has only its own parts
            except PeopleNotSavedError as error:
                document.text(f"The part “{name}” is incomplete. {error}", style="alert")
            if len(document.blocks) > before:
                written.add(name)
    if left_out := [n for n in part_names(has_model=isinstance(psa, Run)) if n not in parts]:
        empty = [name for name in parts if name not in written]
        is_unchecked = "checks" in left_out and "answer" in left_out  # the answer runs them too
        document.text(
            f"This is a quick run, of only these parts: {listed(parts, most=len(parts))}.",
            f"The model gives nothing to report under {listed(empty)}." if empty else "",
            "The checks of the model were not run." if is_unchecked else "",
            style="alert",
        )
        document.blocks.insert(0, document.blocks.pop())
