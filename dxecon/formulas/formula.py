"""Formulas: a whitelist over Python's syntax tree, worked out on arrays or for an export."""

import ast
import sys
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from dxecon.errors import InputError, listed, nearest
from dxecon.formulas.operations import FUNCTIONS, OPERATIONS, Array
from dxecon.formulas.syntax import LOGIC, syntax_hint, syntax_tree
from dxecon.formulas.tallies import TALLIES, how_to_call, is_tally, read_tally, tally_name

T = TypeVar("T")
Reader = Callable[[str], Array]  # from a name to its value

MAX_CONDITIONS = 50
SHARE = "share"
ANNUITY = "annuity"
DISCOUNT_RATE = "discount rate for costs"  # the value that an annuity reads, unless it has a rate
CALL = "()"  # ends the name of a lookup, whose value is a function
DISTRIBUTIONS = (
    *("beta", "gamma", "normal", "lognormal", "logitnormal", "logistic", "halfnormal", "uniform"),
    "triangular",
)
_SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}


class Algebra(Protocol[T]):
    """What a formula is worked out in: arrays of numbers, or the cells of an export."""

    def number(self, value: float) -> T: ...

    def named(self, name: str) -> T: ...

    def looked_up(self, name: str, key: T) -> T: ...

    def apply(self, operation: str, *arguments: T) -> T: ...


def _interpret(algebra: Algebra[T], functions: Collection[str], node: ast.expr) -> T:
    """The one walk of a syntax tree, which every back end shares."""
    # A closure that called itself would hold the algebra's arrays until garbage is collected.
    walk = partial(_interpret, algebra, functions)
    match node:
        case ast.Name():
            return algebra.named(node.id)
        case ast.Constant(value=int() | float() as number):
            return algebra.number(number)
        case ast.BinOp():
            return algebra.apply(_SIGNS[type(node.op)], walk(node.left), walk(node.right))
        case ast.UnaryOp(op=ast.USub()):
            return algebra.apply("negate", walk(node.operand))
        case ast.UnaryOp(op=ast.Not()):
            return algebra.apply("ifelse", walk(node.operand), algebra.number(0), algebra.number(1))
        case ast.UnaryOp():
            return walk(node.operand)
        case ast.BoolOp():
            return _joined(algebra, walk, node)
        case ast.Compare():  # a < b < c holds if both do
            sides = pairwise(map(walk, (node.left, *node.comparators)))
            signs = (_SIGNS[type(sign)] for sign in node.ops)
            each = (algebra.apply(s, *pair) for s, pair in zip(signs, sides, strict=True))
            return reduce(partial(algebra.apply, "*"), each)
        case ast.Call(func=ast.Name(id="share"), args=[ast.Name(id=name)]):
            return algebra.named(f"{SHARE}({name})")
        case ast.Call() if is_tally(node):
            return algebra.named(tally_name(node))
        case ast.Call(func=ast.Name(id="annuity"), args=[price, years, *given]):
            rate = given[0] if given else ast.Name(DISCOUNT_RATE)
            return _annuity(algebra, walk(price), walk(years), walk(rate))
        case ast.Call(func=ast.Name(id=name)) if name in functions:
            return algebra.apply(name, *map(walk, node.args))
        case ast.Call(func=ast.Name(id=name), args=[key]):
            return algebra.looked_up(name + CALL, walk(key))
    raise AssertionError(ast.dump(node))


def _annuity(algebra: Algebra[T], price: T, years: T, rate: T) -> T:
    """The equivalent annual cost, paid at each year's end: price / A.

    A = (1 - (1 + rate)^-years) / rate is the present value of 1 a year, or `years` at a rate of 0.
    """
    do, one = algebra.apply, algebra.number(1)
    present = do("/", do("-", one, do("^", do("+", one, rate), do("negate", years))), rate)
    # A life that is not above 0 then divides by zero, which is refused.
    return do("/", price, do("max", do("ifelse", rate, present, years), algebra.number(0)))


def _joined(algebra: Algebra[T], walk: Callable[[ast.expr], T], node: ast.BoolOp) -> T:
    """1 or 0. A later part counts only if the earlier leave it open, so it may be undefined."""
    *earlier, found = map(walk, node.values)
    yes, no = algebra.number(1), algebra.number(0)
    if not isinstance(node.values[-1], ast.Compare | ast.BoolOp):
        found = algebra.apply("ifelse", found, yes, no)
    for test in reversed(earlier):
        cases = (found, no) if isinstance(node.op, ast.And) else (yes, found)
        found = algebra.apply("ifelse", test, *cases)
    return found


@dataclass(frozen=True)
class _Arrays:
    """The numpy back end."""

    read: Callable[[str], Any]  # a lookup's value is a function

    def number(self, value: float) -> Array:
        return np.array(value, float)

    def named(self, name: str) -> Array:
        return self.read(name)

    def looked_up(self, name: str, key: Array) -> Array:
        return self.read(name)(np.atleast_1d(key))

    def apply(self, operation: str, *arguments: Array) -> Array:
        return OPERATIONS[operation].numpy(*arguments)


