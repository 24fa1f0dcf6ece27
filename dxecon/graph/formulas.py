"""Formulas: a whitelist over Python's syntax tree, evaluated on whole arrays."""

import ast
import keyword
import re
import sys
import warnings
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from dxecon.errors import InputError, listed, nearest
from dxecon.graph.streams import Array
from dxecon.special import expit, logit, ndtr

MAX_LENGTH = 5_000
MAX_DEPTH = 200

Reader = Callable[[str], Array]  # from a name to its value

# Each function with its least and greatest number of arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Array], int, int]] = {
    "exp": (np.exp, 1, 1),
    "log": (np.log, 1, 1),
    "sqrt": (np.sqrt, 1, 1),
    "logit": (logit, 1, 1),
    "expit": (expit, 1, 1),
    "normal_cdf": (ndtr, 1, 1),
    "min": (lambda *terms: reduce(np.minimum, terms), 2, 100),
    "max": (lambda *terms: reduce(np.maximum, terms), 2, 100),
    "ifelse": (lambda test, yes, no: np.where(np.isnan(test), test, np.where(test, yes, no)), 3, 3),
    "probability": (lambda rate, years: -np.expm1(-rate * years), 2, 2),
}
SHARE = "share"
CALL = "()"  # ends the name of a lookup, whose value is a function
_OPERATORS: dict[type[ast.AST], Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# Python's own words, such as `lambda`, are good names in a model, so they are parsed in disguise.
_DISGUISE = "__k_"
_WORD = re.compile(r"(?<![\w.])[^\W\d][\w.]*")


def syntax_tree(text: str, *, keep: Collection[str] = ()) -> ast.expr:
    """Parse one expression. Names, dots and all, become `ast.Name`; `keep` stay keywords."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"this is over the limit of {MAX_LENGTH:,} characters. Split it up.")
    words: dict[str, str] = {}

    def disguise(match: re.Match[str]) -> str:
        word = match.group()
        if word in keep or (word.isascii() and "." not in word and not keyword.iskeyword(word)):
            return word
        words[alias := f"{_DISGUISE}{len(words)}"] = word
        return alias

    source = _WORD.sub(disguise, " ".join(text.split()).replace("^", "**").replace("\u2212", "-"))
    try:
        with warnings.catch_warnings(action="ignore"):
            # `#` would start a comment, and the rest of the formula would be lost.
            tree = ast.parse(source.replace("#", "?"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{text!r} cannot be read. {_syntax_hint(text)}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        for node in level:
            if isinstance(node, ast.Name):
                node.id = words.get(node.id, node.id)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise InputError(f"this is over the limit of {MAX_DEPTH} nested operations. Split it up.")


def _syntax_hint(text: str) -> str:
    if text.count("(") != text.count(")"):
        return "Its brackets do not match."
    if "%" in text:
        return "Write a percentage as a proportion: 0.07 for 7%."
    if re.search("[£€$]", text):
        return "Leave out the currency sign."
    if re.search(r"\d[, ]\d", text):
        return "Write a number with a decimal point and no separator of thousands."
    if text.lstrip().startswith("="):
        return "Leave out the leading =."
    return "Use numbers, names, + - * / ^, brackets and comparisons (== for equal)."


@dataclass(frozen=True)
class Formula:
    text: str
    tree: ast.expr = field(compare=False, repr=False)

    def __post_init__(self) -> None:
        self.names  # noqa: B018 - listing the names checks the whole tree

    @cached_property
    def names(self) -> frozenset[str]:
        """The values that it reads. `share(treat)` counts as one name."""
        return frozenset(self.in_order)

    @cached_property
    def in_order(self) -> tuple[str, ...]:
        """The same names, as they first appear."""
        return tuple(dict.fromkeys(self._check(self.tree)))

    def evaluate(self, read: Reader) -> Array:
        # An undefined result is refused by name where it is used; ifelse may discard it first.
        with np.errstate(all="ignore"):
            return _evaluate(self.tree, read)

    def renamed(self, names: Mapping[str, str]) -> "Formula":
        """The same formula of other values, whose names may be any text."""
        tree = deepcopy(self.tree)
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.Name)):
            node.id = names.get(node.id, node.id)
        return Formula(ast.unparse(tree), tree)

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
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                parts = [node.left, node.right]
            case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
                parts = [node.operand]
            case ast.Compare(ops=comparisons) if {type(op) for op in comparisons} <= {*_OPERATORS}:
                parts = [node.left, *node.comparators]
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
                raise InputError(f"{self.text!r} is not a formula. {_syntax_hint(self.text)}")
        return [name for part in parts for name in self._check(part)]

    def _check_call(self, name: str, call: ast.Call) -> None:
        from dxecon.graph.distributions.families import FAMILIES

        if name in FAMILIES:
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
        _, least, most = FUNCTIONS[name]
        if call.keywords or not least <= len(call.args) <= most:
            count = f"{least} or more" if most > least else least
            raise InputError(f"{self.text!r}: {name} takes {count} values, without keywords.")


def no_function(name: str, lookups: Collection[str]) -> str:
    from dxecon.graph.distributions.families import FAMILIES

    return (
        f"there is no function {name!r}.{nearest(name, [*FUNCTIONS, *FAMILIES, *lookups])} The "
        f"functions are {listed([*FUNCTIONS, *lookups], most=20)}; a lookup takes one value."
    )


def no_names(name: str) -> Array:
    """The reader for a formula that holds numbers alone."""
    raise InputError(f"expected a number, but found the name {name!r}.")


def parse_formula(text: str) -> Formula:
    return Formula(text, syntax_tree(text))


def _evaluate(node: ast.expr, read: Reader) -> Array:
    match node:
        case ast.Constant():
            return np.array([node.value], float)
        case ast.Name():
            return read(node.id)
        case ast.BinOp():
            left, right = _evaluate(node.left, read), _evaluate(node.right, read)
            return _OPERATORS[type(node.op)](left, right)
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](_evaluate(node.operand, read))
        case ast.Compare():
            terms = [_evaluate(term, read) for term in (node.left, *node.comparators)]
            holds = np.ones(1)
            for operator, left, right in zip(node.ops, terms, terms[1:], strict=False):
                undefined = np.isnan(left) | np.isnan(right)
                holds = holds * np.where(undefined, np.nan, _OPERATORS[type(operator)](left, right))
            return holds
        case ast.Call(func=ast.Name(id="share"), args=[ast.Name(id=name)]):
            return read(f"{SHARE}({name})")
        case ast.Call(func=ast.Name(id=name)):
            function: Any = FUNCTIONS[name][0] if name in FUNCTIONS else read(name + CALL)
            return function(*(_evaluate(argument, read) for argument in node.args))
    raise AssertionError(node)
