"""When the costs fall that a formula takes from cohorts.

A cost is a fixed part, plus a weight on each total that it reads, such as `early.cost`. Each total
then falls as its cohort accrues it. Where a move of one cohort is charged another's total, that
other starts when the move is made.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dxecon.decision.delays import budgeting
from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.markov.cohorts import Cohort, Total
from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.planning.accrual import Accrued, Parts, add_to, cycles_until
from dxecon.decision.screening.programmes import ProgrammeTotal
from dxecon.decision.tallies.subjects import Call
from dxecon.errors import InputError, listed
from dxecon.formulas.operations import SLACK
from dxecon.graph.definitions import Fixed
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.substitution import given
from dxecon.graph.named_values import Graph, beneath, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

LARGE = 2.0**20  # a total is set to this to find its weight
MOVES_A_YEAR = 12  # in continuous time, the moves of a month are taken to be made at its middle


def totals_behind(graph: Graph, names: Iterable[str]) -> dict[str, Total]:
    """The cohorts' totals that these values read, but not those that such a cohort reads."""
    found: dict[str, Total] = {}
    waiting = list(dict.fromkeys(names))
    for name in waiting:  # it grows as it is read
        *above, last = (own.definition for own in layers(graph.values[name]))
        if isinstance(last, ProgrammeTotal):
            raise graph.place(waiting[0]).error(
                f"this reads {name}, a programme's total, which a budget cannot place in years. "
                "Send those people into the programme with `{programme: NAME}`."
            )
        if isinstance(last, Total):
            found[name] = last
        read = {each for own in above for each in own.definition.inputs}  # type: ignore[attr-defined]
        read |= set() if isinstance(last, Total | Call) else last.inputs
        waiting += sorted(read.difference(waiting))
    return found


def with_totals(scope: Scope, nodes: Mapping[str, Expression]) -> Scope:
    """Where these totals are these nodes. A change such as `early.cost * 1.1` applies on top."""
    changed = {}
    for name, node in nodes.items():
        last = layers(value := scope.graph.values[name])[-1]
        changed[name] = beneath(value, replace(last, definition=Fixed(node)), instead_of=last)
    return scope.redefine(changed) if changed else scope


def linear_parts(
    totals: Iterable[str], find: Callable[[Mapping[str, Expression]], Array], place: Place
) -> tuple[Array, dict[str, Array]]:
    """Of what `find` gives from these totals: its value where all are 0, and each one's weight."""
    zeros = dict.fromkeys(totals, given(0))
    if not zeros:
        return find({}), {}
    refusal = place.error(
        f"a cost here is not a sum of multiples of {listed(zeros)}, so a budget cannot tell in "
        "which year it falls. Charge it in the Markov model's states or moves."
    )
    try:
        rest = find(zeros)
        weights = {name: (find(zeros | {name: given(LARGE)}) - rest) / LARGE for name in zeros}
        found = find(dict.fromkeys(zeros, given(3)))
    except InputError:  # as when it divides by a total
        raise refusal from None
    if not np.allclose(found, rest + 3 * sum(weights.values()), rtol=1e-9, atol=1e-9):
        raise refusal
    return rest, weights


@dataclass(frozen=True)
class Lifetimes:
    """Those of a budget of so many years."""

    years: int
    place: Place  # of that number

    def by_year(self, total: Total, scope: Scope) -> Parts:
        """A total by category: (year since the start, row)."""
        times, accrued = np.arange(self.years + 1.0), partial(self._accrued, total)
        if isinstance(total.cohort, DelayedCohort) and total.measure == "cost":
            accrued = partial(budgeting.accrued, total.cohort, plain=accrued)
        found = accrued(scope, times)
        return {key: np.diff(own, axis=0) for key, own in found.items()}

    def check_horizon(self, horizon: float, chain: str, whose: str) -> None:
        if self.years > horizon + SLACK:
            remedy = f"Shorten the budget to {int(horizon + SLACK)}, or r" if horizon >= 1 else "R"
            raise self.place.error(
                f"the budget of {self.years} years is longer than the horizon of {whose}, which is "
                f"{horizon:.6g} years, so its later costs are not known. {remedy}aise "
                f"{chain}.cycles."
            )

    def _accrued(self, total: Total, scope: Scope, times: Array) -> Parts:
        cohort, measure = total.cohort, total.measure
        chain, inside = cohort.chain, cohort.inside(scope)
        cycles, length = (float(inside[chain.timing[key]][0]) for key in ("cycles", "cycle_years"))
        self.check_horizon(cycles * length, chain.name, f"the cohort {cohort.name}")
        trace = cohort.expression(scope)
        if not (handed := totals_behind(inside.graph, amounts_of(cohort, measure))):
            return scope.rows[Accrued(measure, tuple(times)).of(trace)]
        is_continuous = trace.kind.layout.is_continuous  # type: ignore[attr-defined]
        step = 1 / MOVES_A_YEAR if is_continuous else length
        ends = step * np.arange(cycles_until(times[-1], step) + 1, dtype=float)
        own, weights = _tolls(total, scope, handed, times, ends)
        starts = ends[1:] - step / 2 * is_continuous  # by cycles, a toll falls at the cycle's end
        waits, at = np.unique((times[:, None] - starts).clip(0).round(9), return_inverse=True)
        for name, by_category in weights.items():
            later = self._accrued(handed[name], inside, waits)
            for (category, moved), (inner, amounts) in (
                (a, b) for a in by_category.items() for b in later.items()
            ):
                each = [
                    (moved * amounts[since]).sum(axis=0) for since in at.reshape(len(times), -1)
                ]
                add_to(own, category or inner, np.stack(each))
        return own


def amounts_of(cohort: Cohort, measure: str) -> list[str]:
    """The names of its states' and moves' amounts of a measure."""
    states = cohort.chain.states if measure in MEASURES[:2] else ()
    names = [state.cost if measure == "cost" else state.utility for state in states]
    names += [getattr(move, measure) for state in states for move in state.moves]
    return list(filter(None, names))


def _tolls(
    total: Total, scope: Scope, handed: Mapping[str, Total], times: Array, ends: Array
) -> tuple[Parts, dict[str, Parts]]:
    """A cohort's own amounts by `times`; and how much of each total falls between two `ends`."""
    cohort, inside = total.cohort, total.cohort.inside(scope)
    chances = (move.chance for state in cohort.chain.states for move in state.moves if move.chance)
    for name in handed.keys() & totals_behind(inside.graph, chances):
        raise cohort.chain.place.error(
            f"{name} enters both its moves and its amounts, so a budget cannot place it in years."
        )
    trace = cohort.expression(scope)
    names: tuple[str, ...] = trace.kind.names  # type: ignore[attr-defined]

    def accrued(nodes: Mapping[str, Expression], until: Array) -> Parts:
        changed = trace.kind.of(*map(with_totals(inside, nodes).expression, names))
        return scope.rows[Accrued(total.measure, tuple(until)).of(changed)]

    categories = list(accrued(dict.fromkeys(handed, given(LARGE)), ends))

    def each_step(nodes: Mapping[str, Expression]) -> Array:
        found, none = accrued(nodes, ends), np.zeros((len(ends), 1))
        whole = np.broadcast_arrays(none, *(found.get(key, none) for key in categories))
        return np.diff(np.stack(whole)[1:], axis=1)

    _, weights = linear_parts(handed, each_step, cohort.chain.place)
    by_category = {name: dict(zip(categories, own, strict=True)) for name, own in weights.items()}
    return dict(accrued(dict.fromkeys(handed, given(0)), times)), by_category
