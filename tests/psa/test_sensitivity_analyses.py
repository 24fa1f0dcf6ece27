"""Tornado, sweeps, switching values, scenarios and subgroups, against closed forms.

With prevalence p, testing gains p Se 4000 - (1 - p)(1 - Sp) c - 40 at 20,000 a QALY.
"""

import re

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

from dxecon import InputError, evaluate
from dxecon.synthesis import make_evidence

COST = "outcomes.healthy.treat.cost"
DEAD = {"alive": False}


def test_the_tornado_moves_a_joint_input_as_one(simple):
    summary = {"logit_sensitivity": 1.5, "logit_specificity": 2, "covariance": -0.05}
    summary |= {"se_logit_sensitivity": 0.3, "se_logit_specificity": 0.2}
    model = simple(
        evidence={"e": make_evidence(summary=summary)},
        tests={"A": {"evidence": "e", "cost": "gamma(shape=16, scale=2.5)"}},
        prevalence="beta(10, 90)",
    )
    run = evaluate(model)
    table = run.tornado().table.query("not fixed").set_index("input")
    se, sp = (expit(run.draws[f"e.logit_{side}"]) for side in ("sensitivity", "specificity"))
    assert list(table.index) == ["prevalence", "e", "A.cost"]
    joint = np.quantile(400 * se - 450 * (1 - sp) - 40, [0.025, 0.975])
    assert list(table.loc["e", ["at_low", "at_high"]]) == approx(list(joint))
    p = stats.beta(10, 90).ppf([0.025, 0.975])
    gain = p * se.mean() * 4000 - (1 - p) * (1 - sp.mean()) * 500 - 40
    assert list(table.loc["prevalence", ["low", "high", "at_low", "at_high"]]) == approx(
        [*p, *gain]
    )


def test_a_dirichlet_has_one_bar(simple):
    model = simple(parameters={"mix": {"dirichlet": {"a": 8, "b": 1, "c": 1}}})
    run = evaluate(model.replace({"A.cost": "10 * mix.a + 90 * mix.b + 200 * mix.c"}))
    (row,) = run.tornado().table.query("not fixed").itertuples()
    assert (row.at_low, row.at_high) == approx(
        tuple(275 - run.draws["A.cost"].quantile([0.975, 0.025]))
    )


@pytest.mark.parametrize("probabilistic", [False, True])
def test_a_sweep_finds_where_the_choice_changes(simple, probabilistic):
    run = evaluate(simple().replace({COST: "uniform(0, 1000)"}))
    found = run.sweep({"A.cost": {"from": 0, "to": 400, "points": 5}}, probabilistic=probabilistic)
    cost = run.draws[COST].mean() if probabilistic else 500
    rows = found.table.query("wtp == 20_000 and strategy == 'Test'")
    assert list(rows["nmb"]) == approx(list(320 - 0.09 * cost - rows["value"]))
    assert found.details["changes"].iloc[0].tolist() == [
        20_000,
        approx(320 - 0.09 * cost),
        "Test",
        "None",
    ]
    if probabilistic:
        assert rows["probability_best"].iloc[3] == approx((run.draws[COST] < 20 / 0.09).mean())


def test_a_two_way_sweep_leaves_out_what_the_model_cannot_take(simple):
    found = evaluate(simple()).sweep({"prevalence": [0.01, 0.2], "A.sensitivity": [0.5, 0.9, 1.1]})
    rows = found.table.query("wtp == 20_000 and strategy == 'Test'")
    p, se = rows["value"], rows["second_value"]
    assert list(rows["nmb"]) == approx(list(p * se * 4000 - (1 - p) * 50 - 40)) and len(rows) == 4
    assert "cannot take 2 points" in found.notes[0]


