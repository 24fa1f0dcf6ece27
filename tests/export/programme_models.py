"""Small screening programmes that between them use all that an export has to express.

Each comes with some inputs to change. All figures are illustrative.
"""

import pandas as pd
from feature_models import accuracy_draws

from dxecon import Model

SCOPE = {"cost": 500, "qalys": -0.01, "sensitivity": 0.9, "specificity": 1, "persistence": 0}
STOOL = {"cost": 10, "sensitivity": 0.7, "specificity": 0.9, "persistence": 0.3}
CONFIRM = {"test": "Scope", "positive": "treat", "negative": "home"}
ROUTINE = {"pathway": "invite", "from": 61, "to": 65, "every": 2}
JOINED = {"pair": {"tests": ["Stool", "Scope"], "odds_ratio": 3}}
TREAT = {"move": {"hidden": "cured"}, "cost": 4000}


def states(move=lambda chance: chance):
    def state(name, utility, **to):
        moves = {target: move(chance) for target, chance in {"dead": "p_death", **to}.items()}
        return {"utility": utility, "to": moves | {name: "rest"}}

    return {
        "well": state("well", 0.9, hidden="onset"),
        "hidden": state("hidden", 0.8, advanced=0.3),
        "cured": state("cured", 0.85, well=0.2),
        "advanced": state("advanced", 0.5) | {"cost": 9000},
        "dead": {"alive": False},
    }


def programme(*, chain=(), tracks=None, actions=(), parameters=(), stool=(), **sections):
    timing = {"start_age": 60, "cycles": 7, "counting": "trapezoid", "states": states()}
    chain = {key: value for key, value in (timing | dict(chain)).items() if value is not None}
    screening = {
        "markov": "disease",
        "tracks": tracks or {"routine": ROUTINE},
        "actions": {"treat": TREAT, "home": {}} | dict(actions),
    }
    base = {
        "settings": {"draws": 4, "diseased": ["hidden"]},
        "states": {"hidden": 0.1, "well": "rest"},
        "parameters": {"p_death": "0.02 * exp(0.1 * (age - 60))", "onset": 0.05} | dict(parameters),
        "markov": {"disease": chain},
        "tests": {"Stool": STOOL | dict(stool), "Scope": SCOPE},
        "pathways": {"invite": {"test": "Stool", "positive": CONFIRM, "negative": "home"}},
        "programmes": {"nothing": {"markov": "disease"}, "screening": screening},
        "strategies": {"None": {"programme": "nothing"}, "Screen": {"programme": "screening"}},
    }
    return Model(**base | sections)


def recall():
    """Uncertain values, a trait, two tracks, a tunnel, a round that reads age, and a test first."""
    chain = states()
    chain["cured"] |= {"tunnel": 2, "cost": "600 / cycle_in_state"}
    stool = {"test": "Stool", "positive": "confirm", "negative": "home", "failed": "recall"}
    first = {"programme": "screening"}
    built = programme(
        chain={"states": chain},
        traits={"habit": {"seldom": "beta(3, 7)", "often": "rest"}},
        parameters={
            "uptake": {"by": "habit", "seldom": 0.2, "often": "beta(8, 2)"},
            "onset": "beta(5, 95)",
        },
        stool={
            "sensitivity": "beta(70, 30)",
            "failure": 0.05,
            "persistence": {"by": "state", "hidden": "uniform(0.2, 0.4)", "well": 0.2},
        },
        pathways={
            "invite": {"chance": "uptake", "then": stool, "else": "absent", "cost": 2},
            "confirm": CONFIRM | {"negative": "recall", "cost": "30 * (age - 55)"},
            "call": {"chance": "uptake - time / 50", "then": "confirm", "else": "opt_out"},
        },
        tracks={"routine": ROUTINE | {"from": 60}, "early": {"pathway": "call", "ages": [61, 64]}},
        actions={"recall": {"track": "early"}, "absent": {}, "opt_out": {"track": "none"}}
        | {"home": {"track": "routine"}},
        strategies={
            "Screen": first,
            "Test first": {"test": "Stool", "positive": first, "failed": first}
            | {"negative": {"programme": "nothing"}},
        },
    )
    changes = {"Stool.cost": 40, "Stool.sensitivity": 0.5, "Stool.persistence.well": 0.45}
    return built, changes | {"uptake.often": 0.6, "onset": 0.1, "disease.cycles": 4}


