"""Partitions and the further survival curves, in the workbook, the R script and both reports."""

import numpy as np
import outside
import pytest
from decision.test_partitions import LEVEL, STATES, budgeted, crossed, partition
from decision.test_survival_curves import TABLE, lookups
from docx import Document
from export.test_exported_tallies import live_totals
from pytest import approx

from dxecon import evaluate, export_run, load_model, write_report
from dxecon.export.cells import translate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

COUNTS = "900 * share_in(c.ill, 2) + 500 * entering(c.dead, 1, 3) + 70 * years_in(c.free, 0, 4)"
CURVES = {
    "free": TABLE | {"hazard_ratio": "a", "waning": {"from": 1, "to": 3}, "cost": 300},
    # Its fitted part falls far below the least number that 1 - GAMMADIST can give.
    "ill": {"survival": "gamma(shape=9, rate=12)", "hazard_ratio": 0.02, "qalys": -0.1},
    "worse": {
        "survival": "gengamma(mu=1, sigma=0.8, Q=q)",
        "cure": 0.1,
        "minimum_rate": "0.02 * cycle",
        "cost": "100 * time",
    },
}


def run_of(counting, gives_way):
    markov = {"cycles": 6, "gives_way": gives_way} | ({"counting": counting} if counting else {})
    built = partition(
        CURVES,
        STATES | {"worse": {"cost": "ifelse(time < 2, 900, 50)", "utility": 0.3}},
        markov=markov,
        cohort={"start": {"free": 0.9, "dead": "rest"}},
        lookups=lookups(),
        parameters={"a": "uniform(0.6, 1.2)", "q": "normal(0, 0.5)"},
        outcomes={"person": {"care": {"cohort": "c", "cost": COUNTS}}},
    )
    return evaluate(built)


@pytest.mark.parametrize("case", [("", "earlier"), ("time_points", "later")])
def test_a_partition_is_live(case):
    run = run_of(*case)
    assert outside.at_means(run) == approx(np.array(live_totals(translate(run, redact=False))))


def test_so_is_its_budget():
    table = translate(evaluate(budgeted(cycle_years=0.5)), redact=False).budget
    assert [cell.value for cell in table.results["impact"]] == approx(table.stored[-1])


@pytest.mark.slow
def test_excel_and_r_follow_changed_curves(tmp_path):
    outside.exports_agree(run_of("trapezoid", "later"), tmp_path, {"q": -0.7, "m.cycles": 5})
    changes = {"m.partition.free.tail_from": 1.7}
    outside.script_agrees(run_of("", "earlier"), tmp_path / "in steps", changes)


@pytest.mark.slow
def test_a_change_that_makes_curves_cross_stops_the_script(tmp_path):
    script, _ = export_run(evaluate(partition(LEVEL)), tmp_path / "model.R")
    assert "which `gives_way`" in outside.refusal_in_r(script, {"a": 0.2})


def words_of(run, path, **options):
    (path,) = export_run(run, path, **options)
    return " ".join(Document(path).element.body.itertext())


@pytest.mark.slow
def test_the_reports_tell_of_crossings_unless_they_rest_on_a_secret(tmp_path):
    secret = {"scale": {"value": 1.4375, "confidential": True}}
    run = evaluate(crossed("earlier", parameters=secret, draws=5))
    page = write_report(run, tmp_path, only="cohorts").read_text("utf-8")
    assert "Curves that cross" in page and "moves between them" not in page
    assert (tmp_path / "tables" / "crossings.csv").is_file()
    text = words_of(run, tmp_path / "open.docx", redact=True)
    assert "partitioned survival model" in text and "the earlier is lowered to the later" in text
    assert not [leak for leak in ("1.4375", "Curves that cross", "rises above") if leak in text]


def test_the_companion_case_gives_what_its_readme_says(case_studies):
    run = evaluate(load_model(case_studies / "companion" / "model.yaml"), draws=200)
    assert run.incremental().table["status"][1] == "extendedly dominated"
    best = run.net_benefit().table.query("rank == 1")
    assert list(best["strategy"]) == ["No testing", "Sequencing"]
