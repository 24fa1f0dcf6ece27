"""A budget and a capacity in reports, saved runs, redacted copies, the workbook and R."""

import re
import zipfile
from functools import partial

import numpy as np
import outside
import pandas as pd
import pytest
from planned_models import BUDGET, KINDS, STATES, planned, screened
from pytest import approx

from dxecon import evaluate, export_run, load_run, write_report
from dxecon.export.cells import translate
from dxecon.report import compare_runs

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
MIXES = ["current", "proposed"]
GROWING = BUDGET | {"people": "1000 * 1.1 ^ (year - 1)"}
YEARLY = {"cost": "700 + 0.5 * early.cost + 200 * early.life_years", "qalys": "early.qalys"}
HEALTHY = {"treat": {"cost": 9}, "discharge": {}}
LIVE = {
    "rates": lambda: planned(budget=GROWING),
    "cycles across years": lambda: planned(
        markov={
            "m": {"cycles": 30, "cycle_years": 0.4, "counting": "time_points", "states": STATES}
        }
    ),
    "typed costs left out": lambda: planned(
        outcomes={
            "diseased": {"treat": YEARLY, "discharge": {"cohort": "late"}},
            "healthy": HEALTHY,
        },
        budget=BUDGET | {"outcome_costs": "left_out"},
    ),
    "programme": screened,
    **{name: partial(planned, **KINDS[name]) for name in ("delay by cycles", "partition")},
}


@pytest.mark.slow
def test_a_report_and_a_saved_run_hold_both(tmp_path):
    variants = {"scenarios": {"Dear": {"Scan.cost": 90}}}
    variants["subgroups"] = {"Old": {"share": 0.3, "prevalence": 0.2}, "Young": {"share": "rest"}}
    run = evaluate(planned(**variants))
    page = write_report(run, tmp_path, only="budget,capacity,run").read_text("utf-8")
    saved = load_run(tmp_path)
    for name in ("budget", "capacity"):
        table = pd.read_csv(tmp_path / "tables" / f"{name}.csv", keep_default_na=False)
        for own in (run, saved):
            pd.testing.assert_frame_equal(table, getattr(own, name)().table, check_dtype=False)
    assert "Scan, the best strategy, does not fit the capacity" in page
    assert "The best single strategy that does is None" in page
    figures = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figures == {"budget", "budget_tornado", "capacity_scope"}


def test_a_comparison_lists_changes_to_a_budget_as_moving_nothing():
    parameters = {"r": 0.2, "uptake": "0.1 * year"}
    budget = BUDGET | {"proposed": {"Scan": "uptake", "None": "rest"}}
    model = planned(parameters=parameters, budget=budget).replace({"capacity.people": 900})
    changed = model.replace({"budget.people": 5, "Scan.cost": 90, "Scope.cost": 700})
    table = compare_runs(evaluate(model, draws=4), evaluate(changed, draws=4)).details["changes"]
    assert list(table["kind"][(table == "budget.people").any(axis=1)]) == ["further analysis"]


def test_a_message_gives_the_line(cli, case_studies, tmp_path):
    text = (case_studies / "brain_biopsy" / "model.yaml").read_text("utf-8")
    (path := tmp_path / "model.yaml").write_text(
        f"capacity:\n  people: 10\n  limits:\n    Scanner: 5\n{text}", "utf-8"
    )
    status, _, errors = cli("check", path)
    assert status == 2 and "line 4" in errors and "Scanner" in errors


@pytest.mark.parametrize("name", LIVE)
def test_the_budget_is_in_formulas(name):
    budget = translate(evaluate(LIVE[name](), draws=4), redact=False).budget
    found = [[cell.value for cell in row] for row in budget.results.values()]
    assert not budget.why_stored and np.array(found) == approx(budget.stored, rel=1e-8)


def budget_in(book):
    rows = {row[0]: row[1:-1] for row in book["Budget"].iter_rows(values_only=True) if row}
    return np.array([rows["Current"], rows["Proposed"]], float).T


@pytest.mark.slow
@pytest.mark.parametrize("name", ["programme", "rates"])
def test_libreoffice_and_r_follow_a_changed_price_and_share(name, tmp_path):
    run = evaluate(LIVE[name](), draws=20)
    changes = {"Scan.cost": 75, "budget.proposed.Scan.2": 0.35, "Scope.sensitivity": 0.8}
    changed, typed = (
        evaluate(run.model.replace(changes)),
        {outside.identifier(k): v for k, v in changes.items()},
    )
    (path,) = export_run(run, tmp_path / "model.xlsx")
    books = outside.recalculated(tmp_path, [(path, {}), (path, typed)])
    outside.same_as_stored(path, books[0])
    assert outside.verdict_in(books[0]).startswith("Every result")
    assert budget_in(books[1]) == approx(
        translate(changed, redact=False).budget.stored[:2].T, rel=1e-6
    )
    script, _ = export_run(run, tmp_path / "model.R")
    with script.open("a") as file:
        file.write('write.csv(budget, "budget.csv", row.names = FALSE)\n')
    outside.run_in_r(script, typed)
    assert pd.read_csv(tmp_path / "budget.csv").to_numpy() == approx(
        changed.budget().table.to_numpy()
    )


def test_a_budget_with_no_formulas_says_that_it_is_stored(tmp_path):
    run = evaluate(screened("time_points"))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    book = outside.values_of(path)
    assert budget_in(book) == approx(run.budget().table[MIXES].to_numpy())
    assert "does not follow any change" in book["Budget"]["A2"].value


def secret(value):
    return {"value": value, "confidential": True}


SECRETS = {
    "people": ({"people": secret(73_219)}, ["73219"]),
    "a list": (
        {"proposed": {"Scan": secret([0.2137, 0.5, 0.7]), "None": "rest"}},
        ["2137", "7863"],
    ),
    "the other share": (
        {"proposed": {"Scan": [secret(0.2137), 0.5, 0.7], "None": [0.7863, 0.5, 0.3]}},
        ["2137", "7863"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SECRETS)
def test_a_redacted_copy_holds_no_confidential_forecast(name, tmp_path):
    changes, digits = SECRETS[name]
    capacity = {"people": 1000, "limits": {"Scope": secret(61.4471)}}
    strategies = {"None": "discharge", "Scan": "Scan", "Scope": "Scope"}
    run = evaluate(
        planned(budget=BUDGET | changes, capacity=capacity, strategies=strategies), draws=4
    )
    totals = [f"{total:.0f}" for total in run.budget().table["proposed"]]
    for suffix in ("xlsx", "R", "docx")[: 2 + (name == "the other share")]:
        path, *_ = export_run(run, tmp_path / f"model.{suffix}", redact=True)
        if suffix == "R":
            text = path.read_text("utf-8")
        else:
            with zipfile.ZipFile(path) as file:
                parts = (part for part in file.namelist() if part.endswith(".xml"))
                text = " ".join(file.read(part).decode() for part in parts)
        plain = text.replace(",", "")
        for found in (*digits, *totals, "61.4471"):
            assert not re.search(rf"(?<!\d){re.escape(found)}", plain), (suffix, found)
