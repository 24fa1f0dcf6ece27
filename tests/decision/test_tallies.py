"""`share_in`, `entering` and `years_in` of cohorts, against closed forms and plain loops."""

import math
import re

import numpy as np
import pytest
from pytest import approx
from scipy import integrate

from dxecon import InputError, Model, evaluate
from dxecon.decision.markov import trace
from dxecon.decision.tallies.subjects import Pass
from dxecon.graph.checked import named_behind
from dxecon.graph.expressions.nodes import behind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

BY_CHANCE = {
    "well": {"to": {"ill": "onset", "dead": "0.01 * (1 + time)", "well": "rest"}},
    "ill": {
        "tunnel": 3,
        "to": {"dead": "fatal / cycle_in_state", "well": 0.1, "ill": "rest"},
    },
    "dead": {"alive": False},
}
BY_RATE = {
    "well": {"to": {"ill": {"rate": "onset"}, "dead": {"rate": 0.05}, "well": "rest"}},
    "ill": {"to": {"dead": {"rate": "fatal"}, "ill": "rest"}},
    "dead": {"alive": False},
}


def model_of(formulas, states=BY_RATE, markov=(), cohort=(), **sections):
    """The formulas are the parameters f0, f1 and so on."""
    parameters = {"onset": 0.2, "fatal": 0.4} | sections.pop("parameters", {})
    cohorts = {"natural": {"markov": "disease", "start": "well", **dict(cohort)}}
    model = {
        "settings": {"draws": 10},
        "prevalence": 0.5,
        "parameters": parameters | {f"f{at}": text for at, text in enumerate(formulas)},
        "markov": {"disease": {"cycles": 12, "cycle_years": 0.5, "states": states, **dict(markov)}},
        "cohorts": cohorts | sections.pop("cohorts", {}),
        "strategies": {"None": "discharge", "All": "treat"},
        "outcomes": {
            s: {"treat": {"cost": "f0"}, "discharge": {}} for s in ("diseased", "healthy")
        },
    }
    return Model(**model | sections)


def scope_of(model, rows=3):
    return Scope(model.structure.graph, Rows(rows, 1))


def values_of(formulas, *arguments, at=(), **keywords):
    scope = scope_of(model_of(formulas, *arguments, **keywords)).at(dict(at))
    return np.array(np.broadcast_arrays(*(scope[f"f{n}"] for n in range(len(formulas))))).squeeze()


def ill_at(t, onset=0.2, fatal=0.4):
    """Of BY_RATE."""
    return onset / (onset + 0.05 - fatal) * (np.exp(-fatal * t) - np.exp(-(onset + 0.05) * t))


def by_a_loop(onset, at_start):
    """The values of FORMULAS in BY_CHANCE."""
    well, ill, shares, cases, deaths, years = 1, [0, 0, 0], [0], [], [], []
    for cycle in range(12):
        dying = [people * 0.4 / (place + 1) for place, people in enumerate(ill)]
        staying = [0.9 * people - died for people, died in zip(ill, dying, strict=True)]
        cases.append(well * onset)
        deaths.append(sum(dying))
        well = well * (1 - onset - 0.01 * (1 + cycle / 2)) + 0.1 * sum(ill)
        ill = [cases[-1], staying[0], staying[1] + staying[2]]
        shares.append(sum(ill))
        years.append(0.5 * (at_start * shares[-2] + (1 - at_start) * shares[-1]))
    return [shares[7], sum(cases[2:9]), sum(deaths[1:12]), sum(years[3:10])]


FORMULAS = [
    "share_in(natural.ill, 7 / 2)",
    "entering(natural.ill, 1, 4.5)",
    "entering(natural.dead, 0.5, disease.cycles * disease.cycle_years, from=ill)",
    "years_in(natural.ill, 1.5, 5)",
]


@pytest.mark.parametrize("block", [1, trace.BLOCK])
@pytest.mark.parametrize(("counting", "at_start"), [("start", 1), ("trapezoid", 0.5), ("end", 0)])
def test_by_cycles_with_a_tunnel(counting, at_start, block, monkeypatch):
    monkeypatch.setattr(trace, "BLOCK", block)
    onsets = [0.1, 0.2, 0.3]
    found = values_of(FORMULAS, BY_CHANCE, {"counting": counting}, at={"onset": onsets})
    assert found == approx(np.array([by_a_loop(p, at_start) for p in onsets]).T, rel=1e-12)


@pytest.mark.parametrize("block", [1, trace.BLOCK])
def test_in_continuous_time(block, monkeypatch):
    monkeypatch.setattr(trace, "BLOCK", block)
    onset = np.array([0.1, 0.2, 0.9])

    def years(begin, end):
        return integrate.quad_vec(lambda t: ill_at(t, onset), begin, end)[0]

    leaving = onset + 0.05
    cases = onset / leaving * (np.exp(-leaving) - np.exp(-4.5 * leaving))
    expected = [ill_at(3.5, onset), cases, 0.4 * years(0.5, 6), years(1.5, 5)]
    assert values_of(FORMULAS, at={"onset": onset}) == approx(np.array(expected), rel=1e-10)


