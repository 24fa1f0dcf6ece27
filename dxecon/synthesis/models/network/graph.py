"""Which tests have been compared with which, from a table with the columns study and test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def shared_studies(table: pd.DataFrame, tests: Sequence[str]) -> pd.DataFrame:
    """How many studies have both of two tests. The diagonal counts a test's own studies."""
    done = pd.crosstab(table["study"], table["test"]).reindex(columns=list(tests), fill_value=0)
    return done.T @ done


def connected_parts(shared: pd.DataFrame) -> list[list[str]]:
    """The sets of tests that chains of comparisons join, from a table like `shared_studies`."""
    linked = (shared.to_numpy() > 0) | np.eye(len(shared), dtype=bool)
    reached = np.linalg.matrix_power(linked, len(shared))
    return [list(part) for part in dict.fromkeys(tuple(shared.index[row]) for row in reached)]


def head_to_head(table: pd.DataFrame, *tests: str) -> pd.Series:
    """Whether each row's study has all these tests."""
    return table["test"].isin(tests).groupby(table["study"]).transform("sum") == len(tests)
