"""Counts of people, and counting at time points, in the workbook and the R script."""

import numpy as np
import outside
import programme_models
import pytest
from decision.test_tallies import BY_CHANCE, BY_RATE, model_of
from pytest import approx

from dxecon import evaluate, export_run
from dxecon.export.cells import translate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

COST = (
    "1000 * share_in(natural.ill, t) + 700 * share_in(natural.well, 0)"
    " + 300 * entering(natural.dead, 0.5, t + 1, from=ill) + 50 * entering(natural.ill, 1, 2)"
    " + 90 * years_in(natural.ill, t, 4)"
)
PARAMETERS = {"onset": "beta(20, 80)", "t": 2}
FADING = {"rate": "fatal * exp(-time_in_state)"}
STEPPING = {"cost": "ifelse(time < 1, 900, 50 * cycle_in_state + age)", "utility": "1 - cycle / 20"}
TOLL = {"dead": {"probability": "fatal", "cost": "100 * cycle"}, "ill": "rest"}
POINTS = {"counting": "time_points", "start_age": 60}
CASES = {
    "cycles": (BY_CHANCE, {"counting": "end"}),
    "rates": (BY_RATE, {}),
    "tunnel": (BY_RATE | {"ill": {"tunnel": 2, "to": {"dead": FADING, "ill": "rest"}}}, {}),
    "points": (BY_CHANCE | {"ill": {"tunnel": 3, "to": TOLL, **STEPPING}}, POINTS),
}


def run_of(case):
    actions = {"treat": {"cohort": "natural", "cost": "f0"}, "discharge": {"cohort": "none"}}
    outcomes = {"diseased": actions, "healthy": actions}
    return evaluate(model_of([COST], *CASES[case], parameters=PARAMETERS, outcomes=outcomes))


def at_points():
    states = programme_models.states()
    for state in (own for own in states.values() if "utility" in own):
        state["cost"] = "ifelse(time < 3, 500, 10 * cycle)"
    return programme_models.programme(chain={"counting": "time_points", "states": states})


def live_totals(program):
    assert not [cell for cell in program.cells if cell.pasted and "Ages with" not in cell.name]
    return [[cell.value for cell in pair] for pair in program.results.values()]


@pytest.mark.parametrize("case", CASES)
def test_a_cohorts_counts_are_live(case):
    run = run_of(case)
    assert outside.at_means(run) == approx(np.array(live_totals(translate(run, redact=False))))


def test_a_programme_is_counted_at_time_points():
    run = evaluate(at_points())
    assert outside.at_means(run) == approx(np.array(live_totals(translate(run, redact=False))))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_r_follows_a_changed_time_and_horizon(case, tmp_path):
    outside.script_agrees(run_of(case), tmp_path, {"t": 3, "fatal": 0.35, "disease.cycles": 9})


@pytest.mark.slow
def test_a_time_off_the_grid_stops_the_script(tmp_path):
    script, _ = export_run(run_of("cycles"), tmp_path / "model.R")
    assert "each at the end of a cycle" in outside.refusal_in_r(script, {"t": 2.2})


def test_a_programmes_count_is_pasted_and_says_so():
    call = "count_of(screening.invitations, 0, 4)"
    model = programme_models.programme(stool={"cost": f"100 / {call}"})
    program = translate(run := evaluate(model), redact=False)
    (pasted,) = (cell for cell in program.cells if cell.name == call)
    assert "Pasted from dxecon, as it counts the people of a programme" in program.remark(pasted)
    assert "discount" not in program.remark(pasted)
    found = [[cell.value for cell in pair] for pair in program.results.values()]
    assert outside.at_means(run) == approx(np.array(found))
