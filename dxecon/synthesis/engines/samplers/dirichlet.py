"""Exact posterior draws for one study's table of counts: Dirichlet(count + prior)."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.streams import Array, uniforms
from dxecon.special import gammaincinv

NAME = "dirichlet"
SAMPLER = "direct"
FEWEST_DRAWS = 4_000  # for the limits of an interval, however few are asked for


def people_added(priors: Mapping[str, str], patterns: int) -> float:
    """To each pattern in each state. By default a state's patterns share one person."""
    for name in priors:
        if name != NAME:
            raise InputError(
                f"There is no prior named {name!r} for a single study. Its only prior is "
                f"`{NAME}`, the number of people added to each pattern, as in {NAME}=0.5."
            )
    try:
        added = float(priors.get(NAME, 1 / patterns))
    except ValueError:
        added = math.nan
    if not 0 <= added <= 1e9:
        raise InputError(
            f"The prior `{NAME}` is {priors[NAME]!r}, but it is the number of people added to each "
            "pattern. Write a number from 0 up, such as 0.5."
        )
    return added


def prior_table(priors: Mapping[str, str], patterns: int) -> pd.DataFrame:
    """The one prior, as `Fit.priors` has it."""
    text = f"{people_added(priors, patterns):g} added to each pattern's count in each state"
    return pd.DataFrame({"parameter": [NAME], "prior": [text], "default": [NAME not in priors]})


def weights(shapes: Array, draws: int, rng: np.random.Generator) -> Array:
    """Gamma draws along a new last axis. Any group of them, over its sum, is Dirichlet.

    They are drawn by their quantiles, so that another prior keeps each draw's rank.
    """
    found = uniforms(rng, (*shapes.shape, draws))
    for cell in np.ndindex(shapes.shape):
        found[cell] = gammaincinv(shapes[cell], found[cell]) if shapes[cell] else 0
    return found
