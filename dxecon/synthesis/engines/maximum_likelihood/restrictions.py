"""Searching among the covariances that a structure allows, and what is held at the maximum.

A point ends in the entries x of L. Each restriction either makes an entry 0, or is a quadric
x'Qx = 0. Newton's method then runs on the surface where they all hold: it steps in the tangent
plane, with the Lagrangian's curvature, and returns to the surface.
"""

from functools import cache

import numpy as np

from dxecon.graph.streams import Array, Flags, Integers
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.design import CovarianceStructure, Design
from dxecon.synthesis.engines.maximum_likelihood import newton
from dxecon.synthesis.engines.maximum_likelihood.newton import NewtonResult, Objective
from dxecon.synthesis.engines.maximum_likelihood.search import ObservedInformation

ZERO = 1e-4  # an SD below this, given the earlier effects, is on the boundary in most reviews


class Restrictions:
    """The points of `size` entries whose covariance has this structure."""

    def __init__(self, structure: CovarianceStructure, size: int) -> None:
        self._effects = structure.effects
        rows, columns = np.tril_indices(self._effects)
        self._start = start = size - len(rows)
        empty: set[tuple[int, int]] = set()
        for i, j in sorted(structure.zeros):
            if all((i, k) in empty or (j, k) in empty for k in range(j)):
                empty.add((i, j))
        entries = zip(rows.tolist(), columns.tolist(), strict=True)
        self._empty: Flags = np.array([False] * start + [at in empty for at in entries])

        def covariance(i: int, j: int) -> Array:
            half = np.outer(rows == i, rows == j) * (columns[:, None] == columns) / 2
            return np.pad(half + half.T, (start, 0)) * np.outer(~self._empty, ~self._empty)

        tied = [(i, first) for i, first in enumerate(structure.variances) if first != i]
        forms = [covariance(i, i) - covariance(j, j) for i, j in tied]
        forms += [covariance(*pair) for pair in sorted(structure.zeros - empty)]
        self._forms = np.reshape(forms, (-1, size, size))

    def maximize(
        self, objective: Objective, start: Array, tolerance: float, steps: int
    ) -> NewtonResult:
        """`newton_maximize`, among the points that have this structure."""

        def confined(points: Array, which: Integers) -> tuple[Array, Array, Array]:
            value, gradient, curvature = objective(points, which)
            if not (self._empty.any() or len(self._forms)):
                return value, gradient, curvature
            inverse, tangent = self._tangent(points, self._empty)
            curvature += 2 * np.tensordot((gradient[:, None] @ inverse)[:, 0], self._forms, 1)
            curvature = tangent @ curvature @ tangent + np.eye(points.shape[-1]) - tangent
            return value, (gradient[:, None] @ tangent)[:, 0], curvature

        return newton.newton_maximize(
            confined, start, tolerance=tolerance, iterations=steps, retract=self.retract
        )

    def retract(self, points: Array) -> Array:
        """Nearby points on the surface, by Gauss and Newton's method. A zero stays a zero."""
        if not (self._empty.any() or len(self._forms)):
            return points
        points = np.where(self._empty, 0, points)
        rows = np.arange(len(points) if len(self._forms) else 0)
        for _ in range(50):
            x = points[rows]
            normals = (x @ self._forms).swapaxes(0, 1) * (x != 0)[:, None]
            normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-300
            gaps = normals @ x[..., None] / 2
            far = abs(gaps).max(axis=(1, 2), initial=0) > 1e-13
            if not far.any():
                break
            rows, normals, ridge = rows[far], normals[far], 1e-12 * np.eye(len(self._forms))
            shares = np.linalg.solve(normals @ normals.mT + ridge, gaps[far])
            points[rows] -= (normals.mT @ shares)[..., 0]
        return points

    def settle(self, points: Array, zeros: Array | float = ZERO) -> Array:
        """The same fits with no negative diagonal, and exact zeros where L is singular.

        `zeros` has, for each effect and point, the SD below which it is on the boundary.
        """
        factor = triangles.triangle(points.T[self._start :], self._effects)
        zeros = np.broadcast_to(zeros, (self._effects, len(points)))
        units = [np.divide(row, zero) for row, zero in zip(factor, zeros, strict=True)]
        units = [np.where(triangles.dot(row, row) < 1, 0, row) for row in units]
        rows = triangles.cholesky(triangles.outer([[*row] for row in units]), zero=1)
        entries = [x * zero for row, zero in zip(rows, zeros, strict=True) for x in row]
        return self.retract(np.column_stack([points[:, : self._start], *entries]))

    def covariance(self, point: Array, information: Array) -> Array:
        """The inverse information at a settled point, with what is on the boundary held there."""
        factor = triangles.triangle(point[self._start :], self._effects)
        flat = [not any(row) or not factor[j][j] for row in factor for j in range(len(row))]
        held = self._empty | np.array([False] * self._start + flat)
        tangent = self._tangent(point[None], held)[1][0]
        information = tangent @ information @ tangent
        covariance = ObservedInformation(information, flat=newton.SMALLEST_CURVATURE).covariance
        return covariance * np.outer(~held, ~held)

    def _tangent(self, points: Array, held: Flags) -> tuple[Array, Array]:
        """The pseudo-inverse of the quadrics' gradients, and the projector onto the surface."""
        normals = 2 * (points @ self._forms).swapaxes(0, 1)
        # Where two SDs meet at 0 a quadric has a corner, and no tangent plane.
        corner = np.linalg.norm(normals, axis=-1) < ZERO / 10
        free = ~(held | corner @ self._forms.any(axis=-1))[:, None]
        inverse = np.linalg.pinv(normals * free, 1e-10)
        return inverse, free * np.eye(points.shape[-1]) - inverse @ (normals * free)


_shared = cache(Restrictions)


def restrictions_of(design: Design) -> Restrictions:
    """Those on a design's rows of parameters, worked out once for each structure."""
    return _shared(design.structure, len(design.names))
