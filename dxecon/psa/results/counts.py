"""How many events each strategy gives, beside its cost, for so many people or for each case."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dxecon.decision.counts import CASE, USUAL, scale_of, words_for
from dxecon.decision.model import model_of
from dxecon.decision.pathways.versions import opening_scope
from dxecon.decision.validity.effects import uncounted_lives
from dxecon.display import number, sentence_case
from dxecon.errors import DxeconWarning, InputError
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import DRAW, interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once
from dxecon.spec.places import Origin, Place


def counts(run: Evaluation, per: float | str | None = None) -> Result:
    """`Run.counts` describes the table."""
    structure, effect = run.structure, run.effect
    place = structure.place / "settings" / "per" if per is None else Place(Origin("per"))
    scale = scale_of(
        structure.settings.per if per is None else per, run.model.spec, structure.counts, place
    )
    events = _events(run)
    if isinstance(scale, float):
        below = np.full_like(run.cost, 1 / scale)
        whom = "per person" if scale == 1 else f"per {number(scale, 10)} people"
    elif scale == CASE:
        below, whom = _cases(run), "per person who has the condition"
    else:
        below, whom = events[scale], f"per {words_for(scale, structure.counts[scale])[1]}"
    quantities = {("cost", f"Cost ({run.currency})"): run.cost}
    if effect.kind in ("qalys", "life_years"):
        quantities[effect.column, effect.heading] = run.qalys
    for name, draws in events.items():
        quantities[name, sentence_case(words_for(name, structure.counts[name])[0])] = draws
    table = pd.concat(
        [_rows(run, *key, draws, below) for key, draws in quantities.items()], ignore_index=True
    )
    notes = tuple(_notes(run, is_ratio=not isinstance(scale, float)))
    shown = tuple(name for name in table.columns if name != "quantity")
    return run.result("", f"Costs and events {whom}", table, notes, shown)


@computed_once
def _events(run: Evaluation) -> dict[str, Array]:
    """Of each count, for each person and undiscounted: (strategy, draw)."""
    return {name: _counted(run, name) for name in run.structure.counts}


def _counted(run: Evaluation, name: str) -> Array:
    """A count is the effect of the same model, with that measure and no discounting."""
    model, place = run.model, run.structure.place
    count = run.structure.counts[name].written() | {"better": "more"}
    settings = model.spec.settings.written()
    settings |= {"effect": name, "discount": {**settings.get("discount", {}), "qalys": 0}}
    spec = model.spec.with_keys({("settings",): settings, ("counts", name): count}, place)
    with warnings.catch_warnings(action="ignore", category=DxeconWarning):  # the run gave them
        counting = model_of(spec, place, model.replaced, model.calibrated_as or model)
    for fault in uncounted_lives(counting.structure):
        raise InputError(fault)
    return run.variant(counting).qalys


def _cases(run: Evaluation) -> Array:
    """The share who have the condition: (strategy, draw)."""
    people = run.structure.people
    is_diseased = np.isin(people.states, people.diseased)
    shares = (people.shares(opening_scope(run.structure, s, run.scope)) for s in run.strategies)
    return np.array([np.broadcast_to(own[is_diseased].sum(axis=0), run.size) for own in shares])


def _rows(run: Evaluation, name: str, label: str, draws: Array, below: Array) -> pd.DataFrame:
    """A ratio of means, with the limits of the ratio in each draw."""
    with np.errstate(divide="ignore", invalid="ignore"):
        means, ratios = mean(draws) / mean(below), draws / below
    # A strategy with none of the events has no ratio, and one with none in some draws no limits.
    means[~np.isfinite(means)] = np.nan
    ratios[~np.isfinite(ratios).all(axis=DRAW)] = np.nan
    base = run.strategies.index(run.comparator)
    (lower, upper), (least, most) = interval(ratios), interval(ratios - ratios[base])
    return pd.DataFrame(
        {
            "strategy": run.strategies,
            "quantity": name,
            "label": label,
            "mean": means,
            "lower": lower,
            "upper": upper,
            "difference": means - means[base],
            "difference_lower": least,
            "difference_upper": most,
        }
    )


def _notes(run: Evaluation, *, is_ratio: bool) -> Iterator[str]:
    structure = run.structure
    if structure.cohorts:
        kept = run.effect.beside("Costs") if run.effect.kind != "count" else "Costs"
        yield f"{kept} are discounted. Events are not."
    if structure.programmes:
        yield "In a programme, an event is counted in every round in which it happens."
    outcomes = (own for actions in run.model.spec.outcomes.values() for own in actions.values())
    if any(own.found is not None for own in outcomes) and set(USUAL) & set(structure.counts):
        yield "A person who is missed and later found counts once as each."
    if is_ratio:
        yield (
            "Each mean is a ratio of means, and is blank where there is nothing to divide by. It "
            "is an average, so it does not say which strategy to choose."
        )
