"""Comparing our chains with another program's, within the Monte Carlo errors of both.

NUTS draws differ between processors, so no seed can be relied on, and a limit must hold for all.

- A gap is measured in the root sum of squares of the two errors.
- A quantile is compared as the share of our draws below theirs. Its error then needs no estimate of
  the density in a tail, which is noisy enough to turn a gap of 3 errors into one of 4.
- That share has its own effective size. The bulk's would understate the error of a 95% limit by a
  third, since NUTS draws can be better than independent for a mean but not for a tail.
- The limit grows with the number of comparisons. Of 550 that are each held to 4 errors, a correct
  sampler would miss one on about 3 machines in 100.
"""

import numpy as np
from scipy import stats

from dxecon.graph.distributions.chain_mixing import diagnose_one
from dxecon.graph.streams import monte_carlo_error

CHAINS = 4
FALSE_ALARMS = 1e-4  # for one test, so about 1 in 500 for the twenty that run NUTS against JAGS
SHARES = {"q025": 0.025, "median": 0.5, "q975": 0.975}


def mean_gap(draws, theirs):
    """From their `mean`, whose error is `mcse_mean`."""
    draws = np.asarray(draws)
    return (draws.mean() - theirs["mean"]) / np.hypot(monte_carlo_error(draws), theirs["mcse_mean"])


def quantile_gaps(name, draws, theirs):
    """From their median and 95% limits, which rest on `ess` effective draws.

    The angle 2 asin(sqrt(share)) has the variance 1 / n at any share, and is nearly normal.
    """
    gaps = {}
    for level, share in SHARES.items():
        below = np.asarray(draws < theirs[level], float)
        _, size, _ = diagnose_one(below.reshape(CHAINS, -1))
        found, expected = 2 * np.arcsin(np.sqrt([below.mean(), share]))
        gaps[name, level] = (found - expected) / np.sqrt(1 / size + 1 / theirs["ess"])
    return gaps


def misses(gaps):
    """Those beyond Bonferroni's limit, which is 4.6 errors for 27 gaps and 4.9 for 85."""
    assert gaps
    limit = stats.norm.isf(FALSE_ALARMS / 2 / len(gaps))
    return {name: gap for name, gap in gaps.items() if not abs(gap) < limit}
