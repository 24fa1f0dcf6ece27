"""The best plan of a space by backward induction, and the efficient frontier of its plans.

With N the net benefit of a step's W (see `knowledge`), the value of a position x is

    V(x) = max(max_a N(x, a), max_t [N(x, t) + max_p sum_r V(x and t at p = r)])

over actions a, tests t not yet done and their operating points p. V at the start is the highest
expected net benefit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dxecon.graph.streams import Array
from dxecon.psa.search.plans import Plan
from dxecon.psa.search.space import Done, Space
from dxecon.psa.search.step_values import StepPayoffs

COST, QALYS, TESTS = range(3)
TIE = 1e-13  # a gain under this share of the amounts at stake is rounding error
BLOCK = 2_000_000  # positions x prices solved at once


class Point(NamedTuple):
    cost: float
    qalys: float
    plan: Plan


class Prices(NamedTuple):
    """Net benefit is `qaly` x QALYs - `money` x cost. With `money` 0, only QALYs count."""

    qaly: float
    money: float = 1.0

    def of(self, cost: Any, qalys: Any) -> Any:
        return self.qaly * qalys - self.money * cost

    def rounding(self, cost: Any, qalys: Any) -> Any:
        """A difference in net benefit that is only rounding error, at totals of this size."""
        return 100 * TIE * self.of(-np.abs(cost), np.abs(qalys))


class _Choices(NamedTuple):
    """Arrays of indices, whose last axis is the price."""

    first: Any  # the points chosen at the start
    steps: dict[Done, Any]  # the step to take at each position
    options: dict[tuple[Done, str], Any]  # the points to choose there, should this test be next


@dataclass(frozen=True)
class Solver:
    space: Space
    worth: StepPayoffs

    def best(self, prices: Sequence[Prices]) -> list[Point]:
        return [Point(cost, qalys, plan()) for cost, qalys, plan in self._solutions(prices)]

    def frontier(self, most_solutions: int) -> tuple[list[Point], bool]:
        """The corners of the frontier, and whether they are known to be all of them.

        Two corners are neighbours unless some plan beats both at the ICER between them, and the
        best such plan is another corner. So n corners take about 2n solutions.
        """
        points = self.best([Prices(0, 1), Prices(1, 0)])
        gaps, solved = [(points[0], points[1])], 2
        while gaps := [(a, b) for a, b in gaps if a.cost < b.cost and a.qalys < b.qalys]:
            if (solved := solved + len(gaps)) > most_solutions:
                return points, False
            chords = [Prices(b.cost - a.cost, b.qalys - a.qalys) for a, b in gaps]
            narrower = []
            for (a, b), chord, (cost, qalys, plan) in zip(
                gaps, chords, self._solutions(chords), strict=True
            ):
                if chord.of(cost - a.cost, qalys - a.qalys) > self._tie(chord):
                    points.append(corner := Point(cost, qalys, plan()))
                    narrower += [(a, corner), (corner, b)]
            gaps = narrower
        return points, True

    def _tie(self, prices: Prices) -> Any:
        return TIE * prices.of(-self.worth.largest[COST], self.worth.largest[QALYS])

    def _solutions(self, prices: Sequence[Prices]) -> Iterator[tuple[float, float, partial[Plan]]]:
        """Cost, QALYs and a way to the plan, which takes longer to write out than to find."""
        size = max(1, BLOCK // self.space.size)
        for start in range(0, len(prices), size):
            totals, choices = self._solve(Prices(*np.array(prices[start : start + size], float).T))
            for at, (cost, qalys, _) in enumerate(totals.T.tolist()):
                yield cost, qalys, partial(self._whole_plan, choices, at)

    def _solve(self, prices: Prices) -> tuple[Array, _Choices]:
        """For arrays of prices: the best plan's totals, and what to do at each position.

        Each test is charged a rounding error, so a tie goes to the plan with fewer tests on
        average, and after that to the step written first in the model and to the first point.
        """
        totals: dict[Done, Array] = {}  # (cost, QALYs or tests, *points, *results, price)
        steps, options, tie = {}, {}, self._tie(prices)
        for done, moves in self.space.moves.items():
            margin = self.worth.people[done][..., None] * tie / 10
            best = np.zeros((3, *margin.shape))
            best[COST] = np.inf
            to_beat, choice = np.full(margin.shape, -np.inf), np.zeros(margin.shape, np.int16)
            for at, (name, own) in enumerate(self.worth.steps[done].items()):
                total = own[..., None]
                if name in moves:
                    points, (result,) = self.space.added_axes(done, moves[name])
                    after = totals[moves[name]].sum(axis=1 + result)
                    if points:
                        after, options[done, name] = self._best_option(
                            after, points, prices, margin
                        )
                    total = total + after
                benefit = _benefit(total, prices, tie)
                better = benefit > to_beat
                np.copyto(best, total, where=better)
                np.copyto(to_beat, benefit + margin, where=better)
                np.copyto(choice, at, where=better)
            totals[done], steps[done] = best, choice
        at_start = range(len(self.space.chosen(())))
        whole, first = self._best_option(totals[()], at_start, prices, tie / 10)
        if np.isinf(whole).any():
            raise self.space.structure.outcomes.place.error(
                "every pathway that may be searched reaches an action in a state that has no "
                "outcome for it. Add the missing outcomes, or allow more tests."
            )
        return whole, _Choices(first, steps, options)

    def _best_option(
        self, totals: Array, points: Sequence[int], prices: Prices, margin: Array
    ) -> tuple[Array, Any]:
        """The totals at the best choice along these axes of points, and its flat index."""
        moved = np.moveaxis(totals, [1 + at for at in points], range(1, 1 + len(points)))
        flat = moved.reshape(3, -1, *moved.shape[1 + len(points) :])
        benefit = np.fmax(_benefit(flat, prices, self._tie(prices)), -np.inf)
        option = (benefit >= benefit.max(axis=0) - margin).argmax(axis=0)
        return np.take_along_axis(flat, option[None, None], axis=1)[:, 0], option

    def _whole_plan(self, choices: _Choices, price: int) -> Plan:
        known = self._unravel(self.space.chosen(()), choices.first[price])
        return self._plan(choices, price, (), known).under(self._points(known))

    def _plan(self, choices: _Choices, price: int, done: Done, known: dict[str, int]) -> Plan:
        """`known` has the index of each point that has been chosen, and of each result."""
        cell = (*(known[name] for name in (*self.space.chosen(done), *done)), price)
        step = list(self.worth.steps[done])[choices.steps[done][cell]]
        if (after := self.space.moves[done].get(step)) is None:
            return Plan(step)
        names = [name for name in self.space.chosen(after) if name not in known]
        new = self._unravel(names, choices.options[done, step][cell]) if names else {}
        branches = tuple(
            self._plan(choices, price, after, {**known, **new, step: result})
            for result in range(len(self.space.structure.tests[step].all_results))
        )
        return Plan(step, branches, tuple(self._points(new).items()))

    def _unravel(self, names: Sequence[str], option: int) -> dict[str, int]:
        indices = np.unravel_index(option, [len(self.space.options[name]) for name in names])
        return dict(zip(names, map(int, indices), strict=True))

    def _points(self, indices: dict[str, int]) -> dict[str, float]:
        points = {name: self.space.options[name][at] for name, at in indices.items()}
        return {name: point for name, point in points.items() if point is not None}


def _benefit(total: Array, prices: Prices, tie: Array) -> Array:
    with np.errstate(invalid="ignore"):  # a step ruled out is NaN if money is free
        return prices.of(total[COST], total[QALYS]) - tie * total[TESTS]
