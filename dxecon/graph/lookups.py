"""Tables that formulas read as functions, such as `mortality(age)`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dxecon.errors import InputError
from dxecon.formulas.formula import CALL
from dxecon.formulas.operations import SLACK
from dxecon.graph.declare import Declarations, annotated, read_value
from dxecon.graph.definitions import Computed, Drawn
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows, Values, in_draws
from dxecon.graph.life_tables import read_life_table
from dxecon.graph.named_values import Value
from dxecon.graph.streams import Array
from dxecon.spec.places import Place
from dxecon.spec.sections.lookups import NEAREST, LifeTableLookup, LookupSpec, TableLookup
from dxecon.spec.sections.values import parse_value
from dxecon.tables import read_table
from dxecon.tables.cells import squeezed


@dataclass(frozen=True, eq=False)
class Steps:
    """What a lookup evaluates to: the function that formulas call."""

    name: str
    keys: Array
    table: Array  # (key, row)
    beyond: Array | str | None
    place: Place

    def __call__(self, argument: Array) -> Array:
        outside = ~((argument >= self.keys[0] - SLACK) & (argument <= self.keys[-1] + SLACK))
        if self.beyond is None and outside.any():
            extent = in_draws(outside) or " in every draw"
            raise self.place.error(
                f"{self.name}({argument[outside][0]:.6g}) is outside its table{extent}: that runs "
                f"from {self.keys[0]:g} to {self.keys[-1]:g}. Add rows, or say what lies beyond "
                f"with `beyond: {NEAREST}` or `beyond: VALUE`."
            )
        at = np.maximum(np.searchsorted(self.keys, argument + SLACK, side="right") - 1, 0)
        found = self.table[at, np.arange(self.table.shape[1])]
        if isinstance(self.beyond, np.ndarray):
            found = np.where(outside, self.beyond, found)
        return np.where(np.isnan(argument), np.nan, found)


@dataclass(frozen=True, eq=False)
class Lookup(Kind):
    """A lookup's definition and its node, whose arguments are its table and what lies beyond."""

    name: str
    keys: Array
    columns: Mapping[str, Array]  # each (key, 1)
    value: Computed | Drawn | str  # of those columns, or the name of one
    beyond: str | None  # a value's name, or NEAREST
    place: Place

    @property
    def inputs(self) -> frozenset[str]:
        names = frozenset() if isinstance(self.value, str) else self.value.inputs
        own = {self.beyond} if self.beyond and self.beyond != NEAREST else set()
        return frozenset(name for name in names if name not in self.columns) | own

    def expression(self, scope: Values) -> Expression:
        def read(name: str) -> Expression:
            return TableColumn(self, name).of() if name in self.columns else scope.expression(name)

        if isinstance(self.value, str):
            table = read(self.value)
        elif isinstance(self.value, Computed):
            table = calculation(self.value.formula, read)
        else:
            table = self.value.reading(read, len(self.keys))
        if self.beyond and self.beyond != NEAREST:
            return self.of(table, scope.expression(self.beyond))
        return self.of(table)

    def compute(self, rows: Rows, *args: Expression) -> Steps:
        table, *beyond = (rows[arg] for arg in args)
        whole = np.broadcast_to(table, (len(self.keys), table.shape[-1]))
        return Steps(self.name, self.keys, whole, beyond[0] if beyond else self.beyond, self.place)


@dataclass(frozen=True)
class TableColumn(Kind):
    """A column of a lookup's file."""

    lookup: Lookup
    column: str

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return self.lookup.columns[self.column]


def declare_lookup(name: str, spec: LookupSpec, place: Place, values: Declarations) -> None:
    """Read a lookup's table, and declare the function that formulas call."""
    values.claim(name, "lookup", place)
    if isinstance(spec, LifeTableLookup):
        keys, dying, text = read_life_table(spec, place)
        node = Lookup(name, keys, {"qx": dying[:, None]}, "qx", None, place)
    else:
        node, text = _from_columns(name, spec, place)
    if spec.beyond == NEAREST:
        node = replace(node, beyond=NEAREST)
    elif spec.beyond is not None:
        beyond = values.value(f"{name}.beyond", spec.beyond, place / "beyond")
        node = replace(node, beyond=beyond)
        if spec.confidential:
            values.values[beyond] = replace(values.values[beyond], confidential=True)
    random = name if isinstance(node.value, Drawn) else ""
    values.add(name + CALL, annotated(Value(node, place, text, random=random, finite=False), spec))


def _from_columns(name: str, spec: TableLookup, place: Place) -> tuple[Lookup, str]:
    source = (place / "file").table_source(spec.file)
    with (place / "file").blame():
        table = read_table(source, header=lambda cells: squeezed(spec.key) in map(squeezed, cells))
        if table.header.count("qx") > 1:
            raise InputError(
                f"{table.source}: this holds several life tables. Give it as `life_table`, with "
                "`sex`, in place of `file`, `key` and `value`."
            )
        keys = table.numbers(table.require(spec.key))
        if not len(keys):
            raise InputError(f"{table.source}: there are no rows under the header.")
        order = np.argsort(keys, kind="stable")
        for at in np.flatnonzero(np.diff(keys[order]) == 0):
            raise InputError(
                f"{table.place(order[at + 1])}: {spec.key} {keys[order[at]]:g} is also in row "
                f"{table.row_numbers[order[at]]}. Keep one row for each."
            )
    where = place / "value"
    value: Any = str(spec.value)
    names = [value]
    if table.find(value) is None:
        written = read_value(parse_value(spec.value, where), where, stream=name).definition
        if not isinstance(written, Computed | Drawn):
            raise where.error("name a column of the file, or give a formula of its columns.")
        value, names = written, [n for n in sorted(written.inputs) if table.find(n) is not None]
    with where.blame():
        if not names:
            table.require(str(spec.value))
        columns = {column: table.numbers(table.require(column))[order, None] for column in names}
    text = f"{spec.value} by {spec.key}, in {table.source}"
    return Lookup(name, keys[order], columns, value, None, place), text
