"""The share of a cohort between any cut-offs of any markers, under any of its weights."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dxecon.graph.measured import RESAMPLES, Cells, between
from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.models.markers.bootstrap import Bootstrap, Sample
from dxecon.synthesis.models.markers.cohort import Cohort

MOST_SUMS = 4_000_000  # cells times draws, held at once


@dataclass(frozen=True, eq=False)
class CohortCounter:
    """The graph's `Counter`. It sorts people into the cells that all the rows' cut-offs make."""

    cohort: Cohort
    draws: int
    seed: int
    _values: dict[tuple[str, str], Array] = field(default_factory=dict)

    @cached_property
    def _drawn(self) -> Bootstrap:
        return Bootstrap(self.cohort, self.draws, self.seed)

    @cached_property
    def _resampled(self) -> Bootstrap:
        return Bootstrap(self.cohort, RESAMPLES, self.seed)

    def __call__(self, cutoffs: Mapping[str, Array], weights: Integers) -> Array:
        for name, own in cutoffs.items():
            for extreme in (own.min(), own.max()):
                self.cohort.markers[name].cutoff(float(extreme))  # it refuses a censored range
        found = np.empty((2, *(len(own) + 1 for own in cutoffs.values()), len(weights)))
        for kind in np.unique(np.sign(weights)):
            rows = np.flatnonzero(np.sign(weights) == kind)
            samples = (self._resampled if kind < 0 else self._drawn).samples
            for part in _parts(rows[np.argsort(weights[rows], kind="stable")], cutoffs, weights):
                own_cutoffs = {name: own[:, part] for name, own in cutoffs.items()}
                for group, sample in enumerate(samples):
                    found[group][..., part] = self._bands(sample, own_cutoffs, weights[part])
        return found

    def cells(self, cutoffs: Mapping[str, Array], most: int) -> list[Cells] | None:
        found, shape = [], [len(own) + 1 for own in cutoffs.values()]
        for sample in self._resampled.samples:
            every = self._cell_of_each(sample, cutoffs)
            occupied, cell = np.unique(every, return_inverse=True)
            if (count := len(occupied)) > most:
                return None
            cell = cell.reshape(every.shape)
            resampled = _over_replicates(sample, cell, count, np.arange(RESAMPLES))
            shares = np.vstack([sample.mean_shares(cell, count), resampled])
            bands = np.unravel_index(occupied, shape)
            found.append(Cells(dict(zip(cutoffs, bands, strict=True)), shares))
        return found

    def _cell_of_each(self, sample: Sample, edges: Mapping[str, Array]) -> Integers:
        """(replicate, row of the sample). A value at a cut-off counts as below it."""
        cell = np.zeros((1, 1), np.int64)
        for name, own in edges.items():
            cell = cell * (len(own) + 1) + np.searchsorted(own, self._values_of(sample, name))
        return cell

    def _bands(self, sample: Sample, cutoffs: Mapping[str, Array], weights: Integers) -> Array:
        edges = {name: np.unique(own) for name, own in cutoffs.items()}
        shape, cell = [len(own) + 1 for own in edges.values()], self._cell_of_each(sample, edges)
        draws, draw = np.unique(np.abs(weights), return_inverse=True)
        if weights[0] < 0:
            shares = _over_replicates(sample, cell, math.prod(shape), draws - 1)
        elif draws[0]:
            shares = sample.shares(cell, math.prod(shape), draws - 1)
        else:
            shares = sample.mean_shares(cell, math.prod(shape))[None]
        shares = shares.T.reshape(*shape, len(draws))
        if all(
            np.array_equal(own.max(axis=-1), edges[name]) and not np.ptp(own, axis=-1).any()
            for name, own in cutoffs.items()
        ):
            return shares[..., draw]  # every row has the same cut-offs, so the cells are its bands
        return between(shares, edges, cutoffs, draw)

    def _values_of(self, sample: Sample, name: str) -> Array:
        if (key := (sample.state, name)) not in self._values:
            self._values[key] = sample.values(name)
        return self._values[key]


def _over_replicates(sample: Sample, cell: Integers, cells: int, draws: Integers) -> Array:
    """(draw, cell). A resample has all of a score's replicates, as the cohort's mean weights do."""
    first, *others = (sample.tally(own, cells) for own in cell)
    sums = np.asarray(sample.sums(sum(others, start=first), draws)).T
    return sums / sums.sum(axis=-1, keepdims=True)


def _parts(rows: Integers, cutoffs: Mapping[str, Array], weights: Integers) -> Iterator[Integers]:
    """These rows, in as few parts as keep the cells of each within `MOST_SUMS`."""
    cells = math.prod(len(np.unique(own[:, rows])) + 1 for own in cutoffs.values())
    if len(rows) == 1 or cells * len(np.unique(weights[rows])) <= MOST_SUMS:
        yield rows
    else:
        for half in np.array_split(rows, 2):
            yield from _parts(half, cutoffs, weights)
