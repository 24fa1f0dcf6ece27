"""A strategy's net benefit at very many choices of cut-offs, in a cohort and in its resamples.

A `choices` array is (cut-off, trial), and `resamples` says which weights each trial has: 0 for the
cohort's own, and 1 and up for its resamples.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Protocol

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.measured import GROUPS, RESAMPLES, WEIGHTS, Cells, cohort_of, unrecorded
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers
from dxecon.psa.cutoffs.designs import Design
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.strategy_totals import COST, QALYS

MOST_CELLS = 20_000  # in a group, beyond which the sum over people is no longer the quicker way


class Objective(Protocol):
    @property
    def resamples(self) -> int:
        """How many it is quick enough for."""

    @property
    def together(self) -> int:
        """The most cut-offs that `over` moves at once."""

    def at(self, choices: Integers, resamples: Integers, wtp: float) -> Array:
        """Net benefit in each trial."""

    def over(
        self, moved: Sequence[int], choices: Integers, resamples: Integers, wtp: float
    ) -> Array:
        """The same at every option of the cut-offs `moved`: (trial, an axis for each)."""


@dataclass(frozen=True, eq=False)
class PerPerson:
    """Expected net benefit, where it is a sum over the cohort's people.

    It is when each person's results alone decide what becomes of them. The weights are independent
    of every other input, so the expectation is the sum of each person's weight times the expected
    net benefit of their pattern of results.
    """

    design: Design
    # (group, pattern, cost and QALYs), where bit j of a pattern is set above cut-off j.
    worth: Array
    cells: Sequence[Cells]
    resamples = RESAMPLES
    together = 2

    def at(self, choices: Integers, resamples: Integers, wtp: float) -> Array:
        total = np.zeros(len(resamples))
        for cells, worth in self._groups(wtp):
            total += (worth[self._patterns(cells, choices)] * cells.shares[resamples]).sum(axis=-1)
        return total

    def over(
        self, moved: Sequence[int], choices: Integers, resamples: Integers, wtp: float
    ) -> Array:
        """A person's worth is a sum of terms, one for each subset of the moved cut-offs, which
        counts while they are above all of those. So a histogram of terms, summed from the top
        down, gives every option at once."""
        sizes = [len(self.design.options[at]) + 1 for at in moved]
        trials = np.arange(len(resamples))[:, None] * math.prod(sizes)
        sums = np.zeros(trials.size * math.prod(sizes))
        subsets = list(itertools.product((0, 1), repeat=len(moved)))
        bits = [sum(bit << at for bit, at in zip(own, moved, strict=True)) for own in subsets]
        for cells, worth in self._groups(wtp):
            others = self._patterns(cells, choices) & ~bits[-1]
            terms = np.array([worth[others | own] for own in bits]) * cells.shares[resamples]
            terms = terms.reshape(*[2] * len(moved), *others.shape)
            for axis in range(len(moved)):
                terms = np.diff(terms, axis=axis, prepend=0)
            for subset in subsets:
                bands = [
                    self._bands(cells, at) if is_in else np.full(others.shape[-1], size - 1)
                    for at, is_in, size in zip(moved, subset, sizes, strict=True)
                ]
                places = trials + np.ravel_multi_index(bands, sizes)
                sums += np.bincount(places.ravel(), terms[subset].ravel(), len(sums))
        found = sums.reshape(-1, *sizes)
        for axis in range(1, found.ndim):
            found = np.flip(np.flip(found, axis).cumsum(axis), axis)
        return found[(slice(None), *[slice(1, None)] * len(moved))]

    def _groups(self, wtp: float) -> list[tuple[Cells, Array]]:
        benefit = wtp * self.worth[..., QALYS] - self.worth[..., COST]
        return list(zip(self.cells, benefit, strict=True))

    def _bands(self, cells: Cells, at: int) -> Integers:
        return cells.bands[self.design.cutoffs[at].test.assay]

    def _patterns(self, cells: Cells, choices: Integers) -> Integers:
        """(trial, cell)."""
        above = (self._bands(cells, at) > own[:, None] for at, own in enumerate(choices))
        return reduce(np.bitwise_or, (own.astype(np.int64) << at for at, own in enumerate(above)))


def per_person(design: Design, scope: Scope, probes: Sequence[Scope]) -> PerPerson | None:
    """None if net benefit is no such sum, which is tried on the model itself."""
    tests = [cutoff.test for cutoff in design.cutoffs]
    evidence, *others = {test.evidence for test in tests}
    if others or design.structure.programmes_of(design.strategy):
        return None
    counter = cohort_of(design.structure.joint_inputs[evidence], scope.rows).counter()
    options = {test.assay: own for test, own in zip(tests, design.options, strict=True)}
    if (cells := counter.cells(options, MOST_CELLS)) is None:
        return None
    try:
        with np.errstate(all="ignore"):
            found = PerPerson(design, _worth(design, probes), cells)
        for resample, choice in enumerate((design.as_written, design.spread), start=1):
            weighted = scope.at({f"{evidence}.{WEIGHTS}": -resample})
            cost, qalys = mean(design.response(weighted, design.points(choice)).own())
            for wtp in (0, 1e5):
                summed = found.at(choice[:, None], np.array([resample]), wtp)
                if not np.allclose(summed, wtp * qalys - cost, rtol=1e-10, atol=1e-7):
                    return None
    except InputError:
        return None
    return found


def probes_of(scope: Scope, cohort: str) -> list[Scope]:
    """For each group, the model in which its people all have the value 0, and the others' none."""
    return [unrecorded(scope, partial(_one_person, group), cohort) for group in range(len(GROUPS))]


