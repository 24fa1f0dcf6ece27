"""The natural history in a workbook, valued once for every schedule that shares it.

Its cohort's sheet gains what a person in each state is worth from each row on, as in
`decision.screening.history`. A second sheet has what rounds need of that, by cycle.
"""

from functools import cached_property

import numpy as np

from dxecon.decision.pathways.sources import WORDS
from dxecon.decision.screening.rounds import MEASURES
from dxecon.export.cells import sheets
from dxecon.export.cells.continuous import ContinuousSheet
from dxecon.export.cells.recursion import Column, Link, Recursion
from dxecon.export.cells.sheets import CLOCK, DISCOUNTS, Sheet, discount_rate
from dxecon.export.cells.terms import (
    WAITS,
    Axis,
    Cell,
    Number,
    Op,
    Term,
    add_up,
    counted,
    op,
    picked,
)
from dxecon.graph.expressions.nodes import NoFormulaError
from dxecon.graph.streams import Integers

WORTH = "What one person adds from the row's start on, with no more rounds, discounted"
ONWARD = "Where one person is at the end of the cycle"
GAINS = "Discounted gain from a move"
_ABOUT = "What a round at the start of each cycle needs of the natural history."

Chances = dict[tuple[int, int], Term]  # from one slot to another


class History:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.book, self.steps = sheet, sheet.book, sheet.linear_steps
        self.names = self.steps.names
        assert sheet.axis.horizon and sheet.axis.keys
        self._last = op("round_down", sheet.axis.horizon + 0.5)
        self._is_counted = op("<=", sheet.axis.keys, self._last)
        self.worth = {measure: self._worth(measure) for measure in MEASURES}
        self._spans: dict[tuple[tuple[int, ...], int], Chances] = {}

    def at_start(self, slots: list[int]) -> dict[str, list[Term]]:
        """What one person in each of these is worth. Too long a horizon has no value."""
        sheet, found = self.sheet, dict[str, list[Term]]()
        is_too_long = op(">", self._last, sheet.axis.size)
        for measure, worth in self.worth.items():
            found[measure] = [
                self.book.named(
                    f"{WORDS[measure]} from {self.names[slot]}",
                    op("ifelse", is_too_long, op("undefined"), op("row", worth[slot], 0)),
                    inherit=False,
                    stem=f"{sheet.name} {measure} from {self.names[slot]} at the start",
                    home=sheet.axis,
                )
                for slot in slots
            ]
        return found

    @cached_property
    def axis(self) -> Axis:
        """Of the second sheet."""
        return Axis(WAITS, self.sheet.name, round(float(self.sheet.horizon.value)), _ABOUT)

    @cached_property
    def age(self) -> Term:
        return self._column(
            "age", self.sheet.read(self.sheet.chain.timing["start_age"]) + self._time, CLOCK
        )

    def discount(self, measure: str) -> Term:
        """For a round's own amounts. It is 0 past a horizon that has been shortened."""
        rate = discount_rate(self.book, self.sheet.cohort, measure)
        factor = op("<", self._cycle, self.sheet.horizon + 0.5) * (1 + rate) ** -self._time
        return self._column(f"Discount on {WORDS[measure]}", factor, DISCOUNTS)

    def gain(self, measure: str, source: int, target: int) -> Term:
        after, before = (self._by_cycle(self.worth[measure][slot]) for slot in (target, source))
        name = f"{WORDS[measure]}, from {self.names[source]} to {self.names[target]}"
        return self._column(name, after - before, GAINS)

    def between(self, followed: tuple[int, ...], cycles: int) -> Chances:
        """The chances of going among these slots in so many cycles, from the start of each."""
        if (followed, cycles) not in self._spans:
            found = self._chances(followed, cycles)
            group = f"Chances over {cycles} cycle" + "s" * (cycles != 1)
            self._spans[followed, cycles] = {
                pair: self._column(f"{self._pair(*pair)} in {cycles}", chance, group)
                for pair, chance in found.items()
            }
            columns = sum(map(len, self._spans.values()))
            if columns > sheets.MOST_COLUMNS or columns * self.axis.size > sheets.MOST_CELLS:
                raise NoFormulaError("the moves between its rounds are too many for a sheet")
        return self._spans[followed, cycles]

    def _chances(self, followed: tuple[int, ...], cycles: int) -> Chances:
        if cycles == 0:
            return {(slot, slot): Number(1) for slot in followed}
        if cycles == 1:
            return {pair: self._by_cycle(each) for pair, each in self._in_a_cycle(followed).items()}
        first = 2 ** ((cycles - 1).bit_length() - 1)  # so that waits share their parts
        later: dict[int, list[tuple[int, Term]]] = {}
        for (through, target), chance in self.between(followed, cycles - first).items():
            then = picked(self.axis, chance, _below(self.axis, first))
            later.setdefault(through, []).append((target, then))
        paths: dict[tuple[int, int], list[Term]] = {}
        for (source, through), chance in self.between(followed, first).items():
            for target, then in later.get(through, ()):
                paths.setdefault((source, target), []).append(chance * then)
        return {pair: add_up(own) for pair, own in paths.items()}

    def _in_a_cycle(self, followed: tuple[int, ...]) -> Chances:
        """On the cohort's sheet: from the start of each row to the end of its cycle."""
        sheet, axis = self.sheet, self.sheet.axis
        moves = {pair: p for pair, p in self.steps.chances.items() if set(pair) <= set(followed)}
        if not isinstance(sheet, ContinuousSheet):
            return moves
        below = _below(axis, 1)
        is_within = op("==", sheet.cycle, picked(axis, sheet.cycle, below))
        goes_on = self.book.named("The cycle goes on", is_within, group=ONWARD, inherit=False)
        columns = {
            (source, target): Column(
                f"{self._pair(source, target)} by the cycle's end",
                ONWARD,
                (1 - goes_on) * chance,
                [
                    Link(goes_on * first, (through, target), below)
                    for (start, through), first in moves.items()
                    if start == source and (through, target) in moves
                ],
            )
            for (source, target), chance in moves.items()
        }
        return dict(Recursion(self.book, axis, columns).cells())

    def _worth(self, measure: str) -> dict[int, Cell]:
        axis, rewards = self.sheet.axis, self.steps.rewards[measure]
        columns = {
            slot: Column(f"{WORDS[measure]} from {name}", WORTH, self._is_counted * rewards[slot])
            for slot, name in enumerate(self.names)
        }
        for (source, target), chance in self.steps.chances.items():
            columns[source].links.append(Link(chance, target, _below(axis, 1)))
        return Recursion(self.book, axis, columns).cells(secret=self._last.secret)

    def _by_cycle(self, term: Term) -> Term:
        """A column of the cohort's sheet, at the start of each cycle."""
        if term.axis and isinstance(self.sheet, ContinuousSheet):
            return op("lookup", self._starts, term, self._time)
        return picked(self.axis, term, np.arange(self.axis.size))

    @cached_property
    def _starts(self) -> Term:
        assert isinstance(self.sheet, ContinuousSheet)
        return self._column("Step's start", self.sheet.begins, CLOCK)

    @cached_property
    def _cycle(self) -> Term:
        return self._column("cycle", counted(self.axis, np.arange(self.axis.size) + 1), CLOCK)

    @cached_property
    def _time(self) -> Term:
        return self._column("time", (self._cycle - 1) * self.sheet.years, CLOCK)

    def _pair(self, source: int, target: int) -> str:
        return f"{self.names[source]} to {self.names[target]}"

    def _column(self, name: str, formula: Term, group: str) -> Term:
        if not isinstance(formula, Op):
            return formula
        name = name if formula.axis else f"{self.sheet.name}: {name}"
        return self.book.named(name, formula, group=group, inherit=False)


def _below(axis: Axis, rows: int) -> Integers:
    later = np.arange(axis.size) + rows
    return np.where(later < axis.size, later, -1)
