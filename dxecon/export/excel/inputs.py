"""The sheets of what goes in: named inputs, and the stored draws."""

from typing import Any

import numpy as np
from xlsxwriter.utility import xl_rowcol_to_cell

from dxecon.errors import InputError
from dxecon.export.cells import Program
from dxecon.export.cells.terms import Axis, Cell
from dxecon.export.cells.translation import PASTED, RANDOM
from dxecon.export.cells.variants import Variant
from dxecon.export.excel.formulas import CASE, DRAW, Addresses, Spot
from dxecon.export.excel.pages import TOP, Formula, Page, as_given, digits
from dxecon.graph.streams import Array

MOST_COLUMNS, MOST_NUMBERS = 16_000, 50_000_000  # of one sheet of draws
OUT_OF_DATE = "OUT OF DATE"
NAME, LABEL, VALUE, USED, WRITTEN, SOURCE, REMARK, EXPORTED, CHANGED, STALE = range(10)
_HEADER = [
    "Name", "Description", "Value", "In use", "  As written in the model", "Source", "Notes",
    "As exported", "Changed", "",
]  # fmt: skip


def grouped(cells: list[Cell]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.group, []).append(cell)
    return groups


def write_numbers(page: Page, columns: list[tuple[str, Array, bool]], count: int) -> None:
    """A row for each draw. Each column comes with its name, and whether it is confidential."""
    if len(columns) > MOST_COLUMNS or len(columns) * count > MOST_NUMBERS:
        raise InputError(
            f"The sheet {page.name} would hold {len(columns):,} columns of {count:,} draws. The "
            f"limits are {MOST_COLUMNS:,} columns and {MOST_NUMBERS:,} numbers. Run the model with "
            "fewer --draws, or export it to R."
        )
    page.header(0, ["draw", *(name for name, _, _ in columns)], range(len(columns) + 1))
    page.widths(8, *[15] * len(columns))
    page.flush()
    page.sheet.freeze_panes(1, 1)
    page.sheet.print_area(0, 0, min(count, 35), min(len(columns), 9))
    for at, (_, _, secret) in enumerate(columns, 1):
        if secret:
            page.sheet.set_column(at, at, 15, page.pages.format("secret"))
    known = [(at, values) for at, (_, values, _) in enumerate(columns, 1) if values.size]
    places, write = [0, *(at for at, _ in known)], page.sheet.write_number
    table = np.column_stack([np.arange(1, count + 1), *(values for _, values in known)])
    for row, numbers in enumerate(table, 1):
        for column, number in zip(places, numbers.tolist(), strict=True):
            write(row, column, number)


def write_draws(page: Page, program: Program, addresses: Addresses) -> None:
    columns: list[tuple[str, Array, bool]] = []
    for cell in (cell for cell in program.inputs if cell.draws is not None):
        table = np.atleast_2d(cell.draws)  # type: ignore[arg-type]
        addresses.draws[cell] = page.at(
            1, 1 + len(columns), program.run.simulation.size, len(table)
        )
        keys = cell.axis.keys.value if cell.axis and cell.axis.keys else ()
        names = [f"{cell.name}({key:g})" for key in keys] or [cell.name]
        columns += [(name, draws, cell.secret) for name, draws in zip(names, table, strict=True)]
    write_numbers(page, columns, program.run.simulation.size)


