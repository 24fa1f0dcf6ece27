"""A column of a study table as a covariate: numbers, or else categories."""

from collections.abc import Mapping

from dxecon.errors import InputError, listed
from dxecon.synthesis.data import headings
from dxecon.tables import Table
from dxecon.tables.cells import MISSING
from dxecon.tables.filters import folded

MOST_CATEGORIES = 20


def read_covariate(table: Table, name: str, studies: Mapping[int, str]) -> list[float] | list[str]:
    """Its value in each of these rows, which come with the names of their studies."""
    column = headings.asked_for(table, name)
    table.check(column, studies)
    cells = {row: table.rows[row][column] for row in studies}
    where = {row: f"{table.place(row)} ({study}): {name}" for row, study in studies.items()}
    for row, text in cells.items():
        if text.casefold() in MISSING:
            raise InputError(
                f"{where[row]} is {repr(text) if text else 'blank'}, but a covariate needs a value "
                "in every row. Fill it in, or exclude the study."
            )
    numbers = {
        row: number
        for row, text in cells.items()
        if (number := table.number(text.removesuffix("%"), what=where[row], or_text=True))
        is not None
    }
    values: list[float] | list[str] = list(numbers.values())
    if len(numbers) < len(cells):
        if len(set(values)) > 3:
            row = next(row for row in cells if row not in numbers)
            raise InputError(
                f"{where[row]} is {cells[row]!r}, but other rows hold numbers. Enter a number, or "
                "give every row a category in words."
            )
        spellings = {folded(text): text for text in reversed(cells.values())}
        if len(spellings) > MOST_CATEGORIES:
            raise InputError(
                f"{table.source}: the covariate {name} has {len(spellings)} categories "
                f"({listed(spellings.values(), most=4)}), over the limit of {MOST_CATEGORIES}. "
                "Merge some."
            )
        values = [spellings[folded(text)] for text in cells.values()]
    if len(set(values)) == 1:
        raise InputError(
            f"{table.source}: the covariate {name} is {next(iter(cells.values()))!r} in every row, "
            "so it has no effect to estimate. Leave it out."
        )
    return values
