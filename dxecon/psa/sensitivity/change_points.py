"""Where the strategy of highest expected net benefit changes, as one value moves."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dxecon.graph.round_numbers import roundest
from dxecon.graph.streams import Array
from dxecon.psa.results.net_benefit import is_best

# Mean cost and QALYs at a point, as (2, strategy), or NaN where the model cannot be evaluated.
Means = Callable[[float], Array]
SomeMeans = Callable[[float, list[int]], Array]  # the same, of these strategies alone

PRECISION = {"xtol": 1e-12, "rtol": 1e-10}
SMOOTH_STEPS, ROUND_NUMBERS = 8, 3  # of Brent's method, and then of looking for a jump
JUMP = 1e-8  # how far to each side of a number, as a share of it


class Change(NamedTuple):
    point: float
    before: int  # the best strategy on each side, in the order of the scan
    after: int


def changes_of_best(
    means: Means, scan: Sequence[float], wtp: float, some: SomeMeans | None = None
) -> list[Change]:
    """Every change along a rising `scan`. Give `some` if two strategies take less time than all."""
    line = _Line(means, scan, wtp, some)
    changes: list[Change] = []
    for change in line.changes():
        if changes and changes[-1].point == change.point:  # three strategies meet here
            change = change._replace(before=changes.pop().before)
        changes.append(change)
    # Strategies that tie at the very start of the range have not changed places.
    return [c for c in changes if c.point > line.scan[0] and c.before != c.after]


def first_change(
    means: Means, scan: Sequence[float], wtp: float, some: SomeMeans | None = None
) -> Change | None:
    """The change nearest to the start of `scan`, which may rise or fall."""
    return next(_Line(means, scan, wtp, some).changes(), None)


class _Line:
    """Between two points with different winners, their net benefits are solved for equality.

    If a third strategy beats both there, each side is searched again. For straight lines this is
    exact.
    """

    def __init__(
        self, means: Means, scan: Sequence[float], wtp: float, some: SomeMeans | None
    ) -> None:
        self.means, self.wtp = means, wtp
        self.some = some or (lambda point, strategies: means(point)[:, strategies])
        self.scan = [point for point in scan if np.isfinite(means(point)).all()]
        self.whole = all(point == round(point) for point in self.scan)

    def changes(self) -> Iterator[Change]:
        current = min(self._best(self.scan[0])) if self.scan else 0
        for near, far in pairwise(self.scan):
            for change in self._between(near, far, current):
                yield change
                current = change.after

    def _between(self, near: float, far: float, before: int) -> Iterator[Change]:
        if before in (winners := self._best(far)):
            return
        after = max(sorted(winners), key=lambda other: self._lead(near, [other, before]))
        point = _root(partial(self._lead, pair=[before, after]), near, far)
        there = set() if point in (near, far) else self._best(point)
        if not there or there & {before, after}:
            yield Change(point, before, after)
            return
        for change in self._between(near, point, before):
            yield change
        yield from self._between(point, far, change.after)

    def _best(self, point: float) -> set[int]:
        cost, qalys = self._bridged(self.means, point)
        return set(np.flatnonzero(is_best(cost=cost, qalys=qalys, wtp=self.wtp)).tolist())

    def _lead(self, point: float, pair: list[int]) -> float:
        cost, qalys = self._bridged(lambda at: self.some(at, pair), point)
        first, second = self.wtp * qalys - cost
        return float(first - second)

    def _bridged(self, means: Means, point: float) -> Array:
        """A value that must be whole, as cycles must, runs straight from one number to the next."""
        found, below = means(point), math.floor(point)
        if self.whole and np.isnan(found).any():
            return means(below) + (point - below) * (means(below + 1) - means(below))
        return found


def _root(lead: Callable[[float], float], near: float, far: float) -> float:
    """Where a lead that is negative at `far` reaches 0."""
    start, end = lead(near), lead(far)
    if start <= 0:
        return near
    guess = near + (far - near) * start / (start - end)
    if abs(at_guess := lead(guess)) <= 1e-11 * (start - end):  # a straight line
        return guess
    from scipy.optimize import brentq

    known = {near: start, far: end}
    bracket = [near, far]  # the closest points so far at which it is ahead, and is not

    def defined(point: float) -> float:
        """Where the model has no answer, the chord stands in."""
        if point not in known:
            chord = start + (end - start) * (point - near) / (far - near)
            known[point] = chord if np.isnan(found := lead(point)) else found
        if min(bracket) < point < max(bracket):
            bracket[0 if known[point] > 0 else 1] = point
        return known[point]

    if np.isfinite(at_guess):
        known[guess] = at_guess
        defined(guess)
    root, outcome = brentq(
        defined, *bracket, **PRECISION, maxiter=SMOOTH_STEPS, full_output=True, disp=False
    )
    if outcome.converged:
        return float(root)
    # It is likely to jump, and to do so at a round number such as an age in a life table.
    for _ in range(ROUND_NUMBERS):
        step = roundest(min(bracket), max(bracket))
        beside = JUMP * (abs(step) or abs(far - near))
        if (defined(step - beside) > 0) != (defined(step + beside) > 0):
            return step
    return float(brentq(defined, *bracket, **PRECISION))
