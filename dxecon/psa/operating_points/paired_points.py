"""The operating points of two tests on one path, chosen together."""

import itertools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.graph.measured import unrecorded
from dxecon.graph.population_average import open_settings
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.cutoffs.choosing import Chooser
from dxecon.psa.cutoffs.single_tests import choice_of, optimism_of
from dxecon.psa.operating_points.axis import Axis, axis_of, leader
from dxecon.psa.operating_points.point_moves import Mover, movers_of
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.strategy_totals import COST, QALYS, Response
from dxecon.spec.sections.tests import SIDES

logger = logging.getLogger(__name__)

POINTS = 15  # on each side of the surface
PEAKS = 3  # of the surface, from which to climb
ORDER = ("first", "second")
KEYS = ("wtp", "strategy", *ORDER, "first_point", "second_point", "nmb")
COLUMNS = (
    *KEYS,
    *("nmb_error", "gain", "at_limit"),
    *(f"{test}_{side}" for test in ORDER for side in SIDES),
    *(f"{test}_kind" for test in ORDER),
)


def curve_pairs(structure: Structure) -> dict[tuple[str, str], list[str]]:
    """Each pair of tests that share a path and can move apart on curves, with the strategies."""
    order = list(structure.tests)
    found: dict[tuple[str, str], dict[str, None]] = {}
    for pair, strategies in structure.pairs.items():
        first, second = sorted((leader(structure, name).name for name in pair), key=order.index)
        if first != second and structure.tests[first].movable and structure.tests[second].movable:
            found.setdefault((first, second), {}).update(dict.fromkeys(strategies))
    return {pair: list(strategies) for pair, strategies in found.items()}


