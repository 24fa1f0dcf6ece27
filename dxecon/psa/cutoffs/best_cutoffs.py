"""Each strategy at its best cut-offs in a cohort, with net benefit corrected for that choice."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed
from dxecon.graph.measured import unrecorded
from dxecon.graph.streams import monte_carlo_error
from dxecon.psa.cutoffs.choosing import Choice, Chooser
from dxecon.psa.cutoffs.designs import Cutoff, Design, counted_tests
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.kept_analyses import kept_as
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import COST, QALYS

logger = logging.getLogger(__name__)

TITLE = "Best cut-offs in the cohort"
KEYS = ["wtp", "strategy", "adaptive"]
COLUMNS = [
    *(*KEYS, "cutoffs", "cost", "qalys", "nmb", "nmb_error", "optimism", "optimism_error"),
    *("corrected_nmb", "nmb_as_modelled", "incremental_nmb", "corrected_incremental_nmb"),
    "at_means",
]
SHOWN = (*KEYS, "cutoffs", "nmb_as_modelled", "nmb", "optimism", "corrected_nmb")
CUTOFF_COLUMNS = [*KEYS, "name", "after", "as_modelled", "cutoff", "lower", "upper", "at_limit"]
MOST_DESIGNS = 30

Row = dict[str, object]


@kept_as("best_cutoffs")
def best_cutoffs(run: Evaluation) -> Result:
    """No rows, if no strategy has a test that is counted in a cohort."""
    chooser, notes = Chooser(run.structure, unrecorded(run.scope)), list[str]()
    rows: list[Row] = []
    cutoffs: list[Row] = []
    for designs in _distinct_designs(run, chooser, notes):
        logger.info("Choosing the cut-offs of %s", strategy := designs[0].strategy)
        try:
            chosen = [
                (design, wtp, choice)
                for wtp in run.wtp
                for design, choice in zip(designs, chooser.in_turn(designs, wtp), strict=True)
            ]
            rows += [_row(run, chooser, *own) for own in chosen]
        except InputError as error:
            notes.append(f"The cut-offs of {strategy} were not moved. {error}")
        else:
            cutoffs += [row for own in chosen for row in _cutoff_rows(*own)]
    table, details = _in_order(run, rows, COLUMNS), _in_order(run, cutoffs, CUTOFF_COLUMNS)
    if held := list(table["strategy"][table["at_means"].astype(bool)].unique()):
        notes.append(
            f"The net benefit of {listed(held, most=4)} is not a plain sum over the cohort's "
            "people, or they are too many to sum. So its cut-offs were chosen one at a time, with "
            "every other input at its mean; the net benefit given is that of all the draws."
        )
    return run.result("best_cutoffs", TITLE, table, notes, SHOWN, cutoffs=details)


def _distinct_designs(run: Evaluation, chooser: Chooser, notes: list[str]) -> list[list[Design]]:
    """Of each strategy. The best as modelled stands for any that differ only in their cut-offs."""
    found: list[list[Design]] = []
    alike: dict[str, list[str]] = {}
    refused: dict[str, list[str]] = {}
    ranks = np.argsort(-mean(run.contenders.net_benefit(run.wtp[0])), kind="stable")
    ranked = (run.contenders.strategies[at] for at in ranks)
    for strategy in (name for name in ranked if counted_tests(run.structure, name)):
        try:
            firsts = [chooser.first_like(design) for design in chooser.designs(strategy)]
        except InputError as error:
            refused.setdefault(str(error), []).append(strategy)
            continue
        if own := [design for design in firsts if design.strategy == strategy]:
            found.append(own)
        elif firsts:
            alike.setdefault(firsts[0].strategy, []).append(strategy)
    for why, names in refused.items():
        notes.append(f"The cut-offs of {listed(names, most=4)} were not moved. {why}")
    for first, others in alike.items():
        notes.append(f"{first} stands also for {listed(others, most=4)}: only cut-offs differ.")
    if found:
        notes += run.among_contenders("Cut-offs were chosen only in {}.")
    if len(found) > MOST_DESIGNS:
        notes.append(f"Only the {MOST_DESIGNS} strategies that are best as modelled are shown.")
    return found[:MOST_DESIGNS]


def _row(run: Evaluation, chooser: Chooser, design: Design, wtp: float, choice: Choice) -> Row:
    results = design.response(chooser.scope, choice.points).own()
    benefit = wtp * results[QALYS] - results[COST]
    modelled, comparator = mean(
        run.net_benefit(wtp, run.positions([design.strategy, run.comparator]))
    )
    nmb = float(mean(benefit))
    return {
        **_keys(design, wtp),
        "cutoffs": "; ".join(_in_words(design, choice.points)),
        "cost": float(mean(results[COST])),
        "qalys": float(mean(results[QALYS])),
        "nmb": nmb,
        "nmb_error": float(monte_carlo_error(benefit)),
        "optimism": choice.optimism,
        "optimism_error": choice.optimism_error,
        "corrected_nmb": nmb - choice.optimism,
        "nmb_as_modelled": modelled,
        "incremental_nmb": nmb - comparator,
        "corrected_incremental_nmb": nmb - choice.optimism - comparator,
        "at_means": choice.at_means,
    }


def _cutoff_rows(design: Design, wtp: float, choice: Choice) -> Iterator[Row]:
    for at, (cutoff, point) in enumerate(zip(design.cutoffs, choice.points, strict=True)):
        assert cutoff.test.curve
        steps = cutoff.test.curve.steps
        lower, upper = np.quantile(choice.resampled[at], [0.025, 0.975], method="nearest")
        yield {
            **_keys(design, wtp),
            **{"name": cutoff.name, "after": cutoff.after, "as_modelled": cutoff.written},
            **{"cutoff": point, "lower": lower, "upper": upper},
            "at_limit": len(steps) > 2 and not steps[0] < point < steps[-1],
        }


def _keys(design: Design, wtp: float) -> Row:
    return {"wtp": wtp, "strategy": design.strategy, "adaptive": design.is_adaptive}


def _in_words(design: Design, points: Sequence[float]) -> Iterator[str]:
    """As in "Protein at 0.1 and 0.5", then "Kinase at 11 after Protein between"."""
    texts: dict[tuple[str, str], list[str]] = {}
    for cutoff, point in zip(design.cutoffs, points, strict=True):
        texts.setdefault((cutoff.test.label, cutoff.after), []).append(_written(cutoff, point))
    for (label, after), own in texts.items():
        yield f"{label} at {listed(own)}{f' after {after}' if after else ''}"


def _written(cutoff: Cutoff, point: float) -> str:
    """As it could be typed in a model: one of the marker's ordered words, or every digit."""
    assert cutoff.test.curve
    words = {number: word for word, number in cutoff.test.curve.words.items()}
    return words.get(point, np.format_float_positional(point, trim="-"))


def _in_order(run: Evaluation, rows: list[Row], columns: list[str]) -> pd.DataFrame:
    def place(row: Row) -> tuple[int, int]:
        return run.wtp.index(row["wtp"]), run.strategies.index(row["strategy"])

    return pd.DataFrame(sorted(rows, key=place), columns=columns)
