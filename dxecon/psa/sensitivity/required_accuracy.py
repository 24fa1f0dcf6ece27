"""How accurate a test must be for some strategy with it to be the best."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.moving import move
from dxecon.decision.pathways.versions import readings
from dxecon.decision.varying import each
from dxecon.display import money
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import COST, QALYS, costs_and_qalys
from dxecon.psa.sensitivity.prices import price_of, with_and_without
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import Number, Record, parse
from dxecon.spec.sections.tests import SIDES

GRID = np.linspace(0, 1, 101)
COARSE = GRID[::5]  # where each pair of values takes a PSA of its own


class _Price(Record):
    price: Number


@dataclass
class _Accuracies:
    """Expected cost and QALYs, as (2, strategy), with a test at any accuracy. NaN if impossible."""

    run: Evaluation
    priced: Scope
    names: tuple[str, str]  # of its sensitivity and specificity
    strategies: list[str]
    held: frozenset[str] = frozenset()  # those that are set whatever a `with` says
    faults: list[str] = field(default_factory=list)

    def scope(self, sensitivity: float, specificity: float) -> Scope:
        numbers = dict(zip(self.names, (sensitivity, specificity), strict=True))
        held = self.priced.at({name: numbers.pop(name) for name in self.held}, hold=True)
        return move(self.run.structure, held, numbers)

    def at(self, sensitivity: float, specificity: float) -> Array:
        try:
            scope = self.scope(sensitivity, specificity)
            return mean(costs_and_qalys(self.run.structure, scope, self.strategies))
        except InputError as error:
            self.faults.append(str(error))
            return np.full((2, len(self.strategies)), np.nan)

    def table(self, own: tuple[float, float]) -> tuple[Array, Array]:
        """A grid, and the results over it as (specificity, sensitivity, 2, strategy).

        Sensitivity acts on the diseased and specificity on the others, so their effects add up,
        and two lines give the whole table. A formula may mix them, so that is checked.
        """
        centre = self.at(*own)
        by_sensitivity = _along(lambda x: self.at(x, own[1]))
        by_specificity = _along(lambda x: self.at(own[0], x))
        table = by_specificity[:, None] + by_sensitivity - centre
        possible = np.argwhere(np.isfinite(table).all(axis=(-2, -1)))
        trials = possible[[0, len(possible) // 3, -1]] if len(possible) else possible
        if len(trials) and all(_agree(table[i, j], self.at(GRID[j], GRID[i])) for i, j in trials):
            return GRID, table
        return COARSE, np.array([[self.at(se, sp) for se in COARSE] for sp in COARSE])


def required_accuracy(run: Evaluation, name: str, price: float | None) -> Result:
    structure, place = run.structure, Place(Origin("required_accuracy"))
    test = structure.tests[place.choose(name, structure.tests, "test")]
    se, sp = map(test.accuracy.get, SIDES)
    users, others = with_and_without(structure, test)
    if not (isinstance(se, str) and isinstance(sp, str)) or clocks_read(run.scope.graph, [se, sp]):
        raise place.error(f"{name} needs one sensitivity and one specificity for this.")
    if not (users and others):
        raise place.error(f"this takes some strategies with {name}, and some without.")
    try:
        cost = price_of(structure, test)
    except InputError as error:
        raise place.error(f"{name} needs one price for this. {error}") from None
    means = run.at_means
    price = means[cost].item() if price is None else parse(_Price, {"price": price}, place).price
    own, priced = (means[se].item(), means[sp].item()), move(structure, run.scope, {cost: price})
    with_it, notes = _following(_Accuracies(run, priced, (se, sp), users), own, test.label)
    grid, table = with_it.table(own)
    possible = np.asarray(np.isfinite(table).all(axis=(-2, -1)))
    if not possible.any():
        raise place.error(f"the model allows {name} hardly any accuracy but its own.")
    for side, allowed in zip(SIDES, (possible.any(axis=0), possible.any(axis=1)), strict=True):
        if not allowed.all():
            gaps = _spans(grid, np.flatnonzero(~allowed))
            notes.append(f"A {side} of {gaps} is infeasible, so is left out.")
    moved = {se, sp, cost} - with_it.held
    if changed := [s for s in with_it.strategies if structure.own_versions(moved, [s])]:
        notes.append(f"In {listed(changed, most=4)}, a `with` applies on top of these values.")

    without = mean(costs_and_qalys(structure, run.scope, others))
    # A strategy without the test may read its values, as when another test is priced from it.
    if any(not structure.reads[other].isdisjoint([se, sp, cost]) for other in others):
        rivals = replace(with_it, strategies=others, faults=[])
        own_grid, followed = rivals.table(own)
        if own_grid is grid and np.isfinite(followed[possible]).all():
            without = followed
        elif not rivals.faults:  # one of the two tables is coarse
            grid, table, without = COARSE, *map(_coarse, (table, followed))
        else:
            notes.append(
                f"The strategies without {test.label} are held as modelled, as they cannot follow "
                f"every accuracy of it. {rivals.faults[0]}"
            )
    frames = []
    for wtp in run.wtp:
        rival = (wtp * without[..., QALYS, :] - without[..., COST, :]).max(axis=-1, keepdims=True)
        lead = wtp * table[..., QALYS, :] - table[..., COST, :] - rival
        rows = np.isfinite(lead).any(axis=(-2, -1))
        least = [_least(row, grid) for row in lead[rows]]
        frames.append(pd.DataFrame({"wtp": wtp, "specificity": grid[rows], "sensitivity": least}))
    found = pd.concat(frames, ignore_index=True).assign(test=name, price=price)
    modelled = pd.DataFrame([(test.label, *own)], columns=["label", *SIDES])
    title = (
        f"The least sensitivity at which {test.label} is cost-effective at "
        f"{money(price, run.currency)}, on expected net benefit"
    )
    return run.result("required_accuracy", title, found, notes, modelled=modelled)


def _following(
    every: _Accuracies, own: tuple[float, float], label: str
) -> tuple[_Accuracies, list[str]]:
    """Those strategies whose accuracy follows the test's, and a note on any that set their own."""
    structure, (se, sp) = every.run.structure, own

    def as_read(strategy: str, scope: Scope) -> list[Array]:
        return [
            inner[name]
            for _, test, inner in readings(structure, scope, [strategy])
            for side in test.accuracy.values()
            for name in each(side)
        ]

    base, nudged = every.scope(se, sp), every.scope(se * 0.999, sp * 0.999)
    following = [
        name
        for name in every.strategies
        if not structure.own_versions(every.names, [name])
        or not all(map(np.array_equal, as_read(name, base), as_read(name, nudged)))
    ]
    if not following:
        note = f"Every strategy sets its own accuracy for {label}, so here each is given the same."
        return replace(every, held=frozenset(every.names)), [note]
    if left_out := [name for name in every.strategies if name not in following]:
        note = f"This leaves out {listed(left_out, most=4)}, where a `with` sets its accuracy."
        return replace(every, strategies=following), [note]
    return every, []


