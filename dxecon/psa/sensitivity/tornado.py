"""One input at a time, or one joint input as a whole, with the others at their means."""

import logging

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.calibration import held_fixed
from dxecon.psa.results.net_benefit import Alternatives
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import COST, QALYS
from dxecon.psa.sensitivity.one_way import ENDS, FIXED, bars
from dxecon.psa.sensitivity.response_surface import means_mislead
from dxecon.psa.simulation import computed_once
from dxecon.spec.places import Origin, Place

logger = logging.getLogger(__name__)

COLUMNS = [
    *("input", "label", "joint", "low", "high"),
    *("at_low", "at_high", "at_means", "changes_choice", "fixed"),
]


@computed_once
def default_tornado(run: Evaluation) -> Result:
    return tornado(run, None, None, None)


def tornado(
    run: Evaluation, strategy: str | None, against: str | None, wtp: float | None
) -> Result:
    whole, structure, price = run, run.structure, run.chosen_wtp(wtp)
    pair, notes = _pair(run, strategy, against, price), means_mislead(run, [price])
    cost, qalys = run.results_at_means[..., 0]
    winner = run.strategies[(price * qalys - cost).argmax()]
    if not run.is_quick_to_total:
        notes += run.among_contenders(
            "Whether an input can change the best strategy was tried on {}, so one with no mark "
            "might still do so."
        )
        run = run.among([*run.contenders.strategies, *pair, winner])
    rows_of_pair, (best,) = run.positions(pair), run.positions([winner])

    def gain(found: Array) -> Array:
        benefit = price * found[QALYS, rows_of_pair] - found[COST, rows_of_pair]
        return benefit[0] - benefit[1]

    central, rows = run.results_at_means, []
    base = gain(central).item()
    share = Alternatives(*central).at(price).probability[best]  # 1, unless it has twins

    logger.info("Varying each input in turn")
    for bar in bars(whole, structure.used, run.results_in, notes):
        beaten = Alternatives(*bar.found).at(price).probability[best] < share * ENDS[1]
        rows.append((*bar.cells(gain(bar.found)), base, beaten, bar.kind == FIXED))
    table = pd.DataFrame(rows, columns=COLUMNS)
    notes += held_fixed(structure, table["input"][table["fixed"].astype(bool)])
    table = table.iloc[np.argsort(-(table["at_high"] - table["at_low"]).abs(), kind="stable")]
    table = table.reset_index(drop=True).assign(wtp=price, strategy=pair[0], against=pair[1])
    title = f"Net benefit of {pair[0]} against {pair[1]}, {run.effect.at(price, run.currency)}"
    return run.result("tornado", title, table, notes, tuple(COLUMNS[1:]))


def _pair(run: Evaluation, strategy: str | None, against: str | None, wtp: float) -> list[str]:
    """By default the best strategy against the comparator or, if that is best, the runner-up."""
    if len(run.strategies) < 2:
        raise InputError("There is one strategy, so nothing to compare it with.")
    for name in filter(None, (strategy, against)):
        Place(Origin("tornado")).choose(name, run.strategies, "strategy")
    if strategy and strategy == against:
        raise InputError(f"{strategy!r} cannot be compared with itself. Name two strategies.")
    order = np.argsort(-run.net_benefit(wtp).mean(axis=-1), kind="stable")
    ranked = [run.strategies[at] for at in order]
    strategy = strategy or next(name for name in ranked if name != against)
    against = against or next(name for name in (run.comparator, *ranked) if name != strategy)
    return [strategy, against]
