"""People through a programme, from one round to the next.

They are held as (start, point of z, followed slot, row), in a group for each track and each cycle
at which a round is due. Nothing is simulated.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from dxecon.decision.markov import starts as markov
from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.markov.cohorts import Trace
from dxecon.decision.markov.linear_steps import Amounts, Column
from dxecon.decision.screening.futures import Schedules
from dxecon.decision.screening.history import History, Slots, Valued, some_rows
from dxecon.decision.screening.persistence import Latent
from dxecon.decision.screening.rounds import MEASURES, Round, Routes, Track
from dxecon.decision.screening.schedule import OFF_THE_GRID, Calendar, Rounds, one_number
from dxecon.decision.testing.tests import Test
from dxecon.graph.expressions.blocks import in_turn, resting_on
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import apply
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.expressions.shelves import Shelf
from dxecon.graph.expressions.substitution import bound
from dxecon.graph.streams import Array

T = TypeVar("T")
R = TypeVar("R")
# The arguments of a programme's node that are not values of the model.
TRACE, LATENT, TILT = "its trace", "its persistence", "what earlier results say of z"
TOTALS = tuple(Amounts(measure, is_discounted=True) for measure in MEASURES)
MAX_PEOPLE = 50_000_000  # numbers in one group
# Points of z, times followed slots, times draws. A round holds some fifteen times as many numbers.
MOST_AT_ONCE, IN_A_BLOCK = 1_000_000, 400_000


@dataclass(frozen=True)
class Following:
    """A programme under one set of values. Each track's round is named after it in `values`."""

    tracks: Mapping[str, Track]
    tests: Mapping[str, Test]
    slots: Slots
    values: Arguments
    block: tuple[Rows, slice] | None = None  # if it has only some of a run's draws: which

    @cached_property
    def trace(self) -> Trace:
        kind = self.values.nodes[TRACE].kind
        assert isinstance(kind, Trace)
        return kind

    @property
    def draws(self) -> int:
        """1 if nothing in it is uncertain."""
        return self.values.draws_of(self.values.nodes)

    @property
    def latent(self) -> Latent:
        return self.values.rows[self.values.nodes[LATENT]]

    @cached_property
    def calendar(self) -> Calendar:
        chain = self.trace.cohort.chain
        cycles, years, *age = (one_number(self.values, name) for name in self._timing)
        return Calendar(chain, round(cycles), years, age[0] if age else 0)

    @property
    def _timing(self) -> list[str]:
        """With no round, the age at the start may be uncertain."""
        return list(self.trace.cohort.chain.timing.values())[: 3 if self.tracks else 2]

    @cached_property
    def schedule(self) -> dict[str, Rounds]:
        return {
            n: track.timing.cycles(self.values, self.calendar) for n, track in self.tracks.items()
        }

    @property
    def schedules(self) -> Schedules:
        """Its own, as the only one of some."""
        return tuple((rounds,) for rounds in self.schedule.values())

    @property
    def first_track(self) -> str:
        """That on which everyone starts."""
        return next(iter(self.tracks))

    @cached_property
    def due_cycles(self) -> dict[str, set[int]]:
        """For each track that has any, the cycles at which someone may be due, from 0."""
        due: dict[str, set[int]] = {}
        waiting = [(self.first_track, self.schedule[self.first_track].first())]
        while waiting:
            track, cycle = waiting.pop()
            if cycle is not None and cycle not in due.setdefault(track, set()):
                due[track].add(cycle)
                waiting += [(to, self.schedule[to].after(cycle)) for to in self.tracks[track].leads]
        return due

    @cached_property
    def shelf(self) -> Shelf:
        """For its results under any schedule. Reports ask for many of them more than once."""
        names = (TRACE, LATENT, TILT, *self.tracks, *self._timing)
        return self.values.rows.shelf([self.values.nodes[name] for name in names])

    def history(
        self,
        columns: tuple[Column, ...],
        rounds: Iterable[Rounds] = (),
        *,
        until: frozenset[str] = frozenset(),
    ) -> Valued:
        """Valued at each whole year, so that schedules share it, and more often only if need be.

        It serves these `rounds`, or else its own schedule. It counts `until` one of those states.
        """
        a_year = 1 / self.calendar.years
        strides = {own.stride for own in rounds or self.schedule.values()}
        stride = math.gcd(
            *strides, round(a_year) if abs(a_year - round(a_year)) < OFF_THE_GRID else 1
        )
        kind = History(self.slots, columns, stride or 1, until)
        if self.block is None:
            return kind.kept(self.values.rows, self.values.nodes[TRACE]).whole
        if kind not in self._histories:
            rows, some = self.block
            self._histories[kind] = kind.kept(rows, self.values.nodes[TRACE]).in_rows(some)
        return self._histories[kind]

    @cached_property
    def _histories(self) -> dict[History, Valued]:
        return {}

    def in_blocks(
        self, method: Callable[["Following"], T], collect: Callable[[Iterable[tuple[slice, T]]], R]
    ) -> R | None:
        """What a method gives in blocks of draws, which keep memory flat; or None if few."""
        size = self.latent.count * len(self.slots.followed)
        if self.block or (self.draws <= markov.MOST_DRAWS and self.draws * size <= MOST_AT_ONCE):
            return None
        nodes, whole = self.values.nodes, self.values.rows

        def of_block(rows: Rows, some: slice) -> T:
            return method(replace(self, values=Arguments(nodes, rows), block=(whole, some)))

        large = {nodes[TRACE], *resting_on(nodes[LATENT], nodes.values())}
        most = markov.MOST_DRAWS
        while most > 1 and most * size > IN_A_BLOCK:
            most //= 2  # so that blocks seldom straddle those of the natural history
        return in_turn(of_block, self.values, most, large, collect)

    def by_row(self, method: Callable[["Following"], Array]) -> Array:
        """What a method gives, from `in_blocks` if the draws are many."""

        def side_by_side(parts: Iterable[tuple[slice, Array]]) -> Array | None:
            whole = None
            for some, part in parts:
                whole = np.empty((*part.shape[:-1], self.draws)) if whole is None else whole
                whole[..., some] = part
            return whole

        found = self.in_blocks(method, side_by_side)
        return method(self) if found is None else found

    def beside(self, other: "Following") -> "Following":
        """In the same block of draws as another of its run."""
        values = Arguments(self.values.nodes, other.values.rows)
        return replace(self, values=values, block=other.block)

    def own_rows(self, values: Array) -> Array:
        """Of values that have all the run's draws."""
        return some_rows(values, self.block[1]) if self.block else values

    def shortened(self, cycles: int) -> "Following":
        """Over its first cycles alone."""
        nodes, horizon = dict(self.values.nodes), self._timing[0]
        nodes[TRACE] = self.trace.shortened(cycles, *nodes[TRACE].args)
        nodes[horizon] = apply("min", nodes[horizon], cycles)
        return replace(self, values=Arguments(nodes, self.values.rows.quietly()))

    def discount(self, cycle: int) -> Array:
        """The factor for each of MEASURES, at the start of a cycle."""
        return self._growth ** -(cycle * self.calendar.years)

    @cached_property
    def _growth(self) -> Array:
        return 1 + np.array([self.trace.cohort.rates[measure] for measure in MEASURES])

    def totals(self) -> Array:
        """Discounted, for one person who starts in each true state: (state, measure, row)."""
        history = self.history(TOTALS)
        totals = history.at_start
        for cycle, own, people in self.rounds(np.eye(len(self.slots.first))[..., None], history):
            charged = np.einsum("pzir,mzir->pmr", people, own.amounts)
            totals = totals + charged * self.discount(cycle)[:, None]
            for moved, gain in zip(self.moved(own, people), history.gains[cycle], strict=True):
                totals = totals + moved[:, None] * gain
        return totals

    def moved(self, own: Round, people: Array) -> Iterator[Array]:
        """How many a round takes along each of the slots' moves: (start, row)."""
        for (source, _), chance in zip(self.slots.moves, own.moved, strict=True):
            yield np.einsum("pzr,zr->pr", people[:, :, self.slots.followed.index(source)], chance)

    def rounds(
        self, starts: Array, history: Valued, *, healthy: Array | None = None
    ) -> Iterator[tuple[int, Round, Array]]:
        """Each round in turn, with its cycle and the people who are due.

        `starts` is (start, true state, row). `healthy` drops people after a false positive.
        """
        if self.tracks and (first := self.schedule[self.first_track].first()) is not None:
            due = {(first, self.first_track): self.arriving(starts, history, alike=self._ignores_z)}
            yield from self.rounds_until(None, due, history, healthy=healthy)

    @cached_property
    def _ignores_z(self) -> bool:
        """Whether every round is known to be the same at each point, as if nobody attends."""
        nodes = [self.values.nodes[track] for track in self.tracks]
        is_steady = all(node.axes.isdisjoint(CLOCKS) for node in nodes)
        return is_steady and all(self.values.rows[node].shape[0] == 1 for node in nodes)

    def arriving(self, starts: Array, history: Valued, *, alike: bool = False) -> Array:
        """Those who start so, at the first round. If `alike`, all points of z are taken as one."""
        people, first = self._at_the_start(starts, alike), self.schedule[self.first_track].first()
        return carried(history.between(0, first), people) if first else people

    def rounds_until(
        self,
        end: int | None,
        due: dict[tuple[int, str], Array],
        history: Valued,
        *,
        healthy: Array | None = None,
    ) -> Iterator[tuple[int, Round, Array]]:
        """`rounds` before a cycle, of people by when and where they are due. `due` is kept so."""
        met: dict[str, int] = {}
        while due and (end is None or min(due)[0] < end):
            cycle, leaving = min(due)[0], dict[str, Array]()
            for track in sorted(track for when, track in due if when == cycle):
                people, own = due.pop((cycle, track)), self._round(track, cycle)
                self._check_repeats(self.tracks[track], cycle, met)
                yield cycle, own, people
                for name, onward in _routed(people, own.routes(healthy=healthy)):
                    leaving[name] = leaving[name] + onward if name in leaving else onward
            for name, onward in leaving.items():
                if (then := self.schedule[name].after(cycle)) is not None:
                    later = carried(history.between(cycle, then), onward)
                    due[then, name] = due[then, name] + later if (then, name) in due else later

    def one_of_each(self, *, alike: bool = False) -> Array:
        """People at the start, of whom there is one in each true state."""
        return self._at_the_start(np.eye(len(self.slots.first))[..., None], alike)

    def round_at(self, track: int, cycle: int) -> Round:
        """That of a track, by its place among them."""
        return self._round(list(self.tracks)[track], cycle)

    def _at_the_start(self, starts: Array, alike: bool) -> Array:
        weights = self.latent.weights * self.values[TILT]
        weights = weights.sum(axis=0, keepdims=True) if alike else weights
        places = np.equal.outer(self.slots.followed, self.slots.first).astype(float)
        self.trace.cohort.chain.place.limit(
            MAX_PEOPLE,
            (len(starts) * len(places), "pairs of states"),
            (len(weights), "points for persistence"),
            (self.draws, "draws"),
        )
        return (places @ starts)[:, None] * (weights if weights.shape[1] == 1 else places @ weights)

    def _round(self, track: str, cycle: int) -> Round:
        return self.values.rows[bound(self.values.nodes[track], self.calendar.clocks(cycle))]

    def _check_repeats(self, track: Track, cycle: int, met: dict[str, int]) -> None:
        for test in (self.tests[name] for name in track.tests):
            if not test.persistence and met.setdefault(test.kin, cycle) != cycle:
                raise needs_persistence(test)


def needs_persistence(test: Test) -> Exception:
    return test.place.error(
        f"a person can have {test.name} more than once, so it needs `persistence`: the latent "
        "correlation between one person's results. With 0 the rounds are independent, so each "
        "finds as large a share of those missed as the first did, which flatters screening. Above "
        "0, later rounds find less, and false positives fall on the same people."
    )


def _routed(people: Array, routes: Routes) -> Iterator[tuple[str, Array]]:
    """Those whom a round leaves on each track."""
    for name, chances in routes.staying.items():
        onward = people * chances
        for (onto, source, target), chance in routes.moving.items():
            if onto == name:
                onward[:, :, target] += people[:, :, source] * chance
        yield name, onward


def carried(moves: Array, people: Array) -> Array:
    """People after these moves, which are (to, from, row)."""
    if moves.shape[-1] > 1:
        return np.einsum("ijr,...jr->...ir", moves, people)
    # As products of matrices, which are several times faster.
    if people.shape[-1] > 1:
        return moves[..., 0] @ people
    return (people[..., 0] @ moves[..., 0].T)[..., None]
