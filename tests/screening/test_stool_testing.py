"""The case study of stool testing, against a plain loop and against its README."""

import re
import runpy
from collections import defaultdict
from functools import reduce

import numpy as np
import pytest
from pytest import approx
from scipy import linalg, special
from test_paired_persistence import OXFORD, correlation_of

from dxecon import evaluate, load_model

pytestmark = pytest.mark.slow

BEST = "From 50 every 2"
START = np.array([0.9983, 0.0012, 0.0004, 0.0001, 0, 0, 0, 0, 0])
TREATMENT = np.array([0, 12_000, 22_000, 28_000])
Z, WEIGHTS = special.roots_hermitenorm(40)


@pytest.fixture(scope="module")
def run(case_studies):
    return evaluate(load_model(case_studies / "stool_testing" / "model.yaml"))


def a_year(start, risk, means):
    """Moves of discounted people: well, three stages, the same treated; then cost and QALYs."""
    whole = np.eye(9)
    for age in start + (np.arange(4) + 0.5) / 4:  # each rate is level for a quarter of a year
        rates = np.zeros((9, 9))
        onset = risk * means.onset_at_50 * np.exp(means.onset_growth * (age - 50))
        rates[[0, 1, 2], [1, 2, 3]] = onset, means.r_local_spreads, means.r_regional_spreads
        rates[[1, 2, 3], [4, 5, 6]] = symptoms = np.array([means.r_local_symptoms, 0.6, 2])
        deaths = 0.003 * np.exp(0.1 * (age - 50)) + np.array([0, 0, 0, 0, 0.01, 0.07, 0.4])
        rates[:7, :7] -= np.diag(rates.sum(axis=1)[:7] + deaths + np.log(1.035))
        rates[1:4, 7] = symptoms * TREATMENT[1:]
        rates[:7, 8] = (0.85 - 0.004 * (age - 50)) * np.array([1, 1, 1, 0.9, 0.97, 0.9, 0.7])
        whole = whole @ linalg.expm(rates / 4)
    return whole


def cost_and_qalys(uptake, years):
    """Of every two years from 50. People are (z, state), by their track's interval and next age."""
    healthy, diseased = (correlation_of(np.add(OXFORD[s], 0.25)) for s in ("healthy", "diseased"))
    rho, usual = 0.7 * np.array([healthy, *[diseased] * 3]), [0.03, 0.6, 0.8, 0.85]
    positive = special.ndtr((special.ndtri(usual) + np.sqrt(rho) * Z[:, None]) / np.sqrt(1 - rho))
    start = np.outer(WEIGHTS / WEIGHTS.sum(), START)
    groups = defaultdict(float, {(2, 50): start})
    for age, moves in enumerate(years, start=50):
        for every in (every for every in (1, 2) if (every, age) in groups and age <= 74):
            rest = groups.pop((every, age))
            tested = uptake * rest[:, :4]
            scoped = tested * positive
            found = scoped * [0, 0.95, 0.95, 0.95]
            rest[:, 7] += (2 * rest[:, :4] + 6 * tested + 650 * scoped + TREATMENT * found).sum(1)
            rest[:, 8] -= 0.002 * scoped.sum(axis=1)
            rest[:, :4] -= tested
            rest[:, 4:7] += found[:, 1:]
            groups[every, age + every] += rest
            for then, people in ((1, scoped - found), (2, tested - scoped)):
                groups[then, age + then] += np.pad(people, [(0, 0), (0, 5)])
        for key in groups:
            groups[key] = groups[key] @ moves
    return sum(groups.values()).sum(axis=0)[7:]