def test_switching_values(simple):
    table = evaluate(simple()).switching_values(["A.sensitivity", "A.cost", COST]).table
    assert table["switch_below"][0] == approx(85 / 400)
    assert list(table["switch_above"][1:]) == approx([275, 280 / 0.09])
    assert np.isnan(table["switch_above"][0]) and set(table["best_above"][1:]) == {"None"}


def test_the_highest_price_counts_repeats_and_rivals(simple):
    tests = {"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 40}, "A2": {"repeat_of": "A"}}
    model = simple(
        tests=tests,
        dependence={"d": {"tests": ["A", "A2"], "correlation": 0}},
        strategies={"None": "discharge", "Twice": "A or A2", "All": "treat"},
    )
    table = evaluate(model).highest_prices().table.query("test == 'A'")
    uses = 1 + 0.1 * 0.2 + 0.9 * 0.9
    assert list(table["against"]) == ["None", "All"]
    assert list(table["highest_price"]) == approx([(384 - 85.5) / uses, (576 - 85.5 - 150) / uses])


def test_the_accuracy_that_a_price_demands(simple):
    table = evaluate(simple()).required_accuracy("A", price=100).table.query("wtp == 20_000")
    needed = (100 + 450 * (1 - table["specificity"])) / 400
    assert list(table["sensitivity"]) == approx(list(needed.where(needed <= 1)), nan_ok=True)


def test_a_rival_that_is_priced_from_a_test_follows_its_price(simple):
    """At a price of x, A gains 275 - x and B gains 235 - x / 2."""
    tests = {
        "A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 40},
        "B": {"sensitivity": 0.7, "specificity": 0.9, "cost": "A.cost / 2"},
    }
    run = evaluate(simple(tests=tests, strategies={"None": "discharge", "A": "A", "B": "B"}))
    row = run.highest_prices().table.iloc[0]
    assert (row["test"], row["highest_price"], row["against"]) == ("A", approx(80), "B")
    table = run.required_accuracy("A", price=100).table.query("wtp == 20_000")
    needed = (100 + 450 * (1 - table["specificity"]) + 185) / 400
    assert list(table["sensitivity"]) == approx(list(needed.where(needed <= 1)), nan_ok=True)


def test_a_rival_that_cannot_follow_every_accuracy_is_held_with_a_note(simple):
    tests = {
        "A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 40},
        "B": {"sensitivity": "A.sensitivity - 0.1", "specificity": 0.9, "cost": 40},
    }
    found = evaluate(simple(tests=tests, strategies={"A": "A", "B": "B"})).required_accuracy("A")
    assert found.table["sensitivity"][90] == approx(0.7)  # at a specificity of 0.9
    assert "held as modelled" in found.notes[0]


def test_a_strategy_is_not_set_against_itself(simple):
    with pytest.raises(InputError, match="'Test' cannot be compared with itself"):
        evaluate(simple()).tornado("Test", "Test")


def test_scenarios_ignore_the_correlation_if_their_base_case_does(simple):
    test = {"sensitivity": "expit(1 + z)", "specificity": "expit(2 - z)", "cost": 40}
    model = simple(
        parameters={"z": "normal(0, 1)"}, tests={"A": test}, scenarios={"Same": {"A.cost": 40}}
    )
    benefit = evaluate(model).without_correlation().scenarios().details["net_benefit"]
    base, same = (rows["nmb_lower"].tolist() for _, rows in benefit.groupby("scenario"))
    assert same == base


def test_scenarios_differ_only_by_what_they_change(simple):
    scenarios = {"Dearer": {"A.cost": "A.cost + 300"}, "Rates": {"discount.costs": 0.015}}
    found = evaluate(simple(prevalence="beta(10, 90)", scenarios=scenarios)).scenarios()
    costs = found.table.query("strategy == 'Test'").set_index("scenario")["cost"]
    assert list(costs - costs["Base case"]) == approx([0, 300, 0], abs=1e-10)
    assert "outcomes.healthy.treat.cost" in found.notes[0] and "Rates" in found.notes[0]


@pytest.mark.filterwarnings("ignore:.*on the boundary")
def test_a_scenario_can_leave_out_a_study(simple, case_studies):
    options = {"studies": case_studies / "starter" / "studies.csv", "method": "ml"}
    name = options["studies"].read_text().splitlines()[1].split(",")[0]
    sections = {"tests": {"A": {"evidence": "e"}}}
    whole = simple(
        evidence={"e": make_evidence(**options)}, scenarios={"S": {"e.exclude": [name]}}, **sections
    )
    less = simple(evidence={"e": make_evidence(**options, exclude=[name])}, **sections)
    qalys = evaluate(whole).scenarios().table.query("strategy == 'Test'")["qalys"]
    assert qalys.iloc[0] != qalys.iloc[1] == evaluate(less).incremental().table["qalys"][1]


def test_subgroups_are_pooled_within_each_draw(simple):
    subgroups = {
        "Young": {"share": "beta(7, 3)", "prevalence": 0.01},
        "Old": {"share": "rest", "prevalence": 0.2, "A.cost": 60},
    }
    run = evaluate(simple(subgroups=subgroups))
    found, young = run.subgroups(), run.draws["subgroups.Young.share"]
    pooled = young * (32 - 49.5 - 40) + (1 - young) * (640 - 40 - 60)
    rows = found.details["net_benefit"].query("wtp == 20_000 and strategy == 'Test'")
    assert list(rows["nmb"]) == approx([-57.5, 540, pooled.mean()])
    assert rows["probability_best"].iloc[2] == approx((pooled > 0).mean())
    assert f"£{57.5 * young.mean():.2f} per person" in found.notes[0]


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"scenarios": {"S": {"prevalance": 0.2}}}, "scenarios.S.*Did you mean 'prevalence'"),
        ({"scenarios": {"S": {"discount.cost": 0}}}, "Did you mean 'costs'"),
        ({"scenarios": {"S": {"wpt": 100}}}, "Did you mean 'wtp'"),
        ({"scenarios": {"S": {"prevalence": 2}}}, "scenario 'S'.*outside 0 to 1"),
        ({"subgroups": {"S": {"prevalence": 0.2}}}, "needs its `share`"),
        ({"subgroups": {"S": {"share": 0.2}, "T": {"share": 0.7}}}, "must sum to 1"),
        ({"sweeps": {"S": {"A.cots": [1, 2]}}}, "Did you mean 'A.cost'"),
        ({"research": {"studies": {"S": {"tests": "B"}}}}, "unknown test 'B'"),
    ],
)
def test_mistakes_in_further_analyses(simple, sections, said):
    with pytest.raises(InputError, match=said):
        run = evaluate(simple(**sections))
        run.scenarios()
        run.subgroups()


