"""Each strategy's mean results as some base values move, with what is known kept."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from dxecon.decision.moving import move
from dxecon.errors import InputError, listed
from dxecon.graph.definitions import Drawn
from dxecon.graph.evidence import Accuracy
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.calibration import held_fixed
from dxecon.psa.results.net_benefit import is_best, mean

ROWS_AT_ONCE, RECENT = 256, 3
Point = tuple[float, ...]


@dataclass
class ResponseSurface:
    """Mean cost and QALYs, as (2, strategy), at any point. They are NaN where the model fails."""

    run: Evaluation
    names: tuple[str, ...]
    probabilistic: bool
    others: tuple[str, ...] = ()  # shares that keep their ratios, and fill what the first leaves
    known: dict[Point, Array] = field(default_factory=dict)
    faults: dict[Point, InputError] = field(default_factory=dict)
    # A root is one of the last points tried, and all strategies are then wanted there.
    _recent: dict[bytes, Scope] = field(default_factory=dict, init=False)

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

    def among_best(self, count: int) -> "ResponseSurface":
        """Of the strategies that are among the best `count` at a known point and headline `wtp`."""
        order = (
            np.argsort(cost - wtp * qalys, kind="stable")
            for cost, qalys in self.known.values()
            for wtp in self.run.wtp
        )
        run = self.run.among(self.run.strategies[at] for own in order for at in own[:count])
        rows = self.run.positions(run.strategies)
        return replace(self, run=run, known={at: own[:, rows] for at, own in self.known.items()})

    def _results(self, values: Sequence[ArrayLike] | Array, strategies: Sequence[str]) -> Array:
        if (key := np.asarray(values, float).tobytes()) not in self._recent:
            self._recent = dict(list(self._recent.items())[1 - RECENT :])
            self._recent[key] = self._scope_at(values)
        return self.run.results_in(self._recent[key], strategies)

    def _scope_at(self, values: Sequence[ArrayLike] | Array) -> Scope:
        scope = self.run.scope if self.probabilistic else self.run.at_means
        numbers: dict[str, ArrayLike] = dict(zip(self.names, values, strict=True))
        left = sum(scope[other] for other in self.others)
        for name in self.others:
            numbers[name] = (1 - np.asarray(values[0])) * scope[name] / left
        scope = move(self.run.structure, scope, numbers)
        # No other point has these cohorts, so they need not be kept with the run's own.
        return replace(scope, rows=replace(scope.rows, kept=dict(scope.rows.kept)))


def cautions(run: Evaluation, names: Sequence[str]) -> list[str]:
    """Notes on the values whose moving does nothing, or parts them from others."""
    structure, graph = run.structure, run.structure.graph
    notes, joint = [], []
    for name in names:
        if structure.used.isdisjoint([name, *graph.implied.get(name, ())]):
            notes.append(f"No strategy uses {name}, so it changes nothing.")
        elif structure.is_overruled(name):
            label = structure.labels[name]
            notes.append(f"Each strategy sets its own {label}, so moving it changes nothing.")
        elif value := graph.values.get(name):
            nodes = [
                value.definition,
                *(graph.values[other].definition for other in value.definition.inputs),
            ]
            is_column = value.random and not isinstance(value.definition, Drawn)
            if is_column or any(isinstance(node, Accuracy) for node in nodes):
                joint.append(structure.labels[name])
    if joint:
        verb = "is" if len(joint) == 1 else "are each"
        notes.append(
            f"{listed(joint, most=6)} {verb} uncertain jointly with others, which stay where "
            "they are."
        )
    return notes + held_fixed(structure, names)


def means_mislead(run: Evaluation, wtps: Sequence[float]) -> list[str]:
    """A note for each `wtp` at which the inputs' means favour another strategy than the PSA."""
    at_means, expected = mean(run.results_at_means), (mean(run.cost), mean(run.qalys))
    notes = []
    for wtp in wtps:
        first, second = (is_best(cost=c, qalys=q, wtp=wtp) for c, q in (at_means, expected))
        if not (first & second).any():
            notes.append(
                f"{run.effect.opening(wtp, run.currency)}, the inputs' means favour "
                f"{run.strategies[first.argmax()]}, but {run.strategies[second.argmax()]} has the "
                "highest expected net benefit. The choice rests on the latter, as the switching "
                "values do."
            )
    return notes
