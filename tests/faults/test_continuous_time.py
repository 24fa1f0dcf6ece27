"""Rates and curves give the totals of continuous time, by closed forms and an ODE solver."""

import itertools
from pathlib import Path

import numpy as np
import outside
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, linalg, stats

from dxecon import DxeconWarning, InputError, Model, evaluate, load_model

pytestmark = pytest.mark.filterwarnings("ignore:.*still alive")
INPUTS = Path(__file__).parent / "inputs"
FORCES = np.log([1.06, 1.015, 1])  # for costs, QALYs and life years
LIFE = pd.DataFrame({"age": range(50, 101), "qx": np.r_[0.004 * 1.09 ** np.arange(50), 1]})


def model(states, *, cohort=None, draws=4, markov=None, **sections):
    """A state's `to` needs no `rest` here, and a bare formula in it is a rate."""

    def written(name, state):
        moves = {k: m if isinstance(m, dict) else {"rate": m} for k, m in state["to"].items()}
        return state | {"to": moves | {name: "rest"}}

    states = {name: written(name, state) for name, state in states.items()}
    return Model(
        markov={
            "m": {"cycles": 20, "states": states | {"dead": {"alive": False}}} | (markov or {})
        },
        cohorts={"c": {"markov": "m", "start": next(iter(states)), **(cohort or {})}},
        settings={"draws": draws, "discount": {"costs": 0.06, "qalys": 0.015}},
        states={"person": 1},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "c"}}},
        **sections,
    )


def totals(built):
    run = evaluate(built)
    assert "fail" not in set(run.checks().table["result"])
    return run.cohorts().table.loc[0, ["cost", "qalys", "life_years"]].to_numpy(float)


def in_draws(run):
    return run.draws[["cost.Care", "qalys.Care"]].to_numpy()


def solved(at, horizon, breaks=()):
    """Kolmogorov's equation for the living, who all start in the first state.

    `at(t)` gives their rates of moving, of dying, and their costs and utilities, tolls included.
    """

    def change(t, y):
        moves, deaths, costs, utilities = map(np.array, at(t))
        x = y[3:]
        gains = np.exp(-FORCES * t) * [x @ costs, x @ utilities, x.sum()]
        return np.r_[gains, x @ moves - x * (moves.sum(axis=1) + deaths)]

    y = np.zeros(3 + len(at(1e-9)[1]))
    y[3], ends = 1, sorted({0, horizon, *(b for b in breaks if b < horizon)})
    for start, end in itertools.pairwise(ends):
        span = start + 1e-11, end - 1e-11
        y = integrate.solve_ivp(change, span, y, "LSODA", rtol=1e-9, atol=1e-11).y[:, -1]
    return y[:3]


def test_fast_rates_give_the_totals_of_the_matrix_exponential():
    run = evaluate(load_model(INPUTS / "fast_rate.yaml"), draws=5)
    force = np.log(1.035)
    acute, alive = 1 / (4.2 + force), -np.expm1(-40 * (0.2 + force)) / (0.2 + force)
    expected = [20_000 * acute, 0.7 * alive - 0.4 * acute, -np.expm1(-8) / 0.2]
    assert list(run.cohorts().table.loc[0, ["cost", "qalys", "life_years"]]) == approx(expected)
    assert not run.notes


@pytest.mark.parametrize("seed", range(6))
def test_each_draw_of_a_random_model_is_its_matrix_exponential(seed):
    rng = np.random.default_rng(seed)
    size, years = rng.integers(2, 6), [1, 1 / 12, 5][seed % 3]
    rates = 10 ** rng.uniform(-2, 2.5, (size, size)) * (1 - np.eye(size))
    rates *= rng.random((size, size)) < 0.7
    deaths, costs, utilities = rng.random((3, size)) * [[0.5], [9000], [1]]
    tolls = rng.random((size, size)) * 500
    states = {
        f"s{i}": {
            "cost": costs[i],
            "utility": utilities[i],
            "to": {"dead": deaths[i]}
            | {
                f"s{j}": {"rate": rates[i, j], "hazard_ratio": "hr", "cost": tolls[i, j]}
                for j in np.flatnonzero(rates[i])
            },
        }
        for i in range(size)
    }
    hr = {"hr": "lognormal(meanlog=0, sdlog=0.5)"}
    run = evaluate(model(states, markov={"cycles": 6, "cycle_years": years}, parameters=hr))
    shares = []
    for ratio, found in zip(run.draws["hr"], in_draws(run), strict=True):
        moves = ratio * rates
        generator = moves - np.diag(moves.sum(axis=1) + deaths)
        rewards = costs + (moves * tolls).sum(axis=1), utilities
        for force, reward, total in zip(FORCES, rewards, found, strict=False):
            discounted = generator - force * np.eye(size)
            gone = linalg.expm(discounted * 6 * years) - np.eye(size)
            assert total == approx(linalg.solve(discounted, gone @ reward)[0], rel=1e-8)
        shares.append(linalg.expm(generator * 2 * years)[0])
    trace = run.cohorts().details["trace"].query("cycle == 2")["share"]
    assert list(trace[:-1]) == approx(list(np.mean(shares, axis=0)), abs=1e-10)


