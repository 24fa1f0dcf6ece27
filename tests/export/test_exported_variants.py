"""Scenarios, subgroups and the PSA, run again by LibreOffice and by R."""

import os
import zipfile

import numpy as np
import outside
import pandas as pd
import pytest
from feature_models import accuracy_draws, model
from pytest import approx

from dxecon import evaluate, export_run, load_model
from dxecon.export.cells import translate, variants
from dxecon.export.excel import live_psa

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
DRAWS = int(os.environ.get("DXECON_DIABETES_DRAWS", 0))
SCENARIOS = {
    "Dearer": {"A.cost": "A.cost * 1.5", "prevalence": 0.3},
    "Fixed price": {"A.cost": 55, "discount.costs": 0.015},
    "Risk rises with age": {"risk": "0.002 * age", "A.fpf": 0.2},
    "New setting": {"pooled.target": "predictive"},
    "Other table": {"deaths.file": pd.DataFrame({"age": [0, 62], "q": [0.03, 0.06]})},
}
SUBGROUPS = {
    "Young": {"share": 0.6, "life.start_age": 50, "life.cycles": 8, "risk": "beta(5, 95)"},
    "Old": {"share": "rest", "life.start_age": 70},
}


def varied(**sections):
    dying = "1 - (1 - risk * ratio) * (1 - deaths(age))"
    alive = {"cost": "care", "utility": 0.8, "to": {"dead": dying, "ill": "rest"}}
    table = pd.DataFrame({"age": [0, 62], "q": [0.01, 0.02]})
    states = {"ill": alive, "dead": {"alive": False}}
    base = {
        "evidence": {"pooled": accuracy_draws()},
        "tests": {"A": {"evidence": "pooled", "fpf": 0.1, "cost": 40}},
        "strategies": {"None": "discharge", "Test": "A", "Same": "A", "All": "treat"},
        "parameters": {"risk": "beta(10, 90)", "ratio": 1, "care": "gamma(mean=300, se=40)"},
        "lookups": {"deaths": {"file": table, "key": "age", "value": "q", "beyond": "nearest"}},
        "markov": {"life": {"cycles": 5, "start_age": 60, "states": states}},
        "cohorts": {
            "missed": {"markov": "life", "start": "ill"},
            "treated": {"markov": "life", "start": "ill", "with": {"ratio": 0.5}},
        },
        "outcomes": {
            "diseased": {"treat": {"cohort": "treated"}, "discharge": {"cohort": "missed"}},
            "healthy": {"treat": {"cost": 1500}, "discharge": {}},
        },
        "scenarios": SCENARIOS,
        "subgroups": SUBGROUPS,
    }
    return evaluate(model(**base | sections))


@pytest.fixture(scope="module")
def run():
    return varied()


@pytest.mark.slow
def test_the_selector_gives_each_scenario_and_subgroup(run, tmp_path):
    outside.selector_agrees(run, tmp_path, {})


@pytest.mark.slow
def test_each_starts_from_what_was_typed_unless_it_replaces_that(run, tmp_path):
    changes = {"A.cost": 70, "care": 450, "discount.costs": 0.06}
    outside.selector_agrees(run, tmp_path, changes, cases=[2, 3, len(SCENARIOS) + 2])
    outside.variants_agree_in_r(run, tmp_path, changes)


@pytest.mark.slow
def test_a_stored_value_stops_only_the_case_that_reads_it(run, tmp_path):
    (path,) = export_run(run, tmp_path / "model.xlsx")
    jobs = [(path, {"pooled_sd_sensitivity": 0.5} | outside.chosen(case)) for case in (1, 5)]
    base, new_setting = map(outside.verdict_in, outside.recalculated(tmp_path, jobs))
    assert base.startswith("Inputs have been changed") and new_setting.startswith("STOP")


@pytest.mark.slow
def test_the_psa_runs_again_in_a_subgroup_with_a_changed_price(run, tmp_path):
    outside.live_psa_agrees(run, tmp_path, {"A.cost": 300}, case=len(SCENARIOS) + 2)


