"""Sheets as cells that can be filled in any order, and the styles that tell their kinds apart."""

import math
import re
import textwrap
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname, xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from dxecon.errors import InputError

# Excel's limits. Past one, XlsxWriter cuts in silence, or writes a file that will not open.
MOST_ROWS, LONGEST_FORMULA, LONGEST_TEXT = 1_048_576, 8_192, 32_767
TOP = 3  # the row of a sheet's header
TALLEST = 409  # points, in one row
DATA_TABLE = "TABLE:"  # starts the formula of one, before the cell that takes each row's value
NAVY, GREY = "#1F3864", "#595959"
_BOX = {"border": 1, "border_color": "#BFBFBF"}
STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15, "font_color": NAVY},
    "note": {"italic": True, "font_color": GREY},
    "header": {
        "bold": True,
        "font_color": "white",
        "bg_color": NAVY,
        "text_wrap": True,
        "valign": "bottom",
    },
    "band": {"bold": True, "font_color": NAVY, "bg_color": "#DDE5F3"},
    "input": {"font_color": "#0000FF", "bg_color": "#FFF9DB", **_BOX},
    "stored": {"font_color": GREY, "bg_color": "#F2F2F2"},
    "pasted": {"font_color": "#843C0C", "bg_color": "#FCE4D6", **_BOX},
    "secret": {"bg_color": "#00FFFF", "underline": 1},
    "total": {"bold": True, "top": 1, "top_color": "#BFBFBF"},
    "alert": {"bold": True, "font_color": "#C00000"},
    "bold": {"bold": True},
    "wrap": {"text_wrap": True},
    "right": {"align": "right"},
    "quoted": {"quote_prefix": True},  # it stays text even after someone edits the cell
    "money": {"num_format": "#,##0.00"},
    "whole": {"num_format": "#,##0"},
    "share": {"num_format": "0.0000"},
    "fine": {"num_format": "0.000000"},
    "short": {"num_format": "#,##0.0####"},
    "large": {"num_format": '[>=1000000000000000]"any";#,##0'},
    "unbounded": {"num_format": '[>=1000000000000000]"infinite";#,##0.0000'},
    "gap": {"num_format": "0.0E+00"},
    **{f"indent{level}": {"indent": level, "align": "left"} for level in range(1, 16)},
}
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Formula(NamedTuple):
    text: str
    value: Any  # what it gives, for a reader that does not calculate
    array: bool = False
    shape: tuple[int, int] = (1, 1)  # the rows and columns that an array fills


class _Worksheet(Worksheet):  # type: ignore[misc]
    """XlsxWriter has no data tables, but a file holds one much as it holds an array formula."""

    def _write_cell_array_formula(self, formula: str, cell_range: str) -> None:
        if not formula.startswith(DATA_TABLE):
            super()._write_cell_array_formula(formula, cell_range)
            return
        table = {"t": "dataTable", "ref": cell_range, "dt2D": 0, "dtr": 0}
        self._xml_empty_tag("f", [*table.items(), ("r1", formula.removeprefix(DATA_TABLE))])


@dataclass
class Pages:
    workbook: Workbook
    pages: list["Page"] = field(default_factory=list)
    _formats: dict[str, Any] = field(default_factory=dict)

    def add(
        self, name: str, title: str = "", note: str = "", *, colour: str = GREY, margin: int = 0
    ) -> "Page":
        """A new sheet, with its title and note in the column `margin`."""
        taken = {page.name.lower() for page in self.pages}
        plain = re.sub(r"[^\w ,.-]|[^\0-\uffff]", "", name)  # Excel would count the latter twice
        names = (plain[:31] if n == 1 else f"{plain[:25]} {n}" for n in range(1, len(taken) + 2))
        name = next(name.strip() for name in names if name.strip().lower() not in taken)
        sheet = self.workbook.add_worksheet(name, _Worksheet)
        sheet.set_tab_color(colour)
        sheet.set_paper(9)  # A4
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&RPage &P of &N")
        self.pages.append(page := Page(self, sheet, name, note))
        if title:
            sheet.hide_gridlines(2)
            page.put(0, margin, title, "title")
            page.put(1, margin, note, "note")
        return page

    def format(self, style: str) -> Any:
        if style not in self._formats:
            properties = {k: v for name in style.split() for k, v in STYLES[name].items()}
            self._formats[style] = self.workbook.add_format({"valign": "top"} | properties)
        return self._formats[style]