@pytest.mark.parametrize("found_at", [4, 52, 1_000])
def test_a_delay_never_makes_being_missed_better_than_being_found(found_at):
    states = {
        "missed": {"utility": 0.8, "to": {"found": found_at, "dead": 0.25}},
        "found": {"utility": 0.8, "to": {"dead": 0.2}},
    }
    missed, found = (totals(model(states, cohort={"start": start})) for start in states)
    assert (missed[1:] < found[1:]).all()


def changing(start_age=60, years=1, delay=0.3):
    """A life table that ends in certain death, a fast rate, and a cost that stops at any time."""
    death = "-log(1 - q(age))"
    states = {
        "acute": {
            "cost": "ifelse(time < delay, 50000, 1000)",
            "utility": 0.3,
            "to": {"well": {"rate": "ifelse(time >= delay, 9, 1)", "cost": 700}, "dead": death},
        },
        "well": {"utility": "0.9 - 0.1 * (age > 70.1)", "to": {"acute": 0.3, "dead": death}},
    }
    return model(
        states,
        markov={"cycles": round(40 / years), "cycle_years": years, "start_age": start_age},
        parameters={"delay": delay},
        lookups={"q": {"file": LIFE, "key": "age", "value": "qx"}},
    )


def changing_solved(start_age, delay):
    def at(t):
        age = start_age + t
        death = -np.log(1 - min(LIFE["qx"][int(age) - 50], 1 - 1e-15)) * (1e4 if age > 100 else 1)
        recovery = 9 if t >= delay else 1
        costs = [(50_000 if t < delay else 1_000) + 700 * recovery, 0]
        return [[0, recovery], [0.3, 0]], [death] * 2, costs, [0.3, 0.9 - 0.1 * (age > 70.1)]

    birthdays = np.arange(int(start_age) + 1, 102) - start_age
    return solved(at, 40, [delay, 70.1 - start_age, *birthdays])


@pytest.mark.parametrize(("start_age", "years"), [(61, 1), (60.4, 1), (60, 5), (60, 1 / 12)])
def test_a_life_table_and_boundaries_within_a_cycle_are_followed_exactly(start_age, years):
    expected = changing_solved(start_age, 5 / 365)
    assert totals(changing(start_age, years, "5 / 365")) == approx(expected, rel=1e-6)


def test_a_boundary_and_an_age_may_differ_in_each_draw():
    run = evaluate(changing({"uncertain": "uniform(55, 60)"}, delay="uniform(0.1, 3)"))
    expected = [changing_solved(*row)[:2] for row in run.draws[["m.start_age", "delay"]].values]
    assert in_draws(run) == approx(np.array(expected), rel=1e-6)
    assert run.cohorts().details["trace"].groupby("cycle")["share"].sum().to_numpy() == approx(1)


CURVES = {
    "weibull(shape=0.5, scale=1)": stats.weibull_min(0.5),
    "weibull(shape=3, scale=0.04)": stats.weibull_min(3, scale=0.04),
    "weibull(shape=1.5, scale=6)": stats.weibull_min(1.5, scale=6),
    "gompertz(shape=0.5, rate=0.25)": stats.gompertz(0.5, scale=2),
    "lognormal(meanlog=-1.5, sdlog=0.4)": stats.lognorm(0.4, scale=np.exp(-1.5)),
    "loglogistic(shape=2, scale=0.5)": stats.fisk(2, scale=0.5),
}


def passing(curve, at="time", tunnel=1, first=None):
    """People leave `ill` by a curve, and die at 0.2 a year wherever they are."""
    moves = {"well": {"survival": curve, "at": at, "cost": 900}, "dead": 0.2}
    states = {
        "ill": {"tunnel": tunnel, "cost": 20_000, "utility": 0.3, "to": moves},
        "well": {"utility": 0.8, "to": {"dead": 0.2}},
    }
    before = {"early": {"utility": 0.8, "to": {"ill": first, "dead": 0.2}}} if first else {}
    return model(before | states, markov={"cycles": 6})


