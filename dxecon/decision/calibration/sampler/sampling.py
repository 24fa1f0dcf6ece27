"""Run the sampler, judge it, and try again with more particles if it failed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon.decision.calibration.sampler.chains import has_forgotten, run_chains, warm_up
from dxecon.decision.calibration.sampler.modes import with_lost_modes
from dxecon.decision.calibration.sampler.particles import POPULATIONS, Likelihood
from dxecon.decision.calibration.sampler.tempering import feasible_prior, temper
from dxecon.graph.distributions.chain_mixing import MAX_RHAT
from dxecon.graph.streams import Array

REVISION = 1  # raise it with any change to the draws, since it is part of the cache's key
MAX_DIMENSIONS = 60


@dataclass(frozen=True)
class Posterior:
    """Equally weighted draws, of which any leading part is a fair sample, and their diagnostics."""

    z: Array  # (dimension, draw)
    ess: Array
    rhat: Array
    evaluations: int
    stages: int
    method: str
    faults: tuple[str, ...]  # {0}, {1}... stand for the coordinates' names


def sample_posterior(
    log_likelihood: Callable[[Array], Array],
    dimensions: int,
    draws: int,
    generator: np.random.Generator,
    progress: Callable[[str], None],
) -> Posterior:
    """Draw from a standard normal prior times a likelihood.

    `log_likelihood` takes (dimension, row) and gives (row,), with -inf for an infeasible row.
    """
    likelihood = Likelihood(log_likelihood, dimensions)
    first = max(2000, 200 * dimensions)
    for count in (first, 4 * first):
        prior = feasible_prior(likelihood, count, generator)
        if len(prior) < count:
            z, unknown = np.full((dimensions, draws), np.nan), np.full(dimensions, np.nan)
            fault = (
                "Almost no draw from the priors gives the targets a likelihood. Narrow the priors."
            )
            return Posterior(z, unknown, unknown, likelihood.evaluations, 0, "", (fault,))
        walk, stages = temper(likelihood, prior, generator, progress)
        reached = walk.power == 1
        walk = warm_up(with_lost_modes(walk, prior), progress)
        mixed = reached and has_forgotten(walk)
        chains = run_chains(walk, draws, walk.moves if mixed else 1, progress)
        faults = []
        if not mixed or chains.rhat.max() > MAX_RHAT:
            faults.append(f"The draws of {{{chains.rhat.argmax()}}} did not mix. Narrow its prior.")
        if not faults:
            break
    method = (
        f"tempered sequential Monte Carlo with {count:,} particles in {POPULATIONS} populations"
    )
    return Posterior(
        chains.z, chains.ess, chains.rhat, likelihood.evaluations, stages, method, tuple(faults)
    )