def test_at_the_means_it_agrees_with_a_plain_loop(run):
    screened, unscreened = np.zeros((2, 2))
    means = run.calibration().details["draws"].mean()
    for risk, share in ((3, 0.2), (0.5, 0.8)):
        years = [a_year(age, risk, means) for age in range(50, 105)]
        for uptake, part in ((0, 0.25), (0.85, 0.75)):
            screened += share * part * cost_and_qalys(uptake, years)
        unscreened += share * reduce(np.matmul, years, START)[7:]
    table = run.deterministic().table.set_index("strategy")[["cost", "qalys"]]
    assert table.loc["No screening"].to_numpy() == approx(unscreened, rel=1e-6)
    gain = table.loc[BEST] - table.loc["No screening"]
    assert gain.to_numpy() == approx(screened - unscreened, rel=1e-6)


def test_the_calibration_finds_the_values_that_made_its_targets(run, case_studies):
    truth = runpy.run_path(case_studies / "stool_testing" / "simulate.py")["TRUTH"]
    result = run.calibration()
    for row in result.table.itertuples():
        assert row.lower < truth[row.parameter] < row.upper
    assert not result.details["targets"]["missed"].any()


def assert_shown(text, pattern, *found):
    """A calibration's draws differ between processors, so these agree within Monte Carlo error.

    That of a mean of 200 draws is up to 1.3% here, and so 1.8% for the gap between two runs.
    """
    shown = re.search(re.escape(pattern).replace("@", r"([\d,.]*\d)"), text).groups()
    assert [float(own.replace(",", "")) for own in shown] == approx(found, rel=3 * 0.018)


def test_its_readme_gives_its_results(run, case_studies):
    folder = case_studies / "stool_testing"
    text = " ".join((folder / "README.md").read_text("utf-8").split())
    assert (folder / "fit_repeat.csv").read_bytes() == (
        case_studies / "repeat_fit" / "fit_repeat.csv"
    ).read_bytes()
    scenarios = run.scenarios()
    icers = scenarios.table.set_index(["scenario", "strategy"])["icer"]
    best = scenarios.details["net_benefit"].query("wtp == 20_000 and rank == 1")
    assert list(best["strategy"]) == [BEST] * 3
    for name, gain in zip(best["scenario"], best["incremental_nmb"], strict=True):
        two, one = icers[name, BEST], icers[name, "From 50 every 1"]
        assert_shown(text, f"| {name} | £@ | £@ | £@ |", gain, two, one)
    capacity = run.capacity().details
    use = capacity["use"].set_index("strategy")
    gains = capacity["net_benefit"].query("wtp == 20_000").set_index("strategy")["incremental_nmb"]
    assert_shown(text, "needs @ colonoscopies", use.loc[BEST, "use"])
    for name, own in use.query("fits and use > 0").iterrows():
        fitting = 100 * (1 - own["probability_over"])
        assert_shown(text, f"| {name} | @ | £@ |", own["use"], gains[name])
        over = re.search(rf"\| {name} \| \S+ \| \S+ \| (\d+)%", text)[1]
        assert 100 - int(over) == approx(fitting, rel=3 * 0.018)
    assert_shown(text, "worth £@ beyond", capacity["slots"]["worth"][0])
    assert_shown(text, "£@ million", run.budget().table["impact"].sum() / 1e6)
    rounds = run.rounds()
    fits, scopes = rounds.table.query("strategy == @BEST").filter(like="tests.").sum()
    false = rounds.details["false_positives"].query("strategy == @BEST").iloc[-1]
    assert_shown(text, "@ FITs and @ colonoscopies, and gives @ ", fits, scopes, false.as_modelled)
    assert_shown(text, "that last figure at @.", false.if_independent)
    diseased, healthy = run.draws.filter(like="tetrachoric").mean()
    assert f"is {healthy:.2f} in people without" in text and f"its mean is {diseased:.2f}" in text


@pytest.mark.filterwarnings("ignore:.*replacing it changes nothing")
def test_the_validation_target_does_not_follow_the_schedule(run):
    later = evaluate(run.model.replace({"stool.tracks.routine.from": 65}))
    both = [own.calibration().details["targets"]["modelled"].iloc[-1] for own in (run, later)]
    assert both[1] == approx(both[0])
