"""The sheet of costs and events, for so many people or for each case."""

import numpy as np
from xlsxwriter.utility import xl_rowcol_to_cell

from dxecon.decision.counts import CASE
from dxecon.export.cells import Program
from dxecon.export.cells.terms import Cell
from dxecon.export.excel.formulas import Addresses
from dxecon.export.excel.pages import TOP, Formula, Page, digits

PEOPLE = "counts_per"


def write_counts(page: Page, program: Program, addresses: Addresses) -> None:
    """Call it once every cell has its place."""
    table, run = program.counts, program.run
    assert table
    costs, effects = map(list, zip(*program.results.values(), strict=True))
    columns = [(f"Cost ({run.currency})", costs)]
    if run.effect.kind in ("qalys", "life_years"):
        columns.append((run.effect.heading, effects))
    columns += [(own.label, own.cells) for name, own in table.counts.items() if name != CASE]
    page.widths(38, *[16] * len(columns))
    top, whom = TOP, table.whom
    if isinstance(table.per, float):
        page.put(TOP, 0, "People", "bold")
        page.put(TOP, 1, table.per, "input whole")
        page.define(PEOPLE, TOP, 1)
        top, whom = TOP + 2, "for that many people"

    def scaled(cell: Cell, at: int) -> tuple[Formula, bool]:
        """With whether it is confidential."""
        own = addresses.whole(cell)
        if isinstance(table.per, float):
            return Formula(f"{own}*{PEOPLE}", cell.value * table.per), cell.secret
        below = table.counts[table.per].cells[at]
        text = 'IF({0}=0,"",{1}/{0})'.format(addresses.whole(below), own)
        value = cell.value / below.value if below.value else ""
        return Formula(text, value), cell.secret or below.secret

    count, base = len(run.strategies), run.strategies.index(run.simulation.comparator)
    second = top + count + 3
    titles = {top: f"Costs and events {whom}", second: f"Difference from {run.strategies[base]}"}
    for row, title in titles.items():
        page.band(row, title, len(columns) + 1)
        page.header(row + 1, ["Strategy", *(h for h, _ in columns)], range(1, len(columns) + 1))
        for at, name in enumerate(run.strategies, row + 2):
            page.put(at, 0, name, "wrap")
    for column, (_, cells) in enumerate(columns, 1):
        found = [scaled(cell, at) for at, cell in enumerate(cells)]
        style = digits([own.value for own, _ in found if not isinstance(own.value, str)])
        for at, (own, is_secret) in enumerate(found):
            page.put(top + 2 + at, column, own, style + " secret" * is_secret)
            places = (xl_rowcol_to_cell(top + 2 + each, column) for each in (at, base))
            gap = _difference(*places, own.value, found[base][0].value)
            page.put(second + 2 + at, column, gap, style + " secret" * (is_secret | found[base][1]))


def _difference(first: str, second: str, *values: np.ndarray | str) -> Formula:
    """It is blank if either is."""
    text = f'IF(OR({first}="",{second}=""),"",{first}-{second})'
    numbers = [value for value in values if not isinstance(value, str)]
    is_blank = len(numbers) < len(values) and not np.isnan(numbers).any()
    return Formula(text, "" if is_blank else numbers[0] - numbers[-1])
