"""A mixture of multivariate t distributions, learnt by adaptive importance sampling.

Nothing here knows the model: a target is any log density of many points at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import gammaln, ndtr

LogDensity = Callable[[Array], Array]

COMPONENTS = 3
FREEDOM = 8.0
ROUND = 1000  # importance draws
MAX_ROUNDS = 10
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
            chosen = which == index
            points[chosen] = points[chosen] @ factor.T + self.centres[index]
        return points

    def log_density(self, points: Array) -> Array:
        """The normalised log density of each point."""
        return _log_sum(self.components_at(np.ascontiguousarray(points.T))[0])

    def components_at(self, columns: Array) -> tuple[Array, Array]:
        """Each component's log of share times density, and squared distance, at each column."""
        size, freedom = len(columns), self.freedom[:, None]
        factors = np.linalg.cholesky(self.scales)
        standard = np.linalg.inv(factors) @ (columns - self.centres[..., None])
        distance = np.einsum("kin,kin->kn", standard, standard)
        constant = (
            np.log(self.shares[:, None])
            + gammaln((freedom + size) / 2)
            - gammaln(freedom / 2)
            - size / 2 * np.log(np.pi * freedom)
            - np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1, keepdims=True)
        )
        return constant - (freedom + size) / 2 * np.log1p(distance / freedom), distance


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
        y = self.mixture.draw(size, rng)
        return self.centre + self.scale * _bend(y, self.skew)

    def log_density(self, points: Array) -> Array:
        """The normalised log density of each point."""
        x = (points - self.centre) / self.scale
        y = _bend(x, -self.skew)
        log_slope = np.log((1 + y * y) / (1 + x * x)).sum(axis=-1) / 2 - np.log(self.scale).sum()
        return self.mixture.log_density(y) + log_slope


def _bend(y: Array, skew: Array) -> Array:
    return y * np.cosh(skew) + np.sqrt(1 + y * y) * np.sinh(skew)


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
    points = _bend((points - middle) / scale, -skew)
    centre = weights @ points
    overall = np.cov(points.T, aweights=weights, ddof=0)
    mixture = Mixture(
        np.full(components, 1 / components),
        (centre + points[rng.choice(len(points), components, p=weights)]) / 2,
        np.array([overall] * components),
        np.full(components, FREEDOM),
    )
    columns = np.ascontiguousarray(points.T)
    for _ in range(4 * components):
        parts, distance = mixture.components_at(columns)
        members = effective * weights * np.exp(parts - _log_sum(parts))
        pull = members * (FREEDOM + size) / (FREEDOM + distance)
        # Every component also holds `size` imaginary points from the whole, so none collapses.
        held = members.sum(axis=-1) + size
        centres = (pull @ points + size * centre) / (pull.sum(axis=-1, keepdims=True) + size)
        offsets = columns - centres[..., None]
        scales = ((pull[:, None] * offsets) @ offsets.mT + size * overall) / held[:, None, None]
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
