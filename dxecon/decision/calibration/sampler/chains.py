"""The draws: each particle starts a Markov chain, which must forget where it began."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from dxecon.decision.calibration.sampler.mixing import drift, memory, unmoved
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import POPULATIONS, ROW
from dxecon.decision.calibration.sampler.tempering import refitted
from dxecon.graph.distributions.chain_mixing import rank_rhat
from dxecon.graph.streams import Array

MAX_MEMORY = 0.1  # the correlation with its start that a chain may keep
MAX_UNMOVED = 0.02
SETTLED = 4  # standard errors of drift, below which the chains have stopped travelling
RHAT_DRAWS = 20_000


@dataclass(frozen=True)
class Chains:
    z: Array  # (dimension, draw), chain after chain
    ess: Array
    rhat: Array
    drift: Array  # from the chains' starts to their ends


def has_forgotten(walk: Walk) -> bool:
    ends = walk.start, walk.particles
    return unmoved(*ends) <= MAX_UNMOVED and memory(*ends).max() <= MAX_MEMORY


def warm_up(walk: Walk, rounds: Iterable[int], progress: Callable[[str], None]) -> Walk:
    """Fit the mixtures and move, at most so often in each round, until the start is forgotten."""
    for number, most in enumerate(rounds, start=1):
        progress(f"mixing the chains, round {number}")
        walk = walk.anew(walk.particles, refitted(walk, np.ones(len(walk.particles))))
        while walk.moves < most and not has_forgotten(walk):
            walk.move()
            walk.tune()
        if has_forgotten(walk) and drift(walk.start, walk.particles).max() < SETTLED:
            break
    return walk


def run_chains(warm: Walk, draws: int, spacing: int, progress: Callable[[str], None]) -> Chains:
    """A draw from each chain after every `spacing` moves, with nothing tuned any more.

    The chains are independent, so the spread of their means gives the effective size.
    """
    length = math.ceil(draws / len(warm.particles))
    chains = POPULATIONS * math.ceil(draws / length / POPULATIONS)
    walk = warm.anew(warm.particles[:chains], warm.mixtures)
    z = np.empty((walk.likelihood.dimensions, chains, length))
    for position in range(length):
        progress(f"draws {position * chains + 1:,} to {min((position + 1) * chains, draws):,}")
        for _ in range(spacing):
            walk.move()
        z[..., position] = walk.particles.z
    efficiency = np.array([own.var() / own.mean(axis=ROW).var() / length for own in z])
    latest = z[..., -math.ceil(RHAT_DRAWS / chains) :]
    rhat = [
        rank_rhat(np.array([own[first::POPULATIONS].ravel() for first in range(POPULATIONS)]))
        for own in latest
    ]
    return Chains(
        z=z.reshape(len(z), -1)[:, :draws],
        ess=draws * efficiency.clip(max=1),
        rhat=np.array(rhat),
        drift=drift(walk.start, walk.particles),
    )
