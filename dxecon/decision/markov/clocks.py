"""How a cohort's formulas read its clocks: the boundaries that they test, and what else changes.

Four cycles of 1 / 12 are not quite 4 / 12 in floating point, so every comparison with a clock is
given some slack. That is written into the formula, where an export shows it.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from dxecon.decision.markov.chain import CLOCKS, Chain
from dxecon.decision.markov.hazards import Survival
from dxecon.formulas.formula import CALL, Formula
from dxecon.formulas.operations import SLACK
from dxecon.graph.lookups import Lookup
from dxecon.graph.named_values import Graph, Node, Shadow, Value
from dxecon.graph.nodes import Computed, Drawn
from dxecon.graph.streams import Array
from dxecon.spec.sections.lookups import NEAREST

TIME, IN_STATE = "time", "time_in_state"
# The years over which a curve's hazard is averaged, for each of those clocks.
SPANS = {TIME: "<step>", IN_STATE: "<stage>"}
_ZERO, _ONE = ast.Constant(0), ast.Constant(1)


class Line(NamedTuple):
    """intercept + slope x clock, where neither of those changes with time."""

    clock: str
    intercept: ast.expr
    slope: ast.expr


class Boundary(NamedTuple):
    """A value jumps where a line reaches 0 or, if it is a lookup's argument, any of its keys."""

    line: Line
    lookup: str = ""


def formula(tree: ast.expr) -> Formula:
    return Formula("", tree)


