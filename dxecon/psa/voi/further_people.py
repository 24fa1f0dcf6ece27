"""A study of further people like a cohort's, which reads its markers at every cut-off at once.

The cohort's table of bands is Dirichlet in each group, so its mean after a study is known. The
model's results at that mean, with every other input at its own, summarise the study.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.pathways.versions import readings
from dxecon.errors import InputError
from dxecon.graph.measured import GROUPS, WEIGHTS, between, cohort_of, unrecorded
from dxecon.graph.streams import Array, Integers
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.voi.regression import Smoother, Smoothers

MOST_NUMBERS = 5_000_000  # cells times draws


@dataclass(frozen=True, eq=False)
class FurtherPeople:
    run: Evaluation
    evidence: str
    cutoffs: Mapping[str, Array]  # all that the model reads, of each marker of the cohort
    measured: frozenset[str]  # the markers that the study has

    @cached_property
    def _table(self) -> Array:
        """(group, an axis for each marker, draw)."""
        run = self.run
        sample = cohort_of(run.structure.joint_inputs[self.evidence], run.scope.rows)
        cutoffs = {marker: list(own[:, None]) for marker, own in self.cutoffs.items()}
        return sample.shares(cutoffs, sample.columns[WEIGHTS])

    @cached_property
    def _truth(self) -> Array:
        """The same, summed over the markers that the study lacks."""
        markers = enumerate(self.cutoffs, start=1)
        others = tuple(axis for axis, marker in markers if marker not in self.measured)
        return self._table.sum(axis=others, keepdims=True)

    def endless(self) -> Smoothers:
        """What a study without end would show."""
        return self._summary(self._truth)

    def of_size(self, people: Integers, generator: np.random.Generator) -> Smoothers:
        """What one study from each draw shows, with this many people in each true state."""
        groups, after = self.run.structure.people.groups, []
        for group, truth in zip(GROUPS, self._truth, strict=True):
            states = self.run.structure.people.states
            size = sum(n for state, n in zip(states, people, strict=True) if groups[state] == group)
            cells = truth.reshape(-1, truth.shape[-1]).T  # (draw, cell)
            counts, before = generator.multinomial(size, cells), cells.mean(axis=0)
            # A Dirichlet's size, from its variances.
            known = (before * (1 - before)).sum() / max(cells.var(axis=0).sum(), 1e-12) - 1
            after.append(((known * before + counts) / (known + size)).T.reshape(truth.shape))
        return self._summary(np.array(after))

    def _summary(self, learnt: Array) -> Smoothers:
        """Given the measured markers' bands, the others keep their expected shares."""
        before = self._truth.mean(axis=-1, keepdims=True)
        table = self._table.mean(axis=-1, keepdims=True) * learnt / np.where(before > 0, before, 1)

        def count(cutoffs: Mapping[str, Array], weights: Integers) -> Array:
            axes = [1 + list(self.cutoffs).index(marker) for marker in cutoffs]
            moved = np.moveaxis(table, axes, range(1, 1 + len(axes)))
            own = moved.sum(axis=tuple(range(1 + len(axes), table.ndim - 1)))
            edges = {marker: self.cutoffs[marker] for marker in cutoffs}
            return np.array([between(shares, edges, cutoffs, weights - 1) for shares in own])

        run = self.run
        scope = unrecorded(run.at_means, count, self.evidence)
        scope = scope.at({f"{self.evidence}.{WEIGHTS}": np.arange(1.0, run.size + 1)})
        results = costs_and_qalys(run.structure, scope)
        results = np.broadcast_to(results, (*results.shape[:-1], run.size))
        return lambda rival, best: Smoother(results[:, rival] - results[:, best])


def further_people(run: Evaluation, names: Sequence[str]) -> FurtherPeople | None:
    """If these tests all read one cohort's markers, whose table of bands is not too large."""
    structure = run.structure
    tests = [structure.tests[name] for name in names]
    evidence, *others = {test.evidence for test in tests}
    if others or not all(t.is_counted and not t.repeats and t.failure is None for t in tests):
        return None
    points: dict[str, set[float]] = {test.assay: set() for test in tests}
    read = [(test, run.scope) for test in tests]
    for test, scope in read + [own[1:] for own in readings(structure, run.scope)]:
        for name in test.cutoffs if test.evidence == evidence else ():
            with suppress(InputError):  # as written, it may have a value only in a round
                points.setdefault(test.assay, set()).update(np.unique(scope[name]).tolist())
    cells = math.prod(len(own) + 1 for own in points.values())
    if run.size == 1 or cells * run.size > MOST_NUMBERS or not all(points.values()):
        return None
    cutoffs = {marker: np.array(sorted(own)) for marker, own in points.items()}
    return FurtherPeople(run, evidence, cutoffs, frozenset(test.assay for test in tests))
