"""Partitioned survival: each state's share is the gap between two curves.

Curve i is the share in state i or an earlier one. Over a step of h years in which its mean
hazard is r, it falls by the factor exp(-r h). In continuous time that hazard is level within the
step, so the area under the curve has a closed form.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov import trace
from dxecon.decision.markov.by_cycles import AT_START, half_cycle_weights
from dxecon.decision.markov.chain import TIME_POINTS, TRAPEZOID
from dxecon.decision.markov.clocks import IN_STATE, SPANS, TIME
from dxecon.decision.markov.continuous import FASTEST, mean_survival
from dxecon.decision.markov.crossings import Crossings
from dxecon.decision.markov.engine import BaseEngine
from dxecon.decision.markov.state_values import rewards_of
from dxecon.decision.markov.steps import INSTANT, Steps
from dxecon.decision.markov.trace import CONTINUOUS, CohortResult, Item
from dxecon.formulas.operations import CERTAIN, SLACK
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.rows import in_draws
from dxecon.graph.expressions.shelves import Shelf
from dxecon.graph.streams import Array


class Stretch(NamedTuple):
    """Some steps in a row. What is discounted has an axis of rates, whose first is 0."""

    starts: Array  # (step, row), as are the next two
    lengths: Array
    cycles: Array  # from 1
    shares: Array  # before the first step and after each: (time, state, row)
    # The years in each state, as (step, rate, state, row), beside the values that hold for them.
    years: list[tuple[Array, Arguments]]
    events: Array  # the fall in each curve: (step, rate, curve, row)


@dataclass
class Partitioned(BaseEngine):
    """The chain's states are in the order of their curves, and then comes that of the dead."""

    fineness: int = 0  # of continuous time, or 0 to go by cycles
    crossings: Crossings = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.counting = CONTINUOUS if self.fineness else self.chain.counting or TRAPEZOID
        self.counted = sorted({0.0, *self.rates.values()}, key=bool)
        self.crossings = Crossings(self.chain)
        for state in self.chain.states:
            if self.reading.clocks(state.names) & {"cycle_in_state", IN_STATE}:
                raise state.place.error(
                    f"a partition does not say how long people have been in {state.name}. Use "
                    "`time`, or write the model with moves and a `tunnel`."
                )

    def knots(self) -> Array:
        """The time at which each step starts and the last ends, as (knot, row)."""
        if self.fineness:
            return Steps(self.reading, self.cycles, self.years, self.fineness).knots()
        return np.arange(self.cycles + 1.0)[:, None] * self.years

    def run(self) -> CohortResult:
        dead = np.array([not state.alive for state in self.chain.states])
        means = np.zeros((self.cycles + 1, len(dead)))
        for at, own in enumerate(self.follow(self.first_shares(), self.knots())):
            self.watch.shares(own.shares, dead)
            if not at:
                means[0] = own.shares[0].mean(axis=-1)
            closes = np.abs(own.starts + own.lengths - own.cycles * self.years) < SLACK
            closes &= own.lengths > 0
            after = (
                own.shares[1:] if closes.shape[-1] > 1 else own.shares[1:].mean(-1, keepdims=True)
            )
            after = np.moveaxis(after, 1, -1)[closes] / closes.shape[-1]
            np.add.at(means, own.cycles[closes].astype(int), after)
            for item, people, amount in self.amounts(own):
                kinds = [0, self.counted.index(self.rates[item.measure])]
                whole = (
                    (people * amount).sum(axis=0) if amount.ndim == 3 else people.sum(0) * amount
                )
                self._add(item, whole[kinds])
        return self._result(means, self.counting, tuple(self.crossings.found()))

    def amounts(self, stretch: Stretch) -> Iterator[tuple[Item, Array, Array]]:
        """Each item, with its years or events as (step, rate, row) and its amount for one."""
        for part, (years, scope) in enumerate(stretch.years):
            for at, state in enumerate(self.chain.states):
                rewards = list(rewards_of(self.start, state, scope))
                self.watch.rewards(rewards)
                for item, on_move, amount in rewards:
                    if on_move is None:
                        yield item, years[:, :, at], amount
                    elif not part:
                        yield item, stretch.events[:, :, at], amount

    def follow(self, shares: Mapping[str, Array], knots: Array) -> Iterator[Stretch]:
        """From these shares at the start, through the steps between these times."""
        states, count = self.chain.states, len(knots) - 1
        self._check_size(dict.fromkeys((state.name for state in states), 1), (count, "steps"))
        everyone = sum(shares.values(), np.zeros(1))
        living, so_far = shares.get(states[0].name, np.zeros(1)), np.zeros((1, 1, 1))
        size = max(1, trace.BLOCK // (self.values.draws_of(self.values.nodes) * 4 * len(states)))
        for begin in range(0, count, size):
            times = knots[begin : begin + size + 1]
            starts, lengths = times[:-1], np.diff(times, axis=0)
            cycles = np.minimum((starts + lengths / 2) // self.years + 1, self.cycles)
            scope = self._scope(starts, lengths, cycles)
            each = self._hazards(scope, times)
            written = so_far + np.concatenate([np.zeros_like(each[:1]), each.cumsum(axis=0)])
            so_far, cumulative = written[-1:], self.crossings.resolved(written, times)
            curves = living * np.exp(-cumulative)
            between = _gaps(curves, everyone)
            if self.fineness:
                hazards = np.diff(cumulative, axis=0)
                areas, whole, events = self._areas(curves, hazards, starts, lengths, cycles)
                years = [(_gaps(areas, whole * everyone), scope)]
            else:
                opening, closing, toll = self._weights(cycles)
                events = toll * -np.diff(curves, axis=0)[:, None]
                early, late = opening * between[:-1, None], closing * between[1:, None]
                years = [(early + late, scope)]
                if self.counting == TIME_POINTS:
                    years = [(early, scope), (late, self._scope(times[1:], lengths, cycles + 1))]
            yield Stretch(starts, lengths, cycles, between, years, events)

    def _scope(self, starts: Array, lengths: Array, cycles: Array) -> Arguments:
        """The values in each step, as (step, 1, row)."""
        starts, lengths, cycles = starts[:, None], lengths[:, None], cycles[:, None]
        if not self.fineness:
            return self.reading.by_cycles.at(self._clocks(cycles, starts))
        spans = {SPANS[TIME]: np.maximum(lengths, INSTANT)}
        return self.reading.continuously.at(self._clocks(cycles, starts + lengths / 2) | spans)

    def _hazards(self, scope: Arguments, times: Array) -> Array:
        """What each step between these times adds to each cumulative hazard: (step, curve, row)."""
        found, key = [], (bool(self.fineness), times.shape, sha256(times.tobytes()).digest())
        for state, (name, shelf) in zip(self.chain.states, self._curves, strict=False):
            if (added := shelf.results.get(key)) is None:
                if (wrong := np.isnan(rate := scope[name])).any():
                    raise (self.chain.place / "partition" / state.name).error(
                        f"its hazard is undefined{in_draws(wrong)}. Look for a division by zero, "
                        "or a probability of death above 1."
                    )
                lengths = np.diff(times, axis=0)[:, None]
                added = np.minimum(np.minimum(rate, CERTAIN) * lengths, FASTEST)
                shelf.put(key, added, added.size)
            found.append(added)
        return np.concatenate(np.broadcast_arrays(*found), axis=1)

    @cached_property
    def _curves(self) -> list[tuple[str, Shelf]]:
        """The name of each one's rate, and its hazards so far. Most analyses leave them alone."""
        nodes, timing = self.values.nodes, self.chain.timing.values()
        rates = (self.start.layout.rates[state.name] or {} for state in self.chain.states)
        return [
            (name, self.values.rows.shelf([nodes[each] for each in (name, *timing)]))
            for own in rates
            for name in own.values()
        ]

    def _areas(
        self, curves: Array, hazards: Array, starts: Array, lengths: Array, cycles: Array
    ) -> tuple[Array, Array, Array]:
        """Discounted: the years under each curve, those of a whole step, and each curve's fall."""
        forces, lengths = np.log1p(self.counted)[:, None, None], lengths[:, None, None]
        if at := self.chain.discount_at:
            starts = (cycles - (at == "start")) * self.years
        factors, within = np.exp(-forces * starts[:, None, None]), forces * lengths * (not at)
        heights = factors * curves[:-1, None] * mean_survival(hazards[:, None] + within)
        return (
            heights * lengths,
            factors * lengths * mean_survival(within),
            heights * hazards[:, None],
        )

    def _weights(self, cycles: Array) -> list[Array]:
        """Those of each cycle's start, end and tolls, as (cycle, rate, 1, 1)."""
        cycles, growth = cycles[:, None, None], 1 + np.array(self.counted)[:, None, None]
        before, after = (growth ** -(k * self.years) for k in (cycles - 1, cycles))
        share = AT_START[self.counting]
        *ends, toll = half_cycle_weights(self.years, share, before, after, self.chain.discount_at)
        if self.counting == TIME_POINTS:
            toll = np.where(cycles == self.cycles, (1 - share) * toll, toll)
        return [*ends, toll]


def _gaps(curves: Array, whole: Array) -> Array:
    """From 0 to the first curve, between each two, and from the last to the whole."""
    *outer, count, rows = np.broadcast_shapes(curves.shape, whole.shape)
    gaps = np.empty((*outer, count + 1, rows))
    gaps[..., :-1, :], gaps[..., -1:, :] = curves, whole
    gaps[..., 1:, :] -= curves
    return np.maximum(gaps, 0, out=gaps)  # but for rounding, it is