def passing_integrated(reference, first=None):
    def weight(stay, force):
        """The discounted chance that someone has been ill this long, if they have not recovered."""
        if not first:
            return np.exp(-(0.2 + force) * stay)
        rate = first + 0.2 + force
        return np.exp(-(0.2 + force) * stay) * first / rate * -np.expm1(-rate * (6 - stay))

    def over(density, force):
        points = reference.ppf([0.1, 0.5, 0.9]).clip(max=5)
        return integrate.quad(lambda s: density(s) * weight(s, force), 0, 6, points=points)[0]

    alive = -np.expm1(-6 * (0.2 + FORCES)) / (0.2 + FORCES)
    cost = 20_000 * over(reference.sf, FORCES[0]) + 900 * over(reference.pdf, FORCES[0])
    return [cost, 0.8 * alive[1] - 0.5 * over(reference.sf, FORCES[1]), alive[2]]


@pytest.mark.parametrize("curve", CURVES)
def test_a_curve_of_any_pace_competes_with_a_rate(curve):
    assert totals(passing(curve)) == approx(passing_integrated(CURVES[curve]), rel=0.005)


@pytest.mark.parametrize("first", [None, 0.4, 30])
@pytest.mark.parametrize("curve", CURVES)
def test_a_curve_in_a_tunnel_starts_when_each_person_enters(curve, first):
    built = passing(curve, "time_in_state", 6, first)
    found = evaluate(built).cohorts().table.loc[0, ["cost", "qalys", "life_years"]]
    assert list(found) == approx(passing_integrated(CURVES[curve], first), rel=0.005)


def after_an_event(early, lasts=0):
    states = {
        "well": {"utility": 1, "to": {"ill": 3}},
        "ill": {
            "tunnel": 2,
            "cost": "30000 * early",
            "utility": 0.5,
            "to": {"dead": "ifelse(early, 2, 0.5)"},
        },
    }
    return model(states, parameters={"early": early, "lasts": lasts}, markov={"cycles": 30})


def after_an_event_in_closed_form(lasts):
    enters = 3 / (3 + FORCES)
    first = -np.expm1(-(2 + FORCES) * lasts) / (2 + FORCES)
    ill = first + np.exp(-(2 + FORCES) * lasts) / (0.5 + FORCES)
    return enters * [30_000 * first[0], 1 / 3 + 0.5 * ill[1], 1 / 3 + ill[2]]


@pytest.mark.parametrize(
    ("early", "lasts"),
    [("cycle_in_state == 1", 1), *(("time_in_state < lasts", x) for x in (0.25, 1 / 26, 0.777))],
)
def test_a_tunnel_s_first_phase_lasts_as_long_for_everyone(early, lasts):
    expected = after_an_event_in_closed_form(lasts)
    assert totals(after_an_event(early, lasts)) == approx(expected, rel=0.003)


def test_that_phase_may_be_uncertain_or_swept():
    run = evaluate(after_an_event("time_in_state < lasts", "uniform(0.3, 0.7)"))
    expected = [after_an_event_in_closed_form(lasts)[:2] for lasts in run.draws["lasts"]]
    assert in_draws(run) == approx(np.array(expected), rel=0.005)
    run, grid = evaluate(after_an_event("time_in_state < lasts", 1)), [0.13, 0.3, 1.1]
    table = run.sweep({"lasts": grid}).table.drop_duplicates("value")
    expected = [after_an_event_in_closed_form(lasts)[:2] for lasts in grid]
    assert table[["cost", "qalys"]].to_numpy() == approx(np.array(expected), rel=0.005)


def test_a_formula_of_age_runs_on_within_a_cycle():
    states = {"well": {"cost": "10 * age", "utility": 1, "to": {"dead": "5e-5 * exp(0.09 * age)"}}}

    def at(t):
        return [[0]], [5e-5 * np.exp(0.09 * (70 + t))], [10 * (70 + t)], [1]

    built = model(states, markov={"start_age": 70, "cycles": 8, "cycle_years": 5})
    assert totals(built) == approx(solved(at, 40), rel=1e-3)


@pytest.mark.parametrize(("beyond", "cycles"), [({}, 3), ({"beyond": 0}, 9)])
def test_a_table_s_last_row_lasts_to_the_end_of_its_cycle(beyond, cycles):
    table = {"file": pd.DataFrame({"age": [60, 62], "x": [1, 10]}), "key": "age", "value": "x"}
    built = model(
        {"well": {"cost": "price(age)", "to": {"dead": 0}}},
        markov={"start_age": 60, "cycles": cycles},
        lookups={"price": table | beyond},
    )
    assert evaluate(built).cohorts().table["undiscounted_cost"][0] == approx(2 * 1 + 10)


