"""The array likelihood against a slow twin that anyone can read."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.special import expit

from dxecon.synthesis.engines import design
from dxecon.synthesis.engines.quadrature import likelihood
from dxecon.synthesis.engines.quadrature.information import derivatives
from dxecon.synthesis.engines.quadrature.likelihood import Counts

STUDIES = [(10, 2, 0, 38), (18, 0, 2, 30), (0, 9, 4, 41), (0, 3, 0, 57), (80, 12, 31, 48)]
PARAMETERS = [
    (1.5, 2.0, 0.8, -0.6, 1.0),
    (-1.0, 0.3, -1.5, 0.4, -0.2),
    (2.0, 1.0, 0.9, -1.1, 0.0),  # a correlation of -1
    (0.5, 3.0, 0.0, 0.0, 0.0),  # no heterogeneity
]


def counts_of(studies):
    tp, fp, fn, tn = np.array(studies, float).T[:, None]
    return Counts(np.stack([tp, tn]), np.stack([tp + fn, tn + fp]))


def on_a_grid(parameters, study):
    """The two logits and the joint density of counts and effects, on a plain grid of effects."""
    (m1, m2, a, b, c), (tp, fp, fn, tn) = parameters, study
    axis, step = np.linspace(-8, 8, 321, retstep=True)
    u1, u2 = np.meshgrid(axis, axis)
    eta1, eta2 = m1 + a * u1, m2 + b * u1 + c * u2
    data = stats.binom.pmf(tp, tp + fn, expit(eta1)) * stats.binom.pmf(tn, tn + fp, expit(eta2))
    return eta1, eta2, data * stats.norm.pdf(u1) * stats.norm.pdf(u2) * step**2


def slow_log_likelihood(parameters, studies):
    return sum(np.log(on_a_grid(parameters, study)[2].sum()) for study in studies)


def test_likelihood_matches_its_slow_twin():
    counts = counts_of(STUDIES)
    fast = likelihood.log_likelihood(np.array(PARAMETERS), counts, 41) + counts.log_coefficients()
    assert fast == approx([slow_log_likelihood(row, STUDIES) for row in PARAMETERS], abs=1e-7)


def test_huge_studies_give_the_normal_limit():
    # With n people, P(y) tends to the density of logit(y / n) over n p (1 - p).
    counts, n, p = counts_of([(8e8, 1e8, 2e8, 9e8)]), 1e9, np.array([0.8, 0.9])
    normal = stats.multivariate_normal([1, 2], [[0.25, -0.15], [-0.15, 0.25]])
    expected = normal.logpdf(np.log(p / (1 - p))) - np.log(n * p * (1 - p)).sum()
    found = likelihood.log_likelihood(np.array([[1, 2, 0.5, -0.3, 0.4]]), counts, 3)
    assert found[0] + counts.log_coefficients() == approx(expected, abs=1e-4)  # gammaln's rounding


def test_a_column_of_zeros_with_a_wide_spread():
    def integrand(u):
        return expit(6 + 5 * u) ** 200 * stats.norm.pdf(u)

    expected = np.log(integrate.quad(integrand, -8, 8, points=[0])[0])
    found = likelihood.log_likelihood(
        np.array([[6, 0, 5, 0, 1.0]]), counts_of([(200, 0, 0, 0)]), 67
    )
    assert found[0] == approx(expected, abs=1e-3)


@pytest.mark.parametrize("row", PARAMETERS)
def test_score_and_information_are_the_derivatives(row):
    counts, point, step = counts_of(STUDIES), np.array([row]), 1e-4
    _, score, information = derivatives(point, counts, 41)
    up, down = (derivatives(point + s * np.eye(5), counts, 41) for s in (step, -step))
    assert score[0] == approx((up[0] - down[0]) / (2 * step), abs=1e-4)
    assert information[0] == approx((down[1] - up[1]) / (2 * step), abs=1e-3)


def test_rows_are_paired_with_data_sets_across_blocks(monkeypatch):
    sets = [STUDIES[:2], STUDIES[1:3], STUDIES[2:4], STUDIES[3:]]
    each = [counts_of(studies) for studies in sets]
    batch = Counts(np.hstack([c.correct for c in each]), np.hstack([c.total for c in each]))
    monkeypatch.setattr(likelihood, "BLOCK", 3 * 2 * 41**2)
    found = likelihood.log_likelihood(np.array(PARAMETERS), batch, 41)
    found += [counts.log_coefficients() for counts in each]
    assert found == approx(list(map(slow_log_likelihood, PARAMETERS, sets)), abs=1e-7)


def test_the_two_forms_describe_one_covariance():
    natural = np.array([[1.0, 2.0, 0.8, 1.2, -0.5]])
    _, _, a, b, c = design.cholesky_form(natural)[0]
    assert [a * a, a * b, b * b + c * c] == approx([0.64, -0.48, 1.44])
    assert design.natural_form(np.array([[1, 2, -a, -b, -c]])) == approx(natural)


def test_study_draws_follow_the_exact_conditional_not_its_normal_approximation():
    row, study, size = (3.0, 1.0, 3.0, -1.0, 0.5), (12, 0, 0, 9), 20_000
    rng = np.random.default_rng(1)
    drawn = likelihood.draw_study_logits(np.tile(row, (size, 1)), counts_of([study]), rng)
    *logits, density = on_a_grid(row, study)
    for found, eta in zip(drawn[..., 0], logits, strict=True):
        mean = np.average(eta, weights=density)
        for power in (1, 2, 3):
            terms = (found - mean) ** power
            expected = np.average((eta - mean) ** power, weights=density)
            assert terms.mean() == approx(expected, abs=4 * terms.std() / np.sqrt(size))
