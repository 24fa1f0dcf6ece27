"""The sheets that calculate: named formulas, joint probabilities, pathways and Markov traces.

Every cell is first given its place, since a formula may read any sheet.
"""

from dxecon.decision.testing import pattern_formulas
from dxecon.export.cells import sheets
from dxecon.export.cells.programmes import history
from dxecon.export.cells.terms import STATES, Axis, Cell, is_op, uses
from dxecon.export.excel.formulas import Addresses, Spot
from dxecon.export.excel.inputs import grouped
from dxecon.export.excel.pages import TOP, Formula, Page, digits

# A trace's first column is repeated on each printed page, where it would cut any longer text.
TRACE_MARGIN = 1
_ORDER: dict[str, float] = {
    sheets.CLOCK: -1,
    sheets.TRACE: 1,
    sheets.DISCOUNTS: 2,
    sheets.REWARDS: 3,
}
_ORDER |= {sheets.WORKING: 4, pattern_formulas.SINGLE: -2, pattern_formulas.WORKING: -1}
_ORDER |= {sheets.A_PERSON: 3.1, history.WORTH: 3.2, history.ONWARD: 3.3, sheets.MOVED: 3.4}


def place_named(page: Page, cells: list[Cell], addresses: Addresses) -> None:
    page.widths(52, 30, 14, 52, 24)
    page.header(TOP, ["Name", "Description", "Value", "  As written in the model", "Source"], (2,))
    page.sheet.freeze_panes(TOP + 1, 1)
    row = TOP
    for group, own in grouped(cells).items():
        page.band(row := row + 1, group, 5)
        for cell in own:
            page.put(row := row + 1, 0, cell.name, "wrap")
            if written := cell.written:
                page.put(row, 1, written.label, "wrap")
                page.put(row, 3, written.text, "wrap indent1" + " secret" * written.confidential)
                page.put(row, 4, written.source, "wrap")
            _name(page, row, 2, cell, addresses)


def place_by_state(
    page: Page, cells: list[Cell], states: tuple[str, ...], addresses: Addresses
) -> None:
    header = ["", *states, *["All people"] * any(cell.overall for cell in cells)]
    page.widths(58, *[15] * len(header[1:]))
    page.header(TOP, header, range(1, len(header)))
    page.sheet.freeze_panes(TOP + 1, 1)
    page.sheet.repeat_rows(TOP)
    groups: dict[tuple[bool, str], list[Cell]] = {}
    for cell in cells:
        groups.setdefault((cell.in_strategy, cell.group), []).append(cell)
    row = TOP
    for key in sorted(groups, key=lambda key: (key[0], 0 if key[0] else _ORDER.get(key[1], 0))):
        page.band(row := row + 1, f"Strategy: {key[1]}" if key[0] else key[1], len(header))
        for cell in groups[key]:
            style = f"indent{min(2 * cell.level, 15)}" if cell.level else ""
            page.put(row := row + 1, 0, cell.name, f"{style} wrap")
            addresses.spots[cell] = Spot(page, row, 1)
            if cell.overall:
                addresses.spots[cell.overall] = Spot(page, row, 1 + len(states))
        row += 1


def place_trace(page: Page, axis: Axis, cells: list[Cell], addresses: Addresses) -> None:
    totals = [cell for cell in cells if not cell.axis]
    for row, cell in enumerate(totals, TOP):
        page.put(row, TRACE_MARGIN, cell.name, "bold")
        _name(page, row, TRACE_MARGIN + 3, cell, addresses)
    top, column = TOP + len(totals) + 2, 0
    has_start = any(cell.start for cell in cells)
    groups = grouped([cell for cell in cells if cell.axis])
    for group in sorted(groups, key=lambda group: _ORDER.get(group, 0)):
        page.row(top - 1, [group, *[""] * len(groups[group][1:])], "band", column)
        for cell in groups[group]:
            page.put(top, column, _heading(cell.name), "header right")
            addresses.spots[cell] = Spot(page, top + 1 + has_start, column)
            column += 1
    if has_start:
        page.put(top + 1, 0, "start", "right")
    page.widths(8, *[14] * column)
    page.sheet.freeze_panes(top + 1, 1)
    page.sheet.repeat_rows(top - 1, top)
    page.sheet.repeat_columns(0)
    page.sheet.fit_to_pages(-(-column // 16), 0)


def write_formulas(cells: list[Cell], addresses: Addresses) -> None:
    for cell in cells:
        if not cell.formula:
            continue
        page, top, left, _ = addresses.spots[cell]
        style = digits(cell.value) + " secret" * cell.secret + " bold" * (cell.home == "")
        # Outside an array formula, Excel would cut the column of draws down to the cell's own row.
        array = uses(cell.formula, "average")
        if cell.axis and cell.axis.kind == STATES:
            for at, value in enumerate(cell.value):
                text = addresses.formula(cell.formula, at)
                page.put(top, left + at, Formula(text, value, array), style)
        elif is_op(cell.formula, "cycle") or is_op(cell.formula, "point"):
            for row, value in enumerate(cell.value, top):
                page.put(row, left, value, "secret" * cell.secret)
        else:
            texts = addresses.column(cell.formula, top, cell.value.size)
            for at, (text, value) in enumerate(zip(texts, cell.value.flat, strict=True)):
                if cell.filled is None or cell.filled[at]:
                    page.put(top + at, left, Formula(text, value, array), style)
        if cell.start:
            text, array = addresses.formula(cell.start), uses(cell.start, "average")
            page.put(top - 1, left, Formula(text, cell.start.value, array), style)


def _name(page: Page, row: int, column: int, cell: Cell, addresses: Addresses) -> None:
    page.define(cell.identifier, row, column)
    addresses.spots[cell] = Spot(page, row, column, cell.identifier)


def _heading(name: str) -> str:
    """With spaces, at which it can wrap."""
    return name.replace(".to.", " → ").replace(".", " ")
