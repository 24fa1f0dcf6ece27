"""The best mix of strategies under limits, as a linear programme.

It maximises sum_s v_s x_s over shares x_s >= 0 that sum to 1, where sum_s u_rs x_s <= L_r for each
resource r. Here v is expected net benefit, and u the expected use if everyone had that strategy.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, Integers

SLACK = 1e-9  # of a limit, for rounding
_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def fits(uses: Array, limits: Array) -> NDArray[np.bool_]:
    return uses <= limits * (1 + SLACK)


class Solution(NamedTuple):
    shares: Array
    value: float
    prices: Array  # of a slot of each resource. At a corner, any between its two slopes


@dataclass(frozen=True)
class MixProblem:
    values: Array  # (strategy,)
    uses: Array  # (resource, strategy)
    limits: Array  # (resource,)
    groups: Integers | None = None  # of each strategy, if shares sum to 1 within several groups

    def best_single(self) -> int | None:
        """The best strategy that fits alone, if any does."""
        fitting = np.flatnonzero(fits(self.uses, self.limits[:, None]).all(axis=0))
        return int(fitting[self.values[fitting].argmax()]) if fitting.size else None

    def solve(self) -> Solution | None:
        """None if no mix fits."""
        from scipy.optimize import linprog

        groups = np.zeros(len(self.values), int) if self.groups is None else self.groups
        members = np.equal.outer(np.unique(groups), groups)
        # The solver's tolerances are absolute, so each row is brought to a size of about 1.
        spread, sizes = np.ptp(self.values) or 1.0, self.uses.max(axis=1)
        sizes = np.where(sizes > 0, sizes, 1)
        found = linprog(
            (self.values.max() - self.values) / spread,
            A_ub=self.uses / sizes[:, None],
            b_ub=np.minimum(self.limits / sizes, 2 * len(members)),
            A_eq=members,
            b_eq=np.ones(len(members)),
            method="highs-ds",
            options=_OPTIONS,
        )
        if not found.success:
            return None
        shares = np.where(found.x > 1e-12, found.x, 0)
        prices = (-found.ineqlin.marginals * spread / sizes).clip(0)
        return Solution(shares, float(self.values @ shares), prices)

    def corners(self, resource: int) -> Array:
        """The best value against one limit, the others as they are: (corner, limit and value).

        It is concave, and straight between corners. They run from the least capacity at which any
        mix fits to the least at which more is no use. Where the tangents at two points cross is
        either a corner, or a point with a new tangent (Eisner and Severance, J ACM 1976;23:619).
        """
        use, top = self.uses[resource], self.values.max()
        losses, tolerance = replace(self, values=self.values - top), 1e-9 * np.ptp(self.values)

        def at(limit: float) -> tuple[float, float, float]:
            is_own = np.arange(len(self.limits)) == resource
            found = replace(losses, limits=np.where(is_own, limit, self.limits)).solve()
            assert found
            return limit, found.value, found.prices[resource]

        least = replace(self, values=-use).solve()
        assert least and self.groups is None
        points, waiting = [at(max(0, -least.value))], [at(2 * use.max() + 1)]
        while waiting:
            (x0, y0, slope0), (x1, y1, slope1) = points[-1], waiting[-1]
            over = y1 - slope1 * (x1 - x0) - y0  # by which the right tangent passes the left point
            if over <= tolerance or y0 + slope0 * (x1 - x0) - y1 <= tolerance:
                points.append(waiting.pop())
            else:
                waiting.append(at(x0 + over / (slope0 - slope1)))
        return _without_straights(np.array(points)[:, :2], tolerance)[:-1] + np.array([0, top])


def _without_straights(points: Array, tolerance: float) -> Array:
    """Those at which the line bends, and its two ends."""
    kept = [points[0]]
    for point, after in pairwise(points[1:]):
        if point[1] - np.interp(point[0], *np.transpose([kept[-1], after])) > tolerance:
            kept.append(point)
    return np.array([*kept, points[-1]])


def next_slot(corners: Array, limit: float) -> tuple[float, float]:
    """The slope just above a limit, and the capacity up to which that slope holds."""
    above = np.flatnonzero(~fits(corners[1:, 0], np.array(limit)))
    if not above.size:
        return 0.0, np.nan
    (x0, y0), (x1, y1) = corners[above[0] : above[0] + 2]
    return float((y1 - y0) / (x1 - x0)), float(x1)
