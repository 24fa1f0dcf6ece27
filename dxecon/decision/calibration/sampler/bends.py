"""A change of coordinates that straightens a curved ridge.

Each coordinate is centred on a polynomial in those before it. That is a triangular transport map
(Parno and Marzouk 2018, SIAM/ASA J Uncertain Quantif 6:645), whose Jacobian is constant and whose
inverse needs no search.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from dxecon.decision.calibration.sampler.particles import ROW
from dxecon.graph.streams import Array, Integers

MOST_TERMS = {2: 230, 3: 60, 4: 40}  # of a polynomial of each degree
POINTS_PER_TERM = 5
REACH = 5.0  # standard deviations, beyond which a polynomial is not followed
LEAST_GAIN = 1.02  # in narrowness, for which a coordinate is bent
ONE = -1  # the factor that pads a product

Product = tuple[int, ...]  # axes, ascending


@dataclass(frozen=True)
class Bend:
    """residuals = linear @ u + curved @ products of u + constant."""

    factors: Integers  # (factor, product); the last is each product's highest axis, and ascends
    linear: Array
    curved: Array
    constant: Array

    def straighten(self, u: Array) -> Array:
        return self.linear @ u + self.curved @ _products(_near(u), self.factors) + self.constant

    def apply(self, residuals: Array) -> Array:
        """The inverse of `straighten`, one axis after another."""
        u = residuals - self.constant
        near = np.ones((len(u) + 1, u.shape[ROW]))
        products = np.empty((self.factors.shape[1], u.shape[ROW]))
        ends = np.searchsorted(self.factors[-1], np.arange(len(u) + 1))
        for axis in range(len(u)):
            known, new = slice(ends[axis]), slice(ends[axis], ends[axis + 1])
            u[axis] -= self.linear[axis, :axis] @ u[:axis]
            u[axis] -= self.curved[axis, known] @ products[known]
            u[axis] /= self.linear[axis, axis]
            near[axis] = u[axis].clip(-REACH, REACH)
            products[new] = _products(near, self.factors[:, new])
        return u


def fit_bend(u: Array, weights: Array) -> Bend | None:
    """For each axis of whitened points, the polynomial that best predicts a point left out.

    The weights add up to 1. None if no axis gains by a polynomial.
    """
    dimensions = len(u)
    moments = np.triu((u**2 * weights) @ u.T, 1)[:-1]
    ranked = np.argsort(-(moments**2).sum(axis=1)).tolist()  # first those that bend the others
    affordable = 1 / float(weights @ weights) / POINTS_PER_TERM - dimensions
    narrowness = np.full(dimensions, LEAST_GAIN)
    chosen: dict[int, tuple[list[Product], Array]] = {}
    for degree, most in MOST_TERMS.items():
        products = _polynomial(ranked, degree, min(most, affordable))
        if not products:
            break
        rows = _regressions(u, weights, products)
        # Each degree must gain on the last, as it is less safe beyond the points.
        for axis in np.flatnonzero(rows.diagonal() > narrowness).tolist():
            chosen[axis], narrowness[axis] = (products, rows[axis]), rows[axis, axis] * LEAST_GAIN
    return _gathered(chosen, dimensions) if chosen else None


def _polynomial(ranked: list[int], degree: int, most: float) -> list[Product]:
    """The products up to a degree, of as many of the first axes as give at most so many."""
    count = len(ranked)
    while count and math.comb(count + degree, degree) - count - 1 > most:
        count -= 1
    axes = sorted(ranked[:count])
    return [
        own for size in range(2, degree + 1) for own in combinations_with_replacement(axes, size)
    ]


def _regressions(u: Array, weights: Array, products: list[Product]) -> Array:
    """A row for each axis, which turns (u, products, 1) into its standardised residual.

    One Cholesky factorisation regresses every term on those before it, and gives the leverages
    from which follow the errors of points left out (Allen 1974, Technometrics 16:125).
    """
    dimensions, factors = len(u), _factors(products)
    terms = np.vstack([u, _products(_near(u), factors), np.ones(len(weights))])
    order = np.argsort(np.r_[np.arange(dimensions), factors[-1] + 0.5, -1], kind="stable")
    place = np.argsort(order)
    terms = terms[order] * np.sqrt(weights)
    gram = terms @ terms.T
    gram += np.diag(1e-11 * gram.diagonal() + 1e-11)
    inverse = np.tril(np.linalg.inv(np.linalg.cholesky(gram)))
    squares = (inverse @ terms) ** 2
    own = place[:dimensions]
    leverages = (np.arange(len(order)) < own[:, None]) @ squares
    errors = np.sqrt((squares[own] / (1 - leverages.clip(max=0.95)) ** 2).sum(axis=ROW))
    return inverse[np.ix_(own, place)] / errors.clip(1)[:, None]


def _gathered(chosen: dict[int, tuple[list[Product], Array]], dimensions: int) -> Bend:
    """One bend from each axis's own polynomial, without the products that none uses."""
    linear, constant = np.eye(dimensions), np.zeros((dimensions, 1))
    used = {own for axis, (products, _) in chosen.items() for own in products if own[-1] < axis}
    columns = {own: at for at, own in enumerate(sorted(used, key=lambda own: own[::-1]))}
    curved = np.zeros((dimensions, len(columns)))
    for axis, (products, row) in chosen.items():
        linear[axis], constant[axis] = row[:dimensions], row[-1]
        for own, coefficient in zip(products, row[dimensions:-1], strict=True):
            if own[-1] < axis:
                curved[axis, columns[own]] = coefficient
    return Bend(_factors(list(columns)), linear, curved, constant)


def _factors(products: list[Product]) -> Integers:
    degree = max(map(len, products), default=2)
    padded = [(ONE,) * (degree - len(own)) + own for own in products]
    return np.array(padded, dtype=np.int64).reshape(-1, degree).T


def _near(u: Array) -> Array:
    return np.vstack([u.clip(-REACH, REACH), np.ones(u.shape[ROW])])


def _products(near: Array, factors: Integers) -> Array:
    products = near[factors[0]]
    for axes in factors[1:]:
        products *= near[axes]
    return products
