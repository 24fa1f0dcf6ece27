"""One schedule in a workbook, rolled back from its last round as a decision tree is.

For one person at a point of z, DUE is what this round and later ones add to their natural history.
It is the round's amounts, plus the gain from any move, plus LATER: the mean of DUE at their next
round, over the states that they may be in by then. Each point has a row for the start, and then one
for each round.
"""

from collections.abc import Mapping

import numpy as np

from dxecon.decision.pathways.sources import WORDS
from dxecon.decision.screening.following import Following
from dxecon.decision.screening.rounds import MEASURES
from dxecon.export.cells.programmes.history import History
from dxecon.export.cells.programmes.points import Points
from dxecon.export.cells.programmes.rounds import RoundCells
from dxecon.export.cells.recursion import Column, Link, Recursion
from dxecon.export.cells.sheets import CLOCK
from dxecon.export.cells.terms import (
    SCHEDULE,
    Axis,
    Cell,
    Number,
    Picked,
    Term,
    counted,
    op,
    picked,
)
from dxecon.graph.streams import Integers

DUE, LATER = "due", "later"
_ABOUT = (
    "What rounds add to one person's natural history, discounted: from the next round on (later), "
    "and from this one on (if due). Each point of z has a row for the start, and for each round."
)


class Rollback:
    def __init__(
        self,
        name: str,
        following: Following,
        history: History,
        rounds: Mapping[str, RoundCells],
        points: Points,
        *,
        secret: bool,
    ) -> None:
        """`secret` says that the schedule is confidential."""
        self.following, self.history, self.rounds, self.book = (
            following,
            history,
            rounds,
            points.book,
        )
        self.slots, self.due = following.slots, following.due_cycles
        self.cycles = np.array([0, *sorted(set().union(*self.due.values()))])  # of each round
        self.axis = Axis(SCHEDULE, name, points.axis.size * len(self.cycles), _ABOUT)
        self.point, self.round = np.divmod(np.arange(self.axis.size), len(self.cycles))
        self.cycle = self.cycles[self.round]
        headings = {
            "point": counted(self.axis, self.point + 1),
            "round": counted(self.axis, self.round),
            "age": self._by_cycle(history.age),
        }
        points.translate.shown += [
            self.book.named(title, formula, group=CLOCK, inherit=False, secret=secret)
            for title, formula in headings.items()
        ]
        self.waits = {track: self._waits(track) for track in self.due}
        self.cells = {
            measure: Recursion(self.book, self.axis, self._columns(measure)).cells(secret=secret)
            for measure in MEASURES
        }

    def totals(self, who: str, weights: list[Term]) -> dict[str, list[Term]]:
        """For one who starts in each true state, where the points have these weights."""
        first, found = next(iter(self.due)), self.history.at_start(self.slots.first)
        for at, (slot, weight) in enumerate(zip(self.slots.first, weights, strict=True)):
            assert isinstance(weight, Cell)
            at_start = picked(self.axis, weight, np.where(self.round == 0, self.point, -1))
            column = self.book.named(
                weight.name, at_start, group=CLOCK, inherit=False, filled=self.round == 0
            )
            for measure, totals in found.items():
                totals[at] = self.book.named(
                    f"{WORDS[measure]} from {self.history.names[slot]}",
                    totals[at] + op("dot", column, self.cells[measure][LATER, first, slot]),
                    inherit=False,
                    stem=f"{measure} from {self.history.names[slot]} {who}",
                    home=self.axis,
                )
        return found

    def _waits(self, track: str) -> Integers:
        """After each round, the cycles until the next on a track, or -1 if nobody has one."""
        rounds, tracks = self.following.schedule[track], self.following.tracks
        leading = [cycles for name, cycles in self.due.items() if track in tracks[name].leads]
        nexts = [rounds.first() if track == next(iter(self.due)) else None]
        for cycle in self.cycles[1:].tolist():
            nexts.append(rounds.after(cycle) if any(cycle in own for own in leading) else None)
        pairs = zip(self.cycles, nexts, strict=True)
        return np.array([-1 if then is None else then - now for now, then in pairs])[self.round]

    def _columns(self, measure: str) -> dict[tuple[str, str, int], Column]:
        later = {
            (LATER, track, slot): column
            for track in self.due
            for slot, column in self._later(measure, track).items()
        }
        due = {
            (DUE, track, slot): self._due(measure, track, slot)
            for track in self.due
            for slot in self.slots.followed
        }
        return later | due

    def _later(self, measure: str, track: str) -> dict[int, Column]:
        waits, followed, names = self.waits[track], self.slots.followed, self.history.names
        has_next = waits >= 0
        then = np.searchsorted(self.cycles[1:], self.cycle + waits) + 1
        rows = np.where(has_next, self.point * len(self.cycles) + then, -1)
        spans = np.unique(waits[has_next])
        chances = [self.history.between(followed, span) for span in spans.tolist()]
        which, cycles = np.searchsorted(spans, waits), np.where(has_next, self.cycle, -1)
        group = f"{WORDS[measure]} later, on {track}"
        columns = {
            slot: Column(
                f"{WORDS[measure]} later, in {names[slot]}", group, Number(0), filled=has_next
            )
            for slot in followed
        }
        for pair in dict.fromkeys(pair for own in chances for pair in own):
            share = Picked(self.axis, [own.get(pair, Number(0)) for own in chances], which, cycles)
            columns[pair[0]].links.append(Link(share, (DUE, track, pair[1]), rows))
        return columns

    def _due(self, measure: str, track: str, slot: int) -> Column:
        slots, own = self.slots, self.rounds[track]
        column = Column(
            f"{WORDS[measure]} if due, in {self.history.names[slot]}",
            f"{WORDS[measure]} if due on {track}",
            Number(0),
            filled=np.isin(self.cycle, [*self.due[track]]) & (self.round > 0),
        )
        if slots.states[slot] not in slots.true_states:  # they miss it, and keep their track
            column.links.append(Link(Number(1), (LATER, track, slot)))
            return column
        at = slots.true_states.index(slots.states[slot])
        amount = own.at(own.amounts[measure][at], self.axis, self.cycle, self.point)
        column.own = self._by_cycle(self.history.discount(measure)) * amount
        for (move, onto), chance in own.exits[at].items():
            share = own.at(chance, self.axis, self.cycle, self.point)
            target = slot if move is None else slots.states.index(move)
            if move is not None:
                column.own += share * self._by_cycle(self.history.gain(measure, slot, target))
            if onto in self.due and target in slots.followed:
                column.links.append(Link(share, (LATER, onto, target)))
        return column

    def _by_cycle(self, term: Term) -> Term:
        return picked(self.axis, term, self.cycle)
