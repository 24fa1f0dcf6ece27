"""A cohort in continuous time, with a row for each step, as in `decision.markov.continuous`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.clocks import IN_STATE, SPANS, TIME
from dxecon.decision.markov.continuous import HALVINGS, TINY
from dxecon.decision.markov.steps import INSTANT, Steps
from dxecon.decision.markov.tallies import Counted
from dxecon.decision.pathways.sources import WORDS
from dxecon.export.cells.book import INPUTS
from dxecon.export.cells.doubling import Doubling, reachable
from dxecon.export.cells.sheets import (
    CLOCK,
    DISCOUNTS,
    MOST_CELLS,
    REWARDS,
    TRACE,
    WORKING,
    Sheet,
    Source,
    discount_rate,
    with_clocks,
)
from dxecon.export.cells.terms import (
    CYCLES,
    Axis,
    Cell,
    Number,
    Op,
    Term,
    add_up,
    equals,
    least,
    op,
)
from dxecon.export.cells.timeline import Timeline
from dxecon.export.cells.translation import PASTED
from dxecon.formulas.tallies import SHARE_IN, YEARS_IN
from dxecon.graph.checked import named_behind
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import NoFormulaError
from dxecon.graph.streams import Array

MODELS, TUNNELS = "Markov models", "Tunnels"
_CUT = "a tunnel's stages are cut to suit its boundaries"
_FIXED = "The trace is laid out for this number, so typing another has no effect."


class Stage(NamedTuple):
    """A state or, in a tunnel, one step of it."""

    state: str
    place: int


class _Part(NamedTuple):
    """Some share of a stage, with the values that hold there."""

    share: Term
    values: Arguments
    rates: dict[str, Term]


Flow = tuple[Stage, Stage, Term]  # from where, to where, and the share that goes


class ContinuousSheet(Sheet):
    halvings = HALVINGS  # of a step, into the slivers of its matrix exponential

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.steps = self._steps()
        self.states = {state.name: state for state in self.chain.states}
        self.counts = {name: self.steps.stages(state) for name, state in self.states.items()}
        self._paste_steps()
        self.usual = self._scalar("Years in a step", self.years / self.steps.per_cycle)
        self.values = with_clocks(self.start.reading.continuously, self._time())
        self._follow()

    def _follow(self) -> None:
        """Lay out the trace."""
        stages = [Stage(name, at) for name, count in self.counts.items() for at in range(count)]
        self.parts = {stage: self._parts(stage) for stage in stages}
        self.moves = {stage: self._moves(stage) for stage in stages}
        firsts = {stage.state: row for stage, row in self.moves.items() if not stage.place}
        self.doubling = Doubling(firsts, self.length, self.halvings, self._working)
        self.stays: dict[Stage, Term] = {}  # the years in a later stage, for one who starts there
        self._trace(*self._flows())

    def checks(self) -> tuple[Term, Term]:
        assert self.axis.horizon
        everyone = self._column("Everyone", add_up(self.trace.values()), TRACE)
        lowest = least(op("lowest", share) for share in self.trace.values())
        return lowest, op("total", everyone) / self.axis.horizon

    def _steps(self) -> Steps:
        cycles, years = round(float(self.horizon.value)), float(self.years.value)
        if np.isnan(years):
            raise NoFormulaError("the length of its cycle is confidential")
        return Steps(self.start.reading, cycles, years, self.kind.fineness(self.start))

    def _paste_steps(self) -> None:
        """A tunnel's stages are cut to suit its boundaries, so are out of date if one moves."""
        own = [each for each in self.steps.reading.boundaries if each.line.clock == IN_STATE]
        if not own or max(self.counts.values()) == 1:
            return
        nodes = [part for each in own for part in (each.line.intercept, each.line.slope)]
        nodes.append(self.start.values.expression(f"{self.chain.name}.cycle_years"))
        if self.book.redact and any(self.translate(node).secret for node in nodes):
            raise NoFormulaError("its steps would reveal a confidential boundary")
        cell = Cell(f"{self.name}: Steps in a cycle", INPUTS, PASTED, pasted=_CUT, note=_FIXED)
        cell.basis = [*named_behind(nodes)]
        cell.basis += [self.translate(each.table).axis for each in own if each.table]
        count = np.array(self.steps.per_cycle)
        self.translate.shown.append(self.book.input(cell, cell, lambda: (count, None)))

    def _scalar(self, name: str, formula: Term) -> Term:
        if not isinstance(formula, Op):
            return formula
        return self._column(f"{self.name}: {name}", formula, MODELS)

    def _working(self, name: str, formula: Term) -> Term:
        return self._column(name if formula.axis else f"{self.name}: {name}", formula, WORKING)

    def _named(self, stage: Stage) -> str:
        return f"{stage.state} {stage.place + 1}" if self.counts[stage.state] > 1 else stage.state

    def _time(self) -> dict[str, Term]:
        """Make the rows, and give the clocks at the middle of each."""
        last = self._scalar("Years in all", self.horizon * self.years)
        timeline = self.timeline = Timeline(self.translate, self.steps, self.usual, last)
        size = self.steps.cycles * self.steps.per_cycle + timeline.spare
        self._check_width(size, is_even=not timeline.spare)
        rows = self._scalar("Steps", self.horizon * self.steps.per_cycle + timeline.spare)
        self.axis = Axis(CYCLES, self.name, size, self.about, rows)
        step = self.step = self._counter("step")
        if timeline.spare:
            ends = [0.0]
            for _ in range(size):
                ends.append(float(timeline.end(Number(ends[-1])).value))
            secret = timeline.end(Number(0)).secret
            end, self.begins = self._running("Step's end", CLOCK, Number(0), np.array(ends), secret)
            self._fill(end, timeline.end(self.begins))
            # A changed input may need more rows than there are.
            is_short = op(">=", step, rows) * op("<", end, last - INSTANT)
            length = op("ifelse", is_short, op("undefined"), end - self.begins)
            self.length = self._column("Years in the step", length, CLOCK)
        else:
            self.begins = self._column("Step's start", (step - 1) * self.usual, CLOCK)
            self.length = self.usual
        middle = self.begins + self.length / 2
        cycle = op("min", op("round_down", middle / self.years) + 1, self.horizon)
        self.cycle = self._column("cycle", cycle, CLOCK)
        spans = {SPANS[TIME]: op("max", self.length, INSTANT), SPANS[IN_STATE]: self.usual}
        return self._clocks(self.cycle, middle) | spans

    def _check_width(self, rows: int, *, is_even: bool) -> None:
        moves = {state: rates or {} for state, rates in self.start.layout.rates.items()}
        pairs = reachable({name: list(row) for name, row in moves.items()})
        clocks = self.steps.reading.clocks(name for row in moves.values() for name in row.values())
        is_steady = is_even and clocks.isdisjoint(["cycle", "time", "age"])
        working = (self.halvings + 2) * (3 * len(moves) + (0 if is_steady else pairs))
        each = 4 if is_steady else 10
        stages = sum(count * (each + 2 * len(moves[name])) for name, count in self.counts.items())
        self._check_size(rows, working + stages)
        if self.source.is_bounded and self.halvings * pairs * len(moves) > MOST_CELLS:
            raise NoFormulaError("it has too many states for their matrix to fit on a sheet")

    def _parts(self, stage: Stage) -> list[_Part]:
        """A stage whole or, in a tunnel that has boundaries, either side of any that cuts it."""
        state, place, name = self.states[stage.state], stage.place, self._named(stage)
        if self.counts[stage.state] == 1:
            return [_Part(Number(1), self.values, self._rates(stage, self.values, name))]
        start = place * self.usual
        spans = [(start + self.usual * 0.5, self.usual)]
        if place == state.tunnel * self.steps.per_cycle:
            spans = [(start - INSTANT, self.usual)]
        elif place + 1 < self.counts[stage.state] and (cut := self.timeline.cut(start)):
            first = self._working(f"Years before a boundary in {name}", cut - start)
            rest = self.usual - first
            spans = [(start + first * 0.5, first), (start + first + rest * 0.5, rest)]
        parts = []
        for (middle, length), letter in zip(spans, "ab" if spans[1:] else [""], strict=True):
            cycle = Number(min(place // self.steps.per_cycle + 1, state.tunnel))
            clocks: dict[str, Term] = {
                key: self.book.named(key, clock, f"stage {place + 1}{letter}", group=TUNNELS)
                for key, clock in {"cycle_in_state": cycle, IN_STATE: middle}.items()
            }
            clocks[SPANS[IN_STATE]] = op("max", length, INSTANT) if letter else length
            values = with_clocks(self.values, clocks)
            share = length / self.usual if letter else Number(1)
            parts.append(_Part(share, values, self._rates(stage, values, name + letter)))
        return parts

    def _moves(self, stage: Stage) -> dict[str, Term]:
        first, *others = parts = self.parts[stage]
        return {
            to: self._working(
                f"Rate, {self._named(stage)} to {to}", add_up(p.share * p.rates[to] for p in parts)
            )
            if others
            else rate
            for to, rate in first.rates.items()
        }

    def _rates(self, stage: Stage, values: Arguments, name: str) -> dict[str, Term]:
        """Of each move, slowed in proportion if together they are past all measure."""
        names = self.start.layout.rates[stage.state] or {}
        if not (rates := {to: self.read(own, values) for to, own in names.items()}):
            return {}
        most = 2**self.halvings / self.usual
        scale = self._working(f"Slowing of {name}", most / op("max", add_up(rates.values()), most))
        return {to: self._working(f"Rate, {name} to {to}", r * scale) for to, r in rates.items()}

    def _flows(self) -> tuple[list[Flow], list[Flow]]:
        """Those that arrive at a step's start, and then all that say where people end it."""
        early: list[Flow] = []
        late: list[Flow] = []
        for state, row in self.doubling.change.items():
            late.append((Stage(state, 0), Stage(state, 0), Number(1)))
            late += [(Stage(state, 0), Stage(to, 0), change) for to, change in row.items()]
        for stage, rates in self.moves.items():
            if (count := self.counts[stage.state]) == 1:
                continue
            name, onward = self._named(stage), Stage(stage.state, stage.place + 1)
            total = self._working(
                f"Rate of leaving {name}", op("max", add_up(rates.values()), TINY)
            )
            whole = total * self.usual
            passing = op("exp", -whole) / (self.usual * mean_survival(whole))
            if not stage.place:
                passing = self._working(f"Rate of passing on from {name}", passing)
                there = {state: Number(state == stage.state) for state in self.states}
                spent = self.doubling.accrued(f"Years in {name}", there, Number(0))
                for state, years in spent.items():
                    late.append((Stage(state, 0), onward, years * passing))
                    late.append((Stage(state, 0), stage, years * passing * -1))
                continue
            hazard = total * self.length
            staying = self._working(f"Share of the step in {name}", mean_survival(hazard))
            self.stays[stage], left = staying * self.length, op("exp", -hazard)
            for to, rate in rates.items():
                early.append((stage, Stage(to, 0), (1 - staying) * rate / total))
                late.append((stage, Stage(to, 0), (staying - left) * rate / total))
            if onward.place < count:
                share = self._working(f"Passing on from {name}", self.stays[stage] * passing)
                late.append((stage, onward, share))
                left = left - share
            late.append((stage, stage, left))
        return early, late

    def _trace(self, early: list[Flow], late: list[Flow]) -> None:
        starts = {Stage(state, 0): share for state, share in self.starts.items()}
        # Each column reads the row above in others, so values are found before formulas.
        position = {stage: at for at, stage in enumerate(self.parts)}
        arrive, move = (_Flows(flows, position, self.axis.size) for flows in (early, late))
        shares = [np.array([starts.get(stage, Number(0)).value for stage in position])]
        for row in range(self.axis.size):
            shares.append(move(row, shares[-1] + arrive(row, shares[-1])))
        secret = any(each.secret for each in (*starts.values(), *(f[2] for f in early + late)))
        self.trace: dict[Stage, Cell] = {}
        self.present: dict[Stage, Term] = {}
        for stage, history in zip(position, np.array(shares).T, strict=True):
            start, name = starts.get(stage, Number(0)), self._named(stage)
            self.trace[stage], self.present[stage] = self._running(
                name, TRACE, start, history, secret
            )
        self.before = dict(self.present)
        for stage, people in self._arriving(early).items():
            name = f"In {self._named(stage)} from the step's start"
            self.present[stage] = self._column(name, self.present[stage] + people, WORKING)
        arriving = self._arriving(late)
        for stage, cell in self.trace.items():
            self._fill(cell, arriving[stage])

    def _arriving(self, flows: list[Flow]) -> dict[Stage, Term]:
        parts: dict[Stage, list[Term]] = {}
        for source, target, share in flows:
            parts.setdefault(target, []).append(self.present[source] * share)
        return {stage: add_up(own) for stage, own in parts.items()}

    def _slots(self) -> tuple[list[str], dict[tuple[int, int], Term]]:
        """A programme has no tunnel in continuous time, so they are the states."""
        names, change = list(self.states), self.doubling.change
        return names, {
            (names.index(state), names.index(to)): Number(state == to) + each
            for state in names
            for to, each in ({state: Number(0)} | change[state]).items()
        }

    def _rewards_from(self, measure: str) -> list[Term]:
        factor, _, accrued = self._accrued(measure)
        return [factor * accrued[state] for state in self.states]

    def _rewards(self, measure: str) -> Term:
        factor, force, accrued = self._accrued(measure)
        whole = add_up(self.present[Stage(state, 0)] * each for state, each in accrued.items())
        later = add_up(
            self.present[stage] * years * self._yearly(stage, measure)
            for stage, years in self.stays.items()
        )
        return self._in_the_step(
            measure, factor * (whole + later * mean_survival(force * self.length))
        )

    def _in_the_step(self, measure: str, whole: Term) -> Term:
        title = f"{WORDS[measure]} in the step" + (
            ", discounted" if measure != "life_years" else ""
        )
        return self._column(title, whole if whole.axis else op("*", 0, self.step), REWARDS)

    def _in_each_row(self, what: Counted) -> Term:
        if what.function == SHARE_IN:
            own = (stage for stage in self.trace if stage.state == what.what)
            return add_up(self.trace[stage] - self.before[stage] for stage in own)

        def yearly(stage: Stage) -> Term:
            if what.function == YEARS_IN:
                return Number(stage.state == what.what)
            rates = self.moves[stage].items()
            return add_up(rate for to, rate in rates if what.holds(stage.state, to))

        title = f"Years in {what.what}" if what.function == YEARS_IN else f"Moves to {what.what}"
        firsts = {state: yearly(Stage(state, 0)) for state in self.states}
        title += f" out of {what.only}" if what.only else ""
        accrued = self.doubling.accrued(title, firsts, Number(0))
        whole = add_up(self.present[Stage(state, 0)] * each for state, each in accrued.items())
        return whole + add_up(
            self.present[s] * years * yearly(s) for s, years in self.stays.items()
        )

    def _accrued(self, measure: str) -> tuple[Term, Term, dict[str, Term]]:
        """A step's discount factor and force of interest, and its reward from each first stage."""
        factor, force = self._discount(measure)
        firsts = {state: self._yearly(Stage(state, 0), measure) for state in self.states}
        return factor, force, self.doubling.accrued(WORDS[measure], firsts, force)

    def _discount(self, measure: str) -> tuple[Term, Term]:
        word = WORDS[measure]
        factor: Term = Number(1)
        force: Term = Number(0)
        if measure != "life_years":
            rate = discount_rate(self.book, self.cohort, measure)
            ends = {"start": self.cycle - 1, "end": self.cycle}
            when = ends[at] * self.years if (at := self.chain.discount_at) else self.begins
            factor = self._column(f"Discount on {word}", (1 + rate) ** -when, DISCOUNTS)
            if not self.chain.discount_at:
                force = self._scalar(f"Force of interest on {word}", op("log", 1 + rate))
        return factor, force

    def _yearly(self, stage: Stage, measure: str) -> Term:
        """What a year in this stage adds, with each toll at the rate of its move."""
        state = self.states[stage.state]
        if measure == "life_years":
            return Number(state.alive)
        amounts = []
        for share, values, rates in self.parts[stage]:
            own = [self.read(state.cost if measure == "cost" else state.utility, values)]
            for move in state.moves:
                if toll := getattr(move, measure):
                    own.append(rates[move.to] * self.read(toll, values))
            amounts.append(share * add_up(own))
        name, whole = f"{WORDS[measure]} a year in {self._named(stage)}", add_up(amounts)
        return self._working(name, whole) if isinstance(whole, Op) else whole


class _Flows:
    """Flows as numbers, at the means."""

    def __init__(self, flows: list[Flow], position: Mapping[Stage, int], rows: int) -> None:
        self.sources = np.array([position[source] for source, _, _ in flows], np.intp)
        self.targets = np.array([position[target] for _, target, _ in flows], np.intp)
        self.shares = np.array([np.broadcast_to(flow[2].value, rows) for flow in flows])
        self.shares = self.shares.reshape(len(flows), rows)

    def __call__(self, row: int, people: Array) -> Array:
        moving = people[self.sources] * self.shares[:, row]
        return np.bincount(self.targets, moving, len(people)).astype(float)


def mean_survival(hazard: Term) -> Term:
    """(1 - exp(-hazard)) / hazard, which a spreadsheet cannot work out so where that is small."""
    if equals(hazard, 0):
        return Number(1)
    return op("ifelse", op("<", hazard, 1e-5), 1 - hazard / 2, op("chance", hazard) / hazard)
