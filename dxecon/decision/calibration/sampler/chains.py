"""The draws: each particle starts a Markov chain, which must forget where it began."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon.decision.calibration.sampler.mixture import refit_across
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import POPULATIONS, ROW
from dxecon.decision.calibration.sampler.tempering import GOOD_ACCEPTANCE
from dxecon.graph.distributions.chain_mixing import diagnose_one
from dxecon.graph.streams import Array

MAX_MEMORY = 0.1  # the correlation with its start that a chain may keep
MAX_UNMOVED = 0.02
PATIENCE = (8, 16, 32, 64, 200)  # moves, before the mixture is fitted again


@dataclass(frozen=True)
class Chains:
    z: Array  # (dimension, draw), chain after chain
    ess: Array
    rhat: Array


def has_forgotten(walk: Walk) -> bool:
    return walk.unmoved() <= MAX_UNMOVED and walk.memory().max() <= MAX_MEMORY


def warm_up(walk: Walk, progress: Callable[[str], None]) -> Walk:
    """A walk that has gone on until it forgot its start, or else as long as is allowed."""
    for most in PATIENCE:
        progress("mixing the chains")
        particles, generator = walk.particles, walk.generator
        split = walk.fresh_acceptance < GOOD_ACCEPTANCE
        mixtures = refit_across(
            walk.mixtures, particles.z, np.ones(len(particles)), generator, split=split
        )
        walk = Walk(walk.likelihood, particles, mixtures, 1, generator)
        while walk.moves < most:
            walk.move()
            walk.tune()
            if has_forgotten(walk):
                if walk.drift().max() < 4:
                    return walk
                break
    return walk


def run_chains(walk: Walk, draws: int, spacing: int, progress: Callable[[str], None]) -> Chains:
    """A draw from each chain after every `spacing` moves, with nothing tuned any more."""
    dimensions, chains = walk.particles.z.shape
    length = -(-draws // chains)
    z = np.empty((dimensions, chains, length))
    for position in range(length):
        progress(f"draw {position * chains:,} of {draws:,}")
        for _ in range(spacing):
            walk.move()
        z[..., position] = walk.particles.z
    ess = z.var(axis=(1, 2)) / z.mean(axis=ROW).var(axis=ROW) * draws / length
    by_population = z.reshape(dimensions, -1, POPULATIONS, length).swapaxes(1, 2)
    rhat = [diagnose_one(own.reshape(POPULATIONS, -1)[:, :5000])[0] for own in by_population]
    return Chains(z.reshape(dimensions, -1)[:, :draws], np.minimum(ess, draws), np.array(rhat))
