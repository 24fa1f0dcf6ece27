"""The score and observed information of a binomial mixed model, from the quadrature's own nodes.

With s and J the score and information if the effects were known, and moments taken over the
effects given the study's counts, a study's score is E(s) and its information E(J) - Var(s)
(Louis 1982, J R Stat Soc B 44:226). In a large study those two nearly cancel, and three nodes
cannot resolve the difference. The information of the normal approximation needs no nodes, so it
serves on that rung, and wherever a search needs only a good direction.
"""

from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.design import Design
from dxecon.synthesis.engines.quadrature.likelihood import (
    ROW,
    STUDY,
    Counts,
    Integrand,
    blocks,
    linear_terms,
)

_lower = cache(np.tril_indices)


def derivatives(
    parameters: Array, counts: Counts, nodes: int, *, rough: bool = False
) -> tuple[Array, Array, Array]:
    """The log-likelihood, score and observed information at each row of parameters.

    Parameters
    ----------
    parameters, counts, nodes
        As for `log_likelihood`.
    rough
        Give the information of the normal approximation, which is enough to steer a search.

    Returns
    -------
    tuple of numpy.ndarray
        As (row,), (row, parameter) and (row, parameter, parameter).
    """
    totals = _zeros(parameters)
    for rows, studies, integrand in blocks(parameters, counts, nodes):
        design = counts.design.take_studies(studies)
        if rough or nodes <= 3:
            value, score, pulls = _slope(integrand, design, nodes)
            parts = value, score, _normal_information(integrand, design, parameters[rows], pulls)
        else:
            parts = _exact(integrand, design, nodes)
        for total, part in zip(totals, parts, strict=True):
            total[rows] += part
    return totals


def value_and_score(parameters: Array, counts: Counts, nodes: int) -> tuple[Array, Array]:
    """The first two of `derivatives`, in under half the time."""
    values, scores = np.zeros(len(parameters)), np.zeros(parameters.shape)
    for rows, studies, integrand in blocks(parameters, counts, nodes):
        value, score, _ = _slope(integrand, counts.design.take_studies(studies), nodes)
        values[rows] += value
        scores[rows] += score
    return values, scores


def checked_derivatives(
    parameters: Array, counts: Counts, nodes: int, finer: int
) -> tuple[Array, Array, Array]:
    """`derivatives`, with the value and the score on `finer` nodes."""
    totals = _zeros(parameters)
    for rows, studies, integrand in blocks(parameters, counts, finer):
        design = counts.design.take_studies(studies)
        parts = *_slope(integrand, design, finer)[:2], _exact(integrand, design, nodes)[2]
        for total, part in zip(totals, parts, strict=True):
            total[rows] += part
    return totals


def _zeros(parameters: Array) -> tuple[Array, Array, Array]:
    count, size = parameters.shape
    return np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size))


def _margins(weights: Array) -> list[Array]:
    """Entry j is the nodes' shares summed over the axes from j on, which effect j - 1 lacks.

    The weights themselves become the last.
    """
    margins = [weights]
    for axis in reversed(range(weights.ndim - 2)):
        margins.insert(0, margins[0].sum(axis=axis, keepdims=True))
    for margin in reversed(margins):
        margin /= margins[0]
    return margins


def _slope(integrand: Integrand, design: Design, nodes: int) -> tuple[Array, Array, Array]:
    """The log-likelihood, the score, and each study's gradient in its mean effects."""
    value, weights, growths = integrand.integrate(nodes)
    margins, lines = _margins(weights), integrand.effect_lines()
    score, residuals = np.zeros((len(value), len(design.names))), []
    for index, (cell, growth) in enumerate(zip(integrand.kernels(), growths, strict=True)):
        effect = index % design.effects
        first, seen = design.coefficients + effect * (effect + 1) // 2, effect + 1
        pull = cell.slope(growth)
        pull *= margins[seen]
        # The effects are linear in x, so the means of pull times 1 and each x are all it takes.
        moments = linear_terms(nodes, seen) @ pull.reshape(-1, value.size)
        moments = moments.reshape(-1, *value.shape)
        own = np.einsum("jirs,irs->rj", lines[:seen, : seen + 1], moments)
        score[:, first : first + seen] += own
        residuals.append(moments[0])
    by_cell = np.array(residuals)
    score[:, : design.coefficients] = (by_cell[:, :, None] * design.fixed[:, None]).sum((0, STUDY))
    pulls = np.moveaxis(design.by_effect(by_cell), 0, -1)
    return value.sum(axis=STUDY), score, pulls


