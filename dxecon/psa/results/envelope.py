"""Every willingness to pay at once.

In one draw each strategy's net benefit is a straight line in `wtp`, so the best changes only a few
times. Each draw is followed from change to change, and the grid is filled in by cumulative sums.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, error_of_batches
from dxecon.psa.results.net_benefit import DRAW, STRATEGY, Acceptability, Alternatives, is_best

BLOCK = 4_000_000  # strategies and batches x grid points held at once
AT_ONCE = 200_000  # strategies x draws that are followed together, to stay in the cache
MOST_FOLLOWED = 1_000  # strategies; among more, the best changes at nearly every point

SHORT = np.int16  # holds the number of any of those, and is quick to compare and sort

Index = NDArray[np.intp]


class _Spells(NamedTuple):
    """Each stretch of the grid over which a strategy is best in a draw, alone or in a tie."""

    draw: Index
    strategy: NDArray[np.int16]
    start: Index
    stop: Index
    share: Array


class _Batches:
    """Runs of draws, as in `batch_means`, for Monte Carlo errors. Those left over make one more."""

    def __init__(self, spells: _Spells, draws: int, points: int) -> None:
        self.draws, self.size = draws, math.isqrt(draws)
        self.shape = count, width = draws // self.size + 1, points + 1
        self.sizes = np.diff(np.minimum(np.arange(count + 1) * self.size, draws))
        self.error_of_nothing = error_of_batches(np.zeros(count - 1))
        first = spells.draw // self.size * width
        self._starts, self._stops = first + spells.start, first + spells.stop

    def sums(self, amounts: Array | None, some: Index | slice = slice(None)) -> NDArray[Any]:
        """(grid point, batch): the amounts of some spells that cover it, or else their number."""
        changes = np.bincount(self._starts[some], amounts, math.prod(self.shape))
        changes -= np.bincount(self._stops[some], amounts, len(changes))
        return changes.reshape(self.shape).cumsum(axis=-1)[:, :-1].T

    def mean_and_error(self, sums: NDArray[Any]) -> tuple[Array, Array]:
        whole = sums[:, :-1]
        total, count = whole.sum(axis=-1), whole.shape[-1]
        if sums.dtype.kind == "i" and count > 1:  # sums of squares are then exact, and quicker
            spread = count * np.einsum("pb,pb->p", whole, whole) - total**2
            error = np.sqrt(spread / (count - 1)) / count
        else:
            error = error_of_batches(whole)
        return (total + sums[:, -1]) / self.draws, error / self.size


def acceptability_curves(field: Alternatives, grid: Array) -> list[Acceptability]:
    """The same as `field.at` for each point of a rising grid."""
    strategies, draws = field.cost.shape
    if strategies > MOST_FOLLOWED:
        return [field.at(wtp) for wtp in grid]
    size = max(1, BLOCK // (strategies + math.isqrt(draws)))
    parts = (grid[start : start + size] for start in range(0, len(grid), size))
    return [acceptability for part in parts for acceptability in _part_of_curves(field, part)]


def _spells(field: Alternatives, grid: Array) -> Iterator[_Spells]:
    strategies, draws = field.cost.shape
    size, numbers = max(1, AT_ONCE // strategies), np.arange(strategies, dtype=SHORT)[:, None]
    for first in range(0, draws, size):
        draw = np.arange(first, min(first + size, draws))
        start, block = np.zeros_like(draw), slice(first, first + size)
        cost, qalys = field.cost[:, block].copy(), field.qalys[:, block].copy()
        while count := len(draw):
            wtp, (cost_tie, qalys_tie) = grid[start], (tie[draw] for tie in field.ties)
            benefit = wtp * qalys
            benefit -= cost
            enough = benefit.max(axis=STRATEGY) - (cost_tie + wtp * qalys_tie)
            is_tied = benefit >= enough
            leader = (is_tied * numbers).max(axis=STRATEGY)  # quicker than `argmax`
            leading = leader.astype(np.intp) * count + np.arange(count)
            has_ties = np.count_nonzero(is_tied) > count
            behind = np.subtract(enough, benefit, out=benefit)
            behind.ravel()[is_tied.ravel() if has_ties else leading] = np.inf
            rise = qalys - (qalys.take(leading) - qalys_tie)
            with np.errstate(divide="ignore"):
                rise /= behind
                room = 0.999999 / np.abs(np.maximum(rise.max(axis=STRATEGY), 0.0))
            if has_ties:  # a tie lasts only between those that differ just by rounding
                strategy, at = np.nonzero(is_tied)
                gaps = (np.abs(part[strategy, at] - part[leader[at], at]) for part in (cost, qalys))
                room[at[(next(gaps) > cost_tie[at]) | (next(gaps) > qalys_tie[at])]] = 0
            stop = np.maximum(_places(grid, wtp + room), start + 1)
            if has_ties:
                share = 1 / np.bincount(at)[at]
                yield _Spells(draw[at], strategy.astype(SHORT), start[at], stop[at], share)
            else:
                yield _Spells(draw, leader, start, stop, np.ones(count))
            on = np.flatnonzero(stop < len(grid))
            draw, start = draw[on], stop[on]
            if len(on) < count:
                cost, qalys = cost.take(on, 1), qalys.take(on, 1)


def _places(grid: Array, values: Array) -> Index:
    """`np.searchsorted`, which is twice as quick on values that are first put in order."""
    order = values.argsort()
    places = np.empty_like(order)
    places[order] = grid.searchsorted(values[order])
    return places


def _part_of_curves(field: Alternatives, grid: Array) -> Iterator[Acceptability]:
    spells = _Spells(*map(np.concatenate, zip(*_spells(field, grid), strict=True)))
    strategies, draws = field.cost.shape
    batches = _Batches(spells, draws, len(grid))
    best = is_best(cost=field.mean_cost, qalys=field.mean_qalys, wtp=grid[:, None])
    chosen, points = best.argmax(axis=-1), np.arange(len(grid))
    probability, error = np.zeros(best.shape), np.full(best.shape, batches.error_of_nothing)
    is_ever_beaten = np.ones((len(grid), len(batches.sizes)), bool)
    for strategy, own in _by_strategy(spells, strategies):
        wins = among_best = batches.sums(None, own)
        if (shares := spells.share[own]).min() < 1:
            wins = batches.sums(shares, own)
            wins[wins < 1e-9] = 0  # what rounding leaves of shares that were added and taken away
        probability[:, strategy], error[:, strategy] = batches.mean_and_error(wins)
        if (is_chosen := chosen == strategy).any():
            is_ever_beaten[is_chosen] = among_best[is_chosen] < batches.sizes
    regret = _regret(field, grid, spells, chosen, batches) * is_ever_beaten
    evpi, evpi_error = batches.mean_and_error(regret)
    expected = grid[:, None] * field.mean_qalys - field.mean_cost
    loss = evpi[:, None] + np.where(best, 0, expected[points, chosen][:, None] - expected)
    return map(Acceptability, probability, error, best, loss, evpi.tolist(), evpi_error.tolist())


def _by_strategy(spells: _Spells, strategies: int) -> Iterator[tuple[int, Index]]:
    """Each strategy that is ever best, with the positions of its spells."""
    order = np.argsort(spells.strategy, kind="stable")
    counts = np.bincount(spells.strategy, minlength=strategies)
    for strategy, end in zip(np.flatnonzero(counts), counts[counts > 0].cumsum(), strict=True):
        yield int(strategy), order[end - counts[strategy] : end]


def _regret(
    field: Alternatives, grid: Array, spells: _Spells, chosen: Index, batches: _Batches
) -> Array:
    """What is lost by the choice at each point in each batch: (point, batch)."""
    choices, at = np.unique(chosen, return_inverse=True)
    firsts, gaps = np.arange(0, batches.draws, batches.size), []
    cells = spells.strategy.astype(np.intp) * batches.draws + spells.draw
    for part in (field.cost, field.qalys):
        base = part[choices[0]]  # measured from this, what all have in common leaves no rounding
        gained = spells.share * (part.take(cells) - base.take(spells.draw))
        gap = batches.sums(gained)
        gap[:, : len(firsts)] -= np.add.reduceat(part[choices] - base, firsts, axis=DRAW)[at]
        gaps.append(gap)
    cost, qalys = gaps
    return (grid[:, None] * qalys - cost).clip(0)
