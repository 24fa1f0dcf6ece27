"""A model file's formulas and survival curves, as terms."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import partial

from dxecon.export.program.terms import Number, Term, chance_of, log, logit, op, product
from dxecon.graph.formulas import CALL, FUNCTIONS, SHARE

Read = Callable[..., Term]  # from a value's name, or a lookup's name and its argument

_OPERATORS: dict[type[ast.AST], Callable[..., Term]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: lambda x: x,
    ast.Lt: partial(op, "<"),
    ast.LtE: partial(op, "<="),
    ast.Gt: partial(op, ">"),
    ast.GtE: partial(op, ">="),
    ast.Eq: partial(op, "=="),
    ast.NotEq: partial(op, "!="),
}
_FUNCTIONS: dict[str, Callable[..., Term]] = {name: partial(op, name) for name in FUNCTIONS} | {
    "log": log,
    "logit": logit,
    "probability": lambda rate, years: chance_of(rate * years),
}


def as_term(node: ast.expr, read: Read) -> Term:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Number(number)
        case ast.Name():
            return read(node.id)
        case ast.BinOp():
            return _OPERATORS[type(node.op)](as_term(node.left, read), as_term(node.right, read))
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](as_term(node.operand, read))
        case ast.Compare():
            sides = [as_term(side, read) for side in (node.left, *node.comparators)]
            pairs = zip(node.ops, sides, sides[1:], strict=False)
            return product(_OPERATORS[type(sign)](left, right) for sign, left, right in pairs)
        case ast.Call(func=ast.Name(id="share"), args=[ast.Name(id=name)]):
            return read(f"{SHARE}({name})")
        case ast.Call(func=ast.Name(id=name)):
            args = [as_term(arg, read) for arg in node.args]
            return _FUNCTIONS[name](*args) if name in _FUNCTIONS else read(name + CALL, *args)
    raise AssertionError(node)


def cumulative_hazard(family: str, t: Term, given: Mapping[str, Term]) -> Term:
    """The curves of `decision.markov.hazards`."""
    match family:
        case "exponential":
            return given["rate"] * t
        case "weibull":
            return (t / given["scale"]) ** given["shape"]
        case "gompertz":
            shape, rate = given["shape"], given["rate"]
            return op("ifelse", op("==", shape, 0), rate * t, rate * op("expm1", shape * t) / shape)
        case "lognormal":
            surviving = op("normal_cdf", (given["meanlog"] - op("log", t)) / given["sdlog"])
            return op("ifelse", op(">", t, 0), -log(surviving), 0)
    return log(1 + (t / given["scale"]) ** given["shape"])
