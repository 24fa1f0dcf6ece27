"""The Bayesian bootstrap of people within each true state (Rubin 1981, Ann Stat 9:130).

Each person has an exponential weight in each draw, and every quantity is a function of the same
weights. The prior is a set of made-up people whose weights add up, on average, to `PRIOR_WEIGHT`.
For each marker independently, a third of them lie below every value, a third above every value and
a third at the cohort's quantiles.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dxecon.graph.streams import Array, stream
from dxecon.synthesis.models.markers.cohort import PERSON, Cohort, Mask

PRIOR_WEIGHT = 0.75  # in people, for each state
PRIOR_PEOPLE = 240
# Beyond this many, people share weights in random groups. A mean over the groups has the variance
# of one over people, which the groups estimate to within 1 / sqrt(2 MOST_UNITS) of its SD.
MOST_UNITS = 2_000
SMALLEST_WEIGHT = 1e-20  # so that no chance is exactly 0
BLOCK = 1_000_000  # the numbers worked on at once

Cells = NDArray[np.integer]  # (replicate, row): the cell of each row, or -1 to leave it out
Draws = NDArray[np.intp]
Tally: TypeAlias = "Array | sparse.csr_array"  # (cell, unit)
CELL, DRAW = 0, 1  # the axes of sums


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one true state: its people, and then the prior's."""

    cohort: Cohort
    state: str
    draws: int
    seed: int

    @cached_property
    def members(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.cohort.diseased == (self.state == "diseased"))

    @cached_property
    def is_person(self) -> Mask:
        return np.arange(len(self.members) + PRIOR_PEOPLE) < len(self.members)

    @property
    def is_grouped(self) -> bool:
        return len(self.members) > MOST_UNITS

    @cached_property
    def unit(self) -> NDArray[np.intp]:
        """For each row, the column of `weights` that it takes."""
        own = np.arange(len(self.members))
        if self.is_grouped:
            own = stream(self.seed, f"groups of the {self.state}").permutation(own) % MOST_UNITS
        return np.concatenate([own, own.max() + 1 + np.arange(PRIOR_PEOPLE)])

    @cached_property
    def mean_weights(self) -> Array:
        """Of each row."""
        return np.where(self.is_person, 1, PRIOR_WEIGHT / PRIOR_PEOPLE)

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """(draw, unit)."""
        rng = stream(self.seed, f"weights of the {self.state}")
        weights = np.empty((self.unit[-1] + 1, self.draws), np.float32)
        people, prior = weights[:-PRIOR_PEOPLE], weights[-PRIOR_PEOPLE:]
        rng.standard_exponential(dtype=np.float32, out=people)
        rng.standard_gamma(PRIOR_WEIGHT / PRIOR_PEOPLE, dtype=np.float32, out=prior)
        return np.maximum(weights, SMALLEST_WEIGHT, out=weights).T

    def values(self, name: str) -> Array:
        """A marker's values, (replicate, row)."""
        marker, third = self.cohort.markers[name], PRIOR_PEOPLE // 3
        between = np.nanquantile(marker.values[0], (np.arange(third) + 0.5) / third)
        prior = np.concatenate([np.full(third, -np.inf), between, np.full(third, np.inf)])
        prior = stream(self.seed, f"prior of the {self.state}: {name}").permutation(prior)
        replicated = np.broadcast_to(prior, (len(marker.values), PRIOR_PEOPLE))
        return np.concatenate([marker.values[:, self.members], replicated], axis=PERSON)

    def tally(self, cell: Cells, cells: int, amounts: Array | None = None) -> Tally:
        """The rows of each unit in each cell of one replicate, or the sum of their `amounts`."""
        kept = cell >= 0
        each = np.ones(kept.sum()) if amounts is None else amounts[kept]
        shape = cells, self.unit[-1] + 1
        tally = sparse.csr_array((each, (cell[kept], self.unit[kept])), shape=shape)
        return tally.toarray() if tally.nnz > 0.05 * shape[0] * shape[1] else tally

    def sums(self, tally: Tally, draws: Draws) -> Array:
        """The weight in each cell, (cell, draw), with the precision of `tally`."""
        by_unit, is_run = self.weights.T, bool((np.diff(draws) == 1).all())
        chosen = by_unit[:, draws[0] : draws[-1] + 1] if is_run else by_unit.take(draws, axis=DRAW)
        return tally @ chosen.astype(tally.dtype)

    def shares(self, cell: Cells, cells: int, draws: Draws | None = None) -> Array:
        """The chance of each cell, (draw, cell), in every draw or in those given."""
        draws = np.arange(self.draws) if draws is None else np.asarray(draws)
        found, replicates = np.empty((len(draws), cells)), np.atleast_2d(cell)
        for replicate, own in enumerate(replicates):
            tally = self.tally(own, cells)
            for block in blocks(draws, replicate, len(replicates), cells):
                found[block] = self.sums(tally, draws[block]).T
        found /= found.sum(axis=-1, keepdims=True)
        return found

    def mean_shares(self, cell: Cells, cells: int) -> Array:
        """The chance of each cell at the mean weights, averaged over replicates."""
        sums = np.array(
            [
                np.bincount(own + 1, self.mean_weights, cells + 1)[1:]
                for own in np.atleast_2d(cell).astype(np.intp)
            ]
        )
        return (sums / sums.sum(axis=-1, keepdims=True)).mean(axis=0)


def blocks(draws: Draws, replicate: int, replicates: int, cells: int) -> Iterator[Draws]:
    """The positions in `draws` of those that take this replicate, a few at a time."""
    own = np.flatnonzero(draws % replicates == replicate)
    length = max(16, BLOCK // max(cells, MOST_UNITS))
    return (own[start : start + length] for start in range(0, len(own), length))


class Bootstrap:
    """Its random numbers are named after the people's values as well as the seed.

    So two cohorts are drawn independently, and stored draws cannot be traced to anybody's weight.
    """

    def __init__(self, cohort: Cohort, draws: int, seed: int) -> None:
        digest = hashlib.sha256(cohort.diseased.tobytes())
        for marker in cohort.markers.values():
            if not marker.is_score:  # rounded, as a formula's last digit varies between machines
                rounded = np.arcsinh(marker.values).astype("<f4")
                digest.update(np.nan_to_num(rounded).tobytes())
        self.cohort, self.draws, self.seed = cohort, draws, seed + int.from_bytes(digest.digest())
        self.diseased = Sample(cohort, "diseased", draws, self.seed)
        self.healthy = Sample(cohort, "healthy", draws, self.seed)
        self.samples = self.diseased, self.healthy
