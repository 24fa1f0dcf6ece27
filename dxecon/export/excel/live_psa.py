"""The PSA run again by a data table, which puts each draw through the workbook's own formulas.

The table has two columns of text: all the costs, and all the effects with the best strategy at each
willingness to pay. LibreOffice 7.4 reads no more than two. For each row it also visits every cell
that reads the table, so the text is not unpacked into cells.
"""

from dataclasses import dataclass

from xlsxwriter.utility import xl_rowcol_to_cell

from dxecon.export.cells import Program
from dxecon.export.cells.variants import size_of
from dxecon.export.excel.formulas import CASE, DRAW
from dxecon.export.excel.pages import DATA_TABLE, Formula, Page
from dxecon.export.excel.results import Comparison

RERUN, IS_LIVE = "rerun_psa", "psa_is_live"
MOST_WORK = 75_000_000  # formulas times draws
FEWEST_DRAWS, MOST_STRATEGIES, MOST_POINTS = 500, 40, 5_000  # the last of all the curves
WIDTH = 24  # characters for one number
_TRIAL, _HEADER, _FORMULAS, _CHECK, _FIRST = 3, 7, 8, 9, 10  # rows
_WTP, _HIGHEST, _TIED, _WINNERS, _CHECKSUMS = 4, 5, 6, 7, 9  # columns
_HEADINGS = [
    "draw", "Costs, as text", "Effects and winners, as text", "", "Willingness to pay",
    "Highest net benefit", "Strategies that have it", "Winners so far", "", "Inputs' checksums",
]  # fmt: skip


