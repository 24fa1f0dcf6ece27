"""What a cohort's sheet has, whether its rows are cycles or steps of continuous time."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from dxecon.decision.markov.cohorts import DISCOUNTING, Cohort
from dxecon.export.program.frames import Frame
from dxecon.export.program.terms import Axis, Cell, InexpressibleError, Op, Term, op
from dxecon.export.program.values import Values
from dxecon.graph.named_values import Range
from dxecon.graph.streams import Array

MOST_COLUMNS, MOST_CELLS = 15_000, 3_000_000  # of one cohort's sheet
CLOCK, TRACE, REWARDS = "Time", "Share in each state at the row's end", "Rewards"
DISCOUNTS, WORKING = "Discounting", "Working: a sliver of the step, doubled until it is the whole"
WORDS = {"cost": "Cost", "qalys": "QALYs", "life_years": "Life years"}
_RATE = Range(0, 1, "Write a discount rate as a proportion.")


class Sheet(ABC):
    axis: Axis

    def __init__(self, values: Values, cohort: Cohort, frame: Frame, who: list[str]) -> None:
        self.values, self.cohort, self.chain, self.who = values, cohort, cohort.chain, who
        self.horizon = values.read(frame, f"{self.chain.name}.cycles")
        if np.isnan(self.horizon.value):
            raise InexpressibleError("its number of cycles is confidential")
        self.years = values.read(frame, f"{self.chain.name}.cycle_years")
        self.name = ", ".join([cohort.name, *who])

    def totals(self) -> dict[str, Cell]:
        each_cycle = {measure: self._rewards(measure) for measure in WORDS}
        context = ", ".join(self.who)
        named = partial(self.values.named, within=context, inherit=False, home=self.axis)
        totals = {measure: op("total", column) for measure, column in each_cycle.items()}
        for total in totals.values():  # the horizon belongs to the axis, so no formula names it
            total.secret |= self.horizon.secret
        return {
            measure: named(f"{self.cohort.name}.{measure}", total)
            for measure, total in totals.items()
        }

    @abstractmethod
    def checks(self) -> tuple[Term, Term]:
        """The least of its probabilities, and the mean of the sums of its states."""

    @abstractmethod
    def _rewards(self, measure: str) -> Term:
        """The column of what each row adds."""

    def _check_size(self, rows: int, columns: int) -> None:
        if columns > MOST_COLUMNS or columns * rows > MOST_CELLS:
            raise InexpressibleError("its trace is too large for a sheet")

    def _column(self, name: str, formula: Term, group: str) -> Term:
        return self.values.named(name, formula, group=group, inherit=False)

    def _counter(self, name: str) -> Cell:
        counter = Op("cycle", (), np.arange(1.0, self.axis.size + 1), self.axis)
        self.axis.keys = self.values.named(name, counter, group=CLOCK)
        return self.axis.keys

    def _clocks(self, frame: Frame, cycle: Term, time: Term) -> dict[str, Term]:
        clocks = {"cycle": cycle, "time": self._column("time", time, CLOCK)}
        if self.chain.has_age:
            start = self.values.read(frame, f"{self.chain.name}.start_age")
            clocks["age"] = self._column("age", start + clocks["time"], CLOCK)
        return clocks

    def _running(
        self, name: str, group: str, start: Term, history: Array, secret: bool
    ) -> tuple[Cell, Term]:
        """A column that reads the row above, and that row. `_fill` gives it its formula."""
        cell = Cell(name, self.axis, group, f"{self.axis.name} {name}")
        cell.start, cell.secret = start, secret
        cell.axis, cell.value = self.axis, history[1:]
        return cell, Op("before", (cell,), history[:-1], self.axis)

    def _fill(self, cell: Cell, formula: Term) -> None:
        values = cell.value
        self.values.book.fill(cell, formula)
        cell.axis, cell.value = self.axis, values


def discount_rate(values: Values, cohort: Cohort, measure: str, frame: Frame) -> Cell:
    return values.constant(
        f"discount.{measure.removesuffix('s')}s",
        cohort.rates[measure],
        frame.means.graph.values[DISCOUNTING],  # so that a pasted total names the rates too
        group="Settings",
        note="A yearly rate. It acts on cohorts: outcomes typed in are already discounted.",
        limits=_RATE,
    )
