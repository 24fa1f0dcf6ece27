"""Nobody's remaining life is dropped in silence, and no total lacks a part."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate, load_model
from dxecon.psa import search

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

INPUTS = Path(__file__).parent / "inputs"
CYCLES, RATE, UTILITY, YEARLY_COST = 200, 0.035, 0.8, 100
DYING = {"a": 0.05, "b": 0.1}
LIFE = {
    "cycles": CYCLES,
    "counting": "start",
    "states": {
        "well": {
            "utility": UTILITY,
            "cost": {"care": YEARLY_COST},
            "to": {"dead": "p", "well": "rest"},
        },
        "dead": {"alive": False},
    },
}
COHORTS = {name: {"markov": "m", "start": "well", "with": {"p": p}} for name, p in DYING.items()}


def years(cohort, rate=0.0):
    """A geometric series."""
    ratio = (1 - DYING[cohort]) / (1 + rate)
    return (1 - ratio**CYCLES) / (1 - ratio)


def model(treat, discharge=None, **sections):
    outcomes = {"treat": treat, "discharge": {"cohort": "b"} if discharge is None else discharge}
    given = {
        "settings": {"draws": 50},
        "states": {"person": 1},
        "parameters": {"p": 0.1, "w": 0.7},
        "markov": {"m": LIFE},
        "cohorts": COHORTS,
        "strategies": {"Wait": "discharge", "Treat": "treat"},
        "outcomes": {"person": outcomes},
    }
    return Model(**given | sections)


def both(formula):
    """A formula of cohorts, for cost and for QALYs."""
    return {measure: formula.replace("$", measure) for measure in ("cost", "qalys")}


def totals(built):
    table = evaluate(built).breakdown().details["totals"]
    return table.set_index(["strategy", "measure"])[["undiscounted", "discounted"]]


def test_the_forgotten_cohort_stops_the_run_and_is_named(cli, tmp_path):
    status, _, error = cli("run", INPUTS / "forgotten_cohort.yaml", "--out", tmp_path / "out")
    assert status and "outcomes.healthy.treat" in error and "cohort: none" in error


def test_with_its_cohort_the_scan_is_best(tmp_path):
    text = (INPUTS / "forgotten_cohort.yaml").read_text()
    (tmp_path / "model.yaml").write_text(text.replace("-0.001}", "-0.001, cohort: fine}"))
    table = evaluate(load_model(tmp_path / "model.yaml")).incremental().table.set_index("strategy")
    benefit = 20_000 * table["qalys"] - table["cost"]
    assert benefit["Scan"] - benefit["None"] == approx(1_506, abs=1)  # as the file's heading says


TREAT_QALYS = "outcomes.person.treat.qalys"
FORGOTTEN = {
    "typed QALYs": ({"qalys": 12}, None, {}, "treat.*remaining life"),
    "QALYs of 0": ({"qalys": 0}, None, {}, "treat.*remaining life"),
    "the other by formula": ({"qalys": -0.001}, both("b.$"), {}, "treat.*remaining life"),
    "the other by a parameter": (
        {},
        {"qalys": "q"},
        {"parameters": {"p": 0.1, "q": "0.9 * b.qalys"}},
        "treat.*remaining life",
    ),
    "a gain beside a lifetime": (both("a.$ - b.$"), None, {}, "treat.*remaining life"),
    "only the cost": ({"cost": "a.cost"}, None, {}, "treat.*lifetime QALYs"),
    "only the QALYs": ({"qalys": "a.qalys", "cost": 50}, None, {}, "treat.*lifetime costs"),
    "only the search gets there": ({}, None, {"strategies": {"Wait": "discharge"}}, "treat"),
    "lost under a with": (
        both("a.$"),
        None,
        {"strategies": {"Wait": "discharge", "T": {"action": "treat", "with": {TREAT_QALYS: 1}}}},
        "treat.*QALYs under the strategy 'T'",
    ),
    "given under a with": (
        {},
        {},
        {
            "strategies": {
                "W": "discharge",
                "T": {"action": "treat", "with": {TREAT_QALYS: "a.qalys"}},
            }
        },
        "discharge.*get treat under the strategy 'T'",
    ),
    "given by a node": (
        {},
        {},
        {"strategies": {"Wait": "discharge", "T": {"action": "treat", **both("a.$")}}},
        "discharge.*remaining life",
    ),
    "lost in a scenario": (both("a.$"), None, {"scenarios": {"S": {TREAT_QALYS: 1}}}, "treat"),
}


@pytest.mark.parametrize(
    ("treat", "discharge", "sections", "told"), FORGOTTEN.values(), ids=FORGOTTEN
)
@pytest.mark.parametrize("analysis", [evaluate, search])
def test_a_lost_lifetime_stops(treat, discharge, sections, told, analysis):
    built = model(treat, discharge, **sections)
    with pytest.raises(InputError, match=rf"outcomes\.person\.{told}.*`cohort: none`"):
        analysis(built)


def test_an_outcome_that_says_none_has_only_its_own_amounts():
    found = totals(model({"cohort": "none", "cost": 7}))["undiscounted"]
    assert list(found["Treat"]) == [7, 0, 0]
    assert found["Wait", "life_years"] == approx(years("b"))


def test_a_cohort_may_be_named_none():
    cohorts = {"none": COHORTS["a"], "b": COHORTS["b"]}
    found = totals(model({"cohort": "none"}, cohorts=cohorts))["undiscounted"]
    assert found["Treat", "life_years"] == approx(years("a"))
    with pytest.raises(InputError, match="first rename your cohort 'none'"):
        evaluate(model({"cohort": "none"}, {}, cohorts=cohorts))


@pytest.mark.parametrize("written", [None, "None"])
def test_another_spelling_of_none_is_told_the_right_one(written):
    with pytest.raises(InputError, match="'none'"):
        model({"cohort": written})


@pytest.mark.parametrize(
    ("treat", "discharge", "of_a", "of_b"),
    [
        (both("a.$"), both("b.$"), 1, 0),
        (both("w * a.$ + (1 - w) * b.$"), None, 0.7, 0.3),
        (both("0.98 * a.$"), None, 0.98, 0),
        (both("a.$ - b.$"), {}, 1, -1),
        (both("w * (a.$ - b.$)") | {"cohort": "b"}, None, 0.7, 0.3),
    ],
)
def test_cohorts_combined_by_formula_keep_every_part(treat, discharge, of_a, of_b):
    built = model(treat, discharge)
    lived = np.array([of_a * years("a", rate) + of_b * years("b", rate) for rate in (0, RATE)])
    expected = np.outer([YEARLY_COST, UTILITY, 1], lived)
    assert totals(built).loc["Treat"].to_numpy() == approx(expected)
    table = evaluate(built).breakdown().table.query("strategy == 'Treat'")
    assert table[["state", "category"]].to_numpy().tolist() == [
        ["well", "care"],
        *[["well", ""]] * 2,
    ]


def test_an_uncertain_mixture_is_taken_draw_by_draw():
    parameters = {"p": 0.1, "w": "beta(7, 3)"}
    built = model(both("w * a.$ + (1 - w) * b.$ - 0.25"), parameters=parameters)
    found = totals(built)["undiscounted"]["Treat"]
    assert found["life_years"] == approx((found["qalys"] + 0.25) / UTILITY)


@pytest.mark.parametrize(
    "treat",
    [
        {"cost": "a.cost", "qalys": "0.9 * a.qalys"},
        {"cost": "a.cost", "qalys": "sqrt(a.qalys * b.qalys)"},
        {"cohort": "a", "qalys": "-0.1 * a.qalys"},
        {"cohort": "none", "qalys": 11.27},
        {"cohort": "none", "qalys": -0.5},
    ],
)
def test_life_years_that_do_not_follow_are_not_given(treat):
    result = evaluate(model(treat)).breakdown()
    assert "life_years" not in set(result.table["measure"]) and TREAT_QALYS in result.notes[0]
    assert totals(model(treat)).xs("life_years", level="measure").isna().all(axis=None)
    stated = totals(model(treat | {"life_years": 3}))["undiscounted"]["Treat", "life_years"]
    assert stated == approx(3 + (years("a") if treat.get("cohort") == "a" else 0))


def test_a_model_without_life_years_has_no_total_of_them(simple):
    assert totals(simple()).xs("life_years", level="measure").isna().all(axis=None)


def test_life_years_of_some_true_states_alone_say_so():
    outcomes = {
        "diseased": {"treat": {"cohort": "a"}, "discharge": {"cohort": "b"}},
        "healthy": {"treat": {"qalys": -0.01}, "discharge": {}},
    }
    built = model({}, states={"diseased": 0.1, "healthy": "rest"}, outcomes=outcomes)
    assert totals(built)["undiscounted"]["Treat", "life_years"] == approx(0.1 * years("a"))
    assert (
        "no life years to people whose true state is healthy"
        in evaluate(built).breakdown().notes[0]
    )


def test_a_cohort_that_hands_people_on_to_another():
    move = {"probability": 1, **both("a.$")}
    states = {"start": {"to": {"gone": move}}, "gone": {"alive": False}}
    run = evaluate(
        model(
            {"cohort": "first"},
            markov={"m": LIFE, "wait": {"cycles": 1, "counting": "start", "states": states}},
            cohorts=COHORTS | {"first": {"markov": "wait", "start": "start"}},
        )
    )
    first = run.cohorts().table.set_index("cohort").loc["first"]
    assert first["undiscounted_qalys"] == approx(UTILITY * years("a"))
    assert np.isnan(first["life_years"])
    found = run.breakdown().details["totals"].set_index(["strategy", "measure"])["undiscounted"]
    assert found["Treat", "qalys"] == approx(UTILITY * years("a"))
    assert np.isnan(found["Treat", "life_years"])


def test_prevention_must_not_move_people_into_a_state_with_no_lifetime():
    sections = {
        "states": {"diseased": 0.1, "healthy": "rest"},
        "strategies": {
            "Wait": "treat",
            "Prevent": {"action": "treat", "with": {"prevalence": 0.05}},
        },
        "outcomes": {"diseased": {"treat": {"cohort": "b"}}, "healthy": {"treat": {}}},
    }
    with pytest.raises(InputError, match=r"outcomes\.healthy\.treat.*'Prevent' changes how many"):
        evaluate(model({}, **sections))
    sections["outcomes"]["healthy"]["treat"] = {"cohort": "a"}
    found = totals(model({}, **sections))["undiscounted"]["Prevent", "life_years"]
    assert found == approx(0.05 * years("b") + 0.95 * years("a"))


def test_a_stream_of_costs_is_not_a_lifetime():
    states = LIFE["states"] | {"well": {"cost": YEARLY_COST, "to": {"dead": "p", "well": "rest"}}}
    markov = {"m": LIFE | {"states": states}}
    found = totals(model({"cost": "a.cost"}, {}, markov=markov))["undiscounted"]
    assert found["Treat", "cost"] == approx(YEARLY_COST * years("a"))
    with pytest.raises(InputError, match="discharge"):
        evaluate(model({"cohort": "a"}, {}, markov=markov))
