"""On random programmes, the cohort calculation agrees with people simulated one at a time.

`random_programmes` makes the models, and `simulated_people` follows the people. To try N models,
set DXECON_MODELS=N and give pytest `-m ""`.
"""

import math
import os

import pytest
from monte_carlo import misses
from random_programmes import random_programme, random_programme_of_a_marker
from scipy import special
from simulated_people import simulate

from dxecon import InputError, Model, evaluate
from dxecon.synthesis import make_evidence

# The horizons are short, and the draws few.
pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

QUICK, SLOW = 3, 4
MORE = int(os.environ.get("DXECON_MODELS", "0"))
MODELS = max(QUICK + SLOW, MORE)
SEEDS = [*range(QUICK), *(pytest.param(s, marks=pytest.mark.slow) for s in range(QUICK, MODELS))]
PEOPLE = 4000
ROUNDING = 1e-12


def calculated(run, totals):
    """dxecon's mean for one person, under the keys that `simulate` gives."""
    means, totals = {}, totals.table.set_index("strategy")
    for measure in ("cost", "qalys"):
        for strategy, mean in totals[measure].items():
            means[strategy, measure] = mean
            means[strategy, f"extra_{measure}"] = mean - totals.loc["No screening", measure]
    lifetime = run.programmes().table.filter(regex="(?<!_lower)(?<!_upper)$")
    for strategy, row in lifetime.set_index("strategy").iterrows():
        means |= {(strategy, column): count / 1000 for column, count in row.items()}
    rounds = run.rounds().table.set_index(["strategy", "age"])
    assert rounds.index.is_unique
    for (strategy, age), row in rounds.iterrows():
        means |= {(strategy, (age, column)): count / 1000 for column, count in row.items()}
    return means


def gap_of_share(count, share, people):
    """The normal deviate that has the same tail as a binomial count, however rare."""
    if not -ROUNDING < share < 1 + ROUNDING:
        return math.inf
    share = min(max(share, 0), 1)
    below, above = special.bdtr(count, people, share), special.bdtrc(count - 1, people, share)
    return special.ndtri(min(below, above, 0.5))


def gap_of_mean(amounts, mean, people):
    """In standard errors.

    A sample that is short of a rare, large amount also understates its own error. So the variance
    includes as many more of the largest amount, or of 1, as would close the gap.
    """
    total = sum(amount * count for amount, count in amounts.items())
    squares = sum(amount**2 * count for amount, count in amounts.items())
    gap = total - mean * people
    largest = max([1, *map(abs, amounts)])
    return gap / math.sqrt(squares - total**2 / people + abs(gap) * largest) if gap else 0


def gaps(simulated, means, people):
    """For everything that either side has. What the other leaves out is 0."""
    found = {}
    for key in simulated | means:
        amounts, mean = simulated.get(key, {}), means.get(key, 0)
        _, measure = key
        if isinstance(measure, tuple) or measure.startswith(("false_positives", "deaths.")):
            assert set(amounts) <= {0, 1}
            found[key] = gap_of_share(amounts.get(1, 0), mean, people)
        else:
            found[key] = gap_of_mean(amounts, mean, people)
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_costs_qalys_and_every_column_of_both_tables(seed):
    model = random_programme(seed)
    run = evaluate(Model(**model))
    means = calculated(run, run.deterministic())
    assert not misses(gaps(simulate(model, PEOPLE, seed), means, PEOPLE))


def with_the_treated_invited(share=0, **markov):
    """A clinical diagnosis leads to a true state, from which people can relapse or die of it."""
    model = random_programme(0)
    states = model["markov"]["cancer"]["states"]
    states["treated"]["to"] = {"early": 0.05, "died_of_cancer": 0.05, "treated": "rest"}
    states["early"]["to"] |= {"treated": 0.25, "well": 0.05}
    states["late"]["to"] = {"advanced": 0.2, "died_of_cancer": 0.3, "late": "rest"}
    model["states"]["treated"] = share
    tests = {"Stool": {"cost": 10, "specificity": 0.9}, "Scope": {"cost": 300, "specificity": 1}}
    model["tests"] = {n: own | {"sensitivity": 0.8, "persistence": 0} for n, own in tests.items()}
    pathway = {"rule": "Stool and Scope", "positive": "treat", "negative": "home"}
    tracks = {"routine": {"every": 2, "pathway": pathway}}
    actions = {"treat": {"move": {"early": "treated", "late": "treated"}}, "home": {}}
    model["programmes"]["screening"] = {"markov": "cancer", "tracks": tracks, "actions": actions}
    names = {"No screening": "unscreened", "Screening": "screening"}
    model["strategies"] = {name: {"programme": own} for name, own in names.items()}
    model |= {"pathways": {}, "outcomes": {}}
    model["markov"]["cancer"] |= markov
    return model


