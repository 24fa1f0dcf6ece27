"""The compiled pass and blocks of draws, against people followed forwards in all rows at once."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from random_programmes import random_programme
from scipy.stats import multivariate_normal, norm
from test_families import NOTHING, as_a_family, written_apart
from test_programmes import PREVALENCE, SENSITIVITY, two_rounds

from dxecon import InputError, Model, evaluate
from dxecon.decision.markov import starts
from dxecon.decision.screening import following, stages, valuing
from dxecon.decision.screening.following import Following
from dxecon.psa.planning.demand import Demand
from dxecon.spilling import Spilled

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")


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


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_compiled_pass_gives_what_following_forwards_does(seed, monkeypatch):
    monkeypatch.setattr(valuing, "FEW_POINTS", np.inf)
    forwards = totals_and_uses(uncertain_programme(seed, written_apart))
    calls, added = [], stages._added
    monkeypatch.setattr(stages, "_added", lambda *given: calls.append(1) or added(*given))
    monkeypatch.setattr(stages, "BLOCK", 5_000)
    monkeypatch.setattr(valuing, "LEAST_COMPILED", (1, 1))
    assert totals_and_uses(uncertain_programme(seed, as_a_family)) == approx(forwards, rel=1e-11)
    assert calls


@pytest.mark.parametrize(
    ("most_draws", "in_a_block"),
    [(8, 10**6), *(pytest.param(most, 400, marks=pytest.mark.slow) for most in (8, 20))],
)
def test_blocks_of_draws_give_what_all_at_once_do(most_draws, in_a_block, monkeypatch):
    def found():
        ill = {"utility": "beta(5, 5)", "to": {"dead": "beta(2, 8)", "diseased": "rest"}}
        model = two_rounds(
            {"sensitivity": "beta(7, 3)", "persistence": "beta(4, 4)"},
            {"pathway": "Stool", "every": "gap"},
            states={"diseased": ill},
            prevalence="beta(1, 9)",
            parameters={"gap": 2},
            pathways={"entry": {"programme": "offer"}},
            strategies=NOTHING | as_a_family({"gap": "n"}, n=[1, 2]),
            capacity={"people": 1, "limits": {"Stool": 100}},
        )
        run = evaluate(model)
        results = run.programmes(), run.rounds(), run.breakdown(), run.capacity()
        tables = [own for result in results for own in (result.table, *result.details.values())]
        return run.evaluation.cost, run.evaluation.qalys, tables

    *totals, tables = found()
    spilled, append = [], Spilled.append
    monkeypatch.setattr(Spilled, "append", lambda *given: spilled.append(1) or append(*given))
    monkeypatch.setattr(starts, "MOST_DRAWS", most_draws)
    monkeypatch.setattr(following, "IN_A_BLOCK", in_a_block)
    monkeypatch.setattr(following, "MOST_AT_ONCE", 1_000)
    monkeypatch.setattr(valuing, "FEW_POINTS", 0)
    monkeypatch.setattr(Following, "totals", refusing_all_draws(Following.totals))
    monkeypatch.setattr(Following, "round_at", refusing_all_draws(Following.round_at))
    monkeypatch.setattr(Following, "rounds", refusing_all_draws(Following.rounds))
    *in_blocks, theirs = found()
    assert bool(spilled) == (most_draws < 20)
    assert np.array(in_blocks) == approx(np.array(totals), rel=1e-11)
    for one, other in zip(tables, theirs, strict=True):
        pd.testing.assert_frame_equal(one, other, rtol=1e-9, atol=1e-9)


def refusing_all_draws(method):
    def checked(own, *given, **named):
        assert own.block or own.draws == 1 or own.latent.count == 1
        return method(own, *given, **named)

    return checked


def test_a_fault_in_a_round_is_told_of_all_the_draws(monkeypatch):
    def message():
        test = {"sensitivity": "base + 0.1 * (age - 60)", "persistence": 0.4}
        with pytest.raises(InputError, match="of 20") as caught:
            evaluate(two_rounds(test, parameters={"base": "beta(16, 4)"}))
        return str(caught.value)

    whole = message()
    monkeypatch.setattr(starts, "MOST_DRAWS", 4)
    monkeypatch.setattr(valuing, "FEW_POINTS", 0)
    assert message() == whole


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
