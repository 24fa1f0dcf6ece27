"""The workbook's first sheet: what it is, how to use it, and what in it is not live."""

from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version

from dxecon.errors import plural
from dxecon.export.cells import Program
from dxecon.export.excel.pages import Page
from dxecon.export.excel.scenarios import Cases

WIDTH = 118
_USE = {
    "Change an input": (
        "Type over a blue value on Inputs or in a table, and everything follows. If that input is "
        "uncertain, your value then holds in every draw too."
    ),
    "Run one draw": "On Results, set the draw to 0 for the means, or to any stored draw.",
}
_CHOOSE = (
    "Choose one at the top of Results. It starts from your inputs, and its own values are listed "
    "on Inputs under its name."
)
_LIVE = (
    "PSA shows dxecon's run until you choose yes at its top. Then press F9 after each change (in "
    "LibreOffice, Ctrl+Shift+F9). If each edit is slow, set Excel's calculation to leave out data "
    "tables, under Formulas, Calculation Options."
)
_STORED = (
    "This model is too large for that. PSA shows dxecon's run, and says when it is out of date. "
    "The R export runs the PSA again."
)
_KEY = {
    "input": "An input, which you may change.",
    "": "A formula.",
    "stored": "A value stored by dxecon, for reference.",
    "pasted": "A pasted value, which no formula can give. Its note says what it does not follow.",
    "secret": "Confidential, or a result from which a confidential value could be worked back.",
}


def write_about(
    page: Page, program: Program, cases: Cases, left_out: list[str], *, is_live: bool
) -> None:
    run = program.run
    settings = run.model.structure.settings
    page.widths(34, WIDTH)
    made = f"from a run of {plural(run.simulation.size, 'draw')} with seed {settings.seed}"
    origin = f"Exported by dxecon {version('dxecon')}, {made}. Costs are in {run.currency}."
    page.put(1, 0, f"{origin} There are no macros.", "note")
    present = {
        "pasted": any(cell.pasted for cell in program.inputs),
        "secret": cases.holds_secret,
    }
    uses = _USE | ({"Run a scenario or subgroup": _CHOOSE} if cases.variants else {})
    uses["Run the PSA again"] = _LIVE if is_live else _STORED
    notes = [*_notes(program, cases), *(("Left out", sentence) for sentence in left_out)]
    parts = {
        "Read this first": [(*note, "bold") for note in notes],
        "How to use it": [(*item, "bold") for item in uses.items()],
        "Key": [
            ("1,234.50", text, style) for style, text in _KEY.items() if present.get(style, True)
        ],
        "Sheets": [(other.name, other.note, "bold") for other in page.pages.pages[1:]],
    }
    row = 2
    for title, lines in ((title, lines) for title, lines in parts.items() if lines):
        page.band(row := row + 1, title, 2)
        for left, right, style in lines:
            page.put(row := row + 1, 0, left, style)
            page.put(row, 1, right, "wrap")
        row += 1


def _notes(program: Program, cases: Cases) -> Iterator[tuple[str, str]]:
    yield from (("Note", note) for note in program.run.notes)
    if cases.holds_secret and program.redact:
        yield (
            "Redacted",
            "Confidential inputs, and all that rests on them, show #N/A until filled in.",
        )
    elif cases.holds_secret:
        yield (
            "Confidential",
            "This workbook holds confidential values. They are marked in turquoise.",
        )
    for why, count in Counter(cell.pasted for cell in program.inputs if cell.pasted).items():
        pasted = f"{plural(count, 'value is', 'values are')} pasted, as {why}."
        yield "Pasted values", f"{pasted} Inputs lists each, with what it does not follow."
