"""The families of distributions, each in its natural parameters.

They are written on scipy.special because importing scipy.stats takes longer than a whole PSA.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon import special
from dxecon.graph.streams import Array

Function = Callable[..., Array]
INF = float("inf")

# The trapezoid rule over a standard normal. A logit-normal's mean errs by under 1e-12 for an SD
# up to 10.
NORMAL_POINTS = np.linspace(-8, 8, 321)
NORMAL_WEIGHTS = np.exp(-(NORMAL_POINTS**2) / 2)
NORMAL_WEIGHTS /= NORMAL_WEIGHTS.sum()


@dataclass(frozen=True)
class Family:
    parameters: tuple[str, ...]
    needs: str  # what `valid` asks for, in words
    valid: Function
    support: Callable[..., tuple[float, float]]
    quantile: Function
    cdf: Function
    logpdf: Function
    mean: Function


def _normal_logpdf(x: Array, mean: Array, sd: Array) -> Array:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def _beta_quantile(u: Array, a: Array, b: Array) -> Array:
    # scipy 1.17 is wrong where one parameter is exactly 1000 and the other is in the millions.
    return special.betaincinv(a + 1e-12 * (a == 1000), b + 1e-12 * (b == 1000), u)


def _logitnormal_mean(mean: Array, sd: Array) -> Array:
    logits = np.asarray(mean)[..., None] + np.asarray(sd)[..., None] * NORMAL_POINTS
    return special.expit(logits) @ NORMAL_WEIGHTS


def _triangular_quantile(u: Array, low: Array, mode: Array, high: Array) -> Array:
    rising = low + np.sqrt(u * (high - low) * (mode - low))
    falling = high - np.sqrt((1 - u) * (high - low) * (high - mode))
    return np.where(u * (high - low) < mode - low, rising, falling)


def _triangular_height(x: Array, low: Array, mode: Array, high: Array) -> Array:
    """The density as a share of its peak."""
    side = np.where(x < mode, (x - low) / (mode - low), (high - x) / (high - mode))
    return np.where(x == mode, 1.0, side)


def _triangular_cdf(x: Array, low: Array, mode: Array, high: Array) -> Array:
    tail = _triangular_height(x, low, mode, high) / (high - low)
    return np.where(x < mode, tail * (x - low), 1 - tail * (high - x))


FAMILIES = {
    "beta": Family(
        ("a", "b"),
        "a and b above 0",
        valid=lambda a, b: (a > 0) & (b > 0),
        support=lambda a, b: (0, 1),
        quantile=_beta_quantile,
        cdf=lambda x, a, b: special.betainc(a, b, x),
        logpdf=lambda x, a, b: (
            special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        ),
        mean=lambda a, b: a / (a + b),
    ),
    "gamma": Family(
        ("shape", "rate"),
        "a shape, and a rate or scale, above 0",
        valid=lambda shape, rate: (shape > 0) & (rate > 0),
        support=lambda shape, rate: (0, INF),
        quantile=lambda u, shape, rate: special.gammaincinv(shape, u) / rate,
        cdf=lambda x, shape, rate: special.gammainc(shape, rate * x),
        logpdf=lambda x, shape, rate: (
            special.xlogy(shape - 1, rate * x) - rate * x + np.log(rate) - special.gammaln(shape)
        ),
        mean=lambda shape, rate: shape / rate,
    ),
    "normal": Family(
        ("mean", "sd"),
        "an sd above 0",
        valid=lambda mean, sd: sd > 0,
        support=lambda mean, sd: (-INF, INF),
        quantile=lambda u, mean, sd: mean + sd * special.ndtri(u),
        cdf=lambda x, mean, sd: special.ndtr((x - mean) / sd),
        logpdf=_normal_logpdf,
        mean=lambda mean, sd: mean,
    ),
    "lognormal": Family(
        ("meanlog", "sdlog"),
        "an sdlog above 0",
        valid=lambda mean, sd: sd > 0,
        support=lambda mean, sd: (0, INF),
        quantile=lambda u, mean, sd: np.exp(mean + sd * special.ndtri(u)),
        cdf=lambda x, mean, sd: special.ndtr((np.log(x) - mean) / sd),
        logpdf=lambda x, mean, sd: _normal_logpdf(np.log(x), mean, sd) - np.log(x),
        mean=lambda mean, sd: np.exp(mean + sd**2 / 2),
    ),
    "logitnormal": Family(
        ("meanlogit", "sdlogit"),
        "an sdlogit above 0",
        valid=lambda mean, sd: sd > 0,
        support=lambda mean, sd: (0, 1),
        quantile=lambda u, mean, sd: special.expit(mean + sd * special.ndtri(u)),
        cdf=lambda x, mean, sd: special.ndtr((special.logit(x) - mean) / sd),
        logpdf=lambda x, mean, sd: _normal_logpdf(special.logit(x), mean, sd) - np.log(x - x * x),
        mean=_logitnormal_mean,
    ),
    "logistic": Family(
        ("location", "scale"),
        "a scale above 0",
        valid=lambda location, scale: scale > 0,
        support=lambda location, scale: (-INF, INF),
        quantile=lambda u, location, scale: location + scale * special.logit(u),
        cdf=lambda x, location, scale: special.expit((x - location) / scale),
        logpdf=lambda x, location, scale: (
            special.log_expit((x - location) / scale)
            + special.log_expit((location - x) / scale)
            - np.log(scale)
        ),
        mean=lambda location, scale: location,
    ),
    "halfnormal": Family(
        ("sd",),
        "an sd above 0",
        valid=lambda sd: sd > 0,
        support=lambda sd: (0, INF),
        quantile=lambda u, sd: sd * np.sqrt(2) * special.erfinv(u),
        cdf=lambda x, sd: special.erf(x / (sd * np.sqrt(2))),
        logpdf=lambda x, sd: _normal_logpdf(x, np.zeros(()), sd) + np.log(2),
        mean=lambda sd: sd * np.sqrt(2 / np.pi),
    ),
    "uniform": Family(
        ("low", "high"),
        "low below high",
        valid=lambda low, high: low < high,
        support=lambda low, high: (low, high),
        quantile=lambda u, low, high: low + (high - low) * u,
        cdf=lambda x, low, high: (x - low) / (high - low),
        logpdf=lambda x, low, high: np.zeros_like(x) - np.log(high - low),
        mean=lambda low, high: (low + high) / 2,
    ),
    "triangular": Family(
        ("low", "mode", "high"),
        "low below high, and the mode between them",
        valid=lambda low, mode, high: (low <= mode) & (mode <= high) & (low < high),
        support=lambda low, mode, high: (low, high),
        quantile=_triangular_quantile,
        cdf=_triangular_cdf,
        logpdf=lambda x, low, mode, high: np.log(
            2 * _triangular_height(x, low, mode, high) / (high - low)
        ),
        mean=lambda low, mode, high: (low + mode + high) / 3,
    ),
}
