"""The best cut-offs in a cohort, against trying every choice and against binormal truth."""

import itertools
import os

import binormal_cohorts as binormal
import numpy as np
import pytest
from binormal_cohorts import GAIN, OUTCOMES, TESTS, TREATMENT, cohort, model_of, net_benefit
from pytest import approx
from ruamel.yaml import YAML

from dxecon import evaluate, plot
from dxecon.psa import search

COHORTS = int(os.environ.get("DXECON_COHORTS", "0"))
PEOPLE = cohort(600, 900, seed=5).round({"a": 0, "b": 0})
ILL = (PEOPLE["ill"] == "yes").to_numpy()
A, B = PEOPLE["a"].to_numpy(), PEOPLE["b"].to_numpy()
HALVES = np.arange(-2.5, 4)


def counted(treated, tested_twice):
    shares = (np.array([who[ILL].mean(), who[~ILL].mean()]) for who in (treated, tested_twice))
    return net_benefit(*shares)


def adaptive(low, high, *seconds):
    return counted(np.take(seconds, np.searchsorted([low, high], A)) < B, A == A)


RULES = {
    ("Alone", False): (1, lambda a: counted(a < A, A != A)),
    ("Either", False): (2, lambda a, b: counted((a < A) | (b < B), a >= A)),
    ("Grey", False): (
        3,
        lambda low, high, b: counted((high < A) | ((low < A) & (b < B)), (low < A) & (high >= A)),
    ),
    ("Always", True): (5, adaptive),
}


@pytest.fixture(scope="module")
def run():
    return evaluate(model_of(PEOPLE, "Alone", "Either", "Grey", "Always"))


@pytest.mark.parametrize("rule", RULES)
def test_no_choice_of_cutoffs_is_better(run, rule):
    count, benefit = RULES[rule]
    chosen = run.best_cutoffs().details["cutoffs"].groupby(["strategy", "adaptive"]).get_group(rule)
    every = itertools.product(HALVES if count < 5 else HALVES[2:-1], repeat=count)
    best = max(benefit(*points) for points in every if count < 3 or points[0] <= points[1])
    assert benefit(*chosen["cutoff"]) >= best - 1e-9


def test_the_chosen_cutoffs_give_that_net_benefit_when_typed_into_the_model(run):
    best = run.best_cutoffs()
    row = best.table.set_index("strategy").loc["Grey"]
    chosen = best.details["cutoffs"].query("strategy == 'Grey'").set_index("name")["cutoff"]
    again = evaluate(run.model.replace(chosen.to_dict())).net_benefit().table.set_index("strategy")
    assert row["nmb"] == approx(again.loc["Grey", "nmb"])
    assert row["corrected_nmb"] == approx(row["nmb"] - row["optimism"])
    labels = [label.get_text() for label in plot(best).get_yticklabels()]
    assert "Always (adaptive)" in labels


def test_a_cutoff_that_makes_no_difference_stays_as_written(run):
    chosen = run.best_cutoffs().details["cutoffs"].query("strategy == 'Always' and not adaptive")
    assert list(chosen["cutoff"][:2]) == [0, 2]


@pytest.mark.slow
def test_single_and_paired_points_agree_with_it():
    run = evaluate(model_of(PEOPLE, "Alone", "Either"))
    best = run.best_cutoffs().table.set_index("strategy")[["nmb", "optimism"]]
    single = run.operating_points().table.query("strategy == 'Alone' and prevalence == 0.25")
    for name, table in (("Alone", single), ("Either", run.paired_points().table)):
        assert table[["nmb", "optimism"]].iloc[0].tolist() == approx(best.loc[name].tolist())


