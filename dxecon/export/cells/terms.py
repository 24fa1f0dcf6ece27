"""The cells of an export, and their formulas of each other.

Every term carries its own value with each input at its mean, which a workbook shows until it is
recalculated.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dxecon.formulas.operations import OPERATIONS, SLACK
from dxecon.graph.expressions.nodes import NoFormulaError
from dxecon.graph.named_values import Range, Value
from dxecon.graph.streams import Array, Integers

STATES, CYCLES, ROWS, DRAWS = "states", "cycles", "rows", "draws"
# A programme's: its points of z, a round at each age, the cycles between rounds, and its rounds.
POINTS, ROUNDS, WAITS, SCHEDULE = "points", "rounds", "waits", "schedule"
HUGE = 1e150  # a spreadsheet has no infinity

Flags = NDArray[np.bool_]


@dataclass(eq=False)
class Axis:
    """What a term runs along: true states, a cohort's cycles, a lookup's rows and so on."""

    kind: str
    name: str
    size: int
    about: str = ""
    horizon: "Term | None" = None  # of cycles: how many count
    keys: "Cell | None" = None  # of rows or cycles: the first column


class Term:
    value: Array
    axis: Axis | None = None
    secret: bool = False  # it rests on a confidential value
    size: int = 1  # of its formula, in symbols
    depth: int = 0

    @property
    def key(self) -> Hashable:
        return self

    def __add__(self, other: "Operand") -> "Term":
        return add_up([self, other])

    def __radd__(self, other: float) -> "Term":
        return add_up([other, self])

    def __sub__(self, other: "Operand") -> "Term":
        return self if equals(other, 0) else op("-", self, other)

    def __rsub__(self, other: float) -> "Term":
        return term(other) - self

    def __mul__(self, other: "Operand") -> "Term":
        if equals(self, 1) or equals(other, 0):
            return term(other)
        return self if equals(other, 1) or equals(self, 0) else op("*", self, other)

    def __rmul__(self, other: float) -> "Term":
        return term(other) * self

    def __truediv__(self, other: "Operand") -> "Term":
        return self if equals(other, 1) else op("/", self, other)

    def __rtruediv__(self, other: float) -> "Term":
        return term(other) / self

    def __pow__(self, other: "Operand") -> "Term":
        power = op("^", self, other)
        if ((self.value == 0) & (term(other).value == 0)).any():  # Excel has no 0^0
            return op("ifelse", op("==", other, 0), 1, power)
        return power

    def __neg__(self) -> "Term":
        return op("negate", self)


Operand = Term | float


class Number(Term):
    def __init__(self, number: float) -> None:
        self.value = np.array(float(number))

    @property
    def key(self) -> Hashable:
        return float(self.value)


class Op(Term):
    def __init__(self, name: str, args: tuple[Term, ...], value: Array, axis: Axis | None) -> None:
        self.name, self.args, self.value, self.axis = name, args, value, axis
        self.secret = any(arg.secret for arg in args)
        sizes = [arg.size for arg in args]
        # Excel writes one state in each cell, and has to write some arguments twice.
        self.size = 1 + (max(sizes, default=0) if name == "by_state" else sum(sizes))
        template = OPERATIONS[name].excel if name in OPERATIONS else ""
        repeats = template.count("{0}") + template.count("{p[0]}")
        self.size *= 2 if name in ("within", "average") else max(repeats, 1)
        self.depth = 1 + max((arg.depth for arg in args), default=0)

    @property
    def key(self) -> Hashable:
        return self.name, *(arg.key for arg in self.args)


class Picked(Op):
    """In each row of an axis, a row of one of some columns elsewhere. The row -1 gives 0."""

    def __init__(
        self, axis: Axis, columns: Sequence[Term], which: Integers, rows: Integers
    ) -> None:
        value = np.zeros(axis.size)
        for at, column in enumerate(columns):
            own = (which == at) & (rows >= 0)
            value[own] = column.value[rows[own]] if column.axis else column.value
        super().__init__("picked", tuple(columns), value, axis)
        self.which, self.rows, self.size, self.depth = which, rows, 2, 0

    @property
    def key(self) -> Hashable:
        return super().key, self.axis, self.which.tobytes(), self.rows.tobytes()


class Call(Op):
    """Of a function in R, which gives something other than numbers. A workbook has none."""

    def __init__(
        self, name: str, args: Iterable[Term], keys: Iterable[str] = (), *, is_record: bool = False
    ) -> None:
        """`keys` name the arguments: for the code that reads a record, or else for the reader."""
        super().__init__(name, tuple(args), np.array(np.nan), None)
        self.keys, self.is_record, self.size, self.depth = tuple(keys), is_record, 1, 0


@dataclass(eq=False)
class Cell(Term):
    """A quantity with a name: an input or, if it has a `formula`, a calculation."""

    name: str
    home: "str | Axis"  # the sheet that it belongs on
    group: str = ""  # the heading that it stands under
    identifier: str = ""
    formula: Term | None = None
    written: Value | None = None  # in the model, if it is one of its values
    note: str = ""
    draws: Array | None = None  # of an uncertain input: (draw,) or (row, draw)
    limits: Range | None = None
    secret: bool = False
    hidden: bool = False  # redacted, so its value is NaN
    pasted: str = ""  # why it has no formula
    stands_for: Hashable = None  # of an input: what another's `basis` knows it by
    basis: list[Hashable] = field(default_factory=list)  # what it rests on, but cannot follow
    owners: tuple[str, ...] = ()  # the strategies or cohorts whose versions of values it follows
    start: Term | None = None  # of a trace: its value before the first cycle
    filled: Flags | None = None  # of a column: its other rows are blank
    overall: "Cell | None" = None  # of a value in each state: its mean over people
    in_strategy: bool = False  # its group is then the strategy
    level: int = 0  # how deep in that tree


def term(operand: Operand) -> Term:
    return operand if isinstance(operand, Term) else Number(operand)


def equals(operand: Operand, number: float) -> bool:
    return isinstance(found := term(operand), Number) and found.value == number


def _looked_up(keys: Array, values: Array, at: Array) -> Array:
    row = np.maximum(np.searchsorted(keys, at + SLACK, side="right") - 1, 0)
    return np.where(np.isnan(at), np.nan, values[row])


def _next_key(keys: Array, at: Array) -> Array:
    """The first key above `at`, or else the last."""
    row = np.minimum(np.searchsorted(keys, at, side="right"), len(keys) - 1)
    return np.where(np.isnan(at), np.nan, keys[row])


# Beside the operations of formulas, those that run along an axis or read the export's own state.
_MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: operation.numpy for name, operation in OPERATIONS.items()},
    "undefined": lambda: np.nan,
    "at_means": lambda: 1.0,
    "is_checked": lambda: 1.0,  # at the means and, in a workbook, in a draw after any change
    "mean": lambda value: value,  # of an uncertain input, whichever draw is in use
    "lookup": _looked_up,
    "next_key": _next_key,
    "within": lambda keys, at: (at >= keys[0] - SLACK) & (at <= keys[-1] + SLACK),
    "dot": np.dot,
    "total": np.sum,
    "lowest": np.min,
    "average": np.mean,
    "row": lambda column, row: column[int(row)],  # from 0. In R it is the one in hand
    "over_points": np.sum,
    "greatest": lambda *values: np.max(values),  # in R, over the draws too
}
# How many of an operation's first arguments it takes whole, so that their axis is used up.
_WHOLE = {"lookup": 2, "next_key": 1, "within": 1, "dot": 2, "total": 1, "lowest": 1, "average": 1}
_WHOLE |= {"row": 1, "over_points": 1}


def op(name: str, *operands: Operand) -> Term:
    args = tuple(map(term, operands))
    axes = {arg.axis for arg in args[_WHOLE.get(name, 0) :]} - {None}
    if len(axes) > 1:
        raise NoFormulaError("a value that is averaged over draws also changes with the cycle")
    with np.errstate(all="ignore"):
        value = np.asarray(_MEANINGS[name](*(arg.value for arg in args)), float)
    if name == "ifelse" and not cells_in(args[0]) and not uses(args[0], "at_means"):
        return args[1] if args[0].value else args[2]
    if name == "-" and all(isinstance(arg, Number) and arg.value in (0, 1) for arg in args):
        return Number(float(value))
    return Op(name, args, value, next(iter(axes), None))


def add_up(operands: Iterable[Operand]) -> Term:
    parts = [term(each) for each in operands if not equals(each, 0)]
    if len(parts) < 2:
        return parts[0] if parts else Number(0)
    first, *others = parts
    return op("+", *(first.args if is_op(first, "+") else [first]), *others)  # type: ignore[attr-defined]


def least(operands: Iterable[Operand]) -> Term:
    parts = list(map(term, operands))
    return parts[0] if len(parts) == 1 else op("min", *parts)


def is_op(found: Term | None, name: str) -> bool:
    return isinstance(found, Op) and found.name == name


def uses(found: Term, name: str) -> bool:
    return isinstance(found, Op) and (found.name == name or any(uses(a, name) for a in found.args))


def log(x: Term) -> Term:
    """The guard is written only where the model needs it, as when a life table ends in 1."""
    return (
        op("ifelse", op("==", x, 0), -HUGE, op("log", x)) if (x.value == 0).any() else op("log", x)
    )


def logit(p: Term) -> Term:
    if isinstance(p, Op) and p.name == "expit":
        return p.args[0]
    return log(p) - log(1 - p) if np.isin(p.value, (0, 1)).any() else op("logit", p)


# These leave out a factor of 1 and the like, or guard against what a spreadsheet cannot take.
_WITH_CARE: dict[str, Callable[..., Term]] = {
    "+": lambda *parts: add_up(parts),
    "-": operator.sub,
    "*": lambda *factors: reduce(operator.mul, factors),
    "/": operator.truediv,
    "^": operator.pow,
    "log": log,
    "logit": logit,
    "probability": lambda rate, years: op("chance", rate * years),
    "capped": lambda rate: rate,  # no cell is infinite
}


def operate(operation: str, *arguments: Term) -> Term:
    """One of the graph's operations."""
    if operation in _WITH_CARE:
        return _WITH_CARE[operation](*arguments)
    return op(operation, *arguments)


def by_state(axis: Axis, operands: Iterable[Operand]) -> Term:
    args = tuple(map(term, operands))
    return Op("by_state", args, np.array([arg.value for arg in args]), axis)


def in_state(found: Term, at: int) -> Term:
    """A term that may run along the true states, in one of them."""
    if not (found.axis and found.axis.kind == STATES):
        return found
    if not isinstance(found, Op):
        return Op("in_state", (found, Number(at + 1)), np.asarray(found.value[at]), None)
    if found.name == "by_state":
        return found.args[at]
    return operate(found.name, *(in_state(arg, at) for arg in found.args))


def counted(axis: Axis, numbers: ArrayLike) -> Term:
    """A column of numbers that tell its rows apart. In R it is the cycle in hand."""
    return Op("cycle", (), np.asarray(numbers, float), axis)


def picked(axis: Axis, column: Term, rows: Integers) -> Term:
    """These rows of a column, along another axis. What has no axis holds in them all."""
    return Picked(axis, [column], np.zeros_like(rows), rows) if column.axis else column


def cells_in(found: Term | None) -> list[Cell]:
    if isinstance(found, Op):
        return [cell for arg in found.args for cell in cells_in(arg)]
    return [found] if isinstance(found, Cell) else []
