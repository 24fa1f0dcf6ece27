"""Excel workbooks. A cell gives the value that was stored for it, and nothing is calculated."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from dxecon.errors import InputError, listed, nearest
from dxecon.files import MEGABYTE, File
from dxecon.tables.cells import UNCALCULATED, clean, squeezed, written
from dxecon.tables.grid import HeaderTest, Row, filled, find_header, from_rows
from dxecon.tables.limits import MAX_ROWS, MAX_TITLE_ROWS, MAX_UNZIPPED_MEGABYTES, check_size
from dxecon.tables.table import Table

ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MERGED = re.compile(rb"mergeCell ref=[\"']([A-Z]+)(\d+):[A-Z]+(\d+)")
_ADDRESS = re.compile(rb' r="([A-Z]{1,3})(\d{1,18})')
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")


def is_workbook(file: File) -> bool:
    return file.raw.startswith((ZIP, OLE))


class Workbook:
    def __init__(self, file: File) -> None:
        self.file, self.source = file, file.shown
        if file.raw.startswith(OLE):
            raise InputError(
                f"{self.source}: this is an old .xls workbook, or one locked with a password. In "
                "Excel, save it with no password as 'Excel Workbook (.xlsx)'."
            )
        with self._reading():
            self.archive = zipfile.ZipFile(io.BytesIO(file.raw))
            unzipped = sum(part.file_size for part in self.archive.infolist())
            if unzipped > MAX_UNZIPPED_MEGABYTES * MEGABYTE:
                raise InputError(
                    f"{self.source}: unzipped, the workbook is over the limit of "
                    f"{MAX_UNZIPPED_MEGABYTES} MB. Save the sheet by itself, or as CSV."
                )
            for part in self.archive.infolist():  # merely opening a sheet may parse all of it
                if part.file_size > MAX_ROWS:
                    xml = self.archive.read(part)
                    check_size(self.source, rows=xml.count(b"<row"), cells=xml.count(b"<c"))
            self.values = self._open(data_only=True)
            # A program that cannot calculate stores 0 for each formula, and asks Excel to do it.
            about = self.archive.read("xl/workbook.xml")
            self.uncalculated = bool(re.search(rb"fullCalcOnLoad=.(1|true)", about))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # of features that it skips
                yield
        except InputError:
            raise
        except Exception:  # the zip, XML and workbook layers each report damage in many ways
            raise InputError(
                f"{self.source}: this is not an .xlsx workbook, or it is damaged. Open it in Excel "
                "or LibreOffice, and save it as 'Excel Workbook (.xlsx)'."
            ) from None

    def _open(self, *, data_only: bool) -> Any:
        from openpyxl import load_workbook

        bytes_ = io.BytesIO(self.file.raw)
        return load_workbook(bytes_, read_only=True, data_only=data_only, keep_links=False)

    @cached_property
    def names(self) -> list[str]:
        """Those of the sheets that are not hidden."""
        return [sheet.title for sheet in self.values.worksheets if sheet.sheet_state == "visible"]

    def named(self, name: str) -> str:
        sheets = [sheet.title for sheet in self.values.worksheets]
        alike = [sheet for sheet in sheets if squeezed(sheet) == squeezed(name)]
        if name not in sheets and len(alike) != 1:
            raise InputError(
                f"{self.source}: there is no sheet {name!r}.{nearest(name, sheets)} The sheets are "
                f"{listed(sheets)}."
            )
        return name if name in sheets else alike[0]

    def candidates(self, header: HeaderTest) -> list[str]:
        """The sheets that have such a header."""
        found = {name: find_header(self._start(name), header) for name in self.names}
        return [name for name, best in found.items() if best and best.passes]

    def choose(self, header: HeaderTest) -> str:
        if len(self.names) == 1:
            return self.names[0]
        found = self.candidates(header)
        names = found or [name for name in self.names if self._start(name)] or self.names[:1]
        if len(names) != 1:
            state = "could each be the table" if found else "all lack the usual headings"
            raise InputError(
                f"{self.source}: the sheets {listed(names)} {state}. Name one after the file, as "
                f"in '{self.file.path.name}#{next(iter(names), 'Sheet1')}'."
            )
        return names[0]

    def table(self, name: str, header: HeaderTest) -> Table:
        source = f"{self.source}#{name}" if len(self.values.sheetnames) > 1 else self.source
        with self._reading():
            rows, percentages = self._whole(name, source)
        if (found := find_header(rows[:MAX_TITLE_ROWS], header)) is None:
            raise InputError(f"{source}: the sheet is empty. It needs a header and rows.")
        table = from_rows(source, rows, found.at)
        return replace(
            table, usual_mark=None, stored=True, files=(self.file,), percentages=percentages
        )

    def _start(self, name: str) -> list[Row]:
        with self._reading():
            rows = islice(_cells(self.values[name]), MAX_TITLE_ROWS)
            texts = (filled([_text(cell.value) for cell in row]) for row in rows)
            return [Row(number, cells) for number, cells in enumerate(texts, start=1) if cells]

    def _whole(self, name: str, source: str) -> tuple[list[Row], frozenset[tuple[int, int]]]:
        """Its rows, and the places of the numbers that it shows as percentages."""
        sheet = self.values[name]
        # openpyxl's quick mode tells neither of merged cells nor of whether there are formulas.
        xml = self.archive.read(sheet._worksheet_path)  # noqa: SLF001
        check_size(source, **_extent(xml))
        merged = _merged_rows(xml)
        formulas = _cells(self._open(data_only=False)[name]) if _FORMULA.search(xml) else None
        del xml
        rows, visited, passed = [], 0, 0
        percentages: set[tuple[int, int]] = set()
        spans: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text
        for number, row in enumerate(_cells(sheet), start=1):
            check_size(source, rows=number, cells=(visited := visited + len(row) + 1))
            cells = [_text(cell.value) for cell in row]
            percentages.update((number, at) for at, cell in enumerate(row) if _is_percentage(cell))
            if formulas and (doubtful := [at for at, c in enumerate(row) if self._is_doubtful(c)]):
                written_as, passed = next(islice(formulas, number - passed - 1, None)), number
                for at in (at for at in doubtful if written_as[at].data_type == "f"):
                    cells[at] = UNCALCULATED
            spans = {at: span for at, span in spans.items() if span[0] >= number}
            spans |= {at: (end, cells[at]) for at, end in merged.get(number, ()) if at < len(row)}
            for at, (_, text) in spans.items() if any(cells) else ():
                cells += [""] * (at + 1 - len(cells))
                cells[at] = text
            if filled(cells):
                rows.append(Row(number, cells))
        return rows, frozenset(percentages)

    def _is_doubtful(self, cell: Any) -> bool:
        """Whether, if it is a formula, its value is unknown. One that gave "" is typed as text."""
        if cell.value is None:
            return hasattr(cell, "row") and (cell.data_type != "str" or self.uncalculated)
        return self.uncalculated and cell.value == 0


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state too few, and the rest would be lost
    return sheet.iter_rows()


def _is_percentage(cell: Any) -> bool:
    return isinstance(cell.value, int | float) and "%" in cell.number_format


def _extent(xml: bytes) -> dict[str, int]:
    """The rows and cells that reading a sheet would visit, blank ones included."""
    from openpyxl.utils import column_index_from_string

    rows = cells = start = 0
    while (end := xml.find(b"</row>", start)) >= 0:
        if last := _ADDRESS.match(xml, max(xml.rfind(b' r="', start, end), start), end):
            rows, cells = int(last[2]), cells + column_index_from_string(last[1].decode())
        start = end + 1
    return {"rows": rows, "cells": cells}


def _merged_rows(xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """By first row, the column and last row of each cell that is merged downwards."""
    from openpyxl.utils import column_index_from_string

    found = defaultdict(list)
    for column, first, last in _MERGED.findall(xml, max(xml.rfind(b"sheetData>"), 0)):
        if first != last:
            found[int(first)].append((column_index_from_string(column.decode()) - 1, int(last)))
    return found


def _text(value: object) -> str:
    if isinstance(value, float):
        return written(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else clean(str(value))
