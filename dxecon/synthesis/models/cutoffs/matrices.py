"""Algebra of many small matrices at once. A matrix takes the first two axes, a vector the first."""

import numpy as np

from dxecon.graph.streams import Array


def times(matrix: Array, vector: Array) -> Array:
    return np.einsum("ij...,j...->i...", matrix, vector)


def product(left: Array, right: Array) -> Array:
    return np.einsum("ij...,jk...->ik...", left, right)


def plus_identity(matrix: Array) -> Array:
    np.einsum("ii...->i...", matrix)[...] += 1
    return matrix


def cholesky(matrix: Array) -> Array:
    """The lower factor, with a column of zeros wherever a pivot is not positive."""
    factor = np.zeros_like(matrix)
    for k in range(len(matrix)):
        column = matrix[k:, k] - times(factor[k:, :k], factor[k, :k]) if k else matrix[:, 0]
        factor[k:, k] = column / np.sqrt(np.where(column[0] > 1e-12, column[0], np.inf))
    return factor


def inverse_of_lower(lower: Array) -> Array:
    inverse = np.zeros_like(lower)
    for i in range(len(lower)):
        inverse[i, i] = 1 / lower[i, i]
        if i:
            inverse[i, :i] = -inverse[i, i] * times(inverse[:i, :i].swapaxes(0, 1), lower[i, :i])
    return inverse
