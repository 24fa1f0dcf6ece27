"""From a maximum to 95% limits and to draws: the delta method and the profile likelihood."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from dxecon.graph.streams import Array, Z
from dxecon.special import expit, logit
from dxecon.synthesis.engines.maximum_likelihood.search import central_differences, stencil

PROFILE_DROP = Z**2 / 2  # of the log-likelihood, at a 95% limit


class Scale(NamedTuple):
    """The scale on which a Wald interval is symmetric, and the way back."""

    forward: Callable[[Array], Array]
    back: Callable[[Array], Array]


PLAIN = Scale(np.positive, np.positive)
LOG = Scale(np.log, np.exp)
LOGIT = Scale(logit, expit)
FISHER = Scale(np.arctanh, np.tanh)


class DeltaMethod(NamedTuple):
    """The variance g'Vg of any function of an estimate, with its gradient g by differences.

    Work the function out at `points`, and hand its values to the other methods.

    Attributes
    ----------
    covariance
        V, that of the estimate. A coordinate with no variance is never moved.
    step
        The length of the differences.

    Examples
    --------
    The odds of 30 to 10, whose logarithm has the variance 1/30 + 1/10:

    >>> delta = DeltaMethod(np.diag([30.0, 10.0]), step=1e-4)
    >>> right, wrong = delta.points(np.array([30.0, 10.0])).T
    >>> np.round(delta.interval(right / wrong, LOG), 2).tolist()
    [3.0, 1.47, 6.14]
    """

    covariance: Array
    step: float

    def points(self, estimate: Array) -> Array:
        """The rows at which a function is needed, the estimate first."""
        return stencil(estimate, np.diag(np.where(self.covariance.diagonal() > 0, self.step, 0)))

    def variance(self, values: Array) -> Array:
        """The variance of a function given at `points`, or the covariance of a stack of them."""
        gradient = central_differences(values, self.step)
        return gradient @ self.covariance @ gradient.T

    def interval(self, values: Array, scale: Scale = PLAIN, quantile: float = Z) -> list[float]:
        """A function's Wald interval.

        Parameters
        ----------
        values
            The function at `points`.
        scale
            The scale on which the interval is symmetric.
        quantile
            Standard errors from the estimate to each limit.

        Returns
        -------
        list of float
            The estimate and its two limits, which are NaN where the scale is infinite.
        """
        with np.errstate(all="ignore"):
            working = scale.forward(values)
            half = quantile * np.sqrt(self.variance(working))
            return [values[0], *scale.back(working[0] + np.array([-half, half]))]


def normal_draws(estimate: Array, covariance: Array, size: int, rng: np.random.Generator) -> Array:
    """Draws from an estimate's normal approximation, as (draw, coordinate).

    The covariance may be singular. A coordinate with no variance keeps its value exactly, so that
    rounding cannot lift it off a boundary.
    """
    variances, directions = np.linalg.eigh(covariance)
    factor = directions * np.sqrt(abs(variances)) * (covariance.diagonal() > 0)[:, None]
    drawn = factor @ rng.standard_normal((size, len(estimate))).T
    drawn += estimate[:, None]
    return drawn.T  # each coordinate lies together in memory, as it is read


def profile_limit(
    drop: Callable[[float], float], estimate: float, *, end: float, step: float
) -> float:
    """One 95% limit of a parameter, from its profile likelihood.

    Parameters
    ----------
    drop
        From a value of the parameter to how far the best log-likelihood there is below the maximum.
    estimate
        The parameter at the maximum.
    end
        The end of its range, on the side wanted.
    step
        How far to move at a time until the limit is passed.

    Returns
    -------
    float
        The nearest value at which `drop` is `PROFILE_DROP`, or `end` if it never gets there.
    """
    outside = estimate
    while outside != end:
        inside, outside = outside, float(np.clip(end, outside - step, outside + step))
        if drop(outside) > PROFILE_DROP:
            return scipy.optimize.brentq(
                lambda value: drop(value) - PROFILE_DROP, inside, outside, xtol=1e-5
            )
    return end