def _along(at: Callable[[float], Array]) -> Array:
    """Results at each point of the grid. A few points serve if they lie on a straight line."""
    few = np.array([at(x) for x in GRID[::25]])
    line = few[0] + GRID[:, None, None] * (few[-1] - few[0])
    return line if _agree(line[::25], few) else np.array([at(x) for x in GRID])


def _agree(first: Array, second: Array) -> bool:
    size = np.abs(second).max(axis=-1, keepdims=True)
    return bool((np.abs(first - second) <= 1e-11 * size + 1e-14).all())


def _spans(grid: Array, chosen: NDArray[np.intp]) -> str:
    """The chosen points in words, as in `0.01 to 0.08 or 1`."""
    runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
    ends = (dict.fromkeys(f"{x:g}" for x in grid[run[[0, -1]]]) for run in runs)
    return listed(map(" to ".join, ends), "or")


def _coarse(table: Array) -> Array:
    return table[::5, ::5] if len(table) == len(GRID) else table


def _least(lead: Array, grid: Array) -> float:
    """The sensitivity at which any lead, as (sensitivity, strategy), first reaches 0; or NaN."""
    possible = np.isfinite(lead).all(axis=-1)
    lead, grid = lead[possible], grid[possible]
    ahead = (lead >= 0).any(axis=-1)
    if not ahead.any():
        return np.nan
    if (at := ahead.argmax()) == 0:
        return float(grid[0])
    low, high = lead[at - 1, lead[at] >= 0], lead[at, lead[at] >= 0]
    return float(grid[at - 1] + (low / (low - high)).min() * (grid[at] - grid[at - 1]))
