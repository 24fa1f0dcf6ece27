"""Values moved on a run's own draws, against closed forms and against a whole new run."""

import gc
import math

import numpy as np
import pytest
from pytest import approx

from dxecon import InputError, evaluate, load_model
from dxecon.graph.scope import Scope
from dxecon.psa import Explorer
from dxecon.synthesis import make_evidence

TWO = {
    "tests": {
        "A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 40},
        "B": {"sensitivity": 0.6, "specificity": 0.7, "cost": "gamma(mean=10, se=2)"},
    },
    "strategies": {"None": "discharge", "Both": "A and B"},
}
SUMMARY = {"logit_sensitivity": 1.5, "logit_specificity": 2, "sd_sensitivity": 1}
SUMMARY |= {"sd_specificity": 1}
PHI = "A_with_B.correlation.A.B.diseased"


def lifetime(simple, **more):
    states = {
        "well": {"utility": 1, "to": {"ill": "p_ill", "dead": 0.3, "well": "rest"}},
        "ill": {"utility": 0.5, "to": {"dead": 0.5, "ill": "rest"}},
        "dead": {"alive": False},
    }
    return simple(
        parameters={"p_ill": "beta(20, 80)"},
        markov={"life": {"cycles": 20, "states": states}},
        cohorts={
            "early": {"markov": "life", "start": "well", "with": {"p_ill": "p_ill / 2"}},
            "late": {"markov": "life", "start": "well"},
        },
        outcomes={
            "diseased": {"treat": {"cohort": "early"}, "discharge": {"cohort": "late"}},
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        **more,
    )


def same_as_a_new_run(explorer):
    moved, whole = explorer.psa, evaluate(explorer.model())
    assert moved.strategies == whole.strategies and moved.wtp == whole.wtp
    np.testing.assert_allclose(moved.draws, whole.draws[moved.draws.columns], rtol=1e-12)


def test_net_benefit_and_the_tree_follow_the_sliders(simple):
    explorer = Explorer(evaluate(simple()))
    for name, value in {"prevalence": 0.3, "wtp": 10_000, "A.cost": 25}.items():
        assert explorer.move(name, value) == ""
    expected = 0.3 * 0.8 * 0.2 * 10_000 - 0.7 * 0.1 * 500 - 25
    assert list(explorer.psa.net_benefit().table["nmb"]) == approx([0, expected])
    assert list(explorer.tree("Test")["people"]) == approx([1_000, 310, 690])
    explorer.reset("prevalence")
    assert explorer.values == {"wtp": 10_000, "A.cost": 25}
    assert explorer.slider("prevalence").value == 0.1
    explorer.reset()
    assert explorer.psa.wtp == (20_000, 30_000)


def test_moves_in_any_order_equal_a_new_run(simple):
    explorer, generator = Explorer(evaluate(lifetime(simple, **TWO))), np.random.default_rng(1)
    for name in generator.choice(["prevalence", "p_ill", "B.cost", "wtp", PHI, "life.cycles"], 12):
        slider = explorer.slider(name)
        explorer.move(
            name, slider.low + slider.step * round((slider.high - slider.low) / 3 / slider.step)
        )
        same_as_a_new_run(explorer)


def test_phi_keeps_within_the_bounds_that_the_accuracies_set(simple):
    explorer = Explorer(evaluate(simple(**TWO)))
    spread = math.sqrt(0.8 * 0.2 * 0.6 * 0.4)
    least, most = -0.2 * 0.4 / spread, (0.6 - 0.8 * 0.6) / spread  # from the Frechet bounds
    slider = explorer.slider(PHI)
    assert least <= slider.low < least + slider.step and most - slider.step < slider.high <= most
    assert "not feasible" in explorer.move(PHI, 0.95)
    phi = explorer.values[PHI]
    assert phi == slider.high
    treated = explorer.tree("Both").query("label == 'treat'")["people.diseased"].item()
    assert treated == approx(100 * (0.8 * 0.6 + phi * spread))

    # Now that dependence limits the accuracy: odds(0.6) / odds(sensitivity) >= phi^2.
    explorer.move(PHI, 0.4)
    assert "infeasible" in explorer.move("A.sensitivity", 0.99)
    highest = 1.5 / (1.5 + 0.4**2)
    assert highest - 0.005 < explorer.values["A.sensitivity"] <= highest


def test_phi_is_feasible_in_every_draw_and_follows_the_operating_point(simple):
    evidence = {"e": make_evidence(summary=SUMMARY)}
    tests = {"A": {"evidence": "e"}, "B": {"sensitivity": "beta(60, 40)", "specificity": 0.7}}
    run = evaluate(simple(**TWO | {"tests": tests, "evidence": evidence}))
    explorer = Explorer(run)
    explorer.move("A.fpf", 0.5)
    # With equal SDs the curve is logit Se = logit fpf + 3.5.
    assert explorer.points()["sensitivity"][0] == approx(1 / (1 + math.exp(-3.5)))
    lowest = run.draws["B.sensitivity"].min()
    most, slider = math.sqrt(lowest / (1 - lowest) / math.exp(3.5)), explorer.slider(PHI)
    assert most - slider.step < slider.high <= most
    curve = explorer.curves.iloc[10]
    odds = curve[["sensitivity", "specificity"]].map(lambda p: p / (1 - p))
    assert odds.prod() == approx(math.exp(3.5))


def test_a_rest_cannot_go_negative(simple):
    states = {"diseased": 0.1, "other": 0.3, "healthy": "rest"}
    outcomes = {state: {"treat": {"cost": 1}, "discharge": {}} for state in states}
    explorer = Explorer(evaluate(simple(prevalence=None, states=states, outcomes=outcomes)))
    assert "states.healthy" not in explorer.names
    explorer.move("states.diseased", 0.25)
    assert explorer.move("states.other", 0.9) and explorer.values["states.other"] == 0.75

    explorer = Explorer(evaluate(lifetime(simple)))
    assert "`rest` is negative" in explorer.move("p_ill", 0.95)
    assert explorer.values["p_ill"] == approx(0.7)


def test_a_point_that_every_strategy_sets_gets_a_strategy_of_its_own(simple):
    family = {"for": {"f": [0.05, 0.2]}, "with": {"A.fpf": "f"}, "rule": "A", "cost": 7}
    model = simple(
        evidence={"e": make_evidence(summary=SUMMARY)},
        tests={"A": {"evidence": "e"}},
        strategies={"A at {f}": family},
    )
    explorer = Explorer(evaluate(model))
    explorer.move("A.fpf", 0.2)
    benefit = explorer.psa.net_benefit().table.query("wtp == 20_000").set_index("strategy")["nmb"]
    assert benefit["A at the chosen false positive fraction"] == approx(benefit["A at 0.2"])
    same_as_a_new_run(explorer)
    explorer.reset("A.fpf")
    assert explorer.psa.strategies == model.strategies


def test_moves_fit_nothing_and_leave_nothing_behind(simple):
    run = evaluate(lifetime(simple, **TWO, evidence={"e": make_evidence(summary=SUMMARY)}))
    explorer, sample = Explorer(run), run.evaluation.scope.rows.samples["e"]

    def held(rounds):
        for at in rounds:
            for name in ("p_ill", "prevalence", PHI):
                explorer.move(name, 0.1 + at / 100)
        gc.collect()
        scopes = [thing for thing in gc.get_objects() if type(thing) is Scope]
        return len(scopes), sum(len(scope._known) + len(scope.rows.kept) for scope in scopes)

    assert held(range(2)) == held(range(2, 8))
    assert explorer._state.scope.rows.samples["e"] is sample


def test_bad_moves_say_why_and_change_nothing(simple):
    explorer = Explorer(evaluate(simple()))
    with pytest.raises(InputError, match="Did you mean 'prevalence'"):
        explorer.move("prevalance", 0.2)
    with pytest.raises(InputError, match="must be a number"):
        explorer.move("prevalence", math.nan)
    assert explorer.values == {}
    assert explorer.move("prevalence", 1e300) and explorer.values == {"prevalence": 1}


@pytest.mark.slow
def test_two_cutoffs_keep_their_order(case_studies):
    folder = case_studies / "cutoff"
    text = (folder / "model.yaml").read_text("utf-8")
    text = text.replace("cutoff: 25,", "cutoffs: {low: 20, high: 50},")
    start, end = text.index('  "Marker at'), text.index("outcomes:")
    bands = "  Bands: {test: Marker, below: discharge, between: discharge, above: treat}\n"
    files = {
        "m.yaml": (text[:start] + bands + text[end:]).encode(),
        "simulated_studies.csv": (folder / "simulated_studies.csv").read_bytes(),
    }
    explorer = Explorer(
        evaluate(load_model("m.yaml", files=files).replace({"review.method": "ml"}))
    )
    assert explorer.slider("Marker.cutoffs.low").high == 50
    assert explorer.move("Marker.cutoffs.high", 10)
    assert explorer.values == {"Marker.cutoffs.high": 20}
    assert len(explorer.points()) == 1 and len(explorer.curves) > 10


def test_a_wrong_name_is_not_reset_in_silence(simple):
    with pytest.raises(InputError, match="prevalance"):
        Explorer(evaluate(simple())).reset("prevalance")