@pytest.mark.parametrize("is_diseased", [False, True])
def test_a_diagnosis_into_a_true_state_is_no_overdiagnosis(is_diseased):
    said = with_the_treated_invited(diagnosed=["treated", "advanced"])
    said["settings"]["diseased"] += ["treated"] * is_diseased
    run = evaluate(Model(**(said if is_diseased else with_the_treated_invited())))
    means = calculated(run, run.deterministic())
    assert not misses(gaps(simulate(said, PEOPLE // 2, 0), means, PEOPLE // 2))


def test_a_move_that_may_be_a_diagnosis_or_a_recovery_is_asked_about():
    with pytest.raises(InputError, match=r"to treated may be.*`diagnosed: \[advanced, treated\]`"):
        evaluate(Model(**with_the_treated_invited(0.02)))
    with pytest.raises(InputError, match="diagnosed.*unknown living health state 'dead'"):
        Model(**with_the_treated_invited(diagnosed="dead"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, max(2, MORE)))
def test_rules_cutoffs_dependence_evidence_and_rates(seed, case_studies):
    studies = case_studies / "cutoff" / "simulated_studies.csv"
    evidence = make_evidence(studies=studies, model="cutoffs", method="ml")
    model = random_programme_of_a_marker(seed, evidence)
    run = evaluate(Model(**model))
    draws = run.draws.rename(columns=lambda name: name.removeprefix("review.")).to_dict("records")
    means = calculated(run, run.incremental())
    assert not misses(gaps(simulate(model, PEOPLE, seed, draws), means, PEOPLE))


def entries_within(entry):
    if isinstance(entry, dict):
        yield entry
        for value in entry.values():
            yield from entries_within(value)


def features_of_traits(model):
    traits, stool = model.get("traits", {}), model["tests"]["Stool"]
    yield f"{len(traits)} traits"
    places = {name: model["parameters"][name] for name in ("p_attend", "onset", "care")}
    places["accuracy"] = stool.get("results") or stool["sensitivity"]
    for place, value in places.items():
        if any(entry.get("by") in traits for entry in entries_within(value)):
            yield f"{place} by trait"


def features_of_markov(model):
    markov = model["markov"]["cancer"]
    states = markov["states"]
    yield f"counted at {markov['counting']}"
    yield f"cycles of {markov['cycle_years']}"
    if any("tunnel" in state for state in states.values()):
        yield "tunnel"
    if any({"probability", "cost", "qalys"} <= set(entry) for entry in entries_within(states)):
        yield "toll"
    if set(states["treated"]["to"]) & set(model["states"]):
        yield "return to a true state"
    if "died_of_cancer" in states["late"]["to"]:
        yield "death undiagnosed"


def features_of_rounds(model):
    tests, programme = model["tests"].values(), model["programmes"]["screening"]
    yield f"{sum(test['persistence'] != 0 for test in tests)} persistent"
    for test in tests:
        yield from {"results", "failure"} & set(test)
        if isinstance(test["persistence"], dict):
            yield f"persistence by {test['persistence']['by']}"
    for node in entries_within(model["pathways"]):
        if "chance" in node:
            yield "chance by age" if "age" in str(node["chance"]) else "chance"
    for track in programme["tracks"].values():
        yield from {"every", "from", "to", "ages"} & set(track)
    for action in programme["actions"].values():
        yield f"track {action.get('track', 'kept')}"
        yield from (f"move to {state}" for state in action.get("move", {}).values())


def features_of(model):
    yield from features_of_traits(model)
    yield from features_of_markov(model)
    yield from features_of_rounds(model)
    for strategy in model["strategies"].values():
        yield from {"for", "with"} & set(strategy)
        if "test" in strategy and model["tests"][strategy["test"]]["persistence"] != 0:
            yield "persistent test before the programme"
    if "outcomes" in model:
        yield "end outside the programme"


def test_the_models_have_every_feature():
    found = {feature for seed in range(QUICK) for feature in features_of(random_programme(seed))}
    assert found >= {
        *("1 traits", "2 traits"),
        *("p_attend by trait", "onset by trait", "care by trait", "accuracy by trait"),
        *("counted at start", "counted at end", "counted at trapezoid"),
        *("cycles of 1", "cycles of 0.5", "tunnel", "toll"),
        *("return to a true state", "death undiagnosed"),
        *("1 persistent", "2 persistent", "persistence by state", "results", "failure"),
        *("chance", "chance by age", "every", "from", "to", "ages"),
        *("track routine", "track recall", "track surveillance", "track none", "track kept"),
        *("move to treated", "move to well", "move to dead"),
        *("for", "with", "persistent test before the programme", "end outside the programme"),
    }
