"""What the rounds of many schedules are worth, found backwards from the last.

Someone who is due at a round is worth its amounts, plus what its moves gain, plus the worth of
their next round, carried back to this one. Worth is (future, measure, point of z, followed slot,
row).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dxecon.decision.screening.following import TOTALS, Following, carried, needs_persistence
from dxecon.decision.screening.futures import Futures, Schedules, Step, Waits, futures_of
from dxecon.decision.screening.history import Slots, Valued, some_rows
from dxecon.decision.screening.rounds import MEASURES, Round, Routes
from dxecon.decision.screening.stages import Staged
from dxecon.graph.streams import Array, Integers
from dxecon.parallel import spread

BLOCK = 150_000  # numbers handled at a time, so that they stay in the processor's cache
LEAST_ROWS = 64  # of a block, since numpy is slow on short rows
MOST_HELD = 20_000_000  # numbers: of rounds, and again of futures
MOST_PLANNED = 5_000_000  # schedules, times tracks, times cycles
FEW_POINTS = 2_000  # of z, times draws
LEAST_COMPILED = 32, 5_000  # points of z, and those times draws, that pay for loading numba
ALL = slice(None)


def totals(following: Following, schedules: Schedules) -> Array:
    """Discounted, for one who starts in each true state: (schedule, state, measure, row)."""
    if not schedules:
        return following.by_row(Following.totals)[None]
    kept = following.shelf.results
    if all(own in kept for own in zip(*schedules, strict=True)):
        return _joined([kept[own][None] for own in zip(*schedules, strict=True)])
    # Going backwards takes longer to set up, and then has much less to do for each point and row.
    if following.draws * following.latent.count < FEW_POINTS and schedules == following.schedules:
        found = following.totals()[None]
    else:
        found = following.by_row(partial(_backwards, schedules=schedules))
    if found.shape[-1] > 1:
        for own, result in zip(zip(*schedules, strict=True), found, strict=True):
            following.shelf.put(own, result.copy(), result.size)
    return found


def uses(following: Following, start: Array, counted: Sequence[str]) -> Array:
    """How often people who `start` so have these tests and actions: (name, row)."""
    key = following.schedules, start.shape, start.tobytes(), *counted
    if (found := following.shelf.results.get(key)) is None:
        found = following.by_row(lambda own: _uses(own, own.own_rows(start), counted))
        following.shelf.put(key, found, found.size + start.size)
    return found


def _uses(following: Following, start: Array, counted: Sequence[str]) -> Array:
    futures, found = _futures(following, following.schedules), np.zeros((len(counted), 1))
    held, are_all = _rounds(following, futures)
    charges = (charge for own in held.values() for charge in own.charges)
    if are_all and not any(c.source.name in counted and c.reach.any() for c in charges):
        return found
    history = following.history(TOTALS)
    if are_all and _vary_with_z(held) and _is_large(following):
        (by_state,) = Staged(following, history, futures, held, counted).added()
        return np.einsum("sr,snr->nr", start, by_state)
    for _, own, (people,) in following.rounds(start[None], history):
        found = found + np.einsum("zir,nzir->nr", people, own.uses(counted))
    return found


def _is_large(following: Following) -> bool:
    points, (least, with_draws) = following.latent.count, LEAST_COMPILED
    return points >= least and points * following.draws >= with_draws


def _vary_with_z(rounds: Mapping[tuple[int, int], Round]) -> bool:
    """As they do not for those who never attend."""
    return any(own.shape[0] > 1 for own in rounds.values())


def _futures(following: Following, schedules: Schedules) -> Futures:
    names = list(following.tracks)
    leads = tuple(tuple(map(names.index, track.leads)) for track in following.tracks.values())
    futures = futures_of(schedules, leads, following.calendar.cycles)
    _check_repeats(following, futures)
    return futures


def _in_halves(following: Following, schedules: Schedules) -> Array:
    middle = len(schedules[0]) // 2
    halves = (
        tuple(own[half] for own in schedules) for half in (slice(middle), slice(middle, None))
    )
    return _joined([_backwards(following, half) for half in halves])


def _backwards(following: Following, schedules: Schedules) -> Array:
    count = len(schedules[0])
    if count > 1 and count * len(schedules) * following.calendar.cycles > MOST_PLANNED:
        return _in_halves(following, schedules)
    history = following.history(TOTALS, [rounds for own in schedules for rounds in own])
    futures = _futures(following, schedules)
    if not futures.steps:
        return np.broadcast_to(history.at_start, (count, *history.at_start.shape))
    held, are_all = _rounds(following, futures)
    if are_all and _vary_with_z(held) and _is_large(following):
        found = Staged(following, history, futures, held).added()
        return np.add(found, history.at_start, out=found)
    people = following.one_of_each(alike=are_all and not _vary_with_z(held))
    shapes = [people.shape, history.at_start.shape, *(own.shape for own in held.values())]
    rows, size = max(shape[-1] for shape in shapes), len(MEASURES) * people[0, ..., 0].size
    # Rounds that are too many to hold are each worked out when needed, so for all rows at once.
    width = min(rows, max(LEAST_ROWS, BLOCK // (size * futures.widest))) if are_all else rows
    if count > 1 and futures.most_held * size * width > MOST_HELD:
        return _in_halves(following, schedules)

    discounts = {step.cycle: following.discount(step.cycle) for step in futures.steps}
    block = partial(_Block, following.slots, list(following.tracks), discounts)
    if width == rows:
        return block(history, _in_turn(following, held)).totals(futures, people)

    def job(some: slice) -> Callable[[], Array]:
        """It holds numbers alone, and nothing of the model."""
        distinct = {id(own): own for own in held.values()}
        parts = {key: _Part.of(own, some) for key, own in distinct.items()}
        rounds = {key: parts[id(own)] for key, own in held.items()}
        own = block(history.in_rows(some), rounds.__getitem__)
        return partial(own.totals, futures, some_rows(people, some))

    blocks = [slice(at, at + width) for at in range(0, rows, width)]
    found = np.empty((count, *history.at_start.shape[:-1], rows))
    for some, part in zip(blocks, spread(map(job, blocks), len(blocks)), strict=True):
        found[..., some] = part
    return found


def _in_turn(
    following: Following, held: Mapping[tuple[int, int], Round]
) -> Callable[[tuple[int, int]], "_Part"]:
    """Each round in all its rows, by track and cycle. A track's last is kept for the next cycle."""
    last: dict[int, tuple[Round, _Part]] = {}

    def part_at(key: tuple[int, int]) -> _Part:
        own, track = held.get(key) or following.round_at(*key), key[0]
        if track not in last or last[track][0] is not own:
            last[track] = own, _Part.of(own, ALL)
        return last[track][1]

    return part_at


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

    slots: Slots
    tracks: list[str]
    discounts: Mapping[int, Array]  # by cycle
    history: Valued
    round_at: Callable[[tuple[int, int]], "_Part"]  # by track and cycle

    def __post_init__(self) -> None:
        self._worth: dict[tuple[int, int], Array] = {}  # by cycle and track
        self._tracks = {name: at for at, name in enumerate(self.tracks)}

    def totals(self, futures: Futures, people: Array) -> Array:
        for step in futures.steps:
            later = {onto: self._carried(step.cycle, onto, w) for onto, w in step.waits.items()}
            for key in step.last_read:
                del self._worth[key]
            for track in step.futures:
                self._worth[step.cycle, track] = self._of_round(step, track, later)
        worth = self._carried(0, 0, futures.first)
        added = np.einsum("pzir,fmzir->fpmr", people, worth)
        self._worth.clear()
        return self.history.at_start + added[futures.chosen]

    def _carried(self, cycle: int, track: int, waits: Waits) -> Array:
        """What the next round on a track, and all after it, are worth at this cycle."""
        parts = []
        for then, futures in waits:
            if then is None:
                parts.append(np.zeros((1, len(MEASURES), 1, len(self.slots.followed), 1)))
                continue
            worth = _chosen(self._worth[then, track], futures)
            if then > cycle:
                worth = carried(self.history.between(cycle, then).swapaxes(0, 1), worth)
            parts.append(worth)
        return _joined(parts)

    def _of_round(self, step: Step, track: int, later: dict[int, Array]) -> Array:
        own, slots = self.round_at((track, step.cycle)), self.slots
        onward = {onto: _chosen(later[onto], at) for onto, at in step.futures[track].items()}
        gains = self.history.gains[step.cycle]
        shapes = {own.shape, gains.shape[-1:], *(each.shape for each in onward.values())}
        worth = np.empty((shape := np.broadcast_shapes(*shapes))[1:])
        np.multiply(own.amounts, self.discounts[step.cycle][:, None, None, None], out=worth)
        for (source, _), chance, gain in zip(slots.moves, own.moved, gains, strict=True):
            worth[:, :, slots.followed.index(source)] += chance * gain[:, None]
        for name, chances in own.routes.staying.items():
            part = np.multiply(chances, onward[self._tracks[name]], out=np.empty(shape))
            worth = np.add(part, worth, out=part)
        for (name, source, target), chance in own.routes.moving.items():
            worth[..., source, :] += chance * onward[self._tracks[name]][..., target, :]
        return worth


class _Part(NamedTuple):
    """A round, in some of the rows."""

    shape: tuple[int, ...]
    amounts: Array
    moved: list[Array]
    routes: Routes

    @classmethod
    def of(cls, own: Round, rows: slice) -> "_Part":
        """Copied, as numpy is much quicker on arrays with no gaps."""

        def part(values: Array) -> Array:
            return np.ascontiguousarray(some_rows(values, rows))

        staying, moving = own.routes()
        return cls(
            some_rows(np.broadcast_to(0.0, own.shape), rows).shape,
            part(own.amounts),
            [part(chance) for chance in own.moved],
            Routes(
                {k: part(x) for k, x in staying.items()}, {k: part(x) for k, x in moving.items()}
            ),
        )


def _chosen(worth: Array, futures: Integers) -> Array:
    """With no copy, if they are all of them in order."""
    is_all = len(futures) == len(worth) and (futures[1:] > futures[:-1]).all()
    return worth if is_all else worth[futures]
