"""Whether a cohort is followed by cycles or in continuous time, and in how short steps."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from dxecon.decision.markov.by_cycles import CycleEngine
from dxecon.decision.markov.chain import MAX_CYCLES
from dxecon.decision.markov.continuous import Continuous
from dxecon.decision.markov.engine import Watch
from dxecon.decision.markov.partitioned import Partitioned
from dxecon.decision.markov.starts import Layout, Start
from dxecon.decision.markov.steps import Steps
from dxecon.decision.markov.trace import MEASURES, CohortResult, CohortTotals, Item
from dxecon.errors import InputError, Withheld
from dxecon.graph.expressions.blocks import in_blocks, side_by_side
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.streams import Array

K = TypeVar("K")

SETTLED = 0.0025  # the change in a total when steps are halved
NEGLIGIBLE = 1e-6  # a change in a share, or in the years in a state
MOST_WORK = 3_000_000  # steps x stages


def run_cohort(start: Start, fineness: int, watch: Watch | None = None) -> CohortResult:
    if start.layout.is_continuous:
        return run_continuously(start, fineness, watch)
    return run_by_cycles(start, watch)


def run_in_blocks(start: Start, fineness: int) -> CohortTotals:
    """`run_cohort`, on many draws a block at a time. Where curves cross is a matter of them all.

    The items would be most of a long run's memory, so it leaves them to `items_in_blocks`.
    """
    if start.chain.is_partitioned:
        return run_cohort(start, fineness)
    method = partial(_run_block, start.layout, fineness, start.keeps_items)
    sizes, results = zip(*in_blocks(method, start.values, start.layout.most_draws), strict=True)
    if len(results) == 1:
        return results[0]
    joined = replace(
        results[0],
        totals=_joined(sizes, [own.totals for own in results]),
        trace=np.average([own.trace for own in results], axis=0, weights=sizes),
    )
    if isinstance(joined, CohortResult):
        return replace(joined, items=_joined(sizes, [own.items for own in results]))
    return joined


def items_in_blocks(start: Start, fineness: int) -> dict[Item, Array]:
    method = partial(_run_block, start.layout, fineness, True)
    sizes, results = zip(*in_blocks(method, start.values, start.layout.most_draws), strict=True)
    return _joined(sizes, [own.items for own in results])


def _run_block(layout: Layout, fineness: int, has_items: bool, values: Arguments) -> CohortTotals:
    result = run_cohort(Start(layout, values), fineness)
    return result if has_items else result.without_items()


def _joined(sizes: Sequence[int], parts: Sequence[Mapping[K, Array]]) -> dict[K, Array]:
    keys, none = dict.fromkeys(key for part in parts for key in part), np.zeros((2, 1))
    return {key: side_by_side(sizes, [part.get(key, none) for part in parts]) for key in keys}


def run_continuously(start: Start, fineness: int, watch: Watch | None = None) -> CohortResult:
    engine = Partitioned if start.chain.is_partitioned else Continuous
    return engine(start, watch or Watch(), fineness).run()


def run_by_cycles(start: Start, watch: Watch | None = None) -> CohortResult:
    engine = Partitioned if start.chain.is_partitioned else CycleEngine
    return engine(start, watch or Watch()).run()


def steps_of(start: Start, fineness: int = 1) -> Steps:
    """Those in which it is followed in continuous time."""
    return Continuous(start, fineness=fineness).steps


def gaps(result: CohortResult, exact: CohortResult) -> dict[str, float]:
    """By how much of its size each total is too high, discounted but for life years.

    Amounts of opposite signs do not cancel in that size.
    """
    found = {}
    for measure in MEASURES:
        kind = int(measure != "life_years")
        parts = (abs(a[kind].mean()) for item, a in exact.items.items() if item.measure == measure)
        gap = result.totals[measure][kind].mean() - exact.totals[measure][kind].mean()
        found[measure] = float(gap / size) if (size := sum(parts)) else float(gap != 0)
    return found


def largest(found: Mapping[str, float]) -> float:
    return max(map(abs, found.values()))


def settled_fineness(starts: Iterable[Start]) -> int | None:
    """How much shorter than usual the steps must be for all of these, or None if too short.

    They share it, so that what error is left falls on all alike.
    """
    inexact = []
    for start in starts:
        with suppress(InputError, Withheld):  # a cohort that is used says so itself
            if not (steps := steps_of(start)).is_exact:
                inexact.append((start, steps))
    every = [steps for _, steps in inexact]
    if (fineness := meeting_boundaries(every, 1)) is None:
        return None
    for start, _ in inexact:
        with suppress(InputError, Withheld):
            coarse = run_continuously(start, fineness)
            while True:
                fine = run_continuously(start, 2 * fineness)
                if _is_settled(start, coarse, fine):
                    break
                coarse, fineness = fine, 2 * fineness
                if not all(_can_run(replace(steps, fineness=fineness)) for steps in every):
                    return None
    return fineness


def _is_settled(start: Start, coarse: CohortResult, fine: CohortResult) -> bool:
    """By its totals or, where people are only counted, by the share and years in each state."""
    if start.chain.has_rewards:
        return largest(gaps(coarse, fine)) <= SETTLED
    pairs = [*zip(coarse.trace.T, fine.trace.T, strict=True)]
    pairs += [(coarse.items[item], years) for item, years in fine.items.items()]
    return all(abs(a - b).max() <= SETTLED * b.max() + NEGLIGIBLE for a, b in pairs)


def meeting_boundaries(every: Sequence[Steps], least: int) -> int | None:
    """The first multiple of a fineness whose stages suit the boundaries in these tunnels."""
    for fineness in itertools.count(least, least):
        tried = [replace(steps, fineness=fineness) for steps in every]
        if fineness > least and not all(map(_can_run, tried)):
            break
        if all(steps.meets_boundaries() for steps in tried):
            return fineness
    return None


def _can_run(steps: Steps) -> bool:
    count = steps.cycles * steps.per_cycle
    stages = sum(map(steps.stages, steps.reading.chain.states))
    return count <= 2 * MAX_CYCLES and count * stages <= MOST_WORK
