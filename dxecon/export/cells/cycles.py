"""A cohort's recurrence as columns, with a row for each cycle."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.by_cycles import AT_START, half_cycle_weights, place_after
from dxecon.decision.markov.chain import CLOCKS, TIME_POINTS, TRAPEZOID, Move, State
from dxecon.decision.markov.tallies import Counted
from dxecon.decision.pathways.sources import WORDS
from dxecon.export.cells.sheets import (
    CLOCK,
    DISCOUNTS,
    REWARDS,
    TRACE,
    Sheet,
    Source,
    discount_rate,
    with_clocks,
)
from dxecon.export.cells.terms import CYCLES, Axis, Cell, Number, Term, add_up, equals, least, op
from dxecon.formulas.tallies import SHARE_IN, YEARS_IN
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.named_values import Range


class Slot(NamedTuple):
    """A state or, in a tunnel, one cycle of it."""

    state: State
    place: int

    @property
    def name(self) -> str:
        return f"{self.state.name} {self.place + 1}" if self.state.tunnel > 1 else self.state.name


class CycleSheet(Sheet):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.slots = [Slot(state, at) for state in self.chain.states for at in range(state.tunnel)]
        self.states = {state.name: state for state in self.chain.states}
        size = round(float(self.horizon.value))
        self._check_size(size, sum(2 + len(slot.state.moves) for slot in self.slots))
        self.axis = Axis(CYCLES, self.name, size, self.about, self.horizon)
        self.cycle = self._counter("cycle")
        clocks = self._clocks(self.cycle, (self.cycle - 1) * self.years)
        self.values = self.closing = self._in_each_slot(clocks)
        if self.chain.counting == TIME_POINTS and self.chain.has_rewards:
            self.closing = self._in_each_slot(self._at_the_end(clocks))
        self._follow()

    def _follow(self) -> None:
        """Lay out the trace."""
        self.moves = {slot: self._moves(slot) for slot in self.slots}
        self.trace: Mapping[Slot, Term] = self._trace()

    def checks(self) -> tuple[Term, Term]:
        chances = [chance for moves in self.moves.values() for _, chance in moves]
        lowest = least(op("lowest", p) if p.axis else p for p in chances)
        everyone = self._column("Everyone", add_up(self.trace.values()), TRACE)
        return lowest, op("total", everyone) / self.horizon

    def _at_the_end(self, clocks: Mapping[str, Term]) -> dict[str, Term]:
        """The clocks of the next cycle's start."""
        later = {name: at + (1 if name == "cycle" else self.years) for name, at in clocks.items()}
        return {name: self._column(f"{name} at the end", at, CLOCK) for name, at in later.items()}

    def _in_each_slot(self, clocks: Mapping[str, Term]) -> dict[Slot, Arguments]:
        values = dict.fromkeys(self.slots, with_clocks(self.start.reading.by_cycles, clocks))
        for slot in (slot for slot in self.slots if slot.state.tunnel > 1):
            where = f"cycle {slot.place + 1}"
            count = self.book.named(CLOCKS[3], Number(slot.place + 1), where, group="Tunnels")
            years = (count - 1) * self.years
            own = {
                CLOCKS[3]: count,
                CLOCKS[4]: self.book.named(CLOCKS[4], years, group="Tunnels"),
            }
            values[slot] = with_clocks(values[slot], own)
        return values

    def _moves(self, slot: Slot) -> list[tuple[Move, Term]]:
        given = {m: self.read(m.chance, self.values[slot]) for m in slot.state.moves if m.chance}
        for move, chance in given.items():
            if chance.axis and not isinstance(chance, Cell):  # a delay's have no names of their own
                given[move] = self.book.named(str(move.chance), chance, group="Markov models")
        for move in (move for move in slot.state.moves if not move.chance):
            name = f"{self.chain.name}.states.{slot.state.name}.to.{move.to}"
            rest = 1 - add_up(given.values())
            given[move] = self.book.named(name, rest, group="Markov models") if given else rest
        return list(given.items())

    def _target(self, slot: Slot, move: Move) -> Slot:
        return Slot(self.states[move.to], place_after(slot.state, slot.place, move))

    def _slots(self) -> tuple[list[str], dict[tuple[int, int], Term]]:
        position = {slot: at for at, slot in enumerate(self.slots)}
        return [slot.name for slot in self.slots], {
            (position[slot], position[self._target(slot, move)]): chance
            for slot, moves in self.moves.items()
            for move, chance in moves
        }

    def _rewards_from(self, measure: str) -> list[Term]:
        start, end, toll = self._weights(measure)
        found = []
        for slot, moves in self.moves.items():
            after = add_up(
                p * self._yearly(self._target(slot, m), measure, at_end=True) for m, p in moves
            )
            tolls = add_up(p * self._toll(slot, move, measure) for move, p in moves)
            found.append(self._yearly(slot, measure) * start + after * end + tolls * toll)
        return found

    def _yearly(self, slot: Slot, measure: str, *, at_end: bool = False) -> Term:
        name = {"cost": slot.state.cost, "qalys": slot.state.utility}.get(measure)
        values = self.closing if at_end else self.values
        return self.read(name, values[slot]) if name else Number(slot.state.alive)

    def _toll(self, slot: Slot, move: Move, measure: str) -> Term:
        name = {"cost": move.cost, "qalys": move.qalys}.get(measure)
        return self.read(name, self.values[slot]) if name else Number(0)

    def _trace(self) -> dict[Slot, Cell]:
        flows = [
            (source, self._target(slot, move), chance)
            for source, slot in enumerate(self.slots)
            for move, chance in self.moves[slot]
        ]
        starts = {Slot(self.states[state], 0): share for state, share in self.starts.items()}
        # Each column reads the row above in others, so values are found before formulas.
        position = {slot: at for at, slot in enumerate(self.slots)}
        sources, targets = [f[0] for f in flows], [position[f[1]] for f in flows]
        chances = np.array([np.broadcast_to(f[2].value, self.axis.size) for f in flows]).T
        shares = [np.array([starts.get(slot, Number(0)).value for slot in self.slots])]
        for row in chances:
            shares.append(np.bincount(targets, shares[-1][sources] * row, len(self.slots)))
        history = np.array(shares).T
        secret = any(each.secret for each in (*starts.values(), *(f[2] for f in flows)))
        trace, self.before = {}, {}
        for slot, values in zip(self.slots, history, strict=True):
            start = starts.get(slot, Number(0))
            trace[slot], self.before[slot] = self._running(slot.name, TRACE, start, values, secret)
        arriving: dict[Slot, list[Term]] = {slot: [] for slot in self.slots}
        for source, target, chance in flows:
            arriving[target].append(self.before[self.slots[source]] * chance)
        for slot, cell in trace.items():
            self._fill(cell, add_up(arriving[slot]))
        return trace

    def _tolls(self, measure: str) -> Term:
        return add_up(
            self.before[slot] * chance * self._toll(slot, move, measure)
            for slot, moves in self.moves.items()
            for move, chance in moves
        )

    def _rewards(self, measure: str) -> Term:
        rates = {slot: self._yearly(slot, measure) for slot in self.slots}

        def column(when: str, formula: Term) -> Term:
            name = f"{WORDS[measure]} {when}"
            return formula if equals(formula, 0) else self._column(name, formula, REWARDS)

        start = column("a year, at the start", add_up(self.before[s] * r for s, r in rates.items()))
        later = (self.trace[s] * self._yearly(s, measure, at_end=True) for s in self.slots)
        end = column("a year, at the end", add_up(later))
        events = column("of moves", self._tolls(measure))
        weights = self._weights(measure)
        whole = add_up(a * b for a, b in zip((start, end, events), weights, strict=True))
        title = f"{WORDS[measure]} in the cycle" + (
            ", discounted" if measure != "life_years" else ""
        )
        return self._column(title, whole if whole.axis else op("*", 0, self.cycle), REWARDS)

    def _in_each_row(self, what: Counted) -> Term:
        own = [slot for slot in self.slots if slot.state.name == what.what]
        before, after = (add_up(shares[s] for s in own) for shares in (self.before, self.trace))
        if what.function == SHARE_IN:
            return after - before
        if what.function == YEARS_IN:
            start, end, _ = self._weights("life_years")
            return before * start + after * end
        return add_up(
            self.before[slot] * chance
            for slot, moves in self.moves.items()
            for move, chance in moves
            if what.holds(slot.state.name, move.to)
        )

    def _weights(self, measure: str) -> list[Term]:
        """Of a cycle's start, of its end, and of a toll."""
        early, late = self._discounts(measure)
        weight = self.book.constant(
            f"{self.chain.name}.counted_at_start",
            AT_START[self.chain.counting or TRAPEZOID],
            group="Markov models",
            note="1 counts people at each cycle's start, 0 at its end, and 0.5 is the trapezoid.",
            limits=Range(0, 1, ""),
        )
        start, end, toll = half_cycle_weights(
            self.years, weight, early, late, self.chain.discount_at
        )
        if self.chain.counting == TIME_POINTS:
            last = op("ifelse", op("<", self.cycle, self.horizon), 1, 1 - weight)
            toll = toll * self._column("Weight of a move", last, DISCOUNTS)
        return [start, end, toll]

    def _discounts(self, measure: str) -> tuple[Term, Term]:
        """The factors at a cycle's start and end. Life years are not discounted."""
        if measure == "life_years":
            return Number(1), Number(1)
        rate = discount_rate(self.book, self.cohort, measure)
        kind = {"cost": "costs", "qalys": "QALYs"}[measure]
        cycle = self.cycle
        early, late = (
            self._column(
                f"Discount on {kind} at the {when}", (1 + rate) ** -(ends * self.years), DISCOUNTS
            )
            for when, ends in (("start", cycle - 1), ("end", cycle))
        )
        return early, late
