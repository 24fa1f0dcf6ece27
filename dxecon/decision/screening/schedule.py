"""When the rounds of a track fall, in cycles from the start."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.chain import Chain
from dxecon.display import number
from dxecon.graph.checked import place_of
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.rows import Values
from dxecon.graph.lists import members_of

LIFELONG = 1e6  # the age `to` of a track that gives none
OFF_THE_GRID = 1e-6  # of a cycle

Clocks = dict[str, float]  # `cycle`, `time` and `age`


@dataclass(frozen=True)
class Calendar:
    """The cycles of a Markov model."""

    chain: Chain
    cycles: int
    years: float  # of a cycle
    start_age: float

    def cycle_at(self, values: Values, name: str, *, is_age: bool = True) -> int:
        """The cycle that starts at an age (-1 before the first), or the cycles in some years."""
        given, place = one_number(values, name), place_of(values.expression(name))
        count = (given - self.start_age if is_age else given) / self.years
        if is_age and not -OFF_THE_GRID < count < self.cycles:
            return -1 if count < 0 else self.cycles
        if not is_age and given <= 0:
            raise place.error(
                f"{name} is {given:g}, but is the years between rounds. For one round, give `ages`."
            )
        if abs(count - round(count)) > OFF_THE_GRID or (not is_age and round(count) < 1):
            near = (math.floor(count), math.floor(count) + 1) if count > 1 or is_age else (1, 2)
            low, high = (number(self.start_age * is_age + at * self.years, 6) for at in near)
            raise place.error(
                f"{name} is {given:g}, but a round must fall on the start of a cycle of "
                f"{self.chain.name}. Those start at the age of {self.start_age:g}, and last "
                f"{self.years:g} years. Give {low}, {high} or the like, or shorten `cycle_years`."
            )
        return round(count)

    def regular(self, first: int, last: int, every: int) -> "Rounds":
        """Rounds at so many cycles apart. Each argument is from `cycle_at`."""
        return Rounds(range(max(first, 0), min(last + 1, self.cycles)), every)

    def age(self, cycle: int) -> float:
        return round(self.start_age + cycle * self.years, 9)

    def clocks(self, cycle: int) -> Clocks:
        """As the pathway of a round at the start of that cycle reads them."""
        return {"cycle": cycle + 1, "time": cycle * self.years, "age": self.age(cycle)}


def one_number(values: Values, name: str) -> float:
    found = values[name]
    if found.size > 1 and np.ptp(found):
        raise place_of(values.expression(name)).error(
            f"{name} sets when the rounds of a programme are, so cannot be uncertain. Give one "
            "number, and try others with `for` or under `scenarios`."
        )
    return float(found[0])


@dataclass(frozen=True)
class Timing:
    """The names of the values that say when a track's rounds are."""

    regular: tuple[str, ...]  # its `from`, `to` and `every`; or else none
    ages: tuple[str, ...]
    whole: str  # a list of ages, which overrules those once something has replaced it

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.regular, *self.ages, self.whole)

    def nodes(self, scope: Values) -> dict[str, Expression]:
        """The values that hold in this scope, each one number."""
        if (listed := members_of(scope.expression(self.whole))) is None:
            return {name: scope.expression(name) for name in self.regular + self.ages}
        return {f"{self.whole}.{at}": age for at, age in enumerate(listed, 1)}

    def is_regular(self, nodes: Mapping[str, Expression]) -> bool:
        """Whether `every` holds where these are its `nodes`, and no list of ages."""
        return bool(self.regular) and self.regular[0] in nodes

    def cycles(self, values: Arguments, calendar: Calendar) -> "Rounds":
        """`values` has its `nodes`."""
        if not self.is_regular(values.nodes):
            ages = (name for name in values.nodes if name.startswith(f"{self.whole}."))
            listed = {calendar.cycle_at(values, name) for name in ages}
            return Rounds(tuple(sorted(cycle for cycle in listed if 0 <= cycle < calendar.cycles)))
        first, last = (calendar.cycle_at(values, name) for name in self.regular[:2])
        every = calendar.cycle_at(values, self.regular[2], is_age=False)
        return calendar.regular(first, last, every)


class Rounds(NamedTuple):
    allowed: range | tuple[int, ...]  # the cycles at which one can fall
    every: int = 1

    @property
    def is_regular(self) -> bool:
        return isinstance(self.allowed, range)

    def first(self, earliest: int = 0) -> int | None:
        at = bisect_left(self.allowed, earliest)
        return self.allowed[at] if at < len(self.allowed) else None

    def after(self, cycle: int) -> int | None:
        """The next on this track, for someone whose last round, on any track, was then."""
        return self.first(cycle + self.every)

    @property
    def indices(self) -> slice | list[int]:
        """Those that are `allowed`, as an index of an array."""
        own = self.allowed
        return slice(own.start, own.stop) if isinstance(own, range) else list(own)

    @property
    def stride(self) -> int:
        """A number of cycles that divides its first round and each wait for another."""
        if isinstance(self.allowed, range):
            return math.gcd(self.allowed.start, self.every) if self.allowed else 0
        return math.gcd(*self.allowed)