def _one_person(group: int, cutoffs: Mapping[str, Array], weights: Integers) -> Array:
    """A `Count`. The other group lies below every cut-off."""
    table = np.zeros((len(GROUPS), *(len(own) + 1 for own in cutoffs.values()), len(weights)))
    bands = [(own < 0).sum(axis=0) for own in cutoffs.values()]
    table[(group, *bands, np.arange(len(weights)))] = 1
    table[(1 - group, *[0] * len(cutoffs))] = 1
    return table


def _worth(design: Design, probes: Sequence[Scope]) -> Array:
    """A cut-off of -1 puts a probe's person above it, and one of 1 below."""
    count = len(design.cutoffs)
    worth = np.zeros((len(GROUPS), 2**count, 2))
    known: dict[int, Array] = {}
    for pattern in range(2**count):
        if any(pattern >> high & 1 > pattern >> low & 1 for low, high in design.ordered):
            continue
        if (met := pattern & design.met(pattern)) not in known:
            points = [-1.0 if met >> at & 1 else 1.0 for at in range(count)]
            known[met] = np.array([mean(design.response(own, points).own()) for own in probes])
        worth[:, pattern] = known[met]
    worth[-1] -= worth[-1, 0].copy()  # both probes count those who lie below everything
    return worth


@dataclass(frozen=True, eq=False)
class AtMeans:
    """The net benefit of any strategy, from the model itself with every other input at its mean."""

    design: Design
    means: Scope
    _known: dict[bytes, Array] = field(default_factory=dict)  # for another willingness to pay
    resamples = 50
    together = 1

    def at(self, choices: Integers, resamples: Integers, wtp: float) -> Array:
        trials = np.vstack([choices, resamples])
        for low, high in self.design.ordered:  # the caller passes over these
            trials[low] = trials[[low, high]].min(axis=0)
        distinct, which = np.unique(trials, axis=-1, return_inverse=True)
        if (key := distinct.tobytes()) not in self._known:
            cohorts = {cutoff.test.evidence for cutoff in self.design.cutoffs}
            scope = self.means.at({f"{name}.{WEIGHTS}": -distinct[-1] for name in cohorts})
            self._known[key] = self.design.response(scope, self.design.points(distinct[:-1])).own()
        cost, qalys = self._known[key]
        return np.broadcast_to(wtp * qalys - cost, distinct.shape[-1])[which.ravel()]

    def over(
        self, moved: Sequence[int], choices: Integers, resamples: Integers, wtp: float
    ) -> Array:
        (at,) = moved
        count = len(self.design.options[at])
        every = choices.repeat(count, axis=-1)
        every[at] = np.tile(np.arange(count), len(resamples))
        return self.at(every, resamples.repeat(count), wtp).reshape(-1, count)