def test_discount_at_moves_the_discounting_alone():
    states = {"well": {"cost": 100, "utility": 1, "to": {"dead": 2}}}
    years = -np.diff(np.exp(-2.0 * np.arange(21))) / 2
    expected = 100 * years @ 1.06 ** -np.arange(1.0, 21)
    assert totals(model(states, markov={"discount_at": "end"}))[0] == approx(expected)


def test_a_test_of_one_instant_stops():
    states = {"well": {"cost": "500 * (age == 65)", "to": {"dead": 0.1}}}
    with pytest.raises(InputError, match=r"well\.cost.*no time at all.*65 <= age < 66"):
        evaluate(model(states, markov={"start_age": 60}))


def mixed(recovery, **timing):
    states = {
        "acute": {"cost": 20_000, "utility": 0.3, "to": {"chronic": recovery, "dead": 0.2}},
        "chronic": {
            "utility": 0.7,
            "to": {"dead": {"probability": "1 - exp(-0.2)^m.cycle_years"}},
        },
    }
    return model(states, markov=timing)


def test_probabilities_among_fast_rates_stop_and_name_a_cycle_that_will_do():
    with pytest.raises(InputError, match=r"from chronic.*cost 1\d\d% higher") as stopped:
        evaluate(mixed(4))
    said = dict(part.split(": ") for part in str(stopped.value).split("`") if part[:5] == "cycle")
    exact = solved(lambda t: ([[0, 4], [0, 0]], [0.2, 0.2], [20_000, 0], [0.3, 0.7]), 20)
    assert totals(mixed(4, **said)) == approx(exact, rel=0.01)


def test_probabilities_among_slow_rates_run():
    exact = solved(lambda t: ([[0, 0.02], [0, 0]], [0.2, 0.2], [20_000, 0], [0.3, 0.7]), 20)
    assert totals(mixed(0.02, cycle_years=0.5, cycles=40)) == approx(exact, rel=0.01)


def test_a_small_gap_that_makes_being_missed_better_stops():
    death = {"probability": "1 - exp(-0.01)^m.cycle_years"}
    states = {
        "missed": {"utility": 0.8, "to": {"found": {"rate": 4}, "dead": {"rate": 0.011}}},
        "found": {"utility": 0.8, "to": {"dead": death}},
    }
    states = {name: own | {"to": own["to"] | {name: "rest"}} for name, own in states.items()}
    built = Model(
        markov={"m": {"cycles": 30, "states": states | {"dead": {"alive": False}}}},
        cohorts={name: {"markov": "m", "start": name} for name in states},
        states={"person": 1},
        strategies={name.title(): f"be_{name}" for name in states},
        outcomes={"person": {f"be_{name}": {"cohort": name} for name in states}},
    )
    with pytest.raises(InputError, match="missed and found has the wrong sign") as stopped:
        evaluate(built, draws=2)
    said = [part.split(": ") for part in str(stopped.value).split("`") if part[:5] == "cycle"]
    shorter = evaluate(built.replace({f"m.{key}": value for key, value in said}), draws=2)
    missed, found = outside.at_means(shorter)[:, 1]
    assert missed < found


def test_a_fast_rate_made_into_a_probability_stops():
    moves = {"well": {"probability": "probability(4, m.cycle_years)"}}
    states = {"acute": {"cost": 20_000, "to": moves}, "well": {"to": {}}}
    with pytest.raises(InputError, match=r"`cycle_years: 1 / 26` and `cycles: 520`"):
        evaluate(model(states))


def test_a_probability_in_place_of_a_rate_stops_if_the_gap_matters():
    built = load_model(INPUTS / "fast_rate.yaml").replace({"m.chronic.to.dead": 0.18})
    with pytest.raises(InputError, match="from chronic.*continuous time"):
        evaluate(built, draws=2)


def test_a_sweep_cannot_put_a_probability_in_place_of_a_rate():
    run = evaluate(load_model(INPUTS / "fast_rate.yaml"), draws=2)
    with pytest.raises(InputError, match="Vary that move's `rate`"):
        run.sweep({"m.chronic.to.dead": [0.1, 0.2]})


