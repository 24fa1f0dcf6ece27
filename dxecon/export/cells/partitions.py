"""A partition as columns: each curve's cumulative hazard and survival, and the gaps between."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np

from dxecon.decision.markov.continuous import FASTEST
from dxecon.decision.markov.crossings import NEGLIGIBLE
from dxecon.decision.markov.tallies import Counted
from dxecon.decision.pathways.sources import WORDS
from dxecon.export.cells.continuous import ContinuousSheet, mean_survival
from dxecon.export.cells.cycles import CycleSheet
from dxecon.export.cells.sheets import REWARDS, TRACE, Sheet
from dxecon.export.cells.terms import Number, Term, add_up, equals, least, op
from dxecon.formulas.tallies import ENTERING, YEARS_IN
from dxecon.graph.expressions.methods import Arguments
from dxecon.spec.sections.markov import LATER

HAZARDS, CURVES = "Cumulative hazard at the row's end", "Curves"
_CHOOSE = "The curves now cross. Say in dxecon which `gives_way`, and export again."


class _Partition(Sheet):
    """Lists are by curve, or by state. Each pair is for a row's start and its end."""

    def _lay_out(self, values: Arguments, length: Term) -> None:
        self.names = [state.name for state in self.chain.states]
        self.everyone = add_up(self.starts.values())
        written = [self._cumulative(name, values, length) for name in self.names[:-1]]
        before, after = (self._in_order(list(each)) for each in zip(*written, strict=True))
        self.hazards = [end - start for start, end in zip(before, after, strict=True)]
        living = self.starts.get(self.names[0], Number(0))
        self.curves = [
            [
                self._along(f"Curve of {name}, at the {when}", living * op("exp", -own), CURVES)
                for name, own in zip(self.names, cumulative, strict=False)
            ]
            for when, cumulative in (("start", before), ("end", after))
        ]
        self.opening = self._gaps(self.curves[0], self.everyone)
        gaps = self._gaps(self.curves[1], self.everyone)
        self.shares = {name: self._along(name, share, TRACE) for name, share in gaps.items()}
        if written[1:] and not (self.chain.gives_way or self.suffix):
            ends = [op("exp", -end) for _, end in written]
            excess = op("max", 0, *(a - b for a, b in pairwise(ends)))
            crossed = op("ifelse", op(">", excess, NEGLIGIBLE), 1, 0)
            rows = op("total", self._along("The curves cross", crossed, CURVES))
            count = self.book.named(
                f"Crossings of {self.name}", rows, inherit=False, home=self.axis
            )
            self.book.limit(f"The rows in which the curves of {self.name} cross", count, 0, _CHOOSE)

    def checks(self) -> tuple[Term, Term]:
        assert self.axis.horizon
        everyone = self._along("Everyone", add_up(self.shares.values()), TRACE)
        lowest = least(op("lowest", share) for share in self.shares.values())
        return lowest, op("total", everyone) / self.axis.horizon

    def _along(self, name: str, formula: Term, group: str) -> Term:
        """A column, even of what is the same in every row."""
        assert self.axis.keys
        each = formula if formula.axis else op("+", formula, op("*", 0, self.axis.keys))
        return self._column(name, each, group)

    def _cumulative(self, state: str, values: Arguments, length: Term) -> tuple[Term, Term]:
        (rate,) = (self.start.layout.rates[state] or {}).values()
        added = op("min", self.read(rate, values) * length, FASTEST)
        history = np.r_[0, np.broadcast_to(added.value, self.axis.size).cumsum()]
        end, start = self._running(f"Hazard of {state}", HAZARDS, Number(0), history, added.secret)
        self._fill(end, start + added)
        return start, end

    def _in_order(self, cumulative: list[Term]) -> list[Term]:
        """Where curves cross, one gives way."""
        if self.chain.gives_way == LATER:
            return list(accumulate(cumulative, lambda a, b: op("min", a, b)))
        return list(accumulate(cumulative[::-1], lambda a, b: op("max", a, b)))[::-1]

    def _gaps(self, curves: list[Term], whole: Term) -> dict[str, Term]:
        pairs = pairwise([Number(0), *curves, whole])
        return {name: above - below for name, (below, above) in zip(self.names, pairs, strict=True)}

    def _paid(self, events: list[Term], measure: str, values: Arguments) -> Term:
        """The tolls of these events of each curve."""
        tolls = (getattr(state.moves[0], measure, None) for state in self.chain.states)
        pairs = zip(events, tolls, strict=False)
        return add_up(each * self.read(toll, values) for each, toll in pairs if toll)


class PartitionInCycles(_Partition, CycleSheet):
    def _follow(self) -> None:
        self._lay_out(self.values[self.slots[0]], self.years)
        self.trace = {slot: self.shares[slot.name] for slot in self.slots}
        self.before = {slot: self.opening[slot.name] for slot in self.slots}

    def _tolls(self, measure: str) -> Term:
        falls = [start - end for start, end in zip(*self.curves, strict=True)]
        return self._paid(falls, measure, self.values[self.slots[0]])

    def _in_each_row(self, what: Counted) -> Term:
        if what.function == ENTERING:
            return self.shares[what.what] - self.opening[what.what]
        return super()._in_each_row(what)


class PartitionInSteps(_Partition, ContinuousSheet):
    def _follow(self) -> None:
        self.moves = {}
        self._lay_out(self.values, self.length)
        self.hazards = [
            self._column(f"Hazard of {name} in the step", hazard, CURVES)
            for name, hazard in zip(self.names, self.hazards, strict=False)
        ]

    def _check_width(self, rows: int, *, is_even: bool) -> None:
        self._check_size(rows, 20 * len(self.states))

    def _heights(self, measure: str, force: Term) -> list[Term]:
        """The mean of each curve over the step, discounted to the step's start."""
        how = "" if equals(force, 0) else f", discounted as {WORDS[measure]}"
        return [
            self._along(
                f"Mean of the curve of {name}{how}",
                start * mean_survival(hazard + force * self.length),
                CURVES,
            )
            for name, start, hazard in zip(self.names, self.curves[0], self.hazards, strict=False)
        ]

    def _means(self, heights: list[Term], force: Term) -> Mapping[str, Term]:
        return self._gaps(heights, self.everyone * mean_survival(force * self.length))

    def _rewards(self, measure: str) -> Term:
        factor, force = self._discount(measure)
        heights = self._heights(measure, force)
        means, parts = self._means(heights, force), []
        for state in self.chain.states:
            name = {"cost": state.cost, "qalys": state.utility}.get(measure)
            amount = self.read(name, self.values) if name else Number(state.alive)
            if not equals(amount, 0):
                title = f"{WORDS[measure]} in {state.name}"
                parts.append(self._along(title, means[state.name] * self.length * amount, REWARDS))
        events = [height * hazard for height, hazard in zip(heights, self.hazards, strict=True)]
        whole = add_up(parts) + self._paid(events, measure, self.values)
        return self._in_the_step(measure, factor * whole)

    def _in_each_row(self, what: Counted) -> Term:
        if what.function == YEARS_IN:
            heights = self._heights("life_years", Number(0))
            return self._means(heights, Number(0))[what.what] * self.length
        return self.shares[what.what] - self.opening[what.what]
