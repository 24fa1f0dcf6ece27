"""A family's schedules, followed backwards together, agree with each followed forwards alone."""

import itertools

import numpy as np
import pytest
from pytest import approx
from random_programmes import random_programme
from test_programmes import two_rounds

from dxecon import InputError, Model, evaluate
from dxecon.decision.screening import valuing
from dxecon.decision.screening.families import schedule_families

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

NOTHING = {"None": {"programme": "nothing"}}


def as_a_family(given, **lists):
    """`given` has, for each name that is replaced, its variable."""
    title = " ".join(f"{{{variable}}}" for variable in lists)
    return {title: {"for": lists, "with": given, "pathway": "entry"}}


def written_apart(given, **lists):
    rows = (dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values()))
    return {
        " ".join(map(str, row.values())): {
            "with": {name: row[variable] for name, variable in given.items()},
            "pathway": "entry",
        }
        for row in rows
    }


def results(model):
    run = evaluate(model).evaluation
    return np.stack([run.cost, run.qalys])


def sizes(model):
    return sorted(map(len, schedule_families(model.structure, model.strategies)))


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 3))]
)
def test_random_programmes(seed, monkeypatch):
    model = random_programme(seed)
    markov = model["markov"]["cancer"]
    start, years = markov["start_age"], markov["cycle_years"]
    model["settings"]["draws"] = 5
    model["parameters"] |= {
        "alive": "(1 - p_other) * uniform_share",
        "uniform_share": "beta(99, 1)",
    }
    model["pathways"]["entry"] = model["strategies"]["Tested first"]
    given = {
        "screening.tracks.routine.every": "n",
        "screening.tracks.routine.from": "a",
        "screening.tracks.recall.ages": "r",
    }
    lists = {
        "n": [years, 3 * years],
        "a": [start - 1, start + 2 * years],
        "r": [[start + years, start + 4 * years], [start + 30]],
    }
    monkeypatch.setattr(valuing, "FEW_POINTS", np.inf)
    apart = results(Model(**model | {"strategies": written_apart(given, **lists)}))
    family = Model(**model | {"strategies": as_a_family(given, **lists)})
    assert sizes(family) == [8]
    monkeypatch.setattr(valuing, "LEAST_ROWS", 2)
    monkeypatch.setattr(valuing, "BLOCK", 1)
    assert results(family) == approx(apart, rel=1e-11)


def offering(strategies, test=(), **sections):
    """Its rounds are `gap` years apart."""
    return two_rounds(
        {"sensitivity": "beta(7, 3)", "persistence": 0.4, **dict(test)},
        {"pathway": "Stool", "every": "gap"},
        parameters={"gap": 2},
        pathways={"entry": {"programme": "offer"}},
        strategies=NOTHING | strategies,
        **sections,
    )


@pytest.mark.parametrize(
    ("test", "given", "groups"),
    [
        ({}, {"gap": "n", "offer.tracks.usual.to": "c"}, [1, 6]),
        ({}, {"gap": "n", "Stool.cost": "c"}, [1, 3, 3]),
        ({"cost": "10 * gap"}, {"gap": "n", "offer.tracks.usual.to": "c"}, [1, 2, 2, 2]),
        ({"cost": "age"}, {"gap": "n", "offer.tracks.usual.from": "c"}, [1, 6]),
        ({}, {"gap": "n", "offer.diseased.cost": "c"}, [1] * 7),
    ],
)
@pytest.mark.parametrize("most_held", [valuing.MOST_HELD, 1])
def test_only_what_sets_nothing_but_rounds_is_shared(test, given, groups, most_held, monkeypatch):
    lists = {"n": [1, 2, 3], "c": [61, 63]}
    apart = results(offering(written_apart(given, **lists), test))
    family = offering(as_a_family(given, **lists), test)
    monkeypatch.setattr(valuing, "MOST_HELD", most_held)
    assert sizes(family) == groups
    assert results(family) == approx(apart, rel=1e-11)


def test_one_schedule_with_many_draws_is_the_same_backwards(monkeypatch):
    model = offering(written_apart({"gap": "n"}, n=[1]), settings={"draws": 500})
    backwards = results(model)
    monkeypatch.setattr(valuing, "FEW_POINTS", np.inf)
    assert backwards == approx(results(model), rel=1e-11)


@pytest.mark.parametrize(
    ("test", "gaps", "message"),
    [
        ({}, [1, 2, 2.5, 3], "must fall on the start of a cycle.*in the strategy '2.5'"),
        ({"persistence": None}, [4, 5, 3, 6], "needs `persistence`.*in the strategy '3'"),
    ],
)
def test_a_fault_names_its_member(test, gaps, message):
    with pytest.raises(InputError, match=message):
        evaluate(offering(as_a_family({"gap": "n"}, n=gaps), test))


def test_each_member_owns_its_values_and_keeps_a_secret():
    secret = {"cost": {"value": 10, "confidential": True}}
    model = offering(as_a_family({"tests.Stool.cost": "c"}, c=[5, "2 * 3", 7]), secret)
    versions = [(n, v.text, v.owner, v.confidential) for n, v in model.structure.versions]
    assert versions == [("Stool.cost", text, text, True) for text in ("5", "2 * 3", "7")]


def test_what_is_kept_of_a_run_serves_only_where_it_holds():
    model = offering(as_a_family({"gap": "n"}, n=[1, 2]), settings={"draws": 300})
    run = evaluate(model)
    run.programmes()
    moved, afresh = run.at_prevalence(0.4), evaluate(model.replace({"prevalence": 0.4}))
    assert moved.evaluation.cost == approx(afresh.evaluation.cost, rel=1e-11)
    found, expected = (each.programmes().table["found"].tolist() for each in (moved, afresh))
    assert found == approx(expected, rel=1e-11)
    price, strategy = run.highest_prices().table.loc[0, ["highest_price", "strategy"]]
    there = evaluate(model.replace({"Stool.cost": price})).evaluation
    benefit = there.net_benefit(there.wtp[0], there.positions([strategy, "None"])).mean(axis=-1)
    assert benefit[0] == approx(benefit[1], rel=1e-9)
