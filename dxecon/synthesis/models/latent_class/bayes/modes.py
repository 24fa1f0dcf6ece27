"""Where the chains start, which test fixes the classes' labels, and whether the chains agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.maximum_likelihood.intervals import normal_draws
from dxecon.synthesis.engines.samplers.diagnostics import CHAINS
from dxecon.synthesis.models.latent_class.common_form import CommonForm

RIVAL = 5.0  # a mode this far below the best, in log density, may still hold some of the posterior
STARTS = 10
SAME_MODE = 0.01  # maxima whose chances all differ by less


class Survey(NamedTuple):
    starts: Array  # (chain, parameter of the common form)
    anchor: int | None  # the test held to Se + Sp > 1

    @property
    def has_rivals(self) -> bool:
        """Whether more than one mode may hold some of the posterior."""
        return bool(np.ptp(self.starts, axis=0).max() > SAME_MODE)


def survey(model: CommonForm) -> Survey:
    """From the modes of the common form, under beta priors that resemble the real ones."""
    design = model.design
    maxima = model.maxima(STARTS)
    rivals = [one.point for one in maxima if maxima[0].value - one.value < RIVAL]
    starts = model.values(np.array([rivals[at % len(rivals)] for at in range(CHAINS)]).T)[0].T
    if design.known_test is not None:
        return Survey(starts, None)
    # The test that is most surely better than chance is the one that the constraint touches least.
    near = normal_draws(rivals[0], model.covariance(rivals[0]), 400, np.random.default_rng(0))
    youden = model.youden(near.T)
    sure = youden.mean(axis=1) / np.maximum(youden.std(axis=1), 1e-12)
    return Survey(starts, design.owners[sure.argmax()] if sure.max() > 0 else None)


def split_chains(table: pd.DataFrame, names: Sequence[str], count: int = CHAINS) -> list[str]:
    """A fault if, for some quantity, the central 90% of two of `count` chains do not overlap."""
    chains = table[list(names)].to_numpy().reshape(count, -1, len(names))
    low, middle, high = np.quantile(chains, [0.05, 0.5, 0.95], axis=1)
    gaps = low.max(axis=0) - high.min(axis=0)
    if not gaps.size or gaps.max() <= 0:
        return []
    medians = middle[:, gaps.argmax()]
    return [
        f"the chains sit in different modes ({names[gaps.argmax()]} is near {medians.min():.2f} in "
        f"one and {medians.max():.2f} in another), so the data support more than one meaning of "
        "the classes"
    ]
