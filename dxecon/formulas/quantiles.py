"""Quantiles of the beta and gamma distributions, quickly where there are many of one.

On the logit or log scale, such a quantile is a smooth function of the normal score of its rank. So
a few exact ones fix its Chebyshev series to rounding (Trefethen 2013, Approximation Theory and
Approximation Practice, chapter 8). Where the series does not settle, and in the far tails, each is
found by itself.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from dxecon import special

Array = NDArray[np.float64]

MANY = 256  # ranks, from which the series takes less time
REACH = 4.5  # the normal score up to which it is used
TERMS, SPARE = 48, 6  # of the series; and how many of the last must be negligible
NEGLIGIBLE = 2e-14  # on the logit or log scale, so as a share of the quantile

_ANGLES = np.pi * (np.arange(TERMS) + 0.5) / TERMS
_SCORES = REACH * np.cos(_ANGLES[TERMS // 2 :])  # the lower half; the upper mirrors it
_TO_SERIES = np.cos(np.outer(np.arange(TERMS), _ANGLES)) * 2 / TERMS


def beta_quantile(u: Array, a: Array, b: Array) -> Array:
    # scipy 1.17 is wrong where one parameter is exactly 1000 and the other is in the millions.
    a, b = a + 1e-12 * (a == 1000), b + 1e-12 * (b == 1000)

    def lower_logits(tail: Array, a: Array, b: Array) -> Array:
        return np.log(special.betaincinv(a, b, tail) / special.betainccinv(b, a, tail))

    def halves(tail: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return lower_logits(tail, a, b), -lower_logits(tail, b, a)

    return _quantile(u, (a, b), special.betaincinv, halves, special.expit)


def gamma_quantile(u: Array, shape: Array) -> Array:
    def halves(tail: Array, shape: Array) -> tuple[Array, Array]:
        return np.log(special.gammaincinv(shape, tail)), np.log(special.gammainccinv(shape, tail))

    return _quantile(u, (shape,), special.gammaincinv, halves, np.exp)


def _quantile(
    u: Array,
    parameters: tuple[Array, ...],
    exact: Callable[..., Array],
    halves: Callable[..., tuple[Array, Array]],
    from_scale: Callable[[Array], Array],
) -> Array:
    """`halves` gives, on the smooth scale, the quantiles with so much below and so much above."""
    if np.size(u) < MANY or any(np.shape(each) not in ((), (1,)) for each in parameters):
        return exact(*parameters, u)
    with np.errstate(all="ignore"):
        lower, upper = halves(special.ndtr(_SCORES), *parameters)
        if (series := _series(np.r_[upper[::-1], lower])) is None:
            return exact(*parameters, u)
        scores = special.ndtri(u) / REACH
        found = from_scale(chebyshev.chebval(scores, series))
    is_far = ~(np.abs(scores) <= 1)
    found[is_far] = exact(*parameters, u[is_far])
    return found


def _series(values: Array) -> Array | None:
    """The series through these values at Chebyshev's points, or None if it has not settled."""
    level = values.mean()  # taken out, so that its rounding does not reach every term
    series = (_TO_SERIES * (values - level)).sum(axis=1)
    series[0] = level
    needed = 1 + np.flatnonzero(~(np.abs(series) <= NEGLIGIBLE)).max(initial=0)
    return series[:needed] if needed <= TERMS - SPARE else None