def write_inputs(
    page: Page,
    program: Program,
    addresses: Addresses,
    lookups: dict[Axis, str],
    variants: list[Variant],
) -> str:
    """Returns the range of their values.

    `lookups` has, for each, a formula that counts the changes on its own sheet.
    """
    page.widths(32, 28, 12, 12, 30, 26, 34, 12, 9, 14)
    page.header(TOP, _HEADER[:STALE], (VALUE, USED, EXPORTED, CHANGED))
    page.sheet.freeze_panes(TOP + 1, 1)
    page.sheet.repeat_rows(TOP)
    groups = grouped([cell for cell in program.inputs if not cell.axis])
    row, rows = TOP, {}
    for group in sorted(groups, key=lambda group: group in (RANDOM, PASTED)):
        page.band(row := row + 1, group, STALE)
        for cell in groups[group]:
            rows[cell] = row = row + 1
            _input(page, row, cell, program, addresses)
    for cell, leader in (pair for each in variants for pair in each.following.items()):
        own, changed = xl_rowcol_to_cell(rows[cell], EXPORTED), page.at(rows[leader], CHANGED)
        value = Formula(f"IF({changed}=1,{leader.identifier},{own})", cell.value)
        page.put(rows[cell], VALUE, value, "input" + " secret" * cell.secret + as_given(cell.value))
    if lookups:
        page.band(row := row + 1, "Tables, each on a sheet of its own", STALE)
    for axis, count in lookups.items():
        page.put(row := row + 1, NAME, f"The table {axis.name}", "wrap")
        page.put(row, CHANGED, Formula(count, 0))
        rows |= {cell: row for cell in program.inputs if cell.axis is axis}
    cases = {cell: at for at, each in enumerate(variants, 2) for cell in each.own}
    for cell, own in rows.items():
        if others := sorted({rows[other] for other in program.unfollowed(cell)}):
            changes = "+".join(xl_rowcol_to_cell(at, CHANGED) for at in others)
            changes = changes if len(others) < 500 else "inputs_changed"
            changes = f"({CASE}={cases[cell]})*({changes})" if cell in cases else changes
            page.put(own, STALE, Formula(f'IF({changes}>0,"{OUT_OF_DATE}","")', ""), "alert")
    page.put(row + 2, EXPORTED, "Changed in all", "total right")
    page.put(
        row + 2, CHANGED, Formula(f"SUM({page.at(TOP + 1, CHANGED, row - TOP + 1)})", 0), "total"
    )
    page.define("inputs_changed", row + 2, CHANGED)
    return page.at(TOP + 1, VALUE, row - TOP + 1)


def _input(page: Page, row: int, cell: Cell, program: Program, addresses: Addresses) -> None:
    name, secret = cell.identifier, " secret" * cell.secret
    shown = secret + as_given(cell.value)
    page.put(row, NAME, cell.name, "wrap")
    page.put(row, LABEL, cell.written.label if cell.written else "", "wrap")
    if cell.written and not cell.hidden:
        page.put(row, WRITTEN, program.as_written(cell), f"wrap indent1{secret}")
    page.put(row, SOURCE, program.source(cell), "wrap")
    page.put(row, REMARK, program.remark(cell), "wrap")
    page.put(row, VALUE, cell.value, ("pasted" if cell.pasted else "input") + shown)
    page.define(name, row, VALUE)
    _validate(page, row, cell)
    changed = xl_rowcol_to_cell(row, CHANGED)
    test = f"ISNUMBER({name})" if cell.hidden else f"{name}<>{xl_rowcol_to_cell(row, EXPORTED)}"
    page.put(row, CHANGED, Formula(f"IF({test},1,0)", 0))
    if not cell.hidden:
        page.put(row, EXPORTED, cell.value, "stored" + shown)
    addresses.spots[cell] = Spot(page, row, VALUE, name)
    if draws := addresses.draws.get(cell):
        used = f"IF(OR({DRAW}=0,{changed}=1),{name},INDEX({draws},{DRAW}))"
        page.put(row, USED, Formula(used, cell.value), digits(cell.value) + secret)
        page.define(f"{name}_live", row, USED)
        addresses.spots[cell] = Spot(page, row, USED, f"{name}_live")
        addresses.typed_over[cell] = f"IF({page.at(row, CHANGED)}=1,{name},{draws})"


def _validate(page: Page, row: int, cell: Cell) -> None:
    if (limits := cell.limits) and np.isfinite(limits.low):
        rule: dict[str, Any] = {"criteria": ">=", "value": limits.low}
        text = f"Give a number from {limits.low:g}"
        if np.isfinite(limits.high):
            rule = {"criteria": "between", "minimum": limits.low, "maximum": limits.high}
            text += f" to {limits.high:g}"
        rule |= {"validate": "decimal", "error_message": f"{text}."}
        page.sheet.data_validation(row, VALUE, row, VALUE, rule)
