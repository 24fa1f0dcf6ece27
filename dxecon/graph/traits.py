"""Traits: lasting differences between people that the decision maker does not see."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from dxecon.graph.definitions import Fixed, Partition, fixed
from dxecon.graph.expressions.nodes import Expression, Number
from dxecon.graph.expressions.rows import Values
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.price_years import Priced, adjusted

Levels = Mapping[str, str]  # by trait


def level_name(trait: str) -> str:
    """Of the value that says which level the people in hand have. No formula can hold it."""
    return f"level of {trait}"


@dataclass(frozen=True)
class Cases:
    """A value by trait as it is read. `with_cases_named` makes a definition of it."""

    trait: str
    values: Mapping[str, Value]  # by level
    inputs: frozenset[str] = frozenset()

    def expression(self, scope: Values) -> Expression:
        raise AssertionError(self.trait)


@dataclass(frozen=True, eq=False)
class ByLevel:
    """The case for the level that the people in hand have."""

    trait: str
    cases: tuple[str, ...]  # the name of each level's, in the trait's order

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({level_name(self.trait), *self.cases})

    def expression(self, scope: Values) -> Expression:
        (level,) = scope.expression(level_name(self.trait)).args
        if isinstance(level.kind, Number):
            return scope.expression(self.cases[int(level.kind.number)])
        return level.kind.of(*map(scope.expression, self.cases))  # a variable, which has no value


def with_cases_named(name: str, value: Value, traits: Mapping[str, Partition]) -> dict[str, Value]:
    """A value by its name and, if it differs by trait, each case as `NAME.LEVEL`.

    One that has a price year comes with `NAME.unadjusted`.
    """
    if isinstance(value.definition, Priced):
        value, own, amount = adjusted(name, value, value.definition)
        return {name: value, **with_cases_named(own, amount, traits)}
    if not isinstance(written := value.definition, Cases):
        return {name: value}
    place = value.place
    if written.trait == "state":
        raise (place / "by").error(
            "this can differ by a trait, but not by true state. Only the values of a test, a node "
            "or an action can, and there `by: state` goes outside any trait."
        )
    levels = traits[(place / "by").choose(written.trait, traits, "trait")].names
    place.every(written.values, levels, f"level of {written.trait}")
    found: dict[str, Value] = {}
    for level in levels:
        case = written.values[level]
        case = replace(
            case,
            label=case.label or (value.label and f"{value.label}, {level}"),
            source=case.source or value.source,
            confidential=case.confidential or value.confidential,
            owner=f"{written.trait}: {level}",
        )
        found |= with_cases_named(f"{name}.{level}", case, traits)
    by_level = ByLevel(written.trait, tuple(f"{name}.{level}" for level in levels))
    return {name: replace(value, definition=by_level), **found}


def kinds_of_people(traits: Mapping[str, Partition], names: Iterable[str]) -> Iterator[Levels]:
    """Each combination of the levels of these traits."""
    chosen = list(names)
    for levels in itertools.product(*(traits[name].names for name in chosen)):
        yield dict(zip(chosen, levels, strict=True))


def having(traits: Mapping[str, Partition], levels: Levels) -> dict[str, Value]:
    """The values to redefine, for the people who have these levels."""
    return {
        level_name(trait): Value(fixed([*traits[trait].names].index(level)), traits[trait].place)
        for trait, level in levels.items()
    }


def levels_in(traits: Mapping[str, Partition], graph: Graph) -> dict[str, str]:
    """Those that `having` has set."""
    set_to = {trait: graph.values[level_name(trait)].definition for trait in traits}
    return {
        trait: [*traits[trait].names][int(own.number)]
        for trait, own in set_to.items()
        if type(own) is Fixed
    }


def in_words(levels: Levels) -> str:
    return ", ".join(f"{trait}: {level}" for trait, level in levels.items())
