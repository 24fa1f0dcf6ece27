"""A value without the numbers that were written in it, so that a family's members can share it."""

import ast
from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from dxecon.formulas.formula import Formula, no_names
from dxecon.formulas.tallies import is_tally
from dxecon.graph.definitions import Computed, Fixed
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.rows import Values
from dxecon.graph.expressions.side_by_side import OwnNumber
from dxecon.graph.named_values import Value


@dataclass(frozen=True, eq=False)
class _Template:
    """A formula, some of whose names stand for a member's own numbers."""

    formula: Formula
    variables: frozenset[str]

    @property
    def inputs(self) -> frozenset[str]:
        return self.formula.names - self.variables

    def expression(self, scope: Values) -> Expression:
        def read(name: str) -> Expression:
            return OwnNumber(name).of() if name in self.variables else scope.expression(name)

        return calculation(self.formula, read)


def taken_apart(value: Value) -> tuple[Hashable, list[float]]:
    """What it has in common with any value that differs only in its numbers; and those.

    A formula of numbers alone is one number. Anything but a formula is like nothing else.
    """
    written = value.definition
    if type(written) is Fixed and np.isfinite(written.number):
        return None, [written.number]
    if type(written) is not Computed or any(map(_is_tally, ast.walk(written.formula.tree))):
        return id(value), []
    if not written.inputs:
        number = written.formula.evaluate(no_names).item()
        return (None, [number]) if np.isfinite(number) else (id(value), [])
    form: list[Hashable] = []
    numbers = []
    for node in ast.walk(written.formula.tree):
        form.append(
            (type(node).__name__, getattr(node, "id", ""), len([*ast.iter_child_nodes(node)]))
        )
        if isinstance(node, ast.Constant):
            numbers.append(float(ast.literal_eval(node)))
    return tuple(form), numbers


def with_variables(value: Value, variables: Sequence[str]) -> Value:
    """The same with an `OwnNumber` of each name in place of each of those numbers. "" keeps one."""
    written = value.definition
    if not any(variables):
        return value
    if not written.inputs:
        return replace(value, definition=Fixed(OwnNumber(variables[0]).of()))
    assert isinstance(written, Computed)
    tree = deepcopy(written.formula.tree)
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    names = dict(zip(constants, variables, strict=True))

    class Naming(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            return ast.Name(names[node]) if names[node] else node

    formula = replace(written.formula, tree=Naming().visit(tree))
    return replace(value, definition=_Template(formula, frozenset(filter(None, variables))))


def _is_tally(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and is_tally(node)
