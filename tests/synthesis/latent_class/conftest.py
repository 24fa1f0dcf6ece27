import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest

from dxecon.synthesis import synthesize


@pytest.fixture(scope="session")
def exact():
    """A table whose counts are the expected ones, so that its estimates are the true values.

    `cov` is the covariance of the first two tests, in the diseased and in the healthy.
    """

    def table(se, sp, prevalences, *, people=10**8, cov=(0, 0)):
        rows = []
        for (study, share), y in product(enumerate(prevalences), product((1, 0), repeat=len(se))):
            states = []
            for positive, term in zip((np.array(se), 1 - np.array(sp)), cov, strict=True):
                own = np.where(y, positive, 1 - positive)
                states.append((own[0] * own[1] + term * (-1) ** (y[0] + y[1])) * own[2:].prod())
            count = round(people * (share * states[0] + (1 - share) * states[1]))
            rows.append([f"site {study + 1}", *y, count])
        return pd.DataFrame(rows, columns=["study", *"ABCDEFGHIJKLMNOPQRST"[: len(se)], "count"])

    return table


@pytest.fixture(scope="session")
def classes():
    """A latent class fit. Its warnings are also its notes, which is where tests look."""

    def fit(source, **options):
        with warnings.catch_warnings(action="ignore"):
            return synthesize(source, **{"model": "latent-class", "cache": False} | options)

    return fit


@pytest.fixture(scope="session")
def two_conditions(exact):
    """Tests A to C detect one condition, and D to F another that has nothing to do with it."""
    half = exact([0.9] * 3, [0.9] * 3, [0.4], people=50).drop(columns="study")
    table = half.merge(half.set_axis([*"DEF", "other"], axis="columns"), how="cross")
    return table[[*"ABCDEF"]].assign(count=table["count"] * table["other"])
