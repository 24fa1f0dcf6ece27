"""Where each step of continuous time ends, as formulas. The steps are `decision.markov.steps`'."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.markov.clocks import IN_STATE, TIME, Boundary
from dxecon.decision.markov.steps import DOUBLINGS, PAST, Steps
from dxecon.export.cells.terms import Number, Term, least, op
from dxecon.export.cells.translation import Translator
from dxecon.graph.expressions.nodes import DRAW


@dataclass
class Timeline:
    translate: Translator
    steps: Steps
    length: Term  # of a step that no boundary cuts short
    horizon: Term  # in years

    @cached_property
    def _boundaries(self) -> list[Boundary]:
        return [each for each in self.steps.reading.boundaries if each.line.clock == TIME]

    @cached_property
    def spare(self) -> int:
        """How many rows boundaries may add. Those that they do not need have no length."""
        count = self.steps.per_doubling and DOUBLINGS * self.steps.per_doubling + 1
        for boundary in self._boundaries:
            if not boundary.lookup:
                count += 1
                continue
            # As many keys as the horizon can span, wherever it starts.
            keys, slope = boundary.lookup.keys, self._line(boundary)[1].value
            span = abs(slope) * self.horizon.value
            most = (np.searchsorted(keys, keys + span, "right") - np.arange(len(keys))).max()
            count += int(len(keys) if DRAW in boundary.line.slope.axes else most)
        return count

    def end(self, start: Term) -> Term:
        """Of the step that starts then."""
        soon = start + PAST
        ends = [self.horizon, (op("round_down", soon / self.length) + 1) * self.length]
        if count := self.steps.per_doubling:
            floor = 2 ** (-DOUBLINGS - 0.5 / count)
            power = op("round_down", op("log", op("max", soon, floor)) * count / math.log(2)) + 1
            ends.append(op("ifelse", op("<", soon, 1), Number(2) ** (power / count), self.horizon))
        for boundary in self._boundaries:
            time = self._crossing(boundary, soon)
            ends.append(op("ifelse", op(">", time, soon), time, self.horizon))
        return least(ends)

    def cut(self, start: Term) -> Term | None:
        """Where a boundary cuts the stage of a tunnel that starts then, or else where that ends."""
        soon, end = start + PAST, start + self.length
        own = [each for each in self.steps.reading.boundaries if each.line.clock == IN_STATE]
        times = [self._crossing(boundary, soon) for boundary in own]
        return (
            least([end, *(op("ifelse", op(">", t, soon), t, end) for t in times)]) if own else None
        )

    def _line(self, boundary: Boundary) -> tuple[Term, Term]:
        return self.translate(boundary.line.intercept), self.translate(boundary.line.slope)

    def _crossing(self, boundary: Boundary, after: Term) -> Term:
        intercept, slope = self._line(boundary)
        key: Term = Number(0)
        if boundary.table:
            rows = self.translate(boundary.table).axis
            assert rows and rows.keys
            now, keys = intercept + slope * after, rows.keys
            above, below = op("next_key", keys, now), op("lookup", keys, keys, now - PAST)
            key = op("ifelse", op(">", slope, 0), above, below)
        return op("ifelse", op("==", slope, 0), 0, (key - intercept) / slope)
