"""The parametric bootstrap of a binomial mixed model."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import expit
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.quadrature.likelihood import Counts, logits

logger = logging.getLogger(__name__)

BATCH = 200_000  # simulated studies of two effects held at a time


class Replicates(NamedTuple):
    """Bootstrap estimates, and how many simulated reviews were tried and gave none."""

    parameters: Array
    tried: int
    infinite: int
    unconverged: int


def bootstrap(parameters: Array, counts: Counts, size: int, rng: np.random.Generator) -> Replicates:
    """Simulate reviews from a fit, at the studies' own sizes, and refit each.

    Parameters
    ----------
    parameters
        The fit's row of parameters.
    counts
        The studies that it was fitted to.
    size
        How many estimates are wanted. A review that has none is replaced.
    rng
        The source of the simulated effects and counts.

    Returns
    -------
    Replicates
        Fewer than `size` only if under one review in a hundred has an estimate.
    """
    design, (cells, _, studies) = counts.design, counts.total.shape
    ladder = mixed_model.refit_ladder(parameters, counts)
    room = max(1, BATCH // (studies * cells // 2 * (1 if design.effects <= 2 else 5)))
    kept: list[Array] = []
    found = tried = infinite = 0
    while found < size and tried < 100 * size:
        if tried and size - found > room / 2:
            logger.info("Bootstrap: %s of %s refits", f"{found:,}", f"{size:,}")
        batch = min(size - found, room)
        effects = rng.standard_normal((design.effects, batch, studies))
        accuracy = expit(logits(parameters[None], *effects, design=design))
        total = np.broadcast_to(counts.total, accuracy.shape)
        correct = rng.binomial(total.astype(np.int64), accuracy).astype(float)
        simulated = replace(counts, correct=correct, total=total)
        estimates = mixed_model.refit(parameters, simulated, ladder)
        kept.append(estimates[np.isfinite(estimates).all(axis=-1)])
        found += len(kept[-1])
        tried += batch
        infinite += int((~mixed_model.has_finite_estimate(simulated).all(axis=0)).sum())
    return Replicates(np.concatenate(kept), tried, infinite, tried - found - infinite)
