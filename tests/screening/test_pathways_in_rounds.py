"""A round's pathway is any pathway. Two rounds have closed forms, which hold in every draw."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import linalg, special
from test_paired_persistence import both_below
from test_programmes import PREVALENCE, two_rounds

from dxecon import InputError, evaluate
from dxecon.psa import Explorer
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

RHO, DRAWS = 0.6, 6
both_positive = np.vectorize(both_below)
CURVE = {"logit_sensitivity": 1, "logit_specificity": 2, "sd_sensitivity": 0.6, "sd_specificity": 1}
CURVE |= {"se_logit_sensitivity": 0.3, "se_logit_specificity": 0.2, "covariance": -0.02}
ACTIONS = {"treat": {"move": {"diseased": "cured"}}, "discharge": {}}


def on_two_tracks(first, second):
    """Everyone who is not treated at 60 goes to the second track, for the round at 62."""
    tracks = {"first": {"pathway": first, "ages": [60]}, "second": {"pathway": second, "every": 2}}
    actions = ACTIONS | {"discharge": {"track": "second"}}
    actions["treat"] = ACTIONS["treat"] | {"track": "second"}
    offer = {"markov": "course", "tracks": tracks, "actions": actions}
    return {"programmes": {"nothing": {"markov": "course"}, "offer": offer}}


def assert_two_rounds(run, first, second, both, tests=None):
    """Each is the chance of a referral, if diseased and if healthy. A test costs 10."""
    early, late = PREVALENCE * first[0], PREVALENCE * (second[0] - both[0])
    assert run.draws["qalys.Screen"].to_numpy() == approx(
        4 - 2 * PREVALENCE + 2 * early + late, rel=1e-6
    )
    assert run.draws["cost.Screen"].to_numpy() == approx(
        10 * (2 - early if tests is None else tests), rel=1e-6
    )
    if tests is None:
        false = np.mean((1 - PREVALENCE) * (first[1] + second[1] - both[1]))
        counted = run.programmes().table.set_index("strategy").loc["Screen", "false_positives"]
        assert counted == approx(1000 * false, rel=1e-6)


@pytest.fixture(scope="module")
def sources(case_studies):
    studies = case_studies / "cutoff" / "simulated_studies.csv"
    return {
        "cutoff": make_evidence(studies=studies, model="cutoffs", method="ml"),
        "fpf": make_evidence(summary=CURVE),
    }


def positive_at(key, point, draws):
    """In each draw, if diseased and if healthy, by the equations of the two models."""
    if key == "fpf":
        se, sp = (special.logit(draws[f"review.{side}ty"]) for side in ("sensitivi", "specifici"))
        found = special.expit(se + 0.6 * (special.logit(point) + sp)), np.full(len(draws), point)
        return np.array(found)
    location, log_scale = (
        draws[[f"review.mean_{name}_diseased", f"review.mean_{name}_healthy"]].to_numpy().T
        for name in ("location", "log_scale")
    )
    return special.expit((location - np.log(point)) / np.exp(log_scale))


def ways_to_change(key, first, second):
    """Each way to have one operating point at 60 and another at 62."""
    test = {"evidence": "review", key: first, "persistence": RHO, "cost": 10}
    by_age, name = f"ifelse(age < 61, {first}, {second})", f"Stool.{key}"
    table = {"file": pd.DataFrame({"age": [60, 62], "at": [first, second]}), "key": "age"}
    strategies = {"None": {"programme": "nothing"}}
    strategies["Screen"] = {"programme": "offer", "with": {name: by_age}}
    as_written = {"tests": {"Stool": test}}
    return {
        "by age": {"tests": {"Stool": test | {key: by_age}}},
        "by a lookup": {
            "tests": {"Stool": test | {key: "point(age)"}},
            "lookups": {"point": table | {"value": "at"}},
        },
        "by age in a strategy": as_written | {"strategies": strategies},
        "by age in the round": as_written
        | {"track": {"pathway": {"with": {name: by_age}, "rule": "Stool"}, "every": 2}},
        "by track": as_written | on_two_tracks("Stool", {"with": {name: second}, "rule": "Stool"}),
        "as two tests": {"tests": {"Stool": test, "Other": test | {key: second}}}
        | on_two_tracks("Stool", "Other"),
        "as a repeat": {"tests": {"Stool": test, "Other": {"repeat_of": "Stool", key: second}}}
        | on_two_tracks("Stool", "Other"),
    }


@pytest.mark.parametrize("way", ways_to_change("fpf", 0, 0))
@pytest.mark.parametrize(("key", "points"), [("cutoff", (40, 20)), ("fpf", (0.05, 0.2))])
def test_an_operating_point_that_differs_between_rounds(sources, key, points, way):
    model = two_rounds(evidence={"review": sources[key]}, **ways_to_change(key, *points)[way])
    run = evaluate(model, draws=DRAWS)
    first, second = (positive_at(key, point, run.draws) for point in points)
    assert_two_rounds(run, first, second, both_positive(first, second, RHO))


def test_a_cutoff_is_called_extrapolated_only_at_the_age_of_a_round(sources):
    test = {"evidence": "review", "cutoff": "ifelse(age == 60, 25, 10 * age)", "persistence": 0}
    model = two_rounds(tests={"Stool": test}, evidence={"review": sources["cutoff"]})
    notes = [note for note in evaluate(model, draws=DRAWS).notes if "extrapolated" in note]
    assert [note.partition(" is ")[0] for note in notes] == ["Stool at cutoff 620"]


def test_analyses_of_a_test_whose_point_differs_by_age(sources):
    test = {"evidence": "review", "fpf": "ifelse(age < 61, 0.05, 0.2)", "persistence": RHO}
    strategies = {"None": {"programme": "nothing"}, "Screen": {"programme": "offer"}}
    strategies["Level"] = {"programme": "offer", "with": {"Stool.fpf": 0.1}}
    evidence = {"review": make_evidence(summary=CURVE | {"fpf_range": [0.1, 0.2]})}
    model = two_rounds(tests={"Stool": test}, evidence=evidence, strategies=strategies)
    run = evaluate(model, draws=DRAWS)
    points = run.operating_points([PREVALENCE])
    # A false positive does no harm here, so the laxest point is best.
    assert points.table.groupby("strategy")["point"].mean().to_dict() == {"Level": approx(0.2)}
    assert any("in Screen. It is read at several points" in note for note in points.notes)
    with pytest.raises(InputError, match="Stool vary with age"):
        run.together()
    with pytest.raises(InputError, match="needs one sensitivity"):
        run.required_accuracy("Stool")
    run = evaluate(two_rounds(tests={"Stool": test}, evidence=evidence), draws=DRAWS)
    assert list(Explorer(run).points()["specificity"]) == approx([0.95, 0.8])
    assert "Stool as at age 60 in Screen" in run.evsi("Stool", sizes=[50]).notes[0]


def test_ignoring_correlation_shuffles_a_specificity_that_differs_by_age(sources):
    test = {"evidence": "review", "cutoff": "ifelse(age < 61, 40, 20)", "persistence": 0}
    actions = ACTIONS | {
        "treat": ACTIONS["treat"] | {"cost": {"by": "state", "healthy": 1, "diseased": 0}}
    }
    evidence = {"review": sources["cutoff"]}
    run = evaluate(two_rounds(actions=actions, tests={"Stool": test}, evidence=evidence))
    cost = (1 - PREVALENCE) * sum(positive_at("cutoff", at, run.draws)[1] for at in (40, 20))
    shuffled = run.without_correlation().draws["cost.Screen"].to_numpy()
    assert np.sort(shuffled) == approx(np.sort(cost)) and shuffled != approx(cost)


def test_a_persistence_cannot_change_with_age():
    with pytest.raises(InputError, match="holds for life, so cannot read age"):
        two_rounds({"persistence": "age / 100"})


def test_a_repeat_on_the_way_in_tells_of_later_rounds():
    tests = {"Stool": {"sensitivity": 0.7, "specificity": 0.9, "persistence": RHO}}
    tests["Before"] = {"repeat_of": "Stool"}
    first = {"test": "Before", "positive": {"programme": "nothing"}}
    strategies = {"None": {"programme": "nothing"}}
    strategies["Screen"] = first | {"negative": {"programme": "offer"}}
    track = {"pathway": "Stool", "ages": [60]}
    run = evaluate(two_rounds(track=track, tests=tests, strategies=strategies), draws=2)
    found = PREVALENCE * (0.7 - both_below(0.7, 0.7, RHO))
    assert run.draws["qalys.Screen"][0] == approx(4 - 2 * PREVALENCE + 2 * found, rel=1e-6)


def test_a_test_and_its_repeat_in_different_rounds_need_a_persistence():
    tests = {"Stool": {"sensitivity": 0.7, "specificity": 0.9}, "Other": {"repeat_of": "Stool"}}
    with pytest.raises(InputError, match="needs `persistence`"):
        evaluate(two_rounds(tests=tests, **on_two_tracks("Stool", "Other")), draws=2)


@pytest.mark.parametrize("form", ["two tests", "three results"])
def test_a_result_between_two_cutoffs_is_recalled(sources, form):
    """Over 40 is treated. Between 20 and 40 is tested again at 62, and the rest leave."""
    test = {"evidence": "review", "persistence": RHO, "cost": 10}
    if form == "two tests":
        tests = {"Low": test | {"cutoff": 20}, "High": test | {"cutoff": 40, "cost": 0}}
        high = {"test": "High", "positive": "treat", "negative": "recall"}
        pathway = {"test": "Low", "positive": high, "negative": "leave"}
    else:
        tests = {"Stool": test | {"cutoffs": {"low": 20, "high": 40}}}
        pathway = {"test": "Stool", "above": "treat", "between": "recall", "below": "leave"}
    actions = {"treat": ACTIONS["treat"] | {"track": "none"}, "leave": {"track": "none"}}
    model = two_rounds(
        track={"pathway": pathway, "every": 2},
        actions=actions | {"recall": {}},
        tests=tests,
        evidence={"review": sources["cutoff"]},
    )
    run = evaluate(model, draws=DRAWS)
    low, high = (positive_at("cutoff", point, run.draws) for point in (20, 40))
    later = both_positive(low, high, RHO) - both_positive(high, high, RHO)
    recalled = np.array([PREVALENCE, 1 - PREVALENCE]) @ (low - high)
    assert_two_rounds(run, high, later, 0 * later, tests=1 + recalled)


@pytest.mark.parametrize("parallel", [False, True])
def test_either_of_two_tests_that_both_persist(parallel):
    a, b = np.array([0.7, 0.1]), np.array([0.5, 0.2])
    tests = {
        name: {"sensitivity": own[0], "specificity": 1 - own[1], "persistence": rho, "cost": 10}
        for name, own, rho in (("A", a, RHO), ("B", b, 0.3))
    }
    track = {"pathway": {"rule": "A or B", "parallel": parallel}, "every": 2}
    run = evaluate(two_rounds(track=track, tests=tests), draws=2)
    once = (1 - a) * (1 - b)
    a_twice = both_positive(1 - a, 1 - a, RHO)
    twice = a_twice * both_positive(1 - b, 1 - b, 0.3)
    # The diseased have a second round only after two negatives, and the healthy always.
    first_tests = np.array([1 + once[0], 2])
    second_tests = first_tests if parallel else 1 - a + [a_twice[0] * (1 - b[0]), 1 - a[1]]
    done = np.array([PREVALENCE, 1 - PREVALENCE]) @ (first_tests + second_tests)
    assert_two_rounds(run, 1 - once, 1 - once, 1 - 2 * once + twice, tests=done)


@pytest.mark.parametrize(
    ("joined", "both"),
    [
        ({"latent_correlation": 0.5}, both_below(0.7, 0.5, 0.5)),
        ({"correlation": 0.3}, 0.35 + 0.3 * np.sqrt(0.7 * 0.3 * 0.5 * 0.5)),
        ({"share_of_max": "ifelse(age < 70, 0.4, 0)"}, 0.35 + 0.4 * (0.5 - 0.35)),
    ],
)
def test_tests_that_depend_on_each_other_within_a_round(joined, both):
    test = {"specificity": 0.9, "persistence": 0, "cost": 10}
    tests = {"A": test | {"sensitivity": 0.7}, "B": test | {"sensitivity": 0.5}}
    sections = {"dependence": {"pair": {"tests": ["A", "B"]} | joined}}
    sections["track"] = {"pathway": "A and B", "every": 2}
    done = PREVALENCE * 1.7 * (2 - both) + (1 - PREVALENCE) * 1.1 * 2
    run = evaluate(two_rounds(tests=tests, **sections), draws=2)
    assert_two_rounds(run, [both], [both], [both**2], tests=done)
    with pytest.raises(InputError, match="A is joined to B by `dependence`"):
        evaluate(two_rounds(tests=tests | {"A": tests["A"] | {"persistence": RHO}}, **sections))


@pytest.mark.parametrize("target", ["mean", "predictive"])
def test_accuracy_from_a_synthesis_is_the_same_in_both_rounds_of_a_draw(case_studies, target):
    studies = case_studies / "starter" / "studies.csv"
    evidence = {"review": make_evidence(studies=studies, method="ml", target=target)}
    test = {"evidence": "review", "persistence": RHO, "cost": 10}
    run = evaluate(two_rounds(tests={"Stool": test}, evidence=evidence), draws=DRAWS)
    positive = np.array([run.draws["review.sensitivity"], 1 - run.draws["review.specificity"]])
    assert_two_rounds(run, positive, positive, both_positive(positive, positive, RHO))


def test_rates_in_continuous_time():
    """With no persistence the cohort is a matrix exponential between rounds."""
    onset, death, discount = 0.15, 0.4, np.log(1.1)
    states = {
        "healthy": {"utility": 1, "to": {"diseased": {"rate": onset}, "healthy": "rest"}},
        "diseased": {
            "utility": 0.5,
            "to": {"dead": {"rate": death, "cost": 100}, "diseased": "rest"},
        },
    }
    settings = {"draws": 2, "discount": {"costs": 0.1, "qalys": 0.1}}
    run = evaluate(two_rounds(states=states, settings=settings))
    # Discounted people who are healthy, diseased and cured, and then their cost and QALYs so far.
    rates = np.zeros((5, 5))
    rates[:3] = [[-onset, onset, 0, 0, 1], [0, -death, 0, 100 * death, 0.5], [0, 0, 0, 0, 1]]
    rates[:3, :3] -= discount * np.eye(3)
    a_round = np.eye(5)
    a_round[:2] = [[1, 0, 0, 10, 0], [0, 0.3, 0.7, 10, 0]]
    start = np.array([1 - PREVALENCE, PREVALENCE, 0, 0, 0])
    end = start @ np.linalg.matrix_power(a_round @ linalg.expm(2 * rates), 2)
    assert run.draws.loc[0, ["cost.Screen", "qalys.Screen"]].to_numpy() == approx(end[3:])
