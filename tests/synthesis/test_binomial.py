"""Each statement of the binomial likelihood, against scipy's."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

from dxecon.synthesis.engines.binomial import deviance_terms, log_coefficients, log_kernel
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.quadrature.likelihood import Counts, log_likelihood

CHANCES = {"logit": expit, "probit": stats.norm.cdf, "cloglog": stats.gumbel_l.cdf}
X = np.array([-4.0, -0.3, 0.0, 1.5])
EVENTS, TOTAL = np.array([0.0, 7, 12, 20]), np.full(4, 20.0)


def test_the_kernel_and_the_coefficients_make_the_binomial():
    found = log_kernel(X, EVENTS, TOTAL).sum() + log_coefficients(TOTAL, EVENTS, TOTAL - EVENTS)
    assert found == approx(stats.binom.logpmf(EVENTS, TOTAL, expit(X)).sum())


def test_the_kernel_does_not_overflow():
    assert log_kernel(np.array([-800.0, 800.0]), 3, 10).tolist() == [-2400, -5600]


def test_the_deviance_is_the_likelihood_ratio_statistic():
    expected = np.array([2.0, 8, 10, 19])
    statistic = stats.power_divergence(EVENTS, expected, lambda_="log-likelihood").statistic
    assert deviance_terms(EVENTS, expected).sum() == approx(statistic)


@pytest.mark.parametrize("nodes", [1, 5])
def test_the_quadrature_is_the_binomial_where_studies_do_not_vary(nodes):
    counts = Counts(EVENTS.reshape(2, 1, 2), TOTAL.reshape(2, 1, 2))
    found = log_likelihood(np.array([[-0.3, 1.5, 0, 0, 0]]), counts, nodes)
    expected = stats.binom.logpmf(EVENTS, TOTAL, expit([-0.3, -0.3, 1.5, 1.5])).sum()
    assert found + counts.log_coefficients() == approx([expected])


@pytest.mark.parametrize(("code", "name"), list(enumerate(LINKS)))
def test_the_numba_kernels_have_the_same_links(code, name):
    from dxecon.synthesis.models.latent_class.kernel import _inverse_link
    from dxecon.synthesis.models.network.kernel import _log_binomial

    p = CHANCES[name](X)
    slope = (CHANCES[name](X + 1e-6) - CHANCES[name](X - 1e-6)) / 2e-6
    link = LINKS[name]
    assert np.exp([*link.log_chances(X), link.log_slope(X)]) == approx(np.array([p, 1 - p, slope]))
    assert np.transpose([_inverse_link(x, code) for x in X]) == approx(np.array([p, 1 - p, slope]))
    values, scores = np.transpose([_log_binomial(x, 7, 20, code) for x in X])
    assert values == approx(7 * np.log(p) + 13 * np.log1p(-p))
    assert scores == approx((7 / p - 13 / (1 - p)) * slope)
