"""A base value that an analysis has set, while each `with` behind it still applies on top.

With `prevalence: risk`, a strategy may say `with: {risk: risk / 2}`. To set prevalence outright
would cut it off from `risk`, and lose that strategy's effect. So the number is carried by an input
of the formula: the `risk` that gives this prevalence is found, and the `with` halves it. Nothing
else that reads `risk` sees the change.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.values.formulas import CALL, Formula
from dxecon.values.graph import Graph, Node, Shadow, Value, beneath, layers
from dxecon.values.nodes import Computed
from dxecon.values.scope import Fixed, Scope
from dxecon.values.streams import Array

MOST_STEPS = 200
MOST_HALVINGS = 40


def moved(graph: Graph, name: str, target: Node, with_targets: Collection[str]) -> Value:
    """The definition that gives `name` the value of `target` wherever no `with` acts behind it."""
    written = graph.values.get(name)
    if written is None or graph.behind(written.node.inputs).isdisjoint(with_targets):
        return Value(target, graph.place(name))
    return Value(Moved(name, target, written), written.place)


@dataclass(frozen=True, eq=False)
class Moved:
    name: str
    target: Node
    written: Value

    @property
    def inputs(self) -> frozenset[str]:
        return self.written.node.inputs | self.target.inputs

    def evaluate(self, scope: Scope) -> Array:
        number, node = self.target.evaluate(scope), self.written.node
        base = scope.redefine(scope.before_withs)
        changed = base.graph.behind(node.inputs).intersection(scope.before_withs)
        if not changed:
            return number
        if isinstance(node, Shadow):
            scope, base = (each.redefine({self.name: node.outer}) for each in (scope, base))
            node = node.node
        if isinstance(node, Computed):
            for carrier in _carriers(node.formula, scope.graph, base.graph, changed):
                solved = _solve(_as_function(node.formula, carrier, base), number, base[carrier])
                if solved is not None:
                    old = base.graph.values[carrier]
                    new = moved(base.graph, carrier, Fixed(solved), changed)
                    on_top = beneath(scope.graph.values[carrier], new, instead_of=old)
                    carried = scope.redefine({carrier: on_top})[carrier]
                    return _as_function(node.formula, carrier, scope)(carried)
        through = listed(sorted(changed))
        raise InputError(
            f"{self.name} cannot be set to {number.mean():.4g}, as a `with` changes it by way of "
            f"{through}, and no value of what it rests on gives that. Vary {through} instead."
        )


def _carriers(formula: Formula, under: Graph, base: Graph, changed: set[str]) -> list[str]:
    """Its inputs in the order written, but those that the `with` hides the least come first."""

    def how_hidden(name: str) -> int:
        if base.behind([name]).isdisjoint(changed):
            return 0
        return 1 if any(base.values[name] is layer for layer in layers(under.values[name])) else 2

    return sorted((name for name in formula.in_order if not name.endswith(CALL)), key=how_hidden)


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
