"""The prevalence sweep, and the prevalences at which the best strategy changes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.decision.moving import move
from dxecon.decision.pathways.many_ledgers import in_order
from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.calibration import held_fixed
from dxecon.psa.results.net_benefit import Acceptability, Alternatives, mean, net_benefit
from dxecon.psa.results.result import Result
from dxecon.psa.results.straight_line import StraightLine
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.sensitivity.change_points import Means, SomeMeans, changes_of_best
from dxecon.psa.sensitivity.long_tables import in_blocks_of
from dxecon.psa.simulation import computed_once
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import parse_as
from dxecon.spec.sections.grids import PrevalenceGrid

logger = logging.getLogger(__name__)

_TOPS = np.array([top * 10.0**power for power in range(-9, 0) for top in (1, 2, 2.5, 5)] + [1])
SCAN_POINTS = 41


def own_prevalence(structure: Structure, scope: Scope) -> float:
    people = structure.people
    if not people.has_prevalence:
        cause = "every state counts" if people.diseased else "no state counts"
        raise InputError(
            f"There is no prevalence to vary, as {cause} as having the condition. To get one, "
            "list some of the states under `settings: {diseased: [...]}`."
        )
    return float(mean(scope[PREVALENCE]))


def prevalence_grid(run: Evaluation, given: object = None) -> list[float]:
    """Those given, the model's grid, or fifty round steps up to about three times its own."""
    own = own_prevalence(run.structure, run.scope)
    if given is not None:
        return parse_as(PrevalenceGrid, given, Place(Origin("prevalence")))
    if stated := run.structure.settings.prevalence_grid:
        return stated
    top = _TOPS[np.searchsorted(_TOPS, min(1, 3 * own or 0.5))]
    steps = {float(f"{point:.12g}") for point in np.linspace(0, top, 51)[1:]}
    return sorted(steps - {1} if own < 0.98 else steps)


@computed_once
def default_prevalence_sweep(run: Evaluation) -> Result:
    return prevalence_sweep(run, None)


def prevalence_sweep(run: Evaluation, prevalences: Sequence[float] | None) -> Result:
    grid = prevalence_grid(run, prevalences)
    logger.info("Sweeping prevalence")
    swept = run if prevalences is not None or is_linear(run) else run.contenders
    table, crossovers, notes = _sweep(swept, grid)
    notes += held_fixed(run.structure, [PREVALENCE])
    if swept is not run:
        notes += run.among_contenders("Only {} were swept. Another may be best at some values.")
    shown = tuple(table.columns[:5])
    result = run.result(
        "prevalence", "Prevalence sweep", table, notes, shown, crossovers=crossovers
    )
    own = own_prevalence(run.structure, run.scope)
    return replace(result, context=replace(swept.context, own_prevalence=own))


def is_linear(run: Evaluation) -> bool:
    """Whether every strategy's net benefit is sure to be a straight line in prevalence."""
    return all(map(run.structure.is_linear, run.strategies))


class _Point(NamedTuple):
    """The strategies at one prevalence. The lists are by headline `wtp`."""

    prevalence: float
    means: Array  # cost and QALYs, as (2, strategy)
    acceptability: Sequence[Acceptability]
    errors: Sequence[Array]  # of net benefit


