"""Whether a cohort is followed by cycles or in continuous time, and in how short steps."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from dxecon.decision.markov.chain import MAX_CYCLES, Chain, has_rates, states_by_cycle
from dxecon.decision.markov.continuous import Continuous
from dxecon.decision.markov.steps import Steps
from dxecon.decision.markov.trace import MEASURES, Course, CycleEngine, Watch
from dxecon.errors import InputError, Withheld
from dxecon.graph.named_values import Graph
from dxecon.graph.nodes import Partition
from dxecon.graph.scope import Scope

SETTLED = 0.0025  # the change in a total when steps are halved
MOST_WORK = 3_000_000  # steps x stages


class Start(NamedTuple):
    """All that a cohort runs on."""

    chain: Chain
    shares: Partition
    rates: Mapping[str, float]  # the yearly discount rate of each of MEASURES
    scope: Scope

    def continuous(self, fineness: int, watch: Watch | None = None) -> Continuous:
        return Continuous(self.chain, self.rates, self.scope, watch or Watch(), fineness=fineness)


def is_continuous(chain: Chain, graph: Graph) -> bool:
    """Whether it names no `counting`, and all its moves are rates or curves."""
    return not chain.counting and has_rates(graph, chain) and not states_by_cycle(graph, chain)


def run_cohort(start: Start, fineness: int, watch: Watch | None = None) -> Course:
    chain, shares, rates, scope = start
    if is_continuous(chain, scope.graph):
        return start.continuous(fineness, watch).run(shares)
    return CycleEngine(chain, rates, scope, watch or Watch()).run(shares)


def at_means(scope: Scope) -> Scope:
    """The same values at their means, where nothing that is tried leaves a note or a fault."""
    return Scope(scope.graph, replace(scope.rows, at_means=True, kept={}, notes={}, faults={}))


def gaps(course: Course, exact: Course) -> dict[str, float]:
    """By how much of its size each total is too high, discounted but for life years.

    Amounts of opposite signs do not cancel in that size.
    """
    found = {}
    for measure in MEASURES:
        kind = int(measure != "life_years")
        parts = (abs(a[kind].mean()) for item, a in exact.items.items() if item.measure == measure)
        gap = course.totals[measure][kind].mean() - exact.totals[measure][kind].mean()
        found[measure] = float(gap / size) if (size := sum(parts)) else float(gap != 0)
    return found


def largest(found: Mapping[str, float]) -> float:
    return max(map(abs, found.values()))


def settled_fineness(starts: Iterable[Start]) -> int | None:
    """How much shorter than usual the steps must be for all of these, or None if too short.

    They share it, so that what error is left falls on all alike.
    """
    engines = []
    for start in starts:
        with suppress(InputError, Withheld):  # a cohort that is used says so itself
            if not (engine := start.continuous(1)).steps.is_exact:
                engines.append((start, engine))
    every = [engine for _, engine in engines]
    if (fineness := meeting_boundaries(every, 1)) is None:
        return None
    for start, _ in engines:
        with suppress(InputError, Withheld):
            coarse = start.continuous(fineness).run(start.shares)
            while True:
                fine = start.continuous(2 * fineness).run(start.shares)
                if largest(gaps(coarse, fine)) <= SETTLED:
                    break
                coarse, fineness = fine, 2 * fineness
                if not all(_can_run(replace(each.steps, fineness=fineness)) for each in every):
                    return None
    return fineness


def meeting_boundaries(engines: Sequence[Continuous], least: int) -> int | None:
    """The first multiple of a fineness whose stages suit the boundaries in these tunnels."""
    for fineness in itertools.count(least, least):
        tried = [(replace(each.steps, fineness=fineness), each.scope) for each in engines]
        if fineness > least and not all(_can_run(steps) for steps, _ in tried):
            break
        if all(steps.meets_boundaries(scope) for steps, scope in tried):
            return fineness
    return None


def _can_run(steps: Steps) -> bool:
    count = steps.cycles * steps.per_cycle
    stages = sum(map(steps.stages, steps.reading.chain.states))
    return count <= 2 * MAX_CYCLES and count * stages <= MOST_WORK
