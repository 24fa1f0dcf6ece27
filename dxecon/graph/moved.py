"""A base value that an analysis has set, while each `with` behind it still applies on top.

With `prevalence: risk`, a strategy may say `with: {risk: risk / 2}`. To set prevalence outright
would cut it off from `risk`, and lose that strategy's effect. So the number is carried by an input
of the formula: the `risk` that gives this prevalence is found, and the `with` halves it. Nothing
else that reads `risk` sees the change.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.formulas.formula import CALL, Formula
from dxecon.graph.definitions import Computed, Fixed
from dxecon.graph.expressions.nodes import DRAW, Expression, Kind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Definition, Graph, Shadow, Value, beneath, layers
from dxecon.graph.population_average import SETTING
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

MOST_STEPS = 200
MOST_HALVINGS = 40


def moved(
    graph: Graph, targets: Mapping[str, Definition], with_targets: Collection[str]
) -> dict[str, Value]:
    """Definitions that give these names their targets wherever no `with` acts behind them."""
    values = {name: Value(target, graph.place(name)) for name, target in targets.items()}
    moves = [
        _Move(n, target, graph.values[n]) for n, target in targets.items() if n in graph.values
    ]
    for move in moves:
        if not graph.behind(move.written.definition.inputs).isdisjoint(with_targets):
            others = tuple(other for other in moves if other is not move)
            values[move.name] = Value(Moved(move, others), move.written.place)
    return values


@dataclass(frozen=True, eq=False)
class _Move:
    name: str
    target: Definition
    written: Value

    def carried(self, scope: Scope, base: Scope) -> dict[str, Value]:
        """The input that carries it, with the `with` of `scope` on top. Empty if none can."""
        target, changed = self.target.expression(scope), scope.before_withs
        written = self.written.definition
        through = listed(sorted(base.graph.behind(written.inputs).intersection(changed)))
        replaced: dict[str, Value] = {}
        if isinstance(written, Shadow):  # as `--set prevalence=prevalence*2` makes it
            replaced, written = {self.name: written.outer}, written.definition
            scope, base = scope.redefine(replaced), base.redefine(replaced)
        if not isinstance(written, Computed):
            return {}
        inputs = [base.expression(name) for name in written.formula.in_order]
        for carrier in _carriers(written.formula, scope.graph, base.graph, changed):
            solver = _Solved(self.name, through, written.formula, carrier)
            if solver.may_succeed(scope.rows, solved := solver.of(target, *inputs)):
                new = moved(base.graph, {carrier: Fixed(solved)}, changed)[carrier]
                old, on_top = base.graph.values[carrier], scope.graph.values[carrier]
                return replaced | {carrier: beneath(on_top, new, instead_of=old)}
        return {}


class _UnsolvedError(InputError):
    """No value of an input gives its formula the target."""


def _unsolved(name: str, target: Array, through: str) -> InputError:
    return _UnsolvedError(
        f"{name} cannot be set to {target.mean():.4g}, as a `with` changes it by way of {through}, "
        f"and no value of what it rests on gives that. Vary {through} instead."
    )


@dataclass(frozen=True)
class _Solved(Kind):
    """The carrier at which a formula meets a target. Its arguments are that, and the formula's."""

    name: str
    through: str
    written: Formula
    carrier: str

    def compute(self, rows: Rows, *args: Expression) -> Array:
        target, *values = (rows[arg] for arg in args)
        inputs = dict(zip(self.written.in_order, values, strict=True))

        def function(x: Array) -> Array:
            return self.written.evaluate((inputs | {self.carrier: x}).__getitem__)

        if (solved := _solve(function, target, inputs[self.carrier])) is None:
            raise _unsolved(self.name, target, self.through)
        return solved

    def may_succeed(self, rows: Rows, node: Expression) -> bool:
        """What changes with a cohort's clocks cannot be tried until they run."""
        if node.axes <= {DRAW} or SETTING in node.axes:
            try:
                rows[node]
            except _UnsolvedError:
                return False
        return True


@dataclass(frozen=True, eq=False)
class Moved:
    own: _Move
    others: tuple[_Move, ...]  # made at the same time, whose carriers the `with` may read

    @property
    def inputs(self) -> frozenset[str]:
        return self.own.written.definition.inputs | self.own.target.inputs

    def expression(self, scope: Scope) -> Expression:
        own, written = self.own, self.own.written.definition
        base = scope.redefine(scope.before_withs)
        behind = base.graph.behind(written.inputs)
        if behind.isdisjoint(scope.before_withs):
            return own.target.expression(scope)
        if not (carried := own.carried(scope, base)):
            through = listed(sorted(behind.intersection(scope.before_withs)))
            raise _unsolved(own.name, scope.rows[own.target.expression(scope)], through)
        for other in self.others:
            if behind.isdisjoint(theirs := other.carried(scope, base)) and other.name not in theirs:
                carried |= theirs
        formula = written.definition if isinstance(written, Shadow) else written
        return formula.expression(scope.redefine(carried))


def _carriers(formula: Formula, under: Graph, base: Graph, changed: Collection[str]) -> list[str]:
    """Its inputs in the order written, but those that the `with` hides the least come first."""

    def how_hidden(name: str) -> int:
        if base.behind([name]).isdisjoint(changed):
            return 0
        return 1 if any(base.values[name] is layer for layer in layers(under.values[name])) else 2

    # One that another rests on would move that too.
    free = (name for name in formula.in_order if name not in base.behind(formula.names - {name}))
    return sorted((name for name in free if not name.endswith(CALL)), key=how_hidden)


def _solve(function: Callable[[Array], Array], target: Array, start: Array) -> Array | None:
    """Where the function meets the target in each row, by Newton's method with halved steps."""
    x, gap = start, function(start) - target
    tolerance = 1e-13 * (np.abs(target) + np.abs(gap))
    for _ in range(MOST_STEPS):
        unmet = ~(np.abs(gap) <= tolerance)
        if not unmet.any():
            return x
        width = 1e-6 * np.where(x == 0, 1, np.abs(x))
        with np.errstate(all="ignore"):
            step = np.where(unmet, -gap * width / (function(x + width) - target - gap), 0)
        for _ in range(MOST_HALVINGS):
            worse = unmet & ~(np.abs(function(x + step) - target) < np.abs(gap))
            if not worse.any():
                break
            step = np.where(worse, step / 2, step)
        else:
            return None
        x = x + step
        gap = function(x) - target
    return None
