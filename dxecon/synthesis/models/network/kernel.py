"""The density of a network's study effects, in coordinates where it is nearly standard normal.

Centred effects suit large studies and non-centred ones small studies, and a review has both. A
study's effects theta are N(mu, V), and its counts are about as informative as an estimate y with
diagonal precision W. With K = (V + 1/W)^-1 and B = I - V K, the sampler's coordinates x give

    theta = mu + V K (y - mu) + chol(B V) x.

This is only a change of variables, with its Jacobian: the likelihood is the exact binomial, and a
poor approximation slows the sampler but moves no result. The functions are plain loops for numba,
and share one file because its cache watches no other.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import carray
from numba.extending import register_jitable

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.models.network.structure import NetworkStructure

F = TypeVar("F")
# Plain Python when called from Python, and compiled when called from compiled code.
jitable: Callable[[F], F] = register_jitable
HEADER = 6


def pack(
    structure: NetworkStructure, link: str, cells: Array, places: Integers, ends: Integers
) -> tuple[Array, Integers]:
    """The data as two vectors.

    `cells` has the rows of `density`, then the weights of the two parameters of a split. `places`
    has each cell's row of the covariance, then the mean that it takes.
    """
    sds, correlations = structure.sds, structure.correlations
    sizes = [len(structure.tests), len(sds), max(len(correlations), 1)]
    header = np.array([*sizes, cells.shape[1], len(ends) - 1, list(LINKS).index(link)])
    # Each slot's two SDs and its correlation: where it is among its kind, and a weight, 0 if none.
    where = {name: at for kind in (sds, correlations) for at, name in enumerate(kind)}
    names = np.transpose(structure.slots)
    weights = np.where(names == "", 0.0, 1.0)
    weights[:2] *= structure.scales
    numbers = [cells.ravel(), weights.ravel(), np.array([structure.centring])]
    indices = np.array([where.get(name, 0) for name in names.flat])
    integers = [header, places.ravel(), indices, ends]
    return np.hstack(numbers), np.hstack(integers).astype(np.int64)


def by_address(point: Any, reals: Any, wholes: Any, results: Any, sizes: Any) -> None:
    """The model's log density as a tape's kernel, whose arguments are untyped pointers.

    `point` holds means, split, SDs, correlations and x. Means run by side, and then by test.
    `reals` and `wholes` are from `pack`. `results`, which must be zeros, gets the slope in each
    entry of `point`, then theta, then the log density.
    """
    values, numbers = carray(point, sizes[0]), carray(reals, sizes[1])
    integers, out = carray(wholes, sizes[2]), carray(results, sizes[3])
    tests, n, link = integers[0], integers[3], integers[5]
    split = 2 * tests
    sds = split + 4
    correlations = sds + integers[1]
    x = correlations + integers[2]
    slots, weights = integers[HEADER + 2 * n :], numbers[6 * n :]
    places, anchors = integers[HEADER : HEADER + n], integers[HEADER + n : HEADER + 2 * n]
    step, centring = tests + 1, weights[3 * (tests + 1)]

    mu = np.empty(n)
    for cell in range(n):
        own = split + 2 * (places[cell] // tests)
        mu[cell] = values[anchors[cell]]
        mu[cell] += values[own] * numbers[4 * n + cell] + values[own + 1] * numbers[5 * n + cell]
    covariance, mixing = np.zeros((split, split)), np.empty((step, tests))
    pairs = np.empty((step, 3))  # the two SDs and the correlation of each test, then of the level
    for pair in range(step):
        for k in range(3):
            at = (sds if k < 2 else correlations) + slots[k * step + pair]
            pairs[pair, k] = values[at] * weights[k * step + pair]
        first, second, r = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        for i in range(tests):
            mixing[pair, i] = 1.0 if pair == tests else (i == pair) - centring
        for i in range(tests):
            for j in range(tests):
                share = mixing[pair, i] * mixing[pair, j]
                covariance[i, j] += share * first * first
                covariance[i, tests + j] += share * first * second * r
                covariance[tests + i, j] += share * first * second * r
                covariance[tests + i, tests + j] += share * second * second

    ends = slots[3 * step : 3 * step + integers[4] + 1]
    value, d_x, d_mu, d_covariance, theta = density(
        values[x:], mu, covariance, numbers, places, ends, link
    )

    out[x + 2 * n] = value
    for cell in range(n):
        own = split + 2 * (places[cell] // tests)
        out[anchors[cell]] += d_mu[cell]
        out[own] += d_mu[cell] * numbers[4 * n + cell]
        out[own + 1] += d_mu[cell] * numbers[5 * n + cell]
        out[x + cell], out[x + n + cell] = d_x[cell], theta[cell]
    for pair in range(step):
        d_first = d_both = d_second = 0.0
        for i in range(tests):
            for j in range(tests):
                share = mixing[pair, i] * mixing[pair, j]
                d_first += share * d_covariance[i, j]
                d_both += share * (d_covariance[i, tests + j] + d_covariance[tests + i, j])
                d_second += share * d_covariance[tests + i, tests + j]
        first, second, r = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        slopes = (
            2 * first * d_first + second * r * d_both,
            2 * second * d_second + first * r * d_both,
            first * second * d_both,
        )
        for k in range(3):
            at = (sds if k < 2 else correlations) + slots[k * step + pair]
            out[at] += slopes[k] * weights[k * step + pair]


@jitable
def density(
    x: Array, mu: Array, sigma: Array, cells: Array, places: Integers, ends: Integers, link: int
) -> tuple[float, Array, Array, Array, Array]:
    """The log density of x and the counts; its slopes in x, mu and the covariance; and theta.

    A cell is one side of one test in one study, and those of study i are ends[i] to ends[i + 1].
    `cells` starts with count, total, y and W, end to end; `places` gives rows of the covariance,
    `sigma`.
    """
    m = len(x)
    count, total, y, w = cells[:m], cells[m : 2 * m], cells[2 * m : 3 * m], cells[3 * m : 4 * m]
    value, size = 0.0, len(sigma)
    d_x, d_mu, theta = np.empty(m), np.empty(m), np.empty(m)
    d_covariance = np.zeros((size, size))
    work, vectors = np.empty((6, size, size)), np.empty((4, size))
    V, K, B, C, T, U = work[0], work[1], work[2], work[3], work[4], work[5]
    root, a, s, z = vectors[0], vectors[1], vectors[2], vectors[3]
    for study in range(len(ends) - 1):
        at, n = ends[study], ends[study + 1] - ends[study]
        for i in range(n):
            root[i] = math.sqrt(w[at + i])
            for j in range(i + 1):
                V[i, j] = V[j, i] = sigma[places[at + i], places[at + j]]
                T[i, j] = root[i] * V[i, j] * root[j] + (i == j)
        _factorise(T, U, n)
        for i in range(n):
            value -= np.log(T[i, i])
            for j in range(n):
                U[i, j] *= root[j]
        _multiply(U, U, K, n)
        _multiply(V, K, B, n)
        for i in range(n):
            a[i] = 0.0
            for j in range(n):
                a[i] += K[i, j] * (y[at + j] - mu[at + j])
                B[i, j] = (i == j) - B[i, j]
        for i in range(n):
            for j in range(i + 1):
                C[i, j] = 0.0
                for k in range(n):
                    C[i, j] += B[i, k] * V[k, j]
        _factorise(C, U, n)

        # The prior times the Jacobian is N(y; mu, 1/K) N(x; 0, I) / N(y; theta, 1/W).
        for i in range(n):
            cell, effect = at + i, mu[at + i]
            for j in range(n):
                effect += V[i, j] * a[j] + (C[i, j] * x[at + j] if j <= i else 0.0)
            log_likelihood, slope = _log_binomial(effect, count[cell], total[cell], link)
            miss = effect - y[cell]
            value += (
                log_likelihood
                + (w[cell] * miss**2 - x[cell] ** 2 - (y[cell] - mu[cell]) * a[i]) / 2
            )
            theta[cell], s[i] = effect, slope + w[cell] * miss

        # With Q = C^-1 B, a change dV moves C by C times the lower half of Q dV Q'.
        for i in range(n):
            z[i], d_mu[at + i] = 0.0, a[i]
            for j in range(n):
                z[i] += C[j, i] * s[j] if j >= i else 0.0
                d_mu[at + i] += B[j, i] * s[j]
                T[i, j] = 0.0
                for k in range(i + 1):
                    T[i, j] += U[i, k] * B[k, j]
            d_x[at + i] = z[i] - x[at + i]
        for j in range(n):
            before = 0.0
            for i in range(n):
                U[i, j] = z[i] * (before + x[at + i] * T[i, j] / 2)
                before += x[at + i] * T[i, j]
        _multiply(T, U, C, n)
        for i in range(n):
            for j in range(n):
                slope = C[i, j] + (d_mu[at + i] - a[i] / 2) * a[j] - K[i, j] / 2
                d_covariance[places[at + i], places[at + j]] += slope
    return value, d_x, d_mu, d_covariance, theta


@jitable
def _factorise(matrix: Array, inverse: Array, n: int) -> None:
    """Turn a lower triangle into its Cholesky factor, and write that factor's inverse."""
    for i in range(n):
        for j in range(i + 1):
            left = matrix[i, j]
            for k in range(j):
                left -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(left) if i == j else left * inverse[j, j]
        scale = np.reciprocal(matrix[i, i])
        for j in range(n):
            left = 1.0 * (i == j)
            for k in range(j, i):
                left -= matrix[i, k] * inverse[k, j]
            inverse[i, j] = left * scale