def test_a_named_counting_keeps_the_textbook_arithmetic_and_is_told_the_gap():
    built = load_model(INPUTS / "fast_rate.yaml").replace({"m.counting": "trapezoid"})
    with pytest.warns(DxeconWarning, match="cost 118% higher, QALYs 12% higher and life years 15%"):
        table = evaluate(built, draws=5).cohorts().table
    assert list(table.loc[0, ["cost", "qalys", "life_years"]]) == approx(
        [10_294, 3.235, 5.77], 1e-3
    )


EXPORTED = {
    "fast": (lambda: load_model(INPUTS / "fast_rate.yaml"), {"m.states.acute.to.chronic.rate": 90}),
    "boundaries": (
        lambda: changing({"uncertain": "uniform(55, 60)"}, delay="uniform(0.1, 3)"),
        {"delay": 0.07, "m.start_age": 61, "m.cycles": 30},
    ),
    "curve": (lambda: passing("weibull(shape=0.5, scale=1)"), {"m.cycles": 4}),
    "tunnel": (
        lambda: after_an_event("time_in_state < lasts", "uniform(1, 1.9)"),
        {"discount.costs": 0.01},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPORTED)
def test_libreoffice_and_r_follow_continuous_time(name, tmp_path):
    build, changes = EXPORTED[name]
    outside.exports_agree(evaluate(build(), draws=6), tmp_path, changes)


def on_a_fine_grid(horizon, length, tunnel, rate, leaving, dying, cost):
    """well -> ill -> well or dead, one short move at a time, with time in `ill` told apart."""
    well, ill, found = 1.0, np.zeros(round(tunnel / length) + 1), np.zeros(3)
    stay = np.minimum((np.arange(len(ill)) + 0.5) * length, tunnel)
    out = leaving(stay) + dying(stay)
    for t in (np.arange(round(horizon / length)) + 0.5) * length:
        falls, gone = well * -np.expm1(-rate(t) * length), ill * -np.expm1(-out * length)
        back = gone @ (leaving(stay) / out)
        in_well, in_ill = well + (back - falls) / 2, ill - gone / 2
        in_ill[0] += falls / 2
        gains = [in_ill @ cost(t, stay), in_well + 0.4 * in_ill.sum(), in_well + in_ill.sum()]
        found += length * np.exp(-FORCES * t) * gains
        left, well = ill - gone, well + back - falls
        ill = np.r_[falls, left[:-2], left[-2:].sum()]
    return found


@pytest.mark.parametrize("seed", range(8))
def test_a_random_relapsing_disease_agrees_with_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    years, cycles = [(1, 2), (1 / 12, 6), (0.5, 8), (1, 5)][seed % 4]
    fall, back, die = (10 ** rng.uniform(-0.7, 1, 3) / years).tolist()
    back, die = back / 2, die / 10
    states = {
        "well": {"utility": 1, "to": {"ill": f"{fall} * (1 + time)"}},
        "ill": {
            "tunnel": 2,
            "cost": "1000 * (cycle == 1) + 5000 * (cycle_in_state == 1)",
            "utility": 0.4,
            "to": {
                "well": f"{back} * (1 + cycle_in_state)",
                "dead": f"{die} / (1 + time_in_state)",
            },
        },
    }
    expected = on_a_fine_grid(
        cycles * years,
        years / 2_000,
        2 * years,
        lambda t: fall * (1 + t),
        lambda stay: back * (2 + (stay > years)),
        lambda stay: die / (1 + stay),
        lambda t, stay: 1000 * (t < years) + 5000 * (stay < years),
    )
    built = model(states, markov={"cycles": cycles, "cycle_years": years})
    assert totals(built) == approx(expected, rel=0.005)


def test_many_draws_in_short_blocks_give_what_each_gives_alone(monkeypatch):
    death = {"survival": "weibull(shape=1.3, scale=3 / hr)", "at": "time_in_state", "cost": 80}
    states = {
        "well": {"utility": 0.9, "to": {"ill": "hr * ifelse(time < hr, 400, 0.2)", "dead": 0.1}},
        "ill": {"tunnel": 2, "cost": "90 * hr + time", "utility": 0, "to": {"dead": death}},
    }
    built = model(states, parameters={"hr": "uniform(0.5, 2)"}, markov={"cycles": 4})
    built = built.replace({"draws": 3_000})
    monkeypatch.setattr("dxecon.decision.markov.trace.BLOCK", 1)
    run = evaluate(built)
    monkeypatch.undo()
    alone = run.sweep({"hr": sorted(run.draws["hr"][:3])}).table.drop_duplicates("value")
    found = in_draws(run)[:3][np.argsort(run.draws["hr"][:3])]
    assert found == approx(alone[["cost", "qalys"]].to_numpy(), rel=1e-9)
