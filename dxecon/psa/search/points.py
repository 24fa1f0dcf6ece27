"""The operating points that the search may choose, and those that listed strategies fix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.pathways.tree import Step
from dxecon.decision.pathways.versions import changes
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.graph.round_numbers import roundest
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.operating_points.axis import axis_of

USUAL_LOGIT_FPF = -2


@dataclass(frozen=True, eq=False)
class PointAxis:
    """A value that puts a test on its curve: its fpf, its cut-off, or one of two cut-offs.

    A pathway chooses it just before the first of its `readers`, and keeps it from there on. A
    position runs from 0 to 1 across the range of the studies.
    """

    name: str
    test: Test
    readers: frozenset[str]  # the tests whose results rest on it
    at_start: bool  # chosen before any test, since a cost, QALYs or a state's share rests on it
    spills: bool  # it acts on people without the test, so only a pathway that starts there moves it
    free: bool  # if not, it is tried only as modelled and at the `listed` points
    listed: tuple[float, ...] = ()

    @property
    def kind(self) -> str:
        """fpf, cutoff, cutoffs.low or cutoffs.high."""
        return self.name.partition(".")[2]

    def spread(self, count: int) -> list[float]:
        """Round points, evenly spaced across the range."""
        positions = (np.arange(count) + 0.5) / max(count, 1)
        if count > 4:  # enough to spare two for the ends
            positions = np.linspace(0, 1, count)
        return [self.near(position, 0.25 / count) for position in positions] if self.free else []

    def near(self, position: float, slack: float) -> float:
        """The roundest point of the range that is within `slack` of this position."""
        if steps := self._steps:
            return steps[round(np.clip(position, 0, 1) * (len(steps) - 1))]
        axis, (first, last) = axis_of(self.test), self._ends
        window = first + (last - first) * np.clip([position - slack, position + slack], 0, 1)
        if axis.kind == "fpf":
            window = USUAL_LOGIT_FPF + np.sinh(window)
        return roundest(*map(axis.point, window))

    def position(self, point: float) -> float:
        if steps := self._steps:
            return float(np.interp(point, steps, np.linspace(0, 1, len(steps))))
        axis, (first, last) = axis_of(self.test), self._ends
        low, high = map(axis.point, axis.positions[[0, -1]])
        scaled = float(axis.scale[0](np.clip(point, low, high)))
        return (self._crowded(scaled) - first) / (last - first)

    @property
    def _steps(self) -> tuple[float, ...]:
        """Those of a cohort's marker, among which a position is a rank."""
        return self.test.curve.steps if self.test.curve else ()

    @property
    def _ends(self) -> tuple[float, float]:
        first, *_, last = axis_of(self.test).positions
        return self._crowded(first), self._crowded(last)

    def _crowded(self, scaled: float) -> float:
        """False positive fractions crowd towards those at which tests usually work."""
        return float(np.arcsinh(scaled - USUAL_LOGIT_FPF) if self.kind == "fpf" else scaled)


def point_axes(structure: Structure, scope: Scope) -> dict[str, PointAxis]:
    """Each operating point that the search chooses, by its value's name."""
    graph, tests = scope.graph, structure.tests
    outcomes = [name for payoff in structure.outcomes.payoffs.values() for name in payoff.names]
    everyone = graph.behind([*structure.people.names, *outcomes])
    results = {name: graph.behind(_read_by(structure, scope, name)) for name in tests}
    payoffs = {name: graph.behind(test.payoff.names) for name, test in tests.items()}
    axes = {}
    for name, test in _point_names(structure):
        moved = {name, *graph.implied.get(name, ())}
        readers = frozenset(other for other in tests if moved & results[other])
        priced = {other for other in tests if moved & payoffs[other]}
        spills = bool(moved & everyone or priced - readers)
        free = _is_free(structure, scope, test, name)
        axes[name] = PointAxis(name, test, readers, spills or bool(priced), spills, free)
    listed: dict[str, dict[float, None]] = {name: {} for name in axes}
    for strategy in structure.strategies if axes else ():
        for _, _, points in points_by_step(structure, scope, strategy, axes):
            for name, point in points.items():
                listed[name][point] = None
    return {
        axis.name: replace(axis, listed=tuple(listed[axis.name]))
        for axis in sorted(axes.values(), key=lambda axis: not axis.at_start)
        if axis.free or listed[axis.name]
    }


def _point_names(structure: Structure) -> Iterator[tuple[str, Test]]:
    graph = structure.graph
    for test in structure.tests.values():
        for key in (test.curve.point, "cutoffs.low", "cutoffs.high") if test.curve else ():
            if (name := f"{test.name}.{key}") in graph.values or name in graph.implied:
                yield name, test


def _is_free(structure: Structure, scope: Scope, test: Test, name: str) -> bool:
    graph, tests = scope.graph, structure.tests
    if test.follows or len(axis_of(test).positions) == 1:
        return False
    # Accuracy `by` a result is stated for one point. Moving that would change the other test too.
    moved = {name, *graph.implied.get(name, ())}
    parents = {parent for other in tests.values() for parent in other.parents}
    if any(moved & graph.behind(tests[parent].names) for parent in parents):
        return False
    # No move may undo a replaced accuracy.
    read = graph.behind(test.names)
    point = graph.behind([name]) if name in read else set()
    unread = read - scope.at({name: 0.5}).graph.behind(test.names) - point
    return unread.union(graph.implied.get(name, ())).isdisjoint(structure.replaced)


def _read_by(structure: Structure, scope: Scope, name: str) -> set[str]:
    """The values that must be settled before this test is done."""
    joint, test = structure.joint, structure.tests[name]
    names = set(test.names).union(*(_read_by(structure, scope, other) for other in test.parents))
    if (entry := joint.entry_of.get(name)) is None:
        return names
    # Under these measures, whether one test's point is feasible hangs on the others' points.
    nested = any(len(joint.read_with[member.name]) > 1 for member in entry.tests)
    bounded = entry.measure in ("correlation", "evidence") or (
        entry.measure == "share_of_max" and nested
    )
    if bounded and any(scope[term].any() for term in entry.names):
        return names | joint.names([name])
    return names | set(entry.names)


def points_by_step(
    structure: Structure, scope: Scope, strategy: str, axes: Mapping[str, PointAxis]
) -> Iterator[tuple[Step, Scope, dict[str, float]]]:
    """Each `with` of a listed strategy, the scope under it, and the mean of each point it sets."""
    for step, inner, given in changes(structure, strategy, scope):
        names = [name for name in axes if name in given or _moves(axes[name], inner)]
        yield step, inner, {name: _mean(inner[name]) for name in names}


def _moves(axis: PointAxis, inner: Scope) -> bool:
    """Whether the `with` that made this scope moves the test by way of a parameter."""
    on_curve = not axis.test.follows and axis.name in inner.graph.behind(axis.test.names)
    return on_curve and inner.owner([axis.name]) is inner


def _mean(draws: Array) -> float:
    return float(draws[0] if np.ptp(draws) == 0 else draws.mean())