def paired_points(
    structure: Structure,
    scope: Scope,
    wtps: Sequence[float],
    *,
    strategies: Collection[str] | None = None,
    quick: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The jointly best points of each pair in each strategy, the surface of net benefit, and notes.

    `gain` is over the strategy as written. `quick` leaves out, with a note, the pairs that are
    averaged over settings, which take a hundred times as long.
    """
    best: list[tuple[object, ...]] = []
    surface: list[tuple[object, ...]] = []
    notes, chooser = [], Chooser(structure, scope := unrecorded(scope))
    for pair, users in curve_pairs(structure).items():
        first, second = (axis_of(structure.tests[test]) for test in pair)
        both = f"{first.test.label} and {second.test.label}"
        for strategy in (name for name in users if strategies is None or name in strategies):
            if quick and open_settings(scope, structure.reads[strategy]):
                notes.append(
                    f"{both} were not moved together, as the target `population` makes that slow. "
                    "Ask for it in Python, with `run.paired_points()`."
                )
                continue
            movers = []
            for axis in (first, second):
                own, cautions = movers_of(structure, scope, [strategy], axis)
                movers += own
                notes += cautions
            if len(movers) < len(pair):
                continue
            logger.info("Moving %s together in %s", both, strategy)
            try:
                found, grid = _Pair(structure, scope, strategy, movers, chooser).explore(wtps)
            except InputError as error:
                notes.append(f"{both} were not moved together in {strategy!r}. {error}")
                continue
            best += [(wtp, strategy, *pair, *rest) for wtp, *rest in found]
            surface += [(wtp, strategy, *pair, *rest) for wtp, *rest in grid]
            if np.isnan(grid).any():
                notes.append(
                    f"At some points of {both} a stated dependence is infeasible, or a formula "
                    "leaves its range; the best points are the best of the others."
                )
    table = pd.DataFrame(best, columns=list(COLUMNS))
    if any(structure.tests[name].is_counted for name in (*table["first"], *table["second"])):
        table["optimism"] = [
            optimism_of(chooser, row.strategy, [row.first, row.second], row.wtp)
            for row in table.itertuples()
        ]
        table["corrected_nmb"] = table["nmb"] - table["optimism"]
    return table, pd.DataFrame(surface, columns=list(KEYS)), list(dict.fromkeys(notes))


@dataclass(frozen=True)
class _Pair:
    structure: Structure
    scope: Scope
    strategy: str
    movers: list[Mover]
    chooser: Chooser

    @property
    def axes(self) -> list[Axis]:
        return [mover.axis for mover in self.movers]

    def explore(self, wtps: Sequence[float]) -> tuple[list[tuple[object, ...]], list[list[float]]]:
        grids = [_grid(axis) for axis in self.axes]
        cells = []
        for position in grids[0]:
            outer = self.movers[0].move(self.scope, position)
            cells.append(
                [mean(self._draws(self.movers[1].move(outer, other))) for other in grids[1]]
            )
        means, as_written = np.array(cells), mean(self._draws(self.scope))
        best, surface = [], []
        for wtp in wtps:
            benefit = wtp * means[..., QALYS] - means[..., COST]
            for place, nmb in zip(itertools.product(*grids), benefit.flat, strict=True):
                surface.append([wtp, *self._points(place), nmb])
            if counted := self._in_cohort(wtp):
                best.append(self._row(wtp, counted, as_written))
            elif climbs := [self._climb(wtp, grids, peak) for peak in _peaks(benefit)]:
                best.append(self._row(wtp, max(climbs)[1], as_written))
        return best, surface

    def _in_cohort(self, wtp: float) -> list[float] | None:
        """The best place, if both markers are a cohort's: their steps have no slope to climb."""
        if any(mover.is_shifted or not mover.axis.test.is_counted for mover in self.movers):
            return None
        found = choice_of(self.chooser, self.strategy, [axis.test.name for axis in self.axes], wtp)
        return found and [float(a.scale[0](found[0][a.test.cutoffs[0]])) for a in self.axes]

    def _points(self, place: Sequence[float]) -> list[float]:
        return [axis.point(position) for axis, position in zip(self.axes, place, strict=True)]

    def _moved(self, place: Sequence[float]) -> Scope:
        return self.movers[1].move(self.movers[0].move(self.scope, place[0]), place[1])

    def _draws(self, scope: Scope) -> Array:
        try:
            return Response(self.structure, self.strategy, scope).own()
        except InputError:
            return np.full((2, 1), np.nan)

    def _climb(self, wtp: float, grids: list[Array], peak: list[int]) -> tuple[float, list[float]]:
        """Nelder and Mead's simplex, which needs no slope and so bears kinks and infeasible points.

        It moves in angles, whose sines span each axis: a simplex pressed against a bound would
        go flat, and miss a best point just inside it.
        """
        from scipy.optimize import minimize

        low, high = np.array([grid[[0, -1]] for grid in grids]).T

        def place(angles: Array) -> list[float]:
            positions = low + (high - low) * (1 + np.sin(angles)) / 2
            return [axis.allowed(at) for axis, at in zip(self.axes, positions, strict=True)]

        def loss(angles: Array) -> float:
            cost, qalys = mean(self._draws(self._moved(place(angles))))
            return np.inf if np.isnan(cost) else cost - wtp * qalys

        start = np.array([grid[at] for grid, at in zip(grids, peak, strict=True)])
        angles = np.arcsin(2 * (start - low) / np.where(high > low, high - low, 1) - 1)
        simplex = angles + np.vstack([[0, 0], np.diag(np.where(angles > 0, -0.1, 0.1))])
        options = {"initial_simplex": simplex, "xatol": 1e-4, "fatol": np.inf, "maxfev": 200}
        found = minimize(loss, angles, method="Nelder-Mead", options=options)
        return -found.fun, place(found.x)

    def _row(self, wtp: float, place: list[float], as_written: Array) -> tuple[object, ...]:
        moved = self._moved(place)
        cost, qalys = self._draws(moved)
        nmb = float(wtp * mean(qalys) - mean(cost))
        gaps = [axis.positions[[0, -1]] - at for axis, at in zip(self.axes, place, strict=True)]
        return (
            *(wtp, *self._points(place), nmb, float(monte_carlo_error(wtp * qalys - cost))),
            nmb - (wtp * as_written[QALYS] - as_written[COST]),
            bool(np.abs(gaps).min() < 1e-3),
            *(float(mean(side)) for mover in self.movers for side in mover.accuracy(moved)),
            *(axis.kind for axis in self.axes),
        )


def _grid(axis: Axis) -> Array:
    ends = axis.positions[[0, -1]]
    if axis.test.is_counted:
        return np.unique(np.quantile(axis.positions, np.linspace(0, 1, POINTS), method="nearest"))
    grid = np.linspace(ends[0], ends[1], POINTS)
    if axis.kind == "fpf":  # crowd towards the middle, where accuracy changes fastest
        low, high = np.arcsinh(ends / 2)
        grid[1:-1] = 2 * np.sinh(np.linspace(low, high, POINTS))[1:-1]
    return grid if ends[0] < ends[1] else ends[:1]


def _peaks(benefit: Array) -> list[list[int]]:
    """The highest cells that no neighbour beats, and that could hide the best point nearby."""
    known = np.where(np.isnan(benefit), -np.inf, benefit)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(known, 1, mode="edge"), (3, 3))
    tops = np.isfinite(known) & (known >= around.max(axis=(-2, -1)))
    # A smooth peak rises less above its best cell than it falls to the lowest one beside it.
    could_reach = 2 * np.where(tops, known, 0) - around.min(axis=(-2, -1))
    peaks = np.argwhere(tops & (could_reach >= known.max()))
    return peaks[np.argsort(-known[tuple(peaks.T)], kind="stable")[:PEAKS]].tolist()
