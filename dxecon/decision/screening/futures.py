"""Which rounds many schedules have, and which of them have the same rounds still to come.

A future is all that lies ahead of someone who is due on a track at a cycle. Schedules that differ
only before then have the same one, so it is valued once. No value of the model is read here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.screening.schedule import Rounds
from dxecon.graph.streams import Integers

Schedules = tuple[tuple[Rounds, ...], ...]  # for each track, its rounds in each schedule
# By the cycle of the next round on some track, or None if there is none: which futures from then.
Waits = list[tuple[int | None, Integers]]


class Step(NamedTuple):
    """The rounds of one cycle. Tracks are known by their place in the programme."""

    cycle: int
    waits: dict[int, Waits]  # by the track on which a round may leave people
    # By the track of a round, and then of the next: for each future, its place among those waits.
    futures: dict[int, dict[int, Integers]]
    last_read: list[tuple[int, int]]  # the cycle and track of futures that no earlier step reads


@dataclass(frozen=True, eq=False)
class Futures:
    """The distinct futures of some schedules."""

    steps: list[Step]  # from the last cycle to the first
    first: Waits  # from the start, for a round of the first track
    chosen: Integers  # for each schedule, its place among those
    due: NDArray[np.bool_]  # whether anyone can be: (track, cycle, schedule)

    @property
    def widest(self) -> int:
        """The most futures of one round."""
        own = (each for step in self.steps for each in step.futures.values())
        return max((len(places) for each in own for places in each.values()), default=1)

    @property
    def most_held(self) -> int:
        """The most futures whose worth is needed at once."""
        held: dict[tuple[int, int], int] = {}
        most = len(self.chosen)
        for cycle, _, futures, last_read in self.steps:
            held |= {(cycle, track): len(own[track]) for track, own in futures.items()}
            most = max(most, sum(held.values()))
            for key in last_read:
                del held[key]
        return most


@lru_cache(maxsize=16)  # every kind of person, and every bar of a tornado, has the same
def futures_of(schedules: Schedules, leads: tuple[tuple[int, ...], ...], cycles: int) -> Futures:
    """`leads` has, for each track, those on which its round may leave people, with its own."""
    timetable = _Timetable(schedules, cycles)
    due = timetable.due(leads)
    known = np.zeros(due.shape, np.int32)  # each schedule's future, among those of that round
    first_read: dict[tuple[int, int], int] = {}
    steps: list[Step] = []

    def waits_for(track: int, who: Integers, then: Integers, step: int) -> tuple[Waits, Integers]:
        count = due.shape[-1]
        pairs, places = np.unique(then * count + known[track, then, who], return_inverse=True)
        when, futures = np.divmod(pairs, count)
        distinct, starts = np.unique(when, return_index=True)
        waits: Waits = []
        for cycle, own in zip(distinct.tolist(), np.split(futures, starts[1:]), strict=True):
            waits.append((cycle if cycle < cycles else None, own))
            first_read[cycle, track] = step
        return waits, places

    for cycle in np.flatnonzero(due[:, :cycles].any(axis=(0, 2)))[::-1].tolist():
        tracks = np.flatnonzero(due[:, cycle].any(axis=1)).tolist()
        waits, places = {}, np.zeros(due[:, cycle].shape, np.int64)
        for onto in {onto for track in tracks for onto in leads[track]}:
            sources = [track for track in tracks if onto in leads[track]]
            who = np.flatnonzero(due[sources, cycle].any(axis=0))
            then = timetable.after(onto, cycle, who)
            waits[onto], places[onto, who] = waits_for(onto, who, then, len(steps))
        futures = {}
        for track in tracks:
            who = np.flatnonzero(due[track, cycle])
            own = {onto: places[onto, who] for onto in leads[track]}
            futures[track], known[track, cycle, who] = _distinct(own)
        steps.append(Step(cycle, waits, futures, []))
    first, chosen = waits_for(0, np.arange(due.shape[-1]), timetable.first, len(steps))
    for key, at in first_read.items():
        if key[0] < cycles and at < len(steps):
            steps[at].last_read.append(key)
    return Futures(steps, first, chosen, due[:, :cycles])


def _distinct(columns: Mapping[int, Integers]) -> tuple[dict[int, Integers], Integers]:
    """The distinct rows of these columns, and the place of each row among them."""
    places = np.zeros(1, np.int64)
    for column in columns.values():
        keys = places * (column.max() + 1) + column
        _, kept, places = np.unique(keys, return_index=True, return_inverse=True)
    return {name: column[kept] for name, column in columns.items()}, places


class _Timetable:
    """`Rounds`, for many schedules at once. The cycle `cycles` stands for no round."""

    def __init__(self, schedules: Schedules, cycles: int) -> None:
        self._cycles = cycles
        allowed = np.zeros((len(schedules), len(schedules[0]), cycles + 1), bool)
        for track, own in zip(allowed, schedules, strict=True):
            for row, rounds in zip(track, own, strict=True):
                row[rounds.indices] = True
        at = np.where(allowed, np.arange(cycles + 1, dtype=np.int32), cycles)
        self._next = np.minimum.accumulate(at[..., ::-1], axis=-1)[..., ::-1]
        self._every = np.array([[min(each.every, cycles) for each in own] for own in schedules])
        self.first = self._next[0, :, 0].astype(np.int64)

    def after(self, track: int, cycle: int, who: Integers) -> Integers:
        earliest = np.minimum(cycle + self._every[track, who], self._cycles)
        return self._next[track, who, earliest].astype(np.int64)

    def due(self, leads: tuple[tuple[int, ...], ...]) -> NDArray[np.bool_]:
        due = np.zeros(self._next.swapaxes(1, 2).shape, bool)
        due[0, self.first, np.arange(len(self.first))] = True
        for cycle in range(self._cycles):
            for track, onward in enumerate(leads):
                if (who := np.flatnonzero(due[track, cycle])).size:
                    for onto in onward:
                        due[onto, self.after(onto, cycle, who), who] = True
        return due
