"""The steps from draws to the fields of a `Fit` that several families of models share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.graph.streams import Array
from dxecon.synthesis.models.bivariate.summaries import COLUMNS, median_row

Key = tuple[str, str]  # the test, or "" for none, and the quantity
Quantities = dict[Key, Array]  # the draws of each
Rows = dict[Key, list[float]]  # the values of COLUMNS, or only the first of them


def medians(quantities: Quantities) -> Rows:
    """With their 95% limits and Monte Carlo errors."""
    with np.errstate(invalid="ignore"):  # an odds ratio may be infinite
        return {key: median_row(values) for key, values in quantities.items()}


def overall_rows(values: Mapping[str, float | tuple[float, float]]) -> Rows:
    """The rows that belong to no test: each an estimate, or that and its Monte Carlo error."""
    return {
        ("", name): [value[0], np.nan, np.nan, value[1]] if isinstance(value, tuple) else [value]
        for name, value in values.items()
    }


def worst_mixing(diagnostics: pd.DataFrame) -> dict[str, float]:
    return {
        "min_ess": diagnostics[["ess_bulk", "ess_tail"]].to_numpy().min(),
        "max_rhat": diagnostics["rhat"].to_numpy().max(),
    }


def grouped_by_test(rows: Rows, first: Sequence[str] = ()) -> Rows:
    """Each test's rows together: those of `first`, the others as they come, those of none last."""
    tests = list(dict.fromkeys([*first, *(test for test, _ in rows)]))
    return dict(sorted(rows.items(), key=lambda row: (not row[0][0], tests.index(row[0][0]))))


def as_table(rows: Rows) -> pd.DataFrame:
    """A fit's `table`. What a short row lacks is blank."""
    index = pd.MultiIndex.from_tuples(list(rows), names=["test", "quantity"])
    values = [[*row, *[np.nan] * (len(COLUMNS) - len(row))] for row in rows.values()]
    return pd.DataFrame(values, index, COLUMNS, dtype=float)


def thinned(draws: NDArray[Any], size: int) -> NDArray[Any]:
    """The rows that `Fit.draws` takes, evenly spaced along the first axis."""
    return draws[np.arange(size) * len(draws) // size]
