"""The user's index of prices, as a value for each year."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import alias
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.price_years import BASE, Adjusted, index_name, year_of
from dxecon.graph.setting_values import SettingValue
from dxecon.graph.streams import Array
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.sections.costing import PriceIndex, PriceIndexSpec
from dxecon.tables import Table, read_table
from dxecon.tables.cells import squeezed

_YEARS = ("year", "financial year", "price year")
_INCREASE = re.compile(r"%|per ?cent|increase|change|growth|rate", re.IGNORECASE)


class _Year(NamedTuple):
    number: int
    text: str
    row: int


def declare_prices(spec: ModelSpec, values: Declarations, root: Place) -> None:
    """`price_index.2017` and so on, and `BASE` for the model's own year."""
    settings, place = spec.settings, root / "settings"
    if not settings.price_year:
        if settings.price_index is not None:
            raise (place / "price_index").error(
                "an index needs the year to bring costs to. Add `price_year` beside it."
            )
        return
    with (place / "price_year").blame():
        base = index_name(settings.price_year)
    if (stated := spec.about.price_year) and str(year_of(settings.price_year)) not in stated:
        raise (root / "about" / "price_year").error(
            f"this is {stated}, but the setting is {settings.price_year}. Keep only the setting."
        )
    if settings.price_index is None:
        return
    index = _read_index(settings.price_index, place / "price_index")
    for year, number in index.items():
        name = index_name(year)
        own = SettingValue(name, number, f"The price index in {year}.")
        values.add(name, Value(own, place / "price_index", label=f"Price index in {year}"))
    if base not in values.values:
        raise (place / "price_year").error(
            f"the index has no figure for {settings.price_year}, but only for {listed(index)}. "
            "Add that year to it, or choose one of those."
        )
    values.derive(BASE, alias(base), place / "price_year")


def _read_index(spec: PriceIndexSpec, place: Place) -> dict[str, float]:
    """By year, as the table writes it. One with no figure is left out."""
    given = spec if isinstance(spec, PriceIndex) else PriceIndex.model_construct(file=spec)
    source, headings = place.table_source(given.file), set(map(squeezed, _YEARS))
    with place.blame():
        table = read_table(source, header=lambda row: not headings.isdisjoint(map(squeezed, row)))
        at = table.require("year") if (found := table.find(*_YEARS)) is None else found
        years = _years(table, at)
        column, is_increase = _column(table, at, given)
        if not table.has_numbers(column):
            raise InputError(f"{table.source}: {table.header[column]} has no figures. Add them.")
        numbers, faults = table.readable_numbers(column)
        if is_increase:
            return _compounded(table, column, years, numbers, faults)
        index = {year: float(numbers[year.row]) for year in years if year.row not in faults}
        _check_levels(table, column, index)
    return {year.text: number for year, number in index.items()}


def _years(table: Table, column: int) -> list[_Year]:
    found: dict[int, _Year] = {}
    for row, text in enumerate(table.cells(column)):
        try:
            year = _Year(year_of(text.rstrip("*†")), text.rstrip("*†"), row)
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from None
        if (first := found.setdefault(year.number, year)) is not year:
            raise InputError(
                f"{table.place(row)}: {text} is also in row {table.row_numbers[first.row]}. Keep "
                "one row for each year."
            )
    return sorted(found.values())


def _column(table: Table, years: int, given: PriceIndex) -> tuple[int, bool]:
    """The column of figures, and whether they are yearly increases."""
    if name := given.index or given.increase:
        return table.require(name), bool(given.increase)
    others = [at for at in range(len(table.header)) if at != years and table.has_numbers(at)]
    if (at := table.require("index") if not others else table.find("index")) is None and others[1:]:
        raise InputError(
            f"{table.source}: it is not clear which column to read, of "
            f"{listed(table.header[at] for at in others)}. Name it, as in {{file: FILE, index: "
            "COLUMN}, or under `increase` if it holds yearly increases."
        )
    at = others[0] if at is None else at
    return at, bool(_INCREASE.search(table.header[at])) or "%" in "".join(table.cells(at))


def _compounded(
    table: Table, column: int, years: list[_Year], numbers: Array, faults: dict[int, str]
) -> dict[str, float]:
    """An index of 100 in the first year, whose own increase is not needed."""
    cells, heading = table.cells(column), table.header[column]
    bare = [abs(numbers[row]) for row in range(len(cells)) if "%" not in cells[row]]
    # In a workbook, a cell that shows 2.3% holds 0.023, so a heading alone cannot tell.
    if np.isfinite(bare).any() and not 0.3 < np.nanmax(bare) < 50:
        raise InputError(
            f"{table.source}: it is not clear that {heading!r} holds increases in percent. Type "
            "each as 2.3 or 2.3%. If it is the index itself, name it under `index`."
        )
    index = {years[0].text: (level := 100.0)}
    for before, year in pairwise(years):
        if year.row in faults or year.number != before.number + 1:
            raise InputError(
                faults.get(year.row)
                or f"{table.place(year.row)}: {year.text} follows {before.text}, but increases "
                "need a row for every year. Add the missing ones."
            )
        level *= 1 + numbers[year.row] / (1 if "%" in cells[year.row] else 100)
        index[year.text] = float(level)
    return index


def _check_levels(table: Table, column: int, index: dict[_Year, float]) -> None:
    """Prices do not fall by a fifth in a year, as increases and a rebased index appear to."""
    before = 0.0
    for year, number in index.items():
        if number <= 0.8 * before:
            raise InputError(
                f"{table.place(year.row)}: {table.header[column]} is {number:g}"
                f"{f', after {before:g}' if before else ''}, which an index of prices cannot be. "
                "If these are yearly increases, write {file: FILE, increase: COLUMN}; if the index "
                "starts again here, put it all on one base."
            )
        before = number
    if index and max(index.values()) < 20 and 1 not in index.values():
        raise InputError(
            f"{table.source}: {table.header[column]} is neither 1 in some year nor near 100, so "
            "may hold yearly increases. If it does, write {file: FILE, increase: COLUMN}; if not, "
            "multiply it by 100."
        )


def check_adjusted_once(graph: Graph) -> None:
    for name, value in graph.values.items():
        if isinstance(own := value.definition, Adjusted):
            for other in sorted(graph.behind([own.amount])):
                if isinstance(graph.values[other].definition, Adjusted):
                    raise (value.place / "price_year").error(
                        f"{name} rests on {other}, which is at the model's prices already, so "
                        "would be adjusted twice. Give a `price_year` only to each unit cost."
                    )
