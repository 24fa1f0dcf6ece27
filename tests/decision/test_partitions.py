"""Partitioned survival, against closed forms, quadrature and a plain loop."""

import numpy as np
import pandas as pd
import pytest
from decision.test_markov_cohorts import model
from pytest import approx
from scipy import integrate, stats

from dxecon import DxeconWarning, InputError, evaluate, load_run, write_report
from dxecon.decision.markov import trace

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

STATES = {"free": {"cost": 4000, "utility": 0.8}, "ill": {"cost": 900, "utility": 0.5}}
LEVEL = {
    "free": {"survival": "exponential(rate=a)", "cost": 300},
    "ill": {"survival": "exponential(rate=0.3)", "cost": 5000, "qalys": -0.1},
}
CROSSING = {"free": "weibull(shape=0.8, scale=scale)", "ill": "weibull(shape=1.6, scale=3)"}
PARAMETERS = {"a": "uniform(0.6, 1.2)", "scale": "uniform(0.1, 1.5)"}


def partition(curves, states=STATES, *, markov=None, **options):
    options = {"discount": (0.06, 0.015), "parameters": PARAMETERS} | options
    return model(states, markov={"partition": curves, **(markov or {})}, **options)


def area(rate, discount, until=10):
    force = rate + np.log1p(discount)
    return (1 - np.exp(-force * until)) / force


def level_cost(a, discount, until=10):
    return (3100 + 300 * a) * area(a, discount, until) + 2400 * area(0.3, discount, until)


def passes_its_checks(run):
    return "fail" not in set(run.checks().table["result"])


@pytest.mark.parametrize("block", [1, 10**6])
def test_exponential_curves_match_the_closed_form(monkeypatch, block):
    monkeypatch.setattr(trace, "BLOCK", block)
    run = evaluate(partition(LEVEL))
    a = run.draws["a"].to_numpy()
    assert list(run.draws["cost.Care"]) == approx(level_cost(a, 0.06), rel=1e-12)
    qalys = 0.3 * area(a, 0.015) + (0.5 - 0.1 * 0.3) * area(0.3, 0.015)
    assert list(run.draws["qalys.Care"]) == approx(qalys, rel=1e-12)
    assert run.cohorts().table["life_years"][0] == approx(area(0.3, 0), rel=1e-12)
    assert run.cohorts().details["crossings"].empty
    assert block == 1 or passes_its_checks(run)


@pytest.mark.parametrize("counting", ["start", "end", "trapezoid", "time_points"])
def test_by_cycles_three_curves_agree_with_a_plain_loop(counting):
    life = pd.DataFrame({"age": range(80, 91), "qx": [*np.linspace(0.05, 0.6, 9), 1, 1]})
    floor = {"minimum_rate": "-log(1 - mortality(age))"}
    curves = {
        "treated": {"rate": "a"},
        "free": {"survival": "weibull(shape=0.7, scale=2)", "cost": 70},
        "ill": {"survival": "loglogistic(shape=1.5, scale=5)", **floor, "cost": "50 * cycle"},
    }
    states = {"ill": {"cost": 900}, "treated": {"cost": "100 * age"}, "free": {"cost": 40}}
    built = partition(
        curves,
        states,
        markov={"counting": counting, "start_age": 80, "gives_way": "earlier"},
        cohort={"start": {"treated": 0.9, "dead": "rest"}},
        lookups={"mortality": {"file": life, "key": "age", "value": "qx"}},
    )
    run, early = evaluate(built), {"start": 1, "end": 0}.get(counting, 0.5)
    for a, found in run.draws[["a", "cost.Care"]].to_numpy():
        before, alive, cost, at_points = np.full(3, 0.9), 0.9, 0, counting == "time_points"
        for k in range(1, 11):
            fitted = stats.fisk.sf([k - 1, k], 1.5, scale=5)
            alive *= min(fitted[1] / fitted[0], 1 - life["qx"][k - 1])
            free = min(alive, 0.9 * np.exp(-((k / 2) ** 0.7)))
            after = np.array([min(free, 0.9 * np.exp(-a * k)), free, alive])
            cost += early * np.diff(before, prepend=0) @ [100 * (79 + k), 40, 900] / 1.06 ** (k - 1)
            late = (1 - early) * np.diff(after, prepend=0) @ [100 * (79 + k + at_points), 40, 900]
            tolls = (before - after) @ [0, 70, 50 * k] * (0.5 if at_points and k == 10 else 1)
            before, cost = after, cost + (late + tolls) / 1.06**k
        assert found == approx(cost, rel=1e-12)
    assert passes_its_checks(run)


