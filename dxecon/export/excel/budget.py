"""The sheet of a budget, with a column for each year."""

import numpy as np

from dxecon.export.cells.budget import BUDGET, LINES, TOTALS, BudgetTable
from dxecon.export.excel.formulas import Addresses, Spot
from dxecon.export.excel.pages import NAVY, TOP, Formula, Page, Pages


def add_budget(pages: Pages, table: BudgetTable, addresses: Addresses) -> None:
    note = "Undiscounted, at the means or in one draw. Its inputs are on Inputs."
    if table.why_stored:
        note = f"Stored at the means. It does not follow any change, as {table.why_stored}."
    page, years = pages.add(BUDGET, "Budget impact", note, colour=NAVY), table.stored.shape[1]
    page.widths(52, *[18] * (years + 1))
    page.header(
        TOP, ["", *(f"Year {at + 1}" for at in range(years)), "All years"], range(1, years + 2)
    )
    page.sheet.freeze_panes(TOP + 1, 1)
    row, mark = TOP, " secret" * table.is_secret
    for heading, rows in table.rows.items():
        page.band(row := row + 1, heading, years + 2)
        for name, own in rows.items():
            page.put(row := row + 1, 0, name, "wrap")
            for column, cell in enumerate(own, 1):
                addresses.spots[cell] = Spot(page, row, column)
            if heading == TOTALS:
                _sum(page, row, np.array([cell.value for cell in own]), f"bold{mark}")
        row += 1
    if table.why_stored:
        page.band(row := row + 1, TOTALS, years + 2)
        for name, values in zip(LINES, table.stored, strict=True):
            page.put(row := row + 1, 0, name.capitalize())
            page.row(row, list(values), f"stored money{mark}", 1)
            _sum(page, row, values, f"stored{mark}")


def _sum(page: Page, row: int, values: np.ndarray, style: str) -> None:
    total = Formula(f"SUM({page.at(row, 1, 1, len(values))})", values.sum())
    page.put(row, len(values) + 1, total, f"money {style}")
