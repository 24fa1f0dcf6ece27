"""Keys as tables are published with them: numbers, bands such as 18-24 or 75+, and 2017/18."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise

from dxecon.errors import InputError
from dxecon.tables.table import Table

JUST = 1e-6  # how far past a number "over" it starts; well beyond the slack of comparisons
_NUMBER = r"(-?\d[\d.,]*)"
_UNITS = re.compile(r"\b(aged?|ages|years?|yrs?|old|of age)\b\.?|(?<=\d)(years?|yrs?|y)\b|[*†]+$")
_SIGNS = str.maketrans(
    {"≤": "<=", "≥": ">=", "\u2212": "-", "\u2013": "-", "\u2014": "-", "\u2011": "-"}
)
_SPAN_OF_YEARS = re.compile(r"(\d{4}) ?(?:[/-] ?(\d\d)|/ ?(\d{4}))")
# Each form has its lower and its upper limit, and says whether each is itself left out.
_FORMS = [
    (re.compile(pattern.replace("#", _NUMBER)), without_low, without_high)
    for pattern, without_low, without_high in (
        (r"# ?(?:-|to) ?#", False, False),
        (r"# ?(?:-|to|and) ?(?:<|under|less than) ?#", False, True),
        (r"> ?# ?(?:-|to) ?(?:<= ?)?#", True, False),
        (r"()(?:<|under|below|less than|younger than) ?#", False, True),
        (r"()(?:<=|up to) ?#", False, False),
        (r"()# (?:and|or|&) (?:under|below|less|younger)", False, False),
        (r"(?:>|over|above|more than|older than) ?#()", True, False),
        (r">= ?#()", False, False),
        (r"# ?(?:\+|plus|(?:and|or|&) (?:over|above|more|older))()", False, False),
    )
]


@dataclass(frozen=True)
class Band:
    """The arguments that a row is for: from `start`, up to but not including `end`."""

    row: int
    start: float
    end: float


@dataclass(frozen=True)
class _Key:
    row: int
    low: float
    high: float | None  # a plain number has none, and holds until the next key
    without_low: bool = False
    without_high: bool = False


def first_year(text: str) -> int | None:
    """2017 for 2017/18, 2017-18 or 2017/2018."""
    if not (match := _SPAN_OF_YEARS.fullmatch(text.translate(_SIGNS).strip())):
        return None
    first, second = int(match[1]), match[2] or match[3]
    return first if str(first + 1).endswith(second) else None


def read_bands(table: Table, column: int) -> list[Band]:
    """A band for each row, in order. They may leave gaps, but never overlap.

    In a table that goes from 18-24 to 25-34, the first lasts until 25, and `>74` starts at 75.
    In one that goes from 18-25 to 25-35, each limit is as written, and 25 is in the later band.
    """
    keys = sorted(
        (_key(table, row, column) for row in range(len(table))),
        key=lambda key: (key.low, key.without_low),
    )
    step = _step(keys)
    starts = [key.low + key.without_low * step for key in keys]
    bands = []
    for at, (key, start) in enumerate(zip(keys, starts, strict=True)):
        following = keys[at + 1] if at + 1 < len(keys) else None
        if key.high is None:
            end = starts[at + 1] if following else start + step
        else:
            end = key.high + (not key.without_high) * step
        if following:
            if starts[at + 1] == start or following.low < (key.high or key.low):
                raise _overlap(table, column, key, following)
            end = starts[at + 1] if end > starts[at + 1] - JUST / 2 else end
        bands.append(Band(key.row, start, end))
    return bands


def _step(keys: list[_Key]) -> float:
    """The unit that the table counts in, if one band starts a unit after another's last value."""
    limits = [x for key in keys for x in (key.low, key.high) if x is not None and math.isfinite(x)]
    digits = next((n for n in range(6) if all(round(x, n) == x for x in limits)), 6)
    leaps = (
        after.low - key.high
        for key, after in pairwise(keys)
        if key.high is not None and not key.without_high
    )
    return 10**-digits if any(math.isclose(leap, 10**-digits) for leap in leaps) else JUST


def _key(table: Table, row: int, column: int) -> _Key:
    cell, what = table.columns[column][row], f"{table.place(row)}: {table.header[column]}"
    text = " ".join(_UNITS.sub(" ", cell.lower().translate(_SIGNS)).split())
    scale = 100 if "%" in text else 1
    text = text.replace("%", "").strip()
    if (number := table.number(text, what=what, or_text=True)) is not None:
        return _Key(row, number / scale, None)
    if (year := first_year(text)) is not None:
        return _Key(row, year, year + 1, without_high=True)
    for pattern, without_low, without_high in _FORMS:
        if match := pattern.fullmatch(text):
            low, high = (
                table.number(limit, what=what) if limit else end
                for limit, end in zip(match.groups(), (-math.inf, math.inf), strict=True)
            )
            if low is not None and high is not None and low <= high:
                key = _Key(row, low / scale, high / scale)
                return replace(key, without_low=without_low, without_high=without_high)
    table.number(cell, what=what)  # which refuses a date, as Excel makes of 5-9
    raise InputError(
        f"{what} is {repr(cell) if cell else 'blank'}, but every row needs a number there, or a "
        "band such as 18-24, <18, 75+ or 2017/18. Correct it, or delete the whole row."
    )


def _overlap(table: Table, column: int, key: _Key, other: _Key) -> InputError:
    first, second = (table.columns[column][own.row] for own in (key, other))
    fault = "is also" if (key.low, key.high) == (other.low, other.high) else f"overlaps {first}"
    return InputError(
        f"{table.place(other.row)}: {table.header[column]} {second} {fault} in row "
        f"{table.row_numbers[key.row]}. Keep one row for each, or choose rows with `where`."
    )