@pytest.mark.parametrize("block", [1, trace.BLOCK])
def test_a_boundary_that_differs_by_row(block, monkeypatch):
    monkeypatch.setattr(trace, "BLOCK", block)
    moves = {"dead": {"rate": "ifelse(time < change, 0.1, 0.5)"}, "well": "rest"}
    states, change = {"well": {"to": moves}, "dead": {"alive": False}}, np.array([0.3, 1.9, 2, 2.7])
    alive = [np.exp(-0.1 * t - 0.4 * np.maximum(t - change, 0)) for t in (2, 3)]
    formulas = ["share_in(natural.well, 2)", "entering(natural.dead, 2, 3)"]
    found = values_of(formulas, states, parameters={"change": 1}, at={"change": change})
    assert found == approx(np.array([alive[0], alive[0] - alive[1]]), rel=1e-10)


def test_a_tunnel_in_continuous_time():
    dying = {"survival": "weibull(shape=2, scale=1.5)", "at": "time_in_state"}
    states = BY_RATE | {"ill": {"tunnel": 12, "to": {"dead": dying, "ill": "rest"}}}

    def ill(t):
        return integrate.quad(lambda s: 0.2 * math.exp(-0.25 * s - ((t - s) / 1.5) ** 2), 0, t)[0]

    deaths = 0.8 * (math.exp(-0.125) - math.exp(-1.5)) + ill(0.5) - ill(6)
    cases = 0.8 * (math.exp(-0.25) - math.exp(-1.125))
    expected = [ill(3.5), cases, deaths, integrate.quad(ill, 1.5, 5)[0]]
    assert values_of(FORMULAS, states) == approx(expected, rel=0.004)  # steps settle to 0.25%


def test_the_start_and_an_empty_window():
    formulas = [
        "share_in(natural.ill, 0)",
        "entering(natural.ill, 0, 0)",
        "years_in(natural.ill, 2, 2)",
    ]
    assert values_of(formulas, cohort={"start": {"ill": 0.3, "well": "rest"}}) == approx(
        [0.3, 0, 0]
    )


def test_a_toll_for_staying_keeps_it_to_cycles():
    staying = {"probability": "rest", "cost": 5}
    states = BY_RATE | {"ill": {"to": {"dead": {"rate": "fatal"}, "ill": staying}}}
    assert values_of(["share_in(natural.ill, 0.5)"], states) == approx(0.8 * -math.expm1(-0.125))


def test_each_with_applies_once():
    """The cohort's own cost reads its own count, under a strategy's `with` as well."""
    states = BY_RATE | {"dead": {"alive": False, "cost": "f0"}}
    counted = {"cost": "natural.cost / years_in(natural.dead, 0, 6)"}
    model = model_of(
        ["share_in(natural.ill, 2)"],
        states,
        cohort={"with": {"onset": "onset * 3"}},
        settings={"discount": {"costs": 0, "qalys": 0}, "draws": 2},
        strategies={
            "Usual": "treat",
            "Halved": {"with": {"onset": "onset / 2"}, "action": "treat"},
        },
        outcomes={"diseased": {"treat": counted}, "healthy": {"treat": counted}},
    )
    costs = evaluate(model).deterministic().table.set_index("strategy")["cost"]
    assert costs[["Usual", "Halved"]].tolist() == approx([ill_at(2, 0.6), ill_at(2, 0.3)])


def test_in_a_start_a_with_a_distribution_and_a_replacement():
    later = {"markov": "disease", "start": {"ill": "share_in(natural.ill, 2)", "dead": "rest"}}
    tally = "share_in(natural.ill, 1)"
    model = model_of(
        ["share_in(later.ill, 3)", f"normal({tally}, 1e-9)"],
        cohorts={"later": later},
        strategies={"Usual": "treat", "Other": {"with": {"f0": f"2 * {tally}"}, "action": "treat"}},
    )
    assert scope_of(model)["f1"] == approx(ill_at(1))
    costs = evaluate(model).deterministic().table.set_index("strategy")["cost"]
    assert costs[["Usual", "Other"]].tolist() == approx([ill_at(2) * math.exp(-1.2), 2 * ill_at(1)])
    assert scope_of(model.replace({"f0": "share_in(natural.ill, 5)"}))["f0"] == approx(ill_at(5))


def test_everyone_is_the_mean_over_traits_and_an_outcome_has_its_own_kind():
    model = model_of(
        ["share_in(natural.ill, 2)^2"],
        traits={"risk": {"high": 0.25, "low": "rest"}},
        parameters={"onset": {"by": "risk", "high": 0.9, "low": 0.1}},
    )
    each = ill_at(2, np.array([0.9, 0.1]))
    assert scope_of(model)["f0"] == approx((each @ [0.25, 0.75]) ** 2)
    costs = evaluate(model).deterministic().table.set_index("strategy")["cost"]
    assert costs["All"] == approx(each**2 @ [0.25, 0.75])


