"""The linear score with the greatest empirical AUC (Pepe and Thompson 2000, Biostatistics 1:123).

The AUC is a step function of the score's direction. Around any great circle of directions its
maximum is found exactly, by sorting the angles at which a diseased and a healthy person change
places. With two markers there is one circle. With more, the search turns towards each marker and
each pair of markers in turn, from the logistic score, and ends at a local maximum.
"""

from itertools import combinations, islice

import numpy as np

from dxecon.graph.streams import Array, stream
from dxecon.synthesis.models.markers.cohort import Mask
from dxecon.synthesis.models.markers.scores.linear import logistic

MOST_PAIRS = 100_000  # of a diseased and a healthy person; beyond it, a random sample of them
MOST_SWEEPS = 8
MOST_DIAGONALS = 6
SAME_ANGLE = 1e-9
SMALLEST_SLOPE = 1e-3  # of the log odds on the score, which must not reverse its order


def distribution_free(design: Array, diseased: Mask, weights: Array) -> Array:
    """The direction is scaled to log odds by a logistic regression on the score alone."""
    markers, found = design[:, 1:], []
    for own, start in zip(weights, logistic(design, diseased, weights)[0], strict=True):
        direction = _best_direction(markers, diseased, own, start[1:])
        line = np.column_stack([design[:, 0], markers @ direction])
        intercept, slope = logistic(line, diseased, own[None])[0][0]
        found.append([intercept, *max(slope, SMALLEST_SLOPE) * direction])
    return np.array(found)


def _best_direction(markers: Array, diseased: Mask, weights: Array, start: Array) -> Array:
    ill, well = (np.flatnonzero((diseased == state) & (weights > 0)) for state in (True, False))
    if len(ill) * len(well) > MOST_PAIRS:
        rng = stream(0, "pairs of people")
        ill, well = (np.resize(rng.permutation(own), MOST_PAIRS) for own in (ill, well))
        well = rng.permutation(well)
    else:
        ill, well = np.repeat(ill, len(well)), np.tile(well, len(ill))
    gaps, worth = markers[ill] - markers[well], weights[ill] * weights[well]
    axes = np.eye(len(start))
    direction = start / np.linalg.norm(start) if start.any() else axes[0]
    if len(start) == 1:
        return direction if worth @ np.sign(gaps @ direction) >= 0 else -direction
    if len(start) == 2:
        return _around(gaps, worth, direction, direction[::-1] * [-1, 1])
    diagonals = islice(combinations(axes, 2), MOST_DIAGONALS)
    turns = [*axes, *(a + sign * b for a, b in diagonals for sign in (1, -1))]
    for _ in range(MOST_SWEEPS):
        before = direction
        for turn in turns:
            across = turn - (turn @ direction) * direction
            if (length := np.linalg.norm(across)) > 1e-6:
                direction = _around(gaps, worth, direction, across / length)
        if direction is before:
            break
    return direction


def _around(gaps: Array, worth: Array, direction: Array, across: Array) -> Array:
    """The middle of the best arc of the circle through two perpendicular directions.

    A pair is in the right order over half the circle. So one half is swept, in which each pair
    changes places once, and the other is its mirror image.
    """
    along, aside = gaps @ direction, gaps @ across
    angles = np.arctan2(-along, aside) % np.pi
    order = np.argsort(angles)
    angles = angles[order]
    # After its angle, a pair has the sign that it has when the half turn is nearly done.
    after = (worth * np.where(along == 0, np.sign(aside), -np.sign(along)))[order]
    balance = 2 * np.cumsum(after) - after.sum()  # right less wrong, on the arc after each angle
    widths = np.diff(angles, append=angles[0] + np.pi)
    best = int(np.argmax(np.where(widths > SAME_ANGLE, np.abs(balance), -1)))
    if abs(balance[best]) <= worth @ np.sign(along) + 1e-9 * worth.sum():
        return direction
    angle = angles[best] + widths[best] / 2
    return np.sign(balance[best]) * (np.cos(angle) * direction + np.sin(angle) * across)