@dataclass
class Page:
    pages: Pages
    sheet: Any
    name: str
    note: str
    _cells: dict[tuple[int, int], tuple[Any, str]] = field(default_factory=dict)
    _widths: tuple[float, ...] = ()

    def put(self, row: int, column: int, content: Any, style: str = "") -> None:
        if row >= MOST_ROWS:
            raise self._too_much(f"over {MOST_ROWS:,} rows")
        self._cells[row, column] = content, style

    def row(self, row: int, contents: list[Any], style: str = "", start: int = 0) -> None:
        for column, content in enumerate(contents, start):
            self.put(row, column, content, style)

    def header(self, row: int, texts: list[str], numbers: range | tuple[int, ...] = ()) -> None:
        for column, text in enumerate(texts):
            self.put(row, column, text, "header" + " right" * (column in numbers))

    def band(self, row: int, text: str, width: int) -> None:
        self.row(row, [text, *[""] * (width - 1)], "band")

    def widths(self, *widths: float) -> None:
        self._widths = widths
        for column, width in enumerate(widths):
            self.sheet.set_column(column, column, width)

    def at(self, row: int, column: int, rows: int = 1, columns: int = 1) -> str:
        """A fixed reference, for use on any sheet."""
        corners = [(row, column), (row + rows - 1, column + columns - 1)]
        cells = (xl_rowcol_to_cell(*corner, True, True) for corner in dict.fromkeys(corners))
        return f"{self.prefix}{':'.join(cells)}"

    @property
    def prefix(self) -> str:
        return f"{quote_sheetname(self.name)}!"

    @cached_property
    def _own(self) -> re.Pattern[str]:
        return re.compile(rf"(?<![\w']){re.escape(self.prefix)}")

    def define(self, name: str, row: int, column: int, rows: int = 1) -> None:
        self.pages.workbook.define_name(name, f"={self.at(row, column, rows)}")

    def flag(self, first: tuple[int, int], last: tuple[int, int], text: str) -> None:
        """Show in red any of these cells that starts with the text."""
        rule = {"type": "text", "criteria": "begins with", "value": text}
        self.sheet.conditional_format(*first, *last, rule | {"format": self.pages.format("alert")})

    def flush(self) -> None:
        """Row by row, since the workbook keeps only one row in memory."""
        self._fit_rows()
        for (row, column), (content, style) in sorted(self._cells.items()):
            if isinstance(content, float | np.ndarray) and math.isnan(content):
                content = Formula("NA()", content)
            if isinstance(content, str) and content.startswith(tuple("=+-@")):
                style += " quoted"
            form = self.pages.format(style)
            if isinstance(content, Formula):
                text, value = self._own.sub("", content.text), _cached(content.value)
                if len(text) >= LONGEST_FORMULA:
                    raise self._too_much(f"a formula of over {LONGEST_FORMULA:,} characters")
                if content.array:
                    last = row + content.shape[0] - 1, column + content.shape[1] - 1
                    self.sheet.write_array_formula(row, column, *last, text, form, value)
                else:
                    self.sheet.write_formula(row, column, text, form, value)
            elif not isinstance(content, str):
                self.sheet.write_number(row, column, float(content), form)
            elif content:
                self.sheet.write_string(row, column, writable(content), form)
            else:
                self.sheet.write_blank(row, column, None, form)
        self._cells.clear()

    def _too_much(self, what: str) -> InputError:
        return InputError(
            f"The sheet {self.name} would have {what}, which is Excel's limit. "
            "Export the model to R."
        )

    def _fit_rows(self) -> None:
        """Not every program makes room for text that wraps."""
        lines: dict[int, int] = {}
        for (row, column), (content, style) in self._cells.items():
            text = content.value if isinstance(content, Formula) else content
            if isinstance(text, str) and {"wrap", "header"} & set(style.split()):
                width = self._widths[min(column, len(self._widths) - 1)] - 2 * ("indent" in style)
                lines[row] = max(lines.get(row, 1), len(textwrap.wrap(text, int(width))))
        for row, count in lines.items():
            if count > 1:
                self.sheet.set_row(row, min(15 * count + 2, TALLEST))


def as_given(value: Any) -> str:
    """The style of an input or a column of them: short numbers as they are, long ones rounded."""
    size = np.abs(value).max()
    if np.all(np.round(value, 5) == value) or size < 1e-3:
        return ""
    return " fine" if np.ndim(value) and size <= 1 else " short"  # as a life table is published


def digits(values: Any) -> str:
    """The style that shows numbers of this size well."""
    known = np.abs(np.asarray(values, float))
    if (np.asarray(values) >= 1e100).any():  # what stands for infinity would show as ###
        return "unbounded"
    size = known[known < 1e100].max(initial=0)
    return "money" if size >= 100 else "fine" if 0 < size < 0.01 else "share"


def writable(text: str) -> str:
    """As a cell can hold it. Excel counts its length in UTF-16's units of two bytes."""
    text = _UNWRITABLE.sub(" ", text)
    if len(raw := text.encode("utf-16-le")) > 2 * LONGEST_TEXT:
        return raw[: 2 * LONGEST_TEXT - 2].decode("utf-16-le", "ignore") + "…"
    return text


def _cached(value: Any) -> float | str:
    if isinstance(value, str):
        return writable(value)
    return float(value) if math.isfinite(value) else "#N/A" if math.isnan(value) else "#NUM!"