def test_it_rests_on_no_amount():
    dying = {"rate": "fatal", "cost": "price"}
    ill = {"cost": "price", "utility": "log(-1)", "to": {"dead": dying, "ill": "rest"}}
    model = model_of(
        ["share_in(natural.ill, 2)"],
        BY_RATE | {"ill": ill},
        cohort={"with": {"price": "other_price", "fatal": "fatal * ratio"}},
        parameters={"price": "gamma(mean=9, se=1)", "other_price": "normal(5, 1)", "ratio": 2},
    )
    scope = scope_of(model)
    nodes = {named.name for named in named_behind([scope.expression("f0")])}
    for read in (nodes, model.structure.graph.behind(["f0"])):
        assert read >= {"onset", "fatal", "ratio"}
        assert read.isdisjoint(["price", "other_price", "disease.states.ill.utility"])
    assert scope["f0"] == approx(ill_at(2, fatal=0.8))
    assert scope.at({"ratio": 3})["f0"] == approx(ill_at(2, fatal=1.2))
    assert not scope.rows.notes


def test_near_times_share_one_pass_which_stops_early():
    late = {"ill": "ifelse(time < 30, 0.1, 2)", "well": "rest"}
    formulas = [f"entering(natural.ill, {t}, {t + 1})" for t in range(10)]
    states = BY_CHANCE | {"well": {"to": late}}
    scope = scope_of(model_of([*formulas, "share_in(natural.ill, 50)"], states, {"cycles": 100}))
    nodes = behind(scope.expression(f"f{at}") for at in range(10))
    assert sum(isinstance(node.kind, Pass) for node in nodes) == 1
    assert scope["f0"] == approx(0.19)
    with pytest.raises(InputError, match=r"outside 0 to 1.* in cycle 61\. The cohort is natural"):
        scope["f10"]


def test_its_name_is_still_free_for_a_parameter_or_a_lookup(tmp_path):
    (table := tmp_path / "table.csv").write_text("age,n\n0,5\n1,7\n")
    found = values_of(
        ["entering(1) * years_in * share_in(natural.ill, 2)"],
        parameters={"years_in": 3},
        lookups={"entering": {"file": str(table), "key": "age", "value": "n"}},
    )
    assert found == approx(21 * ill_at(2))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("share_in(natural.ill, 1.2)", "1.2 is not the end of a cycle of disease, whose cycles"),
        (
            "share_in(natural.ill, 65)",
            "the time 65 is past the horizon of disease, which is 6 years",
        ),
        ("share_in(natural.ill, 1 - 2)", "the time is -1, but is the years since the start"),
        ("share_in(natural.ill, 0 / 0)", "the time is undefined"),
        ("years_in(natural.ill, 3, 2)", "the second time, 2, is before the first, 3"),
        ("share_in(natural.ill, drawn)", "it rests on drawn, which is uncertain"),
        ("share_in(natural.ill, time)", "it rests on time, which is not fixed"),
        ("share_in(natural.ill, natural.life_years)", "natural.life_years, which is not fixed"),
        ("share_in(natural.ill, horizon)", "no value is named 'horizon'"),
        (
            "share_in(naturel.ill, 1)",
            "no cohort or programme is named 'naturel'. Did you mean 'natural'?",
        ),
        ("share_in(disease.ill, 1)", "That is a Markov model"),
        (
            "share_in(natural.sick, 1)",
            "natural has no state named 'sick'. There are well, ill and dead",
        ),
        ("entering(natural.well, 0, 1, from=ill)", "nobody moves from ill to well"),
        ("entering(natural.ill, 1)", "write entering(COHORT.STATE, t0, t1)"),
        ("share_in(natural.ill)", "write share_in(COHORT.STATE, t)"),
        ("share_in(ill, 1)", "write share_in(COHORT.STATE, t)"),
        ("years_in(natural.ill, 0, 1, from=well)", "write years_in(COHORT.STATE, t0, t1)"),
        ("count_of(natural.ill, 0, 1)", "natural is a cohort, which has no rounds"),
    ],
)
def test_a_wrong_call_is_refused_as_the_model_is_read(formula, message):
    with pytest.raises(InputError, match=f"f0.*{re.escape(message)}"):
        model_of([formula], parameters={"drawn": "uniform(1, 2)"})


def test_moves_that_read_their_own_count_form_a_cycle():
    with pytest.raises(InputError, match="form a cycle"):
        model_of(["1"], parameters={"onset": "share_in(natural.ill, 1)"})


def test_a_time_is_checked_under_the_with_that_holds():
    def costs(horizon):
        longer = {"with": {"disease.cycles": horizon, "f0": "share_in(natural.ill, 8)"}}
        strategies = {"Usual": "treat", "Longer": longer | {"action": "treat"}}
        table = evaluate(
            model_of(["share_in(natural.ill, 1)"], strategies=strategies)
        ).deterministic()
        return table.table.set_index("strategy")["cost"][["Usual", "Longer"]].tolist()

    assert costs(16) == approx([ill_at(1), ill_at(8)])
    with pytest.raises(InputError, match="the time 8 is past the horizon of disease, which is 7"):
        costs(14)