def live_draws(program: Program) -> int:
    """How many draws a workbook can run again: the first so many, or none."""
    simulation, count = program.run.simulation, len(program.results)
    points = count * len(simulation.acceptability)
    if count > MOST_STRATEGIES or points > MOST_POINTS:
        return 0
    draws = min(simulation.size, MOST_WORK // (size_of(program) + points) // 100 * 100)
    return draws if draws >= min(simulation.size, FEWEST_DRAWS) else 0


@dataclass
class LivePSA:
    """A result is known by its number. The strategies' costs come first, and then their effects."""

    page: Page
    draws: int
    strategies: int

    def write(self, results: Comparison, grid: list[float], inputs: list[str]) -> None:
        """`inputs` are the ranges that a reader can type in."""
        page = self.page
        page.pages.workbook.set_calc_mode("auto_except_tables")
        page.widths(12, 18, 18, 3, 14, 14, 14, 18, 3, 18)
        page.put(_TRIAL, 0, 0, "stored")
        page.put(_TRIAL, 1, "The table puts each draw here in turn. Leave it at 0.", "note indent1")
        trial = xl_rowcol_to_cell(_TRIAL, 0)
        page.put(_TRIAL + 1, 0, Formula(f"IF({trial}>0,{trial},draw)", 0))
        page.put(_TRIAL + 1, 1, "The draw that the model reads.", "note indent1")
        page.define(DRAW, _TRIAL + 1, 0)
        page.header(_HEADER, _HEADINGS, range(len(_HEADINGS)))
        page.sheet.freeze_panes(_HEADER + 1, 1)
        page.sheet.print_area(0, 0, 30, _CHECKSUMS)
        state = self._state(inputs)
        parts = (results.cost, state), (results.qalys, self._winners(results, grid))
        for column, (own, tail) in enumerate(parts, 1):
            packed = "&".join(f'LEFT({each.text}&REPT(" ",{WIDTH}),{WIDTH})' for each in own)
            page.put(_FORMULAS, column, _on_request(f"{packed}&{tail}"))
        for draw in range(self.draws + 1):  # 0 is the model as it stands
            page.put(_CHECK + draw, 0, draw)
            page.row(_CHECK + draw, [0, 0], "stored", 1)
        table = Formula(f"{DATA_TABLE}{trial}", 0, array=True, shape=(self.draws + 1, 2))
        page.put(_CHECK, 1, table, "stored")
        self._judge(state)

    def _state(self, inputs: list[str]) -> str:
        """A number that changes with any input, even one that leaves the means as they are."""
        page = self.page
        for row, cells in enumerate(inputs, _FIRST):
            text = f"SUM(IFERROR(ASINH({cells})*SQRT(ROW({cells})+{row}),0))"
            page.put(row, _CHECKSUMS, _on_request(text, array=True))
        whole = f"{CASE}+SUM({page.at(_FIRST, _CHECKSUMS, len(inputs))})"
        page.put(_FORMULAS, _CHECKSUMS, Formula(whole, 1), "total")
        return page.at(_FORMULAS, _CHECKSUMS)

    def _winners(self, results: Comparison, grid: list[float]) -> str:
        """A character for each strategy at each point: how many are best if it is, and else 0."""
        page, so_far = self.page, '""'
        for row, value in enumerate(grid, _FIRST):
            wtp, highest, tied = (xl_rowcol_to_cell(row, at) for at in (_WTP, _HIGHEST, _TIED))
            every = results.benefits(wtp)
            marks = (
                f"CHAR(48+{tied}*({wtp}*{qalys.text}-{cost.text}={highest}))"
                for cost, qalys in zip(results.cost, results.qalys, strict=True)
            )
            page.put(row, _WTP, value, "stored whole")
            page.put(row, _HIGHEST, _on_request(f"MAX({every})", array=True), "money")
            page.put(row, _TIED, _on_request(f"SUM(1*({every}={highest}))", array=True))
            page.put(row, _WINNERS, _on_request("&".join([so_far, *marks])))
            so_far = xl_rowcol_to_cell(row, _WINNERS)
        return so_far

    def _judge(self, state: str) -> None:
        """Excel works a table out only on request, so it may be of other inputs.

        The curves read this cell. It must not rest on the draw, or they would be worked out again
        for each row of the table.
        """
        page, row = self.page, _TRIAL + 2
        stamp = f"MID({page.at(_CHECK, 1)},{self.strategies * WIDTH + 1},{WIDTH})"
        page.put(row, 0, _on_request(f'IFERROR(1*({stamp}={state}&""),0)'))
        page.put(row, 1, "1 if the table is of the inputs as they stand.", "note indent1")
        page.define(IS_LIVE, row, 0)

    @property
    def is_current(self) -> str:
        """A test that the table's first row is what the model now gives, after any edit."""
        same = (f"{self.page.at(_CHECK, at)}={self.page.at(_FORMULAS, at)}" for at in (1, 2))
        return f"IFERROR(AND({IS_LIVE}=1,{','.join(same)}),FALSE)"

    def result(self, at: int, draw: int = 0, draws: int = 1) -> str:
        """Its value in so many draws, from this one."""
        texts = self.page.at(_FIRST + draw, 1 + at // self.strategies, draws)
        return f"VALUE(TRIM(MID({texts},{at % self.strategies * WIDTH + 1},{WIDTH})))"

    def mean(self, at: int, stored: Formula) -> Formula:
        return if_live(f"AVERAGE({self.result(at, 0, self.draws)})", stored, array=True)

    def probability_best(self, point: int, strategy: int, stored: float) -> Formula:
        """At a point of the grid. Exact ties share it."""
        place = self.strategies * (WIDTH + point) + strategy + 1
        tied = f"CODE(MID({self.page.at(_FIRST, 2, self.draws)},{place},1))-48"
        live = f"SUM(IFERROR(1/({tied}),0))/{self.draws}"
        return if_live(live, Formula(repr(stored), stored), array=True)


def _on_request(text: str, *, array: bool = False) -> Formula:
    return Formula(f'IF({RERUN}="yes",{text},0)', 0, array)


def if_live(live: str, stored: Formula, *, array: bool = False) -> Formula:
    """The first while the table is up to date."""
    return Formula(f"IF({IS_LIVE},{live},{stored.text})", stored.value, array)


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
