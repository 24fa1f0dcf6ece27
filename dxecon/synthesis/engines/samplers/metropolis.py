"""The default sampler: independence Metropolis with the study effects integrated out.

All proposals are drawn and evaluated in one batch; only the pass that accepts or rejects is a loop.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dxecon.synthesis.engines.design import Design, natural_form
from dxecon.synthesis.engines.maximum_likelihood.newton import by_differences, climb
from dxecon.synthesis.engines.priors.reading import parse_priors
from dxecon.synthesis.engines.quadrature.likelihood import STUDY, Array, Counts, log_likelihood
from dxecon.synthesis.engines.quadrature.node_choice import PROBES, Trend, choose_nodes_and_trend
from dxecon.synthesis.engines.samplers.diagnostics import diagnose, failures
from dxecon.synthesis.engines.samplers.posterior import Coordinates
from dxecon.synthesis.engines.samplers.proposal import COMPONENTS, Mixture, fit_mixture, learn

CHAINS = 4
SHORTEST_RUN = 8_000  # fewer draws would seldom pass the diagnostics
MOST_IN_A_SHORT_RUN = 9  # parameters: with more, a smaller share of proposals is accepted
TRIES = 4
MOST_IN_A_RETRY = 1.5e9  # nodes; more would be cheaper by NUTS


class Run(NamedTuple):
    """Equal consecutive chains of rows in natural form, and what is known against them."""

    sample: Array
    diagnostics: pd.DataFrame
    faults: list[str]
    notes: tuple[str, ...] = ()


def judge(sample: Array, design: Design) -> Run:
    names = design.free_names
    diagnostics = diagnose(sample.T[design.free].reshape(len(names), CHAINS, -1), names)
    return Run(sample, diagnostics, failures(diagnostics))


def chain_length(draws: int, doublings: int) -> int:
    """Enough for the draws asked for, and for the shortest run doubled so many times."""
    return -(-max(draws, SHORTEST_RUN << doublings) // CHAINS)


@dataclass(frozen=True)
class _Target:
    counts: Counts
    coordinates: Coordinates
    nodes: Array  # for each study
    trend: Trend | None = None  # what those nodes miss
    error: float = 0.0

    @property
    def work(self) -> int:
        """About how many nodes one point takes."""
        seen = self.counts.design.by_effect(self.counts.total)[:, 0] > 0
        _, distinct = np.unique(self.counts.distinct()[1], return_index=True)
        return int((self.nodes ** seen.sum(axis=0))[distinct].sum())

    def __call__(self, z: Array) -> Array:
        return self.evaluate(z)[1]

    def evaluate(self, z: Array) -> tuple[Array, Array]:
        """The parameters and the log posterior density at each row of z."""
        parameters, density = self.coordinates(z)
        for nodes in np.unique(self.nodes):
            group = self.counts.take_studies(self.nodes == nodes)
            with np.errstate(all="ignore"):  # far in a proposal's tails, and refused below
                density += log_likelihood(parameters, group, int(nodes))
        density += self.correction(z)
        return parameters, np.where(np.isfinite(density), density, -np.inf)

    def correction(self, z: Array) -> Array | float:
        return self.trend(z) if self.trend else 0.0

    def tuned(self, z: Array, tolerance: float) -> Self:
        """The same target with enough nodes for the region in which these points lie."""
        found = choose_nodes_and_trend(z, self.coordinates(z)[0], self.counts, tolerance)
        return type(self)(self.counts, self.coordinates, *found)


def sample_collapsed(
    counts: Counts, priors: pd.DataFrame, draws: int, rng: np.random.Generator
) -> Run:
    """At least `draws` draws. A run that fails its diagnostics only teaches the next proposal."""
    design = counts.design
    fewest = np.ones(counts.total.shape[STUDY], int)
    target = _Target(counts, Coordinates(counts, parse_priors(priors, design)), fewest)
    first = _laplace(target)
    points, log_weights = learn(target, first, rng)
    for attempt in range(TRIES):
        length = chain_length(draws, attempt + (design.free.sum().item() > MOST_IN_A_SHORT_RUN))
        # Weighted sampling without replacement: repeats would hide an error.
        probes = points[np.argsort(-log_weights - rng.gumbel(size=len(points)))[:PROBES]]
        # About the Monte Carlo error of a mean, in posterior SDs.
        tolerance = 1.5 / np.sqrt(CHAINS * length)
        finer = target.tuned(probes, tolerance)
        # Draws that must fail are not worth a fine grid.
        is_lost = finer.error > max(tolerance, 0.05)
        if not is_lost:
            log_weights = log_weights + finer.correction(points) - target.correction(points)
            target = finer
        proposal = fit_mixture(points, log_weights, rng, COMPONENTS + 2 * attempt)
        points = proposal.draw(CHAINS * (length + 1), rng)
        points[:: length + 1] = probes[:CHAINS]  # each chain starts in the posterior: no warm-up
        parameters, density = target.evaluate(points)
        log_weights = density - proposal.log_density(points)
        states = _metropolis(log_weights.reshape(CHAINS, -1), rng)
        run = judge(natural_form(parameters[states], design.effects), design)
        if is_lost:
            run.faults.append(f"the quadrature is out by {finer.error:.2g} in the log-likelihood")
        if is_lost or not run.faults or 2 * len(points) * target.work > MOST_IN_A_RETRY:
            break
    return run


def _laplace(target: _Target) -> Mixture:
    """A first proposal at the mode, with no SD wider than about 3."""
    design = target.counts.design
    is_sd = np.zeros(len(design.names))
    is_sd[design.sds] = 1
    starts = np.outer([-2.0, -1.0, 0.0, 1.0], is_sd[design.free])
    start = starts[[target(starts).argmax()]]
    summit = climb(by_differences(target, step=0.03), start, tolerance=0.01, iterations=40)
    values, vectors = np.linalg.eigh(np.nan_to_num(summit.curvature[0], posinf=0, neginf=0))
    return Mixture.around(summit.point[0], (vectors / np.maximum(values, 0.1)) @ vectors.T)


def _metropolis(log_weights: Array, rng: np.random.Generator) -> Array:
    """The position, in the flattened (chain, proposal) array, of each state after the first.

    A proposal is accepted with probability min(1, its weight / the current state's weight).
    """
    bids = (log_weights + rng.standard_exponential(log_weights.shape)).ravel().tolist()
    weights, width = log_weights.ravel().tolist(), log_weights.shape[-1]
    states = []
    for start in range(0, len(weights), width):
        state = start
        for index in range(start + 1, start + width):
            if bids[index] > weights[state]:
                state = index
            states.append(state)
    return np.array(states)
