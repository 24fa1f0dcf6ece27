"""Algebra of small triangular matrices whose entries are whole arrays.

A matrix is the list of the rows of its lower triangle. Written out entry by entry, this is many
times faster than a stack of LAPACK calls, and it runs on PyTensor's variables too.
"""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

Triangle = Sequence[Sequence[Any]]


def triangle(entries: Any, size: int) -> Triangle:
    """The rows of a triangle whose entries are given one after another."""
    return [[entries[i * (i + 1) // 2 + j] for j in range(i + 1)] for i in range(size)]


def dot(left: Iterable[Any], right: Iterable[Any]) -> Any:
    """The sum of products, as far as the shorter goes; 0 if there are none."""
    products = map(operator.mul, left, right)
    return reduce(operator.add, products, next(products, 0.0))


def column(lower: Triangle, index: int, start: int) -> list[Any]:
    return [row[index] for row in lower[start:]]


def times(lower: Triangle, vector: Sequence[Any]) -> list[Any]:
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


def solve(lower: Triangle, vector: Sequence[Any]) -> list[Any]:
    """The x for which lower x = vector."""
    found: list[Any] = []
    for row, entry in zip(lower, vector, strict=True):
        found.append((entry - dot(row, found) if found else entry) / row[-1])
    return found


def solve_transposed(lower: Triangle, vector: Sequence[Any]) -> list[Any]:
    """The x for which lower' x = vector."""
    found: list[Any] = []
    for i in reversed(range(len(lower))):
        entry = vector[i] - dot(column(lower, i, i + 1), found) if found else vector[i]
        found.insert(0, entry / lower[i][i])
    return found


def inverse(lower: Triangle) -> Triangle:
    rows: list[list[Any]] = []
    for i, row in enumerate(lower):
        corner = 1 / row[i]
        rows.append([-corner * dot(row[j:], column(rows, j, j)) for j in range(i)] + [corner])
    return rows


def outer(lower: Triangle) -> Triangle:
    """The lower triangle of lower lower'."""
    return [[dot(row, other) for other in lower[: i + 1]] for i, row in enumerate(lower)]


def curvature_root(factor: Triangle, weights: Sequence[Any]) -> Triangle:
    """The `root` of I + L'WL: the precision of u when each entry of L u is seen with a weight."""
    size = len(factor)
    pulled = [list(map(operator.mul, column(factor, i, i), weights[i:])) for i in range(size)]
    inner = [[dot(pulled[i], column(factor, j, i)) for j in range(i + 1)] for i in range(size)]
    return root(inner, plus=1.0)


def transposed_times(lower: Triangle, vector: Sequence[Any]) -> list[Any]:
    return [dot(column(lower, i, i), vector[i:]) for i in range(len(lower))]
