"""`for`: one written strategy that stands for many."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from dxecon.errors import InputError, listed, nearest
from dxecon.formulas.formula import parse_formula
from dxecon.spec.places import Place, Typed
from dxecon.spec.records import as_list, plain_copy
from dxecon.spec.sections.pathways import Family, StrategySpec
from dxecon.spec.sections.values import is_identifier
from dxecon.tables import read_table
from dxecon.tables.cells import MISSING, is_number
from dxecon.tables.filters import filtered

MAX_STRATEGIES = 20_000
MAX_COMBINATIONS = 200_000  # before a condition chooses among them
WITH, WHERE = "with", "where"
Columns = dict[str, list[Any]]  # by variable, its choice in each member of a family
_WORD = re.compile(r"\{(\w+)\}|(?<![\w.])([^\W\d]\w*)(?=(\.?))")
_KEYWORD = re.compile(r"\s*(=(?!=)|\()")


class _Cell(Typed):
    """A number from a file. Its text, in the file's own way with commas, is only for a name."""

    place: str
    is_among_lists: bool  # another cell of its column is a list with commas, such as 50,60,70


class _Gap(str):
    """A cell such as NA in a column of numbers. It is refused only where it is read."""

    error: InputError


class Piece(NamedTuple):
    """A part of a strategy as it is written, with any variables filled in."""

    raw: Any
    text: str  # by which two are told apart


class Member(NamedTuple):
    """A strategy of a family. It shares each piece with the others that fill it in alike."""

    title: str
    frame: Piece  # all but its `with`
    entries: tuple[Piece, ...]  # those of its `with`, each a mapping with one key

    @property
    def body(self) -> Any:
        """Its pathway."""
        given = {key: value for entry in self.entries for key, value in entry.raw.items()}
        return {**self.frame.raw, WITH: given} if self.entries else self.frame.raw


def members(title: str, strategy: StrategySpec, place: Place) -> Iterator[tuple[str, object]]:
    """Each strategy's name, and its pathway as written, with the family's variables filled in."""
    return ((each.title, plain_copy(each.body)) for each in in_pieces(title, strategy, place))


def in_pieces(title: str, strategy: StrategySpec, place: Place) -> Iterator[Member]:
    """The same `members`, with what they have in common shared."""
    if not isinstance(strategy, Family):
        return iter([Member(title, Piece(own := plain_copy(strategy), str(own)), ())])
    count, columns = _columns(strategy, place / "for")
    columns = _as_spelt(columns, title, strategy.template)
    frame, given = strategy.template, strategy.template.get(WITH)
    written = [{key: value} for key, value in given.items()] if isinstance(given, Mapping) else []
    if written:
        frame = {**frame, WITH: None}  # which keeps its place among the keys
    entries = zip(*(_pieces(entry, columns, count) for entry in written), strict=True)
    return map(
        Member,
        _titles(title, columns, count),
        _pieces(frame, columns, count),
        entries if written else itertools.repeat(()),
    )


def _as_spelt(columns: Columns, title: str, template: Mapping[str, object]) -> Columns:
    """Where the name shows that a file's headings are in another case, all take the model's."""
    braced, headings = re.findall(r"\{(\w+)\}", title), set(map(str.casefold, columns))
    if not any(word not in columns and word.casefold() in headings for word in braced):
        return columns
    words = [*_words(template), *braced]
    spelt = {word.casefold(): word for word in words}
    return {
        name if name in words else spelt.get(name.casefold(), name): column
        for name, column in columns.items()
    }


def _words(raw: object) -> list[str]:
    """Those that could be variables."""
    if isinstance(raw, Mapping | list):
        parts = raw.values() if isinstance(raw, Mapping) else raw
        return [word for part in parts for word in _words(part)]
    return [match[1] or match[2] for match in _WORD.finditer(raw)] if isinstance(raw, str) else []


def _pieces(raw: object, columns: Columns, count: int) -> Iterator[Piece]:
    """`raw` in each member. It is filled in once for each choice of the variables that it has."""
    own = {variable: column for variable, column in columns.items() if variable in str(raw)}
    keys = zip(*(map(id, column) for column in own.values()), strict=True) if own else [()] * count
    known: dict[tuple[int, ...], Piece] = {}
    for at, key in enumerate(keys):
        if key not in known:
            row = {variable: column[at] for variable, column in own.items()}
            known[key] = Piece(filled := _fill(raw, row, is_key=False), str(filled))
        yield known[key]


def _titles(title: str, columns: Columns, count: int) -> Iterator[str]:
    parts = (
        map(str, columns[part[1:-1]]) if at % 2 and part[1:-1] in columns else [part] * count
        for at, part in enumerate(re.split(r"(\{\w+\})", title))
    )
    return map("".join, zip(*parts, strict=True))


def _columns(family: Family, place: Place) -> tuple[int, Columns]:
    """Every combination of the lists, or the rows of a file; and how many those are."""
    variables = dict(family.for_) if isinstance(family.for_, dict) else {"file": family.for_}
    given = variables.get(WHERE)  # which is a variable like any other, if it is no filter
    where = variables.pop(WHERE) if isinstance(given, Mapping) else {}
    is_condition = isinstance(given, str) and re.search("[<>=]", given)
    condition = str(variables.pop(WHERE)) if is_condition else ""
    if where and ("file" not in variables or isinstance(variables["file"], list)):
        raise (place / WHERE).error(
            "values by column choose among the rows of a `file`. To choose among combinations of "
            "lists, write a condition, such as `where: first < last`."
        )
    factors: list[tuple[int, Columns]] = []
    for variable, choices in variables.items():
        if variable == "file" and not isinstance(choices, list):
            factors.append(_file_columns(choices, where, place))
        elif is_identifier(variable):
            factors.append((len(own := as_list(choices)), {variable: own}))
        else:
            raise (place / variable).error("a variable's name takes letters, digits and _.")
    sizes = [size for size, _ in factors]
    count = math.prod(sizes) if factors else 0
    if condition and count:
        place.limit(MAX_COMBINATIONS, (count, "combinations"))
    else:
        _check_count(count, place)
    rows = zip(*itertools.product(*map(range, sizes)), strict=True)
    columns = {
        variable: [column[at] for at in chosen]
        for (_, own), chosen in zip(factors, rows, strict=True)
        for variable, column in own.items()
    }
    if not condition:
        return count, columns
    with (place / WHERE).blame():
        kept = _meeting(condition, columns, count)
    _check_count(len(kept), place / WHERE)
    return len(kept), {name: [column[at] for at in kept] for name, column in columns.items()}


