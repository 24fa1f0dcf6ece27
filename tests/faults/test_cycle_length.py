"""A new length of cycle is followed by all that is counted in cycles, or the run stops."""

import numpy as np
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
MONTHLY = {"m.cycle_years": "1 / 12", "m.cycles": 120}
RATE = {"rate": 0.1}


def model(death="p", state=None, markov=None, cohort=None, **sections):
    well = {"utility": 1, "to": {"dead": death, "well": "rest"}} | (state or {})
    states = {"well": well, "dead": {"alive": False}}
    return Model(
        parameters={"p": 0.1, "hr": 1, "length": 1},
        markov={"m": {"cycles": 10, "cycle_years": "length", "states": states} | (markov or {})},
        cohorts={"c": {"markov": "m", "start": "well"} | (cohort or {})},
        settings={"draws": 2, "discount": {"costs": 0, "qalys": 0}},
        states={"person": 1},
        outcomes={"person": {"care": {"cohort": "c"}}},
        **{"strategies": {"Care": "care"}} | sections,
    )


ROUTES = {
    "scenario": lambda new, **more: model(scenarios={"New": new}, **more),
    "subgroup": lambda new, **more: model(subgroups={"New": {"share": 1} | new}, **more),
    "set": lambda new, **more: model(**more).replace(new),
    "cohort": lambda new, **more: model(cohort={"with": new}, **more),
    "strategy": lambda new, **more: model(
        strategies={"Care": {"action": "care", "with": new}}, **more
    ),
}


@pytest.mark.parametrize("name", ["m.cycle_years", "length"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_plain_probability_stops_however_the_length_is_changed(route, name):
    with pytest.raises(InputError, match=r"from 1 to 0.08333 years.*m\.states\.well\.to\.dead"):
        evaluate(ROUTES[route]({name: "1 / 12", "m.cycles": 120}))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("death", "more"),
    [
        (RATE, {}),
        ({"survival": "weibull(shape=0.5, scale=9)"}, {}),
        ("1 - (1 - p * hr)^m.cycle_years", {"hr": 8}),
        ("p", {"p": "1 - 0.9^(1 / 12)"}),
        ("p * hr", {"p": "1 - 0.9^(1 / 12)"}),
        ("p", {"m.well.to.dead": 0.2}),
    ],
)
def test_what_follows_the_length_or_is_restated_runs(route, death, more):
    assert evaluate(ROUTES[route](MONTHLY | more, death=death)).incremental().table["qalys"][0] > 0


@pytest.mark.parametrize(
    ("given", "changes", "said"),
    [
        ({"death": RATE}, {"length": 0.25}, r"from 10 to 2.5 years: give m\.cycles too, as 40 "),
        ({"death": "p * hr"}, MONTHLY | {"hr": 0.8}, "do not follow it"),
        ({"death": "p * hr", "cohort": {"with": {"hr": 1 / 12}}}, MONTHLY, "do not follow it"),
        ({"death": "p * (1 - 0.01 * m.cycle_years)"}, MONTHLY, "do not follow it"),
        ({"death": {"rate": "-log(1 - p) / m.cycle_years"}}, MONTHLY, "do not follow it"),
        ({"state": {"to": {"dirichlet": {"well": 9, "dead": 1}}}}, MONTHLY, "do not follow it"),
        ({"state": {"to": {"dead": "rest"}}}, MONTHLY, "do not follow it"),
        ({"death": RATE, "state": {"cost": "9 * (cycle <= 2)"}}, MONTHLY, "count cycles: m.*cost"),
        (
            {"state": {"to": {"well": {"probability": "rest", "cost": 5}}}},
            MONTHLY,
            r"paid in each cycle: m\.states\.well\.to\.well\.cost",
        ),
        (
            {"death": RATE, "state": {"tunnel": 3, "cost": "time_in_state"}},
            MONTHLY,
            r"give m\.states\.well\.tunnel too, as 36\.",
        ),
    ],
)
def test_whatever_else_is_counted_in_cycles_stops(given, changes, said):
    with pytest.raises(InputError, match=said):
        evaluate(model(**given, scenarios={"New": changes}))


def test_rates_give_the_same_totals_at_any_length():
    state = {"tunnel": 3, "cost": "100 * (time_in_state < 2)"}
    built = model(RATE, state, scenarios={"New": MONTHLY | {"m.states.well.tunnel": 36}})
    table = evaluate(built).scenarios().table
    assert list(table["cost"]) == approx([-1000 * np.expm1(-0.2)] * 2)
    assert list(table["qalys"]) == approx([-10 * np.expm1(-1)] * 2)


def test_a_sweep_of_the_length_gives_no_unconverted_number():
    with pytest.raises(InputError, match=r"sweeps\.Length.*do not follow it"):
        evaluate(model(sweeps={"Length": {"length": [0.5, 1]}}))
    swept = evaluate(model()).sweep({"length": [0.5, 1]})
    assert set(swept.table["value"]) == {1} and "do not follow it" in swept.notes[-1]


def test_a_sweep_of_the_length_runs_where_all_follows_it():
    built = model(RATE, markov={"cycles": "10 / length"}, sweeps={"L": {"length": [0.25, 0.5, 1]}})
    table = evaluate(built).sweep({"length": [0.25, 0.5, 1]}).table
    assert list(table.drop_duplicates("value")["qalys"]) == approx([-10 * np.expm1(-1)] * 3)
