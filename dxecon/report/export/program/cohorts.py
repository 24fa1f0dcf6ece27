"""A cohort as columns, with a row for each cycle. The equations are `decision.markov.trace`'s."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.chain import CLOCKS, Move, State
from dxecon.decision.markov.clocks import Reading
from dxecon.decision.markov.cohorts import DISCOUNTING, Cohort
from dxecon.decision.markov.trace import AT_START
from dxecon.report.export.program.frames import Frame
from dxecon.report.export.program.terms import (
    CYCLES,
    Axis,
    Cell,
    InexpressibleError,
    Number,
    Op,
    Term,
    add_up,
    equals,
    least,
    op,
)
from dxecon.report.export.program.values import Values
from dxecon.values.graph import Range

MOST_COLUMNS, MOST_CELLS = 15_000, 3_000_000  # of one cohort's sheet
CLOCK, TRACE, REWARDS = "Time", "Share in each state at the cycle's end", "Rewards"
DISCOUNTS = "Discounting"
_WORDS = {"cost": "Cost", "qalys": "QALYs", "life_years": "Life years"}
_RATE = Range(0, 1, "Write a discount rate as a proportion.")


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
            self.values.shown.append(_rate(self.values, cohort, measure, frame))
        if (key := (cohort, *map(id, basis.values()))) not in self.known:
            who = dict.fromkeys(filter(None, map(frame.changed_by.get, basis)))
            inner = frame.under(cohort.replacements, cohort.name)
            rewritten = Reading(cohort.chain, inner.means.graph).rewritten(continuous=False)
            inner = self.values.rewriting(inner, rewritten)
            sheet = _Sheet(self.values, cohort, inner, list(who))
            self.known[key] = sheet.totals(), basis
            self.checks.append((sheet.axis.name, *sheet.checks()))
        return self.known[key][0]


class _Sheet:
    def __init__(self, values: Values, cohort: Cohort, frame: Frame, who: list[str]) -> None:
        self.values, self.cohort, self.chain, self.who = values, cohort, cohort.chain, who
        self.slots = [Slot(state, at) for state in self.chain.states for at in range(state.tunnel)]
        horizon = self.horizon = values.read(frame, f"{self.chain.name}.cycles")
        if np.isnan(horizon.value):
            raise InexpressibleError("its number of cycles is confidential")
        size = round(float(horizon.value))
        columns = sum(2 + len(slot.state.moves) for slot in self.slots)
        if columns > MOST_COLUMNS or columns * size > MOST_CELLS:
            raise InexpressibleError("its trace is too large for a sheet")
        self.axis = Axis(CYCLES, ", ".join([cohort.name, *who]), size, cohort.label, horizon)
        self.years = values.read(frame, f"{self.chain.name}.cycle_years")
        self.frames = self._frames(frame)
        self.moves = {slot: self._moves(slot) for slot in self.slots}
        self.trace = self._trace(frame)

    def totals(self) -> dict[str, Cell]:
        each_cycle = {measure: self._rewards(measure) for measure in _WORDS}
        context = ", ".join(self.who)
        named = partial(self.values.named, within=context, inherit=False, home=self.axis)
        totals = {measure: op("total", column) for measure, column in each_cycle.items()}
        for total in totals.values():  # the horizon belongs to the axis, so no formula names it
            total.secret |= self.horizon.secret
        return {
            measure: named(f"{self.cohort.name}.{measure}", total)
            for measure, total in totals.items()
        }

    def checks(self) -> tuple[Term, Term]:
        chances = [chance for moves in self.moves.values() for _, chance in moves]
        lowest = least(op("lowest", p) if p.axis else p for p in chances)
        everyone = self._column("Everyone", add_up(self.trace.values()), TRACE)
        return lowest, op("total", everyone) / self.horizon

    def _column(self, name: str, formula: Term, group: str) -> Term:
        return self.values.named(name, formula, group=group, inherit=False)

    def _frames(self, frame: Frame) -> dict[Slot, Frame]:
        counter = Op("cycle", (), np.arange(1.0, self.axis.size + 1), self.axis)
        cycle = self.cycle = self.axis.keys = self.values.named("cycle", counter, group=CLOCK)
        clocks = {
            "cycle": cycle,
            "time": self._column("time", (cycle - 1) * self.years, CLOCK),
        }
        if self.chain.has_age:
            start = self.values.read(frame, f"{self.chain.name}.start_age")
            clocks["age"] = self._column("age", start + clocks["time"], CLOCK)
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
            cell = Cell(slot.name, self.axis, TRACE, f"{self.axis.name} {slot.name}")
            cell.start, cell.secret = starts.get(slot, Number(0)), secret
            trace[slot], self.before[slot] = cell, Op("before", (cell,), values[:-1], self.axis)
        arriving: dict[Slot, list[Term]] = {slot: [] for slot in self.slots}
        for source, target, chance in flows:
            arriving[target].append(self.before[self.slots[source]] * chance)
        for slot, cell in trace.items():
            self.values.book.fill(cell, add_up(arriving[slot]))
            cell.axis, cell.value = self.axis, history[position[slot], 1:]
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
            name = f"{_WORDS[measure]} {when}"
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
            AT_START[self.chain.counting],
            group="Markov models",
            note="1 counts people at each cycle's start, 0 at its end, and 0.5 is the trapezoid.",
            limits=Range(0, 1, ""),
        )
        whole = self.years * (weight * start * first + (1 - weight) * end * last) + events * late
        title = f"{_WORDS[measure]} in the cycle" + ", discounted" * (measure != "life_years")
        return self._column(title, whole if whole.axis else op("*", 0, self.cycle), REWARDS)

    def _discounts(self, measure: str) -> tuple[Term, Term]:
        """The factors at a cycle's start and end. Life years are not discounted."""
        if measure == "life_years":
            return Number(1), Number(1)
        rate = _rate(self.values, self.cohort, measure, self.frames[self.slots[0]])
        kind = {"cost": "costs", "qalys": "QALYs"}[measure]
        cycle = self.cycle
        early, late = (
            self._column(
                f"Discount on {kind} at the {when}", (1 + rate) ** -(ends * self.years), DISCOUNTS
            )
            for when, ends in (("start", cycle - 1), ("end", cycle))
        )
        return early, late


def _rate(values: Values, cohort: Cohort, measure: str, frame: Frame) -> Cell:
    return values.constant(
        f"discount.{measure.removesuffix('s')}s",
        cohort.rates[measure],
        frame.means.graph.values[DISCOUNTING],  # so that a pasted total names the rates too
        group="Settings",
        note="A yearly rate. It acts on cohorts: outcomes typed in are already discounted.",
        limits=_RATE,
    )