def crossed(gives_way=None, **options):
    chosen = {"gives_way": gives_way} if gives_way else {}
    markov = {"cycles": 120, "cycle_years": 1 / 12, **chosen}
    return partition(CROSSING, markov=markov, **{"draws": 40} | options)


def curves(t, scale):
    return np.exp(-((t / scale) ** 0.8)), np.exp(-((t / 3) ** 1.6))


@pytest.mark.parametrize("gives_way", ["earlier", "later"])
def test_the_curve_that_the_model_names_gives_way(gives_way):
    def qalys(t):
        free, alive = curves(t, 1.5)
        if gives_way == "earlier":
            return (0.3 * min(free, alive) + 0.5 * alive) / 1.015**t
        return (0.3 * free + 0.5 * max(free, alive)) / 1.015**t

    with pytest.warns(DxeconWarning, match=f"from year 6.08.*the {gives_way} curve is"):
        run = evaluate(crossed(gives_way, parameters={"scale": 1.5}))
    # The two choices are 1.5% apart, and a month's steps leave an error of about 0.01%.
    assert run.draws["qalys.Care"][0] == approx(integrate.quad(qalys, 0, 10)[0], rel=3e-4)


def test_crossings_are_reported_by_share_of_draws_and_time():
    run = evaluate(crossed("earlier"))
    times = np.arange(121)[:, None] / 12
    gaps = np.subtract(*curves(times, run.draws["scale"].to_numpy()))
    since = times[(gaps > 1e-6).argmax(axis=0)[(gaps > 1e-6).any(axis=0)]]
    (row,) = run.cohorts().details["crossings"].itertuples()
    assert 0 < row.share_of_draws == len(since) / 40 < 1
    assert (row.earliest_year, row.median_year) == approx((since.min(), np.median(since)))
    assert row.widest_gap == approx(gaps.max())
    with pytest.raises(InputError, match=rf"{len(since)} of 40, from year .*`gives_way: earlier`"):
        evaluate(crossed())


def test_curves_that_touch_as_they_start_need_no_choice():
    both = {"free": "weibull(shape=1.3, scale=0.9)", "ill": "weibull(shape=1.2, scale=2.1)"}
    run = evaluate(partition(both, markov={"cycles": 240, "cycle_years": 1 / 12}))
    mean = stats.weibull_min(1.2, scale=2.1).mean()
    assert run.cohorts().table["life_years"][0] == approx(mean, rel=1e-4)


def test_a_cohort_sets_a_hazard_ratio_and_a_scenario_swaps_a_curve(tmp_path):
    alone = {"free": "exponential(rate=1)", "ill": "exponential(rate=0.3)"}
    built = partition(
        alone,
        cohort={"with": {"m.partition.ill.hazard_ratio": 0.5}},
        scenarios={"Gamma": {"m.partition.ill.survival": "gamma(shape=1, rate=0.8)"}},
    )
    write_report(evaluate(built), tmp_path, only="run")
    found = load_run(tmp_path).scenarios().table["cost"]
    assert list(found) == approx([3100 * area(1, 0.06) + 900 * area(r, 0.06) for r in (0.15, 0.4)])
    with pytest.raises(InputError, match="read as a distribution"):
        partition(alone, cohort={"with": {"m.partition.ill.survival": "gamma(shape=1, rate=2)"}})


def counting_with(cost):
    return partition(LEVEL, outcomes={"person": {"care": {"cohort": "c", "cost": cost}}})


