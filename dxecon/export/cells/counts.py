"""The table of counts as cells, as `psa.results.counts` finds it.

A count is the effect of the same model, with that measure and no discounting. That model is laid
out in the same book, where it reads the same inputs and shares of people. Only the cohorts and
programmes in which something is counted take further sheets.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dxecon.decision.counts import CASE, scale_of, words_for
from dxecon.decision.markov.cohorts import Trace
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.display import sentence_case
from dxecon.errors import DxeconError
from dxecon.export.cells.cohorts import CohortSheets
from dxecon.export.cells.programmes import ProgrammeSheets
from dxecon.export.cells.sheets import MOST_CELLS
from dxecon.export.cells.strategies import StrategyRows
from dxecon.export.cells.terms import ROWS, STATES, Cell, Number, Term, add_up, by_state
from dxecon.export.cells.translation import Translator
from dxecon.graph.checked import Named
from dxecon.graph.expressions import nodes
from dxecon.graph.expressions.nodes import Expression, NoFormulaError
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.counts import cases, counting_model, is_asked_for, whom

CASES = "People who have the condition"


class Count(NamedTuple):
    label: str
    cells: list[Cell]  # for one person, under each strategy
    stored: Array  # dxecon's own results at the means. NaN if they are redacted


@dataclass(frozen=True)
class CountTable:
    per: float | str  # a number of people, or the one of `counts` that the results are divided by
    whom: str  # the same in words
    counts: dict[str, Count]  # with `CASE`, unless the model has a programme
    left_out: list[str]  # a sentence for each

    @property
    def cells(self) -> dict[tuple[str, int], Cell]:
        """By count, and position of the strategy."""
        return {(n, at): c for n, own in self.counts.items() for at, c in enumerate(own.cells)}


def count_table(
    translate: Translator, run: Evaluation, strategies: Mapping[str, StrategyRows]
) -> CountTable | None:
    """Call it once the strategies are laid out. There is none unless the model asks."""
    if not is_asked_for(spec := run.model.spec):
        return None
    structure, found, left_out = run.structure, dict[str, Count](), []
    room = MOST_CELLS
    for name, count in structure.counts.items():
        words, known = words_for(name, count)[0], len(translate.book.cells)
        try:
            own = _Counting(translate, run, name, words)
            terms, stored = own.laid_out(strategies)
            size = sum(cell.value.size for cell in translate.book.cells[known:])
            if size > room and not translate.book.in_loops:
                raise NoFormulaError("the workbook would be too large")
            room -= size
        except NoFormulaError as error:
            left_out.append(f"The count of {words} is left out, as {error}.")
        except DxeconError:  # whose text may quote a confidential value
            left_out.append(f"The count of {words} is left out, as dxecon cannot find it.")
        else:
            translate.shown += own.translate.shown
            found[name] = _count(name, sentence_case(words), strategies, terms, stored)
    if not structure.programmes:
        people = structure.people
        ill = by_state(translate.states, (state in people.diseased for state in people.states))
        stored = cases(structure, run.at_means, run.strategies)[:, 0]
        found[CASE] = _count(CASE, CASES, strategies, [ill] * len(strategies), stored)
    per = scale_of(spec.settings.per, spec, structure.counts, structure.place)
    per = 1000.0 if isinstance(per, str) and per not in found else per
    return CountTable(per, whom(per, structure), found, left_out)


def _count(
    name: str, label: str, strategies: Mapping[str, StrategyRows], terms: list[Term], stored: Array
) -> Count:
    cells = [
        rows.total(f"{label}, for each person", term, f"count {name} {rows.position}")
        for rows, term in zip(strategies.values(), terms, strict=True)
    ]
    redact = next(iter(strategies.values())).translate.book.redact
    return Count(label, cells, np.where([redact and c.secret for c in cells], np.nan, stored))


class _Counting:
    """The model whose effect is one count."""

    def __init__(self, base: Translator, run: Evaluation, name: str, words: str) -> None:
        self.base, self.words = base, words
        structure = self.structure = counting_model(run.model, name).structure
        self.scope = Scope(structure.graph, base.means)
        self.ledgers = {each: ledger_of(structure, each, self.scope) for each in run.strategies}
        cohorts = _CountedCohorts()
        amounts = (ledger.total("qalys") for ledger in self.ledgers.values())
        self.translate = base.for_another(
            structure,
            replace(base.book, counting=(name, words), ceilings=[]),
            cohorts.total,
            cohorts.tally,
            ProgrammeSheets(cohorts, self.scope, amounts).totals,
        )

    def laid_out(self, strategies: Mapping[str, StrategyRows]) -> tuple[list[Term], Array]:
        """Under each strategy: the events of one person in each true state, and dxecon's mean."""
        cells = self.base.book.cells
        known, sheets = len(cells), {cell.axis for cell in cells}
        terms = [self._events(rows) for rows in strategies.values()]
        for axis in {cell.axis for cell in cells[known:]} - sheets:
            if axis and axis.kind not in (ROWS, STATES):
                axis.name += f", for {self.words}"
                axis.about = f"Only the count of {self.words} reads this. {axis.about}"
        stored = np.array([own.per_person(own.qalys).item() for own in self.ledgers.values()])
        pairs = zip(strategies.values(), terms, strict=True)
        found = np.array([(rows.people.value * term.value).sum() for rows, term in pairs])
        if (np.abs(found - stored) > 1e-7 * np.maximum(np.abs(stored), 1)).any():
            raise NoFormulaError("no sheet counts them as dxecon does")
        return terms, stored

    def _events(self, rows: StrategyRows) -> Term:
        entries = zip(rows.ledger.entries, self.ledgers[rows.strategy].entries, strict=True)
        return add_up(
            self.base(entry.reach) * self.translate(own.source.amount("qalys", own.scope))
            for entry, own in entries
        )


@dataclass
class _CountedCohorts(CohortSheets):
    """A cohort has a sheet only if something is counted in it. Its own has been checked."""

    is_checked: bool = False
    _nothing: dict[Expression, bool] = field(default_factory=dict)

    def total(self, translate: Translator, node: Expression, measure: str) -> Term:
        trace = node.kind
        assert isinstance(trace, Trace)
        values, states = dict(zip(trace.names, node.args, strict=True)), trace.cohort.chain.states
        names = [s.utility for s in states] + [move.qalys for s in states for move in s.moves]
        if measure == "qalys" and all(self._is_nothing(values[name]) for name in names if name):
            return Number(0)
        return super().total(translate, node, measure)

    def _is_nothing(self, node: Expression) -> bool:
        """Whether it is 0, whatever a reader types."""
        if node not in self._nothing:
            each = map(self._is_nothing, node.args)
            match node.kind:
                case nodes.Number(number):
                    found = number == 0
                case Named(value=value) if value.text:
                    found = False
                case Named() | nodes.Labelled() | nodes.Apply("+" | "-" | "negate"):
                    found = all(each)
                case nodes.Apply("*"):
                    found = any(each)
                case nodes.Apply("/"):
                    found = next(each)
                case _:
                    found = False
            self._nothing[node] = found
        return self._nothing[node]
