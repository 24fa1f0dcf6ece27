"""The section `outcomes`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from dxecon.spec.places import HERE, shown
from dxecon.spec.records import Part, Text, described
from dxecon.spec.sections.by import VaryingCost, VaryingValue
from dxecon.spec.sections.delays import DelaySpec
from dxecon.spec.sections.values import Shares, ValueSpec
from dxecon.spec.shapes import IS_MAPPING, FirstThat, Omittable, such_as

NO_COHORT = "none"
_EXAMPLE = "{diseased: {treat: {cost: 100, qalys: 0.2}}}"


class OutcomeSpec(Part):
    """What follows one action in one true state."""

    cost: Omittable[VaryingCost] = described("The cost, already discounted.", None)
    qalys: Omittable[VaryingValue] = described("The QALYs, already discounted.", None)
    life_years: Omittable[ValueSpec] = described("The life years.", None)
    cohort: Annotated[Shares | Text, FirstThat(IS_MAPPING)] = described(
        "A cohort whose costs, QALYs and life years are added; a share for each of several; or "
        "none.",
        "",
    )
    found: Omittable[DelaySpec] = described(
        "A delay to diagnosis: these people live as that cohort until they come back.", None
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("cohort", "") is None:
            raise (HERE / "cohort").error(
                f"this is blank. Name a cohort or, for no cohort, write {NO_COHORT!r}."
            )
        return super().prepare(fields)


def _outcome(raw: object) -> object:
    if raw is None:
        raise ValueError("this outcome is blank. For no cost and no QALYs, write {}.")
    if not isinstance(raw, Mapping):
        raise ValueError(
            f"expected keys and values such as {{cost: ...}}, but found {shown(raw)}. Outcomes go "
            f"by true state and then by action, as in {_EXAMPLE}."
        )
    return raw


ByAction = Annotated[
    dict[str, Annotated[OutcomeSpec, BeforeValidator(_outcome)]], such_as("{treat: {cost: 100}}")
]
OutcomesSpec = Annotated[dict[str, ByAction], such_as(_EXAMPLE)]
