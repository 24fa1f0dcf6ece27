"""The sections `markov` and `cohorts`."""

from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from dxecon.errors import listed
from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, Texts, Whole, described
from dxecon.spec.sections.spreads import PersonalValue
from dxecon.spec.sections.values import (
    IS_JOINT,
    PROPORTION,
    Cost,
    JointSpec,
    Replacements,
    Shares,
    ValueSpec,
)
from dxecon.spec.shapes import (
    IS_MAPPING,
    IS_UNANNOTATED_MAPPING,
    SHAPING,
    AnyText,
    Condition,
    FirstThat,
    Omittable,
    one_of,
    such_as,
)

COUNTINGS = ("trapezoid", "start", "end", "time_points")
EARLIER, LATER = "earlier", "later"
PER_YEAR = {"years": 1, "months": 12, "weeks": 365.25 / 7, "days": 365.25}
MAX_STATES = 2_000  # each cycle of a tunnel counts
_IS_NAME = Condition(lambda raw: isinstance(raw, str | Real), {"type": ["string", "number"]})


class WaningSpec(Part):
    """A hazard ratio that goes to 1 in a straight line."""

    from_: ValueSpec = described("The years for which the whole effect lasts.", alias="from")
    to: ValueSpec = described("The years after which none is left.")
    at: Omittable[ValueSpec] = described(
        "The clock of those years: time, time_in_state or a formula.", None
    )


class HazardSpec(Part):
    """A rate or a survival curve, with what adjusts it and the toll of each event."""

    survival: Annotated[Omittable[AnyText], SHAPING] = described(
        "A curve, such as weibull(shape=1.2, scale=6).", None
    )
    rate: Omittable[ValueSpec] = described("Events for each person in a year.", None)
    unit: Annotated[str, one_of(PER_YEAR, "unit of time"), SHAPING] = described(
        "The unit of time of the curve's parameters, its table and tail_from.", "years"
    )
    at: Omittable[ValueSpec] = described(
        "The curve's clock in years: time, age, time_in_state or a formula.", None
    )
    cure: Omittable[ValueSpec] = described(
        "The share whom the curve never strikes.", None, json_schema_extra=PROPORTION
    )
    kaplan_meier: Annotated[Text, SHAPING] = described(
        "A lookup of survival by time, which is followed until tail_from.", ""
    )
    tail_from: Omittable[ValueSpec] = described(
        "The time from which the curve's hazard takes over from the table.", None
    )
    hazard_ratio: Omittable[ValueSpec] = described(
        "A multiplier of the rate or the curve's hazard.", None
    )
    waning: Omittable[WaningSpec] = described("When the hazard ratio goes to 1.", None)
    background_rate: Omittable[ValueSpec] = described(
        "A yearly rate that is added, such as that of other deaths.", None
    )
    minimum_rate: Omittable[ValueSpec] = described(
        "A yearly rate that the hazard never falls below, such as a life table's.", None
    )
    cost: Omittable[Cost] = described("Paid once, for each event.", None)
    qalys: Omittable[ValueSpec] = described("Counted once, for each event.", None)

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        kinds = [key for key in ("probability", "rate", "survival") if key in cls.names()]
        if len(fields.keys() & kinds) != 1:
            raise HERE.error(f"give one of {listed(f'`{key}`' for key in kinds)}.")
        if "at" in fields and "survival" not in fields:
            raise (HERE / "at").error("`at` is the clock of a `survival` curve. Remove it.")
        for key in ("unit", "cure", "kaplan_meier", "tail_from"):
            if key in fields and "survival" not in fields:
                raise (HERE / key).error("this belongs to a `survival` curve. Give one.")
        if bool(fields.get("kaplan_meier")) != ("tail_from" in fields):
            raise HERE.error(
                "give both `kaplan_meier`, which names a lookup, and `tail_from`, the time from "
                "which the curve takes over from it."
            )
        return fields


