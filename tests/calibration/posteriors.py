"""Comparing draws with a posterior that was found in another way."""

import numpy as np
from monte_carlo import mean_gap, misses
from scipy import special

SHARES = (0.025, 0.25, 0.5, 0.75, 0.975)


def on_grid(log_density, low, high, cells):
    """A point (2, row) in each cell of a square grid, and their posterior weights.

    Each lies at random within its cell, so that no quantile falls on a whole line of them.
    """
    corners = np.indices((cells, cells)).reshape(2, -1)
    points = low + (high - low) / cells * (corners + np.random.default_rng(1).random(corners.shape))
    weights = special.softmax(log_density(points))
    assert weights.max() < 0.001, "the grid is too coarse"
    kept = weights > 1e-12
    return points[:, kept], weights[kept]


def assert_agrees(draws, points, weights, log_likelihood):
    """In the mean and five quantiles of each coordinate, their product and the likelihood."""
    ours, exact = (np.vstack([z, z[0] * z[1], log_likelihood(z)]) for z in (draws, points))
    gaps = {}
    for at, (own, values) in enumerate(zip(ours, exact, strict=True)):
        gaps[at, "mean"] = mean_gap(own, {"mean": values @ weights, "mcse_mean": 0})
        order = np.argsort(values)
        for share in SHARES:
            quantile = np.interp(share, weights[order].cumsum(), values[order])
            gaps[at, share] = mean_gap(own < quantile, {"mean": share, "mcse_mean": 0})
    assert not misses(gaps), gaps
