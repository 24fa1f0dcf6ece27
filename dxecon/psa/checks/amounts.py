"""Checks that costs come from costs, and QALYs from utilities."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dxecon.decision.pathways.itemising import programme_counts
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.decision.validity.lifetimes import cohort_totals, totals_read
from dxecon.decision.varying import each
from dxecon.errors import InputError, listed
from dxecon.graph.declare import categories
from dxecon.graph.definitions import chain_of_names
from dxecon.graph.scope import Scope
from dxecon.psa.checks.cohorts import full_health
from dxecon.psa.checks.held_values import at_means, probabilities, told
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import AT_LEAST, AT_MOST, Findings, Trial, attempt
from dxecon.psa.results.strategy_totals import COST, QALYS, tests_used

# A weight in this range is a share of people. Any other converts units, as a price of a QALY does.
LEAST_SHARE, ROUNDING = 0.01, 1e-6
MOST_UTILITY = 2  # a patient's and a carer's


def utilities(subject: Subject) -> Findings:
    """Full health gives life years, and so a utility is on a scale whose top is 1."""
    if not subject.structure.effect.is_qalys:
        yield "The measure of effect uses no utilities."
        return
    for followed in subject.cohorts:
        for state in followed.cohort.chain.states:
            try:
                utility = followed.scope[state.utility]
            except InputError:  # it changes from cycle to cycle
                continue
            if utility.max() > MOST_UTILITY:
                what = f"The utility of {state.name} in {followed.label}"
                yield Trial(what, utility, 1, AT_MOST, hint="Write a percentage as a proportion.")
    yield from full_health(subject)


def _payoffs(subject: Subject) -> Iterator[tuple[Payoff, Scope]]:
    for name in subject.strategies:
        yield from ledger_of(subject.structure, name, subject.means).payoffs()


def _is_misplaced(structure: Structure, scope: Scope, name: str, measure: str) -> bool:
    """Whether an amount takes a cohort's total of another kind, with nothing to convert it."""
    totals = cohort_totals(structure)
    read = totals_read(structure, scope.graph, [name])
    others = [total for total in read if totals[total][1] != measure]
    years = 0.0
    for total in others:
        cohort, kind = totals[total]
        try:
            weight = float((scope.at({total: scope[total] + 1})[name] - scope[name])[0])
        except InputError:  # it changes from cycle to cycle
            return chain_of_names(scope.graph, name)[-1] in others
        if kind != "life_years":
            if LEAST_SHARE <= abs(weight) <= 1 + ROUNDING:
                return True
        # Life years stand for QALYs in a model that gives no utilities.
        elif measure == "cost" or any(
            scope.graph.values[state.utility].text for state in cohort.chain.states
        ):
            years += weight
    return abs(years - 1) < ROUNDING


def nothing_from_nothing(subject: Subject) -> Findings:
    yield from attempt(subject.structure.effect.plural, partial(_nothing, subject, QALYS, "qalys"))
    yield from attempt("costs", partial(_nothing, subject, COST, "cost"))


def _nothing(subject: Subject, part: int, measure: str) -> Findings:
    structure, names = subject.structure, subject.structure.amounts(measure)
    places = [(name, subject.means) for name in names]
    for payoff, scope in _payoffs(subject) if structure.cohorts else ():
        own = getattr(payoff.own or payoff, measure)
        places += [(name, scope) for name in each(own)]
    misplaced = dict.fromkeys(
        name for name, scope in places if _is_misplaced(structure, scope, name, measure)
    )
    zeros = dict.fromkeys((name for name in names if name not in misplaced), 0.0)
    # A cohort's total that has been replaced is an amount that the user wrote.
    written = {name for name, _ in structure.versions}
    for total in (f"{cohort}.{measure}" for cohort in structure.cohorts):
        if total in written or subject.means.graph.values[total].text:
            zeros[total] = 0.0
    following = structure.followers(zeros)
    held = at_means(subject, (name for name in probabilities(subject) if name in following))
    hint = f"A cohort's total of another kind enters {listed(misplaced)}." if misplaced else ""
    effects = "every utility and toll" if structure.effect.is_qalys else "every effect"
    word, how = ("Cost", "every cost") if part == COST else (structure.effect.heading, effects)
    for name, found in zip(subject.strategies, subject.results(held | zeros)[part], strict=True):
        yield Trial(f"{word} of {name} with {how} 0", found, 0, hint=hint)


