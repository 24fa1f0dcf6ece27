"""Draws from the posterior: of the parameters, and of one study's effects given those."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.priors.reading import Prior
from dxecon.synthesis.engines.samplers.diagnostics import (
    MAX_RHAT,
    MIN_ESS,
    diagnose,
    effective_sizes,
    failures,
)
from dxecon.synthesis.engines.samplers.hamiltonian import Chains
from dxecon.synthesis.models.cutoffs.effects import Effects
from dxecon.synthesis.models.cutoffs.guide import rough_fit
from dxecon.synthesis.models.cutoffs.posterior import Posterior
from dxecon.synthesis.models.cutoffs.priors import for_sparse_data
from dxecon.synthesis.models.cutoffs.structures import CutoffModel

logger = logging.getLogger(__name__)

CHAINS = 25  # a step of them all costs little more than a step of one
SHORTEST, LONGEST = 200, 1_600  # draws of a chain; it is longer only if asked to be
ACCEPTANCES = (0.83, 0.94)  # aimed at, in each attempt
SPARSE_ACCEPTANCES = (0.95, 0.98)  # few studies give long tails, in which a long step sticks
REACH = 2.0
MOST_DIVERGENT = 0.02  # share of paths
BLOCK = 4_000
STUDY_STEPS, STUDY_FREEDOM = 24, 8


class Run(NamedTuple):
    sample: pd.DataFrame  # equal consecutive chains
    diagnostics: pd.DataFrame
    faults: list[str]
    notes: list[str]


def sample_posterior(
    model: CutoffModel, priors: Mapping[str, Prior], draws: int, rng: np.random.Generator
) -> Run:
    """Run until the chains pass. If they will not, start again with shorter steps."""
    target = Posterior(model, priors, rough_fit(model.data))
    acceptances = SPARSE_ACCEPTANCES if for_sparse_data(model) else ACCEPTANCES
    for attempt, acceptance in enumerate(acceptances, start=1):
        logger.info("Warming up %d chains%s", CHAINS, " with shorter steps" * (attempt > 1))
        start, spread = target.start(CHAINS, rng)
        chains = Chains(
            target, start, spread, rng, acceptance=acceptance, reach=REACH, patience=attempt
        )
        kept, divergent = np.empty((len(model.names), CHAINS, 0)), 0
        length = max(SHORTEST, -(-draws // CHAINS))
        while True:
            while (made := kept.shape[-1]) < length:
                logger.info(
                    "Sampling: %s of %s draws", f"{made * CHAINS:,}", f"{length * CHAINS:,}"
                )
                z, count = chains.run(min(length - made, max(SHORTEST, length // 10)))
                named = model.named(target.parameters(z.reshape(len(z), -1))[0])
                kept = np.concatenate([kept, np.reshape(list(named.values()), z.shape)], axis=-1)
                divergent += count
            diagnostics = diagnose(kept, model.names)
            faults = failures(diagnostics)
            diverged = f"{divergent:,} of {length * CHAINS:,} paths of the sampler diverged"
            if divergent > MOST_DIVERGENT * length * CHAINS:
                faults.append(diverged)
                break
            shortfall = _shortfall(diagnostics)
            # Shorter steps are the better remedy for a large shortfall, while they are untried.
            hopeless = length * shortfall > LONGEST * (4 if attempt == len(acceptances) else 0.7)
            if not faults or length >= LONGEST or hopeless:
                break
            length = min(int(length * np.clip(1.2 * shortfall, 1.3, 2)), LONGEST)
        if not faults:
            break
    sample = pd.DataFrame(kept.reshape(len(kept), -1).T, columns=list(model.names))
    noticeable = not faults and divergent > len(sample) / 200
    return Run(sample, diagnostics, faults, [f"{diverged}, so a tail may be short."] * noticeable)


def _shortfall(diagnostics: pd.DataFrame) -> float:
    """How many times longer the chains should be. R-hat less 1 falls as one over the length."""
    size = effective_sizes(diagnostics).min()
    excess = diagnostics["rhat"].fillna(np.inf).max() - 1
    return float(max(MIN_ESS / max(size, 1), excess / (MAX_RHAT - 1)))


def draw_study_effects(
    model: CutoffModel, study: int, sample: pd.DataFrame, rng: np.random.Generator
) -> Array:
    """(effect, row): for each row of parameters, a draw of the effects given the study's counts.

    Each is the end of an independence Metropolis chain, whose proposal is a t distribution in the
    coordinates in which the target is nearly standard normal.
    """
    guide, own, blocks = rough_fit(model.data).of_study(study), model.of_study(study), []
    for start in range(0, len(sample), BLOCK):
        rows = sample.iloc[start : start + BLOCK]
        at = model.parameters({name: rows[name].to_numpy() for name in model.names})
        at = at.rescaled(-model.data.log_centre)
        values, weight = np.zeros((4, len(rows))), np.full(len(rows), -np.inf)
        for _ in range(STUDY_STEPS):
            z = rng.standard_normal((4, 1, len(rows)))
            z *= np.sqrt(STUDY_FREEDOM / rng.chisquare(STUDY_FREEDOM, len(rows)))
            proposal = -(STUDY_FREEDOM + 4) / 2 * np.log1p((z * z).sum(axis=0) / STUDY_FREEDOM)
            with np.errstate(all="ignore"):  # a proposal that overflows is rejected
                effects = Effects(own, guide, at, z)
                new = (effects.log_density() - proposal)[0]
            accepted = new > weight - rng.standard_exponential(len(rows))
            values = np.where(accepted, effects.values[:, 0], values)
            weight = np.where(accepted, new, weight)
        blocks.append(replace(at, means=values).rescaled(model.data.log_centre).means)
    return np.hstack(blocks)
