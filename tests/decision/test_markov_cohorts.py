"""Cohorts against a plain loop, closed forms and published models."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from dxecon import DxeconWarning, InputError, Model, evaluate, load_model
from dxecon.decision.markov import cohorts, trace

pytestmark = pytest.mark.filterwarnings("ignore:.*still alive")

DEAD = {"dead": {"alive": False}}
LIFE = pd.DataFrame({"Age": range(50, 101), "qx": 0.004 * 1.09 ** np.arange(51)})


def model(states, *, markov=None, cohort=None, discount=(0, 0), draws=5, **sections):
    return Model(
        markov={"m": {"cycles": 10, "states": states | DEAD, **(markov or {})}},
        cohorts={"c": {"markov": "m", "start": next(iter(states)), **(cohort or {})}},
        settings={"draws": draws, "discount": dict(zip(("costs", "qalys"), discount, strict=True))},
        **{
            "states": {"person": 1},
            "strategies": {"Care": "care"},
            "outcomes": {"person": {"care": {"cohort": "c"}}},
        }
        | sections,
    )


def totals(built):
    return evaluate(built).cohorts().table.iloc[0]


def by_hand(hr, price, counting, discount_at, years):
    """One draw, one cycle at a time, with a matrix."""
    now, cost, qalys, alive = np.array([0.7, 0.3, 0]), 0, 0, 0
    share = {"start": 1, "trapezoid": 0.5, "time_points": 0.5, "end": 0}[counting]
    at_points = counting == "time_points"
    for cycle in range(1, 13):
        time = (cycle - 1) * years
        die = 1 - (1 - LIFE["qx"][int(10 + time + 1e-9)]) ** years
        fall = (1 - die) * (1 - np.exp(-0.05 * hr * years))
        after = now @ [[1 - die - fall, fall, die], [0, 0.8, 0.2], [0, 0, 1]]
        for weight, people, when in ((share, now, "start"), (1 - share, after, "end")):
            at = time + years * ((discount_at or when) == "end")
            k = cycle + (at_points and when == "end")  # the cycle whose amounts hold
            cost += weight * years * people @ [300 + price * (k <= 2), 2400, 0] / 1.06**at
            qalys += weight * years * people @ [0.9 - 0.002 * (k - 1) * years, 0.6, 0] / 1.015**at
            alive += weight * years * people[:2].sum()
        falls = now[0] * fall * (0.5 if at_points and cycle == 12 else 1)
        cost += falls * 5000 / 1.06 ** (time + years)
        qalys -= falls * 0.02 / 1.015 ** (time + years)
        now = after
    return cost, qalys, alive


@pytest.mark.parametrize("block", [1, 10**6])
@pytest.mark.parametrize(
    ("counting", "discount_at", "years"),
    [
        ("trapezoid", "", 1),
        ("start", "", 0.25),
        ("end", "", 2),
        ("trapezoid", "start", 1 / 12),
        ("start", "end", 1),
        ("time_points", "", 0.5),
    ],
)
def test_each_draw_agrees_with_a_plain_loop(monkeypatch, counting, discount_at, years, block):
    monkeypatch.setattr(trace, "BLOCK", block)
    fall = {"probability": "(1 - die) * probability(0.05 * hr, m.cycle_years)"}
    states = {
        "well": {
            "cost": {"care": 300, "drugs": "price * (cycle <= 2)"},
            "utility": "0.9 - 0.002 * time",
            "to": {"ill": fall | {"cost": 5000, "qalys": -0.02}, "dead": "die", "well": "rest"},
        },
        "ill": {"cost": 2400, "utility": 0.6, "to": {"dead": 0.2, "ill": "rest"}},
    }
    options = {"cycles": 12, "cycle_years": years, "start_age": 60, "counting": counting}
    run = evaluate(
        model(
            states,
            markov=options | ({"discount_at": discount_at} if discount_at else {}),
            cohort={"start": {"well": 0.7, "ill": "rest"}},
            discount=(0.06, 0.015),
            lookups={"mortality": {"file": LIFE, "key": "age", "value": "qx"}},
            parameters={
                "hr": "lognormal(meanlog=0, sdlog=0.3)",
                "price": "gamma(mean=900, se=200)",
                "die": "1 - (1 - mortality(age))^m.cycle_years",
            },
        )
    )
    draws = run.draws
    expected = np.array(
        [by_hand(*row, counting, discount_at, years) for row in draws[["hr", "price"]].values]
    )
    assert draws[["cost.Care", "qalys.Care"]].to_numpy() == approx(expected[:, :2], rel=1e-12)
    assert run.cohorts().table["life_years"][0] == approx(expected[:, 2].mean(), rel=1e-12)
    assert "fail" not in set(run.checks().table["result"])


@pytest.mark.parametrize(("counting", "cost"), [("start", 100), ("trapezoid", 95), ("end", 90)])
def test_a_one_off_cost_in_a_state_is_counted_like_any_other(counting, cost):
    state = {"cost": "ifelse(cycle == 1, 100, 0)", "to": {"dead": 0.1, "well": "rest"}}
    assert totals(model({"well": state}, markov={"counting": counting}))["cost"] == approx(cost)


def test_a_tunnel_is_its_states_written_out():
    def well(first):
        return {"utility": 1, "to": {first: 0.3, "well": "rest"}}

    def ill(after, stay):
        moves = {"dead": f"0.4 / {after}", "well": 0.1, stay: "rest"}
        return {"cost": f"900 / {after} + cycle", "utility": 0.5, "to": moves}

    long = {"well": well("a"), "a": ill(1, "b"), "b": ill(2, "c"), "c": ill(3, "c")}
    short = {"well": well("ill"), "ill": ill("cycle_in_state", "ill") | {"tunnel": 3}}
    found, expected = (totals(model(s, discount=(0.03, 0.03))).iloc[2:] for s in (short, long))
    assert list(found) == approx(list(expected))


def test_competing_rates_share_out_the_deaths():
    moves = {"ill": {"rate": 0.3, "hazard_ratio": 2}, "dead": {"rate": 0.2}, "well": "rest"}
    built = model({"well": {"to": moves}, "ill": {}}, markov={"cycle_years": 0.5, "cycles": 6})
    end = evaluate(built).cohorts().details["trace"].query("cycle == 6")["share"]
    gone = 1 - np.exp(-0.8 * 3)
    assert list(end) == approx([1 - gone, 0.75 * gone, 0.25 * gone])


@pytest.mark.parametrize(
    ("curve", "reference"),
    [
        ("exponential(rate=0.2)", stats.expon(scale=5)),
        ("weibull(shape=0.7, scale=6)", stats.weibull_min(0.7, scale=6)),
        ("gompertz(shape=0.1, rate=0.05)", stats.gompertz(0.5, scale=10)),
        ("gompertz(shape=0, rate=0.2)", stats.expon(scale=5)),
        ("lognormal(meanlog=1.5, sdlog=0.8)", stats.lognorm(0.8, scale=np.exp(1.5))),
        ("loglogistic(shape=2, scale=4)", stats.fisk(2, scale=4)),
    ],
)
def test_a_survival_curve_is_followed_exactly(curve, reference):
    state = {"to": {"dead": {"survival": curve}, "well": "rest"}}
    found = evaluate(model({"well": state}, markov={"cycle_years": 0.75})).cohorts()
    alive = found.details["trace"].query("state == 'well'")
    assert list(alive["share"]) == approx(list(reference.sf(alive["time"])))


def test_a_curve_keeps_the_correlation_of_its_parameters():
    fit = {"mean": {"a": 0.2, "b": 1.8}, "sd": {"a": 0.1, "b": 0.2}, "correlation": -0.7}
    death = {"survival": "weibull(shape=exp(fit.a), scale=exp(fit.b))"}
    built = model(
        {"well": {"utility": 1, "to": {"dead": death, "well": "rest"}}},
        markov={"counting": "end"},
        parameters={"fit": {"multinormal": fit}},
    )
    draws = evaluate(built).draws
    shape, scale = np.exp(draws[["fit.a", "fit.b"]].to_numpy().T)
    alive = stats.weibull_min(shape, scale=scale).sf(np.arange(1, 11)[:, None])
    assert list(draws["qalys.Care"]) == approx(list(alive.sum(axis=0)))


def test_a_dirichlet_row_and_constants_that_round_are_accepted():
    rows = [
        {"dirichlet": {"well": 14, "ill": 4, "dead": 2}},
        {"well": 0.7, "ill": 0.2, "dead": 0.1},
    ]
    for row in rows:
        built = model(
            {"well": {"utility": 1, "to": row}, "ill": {"utility": 0}}, markov={"counting": "end"}
        )
        assert evaluate(built).deterministic().table["qalys"][0] == approx(
            sum(0.7 ** np.arange(1, 11))
        )


def test_a_lookup_is_drawn_once_for_each_row():
    table = pd.DataFrame({"from": [4, 0], "u": [0.5, 0.8], "se": [0.01, 0.03]})
    lookup = {"file": table, "key": "from", "value": "beta(mean=u, se=se)", "beyond": "nearest"}
    run = evaluate(model({"well": {"utility": "norm(time)"}}, lookups={"norm": lookup}, draws=4000))
    qalys = run.draws["qalys.Care"]
    assert run.deterministic().table["qalys"][0] == approx(4 * 0.8 + 6 * 0.5)
    assert qalys.std() == approx(np.hypot(4 * 0.03, 6 * 0.01), rel=0.05)  # 4.5 standard errors


def test_the_innermost_with_wins_and_a_sweep_runs_each_cohort_once(monkeypatch):
    runs, real = [], cohorts.run_in_blocks
    monkeypatch.setattr(cohorts, "run_in_blocks", lambda *given: runs.append(1) or real(*given))
    run = evaluate(
        Model(
            markov={"m": {"cycles": 10, "states": {"well": {"cost": "a + b"}}}},
            cohorts={"c": {"markov": "m", "start": "well", "with": {"a": 10}}},
            parameters={"a": 1, "b": 2},
            prevalence=0.2,
            strategies={"Plain": "treat", "Changed": {"action": "treat", "with": {"a": 5, "b": 7}}},
            outcomes={"diseased": {"treat": {"cohort": "c"}}, "healthy": {"treat": {}}},
            settings={"discount": {"costs": 0}},
        )
    )
    assert list(run.incremental().table["cost"]) == approx([24, 34])
    assert run.prevalence_sweep().table["prevalence"].nunique() > 40 and len(runs) == 2


def test_the_breakdown_with_and_without_discounting():
    states = {"well": {"cost": {"drugs": 100, "visits": 20}, "utility": 0.8}}
    outcomes = {"person": {"care": {"cohort": "c", "cost": {"visits": "7 + c.cost / 120"}}}}
    built = model(states, markov={"counting": "end"}, discount=(0.1, 0), outcomes=outcomes)
    table = evaluate(built).breakdown().table.set_index(["measure", "state", "category"])
    years = np.array([sum(1.1 ** -np.arange(1, 11)), 10])
    amounts = table[["discounted", "undiscounted"]].T
    assert list(amounts["cost", "well", "drugs"]) == approx(list(100 * years))
    assert list(amounts["cost", "", "visits"]) == approx(list(7 + years))
    assert list(amounts["qalys", "well", ""]) == approx([8, 8])
    assert list(amounts["life_years", "well", ""]) == approx([10, 10])


def test_a_short_horizon_warns():
    with pytest.warns(DxeconWarning, match="35% of the cohort c are still alive.*10 years"):
        evaluate(model({"well": {"to": {"dead": 0.1, "well": "rest"}}}))


def test_a_scenario_warns_of_its_horizon_unless_it_chose_it():
    changes = {"Short": {"m.cycles": 2}, "Healthier": {"dying": 0.1}}
    states = {"well": {"to": {"dead": "dying", "well": "rest"}}}
    run = evaluate(model(states, parameters={"dying": 0.5}, scenarios=changes))
    (note,) = run.scenarios().notes
    assert note.startswith("Healthier: 35% of the cohort c")


@pytest.mark.parametrize("other", [{}, {"cost": 9}])
def test_an_outcome_left_without_a_cohort_stops(other):
    built = model(
        {"well": {"utility": 1, "to": {"dead": 0.5, "well": "rest"}}},
        strategies={"Care": "care", "Wait": "wait"},
        outcomes={"person": {"care": {"cohort": "c"}, "wait": other}},
    )
    with pytest.raises(InputError, match=r"person\.wait"):
        evaluate(built)


def test_a_scenario_that_leaves_probabilities_unconverted_stops():
    states = {"well": {"to": {"dead": 0.9, "well": "rest"}}}
    built = model(states, scenarios={"Monthly": {"m.cycle_years": "1 / 12"}})
    with pytest.raises(InputError, match=r"do not follow it: m\.states\.well\.to\.dead"):
        evaluate(built)


@pytest.mark.parametrize(
    ("moves", "said"),
    [
        (
            {"ill": "uniform(0.4, 0.7)", "dead": "uniform(0.2, 0.4)", "well": "rest"},
            r"`rest` is negative in [78]\.\d+% of draws.*dirichlet.*state well of m, in cycle 1\b",
        ),
        ({"dead": "cycle / 6", "well": "rest"}, r"outside 0 to 1 \(it is 1.16667.*in cycle 7\b"),
        ({"dead": 0.1, "well": 0.8}, r"do not sum to 1 \(it is 0.9\)"),
        (
            {"dead": "mortality(age)", "well": "rest"},
            r"\(101\) is outside.*every draw.*well.*e 7\b",
        ),
        ({"dead": "mortality", "well": "rest"}, r"as in mortality\(age\)"),
        ({"dead": "mortalty(age)", "well": "rest"}, "Did you mean 'mortality'"),
        ({"daed": 0.1, "well": "rest"}, "Did you mean 'dead'"),
        ({"dead": {"rate": 0.1}, "ill": 0.1, "well": "rest"}, "a probability among rates"),
        ({"dead": {"survival": "weibull(1, 2)"}, "well": "rest"}, r"weibull\(shape=, scale=\)"),
        ({"dead": "0.1 / cycle_in_state", "well": "rest"}, "`tunnel:`"),
    ],
)
def test_a_bad_row_names_the_state_cycle_and_share(moves, said):
    lookups = {"mortality": {"file": LIFE, "key": "age", "value": "qx"}}
    states = {"well": {"to": moves}, "ill": {}}
    with pytest.raises(InputError, match=said):
        evaluate(model(states, markov={"start_age": 95}, lookups=lookups, draws=10_000))


def test_a_value_of_time_has_no_meaning_outside_a_cohort():
    outcomes = {"person": {"care": {"cost": "fee"}}}
    with pytest.raises(InputError, match="fee uses `cycle`"):
        model({"well": {}}, parameters={"fee": "5 * cycle"}, outcomes=outcomes)


def test_hiv(shared):
    expected = json.loads((shared / "examples/expected.json").read_text())["hiv"]["strategies"]
    table = evaluate(load_model(shared / "examples/hiv.yaml")).incremental().table
    for row in table.itertuples():
        assert {"cost": row.cost, "qalys": row.qalys} == approx(expected[row.strategy], rel=1e-9)


def test_a_life_table_may_end_in_certain_death():
    table = pd.DataFrame({"age": [0, 2], "qx": [0.0, 1.0]})
    moves = {"dead": {"rate": "-log(1 - q(time))"}, "ill": {"rate": 0}, "well": "rest"}
    lookup = {"file": table, "key": "age", "value": "qx", "beyond": "nearest"}
    assert totals(model({"well": {"to": moves}, "ill": {}}, lookups={"q": lookup}))[
        "life_years"
    ] == approx(2, abs=2**-15)  # an infinite rate is taken as 2^16 a step


def test_a_scenario_swaps_a_curve_or_a_table():
    death = {"survival": "exponential(rate=0.2)", "hazard_ratio": "q(0)"}
    scenarios = {
        "Curve": {"m.states.well.to.dead.survival": "weibull(shape=1, scale=10)"},
        "Table": {"q.file": pd.DataFrame({"at": [0], "hr": [2]})},
    }
    built = model(
        {"well": {"utility": 1, "to": {"dead": death, "well": "rest"}}},
        markov={"counting": "end", "cycles": 1},
        lookups={"q": {"file": pd.DataFrame({"at": [0], "hr": [1]}), "key": "at", "value": "hr"}},
        scenarios=scenarios,
    )
    assert list(evaluate(built).scenarios().table["qalys"]) == approx(
        list(np.exp([-0.2, -0.1, -0.4]))
    )


@pytest.mark.parametrize(
    ("states", "more", "said"),
    [
        ({"well": {"utility": 80}}, {}, "above full health"),
        ({"well": {"utility": 0.8}, "ill": {}}, {}, "ill has no `utility`"),
        ({"well": {}, "gone": {"alive": False, "cost": 900}}, {}, "every year after death"),
        ({"well": {}}, {"parameters": {"x": 1}, "cohort": {"with": {"x": 2}}}, "changes nothing"),
    ],
)
def test_a_likely_slip_in_a_cohort_is_warned_of(states, more, said):
    with pytest.warns(DxeconWarning, match=said):
        evaluate(model(states, **more)).scenarios()


def test_a_cohort_can_read_the_totals_of_another_that_has_a_tunnel():
    inner = {"ill": {"tunnel": 2, "cost": "100 / cycle_in_state"}}
    chains = {
        "inner": {"cycles": 3, "counting": "start", "states": inner},
        "outer": {"cycles": 4, "states": {"well": {"cost": "first.cost"}}},
    }
    both = {"first": {"markov": "inner", "start": "ill"}, "c": {"markov": "outer", "start": "well"}}
    built = Model(
        markov=chains,
        cohorts=both,
        states={"person": 1},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "c"}}},
        settings={"draws": 1, "discount": {"costs": 0}},
    )
    assert evaluate(built).deterministic().table["cost"][0] == approx(4 * (100 + 50 + 50))


@pytest.mark.parametrize("cycles", [4, 5])
def test_a_distribution_follows_the_cycle_into_a_last_block_of_one(monkeypatch, cycles):
    monkeypatch.setattr(trace, "BLOCK", 1)  # so two cycles are worked out at a time
    moves = {"dead": "normal(cycle / 10, 1e-12)", "well": "rest"}
    built = model(
        {"well": {"cost": "normal(cycle, 1e-12)", "to": moves}},
        markov={"cycles": cycles, "counting": "end"},
    )
    cycle = np.arange(1, cycles + 1)
    run, expected = evaluate(built), cycle @ np.cumprod(1 - cycle / 10)
    assert run.draws["cost.Care"].to_numpy() == approx(expected)
    assert run.deterministic().table["cost"][0] == approx(expected)


def test_an_interval_that_needs_solving_cannot_follow_the_cycle():
    with pytest.raises(InputError, match="change from one cycle"):
        evaluate(model({"well": {"cost": "gamma(lower=cycle, upper=3 * cycle)"}}))


@pytest.mark.parametrize(
    "more",
    [
        {"cohort": {"with": {"m.states.well.to.dead.survival": "lognormal(meanlog=2, sdlog=1)"}}},
        {"scenarios": {"Short": {"m.well.to.dead.survival": "lognormal(meanlog=2, sdlog=1)"}}},
    ],
)
def test_a_lognormal_curve_is_never_drawn_from_as_a_rate(more):
    moves = {"dead": {"survival": "lognormal(meanlog=1, sdlog=1)"}, "well": "rest"}
    with pytest.raises(InputError, match="a distribution, not a curve"):
        model({"well": {"to": moves}}, **more)


@pytest.mark.parametrize(
    ("timing", "start", "said"),
    [
        ({"start_age": "age"}, "ill", "start_age.*cannot use `age`"),
        ({}, "ill", "Give the Markov model a `start_age`"),
        ({"start_age": 70}, {"ill": "1 + 0 * cycle"}, "start.*cannot use `cycle`"),
    ],
)
def test_a_cohort_that_another_reads_does_not_borrow_its_clocks(timing, start, said):
    chains = {
        "inner": {"cycles": 4, "states": {"ill": {"cost": "age"}}, **timing},
        "outer": {"cycles": 4, "start_age": 50, "states": {"well": {"cost": "first.cost"}}},
    }
    both = {"first": {"markov": "inner", "start": start}, "c": {"markov": "outer", "start": "well"}}
    built = Model(
        markov=chains,
        cohorts=both,
        states={"person": 1},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "c"}}},
    )
    with pytest.raises(InputError, match=said):
        evaluate(built, draws=1)


def test_a_cohort_may_start_in_a_state_named_by_a_number():
    assert totals(model({"1": {"cost": 3}, "2": {"cost": 7}}, cohort={"start": 2}))["cost"] == 70


@pytest.mark.parametrize(
    "more",
    [
        {"cohort": {"with": {"age": 70}}},
        {"subgroups": {"Old": {"share": 1, "age": 70}}},
        {"sweeps": {"Age": {"age": [60, 70]}}},
    ],
)
def test_age_cannot_be_replaced_in_place_of_start_age(more):
    with pytest.raises(InputError, match="Replace the Markov model's `start_age`"):
        model({"well": {"cost": "age"}}, markov={"start_age": 50}, **more)
