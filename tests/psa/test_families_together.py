"""Strategies that differ only in numbers share one ledger, and give what each would alone."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit

from dxecon import InputError, Model, evaluate
from dxecon.decision.moving import move
from dxecon.decision.pathways import many_ledgers
from dxecon.psa.results.net_benefit import Alternatives
from dxecon.psa.results.straight_line import StraightLine
from dxecon.psa.results.strategy_totals import Response, costs_and_qalys
from dxecon.psa.sensitivity import dependence_sweep
from dxecon.synthesis import make_evidence

LEVELS = [0.55, 0.6, 0.7, 0.8, 0.9]
OUTCOMES = {
    "diseased": {"treat": {"cost": "drug", "qalys": "gain"}, "discharge": {}},
    "healthy": {"treat": {"cost": "drug"}, "discharge": {}},
}
PARAMETERS = {"drug": "gamma(mean=900, se=200)", "gain": "normal(0.4, 0.15)", "fee": 5}
TESTS = {
    "A": {"sensitivity": 0.8, "specificity": 0.8, "cost": "fee"},
    "B": {"sensitivity": "beta(18, 2)", "specificity": "beta(16, 4)", "cost": 60},
}
ACCURACY = {"A.sensitivity": "se", "A.specificity": "sp"}
SUMMARY = {"logit_sensitivity": 1, "logit_specificity": 2, "sd_sensitivity": 1, "sd_specificity": 1}
ERRORS = {"se_logit_sensitivity": 0.5, "se_logit_specificity": 0.3}
TARIFF = pd.DataFrame({"from": [0, 0.65], "fee": [9, 20]})


def family(rule="A and B", replaced=ACCURACY, **changes):
    members = {"rule": rule, "for": {"se": LEVELS, "sp": LEVELS[::2]}, "with": replaced}
    sections = {
        "prevalence": "beta(10, 90)",
        "parameters": PARAMETERS,
        "tests": TESTS,
        "strategies": {"None": "discharge", "At {se}, {sp}": members},
        "outcomes": OUTCOMES,
        "settings": {"draws": 50},
    }
    return Model(**sections | changes)


@pytest.fixture
def shared(monkeypatch):
    """How many strategies went through each ledger that several shared."""
    counts, ledger_of = [], many_ledgers.ledger_of

    def counting(structure, strategy, scope, rows=None):
        found = ledger_of(structure, strategy, scope, rows)
        counts.extend([len(rows.members)] if rows else [])
        return found

    monkeypatch.setattr(many_ledgers, "ledger_of", counting)
    return counts


def test_a_family_gives_the_closed_form_in_every_draw(shared):
    run = evaluate(family(dependence={"pair": {"tests": ["A", "B"], "share_of_max": 0.5}}))
    drawn = {name: values.to_numpy() for name, values in run.evaluation.inputs.items()}
    p, drug, gain = drawn["prevalence"], drawn["drug"], drawn["gain"]

    def both(a, b):
        return a * b + 0.5 * (np.minimum(a, b) - a * b)

    for at, (se, sp) in enumerate(itertools.product(LEVELS, LEVELS[::2]), start=1):
        found = p * both(se, drawn["B.sensitivity"])
        wrongly = (1 - p) * both(1 - sp, 1 - drawn["B.specificity"])
        cost = 5 + 60 * (p * se + (1 - p) * (1 - sp)) + drug * (found + wrongly)
        assert run.evaluation.cost[at] == approx(cost, rel=1e-12)
        assert run.evaluation.qalys[at] == approx(gain * found, rel=1e-12)
    assert shared == [15]


VARIED = {
    "a curve": {
        "evidence": {"e": make_evidence(summary=SUMMARY | ERRORS)},
        "tests": TESTS | {"A": {"evidence": "e", "cost": "fee"}},
        "replaced": {"A.fpf": "sp", "fee": "se"},
    },
    "a copula": {"dependence": {"pair": {"tests": ["A", "B"], "latent_correlation": 0.6}}},
    "a draw that reads the number": {
        "parameters": PARAMETERS | {"drug": "gamma(mean=1000 * fee, se=100)"},
        "replaced": {"fee": "se", "A.specificity": "sp"},
    },
    "a lookup of the number": {
        "lookups": {"tariff": {"file": TARIFF, "key": "from", "value": "fee", "beyond": "nearest"}},
        "parameters": PARAMETERS | {"fee": "tariff(A.sensitivity)"},
    },
    "a share": {"parameters": PARAMETERS | {"drug": "900 / (0.2 + share(treat))"}},
    "prevalence": {"replaced": {"prevalence": "se", "A.specificity": "sp"}},
    "a formula beside the numbers": {"replaced": ACCURACY | {"drug": "drug / 2"}},
    "a trait": {
        "traits": {"build": {"slight": 0.3, "heavy": "rest"}},
        "tests": TESTS
        | {"B": TESTS["B"] | {"sensitivity": {"by": "build", "slight": 0.9, "heavy": 0.6}}},
    },
}


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
@pytest.mark.parametrize("changes", VARIED.values(), ids=VARIED)
def test_together_they_give_what_each_does_alone(changes, shared):
    run = evaluate(family(**changes)).evaluation
    structure = run.structure
    scan = move(structure, run.at_means, {"gain": np.linspace(0, 1, 7)})
    for scope in (run.scope, run.at_means, scan):
        shared.clear()
        together = costs_and_qalys(structure, scope)
        assert sum(shared) >= 14
        for at, name in enumerate(run.strategies):
            alone = costs_and_qalys(structure, scope, [name])[:, 0]
            assert together[:, at] == approx(np.broadcast_to(alone, together[:, at].shape), 1e-12)


def test_strategies_written_one_by_one_are_a_family_only_if_their_rules_agree(shared):
    strategies = {
        f"{rule} {se}": {"rule": rule, "with": {"A.sensitivity": se}}
        for se in LEVELS
        for rule in ("A and B", "B and A", "A or B")
    }
    run = evaluate(family(strategies=strategies)).evaluation
    assert shared == [5, 5, 5]
    ill, b, gain = (run.scope[name] for name in ("prevalence", "B.sensitivity", "gain"))
    assert run.qalys[-1] == approx(ill * gain * (1 - 0.1 * (1 - b)), rel=1e-12)
    assert run.qalys[-2] == approx(ill * gain * 0.9 * b, rel=1e-12)


def test_a_fault_names_the_first_member_that_has_it():
    with pytest.raises(InputError, match=r"outside 0 to 1.*strategy 'At 0\.8, 0\.55'"):
        evaluate(family(replaced={"A.sensitivity": "1.3 * se", "A.specificity": "sp"}))


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_members_share_a_best_point_only_if_nothing_else_differs():
    changes = VARIED["a curve"] | {"evidence": {"e": make_evidence(summary=SUMMARY)}}
    run = evaluate(family(rule="A", **changes, prevalence=0.1), draws=5)
    points = run.operating_points([0.1]).table.query("wtp == 20000").set_index("strategy")
    drug, gain = (run.evaluation.scope[name].mean() for name in ("drug", "gain"))
    fpf = np.linspace(1e-4, 1 - 1e-4, 20_000)
    benefit = 0.1 * expit(3 + logit(fpf)) * (20_000 * gain - drug) - 0.9 * fpf * drug
    for se, sp in itertools.product(LEVELS, LEVELS[::2]):
        assert points["nmb"][f"At {se}, {sp}"] == approx(benefit.max() - se, rel=1e-6)


def test_a_straight_line_is_compared_as_each_of_its_points_would_be():
    start, stop = np.random.default_rng(3).normal(size=(2, 2, 12, 400))
    start[:, 5], stop[:, 5] = start[:, 4], stop[:, 4]  # twins, which share their wins
    line, weights = StraightLine(Alternatives(*start), Alternatives(*stop)), [0.7, 0, 1, 0.2, 0.7]
    for weight, found in zip(weights, line.acceptability(weights, 2), strict=True):
        cost, qalys = (1 - weight) * start + weight * stop
        benefit = 2 * qalys - cost
        wins = benefit == benefit.max(axis=0)
        assert found.probability == approx((wins / wins.sum(axis=0)).mean(axis=1), abs=1e-12)
        assert found.on_frontier[benefit.mean(axis=1).argmax()]


def test_a_long_dependence_sweep_is_written_for_the_strategies_that_matter(monkeypatch):
    members = {
        "rule": "A and B",
        "for": {"se": LEVELS, "sp": [n / 100 for n in range(50, 70)]},
        "with": ACCURACY,
    }
    sweep = evaluate(
        family(strategies={"None": "discharge", "{se}, {sp}": members})
    ).dependence_sweep()
    whole = sweep.table
    assert whole["strategy"].nunique() == 101
    assert dependence_sweep.table_to_write(sweep)[0] is whole
    monkeypatch.setattr(dependence_sweep, "MOST_ROWS", len(whole) - 1)
    table, (note,) = dependence_sweep.table_to_write(sweep)
    kept = set(table["strategy"])
    assert {"None", *whole["strategy"][whole["on_frontier"]]} <= kept
    assert len(kept) < 50
    assert f"101 strategies that were swept, dependence.csv has {len(kept)}" in note


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"replaced": ACCURACY | {"pair.share_of_max": "pair.share_of_max^2"}},
        {"parameters": PARAMETERS | {"drug": "900 / (0.2 + share(treat))"}},
        {"parameters": PARAMETERS | {"fee": "5 + 40 * pair.share_of_max^2"}},
    ],
    ids=["straight", "a with", "a share", "a formula"],
)
def test_a_dependence_sweep_is_the_model_at_each_value_whatever_bends_it(changes):
    model = family(dependence={"pair": {"tests": ["A", "B"], "share_of_max": 0.5}}, **changes)
    table = evaluate(model).dependence_sweep().table.query("state == 'all states' and wtp == 20000")
    for value in (-0.7, 0.3):
        run = evaluate(model.replace({"pair.share_of_max": value})).evaluation
        benefit, found = run.net_benefit(20_000), table[table["value"] == value]
        assert found["nmb"].to_numpy() == approx(benefit.mean(axis=1), rel=1e-10)
        wins = benefit == benefit.max(axis=0)
        assert found["probability_best"].to_numpy() == approx(wins.mean(axis=1))


def in_steps(**changes):
    """Members that differ part-way: in a chance, in a node's cost and in a formula of a `with`."""
    second = {"test": "B", "positive": "treat", "negative": "discharge", "cost": "fee * (m - 0.5)"}
    second["with"] = {"B.sensitivity": "B.sensitivity * m"}
    attends = {"chance": "g", "then": second, "else": "discharge"}
    members = {"test": "A", "positive": attends, "negative": "discharge"}
    members["for"] = {"g": LEVELS, "m": [0.8, 1]}
    return family(strategies={"None": "discharge", "{g}, {m}": members}, **changes)


