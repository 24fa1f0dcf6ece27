"""The best set of ages for each number of rounds, by dynamic programming with dominance.

A partial schedule has gained g, and leaves the people x. Whatever ages follow, they add a'x, and
each element of a lies within `middle` plus or minus `radius`: the best and worst that can be done
for a person of whom everything is known. So no continuation puts schedule p ahead of q by more than

    lead(p, q) = g_p - g_q + middle'(x_p - x_q) + radius'|x_p - x_q|.

Schedules that have as many rounds, and the same last one, leave much the same people. Of those,
each whose lead over another is at most 0 is dropped, which loses nothing. If more than `width` are
still left, the rest are dropped too, and their leads are added to the upper bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.screening.any_schedule import Choice, Choices
from dxecon.graph.streams import Array

MOST_NUMBERS = 40_000_000  # that the partial schedules hold between them
WORK_OF_A_STEP = 30_000  # what Python takes for one, in multiplications


class Solution(NamedTuple):
    """Each array has a row for each number of rounds, from 0."""

    chosen: NDArray[np.bool_]  # (rounds, age)
    gain: Array  # the net benefit of that schedule, over no rounds
    bound: Array  # which no schedule of that many rounds passes
    work: float


@dataclass(frozen=True)
class _Partial:
    """Schedules up to some age."""

    people: Array  # (element, schedule)
    gain: Array
    bound: Array  # the gain, with the leads of those that were dropped for it
    chosen: NDArray[np.bool_]  # (schedule, age)

    def some(self, which: NDArray[np.intp]) -> "_Partial":
        return _Partial(
            self.people[:, which], self.gain[which], self.bound[which], self.chosen[which]
        )

    def after(self, choice: Choice, prices: Array, *, has_round: bool) -> "_Partial":
        added = prices @ choice.amounts @ self.people
        chosen = np.column_stack([self.chosen, np.full(len(added), has_round)])
        return _Partial(choice.moves @ self.people, self.gain + added, self.bound + added, chosen)

    def and_also(self, other: "_Partial") -> "_Partial":
        return _Partial(
            np.hstack([self.people, other.people]),
            np.r_[self.gain, other.gain],
            np.r_[self.bound, other.bound],
            np.vstack([self.chosen, other.chosen]),
        )


def best_ages(choices: Choices, wtp: float, *, width: int, max_rounds: int) -> Solution:
    prices, work = np.array([-1, wtp]), 0.0
    alive = _Partial(choices.start[:, None], np.zeros(1), np.zeros(1), np.zeros((1, 0), bool))
    ranges = _ranges(choices.by_age, prices)
    room = MOST_NUMBERS // max(without.amounts.shape[1] for without, _ in choices.by_age)
    for at, (without, with_round) in enumerate(choices.by_age):
        to_fill = sum(min(later + 1, max_rounds) for later in range(at, len(ranges)))
        fitting = max(1, (room - len(alive.gain)) // to_fill)
        screened = alive.after(with_round, prices, has_round=True)
        kept, compared = _undominated(screened, *ranges[at], min(width, fitting), max_rounds)
        work += compared + (without.moves.nnz + with_round.moves.nnz) * len(alive.gain)
        alive = alive.after(without, prices, has_round=False).and_also(kept)
    rounds = alive.chosen.sum(axis=1)
    each = [np.flatnonzero(rounds == count) for count in range(rounds.max() + 1)]
    best = [own[alive.gain[own].argmax()] for own in each]
    bound = np.array([alive.bound[own].max() for own in each])
    return Solution(alive.chosen[best], alive.gain[best], bound, work)


def _ranges(by_age: Sequence[tuple[Choice, Choice]], prices: Array) -> list[tuple[Array, Array]]:
    """After each age: the middle and radius of what one person can be worth from then on."""
    least = most = np.zeros(by_age[-1][0].moves.shape[0])
    found = []
    for pair in reversed(by_age):
        found.append(((most + least) / 2, (most - least) / 2))
        least = np.minimum(*(prices @ own.amounts + least @ own.moves for own in pair))
        most = np.maximum(*(prices @ own.amounts + most @ own.moves for own in pair))
    return found[::-1]


def _undominated(
    schedules: _Partial, middle: Array, radius: Array, width: int, max_rounds: int
) -> tuple[_Partial, float]:
    """Up to `width` for each number of rounds, and the work that it took to choose them."""
    from scipy.spatial.distance import cdist

    rounds, to_come = schedules.chosen.sum(axis=1), middle @ schedules.people
    hope, kept, work = schedules.bound + to_come, [], 0.0
    slack = np.zeros(len(hope))  # the greatest lead over each, of those dropped for it
    for count in range(1, min(rounds.max(), max_rounds) + 1):
        rivals = np.flatnonzero(rounds == count)
        spread = schedules.people[:, rivals].T * radius
        lead, nearest = np.full(len(rivals), np.inf), np.zeros(len(rivals), int)
        left = np.arange(len(rivals))
        at = (schedules.gain + to_come)[rivals].argmax()
        for _ in range(width):
            kept.append(rivals[at])
            (distance,) = cdist(spread[[at]], spread[left], "cityblock")
            over = hope[rivals[left]] - hope[rivals[at]] + distance
            is_less = over < lead[left]
            lead[left[is_less]], nearest[left[is_less]] = over[is_less], rivals[at]
            work += len(left) * len(radius) + WORK_OF_A_STEP
            if not len(left := left[lead[left] > 0]):
                break
            at = left[lead[left].argmax()]
        np.maximum.at(slack, nearest[left], lead[left])
    return replace(schedules, bound=schedules.bound + slack).some(np.array(kept, int)), work
