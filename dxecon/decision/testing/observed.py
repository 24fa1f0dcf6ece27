"""Tests whose markers were measured in the same people, and so go together as they did there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dxecon.decision.people import People
from dxecon.decision.testing.dependence import OBSERVED, Dependence
from dxecon.decision.testing.tests import Test
from dxecon.graph.declare import Declarations
from dxecon.graph.distributions.joint_inputs import Joint
from dxecon.graph.expressions.rows import Values
from dxecon.graph.measured import GROUPS, WEIGHTS, Bands
from dxecon.graph.streams import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Observed(Dependence):
    """The entry that a cohort makes for itself. It has one test of each marker, and no terms."""

    cohort: Joint
    groups: Mapping[str, str]  # whether each state is `diseased` or `healthy`

    def table_of(
        self,
        tests: Sequence[Test],
        scope: Values,
        state: str,
        margins: Sequence[Array],
        orders: Sequence[Sequence[int]],
    ) -> Array:
        """The cohort's own table, at each test's cut-offs."""
        markers = tuple((test.assay, len(test.cutoffs)) for test in tests)
        names = [f"{self.name}.{WEIGHTS}", *(name for test in tests for name in test.cutoffs)]
        bands = Bands(self.cohort, markers).of(*map(scope.expression, names))
        scope.remember(bands, (), lambda _: bands)  # its value is then there for the next state
        table = scope.rows[bands][GROUPS.index(self.groups[state])]
        for axis, (test, margin, order) in enumerate(zip(tests, margins, orders, strict=True)):
            assert test.curve
            if test.is_binary and test.curve.positive == "above":
                table = np.flip(table, axis)
            table = _with_margin(table, axis, len(tests), margin, order)
        return table


def _with_margin(table: Array, axis: int, tests: int, margin: Array, order: Sequence[int]) -> Array:
    """The table in which one test has this margin, where its accuracy has been replaced.

    The fewest people change result, each towards the next in `order`, whatever their other
    results: two results share as many people as their stretches of the cumulative chance overlap.
    """
    table = np.moveaxis(table, axis, 0)
    own = table.sum(axis=tuple(range(1, tests)))
    if np.abs(own - margin).max() > 1e-12:
        ranked = np.broadcast_arrays(own[list(order)], margin[list(order)])
        (then, now), back = np.cumsum(ranked, axis=1), np.argsort(order)
        starts = np.maximum((then - ranked[0])[:, None], now - ranked[1])
        shared = (np.minimum(then[:, None], now) - starts).clip(0)[np.ix_(back, back)]
        moves = shared / np.where(own > 0, own, 1)[:, None]
        moves = np.expand_dims(moves, tuple(range(2, 1 + tests)))
        table = (table[:, None] * moves).sum(axis=0)
    return np.moveaxis(table, 0, axis)


def observed_entries(
    tests: Mapping[str, Test], values: Declarations, people: People
) -> Iterator[Observed]:
    """One for each cohort of which the tests read several markers."""
    markers: dict[str, dict[str, Test]] = {}
    for test in tests.values():
        if test.is_counted and not test.repeats:
            markers.setdefault(test.evidence, {}).setdefault(test.assay, test)
    for name, first in markers.items():
        if len(first) > 1:
            joint, members = values.joint_inputs[name], tuple(first.values())
            yield Observed(
                name, members, OBSERVED, {}, joint.place, cohort=joint, groups=people.groups
            )
