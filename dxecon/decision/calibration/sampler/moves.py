"""Metropolis-Hastings moves of all particles at once, proposed by a mixture.

A move is a fresh draw from the mixture, or a Crank-Nicolson step within the particle's own
component (Cotter et al. 2013, Stat Sci 28:424), given the latent scale that makes a t normal. Each
is reversible for the mixture, so each is accepted by the ratio of target / mixture.
"""

import numpy as np

from dxecon.decision.calibration.sampler.components import degrees_of_freedom
from dxecon.decision.calibration.sampler.mixture import (
    Mixture,
    Mixtures,
    log_total,
    pick_components,
)
from dxecon.decision.calibration.sampler.particles import (
    DIMENSION,
    HALVES,
    ROW,
    Likelihood,
    Particles,
)
from dxecon.graph.streams import Array, Flags, Integers

STEPS = np.array([1, 0.7, 0.4, 0.2, 0.08, 0.02])
FRESH = 0  # the step that forgets the particle and its component
LEAST_CHANCE = 0.02


class Walk:
    """Particles that move about prior x likelihood^power."""

    def __init__(
        self,
        likelihood: Likelihood,
        particles: Particles,
        mixtures: Mixtures,
        power: float,
        generator: np.random.Generator,
    ) -> None:
        self.likelihood, self.mixtures, self.power = likelihood, mixtures, power
        self.generator = generator
        self.start = self.particles = particles
        self.moves = 0
        self._tables, self.log_ratio = self._weigh(particles)
        self.proposed_ratios = self.log_ratio  # of the latest fresh proposals
        self._chances = 0.3 ** np.arange(len(STEPS)) + LEAST_CHANCE
        self._tried, self._accepted = np.ones(len(STEPS)), np.zeros(len(STEPS))

    @property
    def fresh_acceptance(self) -> float:
        """Near 1 when the mixture is like the target."""
        return self._accepted[FRESH] / self._tried[FRESH]

    def move(self) -> None:
        count = len(self.particles)
        kinds = self.generator.choice(len(STEPS), count, p=self._chances / self._chances.sum())
        z = np.empty_like(self.particles.z)
        for half, mixture, table in zip(HALVES, self.mixtures, self._tables, strict=True):
            z[:, half] = _propose(
                mixture, self.particles.z[:, half], table, kinds[half], self.generator
            )
        proposed = self.likelihood(z)
        tables, log_ratio = self._weigh(proposed)
        accepted: Flags = log_ratio - self.log_ratio > -self.generator.exponential(size=count)
        self.particles = self.particles.replaced(accepted, proposed)
        for half, old, new in zip(HALVES, self._tables, tables, strict=True):
            np.copyto(old, new, where=accepted[half])
        self.log_ratio = np.where(accepted, log_ratio, self.log_ratio)
        self._tried += np.bincount(kinds, minlength=len(STEPS))
        self._accepted += np.bincount(kinds[accepted], minlength=len(STEPS))
        self.proposed_ratios = log_ratio[kinds == FRESH]
        self.moves += 1

    def tune(self) -> None:
        """Favour the steps that have carried particles furthest."""
        travel = (self._accepted + 0.1) / self._tried * STEPS**2
        travel[FRESH] *= 2  # it alone passes between modes
        self._chances = travel**2 / (travel**2).sum() + LEAST_CHANCE

    def memory(self) -> Array:
        """For each coordinate, the correlation with the start, in value or distance from the mean.

        The log likelihood's correlation comes last.
        """
        before, after = self.start.z, self.particles.z
        centre = after.mean(axis=ROW, keepdims=True)
        spread = _correlation(abs(before - centre), abs(after - centre))
        fit = _correlation(self.start.log_likelihood, self.particles.log_likelihood)
        return np.append(np.maximum(_correlation(before, after), spread), fit)

    def drift(self) -> Array:
        """How far the mean of each of `memory`'s values has gone, in standard errors."""
        before, after = (
            np.vstack([own.z, own.log_likelihood]) for own in (self.start, self.particles)
        )
        error = np.sqrt((before.var(axis=ROW) + after.var(axis=ROW)) / len(self.start))
        return abs((after - before).mean(axis=ROW)) / np.maximum(error, np.finfo(float).tiny)

    def unmoved(self) -> float:
        return (self.start.z[0] == self.particles.z[0]).mean()

    def _weigh(self, particles: Particles) -> tuple[list[Array], Array]:
        """Each half's table of components, and the log of target / mixture."""
        tables, log_ratio = [], particles.log_density(self.power)
        for half, mixture in zip(HALVES, self.mixtures, strict=True):
            tables.append(mixture.table(particles.z[:, half]))
            log_ratio[half] -= log_total(tables[-1])
        return tables, log_ratio


def _propose(
    mixture: Mixture, z: Array, table: Array, kinds: Integers, generator: np.random.Generator
) -> Array:
    fresh = kinds == FRESH
    labels = generator.choice(len(mixture.shares), len(kinds), p=mixture.shares)
    labels[~fresh] = pick_components(table[:, ~fresh], generator)
    members = [np.flatnonzero(labels == label) for label in range(len(mixture.shares))]
    residuals = np.zeros_like(z)
    for component, own in zip(mixture.components, members, strict=True):
        staying = own[~fresh[own]]
        residuals[:, staying] = component.residuals(z[:, staying])
    freedom = degrees_of_freedom(len(z))
    scales = np.sqrt(
        (freedom + (residuals**2).sum(axis=DIMENSION))
        / generator.chisquare(np.where(fresh, freedom, freedom + len(z)))
    )
    steps = STEPS[kinds]
    noise = generator.standard_normal(z.shape)
    residuals = np.sqrt(1 - steps**2) * residuals + steps * scales * noise
    proposed = np.empty_like(z)
    for component, own in zip(mixture.components, members, strict=True):
        proposed[:, own] = component.points(residuals[:, own])
    return proposed


def _correlation(one: Array, other: Array) -> Array:
    one, other = one - one[..., :1], other - other[..., :1]  # so that a constant is exactly zero
    one = one - one.mean(axis=ROW, keepdims=True)
    other = other - other.mean(axis=ROW, keepdims=True)
    scale = np.sqrt((one**2).sum(axis=ROW) * (other**2).sum(axis=ROW))
    return (one * other).sum(axis=ROW) / np.maximum(scale, np.finfo(float).tiny)
