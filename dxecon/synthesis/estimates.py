"""The rows of a fit's `table`, and the names of the sides and states that every model uses."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.graph.streams import Array, Z, monte_carlo_error

SIDES = ("sensitivity", "specificity")
STATES = ("diseased", "healthy")
COLUMNS = ["estimate", "lower", "upper", "mc_error"]
ENDS = ("", "_lower", "_upper")  # of a quantity's columns, where its limits stand beside it

T = TypeVar("T", bound=np.generic)
Key = tuple[str, str]  # the test, or "" for none, and the quantity
Quantities = dict[Key, Array]  # the draws of each
Rows = dict[Key, list[float]]  # the values of COLUMNS, or only the first of them


def median_row(draws: Array) -> list[float]:
    """The median, the equal-tailed limits and the median's error, of the draws that are defined.

    The error of the share of draws below the median is carried through the quantile function
    (Vehtari et al. 2021, Bayesian Anal 16:667, section 4.4).
    """
    if (is_undefined := np.isnan(draws)).any():
        draws = draws[~is_undefined]
    if len(draws) < 4:
        return [np.nan] * 4
    ordered, positions = np.sort(draws), _positions(len(draws))
    median, lower, upper = np.interp([0.5, 0.025, 0.975], positions, ordered)
    error = float(monte_carlo_error(draws <= median))
    below, above = np.interp([0.5 - Z * error, 0.5 + Z * error], positions, ordered)
    return [median, lower, upper, (above - below) / (2 * Z)]


@lru_cache(maxsize=2)
def _positions(count: int) -> Array:
    return np.linspace(0, 1, count)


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
        "min_ess": np.min([diagnostics[name].to_numpy() for name in ("ess_bulk", "ess_tail")]),
        "max_rhat": diagnostics["rhat"].to_numpy().max(),
    }


def grouped_by_test(rows: Rows, first: Sequence[str] = ()) -> Rows:
    """Each test's rows together: those of `first`, the others as they come, those of none last."""
    tests = list(dict.fromkeys([*first, *(test for test, _ in rows)]))
    return dict(sorted(rows.items(), key=lambda row: (not row[0][0], tests.index(row[0][0]))))


def as_table(rows: Rows) -> pd.DataFrame:
    """A fit's `table`. What a short row lacks is blank."""
    levels = [sorted({key[at] for key in rows}) for at in (0, 1)]
    places = [{label: at for at, label in enumerate(level)} for level in levels]
    codes = [[place[key[at]] for key in rows] for at, place in enumerate(places)]
    # A third of the time of `from_tuples`, which is felt in a fit of a few studies.
    index = pd.MultiIndex(levels, codes, names=["test", "quantity"], verify_integrity=False)
    values = [[*row, *[np.nan] * (len(COLUMNS) - len(row))] for row in rows.values()]
    return pd.DataFrame(np.array(values, float).reshape(-1, len(COLUMNS)), index, COLUMNS)


def thinned(draws: NDArray[T], size: int) -> NDArray[T]:
    """The rows that `Fit.draws` takes, evenly spaced along the first axis."""
    return draws[np.arange(size) * len(draws) // size]


def column(key: Key) -> str:
    """A quantity's name among a fit's draws."""
    return ".".join(filter(None, key))


def by_column(quantities: Quantities) -> dict[str, Array]:
    return {column(key): values for key, values in quantities.items()}


def numbered(draws: NDArray[T]) -> pd.DataFrame:
    """Each draw's values in a row, under their positions as text, which is how they are stored."""
    return pd.DataFrame(draws.reshape(len(draws), -1)).rename(columns=str)
