"""The prevalence sweep, and the prevalences at which the best strategy changes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.calibration import held_fixed
from dxecon.psa.results.net_benefit import Alternatives, mean, net_benefit
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import Response, costs_and_qalys
from dxecon.psa.sensitivity.change_points import changes_of_best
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


def _sweep(run: Evaluation, grid: Sequence[float]) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The sweep's table, its crossovers, and notes on any prevalence that had to be left out."""
    names, responses, frames, failures = list(run.strategies), _Responses(run), [], {}
    for prevalence in grid:
        try:
            cost, qalys = responses.results(prevalence)
        except InputError as error:
            failures[prevalence] = error
            continue
        alternatives = Alternatives(cost, qalys)
        for wtp in run.wtp:
            acceptability = alternatives.at(wtp)
            columns = {
                "prevalence": prevalence,
                "wtp": wtp,
                "strategy": names,
                "nmb": wtp * alternatives.mean_qalys - alternatives.mean_cost,
                "probability_best": acceptability.probability,
                "on_frontier": acceptability.on_frontier,
                "cost": alternatives.mean_cost,
                "qalys": alternatives.mean_qalys,
                "nmb_error": monte_carlo_error(net_benefit(cost=cost, qalys=qalys, wtp=wtp)),
                "probability_best_error": acceptability.probability_error,
            }
            frames.append(pd.DataFrame(columns))
    if not frames:
        raise next(iter(failures.values()))
    notes = []
    if failures:
        notes.append(
            f"The model cannot be evaluated at a prevalence of "
            f"{listed(f'{p:g}' for p in failures)}, so the sweep leaves that out. "
            f"{next(iter(failures.values()))}"
        )
    return pd.concat(frames, ignore_index=True), _crossovers(responses, grid), notes


class _Responses:
    """How every strategy responds to prevalence. If all are linear, two ends serve throughout."""

    def __init__(self, run: Evaluation) -> None:
        self.run, self.is_linear = run, is_linear(run)
        self.each = [Response(run.structure, name, run.scope) for name in run.strategies]

    def results(self, prevalence: float) -> Array:
        """Cost and QALYs as (2, strategy, row)."""
        if self.is_linear:
            return (1 - prevalence) * self._ends[0] + prevalence * self._ends[1]
        return np.stack([response.at(prevalence) for response in self.each], axis=1)

    def means(self, prevalence: float) -> Array:
        """As (2, strategy), with NaN where the model cannot be evaluated."""
        if self.is_linear:
            return (1 - prevalence) * self._mean_ends[0] + prevalence * self._mean_ends[1]
        return np.array([own.summaries([prevalence])[0, :, 0] for own in self.each]).T

    @cached_property
    def _ends(self) -> list[Array]:
        structure, scope = self.run.structure, self.run.scope
        if structure.programmes:  # this way follows schedules together
            return [costs_and_qalys(structure, scope.at({PREVALENCE: end})) for end in (0, 1)]
        return [np.stack([own.at(end) for own in self.each], axis=1) for end in (0, 1)]

    @cached_property
    def _mean_ends(self) -> list[Array]:
        return list(map(mean, self._ends))


def _crossovers(responses: _Responses, grid: Sequence[float]) -> pd.DataFrame:
    means, run, scan = cache(responses.means), responses.run, [0.0, 1.0]
    if not responses.is_linear:
        scan = sorted({*grid, *np.linspace(0, 1, SCAN_POINTS).tolist()})
    rows = [
        (wtp, prevalence, run.strategies[below], run.strategies[above])
        for wtp in run.wtp
        for prevalence, below, above in changes_of_best(means, scan, wtp)
    ]
    return pd.DataFrame(rows, columns=["wtp", "prevalence", "below", "above"])
