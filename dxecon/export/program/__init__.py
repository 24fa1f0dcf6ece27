"""A run's model as named cells with formulas, which the workbook and the R script both print.

`terms` is the arithmetic, and `book` holds the cells in order. `values` translates the graph of
named values, `cohorts` each Markov trace, `joint` the chances of test results, and `pathways` the
trees. Each follows its namesake in `dxecon.graph` or `dxecon.decision`, and must change with it.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.errors import listed
from dxecon.export.program.book import CHECKS, Book
from dxecon.export.program.cohorts import Cohorts
from dxecon.export.program.frames import Frame
from dxecon.export.program.joint import Chances
from dxecon.export.program.pathways import Pathway
from dxecon.export.program.terms import STATES, Axis, Cell
from dxecon.export.program.values import Values
from dxecon.export.revealing_sums import rests_on_secret, summed_with_secrets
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
    cells: list[Cell]  # all that a reader should see, each after those that it reads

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
            zip(MEASURES, (run.simulation.cost, run.simulation.qalys), strict=True)
        ):
            for at, (strategy, cells) in enumerate(self.results.items()):
                own = at_means[part, at], draws[at]
                if self.redact and cells[part].secret:
                    own = np.array(np.nan), np.empty(0)
                found.append((f"{measure}.{strategy}", cells[part], *own))
        return found

    @property
    def is_secret(self) -> bool:
        return any(cell.secret for cells in self.results.values() for cell in cells)

    def unfollowed(self, cell: Cell) -> list[Cell]:
        """The inputs that a stored value rests on, and that can be changed without moving it."""
        return list(dict.fromkeys(c for v in cell.basis for c in self._written.get(id(v), ())))

    def as_written(self, cell: Cell) -> str:
        """The model's own words for an input, if they say more than its value does."""
        text = cell.written.text if cell.written and not cell.hidden else ""
        return "" if re.fullmatch(r"[-+.\de]+", text) else text

    def source(self, cell: Cell) -> str:
        """As the model gives it or, for a value from evidence, what that evidence is."""
        if not cell.written or cell.hidden:
            return ""
        joint = getattr(cell.written.node, "joint", None)
        evidence = self.run.model.structure.evidence.get(joint.name) if joint else None
        return cell.written.source or (evidence.description if evidence else "")

    def remark(self, cell: Cell) -> str:
        """What a reader must know of an input, beyond its source."""
        if cell.hidden:
            why = "Rests on a confidential value" if cell.pasted else "Confidential"
            return f"{why}, and redacted. Give it a value to compute what rests on it."
        parts = ["Confidential." * cell.secret, cell.note]
        names = [other.name for other in self.unfollowed(cell)]
        if cell.pasted:
            parts.append(f"Pasted from dxecon, as {cell.pasted}.")
        if names:
            parts.append(f"It does not follow {listed(names, 'or', most=len(names))}.")
        return " ".join(filter(None, parts))

    @cached_property
    def _written(self) -> dict[int, list[Cell]]:
        found: dict[int, list[Cell]] = {}
        for cell in (cell for cell in self.inputs if cell.written):
            found.setdefault(id(cell.written), []).append(cell)
        return found


def translate(run: Run, *, redact: bool) -> Program:
    """With `redact`, no confidential value enters any cell: each stands as NaN."""
    structure, book, cohorts = run.model.structure, Book(), Cohorts()
    parts = summed_with_secrets(structure)
    revealing = frozenset(name for name in parts if not rests_on_secret(structure.graph, name))
    values = cohorts.values = Values(book, redact, cohorts.totals, revealing)
    states = Axis(STATES, "", len(structure.people.states))
    base, chances = Frame(run.evaluation.at_means, run.evaluation.scope), dict[Frame, Chances]()
    outcomes = {
        name: Pathway(structure, values, states, name, at, chances).outcome(base)
        for at, name in enumerate(run.strategies, 1)
    }
    asked = [(f"strategy {name}", each.lowest, each.everyone) for name, each in outcomes.items()]
    asked += [(f"cohort {name}", lowest, everyone) for name, lowest, everyone in cohorts.checks]
    checks = [
        (
            book.formula(f"Least probability in the {name}", lowest, CHECKS),
            book.formula(f"Everyone is counted in the {name}", everyone, CHECKS),
        )
        for name, lowest, everyone in asked
    ]
    rows = [cell.overall for cell in book.cells if cell.overall]
    totals = [total for totals, _ in cohorts.known.values() for total in totals.values()]
    roots = [*rows, *totals, *values.shown, *(cell for pair in checks for cell in pair)]
    found = {name: (each.cost, each.qalys) for name, each in outcomes.items()}
    return Program(run, redact, book, found, checks, book.behind(roots))
