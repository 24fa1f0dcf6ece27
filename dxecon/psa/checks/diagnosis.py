"""Tests at their extremes: perfect, useless, and with nobody to find."""

from dataclasses import replace
from functools import partial

import numpy as np

from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.decision.validity.lifetimes import cohort_totals
from dxecon.decision.varying import each, narrow
from dxecon.errors import InputError, listed
from dxecon.graph.declare import categories
from dxecon.graph.definitions import chain_of_names
from dxecon.psa.checks.held_values import at_means, chances, probabilities, told
from dxecon.psa.checks.routes import routes
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import Findings, Trial, attempt
from dxecon.psa.results.strategy_totals import costs_and_qalys, tests_used
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.tests import SIDES

USELESS = 0.3  # the share who test positive
QUADRATURE = 1e-6  # the error of a copula's margins


def extremes(subject: Subject) -> Findings:
    structure = subject.structure
    used = tests_used(structure, subject.strategies)
    if not used:
        yield "No strategy has a test."
        return
    if not structure.people.has_prevalence:
        yield "The states do not divide into diseased and healthy: see `settings.diseased`."
        return
    # A stated dependence can be infeasible at these accuracies. The tests are then taken alone.
    apart = replace(structure, joint=replace(structure.joint, entries=()))
    for test in (structure.tests[name] for name in used):
        for trials in (_perfect_and_useless, _nobody_diseased):
            ways = (partial(trials, subject, own, test) for own in (structure, apart))
            yield from attempt(test.label, *ways)
    yield from routes(subject)


def _positive(structure: Structure, test: Test, *shares: float) -> dict[str, float]:
    """Values under which a share get a test's first result, and the rest its last.

    The first share is of the diseased. The second, if there is one, is of the healthy.
    """
    people = structure.people
    numbers: dict[str, float] = {}
    for states, side, share in zip((people.diseased, people.healthy), SIDES, shares, strict=False):
        if test.accuracy:
            right = share if side == "sensitivity" else 1 - share
            numbers |= dict.fromkeys(each(test.accuracy[side]), right)
            continue
        each_result = {test.results[0]: share, test.results[-1]: 1 - share}
        for row in (row for s in states for row in each(narrow(test.chances, TRUE_STATE, s))):
            numbers |= {name: each_result.get(result, 0.0) for result, name in row.names.items()}
    return numbers


def _perfect_and_useless(subject: Subject, structure: Structure, test: Test) -> Findings:
    ill = np.isin(structure.people.states, structure.people.diseased)
    for diseased, healthy in ((1, 0), (USELESS, USELESS)):
        scope = subject.means.at(_positive(structure, test, diseased, healthy), hold=True)
        table = structure.joint.conditional(scope, test.name, {})[: len(test.results), :, 0]
        read = table.sum(axis=0)  # those for whom it gives a result
        if diseased == 1:
            what = f"False results of a perfect {test.label}"
            yield Trial(what, np.where(ill, read - table[0], table[0]), 0, slack=QUADRATURE)
        else:
            what = f"The share positive in each state on a useless {test.label}"
            yield Trial(what, table[0], USELESS * read, slack=QUADRATURE)


def _nobody_diseased(subject: Subject, structure: Structure, test: Test) -> Findings:
    low, high = (_positive(structure, test, share) for share in (0.2, 0.9))
    varied = list(low)
    following = subject.structure.followers(varied)
    fair = [name for name in _may_follow(subject, test, varied) if name in following]
    held = at_means(subject, fair)
    yield from told(held, f"the sensitivity of {test.label}")
    nobody = subject.means.at({**held, PREVALENCE: 0}, hold=True)
    found = [
        costs_and_qalys(structure, nobody.at(numbers, hold=True), subject.strategies)
        for numbers in (low, high)
    ]
    hint = (
        f"An outcome or a chance of the healthy reads {listed(varied, 'or', most=3)}. If that is "
        "meant, put the amount on the test or on a node."
    )
    for at, name in enumerate(subject.strategies):
        for part, word in enumerate(("Cost", subject.structure.effect.heading)):
            yield Trial(
                f"{word} of {name} at a prevalence of 0 if {test.label} is more sensitive",
                found[1][part, at],
                found[0][part, at],
                slack=QUADRATURE * np.abs(found[0][part]).max() * bool(structure.joint.entries),
                hint=hint,
            )


def _may_follow(subject: Subject, test: Test, varied: list[str]) -> list[str]:
    """The values by which a test's sensitivity can rightly touch the healthy.

    A better test may cost more, harm more, be taken up more, be less specific, or reassure more
    when negative. People in a cohort can fall ill and be tested later.
    """
    structure, graph = subject.structure, subject.means.graph
    payoffs = [other.payoff for other in structure.tests.values()]
    payoffs += structure.step_payoffs
    amounts = [name for payoff in payoffs for name in payoff.names]
    amounts += [
        name
        for (_, action), payoff in structure.outcomes.payoffs.items()
        if action not in structure.positive
        for name in each((payoff.own or payoff).qalys)
    ]
    amounts += [part for name in amounts for part in categories(graph, name).values()]
    own = {
        name
        for state in structure.people.diseased
        for row in each(narrow(test.chances, TRUE_STATE, state))
        for name in row.names.values()
    }
    own.update(name for name in chances(subject) if _is_accuracy(subject, name, varied))
    names = [other for name in amounts for other in chain_of_names(graph, name)]
    names += [name for name in probabilities(subject) if name not in own]
    names += [n for p in structure.outcomes.payoffs.values() if p.programme for n in p.names]
    return list(dict.fromkeys([*names, *cohort_totals(structure)]))


def _is_accuracy(subject: Subject, chance: str, varied: list[str]) -> bool:
    """Whether a chance node stands for the test itself: it is a sensitivity, or its complement."""
    if subject.means.graph.behind([chance]).isdisjoint(varied):
        return False
    shares = np.array([0.2, 0.9])
    try:
        found = subject.means.at(dict.fromkeys(varied, shares), hold=True)[chance]
    except InputError:
        return False
    return np.allclose(found, shares) or np.allclose(found, 1 - shares)
