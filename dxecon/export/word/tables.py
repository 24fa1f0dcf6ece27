"""Tables that fit the page: each column's width, and what to do with a table that is too wide."""

import re
from dataclasses import dataclass

import numpy as np

from dxecon.export.word.draft import Block
from dxecon.export.word.pages import ROOM, width
from dxecon.graph.streams import Array
from dxecon.report.document import Confidential
from dxecon.report.wide_tables import column_groups

PADDING = 10.0  # points, as are all lengths here
SIZES = (9.0, 8.0)
LONGEST_WORD = 125.0  # Word breaks a longer one wherever the cell ends
NARROWEST_PROSE = 62.0  # a word a line would fit, but could not be read
_INTERVAL = re.compile(r"(?<=\d) (?=\(.* to )")


@dataclass(frozen=True)
class Grid:
    columns: list[tuple[str, bool]]  # each heading, and whether it is of numbers
    rows: list[list[str]]  # a line break stands where an interval goes under its estimate
    widths: list[float]
    size: float


def fitted(table: Block) -> tuple[list[Grid], bool]:
    """The table's parts, and whether its page is turned.

    To fit, intervals go under their estimates, and then the type shrinks. A table that is still
    too wide is turned if it holds prose, or else cut into parts that repeat its first columns.
    """
    columns, rows = table["columns"], table["rows"]
    numeric = np.array([is_number for _, is_number in columns])
    least, natural, usual = np.array([_needs(table, at) for at in range(len(columns))]).T
    for size in SIZES:
        high = natural * size + PADDING
        low = np.minimum(least * size, np.where(numeric, np.inf, LONGEST_WORD)) + PADDING
        low = np.maximum(low, ~numeric * np.minimum(high, NARROWEST_PROSE))
        if low.sum() <= ROOM[False][0]:
            break
    has_prose = (high[~numeric] > LONGEST_WORD + PADDING).any()
    turned = bool(has_prose and ROOM[False][0] < low.sum() <= ROOM[True][0])
    page, grids = ROOM[turned][0], []
    if (unbroken := np.maximum(low, least * size + PADDING)).sum() <= page:
        low = unbroken
    for part in column_groups(columns, low, page):
        stack = high[part].sum() > page
        widths = _shared(low[part], np.where(numeric & stack, low, high)[part], usual[part], page)
        cells = [
            [_stacked(row[at]) if stack and numeric[at] else row[at] for at in part] for row in rows
        ]
        grids.append(Grid([columns[at] for at in part], cells, widths.tolist(), size))
    return grids, turned


def _needs(table: Block, at: int) -> tuple[float, float, float]:
    """In ems: a column's least width, that at which none of its cells wraps, and their mean."""
    name, numeric = table["columns"][at]
    cells = [row[at] for row in table["rows"]]
    pieces = {piece for c in cells for piece in (_INTERVAL.split(c) if numeric else c.split())}
    words = [1.1 * width(word) for word in name.split()]  # a heading is bold
    least = max(*words, 0.4 * width(name), *map(width, pieces), 1.0)
    wholes = [*map(width, cells)]
    return (
        least,
        max(least, 0.6 * width(name), *wholes),
        float(np.mean([*filter(None, wholes)] or [1])),
    )


def _shared(low: Array, high: Array, usual: Array, page: float) -> Array:
    """Widths between these limits, and otherwise as the root of how much each column holds."""
    tried = np.clip(np.geomspace(1, 1_000, 500)[:, None] * np.sqrt(usual), low, high)
    widths = tried[max(0, (tried.sum(axis=-1) <= page).sum() - 1)]
    return widths * min(page / widths.sum(), 2.2)


def _stacked(cell: str) -> str:
    stacked = _INTERVAL.sub(" \n", cell)
    return Confidential(stacked) if isinstance(cell, Confidential) else stacked
