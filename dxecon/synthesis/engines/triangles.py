"""Algebra of many small matrices at once: each entry of a matrix is a whole array.

A triangular or symmetric matrix is the list of the rows of its lower triangle. Written out entry by
entry, this is many times faster than a stack of LAPACK calls, and all but `cholesky` runs on
PyTensor's variables too. A full matrix is an array whose first two axes are its rows and columns.
"""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.links import Values

Triangle = Sequence[Sequence[Values]]


def triangle(entries: Values, size: int) -> Triangle:
    """The rows of a triangle whose entries are given one after another."""
    return [[entries[i * (i + 1) // 2 + j] for j in range(i + 1)] for i in range(size)]


def dot(left: Iterable[Values], right: Iterable[Values]) -> Values:
    """The sum of products, as far as the shorter goes; 0 if there are none."""
    products = map(operator.mul, left, right)
    return reduce(operator.add, products, next(products, 0.0))


def column(lower: Triangle, index: int, start: int) -> list[Values]:
    """The entries of one column, from the row `start` down."""
    return [row[index] for row in lower[start:]]


def times(lower: Triangle, vector: Sequence[Values]) -> list[Values]:
    """The triangle times a vector."""
    return [dot(row, vector) for row in lower]


def root(symmetric: Triangle, plus: float = 0.0) -> Triangle:
    """The lower triangle T with T'T = symmetric + plus I: Cholesky's method from the last row."""
    rest, rows = [list(row) for row in symmetric], []
    while rest:
        *entries, corner = rest.pop()
        pivot = (abs(corner) + plus) ** 0.5  # rounding can leave a zero just negative
        entries = [entry / pivot for entry in entries]
        rest = [
            [old - entry * other for old, other in zip(row, entries, strict=False)]
            for row, entry in zip(rest, entries, strict=True)
        ]
        rows.append([*entries, pivot])
    return rows[::-1]


def cholesky(symmetric: Triangle | Array, *, zero: float = 1e-6) -> Triangle:
    """The lower triangle L with L L' = symmetric, which may be singular.

    L has a column of zeros wherever its diagonal would be no more than `zero`.
    """
    rows: list[list[Values]] = []
    pivots: list[Array] = []
    for i, entries in enumerate(symmetric):
        row: list[Values] = []
        for j, earlier in enumerate(rows):
            row.append((entries[j] - dot(row, earlier) if row else entries[j]) / pivots[j])
        left = entries[i] - dot(row, row) if row else entries[i]
        pivots.append(np.sqrt(np.where(left > zero**2, left, np.inf)))
        rows.append([*row, left / pivots[i]])
    return rows


def solve(lower: Triangle, vector: Sequence[Values]) -> list[Values]:
    """The x for which lower x = vector."""
    found: list[Values] = []
    for row, entry in zip(lower, vector, strict=True):
        found.append((entry - dot(row, found) if found else entry) / row[-1])
    return found


def solve_transposed(lower: Triangle, vector: Sequence[Values]) -> list[Values]:
    """The x for which lower' x = vector."""
    found: list[Values] = []
    for i in reversed(range(len(lower))):
        entry = vector[i] - dot(column(lower, i, i + 1), found) if found else vector[i]
        found.insert(0, entry / lower[i][i])
    return found


def inverse(lower: Triangle) -> Triangle:
    """The inverse, which is lower triangular too."""
    rows: list[list[Values]] = []
    for i, row in enumerate(lower):
        corner = 1 / row[i]
        rows.append([-corner * dot(row[j:], column(rows, j, j)) for j in range(i)] + [corner])
    return rows


def outer(lower: Triangle) -> Triangle:
    """The lower triangle of lower lower'."""
    return [[dot(row, other) for other in lower[: i + 1]] for i, row in enumerate(lower)]


def curvature_root(factor: Triangle, weights: Sequence[Values]) -> Triangle:
    """The `root` of I + L'WL: the precision of u when each entry of L u is seen with a weight."""
    size = len(factor)
    pulled = [list(map(operator.mul, column(factor, i, i), weights[i:])) for i in range(size)]
    inner = [[dot(pulled[i], column(factor, j, i)) for j in range(i + 1)] for i in range(size)]
    return root(inner, plus=1.0)


def transposed_times(lower: Triangle, vector: Sequence[Values]) -> list[Values]:
    """The triangle's transpose times a vector."""
    return [dot(column(lower, i, i), vector[i:]) for i in range(len(lower))]


def full(lower: Triangle) -> Array:
    """The triangle as a full matrix."""
    matrix = np.zeros((len(lower), len(lower), *np.shape(lower[-1][-1])))
    for i, row in enumerate(lower):
        for j, entry in enumerate(row):
            matrix[i, j] = entry
    return matrix


def matvec(matrix: Array, vector: Array) -> Array:
    """A full matrix times a vector, which takes its array's first axis."""
    return np.einsum("ij...,j...->i...", matrix, vector)


def matmul(left: Array, right: Array) -> Array:
    """The product of two full matrices."""
    return np.einsum("ij...,jk...->ik...", left, right)


def plus_identity(matrix: Array) -> Array:
    """Add 1 to a full matrix's diagonal, in place."""
    np.einsum("ii...->i...", matrix)[...] += 1
    return matrix
