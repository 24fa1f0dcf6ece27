"""The rows of a table that `where` keeps."""

import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dxecon.errors import InputError, listed, nearest
from dxecon.tables.cells import MISSING, parse, written
from dxecon.tables.table import Table

_CONDITION = re.compile(r"(!=|<=|>=|<|>)\s*(.+)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meaning(text: str) -> str | float:
    """What a cell means, so that 10 matches 10.0, 6.5 matches 6,5 and CT matches ct.

    1,000 stays text, since it may be one or a thousand.
    """
    is_number = re.fullmatch(r"[-+]?(?![1-9][0-9]{0,2},[0-9]{3}$)[0-9]+([.,][0-9]+)?", text)
    return float(text.replace(",", ".")) if is_number else folded(text)


def folded(text: str) -> str:
    """Without case, a final full stop, or spaces beside a sign: `C &S` is `C & S`."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return re.sub(r" ?(\W) ?", r"\1", re.sub(r"(?<=[^\W\d])\.$", "", " ".join(words)))


@dataclass(frozen=True)
class Filter:
    """A row passes if its cell in `column` has any of the values, and meets every condition."""

    column: int
    values: tuple[str, ...]  # with the conditions, such as ">= 2010"
    means: Callable[[str], object] = meaning
    categories: tuple[str, ...] = ()  # all that the column could hold, if it has no order


@dataclass
class _Verdict:
    failing: set[int] = field(default_factory=set)
    unreadable: dict[int, InputError] = field(default_factory=dict)  # rows that it cannot judge
    refusal: InputError | None = None  # of a value that no row has


def as_values(given: object) -> tuple[str, ...]:
    """One entry of `where`, which is a value or a list of them."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return (str(given),)


def filtered(table: Table, where: Mapping[str, object]) -> Table:
    """The rows that have, under each of these headings, its value or one of its values."""
    if not where:
        return table
    filters = [Filter(table.require(name), as_values(given)) for name, given in where.items()]
    if not (rows := kept_rows(table, filters, range(len(table)))):
        raise InputError(f"{table.source}: `where` keeps no row. Loosen it.")
    return replace(table.keeping(rows), usual_mark=table.decimal_mark)


def kept_rows(table: Table, filters: Sequence[Filter], rows: Sequence[int]) -> list[int]:
    """Those of `rows` that pass. Each filter answers only for the rows that the others keep."""
    # Plain values go first, as the rows left decide whether ">30" is a condition or a text.
    filters = sorted(filters, key=lambda own: any(map(_CONDITION.fullmatch, own.values)))
    first: list[set[int]] = []
    left = rows
    for own in filters:
        first.append(_judge(table, own, left).failing)
        left = [row for row in left if row not in first[-1]]
    verdicts = []
    for at, own in enumerate(filters):
        dropped = set[int]().union(*first[:at], *first[at + 1 :])
        verdicts.append(_judge(table, own, [row for row in rows if row not in dropped] or rows))
    for verdict in verdicts:
        if verdict.refusal:
            raise verdict.refusal
    dropped = set[int]().union(*(verdict.failing for verdict in verdicts))
    kept = [row for row in rows if row not in dropped]
    for row in kept:
        for verdict in verdicts:
            if row in verdict.unreadable:
                raise verdict.unreadable[row]
    return kept


def _judge(table: Table, rule: Filter, rows: Sequence[int]) -> _Verdict:
    """A verdict on every row of the table, taking the filter's values in the light of `rows`."""
    cells, verdict = table.cells(rule.column), _Verdict()
    verdict.unreadable = table.faults(rule.column)
    keys = {cell: rule.means(_settled(table, cell)) for cell in set(cells)}
    in_view = dict.fromkeys(cells[row] for row in rows)
    held = {keys[cell] for cell in in_view}
    wanted: dict[object, str] = {}
    for given in rule.values:
        # A column of age groups may hold the very text ">30".
        match = None if _key(table, rule, keys, given) in held else _CONDITION.fullmatch(given)
        sign, value = match.groups() if match else ("", given)
        if sign in _ORDERS:
            _compare(table, rule, sign, value, verdict)
            continue
        key = _key(table, rule, keys, value)
        if key not in keys.values() and not (sign and key in rule.categories):
            verdict.refusal = verdict.refusal or _absent(table, rule, value, in_view)
        elif sign:
            verdict.failing |= {row for row, cell in enumerate(cells) if keys[cell] == key}
        else:
            wanted[key] = value
    if wanted or not rule.values:
        others = {row for row, cell in enumerate(cells) if keys[cell] not in wanted}
        verdict.failing |= others - verdict.unreadable.keys()
    if wanted and rows and held.isdisjoint(wanted):
        value = next(iter(wanted.values()))
        verdict.refusal = verdict.refusal or _absent(table, rule, value, in_view)
    return verdict


def _key(table: Table, rule: Filter, keys: Mapping[str, object], value: str) -> object:
    if value in keys:
        return keys[value]
    number = None if "," in value else parse(value, ".")  # a typed point is a decimal point
    return rule.means(_settled(table, value) if number is None else written(number))


def _absent(table: Table, rule: Filter, value: str, in_view: Mapping[str, None]) -> InputError:
    is_whole = set(table.cells(rule.column)) == in_view.keys()
    among = "" if is_whole else ", among those that the other options keep"
    return InputError(
        f"{table.source}: no row has {table.header[rule.column]} {value!r}{among}."
        f"{nearest(value, in_view)} That column holds {listed(filter(None, in_view))}"
        f"{'' if is_whole else ' in those rows'}."
    )


def _settled(table: Table, text: str) -> str:
    """A number in one spelling. If the file leaves it in doubt, it matches only the same text."""
    try:
        number = table.number(text, what="", or_text=True)
    except InputError:
        return repr(text)
    return text if number is None else written(number)


def _compare(table: Table, rule: Filter, sign: str, value: str, verdict: _Verdict) -> None:
    """A row with no value there cannot be said to pass."""
    condition = f"{table.header[rule.column]} {sign} {value}"
    # Whether 1,000 is one or a thousand goes by the file, as it does for the cells.
    what = f"{table.source}: the limit in `{condition}`"
    limit = table.number(value, what=what) if "," in value else parse(value, ".")
    if limit is None or rule.categories:
        raise InputError(
            f"{table.source}: `{condition}` must compare numbers. For a category or a rating, give "
            "the values to keep, or `!=` and one to leave out."
        )
    for row, text in enumerate(table.cells(rule.column)):
        what = f"{table.place(row)}: {table.header[rule.column]}"
        try:
            number = table.number(text.removesuffix("%"), what=what)
        except InputError as error:
            verdict.unreadable[row] = error
            continue
        if number is None and text.casefold() not in MISSING:
            verdict.unreadable[row] = InputError(
                f"{what} is {text!r}, but `{condition}` needs a number. Correct it."
            )
        elif number is None or not _ORDERS[sign](number, limit):
            verdict.failing.add(row)
