"""Where each strategy's costs, QALYs and life years arise, and what becomes of each cohort."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from dxecon.decision.markov.cohorts import DISCOUNTING, Cohort, Total
from dxecon.decision.markov.trace import MEASURES, Item
from dxecon.decision.pathways.tally import tally
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.payoff_parts import Parts, hands_on
from dxecon.psa.results.result import Result

KEYS = ["strategy", "measure", "stage", "state", "category"]
AMOUNTS = ["discounted", "undiscounted"]


def breakdown(run: Evaluation) -> Result:
    structure = run.structure
    sums: dict[tuple[str, ...], Array] = defaultdict(lambda: np.zeros(2))
    unknown: dict[str, None] = {}  # the QALYs whose life years cannot be told
    followed = set()  # the true states that have life years
    for strategy in run.strategies:
        counted = tally(structure, strategy, run.scope)
        for charge in counted.charges:
            people = counted.shares * charge.reach  # (state, row)
            for state, share in zip(counted.states, people, strict=True):
                if not share.any():
                    continue
                parts = Parts(structure, charge.payoff, charge.scope, state)
                if parts.life_years is None:
                    unknown[parts.own("qalys")] = None
                elif parts.life_years:
                    followed.add(state)
                for item, amounts in _items(parts):
                    key = strategy, item.measure, charge.payoff.stage, item.state, item.category
                    sums[key] += mean(share * amounts)[::-1]
    measures = MEASURES if followed and not unknown else MEASURES[:2]
    rows = [(*key, *each) for key, each in sums.items() if each.any() and key[1] in measures]
    table = pd.DataFrame(rows, columns=KEYS + AMOUNTS)
    index = pd.MultiIndex.from_product([run.strategies, MEASURES], names=KEYS[:2])
    totals = table.groupby(KEYS[:2])[AMOUNTS].sum().reindex(index, fill_value=0.0).reset_index()
    totals.loc[~totals["measure"].isin(measures), AMOUNTS] = np.nan
    notes = _on_life_years(structure, followed, list(unknown))
    counted_here = "Costs, QALYs and life years" if measures == MEASURES else "Costs and QALYs"
    title = f"{counted_here} per person, by stage, health state and category"
    return run.result("", title, table, notes, totals=totals)


def _items(parts: Parts) -> Iterator[tuple[Item, Array]]:
    yield from parts.of("cost")
    yield from parts.of("qalys")
    yield from parts.life_years or ()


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
            label = cohort.label
            if len(ways) > 1:
                label += f", under {listed(strategies, most=3)}"
            if label in labelled:
                label += f" ({len(labelled) + 1})"
            labelled[label] = cohort, inner
    return labelled


def cohorts(run: Evaluation) -> Result:
    rows, traces, moves, seen = [], [], [], set()
    for label, (cohort, scope) in cohort_scopes(run.structure, run.scope, run.strategies).items():
        chain, course = cohort.chain, cohort.course(scope)
        # A toll may be another cohort's total, which then goes undiscounted too.
        plain = cohort.course(scope.at({DISCOUNTING: 0}))
        discounted = (mean(course.totals[measure])[1] for measure in MEASURES[:2])
        cost, qalys, years = (mean(plain.totals[measure])[0] for measure in MEASURES)
        if hands_on(run.structure, cohort, scope):
            years = np.nan
        rows.append((label, chain.label, *discounted, years, cost, qalys, cohort.alive(course)))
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
    return run.result("cohorts", "Each cohort, per person who starts it", table, **details)