@dataclass
class Reading:
    """What the values of one Markov model do with its clocks."""

    chain: Chain
    graph: Graph
    boundaries: list[Boundary] = field(default_factory=list)
    smooth: set[str] = field(default_factory=set)  # clocks with which a value changes gradually
    curves: dict[str, str] = field(default_factory=dict)  # each curve whose clock runs, and which
    instants: list[str] = field(default_factory=list)  # values that test a clock for equality
    # Where `time <= 2` or the like holds at a cycle's first instant, and so for that whole cycle.
    inclusive: list[str] = field(default_factory=list)
    _clocks: dict[str, frozenset[str]] = field(default_factory=dict)
    _lines: dict[str, Line | None] = field(default_factory=dict)
    _arguments: dict[ast.expr, Line] = field(default_factory=dict)  # of lookups
    _within: str = ""  # the value being read

    def __post_init__(self) -> None:
        for name in self.chain.names:
            self._consume(self._named(name))

    def clocks(self, names: Iterable[str]) -> frozenset[str]:
        """The clocks that these values change with. A cohort's totals keep clocks of their own."""
        found: frozenset[str] = frozenset()
        for name in names:
            if name not in self._clocks:
                node = self.graph.values[name].node
                inputs = () if hasattr(node, "cohort") else node.inputs
                self._clocks[name] = frozenset({name}) if name in CLOCKS else self.clocks(inputs)
            found |= self._clocks[name]
        return found

    def keys(self, boundary: Boundary) -> Array:
        lookup: Any = self.graph.values[boundary.lookup].node
        return lookup.keys

    def rewritten(self, *, continuous: bool) -> dict[str, Value]:
        """The values that a cohort reads in place of those written."""
        changed = {}
        for name in [name for name, clocks in self._clocks.items() if clocks]:
            value = self.graph.values[name]
            node = _with_formulas(value.node, lambda f: self._rewrite(f, continuous))
            if continuous and name in self.curves and isinstance(node, Survival):
                node = replace(node, years=SPANS[self.curves[name]], centred=True)
            if node is not value.node:
                changed[name] = replace(value, node=node)
        return changed

    def _rewrite(self, written: Formula, continuous: bool) -> Formula:
        def visit(node: ast.expr) -> ast.expr:
            match node:
                case ast.Compare() if self.clocks(formula(node).names):
                    return _with_slack(node.ops, list(map(visit, (node.left, *node.comparators))))
                case ast.BinOp():
                    return ast.BinOp(visit(node.left), node.op, visit(node.right))
                case ast.UnaryOp():
                    return ast.UnaryOp(node.op, visit(node.operand))
                case ast.Call(func=ast.Name(id=name)):
                    arguments = list(map(visit, node.args))
                    if continuous and node in self._arguments:
                        arguments = [self._held(name + CALL, arguments[0], self._arguments[node])]
                    return ast.Call(node.func, arguments, [])
            return node

        held = self._arguments if continuous else {}
        if not any(isinstance(p, ast.Compare) or p in held for p in ast.walk(written.tree)):
            return written
        return Formula(written.text, visit(written.tree))

    def _held(self, name: str, argument: ast.expr, line: Line) -> ast.expr:
        """A table that has a row at a cycle's start has one until that cycle's end."""
        lookup: Any = self.graph.values[name].node
        if lookup.beyond == NEAREST:
            return argument
        first, last = (ast.Constant(float(key)) for key in lookup.keys[[0, -1]])
        cycle = ast.Name("cycle" if line.clock == TIME else "cycle_in_state")
        start = _times(_less(cycle, _ONE), ast.Name(self.chain.timing["cycle_years"]))
        then = _less(argument, _times(line.slope, _less(ast.Name(line.clock), start)))
        had_row = _with_slack([ast.LtE(), ast.LtE()], [first, then, last])
        held = _call("min", _call("max", argument, first), last)
        return _call("ifelse", had_row, held, argument)

    def _consume(self, line: Line | None) -> None:
        if line:
            self.smooth.add(line.clock)

    def _named(self, name: str) -> Line | None:
        """The line that this value is, if it is one. Reading it notes all that it does."""
        if name not in self._lines:
            outer, self._within = self._within, name
            self._lines[name] = self._value(name) if self.clocks([name]) else None
            self._within = outer
        return self._lines[name]

    def _value(self, name: str) -> Line | None:
        if name == "age" and self.chain.has_age:
            return Line(TIME, ast.Name(self.chain.timing["start_age"]), _ONE)
        if name in CLOCKS:
            return Line(name, _ZERO, _ONE) if name in SPANS else None
        return self._node(name, self.graph.values[name].node, {})

    def _node(self, name: str, node: Node, hidden: Mapping[str, Line | None]) -> Line | None:
        if isinstance(node, Shadow):
            return self._node(name, node.node, {name: self._node(name, node.outer.node, {})})
        if isinstance(node, Computed):
            return self._line(node.formula.tree, hidden)
        formulas = list(_formulas(node))
        for each in formulas:
            self._consume(self._line(each.tree, hidden))
        for other in sorted(node.inputs.difference(*(each.names for each in formulas))):
            self._consume(hidden[other] if other in hidden else self._named(other))
        if isinstance(node, Survival):
            clocks = self.clocks([node.clock])
            if not clocks.isdisjoint([TIME, "age", IN_STATE]):
                self.curves[name] = IN_STATE if IN_STATE in clocks else TIME
        return None

    def _line(self, node: ast.expr, hidden: Mapping[str, Line | None]) -> Line | None:
        match node:
            case ast.Name(id=name):
                return hidden[name] if name in hidden else self._named(name)
            case ast.UnaryOp(op=ast.USub()):
                return self._line(ast.BinOp(_ZERO, ast.Sub(), node.operand), hidden)
            case ast.UnaryOp():
                return self._line(node.operand, hidden)
            case ast.BinOp():
                return self._arithmetic(node, hidden)
            case ast.Compare():
                sides = pairwise([node.left, *node.comparators])
                for sign, (left, right) in zip(node.ops, sides, strict=True):
                    if line := self._line(ast.BinOp(left, ast.Sub(), right), hidden):
                        self._note(Boundary(line))
                        if isinstance(sign, ast.Eq | ast.NotEq):
                            self.instants.append(self._within)
                        elif self._is_inclusive(left, sign, right):
                            self.inclusive.append(self._within)
            case ast.Call(func=ast.Name(id=name)) if name != "share":
                lookup = self.graph.values.get(name + CALL)
                if lookup:
                    self._named(name + CALL)
                for argument in node.args:
                    line = self._line(argument, hidden)
                    if not (lookup and isinstance(lookup.node, Lookup)):
                        self._consume(line)
                    elif line:
                        self._note(Boundary(line, name + CALL))
                        self._arguments[node] = line
                    elif running := self._running(argument):
                        self._arguments[node] = Line(running, _ZERO, _ONE)
        return None

    def _is_inclusive(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> bool:
        """Ages are left out: `age <= 65` is how people speak of the whole of that year."""
        first, second = (self.clocks(formula(side).names) for side in (left, right))
        signs = (ast.LtE, ast.Gt) if first else (ast.GtE, ast.Lt)
        return isinstance(sign, signs) and "age" not in first | second

    def _running(self, node: ast.expr) -> str:
        clocks = self.clocks(formula(node).names)
        return IN_STATE if IN_STATE in clocks else TIME if clocks & {TIME, "age"} else ""

    def _arithmetic(self, node: ast.BinOp, hidden: Mapping[str, Line | None]) -> Line | None:
        left, right = self._line(node.left, hidden), self._line(node.right, hidden)
        if not (line := left or right):
            return None

        def level(side: ast.expr) -> Line | None:
            names = formula(side).names
            is_fixed = names.isdisjoint(hidden) and not self.clocks(names)
            return Line(line.clock, side, _ZERO) if is_fixed else None

        a, b = left or level(node.left), right or level(node.right)
        if a and b and a.clock == b.clock:
            match node.op:
                case ast.Add():
                    return Line(a.clock, _plus(a.intercept, b.intercept), _plus(a.slope, b.slope))
                case ast.Sub():
                    return Line(a.clock, _less(a.intercept, b.intercept), _less(a.slope, b.slope))
                case ast.Mult() if not (left and right):
                    by = node.right if left else node.left
                    return Line(a.clock, _times(line.intercept, by), _times(line.slope, by))
                case ast.Div() if not right:
                    by = ast.BinOp(_ONE, ast.Div(), node.right)
                    return Line(a.clock, _times(a.intercept, by), _times(a.slope, by))
        self._consume(left)
        self._consume(right)
        return None

    def _note(self, boundary: Boundary) -> None:
        def written(each: Boundary) -> tuple[str, ...]:
            return each.lookup, each.line.clock, *map(ast.dump, each.line[1:])

        if written(boundary) not in map(written, self.boundaries):
            self.boundaries.append(boundary)


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])


