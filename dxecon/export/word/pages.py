"""An estimate of each heading's page, for the contents to show until Word has laid the file out.

Lengths are in points, and follow templates/styles.xml.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from dxecon.export.word.draft import Block

# The width and height between the margins of A4, by whether the page is turned.
ROOM = {False: (481.9, 717.2), True: (728.5, 470.6)}
KEPT_ROWS = 12  # a table of no more is never broken
LEADING = 1.15  # of Arial
_EMS = {  # of Arial's letters, where they are not those of a digit
    **dict.fromkeys("ijl'|", 0.222),
    **dict.fromkeys(" .,:;!/ftI[]", 0.278),
    **dict.fromkeys("r()-{}“”*", 0.333),
    **dict.fromkeys("cksvxyzJ", 0.5),
    **dict.fromkeys("FTZ=+<>~", 0.6),
    **dict.fromkeys("ABEKPSVXY&", 0.667),
    **dict.fromkeys("CDHNRUwGOQ", 0.74),
    **dict.fromkeys("mMW%@", 0.86),
}
_HEADS = {1: (16, 24, 8), 2: (12.5, 16, 6), 3: (10.5, 13, 5)}  # size, and space before and after


class _Piece(NamedTuple):
    """What is never broken over pages."""

    height: float
    before: float = 0
    after: float = 0
    with_next: bool = False
    repeated: float = 0  # the header row, if this is the first row on its page


def width(text: str) -> float:
    """In ems."""
    return sum(_EMS.get(letter, 1.0 if letter > "\u2e7f" else 0.556) for letter in text)


def keeps_next(row: int, rows: int) -> bool:
    """Whether a table's row stays on one page with the next: no page has fewer than three."""
    return row < rows - 1 and (rows <= KEPT_ROWS or row < 2 or row >= rows - 3)


def number_pages(blocks: list[Block], first: int) -> None:
    page, used, gap, turned = first - 1, 0.0, 0.0, False
    group: list[tuple[Block, _Piece]] = []
    for block in blocks:
        if block.get("breaks") or block["turned"] != turned:
            page, used, turned = page + 1, 0.0, block["turned"]
        for piece in _pieces(block):
            group.append((block, piece))
            if piece.with_next:
                continue
            pieces = [each for _, each in group]
            inner = sum(max(a.after, b.before) for a, b in pairwise(pieces))
            height = inner + sum(each.height for each in pieces)
            lead = max(gap, pieces[0].before) if used else 0
            if used and used + lead + height > ROOM[turned][1]:
                page, used, lead = page + 1, pieces[0].repeated, 0
            used, gap = used + lead + height, piece.after
            for owner, _ in group:
                owner.setdefault("page", page)
            group = []


def _lines(text: str, size: float, room: float) -> int:
    count = 0
    for line in text.split("\n"):
        count, used = count + 1, 0.0
        for word in line.split():
            if used and used + size * width(word) > room:
                count, used = count + 1, 0.0
            count += math.ceil(size * width(word) / room) - 1
            used += size * (width(word) % (room / size) + width(" "))
    return count


def _prose(text: str, room: float, after: float, before: float = 0) -> Iterator[_Piece]:
    count = _lines(text, 10.5, room)
    for line in range(count):
        last = line == count - 1
        joined = not last and line in (0, count - 2)  # no widows or orphans
        yield _Piece(10.5 * LEADING * 1.15, 0 if line else before, after if last else 0, joined)


def _caption(text: str, room: float) -> float:
    return 9 * LEADING * 1.05 * _lines(f"Table 00. {text}", 9, room)


def _row(cells: list[str], grid: Any, *, bold: bool = False) -> float:
    size, rooms = grid.size * (1.07 if bold else 1), [own - 8.5 for own in grid.widths]
    return 3.3 + grid.size * LEADING * max(map(_lines, cells, [size] * len(cells), rooms))


def _pieces(block: Block) -> Iterator[_Piece]:
    room = ROOM[block["turned"]][0]
    match block["kind"]:
        case "head":
            size, before, after = _HEADS[block["level"]]
            height = size * LEADING * 1.15 * _lines(block["text"], 1.07 * size, room - 34)
            yield _Piece(height, before, after, True)
        case "text":
            boxed = block["style"] in ("lead", "alert")
            inset, after, before = (9, 9, 6) if boxed else (0, 7, 0)
            yield from _prose(block["text"], room - inset, after, before)
        case "bullets":
            for point in block["points"]:
                yield from _prose(point, room - 20, 4)
        case "figure":
            yield _Piece(block["extent"][1] / 12_700 + 4 + _caption(block["caption"], room), 10, 12)
        case "table":
            for at, grid in enumerate(block["grids"]):
                yield _Piece(_caption("" if at else block["caption"], room), 10, 4, True)
                head = _row([name for name, _ in grid.columns], grid, bold=True)
                rows = [_row(cells, grid) for cells in grid.rows]
                yield _Piece(head, with_next=True)
                for row, height in enumerate(rows):
                    yield _Piece(height, with_next=keeps_next(row, len(rows)), repeated=head)
            yield _Piece(8)
