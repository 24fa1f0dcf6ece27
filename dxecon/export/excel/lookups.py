"""A lookup's sheet: the columns of its file, formulas of them, and a copy that shows any change."""

from xlsxwriter.utility import xl_rowcol_to_cell

from dxecon.export.cells import Program
from dxecon.export.cells.terms import Cell
from dxecon.export.excel.formulas import DRAW, Addresses, Spot
from dxecon.export.excel.pages import TOP, Formula, Page, as_given, digits


def write_lookup(page: Page, cells: list[Cell], program: Program, addresses: Addresses) -> str:
    """Returns a formula that counts the numbers that have been typed over."""
    given = [cell for cell in cells if not cell.formula]
    first_copy = len(cells) + sum(cell in addresses.draws for cell in given)
    page.widths(*[22] * (first_copy + len(given)))
    column, changes = 0, []
    for copy, cell in enumerate(given, first_copy):
        _numbers(page, column, cell.name, cell, "pasted" if cell.pasted else "input")
        _name(page, column, cell.identifier, cell, addresses)
        if cell.hidden:
            changes.append(f"COUNT({cell.identifier})")
        else:
            _numbers(page, copy, f"{cell.name}, as exported", cell, "stored")
            exported = page.at(TOP + 1, copy, len(cell.value))
            changes.append(f"SUMPRODUCT(1*({cell.identifier}<>{exported}))")
        if cell in addresses.draws:
            _in_use(page, column := column + 1, copy, cell, addresses)
        column += 1
    for at, cell in enumerate((cell for cell in cells if cell.formula), column):
        page.put(TOP, at, cell.name, "header right")
        _name(page, at, cell.identifier, cell, addresses)
    remarks = (f"{cell.name}: {text}" for cell in cells if (text := program.remark(cell)))
    page.put(2, 0, " ".join(remarks), "note")
    page.sheet.repeat_rows(TOP)
    page.sheet.set_portrait()
    page.sheet.freeze_panes(TOP + 1, 1)
    return "+".join(changes)


def _numbers(page: Page, column: int, title: str, cell: Cell, style: str) -> None:
    page.put(TOP, column, title, "header right")
    style += as_given(cell.value) + " secret" * cell.secret
    for row, value in enumerate(cell.value, TOP + 1):
        page.put(row, column, value, style)


def _in_use(page: Page, column: int, copy: int, cell: Cell, addresses: Addresses) -> None:
    """Beside an uncertain column: each row's draw, unless that row has been typed over."""
    page.put(TOP, column, "in use", "header right")
    style = digits(cell.value) + " secret" * cell.secret
    for at, value in enumerate(cell.value, 1):
        own, exported = (xl_rowcol_to_cell(TOP + at, each) for each in (column - 1, copy))
        drawn = f"INDEX({addresses.draws[cell]},{DRAW},{at})"
        used = f"IF(OR({DRAW}=0,{own}<>{exported}),{own},{drawn})"
        page.put(TOP + at, column, Formula(used, value), style)
    _name(page, column, f"{cell.identifier}_live", cell, addresses)


def _name(page: Page, column: int, name: str, cell: Cell, addresses: Addresses) -> None:
    page.define(name, TOP + 1, column, len(cell.value))
    addresses.spots[cell] = Spot(page, TOP + 1, column, name)
