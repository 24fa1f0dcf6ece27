"""The recurrence of a cohort that goes by cycles. A trace is (time, place, row).

Its time goes on passes over memory where there are many rows, and on calls to numpy where there
are few. So it has two forms, which add the same numbers in the same order.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from dxecon.graph.streams import Array, Integers

MANY_ROWS = 350
IN_CACHE = 200_000  # numbers

# The edges of a move, one for each stage of a tunnel; and its chance, as (cycle, stage, row) or
# the last of those axes. Any may have a length of 1.
Moves = Sequence[tuple[slice, Array]]


def follow(trace: Array, sources: Integers, targets: Integers, moves: Moves) -> None:
    """Fill in a trace from its first time. Each edge leads from a source to a target.

    With `MANY_ROWS` or more, moves may be left out.
    """
    form = _edge_by_edge if trace.shape[-1] >= MANY_ROWS else _all_edges_at_once
    form(trace, sources, targets, moves)


def _all_edges_at_once(trace: Array, sources: Integers, targets: Integers, moves: Moves) -> None:
    rows = trace.shape[-1]
    cycles = max(len(chance) if chance.ndim == 3 else 1 for _, chance in moves)
    chances = np.empty((cycles, len(targets), rows))
    for edges, chance in moves:
        chances[:, edges] = chance
    arrivals = (targets[:, None] * rows + np.arange(rows)).ravel()
    for cycle, (before, after) in enumerate(itertools.pairwise(trace)):
        flows = before.take(sources, axis=0)
        flows *= chances[cycle % cycles]
        after[:] = np.bincount(arrivals, flows.ravel(), after.size).reshape(after.shape)


def _edge_by_edge(trace: Array, sources: Integers, targets: Integers, moves: Moves) -> None:
    edges, unreached = [], set(range(trace.shape[1]))
    for own, chance in moves:
        by_stage = np.array(chance, ndmin=3, copy=None).swapaxes(0, 1)
        ends = zip(sources[own].tolist(), targets[own].tolist(), strict=True)
        for stage, (source, target) in enumerate(ends):
            chances = itertools.cycle(by_stage[stage % len(by_stage)])
            edges.append((source, target, chances, target in unreached))
            unreached.discard(target)
    trace[1:, list(unreached)] = 0
    flow = np.empty(trace.shape[-1])
    for before, after in itertools.pairwise(map(list, trace)):
        for source, target, chances, is_first in edges:
            if is_first:
                np.multiply(before[source], next(chances), after[target])
            else:
                after[target] += np.multiply(before[source], next(chances), flow)


def weighted_sums(weights: Array, trace: Array) -> Array:
    """(kind, ...), from weights that are (kind, time) and values that are (time, ...).

    With so few kinds, a product for each takes half the time of one product of matrices.
    """
    sums = np.empty((len(weights), *trace.shape[1:]))
    for own, total in zip(weights, sums, strict=True):
        np.matmul(own, trace.reshape(len(trace), -1), out=total.reshape(-1))
    return sums


def sum_up(stays: Array, weights: Array, trace: Array) -> Array:
    """Add a trace's `weighted_sums` to `stays`, and give its means over rows, as (time, place)."""
    times, places, rows = trace.shape
    means, size = np.empty((places, times)), max(1, IN_CACHE // (times * rows))
    for some in (slice(first, first + size) for first in range(0, places, size)):
        stays[:, some] += weighted_sums(weights, trace[:, some])
        means[some] = trace[:, some].swapaxes(0, 1) @ np.ones(rows) / rows  # quicker than `mean`
    return means.T
