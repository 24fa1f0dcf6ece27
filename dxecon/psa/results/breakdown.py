"""Where each strategy's costs, QALYs and life years arise, and what becomes of each cohort."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.decision.markov.cohorts import Cohort, cohorts_behind, discounting
from dxecon.decision.markov.trace import MEASURES, Item
from dxecon.decision.pathways.itemising import Parts, ProgrammeParts, hands_on, itemised
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import in_words, level_name, levels_in
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.partitions import partition_tables
from dxecon.psa.results.programmes import counted
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once

KEYS = ["strategy", "measure", "stage", "state", "category"]
AMOUNTS = ["discounted", "undiscounted"]
MOST_KNOWN = 2_000_000  # numbers


class _ForOne(NamedTuple):
    """A payoff's amounts, for one person who bears it."""

    items: list[Item]
    values: list[Array]  # each as (undiscounted or discounted, row)
    has_life_years: bool | None  # None if they cannot be told

    def means(self, share: Array) -> list[Array]:
        """For each person tested, of whom this share bear it."""
        return [
            own @ share / share.size if own.shape[-1] == share.size > 1 else mean(own) * mean(share)
            for own in self.values
        ]


class _Known:
    """The latest payoffs that were taken apart, as many strategies lead to the same few."""

    def __init__(self) -> None:
        self._found: dict[Hashable, _ForOne] = {}

    def of(self, parts: Parts) -> _ForOne:
        key = parts.payoff, parts.state, *map(parts.scope.expression, parts.payoff.names)
        if key not in self._found:
            if sum(x.size for own in self._found.values() for x in own.values) > MOST_KNOWN:
                self._found.clear()
            one = replace(parts, share=np.ones(1))
            amounts, years = one.amounts(), one.life_years
            items, values = [own.item for own in amounts], [own.values for own in amounts]
            self._found[key] = _ForOne(items, values, None if years is None else bool(years))
        return self._found[key]


@computed_once
def breakdown(run: Evaluation) -> Result:
    structure = run.structure
    sums: dict[tuple[str, ...], Array] = defaultdict(lambda: np.zeros(2))
    unknown: dict[str, None] = {}  # the QALYs whose life years cannot be told
    followed: set[str] = set()  # the true states that have life years
    programmes, known = counted(run), _Known()
    for strategy in run.strategies:
        amounts = []
        for parts in itemised(structure, ledger_of(structure, strategy, run.scope)):
            if isinstance(parts, ProgrammeParts):  # the last of the parts
                followed.update(structure.people.states)
                amounts += programmes[strategy].amounts
                break
            each = known.of(parts)
            if each.has_life_years is None:
                unknown[parts.own("qalys")] = None
            elif each.has_life_years:
                followed.add(parts.state)
            lines = zip(each.items, each.means(parts.share), strict=True)
            amounts += [(parts.payoff.stage, item, means) for item, means in lines]
        for stage, (measure, state, category), means in amounts:
            sums[strategy, measure, stage, state, category] += means[::-1]
    effect = run.effect
    # Only beside QALYs are life years told from the same formulas.
    measures = MEASURES if effect.is_qalys and followed and not unknown else MEASURES[:2]
    rows = [(*key, *each) for key, each in sums.items() if each.any() and key[1] in measures]
    table = pd.DataFrame(rows, columns=KEYS + AMOUNTS)
    index = pd.MultiIndex.from_product([run.strategies, MEASURES], names=KEYS[:2])
    totals = table.groupby(KEYS[:2])[AMOUNTS].sum().reindex(index, fill_value=0.0).reset_index()
    totals.loc[~totals["measure"].isin(measures), AMOUNTS] = np.nan
    notes = _on_life_years(structure, followed, list(unknown)) if effect.is_qalys else []
    counted_here = "Costs, QALYs and life years" if measures == MEASURES else effect.beside("Costs")
    table, totals = (
        each.replace({"measure": {"qalys": effect.column}}) for each in (table, totals)
    )
    title = f"{counted_here} per person, by stage, health state and category"
    return run.result("", title, table, notes, totals=totals)


