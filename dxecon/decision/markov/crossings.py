"""Curves of a partition that cross, which would leave fewer than nobody in a state."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from dxecon.decision.markov.chain import Chain, State
from dxecon.display import number, percent
from dxecon.graph.expressions.rows import in_draws
from dxecon.graph.streams import Array
from dxecon.spec.sections.markov import LATER

# Of the cohort. Most fitted curves cross by less in their first hours, or once nobody is left.
NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Crossing:
    """Of two neighbouring curves, over the horizon."""

    earlier: State
    later: State
    since: Array  # in each row: the end of the first step after which they have crossed, or inf
    widest: float  # the greatest share of the cohort between them, in any row
    widest_at: float  # the time of that
    years: float  # the area between them while crossed, as a mean over all rows

    @property
    def times(self) -> Array:
        return self.since[np.isfinite(self.since)]

    @property
    def share_of_draws(self) -> float:
        return len(self.times) / len(self.since)

    def __str__(self) -> str:
        first, usual = (number(float(f(self.times)), 3) for f in (np.min, np.median))
        when = f"from year {first}"
        if usual != first:
            when += f" at the earliest, and from year {usual} in the median one"
        return (
            f"the curve of {self.earlier.label} rises above that of {self.later.label}"
            f"{in_draws(np.isfinite(self.since))}, {when}, by up to {percent(self.widest, 2)} of "
            f"the cohort at year {number(self.widest_at, 3)}"
        )


class Crossings:
    """Puts the curves in order as a cohort is followed, and notes where they were not."""

    def __init__(self, chain: Chain) -> None:
        self.chain, pairs = chain, len(chain.states) - 2
        self.since = np.full((pairs, 1), np.inf)
        self.widest, self.widest_at, self.years = np.zeros((3, pairs))

    def resolved(self, written: Array, times: Array) -> Array:
        """Cumulative hazards as (time, curve, row), of which none is above an earlier curve's."""
        if (np.diff(written, axis=1) <= 0).all():
            return written
        curves = written.swapaxes(0, 1)
        if self.chain.gives_way == LATER:
            ordered, movable = [*accumulate(curves, np.minimum)], slice(1, None)
        else:
            ordered, movable = [*accumulate(curves[::-1], np.maximum)][::-1], slice(-1)
        held = np.stack(ordered, axis=1)
        gaps = np.abs(np.exp(-held[:, movable]) - np.exp(-written[:, movable]))
        first = np.where(gaps > NEGLIGIBLE, times[:, None], np.inf).min(axis=0)
        self.since = np.minimum(self.since, first)
        for pair, own in enumerate(gaps.swapaxes(0, 1)):
            if (widest := own.max()) > self.widest[pair]:
                self.widest[pair] = widest
                self.widest_at[pair] = np.broadcast_to(times, own.shape).flat[own.argmax()]
        self.years += np.trapezoid(gaps, times[:, None], axis=0).mean(axis=-1)
        return held

    def found(self) -> Iterator[Crossing]:
        for at, (earlier, later) in enumerate(pairwise(self.chain.states[:-1])):
            if self.widest[at] > NEGLIGIBLE:
                found = self.since, self.widest, self.widest_at, self.years
                yield Crossing(earlier, later, *(each[at] for each in found))


def refuse_unless_chosen(chain: Chain, crossings: Iterable[Crossing]) -> None:
    for crossing in () if chain.gives_way else crossings:
        raise (chain.place / "partition").error(
            f"{crossing}. If the curves are right and in order, say which gives way: "
            f"`gives_way: earlier` beside `partition` lowers that of {crossing.earlier.name}, and "
            f"`gives_way: later` raises that of {crossing.later.name}."
        )


def told(chain: Chain, cohort: str, crossings: Iterable[Crossing]) -> str:
    """What crossed in the cohort of this label, and what was done."""
    done = "raised to the earlier" if chain.gives_way == LATER else "lowered to the later"
    return (
        f"In the cohort {cohort}, {'; and '.join(map(str, crossings))}. There the "
        f"{chain.gives_way} curve is {done}, as the model says."
    )
