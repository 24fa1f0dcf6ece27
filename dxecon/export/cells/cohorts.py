"""Which kind of sheet each cohort has."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from dxecon.decision.markov.cohorts import DISCOUNTED, Trace
from dxecon.decision.planning.accrual import NO_DISCOUNT
from dxecon.decision.tallies.subjects import Tallied
from dxecon.export.cells.continuous import ContinuousSheet
from dxecon.export.cells.cycles import CycleSheet
from dxecon.export.cells.partitions import PartitionInCycles, PartitionInSteps
from dxecon.export.cells.sheets import (
    Sheet,
    Source,
    discount_rate,
)
from dxecon.export.cells.step_check import StepCheck
from dxecon.export.cells.terms import Term
from dxecon.export.cells.translation import Translator
from dxecon.graph.expressions.nodes import Expression

# By whether it is a partition, and whether its time is continuous.
_SHEETS: dict[tuple[bool, bool], Callable[[Source], Sheet]] = {
    (False, False): CycleSheet,
    (False, True): ContinuousSheet,
    (True, False): PartitionInCycles,
    (True, True): PartitionInSteps,
}


@dataclass
class CohortSheets:
    """A sheet for each `Trace`: so one for each set of values that a cohort runs on."""

    # For each: its name, the least of its probabilities, and the mean of the sums of its states.
    checks: list[tuple[str, Term, Term]] = field(default_factory=list)
    known: dict[Hashable, Sheet] = field(default_factory=dict)
    step_checks: dict[Sheet, StepCheck] = field(default_factory=dict)
    is_checked: bool = True  # if not, a sheet has only the totals that are asked for

    def total(self, translate: Translator, node: Expression, measure: str) -> Term:
        return self._sheet(node, Source(translate, node)).total(measure)

    def tally(self, translate: Translator, node: Expression) -> Term:
        """The value of a `Tallied`, on a sheet that has the moves of its cohort alone."""
        kind, (found_by, *nodes) = node.kind, node.args
        assert isinstance(kind, Tallied)
        (trace,), times = found_by.args, [translate(time) for time in nodes]
        sheet = self._sheet(trace, Source(translate, trace))
        found = sheet.tally(kind.name, kind.counted, times)
        if check := self.step_checks.get(sheet):
            check.also_of(kind.name, found, check.finer.tally(kind.name, kind.counted, times))
        return found

    def history(self, translate: Translator, node: Expression, starts: Mapping[str, Term]) -> Sheet:
        """A natural history, which programmes with the same values share."""
        assert isinstance(node.kind, Trace)
        source = Source(translate, node, starts, is_bounded=not translate.book.in_loops)
        return self._sheet((node.kind.cohort.name, *node.args), source)

    def _sheet(self, key: Hashable, source: Source) -> Sheet:
        translate, trace = source.translate, source.node.kind
        assert isinstance(trace, Trace)
        # Even a pasted cohort rests on these.
        for measure in DISCOUNTED if trace.cohort.chain.has_rewards else ():
            translate.shown.append(discount_rate(translate.book, trace.cohort, measure))
        if key not in self.known:
            sheet = _SHEETS[trace.cohort.chain.is_partitioned, trace.layout.is_continuous](source)
            if self.is_checked:
                self._check(sheet)
            self.known[key] = sheet
        return self.known[key]

    def _check(self, sheet: Sheet) -> None:
        sheet.translate.shown += sheet.totals.values()
        is_repeat = sheet.cohort.rates is NO_DISCOUNT  # the whole horizon's sheet is checked
        if isinstance(sheet, ContinuousSheet) and not (sheet.steps.is_exact or is_repeat):
            self.step_checks[sheet] = StepCheck(sheet)
        self.checks.append((sheet.axis.name, *sheet.checks()))