@pytest.mark.slow
def test_it_is_expected_net_benefit_and_not_that_at_the_means():
    """The gain is exp(x) / 20 for a normal x of SD 1.5, whose mean is three times that at x = 0."""

    def chosen(gain, **sections):
        outcomes = OUTCOMES | {
            "diseased": {"treat": {"cost": TREATMENT, "qalys": gain}, "discharge": {}}
        }
        run = evaluate(model_of(PEOPLE, "Alone", draws=4000, outcomes=outcomes, **sections))
        return run.best_cutoffs().details["cutoffs"]["cutoff"].item()

    skewed = chosen("exp(x) / 15", parameters={"x": "normal(mean=0, se=1.5)"})
    assert skewed == chosen(np.exp(1.125) / 15) < chosen(1 / 15)
    assert np.exp(1.125) / 15 == approx(GAIN, abs=0.01)


def test_a_cost_that_reads_the_cutoff_is_followed():
    tests = {"A": TESTS["A"] | {"cost": "400 * abs(A.cutoff - 2.5)"}}
    best = evaluate(model_of(PEOPLE, "Alone", tests=tests)).best_cutoffs()
    expected = max(HALVES, key=lambda a: counted(a < A, A != A) - 400 * abs(a - 2.5))
    assert best.details["cutoffs"]["cutoff"].item() == expected


def test_one_member_stands_for_a_family():
    strategies = {"At {c}": {"for": {"c": [-1, 1, 3]}, "with": {"A.cutoff": "c"}, "rule": "A"}}
    best = evaluate(model_of(PEOPLE, strategies=strategies)).best_cutoffs()
    assert list(best.table["strategy"]) == ["At 1"]
    assert "stands also for" in best.notes[0]


@pytest.mark.slow
def test_the_search_is_no_worse_and_its_pathway_can_be_pasted():
    model = model_of(PEOPLE, "Grey", "Always")
    found = search(model).table.iloc[0]
    assert found["nmb"] >= evaluate(model).best_cutoffs().table["nmb"].max() - 1e-9
    assert 0 < found["optimism"] == approx(found["nmb"] - found["corrected_nmb"])
    pasted = model_of(PEOPLE, strategies={"Found": YAML(typ="safe").load(found["pathway"])})
    assert evaluate(pasted).net_benefit().table["nmb"].item() == approx(found["nmb"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The AUC of a")
def test_the_search_says_when_it_turns_a_marker_round():
    found = search(model_of(PEOPLE.assign(a=-PEOPLE["a"]), "Alone", draws=20))
    assert "positive: discharge, negative: treat" in found.table["pathway"][0]
    assert any("points less to disease" in note for note in found.notes)


def best_pair(diseased, seed):
    """Its distance from the true best, its true net benefit, and the two that are reported."""
    best = evaluate(model_of(cohort(diseased, 3 * diseased, seed), "Either")).best_cutoffs()
    points, row = best.details["cutoffs"]["cutoff"].to_numpy(), best.table.iloc[0]
    distance = np.abs(points - binormal.true_best_pair()[0]).mean()
    return distance, binormal.true_benefit_of_either(*points), row["nmb"], row["corrected_nmb"]


@pytest.mark.slow
def test_the_best_pair_approaches_the_closed_form_and_the_correction_removes_most_bias():
    most, found = binormal.true_best_pair()[1], {}
    for diseased, cohorts in (
        (30, max(COHORTS, 8)),
        (300, COHORTS // 4),
        (3000, COHORTS // 8),
        (30_000, max(COHORTS // 40, 1)),
    ):
        if cohorts:
            distance, true, apparent, corrected = np.array(
                [best_pair(diseased, seed) for seed in range(cohorts)]
            ).T
            found[diseased] = own = [
                x.mean() for x in (distance, most - true, apparent - true, corrected - true)
            ]
            print(diseased, cohorts, np.round(own, 3), (corrected - true).std() / np.sqrt(cohorts))
    # Errors fall as the cube root of the size, and losses as the square of that.
    assert found[30_000][0] < found[30][0] / 3
    assert found[30_000][1] < 0.005 * most < found[30][1]
    assert abs(found[30][3]) < found[30][2] - 20
