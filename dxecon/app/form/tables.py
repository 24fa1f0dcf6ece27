"""What a table of evidence holds: its tests and studies, or the columns of its people."""

import statistics
from dataclasses import dataclass, field
from functools import lru_cache

from dxecon.errors import InputError
from dxecon.files import File
from dxecon.synthesis.data import headings, selection
from dxecon.tables import Table, read_table
from dxecon.tables.cells import squeezed

MOST_STATES = 4  # different cells in a column of true states, blanks and spellings included


@dataclass(frozen=True)
class Contents:
    source: str  # the key of evidence that takes it: studies, patterns or people
    studies: dict[str, list[str]] = field(default_factory=dict)  # by test; "" if it names none
    # A cut-off to start from: for each test whose studies give several, or each column of numbers.
    cutoffs: dict[str, float] = field(default_factory=dict)
    states: dict[str, list[str]] = field(default_factory=dict)  # of each column that has few values


@lru_cache(maxsize=8)
def contents_of(file: File) -> Contents:
    try:
        table = read_table(file, header=headings.is_header)
    except InputError:
        table = read_table(file, header=lambda cells: sum(map(bool, cells)) > 1)
    if not len(table):
        raise InputError(f"{table.source}: there are no rows under the headings.")
    names = [squeezed(name) for name in table.header]
    if headings.is_header([name.lower() for name in table.header]):
        return _of_studies(headings.lengthened(table, keep_test=True))
    found = _of_people(table, "patterns" if "count" in names else "people")
    if not found.states:
        raise InputError(
            f"{table.source}: this has neither the headings tp, fp, fn and tn of a study table, "
            "nor a column of true states, as a table with a row a person has."
        )
    return found


def _of_studies(table: Table) -> Contents:
    names = selection.study_names(table, needed=False)
    rows_of = selection.choose_tests(table, [], list(range(len(table))))
    studies = {
        test: list(dict.fromkeys(names[row] for row in rows)) for test, rows in rows_of.items()
    }
    cutoffs = {}
    if (column := headings.find(table, "cutoff")) is not None:
        cells = table.cells(column)
        for test, rows in rows_of.items():
            if len({(names[row], cells[row]) for row in rows}) > len(studies[test]):
                cutoffs[test] = _middle(table, [cells[row] for row in rows]) or 1
    return Contents("studies", studies, cutoffs)


def _of_people(table: Table, source: str) -> Contents:
    found = Contents(source)
    for column, name in enumerate(table.header):
        cells = table.cells(column)
        different = sorted(set(filter(None, cells)))
        if not name or squeezed(name) in ("count", "study", "id"):
            continue
        if 2 <= len(different) <= MOST_STATES:
            found.states[name] = different
        if table.has_numbers(column) and (middle := _middle(table, cells[:5000])) is not None:
            # Between the two, for a marker that is only 0 or 1.
            found.cutoffs[name] = 0.5 if different == ["0", "1"] else middle
    return found


def _middle(table: Table, cells: list[str]) -> float | None:
    """The median to two digits, which is no one person's value."""
    numbers = []
    for cell in cells:
        try:
            numbers.append(table.number(cell, what="a value", or_text=True))
        except InputError:
            continue  # the reader of the evidence will name it
    known = [number for number in numbers if number is not None]
    return float(f"{statistics.median(known):.2g}") if known else None
