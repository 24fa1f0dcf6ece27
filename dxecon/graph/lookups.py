"""Tables that formulas read as functions, such as `mortality(age)`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.formulas.formula import CALL
from dxecon.formulas.operations import SLACK
from dxecon.graph.checked import Named
from dxecon.graph.declare import Declarations, annotated, read_value
from dxecon.graph.definitions import Computed, Drawn
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows, Values, in_draws
from dxecon.graph.life_tables import read_life_table
from dxecon.graph.named_values import Value
from dxecon.graph.streams import Array
from dxecon.graph.traits import ByLevel
from dxecon.spec.places import Place
from dxecon.spec.sections.lookups import (
    NEAREST,
    LifeTableLookup,
    LookupSpec,
    SexByTrait,
    TableLookup,
)
from dxecon.spec.sections.values import parse_value
from dxecon.tables import Table, read_table
from dxecon.tables.bands import JUST, Band, read_bands
from dxecon.tables.cells import squeezed
from dxecon.tables.filters import as_values, filtered

_EVERYONE = re.compile(r"(all|total|overall)( ages| people| persons| adults)?", re.IGNORECASE)


class Hole(NamedTuple):
    """Arguments, from `start` up to `end`, that fall on a faulty row or between two bands."""

    start: float
    end: float
    fault: str


class Extent(NamedTuple):
    """The arguments that a table has a value for."""

    low: float
    high: float
    holes: tuple[Hole, ...] = ()
    rows: tuple[str, ...] = ()  # where each key is in its file

    @classmethod
    def of(cls, keys: Array) -> "Extent":
        return cls(keys[0], keys[-1])


@dataclass(frozen=True, eq=False)
class Steps:
    """What a lookup evaluates to: the function that formulas call."""

    name: str
    keys: Array
    table: Array  # (key, row)
    beyond: Array | str | None
    place: Place
    extent: Extent

    def __call__(self, argument: Array) -> Array:
        low, high, holes, _ = self.extent
        for start, end, fault in holes:
            if (inside := (argument >= start - SLACK) & (argument < end - SLACK)).any():
                raise self.place.error(
                    f"the model reads {self.name}({argument[inside][0]:.6g}){in_draws(inside)}, "
                    f"which has no value. {fault}"
                )
        outside = ~((argument >= low - SLACK) & (argument <= high + SLACK))
        if self.beyond is None and outside.any():
            extent = in_draws(outside) or " in every draw"
            raise self.place.error(
                f"{self.name}({argument[outside][0]:.6g}) is outside its table{extent}: that runs "
                f"from {low:g} to {high:g}. Add rows, or say what lies beyond "
                f"with `beyond: {NEAREST}` or `beyond: VALUE`."
            )
        at = np.maximum(np.searchsorted(self.keys, argument + SLACK, side="right") - 1, 0)
        found = self.table[at, np.arange(self.table.shape[1])]
        if isinstance(self.beyond, np.ndarray):
            found = np.where(outside, self.beyond, found)
        return np.where(np.isnan(argument), np.nan, found)

    def undefined_rows(self) -> list[str]:
        """Those in which its formula of the columns gives no number."""
        return list(compress(self.extent.rows, (not np.isfinite(row).all() for row in self.table)))


@dataclass(frozen=True, eq=False)
class Lookup(Kind):
    """A lookup's definition and its node, whose arguments are its table and what lies beyond."""

    name: str
    keys: Array
    columns: Mapping[str, Array]  # each (key, 1)
    value: Computed | Drawn | str  # of those columns, or the name of one
    beyond: str | None  # a value's name, or NEAREST
    place: Place
    extent: Extent

    @property
    def edges(self) -> Array:
        """The arguments at which a row or a hole starts."""
        starts = [hole.start for hole in self.extent.holes if np.isfinite(hole.start)]
        return np.union1d(self.keys, starts)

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
        outside = beyond[0] if beyond else self.beyond
        return Steps(self.name, self.keys, whole, outside, self.place, self.extent)


@dataclass(frozen=True)
class TableColumn(Kind):
    """A column of a lookup's file."""

    lookup: Lookup
    column: str

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return self.lookup.columns[self.column]


def lookup_node(table: Expression) -> Expression:
    """The named node of a lookup itself, where `table` may be that of a choice by trait."""
    while isinstance(table.args[0].kind, Named):
        table = table.args[0]
    return table


def declare_lookup(name: str, spec: LookupSpec, place: Place, values: Declarations) -> None:
    """Read a lookup's table, and declare the function that formulas call."""
    values.claim(name, "lookup", place)
    beyond = NEAREST if spec.beyond == NEAREST else None
    if spec.beyond is not None and not beyond:
        beyond = values.value(f"{name}.beyond", spec.beyond, place / "beyond")
        if spec.confidential:
            values.values[beyond] = replace(values.values[beyond], confidential=True)
    _declare(name, spec, beyond, place, values)


