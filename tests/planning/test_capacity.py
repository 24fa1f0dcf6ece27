"""The best mix against brute force, and the worth of a slot against a finite difference."""

import itertools
import os

import numpy as np
import pytest
from planned_models import CONFIRMED, planned
from pytest import approx
from scipy.special import expit, logit

from dxecon import Model, evaluate
from dxecon.errors import InputError
from dxecon.psa.planning.mixes import MixProblem, next_slot
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
TIMES = int(os.environ.get("DXECON_MODELS", 1))


def brute_force(values, uses, limits):
    """The best of every corner: some strategies, and one limit fewer that they fill."""
    best = -np.inf
    for size in range(1, len(limits) + 2):
        for some in map(list, itertools.combinations(range(len(values)), size)):
            for full in map(list, itertools.combinations(range(len(limits)), size - 1)):
                rows = np.vstack([np.ones(size), uses[full][:, some]])
                if np.linalg.matrix_rank(rows) == size:
                    shares = np.linalg.solve(rows, [1, *limits[full]])
                    if shares.min() >= -1e-12 and (uses[:, some] @ shares <= limits + 1e-9).all():
                        best = max(best, values[some] @ shares)
    return best


@pytest.mark.parametrize("seed", range(12 * TIMES))
def test_the_best_mix_and_the_next_slot_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    count, resources = rng.integers(2, 6), 1 + seed % 3
    # Round numbers give ties, and limits that fall on a corner.
    uses = rng.integers(0, 6, (resources, count)) * 100.0
    values = 250_000 + rng.integers(0, 4, count) + uses.sum(axis=0) * rng.uniform(0, 0.1, count)
    limits = rng.integers(1, 5, resources) * 100.0
    problem, best = MixProblem(values, uses, limits), brute_force(values, uses, limits)
    if not (found := problem.solve()):
        assert best == -np.inf
        return
    assert found.value == approx(best, abs=1e-7) and found.shares.sum() == approx(1)
    assert (uses @ found.shares <= limits + 1e-7).all()
    for at, step in enumerate(0.01 * np.eye(resources)):
        corners = problem.corners(at)
        slope, up_to = next_slot(corners, limits[at])
        assert slope == approx((brute_force(values, uses, limits + step) - best) / 0.01, abs=1e-6)
        for limit in (*corners[:, 0], corners[:, 0].mean(), np.nan_to_num(up_to, nan=900)):
            expected = brute_force(values, uses, np.where(step, limit, limits))
            assert np.interp(limit, *corners.T) == approx(expected, abs=1e-6)


def scopes_and_treatments(run):
    """In each draw, for each strategy, of 1,000 people."""
    p, se = run.draws["prevalence"].to_numpy(), run.draws["Scan.sensitivity"].to_numpy()
    scopes = [0 * p, p * se + (1 - p) * 0.1, 1 + 0 * p]
    return 1000 * np.array([scopes, [0 * p, p * se * 0.98, p * 0.98]])


def benefits(run, wtp=20_000):
    draws = run.draws.mean()
    return np.array([wtp * draws[f"qalys.{s}"] - draws[f"cost.{s}"] for s in run.strategies])


@pytest.mark.parametrize("limits", [(60, 500), (400, 85), (300, 500), (2000, 500)])
def test_a_runs_capacity_agrees_with_its_draws(limits):
    capacity = {"people": 1000, "limits": dict(zip(("Scope", "treat"), limits, strict=True))}
    run = evaluate(planned(capacity=capacity, budget=None).replace({"wtp": 200_000}))
    result, draws, values = run.capacity(), scopes_and_treatments(run), benefits(run, 200_000)
    uses, limits = draws.mean(axis=-1), np.array(limits, float)
    assert list(result.table) == ["wtp", "strategy", "share"] and result.table["share"].min() > 0
    shares = result.table.set_index("strategy")["share"].reindex(run.strategies).fillna(0)
    best = brute_force(values, uses, limits)
    assert values @ shares == approx(best, rel=1e-12)
    table = result.details["use"]
    assert table["use"].to_numpy() == approx(uses.T.ravel())
    over = (draws > limits[:, None, None]).mean(axis=-1)
    assert table["probability_over"].to_numpy() == approx(over.T.ravel())
    choices = result.details["choices"].set_index("choice")
    fitting = np.where((uses <= limits[:, None]).all(axis=0), values, -np.inf)
    assert choices.loc["best single strategy", "strategy"] == run.strategies[fitting.argmax()]
    mixed = np.einsum("rsd,s->rd", draws, shares) > limits[:, None]
    assert choices.loc["best mix", "probability_over"] == approx(mixed.any(axis=0).mean())
    more = [1000 * (brute_force(values, uses, limits + one) - best) for one in np.eye(2)]
    assert result.details["slots"]["worth"].to_numpy() == approx(more, rel=1e-6, abs=1e-6)


