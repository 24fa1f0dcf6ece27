"""The sheet that sets each of the workbook's results beside dxecon's."""

from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from dxecon.export.cells import Program
from dxecon.export.cells.book import EXPORT_AGAIN
from dxecon.export.cells.terms import Cell
from dxecon.export.excel.formulas import CASE, Addresses, Spot
from dxecon.export.excel.inputs import OUT_OF_DATE, STALE
from dxecon.export.excel.pages import Formula, Page
from dxecon.export.excel.results import ICER, STATUS, Comparison
from dxecon.export.excel.scenarios import Cases

TOLERANCE = 1e-7
AGREES, DIFFERS, CHANGED, UNKNOWN, SKIPPED = (
    "agrees",
    "DIFFERS",
    "inputs changed",
    "no value",
    "means only",
)
TOO_HIGH, NOT_STORED = "TOO HIGH", "base case only"
ALL_AGREE = "Every result agrees with dxecon's."
_VERDICTS = [
    (DIFFERS, "STOP: a check fails. See the sheet Checks."),
    (TOO_HIGH, f"STOP: these sheets cannot follow your change. {EXPORT_AGAIN} See Checks."),
    (UNKNOWN, "Some results have no value: an input is redacted or outside its range."),
    (CHANGED, "Inputs have been changed, so the results differ from dxecon's."),
    (NOT_STORED, "Not compared: dxecon's results in each draw are stored for the base case alone."),
]
_TOP = 5


def write_checks(
    pages: tuple[Page, Page, Page],
    program: Program,
    addresses: Addresses,
    live: Comparison,
    cases: Cases,
) -> Formula:
    """On the first page, from the stored results and the inputs. Gives the verdict's cell."""
    page, stored, inputs = pages
    page.widths(58, 20, 20, 20, 13, 16)
    header = ["Result", "This workbook", "dxecon", "dxecon, at the means", "Relative gap", "Check"]
    page.header(_TOP, header, range(1, 6))
    page.sheet.freeze_panes(_TOP + 1, 0)
    rows = _Rows(page, _TOP)
    rows.band("Each strategy, at the means or in the chosen draw")
    for at, (name, cell, _, draws) in enumerate(program.stored, 1):
        other = (
            f"INDEX({stored.at(1, at, program.run.simulation.size)},draw)" if draws.size else "NA()"
        )
        ours = Formula(addresses.whole(cell), cell.value)
        rows.compare(name, ours, cases.expected(name), other, cell.secret)
    if not program.run.effect.is_none:
        rows.band("The incremental table, at the means")
    for word, column in (("status", STATUS), ("icer", ICER)):
        for at, name in enumerate(f"{word}.{strategy}" for strategy in program.results):
            if name in cases.means[0]:
                ours = Formula(live.of(column, at), live.worked[at][column])
                rows.compare(name, ours, cases.expected(name), "", program.is_secret)
    if (budget := program.budget) and budget.results:
        rows.band("The budget, at the means")
        for cell in (cell for row in budget.results.values() for cell in row):
            ours = Formula(addresses.whole(cell), cell.value)
            rows.compare(cell.name, ours, cases.expected(cell.name), "", budget.is_secret)
    if program.counted:
        rows.band("Counts, at the means")
    for cell in program.counted.values():
        ours = Formula(addresses.whole(cell), cell.value)
        rows.compare(cell.name, ours, cases.expected(cell.name), "", cell.secret)
    rows.band("Probabilities, which must hold whatever the inputs")
    for lowest, everyone in program.checks:
        for cell, test, holds in (
            (lowest, "{}>=-1E-9", lowest.value >= -1e-9),
            (everyone, "ABS({}-1)<=1E-8", abs(everyone.value - 1) <= 1e-8),
        ):
            addresses.spots[cell] = rows.test(cell, test, DIFFERS, holds=bool(holds))
    if program.book.ceilings:
        rows.band("What these sheets were laid out for")
    for cell, most, remedy in program.book.ceilings:
        test = f"{{}}<={most!r}+1E-9"
        addresses.spots[cell] = rows.test(
            cell, test, TOO_HIGH, holds=bool(cell.value <= most + 1e-9)
        )
        page.put(rows.row, 2, f"at most {most:g}", "right")
        page.put(
            rows.row, 6, Formula(f'IF(F{rows.row + 1}="{TOO_HIGH}","{remedy}","")', ""), "alert"
        )
    for word in (DIFFERS, TOO_HIGH):
        page.flag((_TOP, 5), (rows.row, 5), word)
    text, verdicts = f'"{ALL_AGREE}"', page.at(_TOP + 1, 5, rows.row - _TOP)
    for found, sentence in reversed(_VERDICTS):
        text = f'IF(COUNTIF({verdicts},"{found}")>0,"{sentence}",{text})'
    stale = "STOP: a pasted value is out of date, as it does not follow your change. See Inputs."
    column = xl_col_to_name(STALE)
    text = f'IF(COUNTIF({inputs.prefix}{column}:{column},"{OUT_OF_DATE}")>0,"{stale}",{text})'
    value = next((sentence for found, sentence in _VERDICTS if found in rows.found), ALL_AGREE)
    page.put(3, 0, Formula(text, value), "bold")
    page.flag((3, 0), (3, 0), "STOP")
    return Formula(page.at(3, 0), value)


