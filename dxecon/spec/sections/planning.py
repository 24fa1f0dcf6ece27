"""The sections `budget` and `capacity`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from dxecon.errors import InputError
from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Whole, described
from dxecon.spec.sections.values import Notes, ValueSpec, is_rest
from dxecon.spec.shapes import IS_LIST, Condition, FirstThat, Omittable, one_of, such_as

BUDGET, CAPACITY = "budget", "capacity"
CURRENT, PROPOSED = MIXES = ("current", "proposed")
AT_ENTRY, LEFT_OUT = "at_entry", "left_out"
MAX_YEARS, MAX_LIMITS = 120, 20


class AnnotatedYears(Notes):
    """A value for each year, with their label and source."""

    value: list[ValueSpec] = described("One for each year.")


_HOLDS_A_LIST = Condition(
    lambda raw: isinstance(raw, Mapping) and IS_LIST.holds(raw.get("value")),
    {"type": "object", "required": ["value"], "properties": {"value": IS_LIST.schema}},
)
Yearly = Annotated[list[ValueSpec] | AnnotatedYears | ValueSpec, FirstThat(IS_LIST, _HOLDS_A_LIST)]
Mix = Annotated[
    dict[str, Yearly], such_as("{Scan: [0.2, 0.4, 0.6], No testing: rest}"), Field(min_length=1)
]


class BudgetSpec(Part):
    """What two mixes of strategies cost in each of the coming years."""

    years: Whole = described("How many years the budget covers.", 5, ge=1, le=MAX_YEARS)
    people: Yearly = described(
        "How many enter each year: a value, a list with one for each year, or a formula of year."
    )
    current: Mix = described("Each strategy's share of a year's entrants, as things are.")
    proposed: Mix = described("The same after the change. One share of a mix may be rest.")
    outcome_costs: Omittable[Annotated[str, one_of((AT_ENTRY, LEFT_OUT), "choice")]] = described(
        "Whether costs typed under outcomes fall in the year of entry, or are left out.", None
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        for key in MIXES:
            if isinstance(name := fields.get(key), str):
                raise (HERE / key).error(
                    f"a mix gives each strategy's share. For one strategy, write {{{name}: 1}}."
                )
        return fields


class CapacitySpec(Part):
    """How many tests or actions a service can do in a year."""

    people: ValueSpec = described("How many people enter each year.")
    limits: Annotated[dict[str, ValueSpec], such_as("{Scope: 6000}")] = described(
        "The most of each test or action a year. Join those that share a limit by +.",
        min_length=1,
        max_length=MAX_LIMITS,
    )


def planning_key(
    plans: Mapping[str, Part | None], name: str, value: object
) -> tuple[str, ...] | None:
    """The keys that lead to `name`, if this new value changes the shape of one of these sections.

    A number or formula in place of another is no such change, so it may read the old one.
    """
    section, _, inner = name.partition(".")
    key, _, entry = inner.partition(".")
    if not (plan := plans.get(section)) or key not in plan.names():
        return None
    old: Any = plan.written().get(key)
    if entry and (key == "people" or not isinstance(old, Mapping)):
        return None
    if entry and entry not in old and entry.rpartition(".")[0] in old:  # one year of a list
        return None
    old = old.get(entry) if entry else old
    is_listed = IS_LIST.holds(value) or _HOLDS_A_LIST.holds(value)
    is_value = old is not None and (entry or key == "people")
    if is_value and not (is_listed or is_rest(value) or is_rest(old)):
        return None
    if _is_marked(old) and not (_is_marked(value) or is_rest(value)):
        raise InputError(
            f"{name} is confidential, so what replaces it is too. Mark it, as in "
            "{value: [0.2, 0.4], confidential: true}."
        )
    return (section, key, entry) if entry else (section, key)


def _is_marked(raw: object) -> bool:
    if isinstance(raw, Mapping):
        return bool(raw.get("confidential")) or any(map(_is_marked, raw.values()))
    return isinstance(raw, list | tuple) and any(map(_is_marked, raw))
