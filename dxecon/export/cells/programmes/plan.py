"""What is settled for all programmes before any is laid out: the rows that their sheets need."""

import math
from collections.abc import Iterable

from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.screening.following import LATENT, TILT, TRACE, Following
from dxecon.export.cells import sheets
from dxecon.export.cells.programmes.points import points_at, points_needed
from dxecon.export.cells.translation import Translator
from dxecon.graph.expressions.nodes import Expression

MOST_SHEETS = 500
# Spare points let a reader raise a persistence: that of one test to this, or of several a little.
HIGHEST, SPARE = 0.8, 1.25
SPARE_WITHIN = 3  # they are left out if the cells would then be over a third of their limit


def timing_of(following: Following) -> dict[str, Expression]:
    """The values that say when its rounds are."""
    others = {TRACE, LATENT, TILT, *following.tracks}
    return {name: node for name, node in following.values.nodes.items() if name not in others}


def has_secret_schedule(translate: Translator, following: Following) -> bool:
    return any(translate(node).secret for node in timing_of(following).values())


def reads_clocks(node: Expression) -> bool:
    return not node.axes.isdisjoint(CLOCKS)


class Plan:
    """Programmes are all live or all pasted, as one that is pasted would stop most changes."""

    def __init__(self, translate: Translator, every: Iterable[Following]) -> None:
        in_loops = self._in_loops = translate.book.in_loops
        self.cycles: dict[Expression, set[int]] = {}  # of each round, in any schedule
        self.secret: set[Expression] = set()  # rounds whose cycles reveal a confidential schedule
        self._needed: dict[Expression, int] = {}
        self._a_point: dict[Expression, int] = {}  # about how many cells each point takes
        widths: dict[Expression, tuple[Expression, int]] = {}
        screened = [following for following in every if following.tracks]
        if translate.book.redact:
            screened = [each for each in screened if not has_secret_schedule(translate, each)]
        for following in screened:
            nodes, due, slots = following.values.nodes, following.due_cycles, following.slots
            if has_secret_schedule(translate, following):
                self.secret.update(nodes[name] for name in following.tracks)
            if (latent := nodes[LATENT]) not in self._needed:
                self._needed[latent] = 1 if in_loops else points_needed(translate, latent)
            cells = 4 * len(slots.followed) * sum(map(len, due.values()))
            self._a_point[latent] = self._a_point.get(latent, 0) + cells
            for name, track in following.tracks.items():
                self.cycles.setdefault(nodes[name], set()).update(due.get(name, ()))
                widths[nodes[name]] = latent, 3 * len(track.flow.places) * len(slots.true_states)
        for node, (latent, width) in widths.items():
            self._a_point[latent] += width * (len(self.cycles[node]) if reads_clocks(node) else 1)
        self._has_spare = True
        self._has_spare = self._cells() * SPARE_WITHIN <= sheets.MOST_CELLS
        columns = sum(width for node, (_, width) in widths.items() if not reads_clocks(node))
        self.is_too_large = not in_loops and (
            self._cells() > sheets.MOST_CELLS
            or columns > sheets.MOST_COLUMNS
            or len(screened) > MOST_SHEETS
        )

    def points(self, latent: Expression) -> int | None:
        """How many rows to lay out for the points of z, unless a script makes its own."""
        return None if self._in_loops else self._rows(latent)

    def _rows(self, latent: Expression) -> int:
        needed = self._needed[latent]
        if not (self._has_spare and latent.args):
            return needed
        return max(points_at(HIGHEST), math.ceil(SPARE * needed))

    def _cells(self) -> int:
        return sum(cells * self._rows(latent) for latent, cells in self._a_point.items())
