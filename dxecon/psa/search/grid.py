"""Which operating points the search tries: a grid first, then points closer to the best."""

import bisect
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from dxecon.errors import InputError
from dxecon.graph.population_average import open_settings
from dxecon.graph.scope import Scope
from dxecon.psa.search.backward_induction import Point, Prices
from dxecon.psa.search.pattern_sums import independent_groups, one_pass
from dxecon.psa.search.plans import Plan, tests_in
from dxecon.psa.search.points import PointAxis
from dxecon.psa.search.space import MAX_POSITIONS, Done, Options, Space

MOST_POINTS = 40  # across one curve
ENOUGH_POINTS = 12  # with fewer in the grid, each curve is also followed by itself
GRID_POSITIONS = 20_000
FINEST = 1 / 1_000  # of a curve's range
MOST_SWEEPS = 4  # at one distance

# Work is counted in cells of a plain joint table, never in seconds, so that results repeat.
GRID_WORK = 4_000
LISTED_WORK = 40_000  # allowed for the points of listed strategies
POSITIONS_PER_CELL = 20
# How many times the work it is, when tests are joined or averaged in these ways.
NESTED, COPULA, AVERAGED, AVERAGED_TOGETHER, NEW_PAYOFFS = 3, 4, 10, 200, 10


def with_grid(space: Space, scope: Scope, *, passes: int = 1) -> tuple[Space, int]:
    """The space with as many points as is quick for so many passes, and that number per curve.

    They are the model's own, those of listed strategies, and an even spread.
    """

    def having(listed: int, spread: int) -> Space:
        options = {
            name: _distinct([None, *axis.listed[:listed], *axis.spread(spread)])
            for name, axis in space.axes.items()
        }
        return replace(space, options=options)

    def too_large(trial: Space, positions: int, limit: int) -> bool:
        return trial.size > positions or passes * work(trial, scope) > limit

    if not space.axes:
        return space, 0
    listed = max(len(axis.listed) for axis in space.axes.values())
    listed = _most(listed, lambda n: too_large(having(n, 0), MAX_POSITIONS, LISTED_WORK))
    spread = _most(MOST_POINTS, lambda n: too_large(having(listed, n), GRID_POSITIONS, GRID_WORK))
    return having(listed, spread), spread


def _most(limit: int, too_many: Callable[[int], bool]) -> int:
    return bisect.bisect_left(range(1, limit + 1), True, key=too_many)


def _distinct(points: Iterable[float | None]) -> Options:
    return tuple(dict.fromkeys(points))


def work(space: Space, scope: Scope) -> float:
    """Roughly what it takes to value a space's positions, beyond the tables of the model itself."""
    passes = {one_pass(space, done) for done, moves in space.moves.items() if not moves}
    cells = sum(
        math.prod(space.grid(group) + space.shape(group)) * _slowness(space, scope, group)
        for tests in passes
        for group in independent_groups(space, scope, tests)
        if space.chosen(group)
    )
    return cells + space.size / POSITIONS_PER_CELL


def _slowness(space: Space, scope: Scope, group: Done) -> int:
    joint = space.structure.joint
    times = NEW_PAYOFFS if space.chosen(()) else 1
    if open_settings(scope, joint.names(group)):
        times *= AVERAGED_TOGETHER if group[1:] else AVERAGED
    if len({joint.tests[test].measurement for test in group}) < len(group):
        times *= NESTED
    entries = [joint.entry_of[test] for test in group if test in joint.entry_of]
    if any(entry.measure == "latent_correlation" for entry in entries):
        times *= COPULA * max(1, len(group) - 1)
    return times


@dataclass
class Refiner:
    """A compass search: one curve at a time is tried either side of the best plan's points, at a
    distance that halves once nothing is gained. The plan is solved afresh at each try."""

    space: Space
    scope: Scope
    spread: int  # the points across each curve that have been tried already
    solve: Callable[[Space, Plan, Prices], Point]
    allowed: float  # the work that is left
    finished: bool = True

    def refine(self, best: Point, price: Prices) -> Point:
        axes = [axis for axis in self.space.axes.values() if axis.free]
        distances: list[float | None] = [None] if self.spread < ENOUGH_POINTS else []
        distance = 1 / max(self.spread, ENOUGH_POINTS)
        while (distance := distance / 2) > FINEST:
            distances.append(distance)
        for away in distances:
            for _ in range(MOST_SWEEPS):
                before = best
                for axis in axes:
                    best = self._moved(best, price, axis, away)
                if best is before:
                    break
        return best

    def _moved(self, best: Point, price: Prices, axis: PointAxis, away: float | None) -> Point:
        """The better of this plan and those with one point moved: so far, or else anywhere."""
        used = {name: _points_used(best.plan, each) for name, each in self.space.axes.items()}
        tried = axis.spread(ENOUGH_POINTS) if away is None else self._beside(axis, used, away)
        if not tried:
            return best
        options = {name: points or (None,) for name, points in used.items()}
        options[axis.name] = _distinct([*options[axis.name], *tried])
        tests = frozenset([axis.test.name, *(test for test, _ in tests_in(best.plan))])
        nearby = replace(self.space, options=options, only=tests)
        if nearby.size > MAX_POSITIONS or (needed := work(nearby, self.scope)) > self.allowed:
            self.finished = False
            return best
        self.allowed -= needed
        try:
            found = self.solve(nearby, best.plan, price)
        except InputError:  # the model has no value at any of these points
            return best
        gain = price.of(found.cost - best.cost, found.qalys - best.qalys)
        return found if gain > price.rounding(best.cost, best.qalys) else best

    def _beside(self, axis: PointAxis, used: dict[str, Options], away: float) -> list[float]:
        centres = [point for point in used[axis.name] if point is not None]
        if None in used[axis.name] and axis.name in self.scope.graph.values:
            centres.append(float(self.scope[axis.name].mean()))
        return [
            axis.near(axis.position(centre) + side * away, away / 3)
            for centre in centres
            for side in (-1, 1)
        ]


def _points_used(plan: Plan, axis: PointAxis) -> Options:
    if axis.at_start:
        return (dict(plan.points).get(axis.name),)
    return _distinct(points.get(axis.name) for t, points in tests_in(plan) if t in axis.readers)
