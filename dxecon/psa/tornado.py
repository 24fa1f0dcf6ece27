"""One input at a time, or one joint input as a whole, with the others at their means."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxecon.display import money
from dxecon.errors import InputError
from dxecon.psa.benefit import Contestants, interval
from dxecon.psa.groups import at_ranks, columns_of, label_of, uncertain_inputs
from dxecon.psa.results import Result
from dxecon.psa.rows import COST, QALYS, results
from dxecon.values.nodes import Drawn
from dxecon.values.places import Origin, Place
from dxecon.values.streams import Array

if TYPE_CHECKING:
    from dxecon.psa.run import Run

logger = logging.getLogger(__name__)

ENDS = np.array([0.025, 0.975])
COLUMNS = [
    *("input", "label", "joint", "low", "high"),
    *("at_low", "at_high", "at_means", "changes_choice"),
]


def tornado(run: "Run", strategy: str | None, against: str | None, wtp: float | None) -> Result:
    structure, means, price = run._structure, run._at_means, run._price(wtp)
    pair = _pair(run, strategy, against, price)
    rows_of_pair = [run.strategies.index(name) for name in pair]

    def gain(found: Array) -> Array:
        benefit = price * found[QALYS, rows_of_pair] - found[COST, rows_of_pair]
        return benefit[0] - benefit[1]

    central, rows, notes = results(structure, means), [], []
    base, best = gain(central).item(), int((price * central[QALYS] - central[COST]).argmax())
    share = Contestants(*central).at(price).probability[best]  # 1, unless it has twins
    logger.info("Varying each input in turn")
    for group, names in uncertain_inputs(structure).items():
        values, limits = [structure.graph.values[name] for name in names], [np.nan, np.nan]
        joint = not all(isinstance(value.node, Drawn) for value in values)
        try:
            if joint:
                ends = interval(gain(found := run._results_varying(tuple(names))))
            else:
                scope = means.redefine(
                    {n: at_ranks(v, ENDS) for n, v in zip(names, values, strict=True)}
                )
                ends = np.broadcast_to(gain(found := results(structure, scope)), 2)
                limits = list((columns_of(names[:1], scope) or [np.array(limits)])[0])
        except InputError as error:
            notes.append(f"{group} has no bar, as the model cannot take its extremes. {error}")
            continue
        beaten = Contestants(*found).at(price).probability[best] < share * ENDS[1]
        rows.append((group, label_of(structure, group, names), joint, *limits, *ends, base, beaten))
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.iloc[np.argsort(-(table["at_high"] - table["at_low"]).abs(), kind="stable")]
    table = table.reset_index(drop=True).assign(wtp=price, strategy=pair[0], against=pair[1])
    title = f"Net benefit of {pair[0]} against {pair[1]}, at {money(price, run.currency)} per QALY"
    return run._result("tornado", title, table, notes, tuple(COLUMNS[1:]))


def _pair(run: "Run", strategy: str | None, against: str | None, wtp: float) -> list[str]:
    """By default the best strategy against the comparator or, if that is best, the runner-up."""
    if len(run.strategies) < 2:
        raise InputError("There is one strategy, so nothing to compare it with.")
    for name in filter(None, (strategy, against)):
        Place(Origin("tornado")).choose(name, run.strategies, "strategy")
    if strategy and strategy == against:
        raise InputError(f"{strategy!r} cannot be compared with itself. Name two strategies.")
    order = np.argsort(-run._benefit(wtp).mean(axis=-1), kind="stable")
    ranked = [run.strategies[at] for at in order]
    strategy = strategy or next(name for name in ranked if name != against)
    against = against or next(name for name in (run.comparator, *ranked) if name != strategy)
    return [strategy, against]