def rates():
    """Continuous time, with a boundary within a cycle, and rounds that start out independent."""
    chain = states(lambda rate: {"rate": rate})
    chain["hidden"]["to"]["advanced"]["cost"] = 2000
    deaths = pd.DataFrame({"age": [60, 62.5], "rate": [0.02, 0.06]})
    built = programme(
        chain={"states": chain, "counting": None},
        lookups={"deaths": {"file": deaths, "key": "age", "value": "rate", "beyond": "nearest"}},
        parameters={"p_death": "deaths(age)", "onset": "ifelse(time < dur, 0.05, 0.1)", "dur": 1.5},
        stool={"persistence": 0, "sensitivity": "beta(70, 30)"},
    )
    return built, {"Stool.persistence": 0.45, "dur": 3.3, "discount.costs": 0.1}


def fading(k):
    """A cost that only those whom a round moves can bear, and that falls at the rate `k`."""
    chain = states(lambda rate: {"rate": rate})
    chain["cured"]["cost"], chain["advanced"]["cost"] = "1000 * exp(-k * time)", 0
    return programme(
        chain={"states": chain, "counting": None, "cycles": 2},
        parameters={"k": k, "p_death": 0.02},
        tests={"Stool": STOOL | {"cost": 0}, "Scope": SCOPE | {"cost": 0}},
        tracks={"routine": {"pathway": "invite", "ages": [60]}},
        actions={"treat": {"move": {"hidden": "cured"}}},
    )


def one_curve():
    """A point on a curve that moves with age, a repeat that shares its z, and listed ages."""
    tests = {
        "Stool": {"evidence": "e", "fpf": "fpf + (age - 60) / 100", "cost": 10, "persistence": 0.3},
        "Again": {"repeat_of": "Stool", "persistence": 0.2},
        "Scope": SCOPE,
    }
    again = {"test": "Again", "positive": CONFIRM, "negative": "home"}
    built = programme(
        parameters={"fpf": 0.1},
        evidence={"e": accuracy_draws()},
        tests=tests,
        pathways={
            "invite": {"test": "Stool", "positive": "recall", "negative": "home"},
            "again": again,
        },
        tracks={"routine": ROUTINE, "early": {"pathway": "again", "every": 1}},
        actions={"recall": {"track": "early"}, "home": {"track": "routine"}},
        strategies={
            "Listed": {
                "programme": "screening",
                "with": {"screening.tracks.routine.ages": [60, 63]},
            },
            "Never": {"programme": "screening", "with": {"screening.tracks.routine.from": 80}},
        },
    )
    return built, {"fpf": 0.2, "Again.persistence": 0.45}


def months():
    """A birthday that twelve months fall short of, and results that only their chances rank."""
    shares = {
        "hidden": {"a": 0.1, "b": 0.3, "c": "rest"},
        "well": {"a": "p", "b": 0.1, "c": "rest"},
    }
    stool = {"test": "Stool", "c": CONFIRM, "b": "home", "a": "home"}
    built = programme(
        chain={"cycles": 26, "cycle_years": "1 / 12"},
        parameters={"p": 0.8},
        tests={"Stool": {"results": shares, "persistence": 0.3}, "Scope": SCOPE},
        pathways={
            "invite": {"chance": "ifelse(age >= 61, 0.9, 0.5)", "then": stool, "else": "home"}
        },
        tracks={"routine": {"pathway": "invite", "every": 0.5}},
    )
    return built, {"p": 0.7}


def once():
    """Tests that give no persistence, and are dependent."""
    tests = {"Stool": dict(STOOL), "Scope": dict(SCOPE)}
    for test in tests.values():
        del test["persistence"]
    built = programme(
        tests=tests,
        dependence=JOINED,
        tracks={"routine": ROUTINE | {"to": 61}},
    )
    return built, {"Stool.sensitivity": 0.5}


LIVE = (recall, rates, one_curve, months, once)
