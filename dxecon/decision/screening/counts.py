"""What a programme does to some people: in each round, and over their lives."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from dxecon.decision.markov.linear_steps import Amounts, Column, LinearSteps, Moves, blocks
from dxecon.decision.markov.trace import OVERHEAD, Item
from dxecon.decision.pathways.sources import STEP, TEST
from dxecon.decision.people import People
from dxecon.decision.screening.following import TOTALS, TRACE, Following
from dxecon.decision.screening.history import Valued, steps_of
from dxecon.decision.screening.rounds import MEASURES
from dxecon.graph.expressions.blocks import side_by_side
from dxecon.graph.expressions.nodes import Expression, as_expression
from dxecon.graph.streams import Array

T = TypeVar("T")
SURFACED, UNDIAGNOSED, FOUND = "surfaced", "died undiagnosed", "found"
AVERTED = "deaths_averted"
Sums = dict[str, Array]  # each (row,)
_Stepper = Callable[[int, Array, Array], None]


def _sums() -> Sums:
    return defaultdict(lambda: np.zeros(1))


def _mean(values: Array) -> Array:
    """Over rows."""
    return values.sum(axis=-1) / values.shape[-1]


class _Followed(NamedTuple):
    """What following some people through the rounds gives."""

    rounds: dict[int, Sums]  # by cycle, as means over rows
    charged: dict[tuple[str, Item], Array]  # by stage: (undiscounted or discounted, row)
    moved: dict[int, Array]  # by cycle: (move, row)
    totals: Sums  # invitations and tests, over all rounds
    uses: Sums  # of each test, with each discounted as its cost is

    @property
    def size(self) -> int:
        arrays = (
            *self.charged.values(),
            *self.moved.values(),
            *self.totals.values(),
            *self.uses.values(),
        )
        return sum(each.size for each in arrays) + OVERHEAD * len(self.rounds) // 10


class _Summary(NamedTuple):
    """All that a report reads of `Counts`, found together so that each block is followed once."""

    rounds: dict[float, Sums]
    lifetime: Sums
    amounts: dict[tuple[str, Item], Array]

    @classmethod
    def joined(cls, blocks: Iterable[tuple[slice, "_Summary"]]) -> "_Summary":
        sizes, parts = _with_sizes(blocks)
        rounds, lifetime, amounts = zip(*parts, strict=True)
        means = {age: _pooled(sizes, [own[age] for own in rounds]) for age in rounds[0]}
        return cls(means, _side_by_side(sizes, lifetime), _side_by_side(sizes, amounts))


def _with_sizes(blocks: Iterable[tuple[slice, T]]) -> tuple[list[int], list[T]]:
    each = list(blocks)
    return [some.stop - some.start for some, _ in each], [part for _, part in each]


def _pooled(sizes: Sequence[int], means: Sequence[dict[T, Array]]) -> dict[T, Array]:
    """From the means over rows in blocks of these sizes."""
    return {name: np.average([own[name] for own in means], 0, sizes) for name in means[0]}


def _side_by_side(sizes: Sequence[int], parts: Sequence[dict[T, Array]]) -> dict[T, Array]:
    """The parts give up their arrays. One that lacks a key has none of that."""
    keys, none = dict.fromkeys(key for own in parts for key in own), np.zeros(1)
    return {key: side_by_side(sizes, [own.pop(key, none) for own in parts]) for key in keys}


@dataclass(frozen=True)
class Counts:
    label: str
    following: Following
    people: People
    start: Array  # the share of everyone who enter it in each true state: (state, row)

    def beside(self, block: Following) -> "Counts":
        """In one block of the draws."""
        return replace(
            self, following=self.following.beside(block), start=block.own_rows(self.start)
        )

    @cached_property
    def _from_blocks(self) -> _Summary | None:
        """None if the draws are few enough to go together."""

        def summary(block: Following) -> _Summary:
            own = self.beside(block)
            return _Summary(own.rounds, own.lifetime(), own.amounts())

        shelf, key = self.following.shelf, (_Summary, *self._key)
        if found := shelf.results.get(key):
            return found
        if found := self.following.in_blocks(summary, _Summary.joined):
            shelf.put(key, found, sum(x.size for own in found[1:] for x in own.values()))
        return found

    @cached_property
    def _key(self) -> tuple[Hashable, ...]:
        return *self.following.schedule.values(), self.start.shape, self.start.tobytes()

    @cached_property
    def _hidden(self) -> frozenset[str]:
        """The states of disease that has not been diagnosed."""
        return frozenset(self.people.diseased).difference(self.following.slots.diagnosed)

    @cached_property
    def counted_moves(self) -> list[Moves]:
        """The Markov moves that are counted. A case is counted by the stage at which it shows."""
        chain, known = self.following.trace.cohort.chain, self.following.slots.diagnosed
        pairs = [(s.name, move.to) for s in chain.states for move in s.moves if move.to != s.name]
        healthy = set(self.people.healthy).difference(known)
        of_the_healthy = {to for source, to in pairs if source in healthy}
        groups: dict[str, set[tuple[str, str]]] = {f"deaths.{state}": set() for state in chain.dead}
        for source, to in pairs:
            if to in chain.dead:
                groups[f"deaths.{to}"].add((source, to))
            if source in self._hidden:
                if to in known:
                    groups.setdefault(f"{SURFACED}.{source}", set()).add((source, to))
                elif to in chain.dead and to not in of_the_healthy:
                    groups.setdefault(UNDIAGNOSED, set()).add((source, to))
        return [Moves(name, frozenset(own)) for name, own in groups.items()]

    @cached_property
    def _columns(self) -> tuple[Column, ...]:
        layout, nodes = self.following.trace.layout, self.following.values.nodes[TRACE].args
        zero = {
            name
            for name, node in zip(layout.names, nodes, strict=True)
            if node.args[:1] == (as_expression(0),)
        }
        items = [Item("life_years", s.name) for s in layout.chain.states if s.alive]
        for state in layout.chain.states:
            written = [(move.to, move.cost, move.qalys) for move in state.moves]
            for name, cost, qalys in [(state.name, state.cost, state.utility), *written]:
                parts = layout.categories[cost].items() if cost else ()
                items += [Item("cost", name, key) for key, part in parts if part not in zero]
                items += [Item("qalys", name)] if qalys and qalys not in zero else []
        amounts = (
            Amounts(i.measure, how, i) for i in dict.fromkeys(items) for how in (False, True)
        )
        return (*amounts, *self.counted_moves)

    @cached_property
    def _history(self) -> Valued:
        return self.following.history(self._columns)

    @cached_property
    def _moves(self) -> Valued:
        """Any history carries people between rounds, and a run has already found this one."""
        return self.following.history(TOTALS)

    @cached_property
    def _followed(self) -> _Followed:
        shelf = self.following.shelf
        if (found := shelf.results.get(self._key)) is None:
            found = self._follow()
            shelf.put(self._key, found, found.size)
        return found

    def _follow(self) -> _Followed:
        following, invited = self.following, self.following.slots.invited
        rounds: dict[int, Sums] = defaultdict(_sums)
        charged: dict[tuple[str, Item], Array] = defaultdict(lambda: np.zeros((2, 1)))
        moved: dict[int, Array] = defaultdict(lambda: np.zeros((1, 1)))
        totals, uses = _sums(), _sums()
        for cycle, own, (people,) in following.rounds(self.start[None], self._moves):
            counts, everyone = rounds[cycle], people.sum(axis=0)
            factors = dict(zip(MEASURES, following.discount(cycle), strict=True))
            asked = invited.sum(axis=1) @ everyone
            counts["invited"] += _mean(asked)
            totals["invitations"] = totals["invitations"] + asked
            for source, reach, amounts, _ in own.charges:
                by_z = len(reach) > 1
                bearing = np.einsum("zir,zir->ir", people, reach) if by_z else everyone * reach[0]
                for (measure, category), amount in amounts.items():
                    key = source.stage, Item(measure, "", category)
                    both = np.outer([1, factors[measure]], (bearing * amount[0]).sum(axis=0))
                    charged[key] = charged[key] + both
                if source.kind == STEP:
                    continue
                by_state = _mean(bearing) @ invited
                for state, count in zip(self.people.states, by_state, strict=True):
                    counts[f"{state}.{source.name}"] += count
                if source.kind == TEST:
                    name, done = f"tests.{source.name}", bearing.sum(axis=0)
                    counts[name] += by_state.sum()
                    totals[name] = totals[name] + done
                    uses[source.name] = uses[source.name] + factors["cost"] * done
            if each := [count[0] for count in following.moved(own, people[None])]:
                moved[cycle] = moved[cycle] + np.stack(np.broadcast_arrays(*each))
        return _Followed(dict(rounds), dict(charged), dict(moved), dict(totals), dict(uses))

    @cached_property
    def _first_false_positives(self) -> dict[int, Array]:
        """By cycle."""
        following, found = self.following, dict[int, Array]()
        healthy = (
            following.slots.invited @ np.isin(self.people.states, self.people.healthy)[:, None]
        )
        clear = following.rounds(self.start[None], self._moves, healthy=healthy)
        for cycle, own, (people,) in clear:
            slots = np.flatnonzero(healthy)
            each = (np.einsum("zr,zr->r", people[:, at], own.positive[:, at]) for at in slots)
            found[cycle] = sum(each, found.get(cycle, np.zeros(1)))
        return found

    def first_false_positives(self) -> dict[float, Array]:
        """By age, as means over rows."""

        def pooled(blocks: Iterable[tuple[slice, dict[float, Array]]]) -> dict[float, Array]:
            return _pooled(*_with_sizes(blocks))

        found = self.following.in_blocks(
            lambda own: self.beside(own).first_false_positives(), pooled
        )
        if found is not None:
            return found
        age = self.following.calendar.age
        return {age(cycle): _mean(own[None]) for cycle, own in self._first_false_positives.items()}

    @cached_property
    def rounds(self) -> dict[float, Sums]:
        """By age: those invited, tests and actions by true state, and first false positives.

        Each is a mean over rows.
        """
        if self._from_blocks:
            return self._from_blocks.rounds
        firsts = self.first_false_positives()
        return {
            age: {**own, "first_false_positives": firsts[age]}
            for age, own in self.done_in_rounds.items()
        }

    @property
    def done_in_rounds(self) -> dict[float, Sums]:
        """`rounds` without the false positives, which take most of its time."""
        age = self.following.calendar.age
        return {age(cycle): own for cycle, own in self._followed.rounds.items()}

    @cached_property
    def _lifetime(self) -> tuple[dict[Column, Array], dict[Column, Array]]:
        """Each column in the natural history, and what the rounds' moves add to it."""
        natural = np.einsum("sr,scr->cr", self.start, self._history.at_start)
        gained = np.zeros((len(self._columns), 1))
        for cycle, moved in self._followed.moved.items():
            gained = gained + np.einsum("mr,mcr->cr", moved, self._history.gains[cycle])
        columns = self._columns
        return dict(zip(columns, natural, strict=True)), dict(zip(columns, gained, strict=True))

    @property
    def moves_anyone(self) -> bool:
        return any(moved.any() for moved in self._followed.moved.values())

    @property
    def ages(self) -> Array:
        """At the start of each cycle. With no `start_age`, they are the years from the start."""
        calendar, timing = self.following.calendar, self.following.trace.cohort.chain.timing
        start = self.following.values[timing["start_age"]].mean() if "start_age" in timing else 0
        return start + calendar.years * np.arange(calendar.cycles)

    def discounted_uses(self, test: str) -> Array:
        """How often a test is done in rounds, with each time discounted as its cost is."""
        return self._followed.uses.get(test, np.zeros(1))

    def amounts(self) -> dict[tuple[str, Item], Array]:
        """By stage, which is "" for the Markov model: (undiscounted or discounted, row)."""
        if self._from_blocks:
            return self._from_blocks.amounts
        natural, gained = self._lifetime
        items = dict.fromkeys(c.item for c in natural if isinstance(c, Amounts) and c.item)
        found = {}
        for item in items:
            kinds = [Amounts(item.measure, how, item) for how in (False, True)]
            found["", item] = np.stack([natural[kind] + gained[kind] for kind in kinds])
        return found | self._followed.charged

    def _moved_by_rounds(self, cycle: int) -> Sums:
        """Cases found, by stage, and deaths at a round."""
        slots, dead, counts = self.following.slots, self.following.trace.cohort.chain.dead, _sums()
        for move, count in zip(slots.moves, self._followed.moved.get(cycle, ()), strict=False):
            source, to = (slots.states[slot] for slot in move)
            if source in self._hidden and to not in self._hidden:
                counts[f"{FOUND}.{source}"] = counts[f"{FOUND}.{source}"] + count
            if to in dead:
                counts[f"deaths.{to}"] = counts[f"deaths.{to}"] + count
        return counts

    def lifetime(self) -> Sums:
        """The columns of the table of programmes."""
        if self._from_blocks:
            return self._from_blocks.lifetime
        (natural, gained), totals = self._lifetime, _sums()

        def add(name: str, count: Array) -> None:
            totals[name] = totals[name] + count

        totals |= self._followed.totals
        for first in self._first_false_positives.values():
            add("false_positives", first)
        for cycle in self._followed.moved:
            for name, count in self._moved_by_rounds(cycle).items():
                add(name, count)
                if name.startswith(FOUND):
                    add(FOUND, count)
                else:
                    add(name.replace("deaths", AVERTED, 1), -count)
        for column in self._columns:
            if isinstance(column, Amounts):
                if column.measure == "life_years" and not column.is_discounted:
                    add("life_years_gained", gained[column])
                continue
            if column.name != UNDIAGNOSED:
                add(column.name, natural[column] + gained[column])
            if column.name.startswith(SURFACED):
                add(SURFACED, natural[column] + gained[column])
            if column.name.startswith("deaths."):
                add(column.name.replace("deaths", AVERTED, 1), -gained[column])
        return totals | {"overdiagnosed": self._overdiagnosed()}

    def _overdiagnosed(self) -> Array:
        """Those found whose disease, left alone, would have ended unseen or outlasted the horizon.

        It is followed only while it lasts: one who is cured and falls ill again is a new case.
        """
        slots, diseased = self.following.slots, self._hidden
        is_found = [
            slots.states[source] in diseased and slots.states[to] not in diseased
            for source, to in slots.moves
        ]
        if not (any(is_found) and self._followed.moved):
            return np.zeros(1)
        cases = (own.pairs for own in self.counted_moves if not own.name.startswith("deaths."))
        shown = Moves("cases", frozenset().union(*cases))
        gains = self.following.history(
            (shown,), until=frozenset(slots.states).difference(diseased)
        ).gains
        # Finding someone gains minus their chance of becoming a case anyway.
        each = (moved * (1 + gains[cycle][:, 0]) for cycle, moved in self._followed.moved.items())
        return sum((own[is_found].sum(axis=0) for own in each), np.zeros(1))

    def stepper(self, steps: LinearSteps, found: Sums, *, with_rounds: bool) -> _Stepper:
        """A function that takes its people through each step in turn, and counts into `found`."""
        slots = self.following.slots
        now = np.eye(len(slots.states))[:, slots.first] @ self.start
        moved = dict(self._followed.moved) if with_rounds else {}
        arriving = np.equal.outer(np.arange(len(now)), steps.targets).astype(float)
        changes = np.array([np.eye(len(now))[to] - np.eye(len(now))[at] for at, to in slots.moves])

        def step(cycle: int, chances: Array, counted: Array) -> None:
            nonlocal now
            if cycle in moved:
                now = now + changes.T @ moved.pop(cycle)  # once, though a cycle has several steps
                for name, count in self._moved_by_rounds(cycle).items():
                    found[name][cycle] += count.mean()
            each = np.einsum("sr,scr->cr", now, counted).mean(axis=-1)
            for column, count in zip(self.counted_moves, each, strict=True):
                found[column.name][cycle] += count
            now = arriving @ (chances * now[steps.sources])

        return step