@jitable
def _multiply(left: Array, right: Array, product: Array, n: int) -> None:
    """The transpose of `left` times `right`, in the first n rows and columns."""
    for i in range(n):
        for j in range(n):
            entry = 0.0
            for k in range(n):
                entry += left[k, i] * right[k, j]
            product[i, j] = entry


@jitable
def _log_binomial(x: float, count: float, total: float, link: int) -> tuple[float, float]:
    """The log likelihood and its slope, under the logit (0), probit (1) or cloglog (2) link."""
    if link == 0:
        small = np.exp(-abs(x))
        chance = (1.0 if x > 0 else small) * np.reciprocal(1 + small)
        return count * x - total * (max(x, 0.0) + np.log1p(small)), count - total * chance
    if link == 1:
        x = min(max(x, -37.0), 37.0)  # erfc underflows beyond
        log_p, log_q = np.log(math.erfc(-x / 2**0.5) / 2), np.log(math.erfc(x / 2**0.5) / 2)
        log_slope = -(x * x + np.log(2 * np.pi)) / 2
        rise, fall = np.exp(log_slope - log_p), np.exp(log_slope - log_q)
    else:
        fall = np.exp(min(x, 700.0))
        log_p, log_q = np.log(-np.expm1(-fall)), -fall
        rise = np.exp(x - fall - log_p)
    return count * log_p + (total - count) * log_q, count * rise - (total - count) * fall
