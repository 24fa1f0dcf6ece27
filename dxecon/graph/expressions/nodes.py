"""The graph of expressions. It is immutable, and equal expressions are one node.

A node is a `Kind` with arguments. The kind says how numpy computes it and, unless it takes a
numerical method, how to write it in simpler nodes. Excel and R follow that formula, and paste the
value of a node that has none.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from dxecon.formulas.operations import OPERATIONS, Array

DRAW = "draw"  # the axis of all that is uncertain


class NoFormulaError(Exception):
    """No formula can do this, for the reason given. An export pastes its values instead."""


class Kind:
    """What a node does with its arguments. `rows` is the numpy back end, a `Rows`."""

    is_kept: ClassVar[bool] = True  # whether its value is remembered for as long as the node lives
    keeps_to_rows: ClassVar[bool] = False  # whether it `is_by_row`, whatever its arguments

    def of(self, *args: "Expression") -> "Expression":
        """The one node of this kind that has these arguments."""
        key = (self, *map(id, args))  # the node keeps its arguments, so no other takes their ids
        if (found := _NODES.get(key)) is None:
            found = _NODES[key] = Expression(self, args)
        return found

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        """The axes along which the node varies, from those along which its arguments do."""
        return of_arguments

    def is_by_row(self, *args: "Expression") -> bool:
        """Whether each row of its value rests on the same row of its arguments, and on no more."""
        return self.keeps_to_rows

    def compute(self, rows: Any, *args: "Expression") -> Any:
        """Its value: as a rule an array, whose last axis has one number or one for each row."""
        return rows[self.formula(rows, *args)]

    def formula(self, rows: Any, *args: "Expression") -> "Expression":
        """The same in simpler nodes."""
        raise NoFormulaError("it was set by an analysis")

    def formula_of_item(self, rows: Any, at: int, *args: "Expression") -> "Expression":
        """`formula`, for one item of a value that has several."""
        raise NoFormulaError("it is found numerically")


class Expression:
    """A node of the graph. Make one with `Kind.of`, or by arithmetic on others."""

    __slots__ = ("__weakref__", "args", "axes", "kind")

    def __init__(self, kind: Kind, args: tuple["Expression", ...]) -> None:
        self.kind, self.args = kind, args
        # DRAW, and the name of each variable that has yet to be given a value, such as `age`.
        self.axes: frozenset[str] = kind.axes(_NO_AXES.union(*[arg.axes for arg in args]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Kind.of, (self.kind, *self.args)

    def __add__(self, other: "Operand") -> "Expression":
        return apply("+", self, other)

    def __sub__(self, other: "Operand") -> "Expression":
        return apply("-", self, other)

    def __rsub__(self, other: float) -> "Expression":
        return apply("-", other, self)

    def __mul__(self, other: "Operand") -> "Expression":
        return apply("*", self, other)

    def __truediv__(self, other: "Operand") -> "Expression":
        return apply("/", self, other)

    def __neg__(self) -> "Expression":
        return apply("negate", self)


Operand: TypeAlias = Expression | float
Read: TypeAlias = Callable[[str], Expression]  # from a value's name

_NO_AXES: frozenset[str] = frozenset()
_NODES: WeakValueDictionary[tuple[Hashable, ...], Expression] = WeakValueDictionary()


@dataclass(frozen=True)
class Number(Kind):
    number: float

    is_kept = False

    def compute(self, rows: Any, *args: Expression) -> Array:
        return np.array([self.number])


@dataclass(frozen=True)
class Apply(Kind):
    """One of the `OPERATIONS`, which every back end has."""

    operation: str

    is_kept, keeps_to_rows = False, True

    def compute(self, rows: Any, *args: Expression) -> Array:
        values = [rows[arg] for arg in args]
        # An undefined result is refused by name where it is used; ifelse may discard it first.
        with np.errstate(all="ignore"):
            return OPERATIONS[self.operation].numpy(*values)


@dataclass(frozen=True)
class Labelled(Kind):
    """A step of a calculation that a reader of an export would look for, under a heading."""

    label: str
    heading: str = ""
    owner: str = ""  # the strategy, if it is only one's

    keeps_to_rows = True

    def formula(self, rows: Any, *args: Expression) -> Expression:
        return args[0]


@dataclass(frozen=True)
class Item(Kind):
    """One item of a node whose value has several."""

    at: int

    is_kept = False

    def is_by_row(self, *args: Expression) -> bool:
        return args[0].kind.is_by_row(*args[0].args)

    def compute(self, rows: Any, *args: Expression) -> Any:
        return rows[args[0]][self.at]

    def formula(self, rows: Any, *args: Expression) -> Expression:
        return args[0].kind.formula_of_item(rows, self.at, *args[0].args)


def as_expression(operand: Operand) -> Expression:
    return operand if isinstance(operand, Expression) else Number(float(operand)).of()


def apply(operation: str, *operands: Operand) -> Expression:
    return Apply(operation).of(*map(as_expression, operands))


def _joined(operation: str, operands: Iterable[Operand], of_none: float) -> Expression:
    parts = list(operands) or [of_none]
    return apply(operation, *parts) if parts[1:] else as_expression(parts[0])


def add_up(operands: Iterable[Operand]) -> Expression:
    return _joined("+", operands, 0)


def product(operands: Iterable[Operand]) -> Expression:
    return _joined("*", operands, 1)


def least(operands: Iterable[Operand]) -> Expression:
    return _joined("min", operands, np.inf)


def behind(roots: Iterable[Expression], along: str = "") -> list[Expression]:
    """These nodes and all that they rest on. With `along`, those that vary along that axis."""
    found: dict[Expression, None] = {}
    waiting = list(roots)[::-1]
    while waiting:
        node = waiting.pop()
        if node not in found and (not along or along in node.axes):
            found[node] = None
            waiting += reversed(node.args)
    return list(found)
