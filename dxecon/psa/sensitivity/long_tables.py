"""A sweep's table, which has a block of rows for each point and a row in it for each strategy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def in_blocks_of(size: int, blocks: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Each block gives, for every column, `size` values or one for them all."""
    columns = {}
    for key, first in blocks[0].items():
        is_text = isinstance(first, str | tuple)  # as objects, so that a name is held only once
        each = (np.asarray(block[key], object if is_text else None) for block in blocks)
        columns[key] = np.concatenate([np.broadcast_to(own, size) for own in each])
    return pd.DataFrame(columns)
