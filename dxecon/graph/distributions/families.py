"""The families of distributions, each in its natural parameters.

They are written on scipy.special because importing scipy.stats takes longer than a whole PSA.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dxecon import special
from dxecon.formulas.formula import Formula, own_formula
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
    cdf: Function
    logpdf: Function
    # Formulas, so that the exports can draw it too. None where there is no closed form.
    quantile_at_u: Formula
    expected: Formula | None
    from_moments: tuple[Formula, ...] | None  # each parameter, from `mean` and `se`

    def quantile(self, u: Array, *parameters: float | Array) -> Array:
        return self.quantile_at_u.evaluate((self._named(parameters) | {"u": u}).__getitem__)

    def mean(self, *parameters: float | Array) -> Array:
        if self.expected is None:
            return _logitnormal_mean(*map(np.asarray, parameters))
        return self.expected.evaluate(self._named(parameters).__getitem__)

    def _named(self, parameters: Sequence[float | Array]) -> dict[str, Array]:
        return dict(zip(self.parameters, map(np.asarray, parameters), strict=True))


def _formulas(*texts: str) -> tuple[Formula, ...]:
    return tuple(map(own_formula, texts))


def _normal_logpdf(x: Array, mean: Array, sd: Array) -> Array:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def _logitnormal_mean(mean: Array, sd: Array) -> Array:
    logits = np.asarray(mean)[..., None] + np.asarray(sd)[..., None] * NORMAL_POINTS
    return special.expit(logits) @ NORMAL_WEIGHTS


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
        cdf=lambda x, a, b: special.betainc(a, b, x),
        logpdf=lambda x, a, b: (
            special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        ),
        quantile_at_u=own_formula("beta_quantile(u, a, b)"),
        expected=own_formula("a / (a + b)"),
        from_moments=_formulas(
            "mean * (mean * (1 - mean) / se^2 - 1)", "(1 - mean) * (mean * (1 - mean) / se^2 - 1)"
        ),
    ),
    "gamma": Family(
        ("shape", "rate"),
        "a shape, and a rate or scale, above 0",
        valid=lambda shape, rate: (shape > 0) & (rate > 0),
        support=lambda shape, rate: (0, INF),
        cdf=lambda x, shape, rate: special.gammainc(shape, rate * x),
        logpdf=lambda x, shape, rate: (
            special.xlogy(shape - 1, rate * x) - rate * x + np.log(rate) - special.gammaln(shape)
        ),
        quantile_at_u=own_formula("gamma_quantile(u, shape) / rate"),
        expected=own_formula("shape / rate"),
        from_moments=_formulas("(mean / se)^2", "mean / se^2"),
    ),
    "normal": Family(
        ("mean", "sd"),
        "an sd above 0",
        valid=lambda mean, sd: sd > 0,
        support=lambda mean, sd: (-INF, INF),
        cdf=lambda x, mean, sd: special.ndtr((x - mean) / sd),
        logpdf=_normal_logpdf,
        quantile_at_u=own_formula("mean + sd * normal_quantile(u)"),
        expected=own_formula("mean"),
        from_moments=_formulas("mean", "se"),
    ),
    "lognormal": Family(
        ("meanlog", "sdlog"),
        "an sdlog above 0",
        valid=lambda mean, sd: sd > 0,
        support=lambda mean, sd: (0, INF),
        cdf=lambda x, mean, sd: special.ndtr((np.log(x) - mean) / sd),
        logpdf=lambda x, mean, sd: _normal_logpdf(np.log(x), mean, sd) - np.log(x),
        quantile_at_u=own_formula("exp(meanlog + sdlog * normal_quantile(u))"),
        expected=own_formula("exp(meanlog + sdlog^2 / 2)"),
        from_moments=_formulas(
            "log(mean) - log1p((se / mean)^2) / 2", "sqrt(log1p((se / mean)^2))"
        ),
    ),
    "logitnormal": Family(
        ("meanlogit", "sdlogit"),
        "an sdlogit above 0",
        valid=lambda mean, sd: sd > 0,
        support=lambda mean, sd: (0, 1),
        cdf=lambda x, mean, sd: special.ndtr((special.logit(x) - mean) / sd),
        logpdf=lambda x, mean, sd: _normal_logpdf(special.logit(x), mean, sd) - np.log(x - x * x),
        quantile_at_u=own_formula("expit(meanlogit + sdlogit * normal_quantile(u))"),
        expected=None,
        from_moments=None,
    ),
    "logistic": Family(
        ("location", "scale"),
        "a scale above 0",
        valid=lambda location, scale: scale > 0,
        support=lambda location, scale: (-INF, INF),
        cdf=lambda x, location, scale: special.expit((x - location) / scale),
        logpdf=lambda x, location, scale: (
            special.log_expit((x - location) / scale)
            + special.log_expit((location - x) / scale)
            - np.log(scale)
        ),
        quantile_at_u=own_formula("location + scale * logit(u)"),
        expected=own_formula("location"),
        from_moments=_formulas("mean", f"se * sqrt(3) / {np.pi}"),
    ),
    "halfnormal": Family(
        ("sd",),
        "an sd above 0",
        valid=lambda sd: sd > 0,
        support=lambda sd: (0, INF),
        cdf=lambda x, sd: special.erf(x / (sd * np.sqrt(2))),
        logpdf=lambda x, sd: _normal_logpdf(x, np.zeros(()), sd) + np.log(2),
        quantile_at_u=own_formula("-sd * normal_quantile((1 - u) / 2)"),
        expected=own_formula(f"sd * sqrt(2 / {np.pi})"),
        from_moments=None,
    ),
    "uniform": Family(
        ("low", "high"),
        "low below high",
        valid=lambda low, high: low < high,
        support=lambda low, high: (low, high),
        cdf=lambda x, low, high: (x - low) / (high - low),
        logpdf=lambda x, low, high: np.zeros_like(x) - np.log(high - low),
        quantile_at_u=own_formula("low + (high - low) * u"),
        expected=own_formula("(low + high) / 2"),
        from_moments=_formulas("mean - sqrt(3) * se", "mean + sqrt(3) * se"),
    ),
    "triangular": Family(
        ("low", "mode", "high"),
        "low below high, and the mode between them",
        valid=lambda low, mode, high: (low <= mode) & (mode <= high) & (low < high),
        support=lambda low, mode, high: (low, high),
        cdf=_triangular_cdf,
        logpdf=lambda x, low, mode, high: np.log(
            2 * _triangular_height(x, low, mode, high) / (high - low)
        ),
        quantile_at_u=own_formula(
            "ifelse(u * (high - low) < mode - low, low + sqrt(u * (high - low) * (mode - low)), "
            "high - sqrt((1 - u) * (high - low) * (high - mode)))"
        ),
        expected=own_formula("(low + mode + high) / 3"),
        from_moments=_formulas("mean - sqrt(6) * se", "mean", "mean + sqrt(6) * se"),
    ),
}