@pytest.mark.slow
def test_a_scenario_may_have_a_shorter_budget_and_the_script_keeps_the_budget(tmp_path):
    budget = {"years": 3, "people": 1000, "current": {"None": 1}, "proposed": {"Test": 1}}
    scenarios = {"Short": {"budget.years": 2}}
    run = evaluate(model(budget=budget | {"outcome_costs": "at_entry"}, scenarios=scenarios))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    (book,) = outside.recalculated(tmp_path, [(path, outside.chosen(2))])
    rows = {row[0]: row[1:] for row in book["Budget"].iter_rows(values_only=True) if row}
    yearly = 1000 * np.diff(outside.at_means(run)[:, 0]).item()
    assert rows["Impact"] == approx((yearly, yearly, 0, 2 * yearly))
    assert "The chosen case has a budget of 2 years, so later years are 0." in rows
    assert outside.verdict_in(book).startswith("Every result")
    script, _ = export_run(run, tmp_path / "model.R")
    with script.open("a") as file:
        file.write('message("Impact ", signif(budget_at_means$impact[3], 6))\n')
    assert f"Impact {yearly:.6g}" in outside.run_in_r(script)[2]


def texts_of(run, folder, **options):
    """All that the workbook holds, and all that the script and its draws do."""
    (path,) = export_run(run, folder / "model.xlsx", **options)
    with zipfile.ZipFile(path) as file:
        book = " ".join(file.read(name).decode() for name in file.namelist())
    return book, " ".join(p.read_text("utf-8") for p in export_run(run, folder / "m.R", **options))


def test_a_confidential_value_of_a_scenario_is_marked_or_taken_out(tmp_path):
    offer = {"A.cost": {"value": 31.4159, "confidential": True}}
    run = evaluate(model(scenarios={"Offer": offer, "Rare": {"prevalence": "1 / 70"}}))
    _, offered, rare = (f"{outside.at_means(own)[1, 0]:.9f}"[:-6] for own in outside.each_case(run))
    for text in texts_of(run, tmp_path):
        assert "31.4159" in text and offered in text and "confidential" in text.lower()
    for text in texts_of(run, tmp_path, redact=True):
        assert "31.4159" not in text and offered not in text and rare in text


def test_a_variant_that_cannot_be_held_is_named(tmp_path, monkeypatch):
    run = evaluate(model(scenarios={"More": {"draws": 20}, "Rare": {"prevalence": "beta(1, 9)"}}))
    monkeypatch.setattr(variants, "MOST_DRAWS", 11)
    for text in texts_of(run, tmp_path):
        assert "“More” is left out, as it has another number of draws" in text
        assert "“Rare” is left out, as the export would be too large" in text


def test_a_large_model_runs_fewer_draws_again_or_says_that_it_cannot(tmp_path, monkeypatch):
    run = evaluate(model(), draws=700)
    size = variants.size_of(translate(run, redact=False)) + 2 * len(run.simulation.acceptability)
    monkeypatch.setattr(live_psa, "MOST_WORK", 650 * size)
    assert "over the first 600 of the 700 draws" in texts_of(run, tmp_path)[0]
    monkeypatch.setattr(live_psa, "MOST_WORK", 499 * size)
    book = texts_of(run, tmp_path)[0]
    assert "dataTable" not in book and "OUT OF DATE: these are the stored results" in book


@pytest.mark.slow
@pytest.mark.skipif(not DRAWS, reason="it takes minutes: set DXECON_DIABETES_DRAWS=3000")
def test_the_diabetes_case(case_studies, tmp_path):
    diabetes = evaluate(load_model(case_studies / "diabetes" / "model.yaml"), draws=DRAWS)
    outside.selector_agrees(diabetes, tmp_path, {})
    outside.live_psa_agrees(diabetes, tmp_path, {"HbA1c.cost": 25})
    outside.variants_agree_in_r(
        diabetes, tmp_path, {"HbA1c.cost": 25, "glucose.FPG.sensitivity": 0.7}
    )