def _declare(
    name: str, spec: LookupSpec, beyond: str | None, place: Place, values: Declarations
) -> None:
    if by_trait := _by_trait(spec, place, values):
        trait, cases = by_trait
        for level, own in cases.items():
            label = spec.label and f"{spec.label}, {level}"
            own = own.model_copy(update={"label": label})
            _declare(f"{name}.{level}", own, beyond, place, values)
        choice = ByLevel(trait, tuple(f"{name}.{level}{CALL}" for level in cases))
        values.add(name + CALL, Value(choice, place, finite=False))
        return
    if isinstance(spec, LifeTableLookup):
        keys, dying, text = read_life_table(spec, place)
        node = Lookup(name, keys, {"qx": dying[:, None]}, "qx", beyond, place, Extent.of(keys))
    else:
        node, text = _from_columns(name, spec, beyond, place)
    random = name if isinstance(node.value, Drawn) else ""
    values.add(name + CALL, annotated(Value(node, place, text, random=random, finite=False), spec))


def _by_trait(
    spec: LookupSpec, place: Place, values: Declarations
) -> tuple[str, dict[str, LookupSpec]] | None:
    """If the table differs by a trait: that trait, and the lookup of each level."""
    key = "sex" if isinstance(spec, LifeTableLookup) else "value"
    given, where = getattr(spec, key), place / key
    if isinstance(given, SexByTrait):
        given = {"by": given.by}
    if not (isinstance(given, Mapping) and "by" in given):
        return None
    trait = (where / "by").choose(given["by"], values.traits, "trait")
    levels, cases = values.traits[trait].names, {k: v for k, v in given.items() if k != "by"}
    if cases:
        where.every(cases, levels, f"level of {trait}")
    return trait, {own: spec.model_copy(update={key: cases.get(own, own)}) for own in levels}


def _from_columns(
    name: str, spec: TableLookup, beyond: str | None, place: Place
) -> tuple[Lookup, str]:
    source = (place / "file").table_source(spec.file)
    with (place / "file").blame():
        table = read_table(source, header=lambda cells: squeezed(spec.key) in map(squeezed, cells))
        if table.header.count("qx") > 1:
            raise InputError(
                f"{table.source}: this holds several life tables. Give it as `life_table`, with "
                "`sex`, in place of `file`, `key` and `value`."
            )
        table = _without_totals(filtered(table, spec.where), table.require(spec.key))
        if not len(table):
            raise InputError(f"{table.source}: there are no rows under the header.")
        bands = read_bands(table, table.require(spec.key))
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
        columns, faults = _numbers(table, names, value)
        if not (good := [band for band in bands if band.row not in faults]):
            raise InputError(faults[bands[0].row])
    rows, keys = [band.row for band in good], np.array([_key_of(band) for band in good])
    columns = {column: numbers[rows, None] for column, numbers in columns.items()}
    extent = _extent(table, bands, faults, is_endless=beyond == NEAREST)
    text = f"{spec.value} by {spec.key}, in {table.source}"
    if spec.where:
        kept = (f"{column} is {listed(as_values(own), 'or')}" for column, own in spec.where.items())
        text += f", where {listed(kept)}"
    return Lookup(name, keys, columns, value, beyond, place, extent), text


def _without_totals(table: Table, column: int) -> Table:
    """A row for everyone, such as All ages, is for no one argument."""
    rows = [row for row, key in enumerate(table.cells(column)) if not _EVERYONE.fullmatch(key)]
    return replace(table.keeping(rows), usual_mark=table.decimal_mark)


def _key_of(band: Band) -> float:
    """Its start. Any argument below the first key takes the first row, so <18 can have 0."""
    return band.start if np.isfinite(band.start) else min(0, np.ceil(band.end) - 1)


def _numbers(
    table: Table, names: list[str], value: Computed | Drawn | str
) -> tuple[dict[str, Array], dict[int, str]]:
    """These columns; and, by row, why a row gives no value."""
    columns, faults = {}, dict[int, str]()
    for name in names:
        columns[name], own = table.readable_numbers(table.require(name))
        faults = own | faults
    if isinstance(value, Drawn) and value.inputs <= columns.keys():

        def check(rows: list[int]) -> None:
            try:
                value.recipe.bind(lambda name: columns[name][rows])
            except InputError as error:
                if len(rows) == 1:
                    faults[rows[0]] = f"{table.place(rows[0])}: {error}"
                    return
                check(rows[: len(rows) // 2])
                check(rows[len(rows) // 2 :])

        if rows := [row for row in range(len(table)) if row not in faults]:
            check(rows)
    return columns, faults


def _extent(
    table: Table, bands: list[Band], faults: Mapping[int, str], *, is_endless: bool
) -> Extent:
    holes = [
        Hole(
            -np.inf if is_endless and band is bands[0] else band.start,
            np.inf if is_endless and band is bands[-1] else band.end,
            faults[band.row],
        )
        for band in bands
        if band.row in faults
    ]
    for band, after in pairwise(bands):
        if band.end < after.start:
            first, second = (table.row_numbers[own.row] for own in (band, after))
            gap = f"{table.source}: no band covers it, between rows {first} and {second}."
            holes.append(Hole(band.end, after.start, f"{gap} Add a row, or widen a band."))
    last = bands[-1]
    high = last.start if last.end - last.start < 2 * JUST else round(last.end - JUST, 12)
    rows = [table.place(band.row) for band in bands if band.row not in faults]
    return Extent(bands[0].start, high, tuple(holes), tuple(rows))
