"""Programmes and traits against closed forms, and the messages for what cannot be followed."""

import json
import math
import re
from pathlib import Path

import pytest
from pytest import approx
from scipy import special, stats

from dxecon import DxeconWarning, InputError, Model, evaluate, load_model

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

PREVALENCE, SENSITIVITY, SPECIFICITY = 0.2, 0.7, 0.9


def two_rounds(test=(), track=(), actions=None, states=(), **sections):
    """Nobody moves but by a round, at 60 and at 62. Cure adds 0.5 to utility."""
    own = {
        "healthy": {"utility": 1, "to": {"healthy": "rest"}},
        "diseased": {"utility": 0.5, "to": {"diseased": "rest"}},
        "cured": {"utility": 1, "to": {"cured": "rest"}},
        "dead": {"alive": False},
    }
    accuracy = {"sensitivity": SENSITIVITY, "specificity": SPECIFICITY, "persistence": 0}
    given = {"cost": 10, **accuracy, **dict(test)}
    model = {
        "settings": {"draws": 20, "discount": {"costs": 0, "qalys": 0}},
        "prevalence": PREVALENCE,
        "markov": {"course": {"start_age": 60, "cycles": 4, "states": own | dict(states)}},
        "tests": {"Stool": {key: value for key, value in given.items() if value is not None}},
        "programmes": {
            "nothing": {"markov": "course"},
            "offer": {
                "markov": "course",
                "tracks": {"usual": dict(track) or {"pathway": "Stool", "every": 2}},
                "actions": actions or {"treat": {"move": {"diseased": "cured"}}, "discharge": {}},
            },
        },
        "strategies": {"None": {"programme": "nothing"}, "Screen": {"programme": "offer"}},
    }
    return Model(**model | sections)


def screened(run):
    totals = run.deterministic().table.set_index("strategy").loc["Screen"]
    return totals, run.programmes().table.set_index("strategy").loc["Screen"]


def both_negative(positive, rho):
    limit = special.ndtri(1 - positive)
    return stats.multivariate_normal.cdf([limit, limit], cov=[[1, rho], [rho, 1]], abseps=1e-10)


@pytest.mark.parametrize("rho", [0, 0.3, 0.9])
def test_two_rounds_have_the_bivariate_normal_chance(rho):
    totals, counts = screened(evaluate(two_rounds({"persistence": rho})))
    first, missed = PREVALENCE * SENSITIVITY, PREVALENCE * both_negative(SENSITIVITY, rho)
    second = PREVALENCE - first - missed
    assert counts["found"] == approx(1000 * (first + second), rel=1e-6)
    false = (1 - PREVALENCE) * (1 - both_negative(1 - SPECIFICITY, rho))
    assert counts["false_positives"] == approx(1000 * false, rel=1e-6)
    assert totals["cost"] == approx(10 * (2 - first), rel=1e-6)
    assert totals["qalys"] == approx(4 - 2 * PREVALENCE + 2 * first + second, rel=1e-6)


def test_those_who_stay_away_do_so_every_time():
    model = two_rounds(
        track={"pathway": {"chance": "uptake", "then": "Stool", "else": "discharge"}, "every": 2},
        traits={"habit": {"never": 0.4, "always": "rest"}},
        parameters={"uptake": {"by": "habit", "never": 0, "always": 1}},
    )
    run = evaluate(model)
    found = 0.6 * PREVALENCE * (1 - (1 - SENSITIVITY) ** 2)
    assert screened(run)[1]["found"] == approx(1000 * found)
    assert run.inputs().table.set_index("name").loc["uptake", "differs_by"] == "habit"
    assert run.tornado().table.set_index("input").loc["uptake.always", "high"] == 1


def test_a_round_leaves_a_history_in_continuous_time_to_go_on():
    dying = {"diseased": {"utility": 1, "to": {"dead": {"rate": 0.3}, "diseased": "rest"}}}
    model = two_rounds(track={"pathway": "Stool", "ages": [62]}, states=dying)
    counts = screened(evaluate(model))[1]
    alive = special.expm1(-0.6) + 1
    found = PREVALENCE * alive * SENSITIVITY
    assert counts["found"] == approx(1000 * found)
    assert counts["life_years_gained"] == approx(1000 * found * (2 - (1 - alive) / 0.3))
    assert counts["deaths.dead"] == approx(
        1000 * (PREVALENCE * (1 - alive**2) - found * (1 - alive))
    )


def test_a_trait_joins_two_tests_with_no_programme():
    by_build = {"by": "build", "slight": 0.9, "heavy": 0.5}
    model = Model(
        settings={"draws": 20},
        prevalence=1,
        traits={"build": {"slight": 0.5, "heavy": "rest"}},
        tests={name: {"sensitivity": by_build, "specificity": 1} for name in "AB"},
        strategies={"Both": "A and B", "Nobody": "discharge"},
        outcomes={
            state: {"treat": {"qalys": 1}, "discharge": {}} for state in ("diseased", "healthy")
        },
    )
    totals = evaluate(model).deterministic().table.set_index("strategy")
    assert totals.loc["Both", "qalys"] == approx((0.9**2 + 0.5**2) / 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": {"persistence": None}}, "needs `persistence`"),
        ({"test": {"persistence": 1}}, "0.99"),
        ({"track": {"pathway": "Stool", "ages": [60.5]}}, "must fall on the start of a cycle"),
        ({"track": {"pathway": "Stool", "every": "uniform(1, 3)"}}, "cannot be uncertain"),
        ({"track": {"pathway": "Stool"}}, "say when its rounds are"),
        ({"actions": {"treat": {}}}, "`discharge`.*under its programme's `actions`"),
        ({"actions": {"treat": {"track": "usaul"}, "discharge": {}}}, "'usaul'.*usual"),
        ({"actions": {"treat": {"move": {"diseased": "curd"}}, "discharge": {}}}, "'curd'.*cured"),
    ],
)
def test_bad_input_is_told_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(two_rounds(**changes))