def by_hand(scope, g, m):
    p, se, sp = (scope[name] for name in ("prevalence", "B.sensitivity", "B.specificity"))
    found, tested = p * 0.8 * g * se * m, (0.8 * p + 0.2 * (1 - p)) * g
    treated = found + (1 - p) * 0.2 * g * (1 - sp)
    return 5 + tested * (60 + 5 * (m - 0.5)) + scope["drug"] * treated, scope["gain"] * found


def test_members_that_differ_part_way_share_a_ledger(shared):
    run = evaluate(in_steps()).evaluation
    assert shared == [10]
    for at, (g, m) in enumerate(itertools.product(LEVELS, [0.8, 1]), start=1):
        assert np.array([run.cost[at], run.qalys[at]]) == approx(np.array(by_hand(run.scope, g, m)))


@pytest.mark.parametrize("member", [1, 4])
def test_a_move_of_one_member_s_own_value_reaches_no_other(member):
    run = evaluate(in_steps()).evaluation
    g, m = list(itertools.product(LEVELS, [0.8, 1]))[member - 1]
    moved = move(run.structure, run.scope, {f"strategies.{g}, {m}.positive.chance": 0.123})
    expected = np.array([run.cost, run.qalys])
    expected[:, member] = by_hand(run.scope, 0.123, m)
    assert costs_and_qalys(run.structure, moved) == approx(expected, rel=1e-12)
    assert run.results_in(moved) == approx(expected, rel=1e-12)


