"""A strategy's ledger, against sums by hand."""

import math

import pytest
from pytest import approx

from dxecon import Model, evaluate
from dxecon.decision.pathways.itemising import itemised
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

TEST = {"sensitivity": 0.8, "specificity": 0.9}


def amounts_of(dying, counting):
    """Each cost of one strategy, by its stage, true state, health state and category."""
    ill = {"cost": {"drugs": 100, "visits": 40}, "to": {"dead": dying, "ill": "rest"}}
    states = {"ill": ill, "dead": {"alive": False}}
    model = Model(
        prevalence=0.25,
        markov={"m": {"cycles": 10, "states": states, **counting}},
        cohorts={"c": {"markov": "m", "start": "ill"}},
        tests={"A": TEST | {"cost": 30}},
        strategies={"A": "A"},
        outcomes={
            "diseased": {"treat": {"cost": "500 + c.cost"}, "discharge": {"cohort": "none"}},
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
    )
    run = evaluate(model, draws=1).evaluation
    found = {
        (parts.payoff.stage, parts.state, *amount.item[1:]): amount
        for parts in itemised(run.structure, ledger_of(run.structure, "A", run.scope))
        for amount in parts.amounts()
        if amount.item.measure == "cost" and amount.values.any()
    }
    return found, run


@pytest.mark.parametrize(
    ("dying", "counting", "years_by"),
    [
        (0.2, {"counting": "start"}, lambda k: (1 - 0.8**k) / 0.2),
        ({"rate": 0.2}, {}, lambda k: (1 - math.exp(-0.2 * k)) / 0.2),
    ],
)
def test_each_amount_keeps_its_source_state_category_and_time(dying, counting, years_by):
    found, run = amounts_of(dying, counting)
    at_entry = {
        ("A", "diseased", "", ""): 0.25 * 30,
        ("A", "healthy", "", ""): 0.75 * 30,
        ("diseased: treat", "diseased", "", ""): 0.2 * 500,
        ("healthy: treat", "healthy", "", ""): 0.075 * 500,
    }
    yearly = {("diseased: treat", "diseased", "ill", "drugs"): 0.2 * 100}
    yearly[("diseased: treat", "diseased", "ill", "visits")] = 0.2 * 40
    for cycles in (1, 3, 10, 12):
        by_then = {key: each.after(cycles).item() for key, each in found.items()}
        years = years_by(min(cycles, 10))
        assert by_then == approx(at_entry | {key: cost * years for key, cost in yearly.items()})
    assert sum(amount.values[1] for amount in found.values()) == approx(run.cost[0])


def sensitivity(simple, tests, dependence, strategy):
    model = simple(tests=tests, dependence={"d": dependence}, strategies={"S": strategy})
    return evaluate(model).accuracy().table["sensitivity"].item()


def whatever(first, then):
    return {"test": first, "positive": then, "negative": then}


def test_a_with_before_a_repeat_changes_the_repeat_and_not_its_original(simple):
    tests = {"A": TEST, "Again": {"repeat_of": "A"}}
    again = {"with": {"A.sensitivity": 0.5}, "rule": "Again"}
    pair = {"tests": ["A", "Again"], "correlation": 0.3}
    assert sensitivity(simple, tests, pair, whatever("A", again)) == approx(0.5)
    both = {"test": "A", "positive": again, "negative": "discharge"}
    # P(++) = ab + phi sqrt(a (1 - a) b (1 - b)).
    assert sensitivity(simple, tests, pair, both) == approx(0.8 * 0.5 + 0.3 * 0.4 * 0.5)


def test_a_with_part_way_changes_only_the_dependence_of_tests_still_to_come(simple):
    tests = dict.fromkeys("ABC", TEST)
    terms = [["A", "B", "earlier"], ["A", "C", "later"], ["B", "C", "later"]]

    def pathway(changes):
        return whatever("A", whatever("B", {"with": changes, "rule": "C"}))

    def found(entry, changes):
        model = simple(
            parameters={"earlier": 0.2, "later": 0.2},
            tests=tests,
            dependence={"d": {"tests": list("ABC"), "latent_correlation": entry}},
            strategies={"S": pathway(changes)},
        )
        return evaluate(model).accuracy().table["sensitivity"].item()

    # Everyone is treated by C's result alone, whatever it goes with.
    assert found(terms, {"earlier": 0.6, "later": 0.4}) == approx(0.8, abs=1e-8)
    with pytest.raises(InputError, match="also joins tests that have been done.*each pair"):
        found(0.2, {"d.latent_correlation": 0.5})