def _plus(a: ast.expr, b: ast.expr) -> ast.expr:
    return b if a is _ZERO else a if b is _ZERO else ast.BinOp(a, ast.Add(), b)


def _less(a: ast.expr, b: ast.expr) -> ast.expr:
    return a if b is _ZERO else ast.BinOp(a, ast.Sub(), b)


def _times(a: ast.expr, b: ast.expr) -> ast.expr:
    return a if a is _ZERO else b if a is _ONE else ast.BinOp(a, ast.Mult(), b)


def _with_slack(signs: list[ast.cmpop], sides: list[ast.expr]) -> ast.expr:
    """A chain of comparisons, in which sides that are within SLACK count as equal."""
    whole: ast.expr = _ONE
    for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
        low, high = _less(right, ast.Constant(SLACK)), _plus(right, ast.Constant(SLACK))
        holds: ast.expr
        if isinstance(sign, ast.Eq | ast.NotEq):
            holds = ast.Compare(low, [ast.LtE(), ast.LtE()], [left, high])
            if isinstance(sign, ast.NotEq):
                holds = _less(_ONE, holds)
        else:
            holds = ast.Compare(left, [sign], [low if isinstance(sign, ast.Lt | ast.GtE) else high])
        whole = _times(whole, holds)
    return whole


def _formulas(node: Node) -> Iterator[Formula]:
    """The arguments of a distribution or a curve."""
    if isinstance(node, Drawn):
        yield from node.recipe.arguments.values()
    elif isinstance(node, Survival):
        yield from node.arguments.values()


def _with_formulas(node: Node, change: Callable[[Formula], Formula]) -> Node:
    """The node with each of its formulas changed, or the node itself if none is."""
    match node:
        case Shadow():
            inner, outer = (_with_formulas(each, change) for each in (node.node, node.outer.node))
            if inner is not node.node or outer is not node.outer.node:
                return replace(node, node=inner, outer=replace(node.outer, node=outer))
        case Computed():
            if (changed := change(node.formula)) is not node.formula:
                return replace(node, formula=changed)
        case Drawn() | Survival():
            given = node.recipe.arguments if isinstance(node, Drawn) else node.arguments
            arguments = {key: change(each) for key, each in given.items()}
            if any(arguments[key] is not each for key, each in given.items()):
                if isinstance(node, Survival):
                    return replace(node, arguments=arguments)
                return replace(node, recipe=replace(node.recipe, arguments=arguments))
    return node
