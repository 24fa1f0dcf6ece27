"""Run the sampler, judge it, and try again with more particles if it failed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dxecon.decision.calibration.sampler.chains import Chains, has_forgotten, run_chains, warm_up
from dxecon.decision.calibration.sampler.mixing import memory
from dxecon.decision.calibration.sampler.modes import lost_modes, seeded
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import (
    POPULATIONS,
    Likelihood,
    OutOfEvaluationsError,
)
from dxecon.decision.calibration.sampler.tempering import MAX_STAGES, feasible_prior, temper
from dxecon.graph.distributions.chain_mixing import MAX_RHAT
from dxecon.graph.streams import Array

REVISION = 2  # raise it with any change to the draws, since it is part of the cache's key
MAX_DIMENSIONS = 60
MAX_EVALUATIONS, MORE_PER_DRAW = 20_000_000, 200
MIN_ESS = 1000
MAX_DRIFT = 5  # standard errors
MAX_SEEDINGS = 3
MAX_LOST = 0.005  # the odds of all the modes that the last search may find
LONGEST_CHAIN = 20  # draws; so that a short leading part has many chains
# For each attempt: how many times the usual particles, and the most moves in each warm-up round.
ATTEMPTS = ((1, (8, 8, 16, 32, 64)), (4, (8, 8, 16, 32, 64, 200)))
REMEDY = (
    "The targets may leave a very thin ridge, or separate modes. Narrow the priors, calibrate "
    "fewer parameters, or give very exact targets a standard error that allows for the model's "
    "own error."
)


@dataclass(frozen=True)
class Posterior:
    """Equally weighted draws, of which any leading part is a fair sample, and their diagnostics."""

    z: Array  # (dimension, draw); not to be used if there are faults
    ess: Array
    rhat: Array
    evaluations: int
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

    Parameters
    ----------
    log_likelihood
        From points (dimension, row) to (row,). A value that is not finite is an infeasible row.
    dimensions
        At most `MAX_DIMENSIONS`.
    draws
        At least 2,000, which the diagnostics need.
    generator
        The only source of randomness.
    progress
        Is told of each stage, in a short phrase.
    """
    likelihood = Likelihood(log_likelihood, dimensions, MAX_EVALUATIONS + MORE_PER_DRAW * draws)
    try:
        return _attempts(likelihood, draws, generator, progress)
    except OutOfEvaluationsError:
        fault = f"It had not converged within {likelihood.most:,} evaluations of the targets."
        return _failure(likelihood, fault, REMEDY)


def _attempts(
    likelihood: Likelihood,
    draws: int,
    generator: np.random.Generator,
    progress: Callable[[str], None],
) -> Posterior:
    usual = max(2000, 200 * likelihood.dimensions)
    for number, (multiple, rounds) in enumerate(ATTEMPTS):
        wanted = max(multiple * usual, (1 + number) * draws / LONGEST_CHAIN)
        count = POPULATIONS * math.ceil(wanted / POPULATIONS)
        if number:
            progress(f"starting again with {count:,} particles")
        prior = feasible_prior(likelihood, count, generator)
        if len(prior) < count:
            return _failure(
                likelihood,
                "The observed targets are possible in almost no draw from the priors. Check each "
                "target's formula and counts, and that the priors allow what was observed.",
            )
        walk = temper(likelihood, prior, generator, progress)
        if walk.power < 1:
            return _failure(
                likelihood,
                f"The posterior was not reached in {MAX_STAGES} stages, as the targets lie very "
                "far from what the priors allow. Check their units, or widen the priors.",
            )
        walk, faults = _settled(walk, rounds, progress)
        if faults:
            posterior = _failure(likelihood, *faults, REMEDY)
            continue
        chains = run_chains(walk, draws, walk.moves, progress)
        method = (
            f"tempered sequential Monte Carlo, with {count:,} particles in {POPULATIONS} "
            "populations that then ran as Metropolis-Hastings chains"
        )
        posterior = Posterior(
            chains.z,
            chains.ess,
            chains.rhat,
            likelihood.evaluations,
            method,
            _faults(chains),
        )
        if not posterior.faults:
            break
    return posterior


def _failure(likelihood: Likelihood, *faults: str) -> Posterior:
    """Of an attempt that ended before it had draws."""
    unknown = np.full(likelihood.dimensions, np.nan)
    nothing = np.empty((likelihood.dimensions, 0))
    return Posterior(nothing, unknown, unknown, likelihood.evaluations, "", faults)


def _settled(
    walk: Walk, rounds: Sequence[int], progress: Callable[[str], None]
) -> tuple[Walk, list[str]]:
    """Chains that mix over every mode that can be found, or else what is wrong with them."""
    progress("looking for other modes")
    lost = lost_modes(walk)
    for _ in range(MAX_SEEDINGS):
        walk = warm_up(seeded(walk, lost) if lost else walk, rounds, progress)
        if lost:  # there may be more
            progress("looking for other modes")
            lost = lost_modes(walk)
        if sum(mode.odds for mode in lost) <= MAX_LOST:
            break
    else:
        return walk, ["Each search found more modes of the posterior that the chains had missed."]
    if has_forgotten(walk):
        return walk, []
    worst = memory(walk.start, walk.particles)[:-1].argmax()
    return walk, [
        f"The chains had not mixed after {walk.moves} moves, least of all in {{{worst}}}."
    ]


def _faults(chains: Chains) -> tuple[str, ...]:
    faults = []
    if not chains.rhat.max() <= MAX_RHAT:
        faults.append(
            f"The populations disagree on {{{chains.rhat.argmax()}}}: its R-hat is "
            f"{chains.rhat.max():.3f}, and should be at most {MAX_RHAT}."
        )
    if not chains.ess.min() >= MIN_ESS:
        faults.append(
            f"The draws of {{{chains.ess.argmin()}}} are worth {chains.ess.min():,.0f} "
            f"independent ones, and should be worth {MIN_ESS:,}."
        )
    if chains.drift.max() > MAX_DRIFT:
        faults.append(
            f"The chains were still drifting, most of all in {{{chains.drift[:-1].argmax()}}}."
        )
    return (*faults, REMEDY) if faults else ()
