"""What a budget needs of a delay: when its visits are paid for, and what they use."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dxecon.decision.delays.delay import Delay
from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.pathways.ledger import Ledger
from dxecon.decision.pathways.mixtures import members
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.varying import pick
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.sections.by import TRUE_STATE

MARK = 2.0**20  # a use is given this cost, so that it stands clear of rounding
Parts = dict[str, Array]  # by category


def delayed_in(payoff: Payoff, scope: Scope) -> Iterator[tuple[DelayedCohort, Array]]:
    """An outcome's cohorts that go through a delay, each with its share of the people."""
    for cohort, share in (members(payoff.cohort) if payoff.cohort else {}).items():
        if isinstance(cohort, DelayedCohort):
            yield cohort, scope[share] if share else np.ones(1)


def as_budgeted(payoff: Payoff, scope: Scope, *, with_outcomes: bool) -> Scope:
    """Where an outcome's own cost holds no visits, as `accrued` places them all."""
    for cohort, _ in delayed_in(payoff, scope):
        marks = cohort.course.delay.marks
        return scope.at({marks.ahead: 1, marks.outcomes: float(not with_outcomes)})
    return scope


def typed_costs(delay: Delay, scope: Scope) -> Iterator[str]:
    """Those of the outcomes in which its visits end."""
    scopes = delay.flow.scopes(scope)
    for state, endings in delay.endings.items():
        for ending in endings:
            name = pick(ending.payoff.cost, {TRUE_STATE: state})
            if scopes[ending.phase.region][name].any():
                yield name


def accrued(
    cohort: DelayedCohort, scope: Scope, times: Array, plain: Callable[[Scope, Array], Parts]
) -> Parts:
    """Its costs by these times: (time, row). `plain` gives them as its cycles count them.

    Cycles count a share of each visit at the start of the cycle in which it falls, which is the end
    of the one before. That share is moved on by a cycle.
    """
    if cohort.course.is_continuous:
        return plain(scope, times)
    counted, without = (scope.at({cohort.course.delay.marks.ahead: x}) for x in (0, 1))
    years = scope.rows[cohort.course.timing("cycle_years", scope)].item()
    earlier, begun = (times - years).clip(0), (times / years).clip(0, 1)[:, None]
    first = {key: begun * own for key, own in _first_visits(cohort, counted).items()}
    last = {key: -own for key, own in plain(without, earlier).items()}
    parts = [plain(without, times), plain(counted, earlier), last, first]
    keys = dict.fromkeys(key for own in parts for key in own)
    return {key: sum((own[key] for own in parts if key in own), np.zeros(1)) for key in keys}


def uses(cohort: DelayedCohort, scope: Scope, cost: Callable[[Scope], Array]) -> Parts:
    """How often its visits have each test and action, from any undiscounted `cost` of it."""
    base = cost(scope)
    marks = cohort.course.delay.marks.uses
    return {name: (cost(scope.at({mark: MARK})) - base) / MARK for name, mark in marks.items()}


def at_visits(ledger: Ledger) -> Parts:
    """The same for each person who enters a strategy, up to the horizon: (row,)."""
    found: Parts = {}
    for source, scope, reach in ledger.entries:
        people = ledger.shares * ledger.rows[reach]
        for payoff, share in zip(source.payoffs.values(), people, strict=True):
            for cohort, own in delayed_in(payoff, scope) if payoff and share.any() else ():
                for name, count in uses(cohort, scope, partial(_whole_cost, cohort)).items():
                    found[name] = found.get(name, 0) + share * own * count
    return found


def _whole_cost(cohort: DelayedCohort, scope: Scope) -> Array:
    items = cohort.items(scope)
    later = (amounts[0] for item, amounts in items.items() if item.measure == "cost")
    return sum([*later, *_first_visits(cohort, scope).values()], np.zeros(1))


def _first_visits(cohort: DelayedCohort, scope: Scope) -> Parts:
    amounts = cohort.course.start(scope)[1].items()
    return {key: scope.rows[node] for (measure, key), node in amounts if measure == "cost"}
