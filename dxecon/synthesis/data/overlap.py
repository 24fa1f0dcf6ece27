"""Rows of a study table that may hold the same people, and so are not separate studies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dxecon.errors import listed, plural
from dxecon.synthesis.data import headings
from dxecon.tables import Table
from dxecon.tables.filters import folded

_APART = "say so with `--column study=none`"


def without_names(
    table: Table, counts: Mapping[int, Sequence[int]]
) -> tuple[list[str], tuple[str, ...]]:
    """The notes and the faults of rows, with their tp, fp, fn and tn, that no column names."""
    if len(counts) < 2 or "study" in table.lacks or headings.name_column(table) is not None:
        return [], ()
    missing = f"{table.source}: no study column was found"
    sizes = {row: (tp + fn, fp + tn) for row, (tp, fp, fn, tn) in counts.items()}
    for at in _described_in(table):
        if rows := _same_people(table, at, sizes):
            heading = table.header[at]
            return [], (
                f"{missing}, and rows {listed(table.row_numbers[row] for row in rows)} have the "
                f"same {heading} and the same numbers of people, who would be counted more than "
                f'once. Name the column of studies, as in `--column "study={heading}"` (in a model '
                f"file, `columns`), and keep one row of each.{how_they_differ(table, rows)} If "
                f"each row is a study of its own, {_APART}.",
            )
    return [
        f"{missing}, so its {plural(len(counts), 'row')} are taken as separate studies. If a "
        f"column names them, {headings.MAPPING.format('study')}; if none does, {_APART}."
    ], ()


def how_they_differ(table: Table, rows: Sequence[int]) -> str:
    """A sentence, with a leading space, on a column of words that can choose one; or nothing."""
    for at in _described_in(table):
        cells = [table.rows[row][at] for row in rows]
        if all(cells) and len(set(map(folded, cells))) > 1 and not table.has_numbers(at):
            heading = table.header[at]
            return f' They differ in {heading}, so `--where "{heading}={cells[0]}"` chooses.'
    return ""


def _described_in(table: Table) -> list[int]:
    """The columns that are neither counts nor totals."""
    counted = (*headings.CELLS, *headings.TOTALS)
    return [
        at for at, name in enumerate(table.header) if name and headings.role_of(name) not in counted
    ]


def _same_people(table: Table, column: int, sizes: Mapping[int, tuple[int, int]]) -> list[int]:
    """Rows of one value, if the column's repeats mostly share sizes that no other value has."""
    by_value, by_size = defaultdict(list), defaultdict(list)
    for row, size in sizes.items():
        by_value[folded(table.rows[row][column])].append(row)
        by_size[size].append(row)
    repeats = [rows for value, rows in by_value.items() if value and len(rows) > 1]
    # Where every study has one size, as by design, that says nothing.
    alike = [rows for rows in repeats if rows == by_size[sizes[rows[0]]] and len(by_size) > 1]
    return alike[0] if alike and 2 * len(alike) >= len(repeats) else []
