"""What each strategy does to people: its accuracy, and tests and outcomes per 1,000."""

import numpy as np
import pandas as pd

from dxecon.decision.pathways.ledger import Ledger, ledger_of
from dxecon.decision.people import STATE
from dxecon.decision.structure import Structure
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import DRAW, mean
from dxecon.psa.results.result import Result

PER = 1_000
MEASURES = ("sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative")
CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")


def why_no_accuracy(structure: Structure) -> str:
    if any(map(structure.programmes_of, structure.strategies)):
        return (
            "Strategies have no one sensitivity or specificity, as they lead into programmes. "
            "These counts are of the pathways that lead there, and leave out the rounds."
        )
    if not structure.people.has_prevalence:
        return (
            "Strategies have no sensitivity or specificity, as the states do not divide into "
            "diseased and healthy. To get them, list the former "
            "under `settings: {diseased: [...]}`."
        )
    if not structure.positive:
        return (
            "Strategies have no sensitivity or specificity, as no action counts as a positive "
            "diagnosis. To get them, list those that do under `settings: {positive: [...]}`."
        )
    return ""


def sensitivity_specificity(structure: Structure, ledger: Ledger) -> tuple[Array, Array]:
    """The share of the diseased who get a positive action, and of the others who do not."""
    people, nobody = structure.people, np.zeros((len(structure.people.states), 1))
    sides = []
    for group, right in ((people.diseased, True), (people.healthy, False)):
        reach = [
            r for action, r in ledger.actions.items() if (action in structure.positive) == right
        ]
        sides.append((people.within(ledger.shares, group) * sum(reach, nobody)).sum(axis=STATE))
    return sides[0], sides[1]


def accuracy(run: Evaluation) -> Result:
    table, why = accuracy_table(run.structure, run.scope), why_no_accuracy(run.structure)
    counts = [name for name in table.columns if f"{name}_lower" in table and "." in name]
    shown = ("strategy", *(() if why else MEASURES[:4]), *counts)
    title = "Accuracy, and outcomes and tests per 1,000 people"
    return run.result("", title, table, [why] if why else [], shown)


def accuracy_table(structure: Structure, scope: Scope) -> pd.DataFrame:
    """Means over draws, then their 95% limits and errors. A ratio is the ratio of the means."""
    done = {test for paths in structure.paths.values() for path in paths for test in path}
    used = [test for test in structure.tests if test in done]
    rows, why_not = [], why_no_accuracy(structure)
    for strategy in structure.strategies:
        ledger = ledger_of(structure, strategy, scope)
        counts = {
            f"{state}.{action}": PER * ledger.shares[at] * ledger.actions[action][at]
            if action in ledger.actions
            else np.zeros(1)
            for at, state in enumerate(ledger.states)
            for action in structure.outcomes.actions
        }
        for test in used:
            counts[f"tests.{test}"] = PER * ledger.per_person(ledger.tests.get(test, np.zeros(1)))
        draws = dict.fromkeys(MEASURES[:2], np.full(1, np.nan)) | counts
        means = {name: mean(values) for name, values in draws.items()}
        if not why_not:
            sides = sensitivity_specificity(structure, ledger)
            diseased = np.isin(ledger.states, structure.people.diseased)
            ill = PER * ledger.shares[diseased].sum(axis=STATE)
            se, sp = (np.nan_to_num(side) for side in sides)  # undefined only for nobody
            cells = (ill * se, (PER - ill) * (1 - sp), ill * (1 - se), (PER - ill) * sp)
            basic = dict(zip(MEASURES, sides, strict=False)) | dict(zip(CELLS, cells, strict=True))
            draws = basic | counts | _ratios(basic)
            means = {name: mean(values) for name, values in (basic | counts).items()}
            means |= _ratios(means)
        row: dict[str, object] = {"strategy": strategy, **{k: float(v) for k, v in means.items()}}
        every = np.stack(np.broadcast_arrays(*draws.values()))
        # An order statistic, as a likelihood ratio can be infinite.
        limits = np.quantile(np.sort(every), [0.025, 0.975], axis=DRAW, method="inverted_cdf")
        for name, own in zip(draws, limits.T, strict=True):
            row[f"{name}_lower"], row[f"{name}_upper"] = own
        for name in MEASURES[:2]:
            row[f"{name}_error"] = (
                float(monte_carlo_error(draws[name])) if draws[name].size > 1 else 0.0
            )
        rows.append(row)
    return pd.DataFrame(rows)


def _ratios(basic: dict[str, Array]) -> dict[str, Array]:
    tp, fp, fn, tn = (basic[cell] for cell in CELLS)
    se, sp = basic["sensitivity"], basic["specificity"]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (tp / (tp + fp), tn / (tn + fn), se / (1 - sp), (1 - se) / sp)
    return dict(zip(MEASURES[2:], ratios, strict=True))
