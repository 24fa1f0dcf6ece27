"""An input that a `with` changes is listed with each of its versions, and where each applies."""

import zipfile

import pandas as pd
import pytest
import yaml
from pytest import approx
from report_pages import plain, tables_of

from dxecon import evaluate, load_model

MODEL = """
format: 1
parameters:
  price: {value: 40, label: List price}
  fee: 100
  visit: fee + price
prevalence: 0.1
tests:
  A: {sensitivity: 0.8, specificity: 0.9, cost: price, label: Blood test}
strategies:
  None: discharge
  Plain: A
outcomes:
  diseased: {treat: {qalys: 0.2, cost: visit}, discharge: {cost: visit}}
  healthy: {treat: {cost: visit}, discharge: {}}
settings: {draws: 10}
"""


@pytest.fixture
def model_with(tmp_path):
    def write(**strategies):
        sections = yaml.safe_load(MODEL)
        sections["strategies"] |= strategies
        (path := tmp_path / "model.yaml").write_text(yaml.safe_dump(sections, sort_keys=False))
        return path

    return write


def means(folder, name):
    versions = pd.read_csv(folder / "tables" / "input_versions.csv")
    return versions[versions["name"] == name].set_index("where")["mean"].to_dict()


@pytest.mark.slow
def test_the_cost_of_treatment_in_each_cohort_of_sick_sicker(case_studies, cli, tmp_path):
    model = case_studies / "sick_sicker" / "model.yaml"
    assert cli("run", model, "--draws=200", "--out", tmp_path)[0] == 0
    a, b = pd.read_csv(tmp_path / "draws.csv")[["c_a", "c_b"]].mean()
    assert means(tmp_path, "c_treatment") == approx(
        {"cohort Standard of care": 0, "cohort A": a, "cohort B": b, "cohort AB": a + b}
    )
    shown = next(t for t in tables_of(tmp_path) if t.csv == "tables/inputs.csv").cells
    row = shown.set_index("Name").loc["c_treatment"]
    assert (row["Mean"], row["Remark"]) == ("", "differs by cohort: see the next table")


@pytest.mark.filterwarnings("ignore:.*still alive")
def test_only_what_a_cohort_changes_loses_its_mean(case_studies):
    run = evaluate(load_model(case_studies / "sick_sicker" / "model.yaml"), draws=20)
    inputs = run.inputs().table.set_index("name")
    assert inputs.loc[["c_treatment", "on_a"], ["mean", "lower", "upper"]].isna().all(axis=None)
    assert inputs.loc["c_treatment", "differs_by"] == "cohort"
    assert inputs.loc["c_a", "mean"] == approx(run.draws["c_a"].mean())


def test_withs_of_a_strategy_and_of_a_step_apply_in_turn(model_with, cli, tmp_path):
    half = {"price": "price / 2"}
    after = {"action": "treat", "with": {"fee": 70}}
    model = model_with(
        Cheap={"rule": "A", "with": half},
        Fast={"test": "A", "with": {**half}, "positive": after, "negative": "discharge"},
    )
    out = tmp_path / "out"
    assert cli("run", model, "--out", out)[0] == 0
    assert means(out, "price") == {"None; Plain": 40, "Cheap; Fast": 20}
    assert means(out, "visit") == {
        "None; Plain": 140,
        "Cheap; Fast, at its other steps": 120,
        "Fast, after Blood test positive": 90,
    }
    inputs = pd.read_csv(out / "tables" / "inputs.csv").set_index("name")
    assert inputs["mean"].dropna().index.intersection(["price", "fee", "visit", "A.cost"]).empty
    assert inputs.loc["A.sensitivity", "mean"] == 0.8


def test_a_with_that_changes_no_number_leaves_the_mean(model_with):
    run = evaluate(load_model(model_with(Same={"rule": "A", "with": {"price": "20 * 2"}})))
    assert run.inputs().table.set_index("name").loc[["price", "visit"], "mean"].tolist() == [
        40,
        140,
    ]


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_no_version_is_listed_where_its_test_is_not_done(simple):
    again = {"with": {"A.cost": 99}, "rule": "A"}
    model = simple(
        tests={name: {"sensitivity": 0.8, "specificity": 0.9, "cost": 10} for name in "AB"},
        dependence={"pair": {"tests": ["A", "B"], "odds_ratio": 5}},
        strategies={
            "Both": {"rule": "B or A", "parallel": True, "positive": again},
            "A alone": {"with": {"B.sensitivity": 0.5, "pair.odds_ratio": 2}, "rule": "A"},
        },
    )
    inputs = evaluate(model).inputs()
    assert inputs.details["versions"].empty
    means = inputs.table.set_index("name")["mean"]
    assert list(means[["A.cost", "B.sensitivity", "pair.odds_ratio"]]) == [10, 0.8, 5]


def word_text(cli, results, path, *options):
    assert cli("export", results, "--out", path, *options)[0] == 0
    return plain(zipfile.ZipFile(path).read("word/document.xml").decode().replace("</w:p>", " "))


@pytest.mark.slow
def test_word_lists_the_versions_and_redacts_a_secret_one(model_with, cli, tmp_path):
    secret = {"value": 17.25, "confidential": True}
    model = model_with(Cheap={"rule": "A", "with": {"price": secret}})
    results = tmp_path / "results"
    assert cli("run", model, "--out", results)[0] == 0
    whole = word_text(cli, results, tmp_path / "whole.docx")
    redacted = word_text(cli, results, tmp_path / "redacted.docx", "--redact")
    assert "117.2" in whole and "differs by strategy" in whole
    assert "17.2" not in redacted and "140" in redacted
