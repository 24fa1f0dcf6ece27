"""EVPPI and EVSI against closed forms, nested simulation, and the R package voi."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

from dxecon import DxeconWarning, InputError, evaluate, read_psa
from dxecon.psa.results.envelope import acceptability_curves
from dxecon.psa.results.net_benefit import Alternatives
from dxecon.psa.voi.regression import Smoother
from dxecon.synthesis import make_evidence


def psa_of(gain, **inputs):
    results = {"cost.A": 0, "cost.B": 0, "qalys.A": 0, "qalys.B": gain}
    return read_psa(pd.DataFrame(inputs | results), wtp=1)


def agrees(table, column, expected, errors=3):
    return (abs(table[column] - expected) <= errors * table["standard_error"]).all()


def test_evppi_of_normal_inputs():
    x, y = np.random.default_rng(1).normal(size=(2, 20_000)) * [[600], [800]]
    table = psa_of(500 + x + y, x=x, y=y).evppi(["x", "y", "x, y"]).table
    assert list(table["parameters"]) == ["x", "y", "x, y"]
    assert agrees(table, "evppi", [67.9829, 129.5360, 197.7966])


def test_evppi_sees_a_curve_and_ranks_the_inputs():
    """The mean of max(x^2 - 1, 0) is twice the normal density at 1, and of max(y, 0) that at 0."""
    x, y = np.random.default_rng(4).normal(size=(2, 20_000))
    table = psa_of(x**2 - 1 + y / 2, y=y, x=x).evppi().table
    assert list(table["parameters"]) == ["x", "y"]
    assert agrees(table, "evppi", [2 * stats.norm.pdf(1), stats.norm.pdf(0) / 2])


def test_evppi_sees_an_interaction():
    x, y, *others = np.random.default_rng(2).normal(size=(8, 10_000))
    spare = {f"z{at}": z for at, z in enumerate(others)}
    psa = psa_of(x * y, x=x, y=y, **spare)
    table = psa.evppi(["x", "y", ["x", "y"], ["x", "y", *spare]]).table
    assert list(table["evppi"]) == approx([0, 0, 1 / np.pi, 1 / np.pi], abs=0.03)


def test_the_standard_error_is_the_spread_over_repeated_runs():
    generator, rows = np.random.default_rng(3), []
    for _ in range(100):
        x, noise = generator.normal(size=(2, 1_000))
        rows.append(psa_of(0.3 + np.sin(2 * x) + 2 * noise, x=x).evppi().table.iloc[0])
    found = pd.DataFrame(rows)
    assert found["standard_error"].mean() == approx(found["evppi"].std(), rel=0.25)  # 3.5 errors


def test_few_draws_warn_and_an_unknown_input_is_named():
    psa = psa_of(np.arange(-20.0, 30), price=np.arange(50.0))
    with pytest.warns(DxeconWarning, match="50 draws.*price is rough"):
        psa.evppi("price")
    with pytest.raises(InputError, match="Did you mean 'price'"):
        psa.evppi("prices")


@pytest.mark.filterwarnings("ignore:.*is rough")
@pytest.mark.parametrize("name", ["chemo", "smoking"])
def test_evppi_agrees_with_voi(shared, name):
    reference = json.loads((shared / "reference" / "psa" / f"{name}.json").read_text())
    wtp = reference["evppi"][0]["check_wtp"]
    psa = read_psa(shared / "data" / "psa" / f"{name}.csv", wtp=wtp)
    for group in reference["evppi"]:
        expected = group["voi_gam_cost_and_effect_fits"][reference["wtp"].index(wtp)]
        found = psa.evppi([group["parameters"]]).table["evppi"][0]
        assert found == approx(expected, abs=2 * group["voi_se_at_check_wtp"]), group["parameters"]


@pytest.mark.parametrize(("target", "dimensions"), [("mean", 2), ("predictive", 4)])
def test_evppi_agrees_with_nested_simulation(simple, target, dimensions):
    summary = {"logit_sensitivity": 1, "logit_specificity": 1.5, "covariance": -0.06}
    summary |= {"se_logit_sensitivity": 0.4, "se_logit_specificity": 0.3}
    summary |= {"sd_sensitivity": 0.5, "sd_specificity": 0.5, "correlation": 0}
    model = simple(
        evidence={"e": make_evidence(summary=summary, target=target)},
        parameters={"unused": "beta(1, 1)", "z": {"dirichlet": dict.fromkeys("abcde", 2)}},
        tests={"A": {"evidence": "e", "cost": "200 + 1000 * (z.a - z.b * z.c * 5)"}},
        prevalence="beta(10, 90)",
        settings={"draws": 20_000, "wtp": 20_000},
    )
    table = evaluate(model).evppi().table.set_index("parameters")

    def gain(p, logits, z):
        price = 200 + 1000 * (z[..., 0] - z[..., 1] * z[..., 2] * 5)
        return p * expit(logits[..., 0]) * 4000 - (1 - p) * expit(-logits[..., 1]) * 500 - price

    def drawn(shape, generator=np.random.default_rng(4)):  # noqa: B008
        covariance = np.array([[0.16, -0.06], [-0.06, 0.09]]) + 0.25 * np.eye(2) * (dimensions > 2)
        logits = generator.multivariate_normal([1, 1.5], covariance, shape)
        return [generator.beta(10, 90, shape), logits, generator.dirichlet([2] * 5, shape)]

    for at, name in enumerate(["prevalence", "e (synthesis)", "z"]):
        outer, inner = drawn((40_000, 1)), drawn((1, 200_000))
        # The gain is linear in each other input's terms, so the inner mean needs only theirs.
        p = outer[0] if at == 0 else inner[0].mean()
        se, fpf = expit((outer if at == 1 else inner)[1] * [1, -1]).mean(axis=1).T[..., None]
        z = (outer if at == 2 else inner)[2]
        price = -gain(0, np.array([0, np.inf]), z).mean(axis=1, keepdims=True)
        given = (p * se * 4000 - (1 - p) * fpf * 500 - price).ravel()
        worth = np.maximum(given, 0) - given * (given.mean() > 0)
        error = np.hypot(table["standard_error"][name], worth.std() / 200)
        assert table["evppi"][name] == approx(worth.mean(), abs=3 * error), name
    assert "unused" not in table.index


@pytest.fixture
def conjugate(simple):
    """Testing gains 20 Se - 40 (1 - Sp) - 10."""
    outcomes = {
        "diseased": {"treat": {"qalys": 100}, "discharge": {}},
        "healthy": {"treat": {"qalys": -50}, "discharge": {}},
    }
    return lambda test, **more: simple(
        prevalence=0.2,
        tests={"A": test | {"cost": 10}},
        outcomes=outcomes,
        settings={"wtp": 1, "draws": 20_000, "discount": {"costs": 0.1}},
        **more,
    )


def test_evsi_in_the_conjugate_case(conjugate):
    test = {"sensitivity": "beta(41, 9)", "specificity": "beta(68, 12)"}
    run = evaluate(conjugate(test, research={"people_per_year": 1_100, "years": 2}))
    table = run.evsi("A", sizes=[100, 500, 10**7], cost=100, cost_per_person=2).table
    assert agrees(table, "evsi", [0.337253, 0.502951, 0.589595])
    assert table["evsi"].is_monotonic_increasing
    assert table["evsi"][2] == approx(table["evppi"][2], rel=1e-3)
    assert list(table["net_gain"]) == approx(list(2_100 * table["evsi"] - 100 - 2 * table["size"]))
    assert run.evpi().table.eval("population_evpi / evpi").dropna().iloc[0] == approx(2_100)


@pytest.mark.parametrize("target", ["mean", "predictive"])
def test_variation_between_studies_caps_the_evsi(conjugate, target):
    summary = {"logit_sensitivity": 1.1, "logit_specificity": 2, "se_logit_sensitivity": 0.3}
    summary |= {"se_logit_specificity": 0, "sd_sensitivity": 0.4, "sd_specificity": 1e-9}
    evidence = {"e": make_evidence(summary=summary | {"correlation": 0}, target=target)}
    table = (
        evaluate(conjugate({"evidence": "e"}, evidence=evidence)).evsi("A", sizes=[50, 10**7]).table
    )
    # An endless study moves the mean logit by an SD of 0.09 / 0.5, and leaves an SD of 0.24.
    z = stats.norm.ppf((np.arange(1_000) + 0.5) / 1_000)
    left = np.hypot(0.24, 0.4 * (target == "predictive"))
    gain = 20 * expit(1.1 + 0.18 * z[:, None] + left * z).mean(axis=1) - 40 * expit(-2) - 10
    assert agrees(table[1:], "evsi", np.maximum(gain, 0).mean() - max(gain.mean(), 0))
    assert table["evsi"][0] < table["evsi"][1] < 0.7 * table["evppi"][1]


def test_a_paired_study_learns_the_dependence(simple):
    tests = {name: {"sensitivity": 0.5, "specificity": 1, "cost": 50} for name in "AB"}
    model = simple(
        tests=tests,
        dependence={"d": {"tests": ["A", "B"], "correlation": "uniform(0, 1)"}},
        strategies={"One": "A", "Both": {"rule": "A or B", "parallel": True}},
        settings={"wtp": 20_000, "draws": 10_000},
    )
    run = evaluate(model)  # the second test gains 100 (1 - phi) - 50
    assert agrees(run.evppi().table.query("parameters == 'd (dependence)'"), "evppi", 12.5)
    assert agrees(run.evsi(["A", "B"], sizes=10**6).table, "evsi", 12.5)
    assert run.evsi("B", sizes=10**6).table["evsi"][0] < 1


@pytest.mark.parametrize("seed", range(6))
def test_the_whole_grid_at_once_equals_each_point_in_turn(seed, monkeypatch):
    monkeypatch.setattr("dxecon.psa.results.envelope.AT_ONCE", [600, 60_000][seed > 2])
    generator = np.random.default_rng(seed)
    cost, qalys = generator.normal(size=(2, 6, 403)) + np.arange(6)[:, None] * [[[0.5]], [[0.2]]]
    if seed % 2:  # whole numbers tie at points of the grid; and one strategy has a twin
        cost, qalys = np.round(cost), np.round(qalys)
        cost[1], qalys[1] = cost[0] * (1 + 2e-16), qalys[0]
    if seed == 4:  # one is never best
        cost[2] += 100
    field, grid = Alternatives(cost, qalys), np.linspace(0, 5, 21)
    for wtp, found in zip(grid, acceptability_curves(field, grid), strict=True):
        for name, expected in vars(field.at(wtp)).items():
            assert getattr(found, name) == approx(expected, abs=1e-12), (wtp, name)


def test_a_constant_added_to_net_benefit_changes_no_smoothing():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1, 1_000))
    values, smoother = np.sin(3 * x[0]) + rng.normal(0, 0.3, 1_000), Smoother(x)
    assert smoother.fit(values + 1e4)[0] - 1e4 == approx(smoother.fit(values)[0], abs=1e-8)


def test_evppi_of_a_large_group_rests_on_the_difference_between_strategies(simple):
    """The gain is a + b, a standard normal but for noise; c, d and e move both strategies alike."""
    both = "c + d + e"
    outcomes = {"discharge": {"qalys": both}, "treat": {"qalys": f"{both} + a + b + noise"}}
    model = simple(
        parameters=dict.fromkeys([*"abcde", "noise"], "normal(0, sqrt(0.5))"),
        strategies={"Wait": "discharge", "Act": "treat"},
        outcomes={"diseased": outcomes, "healthy": outcomes},
        settings={"draws": 5_000, "wtp": 1},
    )
    assert agrees(evaluate(model).evppi({"group": [*"abcde"]}).table, "evppi", stats.norm.pdf(0))
