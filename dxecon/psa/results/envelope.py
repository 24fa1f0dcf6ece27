"""Every willingness to pay at once.

In one draw each strategy's net benefit is a straight line in `wtp`, so the best changes only a few
times. Each draw is followed from change to change, and the grid is filled in by cumulative sums.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, error_of_batches
from dxecon.psa.results.net_benefit import DRAW, STRATEGY, Acceptability, Alternatives, is_best

BLOCK = 4_000_000  # strategies x batches x grid points held at once
AT_ONCE = 40_000  # strategies x draws that are followed together, to stay in the cache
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
            benefit = wtp * qalys - cost
            behind = benefit.max(axis=STRATEGY) - (cost_tie + wtp * qalys_tie) - benefit
            strategy, at = np.nonzero(behind <= 0)
            leader = np.empty_like(draw)
            leader[at] = strategy
            rise = qalys - (qalys[leader, np.arange(len(draw))] - qalys_tie)
            behind[strategy, at] = np.inf
            with np.errstate(divide="ignore"):
                room = 0.999999 / np.maximum((rise / behind).max(axis=STRATEGY), 0.0)
            # A tie lasts only between strategies that are the same but for rounding.
            gaps = (np.abs(part[strategy, at] - part[leader[at], at]) for part in (cost, qalys))
            room[at[(next(gaps) > cost_tie[at]) | (next(gaps) > qalys_tie[at])]] = 0
            stop = np.maximum(np.searchsorted(grid, wtp + np.abs(room)), start + 1)
            yield _Spells(draw[at], strategy, start[at], stop[at], 1 / np.bincount(at)[at])
            on = np.flatnonzero(stop < len(grid))
            draw, start, cost, qalys = draw[on], stop[on], cost.take(on, 1), qalys.take(on, 1)


def _part_of_curves(field: Alternatives, grid: Array) -> Iterator[Acceptability]:
    spells = _Spells(*map(np.concatenate, zip(*_spells(field, grid), strict=True)))
    strategies, draws = field.cost.shape
    size = math.isqrt(draws)  # of a batch, as in `batch_means`; the draws left over make one more
    batches = draws // size + 1

    def mean_and_error(sums: Array) -> tuple[Array, Array]:
        by_batch = np.moveaxis(sums, -2, -1)
        return by_batch.sum(axis=-1) / draws, error_of_batches(by_batch[..., :-1] / size)

    rows = spells.strategy * batches + spells.draw // size
    wins = _summed(spells, rows, spells.share, (strategies * batches, len(grid)))
    wins[wins < 1e-9] = 0  # what rounding leaves of shares that were added and taken away
    probability, probability_error = mean_and_error(wins.reshape(strategies, batches, -1))
    best = is_best(cost=field.mean_cost, qalys=field.mean_qalys, wtp=grid[:, None])
    chosen, regret = best.argmax(axis=-1), np.zeros((batches, len(grid)))
    for choice in np.unique(chosen):
        first, last = np.flatnonzero(chosen == choice)[[0, -1]]
        near = np.flatnonzero((spells.start <= last) & (spells.stop > first))
        found = _regret(field, grid, _Spells._make(part[near] for part in spells), choice, size)
        regret[:, chosen == choice] = found[:, chosen == choice]
    evpi, evpi_error = mean_and_error(regret)
    for at, wtp in enumerate(grid):
        expected = wtp * field.mean_qalys - field.mean_cost
        yield Acceptability(
            probability=probability[:, at],
            probability_error=probability_error[:, at],
            on_frontier=best[at],
            expected_loss=evpi[at] + np.where(best[at], 0, expected[chosen[at]] - expected),
            evpi=float(evpi[at]),
            evpi_error=float(evpi_error[at]),
        )


def _regret(field: Alternatives, grid: Array, spells: _Spells, choice: int, size: int) -> Array:
    """What is lost by one choice in each batch of `size` draws: (batch, grid point)."""
    lost = spells.share * (spells.strategy != choice)
    if (spells.share < 1).any():  # nothing is lost to a strategy that it ties with
        spell = spells.draw * len(grid) + spells.start
        lost *= ~np.isin(spell, spell[spells.strategy == choice])
    draws = field.cost.shape[DRAW]
    batch, shape = spells.draw // size, (draws // size + 1, len(grid))
    cost, qalys = (
        _summed(
            spells, batch, lost * (p[spells.strategy, spells.draw] - p[choice][spells.draw]), shape
        )
        for p in (field.cost, field.qalys)
    )
    return np.where(_summed(spells, batch, lost, shape) > 1e-9, grid * qalys - cost, 0).clip(0)


def _summed(spells: _Spells, rows: Index, amounts: Array, shape: tuple[int, int]) -> Array:
    """(row, grid point), from the amounts of the spells that cover each point."""
    width = shape[1] + 1
    changes = np.bincount(rows * width + spells.start, amounts, shape[0] * width)
    changes -= np.bincount(rows * width + spells.stop, amounts, shape[0] * width)
    return changes.reshape(-1, width).cumsum(axis=-1)[:, :-1]
