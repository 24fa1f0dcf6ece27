"""Whether a cohort's steps are still short enough for the values that a reader has typed.

dxecon halves its steps until that moves no total by over SETTLED. A sheet cannot add rows, so a
second one follows the cohort in half steps, and the export stops where dxecon would halve again.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dxecon.decision.markov.continuous import HALVINGS, TINY
from dxecon.decision.markov.counting import SETTLED
from dxecon.decision.markov.steps import Steps
from dxecon.errors import listed
from dxecon.export.cells.book import EXPORT_AGAIN, Book
from dxecon.export.cells.continuous import ContinuousSheet
from dxecon.export.cells.partitions import PartitionInSteps
from dxecon.export.cells.terms import Term, add_up, op

SPARE_HALVINGS = 4  # so that the half steps keep up with rates 32 times those exported
_REMEDY = f"Your values need shorter steps. {EXPORT_AGAIN}"


class StepCheck:
    def __init__(self, sheet: ContinuousSheet) -> None:
        self.sheet = sheet
        self.finer = (_HalvedPartition if sheet.chain.is_partitioned else _HalfSteps)(sheet)
        self._checked: list[list[str]] = []
        if sheet.totals:
            _limit(sheet.book, f"the cohort {sheet.name}", sheet.totals, self.finer.totals)

    def also_of(self, call: str, count: Term, finer: Term) -> None:
        """For a count of its people, as each of the two sheets gives it."""
        _limit(self.sheet.book, f"{self.sheet.name}, for {call}", {call: count}, {call: finer})

    def also_from(self, states: list[str]) -> None:
        """For those whom a programme moves to these, where the cohort may have nobody."""
        if states and states not in self._checked:
            self._checked.append(states)
            whole, finer = (each.totals_from(states) for each in (self.sheet, self.finer))
            if whole:
                _limit(self.sheet.book, f"{self.sheet.name}, from {listed(states)}", whole, finer)


def _limit(book: Book, whose: str, totals: Mapping[str, Term], finer: Mapping[str, Term]) -> None:
    gaps = (_gap(total, finer[measure]) for measure, total in totals.items())
    gap = 100 * op("max", 0, *gaps) * op("is_checked")
    # Where amounts of opposite signs cancel, dxecon's own steps may leave more than it allows.
    most = max(100 * SETTLED, math.ceil(100 * np.nan_to_num(gap.value)) / 100)
    book.limit(f"The % change from halving the steps of {whose}", gap, most, _REMEDY)


def _gap(total: Term, finer: Term) -> Term:
    return op("abs", total - finer) / op("max", op("abs", total), op("abs", finer), TINY)


class _HalfSteps(ContinuousSheet):
    """It has fewer slivers. A rate too fast for those is slowed, which shows in the gap."""

    suffix = ", in half steps"

    def __init__(self, whole: ContinuousSheet) -> None:
        self.whole = whole
        rates = (add_up(row.values()).value.max() for row in whole.moves.values())
        fastest = np.max([0, *rates])
        if not np.isnan(hazard := fastest * whole.steps.length):
            self.halvings = min(HALVINGS, SPARE_HALVINGS + math.ceil(math.log2(max(hazard, 1))))
        super().__init__(whole.source)
        assert self.axis.horizon
        self.axis.horizon *= op("is_checked")  # so that R leaves this out of the PSA

    @property
    def about(self) -> str:
        return f"{self.cohort.label}, again. Only Checks reads it, to tell if steps are too long."

    def _steps(self) -> Steps:
        return replace(self.whole.steps, fineness=2 * self.whole.steps.fineness)

    def _paste_steps(self) -> None:
        """The sheet of whole steps has done so."""


class _HalvedPartition(_HalfSteps, PartitionInSteps):
    pass