@pytest.fixture
def horizon(simple):
    """Over n cycles, testing gains 160 (1 - 0.9^n) / 0.1 - 485."""
    states = {"well": {"utility": 0.1, "to": {"dead": 0.1, "well": "rest"}}}
    model = simple(
        markov={"m": {"cycles": 10, "counting": "start", "states": states | {"dead": DEAD}}},
        cohorts={"c": {"markov": "m", "start": "well"}},
        outcomes={
            "diseased": {"treat": {"cohort": "c"}, "discharge": {"cohort": "none"}},
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        settings={"draws": 2, "wtp": 20_000, "discount": {"costs": 0, "qalys": 0}},
    )
    with pytest.warns(UserWarning, match="still alive"):
        return evaluate(model.replace({"A.cost": 440}))


def test_a_change_in_a_whole_number_lies_between_the_right_two(horizon):
    at_3, at_4 = (1_600 * (1 - 0.9**n) - 485 for n in (3, 4))
    expected = approx(3 + at_3 / (at_3 - at_4))
    assert horizon.sweep({"m.cycles": [1, 60]}).details["changes"]["value"].item() == expected
    (row,) = horizon.switching_values("m.cycles").table.itertuples()
    assert (row.switch_below, row.best_below, row.tried_from) == (expected, "None", 1)


def test_a_point_that_is_left_out_gets_its_own_reason(horizon):
    with pytest.raises(InputError) as alone:
        horizon.sweep({"m.cycles": [0]})
    notes = horizon.sweep({"m.cycles": [0, 1, 5, 20]}).notes
    assert notes == (f"The model cannot take 1 point. {alone.value}",)


def test_a_change_is_found_past_values_that_the_model_cannot_take(simple):
    model = simple(parameters={"x": 0}).replace({"A.cost": "x^3 + 0 * sqrt((x - 6) * (x - 6.4))"})
    changes = evaluate(model).sweep({"x": [0, 10]}).details["changes"]
    assert changes["value"][0] == approx(275 ** (1 / 3))


def priced(simple, cost, strategy, **more):
    """Testing gains 320 - 45 = 275 a person, less the price that is paid."""
    return simple(
        parameters={"list_price": 40},
        tests={"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": cost}},
        strategies={"None": "discharge", "Test": {"rule": "A", "with": strategy}, **more},
    )


