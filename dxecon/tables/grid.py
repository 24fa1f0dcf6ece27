"""From the rows of a file or sheet to a table: where its header is, and where its data end."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from dxecon.errors import InputError, listed, warn
from dxecon.tables.cells import is_number, is_word, parse
from dxecon.tables.limits import check_size
from dxecon.tables.table import Numbers, Table

HeaderTest = Callable[[Sequence[str]], bool]

_TOTAL = re.compile(
    r"\W*((grand )?totals?|sum|overall|pooled|combined|all)( studies)?[\W\dn]*", re.IGNORECASE
)
STATISTIC = re.compile(
    r"(mean|average|(grand )?total|sum|median|min(imum)?|max(imum)?|s\.?[de]\.?|st\.? ?dev"
    r"|standard (deviation|error)|variance|(lower|upper)( .*)?|[\d.,]+ ?(%|th) ?[a-z]+)s?:?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(
    r"(sources?|notes?|abbreviations?|key) ?:.*|[*†#] ?\w+ .*|END", re.IGNORECASE
)


class Row(NamedTuple):
    number: int
    cells: list[str]  # up to the last that holds anything
    width: int = 0  # in a text file, with the blank cells after it
    line: int = 0  # in a text file, the line on which it ends


class Header(NamedTuple):
    passes: bool
    fits: bool  # it has several cells, and the next row has as many
    words: int
    even: bool  # the next row has as many, if only one
    at: int  # among the rows that hold anything


def filled(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_header(rows: Sequence[Row], test: HeaderTest) -> Header | None:
    """The wordiest row that passes the test or, if none does, the wordiest of all."""

    def merit(at: int) -> tuple[bool, int, bool]:
        cells, below = rows[at].cells, rows[min(at + 1, len(rows) - 1)].cells
        words = sum(map(is_word, cells))
        passes = bool(words) and test([cell.lower() for cell in cells])
        return passes, words, bool(words) and any(map(is_number, below))

    if not rows:
        return None
    passes, words, _ = merit(at := max(range(len(rows)), key=merit))
    even = rows[at].width == rows[min(at + 1, len(rows) - 1)].width
    return Header(passes, even and len(rows[at].cells) > 1, words, even, at)


def spanning(rows: Sequence[Row], at: int) -> tuple[str, ...]:
    """Each label in the row above the header stands for its column and the blanks to its right."""
    width = len(rows[at].cells)
    labels = [*(rows[at - 1].cells if at else []), *[""] * width][:width]
    return tuple(accumulate(labels, lambda left, label: label or left))


def from_rows(source: str, rows: Sequence[Row], at: int) -> Table:
    """The table under the header. Cells beyond its last heading are remarks, and are not read."""
    names = rows[at].cells
    if all(is_number(name) for name in names if name) and not _are_positions(names):
        raise InputError(
            f"{source}: the first row holds numbers ({listed(names, most=4)}), not headings. Add "
            "a row above it that names each column."
        )
    check_size(source, rows=len(rows) - at, columns=len(names))
    # A header comes again where files were joined, or where its cells are merged over two rows.
    body = [row for row in rows[at + 1 :] if any(row.cells[: len(names)]) and row.cells != names]
    padded = zip_longest(names, *(row.cells[: len(names)] for row in body), fillvalue="")
    columns = tuple(column[1:] for column in padded)
    return Table(source, tuple(names), columns, [row.number for row in body], spanning(rows, at))


def _are_positions(names: list[str]) -> bool:
    given = [name for name in names if name]
    return any(given == [str(first + at) for at in range(len(given))] for first in (0, 1))


def without_foot(table: Table) -> Table:
    """Without footnotes, and without a last row that is called a total and is one."""
    end = len(table)
    for row in _from_the_end(table):
        first, *rest = filter(None, table.row(row))
        prose = len(table.header) > 1 and not rest and len(first.split()) > 2
        if not (_FOOTNOTE.fullmatch(first) and not any(map(is_number, rest))) and not (
            prose and (end < len(table) or table.row_numbers[row] > table.row_numbers[row - 1] + 1)
        ):
            break
        end = row
    if end < len(table):
        table = table.first(end, _unread(table, end, "a footnote"))
    if len(table) > 2 and _is_total(table, len(table) - 1):
        table = table.first(len(table) - 1, _unread(table, len(table) - 1, "the total"))
    return table


def without_statistics(table: Table) -> Table:
    """Draws without the means and so on beneath them. Any such row among them is refused."""
    end = len(table)
    for row in _from_the_end(table):
        if not STATISTIC.fullmatch(next(filter(None, table.row(row)))):
            break
        end = row
    if end < len(table):
        table = table.first(end, _unread(table, end, "a summary of the draws"))
        warn(table.notes[-1])
    for own in table.columns:
        for row, text in own.odd.items() if isinstance(own, Numbers) else enumerate(own):
            if text[:1].isalpha() and STATISTIC.fullmatch(text):
                raise InputError(
                    f"{table.place(row)}: {text!r} is a summary, not a draw. Delete the row."
                )
    return table


def _from_the_end(table: Table) -> range:
    return range(len(table) - 1, max(0, len(table) - 100), -1)


def _unread(table: Table, start: int, what: str) -> str:
    label = next(filter(None, table.row(start)))
    onward = " Nor is any row below it." if start < len(table) - 1 else ""
    return f"{table.place(start)} ({label[:40]}) is {what}, and is not read.{onward}"


def _is_total(table: Table, row: int) -> bool:
    """Half its numbers must be sums: the rest may be pooled percentages."""
    if not _TOTAL.fullmatch(next(filter(None, table.row(row)))):
        return False
    mark, sums = table.decimal_mark or ".", []
    for own in table.columns:
        if last := parse(own[row], mark):
            above: Iterable[float] = (
                np.nan_to_num(own.values[:row])
                if isinstance(own, Numbers)
                else (parse(text, mark) or 0 for text in own[:row])
            )
            sums.append(math.isclose(last, sum(above), rel_tol=1e-6))
    return 2 * sum(sums) >= len(sums) > 0
