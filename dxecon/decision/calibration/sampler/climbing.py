"""Climb the posterior density from many points at once, by BFGS with finite differences."""

from collections.abc import Callable

import numpy as np

from dxecon.decision.calibration.sampler.components import Component, from_moments
from dxecon.decision.calibration.sampler.particles import DIMENSION, Likelihood, Particles
from dxecon.graph.streams import Array, Flags

NUDGE = 1e-6
FIRST_STRIDE = 0.3  # short, so that a climb stays on its own hill
LEVEL = 1e-4  # a step that promises less log density than this is the last


def climb(
    likelihood: Likelihood, starts: Particles, is_known: Callable[[Particles], Flags]
) -> tuple[Particles, Array]:
    """Where the climbs end, and the inverse Hessians (climb, dimension, dimension) they learnt.

    A climb that reaches known ground is left out. Nocedal and Wright (2006), equation 6.17.
    """
    dimensions = likelihood.dimensions
    here, slopes = _with_slopes(likelihood, starts.z)
    z, heights = here.z.copy(), here.log_likelihood.copy()
    inverses = np.tile(np.eye(dimensions), (len(here), 1, 1))
    strides = np.full(len(here), FIRST_STRIDE)
    known, level = is_known(here), np.zeros(len(here), dtype=bool)
    for _ in range(40 + 4 * dimensions):
        own = np.flatnonzero(~known & ~level)
        if not len(own):
            break
        steps = np.einsum("cij,jc->ic", inverses[own], slopes[:, own])
        lengths = np.linalg.norm(steps, axis=DIMENSION).clip(NUDGE)
        steps *= np.minimum(1, strides[own] / lengths)
        lengths = np.minimum(lengths, strides[own])
        tried, new_slopes = _with_slopes(likelihood, z[:, own] + steps)
        higher = tried.log_density() > Particles(z[:, own], heights[own]).log_density()
        level[own] = (steps * slopes[:, own]).sum(axis=DIMENSION) < LEVEL
        strides[own] = np.where(higher, np.maximum(strides[own], 2 * lengths), lengths / 4)
        moved = own[higher]
        falls = slopes[:, moved] - new_slopes[:, higher]
        inverses[moved] = _updated(inverses[moved], steps[:, higher].T, falls.T)
        z[:, moved], heights[moved] = tried.z[:, higher], tried.log_likelihood[higher]
        slopes[:, moved] = new_slopes[:, higher]
        known[moved] = is_known(tried[higher])
    return Particles(z, heights)[~known], inverses[~known]


def laplace(likelihood: Likelihood, summit: Particles, guess: Array) -> Component:
    """The normal approximation, by differences along the axes of a guess at its covariance."""
    rough = from_moments(summit.z, guess)
    steps = 0.01 * rough.axes * rough.widths.clip(max=1).T
    first, second = np.triu_indices(len(steps))
    offsets = np.hstack([steps, steps[:, first] + steps[:, second]])
    either_side = likelihood(summit.z + np.hstack([offsets, -offsets])).log_density()
    if not np.isfinite(either_side).all():
        return rough
    falls = 2 * summit.log_density() - either_side.reshape(2, -1).sum(axis=0)
    single, double = falls[: len(steps)], falls[len(steps) :]
    curvature = np.empty_like(steps)
    curvature[first, second] = curvature[second, first] = (
        double - single[first] - single[second]
    ) / 2
    undo = np.linalg.inv(steps)
    precisions, axes = np.linalg.eigh(undo.T @ curvature @ undo)
    return from_moments(summit.z, (axes / abs(precisions).clip(1)) @ axes.T)


def _with_slopes(likelihood: Likelihood, z: Array) -> tuple[Particles, Array]:
    dimensions, count = z.shape
    nudges = NUDGE * np.eye(dimensions, dimensions + 1, 1)
    around = likelihood((z[:, None] + nudges[..., None]).reshape(dimensions, -1))
    heights = around.log_density().reshape(-1, count)
    with np.errstate(invalid="ignore"):
        slopes = (heights[1:] - heights[0]) / NUDGE
    return around[:count], np.where(abs(slopes) < 1e100, slopes, 0)


def _updated(inverses: Array, steps: Array, falls: Array) -> Array:
    """The BFGS update, for the climbs whose slope fell along the step."""
    products = np.einsum("ci,ci->c", steps, falls)
    scaled = steps / np.where(products > 1e-10, products, np.inf)[:, None]
    turn = np.eye(steps.shape[1]) - scaled[:, :, None] * falls[:, None]
    return turn @ inverses @ turn.swapaxes(1, 2) + scaled[:, :, None] * steps[:, None]