def _on_life_years(structure: Structure, followed: set[str], unknown: list[str]) -> list[str]:
    if unknown and (followed or structure.cohorts):
        return [
            "Life years are not given for the strategies, as those that go with "
            f"{listed(unknown, most=4)} cannot be told. An outcome can state them as `life_years`."
        ]
    if followed and (others := [s for s in structure.people.states if s not in followed]):
        return [
            f"The model gives no life years to people whose true state is {listed(others, 'or')}. "
            "So life years compare the strategies, but are not a life expectancy."
        ]
    return []


def cohort_scopes(
    structure: Structure, scope: Scope, names: Iterable[str]
) -> dict[str, tuple[Cohort, Scope]]:
    """Each cohort that is used: once or, if a strategy's `with` changes it, once for each way."""
    found: dict[tuple[Cohort, str], dict[bytes, tuple[Scope, dict[str, None]]]] = {}
    for strategy in names if structure.cohorts else ():
        for payoff, inner in ledger_of(structure, strategy, scope).payoffs():
            for cohort in cohorts_behind(inner.graph, payoff.names):
                totals = b"".join(mean(x).tobytes() for x in cohort.result(inner).totals.values())
                ways = found.setdefault((cohort, _kind_of_person(structure, cohort, inner)), {})
                ways.setdefault(totals, (inner, {}))[1][strategy] = None
    labelled: dict[str, tuple[Cohort, Scope]] = {}
    order = list(structure.cohorts.values())
    for (cohort, kind), ways in sorted(found.items(), key=lambda item: order.index(item[0][0])):
        for inner, strategies in ways.values():
            label = f"{cohort.label} ({kind})" if kind else cohort.label
            if len(ways) > 1:
                label += f", under {listed(strategies, most=3)}"
            if label in labelled:
                label += f" ({len(labelled) + 1})"
            labelled[label] = cohort, inner
    return labelled


def _kind_of_person(structure: Structure, cohort: Cohort, scope: Scope) -> str:
    """The levels, in this scope, of the traits that a cohort reads."""
    if not (levels := levels_in(structure.traits, scope.graph)):
        return ""
    read = scope.graph.behind(cohort.inputs)
    return in_words({trait: level for trait, level in levels.items() if level_name(trait) in read})


def cohorts(run: Evaluation) -> Result:
    rows, traces, moves, seen = [], [], [], set()
    found = cohort_scopes(run.structure, run.scope, run.contenders.strategies)
    for label, (cohort, scope) in found.items():
        chain, result = cohort.chain, cohort.result(scope)
        # A toll may be another cohort's total, which then goes undiscounted too.
        plain = cohort.result(discounting(scope, run.structure.cohorts.values(), ()))
        discounted = (mean(result.totals[measure])[1] for measure in MEASURES[:2])
        cost, qalys, years = (mean(plain.totals[measure])[0] for measure in MEASURES)
        if hands_on(run.structure, cohort, scope):
            years = np.nan
        rows.append((label, chain.label, *discounted, years, cost, qalys, cohort.alive(result)))
        cycles = np.arange(len(result.trace))
        for state, shares in zip(chain.states, result.trace.T, strict=True):
            columns = {"cycle": cycles, "time": cycles * result.years, "state": state.label}
            traces.append(pd.DataFrame({"cohort": label, **columns, "share": shares}))
        if chain not in seen:
            seen.add(chain)
            moves += [
                (chain.label, state.label, to.label, state.tunnel, state.alive)
                for state, to in chain.pairs
            ]
    first = ["cohort", "markov", "cost", "qalys", "life_years", "undiscounted_cost"]
    table = pd.DataFrame(rows, columns=[*first, "undiscounted_qalys", "alive_at_the_end"])
    if run.effect.kind == "life_years":  # which `undiscounted_qalys` now holds, handed on or not
        table = table.drop(columns="life_years")
    details = {
        "trace": pd.concat(traces, ignore_index=True) if traces else pd.DataFrame(),
        "moves": pd.DataFrame(moves, columns=["markov", "from", "to", "tunnel", "alive"]),
        **partition_tables(found),
    }
    notes = run.among_contenders("These are the cohorts of {}.")
    return run.result("cohorts", "Each cohort, per person who starts it", table, notes, **details)
