"""The backward pass of `valuing.py` as plain loops for numba, one row at a time.

A row's work stays in the processor's cache, and takes only the points of z that the row needs.
`stages.py` lays out the arguments. Importing this loads numba, so it is imported late.
"""

from collections.abc import Callable
from typing import TypeVar

import numba
import numpy as np

from dxecon.graph.streams import Array, Integers

INTO, SPAN, ROUND, STEP, ONWARD = range(5)  # the columns of a stage
F = TypeVar("F")
_compiled: Callable[[F], F] = numba.njit(cache=True, error_model="numpy", fastmath={"contract"})


@_compiled
def added(
    stages: Integers,
    first: Integers,
    edges: Integers,
    movers: Integers,
    rounds: Array,
    spans: Array,
    gains: Array,
    discounts: Array,
    people: Array,
) -> Array:
    """What the rounds add for each future that is `first`: (future, start, measure, row).

    Parameters
    ----------
    stages
        Each writes a worth `INTO` a register, of which 0 holds nothing. With a `SPAN`, it carries
        back the register `ONWARD`. With -1, it values a `ROUND` at a `STEP`, and from `ONWARD` on
        it has the register of what follows on each track.
    edges
        For each way through a round: the next track, and the slots from and to which it leads.
    movers
        For each move, the slot that it leaves.
    rounds
        (round, term, point, row). The terms are the amounts by measure and slot, and then the
        chances of the moves and of the edges.
    spans, gains, discounts, people
        (span, to, from, row), (step, move, measure, row), (step, measure) and
        (start, point, slot, row).
    """
    starts, points, slots, rows = people.shape
    measures = discounts.shape[1]
    found = np.zeros((len(first), starts, measures, rows))
    worth = np.zeros((stages[:, INTO].max() + 1, measures, slots, points))
    terms: Array = np.empty(rounds.shape[:3])
    used = np.empty(points, np.int64)
    for row in range(rows):
        count = 0
        for point in range(points):
            used[count] = point
            count += _has_anyone(people[:, point, :, row])
        for own in range(len(terms)):
            for term in range(terms.shape[1]):
                for at in range(count):
                    terms[own, term, at] = rounds[own, term, used[at], row]
        for stage in stages:
            into, step = worth[stage[INTO]], stage[STEP]
            if stage[SPAN] >= 0:
                _carry(into, worth[stage[ONWARD]], spans[stage[SPAN], :, :, row], count)
            else:
                chances = terms[stage[ROUND]]
                _at_once(into, chances, discounts[step], movers, gains[step, :, :, row], count)
                _go_on(worth, stage, edges, chances[len(chances) - len(edges) :], count)
        for start in range(starts):
            for slot in range(slots):
                for at in range(count):
                    share = people[start, used[at], slot, row]
                    if share != 0:
                        for future in range(len(first)):
                            for measure in range(measures):
                                each = worth[first[future], measure, slot, at]
                                found[future, start, measure, row] += share * each
    return found


@_compiled
def _has_anyone(people: Array) -> bool:
    for start in range(people.shape[0]):
        for slot in range(people.shape[1]):
            if people[start, slot]:
                return True
    return False


@_compiled
def _carry(worth: Array, later: Array, moves: Array, count: int) -> None:
    for measure in range(len(worth)):
        for source in range(len(moves)):
            own, before, staying = worth[measure, source], later[measure], moves[source, source]
            for at in range(count):
                own[at] = staying * before[source, at]
            for target in range(len(moves)):
                chance = moves[target, source]
                if target != source and chance != 0:
                    for at in range(count):
                        own[at] += chance * before[target, at]


@_compiled
def _at_once(
    worth: Array, terms: Array, discounts: Array, movers: Integers, gains: Array, count: int
) -> None:
    """A round's discounted amounts, and what its moves gain."""
    measures, slots, _ = worth.shape
    for measure in range(measures):
        for slot in range(slots):
            factor, term = discounts[measure], measure * slots + slot
            for at in range(count):
                worth[measure, slot, at] = factor * terms[term, at]
        for move in range(len(movers)):
            gain, slot, term = gains[move, measure], movers[move], measures * slots + move
            for at in range(count):
                worth[measure, slot, at] += gain * terms[term, at]


@_compiled
def _go_on(worth: Array, stage: Integers, edges: Integers, chances: Array, count: int) -> None:
    """Add the worth of each next round."""
    for edge in range(len(edges)):
        track, source, target = edges[edge]
        onward = stage[ONWARD + track]
        if onward != 0:
            for measure in range(worth.shape[1]):
                own, later = worth[stage[INTO], measure, source], worth[onward, measure, target]
                for at in range(count):
                    own[at] += chances[edge, at] * later[at]
