"""Maximum likelihood, and what the data identify."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit, logit

from dxecon.errors import FitError
from dxecon.synthesis.models.latent_class.data import read
from dxecon.synthesis.models.latent_class.identify import identify
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of

SE, SP = [0.9, 0.75, 0.6, 0.8], [0.85, 0.95, 0.9, 0.7]
LIMITS = ["lower", "upper"]


def estimates(fit, quantity):
    return [fit.table.loc[(test, quantity), "estimate"] for test in fit.studies.tests]


def log_likelihood(table, se, sp, prevalence):
    """Of one study, the slow way."""
    total = 0
    for *y, count in table.iloc[:, 1:].to_numpy():
        diseased = np.prod([p if one else 1 - p for one, p in zip(y, se, strict=True)])
        healthy = np.prod([1 - p if one else p for one, p in zip(y, sp, strict=True)])
        total += count and count * np.log(prevalence * diseased + (1 - prevalence) * healthy)
    return total


@pytest.mark.parametrize("name", ["hui_walter", "lca_dentistry", "lca_myocardial", "lca_hivtests"])
def test_agrees_with_the_reference(classes, shared, name):
    known = json.loads((shared / "reference/patterns/latent_class_mle.json").read_text())[name]
    path = shared / f"data/patterns/{name}.csv"
    fit = classes(path, method="ml", draws=10)
    assert estimates(fit, "sensitivity") == approx(known["se"], abs=1e-5)
    assert estimates(fit, "specificity") == approx(known["sp"], abs=1e-5)
    assert list(fit.study_table()["estimate"]) == approx(known["prev"], abs=1e-5)
    assert fit.predictive_checks()["studies"]["deviance"].iloc[-1] == approx(known["G2"], abs=1e-4)
    coefficients = sum(
        stats.multinomial.logpmf(n, n.sum(), np.full(len(n), 1 / len(n))) + n.sum() * np.log(len(n))
        for n in pd.read_csv(path).groupby("study")["count"].apply(np.array)
    )
    height = fit.table.loc[("", "log_likelihood"), "estimate"]
    assert height == approx(known["loglik_no_constant"] + coefficients, abs=1e-4)


def test_two_tests_in_two_populations_recover_the_truth(classes, exact):
    fit = classes(exact(SE[:2], SP[:2], [0.1, 0.6]), method="ml", draws=10)
    assert estimates(fit, "sensitivity") == approx(SE[:2], abs=1e-5)
    assert estimates(fit, "specificity") == approx(SP[:2], abs=1e-5)
    assert fit.table.loc[("", "prevalence[site 2]"), "estimate"] == approx(0.6, abs=1e-5)
    assert fit.table.loc[("A - B", "sensitivity_difference"), "estimate"] == approx(0.15, abs=1e-5)
    assert fit.table.loc[("A / B", "relative_dor"), "estimate"] == approx(51 / 57, rel=1e-4)


def test_labels_do_not_switch_when_most_are_diseased_and_sensitivity_is_low(classes, exact):
    fit = classes(exact([0.3, 0.4, 0.45], [0.95, 0.9, 0.97], [0.8]), method="ml", draws=10)
    assert estimates(fit, "sensitivity") == approx([0.3, 0.4, 0.45], abs=1e-4)


def test_a_covariance_of_either_sign_is_recovered(classes, exact):
    table = exact(SE, SP, [0.3], cov=(0.04, -0.005))
    fit = classes(table, method="ml", dependent="A,B", draws=10)
    found = fit.table["estimate"]
    assert estimates(fit, "sensitivity") == approx(SE, abs=1e-4)
    assert found["A with B", "covariance_diseased"] == approx(0.04, abs=1e-5)
    assert found["A with B", "dependence_diseased"] == approx(0.04 / (0.75 * 0.1), abs=1e-3)
    assert found["A with B", "dependence_healthy"] == approx(-0.005 / (0.15 * 0.05), abs=1e-3)
    assert found["A or B", "sensitivity"] == approx(1 - 0.1 * 0.25 - 0.04, abs=1e-4)
    assert found["A and B", "specificity"] == approx(1 - 0.15 * 0.05 + 0.005, abs=1e-4)


def test_unmodelled_dependence_is_found_and_its_pair_named(classes, exact):
    fit = classes(exact(SE, SP, [0.3], people=20_000, cov=(0.06, 0.03)), method="ml", draws=10)
    assert "fits the patterns poorly" in fit.notes[0]
    # In one population of four tests, the other two can stand in for the pair.
    assert "one for A and B or for C and D helps most" in fit.notes[0]


def test_a_random_effect_is_a_gaussian_copula(classes, exact):
    """The table is built from the bivariate normal distribution function."""
    cov = []
    for r, (a, b) in ((0.6, SE[:2]), (0.3, SP[:2])):
        both = stats.multivariate_normal.cdf(stats.norm.ppf([a, b]), cov=[[1, r], [r, 1]])
        cov.append(both - a * b)
    table = exact(SE, SP, [0.3], cov=cov)
    fit = classes(table, method="ml", dependent="A,B", dependence="random-effect", draws=10)
    strengths = fit.table.loc["A with B", "estimate"][["dependence_diseased", "dependence_healthy"]]
    assert list(strengths) == approx([0.6, 0.3], abs=1e-3)


def test_intervals_are_normal_on_the_logit_scale(classes, exact):
    table = exact(SE[:3], SP[:3], [0.4], people=2_000)
    fit = classes(table, method="ml", draws=4_000)
    point = logit([*estimates(fit, "sensitivity"), *estimates(fit, "specificity")])
    point = np.r_[point, logit(fit.table.loc[("", "prevalence"), "estimate"])]

    def height(x):
        return log_likelihood(table, expit(x[:3]), expit(x[3:6]), expit(x[6]))

    steps = 1e-3 * np.eye(7)
    hessian = [
        [
            sum(i * j * height(point + i * a + j * b) for i, j in product((1, -1), repeat=2))
            for b in steps
        ]
        for a in steps
    ]
    error = np.sqrt(np.linalg.inv(-np.array(hessian) / 4e-6)[0, 0])
    expected = expit(point[0] + 1.959964 * error * np.array([-1, 1]))
    assert list(fit.table.loc[("A", "sensitivity"), LIMITS]) == approx(expected, abs=1e-4)
    assert logit(fit.draws["A.sensitivity"]).std() == approx(error, rel=0.1)


def test_an_estimate_of_one_has_a_profile_interval(classes, exact):
    table = exact([1, 0.75, 0.6], SP[:3], [0.4], people=500)
    table.loc[4, "count"] = 0  # nobody is negative on A alone
    fit = classes(table, method="ml", draws=500)
    estimate, lower, upper = fit.table.loc[("A", "sensitivity"), ["estimate", *LIMITS]]
    assert (estimate, upper) == (1, 1)
    assert "boundary for A.sensitivity" in fit.notes[-1]

    def best(first):
        def depth(x):
            return -log_likelihood(table, [first, *expit(x[:2])], expit(x[2:5]), expit(x[5]))

        return -optimize.minimize(depth, [1, 0.5, 2, 3, 2, 0]).fun

    assert best(1) - best(lower) == approx(stats.chi2.ppf(0.95, 1) / 2, abs=2e-3)
    assert fit.draws["A.sensitivity"].between(0.8, 1).all()


def test_a_reference_with_unverified_people_gives_begg_and_greenes(classes):
    table = pd.DataFrame(
        {"scan": [1, 1, 0, 0, 1, 0], "truth": [1, 0, 1, 0, None, None]}
        | {"count": [80, 20, 5, 45, 25, 350]}
    )
    fit = classes(table, method="ml", reference="truth", draws=10)
    se = 125 * 0.8 / (125 * 0.8 + 400 * 0.1)
    assert estimates(fit, "sensitivity") == approx([se, 1])
    error = np.sqrt(1 / 125 + 1 / 400 + 0.2 / 80 + 0.9 / 5)
    limits = expit(logit(se) + 1.959964 * error * np.array([-1, 1]))
    assert list(fit.table.loc[("scan", "sensitivity"), LIMITS]) == approx(limits, abs=1e-5)
    patterns = fit.predictive_checks()["patterns"]
    assert list(patterns["expected"]) == approx(list(patterns["observed"]), abs=1e-3)


def test_fixed_values_and_a_shared_accuracy_identify_two_tests(classes, exact):
    table = exact([0.8, 0.8], [0.9, 0.9], [0.3])
    fit = classes(table, method="ml", same_accuracy="A,B", fix={"B.specificity": 0.9}, draws=10)
    assert estimates(fit, "sensitivity") == approx([0.8, 0.8], abs=1e-5)
    assert "Fixed: A.specificity at 0.9" in repr(fit)


@pytest.mark.parametrize(
    ("tests", "populations", "dependent", "short"),
    [
        (3, 1, [], 0),
        (2, 2, [], 0),
        (4, 1, "A,B", 0),
        (2, 1, [], 2),
        (3, 1, "A,B", 2),
        (2, 8, "A,B", 2),
    ],
)
def test_the_rank_is_the_known_one(exact, tests, populations, dependent, short):
    """Counting degrees of freedom is not enough: the last has 24 of them for 14 parameters."""
    options = LatentClassOptions(dependent=dependent, form="common")
    data = read(exact(SE[:tests], SP[:tests], np.linspace(0.1, 0.6, populations)), options)
    found = identify(design_of(data.tests, options), data.cells)
    assert found.parameters == 2 * tests + populations + 2 * bool(dependent)
    assert found.parameters - found.rank == short


def test_a_model_that_is_not_identified_has_no_estimate(classes, exact):
    with pytest.raises(FitError, match="5 parameters, but the data can identify only 3.*`bayes`"):
        classes(exact(SE[:2], SP[:2], [0.3]), method="ml")


def test_populations_of_one_prevalence_identify_nothing(classes, exact):
    with pytest.raises(FitError, match="flat at its maximum.*one prevalence"):
        classes(exact(SE[:2], SP[:2], [0.3, 0.3], people=1_000), method="ml")


def test_two_equal_maxima_fail_the_fit(classes, two_conditions):
    with pytest.raises(FitError, match="second maximum"):
        classes(two_conditions, method="ml", draws=10)


def test_a_test_that_is_coded_backwards_is_named(classes, exact):
    fit = classes(exact([0.9, 0.8, 0.2], [0.9, 0.9, 0.3], [0.3]), method="ml", draws=10)
    assert fit.notes[-1].startswith("C does worse than chance")
