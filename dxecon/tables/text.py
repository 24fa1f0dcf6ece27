"""Tables in text, with any usual separator and encoding."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from dxecon.errors import InputError
from dxecon.files import MEGABYTE, File, decode
from dxecon.tables import large
from dxecon.tables.cells import clean
from dxecon.tables.grid import Header, HeaderTest, Row, filled, find_header, from_rows
from dxecon.tables.limits import MAX_TITLE_ROWS, check_size, count_lines
from dxecon.tables.table import Table

SEPARATORS = ",;\t|"
HEAD = MEGABYTE  # a longer file's start shows how to read the rest quickly
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's own hint


def read_text(file: File, header: HeaderTest) -> Table:
    source, raw = file.shown, file.raw
    check_size(source, rows=(lines := count_lines(raw)) - MAX_TITLE_ROWS)
    if len(raw) > HEAD and b"\0" in raw[:100]:  # UTF-16, whose lines cannot be cut by bytes
        raw = decode(raw, file.path).encode()
    end = len(raw)
    if end > HEAD and not (end := raw.rfind(b"\n", 0, HEAD) + 1 or raw.rfind(b"\r", 0, HEAD) + 1):
        raise InputError(
            f"{source}: the first line is over the limit of {HEAD // MEGABYTE} MB. Check that "
            "this is a table, with a line for each row."
        )
    text = decode(raw[:end], file.path).rstrip("\x1a")
    if "\0" in text[:100]:
        raise InputError(
            f"{source}: this holds NUL characters, so it is not a table in text. Save it as .xlsx, "
            "or as 'CSV UTF-8'."
        )
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    separator, found = _find_header(source, text, declared[1] if declared else "", header)
    check_size(source, cells=lines + (0 if separator == " " else raw.count(separator.encode())))
    try:
        rows = list(islice(_rows(text, separator), None if end == len(raw) else 2 * MAX_TITLE_ROWS))
        table = _table(source, rows, found.at, separator)
        if end == len(raw):
            return table
        check_size(source, rows=lines - MAX_TITLE_ROWS, columns=len(table.header))
        if (whole := large.read(raw, table, rows[found.at], separator, lines)) is not None:
            return whole
        text += decode(raw[end:], file.path)
        return _table(source, list(_rows(text, separator)), found.at, separator)
    except csv.Error as error:
        raise InputError(
            f"{source}: this cannot be read as CSV ({error}). Look for a stray quotation mark."
        ) from None


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(reader, start=1):
        cells = filled(list(map(clean, row)))
        if cells and not cells[0].startswith("```"):  # pasted with Markdown's fence
            yield Row(number, cells, len(cells if separator == " " else row), reader.line_num)


def _find_header(source: str, text: str, declared: str, test: HeaderTest) -> tuple[str, Header]:
    found: dict[str, Header] = {}
    # Those that the text lacks all read it alike, so the first stands for them.
    lacking = [separator for separator in SEPARATORS if separator not in text]
    for separator in declared or [*(own for own in SEPARATORS if own not in lacking[1:]), " "]:
        if separator == " " and any(own.passes and own.fits for own in found.values()):
            break
        rows: list[Row] = []
        with suppress(csv.Error):  # it may come of the wrong separator
            rows.extend(islice(_rows(text, separator), MAX_TITLE_ROWS))
        check_size(source, columns=max((len(row.cells) for row in rows), default=0))
        header = find_header(rows, test)
        # Headings hold spaces, so those separate cells only where nothing else does.
        if header and (separator != " " or declared or (header.passes and header.fits)):
            found[separator] = header
    if not found:
        cause = "cannot be read as CSV" if text.strip(f'{SEPARATORS} \r\n"') else "is empty"
        raise InputError(f"{source}: the file {cause}. It needs a header and rows.")
    return max(found.items(), key=lambda item: item[1][:-1])


def _table(source: str, rows: list[Row], at: int, separator: str) -> Table:
    names, body = rows[at].cells, rows[at + 1 :]
    # A spreadsheet pads every row alike. In any other file, a long row is a cell split in two.
    if any(row.width != rows[at].width for row in body):
        for row in (row for row in body if len(row.cells) > len(names)):
            raise InputError(
                f"{source}, row {row.number}: there are {len(row.cells)} cells under {len(names)} "
                f"headings, the last being {row.cells[-1]!r}. Put quotation marks around a cell "
                f"that holds {separator!r}, or give each column a heading."
            )
    return replace(from_rows(source, rows, at), usual_mark="." if separator in ", " else None)
