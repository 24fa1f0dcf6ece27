"""The section `calibration`."""

from typing import Annotated, Any

from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, Texts, described
from dxecon.spec.sections.pathways import Family
from dxecon.spec.sections.values import ValueSpec
from dxecon.spec.shapes import (
    IS_MAPPING,
    SHAPING,
    AnyText,
    FirstThat,
    Omittable,
    TableSource,
    has,
    one_of,
)

CALIBRATION, VALIDATION = "calibration", "validation"
RECALIBRATE = "recalibrate"  # a key of a scenario or subgroup
BINOMIAL, POISSON, NORMAL = "binomial", "Poisson", "normal"
FIGURES = ("events", "of", "observed", "se", "lower", "upper")
_KINDS = {
    frozenset({"events", "of"}): BINOMIAL,
    frozenset({"events"}): POISSON,
    frozenset({"observed", "se"}): NORMAL,
    frozenset({"observed", "lower", "upper"}): NORMAL,
}


class TargetSpec(Part):
    """Something that was observed, and the model's formula for it."""

    value: AnyText = described("The formula for what was observed.")
    events: Omittable[ValueSpec] = described(
        "A count. Alone it is Poisson, and value is the expected count.", None
    )
    of: Omittable[ValueSpec] = described(
        "Among how many people. The count is then binomial, and value is a probability.", None
    )
    observed: Omittable[ValueSpec] = described("An estimate, with a normal error.", None)
    se: Omittable[ValueSpec] = described("Its standard error.", None)
    lower: Omittable[ValueSpec] = described("Its lower 95% limit, in place of se.", None)
    upper: Omittable[ValueSpec] = described("Its upper 95% limit.", None)
    use: Annotated[str, one_of((CALIBRATION, VALIDATION), "use"), SHAPING] = described(
        "A validation target is shown against the model, but does not inform it.", CALIBRATION
    )
    label: Text = described("The name to display.", "")
    source: Text = described("Where it comes from.", "")

    @property
    def kind(self) -> str:
        """Its likelihood, which follows from the keys that were given."""
        return _KINDS[frozenset(self.model_fields_set.intersection(FIGURES))]

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if frozenset(fields.keys() & FIGURES) not in _KINDS:
            raise HERE.error(
                "say what was observed in one of these ways: `events` and `of`, for a proportion; "
                "`events` alone, for a count; `observed` and `se`; or `observed`, `lower` and "
                "`upper`."
            )
        return fields


Target = Annotated[Family | TargetSpec, FirstThat(has("for"))]


class CalibrationSpec(Part):
    """Parameters that are tuned until the model gives what was observed."""

    parameters: Annotated[Texts, SHAPING] = described(
        "The uncertain values to calibrate. The distribution of each is its prior.", min_length=1
    )
    targets: Annotated[dict[AnyText, Target] | TableSource, FirstThat(IS_MAPPING)] = described(
        "What was observed, by name; or a table with a row for each."
    )
