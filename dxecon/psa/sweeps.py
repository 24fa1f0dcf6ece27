"""Any value, or any two, over a grid; and the values at which the best strategy changes."""

import itertools
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dxecon.decision.analyses import Sweep
from dxecon.errors import InputError, listed, plural
from dxecon.psa.benefit import Contestants, is_best, mean
from dxecon.psa.changes import changes_of_best, first_change
from dxecon.psa.groups import uncertain_inputs
from dxecon.psa.results import Result
from dxecon.psa.rows import results
from dxecon.values.evidence import Accuracy
from dxecon.values.nodes import Drawn
from dxecon.values.places import Origin, Place
from dxecon.values.streams import Array

if TYPE_CHECKING:
    from dxecon.psa.run import Run

logger = logging.getLogger(__name__)

ROWS_AT_ONCE = 256
SCAN_POINTS = 41
REACH = 10  # how many times its own size a value without limits is moved
Point = tuple[float, ...]


@dataclass
class _Surface:
    """Mean cost and QALYs, as (2, strategy), at any point. They are NaN where the model fails."""

    run: "Run"
    names: tuple[str, ...]
    probabilistic: bool
    known: dict[Point, Array] = field(default_factory=dict)
    faults: dict[Point, InputError] = field(default_factory=dict)

    def draws(self, point: Point) -> Array | None:
        """As (2, strategy, row), on the run's draws if the surface is probabilistic."""
        try:
            found = self._results(point, self.run.strategies)
        except InputError as error:
            self.faults[point] = error.with_traceback(None)  # which would keep its arrays alive
            self.known[point] = np.full((2, len(self.run.strategies)), np.nan)
            return None
        self.known[point] = mean(found)
        return found

    def fill(self, points: Sequence[Point]) -> None:
        """At the means, many points go through as the rows of one table, halved if one fails."""
        if len(points) == 1:
            self.draws(points[0])
            return
        if len(points) <= ROWS_AT_ONCE:
            with suppress(InputError):
                found = self._results(np.array(points).T, self.run.strategies)
                found = np.broadcast_to(found, (*found.shape[:-1], len(points)))
                self.known |= dict(zip(points, np.moveaxis(found, -1, 0), strict=True))
                return
        self.fill(points[: len(points) // 2])
        self.fill(points[len(points) // 2 :])

    def means(self, *point: float) -> Array:
        if point not in self.known:
            self.draws(point)
        return self.known[point]

    def some(self, value: float, strategies: list[int]) -> Array:
        """The means of a few strategies, without evaluating the others."""
        if (value,) in self.known:
            return self.known[value,][:, strategies]
        try:
            return mean(self._results([value], [self.run.strategies[at] for at in strategies]))
        except InputError:
            return np.full((2, len(strategies)), np.nan)

    def _results(self, values: Sequence[ArrayLike] | Array, strategies: Sequence[str]) -> Array:
        scope = self.run._scope if self.probabilistic else self.run._at_means
        scope = scope.at(dict(zip(self.names, values, strict=True)))
        return results(self.run._structure, scope, strategies)


def sweep(run: "Run", asked: Sweep, title: str = "") -> Result:
    names, strategies = tuple(asked.grids), list(run.strategies)
    logger.info("Sweeping %s", listed(names))
    surface = _Surface(run, names, asked.probabilistic)
    points, rows = list(itertools.product(*asked.grids.values())), []
    if not asked.probabilistic:
        surface.fill(points)
    for point in points:
        draws = surface.draws(point) if asked.probabilistic else None
        if point in surface.faults:
            continue
        cost, qalys = surface.known[point]
        contestants = None if draws is None else Contestants(*draws)
        for wtp in run.wtp:
            row = {
                **dict(zip(("value", "second_value"), point, strict=False)),
                **{"wtp": wtp, "strategy": strategies, "cost": cost, "qalys": qalys},
                "nmb": wtp * qalys - cost,
                "on_frontier": is_best(cost=cost, qalys=qalys, wtp=wtp),
            }
            if contestants:
                contest = contestants.at(wtp)
                row["probability_best"] = contest.probability
                row["probability_best_error"] = contest.probability_error
            rows.append(row)
    faults = list(surface.faults.values())
    if not rows:
        raise faults[-1]
    columns = {
        key: np.concatenate([np.broadcast_to(row[key], len(strategies)) for row in rows])
        for key in rows[0]
    }
    table = pd.DataFrame(dict(zip(("input", "second_input"), names, strict=False)) | columns)
    notes = _cautions(run, names)
    if faults:
        notes.append(f"The model cannot take {plural(len(faults), 'point')}. {faults[-1]}")
    grid = asked.grids[names[0]]
    changes = [
        (wtp, value, strategies[below], strategies[above])
        for wtp in (run.wtp if len(names) == 1 else ())
        for value, below, above in changes_of_best(surface.means, grid, wtp, surface.some)
    ]
    how = "on the same draws" if asked.probabilistic else "with the other inputs at their means"
    return run._result(
        "sweep",
        f"{title or listed(names)}, {how}",
        table,
        notes,
        changes=pd.DataFrame(changes, columns=["wtp", "value", "below", "above"]),
    )


def _cautions(run: "Run", names: Sequence[str]) -> list[str]:
    structure, notes = run._structure, []
    for name in names:
        graph = structure.graph
        if structure.used.isdisjoint([name, *graph.implied.get(name, ())]):
            notes.append(f"No strategy uses {name}, so it changes nothing.")
        elif name in graph.values:
            value = graph.values[name]
            nodes = [value.node, *(graph.values[other].node for other in value.node.inputs)]
            joint = value.random and not isinstance(value.node, Drawn)
            if joint or any(isinstance(node, Accuracy) for node in nodes):
                notes.append(f"{name} is uncertain jointly with others, which stay where they are.")
    return notes


def switching_values(run: "Run", asked: Sequence[str] | None, wtp: float | None) -> Result:
    structure, price, rows = run._structure, run._price(wtp), []
    if asked is None:
        groups = uncertain_inputs(structure).items()
        names = [own[0] for group, own in groups if len(own) == 1 or own[0] == group]
        names = [n for n in names if isinstance(structure.graph.values[n].node, Drawn)]
    else:
        names = [structure.graph.resolve(name, Place(Origin("switching_values"))) for name in asked]
    logger.info("Looking for switching values")
    for name in names:
        try:
            own = run._at_means[name].item()
        except (InputError, KeyError):
            if asked is None:
                continue
            raise InputError(f"{name} has no single value to start from. Sweep it.") from None
        surface = _Surface(run, (name,), probabilistic=False)
        scan = sorted({own, *_scan(run, name, own)})
        surface.fill([(value,) for value in scan])
        tried = [value for value in scan if (value,) not in surface.faults]
        nearest: list[float | str] = []
        for outwards in (scan[scan.index(own) :: -1], scan[scan.index(own) :]):
            change = first_change(surface.means, outwards, price, surface.some)
            nearest += [change.point, run.strategies[change.after]] if change else [np.nan, ""]
        rows.append(
            (price, name, structure.graph.values[name].label, own, *nearest, tried[0], tried[-1])
        )
    columns = ["wtp", "input", "label", "value", "switch_below", "best_below", "switch_above"]
    table = pd.DataFrame(rows, columns=[*columns, "best_above", "tried_from", "tried_to"])
    title = "The nearest values at which the best strategy changes, with the others at their means"
    return run._result("", title, table, _cautions(run, names), tuple(table.columns[1:]))


def _scan(run: "Run", name: str, own: float) -> list[float]:
    """Even steps as far as the value can go, or as is worth looking."""
    graph, size = run._structure.graph, abs(own) or 1.0
    low, high = (0, np.inf) if own > 0 else (-np.inf, np.inf)
    if isinstance(node := graph.values[name].node, Drawn):
        distribution = node.recipe.bind(run._at_means.__getitem__)
        if distribution.family not in ("uniform", "triangular"):  # their limits are only beliefs
            low, high = distribution.support
        size = max(abs(own), float(np.ptp(distribution.quantile([0.16, 0.84]))))
    if limits := graph.ranges.get(name):
        low, high = limits.low, limits.high
    points = np.linspace(
        low if np.isfinite(low) else own - REACH * size,
        high if np.isfinite(high) else own + REACH * size,
        SCAN_POINTS,
    )
    return (points.round().clip(1) if name.endswith(".cycles") else points).tolist()
