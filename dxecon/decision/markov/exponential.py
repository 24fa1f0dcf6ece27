"""Where people are after a step of level rates, and where they spend it: the matrix exponential.

It is found by uniformization (Jensen 1953). With Q the hazards, L at least the greatest hazard of
leaving a state, and P = I + Q / L, the shares x become the sum over k of Poisson(k; L) P^k x. No
term is negative. Hazards that would need many terms are halved, and the matrix is squared.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dxecon.graph.streams import Array, Integers
from dxecon.special import gammainc, gammaln

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEGLECTED = 1e-13  # of the Poisson distribution
CHUNK = 2_000_000  # numbers held at once
MOST_KEPT = 20_000_000  # numbers in matrices that serve many steps
MOST_DENSE = 64  # states, beyond which a matrix is slower than the series
FEW = 100_000  # numbers in all the matrices of a block, which are then found together


class _Flows(NamedTuple):
    """Among some places, each of which holds people in one state."""

    sources: Integers  # the place that each leaves
    moves: Integers | slice  # the move whose chance each has
    gather: "csr_array"  # adds up those that reach each place


def _flows(sources: Integers, targets: Integers, moves: Integers | slice, places: int) -> _Flows:
    from scipy.sparse import csr_array

    into = targets, np.arange(count := len(targets))
    return _Flows(sources, moves, csr_array((np.ones(count), into), shape=(places, count)))


class Exponential:
    """For one pattern of moves among `size` states.

    `hazards` are rates times the step's length, as (move, row). `discounts` are forces of interest
    times that length, as (rate, row), of which the first is 0. Either may have one row for all. A
    result is (1 + rate, state, row): the shares at the step's end, and then their means over the
    step, discounted to its start at each rate.
    """

    def __init__(self, sources: Sequence[int], targets: Sequence[int], size: int) -> None:
        from scipy.sparse import csr_array

        count, self.size = len(sources), size
        self._sources = np.array([*sources, *range(size)])  # each state also has a move to itself
        self._targets = np.array([*targets, *range(size)])
        self._by_state = _flows(self._sources, self._targets, slice(None), size)
        out_of = np.array(sources, int), np.arange(count)
        self._leaving = csr_array((np.ones(count), out_of), shape=(size, count))
        self._kept: tuple[Array, Array, Array] | None = None

    def step(self, shares: Array, hazards: Array, discounts: Array, *, steady: bool) -> Array:
        """By the quickest way. With `steady`, other steps are likely to have these hazards."""
        rows = max(hazards.shape[-1], discounts.shape[-1])
        if (
            steady
            and self.size <= MOST_DENSE
            and rows * (1 + len(discounts)) * self.size**2 <= MOST_KEPT
        ):
            given = hazards, discounts
            if self._kept is None or not all(map(np.array_equal, self._kept, given)):
                self._kept = (*given, self.matrices(*given))
            return apply(self._kept[-1], shares)
        fastest = (self._leaving @ hazards).max()
        by_series = fastest <= 50 + self.size**2
        each = self.size * (20 + 2 * int(fastest) if by_series else 20 * self.size)
        return np.concatenate(
            [
                self._series(self._by_state, x, h, d)
                if by_series
                else apply(self.matrices(h, d), x)
                for x, h, d in _chunks(each, shares, hazards, discounts)
            ],
            axis=-1,
        )

    def matrices(self, hazards: Array, discounts: Array) -> Array:
        """The result for people who start in each state: (1 + rate, state, first state, row)."""
        parts = _chunks(20 * self.size**2, hazards, discounts)
        return np.concatenate([self._squared(*part) for part in parts], axis=-1)

    @cached_property
    def _by_pair(self) -> tuple[Integers, Integers, _Flows]:
        """Each state with each first state that can lead to it, as most cannot; and their flows."""
        reached = np.zeros((self.size, self.size))
        reached[self._targets, self._sources] = 1
        for _ in range(self.size.bit_length()):
            reached = np.sign(reached @ reached)
        states, firsts = np.nonzero(reached)
        places = np.zeros(reached.shape, np.int64)
        places[states, firsts] = np.arange(len(states))
        moves, own = np.nonzero(reached[self._sources])
        ends = places[self._sources[moves], own], places[self._targets[moves], own]
        return states, firsts, _flows(*ends, moves, len(states))

    def _squared(self, hazards: Array, discounts: Array) -> Array:
        size, rows = self.size, max(hazards.shape[-1], discounts.shape[-1])
        halvings = int(np.ceil(np.log2(max(1, (self._leaving @ hazards).max()))))
        hazards, discounts = hazards / 2**halvings, discounts / 2**halvings
        states, firsts, flows = self._by_pair
        start = np.broadcast_to((states == firsts)[:, None], (len(states), rows))
        found = np.zeros((rows, 1 + len(discounts), size, size))
        found[..., states, firsts] = np.moveaxis(
            self._series(flows, start, hazards, discounts), -1, 0
        )
        for done in range(halvings):
            later = (found.reshape(rows, -1, size) @ found[:, 0]).reshape(found.shape)
            factors = np.exp(-discounts.T * 2**done)[..., None, None]
            later[:, 1:] = (found[:, 1:] + factors * later[:, 1:]) / 2
            found = later
        return np.ascontiguousarray(np.moveaxis(found, 0, -1))

    def _series(self, flows: _Flows, shares: Array, hazards: Array, discounts: Array) -> Array:
        leaving = self._leaving @ hazards
        pace = max(leaving.max(), 1e-6)
        chances = np.vstack([hazards / pace, 1 - leaving / pace])[flows.moves]
        # A Poisson distribution has far less than NEGLECTED beyond ten SDs and twenty more.
        counts = np.arange(int(pace + 10 * np.sqrt(pace)) + 20)
        counts = counts[gammainc(counts + 1e-300, pace) > NEGLECTED]
        terms = np.empty((len(counts), *shares.shape))
        terms[0] = shares
        for at in counts[1:]:
            terms[at] = flows.gather @ (terms[at - 1][flows.sources] * chances)
        at_end = np.exp(counts * np.log(pace) - pace - gammaln(counts + 1))
        at_end /= at_end.sum()
        discounts = discounts[:, :1] if (discounts == discounts[:, :1]).all() else discounts
        distinct, which = np.unique(discounts, return_inverse=True)
        faster, k = pace + distinct, counts[:, None]
        means = (pace / faster) ** k * gammainc(k + 1, faster) / faster
        weights = means[:, which.reshape(discounts.shape)]  # (term, rate, row)
        if discounts.shape[-1] == 1:
            return np.tensordot(np.column_stack([at_end, weights[..., 0]]), terms, (0, 0))
        last = np.tensordot(at_end, terms, 1)
        return np.concatenate([last[None], np.einsum("kdr,ksr->dsr", weights, terms)])


def apply(matrices: Array, shares: Array) -> Array:
    if matrices.shape[-1] == 1:
        return matrices[..., 0] @ shares
    return np.einsum("dijr,jr->dir", matrices, shares)


def _chunks(each: int, *arrays: Array) -> list[list[Array]]:
    """The arrays in runs of rows, where a row takes `each` numbers to work out."""
    rows, size = max(a.shape[-1] for a in arrays), max(1, CHUNK // each)
    return [
        [a if a.shape[-1] == 1 else a[:, at : at + size] for a in arrays]
        for at in range(0, rows, size)
    ]