def by_cycle(every: Sequence[Counts]) -> list[dict[bool, Sums]]:
    """For each, with its rounds and without: cases and deaths in each cycle, as means over rows.

    Most of the work is the chances of each cycle, so all who share a history go through together.
    """
    found: list[dict[bool, Sums]] = [{} for _ in every]
    alike: dict[Expression, list[int]] = {}
    for at, counts in enumerate(every):
        alike.setdefault(counts.following.values.nodes[TRACE], []).append(at)
    for places in alike.values():
        for at, own in zip(places, _of_one_history([every[at] for at in places]), strict=True):
            found[at] = own
    return found


def _of_one_history(every: Sequence[Counts]) -> list[dict[bool, Sums]]:
    def pooled(blocks: Iterable[tuple[slice, list[dict[bool, Sums]]]]) -> list[dict[bool, Sums]]:
        sizes, parts = _with_sizes(blocks)
        return [
            {how: _pooled(sizes, [own[how] for own in each]) for how in each[0]}
            for each in zip(*parts, strict=True)
        ]

    first = max(every, key=lambda own: (own.following.draws, own.following.latent.count))
    if found := first.following.in_blocks(
        lambda block: _of_one_history([own.beside(block) for own in every]), pooled
    ):
        return found
    values, found, steppers = first.following.values, [{} for _ in every], []
    steps = steps_of(values.rows, values.nodes[TRACE])
    for (counts, own), with_rounds in product(zip(every, found, strict=True), (True, False)):
        own[with_rounds] = defaultdict(partial(np.zeros, steps.cycles))
        steppers.append(counts.stepper(steps, own[with_rounds], with_rounds=with_rounds))
    for block in blocks(steps, first.counted_moves, backwards=False) if first.counted_moves else ():
        for of_cycle, step in product(zip(*block, strict=True), steppers):
            step(*of_cycle)
    return found