class _Rows:
    def __init__(self, page: Page, row: int) -> None:
        self.page, self.row = page, row
        self.found: set[str] = set()

    def band(self, text: str) -> None:
        self.row += 1
        self.page.band(self.row, text, 6)

    def verdict(self, text: str, value: str) -> None:
        self.found.add(value)
        self.page.put(self.row, 5, Formula(text, value), "right")

    def test(self, cell: Cell, test: str, failure: str, *, holds: bool) -> Spot:
        """A row for a cell, whose place it gives. In the `test`, {} stands for that cell."""
        self.row += 1
        own = f"B{self.row + 1}"
        self.page.put(self.row, 0, cell.name, "wrap")
        text = f'IF(ISERROR({own}),"{UNKNOWN}",IF({test.format(own)},"{AGREES}","{failure}"))'
        self.verdict(text, UNKNOWN if np.isnan(cell.value) else AGREES if holds else failure)
        return Spot(self.page, self.row, 1)

    def compare(self, name: str, ours: Formula, theirs: Any, in_draw: str, secret: bool) -> None:
        """With no `in_draw`, dxecon's result is known at the means alone."""
        self.row += 1
        mean = theirs.value if isinstance(theirs, Formula) else theirs
        page, row, style = self.page, self.row, "right fine" + " secret" * secret
        b, c, d, e = (f"{column}{row + 1}" for column in "BCDE")
        page.put(row, 0, name, "wrap")
        page.put(row, 1, ours, style)
        page.put(
            row,
            2,
            Formula(
                f"IF(draw=0,{d},IF({CASE}=1,{in_draw},NA()))" if in_draw else f'IF({d}="","",{d})',
                mean,
            ),
            style,
        )
        page.put(row, 3, theirs, f"stored {style}")
        if isinstance(mean, str) or isinstance(ours.value, str):
            gap = float(mean != ours.value)
        else:
            gap = abs(ours.value - mean) / max(1, abs(mean))
        text = f"IF(COUNT({b}:{c})=2,ABS({b}-{c})/MAX(1,ABS({c})),IF({b}={c},0,1))"
        page.put(row, 4, Formula(text, gap), "gap")
        differs = f'IF(inputs_changed>0,"{CHANGED}","{DIFFERS}")'
        text = f'IF(ISERROR({e}),"{UNKNOWN}",IF({e}<={TOLERANCE},"{AGREES}",{differs}))'
        is_known, otherwise = (
            (f"OR(draw=0,{CASE}=1)", NOT_STORED) if in_draw else ("draw=0", SKIPPED)
        )
        self.verdict(
            f'IF({is_known},{text},"{otherwise}")',
            UNKNOWN if np.isnan(gap) else AGREES if gap <= TOLERANCE else DIFFERS,
        )
