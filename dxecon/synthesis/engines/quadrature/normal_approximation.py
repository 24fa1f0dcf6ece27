"""The linear mixed model that approximates a binomial one, with its coefficients profiled out.

Each cell's observed logit is taken as normal about its true logit, with a known precision. The
collapsed sampler is guided by this model, and penalised quasi-likelihood iterates it.
"""

from functools import reduce

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.design import Design
from dxecon.synthesis.engines.quadrature.likelihood import BLOCK, STUDY
from dxecon.synthesis.engines.triangles import Triangle


class NormalModel:
    """`observed` and `precision` are (cell, 1, study)."""

    def __init__(self, observed: Array, precision: Array, design: Design) -> None:
        cells, _, studies = precision.shape
        fixed = np.broadcast_to(design.fixed, (cells, design.coefficients, studies))
        columns = np.concatenate([observed, fixed], axis=1)
        weights = design.by_effect(precision)
        means = design.by_effect(precision * columns) / np.where(weights > 0, weights, 1)
        # Differences between the cells of one effect owe nothing to the covariance.
        offsets = columns - np.tile(means, (cells // design.effects, 1, 1))
        self._lower = rows, others = np.tril_indices(columns.shape[1])
        self._within = (precision * offsets[:, rows] * offsets[:, others]).sum(axis=(0, STUDY))
        scaled, root = means * np.sqrt(weights), np.sqrt(weights[:, 0])
        self._pairs = [(i, j) for i in range(design.effects) for j in range(i + 1)]
        self._scales = [root[i] * root[j] for i, j in self._pairs]
        self._products = [
            (scaled[i, rows] * scaled[j, others] + (i != j) * scaled[j, rows] * scaled[i, others]).T
            for i, j in self._pairs
        ]
        self._design, self._studies = design, studies

    def reduce(self, entries: Array, prior: Array | None = None) -> tuple[Triangle, Array]:
        """A triangle T for each row of the entries of L, and log det V up to a constant.

        With y the logits, X the design and V their covariance, T'T = [y X]' V^-1 [y X] + prior.
        So T[0][0]^2 is the residual sum of squares, and with the first row and column split off
        as t and R, the coefficients have the estimate R^-1 t and the precision R'R.
        """
        size = max(1, BLOCK // (2 * self._design.effects * self._studies))
        parts = [
            self._sums(entries[start : start + size]) for start in range(0, len(entries), size)
        ]
        sums, log_det = (np.concatenate(part) for part in zip(*parts, strict=True))
        sums += self._within if prior is None else self._within + prior[self._lower]
        matrix = triangles.triangle(np.ascontiguousarray(sums.T), self._design.coefficients + 1)
        return triangles.root(matrix), log_det

    def _sums(self, entries: Array) -> tuple[Array, Array]:
        effects = self._design.effects
        between = triangles.outer(triangles.triangle(entries.T[..., None], effects))
        scaled = [between[i][j] * s for (i, j), s in zip(self._pairs, self._scales, strict=True)]
        half = triangles.inverse(triangles.root(triangles.triangle(scaled, effects), plus=1.0))
        inverse = [entry for row in triangles.outer(half) for entry in row]
        log_det = -2 * np.log(reduce(np.multiply, [row[-1] for row in half])).sum(axis=STUDY)
        return reduce(np.add, map(np.matmul, inverse, self._products)), log_det
