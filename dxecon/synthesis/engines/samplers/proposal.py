"""A mixture of multivariate t distributions, learnt by adaptive importance sampling.

Nothing here knows the model: a target is any log density of many points at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import gammaln, ndtr

LogDensity = Callable[[Array], Array]

COMPONENTS = 3
FREEDOM = 8.0
ROUND = 1000  # importance draws
MAX_ROUNDS = 10
BLOCK = 2000  # points at a time, so that they stay in the processor's cache
FEWEST_EFFECTIVE = 150  # weights are tempered until this many points share them


@dataclass(frozen=True)
class Mixture:
    """Each array has a leading axis of components. Points are (point, coordinate)."""

    shares: Array
    centres: Array
    scales: Array
    freedom: Array

    @classmethod
    def around(cls, centre: Array, scale: Array) -> Self:
        """A first guess: one close component and one wide."""
        return cls(
            np.array([0.7, 0.3]),
            np.array([centre, centre]),
            np.array([scale, 3 * scale]),
            np.array([FREEDOM, 4.0]),
        )

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """So many independent points."""
        which = rng.choice(len(self.shares), size, p=self.shares)
        freedom = self.freedom[which]
        points = rng.standard_normal((size, self.centres.shape[-1]))
        points *= np.sqrt(freedom / rng.chisquare(freedom))[:, None]
        for index, factor in enumerate(np.linalg.cholesky(self.scales)):
            chosen = np.flatnonzero(which == index)
            points[chosen] = points.take(chosen, axis=0) @ factor.T + self.centres[index]
        return points

    def log_density(self, points: Array) -> Array:
        """The normalised log density of each point."""
        origin = self.centres[0]  # far from the points, their products would lose digits
        forms, constants = self.quadratics(origin)
        freedom, size = self.freedom[:, None], points.shape[-1]
        found = np.empty(len(points))
        for first in range(0, len(points), BLOCK):
            parts = forms @ _products(points[first : first + BLOCK] - origin)
            np.log(np.maximum(parts, 1, out=parts), out=parts)  # rounding can leave less
            parts *= -(freedom + size) / 2
            parts += constants
            found[first : first + BLOCK] = _log_sum(parts)
        return found

    def quadratics(self, origin: Array | float = 0.0) -> tuple[Array, Array]:
        """For each component, the weights on `_products` of x - origin that give q, and a constant.

        With d the squared distance of x, q is 1 + d / freedom, and the logarithm of the share times
        the density is the constant less (freedom + coordinates) / 2 times log q.
        """
        size, freedom = self.centres.shape[-1], self.freedom[:, None]
        factors = np.linalg.cholesky(self.scales)
        inverse = np.linalg.inv(factors)
        standardising = np.concatenate([-inverse @ (self.centres - origin)[..., None], inverse], -1)
        i, j = _pairs(size + 1)
        forms = (standardising.mT @ standardising)[:, i, j] * (2 - (i == j)) / freedom
        forms[:, 0] += 1
        constants = (
            np.log(self.shares[:, None])
            + gammaln((freedom + size) / 2)
            - gammaln(freedom / 2)
            - size / 2 * np.log(np.pi * freedom)
            - np.log(factors.diagonal(axis1=-2, axis2=-1)).sum(axis=-1, keepdims=True)
        )
        return forms, constants


_pairs = cache(np.triu_indices)


def _products(points: Array) -> Array:
    """Of each pair among 1 and the coordinates, as (pair, point): a quadratic is linear in them."""
    count, size = points.shape
    products = np.empty(((size + 1) * (size + 2) // 2, count))
    products[0], products[1 : size + 1] = 1, points.T
    end = size + 1
    for at in range(1, size + 1):
        start, end = end, end + size + 1 - at
        np.multiply(products[at], products[at : size + 1], out=products[start:end])
    return products


@dataclass(frozen=True)
class Skewed:
    """A mixture in y, with each coordinate centre + scale sinh(asinh y + skew).

    A few components cannot follow a skew in many coordinates at once, so each is first made
    symmetric by itself (Jones and Pewsey 2009, Biometrika 96:761).
    """

    centre: Array
    scale: Array
    skew: Array
    mixture: Mixture

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """So many independent points."""
        y = np.asfortranarray(self.mixture.draw(size, rng))  # numpy is slow along short rows
        points = _bend(y, self.skew)[0]
        points *= self.scale
        points += self.centre
        return points

    def log_density(self, points: Array) -> Array:
        """The normalised log density of each point."""
        y, slopes = _bend((np.asfortranarray(points) - self.centre) / self.scale, -self.skew)
        log_slope = np.log(slopes.prod(axis=-1)) - np.log(self.scale).sum()
        return self.mixture.log_density(y) + log_slope


def _bend(y: Array, skew: Array) -> tuple[Array, Array]:
    """sinh(asinh y + skew), and its slope."""
    root, cosh, sinh = np.sqrt(1 + y * y), np.cosh(skew), np.sinh(skew)
    return y * cosh + root * sinh, cosh + y / root * sinh


def _margins(points: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each coordinate's centre, scale and skew, by least squares on its quantiles."""
    scores, order = np.linspace(-2, 2, 9), points.T.argsort()
    quantiles = [
        np.interp(ndtr(scores), weights[at].cumsum() - weights[at] / 2, column[at])
        for column, at in zip(points.T, order, strict=True)
    ]
    basis = np.column_stack([np.ones_like(scores), scores, np.sqrt(1 + scores**2)])
    centre, slope, bend = np.linalg.lstsq(basis, np.transpose(quantiles))[0]
    skew = np.arctanh(np.clip(bend / slope, -0.7, 0.7))
    return centre, slope / np.cosh(skew), skew