class MoveSpec(HazardSpec):
    """A move from one health state to another."""

    probability: Omittable[ValueSpec] = described(
        "The chance in one cycle.", None, json_schema_extra=PROPORTION
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        for key in ("hazard_ratio", "background_rate", "minimum_rate"):
            if key in fields and "probability" in fields:
                raise (HERE / key).error(
                    f"a {key.replace('_', ' ')} acts on a `rate` or a `survival` curve, not on a "
                    "probability."
                )
        if "waning" in fields and "hazard_ratio" not in fields:
            raise (HERE / "waning").error("what wanes is a `hazard_ratio`. Give one.")
        return fields


# A value alone is the move's probability.
Move = Annotated[MoveSpec | ValueSpec, FirstThat(IS_UNANNOTATED_MAPPING)]
Moves = Annotated[
    JointSpec | Annotated[dict[str, Move], such_as("{dead: 0.2, ill: rest}")], FirstThat(IS_JOINT)
]


class StateSpec(Part):
    """A health state."""

    cost: Omittable[Cost] = described("The cost of a year in this state.", None)
    utility: Omittable[ValueSpec] = described("The QALYs of a year in this state.", None)
    to: Omittable[Moves] = described(
        "The moves in one cycle, by state. One may be rest. Without it, people stay.", None
    )
    alive: bool = described("False for a state that adds no life years.", True)
    tunnel: Annotated[Whole, SHAPING] = described(
        "The number of cycles in this state to tell apart.", 1, ge=1, le=MAX_STATES
    )
    label: Text = described("The name to display.", "")


def state_or_blank(raw: object) -> object:
    """A state needs no keys."""
    return raw or {}


def _few_enough(states: dict[str, StateSpec]) -> dict[str, StateSpec]:
    if not 0 < sum(state.tunnel for state in states.values()) <= MAX_STATES:
        raise ValueError(
            f"give from 1 to {MAX_STATES:,} states, counting each cycle of a tunnel as one."
        )
    return states


States = Annotated[
    dict[str, Annotated[StateSpec, BeforeValidator(state_or_blank)]],
    such_as("{well: {utility: 0.8}, dead: {alive: false}}"),
    AfterValidator(_few_enough),
]


# A curve alone is its `survival`.
Curves = Annotated[
    dict[str, Annotated[HazardSpec | AnyText, FirstThat(IS_MAPPING)]],
    such_as('{stable: "exponential(rate=1)", progressed: "exponential(rate=0.4)"}'),
]


class MarkovSpec(Part):
    """A Markov model, or a partitioned survival model."""

    cycles: ValueSpec = described("How many cycles.")
    states: States = described("The health states.")
    cycle_years: ValueSpec = described("A cycle's length in years, such as 1 / 12.", 1)
    start_age: Omittable[PersonalValue] = described(
        "The age at the start. Formulas need it to use age.", None
    )
    counting: Annotated[str, one_of(COUNTINGS, "way of counting"), SHAPING] = described(
        "When in a cycle people are counted. Without it, rates and curves are followed in "
        "continuous time, and probabilities by the trapezoid rule.",
        "",
    )
    discount_at: Annotated[str, one_of(("start", "end"), "point of the cycle"), SHAPING] = (
        described("Moves the discounting alone.", "")
    )
    partition: Omittable[Curves] = described(
        "In place of moves: for each living state in order, the share in it or an earlier one.",
        None,
    )
    gives_way: Annotated[str, one_of((EARLIER, LATER), "curve to give way"), SHAPING] = described(
        "Where two curves of a partition cross, which is held to the other.", ""
    )
    diagnosed: Texts = described(
        "For a programme: the states in which a case is known, so that it surfaces on entering "
        "one. Without it, those that follow disease and never precede it.",
        [],
    )
    label: Text = described("The name to display.", "")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if "gives_way" in fields and "partition" not in fields:
            raise (HERE / "gives_way").error("this is for the curves of a `partition`. Remove it.")
        return super().prepare(fields)


class CohortSpec(Part):
    """A run of a Markov model."""

    markov: Text = described("The Markov model to run.")
    start: Annotated[AnyText | Shares, FirstThat(_IS_NAME)] = described(
        "The starting state, or a share for each."
    )
    with_: Replacements = described("Values that are replaced in this cohort.", {}, alias="with")
    label: Text = described("The name to display.", "")
