"""The black-box checks pass sound models of every kind, and fail wrong ones."""

from copy import deepcopy
from pathlib import Path

import pytest

from dxecon import Model, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

INPUTS = Path(__file__).parent / "inputs"
BASE = {
    "settings": {"draws": 40},
    "prevalence": 0.1,
    "tests": {
        "A": {"sensitivity": 0.9, "specificity": 0.8, "cost": 10},
        "B": {"sensitivity": 0.85, "specificity": 0.95, "cost": 100},
        "C": {"sensitivity": 0.7, "specificity": 0.7, "cost": 5},
        "Score": {
            "results": {
                "diseased": {"high": 0.6, "moderate": 0.3, "low": "rest"},
                "healthy": {"high": 0.1, "moderate": 0.3, "low": "rest"},
            }
        },
    },
    "strategies": {"None": "discharge", "S": "A and B"},
    "outcomes": {
        "diseased": {"treat": {"cost": 1000, "qalys": 0.3}, "discharge": {}},
        "healthy": {"treat": {"cost": 1000}, "discharge": {}},
    },
}
S, TREATED, WRONGLY = "strategies/S", "outcomes/diseased/treat", "outcomes/healthy/treat"
LIFETIME = {
    "parameters/p": 0.1,
    "markov/m": {
        "cycles": 60,
        "states": {
            "well": {"utility": 0.8, "cost": 100, "to": {"dead": "p", "well": "rest"}},
            "dead": {"alive": False},
        },
    },
    "cohorts/a": {"markov": "m", "start": "well", "with": {"p": 0.08}},
    "cohorts/b": {"markov": "m", "start": "well"},
    "outcomes/diseased": {"treat": {"cohort": "a"}, "discharge": {"cohort": "b"}},
}
RENAMED = {
    "outcomes": {
        "diseased": {"operate": {"cost": 1000, "qalys": 0.3}, "wait": {}},
        "healthy": {"operate": {"cost": 1000}, "wait": {}},
    },
    "strategies/None": "wait",
}
MONITOR = {
    "outcomes/diseased/monitor": {"cost": 100, "qalys": 0.1},
    "outcomes/healthy/monitor": {"cost": 100},
}
DEAR = {f"{TREATED}/cost": 50_000}


def ask(test, positive, negative, **more):
    return {"test": test, "positive": positive, "negative": negative, **more}


def score(high, moderate, low):
    return {"test": "Score", "high": high, "moderate": moderate, "low": low}


def uptake(chance, **more):
    return {"chance": chance, "then": "A and B", "else": "discharge", **more}


def checks(changes):
    sections = deepcopy(BASE)
    for path, value in deepcopy(changes).items():
        *keys, last = path.split("/")
        part = sections
        for key in keys:
            part = part.setdefault(key, {})
        part[last] = value
    return evaluate(Model(**sections)).checks().table.set_index("number")


def test_a_price_that_rises_with_sensitivity_fails_no_check(cli):
    status, out, _ = cli("check", INPUTS / "check_false_fail.yaml")
    assert status == 0 and "failed" not in out


def test_exchanged_branches_of_a_second_test_fail(cli):
    status, out, _ = cli("check", INPUTS / "check_swapped_branches.yaml")
    last = " ".join(out.partition("\n13  ")[2].split())
    assert status == 3 and ": fail" in last and "After A positive, B" in last


