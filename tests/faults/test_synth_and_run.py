"""The same studies, options, draws and seed give one fit, whichever command makes it."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from dxecon import evaluate, load_fit, load_model, synthesize

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

STUDIES = """study,tp,fp,fn,tn
Ash,40,12,10,88
Birch,27,4,13,96
Cedar,45,15,5,60
Dale,20,21,12,99
Elm,33,6,2,64
"""
PATTERNS = "A,truth,count\n1,1,40\n0,1,10\n1,0,12\n0,0,88\n"
MODEL = """
settings: {draws: 300, seed: 5}
evidence: {%s}
prevalence: 0.2
tests: {A: {evidence: scan, cost: 5}}
strategies: {Wait: discharge, Test: A}
outcomes:
  diseased: {treat: {qalys: 1}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "studies.csv").write_text(STUDIES)
    (tmp_path / "patterns.csv").write_text(PATTERNS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "cache"))
    return tmp_path


def run_of(folder, evidence):
    (folder / "model.yaml").write_text(MODEL % evidence)
    return evaluate(load_model(folder / "model.yaml"))


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("studies.csv", {"method": "bayes"}),
        ("studies.csv", {"method": "ml"}),
        ("patterns.csv", {"model": "verification", "reference": "truth"}),
    ],
)
def test_a_run_draws_what_the_saved_fit_holds(folder, file, options):
    synthesize(file, draws=300, seed=5, cache=False, **options).save("fit.nc")
    keys = ", ".join(f"{key}: {value}" for key, value in options.items())
    afresh = run_of(folder, f"scan: {{studies: {file}, {keys}}}")
    assert_frame_equal(afresh.draws, run_of(folder, "scan: {fit: fit.nc}").draws)


@pytest.mark.slow
def test_both_commands_report_one_table(folder, cli, monkeypatch):
    assert cli("synth", "studies.csv", "--draws", 300, "--seed", 5, "--out", "alone")[0] == 0
    monkeypatch.setenv("DXECON_CACHE", str(folder / "another cache"))
    (folder / "model.yaml").write_text(MODEL % "scan: {studies: studies.csv}")
    assert cli("run", "model.yaml", "--out", "run")[0] == 0
    reported = pd.read_csv("run/tables/synthesis_scan.csv", index_col="quantity")
    assert_frame_equal(reported, load_fit("alone/fit.nc").table, check_index_type=False)


def test_two_entries_of_one_fit_are_drawn_apart(folder):
    entry = "{studies: studies.csv, method: ml}"
    draws = run_of(folder, f"scan: {entry}, again: {entry}").draws
    first, second = draws["scan.logit_sensitivity"], draws["again.logit_sensitivity"]
    assert sorted(first) == sorted(second)
    assert abs(first.corr(second)) < 4 / 300**0.5  # four standard errors of no correlation
