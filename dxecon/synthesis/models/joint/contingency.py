"""Statistics of one table of counts. A 2x2 table is [[a, b], [c, d]], with `a` positive on both."""

import math

import numpy as np

from dxecon.graph.streams import Array, Z
from dxecon.special import chdtrc, xlogy
from dxecon.synthesis.engines.binomial import deviance_terms, log_coefficients

Estimate = tuple[float, float, float]  # with its 95% limits


def wilson(x: float, n: float) -> Estimate:
    """x / n, within (x + z^2 / 2 -+ z sqrt(x (n - x) / n + z^2 / 4)) / (n + z^2).

    Wilson's score interval, with no continuity correction.
    """
    half = Z * math.sqrt(x * (n - x) / n + Z**2 / 4)
    lower, upper = ((x + Z**2 / 2 + sign * half) / (n + Z**2) for sign in (-1, 1))
    return x / n, lower if x > 0 else 0.0, upper if x < n else 1.0


def phi(table: Array) -> Array:
    """(ad - bc) over the root of the four margins' product; undefined if a result never varies.

    Any axes after the table's two are kept.
    """
    (a, b), (c, d) = table
    with np.errstate(divide="ignore", invalid="ignore"):
        return (a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d))


def odds_ratio(table: Array) -> Estimate:
    """ad / bc, whose log has the variance 1/a + 1/b + 1/c + 1/d (Woolf's interval)."""
    (a, b), (c, d) = table
    if not table.all():
        return 0.0 if b * c else math.inf if a * d else math.nan, math.nan, math.nan
    estimate, factor = a * d / (b * c), math.exp(Z * math.sqrt((1 / table).sum()))
    return estimate, estimate / factor, estimate * factor


def difference(table: Array) -> Estimate:
    """(b - c) / n: the first's share of positives less the second's, in the same people.

    Newcombe's square-and-add interval: each limit lies sqrt(u^2 - 2 r u v + v^2) away, where u and
    v are the distances to the two Wilson limits that pull that way. r is phi, with a positive
    ad - bc first brought up to n / 2 nearer 0, so that full agreement still leaves an interval.
    """
    (a, b), (c, d) = table
    n, cross = table.sum(), a * d - b * c
    r = 0 if cross == 0 else phi(table) * (max(cross - n / 2, 0) / cross if cross > 0 else 1)
    (p, p_low, p_high), (q, q_low, q_high) = wilson(a + b, n), wilson(a + c, n)
    down, up = (
        math.sqrt(u**2 - 2 * r * u * v + v**2)
        for u, v in ((p - p_low, q_high - q), (p_high - p, q - q_low))
    )
    return p - q, p - q - down, p - q + up


def _margins(table: Array) -> list[Array]:
    axes = range(table.ndim)
    return [table.sum(tuple(a for a in axes if a != axis), keepdims=True) for axis in axes]


def if_independent(table: Array) -> Array:
    """The counts that independent tests with the same margins would be expected to give."""
    n = table.sum()
    return math.prod((margin / n for margin in _margins(table)), start=np.asarray(n))


def likelihood_ratio(table: Array) -> tuple[float, int]:
    """G^2 = 2 sum O log(O / E) against independence, and its degrees of freedom.

    A result that nobody had adds no degree of freedom.
    """
    statistic = deviance_terms(table, if_independent(table)).sum()
    sizes = [int(np.count_nonzero(margin)) for margin in _margins(table)]
    df = math.prod(sizes) - 1 - sum(size - 1 for size in sizes)
    return max(float(statistic), 0.0) if df else 0.0, df  # an exact fit can round below zero


def tail(statistic: float, df: int) -> float:
    return float(chdtrc(df, statistic)) if df else math.nan


def log_likelihood(table: Array) -> float:
    """The multinomial's at its maximum, coefficient included."""
    n = table.sum()
    return log_coefficients(n, table) + float(xlogy(table, table / n).sum())