def _sweep(run: Evaluation, grid: Sequence[float]) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The sweep's table, its crossovers, and notes on any prevalence that had to be left out."""
    results = _Results(run)
    if is_linear(run):
        line = StraightLine(*(Alternatives(*end) for end in results.ends))
        compared = zip(*(line.acceptability(grid, wtp) for wtp in run.wtp), strict=True)
        errors = zip(*(line.errors(grid, wtp) for wtp in run.wtp), strict=True)
        points = list(map(_Point, grid, map(line.means, grid), compared, errors))
        return _table(run, points), _crossovers(run, line.means, [0.0, 1.0]), []
    points, failures = [], {}
    for prevalence in grid:
        try:
            cost, qalys = results.at(prevalence, run.strategies)
        except InputError as error:
            failures[prevalence] = error
        else:
            points.append(_point(run, prevalence, Alternatives(cost, qalys)))
    if not points:
        raise next(iter(failures.values()))
    notes = []
    if failures:
        notes.append(
            f"The model cannot be evaluated at a prevalence of "
            f"{listed(f'{p:g}' for p in failures)}, so the sweep leaves that out. "
            f"{next(iter(failures.values()))}"
        )
    scan = sorted({*grid, *np.linspace(0, 1, SCAN_POINTS).tolist()})
    known = {point.prevalence: point.means for point in points}

    def means(prevalence: float) -> Array:
        if prevalence not in known:
            known[prevalence] = results.means(prevalence, list(range(len(run.strategies))))
        return known[prevalence]

    return _table(run, points), _crossovers(run, means, scan, results.means), notes


class _Results:
    """Each strategy's cost and QALYs at any prevalence. Where they are linear, two ends serve."""

    def __init__(self, run: Evaluation) -> None:
        self.run, structure = run, run.structure
        straight = list(filter(structure.is_linear, run.strategies))
        self.straight = {name: at for at, name in enumerate(straight)}
        self.ends = [
            costs_and_qalys(structure, run.scope.at({PREVALENCE: end}), straight) for end in (0, 1)
        ]

    def at(self, prevalence: float, strategies: Sequence[str]) -> Array:
        """As (2, strategy, row)."""
        structure = self.run.structure
        scope = move(structure, self.run.scope, {PREVALENCE: prevalence})
        bent = [name for name in strategies if name not in self.straight]
        straight = [name for name in strategies if name in self.straight]
        start, stop = (end[:, [self.straight[name] for name in straight]] for end in self.ends)
        parts = [
            (bent, costs_and_qalys(structure, scope, bent)),
            (straight, (1 - prevalence) * start + prevalence * stop),
        ]
        return in_order(strategies, parts, scope)

    def means(self, prevalence: float, positions: list[int]) -> Array:
        """As (2, strategy), with NaN where the model cannot be evaluated."""
        try:
            return mean(self.at(prevalence, [self.run.strategies[at] for at in positions]))
        except InputError:
            return np.full((2, len(positions)), np.nan)


def _point(run: Evaluation, prevalence: float, field: Alternatives) -> _Point:
    benefits = (net_benefit(cost=field.cost, qalys=field.qalys, wtp=wtp) for wtp in run.wtp)
    means, errors = np.array([field.mean_cost, field.mean_qalys]), map(monte_carlo_error, benefits)
    return _Point(prevalence, means, list(map(field.at, run.wtp)), list(errors))


def _table(run: Evaluation, points: Sequence[_Point]) -> pd.DataFrame:
    blocks = [
        {
            "prevalence": prevalence,
            "wtp": wtp,
            "strategy": run.strategies,
            "nmb": wtp * qalys - cost,
            "probability_best": acceptability.probability,
            "on_frontier": acceptability.on_frontier,
            "cost": cost,
            "qalys": qalys,
            "nmb_error": error,
            "probability_best_error": acceptability.probability_error,
        }
        for prevalence, (cost, qalys), compared, errors in points
        for wtp, acceptability, error in zip(run.wtp, compared, errors, strict=True)
    ]
    return in_blocks_of(len(run.strategies), blocks)


def _crossovers(
    run: Evaluation, means: Means, scan: Sequence[float], some: SomeMeans | None = None
) -> pd.DataFrame:
    rows = [
        (wtp, prevalence, run.strategies[below], run.strategies[above])
        for wtp in run.wtp
        for prevalence, below, above in changes_of_best(means, scan, wtp, some)
    ]
    return pd.DataFrame(rows, columns=["wtp", "prevalence", "below", "above"])
