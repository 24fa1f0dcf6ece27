"""What a cohort has accrued by given times, undiscounted, in one pass that stops at the last.

By cycles, all that a cycle adds is spread evenly over it. In continuous time, a step ends at each
of those times.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from dxecon.decision.markov.by_cycles import CycleEngine
from dxecon.decision.markov.cohorts import Trace
from dxecon.decision.markov.continuous import Continuous
from dxecon.decision.markov.engine import BaseEngine
from dxecon.decision.markov.partitioned import Partitioned
from dxecon.decision.markov.starts import Start
from dxecon.decision.markov.trace import MEASURES, MOST_KEPT, OVERHEAD
from dxecon.formulas.operations import SLACK
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.streams import Array

K = TypeVar("K")
NO_DISCOUNT = dict.fromkeys(MEASURES, 0.0)
Parts = dict[str, Array]  # by category


def add_to(parts: dict[K, Array], key: K, amounts: Array) -> None:
    parts[key] = parts[key] + amounts if key in parts else amounts


def cycles_until(time: float, cycle_years: float) -> int:
    """How many cycles start before a time."""
    return max(1, int(np.ceil(time / cycle_years - SLACK)))


@dataclass
class _ByCycles(CycleEngine):
    def accrued(self, measure: str, times: Array) -> Parts:
        self.horizon = self.cycles
        whole = self.cycles = min(self.cycles, cycles_until(times[-1], self.years))
        at = np.minimum(times / self.years, whole)
        before = np.floor(at + SLACK).astype(int)
        after, part = np.minimum(before + (at > before + SLACK), whole), (at - before)[:, None]
        stops = sorted({0, *before, *after})
        sums = _running(self, measure, self._periods(stops))
        early, late = np.searchsorted(stops, before), np.searchsorted(stops, after)
        return {key: own[early] + part * (own[late] - own[early]) for key, own in sums.items()}

    def _weights(self, rate: float, begin: int, end: int) -> Array:
        """The last cycle of a period is not counted as the last of all is."""
        return super()._weights(rate, begin, end + (end < self.horizon))[:, : end - begin]

    def _periods(self, stops: Sequence[int]) -> Iterator[None]:
        now, size = self._prepare(self.first_shares())
        self.counted = [0.0]
        for first, last in pairwise(stops):
            self.cycles = last
            self._start_counting(now)
            for begin in range(first, last, size):
                now = self._block(now, begin, min(begin + size, last))[-1]
            yield


@dataclass
class _Continuously(Continuous):
    def accrued(self, measure: str, times: Array) -> Parts:
        self.cycles = min(self.cycles, cycles_until(times[-1], self.years))
        self.steps = replace(self.steps, cycles=self.cycles)
        stops, at = np.unique([0, *times.clip(max=self.cycles * self.years)], return_inverse=True)
        sums = _running(self, measure, self._periods(stops))
        return {key: own[at[1:]] for key, own in sums.items()}

    def _periods(self, stops: Array) -> Iterator[None]:
        size, knots = self._prepare(self.first_shares()), self.knots
        for first, last in pairwise(stops):
            is_inside = ((knots > first + SLACK) & (knots < last - SLACK)).any(axis=-1)
            ends = np.ones_like(knots[:1])
            self.knots = np.vstack([first * ends, knots[is_inside].clip(first, last), last * ends])
            rows, count = self.first.shape[-1], len(self.knots) - 1
            self.stays = {name: np.zeros((1, n, rows)) for name, n in self.stages.items()}
            for begin in range(0, count, size):
                self._block(begin, min(begin + size, count))
            yield

    def _note(self, shares: Array, begin: int, end: int) -> None:
        """It keeps no trace."""


@dataclass
class _OfCurves(Partitioned):
    def accrued(self, measure: str, times: Array) -> Parts:
        knots, found = self.knots(), Parts()
        if self.fineness:
            stops = np.minimum(times[:, None], knots[-1])
            knots = np.sort(np.vstack([knots, stops]), axis=0)
        count = max(1, (knots[:-1] < times[-1] - SLACK).any(axis=-1).sum())
        for own in self.follow(self.first_shares(), knots[: count + 1]):
            past = ((times[:, None, None] - own.starts) / np.maximum(own.lengths, SLACK)).clip(0, 1)
            for item, people, amount in self.amounts(own):
                if item.measure == measure:
                    each = (people * amount)[:, 0]
                    add_to(found, item.category, np.einsum("ts...,s...->t...", past, each))
        return found


def _running(engine: BaseEngine, measure: str, periods: Iterator[None]) -> Parts:
    """What the engine has added before the first period and after each: (time, row)."""
    so_far: list[Parts] = [{}]
    for _ in periods:
        so_far.append({})
        for item, amounts in engine.items.items():
            if item.measure == measure:
                add_to(so_far[-1], item.category, amounts[0])
    return {
        key: np.stack(np.broadcast_arrays(*(own.get(key, np.zeros(1)) for own in so_far)))
        for key in so_far[-1]
    }


def undiscounted(start: Start) -> Start:
    return replace(start, layout=replace(start.layout, discount=NO_DISCOUNT))


@dataclass(frozen=True)
class Accrued(Kind):
    """A measure by category, as (time, row). Its argument is a `Trace`, read but not run."""

    measure: str
    times: tuple[float, ...]  # in years from the start, in rising order

    def compute(self, rows: Rows, *args: Expression) -> Parts:
        (trace,) = args
        assert isinstance(trace.kind, Trace)
        start = trace.kind.start(rows, *trace.args)
        with trace.kind.cohort.blame():
            fineness = trace.kind.fineness(start) if start.layout.is_continuous else 0
            engine: _OfCurves | _Continuously | _ByCycles
            if start.chain.is_partitioned:
                engine = _OfCurves(undiscounted(start), fineness=fineness)
            elif fineness:
                engine = _Continuously(undiscounted(start), fineness=fineness)
            else:
                engine = _ByCycles(undiscounted(start))
            found = engine.accrued(self.measure, np.array(self.times))
        rows.keep(self.of(trace), sum(own.size for own in found.values()) + OVERHEAD, MOST_KEPT)
        return found