SOUND = {
    "a harm that rises with sensitivity": {"tests/A/qalys": "-0.001 * A.sensitivity"},
    "a price by way of a parameter, which a work-up pays again": {
        "parameters/price": "10 + 20 * A.sensitivity",
        "tests/A/cost": "price",
        f"{WRONGLY}/cost": "1000 + price",
    },
    "a price in parts": {"tests/A/cost": {"kit": 5, "reading": "20 * A.sensitivity"}},
    "a price under a with": {S: {"rule": "A", "with": {"A.cost": "20 * A.sensitivity"}}},
    "one test's price by another's accuracy": {"tests/B/cost": "100 * A.sensitivity"},
    "a node's cost by accuracy": {S: {"rule": "A", "cost": "5 / A.sensitivity"}},
    "failure by accuracy": {
        "tests/A/failure": "0.1 * A.sensitivity",
        S: ask("A", "treat", "discharge", failed="treat"),
    },
    "a curve under a with": {S: {"rule": "A", "with": {"A.specificity": "1 - A.sensitivity^8"}}},
    "dependence by accuracy": {
        "dependence/pair": {"tests": ["A", "B"], "odds_ratio": "1 + 4 * A.sensitivity"}
    },
    "uptake by accuracy": {S: uptake("0.5 + 0.4 * A.sensitivity")},
    "reassurance by accuracy": {"outcomes/healthy/discharge/qalys": "0.001 * A.sensitivity"},
    "uptake by price": {S: uptake("1 - A.cost / 100")},
    "uptake by the log of a price": {S: uptake("1 / log(A.cost)")},
    "uptake by a parameter that is the price": {
        "parameters/price": 10,
        "tests/A/cost": "price",
        S: uptake("exp(-price / 50)"),
    },
    "uptake by price under a with": {
        "parameters/attends": 0.9,
        S: uptake("attends", **{"with": {"attends": "1 - A.cost / 100"}}),
    },
    "accuracy by price": {"tests/A/sensitivity": "0.8 + A.cost / 100"},
    "prevalence by price": {"prevalence": "0.1 + A.cost / 1000"},
    "a price net of a saving": {"parameters/old": 30, "tests/A/cost": "10 - old"},
    "survival by price": LIFETIME | {"cohorts/a/with/p": "0.07 + A.cost / 1000"},
    "a cohort's cost replaced by way of a price": LIFETIME
    | {S: {"rule": "A", "with": {"a.cost": "a.cost + 3 * A.cost"}}},
    "later screening under a with": LIFETIME
    | {
        "outcomes/healthy": {"treat": {"cohort": "b"}, "discharge": {"cohort": "b"}},
        S: {"rule": "A", "with": {"p": "0.1 - 0.01 * A.sensitivity"}},
    },
    "payment by results": LIFETIME | {f"{TREATED}/cost": "50 + 5000 * (a.qalys - b.qalys)"},
    "health forgone elsewhere": LIFETIME | {f"{TREATED}/qalys": "-a.cost / 15000"},
    "a treatment that is not worth its cost": DEAR,
    "a treatment that harms": {f"{TREATED}/qalys": -0.5},
    "a useless test": {"tests/B/sensitivity": 0.05},
    "a sign of health, used as one": {
        "tests/B": {"sensitivity": 0.1, "specificity": 0.2},
        S: "A and not B",
    },
    "a test that dependence turns round": {
        "tests/B": {"sensitivity": 0.5, "specificity": 0.7},
        "dependence/pair": {"tests": ["A", "B"], "odds_ratio": {"diseased": 1, "healthy": 200}},
        "strategies/Turned": "A and not B",
    },
    "a staging scan": {
        S: "not A",
        TREATED: {"cost": 9000, "qalys": -0.1},
        WRONGLY: {"cost": 9000, "qalys": 2},
    },
    "a marker of those for whom it is too dear": DEAR | {S: "not A", f"{WRONGLY}/qalys": 0.2},
    "another test for each risk": {S: ask("C", "B", "A")},
    "majority": {S: "majority(A, B, C)"},
    "three results": MONITOR | {S: score("treat", "monitor", "discharge")},
    "a stronger treatment that is not called positive": {
        "outcomes/diseased/operate": {"cost": 90_000, "qalys": 1},
        "outcomes/healthy/operate": {"cost": 9000},
        S: ask("A", "operate", "treat"),
    },
    "attendance by a result that nobody sees": {
        S: uptake({"by": "C", "positive": 0.2, "negative": 0.9})
    },
    "a queue": {f"{TREATED}/qalys": "0.3 - share(B)"},
    "other names for the actions": RENAMED | {S: ask("A", ask("B", "operate", "wait"), "wait")},
    "a skewed cost": {f"{WRONGLY}/cost": "lognormal(meanlog=5, sdlog=2.5)"},
}


@pytest.mark.parametrize("changes", SOUND.values(), ids=SOUND)
def test_a_sound_model_fails_no_check(changes):
    table = checks(changes)
    assert table.query("result == 'fail'")["detail"].tolist() == []
    assert set(table["result"][[4, 9, 13]]) == {"pass"}
    assert not table["detail"][[4, 9, 13]].str.contains("Not tried").any()


