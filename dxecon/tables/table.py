"""A user's table, as cells of text that know their row."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dxecon.errors import InputError, listed, nearest
from dxecon.files import File
from dxecon.tables.cells import as_date, as_error, is_number, only_mark, parse, squeezed, written

NO_COLUMN = "none"


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column that is held as numbers, so that a million draws need no text."""

    values: NDArray[np.float64]  # NaN where the cell is blank or `odd`
    odd: Mapping[int, str] = field(default_factory=dict)  # text that is not a number, by row
    mark: str = "."

    def __getitem__(self, row: int) -> str:
        return self.odd.get(row) or written(float(self.values[row]), self.mark)


Column: TypeAlias = Sequence[str] | Numbers


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    header: tuple[str, ...]
    columns: tuple[Column, ...] = field(repr=False)  # no row is wholly blank
    row_numbers: Sequence[int] = field(repr=False)  # as a spreadsheet shows them
    above: tuple[str, ...] = ()  # for each column, the label that spans it in the row above
    usual_mark: str | None = "."  # the decimal mark, if no number shows it
    stored: bool = False  # its numbers were not typed, so a point in one is a decimal point
    chains: int = 0  # of draws, each as long as the others, one after another
    files: tuple[File, ...] = ()
    notes: tuple[str, ...] = ()
    former: Mapping[int, str] = field(default_factory=dict)  # the file's heading, if it is renamed
    percentages: frozenset[tuple[int, int]] = frozenset()  # row numbers and columns shown with %
    lacks: frozenset[str] = frozenset()  # our names for which the user says there is no column

    def __len__(self) -> int:
        return len(self.row_numbers)

    def place(self, row: int) -> str:
        return f"{self.source}, row {self.row_numbers[row]}"

    def find(self, *names: str) -> int | None:
        """The position of the one column that has any of these names, however it is typed."""
        for spelling in (str.lower, squeezed):
            wanted = set(map(spelling, names))
            found = [at for at, name in enumerate(self.header) if spelling(name) in wanted]
            exact = [at for at in found if self.header[at] == names[0]]
            if len(found) == 1 or (len(names) == len(exact) == 1 and self._is_cased(found)):
                return (exact or found)[0]
            if found:
                raise self.twins(found)
        return None

    def _is_cased(self, found: list[int]) -> bool:
        """BUGS models have both `T` and `t`; in a typed table, such twins are a slip."""
        return bool(self.chains) and len({self.header[at] for at in found}) == len(found)

    def twins(self, found: Iterable[int]) -> InputError:
        named = listed(f"{at + 1} ({self.header[at]!r})" for at in found)
        return InputError(f"{self.source}: columns {named} say the same thing. Keep one.")

    def require(self, name: str) -> int:
        at = self.find(name)
        if at is None:
            raise InputError(
                f"{self.source}: there is no column {name!r}.{nearest(name, self.header)} "
                f"The columns are {listed(filter(None, self.header))}."
            )
        return at

    def asked_for(self, name: str) -> int | None:
        """The column that a user names, by its heading in the file or by its new name."""
        was = [at for at, heading in self.former.items() if squeezed(heading) == squeezed(name)]
        exact = [at for at in was if self.former[at] == name and name not in self.header]
        at = exact[0] if exact else self.find(name)
        return was[0] if at is None and was else at

    def renamed(self, columns: Mapping[str, str]) -> "Table":
        """With each of our names in place of the heading that the user gives for it."""
        ours = set(map(squeezed, columns))
        header = [f"{name} (as found)" if squeezed(name) in ours else name for name in self.header]
        taken: dict[int, str] = {}
        lacks = set(self.lacks)
        for name, heading in columns.items():
            if heading.lower() == NO_COLUMN and self.find(heading) is None:
                lacks.add(squeezed(name))
                continue
            if taken.setdefault(at := self.require(heading), name) != name:
                raise InputError(
                    f"{self.source}: the column {heading!r} is given as both {taken[at]} and "
                    f"{name}. Give each its own."
                )
            header[at] = name
        former = {at: old for at, old in enumerate(self.header) if old != header[at]}
        former |= self.former
        return replace(self, header=tuple(header), former=former, lacks=frozenset(lacks))

    def first(self, count: int, note: str) -> "Table":
        """Its first rows, with a note on those left out."""
        return replace(self.keeping(range(count)), notes=(*self.notes, note))

    def keeping(self, rows: Sequence[int]) -> "Table":
        columns = tuple(self.column_at(at, rows) for at in range(len(self.columns)))
        return replace(self, columns=columns, row_numbers=[self.row_numbers[row] for row in rows])

    def column_at(self, column: int, rows: Sequence[int]) -> Column:
        own = self.columns[column]
        if not isinstance(own, Numbers):
            return [own[row] for row in rows]
        odd = {at: own.odd[row] for at, row in enumerate(rows) if row in own.odd} if own.odd else {}
        return replace(own, values=own.values[np.asarray(rows, np.intp)], odd=odd)

    def is_blank(self, column: int) -> bool:
        own = self.columns[column]
        if isinstance(own, Numbers):
            return not own.odd and bool(np.isnan(own.values).all())
        return not any(own)

    def cells(self, column: int) -> list[str]:
        own = self.columns[column]
        return [own[row] for row in range(len(self))] if isinstance(own, Numbers) else list(own)

    def row(self, row: int) -> list[str]:
        return [column[row] for column in self.columns]

    @cached_property
    def rows(self) -> tuple[tuple[str, ...], ...]:
        return tuple(zip(*map(self.cells, range(len(self.header))), strict=True))

    @cached_property
    def decimal_mark(self) -> str | None:
        """The mark that the file's unmistakable numbers use, if they agree."""
        marks = {
            own.mark if isinstance(own, Numbers) else next(filter(None, map(only_mark, own)), None)
            for own in self.columns
        } - {None}
        return marks.pop() if len(marks) == 1 else self.usual_mark

    def number(self, text: str, *, what: str, or_text: bool = False) -> float | None:
        """A cell's number, or None if it holds none. `what` names the cell in an error.

        A spreadsheet's error is refused, and so is a date, unless the cell may be text.
        """
        point, comma = parse(text, "."), parse(text, ",")
        if point is None and comma is None:
            if fault := as_error(text) or ("" if or_text else as_date(text)):
                raise InputError(f"{what} {fault}")
            return None
        if point is None or comma is None or point == comma:
            return comma if point is None else point
        if (mark := "." if self.stored and "." in text else self.decimal_mark) is None:
            raise InputError(
                f"{what} is {text!r}, which could mean {point:g} or {comma:g}. "
                "Save the numbers without a separator of thousands."
            )
        return point if mark == "." else comma

    def count(self, text: str, *, what: str) -> float | None:
        """As `number`, but where the file leaves 1.122 in doubt, a count can only be 1122."""
        if text.isascii() and text.isdigit() and len(text) < 16:
            return float(text)
        whole = {own for mark in ".," if (own := parse(text, mark)) is not None and own % 1 == 0}
        if len(whole) == 1 and not self.stored and self.decimal_mark is None:
            return whole.pop()
        return self.number(text, what=what)

    def numbers(self, column: int) -> NDArray[np.float64]:
        """A column in which every cell must be a finite number."""
        own = self.columns[column]
        values = np.full(len(self), np.nan)
        if isinstance(own, Numbers):
            values = own.values
        elif (self.stored or self.decimal_mark == ".") and "_" not in "".join(own):
            with suppress(ValueError):
                values = np.array(own, dtype=float)
        if (left := np.flatnonzero(~np.isfinite(values))).size:
            values = values.copy()
            values[left] = [self._required(row, column) for row in left.tolist()]
        return values

    def readable_numbers(self, column: int) -> tuple[NDArray[np.float64], dict[int, str]]:
        """As `numbers`, with NaN for a cell that it would refuse; and, by row, its message."""
        with suppress(InputError):
            return self.numbers(column), {}
        values, faults = np.full(len(self), np.nan), {}
        for row in range(len(self)):
            try:
                values[row] = self._required(row, column)
            except InputError as error:
                faults[row] = str(error)
        return values, faults

    def _required(self, row: int, column: int) -> float:
        text, what = self.columns[column][row], f"{self.place(row)}: {self.header[column]}"
        number = self.number(text.removesuffix("%"), what=what)
        if number is None:
            raise InputError(
                f"{what} is {repr(text) if text else 'blank'}, but every row needs a number "
                "there. Fill it in, or delete the whole row."
            )
        return number / 100 if text.endswith("%") else number

    def has_numbers(self, column: int) -> bool:
        own = self.columns[column]
        if isinstance(own, Numbers):
            return not np.isnan(own.values).all() or any(map(is_number, own.odd.values()))
        return any(map(is_number, dict.fromkeys(own)))

    def check(self, column: int, rows: Iterable[int] | None = None) -> None:
        """For a column that is read as text: refuse errors, and dates that stand among numbers."""
        faults = self.faults(column)
        for row in faults if rows is None else rows:
            if row in faults:
                raise faults[row]

    def faults(self, column: int) -> dict[int, InputError]:
        """By row, what `check` refuses."""
        cells, among_numbers = self.cells(column), self.has_numbers(column)
        words = {
            text: as_error(text) or (as_date(text) if among_numbers else "") for text in set(cells)
        }
        return {
            row: InputError(f"{self.place(row)}: {self.header[column]} {words[text]}")
            for row, text in enumerate(cells)
            if words[text]
        }
