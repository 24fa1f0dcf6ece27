"""Where people are after a step of level rates, and where they spend it: the matrix exponential.

It is found by uniformization (Jensen 1953). With Q the hazards, L at least the greatest hazard of
leaving a state, and P = I + Q / L, the shares x become the sum over k of Poisson(k; L) P^k x. No
term is negative. Hazards that would need many terms are halved, and the matrix is squared.
"""

from collections.abc import Sequence

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import gammainc, gammaln

NEGLECTED = 1e-13  # of the Poisson distribution
CHUNK = 2_000_000  # numbers held at once
MOST_KEPT = 20_000_000  # numbers in matrices that serve many steps
MOST_DENSE = 64  # states, beyond which a matrix is slower than the series
FEW = 100_000  # numbers in all the matrices of a block, which are then found together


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
        into = [*targets, *range(size)], np.arange(count + size)
        self._gather = csr_array((np.ones(count + size), into), shape=(size, count + size))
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
                self._series(x, h, d) if by_series else apply(self.matrices(h, d), x)
                for x, h, d in _chunks(each, shares, hazards, discounts)
            ],
            axis=-1,
        )

    def matrices(self, hazards: Array, discounts: Array) -> Array:
        """The result for people who start in each state: (1 + rate, state, first state, row)."""
        parts = _chunks(20 * self.size**2, hazards, discounts)
        return np.concatenate([self._squared(*part) for part in parts], axis=-1)

    def _squared(self, hazards: Array, discounts: Array) -> Array:
        size, rows = self.size, max(hazards.shape[-1], discounts.shape[-1])
        halvings = int(np.ceil(np.log2(max(1, (self._leaving @ hazards).max()))))
        hazards, discounts = hazards / 2**halvings, discounts / 2**halvings
        tiled = (a if a.shape[-1] == 1 else np.tile(a, size) for a in (hazards, discounts))
        first = self._series(np.repeat(np.eye(size), rows, axis=1), *tiled)
        found = np.moveaxis(first.reshape(-1, size, size, rows), -1, 0).copy()
        for done in range(halvings):
            later = (found.reshape(rows, -1, size) @ found[:, 0]).reshape(found.shape)
            factors = np.exp(-discounts.T * 2**done)[..., None, None]
            later[:, 1:] = (found[:, 1:] + factors * later[:, 1:]) / 2
            found = later
        return np.ascontiguousarray(np.moveaxis(found, 0, -1))

    def _series(self, shares: Array, hazards: Array, discounts: Array) -> Array:
        leaving = self._leaving @ hazards
        pace = max(leaving.max(), 1e-6)
        chances = np.vstack([hazards / pace, 1 - leaving / pace])
        # A Poisson distribution has far less than NEGLECTED beyond ten SDs and twenty more.
        counts = np.arange(int(pace + 10 * np.sqrt(pace)) + 20)
        counts = counts[gammainc(counts + 1e-300, pace) > NEGLECTED]
        terms = np.empty((len(counts), *shares.shape))
        terms[0] = shares
        for at in counts[1:]:
            terms[at] = self._gather @ (terms[at - 1][self._sources] * chances)
        at_end = np.exp(counts * np.log(pace) - pace - gammaln(counts + 1))
        at_end /= at_end.sum()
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