@pytest.mark.parametrize("name", ["list_price", "A.cost"])
def test_the_highest_price_keeps_a_discount_however_it_is_written(simple, name):
    run = evaluate(priced(simple, "list_price", {name: f"{name} / 2"}))
    assert run.highest_prices().table["highest_price"][0] == approx(550)
    region = run.required_accuracy("A").table
    assert region["sensitivity"][90] == approx((20 + 45) / 400)


@pytest.mark.parametrize(
    ("cost", "changes", "why"),
    [
        ("20 + 10 * share(A)", {}, r"changes with share\(A\)"),
        ({"by": "state", "diseased": 9, "healthy": 5}, {}, "differs by state"),
    ],
)
def test_a_price_that_is_not_one_number_has_no_highest_but_a_reason(simple, cost, changes, why):
    run = evaluate(priced(simple, cost, changes))
    prices = run.highest_prices()
    assert prices.table.empty
    assert re.search(f"A has no highest price.*{why}", prices.notes[0])
    with pytest.raises(InputError, match=why):
        run.required_accuracy("A")


def test_a_strategy_with_a_price_of_its_own_is_named_as_left_out(simple):
    prices = evaluate(priced(simple, 40, {"A.cost": 10}, Full="A")).highest_prices()
    assert prices.table.loc[0, ["highest_price", "strategy"]].tolist() == [approx(275), "Full"]
    assert "leaves out Test" in prices.notes[0]


def test_required_accuracy_leaves_out_what_a_phi_forbids(simple):
    """With a chance of 0.5, a phi of 0.3 needs the other from 9/109 to 100/109, or 0 or 1."""
    model = simple(
        tests={
            "A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 40},
            "B": {"sensitivity": 0.5, "specificity": 0.5, "cost": 1e4},
        },
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0.3}},
        strategies={"None": "discharge", "Test": "A", "Both": "A and B"},
    )
    region = evaluate(model).required_accuracy("A")
    assert "sensitivity of 0.01 to 0.08 or 0.92 to 0.99 is infeasible" in region.notes[0]
    least = region.table.query("wtp == 20000").round(9).set_index("specificity")["sensitivity"]
    assert list(least.index) == [0, *(np.arange(9, 92) / 100), 1]
    assert least[0.9] == approx((40 + 45) / 400)


def test_a_study_says_whose_version_of_a_test_it_measures(simple):
    strategies = {
        "None": "discharge",
        "Test": {"rule": "A", "with": {"A.sensitivity": "beta(6, 4)"}},
    }
    (note,) = evaluate(simple(strategies=strategies)).evsi("A", sizes=[100]).notes
    assert note.endswith("the study does A as in Test.")
