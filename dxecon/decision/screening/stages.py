"""The backward pass through some futures as flat arrays, which `kernel.py` works through."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from dxecon.decision.screening.following import Following
from dxecon.decision.screening.futures import Futures, Waits
from dxecon.decision.screening.history import Valued, some_rows
from dxecon.decision.screening.rounds import MEASURES, Round
from dxecon.graph.streams import Array, Integers
from dxecon.parallel import Job, spread

BLOCK = 400_000  # numbers laid out at a time, which then stay in the processor's cache
NOTHING = 0  # the worth of no further round, and its register
Edge = tuple[int, int, int]  # the next track, and the followed slots from and to


class _Stages(NamedTuple):
    table: Integers  # as the kernel reads it, but with the track of each round
    first: Integers  # the register of each future at the start
    spans: list[tuple[int, int]]  # the cycles between which worth is carried


@lru_cache(maxsize=16)
def _stages(futures: Futures, tracks: int) -> _Stages:
    """A stage for each future of each round, and for each time that one is carried back."""
    stages: list[list[int]] = []  # each gives the worth that has its number, from 1
    spans: dict[tuple[int, int], int] = {}
    known: dict[tuple[int, int], list[int]] = {}  # by cycle and track

    def new(span: int, track: int, step: int, onward: Mapping[int, int]) -> int:
        each = (onward.get(onto, NOTHING) for onto in range(tracks))
        stages.append([len(stages) + 1, span, track, step, *each])
        return len(stages)

    def carried(cycle: int, track: int, waits: Waits) -> Iterator[int]:
        for then, chosen in waits:
            for worth in (NOTHING if then is None else known[then, track][at] for at in chosen):
                if then is None or then == cycle:
                    yield worth
                else:
                    yield new(spans.setdefault((cycle, then), len(spans)), 0, 0, {0: worth})

    for at, step in enumerate(futures.steps):
        later = {onto: list(carried(step.cycle, onto, w)) for onto, w in step.waits.items()}
        for track, places in step.futures.items():
            known[step.cycle, track] = [
                new(-1, track, at, {onto: later[onto][own[i]] for onto, own in places.items()})
                for i in range(len(places[track]))
            ]
    first = list(carried(0, 0, futures.first))
    table = np.array(stages, np.int64)
    registers = _registers([stage[4:] for stage in stages], first)
    table[:, 0], table[:, 4:] = registers[table[:, 0]], registers[table[:, 4:]]
    return _Stages(table, registers[first], list(spans))


def _registers(read: Sequence[Sequence[int]], kept: Sequence[int]) -> Integers:
    """That of each worth, from those that each stage reads. Each is reused once it is free."""
    last = {worth: at for at, own in enumerate(read) for worth in own}
    last |= dict.fromkeys([NOTHING, *kept], len(read))
    registers, free, count = [NOTHING], list[int](), 0
    for at, own in enumerate(read):
        registers.append(free.pop() if free else (count := count + 1))
        free += [registers[worth] for worth in set(own) if last[worth] == at]
    return np.array(registers, np.int64)


@dataclass(frozen=True)
class Staged:
    """A programme's rounds, laid out for the kernel."""

    following: Following
    history: Valued
    futures: Futures
    rounds: Mapping[tuple[int, int], Round]  # by track and cycle
    counted: Sequence[str] = ()  # tests and actions, whose uses then stand in place of MEASURES

    def added(self) -> Array:
        """What they add for one who starts in each true state: (schedule, state, measure, row)."""
        people, slots = self.following.one_of_each(), len(self.following.slots.followed)
        shapes = (people.shape, self.history.at_start.shape, *(r.shape for r in self._distinct))
        rows = max(shape[-1] for shape in shapes)
        size = people.shape[1] * sum(map(len, self._terms)) + len(self._stages.spans) * slots**2
        width = max(1, BLOCK // size)
        blocks = [slice(at, min(at + width, rows)) for at in range(0, rows, width)]
        found = np.empty((len(self.futures.chosen), len(people), self._discounts.shape[1], rows))
        jobs = (self._job(people, some) for some in blocks)
        for some, part in zip(blocks, spread(jobs, len(blocks)), strict=True):
            found[..., some] = part[self.futures.chosen]
        return found

    def _job(self, people: Array, some: slice) -> Job[Array]:
        """It holds numbers alone, and nothing of the model."""

        def stacked(arrays: Sequence[Array], *shape: int) -> Array:
            whole = np.empty((len(arrays), *shape, some.stop - some.start))
            for at, values in enumerate(arrays):
                whole[at] = some_rows(values, some)
            return whole

        slots, history = self.following.slots, self.history.in_rows(some)
        moves, size = () if self.counted else slots.moves, len(slots.followed)
        terms = stacked([term for own in self._terms for term in own], people.shape[1])
        spans = np.empty((len(self._stages.spans), size, size, terms.shape[-1]))
        for at, span in enumerate(self._stages.spans):
            spans[at] = history.between(*span)
        gains = [self.history.gains[step.cycle] for step in self.futures.steps if moves]
        return partial(
            _added,
            self._table,
            self._stages.first,
            np.array(self._edges, np.int64),
            np.array([slots.followed.index(source) for source, _ in moves], np.int64),
            terms.reshape(len(self._terms), -1, *terms.shape[1:]),
            spans,
            stacked(gains or [np.zeros(1)] * len(self._discounts), len(moves), len(MEASURES)),
            self._discounts,
            stacked(list(people), *people.shape[1:-1]),
        )

    @cached_property
    def _stages(self) -> _Stages:
        return _stages(self.futures, len(self.following.tracks))

    @cached_property
    def _distinct(self) -> list[Round]:
        """As a rule, all the rounds of a track are the same one."""
        return list({id(own): own for own in self.rounds.values()}.values())

    @cached_property
    def _table(self) -> Integers:
        places = {id(own): at for at, own in enumerate(self._distinct)}
        which = np.zeros((len(self.following.tracks), len(self.futures.steps)), np.int64)
        for at, step in enumerate(self.futures.steps):
            for track in step.futures:
                which[track, at] = places[id(self.rounds[track, step.cycle])]
        table = self._stages.table.copy()
        table[:, 2] = which[table[:, 2], table[:, 3]]
        return table

    @cached_property
    def _discounts(self) -> Array:
        if self.counted:
            return np.ones((len(self.futures.steps), len(self.counted)))
        return np.array([self.following.discount(step.cycle) for step in self.futures.steps])

    @cached_property
    def _ways(self) -> list[dict[Edge, Array]]:
        """For each distinct round, the chance of each of its edges: (point, row)."""
        tracks, found = list(self.following.tracks), []
        for staying, moving in (own.routes() for own in self._distinct):
            ways = {
                (tracks.index(name), slot, slot): chances[:, slot]
                for name, chances in staying.items()
                for slot in range(chances.shape[1])
            }
            for (name, source, target), chance in moving.items():
                edge = (tracks.index(name), source, target)
                ways[edge] = ways.get(edge, 0) + chance
            found.append(ways)
        return found

    @cached_property
    def _edges(self) -> list[Edge]:
        return sorted({edge for ways in self._ways for edge in ways})

    @cached_property
    def _terms(self) -> list[list[Array]]:
        """Those of each distinct round, which are (point, row)."""
        found = []
        for own, ways in zip(self._distinct, self._ways, strict=True):
            amounts, moved = (
                (own.uses(self.counted), []) if self.counted else (own.amounts, own.moved)
            )
            by_slot = [each[:, slot] for each in amounts for slot in range(each.shape[1])]
            found.append([*by_slot, *moved, *(ways.get(e, np.zeros(1)) for e in self._edges)])
        return found


def _added(*arrays: Any) -> Array:
    from dxecon.decision.screening.kernel import added

    return added(*arrays)
