"""Net benefit along a test's summary curve, and the best operating point at each prevalence."""

import logging
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.decision.pathways.alike import alike
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.graph.measured import unrecorded
from dxecon.graph.population_average import open_settings
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.cutoffs.choosing import Chooser
from dxecon.psa.cutoffs.single_tests import optimism_of, with_promising_steps
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.kept_analyses import kept_as
from dxecon.psa.operating_points.axis import axis_of, curve_tests
from dxecon.psa.operating_points.peaks import peak, plateau
from dxecon.psa.operating_points.point_moves import Mover, movers_of
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import COST, QALYS, Response, error_of, summarise
from dxecon.psa.sensitivity.prevalence import own_prevalence, prevalence_grid
from dxecon.spec.sections.tests import SIDES

logger = logging.getLogger(__name__)

POINT_COLUMNS = (
    *("wtp", "prevalence", "strategy", "test", "point", "sensitivity", "specificity", "nmb"),
    *("nmb_error", "at_limit", "acceptable_from", "acceptable_to", "kind", "before_with"),
)
FEW_DRAWS = 1_000


@kept_as("operating_points")
def default_operating_points(run: Evaluation) -> Result:
    return operating_points(run, None)


def operating_points(run: Evaluation, prevalences: Sequence[float] | None) -> Result:
    grid, own, unasked = [], np.nan, prevalences is None
    structure = (run.contenders if unasked else run).structure
    if structure.people.has_prevalence or not unasked:  # to ask a model that has none is an error
        own = float(f"{own_prevalence(structure, run.scope):.12g}")
        grid = sorted({*prevalence_grid(run, prevalences), *([own] if unasked else [])})
    chooser = Chooser(structure, unrecorded(run.scope))
    table, curve, notes = _follow(chooser, grid, run.wtp, quick=unasked)
    if any(test.is_counted for test in curve_tests(structure)):
        is_own = np.isclose(table["prevalence"].astype(float), own, atol=0, equal_nan=True)
        table["optimism"] = [
            optimism_of(chooser, row.strategy, [row.test], row.wtp) if here else np.nan
            for row, here in zip(table.itertuples(), is_own, strict=True)
        ]
        table["corrected_nmb"] = table["nmb"] - table["optimism"]
    if unasked and curve_tests(run.structure):
        notes += run.among_contenders("Tests were moved only in {}.")
    result = run.result("operating", "Best operating points", table, notes, curve=curve)
    return replace(result, context=replace(run.context, own_prevalence=own))


