"""Markers that were measured in each person of a cohort, as nodes of the graph.

The graph never holds the people. It asks what share of them lies between some cut-offs, in some
draws of their weights, and keeps the answers, which are all that a saved run holds of them.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from dxecon.graph.distributions.joint_inputs import Joint, Sample
from dxecon.graph.evidence import Accuracy
from dxecon.graph.expressions.nodes import Expression, Kind, NoFormulaError
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers

# The one column of such evidence says which weights the people have in each row: 0 for their mean,
# 1 and up for a run's draws, and -1 and down for the resamples that measure optimism.
WEIGHTS = "weights"
RESAMPLES = 200
GROUPS = ("diseased", "healthy")
COUNTED = "it is counted from the people of a cohort, who are not exported"

# From each marker's rising cut-offs, as (cut-off, row), and each row's weights, to the share of
# people in each combination of bands: (group, an axis for each marker, row).
Count = Callable[[Mapping[str, Array], Integers], Array]


@dataclass(frozen=True, kw_only=True)
class CohortSample(Sample):
    """What one run has of a cohort."""

    key: str  # stands for the people, the options, the draws and the seed
    count: Count
    saved: Mapping[str, Array]  # the answers that a saved run holds
    answers: dict[str, Array] | None = field(default_factory=dict)  # None keeps none

    def shares(self, cutoffs: Mapping[str, Sequence[Array]], weights: Array) -> Array:
        """`count`, for cut-offs and weights of any shapes that broadcast together."""
        shape = np.broadcast_shapes(
            weights.shape, *(cutoff.shape for own in cutoffs.values() for cutoff in own)
        )
        flat = {
            marker: np.array([np.broadcast_to(cutoff, shape).ravel() for cutoff in own], float)
            for marker, own in cutoffs.items()
        }
        found = self._answer(flat, np.broadcast_to(weights, shape).ravel().astype(np.int64))
        return found.reshape(*found.shape[:-1], *shape)

    def _answer(self, cutoffs: Mapping[str, Array], weights: Integers) -> Array:
        if self.answers is None:
            return self.count(cutoffs, weights)
        question = hashlib.sha256(repr((self.key, list(cutoffs))).encode() + weights.tobytes())
        for own in cutoffs.values():  # less the last digits, in which processors differ
            mantissa, exponent = np.frexp(own)
            question.update(np.round(mantissa * 2**42).tobytes() + exponent.tobytes())
        if (key := question.hexdigest()[:32]) not in self.answers:
            self.answers[key] = (
                self.saved[key] if key in self.saved else self.count(cutoffs, weights)
            )
        return self.answers[key]


def cohort_of(joint: Joint, rows: Rows) -> CohortSample:
    """The sample of evidence that is a cohort."""
    sample = joint.sample(rows)
    assert isinstance(sample, CohortSample)
    return sample


def unrecorded(scope: Scope) -> Scope:
    """The same values, for an analysis that tries so many cut-offs that no answer is to be kept."""
    rows = scope.rows
    if not any(isinstance(sample, CohortSample) for sample in rows.samples.values()):
        return scope
    samples = {
        name: replace(sample, answers=None) if isinstance(sample, CohortSample) else sample
        for name, sample in rows.samples.items()
    }
    return replace(scope, rows=replace(rows, samples=samples, kept={}, values=WeakKeyDictionary()))


@dataclass(frozen=True)
class Bands(Kind):
    """The share of each group of a cohort in each combination of bands of some markers.

    Its arguments are the weights, and then each marker's cut-offs.
    """

    joint: Joint
    markers: tuple[tuple[str, int], ...]  # each with its number of cut-offs

    def compute(self, rows: Rows, *args: Expression) -> Array:
        weights, values = rows[args[0]], (rows[arg] for arg in args[1:])
        cutoffs = {marker: [next(values) for _ in range(count)] for marker, count in self.markers}
        sample = cohort_of(self.joint, rows)
        with self.joint.place.blame():
            return sample.shares(cutoffs, weights)


@dataclass(frozen=True)
class _Share(Kind):
    """One group's share in one band. Its argument is the `Bands` of one cut-off."""

    group: int
    band: int

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return rows[args[0]][self.group, self.band]

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        raise NoFormulaError(COUNTED)


@dataclass(frozen=True)
class CountedAccuracy(Accuracy):
    """A sensitivity or specificity in a cohort. Its formula names the weights and the cut-off."""

    marker: str
    group: int
    band: int  # 0 below the cut-off, and 1 above

    def expression(self, scope: Values) -> Expression:
        args = map(scope.expression, self.computed.formula.in_order)
        return _Share(self.group, self.band).of(Bands(self.joint, ((self.marker, 1),)).of(*args))
