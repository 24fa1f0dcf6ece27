"""Evaluating rows of which some may make the model infeasible, as probabilities over 1 do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.expressions.rows import faulty_draws
from dxecon.graph.streams import Array, Integers

BLOCK = 10_000  # rows that are evaluated together
MOST_ALIKE = 20  # single rows that fail, with none that works, before the model itself is blamed


@dataclass(frozen=True)
class Evaluated:
    values: Array  # (value, row), with NaN in each infeasible row
    cause: str  # the message for the first that was


def where_feasible(evaluate: Callable[[Integers], Array], values: int, rows: int) -> Evaluated:
    """Some values in each row. `evaluate` takes the positions of rows, and refuses all for any.

    Its error nearly always tells which rows are at fault, and the rest are then tried again.
    Otherwise they are halved until that is found. A fault of the model as a whole is raised.
    """
    found, cause, alone = np.full((values, rows), np.nan), "", 0
    waiting = np.array_split(np.arange(rows), -(-rows // BLOCK))
    while waiting:
        some = waiting.pop()
        with faulty_draws() as noted:
            try:
                found[:, some] = evaluate(some)
                continue
            except InputError as error:
                cause = cause or str(error)
                marks = [faulty for faulty in noted if faulty.shape == some.shape]
                alone += len(some) == 1
                if (noted and not marks) or (alone == MOST_ALIKE and np.isnan(found).all()):
                    raise
        if (faulty := np.any(marks, axis=0)).any():
            waiting += [some[~faulty]] if not faulty.all() else []
        elif len(some) > 1:
            waiting += np.array_split(some, 2)
    return Evaluated(found, cause)
