"""Checks that costs come from costs, and QALYs from utilities."""

from functools import partial

import numpy as np

from dxecon.decision.markov.cohorts import Total
from dxecon.decision.tally import tally
from dxecon.decision.tests import Test
from dxecon.decision.varying import each
from dxecon.errors import InputError, listed
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import AT_LEAST, Findings, Trial, attempt
from dxecon.psa.rows import COST, QALYS, tests_used
from dxecon.values.declare import categories
from dxecon.values.graph import Graph
from dxecon.values.nodes import chain_of_names


def _is_misplaced(graph: Graph, name: str, measure: str) -> bool:
    """Whether an amount takes a cohort's total of the wrong kind."""
    read = (graph.values[other].node for other in graph.behind([name]))
    if any(isinstance(n, Total) and n.measure not in (measure, "life_years") for n in read):
        return True
    # Bare life years stand for QALYs only in a model that gives no utilities.
    node = graph.values[chain_of_names(graph, name)[-1]].node
    return (
        isinstance(node, Total)
        and node.measure == "life_years"
        and any(graph.values[state.utility].text for state in node.cohort.chain.states)
    )


def nothing_from_nothing(subject: Subject) -> Findings:
    graph, cohorts = subject.means.graph, subject.structure.cohorts
    for part, measure, word in ((QALYS, "qalys", "QALYs"), (COST, "cost", "Cost")):
        names = subject.amounts(measure)
        misplaced = [name for name in names if _is_misplaced(graph, name, measure)]
        zeros = dict.fromkeys((name for name in names if name not in misplaced), 0.0)
        # A cohort's total that has been replaced is an amount that the user wrote.
        written = {target for step in subject.steps for target in step.replacements or {}}
        for total in (f"{cohort}.{measure}" for cohort in cohorts):
            if total in written or not isinstance(graph.values[total].node, Total):
                zeros[total] = 0.0
        hint = f"A cohort's total of another kind enters {listed(misplaced)}." * bool(misplaced)
        how = "every cost 0" if part == COST else "every utility and toll 0"
        for name, found in zip(subject.strategies, subject.results(zeros)[part], strict=True):
            yield Trial(f"{word} of {name} with {how}", found, 0, hint=hint)


def price_rise(subject: Subject) -> Findings:
    structure = subject.structure
    used = tests_used(structure, subject.strategies)
    if not used:
        yield "No strategy has a test."
    # Every price is held, so that one which follows another, or which a `with` sets, stays put.
    prices = {
        name: _price(subject, name)
        for test in structure.tests.values()
        for name in each(test.payoff.cost)
    }
    for test in used:
        yield from attempt(test, partial(_dearer, subject, structure.tests[test], prices))


def _price(subject: Subject, name: str) -> float:
    try:
        return float(subject.means[name][0])
    except InputError:  # it has a value only on a pathway, so any will do
        return 0.0


def _dearer(subject: Subject, test: Test, prices: dict[str, float]) -> Findings:
    structure, graph, own = subject.structure, subject.means.graph, list(each(test.payoff.cost))
    raised = {name: prices[name] + 1 for name in own}
    # The parameter that a price only names is that price too.
    named = {other: raised[name] for name in own for other in chain_of_names(graph, name)}
    before, after = subject.results(prices), subject.results(prices | named)
    readers = [value for name, value in graph.values.items() if name not in prices]
    held = prices
    if any(not value.node.inputs.isdisjoint(own) for value in (*readers, *subject.withs)):
        yield f"Other values read the price of {test.name}, so other costs were set to 0 for it."
        held = dict.fromkeys(subject.amounts("cost"), 0.0) | prices
    low, high = (subject.results(held | own_prices)[COST] for own_prices in ({}, raised))
    scope = subject.means.at(held, pin=True)
    for name in own:
        if prices[name] < 0 and "" in categories(graph, name):  # parts may net off a saving
            yield Trial(name, prices[name], 0, AT_LEAST, hint="A price is not negative.")
    for at, name in enumerate(subject.strategies):
        counted = tally(structure, name, scope)
        uses = counted.per_person(counted.tests.get(test.name, np.zeros(1)))
        hint = f"Something other than a cost reads {listed(named, 'or')}."
        what = f"The change in QALYs of {name} if {test.name} costs 1 more"
        slack = 1e-13 * abs(before[QALYS, at])
        yield Trial(what, after[QALYS, at] - before[QALYS, at], 0, slack=slack, hint=hint)
        what = f"The rise in cost of {name} if {test.name} costs 1 more"
        yield Trial(what, high[at] - low[at], uses, slack=1e-13 * abs(high[at]))
