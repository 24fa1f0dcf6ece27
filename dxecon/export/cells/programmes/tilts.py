"""How much likelier than usual some results are at each point of z, as formulas.

They are those of `decision.screening.persistence`, for one true state at a time.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from dxecon.decision.pathways.flow import Branch
from dxecon.decision.people import ByState
from dxecon.decision.screening.persistence import Interval, Tilt
from dxecon.decision.testing.operating_points import BANDS
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import pick
from dxecon.export.cells.book import EXPORT_AGAIN
from dxecon.export.cells.programmes.points import Points
from dxecon.export.cells.terms import (
    Axis,
    Number,
    Term,
    add_up,
    in_state,
    least,
    op,
    operate,
    picked,
)
from dxecon.export.cells.translation import ROW, OnSheet
from dxecon.graph.checked import Named
from dxecon.graph.expressions.calculations import LookUp
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import Apply, Expression, Labelled
from dxecon.graph.result_order import named_order
from dxecon.spec.sections.by import TRUE_STATE

AT_Z, USUAL = "Chances of results at this z", "Chances over all z"


@dataclass
class Tilts:
    """With an `axis`, whose rows are each point at each of some ages, they may read its clocks."""

    points: Points
    axis: Axis | None = None
    _named: dict[tuple[Expression, int], Term] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.translate, self.column = self.points.translate, self.points.column
        self.joint = self.translate.structure.joint
        self.states = self.joint.people.states

    def weights(self, node: Expression) -> list[Term]:
        """Of each point, among those who enter a programme with this tilt, in each true state."""
        return [
            self.column(f"Weight after earlier results, in {state}", self.points.weight * tilt)
            for at, state in enumerate(self.states)
            for tilt in [self.tilt(node, at)]
        ]

    def value(self, node: Expression, at: int) -> Term:
        """A node in one true state. A cell has but one axis, and that may be the rounds'."""
        if ROW not in node.axes:
            return in_state(self.translate(node), at)
        match kind := node.kind:
            case ByState():
                return self.translate(node.args[at])
            case Named() | OnSheet() | LookUp():
                return self.translate(node)
            case Apply():
                return operate(kind.operation, *(self.value(arg, at) for arg in node.args))
            case Labelled() | Branch():
                if (node, at) not in self._named:
                    name, formula = (
                        f"{kind.label}, in {self.states[at]}",
                        self.value(node.args[0], at),
                    )
                    self._named[node, at] = self.column(name, formula, USUAL)
                return self._named[node, at]
        return self.value(kind.formula(self.translate.means, *node.args), at)

    def together(self, *terms: Term) -> list[Term]:
        """On one axis."""
        if not (axis := self.axis) or not any(term.axis is axis for term in terms):
            return list(terms)
        points = self.points.axis
        rows = np.arange(axis.size) % points.size
        return [picked(axis, term, rows) if term.axis is points else term for term in terms]

    def tilt(self, node: Expression, at: int) -> Term:
        if not isinstance(node.kind, Tilt):  # no result says anything of z
            return Number(1)
        seen: dict[str, list[Expression]] = {}
        for name, interval in zip(node.kind.measurements, node.args[1:], strict=True):
            if name in self.points.z:
                seen.setdefault(name, []).append(interval)
        each = [self._overlap(name, intervals, at) for name, intervals in seen.items()]
        if not each[1:]:
            return each[0] if each else Number(1)
        both = math.prod(self.together(*each), start=Number(1))
        return self._times_usual([i for own in seen.values() for i in own], at, both)

    def _times_usual(self, intervals: list[Expression], at: int, formula: Term) -> Term:
        name = ", ".join(map(_in_words, intervals))
        return self.column(f"{name}, in {self.states[at]}: times the usual chance", formula, AT_Z)

    def _overlap(self, measurement: str, intervals: list[Expression], at: int) -> Term:
        lows, highs = zip(*(self._ends(interval, at) for interval in intervals), strict=True)
        low, high = op("max", *lows) if lows[1:] else lows[0], least(highs)
        name = f"{', '.join(map(_in_words, intervals))}, in {self.states[at]}"
        below = self._at_z(f"More positive than {name}", measurement, low, at)
        within = self._at_z(f"At least {name}", measurement, high, at)
        low, high, below, within = self.together(low, high, below, within)
        tilt = op("ifelse", op(">", high, low), (within - below) / (high - low), 0)
        return self._times_usual(intervals, at, tilt)

    def _at_z(self, name: str, measurement: str, usual: Term, at: int) -> Term:
        """F(usual | z). A spreadsheet has no normal quantile of 0 or 1."""
        if isinstance(usual, Number) and usual.value in (0, 1):
            return usual
        usual, z = self.together(usual, self.points.z[measurement])
        rho, inside = self.points.rho[measurement][at], op("min", op("max", usual, 0), 1)
        shifted = (op("normal_quantile", inside) + op("sqrt", rho) * z) / op("sqrt", 1 - rho)
        is_inside = op(">", usual, 0) * op("<", usual, 1)
        return self.column(name, op("ifelse", is_inside, op("normal_cdf", shifted), inside), AT_Z)

    def _ends(self, node: Expression, at: int) -> tuple[Term, Term]:
        """The usual chances of a more positive result, and of one at least as positive."""
        kind = node.kind
        assert isinstance(kind, Interval)
        values, test = kind.arguments(self.translate.means, *node.args), kind.test
        ranked = [test.results[place] for place in self.joint.order(values, test, {})]
        self._keep_order(values, test, ranked)
        chances, rank = self._chances(values, test, ranked, at), ranked.index(kind.result)
        high = add_up(chances[: rank + 1]) if ranked[rank + 1 :] else Number(1)
        return add_up(chances[:rank]), high

    def _chances(self, values: Arguments, test: Test, results: list[str], at: int) -> list[Term]:
        names = pick(test.chances, {TRUE_STATE: self.states[at]}).names
        return [self.translate(values.expression(names[result])) for result in results]

    def _keep_order(self, values: Arguments, test: Test, ranked: list[str]) -> None:
        """Where names do not rank results, their chances do, and a change may turn them round."""
        people = self.joint.people
        if test.results == BANDS or named_order(test.results) or not people.has_prevalence:
            return

        def mean_rank(group: tuple[str, ...]) -> Term:
            each = (self._chances(values, test, ranked, self.states.index(s)) for s in group)
            return add_up(rank * p for own in each for rank, p in enumerate(own)) / len(group)

        gap = (mean_rank(people.diseased) - mean_rank(people.healthy)) * op("is_checked")
        name = f"The mean rank of the results of {test.name} in the diseased, less the healthy's"
        self.translate.book.limit(name, gap, 0, f"Their order has turned round. {EXPORT_AGAIN}")


def _in_words(interval: Expression) -> str:
    assert isinstance(interval.kind, Interval)
    return f"{interval.kind.test.name} {interval.kind.result}"
