"""The sections `budget` and `capacity`, as values of the graph."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dxecon.decision.testing.tests import Test
from dxecon.errors import plural
from dxecon.graph.declare import Declarations, annotated, read_value
from dxecon.graph.definitions import SUM_TOLERANCE, Unbound, alias
from dxecon.graph.expressions.nodes import Expression, add_up, apply, as_expression
from dxecon.graph.expressions.rows import Values, in_draws
from dxecon.graph.named_values import PROBABILITY, Graph, Range, Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.sections.planning import (
    BUDGET,
    CAPACITY,
    MIXES,
    AnnotatedYears,
    BudgetSpec,
    CapacitySpec,
    Yearly,
)
from dxecon.spec.sections.values import is_rest

# Formulas call it `year`, unless the model has a value of that name.
YEAR, WRITTEN_YEAR = "the year of the budget", "year"
_PEOPLE = Range(0, np.inf, "Give a number of people, or a distribution that stays above 0.")
_SLOTS = Range(0, np.inf, "Give how many can be done in a year.")


@dataclass(frozen=True, eq=False)
class EachYear:
    """A value that was given as a list: the name of each year's."""

    members: tuple[str, ...]

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({YEAR, *self.members})

    def expression(self, scope: Values) -> Expression:
        year, members = scope.expression(YEAR), map(scope.expression, self.members)
        return add_up(apply("==", year, at) * own for at, own in enumerate(members, 1))


@dataclass(frozen=True)
class Mix:
    """The name of each strategy's share of a year's entrants, or None for `rest`."""

    names: Mapping[str, str | None]
    place: Place

    def expressions(self, scope: Scope) -> dict[str, Expression]:
        given = {key: scope.expression(name) for key, name in self.names.items() if name}
        rest = 1 - add_up(given.values()) if given else as_expression(1)
        return {strategy: given.get(strategy, rest) for strategy in self.names}

    def shares(self, scope: Scope, year: int) -> dict[str, Array]:
        """Those of one year, in its scope."""
        whole = sum((scope[name] for name in self.names.values() if name), np.zeros(1))
        has_rest = None in self.names.values()
        if (wrong := (whole - 1 if has_rest else np.abs(whole - 1)) > SUM_TOLERANCE).any():
            found = f"{whole[wrong][0]:.10g}{' and the like' if whole.size > 1 else ''}"
            raise self.place.error(
                f"in year {year} the shares beside `rest` sum to {found}{in_draws(wrong)}, which "
                "is over 1. Lower them."
                if has_rest
                else f"in year {year} the shares must sum to 1, but sum to {found}"
                f"{in_draws(wrong)}. Correct them, or write `rest` for one of them."
            )
        return {key: scope.rows[node].clip(0) for key, node in self.expressions(scope).items()}


@dataclass(frozen=True)
class Budget:
    years: int
    people: str
    mixes: Mapping[str, Mix]  # the current, and then the proposed
    outcome_costs: str | None
    place: Place

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(name for mix in self.mixes.values() for name in mix.names))

    @property
    def names(self) -> list[str]:
        """The values that it reads."""
        shares = (name for mix in self.mixes.values() for name in mix.names.values())
        return [self.people, *filter(None, shares)]

    def entrants(self, scope: Scope) -> Array:
        """(year, row)"""
        return np.stack(np.broadcast_arrays(*(own[self.people] for own in self.each_year(scope))))

    def shares(self, mix: str, scope: Scope) -> dict[str, Array]:
        """By strategy: (year, row)."""
        years = [self.mixes[mix].shares(own, at) for at, own in enumerate(self.each_year(scope), 1)]
        return {n: np.stack(np.broadcast_arrays(*(own[n] for own in years))) for n in years[0]}

    def each_year(self, scope: Scope) -> list[Scope]:
        """The values that hold for the entrants of each year."""
        return [scope.with_nodes({YEAR: as_expression(year)}) for year in range(1, self.years + 1)]


@dataclass(frozen=True)
class Limit:
    name: str  # of its value
    counted: tuple[str, ...]  # the tests and actions that take up a slot each


@dataclass(frozen=True)
class Capacity:
    people: str
    limits: Mapping[str, Limit]  # by resource, as it was written
    place: Place

    @property
    def names(self) -> list[str]:
        """The values that it reads."""
        return [self.people, *(limit.name for limit in self.limits.values())]


@dataclass(frozen=True)
class Plans:
    budget: Budget | None = None
    capacity: Capacity | None = None

    @property
    def names(self) -> list[str]:
        """The values that either reads."""
        return [name for plan in (self.budget, self.capacity) if plan for name in plan.names]

    def check(self, graph: Graph) -> None:
        """Refuse a `year` that could mean two things, and one in the steady state."""
        is_taken = WRITTEN_YEAR in graph.values and YEAR not in graph.behind([WRITTEN_YEAR])
        for name in graph.behind(self.budget.names) if self.budget and is_taken else ():
            value = graph.values[name]
            if name.startswith(f"{BUDGET}.") and WRITTEN_YEAR in value.definition.inputs:
                raise value.place.error(
                    f"`{WRITTEN_YEAR}` here could be the year of the budget, or the model's own "
                    "value of that name. Rename that value."
                )
        for name in self.capacity.names if self.capacity else ():
            if YEAR in graph.behind([name]):
                raise graph.place(name).error(
                    "capacity is counted in the steady state, so this cannot change with the "
                    "year. Give one value, and try others under `scenarios`."
                )


