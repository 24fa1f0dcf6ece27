"""Models whose targets read a parameter directly, so that each posterior has a closed form."""

import numpy as np
from monte_carlo import mean_gap, misses

from dxecon import Model

TRIAL = {"value": "risk", "events": 38, "of": 400}


def model(targets=None, listed=("risk",), parameters=(), **sections):
    """By default the posterior of `risk` is beta(40, 400), and Treat costs 1000 times it."""
    base = {
        "prevalence": 0.1,
        "parameters": {"risk": "beta(2, 38)", **dict(parameters)},
        "calibration": {
            "parameters": list(listed),
            "targets": {"trial": TRIAL} if targets is None else targets,
        },
        "strategies": {"None": "discharge", "Treat": "treat"},
        "outcomes": {
            state: {"treat": {"cost": "1000 * risk", "qalys": 0.0045}, "discharge": {}}
            for state in ("diseased", "healthy")
        },
        "settings": {"draws": 2000},
    }
    return Model(**base | sections)


def assert_follows(draws, exact):
    """In its mean, and in the shares below its quartiles and limits, within Monte Carlo error."""
    draws, gaps = np.asarray(draws), {}
    gaps["mean"] = mean_gap(draws, {"mean": exact.mean(), "mcse_mean": 0})
    for share in (0.025, 0.25, 0.75, 0.975):
        gaps[share] = mean_gap(draws < exact.ppf(share), {"mean": share, "mcse_mean": 0})
    assert not misses(gaps)
