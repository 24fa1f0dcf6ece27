"""How a cohort's formulas read its clocks: the boundaries that they test, and what else changes.

Four cycles of 1 / 12 are not quite 4 / 12 in floating point, so every comparison with a clock is
given some slack. That is written into the formula, where an export shows it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from dxecon.decision.markov.chain import CLOCKS, Chain
from dxecon.decision.markov.curves import TABLE, MeanHazard
from dxecon.formulas.operations import COMPARISONS, LARGEST, SLACK
from dxecon.graph.checked import Named
from dxecon.graph.expressions.calculations import Calculation, LookUp
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import Apply, Expression, apply, as_expression
from dxecon.graph.expressions.substitution import Variable
from dxecon.graph.lookups import Lookup, lookup_node
from dxecon.spec.sections.lookups import NEAREST

TIME, IN_STATE = "time", "time_in_state"
# The variables that hold the years over which a curve's hazard is averaged, for those clocks.
SPANS = {TIME: "years in the step", IN_STATE: "years in the stage"}
DROP = 5e-5  # years either side of a time in a Kaplan-Meier table
_ZERO, _ONE = as_expression(0), as_expression(1)


class Line(NamedTuple):
    """intercept + slope x clock, where neither of those changes with time."""

    clock: str
    intercept: Expression
    slope: Expression


class Boundary(NamedTuple):
    """A value jumps where a line reaches 0 or, if it is a lookup's argument, any of its keys."""

    line: Line
    table: Expression | None = None

    @property
    def lookup(self) -> Lookup | None:
        return _lookup_of(self.table) if self.table else None


@dataclass
class Reading:
    """What the values of one Markov model do with its clocks."""

    chain: Chain
    values: Arguments
    boundaries: dict[Boundary, None] = field(default_factory=dict)
    smooth: set[str] = field(default_factory=set)  # clocks with which a value changes gradually
    curves: dict[Expression, str] = field(default_factory=dict)  # each whose clock runs, and which
    instants: list[str] = field(default_factory=list)  # values that test a clock for equality
    # Where `time <= 2` or the like holds at a cycle's first instant, and so for that whole cycle.
    inclusive: list[str] = field(default_factory=list)
    _lines: dict[Expression, Line | None] = field(default_factory=dict)  # of named values
    _keys: dict[Expression, Line] = field(default_factory=dict)  # at which tables are read
    _within: str = ""  # the value being read

    def __post_init__(self) -> None:
        for name in self.chain.names:
            self._consume(self._line(self.values.nodes[name]))

    def clocks(self, names: Iterable[str]) -> frozenset[str]:
        """The clocks that these values change with. A cohort's totals keep clocks of their own."""
        return self.values.axes(names).intersection(CLOCKS)

    @cached_property
    def by_cycles(self) -> Arguments:
        """The values as they are read at the start of each cycle."""
        return _Rewriting(self, {}, {}, centred=False).values()

    @cached_property
    def in_parts_of_cycles(self) -> Arguments:
        """The same where every curve is averaged over a span that is shorter than a cycle."""
        return _Rewriting(self, dict.fromkeys(self.curves, TIME), {}, centred=False).values()

    @cached_property
    def continuously(self) -> Arguments:
        """The values as they are read in the middle of each step."""
        return _Rewriting(self, self.curves, self._keys, centred=True).values()

    def _consume(self, line: Line | None) -> None:
        if line:
            self.smooth.add(line.clock)

    def _line(self, node: Expression) -> Line | None:
        """The line that this node is, if it is one. Reading it notes all that it does."""
        if not _clocks(node):
            return None
        match node.kind:
            case Variable(name="age") if self.chain.has_age:
                return Line(TIME, self.values.nodes[self.chain.timing["start_age"]], _ONE)
            case Variable(name=name):
                return Line(name, _ZERO, _ONE) if name in SPANS else None
            case Named(name=name):
                if node not in self._lines:
                    outer, self._within = self._within, name
                    self._lines[node] = self._line(node.args[0])
                    self._within = outer
                return self._lines[node]
            case Calculation():
                return self._line(node.kind.formula(self.values.rows, *node.args))
            case Apply(operation="negate"):
                return self._arithmetic("-", _ZERO, *node.args)
            case Apply(operation="+" | "-" | "*" | "/" as sign) if len(node.args) == 2:
                return self._arithmetic(sign, *node.args)
            case Apply(operation=sign) if sign in COMPARISONS:
                self._compare(sign, *node.args)
            case LookUp() if _lookup_of(node.args[0]):
                self._look_up(node, *node.args)
            case kind:
                for argument in node.args:
                    self._consume(self._line(argument))
                if isinstance(kind, MeanHazard) and (running := _running(node.args[0])):
                    self.curves[node] = running
                    self._drops(node.args[0], kind.per_year, kind.given(*node.args).get(TABLE))
        return None

    def _drops(self, clock: Expression, per_year: float, table: Expression | None) -> None:
        """A Kaplan-Meier table is followed as it steps: each drop has a brief step of its own."""
        if table and (line := self._line(clock)) and line.clock == TIME:
            for side in (-DROP, DROP):
                own = Line(TIME, (line.intercept + side) * per_year, line.slope * per_year)
                self.boundaries[Boundary(own, table)] = None

    def _compare(self, sign: str, left: Expression, right: Expression) -> None:
        if not (line := self._arithmetic("-", left, right)):
            return
        self.boundaries[Boundary(line)] = None
        # Ages are left out: `age <= 65` is how people speak of the whole of that year.
        is_inclusive = sign in (("<=", ">") if _clocks(left) else (">=", "<"))
        if sign in ("==", "!="):
            self.instants.append(self._within)
        elif is_inclusive and "age" not in left.axes | right.axes:
            self.inclusive.append(self._within)

    def _look_up(self, node: Expression, table: Expression, key: Expression) -> None:
        self._line(table)
        if line := self._line(key):
            self.boundaries[Boundary(line, table)] = None
            self._keys[node] = line
        elif running := _running(key):
            self._keys[node] = Line(running, _ZERO, _ONE)

    def _arithmetic(self, sign: str, first: Expression, second: Expression) -> Line | None:
        left, right = self._line(first), self._line(second)
        if not (line := left or right):
            return None

        def level(side: Expression) -> Line | None:
            return None if _clocks(side) else Line(line.clock, side, _ZERO)

        a, b = left or level(first), right or level(second)
        if a and b and a.clock == b.clock:
            if sign in ("+", "-"):
                parts = (apply(sign, *pair) for pair in zip(a[1:], b[1:], strict=True))
                return Line(a.clock, *parts)
            if (sign == "*" and not (left and right)) or (sign == "/" and not right):
                by = second if left else first
                return Line(a.clock, apply(sign, line.intercept, by), apply(sign, line.slope, by))
        self._consume(left)
        self._consume(right)
        return None


