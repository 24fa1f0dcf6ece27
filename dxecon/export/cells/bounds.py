"""The workbook's checks as a range for each cell, which a script can test as it goes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dxecon.export.cells import Program
from dxecon.export.cells.book import CHECKS
from dxecon.export.cells.terms import CYCLES, ROUNDS, Cell, Op, Term, cells_in, uses

ROUNDING = 1e-9
DRIFT = 1e-6  # in a sum of shares, by the last cycle


class Bound(NamedTuple):
    name: str  # by which a reader knows the cell
    low: float
    high: float
    slack: float = ROUNDING
    remedy: str = ""


def bounds(program: Program) -> dict[Cell, Bound]:
    """Each value's own range, and those that keep every share possible and everyone counted."""
    found = {}

    def add(term: Term, bound: Bound) -> None:
        home = term.axis if term.axis and term.axis.kind in (CYCLES, ROUNDS) else CHECKS
        cell = term if isinstance(term, Cell) else program.book.formula(bound.name, term, home)
        found[cell] = bound

    for whose, lowest, everyone in program.conditions:
        for term in filter(cells_in, _inside(lowest, "min", "lowest")):
            own = f"The probability of {term.name!r}" if isinstance(term, Cell) else "A probability"
            is_trace = isinstance(term, Cell) and term.start  # which may drift, as its sum does
            add(term, Bound(f"{own} in the {whose}", 0, np.inf if is_trace else 1))
        if uses(everyone, "total"):  # a mean over rows, each of which is tested
            everyone = next(_inside(everyone, "/", "total"))
        add(everyone, Bound(f"The share of people who are counted in the {whose}", 1, 1, DRIFT))
    for cell in program.cells:
        if cell.limits:
            found[cell] = Bound(cell.name, cell.limits.low, cell.limits.high)
    for cell, most, remedy in program.book.ceilings:
        found[cell] = Bound(cell.name, -np.inf, most, remedy=remedy)
    return found


def _inside(term: Term, *operations: str) -> Iterator[Term]:
    if isinstance(term, Op) and term.name in operations:
        for arg in term.args:
            yield from _inside(arg, *operations)
    else:
        yield term
