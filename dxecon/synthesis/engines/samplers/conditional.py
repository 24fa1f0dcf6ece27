"""Draws of a study's effects given its counts and each draw of a model's parameters."""

from collections.abc import Callable

import numpy as np

from dxecon.graph.streams import Array


def independent_chains(
    log_density: Callable[[Array], Array],
    shape: tuple[int, ...],
    rng: np.random.Generator,
    *,
    steps: int,
    freedom: int,
) -> Array:
    """The ends of many independence Metropolis chains, each with a target of its own.

    The proposal is a standard t distribution. Where a target is nearly standard normal, with
    lighter tails than that, its chain forgets its start geometrically fast.

    Parameters
    ----------
    log_density
        From points of this `shape` to each chain's log density.
    shape
        The number of coordinates, and then the axes of the chains.
    rng
        The source of every random number.
    steps, freedom
        The length of each chain, and the proposal's degrees of freedom.
    """
    size, *chains = shape
    point, log_weight = np.zeros(shape), np.full(chains, -np.inf)
    for _ in range(steps):
        x = rng.standard_normal(shape) / np.sqrt(rng.chisquare(freedom, chains) / freedom)
        log_proposal = -(freedom + size) / 2 * np.log1p((x * x).sum(axis=0) / freedom)
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            proposed = log_density(x) - log_proposal
        accept = proposed + rng.standard_exponential(chains) > log_weight
        point, log_weight = np.where(accept, x, point), np.where(accept, proposed, log_weight)
    return point
