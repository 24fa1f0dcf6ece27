"""The steps in which continuous time is followed. Within one, each rate and reward is level."""

import math
from dataclasses import dataclass

import numpy as np

from dxecon.decision.markov.chain import State
from dxecon.decision.markov.clocks import IN_STATE, TIME, Boundary, Reading, formula
from dxecon.values.lookups import SLACK
from dxecon.values.scope import Scope
from dxecon.values.streams import Array

STEPS_A_YEAR = 4  # at least, where values change gradually or there is a tunnel
# A curve can change at any pace as it starts, so the first year has steps that grow from 8 hours.
DOUBLINGS, STEPS_A_DOUBLING = 10, 4


@dataclass(frozen=True)
class Steps:
    """They rest on how a model is written and not on its values, so results change smoothly."""

    reading: Reading
    cycles: int
    years: float
    fineness: int  # how many times shorter than usual they are

    @property
    def is_exact(self) -> bool:
        """Whether nothing changes but at a step's end, so that shorter ones would gain nothing."""
        return not self.reading.smooth and not any(map(self._remembers, self.reading.chain.states))

    @property
    def per_cycle(self) -> int:
        return 1 if self.is_exact else math.ceil(STEPS_A_YEAR * self.years - SLACK) * self.fineness

    @property
    def length(self) -> float:
        """Of a step that no boundary cuts short, and of a stage of a tunnel."""
        return self.years / self.per_cycle

    @property
    def per_doubling(self) -> int:
        return STEPS_A_DOUBLING * self.fineness if TIME in self.reading.curves.values() else 0

    def stages(self, state: State) -> int:
        """How many lengths of stay are told apart. The last is for all who stay longer."""
        if not self._remembers(state):
            return 1
        is_timed = IN_STATE in self.reading.clocks(state.names)
        return (state.tunnel if is_timed else state.tunnel - 1) * self.per_cycle + 1

    def _remembers(self, state: State) -> bool:
        clocks = self.reading.clocks(state.names)
        return state.tunnel > 1 and not clocks.isdisjoint(["cycle_in_state", IN_STATE])

    def knots(self, scope: Scope) -> Array:
        """The time at which each step starts and the last ends, as (knot, row).

        Where a boundary differs by row, some steps of some rows have no length.
        """
        regular = np.arange(self.cycles * self.per_cycle + 1)[:, None] * self.length
        horizon, others = regular[-1, 0], [self.boundaries(scope, TIME)]
        if count := self.per_doubling:
            others.append(2.0 ** (np.arange(-DOUBLINGS * count, 1)[:, None] / count))
        extra = _stacked(others)
        is_regular = np.abs(extra - np.round(extra / self.length) * self.length) <= SLACK
        inside = (extra > 0) & (extra < horizon) & ~is_regular
        extra = np.sort(np.where(inside, extra, horizon), axis=0)[: inside.sum(axis=0).max()]
        return np.sort(_stacked([regular, extra]), axis=0)

    def boundaries(self, scope: Scope, clock: str) -> Array:
        """Where on this clock some value jumps, as (boundary, row). Some may be undefined."""
        own = [each for each in self.reading.boundaries if each.line.clock == clock]
        return _stacked([np.empty((0, 1)), *(self._crossings(scope, each) for each in own)])

    def _crossings(self, scope: Scope, boundary: Boundary) -> Array:
        intercept, slope = (formula(part).evaluate(scope.__getitem__) for part in boundary.line[1:])
        keys = self.reading.keys(boundary) if boundary.lookup else np.zeros(1)
        with np.errstate(all="ignore"):
            times = (keys[:, None] - intercept) / slope
        times = np.where(np.isfinite(times), times, 0)
        return times[((times > 0) & (times < self.cycles * self.years)).any(axis=-1)]


def _stacked(parts: list[Array]) -> Array:
    rows = max(part.shape[-1] for part in parts if len(part)) if any(map(len, parts)) else 1
    whole = [np.broadcast_to(part, (len(part), rows)) for part in parts if len(part)]
    return np.vstack(whole) if whole else np.empty((0, 1))
