"""Counting the people of a Markov model: who is in a state, moves into it, or spends time in it.

One pass forwards serves many tallies. It reads no reward, stops at the last time that is asked for,
and keeps one number for each tally and row.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.markov.by_cycles import CycleEngine
from dxecon.decision.markov.continuous import Continuous
from dxecon.decision.markov.crossings import refuse_unless_chosen
from dxecon.decision.markov.partitioned import Partitioned, Stretch
from dxecon.decision.markov.starts import Start
from dxecon.formulas.operations import SLACK
from dxecon.formulas.tallies import SHARE_IN, YEARS_IN
from dxecon.graph.streams import Array


class Counted(NamedTuple):
    """What a tally counts."""

    function: str
    what: str  # a state, or a programme's test or action
    only: str = ""  # the state that people come from, or are in at a round

    def holds(self, source: str, target: str) -> bool:
        """Whether a move is one by which people enter its state."""
        return source != target == self.what and self.only in ("", source)


class Tally(NamedTuple):
    """Between two times, in cycles from the start. For a share, the two are the same."""

    counted: Counted
    begin: int
    end: int


class Jump(NamedTuple):
    """People whom a round moves between two slots, at the start of a cycle."""

    source: int
    target: int
    people: Array


class _Stretch(NamedTuple):
    """Some steps in a row."""

    cycles: Array  # of each step, from 0: (step, row)
    # What each step adds or, for a share, leaves: (step, row).
    values: Callable[[Counted], Array]


def _spans(count: int, size: int, breaks: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Runs of at most `size` steps, of which one starts at each break."""
    edges = sorted({0, *breaks, count})
    for first, last in pairwise(edges):
        for begin in range(first, last, size):
            yield begin, min(begin + size, last)


def _jumped(people: Array, jumps: Sequence[Jump]) -> Array:
    people = people.copy()
    for source, target, moved in jumps:
        people[source] = np.maximum(people[source] - moved, 0)  # but for rounding, it is
        people[target] += moved
    return people


@dataclass
class _ByCycles(CycleEngine):
    def stretches(
        self, shares: dict[str, Array], jumps: Mapping[int, Sequence[Jump]], until: int
    ) -> Iterator[_Stretch]:
        self.cycles = until
        now, size = self._prepare(shares)
        for begin, end in _spans(until, size, list(jumps)):
            scopes = self._scopes(begin, end)
            values = [self._values(state, *scopes) for state in self.chain.states]
            chances = [row for row, _ in values]
            trace = self._advance(_jumped(now, jumps.get(begin, ())), chances, begin, end)
            now = trace[-1]
            yield _Stretch(
                np.arange(begin, end, dtype=float)[:, None], partial(self._each, trace, chances)
            )

    def _each(self, trace: Array, chances: list[list[Array]], counted: Counted) -> Array:
        if counted.function in (SHARE_IN, YEARS_IN):
            there = trace[:, self.slots[counted.what]].sum(axis=1)
            if counted.function == SHARE_IN:
                return there[1:]
            at_start, at_end, _ = self._weights(0, 0, 1)
            return at_start * there[:-1] + at_end * there[1:]
        flows = (
            (trace[:-1, self.slots[state.name]] * chance).sum(axis=1)
            for state, row in zip(self.chain.states, chances, strict=True)
            for move, chance in zip(state.moves, row, strict=True)
            if counted.holds(state.name, move.to)
        )
        return sum(flows, np.zeros_like(trace[1:, 0]))