def _follow(
    chooser: Chooser,
    prevalences: Sequence[float],
    wtps: Sequence[float],
    *,
    quick: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The best points, net benefit along each curve at the model's own prevalence, and notes.

    `quick` leaves out, with a note, the strategies that would take minutes.
    """
    structure, scope = chooser.structure, chooser.scope
    slow = _averaged_together(structure, scope) if quick and scope.rows.draws > FEW_DRAWS else set()
    comparator = Response(structure, structure.comparator, scope).own()
    best, curves, notes = [], [], []
    for test, strategies in curve_tests(structure).items():
        logger.info("Following the summary curve of %s", test.label)
        axis = axis_of(test)
        if left := [name for name in strategies if name in slow]:
            notes.append(
                f"{test.label} was not moved in {listed(left)}, as the target `population` makes "
                f"that slow. Run with --draws {FEW_DRAWS}, or in Python give "
                "`run.operating_points` the prevalences."
            )
        movers, cautions = movers_of(
            structure, scope, [s for s in strategies if s not in slow], axis
        )
        if test.is_counted:
            axis = with_promising_steps(chooser, axis, movers, prevalences, wtps)
            movers = [replace(mover, axis=axis) for mover in movers]
        trail_of = _trails(structure, scope, movers, prevalences, wtps)
        trails = list(dict.fromkeys(trail_of.values()))
        notes += cautions
        for position in axis.positions:
            scopes: dict[frozenset[str], Scope] = {}  # shared, so that accuracy is found once
            for trail in trails:
                if (key := trail.mover.own_points) not in scopes:
                    scopes[key] = trail.mover.move(scope, position)
                trail.visit(scopes[key], comparator)
        trails = [trail for trail in trails if not np.isnan(trail.own).all()]
        found = {trail: (list(trail.best(scope)), pd.concat(trail.curves())) for trail in trails}
        for strategy, trail in trail_of.items():
            if trail not in found:
                notes.append(f"{test.label} was not moved in {strategy}. {trail.fault}")
                continue
            points, table = found[trail]
            best += [(wtp, prevalence, strategy, *rest) for wtp, prevalence, _, *rest in points]
            curves.append(table.assign(strategy=strategy, family=structure.families[strategy]))
        if any(trail.fault for trail in trails):
            notes.append(
                f"At some points of {test.label}'s curve a stated dependence is infeasible, or a "
                "formula leaves its range; the best point is the best of the others."
            )
    curve = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
    return pd.DataFrame(best, columns=list(POINT_COLUMNS)), curve, notes


def _trails(
    structure: Structure,
    scope: Scope,
    movers: Sequence[Mover],
    prevalences: Sequence[float],
    wtps: Sequence[float],
) -> dict[str, "_Trail"]:
    """By strategy. Those that differ only in the point that is moved have one trail."""
    shared: dict[Hashable, _Trail] = {}
    found = {}
    for mover in movers:
        key = alike(structure).form(mover.strategy, mover.own_points, scope), mover.own_points
        if key not in shared:
            shared[key] = _Trail(mover, prevalences, wtps)
        found[mover.strategy] = shared[key]
    return found


def _averaged_together(structure: Structure, scope: Scope) -> set[str]:
    """The strategies in which two tests of one path are averaged over the same settings."""
    return {
        strategy
        for pair, strategies in structure.pairs.items()
        for strategy in strategies
        if set.intersection(*(set(open_settings(scope, structure.joint.names([t]))) for t in pair))
    }


class _Trail:
    """What one strategy is worth at each point of an axis. Only summaries of the draws are kept."""

    def __init__(self, mover: Mover, prevalences: Sequence[float], wtps: Sequence[float]) -> None:
        self.mover, self.axis = mover, mover.axis
        self.structure, self.strategy = mover.structure, mover.strategy
        self.prevalences, self.wtps, self.visited = prevalences, wtps, 0
        self.fault = ""  # why the model could not be evaluated at some point
        points = len(self.axis.positions)
        self.benefit = np.full((2, points, len(prevalences) or 1, len(wtps)), np.nan)  # mean, error
        # At the model's own prevalence: the mean, then the gain over the comparator and its limits.
        self.own = np.full((4, points, len(wtps)), np.nan)
        self.accuracy = np.full((points, 2, 3), np.nan)  # each side's mean and limits
        # In each draw, the highest net benefit so far and the point that gave it.
        self.highest, self.winner = np.full((len(wtps), 1), -np.inf), np.zeros((1, 1), np.int16)

    @cached_property
    def may_have_kinks(self) -> bool:
        """A user's formula can have them, as can a table that takes the lesser of two chances."""
        structure, joint, test = self.structure, self.structure.joint, self.axis.test.name
        entry = joint.entry_of.get(test)
        return bool(
            not structure.is_linear(self.strategy)
            or set(structure.own_versions([f"{test}.{side}" for side in SIDES], [self.strategy]))
            - {f"{test}.{self.axis.kind}"}
            or self.mover.is_shifted
            or (entry and entry.measure == "share_of_max")
            or len(set(joint.read_with[test]).intersection(structure.tests_of(self.strategy))) > 1
        )

    def visit(self, moved: Scope, comparator: Array) -> None:
        at, self.visited, prices = self.visited, self.visited + 1, np.array(self.wtps)[:, None]
        response = Response(self.structure, self.strategy, moved)
        try:
            self.accuracy[at] = [[mean(x), *interval(x)] for x in self.mover.accuracy(moved)]
            own = response.own()
            summary = (
                response.summaries(self.prevalences) if self.prevalences else summarise(own)[None]
            )
        except InputError as error:
            self.fault = str(error)
            return
        priced = prices * summary[:, None, QALYS] - summary[:, None, COST]
        self.benefit[:, at] = priced[..., 0], error_of(priced)
        draws = prices * own[QALYS] - own[COST]
        gain = draws - (prices * comparator[QALYS] - comparator[COST])
        self.own[:, at] = mean(draws), mean(gain), *interval(gain)
        self.winner = np.where(draws > self.highest, np.int16(at), self.winner)
        self.highest = np.maximum(draws, self.highest)

    def curves(self) -> Iterator[pd.DataFrame]:
        ends = ("", "_lower", "_upper")
        for at, wtp in enumerate(self.wtps):
            wins = self.winner[at % len(self.winner)] == np.arange(self.visited)[:, None]
            yield pd.DataFrame(
                {
                    "wtp": wtp,
                    "strategy": self.strategy,
                    "test": self.axis.test.name,
                    "point": [self.axis.point(position) for position in self.axis.positions],
                    **{
                        side + end: self.accuracy[:, i, j]
                        for i, side in enumerate(SIDES)
                        for j, end in enumerate(ends)
                    },
                    "nmb": self.own[0, :, at],
                    **{
                        f"incremental_nmb{end}": self.own[1 + j, :, at]
                        for j, end in enumerate(ends)
                    },
                    "probability_best": wins.mean(axis=-1),
                    "probability_best_error": monte_carlo_error(wins),
                    "kind": self.axis.kind,
                    "family": self.structure.families[self.strategy],
                }
            )

    def best(self, scope: Scope) -> Iterator[tuple[object, ...]]:
        axis, positions = self.axis, self.axis.positions
        for column, wtp in enumerate(self.wtps):
            for row, prevalence in enumerate(self.prevalences or [np.nan]):
                expected, errors = self.benefit[:, :, row, column]
                if np.isnan(expected).all():
                    continue
                grid = np.column_stack([expected, self.accuracy[..., 0]])
                top = np.nanargmax(expected)
                position, values = float(positions[top]), grid[top]
                if is_smooth := not axis.test.is_counted:
                    position, values = peak(positions, grid)
                if is_smooth and self.may_have_kinks:  # which interpolation would smooth over
                    values = self._exactly(self.mover.move(scope, position), prevalence, wtp)
                    if not values[0] >= expected[top]:
                        position, values = float(positions[top]), grid[top]
                level = values[0] - self.structure.settings.acceptable_loss
                yield (
                    *(wtp, prevalence, self.strategy, axis.test.name, axis.point(position)),
                    *(values[1], values[2], values[0], errors[top]),
                    position in (positions[0], positions[-1]),
                    *map(axis.point, plateau(positions, expected, position, level, is_smooth)),
                    *(axis.kind, self.mover.is_shifted),
                )

    def _exactly(self, scope: Scope, prevalence: float, wtp: float) -> Array:
        try:
            response = Response(self.structure, self.strategy, scope)
            cost, qalys = mean(response.at(prevalence) if self.prevalences else response.own())
        except InputError:
            return np.full(3, np.nan)
        return np.array([wtp * qalys - cost, *map(mean, self.mover.accuracy(scope))])
