"""Tables that lose no column on paper: where cells may wrap, and where a table must be cut."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dxecon.graph.streams import Array

MOST_KEYS = 3
# Widths are in digits. An A4 page holds this many in the type of the printed report.
PAGE = 112
PADDING = 1.5
PROSE = 16  # a word a line would fit, but could not be read
LONGEST_WORD = 24  # a longer one may break
PHONE = 50
_JOINTS = re.compile(r"(?<=[.(=_])(?=[^\d\s])")


@dataclass(frozen=True)
class Part:
    """Some columns of a table in the HTML report."""

    columns: list[tuple[str, str]]  # each heading, and its CSS classes
    rows: list[list[str]]
    stacks: bool  # whether a phone shows each row as a list, as its prose has no room in columns


def pieces(cell: str) -> list[str]:
    """A cell's text, cut where a long name or formula in it may best be broken."""
    return _JOINTS.split(cell) if is_long(cell) else [cell]


def is_long(text: str) -> bool:
    return len(text) > LONGEST_WORD and any(len(word) > LONGEST_WORD for word in text.split())


def parts_of(table: dict[str, Any]) -> list[Part]:
    """The table whole if it fits, with its intervals wrapped if need be; or else in parts."""
    columns, rows = table["columns"], table["rows"]
    cells = [[row[at] for row in rows] for at in range(len(columns))]
    needs = [
        _Needs.of(heading, is_numeric, own)
        for (heading, is_numeric), own in zip(columns, cells, strict=True)
    ]
    parts = []
    for group in column_groups(columns, np.array([need.least for need in needs]), PAGE):
        is_roomy = sum(needs[at].at_ease for at in group) <= PAGE
        shown = [(columns[at][0], needs[at].classes(is_roomy=is_roomy)) for at in group]
        is_wide = sum(needs[at].least for at in group) > PHONE
        stacks = is_wide and any(needs[at].is_prose for at in group)
        parts.append(Part(shown, [[row[at] for at in group] for row in rows], stacks))
    return parts


@dataclass(frozen=True)
class _Needs:
    is_numeric: bool
    longest_word: int  # in the heading too; one that may break counts as prose
    longest_cell: int

    @classmethod
    def of(cls, heading: str, is_numeric: bool, cells: list[str]) -> "_Needs":
        lengths = [len(word) for text in (heading, *cells) for word in text.split()]
        widths = (PROSE if length > LONGEST_WORD else length for length in lengths)
        return cls(is_numeric, max(widths, default=0), max(map(len, cells)))

    @property
    def is_prose(self) -> bool:
        return not self.is_numeric and self.longest_cell > 2 * PROSE

    @property
    def least(self) -> float:
        return max(self.longest_word, PROSE if self.is_prose else 0) + PADDING

    @property
    def at_ease(self) -> float:
        """Its width if no number wraps."""
        return max(self.least, self.longest_cell + PADDING) if self.is_numeric else self.least

    def classes(self, *, is_roomy: bool) -> str:
        applies = {
            "number": self.is_numeric,
            "whole": self.is_numeric and is_roomy,
            "prose": self.is_prose,
        }
        return " ".join(name for name, does in applies.items() if does)


def column_groups(columns: list[tuple[str, bool]], low: Array, page: float) -> list[list[int]]:
    """The columns of each part of a table, whose least widths `low` must fit in a `page`.

    Each column is its heading and whether it is of numbers. Every part repeats the first few.
    """
    if low.sum() <= page:
        return [list(range(len(columns)))]
    keys = [0]
    for at, (name, numeric) in enumerate(columns[1:MOST_KEYS], start=1):
        if (numeric and name != "WTP") or low[: at + 1].sum() > page / 2:
            break
        keys.append(at)
    rest, room = list(range(len(keys), len(columns))), page - low[keys].sum()
    for count in range(2, len(rest) + 1):
        parts = np.array_split(rest, count)
        if all(low[part].sum() <= room for part in parts):
            return [keys + part.tolist() for part in parts]
    return [[*keys, at] for at in rest] or [keys]
