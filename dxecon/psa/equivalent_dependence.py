"""One number for a dependence that is uncertain or comes from evidence: where a slider starts."""

import numpy as np
import scipy

from dxecon.decision.structure import Structure
from dxecon.decision.testing.copula import copula_table
from dxecon.decision.testing.dependence import Dependence
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

DIGITS = 4
TINY = 1e-12  # in place of a cell that is empty


def equivalent_odds_ratio(
    structure: Structure, entry: Dependence, state: str, scope: Scope
) -> float:
    """The odds ratio of two tests' mean joint table. The mean odds ratio can be far larger."""
    (both, first), (second, neither) = np.maximum(_mean_table(structure, entry, state, scope), TINY)
    return float(f"{both * neither / (first * second):.{DIGITS}g}")


def equivalent_latent_correlation(
    structure: Structure, entry: Dependence, state: str, pair: tuple[int, ...], scope: Scope
) -> float:
    """The polychoric correlation of the mean joint table of the tests at these two positions.

    It is the two-step estimate: the margins are the table's, and the likelihood is then maximised.
    """
    whole = _mean_table(structure, entry, state, scope)
    table = whole.sum(axis=tuple(at for at in range(whole.ndim) if at not in pair))
    table = table[np.ix_(*(structure.joint.order(scope, entry.tests[at], {}) for at in pair))]
    margins = [table.sum(axis=1)[:, None], table.sum(axis=0)[:, None]]

    def deviance(correlation: float) -> float:
        matrix = np.array([[1, correlation], [correlation, 1]])[..., None]
        fitted = copula_table(margins, matrix)[..., 0]
        return -float((table * np.log(np.maximum(fitted, TINY))).sum())

    return round(float(scipy.optimize.minimize_scalar(deviance, bounds=(-0.999, 0.999)).x), DIGITS)


def odds_ratio_formula(entry: Dependence, state: str) -> str:
    """Two tests' odds ratio as a formula of the evidence's cells; empty if the state has none."""
    if state not in entry.terms:
        return ""
    shape, axes = entry.layout
    cells: dict[tuple[int, ...], list[str]] = {}
    for position, name in zip(np.ndindex(shape), entry.terms[state].values(), strict=True):
        cells.setdefault(tuple(position[axis] for axis in axes), []).append(name)
    sums = {at: f"({' + '.join(own)})" if own[1:] else own[0] for at, own in cells.items()}
    return f"{sums[0, 0]} * {sums[1, 1]} / ({sums[0, 1]} * {sums[1, 0]})"


def _mean_table(structure: Structure, entry: Dependence, state: str, scope: Scope) -> Array:
    joint = structure.joint
    margins = [joint.margin(scope, test, {}, state) for test in entry.tests]
    orders = [joint.order(scope, test, {}) for test in entry.tests]
    return entry.table(scope, state, margins, orders).mean(axis=-1)
