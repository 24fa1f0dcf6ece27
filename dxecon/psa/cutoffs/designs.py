"""The cut-offs that a strategy leaves to be chosen, and the strategy at any choice of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

import numpy as np
from numpy.typing import ArrayLike

from dxecon.decision.pathways.tree import Leaf, Split, Step, Tree
from dxecon.decision.pathways.versions import readings, scopes_of, with_numbers
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import FAILED, Test
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers
from dxecon.psa.operating_points.axis import leader
from dxecon.psa.results.strategy_totals import Response
from dxecon.spec.sections.tests import SIDES

MOST_CUTOFFS = 12  # chosen at once


@dataclass(frozen=True, eq=False)
class Cutoff:
    """One cut-off of a test, throughout a strategy or only at the `step` that does the test."""

    name: str  # of its value
    test: Test
    written: float
    step: Step | None = None
    path: tuple[str, ...] = ()  # the results that lead to that step

    @property
    def after(self) -> str:
        return ", ".join(self.path)

    def shares_people_with(self, other: "Cutoff") -> bool:
        """Whether one person can meet both."""
        return all(mine == theirs for mine, theirs in zip(self.path, other.path, strict=False))


@dataclass(frozen=True, eq=False)
class Design:
    """A strategy with each of its cut-offs open. A choice is a position among each's `options`."""

    structure: Structure
    strategy: str
    cutoffs: tuple[Cutoff, ...]

    @property
    def is_adaptive(self) -> bool:
        return any(cutoff.step for cutoff in self.cutoffs)

    @cached_property
    def options(self) -> list[Array]:
        """For each cut-off: its marker's steps, and wherever the strategy cuts that marker."""
        found = []
        for test in (cutoff.test for cutoff in self.cutoffs):
            assert test.curve
            same = (c for c in self.cutoffs if c.test.evidence == test.evidence)
            written = [cutoff.written for cutoff in same if cutoff.test.assay == test.assay]
            found.append(np.union1d(test.curve.steps, written))
        return found

    @cached_property
    def ordered(self) -> list[tuple[int, int]]:
        """The positions of each low cut-off and of the high one that it must not pass."""
        names = [cutoff.name for cutoff in self.cutoffs]
        return [(at, at + 1) for at, name in enumerate(names) if name.endswith(".cutoffs.low")]

    def choice(self, points: Sequence[float]) -> Integers:
        return np.array([own.searchsorted(x) for own, x in zip(self.options, points, strict=True)])

    def points(self, choice: Integers) -> list[Array]:
        return [own[at] for own, at in zip(self.options, choice, strict=True)]

    @property
    def as_written(self) -> Integers:
        return self.choice([cutoff.written for cutoff in self.cutoffs])

    @property
    def spread(self) -> Integers:
        """An arbitrary choice, which is the same wherever the strategy has its cut-offs."""
        curves = [cutoff.test.curve.steps for cutoff in self.cutoffs if cutoff.test.curve]
        places = np.arange(1, len(curves) + 1) / (len(curves) + 1)
        return self.choice([own[int(len(own) * x)] for own, x in zip(curves, places, strict=True)])

    def met(self, pattern: int) -> int:
        """The cut-offs that someone can meet who is above those of `pattern`. Each is a bit."""

        def under(node: Tree, own: Mapping[str, list[int]]) -> int:
            if isinstance(node, Step):
                here = [at for at, cutoff in enumerate(self.cutoffs) if cutoff.step is node]
                for test in {self.cutoffs[at].test for at in here}:
                    own = {**own, test.name: [at for at in here if self.cutoffs[at].test is test]}
                return sum(1 << at for at in here) | under(node.then, own)
            branches = {} if isinstance(node, Leaf) else dict(node.branches)
            if isinstance(node, Split) and node.test in own:
                test = self.structure.tests[node.test]
                rising = test.results[::-1] if test.is_binary and _is_high(test) else test.results
                result = rising[sum(pattern >> at & 1 for at in own[node.test])]
                branches = {key: branches[key] for key in (result, FAILED) if key in branches}
            return reduce(or_, (under(branch, own) for branch in branches.values()), 0)

        shared: dict[str, list[int]] = {}
        for at, cutoff in enumerate(self.cutoffs):
            if cutoff.step is None:
                shared.setdefault(cutoff.test.name, []).append(at)
        everywhere = sum(1 << at for own in shared.values() for at in own)
        return everywhere | under(self.structure.strategies[self.strategy], shared)

    def tree(self, points: Sequence[ArrayLike]) -> Tree:
        """The strategy with a `with` of these cut-offs just before each test."""

        def cut(step: Step, rebuilt: Step) -> Tree:
            numbers = {
                cutoff.name: point
                for cutoff, point in zip(self.cutoffs, points, strict=True)
                if cutoff.test.name in _done_at(step) and cutoff.step in (None, step)
            }
            return with_numbers(rebuilt, numbers, self.structure.place) if numbers else rebuilt

        return _rebuilt(self.structure.strategies[self.strategy], cut)

    def response(self, scope: Scope, points: Sequence[ArrayLike]) -> Response:
        """The strategy at these cut-offs, each a number or one for each row."""
        pairs = zip(self.cutoffs, points, strict=True)
        everywhere = {cutoff.name: point for cutoff, point in pairs if cutoff.step is None}
        structure = self.structure
        if self.is_adaptive:
            structure = replace(structure, strategies={self.strategy: self.tree(points)})
        return Response(structure, self.strategy, scope.at(everywhere, hold=True))


