"""For the first page: what would change the choice, at the leading willingness to pay."""

from typing import Any

import numpy as np
import pandas as pd

from dxecon.decision.people import PREVALENCE
from dxecon.display import money, number, percent
from dxecon.errors import InputError, listed, plural
from dxecon.graph.definitions import chain_of_names
from dxecon.psa.results.calibration import held_fixed
from dxecon.psa.run import PSA, Run
from dxecon.psa.sensitivity.dependence_scales import ALL
from dxecon.psa.sensitivity.prevalence import is_linear
from dxecon.psa.sensitivity.switching_values import is_slow_to_search, nearest_first
from dxecon.report.figures.style import context_of
from dxecon.report.sections.analyses.operating_points import best_cutoffs
from dxecon.report.sections.analyses.search import better_pathway
from dxecon.report.sections.analyses.sensitivity import best_strategies, changed_answers
from dxecon.report.sections.base_case.screening import pairs_in_rounds, programmes_used
from dxecon.report.sections.phrases import is_certain

MOST_INPUTS = 3
MOST_PAIRS = 2
MEASURES = {
    "correlation": "a correlation (phi) of {}",
    "odds_ratio": "an odds ratio of {}",
    "share_of_max": "{} of the greatest possible dependence",
    "latent_correlation": "a latent correlation of {}",
}


def decision_drivers(psa: PSA) -> list[str]:
    """A sentence or two on each thing that could change the best strategy."""
    if not isinstance(psa, Run):
        return _uncertainty(psa)
    better = [found] if (found := better_pathway(psa)) else []
    if len(psa.strategies) < 2:
        return [*better, *best_cutoffs(psa), *_uncertainty(psa)]
    is_slow, swept = is_slow_to_search(psa.evaluation), _prevalence(psa)
    single = _at_means(psa) if is_slow else _among_contenders(psa, _inputs(psa))
    variants = " ".join(changed_answers(psa))
    return [
        *(_uncertainty(psa) if psa.simulation.is_uncertain else []),
        *single,
        *(swept if is_linear(psa.evaluation) else _among_contenders(psa, swept)),
        *_with_calibration_held(psa, is_slow=is_slow),
        *_dependence(psa),
        *([variants] if variants else []),
        *_variants_and_targets(psa),
        *better,
        *best_cutoffs(psa),
        *([] if psa.simulation.is_uncertain else _uncertainty(psa)),
    ]


def _with_calibration_held(run: Run, *, is_slow: bool) -> list[str]:
    """A scenario calibrates again and these do not, so the two may seem to disagree."""
    structure = run.model.structure
    if not structure.calibration:
        return []
    moved = (run.tornado() if is_slow else run.switching_values()).table["input"]
    names = [PREVALENCE] * structure.people.has_prevalence + list(moved)
    return [
        f"Those findings hold the calibrated draws as they are. {note}"
        for note in held_fixed(structure, names)
    ]


def _variants_and_targets(run: Run) -> list[str]:
    """Any scenario or subgroup that misses a target, or need not fit them."""
    if not run.model.structure.calibration:
        return []
    kinds = (kind for kind, own in run.model.variants.items() if own)
    return [note for kind in kinds for note in getattr(run, kind)().notes if "target" in note]


def _among_contenders(run: Run, findings: list[str]) -> list[str]:
    caveat = run.evaluation.among_contenders("This compares only {}.")
    return [" ".join([finding, *caveat]) for finding in findings]


