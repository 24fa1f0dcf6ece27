"""The likelihood with two effects by Laplace's method, with the next term of its expansion.

About the mode, let a study's two logits have the covariance S, and let their log kernels have the
third and fourth derivatives t and f. Laplace's log integral then lacks

    sum_i f_i S_ii^2 / 8  +  sum_ij t_i t_j (S_ii S_jj S_ij / 8 + S_ij^3 / 12)

With that term it is about as accurate as five nodes an axis, and needs none. Arrays here are
(cell or effect, study, row): with the long axis last, numpy broadcasts faster.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.engines.design import Design

PIECE = 6000  # pairs of a study and a row at a time, so that they stay in the processor's cache
LOWEST_LOGIT = -600.0  # the binomial kernel is flat or zero long before exp overflows
NEAR = 0.08  # logits. From this close to the mode, the last step is allowed for and not taken.
LARGEST_TERM = 0.5  # beyond this the expansion has broken down


class _Piece(NamedTuple):
    """Studies paired with rows. `spread` is the two variances, the covariance and determinant."""

    correct: Array
    total: Array
    centres: Array
    spread: Array

    def take(self, at: Integers, shape: tuple[int, ...]) -> Self:
        # There is one axis, and not two, if this piece was itself taken.
        places: tuple[Any, ...] = (slice(None), *np.unravel_index(at, shape))
        return type(self)(*(np.broadcast_to(x, (len(x), *shape))[places] for x in self))

    def shift(self, pull: Array) -> Array:
        """The covariance V times `pull`. Working with pulls, V is never inverted."""
        shift = self.spread[:2] * pull
        shift += self.spread[2] * pull[::-1]
        return shift

    def solve(self, weights: Array, gradient: Array) -> tuple[Array, Array]:
        """(I + WV)^-1 gradient, and that matrix's determinant."""
        diagonal = weights * self.spread[:2]
        diagonal += 1
        determinant = weights[0] * self.spread[3]
        determinant += self.spread[1]
        determinant *= weights[1]
        determinant += diagonal[0]
        step = diagonal[::-1] * gradient
        across = weights * self.spread[2]
        across *= gradient[::-1]
        step -= across
        step /= determinant
        return step, determinant


def expanded(
    parameters: Array, correct: Array, total: Array, guide: tuple[Array, Array], design: Design
) -> Array:
    """Each study's log-likelihood, as (row, study). `guide` is the normal approximation."""
    rows, studies = len(parameters), total.shape[-1]
    a, b, c = parameters.T[design.coefficients :]
    spread = np.array([a * a, b * b + c * c, a * b, (a * c) ** 2])[:, None]
    data = [x.swapaxes(1, 2) for x in (correct, total, *guide)]
    values, width = np.empty((studies, rows)), max(1, PIECE // rows)
    for left in range(0, studies, width):
        some = slice(left, left + width)
        centres = design.take_studies(some).fixed.mT @ parameters.T[: design.coefficients]
        right, tested, observed, precision = (x[:, some] for x in data)
        piece = _Piece(right, tested, centres, spread)
        gaps = design.by_effect(precision * (observed - centres))
        pull = piece.solve(design.by_effect(precision), gaps)[0]
        values[some] = _from_near_mode(piece, pull, design, steps=100)
    return values.T


def _from_near_mode(piece: _Piece, pull: Array, design: Design, steps: int) -> Array:
    """Newton's method until most studies are near their modes. The others then go on alone."""
    shift = piece.shift(pull)
    while True:
        logits = piece.centres.reshape(-1, 2, *piece.centres.shape[1:]) + shift
        logits = np.maximum(logits, LOWEST_LOGIT, out=logits).reshape(-1, *shift.shape[1:])
        p = np.exp(-logits)
        p += 1
        np.reciprocal(p, out=p)
        expected, q = piece.total * p, 1 - p
        curvature = expected * q
        weights = design.by_effect(curvature)
        gradient = design.by_effect(piece.correct - expected)
        gradient -= pull
        step, determinant = piece.solve(weights, gradient)
        move = piece.shift(step)
        distance = np.maximum(*abs(move))
        far = np.flatnonzero(distance > NEAR) if (steps := steps - 1) else np.empty(0, int)
        if len(far) <= (distance.size / 4 if distance.size > 500 else 0):
            break
        damping = _damping(distance)
        step *= damping
        pull += step
        move *= damping
        shift += move

    kernels = np.log(p)
    kernels *= piece.total
    logits *= piece.total - piece.correct
    kernels -= logits
    third = design.by_effect(curvature * (p - q))
    fourth = design.by_effect(curvature * (6 * p * q - 1))
    variances = piece.spread[3] * weights[::-1]
    variances += piece.spread[:2]
    variances /= determinant
    # What the step not taken would add to the integrand and to the determinant's term.
    rest = move * move
    rest /= 3
    rest += variances
    rest *= third
    rest += gradient
    rest *= move
    rest -= pull * shift
    values = rest[0] + rest[1]
    values -= np.log(determinant)
    values /= 2
    values += kernels.sum(axis=0)
    values += _next_term(third, fourth, variances, piece.spread[2] / determinant)
    if len(far):
        pull, step = (x.reshape(2, -1)[:, far] for x in (pull, step))
        pull += step * _damping(distance.take(far))
        values.put(far, _from_near_mode(piece.take(far, values.shape), pull, design, steps))
    return values


def _damping(distance: Array) -> Array:
    """Shortening a move of d logits to log(1 + d) does the work of a line search."""
    distance = distance + 1e-8
    return np.log(1 + distance) / distance


def _next_term(third: Array, fourth: Array, variances: Array, covariance: Array) -> Array:
    own = third * third
    own *= variances
    own *= 5 / 3
    own += fourth
    own *= variances
    own *= variances
    term = covariance * covariance
    term *= 2 / 3
    term += variances[0] * variances[1]
    term *= covariance
    term *= third[0]
    term *= third[1]
    term *= 2
    term += own[0]
    term += own[1]
    term /= 8
    return term.clip(-LARGEST_TERM, LARGEST_TERM)
