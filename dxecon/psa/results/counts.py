"""How many events each strategy gives, beside its cost, for so many people or for each case."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from dxecon.decision.counts import CASE, USUAL, scale_of, words_for
from dxecon.decision.model import Model, model_of
from dxecon.decision.pathways.versions import opening_scope
from dxecon.decision.structure import Structure
from dxecon.decision.validity.effects import uncounted_lives
from dxecon.display import number, sentence_case
from dxecon.errors import DxeconWarning, InputError
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import DRAW, interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once
from dxecon.spec.model import ModelSpec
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
    elif scale == CASE:
        below = np.broadcast_to(cases(structure, run.scope, run.strategies), run.cost.shape)
    else:
        below = events[scale]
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
    return run.result("", f"Costs and events {whom(scale, structure)}", table, notes, shown)


def is_asked_for(spec: ModelSpec) -> bool:
    """Whether a model's reports and exports have the table."""
    return bool(spec.counts or spec.settings.per)


def whom(scale: float | str, structure: Structure) -> str:
    """Such as "per 1,000 people"."""
    if isinstance(scale, float):
        return "per person" if scale == 1 else f"per {number(scale, 10)} people"
    if scale == CASE:
        return "per person who has the condition"
    return f"per {words_for(scale, structure.counts[scale])[1]}"


@computed_once
def _events(run: Evaluation) -> dict[str, Array]:
    """Of each count, for each person and undiscounted: (strategy, draw)."""
    return {
        name: run.variant(counting_model(run.model, name)).qalys for name in run.structure.counts
    }


def counting_model(model: Model, name: str) -> Model:
    """A count is the effect of the same model, with that measure and no discounting."""
    place = model.structure.place
    count = model.structure.counts[name].written() | {"better": "more"}
    settings = model.spec.settings.written()
    settings |= {"effect": name, "discount": {**settings.get("discount", {}), "qalys": 0}}
    spec = model.spec.with_keys({("settings",): settings, ("counts", name): count}, place)
    with warnings.catch_warnings(action="ignore", category=DxeconWarning):  # the run gave them
        counting = model_of(spec, place, model.replaced, model.calibrated_as or model)
    for fault in uncounted_lives(counting.structure):
        raise InputError(fault)
    return counting


def cases(structure: Structure, scope: Scope, strategies: Iterable[str]) -> Array:
    """The share who have the condition: (strategy, draw)."""
    people = structure.people
    is_diseased = np.isin(people.states, people.diseased)
    shares = (people.shares(opening_scope(structure, s, scope)) for s in strategies)
    return np.array(np.broadcast_arrays(*(own[is_diseased].sum(axis=0) for own in shares)))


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
