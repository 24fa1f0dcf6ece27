"""Independence Metropolis (Tierney 1994, Ann Stat 22:1701), with a proposal that it learns.

All proposals are drawn and evaluated in one batch; only the pass that accepts or rejects is a loop.
"""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.engines.maximum_likelihood.newton import by_differences, newton_maximize
from dxecon.synthesis.engines.samplers.diagnostics import CHAINS
from dxecon.synthesis.engines.samplers.proposal import (
    COMPONENTS,
    Mixture,
    Skewed,
    adaptive_importance_sample,
    fit_mixture,
)
from dxecon.synthesis.engines.samplers.sampling import Posterior, Run

SHORTEST_RUN = 8_000  # fewer draws would seldom pass the diagnostics
MOST_IN_A_SHORT_RUN = 9  # parameters: with more, a smaller share of proposals is accepted
TRIES = 4
AT_ONCE = 6_000  # points, so that the same memory serves each block of them
CHEAP = 10  # nodes. So few add little to a fit's fixed costs, and spare proposals repay theirs
SURPLUS = 1.6  # proposals for each draw, where they are cheap
MOST_IN_A_RETRY = 1.5e9  # nodes; more would be cheaper by NUTS


class Density(ABC):
    """A log density of many points at once. An exact one needs only `evaluate`."""

    error: float = 0.0  # of any quadrature, in the log density
    probes: int = CHAINS  # how many points `tuned` needs

    @abstractmethod
    def evaluate(self, z: Array) -> tuple[Array, Array]:
        """The parameters and the log density at each row of z."""

    def __call__(self, z: Array) -> Array:
        return self.evaluate(z)[1]

    @property
    def work(self) -> int:
        """About how many nodes of quadrature one point takes."""
        return 1

    def tuned(self, z: Array, tolerance: float) -> Self:
        """The same density, with an error under `tolerance` in the region of these points."""
        return self

    def correction(self, z: Array) -> Array | float:
        """The part of the log density at each row of z that stands in for missing nodes."""
        return 0.0


class IndependenceMetropolis:
    """A `Sampler` of `parameters`. A failed run teaches the proposal of one twice as long.

    Parameters
    ----------
    density
        In coordinates in which it is roughly normal, with no SD far above 3.
    starts
        Rows of coordinates. The search for the mode begins at the highest.
    """

    name, chains, divergence_limits = "collapsed", CHAINS, (0.0, 0.0)

    def __init__(self, density: Density, starts: Array) -> None:
        self._density, self._starts = density, starts
        self._attempt, self._is_inexact = 0, False

    def run(self, draws: int, rng: np.random.Generator) -> Run:
        """Fit a proposal to the last points weighed, and make at least `draws` draws with it."""
        density, doublings = self._density, self._attempt
        if not self._attempt:
            self._weighed = adaptive_importance_sample(
                density, _laplace(density, self._starts), rng
            )
        points, log_weights = self._weighed
        if points.shape[-1] > MOST_IN_A_SHORT_RUN:
            doublings += 1
        length = math.ceil(max(draws, SHORTEST_RUN * 2**doublings) / CHAINS)
        # Weighted sampling without replacement: repeats would hide an error.
        probes = points[np.argsort(-log_weights - rng.gumbel(size=len(points)))[: density.probes]]
        # About the Monte Carlo error of a mean, in posterior SDs.
        tolerance = 1.5 / np.sqrt(CHAINS * length)
        finer = density.tuned(probes, tolerance)
        # Draws that must fail are not worth a fine grid.
        self._is_inexact = finer.error > max(tolerance, 0.05)
        if not self._is_inexact:
            log_weights = log_weights + finer.correction(points) - density.correction(points)
            self._density = finer
        proposal = fit_mixture(points, log_weights, rng, COMPONENTS + 2 * self._attempt)
        needed = CHAINS * (length + 1)
        points = proposal.draw(round(needed * (SURPLUS if self._density.work <= CHEAP else 1)), rng)
        starts = np.arange(CHAINS) * (length + 1)
        points[starts] = probes[:CHAINS]  # each chain starts in the posterior: no warm-up
        parameters, log_weights = _weigh(self._density, proposal, points)
        self._weighed = points, log_weights
        kept, log_weights = _rejection_sample(log_weights, starts, needed, rng)
        states = kept[_metropolis(log_weights.reshape(CHAINS, -1), rng)]
        fault = f"the quadrature is out by {finer.error:.2g} in the log-likelihood"
        return Run({"parameters": parameters[states]}, faults=(fault,) if self._is_inexact else ())

    def revise(self, failed: Posterior) -> bool:
        """Try again unless the density is too inexact, or too dear."""
        self._attempt += 1
        work = 2 * len(self._weighed[0]) * self._density.work
        return not self._is_inexact and self._attempt < TRIES and work <= MOST_IN_A_RETRY


def _weigh(density: Density, proposal: Skewed, points: Array) -> tuple[Array, Array]:
    """The parameters and the log importance weight of each point."""
    parameters, log_weights = [], []
    for some in np.array_split(points, math.ceil(len(points) / AT_ONCE)):
        own, heights = density.evaluate(some)
        parameters.append(own)
        log_weights.append(heights - proposal.log_density(some))
    return np.concatenate(parameters), np.concatenate(log_weights)


def _laplace(density: Density, starts: Array) -> Mixture:
    """A first proposal at the mode, with no SD wider than about 3."""
    start = starts[[density(starts).argmax()]]
    summit = newton_maximize(
        by_differences(density, step=0.03), start, tolerance=0.01, iterations=40
    )
    values, vectors = np.linalg.eigh(np.nan_to_num(summit.curvature[0], posinf=0, neginf=0))
    return Mixture.around(summit.point[0], (vectors / np.maximum(values, 0.1)) @ vectors.T)


def _rejection_sample(
    log_weights: Array, starts: Integers, count: int, rng: np.random.Generator
) -> tuple[Integers, Array]:
    """The positions of `count` points, with `starts` in their places, and their new log weights.

    A point of weight w is kept with probability min(1, w / c), where c is such as to leave that
    many. Those kept are independent, with the weight max(w, c), so a chain through them seldom
    stays put. This is Tierney's rejection sampling chain.
    """
    if count == len(log_weights):
        return np.arange(count), log_weights
    others = np.delete(np.arange(len(log_weights)), starts)
    bids = log_weights[others] + rng.standard_exponential(len(others))
    order = bids.argpartition(dropped := len(log_weights) - count - 1)
    kept = np.sort(others[order[dropped + 1 :]])
    kept = np.insert(kept, starts - np.arange(len(starts)), starts)
    return kept, np.maximum(log_weights[kept], bids[order[dropped]])


def _metropolis(log_weights: Array, rng: np.random.Generator) -> NDArray[np.int64]:
    """The position, in the flattened (chain, proposal) array, of each state after the first.

    A proposal is accepted with probability min(1, its weight / the current state's weight).
    """
    bids = log_weights + rng.standard_exponential(log_weights.shape)
    is_accepted = np.zeros(log_weights.shape, bool)
    for own_bids, weights, marks in zip(bids, log_weights, is_accepted, strict=True):
        held, accepted = weights[0].item(), bytearray(len(weights))
        for at, (bid, weight) in enumerate(zip(own_bids.tolist(), weights.tolist(), strict=True)):
            if bid > held:
                held, accepted[at] = weight, True
        marks[:] = accepted
    is_accepted[:, 0] = True
    positions = np.arange(bids.size).reshape(bids.shape)
    return np.maximum.accumulate(positions * is_accepted, axis=-1)[:, 1:].ravel()
