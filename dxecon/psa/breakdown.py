"""Where each strategy's costs, QALYs and life years arise, and what becomes of each cohort."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxecon.decision.markov.cohorts import DISCOUNTING, Cohort, Total
from dxecon.decision.markov.trace import MEASURES, Item
from dxecon.decision.structure import Structure
from dxecon.decision.tally import Charge, tally
from dxecon.decision.varying import TRUE_STATE, pick
from dxecon.errors import listed
from dxecon.psa.benefit import mean
from dxecon.psa.results import Result
from dxecon.values.declare import categories
from dxecon.values.scope import Scope
from dxecon.values.streams import Array

if TYPE_CHECKING:
    from dxecon.psa.run import Run

KEYS = ["strategy", "measure", "stage", "state", "category"]
AMOUNTS = ["discounted", "undiscounted"]


def breakdown(run: "Run") -> Result:
    structure = run._structure
    sums: dict[tuple[str, ...], Array] = defaultdict(lambda: np.zeros(2))
    for strategy in run.strategies:
        counted = tally(structure, strategy, run._scope)
        for charge in counted.charges:
            people = counted.shares * charge.reach  # (state, row)
            for state, share in zip(counted.states, people, strict=True):
                for item, amounts in _items(charge, state) if share.any() else ():
                    key = strategy, item.measure, charge.payoff.stage, item.state, item.category
                    sums[key] += mean(share * amounts)[::-1]
    rows = [(*key, *amounts) for key, amounts in sums.items() if amounts.any()]
    table = pd.DataFrame(rows, columns=KEYS + AMOUNTS)
    index = pd.MultiIndex.from_product([run.strategies, MEASURES], names=KEYS[:2])
    totals = table.groupby(KEYS[:2])[AMOUNTS].sum().reindex(index, fill_value=0.0).reset_index()
    title = "Costs, QALYs and life years per person, by stage, health state and category"
    return run._result("", title, table, totals=totals)


def _items(charge: Charge, state: str) -> Iterator[tuple[Item, Array]]:
    """Each part of a payoff in one true state, as (undiscounted or discounted, row)."""
    payoff, scope = charge.payoff, charge.scope
    undiscounted = scope.at({DISCOUNTING: 0})
    # A cost that reads life years reads them undiscounted, here as in the totals.
    pairs = dict.fromkeys(MEASURES, (undiscounted, scope))
    pairs["life_years"] = undiscounted, scope.at({DISCOUNTING: 2})

    def both(name: str, measure: str) -> Array:
        return np.stack(np.broadcast_arrays(*(inner[name] for inner in pairs[measure])))

    for measure in MEASURES:
        if (written := getattr(payoff.own or payoff, measure)) is not None:
            parts = categories(scope.graph, pick(written, {TRUE_STATE: state}))
            for category, name in parts.items():
                yield Item(measure, "", category), both(name, measure)
    if payoff.cohort:
        for measure in MEASURES:
            name = f"{payoff.cohort.name}.{measure}"
            if isinstance(scope.graph.values[name].node, Total):
                items = payoff.cohort.course(scope).items.items()
                yield from ((item, amounts) for item, amounts in items if item.measure == measure)
            else:  # the total has been replaced, so has no parts
                yield Item(measure, ""), both(name, measure)


def cohort_scopes(
    structure: Structure, scope: Scope, names: Iterable[str]
) -> dict[str, tuple[Cohort, Scope]]:
    """Each cohort that is used: once or, if a strategy's `with` changes it, once for each way."""
    found: dict[tuple[Cohort, bytes], tuple[Scope, dict[str, None]]] = {}
    for strategy in names if structure.cohorts else ():
        for charge in tally(structure, strategy, scope).charges:
            values = charge.scope.graph.values
            nodes = (
                values[name].node for name in sorted(charge.scope.graph.behind(charge.payoff.names))
            )
            for cohort in dict.fromkeys(node.cohort for node in nodes if isinstance(node, Total)):
                course = cohort.course(charge.scope)
                key = cohort, b"".join(mean(total).tobytes() for total in course.totals.values())
                found.setdefault(key, (charge.scope, {}))[1][strategy] = None
    labelled: dict[str, tuple[Cohort, Scope]] = {}
    for cohort in structure.cohorts.values():
        ways = [way for (other, _), way in found.items() if other is cohort]
        for inner, strategies in ways:
            label = cohort.label + f", under {listed(strategies, most=3)}" * (len(ways) > 1)
            labelled[label + f" ({len(labelled) + 1})" * (label in labelled)] = cohort, inner
    return labelled


def cohorts(run: "Run") -> Result:
    rows, traces, moves, seen = [], [], [], set()
    for label, (cohort, scope) in cohort_scopes(run._structure, run._scope, run.strategies).items():
        chain, course = cohort.chain, cohort.course(scope)
        cost, qalys, years = (mean(course.totals[measure]) for measure in MEASURES)
        totals = cost[1], qalys[1], years[0], cost[0], qalys[0]  # 1 is discounted, and 0 is not
        rows.append((label, chain.label, *totals, cohort.alive(course)))
        cycles = np.arange(len(course.trace))
        for state, shares in zip(chain.states, course.trace.T, strict=True):
            columns = {"cycle": cycles, "time": cycles * course.years, "state": state.label}
            traces.append(pd.DataFrame({"cohort": label, **columns, "share": shares}))
        if chain not in seen:
            seen.add(chain)
            labels = {state.name: state.label for state in chain.states}
            moves += [
                (chain.label, state.label, labels[move.to], state.tunnel, state.alive)
                for state in chain.states
                for move in state.moves
            ]
    first = ["cohort", "markov", "cost", "qalys", "life_years", "undiscounted_cost"]
    table = pd.DataFrame(rows, columns=[*first, "undiscounted_qalys", "alive_at_the_end"])
    details = {
        "trace": pd.concat(traces, ignore_index=True) if traces else pd.DataFrame(),
        "moves": pd.DataFrame(moves, columns=["markov", "from", "to", "tunnel", "alive"]),
    }
    return run._result("cohorts", "Each cohort, per person who starts it", table, **details)
