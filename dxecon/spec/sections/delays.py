"""The `found` of an outcome: a delay to diagnosis."""

from typing import Annotated, Any

from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Texts, Whole, described
from dxecon.spec.sections.pathways import PathwaySpec
from dxecon.spec.sections.spreads import PersonalValue
from dxecon.spec.sections.values import ValueSpec
from dxecon.spec.shapes import (
    IS_UNANNOTATED_MAPPING,
    SHAPING,
    AnyText,
    FirstThat,
    Omittable,
    Switch,
    one_of,
    such_as,
)

MAX_VISITS = 12
ByHealthState = Annotated[dict[str, ValueSpec] | ValueSpec, FirstThat(IS_UNANNOTATED_MAPPING)]


class DelaySpec(Part):
    """When people who were missed come back, and what is then done."""

    after: Omittable[PersonalValue] = described("A fixed delay in years, such as 3 / 12.", None)
    rate: Omittable[ByHealthState] = described(
        "For a random delay: visits for each person in a year, or that in each health state.", None
    )
    then: Annotated[PathwaySpec, SHAPING] = described(
        "What is done at a visit: an action or any pathway.", "treat"
    )
    visits: Annotated[Whole, SHAPING] = described(
        "The most times that a person comes back, after a fixed delay.", 1, ge=1, le=MAX_VISITS
    )
    in_: Texts = described(
        "The health states in which people come back. By default, all of the living.",
        [],
        alias="in",
    )
    move: Annotated[dict[str, AnyText], such_as("{undiagnosed: on_treatment}")] = described(
        "For a health state, the one in which found people go on. By default it is the same.", {}
    )
    time: Annotated[str, one_of(("continues", "restarts"), "meaning of time"), SHAPING] = described(
        "Whether time, for found people, is counted from the start or from being found.", ""
    )
    independent: Switch = described(
        "Accept that a visit's results are independent of earlier ones, given the true state.",
        False,
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if ("after" in fields) == ("rate" in fields):
            raise HERE.error(
                "give one of `after`, a fixed delay in years, and `rate`, for a random delay whose "
                "mean is 1 / rate years."
            )
        if "visits" in fields and "rate" in fields:
            raise (HERE / "visits").error(
                "at a `rate`, people come back until they are found. Remove this."
            )
        if "in" in fields and IS_UNANNOTATED_MAPPING.holds(fields.get("rate")):
            raise (HERE / "in").error("`rate` names the health states already. Remove this.")
        if fields.get("in") == [] or fields.get("rate") == {}:
            raise HERE.error("name at least one health state in which people come back.")
        return fields
