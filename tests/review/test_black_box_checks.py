"""Each check passes on sound models, and fails on one that is broken on purpose."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from dxecon import Model, evaluate, load_model
from dxecon.decision.markov import by_cycles, state_values
from dxecon.decision.pathways import itemising, sources
from dxecon.decision.testing import joint_results
from dxecon.graph import scope
from dxecon.graph.distributions import random_draws
from dxecon.psa import simulation
from dxecon.psa.checks import CHECKS
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import judge
from dxecon.psa.voi import evppi

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

SOUND = {
    "settings": {"draws": 500},
    "prevalence": "beta(10, 90)",
    "parameters": {"p_death": "min(1, 0.01 * exp(0.09 * (age - 60)))", "hr": 1, "c_kit": 40},
    "markov": {
        "life": {
            "start_age": 70,
            "cycles": 30,
            "states": {
                "well": {
                    "utility": 0.8,
                    "cost": 100,
                    "to": {
                        "dead": {"probability": "p_death", "cost": 900},
                        "ill": {"probability": "0.05 * hr * (1 - p_death)", "qalys": -0.01},
                        "well": "rest",
                    },
                },
                "ill": {"utility": 0.5, "cost": 800, "to": {"dead": "p_death", "ill": "rest"}},
                "dead": {"alive": False},
            },
        }
    },
    "cohorts": {
        "early": {"markov": "life", "start": "well", "with": {"hr": 0.8}},
        "late": {"markov": "life", "start": {"well": 0.9, "ill": "rest"}},
    },
    "tests": {
        "A": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": "c_kit"},
        "B": {"sensitivity": 0.7, "specificity": 0.95, "cost": 25},
    },
    "strategies": {"None": "discharge", "A": "A", "B": "B"},
    "outcomes": {
        "diseased": {"treat": {"cohort": "early", "cost": 3000}, "discharge": {"cohort": "late"}},
        "healthy": {"treat": {"cost": 500}, "discharge": {}},
    },
}


def run_of(changes=None):
    sections = deepcopy(SOUND)
    for path, value in (changes or {}).items():
        *keys, last = path.split("/")
        part = sections
        for key in keys:
            part = part.setdefault(key, {})
        part[last] = value
    return evaluate(Model(**sections))


def one(run, number):
    return judge(list(CHECKS.values())[number - 1](Subject(run.evaluation)))


def not_passed(run):
    table = run.checks().table
    return table[table["result"] != "pass"].set_index("number")[["result", "detail"]]


def test_all_thirteen_apply_to_a_sound_model_and_pass():
    table = run_of().checks().table
    assert table["number"].tolist() == list(range(1, 14))
    assert set(table["result"]) == {"pass"}, table["detail"].tolist()
    # A's expected uses in the strategy B are 0, and B's are 1; nobody dying, 30 cycles give 30.
    assert "cost of B if B costs 1 more: 1, expected 1." in table["detail"][8]
    assert "if nobody dies: 30, expected 30." in table["detail"][4]
    assert "B with the inputs of A" in table["detail"][7] and "Left alive" in table["detail"][1]


STATES = "markov/life/states"
AWKWARD = {
    "joined tests and a repeat": {
        "tests/A2": {"repeat_of": "A"},
        "dependence/all": {"tests": ["A", "B", "A2"], "latent_correlation": 0.4},
        "strategies/All": "A or (B and A2)",
    },
    "a correlation that extremes make infeasible": {
        "dependence/pair": {"tests": ["A", "B"], "correlation": 0.3},
        "strategies/Both": "A and B",
    },
    "withs, shared costs and a price that others read": {
        "strategies/Cheap": {"rule": "A", "with": {"A.cost": 5, "hr": 0.5, "early.qalys": 9}},
        "tests/B/cost": "A.cost / 2 + 10 * share(treat)",
        "outcomes/healthy/treat/cost": "500 + A.cost",
    },
    "three results, failure and a test that varies by another": {
        "tests/A/failure": 0.05,
        "tests/B/sensitivity": {"by": "C", "high": 0.9, "middle": 0.7, "low": 0.5},
        "tests/C/results": {
            "diseased": {"high": 0.6, "middle": 0.3, "low": "rest"},
            "healthy": {"dirichlet": {"high": 0.2, "middle": 10, "low": 90}},
        },
        "strategies/A": {"test": "A", "positive": "treat", "negative": "discharge", "failed": "B"},
        "strategies/C": {"test": "C", "high": "treat", "middle": "B", "low": "discharge"},
    },
    "death as the rest, a charge in a tunnel and a terminal value": {
        f"{STATES}/ill/to": {"ill": "0.9 * (1 - p_death)", "dead": "rest"},
        f"{STATES}/ill/cost": "ifelse(cycle == life.cycles, 1e6, -5)",
        f"{STATES}/dead": {
            "alive": False,
            "tunnel": 2,
            "cost": "ifelse(cycle_in_state == 1, 9, 0)",
        },
    },
    "totals in formulas, a curve by formula and a rare event": {
        "outcomes/diseased/treat": {
            "qalys": "early.qalys - late.qalys - 0.1",
            "cost": "early.cost - late.cost + 20 * early.life_years",
        },
        "outcomes/diseased/discharge": {},
        "tests/A/specificity": "1 - A.sensitivity^8 / 2",
        "outcomes/healthy/treat/qalys": "beta(0.002, 50)",
    },
    "treating the negative, as after a staging scan": {
        "strategies/A": {"test": "A", "positive": "discharge", "negative": "treat"},
        "outcomes/diseased/treat/qalys": -5,
        "outcomes/healthy/treat/qalys": 1,
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("changes", AWKWARD.values(), ids=AWKWARD)
def test_every_check_applies_to_an_awkward_but_sound_model(changes):
    run = run_of(changes | {"settings/draws": 100})
    assert not_passed(run).empty, not_passed(run).to_dict()
    assert not run.checks().table["detail"].str.contains("Not tried").any()


def test_a_check_with_nothing_to_try_is_not_a_pass(simple):
    left = not_passed(evaluate(simple()))
    assert left.index.tolist() == [2, 3, 5, 6, 7, 11] and set(left["result"]) == {"does not apply"}


TREATED = "outcomes/diseased/treat"
SLIPS = [
    (2, "parameters/p_death", "0.01 * exp(-0.09 * (age - 60))", "sign and units of mortality"),
    (2, f"{STATES}/dead", {}, "alive: false"),
    (3, f"{STATES}/dead/utility", 0.1, "not alive"),
    (4, TREATED, {"cost": "early.cost", "qalys": "early.life_years"}, "diseased.treat.qalys"),
    (4, TREATED, {"cost": "early.qalys", "qalys": "early.qalys"}, "diseased.treat.cost"),
    (5, f"{STATES}/dead/cost", 5000, "after everyone has died"),
    (9, "tests/A/qalys", "-c_kit / 1000", "Something other than a cost reads"),
    (9, "tests/B/cost", -25, "not negative"),
    (11, "outcomes/healthy/treat/cost", "lognormal(meanlog=6, sdlog=9)", "tail"),
    (13, "outcomes/healthy/treat/cost", "500 * A.sensitivity", "reads A.sensitivity"),
    (13, "strategies/B", {"test": "B", "positive": "discharge", "negative": "treat"}, "exchanged"),
]


@pytest.mark.parametrize(("number", "path", "value", "told"), SLIPS)
def test_a_slip_in_the_model_fails_its_check(number, path, value, told):
    result, detail = one(run_of({path: value}), number)
    assert result == "fail" and told in detail


def spoil(owner, name, change):
    """A fault in the evaluator: what a function returns goes through `change`."""

    def apply(monkeypatch):
        sound = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: change(sound(*a, **k), *a))

    return apply


def revive(shares, engine, *_):
    shares[-1] = shares[0]
    return shares


FAULTS = [
    (1, spoil(joint_results.Conditional, "compute", lambda chances, *_: 0.99 * chances)),
    (1, spoil(state_values, "_row", lambda row, *_: [0.999 * chance for chance in row])),
    (2, spoil(by_cycles.CycleEngine, "_block", revive)),
    (5, spoil(by_cycles.CycleEngine, "_weights", lambda weights, *_: 2 * weights)),
    (
        6,
        spoil(
            by_cycles.CycleEngine,
            "_weights",
            lambda w, engine, rate, *_: w * (1 + rate) ** 60,
        ),
    ),
    (
        7,
        spoil(by_cycles.CycleEngine, "_weights", lambda w, engine, *_: w / engine.cycles**2),
    ),
    (8, spoil(scope.Scope, "under_with", lambda inner, outer, _: outer)),
    (9, spoil(sources.Source, "amount", lambda amount, *_: amount * 2)),
    (10, spoil(itemising.Parts, "amounts", lambda items, *_: list(items)[1:])),
    (
        10,
        spoil(
            simulation,
            "incremental",
            lambda r, *_: (r[0].assign(icer=r[0].icer * 1.01), r[1]),
        ),
    ),
    (11, spoil(random_draws, "uniforms", lambda ranks, *_: np.sqrt(ranks))),
    (
        12,
        spoil(
            simulation,
            "acceptability_curves",
            lambda cs, *_: [replace(c, probability=c.probability / 2) for c in cs],
        ),
    ),
    (12, spoil(evppi, "information", lambda found, *_: (found[0] + 500, found[1]))),
    (13, spoil(joint_results.Joint, "margin", lambda margin, *_: margin[::-1])),
]


@pytest.mark.parametrize(("number", "fault"), FAULTS)
def test_a_fault_in_the_evaluator_fails_its_check(number, fault, monkeypatch):
    fault(monkeypatch)
    assert one(run_of(), number)[0] == "fail"


@pytest.mark.slow
def test_the_command_prints_each_check_and_exits_3_on_a_failure(cli, case_studies):
    command = ("check", case_studies / "sick_sicker/model.yaml", "--draws", 100)
    status, out, _ = cli(*command)
    assert status == 0 and all(f"\n{number:>2}  " in out for number in range(1, 14))
    status, out, _ = cli(*command, "--set", "course.Dead.cost=10")
    assert status == 3 and "certain death none do: fail" in out and "1 failed" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("brain_biopsy", {}),
        ("imaging", {"review.target": "population"}),
        ("repeat_fit", {}),
        ("starter", {}),
        ("cutoff", {"review.method": "ml"}),
        ("diabetes", {"glucose.method": "ml"}),
    ],
)
def test_no_case_study_fails(case_studies, name, changes):
    run = evaluate(load_model(case_studies / name / "model.yaml").replace(changes), draws=1000)
    left = not_passed(run)
    assert "fail" not in set(left["result"]), left.to_dict()
    assert {1, 4, 8, 9, 10, 12, 13}.isdisjoint(left.index)
