"""The recurrence of a cohort that goes by cycles. A trace is (time, place, row).

Its time goes on passes over memory where there are many rows, and on calls to numpy where there
are few. So it has two forms, which add the same numbers in the same order.
"""

from collections.abc import Sequence

import numpy as np

from dxecon.graph.streams import Array, Integers

MANY_ROWS = 1_500
IN_CACHE = 60_000  # numbers

# The edges of a move, one for each stage of a tunnel; and its chance, as (cycle, stage, row) or
# the last of those axes. Any may have a length of 1.
Moves = Sequence[tuple[slice, Array]]


def follow(trace: Array, sources: Integers, targets: Integers, moves: Moves) -> None:
    """Fill in a trace from its first time. Each edge leads from a source to a target."""
    form = _edge_by_edge if trace.shape[-1] >= MANY_ROWS else _all_edges_at_once
    form(trace, sources, targets, moves)


def _all_edges_at_once(trace: Array, sources: Integers, targets: Integers, moves: Moves) -> None:
    from scipy.sparse import csr_array

    count = len(targets)
    arrivals = np.argsort(targets, kind="stable")
    firsts = np.searchsorted(targets[arrivals], np.arange(trace.shape[1] + 1))
    gather = csr_array((np.ones(count), arrivals, firsts), shape=(trace.shape[1], count))
    cycles = max(len(chance) if chance.ndim == 3 else 1 for _, chance in moves)
    chances = np.empty((cycles, count, trace.shape[-1]))
    for edges, chance in moves:
        chances[:, edges] = chance
    for cycle in range(len(trace) - 1):
        flows = trace[cycle].take(sources, axis=0)
        flows *= chances[cycle % cycles]
        trace[cycle + 1] = gather @ flows


def _edge_by_edge(trace: Array, sources: Integers, targets: Integers, moves: Moves) -> None:
    cycles, rows = len(trace) - 1, trace.shape[-1]
    edges, unreached = [], set(range(trace.shape[1]))
    for own, chance in moves:
        by_stage = np.broadcast_to(chance, (cycles, own.stop - own.start, rows)).swapaxes(0, 1)
        for source, target, chances in zip(sources[own], targets[own], by_stage, strict=True):
            edges.append((trace[:, source], chances, trace[1:, target], target in unreached))
            unreached.discard(target)
    trace[1:, list(unreached)] = 0
    flow = np.empty(rows)
    for cycle in range(cycles):
        for before, chances, after, is_first in edges:
            arrived = after[cycle]
            np.multiply(before[cycle], chances[cycle], out=arrived if is_first else flow)
            if not is_first:
                arrived += flow


def add_weighted(sums: Array, weights: Array, trace: Array) -> None:
    """To `sums`, (kind, place, row), add each time of a trace with its weights, (kind, time)."""
    sums, trace = sums.reshape(len(sums), -1), trace.reshape(len(trace), -1)
    size = max(IN_CACHE // len(trace), MANY_ROWS)
    for first in range(0, sums.shape[1], size):
        sums[:, first : first + size] += weights @ trace[:, first : first + size]


def mean_over_rows(trace: Array) -> Array:
    """As (time, place). A product with ones is quicker than `mean`."""
    rows = trace.shape[-1]
    return (trace.reshape(-1, rows) @ np.ones(rows)).reshape(trace.shape[:-1]) / rows
