"""The graph of a run as named cells with formulas, which the workbook and the R script both print.

`translation` turns any node into a term, and `book` holds the cells in order. `strategies` lays out
each ledger. A cohort's recurrence becomes a sheet of `cycles`, of `continuous` time or of
`partitions`, and `programmes` add their rounds to such a sheet.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.errors import listed
from dxecon.export.cells.book import CHECKS, Book, in_other_words
from dxecon.export.cells.budget import BudgetTable, budget_table
from dxecon.export.cells.cohorts import CohortSheets
from dxecon.export.cells.counts import CountTable, count_table
from dxecon.export.cells.programmes import ProgrammeSheets
from dxecon.export.cells.severity import shortfall_cells
from dxecon.export.cells.strategies import StrategyRows
from dxecon.export.cells.terms import Cell, Term
from dxecon.export.cells.translation import Translator
from dxecon.graph.streams import Array
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.run import Run

MEASURES = ("cost", "qalys")


@dataclass(frozen=True)
class Program:
    run: Run
    redact: bool
    book: Book
    results: dict[str, tuple[Cell, Cell]]  # each strategy's cost and QALYs
    checks: list[tuple[Cell, Cell]]  # a least probability, and a sum that should be 1
    conditions: list[tuple[str, Term, Term]]  # the formulas of those two, after whose they are
    cells: list[Cell]  # all that a reader should see, each after those that it reads
    shortfall: list[Cell]  # QALY shortfall and its weight, if the model asks for them
    budget: BudgetTable | None = None
    counts: CountTable | None = None

    @cached_property
    def inputs(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.formula is None]

    @cached_property
    def stored(self) -> list[tuple[str, Cell, Array, Array]]:
        """dxecon's own results, with their names: at the means, and in each draw."""
        run = self.run
        at_means = costs_and_qalys(run.model.structure, run.evaluation.at_means)[..., 0]
        found = []
        for part, (measure, draws) in enumerate(
            zip(
                ("cost", run.effect.column),
                (run.simulation.cost, run.simulation.qalys),
                strict=True,
            )
        ):
            for at, (strategy, cells) in enumerate(self.results.items()):
                own = at_means[part, at], draws[at]
                if self.redact and cells[part].secret:
                    own = np.array(np.nan), np.empty(0)
                found.append((f"{measure}.{strategy}", cells[part], *own))
        return found

    @property
    def counted(self) -> dict[tuple[str, int], Cell]:
        """The events of one person, by count and position of the strategy."""
        return self.counts.cells if self.counts else {}

    @property
    def is_secret(self) -> bool:
        return any(cell.secret for cells in self.results.values() for cell in cells)

    @property
    def holds_secret(self) -> bool:
        """In its results, its counts or its budget."""
        in_counts = any(cell.secret for cell in self.counted.values())
        return self.is_secret or in_counts or bool(self.budget and self.budget.is_secret)

    def unfollowed(self, cell: Cell) -> list[Cell]:
        """The inputs that a stored value rests on, and that can be changed without moving it."""
        return list(dict.fromkeys(c for each in cell.basis for c in self._inputs_for.get(each, ())))

    def as_written(self, cell: Cell) -> str:
        """The model's own words for an input, if they say more than its value does."""
        text = cell.written.text if cell.written and not cell.hidden else ""
        return "" if re.fullmatch(r"[-+.\de]+", text) else text

    def source(self, cell: Cell) -> str:
        """As the model gives it or, for a value from evidence, what that evidence is."""
        if not cell.written or cell.hidden:
            return ""
        joint = getattr(cell.written.definition, "joint", None)
        evidence = self.run.model.structure.evidence.get(joint.name) if joint else None
        return cell.written.source or (evidence.description if evidence else "")

    def remark(self, cell: Cell) -> str:
        """What a reader must know of an input, beyond its source."""
        if cell.hidden:
            why = "Rests on a confidential value" if cell.pasted else "Confidential"
            return f"{why}, and redacted. Give it a value to compute what rests on it."
        parts = ["Confidential." * cell.secret, cell.note]
        calibration = self.run.model.structure.calibration
        if calibration and cell.name in calibration.rests_on.difference(calibration.priors):
            parts.append("The calibration rests on this, and does not follow a change here.")
        names = [other.name for other in self.unfollowed(cell)]
        if cell.pasted:
            parts.append(f"Pasted from dxecon, as {cell.pasted}.")
        if names:
            parts.append(f"It does not follow {listed(names, 'or', most=len(names))}.")
        return " ".join(filter(None, parts))

    @cached_property
    def _inputs_for(self) -> dict[Hashable, list[Cell]]:
        found: dict[Hashable, list[Cell]] = {}
        for cell in self.inputs:
            found.setdefault(cell.stands_for, []).append(cell)
        return found


def translate(run: Run, *, redact: bool, in_loops: bool = False) -> Program:
    """With `redact`, no confidential value enters any cell: each stands as NaN.

    `in_loops` is for R, which follows a programme by functions where a workbook has sheets.
    """
    structure, scope = run.model.structure, run.evaluation.scope
    ledgers = {name: ledger_of(structure, name, scope) for name in run.strategies}
    book, cohorts = Book(redact, in_loops), CohortSheets()
    amounts = (ledger.total(measure) for ledger in ledgers.values() for measure in MEASURES)
    programmes = ProgrammeSheets(cohorts, scope, amounts)
    means = run.evaluation.at_means.rows
    translator = Translator(
        structure, book, means, scope.rows, cohorts.total, cohorts.tally, programmes.totals
    )
    strategies = {
        name: StrategyRows(translator, ledger, name, at)
        for at, (name, ledger) in enumerate(ledgers.items(), 1)
    }
    outcomes = {name: own.outcome() for name, own in strategies.items()}
    budget = budget_table(translator, cohorts, run.evaluation, ledgers)
    counts = count_table(translator, run.evaluation, strategies)
    asked = [(f"strategy {name}", each.lowest, each.everyone) for name, each in outcomes.items()]
    asked += [(f"cohort {name}", lowest, everyone) for name, lowest, everyone in cohorts.checks]
    asked += [(f"rounds of {name}", low, everyone) for name, low, everyone in programmes.checks]
    checks = [
        (
            book.formula(f"Least probability in the {name}", lowest, CHECKS),
            book.formula(f"Everyone is counted in the {name}", everyone, CHECKS),
        )
        for name, lowest, everyone in asked
    ]
    rows = [cell.overall for cell in book.cells if cell.overall]
    shortfall = shortfall_cells(translator, scope)
    roots = [*rows, *shortfall, *translator.shown, *(cell for pair in checks for cell in pair)]
    roots += [ceiling.cell for ceiling in book.ceilings]
    roots += budget.cells if budget else ()
    for cell in () if run.effect.is_qalys else (cell for cell in book.cells if cell.formula):
        texts = (
            in_other_words(own, "effect", run.effect.plural) for own in (cell.name, cell.group)
        )
        cell.name, cell.group = texts
    found = {name: (each.cost, each.qalys) for name, each in outcomes.items()}
    cells = book.behind(roots)
    return Program(run, redact, book, found, checks, asked, cells, shortfall, budget, counts)
