"""Sequential Monte Carlo from the prior to the posterior, through prior x likelihood^power.

Del Moral, Doucet and Jasra (2006), JRSS B 68:411. Each rise in the power is as large as leaves the
weights a set effective size (Jasra et al. 2011, Scand J Stat 38:1).
"""

from collections.abc import Callable

import numpy as np

from dxecon.decision.calibration.sampler.mixture import Mixtures, prior_mixture, refit_across
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import (
    POPULATIONS,
    Likelihood,
    Particles,
    joined,
)
from dxecon.graph.streams import Array, Integers

KEPT = 0.4  # the effective share of the particles after each rise
MAX_STAGES = 200
MAX_MOVES = 12  # at one stage
MAX_PRIOR_ROUNDS = 200
GOOD_ACCEPTANCE = 0.6  # below it, the mixture tries more components


def feasible_prior(likelihood: Likelihood, count: int, generator: np.random.Generator) -> Particles:
    """So many prior draws that have a likelihood, or fewer if they are very rare."""
    found: list[Particles] = []
    while sum(map(len, found)) < count and len(found) < MAX_PRIOR_ROUNDS:
        drawn = likelihood(generator.standard_normal((likelihood.dimensions, count)))
        found.append(drawn[drawn.log_likelihood > -np.inf])
    return joined(found)[:count]


def temper(
    likelihood: Likelihood,
    particles: Particles,
    generator: np.random.Generator,
    progress: Callable[[str], None],
) -> tuple[Walk, int]:
    """The walk of the last stage, whose power is 1 unless the stages ran out, and their number."""
    mixtures: Mixtures = (prior_mixture(likelihood.dimensions),) * 2
    power, split = 0.0, False
    for stage in range(1, MAX_STAGES + 1):
        gaps = particles.log_likelihood - particles.log_likelihood.max()
        rise = _rise(gaps, 1 - power)
        power = 1.0 if rise == 1 - power else power + rise
        progress(f"stage {stage}, likelihood to the power {power:.2g}")
        mixtures = refit_across(mixtures, particles.z, np.exp(rise * gaps), generator, split=split)
        walk = Walk(
            likelihood, particles[_resample(rise * gaps, generator)], mixtures, power, generator
        )
        while walk.moves < MAX_MOVES and (walk.unmoved() > 0.25 or walk.memory().max() > 0.4):
            walk.move()
            walk.tune()
        particles, split = walk.particles, walk.fresh_acceptance < GOOD_ACCEPTANCE
        if power == 1:
            break
    return walk, stage


def _rise(gaps: Array, most: float) -> float:
    def keeps_enough(rise: float) -> bool:
        weights = np.exp(rise * gaps)
        return weights.sum() ** 2 >= KEPT * len(gaps) * (weights @ weights)

    if keeps_enough(most):
        return most
    low, high = np.log(0.1 / -gaps.min()), np.log(most)
    while high - low > 0.02:
        middle = (low + high) / 2
        low, high = (middle, high) if keeps_enough(np.exp(middle)) else (low, middle)
    return float(np.exp(low))


def _resample(log_weights: Array, generator: np.random.Generator) -> Integers:
    """Systematic resampling within each population, in random order."""
    chosen = np.empty(len(log_weights), dtype=np.int64)
    for population in range(POPULATIONS):
        own = log_weights[population::POPULATIONS]
        running = np.exp(own - own.max()).cumsum()
        marks = (generator.permutation(len(own)) + generator.random()) / len(own) * running[-1]
        chosen[population::POPULATIONS] = np.searchsorted(running, marks) * POPULATIONS + population
    return chosen
