"""Black-box checks: change a model's inputs in ways whose effect is known, and look for it.

Checks 1 to 12 follow TECH-VER (Buyukkaramikli et al. 2019, PharmacoEconomics 37:1391).
"""

import logging

import pandas as pd

from dxecon.errors import listed, plural
from dxecon.psa.checks import amounts, cohorts, diagnosis, programmes, summaries, twins
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import FAIL, NOT_APPLICABLE, PASS, judge
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once

logger = logging.getLogger(__name__)

CHECKS = {
    "Leaves and cohort states sum to 1 in every draw, each within 0 to 1": cohorts.people_are_kept,
    "The dead are never fewer, and almost all die in a lifetime": cohorts.the_dead_stay_dead,
    "In full health and undiscounted, QALYs are life years": amounts.utilities,
    "No utilities or tolls give no QALYs, and no costs give no cost": amounts.nothing_from_nothing,
    "With no deaths all live to the horizon; with certain death none do": cohorts.mortality,
    "Rates of 0 give the undiscounted totals, and higher ones give less": cohorts.discounting,
    "A shorter horizon gives no more": cohorts.shorter_horizon,
    "Strategies of one shape match on the same inputs, and swap with them": twins.twins,
    "A price rise of 1 adds the test's expected uses to cost, and no QALYs": amounts.price_rise,
    "The breakdown adds up, and ICERs rise along the frontier": summaries.totals_and_frontier,
    "Means of draws agree with point values": summaries.means_agree,
    "The CEAC sums to 1, and each EVPPI lies between 0 and the EVPI": summaries.information,
    "Tests act as they must at their extremes, and lead the right way": diagnosis.extremes,
}
# In place of the titles that speak of QALYs, where the effect is something else.
OF_ANY_EFFECT: dict[object, str] = {
    amounts.utilities: "Utilities are on a scale whose top is full health",
    amounts.nothing_from_nothing: "No costs give no cost, and no effects give no effect",
    amounts.price_rise: "A price rise of 1 adds the test's expected uses to cost, and nothing else",
}
# These are made only of a model that has a programme.
OF_PROGRAMMES = {
    "A programme with no rounds is its natural history": programmes.no_rounds,
    "Tests that find nobody add only their own costs and harms": programmes.nobody_found,
}


@computed_once
def check(run: Evaluation) -> Result:
    logger.info("Running the black-box checks")
    subject = Subject(run)
    checks = CHECKS | OF_PROGRAMMES if run.structure.programmes else CHECKS
    titles = {} if run.effect.is_qalys else OF_ANY_EFFECT
    rows = [
        (number, titles.get(trials, title), *judge(trials(subject)))
        for number, (title, trials) in enumerate(checks.items(), start=1)
    ]
    table = pd.DataFrame(rows, columns=["number", "check", "result", "detail"])
    return Result("Black-box checks of the model", table, tuple(subject.notes))


def overall(checks: Result) -> str:
    results = checks.table["result"]
    words = {PASS: "passed", FAIL: "failed", NOT_APPLICABLE: "did not apply"}
    counts = [f"{count} {word}" for key, word in words.items() if (count := sum(results == key))]
    return f"Of {plural(len(results), 'black-box check')}, {listed(counts)}."


def failures(checks: Result) -> list[str]:
    return [
        f"The model fails black-box check {row.number}. {row.detail}"
        for row in checks.table[checks.table["result"] == FAIL].itertuples()
    ]
