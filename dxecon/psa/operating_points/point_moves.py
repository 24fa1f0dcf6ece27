"""Moving a test's operating point in one strategy, whose `with` may have a say in it."""

from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.moving import move
from dxecon.decision.pathways.versions import readings
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.errors import InputError, listed
from dxecon.graph.named_values import layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.operating_points.axis import NAMES, Axis, leader
from dxecon.spec.sections.tests import SIDES


@dataclass(frozen=True, eq=False)
class Mover:
    """An axis as one strategy can be moved along it."""

    structure: Structure
    strategy: str
    axis: Axis
    # The points that the strategy sets outright, to one value. It is then that value which moves.
    own_points: frozenset[str] = frozenset()
    is_shifted: bool = False  # whether a `with` takes the test elsewhere than the point moved

    def move(self, scope: Scope, position: float) -> Scope:
        """The scope with the base point there. Each `with` on its accuracy still applies."""
        name = f"{self.axis.test.name}.{self.axis.kind}"
        numbers = {name: self.axis.point(position)}
        if self.own_points:
            return replace(scope.at(numbers), held=scope.held | self.own_points | {name})
        is_written = bool(scope.graph.values[name].text)  # the summary point is nobody's choice
        return move(self.structure, scope, numbers) if is_written else scope.at(numbers)

    def accuracy(self, scope: Scope) -> list[Array]:
        """Sensitivity and specificity where the strategy first reads the test."""
        test, inner = self.readings(scope)[0]
        return [inner[f"{test.name}.{side}"] for side in SIDES]

    def readings(self, scope: Scope) -> list[tuple[Test, Scope]]:
        structure = self.structure
        found = (
            (test, inner)
            for _, test, inner in readings(structure, scope, [self.strategy])
            if leader(structure, test.name) is self.axis.test
        )
        return list(dict.fromkeys(found))

    def points(self, scope: Scope) -> list[Array]:
        return [inner[f"{test.name}.{self.axis.kind}"] for test, inner in self.readings(scope)]


def movers_of(
    structure: Structure, scope: Scope, strategies: list[str], axis: Axis
) -> tuple[list[Mover], list[str]]:
    """Those of the strategies that can be moved, and notes on the others and on shifted points."""
    movers, label, notes = [], axis.test.label, []
    refused: dict[str, list[str]] = {}
    for strategy in strategies:
        try:
            movers.append(_mover(structure, scope, strategy, axis))
        except InputError as error:
            refused.setdefault(str(error), []).append(strategy)
    for why, names in refused.items():
        notes.append(f"{label} was not moved along its curve in {listed(names, most=4)}. {why}")
    if shifted := [mover.strategy for mover in movers if mover.is_shifted]:
        notes.append(
            f"In {listed(shifted, most=4)}, a `with` changes the {NAMES[axis.kind]} of {label} "
            "further. The point given is the one before that change."
        )
    return movers, notes


def _mover(structure: Structure, scope: Scope, strategy: str, axis: Axis) -> Mover:
    """How this strategy moves along the axis. An InputError says why, if it cannot."""
    mover, positions = Mover(structure, strategy, axis), axis.positions
    if not mover.readings(scope):
        raise InputError("It is done there, but its result is never read.")
    # Two points near the model's own, since a `with` may take others out of range.
    point = f"{axis.test.name}.{axis.kind}"
    if clocks_read(scope.graph, [point]):
        own, *others = mover.points(scope)
        if not all(np.array_equal(own, other) for other in others):
            raise InputError("It is read at several points there. To try others, use `for`.")
    else:
        own = scope[point]
    trials = sorted(positions, key=lambda position: abs(axis.point(position) - own.mean()))[:2]
    first, second = (mover.points(mover.move(scope, trials[at])) for at in (0, -1))
    if all(map(np.array_equal, first, second)) and len(trials) > 1:
        if not all(np.array_equal(first[0], other) for other in first):
            raise InputError("Its `with` sets several points. To try others, use `for`.")
        named = frozenset(f"{test.name}.{axis.kind}" for test, _ in mover.readings(scope))
        mover = replace(mover, own_points=named)
    elif not np.allclose(first[0], axis.point(trials[0]), rtol=1e-9, atol=0):
        mover = replace(mover, is_shifted=True)
    if fixed := _off_the_curve(mover, scope, mover.move(scope, trials[0])):
        raise InputError(
            f"Replacing {listed(fixed)} takes it off its curve. For a change that holds along "
            f"the curve, write one such as `{axis.test.name}.sensitivity * 0.9`."
        )
    return mover


def _off_the_curve(mover: Mover, scope: Scope, moved: Scope) -> list[str]:
    """The replaced values that a move along the curve would undo, or that would undo the move."""
    test = mover.axis.test
    point, sides = f"{test.name}.{mover.axis.kind}", [f"{test.name}.{side}" for side in SIDES]
    fixed = [side for side in sides if layers(scope.graph.values[side])[-1].text]
    overruled = [
        [
            side
            for side in (f"{read.name}.{key}" for key in SIDES)
            if point in moved.graph.behind([side])
            and inner.graph.behind([side]).isdisjoint([point, f"{read.name}.{mover.axis.kind}"])
        ]
        for read, inner in mover.readings(moved)
    ]
    return list(dict.fromkeys(fixed + overruled[0] if all(overruled) else fixed))
