"""What a cohort's sheet has, whether its rows are cycles or steps of continuous time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.cohorts import DISCOUNTED, Cohort, Trace
from dxecon.decision.markov.tallies import Counted
from dxecon.decision.pathways.sources import WORDS
from dxecon.decision.planning.accrual import NO_DISCOUNT
from dxecon.decision.screening.schedule import OFF_THE_GRID
from dxecon.errors import listed
from dxecon.export.cells.book import Book
from dxecon.export.cells.terms import Axis, Cell, Number, Op, Term, add_up, counted, equals, op
from dxecon.export.cells.translation import OnSheet, Translator, discount_cell
from dxecon.formulas.tallies import SHARE_IN
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import Expression, NoFormulaError
from dxecon.graph.streams import Array

MOST_COLUMNS, MOST_CELLS = 15_000, 3_000_000  # of one cohort's sheet
CLOCK, TRACE, REWARDS = "Time", "Share in each state at the row's end", "Rewards"
DISCOUNTS, WORKING = "Discounting", "Working: a sliver of the step, doubled until it is the whole"
A_PERSON = "For one person who starts the row in each state, discounted"
MOVED = "People whom a round moves, for the check of the steps"
COUNTS = "People counted"
_TIMES = "Give times in order, each at the end of a cycle within the horizon."


class Source(NamedTuple):
    """What a sheet is made from."""

    translate: Translator
    node: Expression  # of a `Trace`
    starts: Mapping[str, Term] | None = None  # by state, if they are not the cohort's own
    is_bounded: bool = True  # by the size of a sheet


class LinearSteps(NamedTuple):
    """What each row does to one person who starts it in each slot: a state, or a cycle of one."""

    names: list[str]
    chances: dict[tuple[int, int], Term]  # of ending it in each
    rewards: dict[str, list[Term]]  # discounted to the model's start


class Sheet(ABC):
    axis: Axis
    cycle: Term
    suffix = ""  # after the names of the sheet and its totals

    def __init__(self, source: Source) -> None:
        translate, node, starts, _ = self.source = source
        assert isinstance(node.kind, Trace)
        trace = self.kind = node.kind
        self.translate, self.book, self.who = translate, translate.book, translate.owners(node)
        self.start, self.cohort = trace.start(translate.means, *node.args), trace.cohort
        self.chain, self.name = self.start.chain, ", ".join([self.cohort.name, *self.who])
        self.name += ("" if self.chain.has_rewards else ", counts") + self.suffix
        self.horizon = self.read(f"{self.chain.name}.cycles")
        if np.isnan(self.horizon.value):
            raise NoFormulaError("its number of cycles is confidential")
        self.years = self.read(f"{self.chain.name}.cycle_years")
        self._totals: dict[str, Cell] = {}
        own = self.cohort.start.names
        self.starts = starts or {state: self.read(name) for state, name in own.items()}

    @cached_property
    def totals(self) -> dict[str, Cell]:
        return {measure: self.total(measure) for measure in WORDS if self.chain.has_rewards}

    def total(self, measure: str) -> Cell:
        if measure not in self._totals:
            total = op("total", self._rewards(measure))
            total.secret |= self.horizon.secret  # which belongs to the axis, so no formula names it
            name, owner = f"{self.cohort.name}.{measure}{self.suffix}", ", ".join(self.who)
            self._totals[measure] = self.book.named(
                name, total, owner, inherit=False, home=self.axis
            )
        return self._totals[measure]

    @property
    def about(self) -> str:
        horizon = "The horizon can be shortened, but not lengthened."
        use = "" if self.chain.has_rewards else ", for the formulas that count its people"
        return f"{self.cohort.label}: its Markov trace{use}. {horizon}"

    def tally(self, name: str, what: Counted, times: Sequence[Term]) -> Term:
        """The value of a call such as `share_in`, which is its `name`."""
        cycles = [self._in_cycles(name, at, time) for at, time in enumerate(times, 1)]
        first, last = cycles[0], cycles[-1]
        is_counted = op("<=", self.cycle, last)
        start: Term = Number(0)
        if what.function == SHARE_IN:
            start = self.starts.get(what.what, start)
        else:
            is_counted = op(">", self.cycle, first) * is_counted
        off_grid = (op("abs", t / self.years - k) for t, k in zip(times, cycles, strict=True))
        faults = op("max", *off_grid, -first, first - last, last - self.horizon)
        self.book.limit(
            f"The cycles by which a time is wrong in {name}", faults, OFF_THE_GRID, _TIMES
        )
        if equals(each := self._in_each_row(what), 0):
            return start
        total = op("total", self._column(f"{name}, in the row", is_counted * each, COUNTS))
        total.secret |= self.horizon.secret
        title, owner = f"{name}{self.suffix}, in all rows", ", ".join(self.who)
        return start + self.book.named(title, total, owner, inherit=False, home=self.axis)

    def _in_cycles(self, name: str, at: int, time: Term) -> Term:
        nearest = op("round_down", time / self.years + 0.5)
        return self.book.named(f"Time {at} of {name}, in cycles", nearest, group="Markov models")

    @cached_property
    def linear_steps(self) -> LinearSteps:
        """By which a programme values each state."""
        names, chances = self._slots()

        def column(name: str, formula: Term) -> Term:
            if not isinstance(formula, Op):
                return formula
            return self._column(name if formula.axis else f"{self.name}: {name}", formula, A_PERSON)

        return LinearSteps(
            names,
            {(a, b): column(f"{names[a]} to {names[b]}", p) for (a, b), p in chances.items()},
            {
                measure: [
                    column(f"{WORDS[measure]} in the row, from {name}", reward)
                    for name, reward in zip(names, self._rewards_from(measure), strict=True)
                ]
                for measure in DISCOUNTED
            },
        )

    def totals_from(self, slots: list[str]) -> dict[str, Term]:
        """The discounted totals of other people, who start equally in each of these."""
        names, chances, rewards = self.linear_steps
        starts, who = np.isin(names, slots) / len(slots), f"from {listed(slots)}"
        sources, targets = np.array([*chances]).T
        shares = [starts]
        for row in np.array([np.broadcast_to(p.value, self.axis.size) for p in chances.values()]).T:
            shares.append(np.bincount(targets, shares[-1][sources] * row, len(names)).astype(float))
        secret = any(chance.secret for chance in chances.values())
        trace = [
            self._running(f"{name}, {who}", MOVED, Number(start), history, secret)
            for name, start, history in zip(names, starts, np.array(shares).T, strict=True)
        ]
        for at, (cell, _) in enumerate(trace):
            self._fill(cell, add_up(trace[a][1] * p for (a, b), p in chances.items() if b == at))
        found: dict[str, Term] = {}
        for measure, own in rewards.items():
            whole = add_up(before * reward for (_, before), reward in zip(trace, own, strict=True))
            if whole.axis:
                name = f"{WORDS[measure]} {who}"
                total = op("total", self._column(f"{name}, in the row", whole, MOVED))
                found[measure] = self.book.named(name, total, inherit=False, home=self.axis)
        return found

    @abstractmethod
    def _slots(self) -> tuple[list[str], dict[tuple[int, int], Term]]:
        """Their names, and the chances of going from one to another in a row."""

    @abstractmethod
    def _rewards_from(self, measure: str) -> list[Term]:
        """What each row adds, for one person who starts it in each slot."""

    @abstractmethod
    def _in_each_row(self, what: Counted) -> Term:
        """What each row adds to a count. For a share, that is its change."""

    @abstractmethod
    def checks(self) -> tuple[Term, Term]:
        """The least of its probabilities, and the mean of the sums of its states."""

    @abstractmethod
    def _rewards(self, measure: str) -> Term:
        """The column of what each row adds."""

    def read(self, name: str, values: Arguments | None = None) -> Term:
        """One of the cohort's values. Give `values` if it may change with the clocks."""
        return self.translate((values or self.start.values).expression(name))

    def _check_size(self, rows: int, columns: int) -> None:
        if self.source.is_bounded and (columns > MOST_COLUMNS or columns * rows > MOST_CELLS):
            raise NoFormulaError("its trace is too large for a sheet")

    def _column(self, name: str, formula: Term, group: str) -> Term:
        return self.book.named(name, formula, group=group, inherit=False)

    def _counter(self, name: str) -> Cell:
        counter = counted(self.axis, np.arange(self.axis.size) + 1)
        self.axis.keys = self.book.named(name, counter, group=CLOCK)
        return self.axis.keys

    def _clocks(self, cycle: Term, time: Term) -> dict[str, Term]:
        clocks = {"cycle": cycle, "time": self._column("time", time, CLOCK)}
        if self.chain.has_age:
            start = self.read(f"{self.chain.name}.start_age")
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
        self.book.fill(cell, formula)
        cell.axis, cell.value = self.axis, values


def with_clocks(values: Arguments, clocks: Mapping[str, Term]) -> Arguments:
    return values.with_variables({name: OnSheet(term).of() for name, term in clocks.items()})


def discount_rate(book: Book, cohort: Cohort, measure: str) -> Cell:
    if cohort.rates is NO_DISCOUNT:
        return book.named("A budget's discount rate", Number(0), group="Budget")
    if book.counting and measure == "qalys":
        return book.named("A count's discount rate", Number(0), group="Counts")
    return discount_cell(book, f"discount.{measure.removesuffix('s')}s", cohort.rates[measure])