@dataclass
class _Continuously(Continuous):
    def stretches(
        self, shares: dict[str, Array], jumps: Mapping[int, Sequence[Jump]], until: int
    ) -> Iterator[_Stretch]:
        self.cycles, self.steps = until, replace(self.steps, cycles=until)
        size = self._prepare(shares)
        # Where there are rounds, every row has the same steps.
        times = np.array(list(jumps)) * self.years - SLACK
        at_step = dict(zip(np.searchsorted(self.knots[:, 0], times), jumps.values(), strict=True))
        for begin, end in _spans(len(self.knots) - 1, size, list(at_step)):
            self.first = _jumped(self.first, at_step.get(begin, ()))
            rates = {name: row for name, (row, _) in self._values(begin, end).items()}
            _, lengths, cycles = self._timing(begin, end)
            followed = self._follow(rates, lengths, self.forces * lengths[:, None])
            yield _Stretch(cycles - 1, partial(self._each, rates, *followed))

    def _each(
        self,
        rates: Mapping[str, Mapping[str, Array]],
        shares: Array,
        in_first: Array,
        in_later: Mapping[str, Array],
        counted: Counted,
    ) -> Array:
        def years(state: str) -> Array:
            """(step, stage, row)"""
            first = in_first[:, 0, self.index[state], None]
            return np.hstack([first, in_later[state]]) if state in in_later else first

        if counted.function == SHARE_IN:
            return shares[1:, self.index[counted.what]]
        if counted.function == YEARS_IN:
            return years(counted.what).sum(axis=1)
        flows = (
            (years(source) * rates[source][target]).sum(axis=1)
            for source, target in self.edges
            if counted.holds(source, target)
        )
        return sum(flows, np.zeros_like(shares[1:, 0]))


@dataclass
class _OfCurves(Partitioned):
    def stretches(
        self, shares: dict[str, Array], jumps: Mapping[int, Sequence[Jump]], until: int
    ) -> Iterator[_Stretch]:
        self.cycles = until
        for own in self.follow(shares, self.knots()):
            yield _Stretch(own.cycles - 1, partial(self._each, own))
        refuse_unless_chosen(self.chain, self.crossings.found())

    def _each(self, own: Stretch, counted: Counted) -> Array:
        at = [state.name for state in self.chain.states].index(counted.what)
        if counted.function == SHARE_IN:
            return own.shares[1:, at]
        if counted.function == YEARS_IN:
            return sum((years[:, 0, at] for years, _ in own.years), np.zeros(1))
        return np.diff(own.shares[:, at], axis=0)  # the dead, as no other entries are known


def tally(
    start: Start,
    fineness: int,
    tallies: Sequence[Tally],
    shares: Mapping[str, Array] | None = None,
    jumps: Mapping[int, Sequence[Jump]] | None = None,
) -> list[Array]:
    """The value of each tally, in each row.

    A programme gives its own `shares` at the start and, by cycle, the `jumps` of its rounds. Those
    are not counted as entering, and a share is taken before any at its time.
    """
    is_continuous, jumps = start.layout.is_continuous, jumps or {}
    engine: _OfCurves | _Continuously | _ByCycles
    if start.chain.is_partitioned:
        engine = _OfCurves(start, fineness=fineness if is_continuous else 0)
    else:
        engine = _Continuously(start, fineness=fineness) if is_continuous else _ByCycles(start)
    first = engine.first_shares() if shares is None else dict(shares)
    rows = max((len(jump.people) for own in jumps.values() for jump in own), default=1)
    first = {state: share * np.ones(rows) for state, share in first.items()}
    found: list[Array] = [
        first.get(counted.what, np.zeros(1)) if counted.function == SHARE_IN else np.zeros(1)
        for counted, _, _ in tallies
    ]
    until = max(each.end for each in tallies)
    jumps = {cycle: own for cycle, own in jumps.items() if cycle < until}
    for cycles, values in engine.stretches(first, jumps, until) if until else ():
        values, earliest, latest = cache(values), cycles.min(), cycles.max()
        for at, (counted, begin, end) in enumerate(tallies):
            if counted.function == SHARE_IN:
                if earliest < end <= latest + 1:
                    found[at] = _after_last(values(counted), cycles < end, found[at])
            elif earliest < end and begin <= latest:
                found[at] = found[at] + _summed(values(counted), (begin <= cycles) & (cycles < end))
    return found


def _after_last(values: Array, is_before: NDArray[np.bool_], otherwise: Array) -> Array:
    """In each row, the value of the last step that is marked."""
    steps = is_before.sum(axis=0)
    return np.where(steps, np.take_along_axis(values, steps[None] - 1, axis=0)[0], otherwise)


def _summed(values: Array, is_within: NDArray[np.bool_]) -> Array:
    if is_within.shape[-1] == 1:
        return values[is_within[:, 0]].sum(axis=0)
    return (values * is_within).sum(axis=0)