def _normal_information(
    integrand: Integrand, design: Design, parameters: Array, pulls: Array
) -> Array:
    """The observed information if each kernel were normal, with its curvature at the mode.

    In a study's mean effects the log-likelihood has the gradient g (`pulls`) and the Hessian -A.
    Changes S and T of the covariance then have the information tr(A S (gg' - A / 2) T). Arrays
    here start with (row, study), and end in a matrix.
    """
    size, count, rows = design.effects, design.coefficients, len(parameters)
    i, j = _lower(size)
    _, _, total, p = integrand.cells
    weights = total * p * (1 - p)
    load, factor = np.zeros((*pulls.shape, size)), np.zeros((rows, size, size))
    load[..., i, j], factor[:, i, j] = np.moveaxis(integrand.load, 0, -1), parameters[:, count:]
    own = np.moveaxis(design.by_effect(weights), 0, -1)[..., None] * np.eye(size)
    weighted = weights[:, :, None] * design.fixed[:, None]
    seen = design.by_effect(weighted).transpose(1, 3, 2, 0)
    shrunk = load @ load.mT
    kept = np.eye(size) - shrunk @ own
    a, g = own @ kept, pulls[..., None]
    changes = np.eye(size)[i, :, None] * factor.mT[:, j, None]
    changes = (changes + changes.mT).reshape(rows, len(i), -1)

    def summed(left: Array, right: Array) -> Array:
        return left.reshape(*left.shape[:2], -1).mT @ right.reshape(*right.shape[:2], -1)

    products = summed(a, g * g.mT - a / 2).reshape(rows, *[size] * 4)
    spread = changes @ products.swapaxes(2, 3).reshape(rows, size**2, -1) @ changes.mT
    spread -= (g * g.mT - a).sum(axis=1)[:, i[:, None], i] * (j[:, None] == j)
    across = summed(seen @ kept, g).reshape(rows, count, -1) @ changes.mT
    fixed = np.broadcast_to(design.fixed, (len(weights), count, weights.shape[STUDY]))
    means = (weighted @ fixed.mT[:, None]).sum(axis=0) - (seen @ shrunk @ seen.mT).sum(axis=1)
    return np.block([[means, across], [across.mT, spread]])


def _exact(integrand: Integrand, design: Design, nodes: int) -> tuple[Array, Array, Array]:
    value, weights, growths = integrand.integrate(nodes)
    effects, size, margins = design.effects, len(design.names), _margins(weights)
    u = integrand.effects_at_nodes(nodes)
    terms: list[list[Array]] = [[] for _ in range(size)]
    information = np.zeros((len(value), size, size))
    for index, (cell, growth) in enumerate(zip(integrand.kernels(), growths, strict=True)):
        effect, fixed = index % effects, design.fixed[index]
        residual, curvature = cell.slopes(growth)
        first = design.coefficients + effect * (effect + 1) // 2
        # The derivative of the cell's logit in each parameter that it depends on.
        slopes = {int(i): fixed[i] for i in np.flatnonzero(fixed.any(axis=STUDY))}
        slopes |= dict(enumerate(u[: effect + 1], first))
        for i, slope in slopes.items():
            terms[i].append(residual * slope)
        curvature *= margins[effect + 1]
        _add_moments(information, curvature, slopes)
    scores = [reduce(np.add, term) if term else np.zeros(()) for term in terms]
    # Only some scores vary along the last axis, so the variance is split at it.
    last = effects - 1
    inner = [i for i, score in enumerate(scores) if score.shape == weights.shape]
    varying = [scores[i] for i in inner]
    given = margins[effects] / np.maximum(margins[last], 1e-300)
    for i in inner:
        scores[i] = (scores[i] * given).sum(axis=last, keepdims=True)
    within = _scatter(varying, [scores[i] for i in inner], margins[effects])
    information[np.ix_(range(len(value)), inner, inner)] -= within
    means = [_over_nodes(score * margins[last]) for score in scores]
    information -= _scatter(scores, means, margins[last])
    return value.sum(axis=STUDY), np.sum(means, axis=STUDY).T, information


def _add_moments(information: Array, weighted: Array, slopes: dict[int, Array]) -> None:
    """Add the sums of weighted * slope * slope. Each slope has no axis that the next lacks."""
    order = list(slopes)[::-1]
    for position, i in enumerate(order):
        weighted = _onto(weighted, slopes[i])
        moment = weighted * slopes[i]
        for j in order[position:]:
            moment = _onto(moment, slopes[j])
            information[:, i, j] += _over_nodes(moment * slopes[j]).sum(axis=STUDY)
            information[:, j, i] = information[:, i, j]


def _onto(array: Array, other: Array) -> Array:
    """The sum over the axes of nodes along which `other` is constant."""
    shape = (1,) * (array.ndim - other.ndim) + other.shape
    axes = tuple(i for i, length in enumerate(array.shape[:ROW]) if length > shape[i])
    return array.sum(axis=axes, keepdims=True) if axes else array


def _over_nodes(array: Array) -> Array:
    return array.reshape(-1, *array.shape[ROW:]).sum(axis=0)


def _scatter(scores: Sequence[Array], means: Sequence[Array], weights: Array) -> Array:
    """The sum over nodes and studies of weights (score - mean)(score - mean)', for each row."""
    *nodes, rows, studies = weights.shape
    spread, root = np.empty((rows, len(scores), *nodes, studies)), np.sqrt(weights)
    for out, score, mean in zip(np.moveaxis(spread, 0, ROW), scores, means, strict=True):
        np.subtract(score, mean, out=out)
        out *= root
    spread = spread.reshape(rows, len(scores), -1)
    return spread @ spread.mT