def test_a_replaced_value_of_one_member_is_its_own():
    model = in_steps().replace({"strategies.0.6, 1.positive.chance": 0.2})
    run = evaluate(model).evaluation
    assert run.cost[4] == approx(by_hand(run.scope, 0.2, 1)[0], rel=1e-12)
    assert run.cost[3] == approx(by_hand(run.scope, 0.6, 0.8)[0], rel=1e-12)


@pytest.mark.parametrize("halved", [False, True])
def test_many_prevalences_share_a_ledger_and_an_impossible_one_is_left_out(halved, shared):
    parameters = PARAMETERS | {"risk": 0.1, "fee": "3 / (0.9 - share(B))"}
    parameters["drug"] = "900 * sqrt(0.6 - share(B))"
    rule = {"rule": "A and B"} | ({"with": {"risk": "risk / 2"}} if halved else {})
    run = evaluate(family(parameters=parameters, prevalence="risk", strategies={"Both": rule}))
    scope, response = run.evaluation.scope, partial(Response, run.model.structure, "Both")
    grid = np.linspace(0.05, 0.6, 12)
    p = grid[:, None] / (1 + halved)
    second = 0.8 * p + 0.2 * (1 - p)
    treated = 0.8 * p * scope["B.sensitivity"] + 0.2 * (1 - p) * (1 - scope["B.specificity"])
    cost = 3 / (0.9 - second) + 60 * second + 900 * np.sqrt(0.6 - second) * treated
    assert response(scope).summaries(grid)[:, 0, 0] == approx(cost.mean(axis=1), rel=1e-10)
    assert shared == [12]
    if not halved:
        found = response(scope).summaries([*grid, 0.8])[:, 0, 0]
        assert found == approx([*cost.mean(axis=1), np.nan], rel=1e-10, nan_ok=True)