def counted_tests(structure: Structure, strategy: str) -> list[Test]:
    """Those of a strategy's tests that have cut-offs of their own in a cohort."""
    tests = dict.fromkeys(leader(structure, name) for name in structure.tests_of(strategy))
    return [test for test in tests if test.is_counted]


def designs_of(structure: Structure, scope: Scope, strategy: str) -> list[Design]:
    """With one set of cut-offs for each test; then, if that differs, one for each place it is done.

    An InputError says why, if neither can stand for the strategy as it is written.
    """
    read: dict[Test, Scope] = {}
    for _, test, inner in readings(structure, scope, [strategy]):
        if test.is_counted and not test.follows:
            read.setdefault(test, inner)
    parents = {name for test in structure.tests.values() for name in test.parents}
    if stated := [test.label for test in read if test.name in parents]:
        raise InputError(f"Another test's accuracy is given `by` {listed(stated)} as it is cut.")
    shared = [Cutoff(n, t, _number(inner[n])) for t, inner in read.items() for n in t.cutoffs]
    designs = [Design(structure, strategy, tuple(shared))]
    if not structure.programmes_of(strategy):
        designs.append(Design(structure, strategy, tuple(_by_place(designs[0], scope))))
    designs = [own for at, own in enumerate(designs) if own.cutoffs and own.is_adaptive == at]
    own = Response(structure, strategy, scope).own()
    faithful = [
        d for d in designs if len(d.cutoffs) <= MOST_CUTOFFS and _is_faithful(d, scope, own)
    ]
    if designs and not faithful and (count := len(designs[-1].cutoffs)) > MOST_CUTOFFS:
        raise InputError(f"It has {count} of them, and the limit is {MOST_CUTOFFS}.")
    if designs and not faithful:
        raise InputError(
            "They are uncertain or differ by age, round or trait, or a replaced accuracy takes a "
            "test off its curve. To try others, use `for`."
        )
    return faithful


def _number(values: Array) -> float:
    return float(np.ravel(values)[0])


def _by_place(shared: Design, scope: Scope) -> Iterator[Cutoff]:
    """Its cut-offs, where a test that is done in several places has its own in each."""
    structure, strategy = shared.structure, shared.strategy
    scopes = {id(node): inner for node, inner in scopes_of(structure, strategy, scope)}
    steps = list(_steps(structure, structure.strategies[strategy], ()))
    for test in dict.fromkeys(cutoff.test for cutoff in shared.cutoffs):
        places = [(step, after) for step, after in steps if test.name in _done_at(step)]
        if len(places) < 2:
            yield from (cutoff for cutoff in shared.cutoffs if cutoff.test is test)
            continue
        for step, after in places:
            for name in test.cutoffs:
                yield Cutoff(name, test, _number(scopes[id(step)][name]), step, after)


def _is_faithful(design: Design, scope: Scope, own: Array) -> bool:
    """Whether it gives the strategy's own results, and each accuracy follows its cut-off."""
    response = design.response(scope, design.points(design.as_written))
    tests = {cutoff.test for cutoff in design.cutoffs}
    for _, test, inner in readings(response.structure, response.scope, [design.strategy]):
        for side in SIDES if test in tests and test.is_binary else ():
            if test.cutoffs[0] not in inner.graph.behind([f"{test.name}.{side}"]):
                return False
    return np.allclose(response.own(), own, rtol=1e-10, atol=1e-12)


def _is_high(test: Test) -> bool:
    return test.curve is not None and test.curve.positive == "above"


def _done_at(step: Step) -> tuple[str, ...]:
    return (*step.tests, *step.further_cutoffs)


def _steps(
    structure: Structure, node: Tree, after: tuple[str, ...]
) -> Iterator[tuple[Step, tuple[str, ...]]]:
    if isinstance(node, Step):
        yield node, after
        yield from _steps(structure, node.then, after)
    elif not isinstance(node, Leaf):
        label = structure.tests[node.test].label if isinstance(node, Split) else node.label
        for result, branch in node.branches.items():
            yield from _steps(structure, branch, (*after, f"{label} {result}"))


def _rebuilt(node: Tree, change: Callable[[Step, Step], Tree]) -> Tree:
    """A copy in which `change` makes each step, from the original and a copy of it."""
    if isinstance(node, Leaf):
        return node
    if isinstance(node, Step):
        return change(node, replace(node, then=_rebuilt(node.then, change)))
    return replace(node, branches={key: _rebuilt(n, change) for key, n in node.branches.items()})
