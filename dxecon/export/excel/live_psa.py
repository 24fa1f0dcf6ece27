"""The PSA run again by a data table, which puts each draw through the workbook's own formulas.

The table has two columns, which hold all the costs and all the effects as text. LibreOffice 7.4
reads no more than two, and works the model out anew for each.
"""

from dataclasses import dataclass

from xlsxwriter.utility import xl_rowcol_to_cell

from dxecon.export.cells import Program
from dxecon.export.cells.variants import size_of
from dxecon.export.excel.formulas import CASE, DRAW
from dxecon.export.excel.pages import DATA_TABLE, Formula, Page

RERUN, IS_LIVE = "rerun_psa", "psa_is_live"
# For one run: formulas times draws, and strategies squared times draws times points of the curves.
MOST_WORK, MOST_COMPARISONS = 50_000_000, 200_000_000
FEWEST_DRAWS, MOST_STRATEGIES = 500, 40
WIDTH = 24  # characters for one number
_TRIAL, _HEADER, _FORMULAS, _CHECK, _FIRST = 3, 6, 7, 8, 9  # rows
_UNPACKED = 4  # a column


def live_draws(program: Program) -> int:
    """How many draws a workbook can run again: the first so many, or none."""
    simulation, count = program.run.simulation, len(program.results)
    most = min(
        MOST_WORK // size_of(program),
        MOST_COMPARISONS // (count**2 * len(simulation.acceptability)),
    )
    draws = min(simulation.size, most // 100 * 100)
    return draws if draws >= min(simulation.size, FEWEST_DRAWS) and count <= MOST_STRATEGIES else 0


@dataclass
class LivePSA:
    page: Page
    draws: int
    strategies: int

    def column(self, at: int) -> str:
        """The name of a result in every draw. The costs come first, and then the effects."""
        return f"psa.{at + 1}.all"

    def write(self, totals: list[Formula], names: list[str], inputs: list[str]) -> None:
        """`inputs` are the ranges that a reader can type in."""
        page, count = self.page, self.strategies
        page.pages.workbook.set_calc_mode("auto_except_tables")
        page.widths(12, 14, 14, 3, *[15] * len(totals), 3, 18)
        page.put(_TRIAL, 0, 0, "stored")
        page.put(_TRIAL, 1, "The table puts each draw here in turn. Leave it at 0.", "note")
        trial = xl_rowcol_to_cell(_TRIAL, 0)
        page.put(_TRIAL + 1, 0, Formula(f"IF({trial}>0,{trial},draw)", 0))
        page.put(_TRIAL + 1, 1, "The draw that the model reads.", "note")
        page.define(DRAW, _TRIAL + 1, 0)
        page.header(_HEADER, ["draw", "Costs, as text", "Effects, as text", "", *names])
        page.sheet.freeze_panes(_HEADER + 1, 1)
        page.sheet.print_area(0, 0, 35, _UNPACKED + min(len(totals), 8))
        state = self._state(inputs, _UNPACKED + len(totals) + 1)
        for column, own in enumerate((totals[:count], totals[count:]), 1):
            packed = "&".join(f'LEFT({each.text}&REPT(" ",{WIDTH}),{WIDTH})' for each in own)
            formula = Formula(f'IF({RERUN}="yes",{packed}&{state},0)', 0)
            page.put(_FORMULAS, column, formula, "stored")
        for draw in range(self.draws + 1):  # 0 is the model as it stands
            page.put(_CHECK + draw, 0, draw)
            page.row(_CHECK + draw, [0, 0], "stored", 1)
        table = Formula(f"{DATA_TABLE}{trial}", 0, array=True, shape=(self.draws + 1, 2))
        page.put(_CHECK, 1, table, "stored")
        self._judge(state)
        for at in range(len(totals)):
            texts, start = page.at(_FIRST, 1 + at // count, self.draws), at % count * WIDTH + 1
            text = f'IF({IS_LIVE},VALUE(TRIM(MID({texts},{start},{WIDTH}))),"")'
            style = "fine" if at >= count else "money"
            page.sheet.set_column(_UNPACKED + at, _UNPACKED + at, 15, page.pages.format(style))
            numbers = Formula(text, "", array=True, shape=(self.draws, 1))
            page.put(_FIRST, _UNPACKED + at, numbers, style)
            page.define(self.column(at), _FIRST, _UNPACKED + at, self.draws)

    def _state(self, inputs: list[str], column: int) -> str:
        """A number that changes with any input, even one that leaves the means as they are."""
        page = self.page
        page.put(_HEADER, column, "Checksums of the inputs", "header")
        for row, cells in enumerate(inputs, _FIRST):
            text = f'IF({RERUN}="yes",SUM(IFERROR(ASINH({cells})*SQRT(ROW({cells})+{row}),0)),0)'
            page.put(row, column, Formula(text, 0, array=True))
        whole = f"{CASE}+SUM({page.at(_FIRST, column, len(inputs))})"
        page.put(_FORMULAS, column, Formula(whole, 1), "total")
        return page.at(_FORMULAS, column)

    def _judge(self, state: str) -> None:
        """Excel works a table out only on request, so it may be of other inputs.

        The curves read this cell. It must not rest on the draw, or they would be worked out again
        for each row of the table.
        """
        page, row = self.page, _TRIAL + 2
        stamp = f"MID({page.at(_CHECK, 1)},{self.strategies * WIDTH + 1},{WIDTH})"
        page.put(row, 0, Formula(f'IF({RERUN}="yes",IFERROR(1*({stamp}={state}&""),0),0)', 0))
        page.put(row, 1, "1 if the table is of the inputs as they stand.", "note")
        page.define(IS_LIVE, row, 0)

    @property
    def is_current(self) -> str:
        """A test that the table's first row is what the model now gives, after any edit."""
        same = (f"{self.page.at(_CHECK, at)}={self.page.at(_FORMULAS, at)}" for at in (1, 2))
        return f"IFERROR(AND({IS_LIVE}=1,{','.join(same)}),FALSE)"

    def mean(self, at: int) -> str:
        return f"AVERAGE({self.column(at)})"

    def probability_best(self, own: int, wtp: str) -> str:
        """Exact ties share it."""

        def benefit(at: int) -> str:
            return f"{wtp}*{self.column(self.strategies + at)}-{self.column(at)}"

        others = [benefit(at) for at in range(self.strategies) if at != own]
        if not others:
            return "1"
        best = "*".join(f"({benefit(own)}>={other})" for other in others)
        tied = "+".join(f"({benefit(own)}={other})" for other in others)
        return f"SUMPRODUCT({best}/(1+{tied}))/{self.draws}"


def if_live(live: str, stored: Formula) -> Formula:
    """The first while the table is up to date."""
    return Formula(f"IF({IS_LIVE},{live},{stored.text})", stored.value)


def write_status(page: Page, row: int, size: int, live: LivePSA | None, verdict: Formula) -> str:
    """Say whose results the sheet shows, under the switch. Gives that cell."""
    remedy = "This model is too large to run again here: use the R script, or dxecon."
    if live:
        remedy = "To run it again, choose yes above and press F9."
    stale = '"OUT OF DATE: these are the stored results of the base case, {}. ' + f'{remedy}"'
    stored = f"These are dxecon's results for the base case, over {size:,} draws."
    changed = f'OR(inputs_changed>0,LEFT({verdict.text},4)="STOP")'
    text = f'IF({changed},{stale.format("before your changes")},"{stored}")'
    text = f"IF({CASE}>1,{stale.format('not of the one chosen')},{text})"
    if live:
        page.put(row, 0, "Run the PSA again in this workbook", "bold")
        page.put(row, 1, "no", "input right")
        page.define(RERUN, row, 1)
        page.sheet.data_validation(row, 1, row, 1, {"validate": "list", "source": ["no", "yes"]})
        some = f"the first {live.draws:,} of the {size:,}" if live.draws < size else f"all {size:,}"
        again = f'"These results follow your inputs and chosen case, over {some} draws."'
        again = f'IF(LEFT({verdict.text},4)="STOP",{verdict.text},{again})'
        waiting = (
            '"OUT OF DATE: press F9 (in LibreOffice, Ctrl+Shift+F9). If this stays, a result has '
            'no value."'
        )
        text = f'IF({live.is_current},{again},IF({RERUN}="yes",{waiting},{text}))'
    page.put(row + 1, 0, Formula(text, stored), "note")
    for word in ("OUT OF DATE", "STOP"):
        page.flag((row + 1, 0), (row + 1, 0), word)
    return page.at(row + 1, 0)