def declare_plans(
    spec: ModelSpec,
    root: Place,
    values: Declarations,
    strategies: Collection[str],
    tests: Mapping[str, Test],
    actions: Collection[str],
) -> Plans:
    """Call it once every other name has been taken."""
    for name, subgroup in spec.subgroups.items():
        for key in filter(lambda key: _is_shared(spec, key), subgroup.changes):
            raise (root / "subgroups" / name / key).error(
                f"all subgroups share {key}, and each has its `share` of the people. Remove this."
            )
    budget, capacity = spec.budget, spec.capacity
    return Plans(
        _budget(budget, root / BUDGET, values, strategies) if budget else None,
        _capacity(capacity, root / CAPACITY, values, tests, actions) if capacity else None,
    )


def _is_shared(spec: ModelSpec, name: str) -> bool:
    section, key, *_ = *name.split("."), ""
    is_planned = section in (BUDGET, CAPACITY) and getattr(spec, section)
    return bool(is_planned) and key in ("people", "years", "limits")


def _budget(
    spec: BudgetSpec, place: Place, values: Declarations, strategies: Collection[str]
) -> Budget:
    why = f"`{WRITTEN_YEAR}` has a value only in the people and shares of the budget."
    values.derive(YEAR, Unbound(YEAR, why, place), place)
    if WRITTEN_YEAR not in values.owners:
        values.derive(WRITTEN_YEAR, alias(YEAR), place)

    yearly = partial(_declare_yearly, spec, values)
    people, mixes = yearly(spec.people, place / "people", _PEOPLE, "People who enter"), {}
    for key in MIXES:
        where, written = place / key, getattr(spec, key)
        where.only(written, strategies, "strategy")
        if (rests := [name for name, share in written.items() if is_rest(share)])[1:]:
            raise (where / rests[1]).error(f"only one can be `rest`, and {rests[0]} is.")
        names = {
            name: yearly(share, where / name, PROBABILITY, f"{key.capitalize()} share of {name}")
            for name, share in written.items()
            if name not in rests
        }
        mixes[key] = Mix({name: names.get(name) for name in written}, where)
    return Budget(spec.years, people, mixes, spec.outcome_costs, place)


def _declare_yearly(
    spec: BudgetSpec, values: Declarations, written: Yearly, place: Place, limits: Range, label: str
) -> str:
    name = ".".join(map(str, place.keys))

    def declare(name: str, value: Value, label: str) -> str:
        return values.add(name, replace(value, label=value.label or label), limits)

    if not isinstance(written, list | AnnotatedYears):
        return declare(name, read_value(written, place, stream=name), label)
    listed, notes = (written, None) if isinstance(written, list) else (written.value, written)
    label = notes.label or label if notes else label
    if len(listed) < spec.years:
        raise place.error(
            f"this lists {plural(len(listed), 'year')}, but the budget has {spec.years}. Give a "
            "value for each year, or one for all, or change `years`."
        )
    if len(listed) > spec.years and not spec.given("years"):
        raise place.error(
            f"this lists {len(listed)} years, but a budget has {spec.years} unless it says "
            f"otherwise. Add `years: {len(listed)}`."
        )
    members = []
    for at, own in enumerate(listed, 1):
        value = read_value(own, place / (at - 1), stream=f"{name}.{at}")
        if notes:
            is_secret = notes.confidential or value.confidential
            value = replace(value, source=value.source or notes.source, confidential=is_secret)
        members.append(declare(f"{name}.{at}", value, f"{label}, year {at}"))
    texts = [values.values[member].text for member in members]
    warning = _split_at_commas(texts, place) if limits is _PEOPLE else ""
    whole = Value(EachYear(tuple(members[: spec.years])), place, warning=warning)
    return declare(name, annotated(whole, notes) if notes else whole, label)


def _split_at_commas(texts: list[str], place: Place) -> str:
    """A warning for what Python, or a program that rewrites YAML, makes of [120,000]."""
    if not re.fullmatch(r"([1-9][0-9]{0,2},0+,)+", ",".join(texts) + ","):
        return ""
    return (
        f"{place}: {texts[0]} people enter in year 1, and nobody in year 2. If {texts[0]},000 was "
        "meant, write it with no comma."
    )


def _capacity(
    spec: CapacitySpec,
    place: Place,
    values: Declarations,
    tests: Mapping[str, Test],
    actions: Collection[str],
) -> Capacity:
    limits, known = {}, dict.fromkeys([*tests, *actions])
    for resource, most in spec.limits.items():
        where = place / "limits" / resource
        named = [where.choose(n.strip(), known, "test or action") for n in resource.split("+")]
        for name in named:  # it grows as it is read, as a test done again takes another slot
            named += [own.name for own in tests.values() if own.repeats == name]
        name = values.value(f"{CAPACITY}.limits.{resource}", most, where, _SLOTS)
        limits[resource] = Limit(name, tuple(dict.fromkeys(named)))
    people = values.value(f"{CAPACITY}.people", spec.people, place / "people", _PEOPLE)
    return Capacity(people, limits, place)
