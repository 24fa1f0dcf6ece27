"""The steps in which continuous time is followed. Within one, each rate and reward is level."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dxecon.decision.markov.chain import State
from dxecon.decision.markov.clocks import IN_STATE, TIME, Boundary, Reading
from dxecon.formulas.operations import SLACK
from dxecon.graph.expressions.nodes import DRAW
from dxecon.graph.streams import Array

STEPS_A_YEAR = 4  # at least, where values change gradually or there is a tunnel
INSTANT = 1e-6  # of a year: the least span over which a curve is averaged
PAST = 2 * SLACK  # a boundary cuts a step or a stage only if it is this far past its start
STAGES_A_PHASE = 8  # at least, between two boundaries in a tunnel, if the later cuts a stage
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

    def knots(self) -> Array:
        """The time at which each step starts and the last ends, as (knot, row).

        Where a boundary differs by row, some steps of some rows have no length.
        """
        regular: Array = np.arange(self.cycles * self.per_cycle + 1.0)[:, None] * self.length
        horizon, others = regular[-1, 0], [self.boundaries(TIME)]
        if count := self.per_doubling:
            others.append(2.0 ** (np.arange(-DOUBLINGS * count, 1)[:, None] / count))
        extra = _stacked(others)
        is_regular = np.abs(extra - np.round(extra / self.length) * self.length) <= SLACK
        inside = (extra > 0) & (extra < horizon) & ~is_regular
        extra = np.sort(np.where(inside, extra, horizon), axis=0)[: inside.sum(axis=0).max()]
        return np.sort(_stacked([regular, extra]), axis=0)

    def parts(self, state: State) -> list[tuple[Array, Array]]:
        """The middle and length of a tunnel's stages, or of their parts beside a boundary.

        Each is (stage, row). A tunnel's last stage keeps the clock at the tunnel's end.
        """
        starts = np.arange(self.stages(state))[:, None] * self.length
        ends = cuts = starts + self.length
        for boundary in self.boundaries(IN_STATE):
            inside = (boundary > starts + PAST) & (boundary < cuts - PAST)
            inside[-1] = False
            cuts = np.where(inside, boundary, cuts)
        edges = [starts, ends] if (cuts == ends).all() else [starts, cuts, ends]
        last = state.tunnel * self.years - INSTANT
        return [(np.minimum((a + b) / 2, last), b - a) for a, b in pairwise(edges)]

    def meets_boundaries(self) -> bool:
        """Whether each boundary in a tunnel is at a stage's end, or stages are short beside it."""
        longest = max(state.tunnel for state in self.reading.chain.states) * self.per_cycle
        stages = np.sort(self.boundaries(IN_STATE).clip(0) / self.length, axis=0)
        phases = np.diff(stages, axis=0, prepend=0)
        is_met = (phases < 1e-6) | (phases >= STAGES_A_PHASE) | (stages >= longest)
        if not self.has_uncertain_boundary:
            is_met |= np.abs(stages - stages.round()) < 1e-6
        return bool(is_met.all())

    @property
    def has_fixed_boundaries(self) -> bool:
        """Whether its tunnels have boundaries, of which none is uncertain."""
        clocks = [boundary.line.clock for boundary in self.reading.boundaries]
        return IN_STATE in clocks and not self.has_uncertain_boundary

    @property
    def has_uncertain_boundary(self) -> bool:
        lines = [each.line for each in self.reading.boundaries if each.line.clock == IN_STATE]
        return any(DRAW in line.intercept.axes | line.slope.axes for line in lines)

    def compares_within_a_cycle(self) -> bool:
        """Whether a clock is compared with a boundary that is not at a cycle's start."""
        compared = (each for each in self.reading.boundaries if not each.lookup)
        cycles = (self._crossings(each) / self.years for each in compared)
        return any((np.abs(each - each.round()) > 1e-6).any() for each in cycles)

    def boundaries(self, clock: str) -> Array:
        """Where on this clock some value jumps, as (boundary, row). Some may be undefined."""
        own = [each for each in self.reading.boundaries if each.line.clock == clock]
        return _stacked([np.empty((0, 1)), *(self._crossings(each) for each in own)])

    def _crossings(self, boundary: Boundary) -> Array:
        intercept, slope = (self.reading.values.rows[part] for part in boundary.line[1:])
        keys = boundary.lookup.edges if boundary.lookup else np.zeros(1)
        with np.errstate(all="ignore"):
            times = (keys[:, None] - intercept) / slope
        times = np.where(np.isfinite(times), times, 0)
        return times[((times > 0) & (times < self.cycles * self.years)).any(axis=-1)]


def _stacked(parts: list[Array]) -> Array:
    rows = max(part.shape[-1] for part in parts if len(part)) if any(map(len, parts)) else 1
    whole = [np.broadcast_to(part, (len(part), rows)) for part in parts if len(part)]
    return np.vstack(whole) if whole else np.empty((0, 1))
