import numpy as np
import pandas as pd
import pytest

from dxecon import synthesize
from dxecon.synthesis.catalogue import family_of
from dxecon.synthesis.models.markers.options import MarkerOptions

STATES = {"reference": "outcome", "diseased": "Poor"}


@pytest.fixture(scope="session")
def simulated():
    """Forty diseased people and then eighty healthy ones. Tests that change it take a copy."""
    rng, diseased = np.random.default_rng(1), np.arange(120) < 40
    a, b, c = rng.normal(size=(3, 120)) + np.outer([1, 1, 0], diseased)
    return pd.DataFrame(
        {
            "id": [f"P{number}" for number in range(120)],
            "outcome": np.where(diseased, "Poor", "Good"),
            "a": (5 + a).round(1),
            "b": np.exp(b).round(2),
            "c": c,
            "grade": np.array(["low", "middle", "high"])[np.searchsorted([0, 1], a + c)],
        }
    )


@pytest.fixture(scope="session")
def fitted():
    def fit(people, **options):
        return synthesize(people, model="markers", cache=False, draws=2000, **STATES | options)

    return fit


@pytest.fixture(scope="session")
def read():
    """The checked people, with no draws made."""
    return lambda people, **own: family_of("markers").read(people, MarkerOptions(**STATES | own))
