"""Newton's method for many maximisations at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dxecon.graph.streams import Array, Integers

# (points, which problems they belong to) -> value, gradient, minus the Hessian
Objective = Callable[[Array, Integers], tuple[Array, Array, Array]]

SMALLEST_CURVATURE = 1e-6
LONGEST_STEP = 1.0


class NewtonResult(NamedTuple):
    """Where each search ended. `decrement` is the next `step`'s square, in standard errors."""

    point: Array
    value: Array
    curvature: Array
    decrement: Array
    step: Array


def newton_maximize(
    objective: Objective,
    start: Array,
    *,
    tolerance: float,
    iterations: int = 60,
    retract: Callable[[Array], Array] = np.asarray,
) -> NewtonResult:
    """Maximise from each row of `start`, dropping each from the batch as it converges.

    Convergence is judged by the gradient. A quadrature's gradient is not quite the gradient of
    its value, so a step is kept if it raises the value or, at next to no loss, halves the distance.

    Parameters
    ----------
    objective
        From points, and the rows of `start` that they belong to, to values, gradients and
        minus the Hessians.
    start
        As (problem, coordinate).
    tolerance
        The squared length of a step, in standard errors, at which a search has converged.
    iterations
        The most steps to take.
    retract
        Brings points back to the surface to which the search is confined, if there is one.

    Returns
    -------
    NewtonResult
        The last point of each search. It has converged if `decrement` is within `tolerance`.
    """
    point = retract(start.astype(float))
    value, gradient, curvature = objective(point, np.arange(len(point)))
    step, decrement = newton_step(gradient, curvature)
    reach = np.full(len(point), LONGEST_STEP)
    for _ in range(iterations):
        rows = np.flatnonzero((decrement > tolerance) & (reach > 1e-7))
        if not rows.size:
            break
        length = abs(step[rows]).max(axis=-1)
        taken = np.minimum(length, reach[rows])
        trial = retract(point[rows] + step[rows] * (taken / length)[:, None])
        new_value, new_gradient, new_curvature = objective(trial, rows)
        new_step, new_decrement = newton_step(new_gradient, new_curvature)
        gain = new_value - value[rows]
        closer = (gain > -1e-3) & (new_decrement < decrement[rows] / 2)
        keep = ((gain > 0) | closer) & np.isfinite(new_decrement)
        reach[rows] = np.where(keep, np.minimum(2 * reach[rows], LONGEST_STEP), taken / 4)
        moved = rows[keep]
        point[moved], value[moved] = trial[keep], new_value[keep]
        curvature[moved] = new_curvature[keep]
        step[moved], decrement[moved] = new_step[keep], new_decrement[keep]
    return NewtonResult(point, value, curvature, decrement, step)


def newton_step(gradient: Array, curvature: Array, *, escape: bool = True) -> tuple[Array, Array]:
    """A step uphill whatever the curvature, and its squared length in standard errors."""
    finite = np.asarray(np.isfinite(curvature).all(axis=(-2, -1)))
    values, vectors = np.linalg.eigh(np.where(finite[:, None, None], curvature, 0))
    size = np.maximum(abs(values), SMALLEST_CURVATURE)
    along = np.einsum("rij,ri->rj", vectors, gradient) / size
    # At a saddle the gradient vanishes, so leave by a firm step along the upward curve.
    firm = np.copysign(np.maximum(abs(along), 0.1 / np.sqrt(size)), along)
    along = np.where(escape & (values < -1e-3), firm, along)
    decrement = np.where(finite, (size * along**2).sum(axis=-1), np.nan)
    return np.einsum("rij,rj->ri", vectors, along), decrement


def by_differences(function: Callable[[Array], Array], step: float) -> Objective:
    """An objective for `newton_maximize` from a function of many points, by central differences."""

    def objective(points: Array, _: Integers) -> tuple[Array, Array, Array]:
        count, size = points.shape
        axes, (i, j) = step * np.eye(size), np.tril_indices(size, -1)
        offsets = np.vstack([axes, axes[i] + axes[j]])
        stencil = points[:, None] + np.vstack([np.zeros(size), offsets, -offsets])
        values = function(stencil.reshape(-1, size)).reshape(count, -1)
        centre, (up, down) = values[:, :1], np.split(values[:, 1:], 2, axis=-1)
        curvature = np.empty((count, size, size))
        with np.errstate(invalid="ignore"):  # a point of zero density is one not to step to
            bends = (2 * centre - up - down) / step**2
            curvature[:, range(size), range(size)] = bends[:, :size]
            mixed = (bends[:, size:] - bends[:, i] - bends[:, j]) / 2
            curvature[:, i, j] = curvature[:, j, i] = mixed
            return centre[:, 0], (up - down)[:, :size] / (2 * step), curvature

    return objective
