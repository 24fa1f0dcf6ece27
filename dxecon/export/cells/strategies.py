"""A strategy's ledger as rows: the share of each state on each branch, then cost and QALYs."""

from dataclasses import dataclass
from typing import NamedTuple

from dxecon.decision.pathways.flow import Branch, Flow
from dxecon.decision.pathways.ledger import Ledger
from dxecon.decision.pathways.sources import ACTION, STEP, TEST, WORDS
from dxecon.decision.pathways.tree import Leaf
from dxecon.export.cells.book import PATHWAYS
from dxecon.export.cells.terms import Cell, Term, add_up, by_state, least, op
from dxecon.export.cells.translation import Translator
from dxecon.graph.expressions.nodes import Item

_VERBS = {TEST: "Have", ACTION: "End in"}


class Outcome(NamedTuple):
    cost: Cell
    qalys: Cell
    lowest: Term  # of the shares at its endings
    everyone: Term  # their sum, over the outcomes that the model gives


@dataclass
class StrategyRows:
    translate: Translator
    ledger: Ledger
    strategy: str
    position: int

    def outcome(self) -> Outcome:
        translate, ledger, flow = self.translate, self.ledger, self.ledger.flow.kind
        assert isinstance(flow, Flow)
        self.people = translate(ledger.people)
        reaches, sums = flow.written_out(*ledger.flow.args)
        for reach in dict.fromkeys(reaches):
            if isinstance(branch := reach.kind, Branch):
                formula = translate(reach.args[0])
                translate.terms[reach] = self._row(branch.label, formula, level=branch.depth)
        for source, _, reach in ledger.entries:
            assert isinstance(reach.kind, Item)
            formula = translate(sums[reach.kind.at])
            if source.kind != STEP:
                formula = self._row(f"{_VERBS[source.kind]} {source.name}", formula)
            translate.terms[reach] = formula
        cost, qalys = (self._total(measure) for measure in ("cost", "qalys"))
        ends = (r for at, r in zip(flow.stops, reaches, strict=True) if isinstance(at.node, Leaf))
        shares = (self.people, *map(translate, ends))
        lowest = least(op("lowest", each) if each.axis else each for each in shares)
        return Outcome(cost, qalys, lowest, self._everyone())

    def _total(self, measure: str) -> Cell:
        formula = self.translate(self.ledger.total(measure))
        row = self._row(f"{WORDS[measure]} for each person", formula, f"{measure} {self.position}")
        return _overall(row)

    def _everyone(self) -> Term:
        parts = []
        for source, _, reach in (e for e in self.ledger.entries if e.source.kind == ACTION):
            row = self.translate(reach)
            if not all(source.payoffs.values()):
                given = by_state(self.translate.states, map(bool, source.payoffs.values()))
                row = self._row(f"End in {source.name}, with an outcome", row * given)
            parts.append(_overall(row))
        return add_up(parts)

    def _row(self, name: str, formula: Term, identifier: str = "", level: int = 0) -> Cell:
        book, strategy = self.translate.book, self.strategy
        stem = (
            f"{identifier} by state" if identifier else f"s{self.position} {name.partition(':')[0]}"
        )
        cell = Cell(name, PATHWAYS, strategy, stem, in_strategy=True, level=level)
        book.fill(cell, self.translate.in_each_state(formula))
        overall = Cell(
            f"{strategy}: {name}", "", strategy, identifier or f"{stem} overall", in_strategy=True
        )
        cell.overall = book.fill(overall, op("dot", self.people, cell))
        return cell


def _overall(row: Term) -> Cell:
    assert isinstance(row, Cell) and row.overall
    return row.overall
