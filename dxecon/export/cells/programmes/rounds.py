"""What one round of a track costs, and where it leaves people, at each point of z."""

from typing import NamedTuple

import numpy as np

from dxecon.decision.pathways.flow import Branch, EntryPlace
from dxecon.decision.pathways.sources import ACTION, STEP, TEST, WORDS
from dxecon.decision.pathways.tree import Leaf
from dxecon.decision.screening.following import Following
from dxecon.decision.screening.rounds import MEASURES
from dxecon.decision.testing.pattern_formulas import in_words
from dxecon.export.cells.book import PATHWAYS
from dxecon.export.cells.programmes.plan import Plan, reads_clocks
from dxecon.export.cells.programmes.points import Points
from dxecon.export.cells.programmes.tilts import USUAL, Tilts
from dxecon.export.cells.sheets import CLOCK, with_clocks
from dxecon.export.cells.terms import (
    ROUNDS,
    Axis,
    Cell,
    Term,
    add_up,
    counted,
    equals,
    least,
    op,
    picked,
)
from dxecon.export.cells.translation import ROW
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.streams import Integers

_VERBS = {TEST: "Have", STEP: "Pass", ACTION: "End in"}
_ABOUT = "What one round does at each age and value of z, for one person in each true state."


class Exit(NamedTuple):
    """Where a round leaves someone."""

    move: str | None  # the Markov state, if it is another
    track: str | None  # None if they leave the programme


class RoundCells:
    """Its columns are on the sheet of the points or, if it reads a clock, on a sheet of its own."""

    def __init__(
        self, name: str, following: Following, track: str, points: Points, plan: Plan
    ) -> None:
        self.name, self.track, self.points = name, following.tracks[track], points
        node = following.values.nodes[track]
        self.translate, self.cycles = points.translate, sorted(plan.cycles[node]) or [0]
        self.axis: Axis | None = None
        self.group = f"A round of {name}"
        if reads_clocks(node):
            self.axis = Axis(ROUNDS, name, len(self.cycles) * points.axis.size, _ABOUT)
            clocks = self._clocks(following, secret=node in plan.secret)
            node = with_clocks(following.values, clocks).expression(track)
        self.tilts = Tilts(points, self.axis)
        self.states = self.tilts.states
        self._reaches, sums = self.track.flow.written_out(*node.args[0].args)
        self._tree()
        self.amounts: dict[str, list[Term]] = {measure: [] for measure in MEASURES}
        self.exits: list[dict[Exit, Term]] = []  # as those, for each true state
        entries = zip(self.track.flow.places, self.track.entries(node), strict=True)
        self._entries = [(place, sums[at], *own) for at, (place, own) in enumerate(entries)]
        for at in range(len(self.states)):
            self._in_state(at)

    def at(self, term: Term, axis: Axis, cycles: Integers, points: Integers) -> Term:
        """One of its terms on another sheet, whose rows have these cycles and points."""
        if self.axis and term.axis is self.axis:
            rows = np.searchsorted(self.cycles, cycles) * self.points.axis.size + points
            return picked(axis, term, np.where(np.isin(cycles, self.cycles), rows, -1))
        return picked(axis, term, points)

    def checks(self) -> tuple[Term, Term]:
        """The least share of a true state at an ending, and the mean of their sums."""
        stops = zip(self.track.flow.stops, self._reaches, strict=True)
        ends = [reach for stop, reach in stops if isinstance(stop.node, Leaf)]
        shares = [self.tilts.value(end, at) for end in ends for at in range(len(self.states))]
        lowest = least(op("lowest", share) if share.axis else share for share in shares)
        everyone = add_up(shares) / len(self.states)
        if not everyone.axis:
            return lowest, everyone
        column = self.points.column("Everyone", everyone, USUAL)
        return lowest, op("total", column) / everyone.axis.size

    def _clocks(self, following: Following, *, secret: bool) -> dict[str, Term]:
        assert self.axis
        timing, size = following.trace.cohort.chain.timing, self.points.axis.size
        years, start = (
            self.translate(following.values.nodes[timing[key]])
            for key in ("cycle_years", "start_age")
        )

        def column(name: str, formula: Term) -> Term:
            return self.points.column(name, formula, CLOCK)

        cycle = column("cycle", counted(self.axis, np.repeat(self.cycles, size) + 1))
        assert isinstance(cycle, Cell)
        cycle.secret, self.axis.keys = secret, cycle
        time = (cycle - 1) * years
        # Twelve steps of 1 / 12 may fall just short of a birthday.
        rounded = {"time": time, "age": start + time}
        return {"cycle": cycle} | {
            name: column(name, op("round_down", clock * 1e9 + 0.5) / 1e9)
            for name, clock in rounded.items()
        }

    def _tree(self) -> None:
        """A row for each branch that reads no clock, as a strategy has."""
        translate = self.translate
        for reach in dict.fromkeys(self._reaches):
            if isinstance(branch := reach.kind, Branch) and ROW not in reach.axes:
                translate.terms[reach] = translate.book.named(
                    branch.label,
                    translate.in_each_state(translate(reach.args[0])),
                    inherit=False,
                    stem=f"round {branch.label}",
                    home=PATHWAYS,
                    group=f"{self.group}, over all z",
                    level=branch.depth,
                )

    def _in_state(self, at: int) -> None:
        tilts, state = self.tilts, self.states[at]
        amounts: dict[str, list[tuple[Term, Term]]] = {measure: [] for measure in MEASURES}
        exits: dict[Exit, list[Term]] = {}
        for place, reach, tilt, own in self._entries:
            chance = self._chance(place, reach, tilt, at)
            for measure, amount in own.items():
                amounts[measure].append((chance, tilts.value(amount, at)))
            if place.source.kind == ACTION:
                action = self.track.actions[place.source.name]
                track = None if action.track is None else action.track or self.track.name
                exits.setdefault(Exit(action.moves.get(state), track), []).append(chance)
        for measure, pairs in amounts.items():
            terms = tilts.together(*(term for pair in pairs for term in pair))
            whole = add_up(a * b for a, b in zip(terms[::2], terms[1::2], strict=True))
            self.amounts[measure].append(self._column(f"{WORDS[measure]}, in {state}", whole))
        sums = {where: add_up(tilts.together(*own)) for where, own in exits.items()}
        self.exits.append(
            {
                where: self._column(_exit_in_words(state, where), whole)
                for where, whole in sums.items()
                if not equals(whole, 0)
            }
        )

    def _chance(self, place: EntryPlace, reach: Expression, tilt: Expression, at: int) -> Term:
        usual, times = self.tilts.together(self.tilts.value(reach, at), self.tilts.tilt(tilt, at))
        after = f" after {in_words({test: r for test, r, _ in place.seen})}" if place.seen else ""
        name = f"{_VERBS[place.source.kind]} {place.source.name}{after}, in {self.states[at]}"
        return self._column(name, usual * times)

    def _column(self, name: str, formula: Term) -> Term:
        return self.points.column(
            name if formula.axis else f"{self.name}: {name}", formula, self.group
        )


def _exit_in_words(state: str, where: Exit) -> str:
    moved = f"From {state} to {where.move}" if where.move else f"Stay in {state}"
    return f"{moved}, and " + (f"next on {where.track}" if where.track else "leave the programme")
