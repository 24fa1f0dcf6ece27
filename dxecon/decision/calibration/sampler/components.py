"""One part of a proposal: a multivariate t distribution that can bend along a ridge."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.calibration.sampler.bends import Bend, fit_bend
from dxecon.decision.calibration.sampler.particles import DIMENSION
from dxecon.graph.streams import Array, Flags

NARROWEST = 1e-12


def degrees_of_freedom(dimensions: int) -> int:
    """Heavy tails waste more proposals the more dimensions there are."""
    return 4 + dimensions


@dataclass(frozen=True)
class Component:
    centre: Array  # (dimension, 1)
    axes: Array  # a column each, widest first
    widths: Array  # (dimension, 1)
    bend: Bend | None = None

    def whitened(self, z: Array) -> Array:
        return (self.axes / self.widths.T).T @ (z - self.centre)

    def residuals(self, z: Array) -> Array:
        """The points in coordinates where the component is a standard t."""
        return self.bend.straighten(self.whitened(z)) if self.bend else self.whitened(z)

    def points(self, residuals: Array) -> Array:
        u = self.bend.apply(residuals) if self.bend else residuals
        return self.centre + (self.axes * self.widths.T) @ u

    def draws(self, count: int, generator: np.random.Generator) -> Array:
        freedom = degrees_of_freedom(len(self.centre))
        scales = np.sqrt(freedom / generator.chisquare(freedom, count))
        return self.points(scales * generator.standard_normal((len(self.centre), count)))

    def log_density(self, z: Array) -> Array:
        dimensions = len(z)
        freedom = degrees_of_freedom(dimensions)
        constant = (
            math.lgamma((freedom + dimensions) / 2)
            - math.lgamma(freedom / 2)
            - dimensions / 2 * math.log(freedom * math.pi)
            - np.log(self.widths).sum()
            + (np.log(self.bend.linear.diagonal()).sum() if self.bend else 0)
        )
        squares = (self.residuals(z) ** 2).sum(axis=DIMENSION)
        return constant - (freedom + dimensions) / 2 * np.log1p(squares / freedom)

    @property
    def terms(self) -> int:
        """How many numbers were fitted."""
        dimensions = len(self.centre)
        bending = np.count_nonzero(self.bend.curved) if self.bend else 0
        return dimensions * (dimensions + 3) // 2 + int(bending)


def from_moments(centre: Array, covariance: Array) -> Component:
    variances, axes = np.linalg.eigh(covariance)
    floor = max(variances[-1] * 1e-15, NARROWEST**2)
    return Component(centre, axes[:, ::-1], np.sqrt(variances[::-1, None].clip(floor)))


def fit_component(z: Array, weights: Array) -> Component:
    """The component of weighted points, bent where that would predict new points better."""
    weights = weights / weights.sum()
    centre = (z @ weights)[:, None]
    covariance = ((z - centre) * weights) @ (z - centre).T
    tied = _is_tied((z - centre) / np.sqrt(covariance.diagonal())[:, None].clip(NARROWEST), weights)
    # Chance correlations would spread a ridge of a few coordinates over every axis.
    straight = from_moments(
        centre, covariance * (np.outer(tied, tied) | np.eye(len(z), dtype=bool))
    )
    return replace(straight, bend=fit_bend(straight.whitened(z), weights))


def _is_tied(standardised: Array, weights: Array) -> Flags:
    """Whether each coordinate clearly goes with another, or with another's square."""
    squares = standardised**2 - 1
    squares /= np.sqrt(squares**2 @ weights)[:, None].clip(NARROWEST)
    weighted = (standardised * weights).T
    correlations = np.maximum(abs(standardised @ weighted), abs(squares @ weighted))
    np.fill_diagonal(correlations, 0)
    clear = correlations > 4 * np.sqrt(weights @ weights)
    return np.asarray((clear | clear.T).any(axis=DIMENSION))
