"""Simulated cohorts with two binormal markers, a model of them, and its results in closed form."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm

from dxecon import Model
from dxecon.synthesis import make_evidence

SHIFTS, CORRELATION = np.array([1.3, 1.1]), 0.4
COVARIANCE = [[1, CORRELATION], [CORRELATION, 1]]
PREVALENCE, WTP, TREATMENT, GAIN, COST_A, COST_B = 0.25, 20_000, 1_000, 0.2, 10, 30
OUTCOMES = {
    "diseased": {"treat": {"cost": TREATMENT, "qalys": GAIN}, "discharge": {}},
    "healthy": {"treat": {"cost": TREATMENT}, "discharge": {}},
}
TESTS = {
    "A": {"evidence": "cohort", "test": "a", "cutoff": 1, "cost": COST_A},
    "Bands": {"evidence": "cohort", "test": "a", "cutoffs": {"low": 0, "high": 2}, "cost": COST_A},
    "B": {"evidence": "cohort", "test": "b", "cutoff": 1, "cost": COST_B},
}
THEN_B = {"rule": "B"}
STRATEGIES = {
    "Nothing": "discharge",
    "Alone": {"rule": "A"},
    "Either": {"rule": "A or B"},
    "Grey": {"test": "Bands", "below": "discharge", "between": THEN_B, "above": "treat"},
    "Always": {"test": "Bands", "below": THEN_B, "between": THEN_B, "above": THEN_B},
}


def cohort(diseased, healthy, seed):
    ill = np.arange(diseased + healthy) < diseased
    values = np.random.default_rng(seed).multivariate_normal([0, 0], COVARIANCE, len(ill))
    values += np.outer(ill, SHIFTS)
    return pd.DataFrame({"a": values[:, 0], "b": values[:, 1], "ill": np.where(ill, "yes", "no")})


def model_of(people, *names, draws=200, options=(), **sections):
    """With these of the `STRATEGIES`, and any section replaced."""
    entry = {"people": people, "reference": "ill", "diseased": "yes", **dict(options)}
    usual = {
        "settings": {"draws": draws, "wtp": WTP},
        "evidence": {"cohort": make_evidence(**entry)},
        "prevalence": PREVALENCE,
        "tests": TESTS,
        "strategies": {name: STRATEGIES[name] for name in ("Nothing", *names)},
        "outcomes": OUTCOMES,
    }
    sections = usual | sections
    if sections["tests"] is TESTS:
        words = str(sections["strategies"]).replace("'", " ").split()
        sections["tests"] = {name: test for name, test in TESTS.items() if name in words}
    return Model(**{key: section for key, section in sections.items() if section is not None})


def net_benefit(treated, tested_twice):
    """From the shares of the diseased, and of the healthy, who are treated and who have B."""
    shares = np.array([PREVALENCE, 1 - PREVALENCE])
    worth = np.array([WTP * GAIN - TREATMENT, -TREATMENT])
    return (shares * worth) @ treated - COST_A - COST_B * shares @ tested_twice


def either_positive(a, b):
    """The true shares of the diseased, and of the healthy, who are above either cut-off."""
    below = [multivariate_normal.cdf([a, b], mean, COVARIANCE) for mean in (SHIFTS, [0, 0])]
    return 1 - np.array(below)


def true_benefit_of_either(a, b):
    return net_benefit(either_positive(a, b), norm.cdf([a - SHIFTS[0], a]))


def true_best_pair():
    found = minimize(lambda x: -true_benefit_of_either(*x), [1, 1], method="Nelder-Mead")
    return found.x, -found.fun
