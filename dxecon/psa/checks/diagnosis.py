"""Tests at their extremes: perfect, useless, and with nobody to find."""

from dataclasses import replace
from functools import partial

import numpy as np

from dxecon.decision.joint import Joint
from dxecon.decision.people import PREVALENCE
from dxecon.decision.points import SIDES
from dxecon.decision.structure import Structure
from dxecon.decision.tally import tally
from dxecon.decision.tests import Test
from dxecon.decision.varying import TRUE_STATE, each, narrow
from dxecon.psa.accuracy import sensitivity_specificity
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import Findings, Trial, attempt
from dxecon.psa.rows import results, tests_used

USELESS = 0.3  # the share who test positive
QUADRATURE = 1e-6  # the error of a copula's margins


def extremes(subject: Subject) -> Findings:
    structure = subject.structure
    used = tests_used(structure, subject.strategies)
    if not (used and structure.people.has_prevalence):
        yield "It needs a test, and both diseased and healthy people."
        return
    # A stated dependence can be infeasible at these accuracies. The tests are then taken alone.
    apart = replace(structure, joint=Joint(structure.tests, (), structure.people))
    for test in (structure.tests[name] for name in used):
        for trials in (_perfect_and_useless, _routes, _nobody_diseased):
            ways = (partial(trials, subject, own, test) for own in (structure, apart))
            yield from attempt(test.name, *ways)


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
        chances = {test.results[0]: share, test.results[-1]: 1 - share}
        for row in (row for s in states for row in each(narrow(test.chances, TRUE_STATE, s))):
            numbers |= {name: chances.get(result, 0.0) for result, name in row.names.items()}
    return numbers


def _perfect_and_useless(subject: Subject, structure: Structure, test: Test) -> Findings:
    ill = np.isin(structure.people.states, structure.people.diseased)
    for diseased, healthy in ((1, 0), (USELESS, USELESS)):
        scope = subject.means.at(_positive(structure, test, diseased, healthy), pin=True)
        chances = structure.joint.conditional(scope, test.name, {})[: len(test.results), :, 0]
        read = chances.sum(axis=0)  # those for whom it gives a result
        if diseased == 1:
            what = f"False results of a perfect {test.name}"
            yield Trial(what, np.where(ill, read - chances[0], chances[0]), 0, slack=QUADRATURE)
        else:
            what = f"The share positive in each state on a useless {test.name}"
            yield Trial(what, chances[0], USELESS * read, slack=QUADRATURE)


def _routes(subject: Subject, structure: Structure, test: Test) -> Findings:
    """A strategy of one test whose two branches have been exchanged."""
    if not (test.accuracy and structure.positive):
        return
    perfect, perverse = (
        subject.means.at(_positive(structure, test, *shares), pin=True)
        for shares in ((1, 0), (0, 1))
    )
    right, wrong = [], []
    for name in (name for name in subject.strategies if structure.tests_of(name) == [test.name]):
        counted, turned = (tally(structure, name, scope) for scope in (perfect, perverse))
        accuracy = np.ravel(np.broadcast_arrays(*sensitivity_specificity(structure, counted)))
        gain = subject.run.wtp[0] * (turned.qalys - counted.qalys) - (turned.cost - counted.cost)
        right += [name] * bool(np.allclose(accuracy, 1))
        # Where the outcomes favour treating the negative, as after a staging scan, it is meant.
        wrong += [name] * bool(np.allclose(accuracy, 0) and (gain > 0).all())
    chances = structure.joint.conditional(subject.means, test.name, {})[0, :, 0]
    ill = np.isin(structure.people.states, structure.people.diseased)
    if not right and chances[ill].mean() > chances[~ill].mean():
        for name in wrong:
            what = f"The share wrongly managed by {name} with a perfect {test.name}"
            yield Trial(what, 1, 0, hint="Its positive and negative branches look exchanged.")


def _nobody_diseased(subject: Subject, structure: Structure, test: Test) -> Findings:
    means, people = subject.means, structure.people
    low, high = (_positive(structure, test, share) for share in (0.2, 0.9))
    varied = list(low)
    # People in a cohort can fall ill and be tested later, and a mix of states may be worked back.
    later = [name for cohort in structure.cohorts.values() for name in cohort.inputs]
    if not means.graph.behind([*later, *people.names]).isdisjoint(varied):
        yield f"A cohort or the states read the sensitivity of {test.name}, so it may have effect."
        return
    # A specificity may be written as a function of a sensitivity, along a curve.
    held = {
        name: means[name]
        for other in structure.tests.values()
        for state in people.healthy
        for row in each(narrow(other.chances, TRUE_STATE, state))
        for name in row.names.values()
        if name not in varied and not means.graph.behind([name]).isdisjoint(varied)
    }
    nobody = means.at({PREVALENCE: 0, **held}, pin=True)
    found = [
        results(structure, nobody.at(numbers, pin=True), subject.strategies)
        for numbers in (low, high)
    ]
    for at, name in enumerate(subject.strategies):
        for part, word in enumerate(("Cost", "QALYs")):
            yield Trial(
                f"{word} of {name} at a prevalence of 0 if {test.name} is more sensitive",
                found[1][part, at],
                found[0][part, at],
                slack=QUADRATURE * np.abs(found[0][part]).max() * bool(structure.joint.entries),
                hint=f"Something that befalls the healthy reads {varied[0]}.",
            )
