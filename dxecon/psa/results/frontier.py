"""The fully incremental table: dominance, extended dominance and ICERs along the frontier."""

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array
from dxecon.psa.results.result import Result
from dxecon.tables import Source, read_table

# Two orders of one sum can differ by this share of its size. Anything larger is a real difference.
ROUNDING = 1e-14

FRONTIER, DOMINATED, EXTENDED = "frontier", "dominated", "extendedly dominated"
SHOWN = ("strategy", "cost", "qalys", "incremental_cost", "incremental_qalys", "icer", "status")


def incremental_table(means: Source) -> Result:
    """The fully incremental table of mean results, such as those printed in a paper.

    Parameters
    ----------
    means
        A file or DataFrame with a row for each strategy, and the columns ``strategy``, ``cost``
        and ``qalys``.

    Returns
    -------
    Result
        The table of `PSA.incremental`, without Monte Carlo errors.

    Examples
    --------
    >>> means = {"strategy": ["None", "Scan"], "cost": [0, 400], "qalys": [10, 10.05]}
    >>> incremental_table(pd.DataFrame(means))
    """
    table = read_table(means, header=lambda cells: {"strategy", "cost"} <= set(cells))
    names = table.cells(table.require("strategy"))
    effect = table.find("qalys", "qaly", "effect")
    cost = table.numbers(table.require("cost"))
    qalys = table.numbers(table.require("qalys") if effect is None else effect)
    if not names or len(set(names)) < len(names):
        raise InputError(f"{table.source}: each strategy needs one row, with a name of its own.")
    rows, notes = incremental(names, cost, qalys)
    return Result("Fully incremental results", rows, notes, shown=SHOWN)


def differences(values: Array) -> Array:
    """Each less each other, as [this, other], with rounding error taken for what it is: 0."""
    gaps = values[:, None] - values
    return np.where(np.abs(gaps) <= ROUNDING * np.abs(values).max(), 0, gaps)


def incremental(
    names: list[str], cost: Array, qalys: Array
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Strategies by rising cost, each on the frontier against the frontier's previous one.

    Identical strategies share a place, and points exactly in line all stay on the frontier.
    """
    dearer, better = differences(cost), differences(qalys)
    same = (dearer == 0) & (better == 0)
    beaten = (dearer >= 0) & (better <= 0) & ~same
    first_twin = same.argmax(axis=1)
    order = np.lexsort((np.arange(len(names)), -qalys[first_twin], cost[first_twin]))
    hull: list[int] = []
    for new in order:
        if beaten[new].any() or first_twin[new] != new:
            continue
        while len(hull) > 1 and _above_line(hull[-2], hull[-1], new, cost, qalys):
            hull.pop()
        hull.append(new)
    previous = dict(zip(hull[1:], hull, strict=False))
    rows = []
    for at in order:
        twin = first_twin[at]
        status = FRONTIER if twin in hull else DOMINATED if beaten[at].any() else EXTENDED
        row = {"strategy": names[at], "cost": cost[at], "qalys": qalys[at], "status": status}
        if (against := previous.get(twin)) is not None:
            row |= {
                "icer": dearer[twin, against] / better[twin, against],
                "incremental_cost": dearer[twin, against],
                "incremental_qalys": better[twin, against],
                "against": names[against],
            }
        rows.append(row)
    increments = ("icer", "incremental_cost", "incremental_qalys")
    columns = ["strategy", "cost", "qalys", "status", *increments, "against"]
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(increments, float))
    notes = tuple(
        f"{listed(names[twin] for twin in np.flatnonzero(same[at]))} are identical "
        "in cost and QALYs."
        for at in np.unique(first_twin)
        if same[at].sum() > 1
    )
    return table, notes


def _above_line(low: int, middle: int, high: int, cost: Array, qalys: Array) -> bool:
    """Whether a mix of the outer two gives the middle one's QALYs for less."""
    run, rise = qalys[high] - qalys[low], cost[high] - cost[low]
    excess = (cost[middle] - cost[low]) * run - (qalys[middle] - qalys[low]) * rise
    return bool(excess > ROUNDING * (np.abs(cost).max() * run + np.abs(qalys).max() * rise))
