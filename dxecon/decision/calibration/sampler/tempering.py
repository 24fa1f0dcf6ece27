"""Sequential Monte Carlo from the prior to the posterior, through prior x likelihood^power.

Del Moral, Doucet and Jasra (2006), JRSS B 68:411. Each rise in the power is as large as leaves the
weights a set effective size (Jasra et al. 2011, Scand J Stat 38:1).
"""

from collections.abc import Callable

import numpy as np

from dxecon.decision.calibration.sampler.mixing import memory, unmoved
from dxecon.decision.calibration.sampler.mixture import Mixtures, prior_mixture, refit_across
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import (
    HALVES,
    POPULATIONS,
    Likelihood,
    Particles,
    joined,
)
from dxecon.graph.streams import Array, Integers

KEPT = 0.4  # the effective share of the particles after each rise
MAX_STAGES = 200
MAX_MOVES = 12  # at one stage, which ends sooner if the next two hold
MAX_UNMOVED = 0.25
MAX_MEMORY = 0.4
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
) -> Walk:
    """The walk of the last stage, whose power is 1 unless the stages ran out."""
    mixtures = (prior_mixture(likelihood.dimensions),) * len(HALVES)
    walk, stage = Walk(likelihood, generator, particles, mixtures, power=0), 0
    while walk.power < 1 and stage < MAX_STAGES:
        gaps = walk.particles.log_likelihood - walk.particles.log_likelihood.max()
        rise = _rise(gaps, 1 - walk.power)
        power, stage = 1 if rise == 1 - walk.power else walk.power + rise, stage + 1
        progress(f"stage {stage}, likelihood to the power {power:.2g}")
        mixtures = refitted(walk, np.exp(rise * gaps))
        walk = walk.anew(walk.particles[_resample(rise * gaps, generator)], mixtures, power)
        while walk.moves < MAX_MOVES and not _has_spread(walk):
            walk.move()
            walk.tune()
    return walk


def refitted(walk: Walk, weights: Array) -> Mixtures:
    """Mixtures for the weighted particles, which try more components if they proposed badly."""
    split = walk.moves > 0 and walk.fresh_acceptance < GOOD_ACCEPTANCE
    return refit_across(walk.mixtures, walk.particles.z, weights, walk.generator, split=split)


def _has_spread(walk: Walk) -> bool:
    ends = walk.start, walk.particles
    return unmoved(*ends) <= MAX_UNMOVED and memory(*ends).max() <= MAX_MEMORY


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
