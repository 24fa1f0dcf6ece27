"""Every willingness to pay at once.

In one draw each strategy's net benefit is a straight line in `wtp`, so the best changes only a few
times. Each draw is followed from change to change, and the grid is filled in by cumulative sums.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, error_of_batches
from dxecon.psa.results.net_benefit import DRAW, STRATEGY, Acceptability, Alternatives, is_best

BLOCK = 4_000_000  # strategies x batches x grid points held at once
AT_ONCE = 60_000  # strategies x draws that are followed together, to stay in the cache
MOST_FOLLOWED = 1_000  # strategies; among more, the best changes at nearly every point

Index = NDArray[np.intp]


class _Spells(NamedTuple):
    """Each stretch of the grid over which a strategy is best in a draw, alone or in a tie."""

    draw: Index
    strategy: Index
    start: Index
    stop: Index
    share: Array


def acceptability_curves(field: Alternatives, grid: Array) -> list[Acceptability]:
    """The same as `field.at` for each point of a rising grid."""
    strategies, draws = field.cost.shape
    if strategies > MOST_FOLLOWED:
        return [field.at(wtp) for wtp in grid]
    size = max(1, BLOCK // (strategies * (math.isqrt(draws) + 3)))
    parts = (grid[start : start + size] for start in range(0, len(grid), size))
    return [acceptability for part in parts for acceptability in _part_of_curves(field, part)]


def _spells(field: Alternatives, grid: Array) -> Iterator[_Spells]:
    strategies, draws = field.cost.shape
    size = max(1, AT_ONCE // strategies)
    for first in range(0, draws, size):
        draw = np.arange(first, min(first + size, draws))
        start, block = np.zeros_like(draw), slice(first, first + size)
        cost, qalys = field.cost[:, block], field.qalys[:, block]
        while len(draw):
            wtp, (cost_tie, qalys_tie) = grid[start], (tie[draw] for tie in field.ties)
            benefit = wtp * qalys
            benefit -= cost
            enough = benefit.max(axis=STRATEGY) - (cost_tie + wtp * qalys_tie)
            behind = np.subtract(enough, benefit, out=benefit)
            strategy, at = np.divmod(np.flatnonzero(behind <= 0), len(draw))
            leader = np.empty_like(draw)
            leader[at] = strategy
            rise = qalys - (qalys[leader, np.arange(len(draw))] - qalys_tie)
            behind[strategy, at] = np.inf
            with np.errstate(divide="ignore"):
                rise /= behind
                room = 0.999999 / np.maximum(rise.max(axis=STRATEGY), 0.0)
            share = np.ones(len(at))
            if len(at) > len(draw):  # a tie lasts only between those that differ just by rounding
                gaps = (np.abs(part[strategy, at] - part[leader[at], at]) for part in (cost, qalys))
                room[at[(next(gaps) > cost_tie[at]) | (next(gaps) > qalys_tie[at])]] = 0
                share /= np.bincount(at)[at]
            stop = np.maximum(np.searchsorted(grid, wtp + np.abs(room)), start + 1)
            yield _Spells(draw[at], strategy, start[at], stop[at], share)
            on = np.flatnonzero(stop < len(grid))
            draw, start, cost, qalys = draw[on], stop[on], cost.take(on, 1), qalys.take(on, 1)


def _part_of_curves(field: Alternatives, grid: Array) -> Iterator[Acceptability]:
    spells = _Spells(*map(np.concatenate, zip(*_spells(field, grid), strict=True)))
    strategies, draws = field.cost.shape
    size = math.isqrt(draws)  # of a batch, as in `batch_means`; the draws left over make one more
    batch, batches = spells.draw // size, draws // size + 1

    def mean_and_error(sums: Array) -> tuple[Array, Array]:
        return sums.sum(axis=-1) / draws, error_of_batches(sums[..., :-1]) / size

    def counted(amounts: Array) -> Array:
        """As (grid point, strategy, batch)."""
        columns, shape = spells.strategy * batches + batch, (len(grid), strategies * batches)
        return _summed(spells, columns, amounts, shape).reshape(len(grid), strategies, batches)

    wins = among_best = counted(spells.share)
    if (spells.share < 1).any():
        wins[wins < 1e-9] = 0  # what rounding leaves of shares that were added and taken away
        among_best = counted(np.ones(len(batch)))
    probability, probability_error = mean_and_error(wins)
    best = is_best(cost=field.mean_cost, qalys=field.mean_qalys, wtp=grid[:, None])
    chosen, points = best.argmax(axis=-1), np.arange(len(grid))
    is_ever_beaten = among_best[points, chosen] < np.bincount(
        np.arange(draws) // size, minlength=batches
    )
    evpi, evpi_error = mean_and_error(_regret(field, grid, spells, chosen, size) * is_ever_beaten)
    expected = grid[:, None] * field.mean_qalys - field.mean_cost
    loss = evpi[:, None] + np.where(best, 0, expected[points, chosen][:, None] - expected)
    by_point = probability, probability_error, best, loss, evpi.tolist(), evpi_error.tolist()
    return map(Acceptability, *by_point)


def _regret(field: Alternatives, grid: Array, spells: _Spells, chosen: Index, size: int) -> Array:
    """What is lost by the choice at each point in each batch of `size` draws: (point, batch)."""
    draws = field.cost.shape[DRAW]
    batch, shape = spells.draw // size, (len(grid), draws // size + 1)
    choices, at = np.unique(chosen, return_inverse=True)
    gaps = []
    for part in (field.cost, field.qalys):
        base = part[choices[0]]  # measured from this, what all have in common leaves no rounding
        gained = spells.share * (part[spells.strategy, spells.draw] - base[spells.draw])
        gap, firsts = _summed(spells, batch, gained, shape), np.arange(0, draws, size)
        gap[:, : len(firsts)] -= np.add.reduceat(part[choices] - base, firsts, axis=DRAW)[at]
        gaps.append(gap)
    cost, qalys = gaps
    return (grid[:, None] * qalys - cost).clip(0)


def _summed(spells: _Spells, columns: Index, amounts: Array, shape: tuple[int, int]) -> Array:
    """(grid point, column), from the amounts of the spells that cover each point."""
    points, width = shape
    places = np.concatenate([spells.start * width + columns, spells.stop * width + columns])
    changes = np.bincount(places, np.concatenate([amounts, -amounts]), (points + 1) * width)
    sums = np.asarray(changes, float).reshape(-1, width)[:-1]
    for before, after in pairwise(sums):  # several times as quick as `cumsum` down the columns
        after += before
    return sums
