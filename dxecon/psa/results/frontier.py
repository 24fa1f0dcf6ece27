"""The fully incremental table: dominance, extended dominance and ICERs along the frontier."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.effects import QALYS, Effect
from dxecon.errors import InputError, listed, plural
from dxecon.graph.streams import Array
from dxecon.psa.results.result import Result
from dxecon.tables import Source, read_table

# Two orders of one sum can differ by this share of its size. Anything larger is a real difference.
ROUNDING = 1e-14
MOST_TWINS = 5  # groups of identical strategies that are named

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


def differences(values: Array, base: int) -> Array:
    """Each less that at `base`, with rounding error taken for what it is: 0."""
    gaps = values - values[base]
    return np.where(np.abs(gaps) <= ROUNDING * np.abs(values).max(), 0, gaps)


def count_below(values: Array) -> NDArray[np.intp]:
    """For each, how many of the others are lower by more than rounding error."""
    rising = np.sort(values)
    steps = np.flatnonzero(np.diff(rising, prepend=-np.inf) > ROUNDING * np.abs(values).max())
    return steps[np.searchsorted(rising[steps], values, side="right") - 1]


def incremental(
    names: list[str], cost: Array, qalys: Array, effect: Effect = QALYS
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Strategies by rising cost, each on the frontier against the frontier's previous one.

    Identical strategies share a place, and points exactly in line all stay on the frontier.
    """
    dearness, worth = count_below(cost), count_below(qalys)
    order = np.lexsort((-worth, dearness))
    cost, qalys, dearness, worth = cost[order], qalys[order], dearness[order], worth[order]
    is_first = np.diff(np.stack([dearness, worth]), prepend=-1).any(axis=0)
    first = np.flatnonzero(is_first)[is_first.cumsum() - 1]  # of those that are identical to each
    is_unbeaten = np.diff(np.maximum.accumulate(worth), prepend=-1) > 0
    hull: list[int] = []
    for new in np.flatnonzero(is_unbeaten).tolist():
        while len(hull) > 1 and _above_line(hull[-2], hull[-1], new, cost, qalys):
            hull.pop()
        hull.append(new)
    previous = np.full(len(order), -1)
    previous[hull[1:]] = hull[:-1]
    if effect.is_none:  # only the cheapest is on the frontier, and each is compared with it
        previous[1:] = 0
    against, ranked = previous[first], np.array(names, object)[order]
    dearer, better = (np.where(against < 0, np.nan, x[first] - x[against]) for x in (cost, qalys))
    status = np.array([DOMINATED, EXTENDED, FRONTIER], object)
    columns = {
        "strategy": ranked,
        "cost": cost,
        "qalys": qalys,
        "status": status[is_unbeaten[first].astype(int) + np.isin(first, hull)],
        "icer": dearer / np.where(better == 0, np.nan, better),
        "incremental_cost": dearer,
        "incremental_qalys": better,
        "against": np.where(against < 0, np.nan, ranked[against]).tolist(),
    }
    twins: dict[int, list[int]] = {}
    for at in np.flatnonzero(~is_first):
        twins.setdefault(first[at], [order[first[at]]]).append(order[at])
    return pd.DataFrame(columns), _on_twins(names, sorted(twins.values()), effect)


def _on_twins(names: list[str], groups: list[list[int]], effect: Effect) -> tuple[str, ...]:
    notes = [
        f"{listed(names[at] for at in own)} are identical in {effect.beside('cost')}."
        for own in groups[:MOST_TWINS]
    ]
    if others := len(groups[MOST_TWINS:]):
        notes.append(f"So are the strategies within {plural(others, 'more group')}.")
    return tuple(notes)


def _above_line(low: int, middle: int, high: int, cost: Array, qalys: Array) -> bool:
    """Whether a mix of the outer two gives the middle one's QALYs for less."""
    run, rise = qalys[high] - qalys[low], cost[high] - cost[low]
    excess = (cost[middle] - cost[low]) * run - (qalys[middle] - qalys[low]) * rise
    return bool(excess > ROUNDING * (np.abs(cost).max() * run + np.abs(qalys).max() * rise))
