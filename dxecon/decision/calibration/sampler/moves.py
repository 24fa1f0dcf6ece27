"""Metropolis-Hastings moves of all particles at once, proposed by mixtures.

A move is a fresh draw from the mixture, or a Crank-Nicolson step within the particle's own
component (Cotter et al. 2013, Stat Sci 28:424), given the latent scale that makes a t normal. Each
is reversible for the mixture, so each is accepted by the ratio of target to mixture.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from dxecon.decision.calibration.sampler.components import degrees_of_freedom
from dxecon.decision.calibration.sampler.mixture import (
    Mixture,
    Mixtures,
    log_total,
    pick,
)
from dxecon.decision.calibration.sampler.particles import (
    DIMENSION,
    HALVES,
    Likelihood,
    Particles,
)
from dxecon.graph.streams import Array, Integers

STEPS = np.array([1, 0.7, 0.4, 0.2, 0.08, 0.02])
FRESH = 0  # the step that forgets the particle and its component
LEAST_CHANCE = 0.01
# Where the mixture is this much too thin, in logs, fresh draws are refused and steps do better.
STUCK = 2.0
STUCK_CHANCES = np.array([0.2, 0.25, 0.2, 0.15, 0.12, 0.08])


@dataclass(eq=False)
class Walk:
    """Particles that move about prior x likelihood^power."""

    likelihood: Likelihood
    generator: np.random.Generator
    particles: Particles
    mixtures: Mixtures
    power: float
    chances: Array = field(default_factory=lambda: np.array([0.95, *[LEAST_CHANCE] * 5]))

    def __post_init__(self) -> None:
        self.start = self.particles
        self.moves = 0
        self._tables, self.log_ratio = self._weigh(self.particles)
        self.fresh_ratios = self.log_ratio  # of the latest fresh proposals
        self._stuck_above = np.median(self.log_ratio) + STUCK
        self._tried, self._accepted = np.ones(len(STEPS)), np.zeros(len(STEPS))

    def anew(self, particles: Particles, mixtures: Mixtures, power: float = 1) -> "Walk":
        """Another walk, which keeps the tuning of this one."""
        return replace(self, particles=particles, mixtures=mixtures, power=power)

    @property
    def fresh_acceptance(self) -> float:
        """Near 1 when the mixtures are like the target."""
        return self._accepted[FRESH] / self._tried[FRESH]

    def move(self) -> None:
        rows, log_chances = np.arange(len(self.particles)), self._log_chances(self.log_ratio)
        kinds = pick(log_chances, self.generator)
        z = np.empty_like(self.particles.z)
        for half, mixture, table in zip(HALVES, self.mixtures, self._tables, strict=True):
            own = self.particles.z[:, half]
            z[:, half] = _propose(mixture, own, table, kinds[half], self.generator)
        proposed = self.likelihood(z)
        tables, log_ratio = self._weigh(proposed)
        # The way back may choose this kind of step with another chance.
        hastings = (self._log_chances(log_ratio) - log_chances)[kinds, rows]
        gain = log_ratio - self.log_ratio + hastings
        accepted = gain > -self.generator.exponential(size=len(rows))

        free = self.log_ratio <= self._stuck_above
        self._tried += np.bincount(kinds[free], minlength=len(STEPS))
        self._accepted += np.bincount(kinds[free & accepted], minlength=len(STEPS))
        self.particles = self.particles.replaced(accepted, proposed)
        for half, old, new in zip(HALVES, self._tables, tables, strict=True):
            np.copyto(old, new, where=accepted[half])
        self.log_ratio = np.where(accepted, log_ratio, self.log_ratio)
        self.fresh_ratios = log_ratio[kinds == FRESH]
        self.moves += 1

    def tune(self) -> None:
        """Favour the steps that have carried particles furthest."""
        travel = (self._accepted + 0.1) / self._tried * STEPS**2
        travel[FRESH] *= 2  # it alone passes between modes
        chances = travel**2 / (travel**2).sum() + LEAST_CHANCE
        chances[FRESH] += 0.2
        self.chances = chances / chances.sum()

    def _log_chances(self, log_ratio: Array) -> Array:
        """(kind of step, row)"""
        stuck = log_ratio > self._stuck_above
        return np.where(stuck, np.log(STUCK_CHANCES)[:, None], np.log(self.chances)[:, None])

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
    labels = pick(np.where(fresh, np.log(mixture.shares)[:, None], table), generator)
    members = [np.flatnonzero(labels == label) for label in range(len(mixture.shares))]
    residuals = np.zeros_like(z)
    for component, own in zip(mixture.components, members, strict=True):
        stepping = own[~fresh[own]]
        residuals[:, stepping] = component.residuals(z[:, stepping])
    freedom = degrees_of_freedom(len(z))
    scales = np.sqrt(
        (freedom + (residuals**2).sum(axis=DIMENSION))
        / generator.chisquare(np.where(fresh, freedom, freedom + len(z)))
    )
    steps, noise = STEPS[kinds], generator.standard_normal(z.shape)
    residuals = np.sqrt(1 - steps**2) * residuals + steps * scales * noise
    proposed = np.empty(z.shape)
    for component, own in zip(mixture.components, members, strict=True):
        proposed[:, own] = component.points(residuals[:, own])
    return proposed
