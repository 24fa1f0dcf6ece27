"""The comparison of chains is calibrated, and notices a small fault."""

import numpy as np
import pytest
from monte_carlo import SHARES, mean_gap, misses, quantile_gaps
from pytest import approx
from scipy import signal, stats

EXACT = {level: stats.norm.ppf(share) for level, share in SHARES.items()}
EXACT |= {"ess": np.inf, "mean": 0, "mcse_mean": 0}


def chains(rho, rng):
    """Standard normal draws with this autocorrelation."""
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal(8_100))[100:]


@pytest.mark.parametrize("rho", [-0.5, 0.6])
def test_the_gaps_of_correct_chains_have_an_sd_of_one(rho):
    rng = np.random.default_rng(1)
    runs = [chains(rho, rng) for _ in range(100)]
    gaps = [[mean_gap(x, EXACT), *quantile_gaps("x", x, EXACT).values()] for x in runs]
    assert np.std(gaps, axis=0) == approx(1, abs=4 / np.sqrt(2 * 100))


@pytest.mark.parametrize(("shift", "scale"), [(0.15, 1), (0, 1.15), (9, 1)])
def test_a_shifted_or_wider_posterior_is_noticed(shift, scale):
    draws = chains(0.2, np.random.default_rng(1))
    assert not misses(quantile_gaps("x", draws, EXACT))
    assert misses(quantile_gaps("x", shift + scale * draws, EXACT))
