"""A mixture of components, fitted to weighted particles by splitting and reassigning them."""

from dataclasses import dataclass

import numpy as np

from dxecon.decision.calibration.sampler.components import Component, fit_component
from dxecon.decision.calibration.sampler.particles import DIMENSION, HALVES, ROW
from dxecon.graph.streams import Array, Flags, Integers

COMPONENT = 0  # tables are (component, row)
MAX_COMPONENTS = 48
EVEN_SHARE = 0.15  # of proposals, dealt equally so that small modes and far ends are visited


@dataclass(frozen=True)
class Mixture:
    components: tuple[Component, ...]
    shares: Array

    def table(self, z: Array) -> Array:
        """The log of share x density, for each component and point."""
        densities = np.array([component.log_density(z) for component in self.components])
        return densities + np.log(self.shares)[:, None]

    def log_density(self, z: Array) -> Array:
        return log_total(self.table(z))


# What proposes the moves of each of the HALVES.
Mixtures = tuple[Mixture, ...]


def log_total(table: Array) -> Array:
    top = table.max(axis=COMPONENT)
    return top + np.log(np.exp(table - top).sum(axis=COMPONENT))


def pick(table: Array, generator: np.random.Generator) -> Integers:
    """A row of the table for each column, with chances in proportion to exp(table)."""
    running = np.exp(table - table.max(axis=COMPONENT)).cumsum(axis=COMPONENT)
    return (running < generator.random(table.shape[ROW]) * running[-1]).sum(axis=COMPONENT)


def prior_mixture(dimensions: int) -> Mixture:
    whole = Component(np.zeros((dimensions, 1)), np.eye(dimensions), np.ones((dimensions, 1)))
    return Mixture((whole,), np.ones(1))


def refit_across(
    mixtures: Mixtures, z: Array, weights: Array, generator: np.random.Generator, *, split: bool
) -> Mixtures:
    """Fit each half's mixture to the other half.

    A mixture fitted to the particles that it moves is too dense wherever one happens to be. They
    then leave the tails faster than others arrive, and the posterior comes out too narrow.
    """
    return tuple(
        _refit(mixture, z[:, other], weights[other], generator, split=split)
        for mixture, other in zip(mixtures, reversed(HALVES), strict=True)
    )


def _refit(
    mixture: Mixture, z: Array, weights: Array, generator: np.random.Generator, *, split: bool
) -> Mixture:
    """One step of stochastic EM (Celeux and Diebolt 1985), which may also halve each component."""
    labels = pick(mixture.table(z), generator)
    parts: list[tuple[Component, float]] = []
    room = MAX_COMPONENTS - len(mixture.components)
    for label, old in enumerate(mixture.components):
        own = (labels == label) & (weights > 0)
        points, masses = z[:, own], weights[own]
        if not _enough(points, masses):
            # Too few to fit: a small mode keeps its component while it has any particle.
            parts += [(old, masses.sum())] if own.any() else []
            continue
        whole = fit_component(points, masses)
        halves = _halves(whole, points, masses) if split and room > 0 else []
        room -= bool(halves)
        parts += halves or [(whole, masses.sum())]
    components, totals = zip(*parts, strict=True)
    shares = np.array(totals) / sum(totals)
    return Mixture(components, (1 - EVEN_SHARE) * shares + EVEN_SHARE / len(shares))


def _effective_points(z: Array, weights: Array) -> float:
    """Kish's effective size, with the copies of a particle counted as one."""
    merged = np.bincount(np.unique(z[0], return_inverse=True)[1], weights / weights.max())
    return merged.sum() ** 2 / (merged @ merged)


def _enough(z: Array, weights: Array) -> bool:
    return len(weights) > 0 and _effective_points(z, weights) >= 3 * len(z) + 6


def _halves(whole: Component, z: Array, weights: Array) -> list[tuple[Component, float]]:
    """Two components in place of one, if they fit better by more than their extra terms explain."""
    shares = weights / weights.sum()
    trials = [_fit_sides(z, weights, side) for side in _cuts(whole.whitened(z), shares)]
    best = _best(trials, z, weights)
    if best is None:
        return []
    again = _fit_sides(z, weights, best.table(z).argmax(axis=COMPONENT) == 0)
    best = _best([best, again], z, weights) or best
    gain = np.average(best.log_density(z) - whole.log_density(z), weights=weights)
    extra = sum(half.terms for half in best.components) - whole.terms
    if gain < 0.02 + 1.5 * max(extra, len(z)) / _effective_points(z, weights):
        return []
    return list(zip(best.components, best.shares * weights.sum(), strict=True))


def _best(trials: list[Mixture | None], z: Array, weights: Array) -> Mixture | None:
    return max(filter(None, trials), key=lambda own: own.log_density(z) @ weights, default=None)


def _cuts(u: Array, weights: Array) -> list[Flags]:
    """Across the widest axis, the most skewed direction (a bend) and the flattest (two modes)."""
    squares = (u**2).sum(axis=DIMENSION)
    flattest = np.linalg.eigh((u * weights * squares) @ u.T)[1][:, 0]
    third = np.hstack([(u * weights * axis) @ u.T for axis in u])
    skewed = np.linalg.eigh(third @ third.T)[1][:, -1]
    directions = [u[0]]
    for direction in (skewed, flattest):
        along = direction @ u
        if all(abs(along * weights @ other) < 0.9 for other in directions):
            directions.append(along)
    return [_two_means(along, weights) for along in directions]


def _two_means(along: Array, weights: Array) -> Flags:
    """The cut of a centred variable that leaves least variance within its sides (Otsu 1979)."""
    order = np.argsort(along)
    below, totals = weights[order].cumsum(), (weights * along)[order].cumsum()
    return along > along[order[(totals**2 / (below * (1 - below) + 1e-9)).argmax()]]


def _fit_sides(z: Array, weights: Array, side: Flags) -> Mixture | None:
    sides = [(z[:, own], weights[own]) for own in (side, ~side)]
    if not all(_enough(*own) for own in sides):
        return None
    return Mixture(
        tuple(fit_component(*own) for own in sides),
        np.array([masses.sum() for _, masses in sides]) / weights.sum(),
    )
