"""Prevalence, operating points and dependence, against closed forms and direct optimisation."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, logit

from dxecon import InputError, evaluate, load_model
from dxecon.psa.sensitivity.change_points import changes_of_best, first_change
from dxecon.synthesis import make_evidence


def curve(fpf):
    return expit(1.5 + (logit(fpf) + 2) / 1.5)


@pytest.fixture(scope="module")
def imaging(case_studies):
    return evaluate(load_model(case_studies / "imaging/model.yaml"), draws=10)


def test_crossovers_are_exact(imaging):
    gains = 4000 * np.array([0, curve(0.05), expit(1.5), curve(0.2)])
    losses = 500 * np.array([0, 0.05, expit(-2), 0.2])
    fees = np.array([0, 40, 40, 40])
    expected = np.diff(losses + fees) / np.diff(gains + losses)
    found = imaging.prevalence_sweep().details["crossovers"]
    assert found["prevalence"].tolist() == approx(expected, rel=1e-12)
    assert found["above"].tolist() == list(imaging.strategies[1:])


@pytest.mark.parametrize("prevalence", [0.002, 0.03, 0.1, 0.3])
def test_the_best_point_is_the_optimum(imaging, prevalence):
    def loss(fpf):
        return 40 + (1 - prevalence) * 500 * fpf - prevalence * 4000 * curve(fpf)

    best = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-12})
    for row in imaging.operating_points([prevalence]).table.itertuples():
        assert row.point == approx(best.x, rel=1e-4)
        assert (row.nmb, row.sensitivity) == approx((-best.fun, curve(row.point)), rel=1e-6)


def test_a_best_point_at_the_end_of_the_curve_says_so(imaging):
    # At 60% treating everyone beats every inner point; the search stops 1e-5 short of that.
    best = imaging.operating_points([0.6]).table.iloc[0]
    assert best["at_limit"]
    assert best["point"] == approx(1 - 1e-5, abs=1e-6)


def test_the_best_point_maximises_the_mean_over_draws(simple):
    summary = {
        "logit_sensitivity": 1,
        "logit_specificity": 2,
        "sd_sensitivity": 1,
        "sd_specificity": 1,
    }
    errors = {"se_logit_sensitivity": 1.5, "se_logit_specificity": 0.5}
    model = simple(
        evidence={"e": make_evidence(summary=summary | errors)}, tests={"A": {"evidence": "e"}}
    )
    run = evaluate(model, draws=500)
    height = run.draws["e.logit_sensitivity"] + run.draws["e.logit_specificity"]
    best = minimize_scalar(lambda f: 450 * f - 400 * expit(height + logit(f)).mean(), bounds=(0, 1))
    assert run.operating_points([0.1]).table["point"][0] == approx(best.x, abs=2e-5)


def test_a_sweep_is_the_model_at_each_prevalence(simple):
    model = simple(
        prevalence="beta(2, 18)", tests={"A": {"sensitivity": "beta(8, 2)", "specificity": 0.9}}
    )
    run = evaluate(model)
    swept = run.prevalence_sweep([0.016]).table.query("wtp == 20_000").iloc[1]
    benefit = 0.016 * 4000 * run.draws["A.sensitivity"] - 0.984 * 50
    assert (swept["nmb"], swept["probability_best"]) == approx(
        (benefit.mean(), (benefit > 0).mean())
    )
    ceac = run.at_prevalence(0.016).ceac().table.query("wtp == 20_000")
    assert ceac["probability_best"].iloc[1] == swept["probability_best"]


def test_a_sweep_rescales_within_groups_draw_by_draw(simple):
    model = simple(
        prevalence=None,
        states={"dirichlet": {"early": 3, "late": 1, "well": 20}},
        settings={"diseased": ["early", "late"], "draws": 50},
        strategies={"All": "treat", "None": "discharge"},
        outcomes={
            state: {"treat": {"cost": cost}, "discharge": {}}
            for state, cost in {"early": 10, "late": 100, "well": 1}.items()
        },
    )
    run = evaluate(model)
    early = run.draws["states.early"] / (run.draws["states.early"] + run.draws["states.late"])
    expected = 0.4 * (10 * early + 100 * (1 - early)) + 0.6
    assert run.at_prevalence(0.4).draws["cost.All"].to_numpy() == approx(expected)
    assert run.prevalence_sweep([0.4]).table["nmb"][0] == approx(-expected.mean())


def test_crossovers_of_a_queue_are_found_numerically(simple):
    outcomes = {
        "diseased": {"treat": {"qalys": "0.2 - 0.4 * share(treat)"}, "discharge": {}},
        "healthy": {"treat": {"cost": 500}, "discharge": {}},
    }

    def benefit(p):
        return 20_000 * 0.8 * p * (0.2 - 0.4 * (0.8 * p + 0.1 * (1 - p))) - 50 * (1 - p) - 40

    found = evaluate(simple(outcomes=outcomes)).prevalence_sweep().details["crossovers"]
    found = found.query("wtp == 20_000")
    assert found["prevalence"].tolist() == approx(
        [brentq(benefit, 0, 0.2), brentq(benefit, 0.2, 1)]
    )
    assert found["above"].tolist() == ["Test", "None"]


def test_no_diseased_state_means_no_sweep(simple):
    run = evaluate(
        simple(
            prevalence=None,
            states={"all": 1},
            tests={},
            strategies={"S": "go"},
            outcomes={"all": {"go": {}}},
        )
    )
    with pytest.raises(InputError, match="no prevalence to vary"):
        run.prevalence_sweep()
    assert run.accuracy().table["sensitivity"].isna().all()


TWO = {
    "A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 10},
    "B": {"sensitivity": 0.7, "specificity": 0.95, "cost": 30},
}


def test_independent_pairs_are_swept_unasked(simple):
    sweep = evaluate(
        simple(tests=TWO, strategies={"A": "A", "Either": "A or B"})
    ).dependence_sweep()
    spread = np.sqrt(0.8 * 0.2 * 0.7 * 0.3)
    limits = sweep.details["ranges"].set_index("state").loc["diseased", ["from", "to"]]
    assert limits.tolist() == approx([-0.06 / spread, 0.14 / spread])
    rows = sweep.table.query("state == 'diseased' and strategy == 'Either' and wtp == 20_000")
    assert rows["sensitivity"].to_numpy() == approx(0.94 - rows["value"] * spread)
    # B finds 0.14 - covariance more cases, against its price and its false positives.
    needed = (30 * (0.02 + 0.81) + 500 * 0.81 * 0.05) / 400
    change = sweep.details["changes"].query("state == 'diseased' and wtp == 20_000").iloc[0]
    assert change["value"] == approx((0.14 - needed) / spread)
    assert (change["below"], change["above"]) == ("Either", "A")


@pytest.mark.parametrize(
    ("measure", "stated"),
    [("odds_ratio", 3), ("latent_correlation", 0.3), ("share_of_max", -0.2), ("correlation", 0.1)],
)
def test_a_stated_pair_is_swept_by_its_own_measure(simple, measure, stated):
    entry = {"pair": {"tests": ["B", "A"], measure: stated}}
    model = simple(tests=TWO, strategies={"A": "A", "Either": "A or B"}, dependence=entry)
    change = (
        evaluate(model).dependence_sweep().details["changes"].query("state == 'diseased'").iloc[0]
    )
    there = evaluate(model.replace({f"pair.{measure}.diseased": change["value"]}))
    first, second = there.net_benefit().table["nmb"][:2]
    assert change["measure"] == measure
    assert first == approx(second, abs=1e-7)


def test_tests_of_uncertain_accuracy_are_swept_to_each_draws_own_extremes(simple):
    tests = TWO | {"B": TWO["B"] | {"sensitivity": "beta(70, 30)"}}
    run = evaluate(simple(tests=tests, strategies={"Either": "A or B"}))
    rows = run.dependence_sweep().table.query("state == 'diseased' and wtp == 20_000")
    other = run.draws["B.sensitivity"]
    frechet = [np.minimum(1, 0.8 + other).mean(), np.maximum(0.8, other).mean()]
    assert rows["feasible"].all()
    assert rows["value"].iloc[[0, -1]].tolist() == [-1, 1]
    assert rows["sensitivity"].iloc[[0, -1]].tolist() == approx(frechet)


@pytest.mark.parametrize("own", [0.99, 0.7])
def test_phi_is_swept_over_its_range_where_the_strategy_reads_the_tests(simple, own):
    either = {"rule": "A or B", "with": {"A.sensitivity": own}}
    sweep = evaluate(simple(tests=TWO, strategies={"A": "A", "Either": either})).dependence_sweep()
    spread = np.sqrt(own * (1 - own) * 0.7 * 0.3)
    limits = sweep.details["ranges"].set_index("state").loc["diseased", ["from", "to"]]
    assert limits.tolist() == approx([-0.3 * (1 - own) / spread, 0.7 * (1 - own) / spread])
    rows = sweep.table.query("state == 'diseased' and strategy == 'Either' and wtp == 20_000")
    assert rows["feasible"].all()
    assert rows["sensitivity"].to_numpy() == approx(1 - 0.3 * (1 - own) - rows["value"] * spread)


def test_a_pair_with_a_joined_member_is_listed_not_swept(simple):
    model = simple(
        tests=TWO | {"C": TWO["A"]},
        strategies={"Any": "A or B or C"},
        dependence={"pair": {"tests": ["A", "B"], "odds_ratio": 2}},
    )
    swept = evaluate(model).dependence_sweep().details["pairs"]["swept"].tolist()
    assert swept == ["yes", "no: A is already joined to B", "no: B is already joined to A"]


def test_changes_at_different_points_stay_apart():
    def means(x):
        return np.array([np.zeros(3), [0, 0.5 - x, x - 1]])

    assert changes_of_best(means, [0, 2], 1) == [(0.5, 1, 0), (1, 0, 2)]


def test_straight_lines_are_crossed_without_a_search():
    tried = set()

    def means(x):
        tried.add(x)
        return np.array([np.zeros(2), [0, x - 0.25]])

    assert changes_of_best(means, [0, 1], 1) == [(0.25, 0, 1)] and tried == {0, 0.25, 1}


def test_the_first_change_is_found_in_either_direction_from_two_strategies():
    whole = set()

    def some(x, strategies):
        return np.array([np.zeros(4), [0, x**2 - 4, 3 * x**2 - 27, 1 - x**2]])[:, strategies]

    def means(x):
        whole.add(x)
        return some(x, [0, 1, 2, 3])

    assert first_change(means, [1.5, 0], 1, some) == (approx(1), 0, 3)
    assert first_change(means, [1.5, 5], 1, some) == (approx(2), 0, 1)
    assert first_change(means, [1.5, 1.8], 1, some) is None
    assert len(whole) == 7  # four ends and three roots, but no step towards a root


def test_operating_points_refuse_prevalences_if_the_model_has_none(simple):
    model = simple(
        prevalence=None,
        states={"all": 1},
        tests=None,
        strategies={"Treat": "treat"},
        outcomes={"all": {"treat": {}}},
    )
    with pytest.raises(InputError, match="no prevalence to vary"):
        evaluate(model).operating_points([0.1])
