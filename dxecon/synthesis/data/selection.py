"""Which rows of a user's table are wanted: by study, by any column, and by test."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from dxecon.errors import InputError, listed, nearest
from dxecon.synthesis.data import headings, quadas
from dxecon.tables import Table
from dxecon.tables.filters import Filter, as_values, kept_rows, meaning

YEAR = ("year", "publication year", "pub year")
_TOTAL = re.compile(
    r"\W*((grand |sub-?)?totals?|sum|overall|pooled|combined|summary|all)( studies)?[\W\dn]*", re.I
)


def study_names(table: Table, *, needed: bool) -> list[str]:
    """Each row's study, as first spelt. If no names are `needed` to link rows, numbers do."""
    if (column := headings.name_column(table)) is not None:
        names = with_years(table, column, table.cells(column))
        spellings = {name.casefold(): name for name in reversed(names)}
        return [spellings[name.casefold()] for name in names]
    hint = "" if "study" in table.lacks else nearest("study", table.header)
    if hint or needed:
        raise InputError(
            f"{table.source}: there is no column 'study'.{hint} Add one or "
            f"{headings.MAPPING.format('study')}."
        )
    return [f"Row {number}" for number in table.row_numbers]


def with_years(table: Table, column: int, names: list[str]) -> list[str]:
    """The names in this column, each with its year if that has a column of its own."""
    if (year_column := table.find(*YEAR)) is None:
        return names
    years = [re.sub(r"(?<=\d{4})[.,]0+$", "", year) for year in table.cells(year_column)]
    return [
        f"{name} {year}" if name and year not in name else name
        for name, year in zip(names, years, strict=True)
    ]


def check_name_cells(table: Table, column: int | None, rows: Sequence[int]) -> None:
    """Refuse a spreadsheet's error in the name or the year of any of these rows."""
    for at in () if column is None else (column, table.find(*YEAR)):
        if at is not None:
            table.check(at, rows)


def check_name(table: Table, row: int, name: str) -> None:
    """Refuse a name that is blank, or that looks like a row of totals."""
    if not name:
        raise InputError(
            f"{table.place(row)}: the study's name is blank. Name it or, if this is a row of "
            "totals or a footnote, delete it."
        )
    if _TOTAL.fullmatch(name) and not re.search(r"[a-z] (19|20)\d\d$", name):
        raise InputError(
            f"{table.place(row)}: {name!r} looks like a row of totals, which would count everyone "
            "twice. Delete the row or, if it is a study, rename it."
        )


def named_rows(table: Table, names: list[str], exclude: Sequence[str]) -> set[int]:
    """The rows that `exclude` names. `Smith (row 7)` picks one of several rows called Smith."""
    if not exclude:
        return set()
    rows = defaultdict(set)
    for row, name in enumerate(names):
        rows[name.casefold()].add(row)
        rows[with_row(name, table.row_numbers[row]).casefold()].add(row)
    for name in exclude:
        if name.casefold() not in rows:
            raise InputError(
                f"{table.source}: there is no study {name!r} to exclude.{nearest(name, names)} "
                f"The studies are {listed(dict.fromkeys(names))}."
            )
    return {row for name in exclude for row in rows[name.casefold()]}


def idle_exclusions(
    table: Table, names: list[str], exclude: Sequence[str], asked: Sequence[str]
) -> list[str]:
    """A note for each name in `exclude` that only the rows of other tests have."""
    others = of_other_tests(table, asked)
    own = [name for row, name in enumerate(names) if row not in others]
    return [
        f"{table.source}: excluding {name!r} leaves nothing out, as it names no study of "
        f"{listed(asked, 'or')}, only one of another test.{nearest(name, own)} Correct the name, "
        "or take it out of `exclude`."
        for name in dict.fromkeys(exclude if others else ())
        if named_rows(table, names, [name]) <= others
    ]


def with_row(name: str, row: int) -> str:
    """A name that tells one row from others of the same study name."""
    return f"{name} (row {row})"


def filtered(
    table: Table,
    where: Mapping[str, object],
    rows: Sequence[int],
    means: Callable[[str], object] = meaning,
) -> list[int]:
    """Those of `rows` that `where` keeps."""
    filters = []
    for name, given in where.items():
        at = headings.asked_for(table, str(name))
        if quadas.column_of(table.header[at]):
            ratings = (quadas.LOW, quadas.HIGH, quadas.UNCLEAR)
            filters.append(Filter(at, as_values(given), quadas.rating, ratings))
        else:
            filters.append(Filter(at, as_values(given), means))
    return kept_rows(table, filters, rows)


def of_other_tests(table: Table, asked: Sequence[str]) -> set[int]:
    """The rows that plainly belong to a test that is not asked for."""
    if not any(asked) or (column := headings.find(table, "test")) is None:
        return set()
    cells, keys = table.cells(column), {"", *(name.casefold() for name in asked)}
    others = {row for row, cell in enumerate(cells) if cell.casefold() not in keys}
    return others - table.faults(column).keys()


def choose_tests(table: Table, asked: Sequence[str], wanted: list[int]) -> dict[str, list[int]]:
    """All the rows of each test, under its name as the file first spells it."""
    column = headings.find(table, "test")
    cells = [""] * len(table.rows) if column is None else table.cells(column)
    if not any(cells):
        if any(asked):
            raise InputError(
                f"{table.source}: there is no column `test` in which to find {asked[0]!r}. "
                "Add one, or leave the test's name out."
            )
        return {"": list(range(len(cells)))}
    table.check(column or 0, wanted)
    for row in wanted:
        if not cells[row]:
            raise InputError(f"{table.place(row)}: the test is blank. Name it in every row.")
    rows = defaultdict(list)
    for row, cell in enumerate(cells):
        rows[cell.casefold()].append(row)
    keys = [name.casefold() for name in asked]
    for name, key in zip(asked, keys, strict=True):
        if key not in rows:
            raise InputError(
                f"{table.source}: there is no test {name!r}.{nearest(name, cells)} "
                f"The tests are {listed(dict.fromkeys(cells))}."
            )
        if keys.count(key) > 1:
            raise InputError(f"{table.source}: the test {name!r} is asked for twice. Name it once.")
    keys = keys or [cells[row].casefold() for row in wanted]
    return {cells[rows[key][0]]: rows[key] for key in keys}
