"""Each quick form of a calculation against its plain twin."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from dxecon import Model, evaluate
from dxecon.decision.markov import by_cycles, recurrence, starts
from dxecon.formulas.quantiles import beta_quantile, gamma_quantile
from dxecon.tables.writing import to_csv

RANKS = np.r_[0, 1e-15, special.ndtr(np.linspace(-5, 5, 400)), 1 - 1e-15, 1]


@pytest.mark.parametrize("shape", [0.01, 0.3, 1, 3, 20, 225, 1e4, 1e8])
def test_many_quantiles_of_a_gamma_are_those_found_one_by_one(shape):
    found = gamma_quantile(RANKS, np.array([shape]))
    assert_allclose(found, special.gammaincinv(shape, RANKS), rtol=1e-10)


@pytest.mark.parametrize("a", [0.02, 0.5, 1, 3, 40, 900])
@pytest.mark.parametrize("b", [0.02, 1, 8, 300, 2e4])
def test_many_quantiles_of_a_beta_are_those_found_one_by_one(a, b):
    found = beta_quantile(RANKS, np.array([a]), np.array([b]))
    assert_allclose(found, special.betaincinv(a, b, RANKS), rtol=1e-10)


def test_a_shape_may_differ_between_draws():
    shapes = np.linspace(1, 9, len(RANKS))
    assert_array_equal(gamma_quantile(RANKS, shapes), special.gammaincinv(shapes, RANKS))


@pytest.mark.parametrize("many_rows", [1, 99])
def test_both_forms_of_the_recurrence_are_the_plain_loop(many_rows, monkeypatch):
    monkeypatch.setattr(recurrence, "MANY_ROWS", many_rows)
    random, cycles, rows = np.random.default_rng(1).random, 4, 7
    # Nobody enters place 0, and places 1 to 3 are a tunnel.
    sources, targets = np.array([0, 0, 1, 2, 3, 1, 2, 3, 4]), np.array([1, 4, 2, 3, 3, 4, 4, 4, 4])
    edges = [slice(0, 1), slice(1, 2), slice(2, 5), slice(5, 8), slice(8, 9)]
    shapes = [(rows,), (cycles, 1, 1), (3, rows), (cycles, 3, rows), (1,)]
    moves = [(own, random(shape)) for own, shape in zip(edges, shapes, strict=True)]
    plain, found = np.zeros((cycles + 1, 5, rows)), np.full((cycles + 1, 5, rows), np.nan)
    plain[0] = found[0] = random((5, rows))
    for cycle in range(cycles):
        for own, chance in moves:
            now = np.broadcast_to(chance, (cycles, own.stop - own.start, rows))[cycle]
            for source, target, each in zip(sources[own], targets[own], now, strict=True):
                plain[cycle + 1, target] += plain[cycle, source] * each
    recurrence.follow(found, sources, targets, moves)
    assert_array_equal(found, plain)
    weights = random((2, cycles + 1))
    monkeypatch.setattr(recurrence, "IN_CACHE", 70)
    stays = np.ones((2, 5, rows))
    assert_allclose(recurrence.sum_up(stays, weights, found), plain.mean(axis=-1), rtol=1e-14)
    assert_allclose(stays, 1 + np.tensordot(weights, plain, 1), rtol=1e-14)


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_the_dead_are_what_the_others_leave(monkeypatch):
    """One in ten start dead, and dying has a toll. Where the dead cost, they are followed."""
    monkeypatch.setattr("dxecon.decision.markov.trace.FEW_CYCLES", 2)
    monkeypatch.setattr("dxecon.decision.markov.trace.BLOCK", 1)
    ill = {"dead": {"probability": "p * cycle / 5", "cost": 50}, "gone": 0.1, "ill": "rest"}
    states = {
        "well": {"to": {"ill": "p", "well": "rest"}},
        "ill": {"tunnel": 2, "to": ill},
        "gone": {"alive": False},
        "dead": {"alive": False, "cost": "upkeep"},
    }
    cohort = {"markov": "life", "start": {"well": 0.9, "dead": 0.1}}
    model = Model(
        settings={"draws": recurrence.MANY_ROWS, "discount": {"costs": 0, "qalys": 0}},
        parameters={"p": "uniform(0.3, 0.4)", "upkeep": 0},
        markov={"life": {"cycles": 5, "counting": "end", "states": states}},
        cohorts={"all": cohort, "dear": cohort | {"with": {"upkeep": 7}}},
        states={"person": 1},
        strategies={"Care": "care", "Dear": "spend"},
        outcomes={"person": {"care": {"cohort": "all"}, "spend": {"cohort": "dear"}}},
    )
    run = evaluate(model)
    p, cost = run.draws["p"].to_numpy(), 0
    shares = [np.outer([0.9, 0, 0, 0.1], np.ones_like(p))]
    for cycle in range(1, 6):
        well, ill, gone, died = shares[-1]
        fall, die = well * p, ill * p * cycle / 5
        shares.append([well - fall, 0.9 * ill + fall - die, gone + 0.1 * ill, died + die])
        cost += 50 * die
    for own in model.structure.cohorts.values():
        assert_allclose(own.result(run.evaluation.scope).trace, np.mean(shares, -1), rtol=1e-12)
    assert_allclose(run.draws["cost.Care"], cost, rtol=1e-12)
    assert_allclose(run.draws["cost.Dear"], cost + 7 * np.sum(shares[1:], 0)[3], rtol=1e-12)


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_cohorts_that_differ_only_in_rewards_move_once(monkeypatch):
    changes = {
        "usual": {},
        "dear": {"c": 300, "toll": 50},
        "frail": {"p": "2 * p"},
        "brief": {"life.cycles": 3},
        "ageing": {"c": "100 * cycle"},
    }
    well = {"cost": "c", "to": {"dead": {"probability": "p", "cost": "toll"}, "well": "rest"}}
    model = Model(
        settings={"draws": 300, "discount": {"costs": 0.05, "qalys": 0.05}},
        parameters={"p": "uniform(0.3, 0.4)", "c": 100, "toll": 0},
        markov={
            "life": {
                "cycles": 9,
                "counting": "end",
                "states": {"well": well, "dead": {"alive": False}},
            }
        },
        cohorts={n: {"markov": "life", "start": "well", "with": own} for n, own in changes.items()},
        states={"person": 1},
        strategies={name: f"give_{name}" for name in changes},
        outcomes={"person": {f"give_{name}": {"cohort": name} for name in changes}},
    )
    rows, follow = [], by_cycles.follow
    monkeypatch.setattr(by_cycles, "follow", lambda *a: rows.append(a[0].shape[-1]) or follow(*a))
    draws = evaluate(model).draws
    assert rows.count(300) == len(changes) - 1

    def cost(p, yearly=lambda _: 100, toll=0, cycles=9):
        return sum(
            (1 - p) ** (k - 1) * ((1 - p) * yearly(k) + p * toll) / 1.05**k
            for k in range(1, cycles + 1)
        )

    p = draws["p"]
    expected = [cost(p), cost(p, lambda _: 300, 50), cost(2 * p), cost(p, cycles=3)]
    expected.append(cost(p, lambda k: 100 * k))
    assert_allclose(draws[[f"cost.{name}" for name in changes]].T, expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_a_long_run_finds_its_items_only_when_they_are_asked_for(monkeypatch):
    monkeypatch.setattr(starts, "MOST_DRAWS", 70)
    well = {"cost": {"care": 100, "drugs": "price"}, "to": {"dead": "p", "well": "rest"}}
    life = {"cycles": 9, "counting": "end", "states": {"well": well, "dead": {"alive": False}}}
    model = Model(
        settings={"draws": 200, "discount": {"costs": 0.05, "qalys": 0.05}},
        parameters={"p": "uniform(0.3, 0.4)", "price": "uniform(10, 20)"},
        markov={"life": life},
        cohorts={"all": {"markov": "life", "start": "well"}},
        states={"person": 1},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "all"}}},
    )
    run = evaluate(model)
    cohort, scope = model.structure.cohorts["all"], run.evaluation.scope
    assert not hasattr(cohort.result(scope), "items")
    p, price = (run.draws[name].to_numpy() for name in ("p", "price"))
    years = np.array([sum(((1 - p) / by) ** k for k in range(1, 10)) for by in (1, 1.05)])
    items = cohort.items(scope)
    assert_allclose(items["cost", "well", "drugs"], price * years, rtol=1e-12)
    assert_allclose(items["life_years", "well", ""], years, rtol=1e-12)
    assert_allclose(run.draws["cost.Care"], (100 + price) * years[1], rtol=1e-12)


def test_a_long_table_reads_back_the_same(monkeypatch):
    monkeypatch.setattr("dxecon.tables.writing.CELLS_AT_ONCE", 1_000)
    generator = np.random.default_rng(1)
    numbers = generator.normal(size=600) * 10.0 ** generator.integers(-30, 30, 600)
    numbers[:5] = np.nan, np.inf, -np.inf, 0, 20_000
    names = ['a, "b"', None, "NaN Infinity", "=1"] * 150
    table = pd.DataFrame({"x": numbers, "name": names, "n": range(600), "is": [True, False] * 300})
    text = to_csv(table)
    assert text.splitlines()[:6] == to_csv(table.head(5)).splitlines()
    found = pd.read_csv(io.StringIO(text), dtype={"x": object})
    assert_array_equal([*map(float, found["x"])], numbers)
    assert found["n"].tolist() == list(range(600))
