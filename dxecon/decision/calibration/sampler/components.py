"""One part of a proposal: a multivariate t distribution that can bend along a ridge.

Along the principal axes, widest first, each coordinate is centred on a quadratic in those before
it. That is a triangular transport map (Parno and Marzouk 2018, SIAM/ASA J Uncertain Quantif 6:645),
so the density is exact and a draw needs no search.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.calibration.sampler.particles import DIMENSION, ROW
from dxecon.graph.streams import Array, Integers

MAX_BENDING_AXES = 20
POINTS_PER_TERM = 5
REACH = 5.0  # standard deviations, beyond which a quadratic is not followed
NARROWEST = 1e-12


def degrees_of_freedom(dimensions: int) -> int:
    """Heavy tails waste more proposals the more dimensions there are."""
    return 4 + dimensions


@dataclass(frozen=True)
class Bend:
    """residuals = linear @ u + quadratic @ (u[first] * u[second]) + constant."""

    first: Integers
    second: Integers  # ascending, and at least `first`
    linear: Array
    quadratic: Array
    constant: Array

    def straighten(self, u: Array) -> Array:
        near = u.clip(-REACH, REACH)
        products = near[self.first] * near[self.second]
        return self.linear @ u + self.quadratic @ products + self.constant

    def apply(self, residuals: Array) -> Array:
        u = residuals - self.constant
        products = np.empty((len(self.first), u.shape[ROW]))
        near = np.empty_like(u)
        ends = np.searchsorted(self.second, np.arange(len(u) + 1))
        for axis in range(len(u)):
            known, new = slice(ends[axis]), slice(ends[axis], ends[axis + 1])
            u[axis] -= self.linear[axis, :axis] @ u[:axis]
            u[axis] -= self.quadratic[axis, known] @ products[known]
            u[axis] /= self.linear[axis, axis]
            near[axis] = u[axis].clip(-REACH, REACH)
            products[new] = near[self.first[new]] * near[axis]
        return u


@dataclass(frozen=True)
class Component:
    centre: Array  # (dimension, 1)
    axes: Array  # a column each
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
        bending = np.count_nonzero(self.bend.quadratic) if self.bend else 0
        return dimensions * (dimensions + 3) // 2 + int(bending)


def from_moments(centre: Array, covariance: Array) -> Component:
    variances, axes = np.linalg.eigh(covariance)
    floor = max(variances[-1] * 1e-15, NARROWEST**2)
    return Component(centre, axes[:, ::-1], np.sqrt(variances[::-1, None].clip(floor)))


def fit_component(z: Array, weights: Array, *, bending: bool = True) -> Component:
    """The component of weighted points, bent where that would predict new points better."""
    weights = weights / weights.sum()
    centre = (z @ weights)[:, None]
    straight = from_moments(centre, ((z - centre) * weights) @ (z - centre).T)
    if not bending:
        return straight
    return replace(straight, bend=_fit_bend(straight.whitened(z), weights))


def _fit_bend(u: Array, weights: Array) -> Bend | None:
    """Regress each axis on the terms before it, all in one Cholesky factorisation."""
    dimensions, points = len(u), 1 / (weights @ weights)
    first, second = _pairs(u, weights, int(points / POINTS_PER_TERM) - dimensions)
    if not len(first):
        return None
    near = u.clip(-REACH, REACH)
    terms = np.vstack([u, near[first] * near[second]])
    means = terms @ weights
    scaled = (terms - means[:, None]) * np.sqrt(weights)
    order = np.argsort(np.r_[np.arange(dimensions), second + 0.5], kind="stable")
    place = np.argsort(order)
    covariance = (scaled @ scaled.T)[np.ix_(order, order)] + 1e-10 * np.eye(len(order))
    rows = np.linalg.inv(np.linalg.cholesky(covariance))[np.ix_(place[:dimensions], place)]
    earlier = place <= place[:dimensions, None]
    # New points lie further from a regression than those that it was fitted to.
    rows *= earlier * (1 - place[:dimensions, None] / points)
    plain = rows.diagonal() < 1.01
    if plain.all():
        return None
    rows[plain] = np.eye(*rows.shape)[plain]
    return Bend(first, second, rows[:, :dimensions], rows[:, dimensions:], -rows @ means[:, None])


def _pairs(u: Array, weights: Array, most: int) -> tuple[Integers, Integers]:
    """At most so many pairs of axes, from those whose squares say most about the others."""
    count = min(len(u) - 1, MAX_BENDING_AXES, (math.isqrt(8 * max(most, 0) + 1) - 1) // 2)
    chosen = np.arange(len(u) - 1)
    if count < len(chosen):
        moments = np.triu((u**2 * weights) @ u.T, 1)[:-1]
        chosen = np.sort(np.argsort(-(moments**2).sum(axis=1))[:count])
    second, first = np.tril_indices(count)
    return chosen[first], chosen[second]
