"""What following a cohort gives, and how much of the work is held in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dxecon.decision.markov.crossings import Crossing
from dxecon.graph.streams import Array

BLOCK = 1_000_000  # numbers held at once, for the cycles that are worked out together
LEAST_CYCLES = 2
# Each block takes some passes over all rows, so it may be this much larger to have so many cycles.
STRETCH, FEW_CYCLES = 16, 16
MOST_KEPT = 25_000_000  # numbers, over all the results that are kept to be used again
OVERHEAD = 5_000  # as many numbers as would fill the memory of one result's nodes
MEASURES = ("cost", "qalys", "life_years")
CONTINUOUS = "continuous"


class Item(NamedTuple):
    measure: str
    state: str  # a toll belongs to the state that is entered
    category: str = ""


@dataclass(frozen=True)
class CohortTotals:
    """What became of a cohort."""

    totals: Mapping[str, Array]  # by measure, each (undiscounted or discounted, row)
    trace: Array  # (time, state), as means over rows
    years: float  # of a cycle
    counting: str  # as it was done: CONTINUOUS, or one of AT_START
    crossings: tuple[Crossing, ...]

    @property
    def size(self) -> int:
        arrays = (self.trace, *self.totals.values(), *(each.since for each in self.crossings))
        return sum(each.size for each in arrays)


@dataclass(frozen=True)
class CohortResult(CohortTotals):
    """The same, with the items of which the totals are the sums."""

    items: Mapping[Item, Array]

    @property
    def size(self) -> int:
        return super().size + sum(each.size for each in self.items.values())

    def without_items(self) -> CohortTotals:
        return CohortTotals(self.totals, self.trace, self.years, self.counting, self.crossings)


def cycles_together(numbers: int) -> int:
    """How many cycles to work out at once, where each takes so many numbers."""
    fitting = BLOCK / numbers
    return max(LEAST_CYCLES, int(fitting), min(FEW_CYCLES, int(STRETCH * fitting)))
