"""Which of very many strategies a reader is shown, and the words that say so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxecon.psa.results.frontier import FRONTIER
from dxecon.psa.results.result import MOST_PRINTED, Result

MOST_FEATURED = 8  # in a figure, each in a colour of its own
MOST_IN_FULL = MOST_PRINTED  # with more strategies than this, a table has the leading ones alone
MOST_ON_FRONTIER = 60
NEAR = 10


def _nearest_first(means: pd.DataFrame, wtps: Sequence[float]) -> pd.DataFrame:
    return means.iloc[_by_shortfall(means["cost"].tolist(), means["qalys"].tolist(), wtps)]


def _by_shortfall(
    cost: Sequence[float], qalys: Sequence[float], wtps: Sequence[float]
) -> list[int]:
    """By the least that each falls short of the best net benefit, at any headline `wtp`."""
    benefit = np.outer(np.array(wtps), np.array(qalys)) - cost
    shortfall = (benefit.max(axis=1, keepdims=True) - benefit).min(axis=0)
    return np.argsort(shortfall, kind="stable").tolist()


def leading(means: pd.DataFrame, comparator: str, wtps: Sequence[float]) -> tuple[str, ...]:
    """The strategies that a table shows, from the rows of a fully incremental one, in their order.

    `rule_of_leading` says which they are.
    """
    if len(means) <= MOST_IN_FULL:
        return tuple(means["strategy"].tolist())
    nearest = _nearest_first(means, wtps)
    on_frontier = nearest["status"] == FRONTIER
    chosen = {comparator, *nearest["strategy"][on_frontier].head(MOST_ON_FRONTIER)}
    for wtp in wtps:
        ranked = _nearest_first(means, [wtp])
        chosen.update(ranked["strategy"][ranked["status"] != FRONTIER].head(NEAR))
    return tuple(means["strategy"][means["strategy"].isin(chosen)])


def rule_of_leading(means: pd.DataFrame) -> str:
    """Which strategies `leading` chooses from this table, as words to follow a colon."""
    count = int((means["status"] == FRONTIER).sum())
    frontier = "all on the frontier"
    if count > MOST_ON_FRONTIER:
        frontier = (
            f"the {MOST_ON_FRONTIER} of the {count:,} on the frontier that come nearest to the "
            "highest net benefit at a headline willingness to pay"
        )
    if count == len(means):
        return f"the comparator, and {frontier}"
    return (
        f"the comparator; {frontier}; and, of those off it, the {NEAR} of highest net benefit at "
        "each headline willingness to pay"
    )


def abridged(result: Result) -> Result:
    """A fully incremental result that prints only its leading strategies, if there are many."""
    context = result.context
    assert context
    table = result.table.rename(columns={context.effect.column: "qalys"})
    if len(names := leading(table, context.comparator, context.wtp)) == len(table):
        return result
    note = (
        f"Of {len(table):,} strategies, the {len(names)} leading ones are shown: "
        f"{rule_of_leading(table)}. Dominance and ICERs are over all of them."
    )
    return replace(result, shown_strategies=names, notes=(note, *result.notes))


def featured(means: pd.DataFrame, comparator: str, wtps: Sequence[float]) -> tuple[str, ...]:
    """The few of those that a figure names: the comparator, the best, and the frontier nearby."""
    if len(means) > MOST_IN_FULL:
        means = means[means["strategy"].isin(leading(means, comparator, wtps))]
    columns = [means[key].tolist() for key in ("strategy", "cost", "qalys", "status")]
    order = _by_shortfall(columns[1], columns[2], wtps)
    every, cost, qalys, status = ([column[at] for at in order] for column in columns)
    distinct: dict[tuple[float, float], int] = {}  # one line would hide another
    for at, point in enumerate(zip(cost, qalys, strict=True)):
        distinct.setdefault(point, at)
    names = [every[at] for at in distinct.values()]
    frontier = [every[at] for at in distinct.values() if status[at] == FRONTIER]
    ranked = [comparator, *names[:3], *frontier, *names, *every]
    return tuple(dict.fromkeys(ranked))[:MOST_FEATURED]