def _uncertainty(psa: PSA) -> list[str]:
    if is_certain(psa):
        return ["Nothing in the model is uncertain, so one draw was made in place of many alike."]
    if psa.simulation.size == 1:
        return ["One draw says nothing about uncertainty, nor does it give the means."]
    if not psa.simulation.is_uncertain:
        return ["Nothing in these results is uncertain, so every draw is the same."]
    wtp = psa.wtp[0]
    evpi = money(psa.simulation.acceptability[wtp].evpi, psa.currency)
    text = f"Removing all uncertainty would be worth {evpi} per person (the EVPI)."
    evppi = psa.evppi()
    table, labels = evppi.table, context_of(evppi).labels
    table = table[(table["wtp"] == wtp) & (table["evppi"] > 2 * table["standard_error"])]
    largest = table[table["share_of_evpi"] >= 0.05].sort_values("evppi", ascending=False).head(3)
    if len(largest):
        shares = (
            f"“{labels[row.parameters]}” ({percent(min(row.share_of_evpi, 1), 2)} of it)"
            for row in largest.itertuples()
        )
        text += f" The most could be gained by knowing {listed(shares, 'or')}."
    return [text]


def _inputs(run: Run) -> list[str]:
    """Those that change the choice within their plausible range or, if none does, the nearest."""
    structure, table = run.model.structure, run.switching_values().table
    has_prevalence = structure.people.has_prevalence  # which has a sentence of its own
    is_prevalence = table["input"].isin(
        chain_of_names(structure.graph, PREVALENCE) if has_prevalence else []
    )
    prevalence, table = nearest_first(table[is_prevalence]), table[~is_prevalence]
    if table.empty:
        return []
    best = best_strategies(run)
    ranked = nearest_first(table)
    inside = ranked[(ranked["distance"] <= 1) | ~ranked["best_at_value"].isin(best)]
    inside = inside.sort_values("fixed", kind="stable")  # a 95% interval says more than 20% does
    if len(inside):
        found = [_switch(run, row, best) for row in inside.head(MOST_INPUTS).itertuples()]
        if len(others := inside[MOST_INPUTS:]):
            names = (f"“{structure.labels[name]}”" for name in others["input"])
            found.append(
                f"Each of these can change it too, within {_range_of(others)}: "
                f"{listed(names, most=4)}."
            )
        return found
    subject = "No input that was moved alone"
    if ranked.empty:
        subject = f"Prevalence apart, {subject.lower()}" if len(prevalence) else subject
        return [f"{subject} changes the choice over the values tried."]
    if (prevalence["distance"] <= 1).any():
        subject = f"Prevalence apart, {subject.lower()}"
    nearest = " ".join(_switch(run, row, best) for row in ranked.head(2).itertuples())
    return [f"{subject} changes the choice within {_range_of(table)}. Further out: {nearest}"]


def _at_means(run: Run) -> list[str]:
    """What the tornado tells, where switching values would be too slow."""
    if (table := run.tornado().table).empty:
        return []
    labels, decisive = run.model.structure.labels, table[table["changes_choice"]]
    text = f"no input of the tornado changes the best strategy within {_range_of(table)}."
    if len(decisive):
        names = listed((f"“{labels[name]}”" for name in decisive["label"]), most=6)
        text = f"each of these can change the best strategy within {_range_of(decisive)}: {names}."
    found = [f"With the others at their means, {text}"]
    return found if run.evaluation.is_quick_to_total else _among_contenders(run, found)


def _range_of(table: pd.DataFrame) -> str:
    if table["fixed"].all():
        return "20% of its value"
    return "its 95% interval" + (", or 20% of its value if fixed" if table["fixed"].any() else "")


def _switch(run: Run, row: Any, best: set[str]) -> str:
    label, value = f"“{run.model.structure.labels[row.input]}”", number(row.value, 3)
    text = f"{label} is fixed at {value}."
    if not row.fixed:
        text = (
            f"{label} is {value} (95% interval {number(row.lower, 3)} to {number(row.upper, 3)})."
        )
    if row.best_at_value not in best:
        text += f" Were it known to be {value}, {row.best_at_value} would be best."
    for side in ("below", "above"):
        if not np.isnan(point := getattr(row, f"switch_{side}")):
            text += f" Just {side} {number(point, 3)}, the best is {getattr(row, f'best_{side}')}."
    return text


