"""A cohort as columns, with a row for each cycle. The equations are `decision.markov.trace`'s."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.chain import CLOCKS, Move, State
from dxecon.decision.markov.clocks import Reading
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.counting import is_continuous
from dxecon.decision.markov.trace import AT_START, TRAPEZOID, totals_read
from dxecon.export.program.continuous import ContinuousSheet
from dxecon.export.program.frames import Frame
from dxecon.export.program.sheets import DISCOUNTS, REWARDS, TRACE, WORDS, Sheet, discount_rate
from dxecon.export.program.terms import CYCLES, Axis, Cell, Number, Term, add_up, equals, least, op
from dxecon.export.program.values import Values
from dxecon.graph.named_values import Range


class Slot(NamedTuple):
    """A state or, in a tunnel, one cycle of it."""

    state: State
    place: int

    @property
    def name(self) -> str:
        return f"{self.state.name} {self.place + 1}" if self.state.tunnel > 1 else self.state.name

    def after(self, move: Move, states: dict[str, State]) -> "Slot":
        if move.to == self.state.name:
            return Slot(self.state, min(self.place + 1, self.state.tunnel - 1))
        return Slot(states[move.to], 0)


@dataclass
class Cohorts:
    """Gives a cohort one sheet for each set of values that it runs on."""

    values: Values = field(init=False)
    # For each: its name, the least of its probabilities, and the mean of the sums of its states.
    checks: list[tuple[str, Term, Term]] = field(default_factory=list)
    known: dict[tuple[object, ...], tuple[dict[str, Cell], object]] = field(default_factory=dict)

    def totals(self, cohort: Cohort, frame: Frame) -> dict[str, Cell]:
        basis = {k: v for k, v in frame.basis(cohort.inputs).items() if k not in CLOCKS}
        for measure in ("cost", "qalys"):  # even a pasted cohort rests on these
            self.values.shown.append(discount_rate(self.values, cohort, measure, frame))
        if (key := (cohort, *map(id, basis.values()))) not in self.known:
            who = dict.fromkeys(filter(None, map(frame.changed_by.get, basis)))
            inner = frame.under(cohort.replacements, cohort.name)
            others = totals_read(inner.means.graph, cohort.chain)  # before its own clocks start
            read = {name: self.values.read(inner, name) for name in others}
            inner = replace(inner, bound={**inner.bound, **read})
            kind = ContinuousSheet if is_continuous(cohort.chain, inner.means.graph) else _Cycles
            sheet = kind(self.values, cohort, inner, list(who))
            self.known[key] = sheet.totals(), basis
            self.checks.append((sheet.axis.name, *sheet.checks()))
        return self.known[key][0]


class _Cycles(Sheet):
    def __init__(self, values: Values, cohort: Cohort, frame: Frame, who: list[str]) -> None:
        super().__init__(values, cohort, frame, who)
        self.slots = [Slot(state, at) for state in self.chain.states for at in range(state.tunnel)]
        size = round(float(self.horizon.value))
        self._check_size(size, sum(2 + len(slot.state.moves) for slot in self.slots))
        self.axis = Axis(CYCLES, self.name, size, cohort.label, self.horizon)
        rewritten = Reading(self.chain, frame.means.graph).rewritten(continuous=False)
        self.frames = self._frames(values.rewriting(frame, rewritten))
        self.moves = {slot: self._moves(slot) for slot in self.slots}
        self.trace = self._trace(frame)

    def checks(self) -> tuple[Term, Term]:
        chances = [chance for moves in self.moves.values() for _, chance in moves]
        lowest = least(op("lowest", p) if p.axis else p for p in chances)
        everyone = self._column("Everyone", add_up(self.trace.values()), TRACE)
        return lowest, op("total", everyone) / self.horizon

    def _frames(self, frame: Frame) -> dict[Slot, Frame]:
        self.cycle = self._counter("cycle")
        clocks = self._clocks(frame, self.cycle, (self.cycle - 1) * self.years)
        frame = frame.binding(clocks, dict.fromkeys(clocks, 0))
        frames = dict.fromkeys(self.slots, frame)
        for slot in (slot for slot in self.slots if slot.state.tunnel > 1):
            where = f"cycle {slot.place + 1}"
            count = self.values.named(CLOCKS[3], Number(slot.place + 1), where, group="Tunnels")
            years = (count - 1) * self.years
            own = {
                CLOCKS[3]: count,
                CLOCKS[4]: self.values.named(CLOCKS[4], years, group="Tunnels"),
            }
            frames[slot] = frame.binding(own, dict.fromkeys(own, 0))
        return frames

    def _moves(self, slot: Slot) -> list[tuple[Move, Term]]:
        given = {
            m: self.values.read(self.frames[slot], m.chance) for m in slot.state.moves if m.chance
        }
        for move in (move for move in slot.state.moves if not move.chance):
            name = f"{self.chain.name}.states.{slot.state.name}.to.{move.to}"
            rest = 1 - add_up(given.values())
            given[move] = self.values.named(name, rest, group="Markov models") if given else rest
        return list(given.items())

    def _trace(self, frame: Frame) -> dict[Slot, Cell]:
        states = {state.name: state for state in self.chain.states}
        flows = [
            (source, slot.after(move, states), chance)
            for source, slot in enumerate(self.slots)
            for move, chance in self.moves[slot]
        ]
        starts = {
            Slot(states[state], 0): self.values.read(frame, name)
            for state, name in self.cohort.start.names.items()
        }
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

    def _rewards(self, measure: str) -> Term:
        rates, tolls = {}, []
        for slot, frame in self.frames.items():
            name = {"cost": slot.state.cost, "qalys": slot.state.utility}.get(measure)
            rates[slot] = self.values.read(frame, name) if name else Number(slot.state.alive)
            for move, chance in self.moves[slot]:
                if toll := {"cost": move.cost, "qalys": move.qalys}.get(measure):
                    tolls.append(self.before[slot] * chance * self.values.read(frame, toll))

        def column(when: str, formula: Term) -> Term:
            name = f"{WORDS[measure]} {when}"
            return formula if equals(formula, 0) else self._column(name, formula, REWARDS)

        start = column("a year, at the start", add_up(self.before[s] * r for s, r in rates.items()))
        end = column("a year, at the end", add_up(self.trace[s] * r for s, r in rates.items()))
        events = column("of moves", add_up(tolls))
        early, late = self._discounts(measure)
        first, last = {"start": (early, early), "end": (late, late)}.get(
            self.chain.discount_at, (early, late)
        )
        weight = self.values.constant(
            f"{self.chain.name}.counted_at_start",
            AT_START[self.chain.counting or TRAPEZOID],
            group="Markov models",
            note="1 counts people at each cycle's start, 0 at its end, and 0.5 is the trapezoid.",
            limits=Range(0, 1, ""),
        )
        whole = self.years * (weight * start * first + (1 - weight) * end * last) + events * late
        title = f"{WORDS[measure]} in the cycle" + ", discounted" * (measure != "life_years")
        return self._column(title, whole if whole.axis else op("*", 0, self.cycle), REWARDS)

    def _discounts(self, measure: str) -> tuple[Term, Term]:
        """The factors at a cycle's start and end. Life years are not discounted."""
        if measure == "life_years":
            return Number(1), Number(1)
        rate = discount_rate(self.values, self.cohort, measure, self.frames[self.slots[0]])
        kind = {"cost": "costs", "qalys": "QALYs"}[measure]
        cycle = self.cycle
        early, late = (
            self._column(
                f"Discount on {kind} at the {when}", (1 + rate) ** -(ends * self.years), DISCOUNTS
            )
            for when, ends in (("start", cycle - 1), ("end", cycle))
        )
        return early, late
