"""One row's four counts, some of which may be what a total leaves."""

from dxecon.errors import InputError
from dxecon.synthesis.data.headings import CELLS
from dxecon.tables import Table

MAX_COUNT = 1_000_000_000
_SUMS = {"diseased": ("tp", "fn"), "healthy": ("fp", "tn"), "total": ("diseased", "healthy")}


def read_counts(table: Table, row: int, name: str, columns: dict[str, int]) -> tuple[int, ...]:
    """A study's tp, fp, fn and tn, from the `columns` that `count_columns` found."""
    place = f"{table.place(row)} ({name})"
    read = CELLS if columns.keys() >= {*CELLS} else columns
    known = {
        role: read_count(table, table.rows[row][columns[role]], f"{place}: {role}") for role in read
    }
    for whole, parts in () if read is CELLS else [*_SUMS.items()] * 2:
        given = [part for part in parts if part in known]
        held = sum(known[part] for part in given)
        if whole not in known:
            known |= {whole: held} if len(given) == 2 else {}
        elif held > known[whole] or (len(given) == 2 and held != known[whole]):
            heading = f" ({table.header[columns[whole]]!r})" if whole in columns else ""
            raise InputError(
                f"{place}: {' + '.join(given)} is {held}, but {whole}{heading} is {known[whole]}. "
                "Check the counts, and which total is which."
            )
        elif len(given) == 1:
            known[parts[given[0] == parts[0]]] = known[whole] - held
    if not any(counts := tuple(known[cell] for cell in CELLS)):
        raise InputError(f"{place}: all four counts are 0. Enter them, or exclude the study.")
    return counts


def disagreements(
    table: Table, counts: dict[int, tuple[int, ...]], columns: dict[str, int]
) -> list[str]:
    """A note on each column of totals that the four cells do not add up to."""
    notes = []
    for whole in (whole for whole in ("diseased", "healthy") if whole in columns):
        for row, own in counts.items():
            text = table.rows[row][columns[whole]]
            held = sum(own[CELLS.index(cell)] for cell in _SUMS[whole])
            if text.isdecimal() and int(text) != held:
                notes.append(
                    f"{table.place(row)}: {' + '.join(_SUMS[whole])} is {held}, but "
                    f"{table.header[columns[whole]]!r} is {text}. The four cells are used; check "
                    "them and their headings."
                )
                break
    return notes


def read_count(table: Table, text: str, what: str) -> int:
    """A cell's number of people. `what` names the cell in an error."""
    number = table.count(text, what=what)
    if not text:
        raise InputError(f"{what} is blank. Enter the count, 0 if none, or exclude the study.")
    if number is None or number < 0:
        raise InputError(
            f"{what} is {text!r}, but a count is a whole number, 0 or more. Enter the number "
            "of people, or exclude the study."
        )
    if number != int(number):
        raise InputError(
            f"{what} is {text!r}, but a count is a whole number. Enter the number of people "
            "as observed, with no point between thousands. Zero cells need no continuity "
            "correction."
        )
    if number > MAX_COUNT:
        raise InputError(f"{what} is {text!r}, over the limit of {MAX_COUNT:,}. Check it.")
    return int(number)
