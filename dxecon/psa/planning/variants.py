"""The budget and the best mix in each scenario, and in subgroups that share people and limits."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from dxecon.errors import DxeconError
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.planning.budget import Spending, budget, budget_of, by_year, in_all
from dxecon.psa.planning.capacity import Allocation, capacity
from dxecon.psa.planning.demand import Demand, NothingFitsError, capacity_of
from dxecon.psa.planning.mixes import MixProblem
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once
from dxecon.spec.places import Origin, Place
from dxecon.spec.sections.analyses import BASE, POOLED

SCENARIO, SUBGROUP = KINDS = ("scenario", "subgroup")


def _kind(run: Evaluation, by: str) -> str:
    place = Place(Origin("by"))
    kind = place.choose(str(by).removesuffix("s"), KINDS, "choice")
    if not run.model.variants[f"{kind}s"]:
        raise place.error(f"the model has no `{kind}s`. Add some, or leave this out.")
    return kind


def budget_by(run: Evaluation, by: str) -> Result:
    budget_of(run.structure)
    return (_budget_by_scenario if _kind(run, by) == SCENARIO else _budget_by_subgroup)(run)


def capacity_by(run: Evaluation, by: str) -> Result:
    capacity_of(run.structure)
    return (_mix_by_scenario if _kind(run, by) == SCENARIO else _mix_by_subgroup)(run)


@contextmanager
def _variant(run: Evaluation, kind: str, name: str) -> Iterator[Evaluation]:
    try:
        yield run.variant(run.model.variants[f"{kind}s"][name])
    except DxeconError as error:
        raise type(error)(f"In the {kind} {name!r}: {error}") from None


def _shares(run: Evaluation) -> dict[str, Array]:
    """Each subgroup's share of the people."""
    partition = run.structure.subgroups
    assert partition
    return dict(zip(partition.names, partition.evaluate(run.scope), strict=True))


def _budgets(run: Evaluation, kind: str, each: list[tuple[pd.DataFrame, pd.DataFrame]]) -> Result:
    years, totals = (pd.concat(tables, ignore_index=True) for tables in zip(*each, strict=True))
    title = f"Budget impact in each {kind} ({run.currency}, undiscounted)"
    return run.result("", title, years, total=totals)


@computed_once
def _budget_by_scenario(run: Evaluation) -> Result:
    base = budget(run)
    each = [
        tuple(t.assign(scenario=BASE)[[SCENARIO, *t]] for t in (base.table, base.details["total"]))
    ]
    for name in run.model.variants["scenarios"]:
        with _variant(run, SCENARIO, name) as own:
            totals = Spending(own.structure, own.scope).totals()
        each.append((by_year(totals, scenario=name), in_all(totals, scenario=name)))
    return _budgets(run, SCENARIO, each)


@computed_once
def _budget_by_subgroup(run: Evaluation) -> Result:
    people, pooled, each = budget_of(run.structure).entrants(run.scope), np.zeros(1), []
    for name, share in _shares(run).items():
        with _variant(run, SUBGROUP, name) as own:
            totals = Spending(own.structure, own.scope, people * share).totals()
        pooled = pooled + totals
        each.append((by_year(totals, subgroup=name), in_all(totals, subgroup=name)))
    each.append((by_year(pooled, subgroup=POOLED), in_all(pooled, subgroup=POOLED)))
    return _budgets(run, SUBGROUP, each)


@computed_once
def _mix_by_scenario(run: Evaluation) -> Result:
    base, notes = capacity(run), []
    mixes, choices = {BASE: base.table}, {BASE: base.details["choices"]}
    for name in run.model.variants["scenarios"]:
        with _variant(run, SCENARIO, name) as own:
            allocation = Allocation(own)
            try:
                mixes[name] = pd.concat(map(allocation.mix, own.wtp))
                choices[name] = pd.concat(map(allocation.choices, own.wtp))
            except NothingFitsError:
                notes.append(f"In “{name}”, no mix of strategies fits the limits.")
    mix, choice = (
        pd.concat(tables, names=[SCENARIO]).reset_index(level=0).reset_index(drop=True)
        for tables in (mixes, choices)
    )
    return run.result("", "The best mix that fits, in each scenario", mix, notes, choices=choice)


@computed_once
def _mix_by_subgroup(run: Evaluation) -> Result:
    """One programme for them all, so that slots go to the subgroups in which they do most."""
    demand, uses, totals, who = Demand(run.structure, run.scope), [], [], []
    for name, share in _shares(run).items():
        with _variant(run, SUBGROUP, name) as own:
            inner = Demand(own.structure, own.scope)
            uses += [mean(demand.people * share * inner.per_entrant(s)) for s in own.strategies]
        totals.append([mean(share * own.cost), mean(share * own.qalys)])
        who += [(name, strategy) for strategy in own.strategies]
    table, (cost, qalys) = pd.DataFrame(who, columns=[SUBGROUP, "strategy"]), np.hstack(totals)
    limits, groups = mean(demand.limits), pd.factorize(table[SUBGROUP])[0]
    mixes, notes = [table.iloc[:0].assign(wtp=0.0, share=0.0)], []
    for wtp in run.wtp:
        if found := MixProblem(wtp * qalys - cost, np.transpose(uses), limits, groups).solve():
            mixes.append(table.assign(wtp=wtp, share=found.shares)[found.shares > 0])
        else:
            notes = ["Over all the subgroups, no mix of strategies fits the limits."]
    mix = pd.concat(mixes, ignore_index=True)[["wtp", SUBGROUP, "strategy", "share"]]
    return run.result("", "The best mix in each subgroup, where all share the limits", mix, notes)
