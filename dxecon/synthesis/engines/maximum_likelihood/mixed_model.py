"""Maximum likelihood for a binomial mixed model: its starts, and how many nodes are enough.

A "ladder" lists numbers of quadrature nodes an axis, from rough to fine; a "rung" is one of them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dxecon.graph.streams import Array, Flags, Integers
from dxecon.synthesis.engines.design import Design, marginal
from dxecon.synthesis.engines.maximum_likelihood.newton import NewtonResult, newton_step
from dxecon.synthesis.engines.maximum_likelihood.restrictions import ZERO, restrictions_of
from dxecon.synthesis.engines.quadrature.information import (
    checked_derivatives,
    derivatives,
    value_and_score,
)
from dxecon.synthesis.engines.quadrature.likelihood import ROW, STUDY, Counts, log_likelihood
from dxecon.synthesis.engines.quadrature.node_choice import node_ladder

REFIT_ACCURACY = 0.02  # in standard errors
LONGEST_CORRECTION = 0.3  # in standard errors and in logits; further calls for a new search
SHORT_STEP = 0.2  # in standard errors
ROUGHLY = 3e-3  # the squared step, in standard errors, at which starts are compared
EM_STEPS = 8
CLEAR = 0.1  # an SD, given the earlier effects, that is well away from the boundary
TOLERANCE = 1e-9  # so small that a variance heading for zero reaches the boundary


class Maximum(NamedTuple):
    """The estimate as a row of parameters, its covariance and the full log-likelihood."""

    parameters: Array
    covariance: Array
    log_likelihood: float
    converged: bool


def has_finite_estimate(counts: Counts) -> Flags:
    """For each coefficient and data set, whether cells with right and wrong results determine it.

    Such a cell's likelihood vanishes as its logit or its SD grows without bound. With none, the
    likelihood never turns down: in the mean for a column of zeros, and otherwise in the SD.
    """
    cells, fixed = (counts.correct > 0) & (counts.correct < counts.total), counts.design.fixed
    products = np.einsum("cis,cjs->csij", fixed, fixed)
    if fixed.shape[STUDY] == 1:
        cells = cells.max(axis=STUDY, keepdims=True)
    values, vectors = np.linalg.eigh(np.tensordot(cells, products, axes=([0, 2], [0, 1])))
    flat = values <= 1e-10 * values[:, -1:]
    return ((vectors**2 * flat[:, None]).sum(axis=-1) < 1e-8).T


def maximize(counts: Counts) -> Maximum:
    """Fit a binomial mixed model by maximum likelihood.

    Parameters
    ----------
    counts
        One data set and its design, for which `has_finite_estimate` holds.

    Returns
    -------
    Maximum
        The best of several starts, after the step that the finest rung tried would still take.
        A variance on its boundary is exactly 0.
    """
    result, restrictions = _search(counts), restrictions_of(counts.design)
    (best,) = _maxima(result, counts)
    if not best.converged:
        return best
    last = restrictions.retract(np.where(result.point == 0, 0, result.point + result.step))[0]
    return best._replace(
        parameters=last, log_likelihood=best.log_likelihood + result.decrement[0] / 2
    )


def maximize_each(counts: Counts) -> list[Maximum]:
    """For many data sets at once. Each is within 0.01 standard errors of `maximize`."""
    return _maxima(_search(counts), counts)


def _search(counts: Counts) -> NewtonResult:
    """Each data set's best maximum from several starts: with few studies there can be more."""
    design, sets = counts.design, counts.total.shape[ROW]
    ladder, starts = node_ladder(design.effects), starting_points(counts)
    # A rung costs its square with two effects, but its fourth power with four.
    finish, accuracy = ladder[2:], 1e-4 if design.effects <= 2 else 0.01
    each = counts.take(np.repeat(np.arange(sets), len(starts) // sets))
    is_large = counts.total.shape[STUDY] >= 2 * len(design.names)  # else keep the starts far apart
    if design.effects > 2 and design.free.all() and is_large:
        found = _nearly(_advanced(starts, each), each, ladder[1])
    else:
        found = _on_rung(starts, each, ladder[1], ROUGHLY, 30, rough=True)
    heights = log_likelihood(found.point, each, finish[0]) if design.effects <= 2 else found.value
    heights = np.nan_to_num(heights, nan=-np.inf).reshape(sets, -1)
    best = found.point.reshape(*heights.shape, -1)[np.arange(sets), heights.argmax(axis=-1)]
    return _ascend(best, counts, finish, accuracy=accuracy)


def _nearly(starts: Array, counts: Counts, nodes: int) -> NewtonResult:
    """Rough maxima. A last short step is taken on trust, as a finer rung judges where it ends."""
    found = _on_rung(starts, counts, nodes, SHORT_STEP**2, 30, rough=True)
    is_short = (found.decrement <= SHORT_STEP**2).all() and (abs(found.step) < CLEAR / 4).all()
    if is_short and (np.linalg.eigvalsh(found.curvature) > 0).all():
        heights = found.value + found.decrement / 2
        return found._replace(point=found.point + found.step, value=heights)
    return _on_rung(found.point, counts, nodes, ROUGHLY, 30, rough=True)


def _maxima(result: NewtonResult, counts: Counts) -> list[Maximum]:
    return [
        Maximum(
            point,
            restrictions_of(counts.design).covariance(point, information),
            float(value) + counts.take(np.array([row])).log_coefficients(),
            converged=bool(decrement < REFIT_ACCURACY**2),
        )
        for row, (point, value, information, decrement, _) in enumerate(zip(*result, strict=True))
    ]


def starting_points(counts: Counts) -> Array:
    """For each data set in turn, weighted least squares with each of several covariances."""
    design, (observed, precision) = counts.design, counts.normal_approximation()
    weighted = (precision / (1 + precision))[:, :, None] * design.fixed[:, None]
    products = (weighted * observed[:, :, None]).sum(axis=(0, STUDY))
    fixed = np.broadcast_to(design.fixed, (*design.fixed.shape[:STUDY], observed.shape[STUDY]))
    normal = (weighted @ fixed.mT[:, None]).sum(axis=0)
    means = (np.linalg.pinv(normal, hermitian=True) @ products[..., None])[..., 0]
    if design.effects == 2:
        factors = [
            [sd1, rho * sd2, np.sqrt(1 - rho**2) * sd2]
            for sd1, sd2 in ((0.05, 0.05), (0.1, 1), (1, 0.1), (1, 1))
            for rho in (-0.8, 0.8)
        ]
    else:
        rows, columns = np.tril_indices(design.effects)
        factors = [np.where(rows == columns, sd, 0.01).tolist() for sd in (0.15, 0.8)]
    return np.array([[*mean, *factor] for mean in means for factor in factors])


def _advanced(starts: Array, counts: Counts) -> Array:
    """Each start's covariance after some steps of EM on the normal approximation.

    Far from a maximum Newton's method takes many short steps, each ten times as dear as these
    (Laird and Ware 1982, Biometrics 38:963).
    """
    design, (observed, precision) = counts.design, counts.normal_approximation()
    gaps = precision * (observed - design.centres(starts))
    weights, pulls = (np.moveaxis(design.by_effect(x), 0, -1)[..., None] for x in (precision, gaps))
    rows, columns = np.tril_indices(design.effects)
    factor = np.zeros((len(starts), design.effects, design.effects))
    factor[:, rows, columns] = starts[:, design.coefficients :]
    covariance, own = factor @ factor.mT, weights * np.eye(design.effects)
    for _ in range(EM_STEPS):
        given_counts = np.linalg.inv(np.linalg.inv(covariance)[:, None] + own)
        effects = given_counts @ pulls
        covariance = (given_counts + effects * effects.mT).mean(axis=1)
    entries = np.linalg.cholesky(covariance)[:, rows, columns]
    return np.hstack([starts[:, : design.coefficients], entries])


def refit(parameters: Array, counts: Counts, ladder: tuple[int, ...]) -> Array:
    """Maximise the likelihoods of many data sets that are near one fit.

    Parameters
    ----------
    parameters
        The fit's row of parameters, from which each search starts.
    counts
        The data sets.
    ladder
        From `refit_ladder`.

    Returns
    -------
    numpy.ndarray
        As (data set, parameter), with NaN where there is no estimate or none was found.
    """
    design = counts.design
    estimates = np.full((counts.total.shape[ROW], len(parameters)), np.nan)
    rows = np.flatnonzero(has_finite_estimate(counts).all(axis=0))
    if rows.size:
        start = parameters.copy()
        diagonal = _diagonal(design)
        start[diagonal] = np.maximum(start[diagonal], 0.2)  # on the boundary their score is 0
        points = np.tile(start, (len(rows), 1))
        if design.effects <= 2:
            points, found = _corrected(points, counts.take(rows), ladder)
            estimates[rows[found]] = points[found]
            rows, points, ladder = rows[~found], points[~found], ladder[1:]
    if rows.size:
        accuracy = REFIT_ACCURACY if design.effects <= 2 else None
        result = _ascend(points, counts.take(rows), ladder, accuracy=accuracy)
        found = result.decrement < REFIT_ACCURACY**2
        estimates[rows[found]] = result.point[found]
    return estimates


def _corrected(starts: Array, counts: Counts, ladder: tuple[int, ...]) -> tuple[Array, Flags]:
    """Maxima on the first rung, moved by each finer rung's score in turn; and which came to rest.

    The first rung's information serves for such short steps, and a score alone is cheap.
    """
    first = _on_rung(starts, counts, ladder[0], REFIT_ACCURACY**2 / 4, 30)
    points, found = first.point, np.zeros(len(starts), bool)
    rows = np.flatnonzero(first.decrement < REFIT_ACCURACY**2)
    points[rows] += first.step[rows]
    for nodes in ladder[1:]:
        score = value_and_score(points[rows], counts.take(rows), nodes)[1]
        step, decrement = newton_step(score, first.curvature[rows])
        short = (decrement < LONGEST_CORRECTION**2) & (abs(step).max(axis=-1) < LONGEST_CORRECTION)
        points[rows[short]] += step[short]
        found[rows] = short & (decrement < REFIT_ACCURACY**2)
        if not (rows := rows[short & ~found[rows]]).size:
            break
    return _settled(points, counts), found


def refit_ladder(parameters: Array, counts: Counts) -> tuple[int, ...]:
    """The rungs for refits near this maximum.

    With four effects, checking each refit on a finer rung would cost far more than making it. They
    start on the first rung that is accurate for the fit itself, and climb only if they fail.
    """
    ladder = node_ladder(counts.design.effects)[1:]
    while counts.design.effects > 2 and len(ladder) > 3:
        moved = _on_rung(parameters[None], counts, ladder[0], np.inf, 0, rough=True).decrement[0]
        if moved <= (2 * REFIT_ACCURACY) ** 2:
            break
        ladder = ladder[1:]
    return ladder if counts.design.effects <= 2 else ladder[:3]


def _on_rung(
    points: Array, counts: Counts, nodes: int, tolerance: float, steps: int, *, rough: bool = False
) -> NewtonResult:
    def objective(trial: Array, which: Integers) -> tuple[Array, Array, Array]:
        return derivatives(trial, counts.take(which), nodes, rough=rough)

    return restrictions_of(counts.design).maximize(objective, points, tolerance, steps)


def _converge(points: Array, counts: Counts, nodes: int) -> NewtonResult:
    """Settled maxima on one rung. With four effects the exact information is a last resort."""
    rough, steps = counts.design.effects > 2, 15 * counts.design.effects
    result = _on_rung(points, counts, nodes, TOLERANCE, 30, rough=rough)
    if (rows := np.flatnonzero(~(result.decrement <= TOLERANCE))).size:
        search = _on_rung if rough else _second_side_first
        _update(
            result, rows, search(result.point[rows], counts.take(rows), nodes, TOLERANCE, steps)
        )
    return result._replace(point=_settled(result.point, counts))


def _step_inside(points: Array, counts: Counts, nodes: int) -> NewtonResult:
    """`_converge`, unless one short step leads to maxima that are clear of the boundary.

    That step is not tried on this rung, so a finer one must judge where it ends.
    """
    design, first = counts.design, _on_rung(points, counts, nodes, np.inf, 0, rough=True)
    moved = first.point + first.step
    is_short = (first.decrement < 0.05**2).all() and (abs(first.step) < CLEAR / 10).all()
    if is_short and (abs(moved[:, _diagonal(design)]) > CLEAR).all():
        return first._replace(point=_settled(moved, counts), decrement=np.zeros(len(moved)))
    return _converge(moved if is_short else points, counts, nodes)


def _diagonal(design: Design) -> Integers:
    """Where the diagonal of L is in a row of parameters."""
    return design.coefficients + np.cumsum(range(1, design.effects + 1)) - 1


def _second_side_first(
    points: Array, counts: Counts, nodes: int, tolerance: float, steps: int
) -> NewtonResult:
    """`_on_rung` with the two effects exchanged. Only the point is turned back.

    As the first SD nears 0, the second row of L can turn freely, and a search creeps round a ring.
    """
    design = replace(counts.design, fixed=counts.design.fixed[::-1])
    exchanged = Counts(counts.correct[::-1], counts.total[::-1], design)
    result = _on_rung(marginal(points, 2, [1, 0]), exchanged, nodes, tolerance, steps)
    return result._replace(point=marginal(result.point, 2, [1, 0]))


def _settled(points: Array, counts: Counts) -> Array:
    """On the boundary if next to it. Studies of millions can tell a smaller SD from 0."""
    precision = counts.design.by_effect(counts.normal_approximation()[1]).sum(axis=STUDY)
    zeros = np.minimum(ZERO, REFIT_ACCURACY / 4 / np.sqrt(1 + precision))
    return restrictions_of(counts.design).settle(points, zeros)


def _checked(found: NewtonResult, counts: Counts, nodes: int, finer: int) -> NewtonResult:
    """The same points as the finer rung judges them."""
    if counts.design.effects <= 2:
        # The search has left any saddle that matters, and settling can make one that does not.
        value, score, information = derivatives(found.point, counts, finer)
        step, decrement = newton_step(score, information, escape=False)
        decrement = np.maximum(decrement, found.decrement)
        return NewtonResult(found.point, value, information, decrement, step)

    def objective(trial: Array, _: Integers) -> tuple[Array, Array, Array]:
        return checked_derivatives(trial, counts, nodes, finer)

    return restrictions_of(counts.design).maximize(objective, found.point, np.inf, 0)


def _ascend(
    starts: Array, counts: Counts, ladder: tuple[int, ...], *, accuracy: float | None
) -> NewtonResult:
    """Maximise with ever more nodes, until the next rung would move a fit by under `accuracy`.

    With no `accuracy`, only a search that fails goes on to the next rung.
    """
    count, size = starts.shape
    shapes = count, (count, size, size), count, (count, size)
    result = NewtonResult(starts.copy(), *map(np.empty, shapes))
    rows = np.arange(count)
    for nodes, finer in zip(ladder, [*ladder[1:], ladder[-1]], strict=True):
        approach = _step_inside if accuracy and counts.design.effects > 2 else _converge
        found = approach(result.point[rows], counts.take(rows), nodes)
        again = ~(found.decrement <= max(TOLERANCE, (accuracy or REFIT_ACCURACY) ** 2 / 100))
        if accuracy:
            found = _checked(found, counts.take(rows), nodes, finer)
            again |= ~(found.decrement <= accuracy**2)
        _update(result, rows, found)
        if not (rows := rows[again]).size:
            break
    return result


def _update(result: NewtonResult, rows: Integers, better: NewtonResult) -> None:
    for whole, part in zip(result, better, strict=True):
        whole[rows] = part
