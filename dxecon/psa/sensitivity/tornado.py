"""One input at a time, or one joint input as a whole, with the others at their means."""

import logging
from itertools import filterfalse

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dxecon.decision.moving import move
from dxecon.display import money
from dxecon.errors import InputError, listed
from dxecon.graph.definitions import Drawn
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.calibration import held_fixed
from dxecon.psa.results.net_benefit import Alternatives, interval
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import COST, QALYS, costs_and_qalys
from dxecon.psa.sensitivity.input_groups import (
    at_ranks,
    columns_of,
    fixed_inputs,
    label_of,
    plausible_range,
    uncertain_inputs,
)
from dxecon.psa.sensitivity.response_surface import means_mislead
from dxecon.psa.simulation import computed_once
from dxecon.spec.places import Origin, Place

logger = logging.getLogger(__name__)

ENDS = np.array([0.025, 0.975])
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
    structure, means, price = run.structure, run.at_means, run.chosen_wtp(wtp)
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

    def add(name: str, label: str, kind: str, limits: ArrayLike, found: Array) -> None:
        ends = interval(gain(found)) if kind == "joint" else np.broadcast_to(gain(found), 2)
        beaten = Alternatives(*found).at(price).probability[best] < share * ENDS[1]
        low, high = np.broadcast_to(limits, 2)
        rows.append((name, label, kind == "joint", low, high, *ends, base, beaten, kind == "fixed"))

    logger.info("Varying each input in turn")
    for group, names in uncertain_inputs(structure).items():
        values = {name: structure.graph.values[name] for name in names}
        label = label_of(structure, group, names)
        try:
            if all(isinstance(value.definition, Drawn) for value in values.values()):
                scope = means.redefine({n: at_ranks(value, ENDS) for n, value in values.items()})
                limits = columns_of(names[:1], scope)
                add(
                    group,
                    label,
                    "drawn",
                    limits[0] if limits else np.nan,
                    costs_and_qalys(run.structure, scope),
                )
            else:
                add(group, label, "joint", np.nan, run.results_varying(tuple(names)))
        except InputError as error:
            notes.append(f"{group} has no bar, as the model cannot take its extremes. {error}")
    stuck = []
    for name in filterfalse(structure.is_overruled, fixed_inputs(structure)):
        try:
            ends = plausible_range(structure, name, means[name].item())
            if ends[0] < ends[1]:
                ends, found = _at_both_ends(run, name, ends)
                add(name, structure.labels[name], "fixed", ends, found)
        except InputError:
            stuck.append(structure.labels[name])
    if stuck:
        notes.append(
            f"These fixed inputs have no bar, as the model cannot take them 20% either way with "
            f"the others unchanged: {listed(stuck, most=6)}."
        )
    table = pd.DataFrame(rows, columns=COLUMNS)
    notes += held_fixed(structure, table["input"][table["fixed"].astype(bool)])
    table = table.iloc[np.argsort(-(table["at_high"] - table["at_low"]).abs(), kind="stable")]
    table = table.reset_index(drop=True).assign(wtp=price, strategy=pair[0], against=pair[1])
    title = f"Net benefit of {pair[0]} against {pair[1]}, at {money(price, run.currency)} per QALY"
    return run.result("tornado", title, table, notes, tuple(COLUMNS[1:]))


def _at_both_ends(run: Evaluation, name: str, ends: Array) -> tuple[Array, Array]:
    """Results there or, for what turns out to be a probability, no further than 1."""
    structure, means = run.structure, run.at_means
    try:
        return ends, costs_and_qalys(structure, move(structure, means, {name: ends}))
    except InputError:
        if not means[name].item() <= 1 < ends[1]:
            raise
    return _at_both_ends(run, name, ends.clip(max=1))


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
