"""A checked cohort in memory: each person's true state, and the value of each marker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array
from dxecon.tables.cells import parse
from dxecon.tables.filters import meaning

Mask = NDArray[np.bool_]
REPLICATE, PERSON = 0, 1  # the axes of a marker's values


@dataclass(frozen=True, eq=False)
class Marker:
    """A column, a formula of columns or a score.

    A cross-validated score has a replicate for each way in which the people were split, and draw
    `d` takes replicate `d % replicates`. Anything else has one. A missing value is NaN. A censored
    one lies just beyond its limit and every measured value.
    """

    name: str
    values: Array = field(repr=False)  # (replicate, person)
    positive: str = "above"
    levels: tuple[str, ...] = ()  # ordered words, whose values are 1, 2, ...
    # The cut-offs between which every censored value is known to lie on one side.
    lowest: float = -np.inf
    highest: float = np.inf
    is_score: bool = False  # a probability of the diseased state
    plain: int = 1  # the first replicates, fitted with equal weights, which give an estimate

    @property
    def measured(self) -> Mask:
        return ~np.isnan(self.values[0])

    def of(self, people: Mask | NDArray[np.intp]) -> Self:
        return replace(self, values=self.values[:, people])

    def beyond(self, values: Array, cutoff: float) -> Mask:
        """Who is positive. A value at the cut-off is not above it, so it counts as below."""
        return values > cutoff if self.positive == "above" else values <= cutoff

    def cutoff(self, given: str | float) -> float:
        """A cut-off as a number, from one or from a word of `levels`."""
        words = [meaning(level) for level in self.levels]
        if isinstance(given, str) and meaning(given) in words:
            return words.index(meaning(given)) + 1
        number = parse(given, ".") if isinstance(given, str) and "," not in given else given
        if number is None or isinstance(number, str):
            wanted = (
                f"one of {listed(self.levels, 'or')}" if words else "one number, in its own units"
            )
            raise InputError(f"{given!r} is not a cut-off of {self.name}. Give {wanted}.")
        if not self.lowest <= number <= self.highest:
            is_low = number < self.lowest
            side, limit = ("below", self.lowest) if is_low else ("above", self.highest)
            raise InputError(
                f"some values of {self.name} are known only to be {side} {limit:.12g}, so nobody "
                f"can tell on which side of {number:g} they lie. Choose a "
                f"{'higher' if is_low else 'lower'} cut-off."
            )
        return number


def censoring_notes(whole: str, parts: Iterable[Marker]) -> list[str]:
    """For a formula or a score, which needs each value as a number and not only its rank."""
    censored = [part.name for part in parts if part.lowest > -np.inf or part.highest < np.inf]
    note = f"{whole} takes each censored value of {listed(censored)} at its end of the range."
    return [note] if censored else []


@dataclass(frozen=True, eq=False)
class Cohort:
    diseased: Mask = field(repr=False)
    markers: Mapping[str, Marker]

    def __len__(self) -> int:
        return len(self.diseased)

    def of(self, people: Mask | NDArray[np.intp]) -> "Cohort":
        markers = {name: marker.of(people) for name, marker in self.markers.items()}
        return Cohort(self.diseased[people], markers)

    def measured(self, names: Iterable[str]) -> Mask:
        """Who has every one of these markers."""
        known = np.ones(len(self), bool)
        for name in names:
            known &= self.markers[name].measured
        return known

    def complete(self, names: Iterable[str]) -> "Cohort":
        known = self.measured(names)
        return self if known.all() else self.of(known)

    def counts(self, names: Iterable[str] = ()) -> tuple[int, int]:
        """How many of the diseased, and of the healthy, have every one of these markers."""
        states = self.diseased[self.measured(names)]
        return int(states.sum()), int((~states).sum())