@dataclass
class _Rewriting:
    """The nodes that a cohort reads in place of those written."""

    reading: Reading
    curves: dict[Expression, str]  # each that is averaged over a span, and that span's clock
    keys: dict[Expression, Line]  # each look-up whose key runs on within a cycle
    centred: bool
    _made: dict[Expression, Expression] = field(default_factory=dict)

    def values(self) -> Arguments:
        written = self.reading.values
        return Arguments({name: self._new(n) for name, n in written.nodes.items()}, written.rows)

    def _new(self, node: Expression) -> Expression:
        if not _clocks(node):
            return node
        if node not in self._made:
            self._made[node] = self._rewritten(node)
        return self._made[node]

    def _rewritten(self, node: Expression) -> Expression:
        kind = node.kind
        if isinstance(kind, Calculation):
            return self._new(kind.formula(self.reading.values.rows, *node.args))
        args = [self._new(arg) for arg in node.args]
        if isinstance(kind, Apply) and kind.operation in COMPARISONS:
            return _with_slack(kind.operation, *args)
        if isinstance(kind, MeanHazard) and node in self.curves:
            args[1] = Variable(SPANS[self.curves[node]]).of()
            kind = replace(kind, centred=self.centred)
        elif node in self.keys:
            args[1] = self._held(node.args[0], args[1], self.keys[node])
        return kind.of(*args)

    def _held(self, table: Expression, key: Expression, line: Line) -> Expression:
        """A table that has a row at a cycle's start has one until that cycle's end."""
        lookup, nodes = _lookup_of(table), self.reading.values.nodes
        if lookup is None or lookup.beyond == NEAREST:
            return key
        first, last = (as_expression(min(max(x, -LARGEST), LARGEST)) for x in lookup.extent[:2])
        cycle = nodes["cycle" if line.clock == TIME else "cycle_in_state"]
        start = (cycle - 1) * nodes[self.reading.chain.timing["cycle_years"]]
        then = key - line.slope * (nodes[line.clock] - start)
        had_row = _with_slack("<=", first, then) * _with_slack("<=", then, last)
        return apply("ifelse", had_row, apply("min", apply("max", key, first), last), key)


def _clocks(node: Expression) -> frozenset[str]:
    return node.axes.intersection(CLOCKS)


def _running(node: Expression) -> str:
    """The clock that runs on within a cycle, if the node reads one."""
    return IN_STATE if IN_STATE in node.axes else TIME if node.axes & {TIME, "age"} else ""


def _lookup_of(table: Expression) -> Lookup | None:
    """None if an analysis has put its own draws in the table's place."""
    kind = lookup_node(table).args[0].kind
    return kind if isinstance(kind, Lookup) else None


def _with_slack(sign: str, left: Expression, right: Expression) -> Expression:
    """A comparison in which sides that are within SLACK count as equal."""
    low, high = right - SLACK, right + SLACK
    if sign in ("==", "!="):
        equal = apply("<=", low, left) * apply("<=", left, high)
        return equal if sign == "==" else 1 - equal
    return apply(sign, left, low if sign in ("<", ">=") else high)
