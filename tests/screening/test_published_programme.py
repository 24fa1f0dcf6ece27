"""The model of Lin et al. (2023), against a separate cohort and their own stored runs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from outside import at_means, identifier, run_in_r
from pytest import approx

from dxecon import evaluate, export_run, load_model
from dxecon.export.cells import translate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

COLUMNS = {
    "screens": "tests.Screen",
    "positives": "tests.Follow_up",
    "screen_detected": "found",
    "clinical": "surfaced",
    "cancer_deaths": "deaths.died_of_cancer",
    "overdiagnosed": "overdiagnosed",
}
# For 100,000 born, from a cohort that was followed without dxecon.
COHORT = {
    "No screening": [0, 0, 0, 4461.5, 2635.3, 0],
    "45 to 65 every 10": [277_802, 6597, 1063.6, 3451.1, 2183.1, 53.3],
    "35 to 75 every 5": [813_232, 18_467, 2250.1, 2372.3, 1702.5, 160.9],
    "35 to 85 every 2": [2_174_054, 47_111, 3707.6, 1157.5, 1166.8, 403.6],
}


def counts(run):
    return 100 * run.programmes().table.set_index("strategy")[list(COLUMNS.values())]


def error_of_screens(run):
    """Of 100,000 simulated people. Whoever has a round has had each before it, so the screens are
    not independent, and the square root of their count is not their error."""
    rounds = run.rounds().table
    share, strategy = rounds["tests.Screen"] / 1000, rounds["strategy"]
    earlier = rounds.groupby("strategy").cumcount()
    mean, square = (x.groupby(strategy).sum() for x in (share, share * (2 * earlier + 1)))
    return np.sqrt(100_000 * (square - mean**2))


def test_the_counts_of_a_separate_cohort(case_studies):
    found = counts(evaluate(load_model(case_studies / "screening" / "model.yaml"), draws=1))
    for strategy, expected in COHORT.items():
        # Half a person covers the rounding, and the time to death that is half a year on average.
        assert found.loc[strategy].tolist() == approx(expected, rel=1e-6, abs=0.5)


@pytest.mark.slow
def test_each_stored_schedule_is_within_its_noise(case_studies, shared, tmp_path):
    theirs = pd.read_csv(shared / "published" / "lin" / "results.csv")
    assert theirs["schedule"][0] == "none"
    schedules = theirs["schedule"][1:].str.split("_", expand=True)
    folder = shutil.copytree(case_studies / "screening", tmp_path / "model")
    schedules.to_csv(folder / "schedules.csv", header=["first", "last", "interval"], index=False)
    run = evaluate(load_model(folder / "model.yaml"), draws=1)
    ours = counts(run)
    errors = np.sqrt(ours)
    errors["tests.Screen"] = error_of_screens(run).reindex(ours.index, fill_value=0)
    assert len(ours) == len(theirs) == 497
    assert ((ours - theirs[list(COLUMNS)].to_numpy()).abs() <= 4 * errors.clip(lower=1)).all(
        axis=None
    )


@pytest.mark.slow
def test_the_exports_follow_it_in_continuous_time(case_studies, tmp_path):
    run = evaluate(load_model(case_studies / "screening" / "model.yaml"), draws=2)
    cells = translate(run, redact=False).results.values()
    assert np.array([[cell.value for cell in pair] for pair in cells]) == approx(at_means(run))
    changes = {"Screen.persistence": 0.5, "years_hidden": 4}
    script, _ = export_run(run, tmp_path / "model.R")
    printed, _, _ = run_in_r(script, {identifier(name): value for name, value in changes.items()})
    changed = at_means(evaluate(run.model.replace(changes)))
    assert printed[["cost", "qalys"]].to_numpy() == approx(changed, rel=1e-8)
