"""Four effects, covariates and restricted covariances, against plain calculations."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit

from dxecon.synthesis import synthesize
from dxecon.synthesis.engines.design import CovarianceStructure, Design
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.quadrature import likelihood
from dxecon.synthesis.engines.quadrature.information import derivatives
from dxecon.synthesis.engines.quadrature.likelihood import Counts

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

EFFECTS = ["A.sensitivity", "A.specificity", "B.sensitivity", "B.specificity"]
LOWER = np.tril_indices(4)
CYCLE = ["A.sensitivity~B.specificity", "b.sensitivity ~ a.specificity"]
SPREAD = np.array([[4, -1, 2, -1], [-1, 5, 0, 2], [2, 0, 7, -3], [-1, 2, -3, 6]]) / 10


def two_tests(correct, total, **columns):
    """A table from (cell, study) arrays, without the rows of nobody."""
    rows = [
        pd.DataFrame(
            {"test": test, "tp": correct[at], "fn": total[at] - correct[at], **columns}
            | {"tn": correct[at + 1], "fp": total[at + 1] - correct[at + 1]}
        )[total[at] + total[at + 1] > 0]
        for at, test in ((0, "A"), (2, "B"))
    ]
    return pd.concat(rows).rename_axis("study").reset_index()


def huge(size=9, **columns):
    """Studies so large that their logits are known: the model is then a multivariate normal."""
    logits = np.random.default_rng(4).multivariate_normal([1, 2, 1.5, 1], SPREAD, size)
    correct = np.round(1e7 * expit(logits.T))
    return logits, two_tests(correct, np.full_like(correct, 1e7), **columns)


def covariance_of(fit):
    estimate, matrix = fit.table["estimate"], np.eye(4)
    sds = [estimate[effect[0], f"sd_{effect[2:]}"] for effect in EFFECTS]
    matrix[1, 0], matrix[3, 2] = estimate["A", "correlation"], estimate["B", "correlation"]
    for i, j in itertools.product((2, 3), (0, 1)):
        matrix[i, j] = estimate.get(("A ~ B", f"correlation_{EFFECTS[j][2:]}_{EFFECTS[i][2:]}"), 0)
    return np.outer(sds, sds) * (matrix + np.tril(matrix, -1).T)


@pytest.fixture(scope="module")
def sparse():
    """Two rows for each effect, a covariate, zero cells, and a study of each test alone."""
    rng = np.random.default_rng(1)
    total = rng.integers(0, 7, (8, 1, 4))
    total[[0, 1, 4, 5], :, 0] = total[[2, 3, 6, 7], :, 1] = 0
    fixed = np.hstack([np.tile(np.eye(4)[..., None], (2, 1, 4)), rng.normal(size=(8, 1, 4))])
    design = Design(fixed, CovarianceStructure.unstructured(4), tuple("abcdefghijklmno"), ())
    counts = Counts(rng.binomial(total, 0.75).astype(float), total.astype(float), design)
    return counts, np.array([1, 2, 0.5, 1, -0.3, *(0.6 * np.linalg.cholesky(SPREAD)[LOWER])])


def test_likelihood_matches_a_plain_grid(sparse):
    counts, row = sparse
    factor, (points, weights) = np.zeros((4, 4)), np.polynomial.hermite_e.hermegauss(15)
    factor[LOWER] = row[5:]
    u = np.array(list(itertools.product(points, repeat=4)))
    mass = np.prod(list(itertools.product(weights / weights.sum(), repeat=4)), axis=1)
    expected = []
    for study in range(4):
        p = expit(counts.design.fixed[..., study] @ row[:5] + np.tile(u @ factor.T, 2))
        right, total = counts.correct[:, 0, study], counts.total[:, 0, study]
        expected.append(np.log(mass @ (p**right * (1 - p) ** (total - right)).prod(axis=1)))
    assert likelihood.study_log_likelihoods(row[None], counts, 9)[0] == approx(expected, abs=1e-6)
    assert derivatives(row[None], counts, 9)[0] == approx(sum(expected), abs=1e-6)


def test_score_and_information_are_the_derivatives(sparse):
    (counts, row), step = sparse, 1e-4
    _, score, information = derivatives(row[None], counts, 7)
    up, down = (derivatives(row + s * np.eye(15), counts, 7, rough=True) for s in (step, -step))
    assert score[0] == approx((up[0] - down[0]) / (2 * step), abs=1e-4)
    assert information[0] == approx((down[1] - up[1]) / (2 * step), abs=1e-3)


def test_the_rough_information_is_exact_in_huge_studies(sparse):
    (counts, row), rng = sparse, np.random.default_rng(2)
    logits = likelihood.logits(row[None], *rng.normal(size=(4, 1, 4)), design=counts.design)
    large = Counts(np.round(1e6 * expit(logits)), np.full(logits.shape, 1e6), counts.design)
    rough, exact = (derivatives(row[None], large, 5, rough=r)[2] for r in (True, False))
    assert rough == approx(exact, rel=1e-3, abs=0.02)


@pytest.mark.parametrize("zeros", [(), [(2, 1), (3, 0)], [(1, 0), (3, 1), (3, 2)]])
def test_the_jacobian_of_the_correlations(zeros):
    structure = CovarianceStructure((0, 1, 2, 3), frozenset(zeros))

    def correlations(partial):
        factor = np.zeros((4, 4))
        factor[LOWER] = np.concatenate(structure.correlation_factor(partial)[0])
        matrix = factor @ factor.T
        assert [*matrix.diagonal() - 1, *(matrix[pair] for pair in zeros)] == approx(
            [0] * (4 + len(zeros)), abs=1e-12
        )
        return np.array([matrix[pair] for pair in structure.pairs if pair not in zeros])

    point = np.array([0.6, -0.8, 0.7, 0.5, -0.4, 0.9])[len(zeros) :]
    slopes = optimize.approx_fprime(point, correlations)
    assert structure.correlation_factor(point)[1] == approx(np.linalg.det(slopes), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "sds", "zeros"),
    [
        ({}, [0, 1, 2, 3], []),
        ({"structure": "equal-variances"}, [0, 1, 0, 1], []),
        ({"zero": CYCLE}, [0, 1, 2, 3], [2, 3]),
        ({"structure": "equal-variances", "zero": CYCLE[1]}, [0, 1, 0, 1], [2]),
    ],
)
def test_a_structure_of_huge_studies_is_the_normal_maximum(options, sds, zeros):
    logits, table = huge()
    sample = np.cov(logits.T, ddof=0)

    def matrix(x):
        correlations = np.eye(4)
        correlations[np.tril_indices(4, -1)] = np.where(np.isin(range(6), zeros), 0, x[4:])
        return np.outer(x[sds], x[sds]) * (correlations + np.tril(correlations, -1).T)

    def loss(x):
        if np.linalg.eigvalsh(matrix(x))[0] <= 0:
            return 1e3
        return np.linalg.slogdet(matrix(x))[1] + np.trace(np.linalg.solve(matrix(x), sample))

    best = optimize.minimize(loss, [0.7] * 4 + [0] * 6, tol=1e-7)
    fit = synthesize(table, model="quadrivariate", method="ml", draws=200, **options)
    assert covariance_of(fit) == approx(matrix(best.x), abs=2e-4)
    gaps = logits[:, 0] - logits[:, 2]
    error = np.sqrt([1, 0, -1, 0] @ matrix(best.x) @ [1, 0, -1, 0] / len(gaps))
    found = fit.table.loc[("A - B", "logit_sensitivity_difference")].tolist()[:3]
    assert found == approx([gaps.mean(), *stats.t.interval(0.95, 8, gaps.mean(), error)], abs=1e-3)
    drawn = fit.sample.to_numpy()
    assert drawn[:, 4:8] == approx(drawn[:, 4:8][:, sds], abs=1e-9)
    assert drawn[:, 8:14][:, zeros] == approx(0, abs=1e-9)


def test_pql_of_huge_studies_is_the_restricted_normal_maximum():
    logits, table = huge()
    fit = synthesize(table, model="quadrivariate", method="pql", draws=1)
    assert covariance_of(fit) == approx(np.cov(logits.T, ddof=1), abs=2e-4)
    paired = stats.ttest_rel(logits[:, 1], logits[:, 3]).confidence_interval()
    found = fit.table.loc[("A - B", "logit_specificity_difference"), ["lower", "upper"]]
    assert found.tolist() == approx(list(paired), abs=1e-3)


def test_regression_of_huge_studies_is_least_squares():
    age, setting = np.array([31, 45, 52, 58, 60, 66, 71, 77, 80.0]), list("yxyxxzyzz")
    logits, table = huge(age=age, setting=setting)
    x = np.column_stack([np.ones(9), age, *(np.equal(setting, one) for one in "yz")])
    beta = np.linalg.lstsq(x, logits)[0]
    options = {"covariate": ["age", "setting"], "at": {"age": 50, "Setting": "Z"}, "draws": 1}
    fit = synthesize(table, model="quadrivariate", method="pql", **options)
    errors = np.sqrt(((logits - x @ beta) ** 2).sum(axis=0) / 5 * np.linalg.inv(x.T @ x)[1, 1])
    for cell, (test, side) in enumerate(effect.split(".") for effect in EFFECTS):
        rows = fit.table.loc[test]
        slope = [beta[1, cell], *stats.t.interval(0.95, 5, beta[1, cell], errors[cell])]
        assert rows.loc[f"logit_{side}_effect@age"].tolist()[:3] == approx(slope, abs=1e-5)
        own = {one: expit([1, 50, one == "y", one == "z"] @ beta[:, cell]) for one in "xyz"}
        names = [side, f"{side}@setting=y", f"{side}_change@setting=y"]
        assert rows["estimate"][names].tolist() == approx(
            [own["z"], own["y"], own["y"] - own["x"]], abs=1e-5
        )
    older = fit.predict({"age": 75})["estimate"]["B", "logit_specificity"]
    assert older == approx([1, 75, 0, 1] @ beta[:, 3], abs=1e-4)


def test_independent_tests_are_two_bivariate_fits(case_studies):
    table = pd.read_csv(case_studies / "diabetes" / "studies.csv")[:24].drop(index=[0, 3, 5])
    both = synthesize(table, model="quadrivariate", structure="independent", method="ml", draws=1)
    alone = {test: synthesize(table, test=test, method="ml", draws=1) for test in ("FPG", "HbA1c")}
    for test, fit in alone.items():
        found, expected = (rows.to_numpy()[:7, :3] for rows in (both.table.loc[test], fit.table))
        assert found[:, 0] == approx(expected[:, 0], abs=1e-3)
        assert np.ptp(found, axis=1) == approx(np.ptp(expected, axis=1), rel=0.01)
    total = sum(fit.table.loc["log_likelihood", "estimate"] for fit in alone.values())
    assert both.table.loc[("", "log_likelihood"), "estimate"] == approx(total, abs=1e-3)
    assert len(both.studies) == 12


@pytest.mark.slow
def test_bootstrap_of_huge_studies_follows_normal_theory():
    logits, table = huge()
    fit = synthesize(table, model="quadrivariate", method="bootstrap", draws=1000)
    gaps = logits[:, 0] - logits[:, 2]
    drawn = fit.draws["A.logit_sensitivity"] - fit.draws["B.logit_sensitivity"]
    assert stats.kstest(drawn, stats.norm(gaps.mean(), gaps.std() / 3).cdf).pvalue > 0.001
    squares = 9 * (fit.draws["B.sd_specificity"] / logits[:, 3].std()) ** 2
    assert stats.kstest(squares, stats.chi2(8).cdf).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "restricted", "sampler"),
    [
        ("quadrivariate", True, "collapsed"),
        ("shared", False, "collapsed"),
        ("quadrivariate", False, "collapsed"),
        pytest.param("quadrivariate", True, "nuts", marks=pytest.mark.versions),
    ],
)
def test_posterior_is_the_prior_weighted_by_the_likelihood(model, restricted, sampler):
    """The prior of the correlations is flat in a cube, cut to real matrices, times det^(eta-1)."""
    correct, total = np.array([[[3, 0], [2, 1], [3, 0], [0, 0]], [[3, 2], [2, 3], [3, 2], [2, 0]]])
    rng, size, q = np.random.default_rng(1), 400_000, 4 if model == "quadrivariate" else 2
    lower = np.tril_indices(q, -1)
    matrices = np.tile(np.eye(q), (size, 1, 1))
    matrices[:, *lower] = rng.uniform(-1, 1, (size, len(lower[0])))
    if restricted:
        matrices[:, [2, 3], [1, 0]] = 0
    matrices += np.tril(matrices, -1).mT
    real = [np.linalg.det(matrices[:, :k, :k]) > 0 for k in range(2, q + 1)]
    factors = np.linalg.cholesky(matrices := matrices[np.all(real, axis=0)])
    sds = abs(rng.standard_normal((len(factors), q)))[:, [0, 1, 0, 1] if restricted else range(q)]
    means = rng.normal(0.5, 0.7, (len(factors), 4))
    shifts = sds[..., None] * factors @ rng.standard_normal((len(factors), q, 2))
    p = expit(means[..., None] + np.tile(shifts, (4 // q, 1)))
    weights = np.linalg.det(matrices) * (p**correct * (1 - p) ** (total - correct)).prod(
        axis=(1, 2)
    )
    weights /= weights.sum()

    priors = {"mean": "normal(0.5, 0.7)", "sd": "halfnormal(1)", "correlation": "lkj(2)"}
    options = {"structure": "equal-variances", "zero": CYCLE} if restricted else {}
    fit = synthesize(
        two_tests(correct, total), model=model, priors=priors, sampler=sampler, **options
    )
    prior = np.hstack([means, sds, matrices[:, *lower]])
    for name, values in zip(fit.sample, prior.T, strict=False):
        for power in (1, 2):
            expected = weights @ values**power
            batches = (fit.sample[name].to_numpy() ** power).reshape(50, -1).mean(axis=1)
            error = np.hypot(
                stats.sem(batches), np.linalg.norm(weights * (values**power - expected))
            )
            assert batches.mean() == approx(expected, abs=4 * error + 1e-12), (name, power)


def test_refits_start_on_the_first_rung_that_agrees_with_a_fine_one():
    rng = np.random.default_rng(1)
    total = np.full((4, 25), 6)
    correct = rng.binomial(total, expit(rng.normal(1, 1.5, total.shape)))
    fit = synthesize(two_tests(correct, total), model="quadrivariate", method="ml", draws=10)
    point, counts = fit.uncertainty.estimate, fit.layout.counts

    def errors_moved(nodes):
        _, (score,), (information,) = derivatives(point[None], counts, nodes)
        return abs(score @ np.linalg.pinv(information) @ score) ** 0.5

    assert errors_moved(3) > 0.04 > errors_moved(5)
    assert mixed_model.refit_ladder(point, counts) == (5, 7, 9)