def _prevalence(run: Run) -> list[str]:
    try:
        sweep = run.prevalence_sweep()
    except InputError:
        return []  # its own section says why
    own, crossovers = context_of(sweep).own_prevalence, sweep.details["crossovers"]
    crossovers = crossovers[crossovers["wtp"] == run.wtp[0]]
    is_lower = crossovers["prevalence"] <= own
    when = "at the start" if programmes_used(run.model.structure) else "in the model"
    text = f"Prevalence is {percent(own)} {when}."
    for row in crossovers[is_lower].tail(1).itertuples():
        text += f" Just below {percent(row.prevalence)}, the best is {row.below}."
    for row in crossovers[~is_lower].head(1).itertuples():
        text += f" Just above {percent(row.prevalence)}, the best is {row.above}."
    if crossovers.empty:
        text += " The choice is the same at any other that the model can take."
    return [text]


def _dependence(run: Run) -> list[str]:
    details, labels = run.dependence_sweep().details, run.model.structure.labels
    changes = details["changes"].merge(details["ranges"])
    changes = changes[changes["wtp"] == run.wtp[0]]
    independent = np.where(changes["measure"] == "odds_ratio", 1.0, 0.0)
    changes = changes.assign(start=changes["stated"].fillna(pd.Series(independent, changes.index)))
    found, best = [], best_strategies(run)
    for (first, second), own in changes.groupby(["first", "second"], sort=False):
        # A change on the model's own scale says most, and the nearest to its value comes first.
        own = own[own["stated"].notna()] if own["stated"].notna().any() else own
        scale = np.log if (own["measure"] == "odds_ratio").all() else np.positive
        gaps = np.abs(scale(own["value"]) - scale(own["start"].clip(lower=own["from"])))
        gaps = gaps.where(own["below"].isin(best) | own["above"].isin(best), np.inf)
        row = own.iloc[gaps.argmin()]
        side = "below" if row["above"] in best else "above"
        where = "in all states" if row["state"] == ALL else f"in the state {row['state']}"
        stated = "" if np.isnan(row["stated"]) else f"the model has {number(row['stated'], 3)}; "
        found.append(
            f"It matters how far {labels[first]} and {labels[second]} err in the same people. "
            f"Just {side} {MEASURES[row['measure']].format(number(row['value'], 2))} {where}, the "
            f"best is {row[side]} ({stated}{number(row['from'], 2)} to {number(row['to'], 2)} was "
            "tried)."
        )
    if others := len(found[MOST_PAIRS:]):
        found[MOST_PAIRS:] = [
            f"Dependence can change the choice in {plural(others, 'more pair')} too."
        ]
    if not found and len(details["ranges"]):
        found = [
            "No dependence between two tests changes the choice, one pair at a time, over these "
            f"ranges: {listed(_widest(details['ranges']))}."
        ]
    found = _among_contenders(run, found)
    joint, pairs = run.model.structure.joint, details["pairs"]
    assumed = [  # that of a cohort's markers is drawn, so it needs no sweep
        not (joint.is_observed(first) and joint.joined(first, second))
        for first, second in zip(pairs["first"], pairs["second"], strict=True)
    ]
    if unswept := int((pairs["swept"][assumed] != "yes").sum()):
        found.append(f"The dependence of {plural(unswept, 'pair')} of tests could not be swept.")
    if set(pairs_in_rounds(run.model.structure)).difference(run.model.structure.pairs):
        found.append("The dependence of tests that meet only within a round was not swept.")
    return found


def _widest(ranges: pd.DataFrame) -> list[str]:
    """Each measure's range, as far as it held for every pair and state that was swept by it."""
    widest = ranges.drop_duplicates(["first", "second", "state"], keep="last")
    found = []
    for measure, own in widest.groupby("measure", sort=False):
        span = f"{number(own['from'].max(), 2)} to {number(own['to'].min(), 2)}"
        is_phi = measure == "correlation"  # whose extremes differ by pair and state
        found.append(
            "every feasible correlation (phi)" if is_phi else MEASURES[measure].format(span)
        )
    return found
