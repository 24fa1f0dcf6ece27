"""Find the modes that tempering lost, and put particles in them.

A narrow mode that fits better than a wide one has almost no weight until the power is near 1, and
by then no particle is left near it. Climbs from the prior find it. The chains then set its weight,
or fail to mix and say so.
"""

from dataclasses import dataclass

import numpy as np

from dxecon.decision.calibration.sampler.climbing import climb, laplace
from dxecon.decision.calibration.sampler.components import Component
from dxecon.decision.calibration.sampler.mixture import Mixture, log_total
from dxecon.decision.calibration.sampler.moves import Walk
from dxecon.decision.calibration.sampler.particles import Particles, joined
from dxecon.decision.calibration.sampler.tempering import feasible_prior
from dxecon.graph.streams import Array, Flags

MAX_SUMMITS = 24  # that one search measures
LEAST_ODDS = 1e-4  # of a mode that is worth a visit
MOST_SEEDED = 0.25  # the share of particles that move to new modes


@dataclass(frozen=True)
class Mode:
    component: Component
    seeds: Particles
    odds: float  # its mass that the mixtures miss, against all that they reach; at most 1


def lost_modes(walk: Walk) -> list[Mode]:
    """Those where the posterior is far denser than the mixtures, from new climbs each time."""
    likelihood, dimensions = walk.likelihood, walk.likelihood.dimensions
    # Judged by proposals, since many particles may be stuck in a mode that the mixtures lack.
    ratios = walk.fresh_ratios
    high_ratio = np.quantile(ratios, 0.95, method="higher") + 2
    log_mass = _log_mean(ratios.clip(max=high_ratio))
    low_density = np.quantile(walk.particles.log_density(), 0.01)

    def is_covered(points: Particles) -> Flags:
        proposed = np.max([mixture.log_density(points.z) for mixture in walk.mixtures], axis=0)
        return points.log_density() - proposed < high_ratio

    def is_known(points: Particles) -> Flags:
        return is_covered(points) & (points.log_density() > low_density)

    def measured(summit: Particles, component: Component) -> Mode:
        """By importance sampling, since a normal approximation can overstate a ridge or an edge."""
        drawn = likelihood(component.draws(40 + 20 * dimensions, walk.generator))
        weights = drawn.log_density() - component.log_density(drawn.z)
        log_odds = _log_mean(np.where(is_covered(drawn), -np.inf, weights)) - log_mass
        poor = drawn.log_density() < summit.log_density() - dimensions - 5
        return Mode(component, drawn.replaced(poor, summit), np.exp(min(log_odds, 0)))

    count = max(64, len(walk.particles) // 2 // (dimensions + 1))
    stuck = walk.particles[np.argsort(walk.log_ratio)[-16:]]
    starts = joined([feasible_prior(likelihood, count, walk.generator), stuck])
    summits, inverses = climb(likelihood, starts, is_known)
    found: list[Mode] = []
    waiting = ~is_covered(summits)
    while waiting.any() and len(found) < MAX_SUMMITS:
        best = np.where(waiting, summits.log_density(), -np.inf).argmax()
        summit = summits[best : best + 1]
        found.append(measured(summit, laplace(likelihood, summit, inverses[best])))
        excess = summits.log_density() - found[-1].component.log_density(summits.z)
        waiting &= excess > excess[best] + 1  # the rest are on this same hill
    return [mode for mode in found if mode.odds > LEAST_ODDS]


def seeded(walk: Walk, modes: list[Mode]) -> Walk:
    """A walk with a component and some particles in each of these modes too."""
    most = int(MOST_SEEDED * len(walk.particles) / len(modes))
    seeds = joined([mode.seeds[:most] for mode in modes])
    added = tuple(mode.component for mode in modes)
    shares = np.full(len(added), MOST_SEEDED / len(added))
    mixtures = tuple(
        Mixture(old.components + added, np.r_[(1 - MOST_SEEDED) * old.shares, shares])
        for old in walk.mixtures
    )
    walk = walk.anew(joined([seeds, walk.particles[len(seeds) :]]), mixtures)
    for _ in range(4):  # so that the next fit has distinct points, in about the right shares
        walk.move()
    return walk


def _log_mean(logs: Array) -> float:
    """Finite, even if all are -inf."""
    return float(log_total(logs.clip(np.finfo(float).min / 4)) - np.log(len(logs)))
