"""The search for one maximum of a likelihood, and what the observed information says of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from dxecon.graph.streams import Array

CONVERGED = 0.01  # the longest step, in standard errors, that may be left at a maximum
NOT_CONVERGED = "the search for the maximum did not converge"


class LocalMaximum(NamedTuple):
    """Where a search ended, with the log-likelihood and its gradient there."""

    point: Array
    value: float
    score: Array


def quasi_newton(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    *,
    errors: Array | float = 1.0,
    tolerance: float = 1e-5,
    limited_memory: bool = False,
) -> LocalMaximum:
    """Climb a log-likelihood by scipy's BFGS.

    There are no bounds: each model has coordinates in which a boundary is an ordinary point.

    Parameters
    ----------
    objective
        From a point to the log-likelihood and its gradient, or to -inf where there is none.
    start
        The point to climb from.
    errors
        A guess at each coordinate's standard error. The search runs in these units.
    tolerance
        The largest slope, in those units, at which to stop.
    limited_memory
        Use L-BFGS-B. It is three times as quick with hundreds of coordinates, but it can stop
        short of the maximum of a likelihood that is hard to evaluate.

    Returns
    -------
    LocalMaximum
        The last point, converged or not: `ObservedInformation.is_maximum` judges it.
    """

    def loss(point: Array) -> tuple[float, Array]:
        value, score = objective(point * errors)
        return -value, -score * errors

    method, limits = "BFGS", {"gtol": tolerance, "maxiter": 2000}
    if limited_memory:
        method, limits = "L-BFGS-B", limits | {"ftol": 1e-15, "maxcor": 30}
    with np.errstate(invalid="ignore"):  # the line search backs away from an infinite value
        found = scipy.optimize.minimize(
            loss, start / errors, jac=True, method=method, options=limits
        )
    return LocalMaximum(found.x * errors, -float(found.fun), -found.jac / errors)


class ObservedInformation:
    """Minus the Hessian of a log-likelihood, split into informed and flat directions.

    The estimate is held fixed along a flat direction, since the data say nothing about it.

    Parameters
    ----------
    matrix
        Minus the Hessian.
    flat
        The curvature under which a direction is flat, in the model's own coordinates.

    Attributes
    ----------
    factor
        R, as (coordinate, informed direction), for which R R' is the covariance.
    flat_directions
        Unit vectors, as (coordinate, direction), the flattest first.
    """

    def __init__(self, matrix: Array, *, flat: float) -> None:
        curvatures, directions = np.linalg.eigh(np.nan_to_num(matrix, posinf=0, neginf=0))
        informed = curvatures > flat
        self.factor = directions[:, informed] / np.sqrt(curvatures[informed])
        self.flat_directions = directions[:, ~informed]
        self._concave = np.isfinite(matrix).all() and curvatures[0] >= -flat

    @property
    def covariance(self) -> Array:
        """The inverse of the information, in the informed directions."""
        return self.factor @ self.factor.T

    def is_maximum(self, score: Array) -> bool:
        """Whether no direction curves up, and Newton's step with this gradient is negligible."""
        return bool(self._concave and np.linalg.norm(score @ self.factor) <= CONVERGED)


def stencil(centre: Array, steps: Array) -> Array:
    """The rows at which `central_differences` needs a function: centre, + steps, - steps."""
    return np.vstack([centre, centre + steps, centre - steps])


def central_differences(values: Array, step: float) -> Array:
    """The slope along each step of this length, from values that end in the axis of a `stencil`."""
    middle = 1 + values.shape[-1] // 2
    return (values[..., 1:middle] - values[..., middle:]) / (2 * step)
