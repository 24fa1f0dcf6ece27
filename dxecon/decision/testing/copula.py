"""The Gaussian copula: each test's results are slices of a normal variable, and those correlate."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from dxecon.decision.testing.measures import fit_margins, outer
from dxecon.graph.population_average import SOBOL_POINTS, sobol_normals
from dxecon.graph.streams import Array
from dxecon.special import ndtr, ndtri, owens_t

FAR = 8.5  # a limit beyond which the normal tail is under 1e-17
MOST_EXACT_PATTERNS = 36
BLOCK = 2_000_000  # numbers held at once


def bivariate_cdf(h: Array, k: Array, rho: Array) -> Array:
    """P(X < h, Y < k) for standard normals, by Owen (1956), Ann Math Stat 27:1075."""
    h, k = (np.where(limit == 0, 1e-150, limit) for limit in (h, k))
    root = np.sqrt(np.maximum((1 - rho) * (1 + rho), 1e-300))
    owen = owens_t(h, (k - rho * h) / root / h) + owens_t(k, (h - rho * k) / root / k)
    return (ndtr(h) + ndtr(k) - ((h < 0) != (k < 0))) / 2 - owen


def normal_cdf(limits: Sequence[Array], matrix: Array, nodes: int) -> Array:
    """P(every X_i < limits[i]) under the correlations `matrix`, of shape (i, j, row).

    Plackett's identity (1954, Biometrika 41:351): the derivative in a correlation r_ij is the
    density of (X_i, X_j) at their limits times the conditional probability of the others. It is
    integrated from the matrix in which X_0 is independent, along r_0j = sin(angle).
    """
    size = len(limits)
    if size < 3:
        if size == 2:
            return bivariate_cdf(limits[0], limits[1], matrix[0, 1])
        return ndtr(limits[0]) if size else np.ones(1)
    total = ndtr(limits[0]) * normal_cdf(limits[1:], matrix[1:, 1:], nodes)
    points, weights = np.polynomial.legendre.leggauss(nodes)
    for j in range(1, size):
        if not (full := matrix[0, j]).any():
            continue
        rest = [other for other in range(1, size) if other != j]
        h, k, top = limits[0], limits[j], np.arcsin(full)
        for point, weight in zip((1 - points) / 2, weights / 2, strict=True):
            # Nodes crowd towards the end of the path, where the matrix may be nearly singular.
            r = np.sin(top * (1 - point**2))
            gap = 1 - r**2
            with_0, with_j = matrix[rest, 0] * r / np.where(full == 0, 1, full), matrix[rest, j]
            with_0 = np.where(full == 0, 0, with_0)
            on_0, on_j = (with_0 - r * with_j) / gap, (with_j - r * with_0) / gap
            covariance = (
                matrix[np.ix_(rest, rest)] - on_0[:, None] * with_0 - on_j[:, None] * with_j
            )
            sd = np.sqrt(np.einsum("iir->ir", covariance))
            given = [(limits[m] - on_0[i] * h - on_j[i] * k) / sd[i] for i, m in enumerate(rest)]
            density = np.exp((r * h * k - (h * h + k * k) / 2) / gap) / (2 * np.pi)
            others = normal_cdf(given, covariance / (sd[:, None] * sd), nodes)
            total = total + weight * 2 * point * top * density * others
    return total


def copula_table(margins: Sequence[Array], matrix: Array) -> Array:
    """The joint table of tests whose margins each run from the most positive result down."""
    limits = [np.clip(ndtri(np.minimum(m.cumsum(axis=0)[:-1], 1)), -FAR, FAR) for m in margins]
    if not (pairs := matrix[np.triu_indices(len(margins), 1)]).any():
        return outer(margins)
    eigenvalues = np.linalg.eigvalsh(matrix.transpose(2, 0, 1))
    one_factor = bool((pairs == pairs[0]).all() and pairs.min() >= 0)
    patterns = math.prod(len(margin) for margin in margins)
    if len(margins) <= 3 or (patterns <= MOST_EXACT_PATTERNS and not one_factor):
        table = _by_plackett(limits, matrix, nodes=12 if eigenvalues.min() > 0.2 else 28)
        return np.maximum(table, 0)  # differences of rounded sums can fall just under zero
    table = _by_factors(limits, matrix.transpose(2, 0, 1), one_factor=one_factor)
    fitted = fit_margins(table, margins)
    return table if fitted is None else fitted


def _by_plackett(limits: Sequence[Array], matrix: Array, nodes: int) -> Array:
    rows = max(matrix.shape[-1], *(limit.shape[-1] for limit in limits))
    table = np.empty([*(len(limit) + 1 for limit in limits), rows])
    for corner in itertools.product(*map(range, table.shape[:-1])):
        bounded = [test for test, at in enumerate(corner) if at < len(limits[test])]
        table[corner] = normal_cdf(
            [limits[test][corner[test]] for test in bounded],
            matrix[np.ix_(bounded, bounded)],
            nodes,
        )
    for axis in range(len(limits)):
        table = np.diff(table, axis=axis, prepend=0)
    return table


def _by_factors(limits: Sequence[Array], matrices: Array, *, one_factor: bool) -> Array:
    """Write each matrix as F F' + e D, where D holds each variable's variance given the others and
    e is as large as can be. Given the factors that F loads on, the tests are independent, so the
    table is a mean of outer products. The more that is left to e D, the smoother that mean is."""
    units = 1 / np.sqrt(np.einsum("rii->ri", np.linalg.inv(matrices)))
    eigenvalues, vectors = np.linalg.eigh(matrices / (units[:, None] * units[..., None]))
    limits = [limit / unit for limit, unit in zip(limits, units.T, strict=True)]
    noise = np.sqrt(eigenvalues[:, :1, None])
    loadings = vectors * np.sqrt(np.maximum(eigenvalues - eigenvalues[:, :1], 0))[:, None]
    loadings = loadings[..., :0:-1] / noise  # the largest factor first
    if one_factor:
        step = min(0.5, 0.7 / (math.sqrt(len(limits)) * np.abs(loadings).max()))
        points = step * np.arange(-int(7 / step), int(7 / step) + 1)[None]
        weights = np.exp(-(points[0] ** 2) / 2)
    else:
        points, weights = sobol_normals(len(limits) - 1), np.ones(SOBOL_POINTS)
    shape = [len(limit) + 1 for limit in limits]
    rows = max(len(noise), *(limit.shape[-1] for limit in limits))
    scaled = [np.broadcast_to(x.T[..., None] / noise, (rows, len(x), 1)) for x in limits]
    loadings = np.broadcast_to(loadings[..., : len(points)], (rows, len(limits), len(points)))
    middle = len(limits) // 2
    table = np.empty((rows, math.prod(shape)))
    size = max(1, BLOCK // (len(weights) * math.prod(shape[middle:])))
    for block in (slice(start, start + size) for start in range(0, rows, size)):
        shifts = loadings[block] @ points
        chances = [
            np.diff(ndtr(limit[block] - shifts[:, test, None]), axis=1, prepend=0, append=1)
            for test, limit in enumerate(scaled)
        ]
        left, right = _patterns(chances[:middle]), _patterns(chances[middle:])
        cells = (left * (weights / weights.sum())) @ right.transpose(0, 2, 1)
        table[block] = cells.reshape(len(cells), -1)
    return table.T.reshape(*shape, rows)


def _patterns(chances: Sequence[Array]) -> Array:
    """From (row, result, point) for each test to (row, pattern, point)."""
    product = chances[0]
    for chance in chances[1:]:
        product = (product[:, :, None] * chance[:, None]).reshape(len(chance), -1, chance.shape[-1])
    return product
