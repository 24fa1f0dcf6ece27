"""A formula as one node of the graph."""

import ast
from dataclasses import dataclass

from dxecon.formulas.formula import CALL, Formula
from dxecon.graph.expressions.nodes import Expression, Kind, Read, apply, as_expression
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.streams import Array


@dataclass(frozen=True)
class Calculation(Kind):
    """Its arguments are the values that the formula names. numpy works it out in one pass."""

    written: Formula

    is_kept = False

    def is_by_row(self, *args: Expression) -> bool:
        return not any(name.endswith(CALL) for name in self.written.in_order)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        # Reading the inputs first keeps the stack shallow when formulas rest on formulas.
        inputs = {name: rows[arg] for name, arg in zip(self.written.in_order, args, strict=True)}
        return self.written.evaluate(inputs.__getitem__)

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        inputs = dict(zip(self.written.in_order, args, strict=True))
        return self.written.interpret(_Nodes(inputs.__getitem__))


@dataclass(frozen=True)
class LookUp(Kind):
    """A table's value at a key. Its arguments are the two."""

    is_kept = False

    def compute(self, rows: Rows, *args: Expression) -> Array:
        table, key = args
        return rows[table](rows[key])


@dataclass(frozen=True)
class _Nodes:
    """A formula's operations, each as a node."""

    read: Read

    def number(self, value: float) -> Expression:
        return as_expression(value)

    def named(self, name: str) -> Expression:
        return self.read(name)

    def looked_up(self, name: str, key: Expression) -> Expression:
        return LookUp().of(self.read(name), key)

    def apply(self, operation: str, *arguments: Expression) -> Expression:
        return apply(operation, *arguments)


def calculation(formula: Formula, read: Read) -> Expression:
    """The node of a formula, each of whose names stands for what `read` gives."""
    if isinstance(formula.tree, ast.Name | ast.Constant):
        return formula.interpret(_Nodes(read))
    return Calculation(formula).of(*[read(name) for name in formula.in_order])
