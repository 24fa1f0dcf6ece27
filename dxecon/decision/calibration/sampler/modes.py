"""Find the modes that tempering lost, and put particles in them.

A narrow mode that fits better than a wide one has almost no weight until the power is near 1, and
by then no particle is left near it. Climbs from the prior find it. The chains then set its weight,
or fail to mix and say so.
"""

import math

import numpy as np

from dxecon.decision.calibration.sampler.climbing import climb
from dxecon.decision.calibration.sampler.components import Component, from_moments
from dxecon.decision.calibration.sampler.mixture import Mixture
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import Likelihood, Particles, joined
from dxecon.graph.streams import Array, Flags

MAX_SUMMITS = 24  # that are measured
LEAST_MASS = 1e-4  # of a mode worth a visit, against all that the particles cover
MOST_SEEDED = 0.25  # the share of particles that move to new modes


def with_lost_modes(walk: Walk, prior: Particles) -> Walk:
    """The walk as it is or, if the mixture lacks a mode, a new one that has it."""
    likelihood = walk.likelihood
    # Judged by proposals, since many particles may be stuck in a mode that the mixtures lack.
    log_mass = np.quantile(walk.fresh_ratios, 0.95, method="higher")
    high_ratio = log_mass + 2
    low_density = np.quantile(walk.particles.log_density(), 0.01)

    def is_covered(points: Particles) -> Flags:
        proposed = np.max([mixture.log_density(points.z) for mixture in walk.mixtures], axis=0)
        return points.log_density() - proposed < high_ratio

    def is_known(points: Particles) -> Flags:
        return is_covered(points) & (points.log_density() > low_density)

    count = max(64, len(prior) // 2 // (likelihood.dimensions + 1))
    stuck = walk.particles[np.argsort(walk.log_ratio)[-16:]]
    summits, inverses = climb(likelihood, joined([prior[:count], stuck]), is_known)
    found: list[tuple[Particles, Component]] = []
    waiting = ~is_covered(summits)
    for _ in range(MAX_SUMMITS):
        if not waiting.any():
            break
        best = np.where(waiting, summits.log_density(), -np.inf).argmax()
        summit = summits[best : best + 1]
        component = _laplace(likelihood, summit, inverses[best])
        log_masses = summits.log_density() - component.log_density(summits.z)
        waiting &= log_masses > log_masses[best] + 1
        if log_masses[best] > log_mass + math.log(LEAST_MASS):
            found.append((summit, component))
    return _seeded(walk, found) if found else walk


def _laplace(likelihood: Likelihood, summit: Particles, guess: Array) -> Component:
    """The normal approximation, by differences along the axes of a guess at its covariance."""
    rough = from_moments(summit.z, guess)
    steps = 0.01 * rough.axes * rough.widths.clip(max=1).T
    first, second = np.triu_indices(len(steps))
    offsets = np.hstack([steps, steps[:, first] + steps[:, second]])
    either_side = likelihood(summit.z + np.hstack([offsets, -offsets])).log_density()
    if not np.isfinite(either_side).all():
        return rough
    falls = 2 * summit.log_density() - either_side.reshape(2, -1).sum(axis=0)
    single, double = falls[: len(steps)], falls[len(steps) :]
    curvature = np.empty_like(steps)
    curvature[first, second] = curvature[second, first] = (
        double - single[first] - single[second]
    ) / 2
    undo = np.linalg.inv(steps)
    precisions, axes = np.linalg.eigh(undo.T @ curvature @ undo)
    return from_moments(summit.z, (axes / abs(precisions).clip(1)) @ axes.T)


def _seeded(walk: Walk, found: list[tuple[Particles, Component]]) -> Walk:
    """Particles drawn round each summit, or at it where the draw is far worse."""
    particles, generator = walk.particles, walk.generator
    each = min(40 + 20 * len(particles.z), int(MOST_SEEDED * len(particles) / len(found)))
    seeds = []
    for summit, component in found:
        noise = generator.standard_normal((len(summit.z), each))
        drawn = walk.likelihood(component.points(noise))
        poor = drawn.log_density() < summit.log_density() - len(noise) - 5
        seeds.append(drawn.replaced(poor, summit))
    added = tuple(component for _, component in found)
    shares = np.full(len(added), MOST_SEEDED / len(added))
    mixtures = tuple(
        Mixture(old.components + added, np.r_[(1 - MOST_SEEDED) * old.shares, shares])
        for old in walk.mixtures
    )
    particles = joined([*seeds, particles[each * len(found) :]])
    seeded = walk.anew(particles, mixtures)
    for _ in range(4):
        seeded.move()
    return seeded
