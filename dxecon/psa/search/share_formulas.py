"""The search when costs or QALYs read `share()`, so that one person's route affects everyone's.

Net benefit is then not a sum over results. Near one plan it almost is: hold the shares at that
plan's, and charge each test and action a toll for what one more person there does to the others.
The best plans of that sum are evaluated in full, and the best of them is the next to be held.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.pathways.ledger import Ledger, ledger_of, share_of
from dxecon.decision.structure import Structure
from dxecon.formulas.formula import SHARE
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.search.backward_induction import Point, Prices, Solver
from dxecon.psa.search.plans import Plan, extras_of, plan_of, with_plans
from dxecon.psa.search.space import Space
from dxecon.psa.search.step_values import StepPayoffs, expected_step_payoffs

ROUNDS = 10
SOLUTIONS = 30  # for the frontier in each round
NUDGE = 1e-5


@dataclass(frozen=True)
class _Trial:
    point: Point
    shares: dict[str, float]
    tolls: dict[str, Array]  # the slopes of cost and QALYs in each share


def shares_read(structure: Structure) -> list[str]:
    payoffs = [*structure.outcomes.payoffs.values(), *(t.payoff for t in structure.tests.values())]
    read = structure.graph.behind(name for payoff in payoffs for name in payoff.names)
    return sorted(name for name in read if name.startswith(f"{SHARE}("))


def good_plans(space: Space, scope: Scope, names: list[str]) -> list[Point]:
    """Plans with their true cost and QALYs, among them every listed strategy that is a plan."""
    structure, prices = space.structure, [Prices(wtp) for wtp in space.structure.wtp]
    trials: dict[Plan, _Trial] = {}

    def attempt(plans: list[Plan]) -> None:
        for plan in plans:
            if plan not in trials:
                trials[plan] = _trial(structure, scope, plan, names)

    def solve(shares: dict[str, float], tolls: dict[str, Array]) -> None:
        solver = Solver(space, _with_tolls(expected_step_payoffs(space, scope.at(shares)), tolls))
        attempt([point.plan for point in solver.best(prices) + solver.frontier(SOLUTIONS)[0]])

    inside = [name for name in structure.strategies if not extras_of(space, scope, name)]
    attempt([plan_of(space, scope, name) for name in inside])
    # A formula need make sense only for shares that pathways give, so start from one's.
    first = next(iter(structure.strategies))
    solve(_shares(ledger_of(structure, first, scope), names), {})
    held: set[Plan] = set()
    for price in itertools.islice(itertools.cycle(prices), max(ROUNDS, 2 * len(prices))):
        if fresh := [trial for plan, trial in trials.items() if plan not in held]:
            best = max(fresh, key=lambda trial: price.of(trial.point.cost, trial.point.qalys))
            held.add(best.point.plan)
            solve(best.shares, best.tolls)
    return [trial.point for trial in trials.values()]


def plan_near(space: Space, scope: Scope, names: list[str], held: Plan, price: Prices) -> Point:
    """The best plan of the sum that holds near this one, with its true cost and QALYs."""
    near = _trial(space.structure, scope, held, names)
    solver = Solver(
        space, _with_tolls(expected_step_payoffs(space, scope.at(near.shares)), near.tolls)
    )
    return _trial(space.structure, scope, solver.best([price])[0].plan, names).point


def _trial(structure: Structure, scope: Scope, plan: Plan, names: list[str]) -> _Trial:
    planned = with_plans(structure, {"searched": plan})
    ledger = ledger_of(planned, "searched", scope)
    shares, totals, tolls = _shares(ledger, names), _totals(ledger), {}
    own = {name: ledger.share(name) for name in planned.shares_used}
    for name in own:
        step = NUDGE if shares[name] < 0.5 else -NUDGE
        tolls[name] = (_totals(ledger.with_shares({name: own[name] + step})) - totals) / step
    return _Trial(Point(float(totals[0]), float(totals[1]), plan), shares, tolls)


def _totals(ledger: Ledger) -> Array:
    return np.array([mean(ledger.per_person(part)) for part in (ledger.cost, ledger.qalys)])


def _shares(ledger: Ledger, names: list[str]) -> dict[str, float]:
    return {name: float(mean(ledger.rows[ledger.share(name)])) for name in names}


def _with_tolls(found: StepPayoffs, tolls: dict[str, Array]) -> StepPayoffs:
    def tolled(step: str, own: Array, people: Array) -> Array:
        toll = tolls.get(share_of(step))
        return own if toll is None else own + np.multiply.outer([*toll, 0], people)

    steps = {
        done: {step: tolled(step, own, found.people[done]) for step, own in options.items()}
        for done, options in found.steps.items()
    }
    return replace(found, steps=steps)
