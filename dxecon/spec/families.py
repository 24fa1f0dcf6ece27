"""`for`: one written strategy that stands for many."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from dxecon.spec.places import Place, Typed
from dxecon.spec.records import as_list, plain_copy
from dxecon.spec.sections.pathways import Family, StrategySpec
from dxecon.spec.sections.values import is_identifier
from dxecon.tables import read_table

MAX_STRATEGIES = 20_000
_WORD = re.compile(r"\{(\w+)\}|(?<![\w.])([^\W\d]\w*)(?=(\.?))")
_KEYWORD = re.compile(r"\s*(=(?!=)|\()")


class _Cell(Typed):
    """A number from a file. Its text, in the file's own way with commas, is only for a name."""


def members(title: str, strategy: StrategySpec, place: Place) -> Iterator[tuple[str, object]]:
    """Each strategy's name, and its pathway as written, with the family's variables filled in."""
    if not isinstance(strategy, Family):
        yield title, plain_copy(strategy)
        return
    for row in _rows(strategy, place / "for"):
        yield _title(title, row), _fill(strategy.template, row, is_key=False)


def _rows(family: Family, place: Place) -> list[dict[str, Any]]:
    """Every combination of the lists, or the rows of a file."""
    variables = family.for_ if isinstance(family.for_, dict) else {"file": family.for_}
    factors = []
    for variable, choices in variables.items():
        if variable == "file" and not isinstance(choices, list):
            factors.append(_file_rows(choices, place))
        elif is_identifier(variable):
            factors.append([{variable: choice} for choice in as_list(choices)])
        else:
            raise (place / variable).error("a variable's name takes letters, digits and _.")
    count = math.prod(map(len, factors)) if factors else 0
    if not 1 <= count <= MAX_STRATEGIES:
        raise place.error(f"this makes {count:,} strategies; it must make 1 to {MAX_STRATEGIES:,}.")
    return [
        {variable: choice for part in parts for variable, choice in part.items()}
        for parts in itertools.product(*factors)
    ]


def _file_rows(raw: object, place: Place) -> list[dict[str, Any]]:
    table = read_table(place.table_source(raw), header=lambda row: all(map(is_identifier, row)))

    def cell(row: int, column: int) -> object:
        text, what = table.rows[row][column], f"{table.place(row)}: {table.header[column]}"
        if not text:
            raise place.error(f"{what} is blank. Fill it in, or delete the row.")
        if (number := table.number(text, what=what, or_text=True)) is None:
            return text
        typed = _Cell(repr(number))
        typed.text = text
        return typed

    columns = {name: table.require(name) for name in table.header if name}
    return [{name: cell(row, at) for name, at in columns.items()} for row in range(len(table.rows))]


def _title(title: str, row: Mapping[str, object]) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: str(row.get(match[1], match[0])), title)


def _fill(raw: Any, row: Mapping[str, Any], *, is_key: bool) -> Any:
    if isinstance(raw, Mapping):
        return {
            _fill(key, row, is_key=True): (
                _title(str(part), row)
                if key in ("label", "source")
                else _fill(part, row, is_key=False)
            )
            for key, part in raw.items()
        }
    if isinstance(raw, list):
        return [_fill(part, row, is_key=False) for part in raw]
    if not isinstance(raw, str):
        return raw
    if not is_key and raw.strip() in row:
        whole = row[raw.strip()]
        return _plain(whole) if isinstance(whole, _Cell) else whole

    def substitute(match: re.Match[str]) -> str:
        braced, word, dotted = match.groups()
        is_keyword = not braced and _KEYWORD.match(raw, match.end())
        if (braced or word) not in row or is_keyword or (is_key and not (braced or dotted)):
            return match[0]
        value = row[braced or word]
        if isinstance(value, float):
            return f"({_plain(value)})"
        return str(value) if is_identifier(str(value)) else f"({value})"

    return _WORD.sub(substitute, raw)


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else float(number)
