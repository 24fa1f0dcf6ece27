"""Markers that were measured in each person of a cohort, as nodes of the graph.

The graph never holds the people. It asks what share of them lies between some cut-offs, in some
draws of their weights, and keeps the answers, which are all that a saved run holds of them.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from dxecon.errors import DxeconError
from dxecon.graph.distributions.joint_inputs import Column, Joint, Sample
from dxecon.graph.evidence import Accuracy
from dxecon.graph.expressions.nodes import Expression, Kind, NoFormulaError
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers

# The one column of such evidence says which weights the people have in each row: 0 for their mean,
# 1 and up for a run's draws, and -1 and down for the resamples that measure optimism.
WEIGHTS = "person_weights"
RESAMPLES = 200
GROUPS = ("diseased", "healthy")
COUNTED = "it is counted from the people of a cohort, who are not exported"
MOST_SHOWN = 25  # cut-offs of a marker, in a report's curve or a saved run
MOST_KEPT = 40_000_000  # numbers, in the answers of one run

# From each marker's rising cut-offs, as (cut-off, row), and each row's weights, to the share of
# people in each combination of bands: (group, an axis for each marker, row).
Count = Callable[[Mapping[str, Array], Integers], Array]


class PeopleNotSavedError(DxeconError):
    """A saved run was asked what only its cohort's people could answer.

    It is no InputError, which an analysis would take for a point where the model has no value.
    """


class Cells(NamedTuple):
    """One group's people, in the combinations of bands that hold any."""

    bands: Mapping[str, Integers]  # by marker: how many of its cut-offs each cell lies above
    shares: Array  # (weights, cell): at the mean weights, and then in each resample


class Counter(Protocol):
    """What counts a cohort's people."""

    def __call__(self, cutoffs: Mapping[str, Array], weights: Integers) -> Array:
        """As a `Count`."""

    def cells(self, cutoffs: Mapping[str, Array], most: int) -> list[Cells] | None:
        """Of each group, between each marker's rising cut-offs. None if there are over `most`."""


@dataclass(frozen=True, kw_only=True)
class CohortSample(Sample):
    """What one run has of a cohort."""

    counter: Callable[[], Counter]  # which a saved run refuses
    answers: dict[str, Array] | None  # by question, for the run to save. None keeps none
    instead: Count | None = None  # stands in for the people

    def shares(self, cutoffs: Mapping[str, Sequence[Array]], weights: Array) -> Array:
        """A `Count`, for cut-offs and weights of any shapes that broadcast together."""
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
            return (self.instead or self.counter())(cutoffs, weights)
        question = hashlib.sha256(repr(list(cutoffs)).encode() + weights.astype("<i8").tobytes())
        for own in cutoffs.values():  # less the last digits, in which processors differ
            mantissa, exponent = np.frexp(own)
            question.update(np.array([np.round(mantissa * 2**36), exponent], "<f8").tobytes())
        if (found := self.answers.get(key := question.hexdigest()[:32])) is None:
            found = self.counter()(cutoffs, weights)
            if sum(answer.size for answer in self.answers.values()) < MOST_KEPT:
                self.answers[key] = found
        return found


def between(
    shares: Array, edges: Mapping[str, Array], cutoffs: Mapping[str, Array], draw: Integers
) -> Array:
    """Each row's bands, from the shares of the cells between all the `edges` in each draw."""
    axes = range(len(edges))
    below = np.pad(shares, [*((1, 0) for _ in axes), (0, 0)])
    corners = []
    for axis, (name, own) in zip(axes, edges.items(), strict=True):
        below = below.cumsum(axis)
        inner = np.searchsorted(own, cutoffs[name]).clip(max=len(own) - 1) + 1
        ends = np.pad(inner, [(1, 1), (0, 0)], constant_values=[(0, len(own) + 1), (0, 0)])
        corners.append(np.expand_dims(ends, [other for other in axes if other != axis]))
    table = below[(*corners, draw)]
    for axis in axes:
        table = np.diff(table, axis=axis)
    return table.clip(0)


def is_weights(value: Value) -> bool:
    """Whether it only says which draw of a cohort a row takes, and so is no quantity."""
    return isinstance(value.definition, Column) and value.definition.column == WEIGHTS


def shown_steps(steps: Sequence[float]) -> list[float]:
    """An even few of a marker's steps, with both ends. All of them would outline each person."""
    at = np.linspace(0, len(steps) - 1, min(len(steps), MOST_SHOWN)).round().astype(int)
    return [steps[each] for each in at]


def cohort_of(joint: Joint, rows: Rows) -> CohortSample:
    """The sample of evidence that is a cohort."""
    sample = joint.sample(rows)
    assert isinstance(sample, CohortSample)
    return sample


def unrecorded(scope: Scope, instead: Count | None = None, of: str = "") -> Scope:
    """The same values, for an analysis that tries so many cut-offs that no answer is to be kept.

    With `instead`, that is what counts in place of the cohort `of`.
    """
    old = scope.rows
    cohorts = {
        name: replace(sample, answers=None, instead=instead if name == of else None)
        for name, sample in old.samples.items()
        if isinstance(sample, CohortSample)
    }
    if not cohorts:
        return scope
    rows = Rows(old.draws, old.seed, old.at_means, old.samples | cohorts, notes=old.notes)
    return in_rows(scope, rows)


def in_rows(scope: Scope, rows: Rows) -> Scope:
    """The same names for the same definitions, evaluated afresh in other rows."""
    parent = scope.parent and in_rows(scope.parent, rows)
    return Scope(scope.graph, rows, parent, scope.changed, scope.held, scope.before_withs)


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
