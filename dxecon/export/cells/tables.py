"""A lookup as columns of cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dxecon.export.cells.book import Book, Found
from dxecon.export.cells.terms import ROWS, Axis, Cell, Term, op
from dxecon.formulas.operations import SLACK
from dxecon.graph.checked import Named, named_behind
from dxecon.graph.expressions.nodes import DRAW, Expression, NoFormulaError
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.lookups import Hole, Lookup, TableColumn, lookup_node
from dxecon.spec.sections.lookups import NEAREST


@dataclass
class Tables:
    book: Book
    means: Rows
    draws: Rows
    translate: Callable[[Expression], Term]
    axes: dict[str, Axis] = field(default_factory=dict)  # by lookup
    _written: dict[str, Named] = field(default_factory=dict)

    def values(self, node: Expression, named: Named, lookup: Lookup) -> Cell:
        """The column of its values, beside that of its keys."""
        title, table = lookup.name, node.args[0].args[0]
        if title not in self.axes:
            axis = self.axes[title] = Axis(ROWS, title, len(lookup.keys), named.value.source)
            keys = Cell(f"{title}.key", axis, stands_for=axis)
            axis.keys = self.book.input(axis, keys, lambda: (lookup.keys, None))
            self._written[title] = named

        def stored() -> Found:
            means, draws = (rows[node].table for rows in (self.means, self.draws))
            return means[:, 0], draws if draws.shape[-1] > 1 else None

        if named.value.confidential and self.book.redact:
            return self._column(title, "value", stored)
        try:
            formula = self.translate(table)
        except NoFormulaError as error:
            if table.axes - {DRAW}:
                raise  # it changes with the cycle, so the cohort is pasted
            basis = named_behind([table])
            formula = cell = self._column(title, "value", stored, basis)
            cell.pasted = str(error) if basis else ""
        if formula.axis is not self.axes[title]:
            raise NoFormulaError(f"the table {title} changes with the cycle")
        if isinstance(formula, Cell):
            return formula
        return self.book.named(f"{title}.value", formula, written=named.value)

    def column(self, given: TableColumn) -> Cell:
        numbers = given.lookup.columns[given.column][:, 0]
        return self._column(given.lookup.name, given.column, lambda: (numbers, None))

    def value_at(self, table: Expression, key: Expression) -> Term:
        table = lookup_node(table)
        column, at, (whole,) = self.translate(table), self.translate(key), table.args
        assert isinstance(whole.kind, Lookup) and column.axis and column.axis.keys
        found = op("lookup", column.axis.keys, column, at)
        low, high, holes, _ = whole.kind.extent
        for start, end in _joined(holes):
            found = op("ifelse", _between(start, at, end - SLACK), op("undefined"), found)
        if whole.kind.beyond == NEAREST or (low, high) == (-np.inf, np.inf):
            return found
        beyond = self.translate(whole.args[1]) if whole.kind.beyond else op("undefined")
        if [low, high] == whole.kind.keys[[0, -1]].tolist():
            return op("ifelse", op("within", column.axis.keys, at), found, beyond)
        return op("ifelse", _between(low, at, high + SLACK), found, beyond)

    def _column(
        self, title: str, label: str, find: Callable[[], Found], basis: Sequence[Named] = ()
    ) -> Cell:
        named = self._written[title]
        cell = Cell(f"{title}.{label}", self.axes[title], written=named.value, stands_for=named)
        cell.basis, cell.secret = [*basis], any(each.value.confidential for each in (named, *basis))
        return self.book.input((title, label, *basis), cell, find)


def _joined(holes: Sequence[Hole]) -> list[tuple[float, float]]:
    """Neighbours as one, which keeps a formula short."""
    spans: list[tuple[float, float]] = []
    for start, end, _ in sorted(holes):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
    return spans


def _between(start: float, at: Term, end: float) -> Term:
    sides = [op(">=", at, start - SLACK)] if np.isfinite(start) else []
    sides += [op("<", at, end)] if np.isfinite(end) else []
    return op("*", *sides) if sides[1:] else sides[0]