def price_rise(subject: Subject) -> Findings:
    structure = subject.structure
    used = tests_used(structure, subject.strategies)
    if not used:
        yield "No strategy has a test."
    # Every price is held, so that one which follows another, or which a `with` sets, stays put.
    names = (name for test in structure.tests.values() for name in each(test.payoff.cost))
    prices = at_means(subject, names)
    yield from _negative_prices(subject, set(prices))
    for test in used:
        yield from attempt(test, partial(_dearer, subject, structure.tests[test], prices))


def _negative_prices(subject: Subject, prices: set[str]) -> Findings:
    """A formula or a sum of parts may net off a saving, so only a price as typed is judged."""
    found = {}
    for payoff, scope in _payoffs(subject):
        graph = scope.graph
        for name in sorted(prices.intersection(each(payoff.cost))):
            typed = not graph.values[chain_of_names(graph, name)[-1]].definition.inputs
            if typed and "" in categories(graph, name) and scope[name][0] < 0:
                found[name] = scope[name]
    for name, price in found.items():
        yield Trial(name, price, 0, AT_LEAST, hint="A price is not negative.")


def _dearer(subject: Subject, test: Test, prices: dict[str, float]) -> Findings:
    structure, graph, own = subject.structure, subject.means.graph, list(each(test.payoff.cost))
    raised = {name: prices[name] + 1 for name in own}
    # The parameter that a price only names is that price too.
    named = {other: raised[name] for name in own for other in chain_of_names(graph, name)}
    following = structure.followers(named)
    held = at_means(subject, (name for name in _may_follow(subject, named) if name in following))
    yield from told(held, f"the price of {test.label}")
    held |= prices
    before, after = subject.results(held), subject.results(held | named)
    costs = [*structure.amounts("cost"), *(f"{cohort}.cost" for cohort in structure.cohorts)]
    if not structure.followers(own).intersection(costs) <= held.keys():
        yield f"Other costs read the price of {test.label}, so they were set to 0 for it."
        held = dict.fromkeys(costs, 0.0) | held
    low, high = (subject.results(held | own_prices)[COST] for own_prices in ({}, raised))
    scope = subject.means.at(held, hold=True)
    for at, name in enumerate(subject.strategies):
        ledger = ledger_of(structure, name, scope)
        uses = ledger.per_person(ledger.tests.get(test.name, np.zeros(1)))
        uses = uses + sum(
            each.discounted_uses(test.name) for each in programme_counts(structure, ledger)
        )
        hint = f"Something other than a cost reads {listed(named, 'or')}."
        what = f"The change in {structure.effect.plural} of {name} if {test.label} costs 1 more"
        slack = 1e-13 * abs(before[QALYS, at])
        yield Trial(what, after[QALYS, at] - before[QALYS, at], 0, slack=slack, hint=hint)
        what = f"The rise in cost of {name} if {test.label} costs 1 more"
        yield Trial(what, high[at] - low[at], uses, slack=1e-13 * abs(high[at]))


def _may_follow(subject: Subject, price: dict[str, float]) -> Iterator[str]:
    """The values by which a price can rightly move QALYs: uptake, accuracy and a cohort's moves."""
    yield from probabilities(subject)
    graph = subject.means.graph
    for name, cohort in subject.structure.cohorts.items():
        states = cohort.chain.states
        moves = [move for state in states for move in state.moves]
        rewards = [state.utility for state in states] + [m.qalys for m in moves if m.qalys]
        if graph.behind(rewards).isdisjoint(price):
            yield from (f"{name}.qalys", f"{name}.life_years")