def adaptive_importance_sample(
    target: LogDensity, first: Mixture, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Points that cover the target, and their log importance weights.

    Rounds are pooled, each point weighted against the mixture of all proposals so far (Cornuet
    et al. 2012, Scand J Stat 39:798), until a fresh round is at least half effective.
    """
    proposals: list[Mixture | Skewed] = [first]
    points, heights = np.empty((0, first.centres.shape[-1])), np.empty(0)
    while True:
        fresh = proposals[-1].draw(ROUND, rng)
        points, heights = np.concatenate([points, fresh]), np.append(heights, target(fresh))
        densities = np.array([proposal.log_density(points) for proposal in proposals])
        log_weights = heights - _log_sum(densities)
        good = effective_number((heights - densities[-1])[-ROUND:]) > ROUND / 2
        if (good and len(proposals) > 1) or len(proposals) == MAX_ROUNDS:
            return points, log_weights
        proposals.append(fit_mixture(points, log_weights, rng))


def fit_mixture(
    points: Array, log_weights: Array, rng: np.random.Generator, components: int = COMPONENTS
) -> Skewed:
    """Fit t components by weighted EM, then add wide ones that guard the tails."""
    while effective_number(log_weights) < min(FEWEST_EFFECTIVE, np.isfinite(log_weights).sum() / 2):
        log_weights = 0.8 * log_weights
    weights = normalise(log_weights)
    effective, size = effective_number(log_weights), points.shape[-1]
    middle, scale, skew = _margins(points, weights)
    points = _bend((np.asfortranarray(points) - middle) / scale, -skew)[0]
    centre = weights @ points
    overall = np.cov(points.T, aweights=weights, ddof=0)
    mixture = Mixture(
        np.full(components, 1 / components),
        (centre + points[rng.choice(len(points), components, p=weights)]) / 2,
        np.array([overall] * components),
        np.full(components, FREEDOM),
    )
    products, (i, j) = _products(points), _pairs(size + 1)
    moments = np.empty((components, size + 1, size + 1))
    for _ in range(4 * components):
        forms, constants = mixture.quadratics()
        quadratics = np.maximum(forms @ products, 1)
        parts = constants - (FREEDOM + size) / 2 * np.log(quadratics)
        members = np.exp(parts - parts.max(axis=0))
        members *= effective * weights / members.sum(axis=0)
        sums = (members / quadratics) @ products.T * (1 + size / FREEDOM)
        moments[:, i, j] = moments[:, j, i] = sums
        # Every component also holds `size` imaginary points from the whole, so none collapses.
        held = members.sum(axis=-1) + size
        centres = (moments[:, 0, 1:] + size * centre) / (moments[:, 0, :1] + size)
        centring = np.concatenate([-centres[..., None], [np.eye(size)] * components], axis=-1)
        scales = (centring @ moments @ centring.mT + size * overall) / held[:, None, None]
        mixture = Mixture(held / held.sum(), centres, scales, mixture.freedom)
    return Skewed(middle, scale, skew, _guarded(mixture, centre, overall))


def _guarded(mixture: Mixture, centre: Array, overall: Array) -> Mixture:
    """Add one heavy-tailed component, and one stretched threefold along each coordinate."""
    size = len(centre)
    stretched = [overall + 8 * np.outer(row, row) / row[i] for i, row in enumerate(overall)]
    return Mixture(
        np.concatenate([0.8 * mixture.shares, [0.06], np.full(size, 0.14 / size)]),
        np.concatenate([mixture.centres, [centre] * (size + 1)]),
        np.concatenate([mixture.scales, [2 * overall], 0.7 * np.array(stretched)]),
        np.concatenate([mixture.freedom, [3.0], np.full(size, FREEDOM)]),
    )


def normalise(log_weights: Array) -> Array:
    """Weights that sum to 1, from their logarithms."""
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def effective_number(log_weights: Array) -> float:
    """Kish's effective number of points, 1 / sum(w^2)."""
    return float(1 / (normalise(log_weights) ** 2).sum())


def _log_sum(parts: Array) -> Array:
    """The log of the sum of exponentials down the first axis; scipy's is far slower."""
    top = parts.max(axis=0)
    return np.asarray(top + np.log(np.exp(parts - top).sum(axis=0)))
