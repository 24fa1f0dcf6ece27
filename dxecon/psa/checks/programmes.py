"""Checks of a programme against its natural history, which another engine follows as a cohort."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.screening.counts import Counts
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.rounds import MEASURES
from dxecon.decision.varying import each
from dxecon.graph.scope import Scope
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import Findings, Trial, attempt


def _entered(
    subject: Subject, strategy: str, held: Mapping[str, float]
) -> Iterator[tuple[Programme, Scope]]:
    """Each programme of a strategy at the means, once for each kind of person who enters it."""
    structure = subject.structure
    for payoff, scope in ledger_of(
        structure, strategy, subject.means.at(held, hold=True)
    ).payoffs():
        if payoff is structure.outcomes.payoffs.get((structure.people.states[0], payoff.programme)):
            programme = structure.programmes[payoff.programme]
            yield programme, scope


def _against_natural(
    subject: Subject, strategy: str, held: Mapping[str, float], how: str
) -> Findings:
    for programme, scope in _entered(subject, strategy, held):
        shares = np.array(programme.natural.start.evaluate(scope))
        counts = Counts(
            programme.label, programme.following(scope), subject.structure.people, shares
        )
        if counts.moves_anyone:
            yield f"{programme.label} moves people who have no positive result, so was not judged."
            continue
        totals = (shares[:, None] * scope.rows[programme.expression(scope)]).sum(axis=0)
        natural = programme.natural.result(scope).totals
        amounts = counts.amounts().items()
        for measure, total in zip(MEASURES, totals, strict=True):
            own = sum(x[1] for (stage, item), x in amounts if stage and item.measure == measure)
            word = subject.structure.effect.measures[measure]
            what = f"{strategy}: {word} {how}, apart from what rounds charge"
            yield Trial(what, total - own, natural[measure][1])


def no_rounds(subject: Subject) -> Findings:
    tracks = (
        track for own in subject.structure.programmes.values() for track in own.tracks.values()
    )
    held = {track.timing.whole: -1.0 for track in tracks}  # one age, which is before the start
    for strategy in subject.strategies:
        yield from attempt(
            strategy, partial(_against_natural, subject, strategy, held, "with no rounds")
        )


def nobody_found(subject: Subject) -> Findings:
    structure, held = subject.structure, dict[str, float]()
    for name in {test for programme in structure.programmes.values() for test in programme.tests}:
        test = structure.tests[name]
        least = test.results[0 if test.most_positive == test.results[-1] else -1]
        for row in each(test.chances):
            held |= {value: float(result == least) for result, value in row.names.items()}
    for strategy in subject.strategies:
        how = "if no test is ever positive"
        yield from attempt(strategy, partial(_against_natural, subject, strategy, held, how))
