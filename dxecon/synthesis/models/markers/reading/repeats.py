"""People who seem to be listed twice, in a file with no `id` to tell."""

import numpy as np
import pandas as pd

from dxecon.graph.streams import Integers
from dxecon.tables.table import Column, Numbers, Table

# With fewer, rows of coarse values could match in such a way by chance.
FEWEST_DISTINCT, FEWEST_REPEATS = 20, 5


def repeated_rows(table: Table) -> list[str]:
    """A note, if whole rows repeat in a way that chance would not explain.

    That is if every row has a copy, or if one column tells apart all the rows that are not copies,
    as an identifier does. Two people may well share a few coarse values.
    """
    groups, most_values = np.zeros(len(table), np.int64), 0
    for column in table.columns:
        codes = _codes(column)
        most_values = max(most_values, values := int(codes.max()) + 1)
        groups = pd.factorize(groups * values + codes)[0]
        if groups.max() + 1 == len(table):
            return []
    sizes = np.bincount(groups)
    repeats = len(table) - len(sizes)
    is_identified = most_values == len(sizes) and repeats >= FEWEST_REPEATS
    if len(sizes) < FEWEST_DISTINCT or not (np.gcd.reduce(sizes) > 1 or is_identified):
        return []
    copy = int(pd.Series(groups).duplicated().argmax())
    first = int((groups == groups[copy]).argmax())
    return [
        f"{repeats:,} of the {len(table):,} rows repeat an earlier one in every column, as row "
        f"{table.row_numbers[copy]} does row {table.row_numbers[first]}. Each is counted as "
        "another person, so if they are the same people the intervals are too narrow. Delete the "
        "copies, or name the column that tells people apart as the `id`."
    ]


def _codes(column: Column) -> Integers:
    cells = column.values if isinstance(column, Numbers) else np.array(list(column), dtype=object)
    return np.asarray(pd.factorize(cells, use_na_sentinel=False)[0], np.int64)
