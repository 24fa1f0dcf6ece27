"""Whole case studies, from the command line to what their READMEs say."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

from dxecon import evaluate, load_model


def test_the_cutoff_case_finds_the_true_optimum(case_studies):
    model = load_model(case_studies / "cutoff" / "model.yaml").replace({"review.method": "ml"})
    best = evaluate(model, draws=1_000).operating_points([0.15]).table.iloc[0]

    def truth(cutoff):
        se, fpf = (
            expit((3.6 - np.log(cutoff)) / np.exp(-0.6)),
            expit((2.5 - np.log(cutoff)) / np.exp(-0.9)),
        )
        return 0.15 * (20_000 * 0.1575 - 550) * se - 0.85 * (550 + 100) * fpf

    cutoffs = np.linspace(8, 80, 7_201)
    optimum = cutoffs[truth(cutoffs).argmax()]
    assert best["acceptable_from"] < optimum < best["acceptable_to"]
    assert truth(best["point"]) == approx(truth(optimum), abs=3)  # the acceptable loss


@pytest.mark.slow
def test_the_diabetes_case_in_one_command(case_studies, tmp_path, cli):
    model = case_studies / "diabetes" / "model.yaml"
    status, out, _ = cli("run", model, "--out", tmp_path)
    assert status == 0 and "HbA1c is the best strategy" in out
    page = (tmp_path / "report.html").read_text("utf-8").split("<h2")[1]
    care = "“Hazard ratio of complications with care”"
    assert re.search(rf"{care} is 0\.8\d* \(.*?\)\. Just below 0\.78", page)
    assert re.search(rf"gained by knowing {care} \((7[5-9]|8[0-5])% of it\)", page)
    assert "The search found a better pathway" in page

    def table(name):
        return pd.read_csv(tmp_path / "tables" / f"{name}.csv")

    parts = table("breakdown").query("measure == 'cost'").groupby("strategy")["discounted"].sum()
    assert parts.to_dict() == approx(table("strategies").set_index("strategy")["cost"].to_dict())
    assert len(table("dependence_changes").query("wtp == 20_000"))
    assert (table("scenarios")["scenario"].nunique(), table("subgroups")["subgroup"].nunique()) == (
        5,
        3,
    )
    assert table("evppi")["parameters"][0].startswith("Hazard ratio")
    studies = table("evsi").query("wtp == 20_000").set_index("study")
    assert (studies.loc["One more study like the 38", "net_gain"] < 0).all()
    largest = studies.loc["Records from many centres"].iloc[-1]
    assert largest["evsi"] > 2 * largest["standard_error"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cutoff", "sick_sicker", "brain_biopsy", "imaging", "repeat_fit"])
def test_each_case_passes_its_checks_and_makes_a_report(case_studies, tmp_path, cli, name):
    model = case_studies / name / "model.yaml"
    assert cli("check", model, "--draws", 2_000)[0] == 0
    assert cli("run", model, "--draws", 2_000, "--out", tmp_path)[0] == 0
    assert "the best strategy" in (tmp_path / "report.html").read_text("utf-8")
