"""What the fits of 2x2 tables share, whatever their model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.fit import Fit

Points = float | Sequence[float] | Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyFit(Fit):
    """A fit of a table with tp, fp, fn and tn."""

    studies: Studies

    def study_table(self) -> pd.DataFrame:
        """Give the counts and observed accuracy of each study, by any test and cut-off.

        Returns
        -------
        pandas.DataFrame
            The columns of the studies, then `sensitivity` and `specificity`, each also with
            `_lower` and `_upper`: exact (Clopper-Pearson) 95% limits.
        """
        return self.studies.observed()


def as_numbers(given: Points, name: str) -> Array:
    """The argument `name` of a fit's method, as a vector."""
    try:
        return np.asarray(given, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"{name} is {given!r}, but must be a number or a list of them.") from None


def as_shares(given: Points, name: str) -> Array:
    """Numbers from 0 to 1."""
    shares = as_numbers(given, name)
    for share in shares[~((shares >= 0) & (shares <= 1))]:
        raise InputError(f"{name} is {share:g}, but must lie from 0 to 1. Write 5% as 0.05.")
    return shares


def as_points(given: Points, name: str, low: float, high: float, wanted: str) -> Array:
    """Numbers that lie strictly between two limits."""
    points = as_numbers(given, name)
    for point in points[~((points > low) & (points < high))]:
        raise InputError(f"{name} is {point:g}, but must be {wanted}.")
    return points
