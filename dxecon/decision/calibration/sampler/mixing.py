"""How well particles have mixed, from where they were and where they are.

An array here has a value for each coordinate, and then one for the log likelihood.
"""

import numpy as np

from dxecon.decision.calibration.sampler.particles import ROW, Particles
from dxecon.graph.streams import Array

TINY = np.finfo(float).tiny


def memory(before: Particles, after: Particles) -> Array:
    """The correlation of the values, or of their distances from the mean if that is higher."""
    one, other = _centred(_values(before)), _centred(_values(after))
    spread = _correlation(_centred(abs(one[:-1])), _centred(abs(other[:-1])))
    return np.maximum(_correlation(one, other), np.append(spread, 0))


def drift(before: Particles, after: Particles) -> Array:
    """How far the mean has gone, in standard errors."""
    one, other = _values(before), _values(after)
    error = np.sqrt((one.var(axis=ROW) + other.var(axis=ROW)) / len(before))
    return abs((other - one).mean(axis=ROW)) / error.clip(TINY)


def unmoved(before: Particles, after: Particles) -> float:
    """The share of particles that have accepted nothing."""
    return (before.z[0] == after.z[0]).mean()


def _values(particles: Particles) -> Array:
    return np.vstack([particles.z, particles.log_likelihood])


def _centred(values: Array) -> Array:
    values = values - values[:, :1]  # so that a constant becomes exactly zero
    return values - values.mean(axis=ROW, keepdims=True)


def _correlation(one: Array, other: Array) -> Array:
    scale = np.linalg.norm(one, axis=ROW) * np.linalg.norm(other, axis=ROW)
    return (one * other).sum(axis=ROW) / scale.clip(TINY)
