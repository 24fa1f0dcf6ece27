"""A programme whose first track may have a round, or none, at each of some ages.

People are one vector, by track, the cycle at which they are due, state, point of z and row. All
that happens between two of those ages is linear in it, whatever was chosen before.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dxecon.decision.screening.following import TOTALS, Following
from dxecon.decision.screening.history import Valued
from dxecon.decision.screening.rounds import MEASURES
from dxecon.graph.streams import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Due = tuple[int, str]  # the cycle of some people's next round, and their track


class Choice(NamedTuple):
    """A round at one age, or none, and all that follows up to the next of the ages."""

    moves: "csr_array"  # to the people at the next age, from those at this one
    amounts: Array  # what each adds to the discounted totals: (measure, people)


class Choices(NamedTuple):
    start: Array  # the people at the first age
    by_age: list[tuple[Choice, Choice]]  # with no round, and with one


def choices(entries: Sequence["Entering"]) -> Choices:
    """Those of several kinds of people, who all have the same schedule."""
    from scipy.sparse import block_diag

    def together(own: Sequence[Choice]) -> Choice:
        moves = block_diag([each.moves for each in own], format="csr")
        return Choice(moves, np.hstack([each.amounts for each in own]))

    by_age = []
    for pairs in zip(*(entry.by_age() for entry in entries), strict=True):
        without, with_round = zip(*pairs, strict=True)
        by_age.append((together(without), together(with_round)))
    return Choices(np.concatenate([entry.start.ravel() for entry in entries]), by_age)


@dataclass(frozen=True)
class Entering:
    """People of one kind who enter a programme, whose first track lists every one of `ages`."""

    following: Following
    shares: Array  # of everyone: (true state, row)
    ages: Sequence[float]
    rows: int

    @cached_property
    def _history(self) -> Valued:
        return self.following.history(TOTALS)

    @cached_property
    def _cycles(self) -> list[int]:
        calendar = self.following.calendar
        return [round((age - calendar.start_age) / calendar.years) for age in self.ages]

    @cached_property
    def start(self) -> Array:
        """(point of z, followed slot, row), scaled so that a sum is a mean over rows."""
        (people,) = self.following.arriving(self.shares[None], self._history)
        return np.broadcast_to(people, (*people.shape[:-1], self.rows)) / self.rows

    def by_age(self) -> Iterator[tuple[Choice, Choice]]:
        from scipy.sparse import eye_array

        schedule = self.following.schedule[self.following.first_track]
        groups: list[Due] = [(schedule.first() or 0, self.following.first_track)]
        for cycle in self._cycles:
            if cycle not in schedule.allowed:  # these people start later, or end sooner
                size = self.start.size * len(groups)
                yield (Choice(eye_array(size, format="csr"), np.zeros((len(MEASURES), size))),) * 2
                continue
            until = schedule.after(cycle)
            with_round = [self._followed(group, until) for group in groups]
            without = [
                self._waiting(cycle, until)
                if group == (cycle, self.following.first_track)
                else found
                for group, found in zip(groups, with_round, strict=True)
            ]
            groups = sorted({group for due, _ in (*without, *with_round) for group in due})
            yield self._choice(without, groups), self._choice(with_round, groups)

    @cached_property
    def _one_in_each_slot(self) -> Array:
        return np.eye(self.start.shape[1])[:, None, :, None]

    def _waiting(self, cycle: int, until: int | None) -> tuple[dict[Due, Array], Array]:
        nothing = np.zeros((len(MEASURES), *self.start.shape))
        if until is None:
            return {}, nothing
        return {
            (until, self.following.first_track): self._history.between(cycle, until).swapaxes(0, 1)[
                :, None
            ]
        }, nothing

    def _followed(self, group: Due, until: int | None) -> tuple[dict[Due, Array], Array]:
        """Where one from each slot is by `until`, and what they add: (measure, z, slot, row)."""
        following, history = self.following, self._history
        due, amounts = {group: self._one_in_each_slot}, np.zeros((len(MEASURES), *self.start.shape))
        for cycle, own, people in following.rounds_until(until, due, history):
            worth = own.amounts * following.discount(cycle)[:, None, None, None]
            moves = zip(following.slots.moves, own.moved, history.gains[cycle], strict=True)
            for (source, _), chance, gain in moves:
                in_slot = np.equal(following.slots.followed, source)[:, None]
                worth = worth + (gain[:, None] * chance)[:, :, None] * in_slot
            amounts += np.einsum("pzir,mzir->mzpr", people, worth)
        return due, amounts

    def _choice(self, found: Sequence[tuple[dict[Due, Array], Array]], groups: list[Due]) -> Choice:
        from scipy.sparse import csr_array

        size, slots = self.start.size, self.start.shape[1]
        places = np.arange(size).reshape(self.start.shape)
        shape = (slots, *self.start.shape)
        sources = np.broadcast_to(places.swapaxes(0, 1)[:, :, None], shape)
        targets = np.broadcast_to(places, shape)
        moves = csr_array((size * len(groups), size * len(found)))
        for at, (due, _) in enumerate(found):
            for group, people in due.items():
                chances = np.broadcast_to(people, shape)
                some = chances > 0
                cells = (targets[some] + size * groups.index(group), sources[some] + size * at)
                moves = moves + csr_array((chances[some], cells), moves.shape)
        amounts = [own.reshape(len(MEASURES), size) for _, own in found]
        return Choice(moves, np.hstack([np.zeros((len(MEASURES), 0)), *amounts]))
