"""All that can be known of a person part-way along a pathway, and what each next step is worth.

A position is a set of tests done at chosen operating points, with their results x. For a cost or
QALYs v, by true state s,

    W(x, v) = mean over draws of  sum_s share(s) P(x | s) v(s).

A pathway's expected cost, or QALYs, is a sum of such terms: one for each test and each action, at
the position where it falls. The mean is of the product, so inputs may be correlated in any way.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dxecon.decision.people import ROW
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.search.pattern_sums import Sums
from dxecon.psa.search.space import Done, Space

UNREACHED = 1e-15  # a chance that is zero but for rounding


@dataclass(frozen=True)
class StepPayoffs:
    """W at every position. A step's array is (cost, QALYs or tests, *points, *results).

    An action costs infinitely much where it would reach a state in which it has no outcome, and so
    does every step at operating points where the model has no value.
    """

    steps: dict[Done, dict[str, Array]]  # by action, or by test that may come next
    people: dict[Done, Array]  # the share of people at each position
    largest: Array  # the greatest cost and QALYs of any step, which set the size of rounding error
    passed_over: bool  # whether there were such points


def expected_step_payoffs(space: Space, scope: Scope) -> StepPayoffs:
    structure = space.structure
    outcomes, sources = structure.outcomes, list(structure.sources.actions.values())
    lacking = [
        np.array([[float(own is None)] for own in each.payoffs.values()]) for each in sources
    ]
    sources += structure.sources.tests.values()
    column_of = {source.name: at for at, source in enumerate(sources)}

    def amounts(inner: Scope) -> list[Array]:
        nodes = (each.amount(part, inner) for each in sources for part in ("cost", "qalys"))
        return [inner.rows[node] for node in nodes]

    @lru_cache(maxsize=1)
    def columns(inner: Scope) -> list[Array]:
        shares = structure.people.shares(inner)
        weighted = [shares * amount for amount in amounts(inner)]
        return [*weighted, *lacking, shares]

    sums: dict[Done, Array] = {}  # (*points, *results, column)
    from_draws = Sums(space, scope, columns)
    steps: dict[Done, dict[str, Array]] = {}
    for done, moves in space.moves.items():
        if moves:
            wider = next(iter(moves.values()))
            sums[done] = _narrowed(sums[wider], *space.added_axes(done, wider))
        else:
            sums[done] = from_draws.of(done)
        found, steps[done] = np.moveaxis(np.nan_to_num(sums[done]), -1, 0), {}
        valueless = np.isnan(sums[done][..., -1])
        for name in (*outcomes.actions, *moves):
            cost, qalys = found[2 * column_of[name] : 2 * column_of[name] + 2]
            if name in outcomes.actions:
                cost = np.where(found[2 * len(sources) + column_of[name]] > UNREACHED, np.inf, cost)
            elif not set(done).isdisjoint(structure.joint.read_with[name]):
                cost = qalys = np.zeros_like(cost)  # that measurement has been paid for
            cost = np.where(valueless, np.inf, cost)
            steps[done][name] = np.stack([cost, qalys, found[-1] * (name in moves)])
    _keep_spills_to_their_tests(space, steps[()])
    sizes = np.array([np.abs(amount).mean(axis=ROW).max() for amount in amounts(scope)])
    people = {done: np.nan_to_num(table[..., -1]) for done, table in sums.items()}
    passed_over = any(np.isnan(table[..., -1]).any() for table in sums.values())
    return StepPayoffs(steps, people, sizes.reshape(-1, 2).max(axis=0), passed_over)


def _keep_spills_to_their_tests(space: Space, first_steps: dict[str, Array]) -> None:
    """Nobody is to gain from the operating point of a test that is not done."""
    for at, name in enumerate(space.chosen(())):
        axis, moved = space.axes[name], [point is not None for point in space.options[name]]
        for step, (cost, *_) in first_steps.items():
            if axis.spills and step not in axis.readers:
                np.moveaxis(cost, at, 0)[moved] = np.inf


def _narrowed(sums: Array, points: list[int], results: list[int]) -> Array:
    """Sums before a test, from those after. They are the same at any of its feasible points."""
    before = sums.sum(axis=tuple(results))
    return np.fmax.reduce(before, axis=tuple(points)) if points else before
