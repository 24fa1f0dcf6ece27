"""The rows of a sheet of inputs, each as the value that a model file would have."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dxecon.errors import InputError, listed, nearest, warn
from dxecon.files import File
from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.input_sheets.figures import FIGURES, as_distribution
from dxecon.spec.places import Origin, Place, Typed
from dxecon.spec.yaml_reader import read_scalar, read_yaml
from dxecon.tables import Table, read_table
from dxecon.tables.cells import as_error, is_span, squeezed, written
from dxecon.tables.workbook import Workbook, is_workbook

MAX_INPUTS = 10_000
_TEXTS = ("price_year", "label", "source")
COLUMNS = ("name", "value", "distribution", *FIGURES, *_TEXTS, "confidential", "public")
_OTHER_HEADINGS = {
    "name": "parameter parametername variable variablename input",
    "value": "basecase basecasevalue",
    "distribution": "dist psadistribution",
    "se": "standarderror stderr stderror",
    "sd": "standarddeviation",
    "lower": "lowerlimit lowerbound lowerci lower95%ci lower95% 95%cilower lcl lci",
    "upper": "upperlimit upperbound upperci upper95%ci upper95% 95%ciupper ucl uci",
    "a": "alpha",
    "b": "beta",
    "price_year": "priceyear costyear yearofprices pricebase priceyears",
    "label": "description",
    "source": "reference",
}
_MEANINGS = {
    heading: column
    for column in COLUMNS
    for heading in (column, *_OTHER_HEADINGS.get(column, "").split())
}
_NOTHING = ("", "-", "\u2013", "\u2014", "na", "n/a")
_REMARK = re.compile(r"note|comment|remark|#", re.IGNORECASE)
_FIXED = ("fixed", "none", "constant")
_YES, _NO = ("true", "yes", "y", "1", "x", "cic", "aic"), ("false", "no", "n", "0", *_NOTHING)


@dataclass(frozen=True)
class Input:
    """One row."""

    name: str
    value: object  # as a model file would have it, or None if the row gives none
    notes: dict[str, Any]  # its label, source and marks
    cells: dict[str, str]  # where its `name`, its `value`, those two as a `whole` and each note are

    def error(self, part: str, message: str) -> InputError:
        """An error to raise, whose message starts with the cell of that part."""
        return InputError(f"{self.cells[part]}: {message}")


def read_inputs(source: File | pd.DataFrame) -> Iterator[Input]:
    """Of a workbook, every sheet that has the headings is read, unless one is named."""
    sources = [source]
    if isinstance(source, File) and is_workbook(source) and not source.sheet:
        sheets = Workbook(source).candidates(_is_header)
        sources = [File(source.path, source.raw, sheet=sheet) for sheet in sheets] or sources
    for each in sources:
        table = read_table(each, header=_is_header)
        Place(Origin(table.source)).limit(MAX_INPUTS, (len(table), "rows"))
        columns = _columns(table)
        rows = (_Row(table, columns, row) for row in range(len(table)))
        yield from (row.read() for row in rows if row.text("name") or row.has_figures)


def _is_header(cells: Sequence[str]) -> bool:
    meant = {_MEANINGS.get(squeezed(cell)) for cell in cells}
    return "name" in meant and not meant.isdisjoint({"value", "distribution", "mean"})


def _columns(table: Table) -> dict[str, int]:
    """The position of each column that is read. Our own heading comes before another for it."""
    found = {}
    for column in COLUMNS:
        at = table.find(column)
        if at is None and column in _OTHER_HEADINGS:
            at = table.find(*_OTHER_HEADINGS[column].split())
        if at is not None:
            found[column] = at
    table.require("name" if "name" not in found else table.header[found["name"]])
    if not found.keys() & {"value", "distribution", "mean"}:
        table.require("value")
    for at in range(len(table.header)):
        if at not in found.values() and not table.is_blank(at):
            _check_unread(table, at, found)
    return found


def _check_unread(table: Table, at: int, found: Collection[str]) -> None:
    """Remarks may stand in any column. But to miss a distribution, or a mark, would do harm."""
    heading, missing = table.header[at], [c for c in COLUMNS if c not in found and len(c) > 1]
    cells, words = set(map(squeezed, table.cells(at))), re.findall(r"\w+", heading.lower())
    hint = "".join(dict.fromkeys(nearest(w, ["confidential"]) for w in words if len(w) > 3))
    if "confidential" in found:
        hint = ""
    if "price_year" in missing and "year" in words and re.search("(?i)^[^#]*(price|cost)", heading):
        hint = " Call it 'price_year' to adjust costs, or start it with # if it is only a remark."
    if "distribution" in missing and not cells.isdisjoint(FAMILIES):
        hint = " Did you mean 'distribution'?"
    what = f"{table.source}: column {_letters(at)}, {heading!r},"
    if hint:
        raise InputError(f"{what} is not one that dxecon reads.{hint} Rename it.")
    if table.has_numbers(at) and not _REMARK.match(heading):
        warn(
            f"{what} is not read.{nearest(heading, missing)} If it holds only remarks, start its "
            "heading with # or Note."
        )


def _letters(column: int) -> str:
    """As a spreadsheet names a column: A for 0, and AA for 26."""
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


@dataclass(frozen=True)
class _Row:
    table: Table
    columns: dict[str, int]
    row: int

    def text(self, column: str) -> str:
        text = self.table.columns[self.columns[column]][self.row] if column in self.columns else ""
        return "" if text.lower() in _NOTHING and column != "name" else text

    def cell(self, *columns: str) -> str:
        number = self.table.row_numbers[self.row]
        if not (held := sorted(self.columns[each] for each in columns if each in self.columns)):
            return self.table.place(self.row)
        if not self.table.files:  # a DataFrame has no addresses
            return f"{self.table.place(self.row)}, {listed(self.table.header[at] for at in held)}"
        addresses = listed(f"{_letters(at)}{number}" for at in held)
        return f"{self.table.source}, cell{'s' if len(held) > 1 else ''} {addresses}"

    @property
    def has_figures(self) -> bool:
        return any(map(self.text, ("value", "distribution", *FIGURES)))

    def read(self) -> Input:
        for column in self.columns:
            if fault := as_error(self.text(column)):
                raise InputError(f"{self.cell(column)}: the {column} {fault}")
        if not (name := self.text("name")):
            raise InputError(f"{self.cell('name')}: the name is blank. Give one, or clear the row.")
        notes: dict[str, Any] = {key: self.text(key) for key in _TEXTS}
        notes = {key: text for key, text in notes.items() if text}
        if (mark := self.text("confidential").lower()) not in (*_YES, *_NO):
            raise InputError(
                f"{self.cell('confidential')}: write yes or no under confidential, not {mark!r}."
            )
        if mark in _YES:
            notes["confidential"] = True
        if self.text("public"):
            notes["public"] = self._as_written("public")
        given = [column for column in ("value", "distribution", *FIGURES) if self.text(column)]
        cells = {key: self.cell(key) for key in ("name", *notes)}
        cells["value"] = self.cell(*given or ["value" if "value" in self.columns else "mean"])
        cells["whole"] = self.cell("name", *given)
        return Input(name, self._value(given) if given else None, notes, cells)

    def _value(self, given: list[str]) -> object:
        figures = {key: self._as_written(key) for key in given if key != "distribution"}
        family, where = self.text("distribution"), Place(Origin(self.cell(*given)))
        if "(" in family and "value" not in figures:  # the whole distribution is in that cell
            figures["value"], family = family, ""
        family = squeezed(family)
        if family in ("", *_FIXED):
            own = [figures[key] for key in ("value", "mean") if key in figures]
            if others := [key for key in figures if key not in ("value", "mean")]:
                raise where.error(
                    f"no distribution is named to take the {listed(others)}. Name one under "
                    "`distribution`, such as beta or gamma, or keep only the value."
                )
            if not own or own[0] != own[-1]:
                raise where.error("give one value, under either `value` or `mean`.")
            return own[0]
        named = Place(Origin(self.cell("distribution")))
        if family in ("dirichlet", "multinormal"):
            raise named.error(
                "a joint input takes one row. Write it under `value` as a model file has it, such "
                "as {dirichlet: {early: 30, late: 12}}."
            )
        named.choose(family, [*FAMILIES, _FIXED[0]], "distribution")
        self._check_percentages(figures)
        with where.blame():
            return as_distribution(family, figures)

    def _is_percentage(self, column: str) -> bool:
        at = self.table.row_numbers[self.row], self.columns[column]
        return self.text(column).endswith("%") or at in self.table.percentages

    def _check_percentages(self, figures: dict[str, object]) -> None:
        """Beside a mean that is no percentage, a spread of 10% may be a share of that mean."""
        centres = (key for key in ("value", "mean", "median", "mode") if key in figures)
        if not (centre := next(centres, "")) or self._is_percentage(centre):
            return
        mean = figures[centre]
        is_proportion = isinstance(mean, float) and 0 <= mean <= 1
        for key in ("se", "sd") if is_proportion else ("se", "sd", "lower", "upper"):
            if isinstance(share := figures.get(key), float) and self._is_percentage(key):
                of_it = f"{share * mean:g}" if isinstance(mean, float) else f"{share:g} * ({mean})"
                raise InputError(
                    f"{self.cell(key)}: the {key} is {100 * share:g}% beside a {centre} of {mean}, "
                    f"so could mean {of_it} or {share:g}. Write the one that is meant, in a cell "
                    "that does not show %."
                )

    def _as_written(self, column: str) -> object:
        """A number however it was typed; a list or a joint input; or else the text."""
        text, cell = self.text(column), self.cell(column)
        number = self.table.number(text.removesuffix("%"), what=f"{cell}: the {column}")
        if number is None and is_span(text):
            raise InputError(
                f"{cell}: the {column} is {text!r}, which looks like a range. Put its ends under "
                "`lower` and `upper`, and name a `distribution`. If it is arithmetic, put it in "
                "brackets."
            )
        if number is None:
            return read_yaml(text, cell)[0] if text[0] in "[{" else text
        if text.endswith("%"):
            return Typed(f"{number / 100:.15g}")
        typed = read_scalar(text)  # which keeps 2.900, for the check of amounts of money
        return typed if typed == number else Typed(written(number))