def test_resources_can_share_a_limit_and_a_repeat_takes_a_slot():
    tests = {
        "Scan": {"sensitivity": 0.8, "specificity": 0.9},
        "Again": {"repeat_of": "Scan"},
        "Scope": {"sensitivity": 1, "specificity": 1},
    }
    twice = CONFIRMED | {
        "negative": {"test": "Again", "positive": "treat", "negative": "discharge"}
    }
    model = planned(
        prevalence=0.1,
        tests=tests,
        dependence={"pair": {"tests": ["Scan", "Again"], "correlation": 0}},
        strategies={"None": "discharge", "Scan": twice},
        capacity={"people": 100, "limits": {"Scan": 500, "Scope + treat": 500}},
    )
    use = evaluate(model).capacity().details["use"].query("strategy == 'Scan'")["use"]
    assert use.to_numpy() == approx([183, 17 + 8 + 2 * 0.8 + 81 * 0.1])


def test_subgroups_share_the_slots_and_a_scenario_may_have_none():
    groups = {
        "High": {"share": 0.2, "prevalence": 0.4},
        "Low": {"share": "rest", "prevalence": 0.1},
    }
    scenarios = {"More": {"capacity.limits.Scope": 100}, "Closed": {"capacity.people": 1e6}}
    strategies = {"Scan": CONFIRMED, "Scope all": "Scope", "None": "discharge"}
    run = evaluate(planned(subgroups=groups, scenarios=scenarios, strategies=strategies))
    se = run.draws["Scan.sensitivity"].mean()
    mix = run.capacity(by="subgroup").table.set_index(["subgroup", "strategy"])["share"]
    assert mix["High", "Scan"] == approx(60 / (200 * (0.4 * se + 0.06)))
    assert dict(mix["Low"]) == {"None": approx(1)}
    mix = run.capacity(by="scenario").table.set_index(["scenario", "strategy"])["share"]
    assert mix["More", "Scan"] == approx(mix["Base case", "Scan"] * 100 / 60)
    tight = planned(strategies={"Scan": CONFIRMED}, budget=None, scenarios=scenarios)
    notes = evaluate(tight.replace({"capacity.people": 100})).capacity(by="scenario").notes
    assert notes == ("In “Closed”, no mix of strategies fits the limits.",)


@pytest.mark.parametrize("limit", [150, 900])
def test_the_best_point_that_fits_agrees_with_a_fine_grid(limit):
    """The curve is logit Se = 1.5 + (logit fpf + 2), as the two SDs are equal."""
    columns = {"logit_sensitivity": 1.5, "logit_specificity": 2.0, "correlation": -0.5}
    columns |= {"sd_sensitivity": 0.6, "sd_specificity": 0.6, "fpf_range": [0.001, 0.9]}
    model = Model(
        settings={"draws": 4, "wtp": 20_000},
        evidence={"review": make_evidence(summary=columns)},
        prevalence=0.1,
        tests={"A": {"evidence": "review", "cost": 5}},
        strategies={
            "None": "discharge",
            "A at {f}": {"for": {"f": [0.02, 0.3]}, "with": {"A.fpf": "f"}, "rule": "A"},
        },
        outcomes={
            "diseased": {"treat": {"qalys": 0.2}, "discharge": {}},
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        capacity={"people": 1000, "limits": {"treat": limit}},
    )
    fpf = np.linspace(0.001, 0.9, 900_000)
    se = expit(3.5 + logit(fpf))
    nmb = np.where(100 * se + 900 * fpf <= limit, 400 * se - 450 * fpf - 5, -np.inf)
    (best,) = evaluate(model).capacity().details["points"].itertuples()
    assert best.point == approx(fpf[nmb.argmax()], abs=1e-4)
    assert best.nmb == approx(nmb.max(), abs=1e-3)
    assert (best.strategy, best.limited_by) == ("A at …", "treat" if limit == 150 else "")


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"Scop": 5}, "Did you mean 'Scope'"),
        ({"Scope": 5}, "no strategy fits this limit of 5 a year. Scan needs the least.*Raise"),
        ({"Scope": 300, "Scan": 500}, "no mix .* though each can be met alone"),
        ({"Scope": -1}, "Give how many can be done"),
    ],
)
def test_a_faulty_capacity_stops_the_run_with_its_remedy(limits, message):
    strategies = {"Scan": CONFIRMED, "Scope all": "Scope"}
    capacity = {"people": 1000, "limits": limits}
    with pytest.raises(InputError, match=message):
        evaluate(planned(strategies=strategies, budget=None, capacity=capacity))
