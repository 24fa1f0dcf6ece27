"""A strategy's ledger as rows: the share of each state on each branch, then cost and QALYs."""

from dataclasses import dataclass
from typing import NamedTuple

from dxecon.decision.pathways.flow import Branch, Flow
from dxecon.decision.pathways.ledger import Group, Ledger
from dxecon.decision.pathways.sources import ACTION, STEP, TEST, WORDS
from dxecon.decision.pathways.tree import Leaf
from dxecon.export.cells.book import PATHWAYS
from dxecon.export.cells.terms import Cell, Term, add_up, by_state, least, op
from dxecon.export.cells.translation import Translator
from dxecon.graph.traits import in_words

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
        self.people = self.translate(self.ledger.people)
        shares = [self.people, *(end for group in self.ledger.groups for end in self._tree(group))]
        cost, qalys = (self._total(measure) for measure in ("cost", "qalys"))
        lowest = least(op("lowest", each) if each.axis else each for each in shares)
        return Outcome(cost, qalys, lowest, self._everyone())

    def _tree(self, group: Group) -> list[Term]:
        """Make the rows of one kind of person, and give the share at each ending."""
        translate, flow = self.translate, group.flow.kind
        assert isinstance(flow, Flow)
        who = f" ({in_words(group.levels)})" if group.levels else ""
        reaches, sums = flow.written_out(*group.flow.args)
        for reach in dict.fromkeys(reaches):
            if isinstance(branch := reach.kind, Branch):
                formula = translate(reach.args[0])
                translate.terms[reach] = self._row(branch.label + who, formula, level=branch.depth)
        for at, (source, _, reach) in enumerate(group.entries):
            formula = translate(group.share * sums[at] if group.share else sums[at])
            if source.kind != STEP:
                formula = self._row(f"{_VERBS[source.kind]} {source.name}{who}", formula)
            translate.terms[reach] = formula
        stops = zip(flow.stops, reaches, strict=True)
        return [translate(reach) for stop, reach in stops if isinstance(stop.node, Leaf)]

    def total(self, name: str, formula: Term, identifier: str) -> Cell:
        """A further row. Gives its mean over all people."""
        return _overall(self._row(name, formula, identifier))

    def _total(self, measure: str) -> Cell:
        formula = self.translate(self.ledger.total(measure))
        return self.total(
            f"{WORDS[measure]} for each person", formula, f"{measure} {self.position}"
        )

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
