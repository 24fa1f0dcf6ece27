"""Tests in combination: Ikeda et al. (2011), Tables 2 and 3, and closed forms."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

from dxecon import DxeconWarning, InputError, Model, evaluate
from dxecon.decision import combine_tests, pattern_probabilities, repeated_screen, simulate_results
from dxecon.decision.testing.roc import logistic_score
from dxecon.psa.results.combined_roc import combined_roc

IKEDA = {"sensitivity": 0.6, "specificity": 0.6}


@pytest.fixture(scope="module")
def table_3():
    found = combine_tests(**IKEDA, tests=range(3, 8), correlation=[0, 0.3, -0.3], pairs=[(1, 2)])
    return found.table.set_index(["correlation", "tests"])


def table_2():
    """The paper's text correlates tests 1 and 2, but its table is that of tests 3 and 4."""
    matrix = np.eye(4)
    matrix[2, 3] = matrix[3, 2] = -0.3
    table = pattern_probabilities(**IKEDA, tests=4, correlation=matrix)
    return 1000 * table.sort_values(["T4", "T3", "T2", "T1"])[["diseased", "healthy"]]


def test_ikeda_table_2():
    printed = [14, 21, 21, 32, 50, 75, 75, 112, 50, 75, 75, 112, 46, 69, 69, 104]
    assert table_2().round().to_numpy().T.tolist() == [printed, printed[::-1]]


def test_ikeda_table_3(table_3):
    assert table_3.loc[0]["c_logistic"][[3, 4]].tolist() == approx([0.683, 0.710], abs=5e-4)
    # The other printed cells carry the error of counts rounded to whole people, or more. These are
    # the values of an independent exact calculation.
    exact = [
        *(0.6826, 0.7102, 0.7334, 0.7535, 0.7712),
        *(0.6746, 0.7042, 0.7286, 0.7494, 0.7675),
        *(0.7064, 0.7326, 0.7537, 0.7718, 0.7877),
    ]
    assert table_3["c_likelihood_ratio"].tolist() == approx(exact, abs=5e-5)


def test_ikeda_against_the_exact_reference(table_3, shared):
    exact = json.loads((shared / "reference/patterns/exact_fit_bahadur.json").read_text())
    for row in exact["ikeda_table3"]:
        found = table_3.loc[row["r"], row["N"]].tolist()
        assert found == approx([row["lr_optimal"], row["logistic"]], abs=1e-9)
    cells = exact["ikeda_table2"]["pair34"]
    assert approx(np.array([cells["pos"], cells["neg"]])) == table_2().to_numpy().T


def test_both_rules_against_every_pair_of_people():
    given = {"sensitivity": [0.9, 0.6, 0.55], "specificity": [0.6, 0.7, 0.8], "correlation": 0.22}
    table = pattern_probabilities(**given)
    x, ill, well = table.iloc[:, :3].to_numpy(), *table[["diseased", "healthy"]].to_numpy().T

    def loss(b):
        score = b[0] + x @ b[1:]
        return -0.2 * ill @ special.log_expit(score) - 0.8 * well @ special.log_expit(-score)

    scores = ill / well, x @ optimize.minimize(loss, np.zeros(4), tol=1e-9).x[1:]
    expected = [ill @ (1 + np.sign(s[:, None] - s)) / 2 @ well for s in scores]
    found = combine_tests(**given, tests=3, prevalence=0.2).table.iloc[0, 2:].tolist()
    assert found == approx(expected, abs=1e-12)
    assert found[0] > found[1]


def test_a_conclusive_result_does_not_upset_the_logistic_fit():
    table = combine_tests(sensitivity=[0.5, 0.8], specificity=[1, 0.7]).table
    assert table["c_logistic"].tolist() == approx([0.75, 0.5 + 0.5 * 0.75])


def test_a_negative_cell_is_refused_or_left_blank():
    fits = {"sensitivity": 0.9, "specificity": 0.9, "correlation": 2 / 3}
    with pytest.raises(InputError, match=r"negative probability \(-0.021"):
        pattern_probabilities(**fits, tests=3)
    found = combine_tests(**fits, tests=[2, 3])
    assert found.table["c_logistic"].isna().tolist() == [False, True]
    assert "0.5294" in found.notes[0]


def test_simulated_results_have_the_accuracy_and_correlation_asked_for():
    phi = {"diseased": 0.4, "healthy": -0.1}
    given = {"sensitivity": [0.8, 0.7], "specificity": 0.75, "correlation": phi}
    people = simulate_results(people=200_000, prevalence=0.3, **given)
    groups, error = people.groupby("diseased"), 4 / np.sqrt(60_000)  # 4 standard errors of phi
    assert people["diseased"].mean() == approx(0.3, abs=error / 4)
    assert groups.mean().to_numpy().ravel() == approx([0.25, 0.25, 0.8, 0.7], abs=error / 2)
    assert groups["T1"].corr(people["T2"]).tolist() == approx([-0.1, 0.4], abs=error)
    assert people.equals(simulate_results(people=200_000, prevalence=0.3, **given))


@pytest.mark.parametrize("phi", [0, 0.1])
def test_a_repeated_screen_against_scipy(phi):
    def count(n, p):
        size = phi and 1 / phi - 1
        return stats.betabinom(n, p * size, (1 - p) * size) if phi else stats.binom(n, p)

    rows = []
    for n in range(1, 13):
        k = np.arange(1, n + 1)
        rows += zip([n] * n, k, count(n, 0.8).cdf(k - 1), count(n, 0.1).sf(k - 1), strict=True)
    expected = np.array([row for row in rows if row[2] <= 0.03 and row[3] <= 0.05])
    limits = {"max_fnf": 0.03, "max_fpf": 0.05, "max_rounds": 12}
    found = repeated_screen(sensitivity=0.8, specificity=0.9, correlation=phi, **limits)
    assert len(found) and found.to_numpy() == approx(expected)


def test_repeating_an_identical_result_never_helps():
    with pytest.warns(DxeconWarning, match="No screen"):
        found = repeated_screen(
            sensitivity=0.8, specificity=0.9, correlation=1, max_fnf=0.1, max_fpf=0.1
        )
    assert found.empty


def test_a_model_of_ikeda_tests_adds_the_correlated_one_last():
    model = Model(
        prevalence=0.5,
        tests={"A": IKEDA, "B": IKEDA, "C": IKEDA, "Again": {"repeat_of": "A"}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0.3}},
        strategies={"One": "A"},
        outcomes={state: {"treat": {}, "discharge": {}} for state in ("diseased", "healthy")},
    )
    result = combined_roc(model.structure, evaluate(model, draws=1).evaluation.scope)
    assert result.table["added"].tolist() == ["A", "C", "B"]
    assert result.table.iloc[-1, 2:].tolist() == approx([0.6746, 0.6746, 0.6826], abs=5e-5)
    assert "Not added: Again" in result.notes[0]


def test_the_logistic_score_of_independent_tests_is_their_log_odds():
    """The middle result says nothing, so its score is right from the start."""
    diseased, healthy = np.array([0.6, 0.3, 0.1]), np.array([0.1, 0.3, 0.6])
    tables = np.outer(diseased, diseased), np.outer(healthy, healthy)
    assert logistic_score(*tables, 0.5) == approx(np.log(tables[0] / tables[1]), abs=1e-9)
