"""The best operating point of a test at which a strategy fits every limit."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.operating_points.axis import NAMES, axis_of, curve_tests
from dxecon.psa.operating_points.point_moves import Mover, movers_of
from dxecon.psa.planning.demand import Demand
from dxecon.psa.planning.mixes import fits
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.strategy_totals import Response

logger = logging.getLogger(__name__)

PRECISION = 1e-10  # of the axis's length, at a limit
_WHO = ["wtp", "strategy", "test", "kind", "point", "sensitivity", "specificity"]
_WORTH = ["nmb", "incremental_nmb"]
POINT_COLUMNS = [*_WHO, *_WORTH, "probability_over", "limited_by"]
CURVE_COLUMNS = [*_WHO, *_WORTH, "resource", "use", "fits", "probability_over"]


class _Point(NamedTuple):
    """Means over draws."""

    totals: Array  # cost and QALYs
    accuracy: list[Array]
    uses: Array
    over: Array  # the chance of running over each limit, and then any


@dataclass
class _Trail:
    """One strategy at each position of an axis that has been tried."""

    run: Evaluation
    mover: Mover
    limits: Array
    name: str
    tried: dict[float, _Point] = field(default_factory=dict)

    def at(self, position: float) -> _Point:
        if position not in self.tried:
            mover = self.mover
            scope = mover.move(self.run.scope, position)
            demand = Demand(mover.structure, scope)
            uses = demand.of(mover.strategy)
            totals = mean(Response(mover.structure, mover.strategy, scope).own())
            accuracy = list(map(mean, mover.accuracy(scope)))
            self.tried[position] = _Point(totals, accuracy, mean(uses), demand.chances_over(uses))
        return self.tried[position]

    def visit(self, positions: Iterable[float]) -> None:
        for position in positions:
            with suppress(InputError):  # as where a stated dependence is infeasible
                self.at(position)

    def is_like(self, other: "_Trail") -> bool:
        """As members of a family are, once their own points have been moved."""
        return bool(self.tried) and all(
            position in other.tried
            and np.array_equal(own.totals, other.tried[position].totals)
            and np.array_equal(own.uses, other.tried[position].uses)
            for position, own in self.tried.items()
        )

    def fits(self, position: float) -> bool:
        return bool(fits(self.at(position).uses, self.limits).all())

    def nmb(self, position: float, wtp: float) -> float:
        cost, qalys = self.at(position).totals
        return float(wtp * qalys - cost)

    def find_edges(self) -> None:
        """Try the points at which each limit is just met."""
        from scipy.optimize import brentq

        def excess(position: float, resource: int) -> float:
            return float(self.at(position).uses[resource] - self.limits[resource])

        width = PRECISION * np.ptp(self.mover.axis.positions)
        for low, high in pairwise(sorted(self.tried)):
            for resource in range(len(self.limits)):
                if excess(low, resource) * excess(high, resource) < 0:
                    with suppress(InputError):
                        brentq(excess, low, high, args=(resource,), xtol=width)

    def best(self, wtp: float) -> float | None:
        """Of all that fit, after a search for any peak beside the best so far."""
        from scipy.optimize import minimize_scalar

        def so_far() -> float | None:
            fitting = filter(self.fits, self.tried)
            return max(fitting, key=lambda position: self.nmb(position, wtp), default=None)

        if (top := so_far()) is None:
            return None
        grid = self.mover.axis.positions
        low, high = max(grid[grid < top], default=top), min(grid[grid > top], default=top)
        if low < high:
            with suppress(InputError):
                options = {"xatol": 1e-4 * (high - low)}
                minimize_scalar(lambda x: -self.nmb(x, wtp), bounds=(low, high), options=options)
        return so_far()

    def row(self, position: float, wtp: float) -> tuple[object, ...]:
        run, axis, nmb = self.run, self.mover.axis, self.nmb(position, wtp)
        gain = nmb - mean(run.net_benefit(wtp, run.positions([run.comparator]))).item()
        who = wtp, self.name, axis.test.name, axis.kind, axis.point(position)
        return *who, *map(float, self.at(position).accuracy), nmb, gain


def _trails(run: Evaluation, movers: Sequence[Mover], limits: Array) -> Iterator[_Trail]:
    """Members of a family that differ in nothing but the point have one, under its name."""
    kept: list[_Trail] = []
    for mover in movers:
        positions, families = mover.axis.positions, run.structure.families
        trail = _Trail(run, mover, limits, mover.strategy)
        trail.visit(positions[[len(positions) // 3, 2 * len(positions) // 3]])
        kin = (own for own in kept if families[own.mover.strategy] == families[mover.strategy])
        if twin := next(filter(trail.is_like, kin), None):
            twin.name = _common_name(twin.name, mover.strategy)
        else:
            trail.visit(positions)
            kept.append(trail)
    return iter(kept)


def _common_name(first: str, second: str) -> str:
    """`FIT at 20` and `FIT at 80` give `FIT at …`."""
    words = first.split(), second.split()
    if len(words[0]) != len(words[1]):
        return first
    return " ".join(a if a == b else "…" for a, b in zip(*words, strict=True))


def fitting_points(
    run: Evaluation, chosen: Iterable[str]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The best points, each point of the grid, and notes. Among many, `chosen` are tried too."""
    structure = run.among([*run.contenders.strategies, *chosen]).structure
    demand, tests = Demand(structure, run.scope), curve_tests(structure)
    limits, resources = mean(demand.limits), list(demand.capacity.limits)
    best, along, notes = [], [], []
    for test, strategies in tests.items():
        logger.info("Finding the best point of %s that fits", test.label)
        axis = axis_of(test)
        movers, cautions = movers_of(structure, run.scope, strategies, axis)
        notes += cautions
        never = []
        for trail in _trails(run, movers, limits):
            grid = sorted(trail.tried)
            trail.find_edges()
            if grid and not any(map(trail.fits, trail.tried)):
                never.append(trail.name)
            for wtp in run.wtp:
                for position in grid:
                    own, row = trail.at(position), trail.row(position, wtp)
                    each = zip(resources, own.uses, fits(own.uses, limits), own.over, strict=False)
                    along += [(*row, *cells) for cells in each]
                if (top := trail.best(wtp)) is not None:
                    own = trail.at(top)
                    full = np.compress(own.uses >= limits * (1 - 1e-6), resources)
                    best.append((*trail.row(top, wtp), own.over[-1], ", ".join(full)))
        if never:
            notes.append(
                f"No {NAMES[axis.kind]} of {test.label} within the range of its evidence makes "
                f"{listed(never, 'or', most=4)} fit."
            )
    if tests:
        notes += run.among_contenders("Tests were moved only in {}, and in those chosen here.")
    points = pd.DataFrame(best, columns=POINT_COLUMNS)
    curve = pd.DataFrame(along, columns=CURVE_COLUMNS).astype({"fits": bool, "nmb": float})
    return points, curve, notes
