"""Switching values and required accuracy are on expected net benefit, for every input."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from dxecon import evaluate, load_model
from dxecon.synthesis import make_evidence

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture(scope="module")
def skewed():
    return evaluate(load_model(INPUTS / "switching_at_means.yaml"), draws=4_000)


def test_a_switching_value_agrees_with_the_verdict_and_the_highest_price(skewed):
    row = skewed.switching_values().table.set_index("input").loc["c_scan"]
    price = skewed.highest_prices().table.iloc[0]
    exact = stats.gamma(16 / 9, scale=0.1125).expect(lambda rate: 120 / (rate + 0.035))
    assert exact == approx(756, abs=0.5)
    assert row["switch_above"] == approx(exact, abs=3 * price["highest_price_error"])
    assert row["switch_above"] == approx(price["highest_price"])
    assert (row["best_at_value"], row["best_above"]) == ("Scan", "None")


def test_an_input_whose_mean_favours_another_strategy_says_so(skewed):
    row = skewed.switching_values("rate").table.iloc[0]
    assert (row["best_at_value"], row["best_below"]) == ("None", "Scan")
    assert row["switch_below"] == approx(120 / skewed.draws["c_scan"].mean() - 0.035)
    for result in (skewed.tornado(), skewed.sweep({"c_scan": [400, 800]})):
        assert "the inputs' means favour None, but Scan has the highest" in result.notes[0]


def test_required_accuracy_is_on_expected_net_benefit(skewed):
    least = skewed.required_accuracy("Scan").table.query("wtp == 20_000")["sensitivity"]
    assert least.to_numpy() == approx(620 / (120 / (skewed.draws["rate"] + 0.035)).mean())


def test_required_accuracy_where_a_formula_mixes_the_two_sides(simple):
    cost = "500 * A.sensitivity"
    run = evaluate(simple().replace({"outcomes.healthy.treat.cost": cost}))
    table = run.required_accuracy("A").table.query("wtp == 20_000").dropna()
    expected = 40 / (400 - 450 * (1 - table["specificity"]))
    assert len(table) > 10
    assert table["sensitivity"].to_numpy() == approx(expected.to_numpy())


def test_fixed_inputs_have_bars_and_switching_values(simple):
    """Testing gains 4,000 p Se - 500 (1 - p)(1 - Sp) - 40, which is 235."""
    run = evaluate(simple())
    bars = run.tornado().table.set_index("input")
    assert bars["fixed"].all()
    assert bars.loc["A.cost", ["low", "high", "at_low", "at_high"]].tolist() == approx(
        [32, 48, 243, 227]
    )
    assert bars.loc["A.specificity", "high"] == 1
    table = run.switching_values().table.set_index("input")
    assert np.fmax(table["switch_below"], table["switch_above"]).to_dict() == approx(
        {
            "prevalence": 90 / 3_250,
            "A.sensitivity": 85 / 400,
            "A.specificity": 1 - 280 / 450,
            "A.cost": 275,
            "outcomes.diseased.treat.qalys": 85 / 1_600,
            "outcomes.healthy.treat.cost": 280 / 0.09,
        }
    )


def test_a_share_of_a_dirichlet_moves_with_the_others_in_proportion(simple):
    model = simple(parameters={"mix": {"dirichlet": {"a": 8, "b": 1, "c": 1}}})
    run = evaluate(model.replace({"A.cost": "10 * mix.a + 300 * mix.b + 500 * mix.c"}))
    row = run.switching_values().table.set_index("input").loc["mix.a"]
    b, c = run.draws["mix.b"], run.draws["mix.c"]
    dear = ((300 * b + 500 * c) / (b + c)).mean()
    assert (row["switch_below"], row["best_below"]) == (approx((dear - 275) / (dear - 10)), "None")


def test_a_change_between_two_values_that_agree_is_found(simple):
    model = simple(parameters={"x": 1, "noise": "normal(0, 1)"})
    run = evaluate(model.replace({"A.cost": "300 * exp(-(x - 5)^2) + noise"}))
    row = run.switching_values("x").table.iloc[0]
    level = 275 - run.draws["noise"].mean()
    assert row["switch_above"] == approx(5 - np.sqrt(np.log(300 / level)))


@pytest.mark.slow
def test_sick_sicker_lists_the_price_of_a(case_studies):
    run = evaluate(load_model(case_studies / "sick_sicker" / "model.yaml"), draws=2_000)
    row = run.switching_values().table.set_index("input").loc["c_a"]
    there = evaluate(run.model.replace({"c_a": row["switch_below"]})).net_benefit().table
    tie = there.query("wtp == 100_000").set_index("strategy")["nmb"]
    assert row["lower"] < row["switch_below"] < row["value"]
    assert tie["AB"] == approx(tie["B"])


def test_a_multiplier_of_one_and_an_exact_summary_move_both_ways(simple):
    summary = {"logit_sensitivity": 1.5, "logit_specificity": 2}
    model = simple(
        parameters={"uplift": 1},
        evidence={"e": make_evidence(summary=summary)},
        tests={"A": {"evidence": "e", "cost": "250 * uplift"}},
    )
    run = evaluate(model)
    table = run.switching_values().table.set_index("input")
    assert table["fixed"].all()
    assert table.loc["uplift", ["lower", "upper"]].tolist() == approx([0.8, 1.2])
    assert table.loc["A.sensitivity", "lower"] == approx(0.8 / (1 + np.exp(-1.5)))
    assert run.tornado().table.set_index("input").loc["uplift", "high"] == approx(1.2)
