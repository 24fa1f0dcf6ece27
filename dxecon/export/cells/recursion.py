"""Columns that are filled from the bottom up: each is a sum over later rows of them all."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dxecon.export.cells.book import Book
from dxecon.export.cells.terms import Axis, Cell, Flags, Term, add_up, equals, picked
from dxecon.graph.streams import Array, Integers

K = TypeVar("K", bound=Hashable)


class Link(NamedTuple):
    """A share of another column."""

    share: Term
    column: Hashable
    rows: Integers | None = None  # for each row, the later one that it reads, or -1; else its own


@dataclass
class Column:
    name: str
    group: str
    own: Term  # what it has beside its links
    links: list[Link] = field(default_factory=list)
    filled: Flags | None = None  # its other rows are blank


@dataclass
class Recursion(Generic[K]):
    """A link within a row must be to a column that comes earlier."""

    book: Book
    axis: Axis
    columns: Mapping[K, Column]

    def cells(self, *, secret: bool = False) -> dict[K, Cell]:
        for column in self.columns.values():
            column.links = [link for link in column.links if not equals(link.share, 0)]
            secret |= column.own.secret or any(link.share.secret for link in column.links)
        cells: dict[Hashable, Cell] = {}
        for (key, column), values in zip(self.columns.items(), self._values(), strict=True):
            cell = Cell(column.name, self.axis, column.group, f"{self.axis.name} {column.name}")
            cell.axis, cell.value, cell.secret = self.axis, values, secret
            cell.filled, cells[key] = column.filled, cell
        for key, column in self.columns.items():
            parts = (
                share * (cells[to] if rows is None else picked(self.axis, cells[to], rows))
                for share, to, rows in column.links
            )
            values = cells[key].value
            self.book.fill(cells[key], add_up([column.own, *parts]))
            cells[key].axis, cells[key].value = self.axis, values
        return {key: cells[key] for key in self.columns}

    def _values(self) -> Array:
        """They are found before the formulas, as a triangular system."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import spsolve_triangular

        size, count = self.axis.size, len(self.columns)
        every = np.arange(size * count)
        places: dict[Hashable, Integers] = dict(
            zip(self.columns, every.reshape(size, count)[::-1].T, strict=True)
        )
        own, entries = np.zeros(len(every)), [(np.ones(len(every)), every, every)]
        for key, column in self.columns.items():
            filled = np.ones(size, bool) if column.filled is None else column.filled
            own[places[key]] = np.where(filled, column.own.value, 0)
            for share, to, rows in column.links:
                read = np.arange(size) if rows is None else rows
                kept, shares = filled & (read >= 0), np.broadcast_to(share.value, size)
                entries.append((-shares[kept], places[key][kept], places[to][read[kept]]))
        numbers, *at = map(np.concatenate, zip(*entries, strict=True))
        solved = spsolve_triangular(csr_array((numbers, tuple(at))), own)
        return np.array([solved[own_places] for own_places in places.values()])
