"""Costs and QALYs as nodes, by measure and category, and the values that are made of them."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dxecon.graph.declare import categories
from dxecon.graph.definitions import Computed
from dxecon.graph.expressions.nodes import Expression, Operand, add_up, apply, as_expression
from dxecon.graph.scope import Scope

Key: TypeAlias = tuple[str, str]  # a measure, and a category of cost
Amounts: TypeAlias = Mapping[Key, Expression]
QALYS: Key = ("qalys", "")
ZERO, ONE = as_expression(0), as_expression(1)
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Made:
    """The definition of a value whose node a function makes."""

    make: Callable[[Scope], Expression]
    inputs: frozenset[str]

    def expression(self, scope: Scope) -> Expression:
        return self.make(scope)


def amounts_of(scope: Scope, cost: str | None, qalys: str | None) -> Amounts:
    """Those that these two values give."""
    parts = categories(scope.graph, cost) if cost else {}
    names = {("cost", category): part for category, part in parts.items()} | {QALYS: qalys}
    return {key: scope.expression(n) for key, n in names.items() if n and is_given(scope, n)}


def is_given(scope: Scope, name: str) -> bool:
    """Whether a value is more than the 0 that stands for one that was left out."""
    value = scope.graph.values[name]
    own = value.definition
    if value.text or not isinstance(own, Computed):
        return True
    return not (isinstance(tree := own.formula.tree, ast.Constant) and tree.value == 0)


def unless(scope: Scope, mark: str, share: Callable[[], Expression] = lambda: ONE) -> Expression:
    """What is kept of an amount, of which a mark leaves out this share."""
    return 1 - times(scope.expression(mark), share()) if is_given(scope, mark) else ONE


def weighted(parts: Iterable[tuple[Operand, Amounts]]) -> Amounts:
    """The sum of each weight times its amounts."""
    terms: dict[Key, list[Expression]] = {}
    for weight, amounts in parts:
        for key, amount in amounts.items():
            terms.setdefault(key, []).append(times(as_expression(weight), amount))
    return {key: add_up(own) for key, own in terms.items()}


def mean_of(parts: Sequence[tuple[Expression, Amounts]]) -> Amounts:
    """The same as a share of the weights' sum."""
    if len(parts) == 1:
        return parts[0][1]
    whole = apply("max", add_up(weight for weight, _ in parts), TINY)
    return {key: amount / whole for key, amount in weighted(parts).items()}


def times(first: Expression, second: Expression) -> Expression:
    """Their product, with no factor of 1 for an export to show."""
    return second if first is ONE else first if second is ONE else first * second
