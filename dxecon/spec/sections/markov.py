"""The sections `markov` and `cohorts`."""

from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, Whole, described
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
MAX_STATES = 2_000  # each cycle of a tunnel counts
_IS_NAME = Condition(lambda raw: isinstance(raw, str | Real), {"type": ["string", "number"]})


class MoveSpec(Part):
    """A move from one health state to another."""

    probability: Omittable[ValueSpec] = described(
        "The chance in one cycle.", None, json_schema_extra=PROPORTION
    )
    rate: Omittable[ValueSpec] = described("Events for each person in a year.", None)
    survival: Annotated[Omittable[AnyText], SHAPING] = described(
        "A curve, such as weibull(shape=1.2, scale=6).", None
    )
    hazard_ratio: Omittable[ValueSpec] = described(
        "A multiplier of the rate or the curve's hazard.", None
    )
    at: Omittable[ValueSpec] = described(
        "The curve's clock in years: time, age, time_in_state or a formula.", None
    )
    cost: Omittable[Cost] = described("Paid once, for each person who moves.", None)
    qalys: Omittable[ValueSpec] = described("Counted once, for each person who moves.", None)

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if len(fields.keys() & {"probability", "rate", "survival"}) != 1:
            raise HERE.error("give one of `probability`, `rate` and `survival`.")
        if "at" in fields and "survival" not in fields:
            raise (HERE / "at").error("`at` is the clock of a `survival` curve. Remove it.")
        if "hazard_ratio" in fields and "probability" in fields:
            raise (HERE / "hazard_ratio").error(
                "a hazard ratio acts on a `rate` or a `survival` curve, not on a probability."
            )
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


class MarkovSpec(Part):
    """A Markov model."""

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
    label: Text = described("The name to display.", "")


class CohortSpec(Part):
    """A run of a Markov model."""

    markov: Text = described("The Markov model to run.")
    start: Annotated[AnyText | Shares, FirstThat(_IS_NAME)] = described(
        "The starting state, or a share for each."
    )
    with_: Replacements = described("Values that are replaced in this cohort.", {}, alias="with")
    label: Text = described("The name to display.", "")
