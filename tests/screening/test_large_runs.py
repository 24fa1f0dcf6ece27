"""The compiled pass and blocks of draws, against people followed forwards in all rows at once."""

import numpy as np
import pytest
from pytest import approx
from random_programmes import random_programme
from scipy.stats import multivariate_normal, norm
from test_families import as_a_family, written_apart
from test_programmes import PREVALENCE, SENSITIVITY, two_rounds

from dxecon import Model, evaluate
from dxecon.decision.screening import stages, valuing
from dxecon.psa.planning.demand import Demand

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 2, 3))]


def uncertain_programme(seed, strategies):
    """With its history, persistence and attendance drawn, and a limit on two of its steps."""
    model = random_programme(seed)
    markov = model["markov"]["cancer"]
    start, years = markov["start_age"], markov["cycle_years"]
    model["settings"]["draws"] = 7
    model["parameters"] |= {"alive": "(1 - p_other) * kept", "kept": "beta(99, 1)"}
    model["tests"]["Stool"]["persistence"] = "beta(4, 4)"
    model["pathways"]["entry"] = model["strategies"]["Tested first"]
    model["capacity"] = {"people": 1, "limits": {"Scope": 100, "treat": 100}}
    given = {"screening.tracks.routine.every": "n", "screening.tracks.routine.from": "a"}
    family = strategies(given, n=[years, 3 * years], a=[start - 1, start + 2 * years])
    return Model(**model | {"strategies": family})


def totals_and_uses(model):
    run = evaluate(model).evaluation
    demand = Demand(run.structure, run.scope)
    uses = np.stack([demand.of(name) for name in run.strategies], axis=1)
    return np.vstack([run.cost[None], run.qalys[None], uses])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_compiled_pass_gives_what_following_forwards_does(seed, monkeypatch):
    monkeypatch.setattr(valuing, "FEW_POINTS", np.inf)
    forwards = totals_and_uses(uncertain_programme(seed, written_apart))
    calls, added = [], stages._added
    monkeypatch.setattr(stages, "_added", lambda *given: calls.append(1) or added(*given))
    monkeypatch.setattr(stages, "BLOCK", 5_000)
    monkeypatch.setattr(valuing, "LEAST_COMPILED", (1, 1))
    assert totals_and_uses(uncertain_programme(seed, as_a_family)) == approx(forwards, rel=1e-11)
    assert calls


def test_each_draw_has_the_points_that_its_own_persistence_needs():
    """Two rounds miss someone with the chance of a bivariate normal's corner."""
    model = two_rounds({"persistence": "0.99 * rho"}, parameters={"rho": "beta(0.3, 0.3)"})
    run = evaluate(model).evaluation
    rho, edge = 0.99 * run.inputs["rho"].to_numpy(), norm.ppf(SENSITIVITY)
    assert rho.min() < 0.01 and rho.max() > 0.98
    twice = [
        multivariate_normal.cdf([-edge, -edge], cov=[[1, r], [r, 1]], abseps=1e-12) for r in rho
    ]
    second = 1 - SENSITIVITY - np.array(twice)
    gained = PREVALENCE * 0.5 * (4 * SENSITIVITY + 2 * second)
    assert run.qalys[1] - run.qalys[0] == approx(gained, rel=1e-7)