def _check_count(count: int, place: Place) -> None:
    if not 1 <= count <= MAX_STRATEGIES:
        raise place.error(f"this makes {count:,} strategies; it must make 1 to {MAX_STRATEGIES:,}.")


def _meeting(condition: str, columns: Columns, count: int) -> list[int]:
    """The members for which a formula of the variables is true."""

    def read(name: str) -> Any:
        if name not in columns:
            raise InputError(
                f"{name!r} is not a variable of this family.{nearest(name, columns)} They are "
                f"{listed(columns)}. To choose a file's rows by text, write {{COLUMN: TEXT}}."
            )
        for choice in (own for own in columns[name] if not isinstance(own, int | float)):
            _given(choice)
            raise InputError(
                f"a condition compares numbers, but {name} may be {choice!r}. To choose a file's "
                f"rows by text, write {{{name}: TEXT}}."
            )
        return np.array(columns[name], float)

    holds = np.broadcast_to(parse_formula(condition).evaluate(read), count)
    if np.isnan(holds).any():
        raise InputError("this is undefined for some members. Look for a division by zero.")
    return [int(at) for at in np.flatnonzero(holds)]


def _file_columns(raw: object, where: Any, place: Place) -> tuple[int, Columns]:
    table = read_table(place.table_source(raw), header=lambda row: all(map(is_identifier, row)))
    with (place / WHERE).blame():
        table = filtered(table, where)

    def all_numbers(column: int) -> bool:
        texts = [text for text in set(table.cells(column)) if not _is_gap(text)]
        return bool(texts) and all(map(is_number, texts))

    def cell(row: int, column: int, text: str, has_lists: bool) -> object:
        what = f"{table.place(row)}: {table.header[column]}"
        if not text:
            raise place.error(f"{what} is blank. Fill it in, or delete the row.")
        if (number := table.number(text, what=what, or_text=True)) is None:
            if not (_is_gap(text) and all_numbers(column)):
                return text
            gap = _Gap(text)
            gap.error = place.error(f"{what} is {text!r}. Give a number, or delete the row.")
            return gap
        typed = _Cell(repr(number))
        typed.text, typed.place, typed.is_among_lists = text, what, has_lists
        return typed

    def cells(column: int) -> list[object]:
        texts, known = table.cells(column), dict[str, object]()
        has_lists = any(re.fullmatch(r"\d+(,\d+){2,}", text) for text in set(texts))
        for row, text in enumerate(texts):
            if text not in known:
                known[text] = cell(row, column, text, has_lists)
        return [known[text] for text in texts]

    columns = {name: table.require(name) for name in table.header if name}
    return len(table), {name: cells(at) for name, at in columns.items()}


def _is_gap(text: str) -> bool:
    """A word such as `nr` may be a parameter, so only the usual spellings of one count."""
    return text in ("NA", "NaN", "NR") or (text.lower() in MISSING and not is_identifier(text))


def _given(choice: Any) -> Any:
    if isinstance(choice, _Gap):
        raise choice.error
    return choice


def _title(title: str, row: Mapping[str, object]) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: str(row.get(match[1], match[0])), title)


def _fill(raw: Any, row: Mapping[str, Any], *, is_key: bool) -> Any:
    if isinstance(raw, Mapping):
        return {
            _fill(key, row, is_key=True): (
                _title(str(part), row)
                if key in ("label", "source")
                else _as_ages(_given(row[part.strip()]))
                if str(key).endswith(".ages") and isinstance(part, str) and part.strip() in row
                else _fill(part, row, is_key=False)
            )
            for key, part in raw.items()
        }
    if isinstance(raw, list):
        return [_fill(part, row, is_key=False) for part in raw]
    if not isinstance(raw, str):
        return raw
    if not is_key and raw.strip() in row:
        whole = _given(row[raw.strip()])
        return _plain(whole) if isinstance(whole, _Cell) else whole

    def substitute(match: re.Match[str]) -> str:
        braced, word, dotted = match.groups()
        is_keyword = not braced and _KEYWORD.match(raw, match.end())
        if (braced or word) not in row or is_keyword or (is_key and not (braced or dotted)):
            return match[0]
        value = row[braced or word] if is_key else _given(row[braced or word])
        if isinstance(value, float):
            return f"({_plain(value)})"
        return str(value) if is_identifier(str(value)) else f"({value})"

    return _WORD.sub(substitute, raw)


def _as_ages(choice: object) -> object:
    """Where a list of ages is meant, a cell that reads as one number may be two ages."""
    if not isinstance(choice, _Cell):
        return choice
    if not re.search("[, ]", choice.text):
        return _plain(choice)
    if choice.is_among_lists or "," not in choice.text:
        return choice.text
    raise InputError(
        f"{choice.place} is {choice.text!r}, which could be one age or two. Put a space between "
        "ages, and write any fraction with a decimal point."
    )


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else float(number)
