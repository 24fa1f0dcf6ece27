"""What the rounds of many schedules are worth, found backwards from the last.

Someone who is due at a round is worth its amounts, plus what its moves gain, plus the worth of
their next round, carried back to this one. Worth is (future, measure, point of z, followed slot,
row).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon.decision.screening.following import TOTALS, Following, needs_persistence
from dxecon.decision.screening.futures import Futures, Schedules, Step, Waits, futures_of
from dxecon.decision.screening.history import Valued, some_rows
from dxecon.decision.screening.rounds import MEASURES, Round
from dxecon.graph.streams import Array

BLOCK = 100_000  # numbers handled at a time, so that they stay in the processor's cache
LEAST_ROWS = 64  # of a block, since numpy is slow on short rows
MOST_HELD = 20_000_000  # numbers: of rounds, and again of futures
ALL = slice(None)


def totals(following: Following, schedules: Schedules) -> Array:
    """Discounted, for one who starts in each true state: (schedule, state, measure, row)."""
    history = following.history(TOTALS, [rounds for own in schedules for rounds in own])
    if not schedules:
        return history.at_start[None]
    names = list(following.tracks)
    leads = tuple(tuple(map(names.index, track.leads)) for track in following.tracks.values())
    futures = futures_of(schedules, leads, following.calendar.cycles)
    _check_repeats(following, futures)
    if not futures.steps:
        return np.broadcast_to(history.at_start, (len(futures.chosen), *history.at_start.shape))
    people = following.one_of_each()
    held, are_all = _rounds(following, futures)
    shapes = [people.shape, history.at_start.shape, *(own.shape for own in held.values())]
    rows, size = max(shape[-1] for shape in shapes), len(MEASURES) * people[0, ..., 0].size
    # Rounds that are too many to hold are each worked out when needed, so for all rows at once.
    width = min(rows, max(LEAST_ROWS, BLOCK // (size * futures.widest))) if are_all else rows
    if (count := len(futures.chosen)) > 1 and futures.most_held * size * width > MOST_HELD:
        halves = (slice(count // 2), slice(count // 2, None))
        parts = [totals(following, tuple(own[half] for own in schedules)) for half in halves]
        return _joined(parts)

    def round_at(track: int, cycle: int) -> Round:
        return held.get((track, cycle)) or following.round_at(track, cycle)

    blocks = [slice(at, at + width) for at in range(0, rows, width)] if width < rows else [ALL]
    found = [
        _Block(following, history.in_rows(block), round_at, block).totals(futures, people)
        for block in blocks
    ]
    return np.concatenate(found, axis=-1)


def _check_repeats(following: Following, futures: Futures) -> None:
    tests = [[following.tests[name] for name in track.tests] for track in following.tracks.values()]
    for test in (test for own in tests for test in own if not test.persistence):
        tracks = [any(t.kin == test.kin and not t.persistence for t in own) for own in tests]
        if futures.due[tracks].any(axis=0).sum(axis=0).max() > 1:
            raise needs_persistence(test)


def _rounds(following: Following, futures: Futures) -> tuple[dict[tuple[int, int], Round], bool]:
    """By track and cycle, as many as can be held; and whether those are all."""
    held, sizes = {}, {}
    for step in reversed(futures.steps):
        for track in step.futures:
            own = held[track, step.cycle] = following.round_at(track, step.cycle)
            sizes[id(own)] = own.size
            if len(sizes) > len(following.tracks) and sum(sizes.values()) > MOST_HELD:
                return held, False
    return held, True


def _joined(parts: list[Array]) -> Array:
    """End to end along the first axis, and broadcast along the others."""
    if len(parts) == 1:
        return parts[0]
    shape = np.broadcast_shapes(*{part.shape[1:] for part in parts})
    whole, at = np.empty((sum(map(len, parts)), *shape)), 0
    for part in parts:
        whole[at : (at := at + len(part))] = part
    return whole


@dataclass
class _Block:
    """The work for some of the rows."""

    following: Following
    history: Valued
    round_at: Callable[[int, int], Round]
    rows: slice

    def __post_init__(self) -> None:
        self._worth: dict[tuple[int, int], Array] = {}  # by cycle and track
        self._tracks = {name: at for at, name in enumerate(self.following.tracks)}

    def totals(self, futures: Futures, people: Array) -> Array:
        for step in futures.steps:
            later = {onto: self._carried(step.cycle, onto, w) for onto, w in step.waits.items()}
            for key in step.last_read:
                del self._worth[key]
            for track in step.futures:
                self._worth[step.cycle, track] = self._of_round(step, track, later)
        worth = self._carried(0, 0, futures.first)
        added = np.einsum("pzir,fmzir->fpmr", some_rows(people, self.rows), worth)
        return self.history.at_start + added[futures.chosen]

    def _carried(self, cycle: int, track: int, waits: Waits) -> Array:
        """What the next round on a track, and all after it, are worth at this cycle."""
        parts = []
        for then, futures in waits:
            if then is None:
                parts.append(np.zeros((1, len(MEASURES), 1, len(self.following.slots.followed), 1)))
                continue
            worth = _chosen(self._worth[then, track], futures)
            parts.append(_back(self.history.between(cycle, then), worth) if then > cycle else worth)
        return _joined(parts)

    def _of_round(self, step: Step, track: int, later: dict[int, Array]) -> Array:
        own, slots = self.round_at(track, step.cycle), self.following.slots
        onward = {onto: _chosen(later[onto], at) for onto, at in step.futures[track].items()}
        gains, (staying, moving) = self.history.gains[step.cycle], own.routes()
        shape = np.broadcast_shapes(
            some_rows(np.broadcast_to(0.0, own.shape), self.rows).shape,
            gains.shape[-1:],
            *(each.shape for each in onward.values()),
        )
        now = np.empty(shape[1:])
        discount = self.following.discount(step.cycle)[:, None, None, None]
        np.multiply(some_rows(own.amounts, self.rows), discount, out=now)
        for (source, _), chance, gain in zip(slots.moves, own.moved, gains, strict=True):
            now[:, :, slots.followed.index(source)] += some_rows(chance, self.rows) * gain[:, None]
        worth = now
        for name, chances in staying.items():
            part = np.empty(shape)
            np.multiply(some_rows(chances, self.rows), onward[self._tracks[name]], out=part)
            worth = np.add(part, worth, out=part)
        for (name, source, target), chance in moving.items():
            arrived = onward[self._tracks[name]][..., target, :]
            worth[..., source, :] += some_rows(chance, self.rows) * arrived
        return worth


def _chosen(worth: Array, futures: Array) -> Array:
    """With no copy, if they are all of them in order."""
    is_all = len(futures) == len(worth) and (futures[1:] > futures[:-1]).all()
    return worth if is_all else worth[futures]


def _back(moves: Array, worth: Array) -> Array:
    """The worth of each slot before these moves, which are (to, from, row)."""
    if moves.shape[-1] == 1 and worth.shape[-1] > 1:
        return moves[..., 0].T @ worth  # several times faster
    return np.einsum("jir,fmzjr->fmzir", moves, worth)