@dataclass(frozen=True, eq=False)
class Formula:
    """Arithmetic on named values, checked as it is made. It can run no code."""

    text: str
    tree: ast.expr = field(repr=False)
    is_own: bool = False  # written by dxecon, so free to use any operation as a function

    def __post_init__(self) -> None:
        self.names  # noqa: B018 - listing the names checks the whole tree

    @cached_property
    def names(self) -> frozenset[str]:
        """The values that it reads. `share(treat)` counts as one name, and so does a tally."""
        return frozenset(self.in_order)

    @cached_property
    def in_order(self) -> tuple[str, ...]:
        """The same names, as they first appear."""
        return tuple(dict.fromkeys(self._check(self.tree)))

    def calls(self, function: str) -> bool:
        calls = (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))
        return any(ast.unparse(call.func) == function for call in calls)

    def interpret(self, algebra: Algebra[T]) -> T:
        return _interpret(algebra, OPERATIONS if self.is_own else FUNCTIONS, self.tree)

    def evaluate(self, read: Reader) -> Array:
        # An undefined result is refused by name where it is used; ifelse may discard it first.
        with np.errstate(all="ignore"):
            found = self.interpret(_Arrays(read))
        return found if self.is_own else np.atleast_1d(found)  # a model's values all have rows

    def renamed(self, names: Mapping[str, str]) -> "Formula":
        """The same formula of other values, whose names may be any text."""
        tree = deepcopy(self.tree)
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.Name)):
            node.id = names.get(node.id, node.id)
        return Formula(ast.unparse(tree), tree, self.is_own)

    def _check(self, node: ast.expr) -> list[str]:
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                if number > sys.float_info.max:
                    raise InputError(f"{self.text[:60]!r} holds a number that is too large.")
                return []
            case ast.Name(id=name):
                return [name]
            case ast.Call(func=ast.Name(id="share"), args=[ast.Name(id=name)], keywords=[]):
                return [f"{SHARE}({name})"]
            case ast.BinOp(op=operator) if type(operator) in _SIGNS:
                parts = [node.left, node.right]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
                parts = [node.operand]
            case ast.BoolOp(values=parts) if len(parts) <= MAX_CONDITIONS:
                pass
            case ast.BoolOp():
                raise InputError(
                    f"this is over the limit of {MAX_CONDITIONS} conditions in a row. Split it up."
                )
            case ast.Compare(ops=comparisons) if {type(op) for op in comparisons} <= {*_SIGNS}:
                parts = [node.left, *node.comparators]
            case ast.Call() if is_tally(node):
                for time in read_tally(node).times:
                    self._check(time)
                return [tally_name(node)]
            case ast.Call(func=ast.Name(id="annuity"), args=[_, _, *rate] as parts, keywords=[]):
                if len(rate) > 1:
                    raise InputError(f"{self.text!r}: {no_function(ANNUITY, ())}")
                own = [name for part in parts for name in self._check(part)]
                return own if rate else [*own, DISCOUNT_RATE]
            case ast.Call() if self.is_own:
                parts = node.args
            case ast.Call(func=ast.Name(id=name)):
                self._check_call(name, node)
                if name not in FUNCTIONS:
                    return [name + CALL, *self._check(node.args[0])]
                parts = node.args
            case ast.Tuple():
                raise InputError(
                    f"{self.text!r} holds a comma. Write a number with a decimal point and no "
                    "separator of thousands, as in 20000 or 0.5."
                )
            case _:
                raise InputError(f"{self.text!r} is not a formula. {syntax_hint(self.text)}")
        return [name for part in parts for name in self._check(part)]

    def _check_call(self, name: str, call: ast.Call) -> None:
        if name in DISTRIBUTIONS:
            raise InputError(
                f"{self.text!r} has a distribution inside a formula. Give {name}(...) its own "
                "name under `parameters`, and use that name here."
            )
        if name == SHARE:
            raise InputError(f"{self.text!r}: share takes the name of one action or test.")
        if name not in FUNCTIONS:
            if len(call.args) == 1 and not call.keywords:
                return  # it may be a lookup
            raise InputError(f"{self.text!r}: {no_function(name, ())}")
        least, most = FUNCTIONS[name].least, FUNCTIONS[name].most
        if call.keywords or not least <= len(call.args) <= most:
            count = f"{least} or more" if most > least else least
            raise InputError(f"{self.text!r}: {name} takes {count} values, without keywords.")


def no_function(name: str, lookups: Collection[str]) -> str:
    if name in TALLIES:
        return how_to_call(name)
    if name == ANNUITY:
        return "write annuity(price, years), or annuity(price, years, rate), without keywords."
    if name.lower() in LOGIC:
        return f"{name} is not a function. {syntax_hint(name.upper())}"
    known = [*FUNCTIONS, ANNUITY, *TALLIES, *lookups]
    return (
        f"there is no function {name!r}.{nearest(name, [*known, *DISTRIBUTIONS])} The "
        f"functions are {listed(known, most=24)}; a lookup takes one value."
    )


def no_names(name: str) -> Array:
    """The reader for a formula that holds numbers alone."""
    raise InputError(f"expected a number, but found the name {name!r}.")


def parse_formula(text: str) -> Formula:
    return Formula(text, syntax_tree(text))


def own_formula(text: str) -> Formula:
    return Formula(text, syntax_tree(text), is_own=True)