def test_its_people_can_be_counted():
    formula = "share_in(c.ill, 2) + 10 * entering(c.dead, 1, 3) + 100 * years_in(c.free, 0, 4)"
    draws = evaluate(counting_with(formula)).draws
    a = draws["a"].to_numpy()
    expected = np.exp(-0.6) - np.exp(-2 * a) + 10 * (np.exp(-0.3) - np.exp(-0.9))
    assert list(draws["cost.Care"] - level_cost(a, 0.06)) == approx(expected + 100 * area(a, 0, 4))
    with pytest.raises(InputError, match="do not say who moves where"):
        counting_with("entering(c.ill, 0, 1)")


def test_events_can_be_the_measure_of_effect():
    def events(*states):
        built = partition(LEVEL, counts={"events": {"entering": list(states), "better": "more"}})
        return evaluate(built.replace({"effect": "events", "wtp": 1})).draws

    assert events("dead")["effect.Care"][0] == approx(0.3 * area(0.3, 0.015))
    draws = events("ill", "dead")
    assert list(draws["effect.Care"]) == approx(list(draws["a"] * area(draws["a"], 0.015)))
    with pytest.raises(InputError, match="entries to ill cannot be counted"):
        events("ill")


def budgeted(**markov):
    budget = {"years": 3, "people": [1, 0, 0], "current": {"None": 1}, "proposed": {"Care": 1}}
    actions = {"care": {"cohort": "c"}, "leave": {"cohort": "none"}}
    sections = {"strategies": {"Care": "care", "None": "leave"}, "outcomes": {"person": actions}}
    return partition(LEVEL, markov=markov, budget=budget, **sections)


def test_a_budget_places_its_costs_in_years():
    run = evaluate(budgeted(cycle_years=0.4))
    so_far = [level_cost(run.draws["a"], 0, year).mean() for year in range(4)]
    assert list(run.budget().table["impact"]) == approx(np.diff(so_far))
    run = evaluate(budgeted(cycles=6, cycle_years=0.5, counting="trapezoid"))
    assert run.budget().table["impact"].sum() == approx(run.cohorts().table["undiscounted_cost"][0])


FOUND = {
    "person": {
        "care": {"cohort": "c", "found": {"after": 1, "then": "cure"}},
        "cure": {"cohort": "c"},
    }
}


@pytest.mark.parametrize(
    ("curves", "options", "message"),
    [
        ({"free": LEVEL["free"]}, {}, "no curve for ill"),
        (LEVEL | {"dead": "exponential(rate=1)"}, {}, "living state"),
        (dict(reversed(LEVEL.items())), {"cohort": {"start": "ill"}}, "right and in order"),
        (LEVEL | {"ill": {"probability": 0.1}}, {}, "probability"),
        (LEVEL, {"states": STATES | {"ill": {"to": {"dead": 1}}}}, "has no moves or tunnels"),
        (LEVEL, {"states": STATES | {"gone": {"alive": False}}}, "just one with `alive: false`"),
        (LEVEL, {"states": STATES | {"ill": {"cost": "time_in_state"}}}, "how long people"),
        (LEVEL, {"cohort": {"start": "ill"}}, "describe people who start in free"),
        (LEVEL, {"cohort": {"with": {"m.partition.ill": 0.1}}}, "m.partition.ill.survival"),
        (LEVEL, {"programmes": {"p": {"markov": "m"}}}, "whom a round moves"),
        (LEVEL, {"outcomes": FOUND}, "who is found later"),
    ],
)
def test_a_mistake_is_named(curves, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(partition(curves, **options))


def test_cohorts_share_a_curves_hazards_only_if_all_behind_it_is_alike():
    aging = {"free": {"rate": "a"}, "ill": {"rate": "age / 1000"}}
    old = {"action": "care", "with": {"m.start_age": 90}}
    options = {"markov": {"start_age": 50, "counting": "end"}, "draws": 200}
    draws = evaluate(partition(aging, strategies={"Young": "care", "Old": old}, **options)).draws
    years = np.arange(1, 11)
    for name, age in (("Young", 50), ("Old", 90)):
        alive = np.exp(-np.cumsum(age + years - 1) / 1000)
        expected = (0.3 * np.exp(-np.outer(draws["a"], years)) + 0.5 * alive) @ 1.015**-years
        assert list(draws[f"qalys.{name}"]) == approx(expected)
