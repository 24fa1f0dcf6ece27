"""Which rows of a user's table are wanted: by study, by any column, and by test."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from dxecon.errors import InputError, listed, nearest
from dxecon.synthesis import headings, quadas
from dxecon.tables import Table
from dxecon.tables.cells import MISSING, parse, written

YEAR = ("year", "publication year", "pub year")
_TOTAL = re.compile(
    r"\W*((grand |sub-?)?totals?|sum|overall|pooled|combined|summary|all)( studies)?[\W\dn]*", re.I
)
_CONDITION = re.compile(r"(!=|<=|>=|<|>)\s*(.+)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def study_names(table: Table, *, needed: bool) -> list[str]:
    """Each row's study. Where no names are `needed` to link rows, a row's number will do."""
    if (column := headings.name_column(table)) is not None:
        return with_years(table, column, table.cells(column))
    if (hint := nearest("study", table.header)) or needed:
        raise InputError(
            f"{table.source}: there is no column 'study'.{hint} Add one or "
            f"{headings.MAPPING.format('study')}."
        )
    return [f"Row {number}" for number in table.row_numbers]


def with_years(table: Table, column: int, names: list[str]) -> list[str]:
    """The names in this column, each with its year if that has a column of its own."""
    table.check(column)
    if (year_column := table.find(*YEAR)) is None:
        return names
    table.check(year_column)
    years = [re.sub(r"(?<=\d{4})[.,]0+$", "", year) for year in table.cells(year_column)]
    return [
        f"{name} {year}" if name and year not in name else name
        for name, year in zip(names, years, strict=True)
    ]


def check_name(table: Table, row: int, name: str) -> None:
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
    rows = defaultdict(set)
    for row, name in enumerate(names):
        rows[name].add(row)
        rows[with_row(name, table.row_numbers[row])].add(row)
    for name in exclude:
        if name not in rows:
            raise InputError(
                f"{table.source}: there is no study {name!r} to exclude.{nearest(name, names)} "
                f"The studies are {listed(dict.fromkeys(names))}."
            )
    return {row for name in exclude for row in rows[name]}


def with_row(name: str, row: int) -> str:
    return f"{name} (row {row})"


def filtered_out(
    table: Table, where: Mapping[str, object], means: Callable[[str], object] | None = None
) -> set[int]:
    """The rows that fail. In each column a row needs any of the values, and every condition."""
    unwanted: set[int] = set()
    for column, given in where.items():
        at = table.find(str(column))
        at = table.find(f"{column} (as found)") if at is None else at
        at = table.require(str(column)) if at is None else at
        table.check(at)
        several = isinstance(given, Iterable) and not isinstance(given, str)
        values = [str(value) for value in (given if several else [given])]  # type: ignore[attr-defined]
        own = quadas.rating if quadas.column_of(table.header[at]) else means or meaning
        unwanted |= _failing(table, at, values, own)
    return unwanted


def _failing(table: Table, at: int, values: list[str], means: Callable[[str], object]) -> set[int]:
    cells, column = table.cells(at), table.header[at]
    keys = {cell: means(_settled(table, cell)) for cell in set(cells)}
    held, chosen, failing = set(keys.values()), set(), set()

    def key_of(value: str) -> object:
        if value in keys:
            return keys[value]
        number = None if "," in value else parse(value, ".")  # a typed point is a decimal point
        return means(_settled(table, value) if number is None else written(number))

    for value in values:
        # A column of age groups may hold the very text ">30".
        match = None if key_of(value) in held else _CONDITION.fullmatch(value)
        sign, value = match.groups() if match else ("", value)
        if sign in _ORDERS:
            failing |= _out_of_order(table, at, sign, value)
        elif (key := key_of(value)) not in held:
            if sign and key in (quadas.LOW, quadas.HIGH, quadas.UNCLEAR):
                continue
            raise InputError(
                f"{table.source}: no row has {column} {value!r}.{nearest(value, cells)} "
                f"That column holds {listed(dict.fromkeys(filter(None, cells)))}."
            )
        elif sign:
            failing |= {row for row, cell in enumerate(cells) if keys[cell] == key}
        else:
            chosen.add(key)
    if chosen or not values:
        failing |= {row for row, cell in enumerate(cells) if keys[cell] not in chosen}
    return failing


def _settled(table: Table, text: str) -> str:
    """A number in one spelling. If the file leaves it in doubt, it matches only the same text."""
    try:
        number = table.number(text, what="", or_text=True)
    except InputError:
        return repr(text)
    return text if number is None else written(number)


def _out_of_order(table: Table, at: int, sign: str, value: str) -> set[int]:
    """A row with no value there cannot be said to pass."""
    condition, failing = f"{table.header[at]} {sign} {value}", set()
    # Whether 1,000 is one or a thousand goes by the file, as it does for the cells.
    what = f"{table.source}: the limit in `{condition}`"
    limit = table.number(value, what=what) if "," in value else parse(value, ".")
    if limit is None or quadas.column_of(table.header[at]):
        raise InputError(
            f"{table.source}: `{condition}` must compare numbers. For a category or a rating, give "
            "the values to keep, or `!=` and one to leave out."
        )
    for row, text in enumerate(table.cells(at)):
        what = f"{table.place(row)}: {table.header[at]}"
        number = table.number(text.removesuffix("%"), what=what)
        if number is None and text.casefold() not in MISSING:
            raise InputError(f"{what} is {text!r}, but `{condition}` needs a number. Correct it.")
        if number is None or not _ORDERS[sign](number, limit):
            failing.add(row)
    return failing


def meaning(text: str) -> str | float:
    """What a cell means, so that 10 matches 10.0, 6.5 matches 6,5 and CT matches ct.

    1,000 stays text, since it may be one or a thousand.
    """
    is_number = re.fullmatch(r"[-+]?(?![1-9][0-9]{0,2},[0-9]{3}$)[0-9]+([.,][0-9]+)?", text)
    return float(text.replace(",", ".")) if is_number else folded(text)


def folded(text: str) -> str:
    """Without case, or spaces beside a sign: `C &S America` is `C & S America`."""
    return re.sub(r" ?(\W) ?", r"\1", " ".join(text.casefold().split()))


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
