"""Joint probabilities of tests within one state, from their margins and a measure of dependence.

A margin has shape (result, row), with `positive` first. A table has an axis for each test and
then one for rows.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from dxecon.formulas.formula import Formula, own_formula
from dxecon.graph.streams import Array


class Working(NamedTuple):
    name: str  # by which later steps read it
    label: str  # in an export
    formula: Formula


def _steps(*steps: tuple[str, str, str]) -> list[Working]:
    return [Working(name, label, own_formula(text)) for name, label, text in steps]


# From a measure's `value`, and the chances a and b that two tests are positive, to the covariance.
COVARIANCE_STEPS = {
    # That share of one of Frechet's bounds.
    "share_of_max": _steps(
        (
            "covariance",
            "Covariance",
            "value * ifelse(value < 0, min(a * b, (1 - a) * (1 - b)), min(a, b) - a * b)",
        ),
    ),
    # Plackett (1965), JASA 60:516: P(++) = 2 psi a b / (s + sqrt(s^2 - 4 psi (psi - 1) a b)), where
    # s = 1 + (psi - 1)(a + b). An odds ratio under 1 is solved as its reciprocal with the second
    # test reversed, so that nothing cancels, and all is divided by psi, so that 0 is finite.
    "odds_ratio": _steps(
        (
            "t",
            "Odds ratio (its reciprocal if over 1)",
            "ifelse(value < 1, value, 1 / value)",
        ),
        (
            "c",
            "Second margin (reversed if the odds ratio is under 1)",
            "ifelse(value < 1, 1 - b, b)",
        ),
        (
            "divisor",
            "Plackett's divisor",
            "t + (1 - t) * (a + c)"
            " + sqrt(t^2 + 2 * t * (1 - t) * (a + c - 2 * a * c) + ((1 - t) * (a - c))^2)",
        ),
        (
            "covariance",
            "Covariance",
            "ifelse(value < 1, -1, 1) * (2 * a * c / max(divisor, 1e-300) - a * c)",
        ),
    ),
}


def outer(margins: Sequence[Array]) -> Array:
    """The table of independent tests."""
    return reduce(lambda table, margin: table[..., None, :] * margin, margins)


def covariance_bounds(a: Array, b: Array) -> tuple[Array, Array]:
    """Frechet's bounds on the covariance of two tests that are positive with chances a and b."""
    return -np.minimum(a * b, (1 - a) * (1 - b)), np.minimum(a, b) - a * b


def phi_bounds(a: Array, b: Array) -> tuple[Array, Array]:
    """The feasible range of phi. Any value suits a test whose result is certain."""
    spread = np.sqrt(a * (1 - a) * b * (1 - b))
    low, high = covariance_bounds(a, b)
    safe = np.where(spread > 0, spread, 1)
    return np.where(spread > 0, low / safe, -1), np.where(spread > 0, high / safe, 1)


def pair_table(margins: Sequence[Array], measure: str, value: Array) -> Array:
    """The table of two tests, whose dependence is this value of one of `COVARIANCE_STEPS`."""
    known = {"a": margins[0][0], "b": margins[1][0], "value": value}
    for step in COVARIANCE_STEPS[measure]:
        known[step.name] = step.formula.evaluate(known.__getitem__)
    return outer(margins) + np.array([[1.0, -1.0], [-1.0, 1.0]])[..., None] * known["covariance"]


def bahadur(margins: Sequence[Array], correlations: Mapping[tuple[int, ...], Array]) -> Array:
    """Bahadur's (1961) expansion: P(y) = P_independent(y) (1 + sum_S r_S prod_{i in S} z_i).

    z_i = (y_i - p_i) / sqrt(p_i (1 - p_i)), and r_S is the correlation of the tests S: phi for a
    pair. The terms are multiplied out, so a test whose result is certain divides nothing by zero.
    Cells can be negative: the caller checks them.
    """
    signed = [np.array([[1.0], [-1.0]]) * np.sqrt(margin[0] * margin[1]) for margin in margins]
    table = outer(margins)
    for tests, correlation in correlations.items():
        factors = [signed[at] if at in tests else margin for at, margin in enumerate(margins)]
        table = table + outer([factors[0] * correlation, *factors[1:]])
    return table


def odds_ratio(table: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0])


def fit_margins(table: Array, margins: Sequence[Array]) -> Array | None:
    """The table with these margins and the same odds ratios, by iterative proportional fitting.

    None if there is none, which takes a cell of exactly zero.
    """
    count = len(margins)
    for _ in range(5_000):
        misfit = 0.0
        for axis, margin in enumerate(margins):
            others = tuple(other for other in range(count) if other != axis)
            found, wanted = table.sum(axis=others, keepdims=True), np.expand_dims(margin, others)
            misfit = max(misfit, np.abs(found - wanted).max())
            table = table * (wanted / np.where(found > 0, found, 1))
        if misfit < 1e-13:
            return table
    return table if misfit < 1e-9 else None