SWAPPED = ask("B", "discharge", "treat")
POOR = {"sensitivity": 0.4, "specificity": 0.3}
WRONG = {
    "the first of two": (13, {S: ask("A", "discharge", "B")}, "A leads to less care"),
    "after a negative": (13, {S: ask("A", "treat", SWAPPED)}, "After A negative, B"),
    "the first of either": (13, {S: ask("A", "B", "treat")}, "A leads to less care"),
    "the third": (13, {S: ask("A", ask("C", SWAPPED, "discharge"), "discharge")}, "C positive, B"),
    "the first of a majority": (13, {S: ask("A", "B and C", "B or C")}, "A leads to less care"),
    "a rule": (
        13,
        {S: {"rule": "A and B", "positive": "discharge", "negative": "treat"}},
        "exchanged",
    ),
    "beside a strategy that is right": (13, {"strategies/B": "B", S: SWAPPED}, "exchanged"),
    "behind drop-out": (13, {S: uptake(0.8) | {"then": SWAPPED}}, "exchanged"),
    "before drop-out": (
        13,
        {S: ask("B", "discharge", uptake(0.8) | {"then": "treat"})},
        "exchanged",
    ),
    "after a test with no false positives": (
        13,
        {"tests/A/specificity": 1, S: ask("A", SWAPPED, "discharge")},
        "exchanged",
    ),
    "with a test that can fail": (
        13,
        {"tests/B/failure": 0.1, S: SWAPPED | {"failed": "discharge"}},
        "exchanged",
    ),
    "with dependence": (
        13,
        {"dependence/pair": {"tests": ["A", "B"], "odds_ratio": 4}, S: "A and not B"},
        "exchanged",
    ),
    "where treatment is not worth its cost": (13, DEAR | {S: SWAPPED}, "exchanged"),
    "with cohorts": (13, LIFETIME | {S: ask("A", SWAPPED, "discharge")}, "exchanged"),
    "with a queue": (13, {f"{TREATED}/qalys": "0.3 - share(B) / 9", S: SWAPPED}, "exchanged"),
    "high for low": (13, {S: score("discharge", "B", "treat")}, "exchanged"),
    "monitoring the negative": (
        13,
        MONITOR | {S: ask("A", "treat", ask("B", "discharge", "monitor"))},
        "exchanged",
    ),
    "other names for the actions": (13, RENAMED | {S: ask("B", "wait", "operate")}, "exchanged"),
    "one among many": (
        13,
        {
            "strategies/A at {c}": {"for": {"c": list(range(70))}, "rule": "A", "cost": "c"},
            S: SWAPPED,
        },
        "exchanged",
    ),
    "worse than chance": (
        13,
        {"tests/A": POOR, S: "A"},
        "A is worse than chance: it is positive in 40% of the diseased and 70% of the healthy",
    ),
    "worse than chance, in second place": (13, {"tests/B": POOR}, "B is worse than chance"),
    "worse than chance under a with": (
        13,
        {S: {"rule": "A or B", "with": {"B.specificity": 0.05}}},
        "B is worse than chance",
    ),
    "worse than chance, with three results": (
        13,
        {
            "tests/Score/results/healthy": {"high": 0.9, "moderate": 0.08, "low": "rest"},
            S: score("treat", "B", "discharge"),
        },
        "Score is worse than chance",
    ),
    "sensitivity as everyone's chance": (13, {S: uptake("A.sensitivity")}, "reads A.sensitivity"),
    "false positives by sensitivity": (
        13,
        {f"{WRONGLY}/cost": "1000 * A.sensitivity", "tests/A/cost": "10 * A.sensitivity"},
        "reads A.sensitivity",
    ),
    "a negative price under a with": (
        9,
        {S: {"rule": "A", "with": {"A.cost": -10}}},
        "not negative",
    ),
    "a price in QALYs, beside uptake by price": (
        9,
        {"tests/A/qalys": "-A.cost", S: uptake("1 - A.cost / 100")},
        "other than a cost",
    ),
    "a mixture of life years as QALYs": (
        4,
        LIFETIME
        | {TREATED: {"cost": "a.cost", "qalys": "0.7 * a.life_years + 0.3 * b.life_years - 0.1"}},
        "diseased.treat.qalys",
    ),
    "QALYs as a cost under a with": (
        4,
        LIFETIME | {S: {"rule": "A", "with": {"outcomes.diseased.treat.cost": "9 + a.qalys"}}},
        "diseased.treat.cost",
    ),
    "a utility as a percentage": (3, LIFETIME | {"markov/m/states/well/utility": 80}, "proportion"),
    "a standard error as sdlog": (11, {f"{WRONGLY}/cost": "lognormal(meanlog=3, sdlog=5)"}, "tail"),
}


@pytest.mark.parametrize(("number", "changes", "told"), WRONG.values(), ids=WRONG)
def test_a_wrong_model_fails_its_check(number, changes, told):
    row = checks(changes).loc[number]
    assert row["result"] == "fail" and told in row["detail"], row["detail"]


def test_branches_that_cannot_be_judged_say_why():
    outcomes = {state: {"left": {}, "right": {}} for state in ("diseased", "healthy")}
    table = checks({"outcomes": outcomes, "strategies": {"S": ask("A", "left", "right")}})
    assert "No branch was judged" in table["detail"][13]
