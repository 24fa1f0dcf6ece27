"""The model of Lin, O'Mahony and van Rosmalen (2023), against a separate cohort and their own runs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon import evaluate, load_model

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


def counts(folder):
    table = evaluate(load_model(folder / "model.yaml"), draws=1).programmes().table
    return 100 * table.set_index("strategy")[list(COLUMNS.values())]


def test_the_counts_of_a_separate_cohort(case_studies):
    found = counts(case_studies / "screening")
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
    ours, stored = counts(folder).to_numpy(), theirs[list(COLUMNS)].to_numpy()
    assert ours.shape == stored.shape and len(ours) >= 497
    assert (np.abs(stored - ours) <= 4 * np.sqrt(np.maximum(ours, 1))).all()
