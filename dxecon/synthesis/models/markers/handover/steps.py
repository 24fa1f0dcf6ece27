"""The cut-offs of a marker that are worth trying. Each lies in a gap between two of its values."""

import numpy as np

from dxecon.graph.round_numbers import roundest
from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.models.markers.cohort import Cohort

FEW_STEPS, MOST_STEPS = 30, 160


def steps_of(cohort: Cohort, name: str) -> list[float]:
    """Round cut-offs: an even few, and each corner of the ROC curve, up to `MOST_STEPS` in all.

    Any other cut-off can be moved to a corner, to find more of the diseased or fewer of the
    healthy at no loss of the other.
    """
    marker = cohort.markers[name]
    values, which = np.unique(marker.values[0], return_inverse=True)
    lows, highs = np.maximum(values[:-1], marker.lowest), np.minimum(values[1:], marker.highest)
    gaps = np.flatnonzero(lows <= highs)  # of a censored marker, those whose side is known
    high = cohort.diseased == (marker.positive == "above")  # the state of the high values
    shares = [np.bincount(which[own], minlength=len(values)) / own.sum() for own in (~high, high)]
    below = np.mean(shares, axis=0).cumsum()[:-1].clip(0, 1)
    corners = gaps[(shares[0][gaps] > 0) & (shares[1][gaps + 1] > 0)]
    # The replicates of a cross-validated score have corners of their own.
    likely = corners if len(marker.values) == 1 else _at_quantiles(gaps, below, MOST_STEPS // 2)
    gaps = _at_quantiles(
        np.union1d(likely, _at_quantiles(gaps, below, FEW_STEPS)), below, MOST_STEPS
    )
    if marker.levels or not len(gaps):
        return np.floor(lows[gaps]).tolist()
    # Among very many people a cut-off may pass a few to be round, but never nears its neighbour.
    slack = np.minimum(np.diff(gaps, prepend=gaps[0]), np.diff(gaps, append=gaps[-1])) // 30
    lows, highs = lows[gaps - slack], highs[gaps + slack]
    # Clear of both values, so that it matters not on which side a value at the cut-off counts.
    margins = (highs - lows) / 20
    return list(map(roundest, (lows + margins).tolist(), (highs - margins).tolist()))


def _at_quantiles(gaps: Integers, below: Array, most: int) -> Integers:
    """At most so many, crowding towards the ends. `below` is the share of people below any gap."""
    if len(gaps) <= most:
        return gaps
    first, last = np.arcsin(2 * below[gaps[[0, -1]]] - 1)
    angles = np.linspace(first, last, most)
    at = np.searchsorted(below[gaps], (1 + np.sin(angles)) / 2 - 1e-12)
    # Where people are few, several quantiles fall together. Each then takes the next gap.
    rank = np.arange(most)
    return gaps[np.maximum.accumulate(at - rank).clip(0, len(gaps) - most) + rank]
