"""The quick forms of the samplers' and searches' arithmetic, each against a plain one."""

import numpy as np
import pytest
from pytest import approx
from scipy import signal, stats
from scipy.special import expit, logsumexp

from dxecon.graph.distributions.chain_mixing import diagnose_one, rank_rhat
from dxecon.synthesis.engines.design import CovarianceStructure, Design
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.engines.quadrature.node_choice import Trend, _terms
from dxecon.synthesis.engines.samplers.proposal import Mixture, Skewed


def test_a_skewed_mixture_has_the_density_of_its_t_components():
    rng = np.random.default_rng(1)
    roots, freedom = rng.normal(size=(3, 4, 4)), np.array([3.0, 8.0, 8.0])
    shares, centres = np.array([0.2, 0.3, 0.5]), rng.normal(size=(3, 4))
    mixture = Mixture(shares, centres, roots @ roots.mT + np.eye(4) / 10, freedom)
    skewed = Skewed(rng.normal(size=4), rng.uniform(0.01, 3, 4), rng.normal(size=4) / 2, mixture)
    points = skewed.draw(4_500, rng)  # more than two blocks
    x = (points - skewed.centre) / skewed.scale
    bent = np.arcsinh(x) - skewed.skew
    parts = [
        stats.multivariate_t(*own).logpdf(np.sinh(bent))
        for own in zip(centres, mixture.scales, freedom, strict=True)
    ]
    log_slope = np.log(np.cosh(bent) / np.sqrt(1 + x * x) / skewed.scale).sum(axis=-1)
    expected = logsumexp(parts, axis=0, b=shares[:, None]) + log_slope
    assert skewed.log_density(points) == approx(expected, abs=1e-9)


def test_a_narrow_mixture_far_from_zero_keeps_its_digits():
    mixture = Mixture.around(np.array([1e3, -1e3]), 1e-8 * np.eye(2))
    points = mixture.draw(50, np.random.default_rng(1))
    parts = [
        stats.multivariate_t(*own).logpdf(points)
        for own in zip(mixture.centres, mixture.scales, mixture.freedom, strict=True)
    ]
    expected = logsumexp(parts, axis=0, b=mixture.shares[:, None])
    assert mixture.log_density(points) == approx(expected, abs=1e-9)


@pytest.mark.parametrize("size", [5, 14], ids=["quadratic", "linear"])
def test_a_trend_is_the_sum_of_its_terms(size):
    rng = np.random.default_rng(1)
    z, centre, scale = rng.normal(size=(40, size)) * 3, rng.normal(size=size), np.full(size, 0.7)
    terms = _terms(z, centre, scale)
    coefficients = rng.normal(size=len(terms))
    assert Trend(centre, scale, coefficients)(z) == approx(coefficients @ terms)


def plain_diagnostics(chains):
    """Vehtari et al. (2021), equations 3, 4 and 10 to 14, a lag at a time."""
    half = chains.shape[1] // 2
    split = np.vstack([chains[:, :half], chains[:, -half:]])

    def scores(x):
        return stats.norm.ppf((stats.rankdata(x).reshape(x.shape) - 3 / 8) / (x.size + 1 / 4))

    def variances(x):
        within = x.var(axis=1, ddof=1).mean()
        return within, within * (half - 1) / half + x.mean(axis=1).var(ddof=1)

    def size(x):
        (within, whole), x = variances(x), x - x.mean(axis=1, keepdims=True)
        rho = [1] + [
            1 - (within - (x[:, lag:] * x[:, :-lag]).sum() / x.size) / whole
            for lag in range(1, half)
        ]
        time, least = -1, np.inf
        for lag in range(0, half - 2, 2):
            if rho[lag] + rho[lag + 1] <= 0 or lag + 4 >= half:
                return x.size / (time + max(rho[lag], 0))
            least = min(least, rho[lag] + rho[lag + 1])
            time += 2 * least

    both = [variances(scores(x)) for x in (split, abs(split - np.median(split)))]
    tails = [size(1.0 * (split <= limit)) for limit in np.quantile(chains, [0.025, 0.975])]
    return max(np.sqrt(whole / within) for within, whole in both), size(scores(split)), min(tails)


@pytest.mark.parametrize(("rho", "length"), [(0.2, 600), (0.85, 601), (0.99, 600), (0.5, 24)])
def test_diagnostics_of_chains_with_ties_and_with_short_or_long_memories(rho, length):
    noise = np.random.default_rng(1).standard_normal((4, length))
    chains = signal.lfilter([1], [1, -rho], noise).round(1)
    expected = plain_diagnostics(chains)
    assert diagnose_one(chains) == approx(expected, rel=1e-9)
    assert rank_rhat(chains) == approx(expected[0], rel=1e-9)


@pytest.mark.parametrize(("sd", "fewest", "most"), [(0.7, 50, 500), (0.0, 50, 500), (0.5, 5, 5000)])
def test_shortcuts_with_four_effects_reach_the_same_maximum(monkeypatch, sd, fewest, most):
    rng = np.random.default_rng(1)
    names = tuple(map(str, range(14)))
    design = Design(np.eye(4)[..., None], CovarianceStructure.unstructured(4), names, names[:4])
    people = np.geomspace(fewest, most, 28).round() * np.ones((4, 1, 1))
    logits = 1 + np.array([[0.6], [0.6], [0.6], [sd]]) * rng.normal(size=(4, 28))
    counts = Counts(1.0 * rng.binomial(people.astype(int), expit(logits[:, None])), people, design)
    quick = mixed_model.maximize(counts)
    monkeypatch.setattr(mixed_model, "_advanced", lambda starts, counts: starts)
    monkeypatch.setattr(mixed_model, "_step_inside", mixed_model._converge)
    plain = mixed_model.maximize(counts)
    assert quick.converged and plain.converged
    assert quick.log_likelihood == approx(plain.log_likelihood, abs=1e-4)
    assert quick.parameters == approx(plain.parameters, abs=1e-4)
    assert quick.covariance == approx(plain.covariance, abs=1e-4)