def test_a_single_round_needs_no_persistence():
    model = two_rounds({"persistence": None}, {"pathway": "Stool", "ages": [61]})
    assert screened(evaluate(model))[1]["found"] == approx(1000 * PREVALENCE * SENSITIVITY)


def test_switching_values_of_a_large_programme_are_found_only_when_named():
    run = evaluate(two_rounds({"sensitivity": "beta(7, 3)"}), draws=200)
    assert run.switching_values().table.empty and "Name" in run.switching_values().notes[0]
    (row,) = run.switching_values("Stool.cost", wtp=100).table.itertuples()
    means = run.incremental().table.set_index("strategy")
    extra = means.loc["Screen", "qalys"] - means.loc["None", "qalys"]
    assert row.switch_above == approx(100 * extra / (means.loc["Screen", "cost"] / 10), rel=1e-4)


def test_the_manuals_programme_passes_every_check(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "screening.md").read_text("utf-8")
    (tmp_path / "model.yaml").write_text(re.findall(r"(?ms)^```yaml\n(.*?)^```", page)[0], "utf-8")
    checks = evaluate(load_model(tmp_path / "model.yaml"), draws=20).checks().table
    assert "fail" not in set(checks["result"]), checks["detail"].tolist()
    assert checks.set_index("number").loc[[14, 15], "result"].tolist() == ["pass", "pass"]


def test_the_reference_example_gives_its_expected_results(shared):
    run = evaluate(load_model(shared / "screening" / "example.yaml"), draws=2)
    found = run.deterministic().table.set_index("strategy")
    expected = json.loads((shared / "screening" / "expected.json").read_text("utf-8"))
    for strategy, totals in expected.items():
        assert found.loc[strategy, list(totals)].tolist() == approx([*totals.values()], rel=1e-6)
    assert len(expected) == len(found)


def by_rates(actions):
    """Disease surfaces at a rate of 0.4, and regresses at 0.1. Treatment is over in weeks."""
    ill = {"treated": {"rate": 0.4}, "healthy": {"rate": 0.1}, "diseased": "rest"}
    onset = {"diseased": {"rate": "0.02 * exp(0.5 * (age - 60))"}, "healthy": "rest"}
    states = {
        "healthy": {"utility": 1, "to": onset},
        "diseased": {"utility": 0.5, "to": ill},
        "treated": {"utility": 1, "to": {"healthy": {"rate": 12}, "treated": "rest"}},
    }
    markov = {"course": {"start_age": 60, "cycles": 8, "states": states}}
    return evaluate(two_rounds((), {"pathway": "Stool", "ages": [60]}, actions, markov=markov))


def test_one_who_is_cured_and_falls_ill_again_is_not_overdiagnosed_for_that():
    _, counts = screened(by_rates({"treat": {"move": {"diseased": "healthy"}}, "discharge": {}}))
    would_surface = 0.4 / 0.5 * (1 - math.exp(-0.5 * 8))
    assert counts["overdiagnosed"] == approx(1000 * PREVALENCE * SENSITIVITY * (1 - would_surface))


def test_counts_by_age_add_up_where_a_cycle_has_several_steps():
    run = by_rates({"treat": {"move": {"diseased": "treated"}}, "discharge": {}})
    by_age = run.programmes().details["by_age"].query("strategy == 'Screen' and rounds")
    assert by_age["found"].sum() == approx(1000 * PREVALENCE * SENSITIVITY)
    assert by_age["surfaced"].sum() == approx(screened(run)[1]["surfaced"])


def test_a_schedule_with_no_round_is_pointed_out():
    run = evaluate(two_rounds(track={"pathway": "Stool", "ages": [50, 90]}))
    assert "Nobody is invited to any round under Screen" in run.programmes().notes[0]
    with pytest.raises(InputError, match="55 is below `from`, 70"):
        two_rounds(track={"pathway": "Stool", "from": 70, "to": 55, "every": 1})


def test_what_nobody_reaches_is_pointed_out():
    tracks = dict.fromkeys(["usual", "early"], {"pathway": "Stool", "every": 2})  # noqa: RUF024
    offer = {
        "markov": "course",
        "tracks": tracks,
        "actions": dict.fromkeys(["treat", "discharge", "wait"]),
    }
    with pytest.warns(DxeconWarning) as warned:
        two_rounds(programmes={"nothing": {"markov": "course"}, "offer": offer})
    said = " ".join(str(each.message) for each in warned)
    assert "tracks.early: nobody comes to this track" in said
    assert "actions.wait: no round ends in this action" in said
