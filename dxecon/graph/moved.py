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
from dxecon.graph.named_values import Graph, Node, Shadow, Value, beneath, layers
from dxecon.graph.nodes import Computed
from dxecon.graph.scope import Fixed, Scope
from dxecon.graph.streams import Array

MOST_STEPS = 200
MOST_HALVINGS = 40


def moved(
    graph: Graph, targets: Mapping[str, Node], with_targets: Collection[str]
) -> dict[str, Value]:
    """Definitions that give these names their targets wherever no `with` acts behind them."""
    values = {name: Value(target, graph.place(name)) for name, target in targets.items()}
    moves = [
        _Move(n, target, graph.values[n]) for n, target in targets.items() if n in graph.values
    ]
    for move in moves:
        if not graph.behind(move.written.node.inputs).isdisjoint(with_targets):
            others = tuple(other for other in moves if other is not move)
            values[move.name] = Value(Moved(move, others), move.written.place)
    return values


@dataclass(frozen=True, eq=False)
class _Move:
    name: str
    target: Node
    written: Value

    def carried(self, scope: Scope, base: Scope) -> dict[str, Value]:
        """The input that carries it, with the `with` of `scope` on top. Empty if none can."""
        number, node, changed = self.target.evaluate(scope), self.written.node, scope.before_withs
        replaced: dict[str, Value] = {}
        if isinstance(node, Shadow):  # as `--set prevalence=prevalence*2` makes it
            replaced, node = {self.name: node.outer}, node.node
            scope, base = scope.redefine(replaced), base.redefine(replaced)
        if not isinstance(node, Computed):
            return {}
        for carrier in _carriers(node.formula, scope.graph, base.graph, changed):
            solved = _solve(_as_function(node.formula, carrier, base), number, base[carrier])
            if solved is not None:
                new = moved(base.graph, {carrier: Fixed(solved)}, changed)[carrier]
                old, on_top = base.graph.values[carrier], scope.graph.values[carrier]
                return replaced | {carrier: beneath(on_top, new, instead_of=old)}
        return {}


@dataclass(frozen=True, eq=False)
class Moved:
    own: _Move
    others: tuple[_Move, ...]  # made at the same time, whose carriers the `with` may read

    @property
    def inputs(self) -> frozenset[str]:
        return self.own.written.node.inputs | self.own.target.inputs

    def evaluate(self, scope: Scope) -> Array:
        own, node = self.own, self.own.written.node
        base = scope.redefine(scope.before_withs)
        behind = base.graph.behind(node.inputs)
        if behind.isdisjoint(scope.before_withs):
            return own.target.evaluate(scope)
        if not (carried := own.carried(scope, base)):
            through = listed(sorted(behind.intersection(scope.before_withs)))
            raise InputError(
                f"{own.name} cannot be set to {own.target.evaluate(scope).mean():.4g}, as a `with` "
                f"changes it by way of {through}, and no value of what it rests on gives that. "
                f"Vary {through} instead."
            )
        for other in self.others:
            if behind.isdisjoint(theirs := other.carried(scope, base)) and other.name not in theirs:
                carried |= theirs
        formula = node.node if isinstance(node, Shadow) else node
        return formula.evaluate(scope.redefine(carried))


def _carriers(formula: Formula, under: Graph, base: Graph, changed: Collection[str]) -> list[str]:
    """Its inputs in the order written, but those that the `with` hides the least come first."""

    def how_hidden(name: str) -> int:
        if base.behind([name]).isdisjoint(changed):
            return 0
        return 1 if any(base.values[name] is layer for layer in layers(under.values[name])) else 2

    # One that another rests on would move that too.
    free = (name for name in formula.in_order if name not in base.behind(formula.names - {name}))
    return sorted((name for name in free if not name.endswith(CALL)), key=how_hidden)


def _as_function(formula: Formula, carrier: str, scope: Scope) -> Callable[[Array], Array]:
    others = {name: scope[name] for name in formula.names - {carrier}}
    return lambda x: formula.evaluate((others | {carrier: x}).__getitem__)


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
