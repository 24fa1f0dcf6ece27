"""Metropolis-Hastings moves of all particles at once, proposed by a mixture.

A move is a fresh draw from the mixture, or a Crank-Nicolson step within the particle's own
component (Cotter et al. 2013, Stat Sci 28:424), given the latent scale that makes a t normal. Each
is reversible for the mixture, so each is accepted by the ratio of target / mixture.
"""

import numpy as np

from dxecon.decision.calibration.sampler.components import degrees_of_freedom
from dxecon.decision.calibration.sampler.mixture import Mixture, log_total, pick_components
from dxecon.decision.calibration.sampler.particles import DIMENSION, ROW, Likelihood, Particles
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
        mixture: Mixture,
        power: float,
        generator: np.random.Generator,
    ) -> None:
        self.likelihood, self.mixture, self.power = likelihood, mixture, power
        self.generator = generator
        self.start = self.particles = particles
        self.moves = 0
        self._table = mixture.table(particles.z)
        self.log_ratio = particles.log_density(power) - log_total(self._table)
        self._chances = 0.3 ** np.arange(len(STEPS)) + LEAST_CHANCE
        self._tried, self._accepted = np.ones(len(STEPS)), np.zeros(len(STEPS))

    @property
    def fresh_acceptance(self) -> float:
        """Near 1 when the mixture is like the target."""
        return self._accepted[FRESH] / self._tried[FRESH]

    def move(self) -> None:
        count = len(self.particles)
        kinds = self.generator.choice(len(STEPS), count, p=self._chances / self._chances.sum())
        proposed = self.likelihood(self._propose(kinds))
        table = self.mixture.table(proposed.z)
        log_ratio = proposed.log_density(self.power) - log_total(table)
        accepted: Flags = log_ratio - self.log_ratio > -self.generator.exponential(size=count)
        self.particles = self.particles.replaced(accepted, proposed)
        self._table = np.where(accepted, table, self._table)
        self.log_ratio = np.where(accepted, log_ratio, self.log_ratio)
        self._tried += np.bincount(kinds, minlength=len(STEPS))
        self._accepted += np.bincount(kinds[accepted], minlength=len(STEPS))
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
        before, after = (np.vstack([own.z, own.log_likelihood]) for own in (self.start, self.particles))
        error = np.sqrt((before.var(axis=ROW) + after.var(axis=ROW)) / len(self.start))
        return abs((after - before).mean(axis=ROW)) / np.maximum(error, np.finfo(float).tiny)

    def unmoved(self) -> float:
        return (self.start.z[0] == self.particles.z[0]).mean()

    def _propose(self, kinds: Integers) -> Array:
        z, generator = self.particles.z, self.generator
        fresh = kinds == FRESH
        labels = generator.choice(len(self.mixture.shares), len(kinds), p=self.mixture.shares)
        labels[~fresh] = pick_components(self._table[:, ~fresh], generator)
        members = [np.flatnonzero(labels == label) for label in range(len(self.mixture.shares))]
        residuals = np.zeros_like(z)
        for component, own in zip(self.mixture.components, members, strict=True):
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
        for component, own in zip(self.mixture.components, members, strict=True):
            proposed[:, own] = component.points(residuals[:, own])
        return proposed


def _correlation(one: Array, other: Array) -> Array:
    one, other = one - one[..., :1], other - other[..., :1]  # so that a constant is exactly zero
    one = one - one.mean(axis=ROW, keepdims=True)
    other = other - other.mean(axis=ROW, keepdims=True)
    scale = np.sqrt((one**2).sum(axis=ROW) * (other**2).sum(axis=ROW))
    return (one * other).sum(axis=ROW) / np.maximum(scale, np.finfo(float).tiny)
