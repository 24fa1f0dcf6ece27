"""The cut-offs of a marker that are worth trying: one between each two of its values."""

import numpy as np

from dxecon.graph.round_numbers import roundest
from dxecon.synthesis.models.markers.cohort import Cohort

MOST_STEPS = 120


def steps_of(cohort: Cohort, name: str) -> list[float]:
    """Round cut-offs, each of which parts the people in another way.

    Where there would be over `MOST_STEPS`, they lie at quantiles of an even mix of the two true
    states, which crowd towards the ends.
    """
    marker = cohort.markers[name]
    values, which = np.unique(marker.values[0], return_inverse=True)
    lows, highs = np.maximum(values[:-1], marker.lowest), np.minimum(values[1:], marker.highest)
    gaps = np.flatnonzero(lows <= highs)  # of a censored marker, those whose side is known
    if len(gaps) > MOST_STEPS:
        sizes = np.where(cohort.diseased, cohort.diseased.sum(), (~cohort.diseased).sum())
        below = np.bincount(which, 0.5 / sizes).cumsum()[gaps]
        angles = np.linspace(*np.arcsin(2 * below[[0, -1]] - 1), MOST_STEPS)
        at = np.searchsorted(below, (1 + np.sin(angles)) / 2 - 1e-12)
        # Where people are few, several quantiles fall together. Each then takes the next gap.
        rank = np.arange(MOST_STEPS)
        gaps = gaps[np.maximum.accumulate(at - rank).clip(0, len(gaps) - MOST_STEPS) + rank]
        # A cut-off may move a little to be round, but never as far as its neighbour's.
        slack = np.minimum(np.diff(gaps, prepend=gaps[0]), np.diff(gaps, append=gaps[-1])) // 3
        lows, highs = lows[gaps - slack], highs[gaps + slack]
    else:
        lows, highs = lows[gaps], highs[gaps]
    if marker.levels:
        return np.floor(lows).tolist()
    # Clear of both values, so that it matters not on which side a value at the cut-off counts.
    margins = (highs - lows) / 20
    return list(map(roundest, (lows + margins).tolist(), (highs - margins).tolist()))
