"""The points at which people's z are taken, as formulas of each test's persistence."""

import math

import numpy as np

from dxecon.decision.screening.persistence import FARTHEST, MAX_NODES, Persistence, step_of_z
from dxecon.decision.testing.tests import Test
from dxecon.export.cells.book import EXPORT_AGAIN
from dxecon.export.cells.terms import POINTS, Axis, Number, Op, Term, add_up, in_state, op
from dxecon.export.cells.translation import Translator
from dxecon.graph.expressions.nodes import Expression

GRID = "Persistence"
UNKNOWN = 0.5  # stands for a redacted persistence, which the number of rows would reveal
_ABOUT = (
    "Each person has a standard normal z for each test, for life, by which their errors persist. "
    "A row is one value of it. Spare rows have no weight until a persistence is raised."
)


def points_at(rho: float) -> int:
    """For one test."""
    return 2 * int(FARTHEST / step_of_z(rho)) + 1 if rho else 1


def points_needed(translate: Translator, latent: Expression) -> int:
    """In the draw that needs the most."""
    most: dict[str, float] = {}
    for test, node in _tests(latent):
        is_hidden = translate.book.redact and translate(node).secret
        rho = UNKNOWN if is_hidden else float(translate.draws[node].max())
        most[test.kin] = max(most.get(test.kin, 0), rho)
    return math.prod(map(points_at, most.values()))


def _tests(latent: Expression) -> list[tuple[Test, Expression]]:
    """Each with its persistence."""
    assert isinstance(latent.kind, Persistence)
    return list(zip(latent.kind.tests, latent.args, strict=True))


class Points:
    """A row for each combination of the tests' points. A test that does not persist has one."""

    def __init__(self, translate: Translator, latent: Expression, size: int | None) -> None:
        """With no `size`, there are as many as a script finds that it needs."""
        self.translate, self.book = translate, translate.book
        self.name = ", ".join(["z", *translate.owners(latent)])
        self.axis = Axis(POINTS, self.name, size or 1, _ABOUT)
        self.rho: dict[str, list[Term]] = {}  # by measurement, in each true state
        kindred = self._read(latent)
        steps, counts = {}, {}
        for kin, measurements in kindred.items():
            each = dict.fromkeys(rho for name in measurements for rho in self.rho[name])
            most = self.column(f"Greatest persistence of {kin}", op("greatest", *each))
            step: Term = step_of_z(most)
            steps[kin] = self.column(f"Step in z of {kin}", step)
            count = op("ifelse", op(">", most, 0), op("round_down", FARTHEST / steps[kin]), 0)
            counts[kin] = self.column(f"Points of {kin} on each side of 0", count)
        needed = math.prod((2 * count + 1 for count in counts.values()), start=Number(1))
        needed = self.column(f"Points of {self.name}", needed)
        if counts:
            remedy = f"So high a persistence needs more. {EXPORT_AGAIN}"
            self.book.limit(
                f"The number of points of {self.name}", needed, size or MAX_NODES, remedy
            )
        numbers = Op("point", (needed,), np.arange(1.0, self.axis.size + 1), self.axis)
        left = (point := self.column("point", numbers)) - 1
        z = {}
        for kin, count in counts.items():  # a point's number has a digit for each test
            base = 2 * count + 1
            rest = self.column(f"Passes through the points of {kin}", op("round_down", left / base))
            digit, left = self.column(f"Place among those of {kin}", left - rest * base), rest
            from_zero = digit - op(">", digit, count) * base  # the typical person comes first
            z[kin] = self.column(f"z of {kin}", from_zero * steps[kin])
        self.z = {name: z[kin] for kin, measurements in kindred.items() for name in measurements}
        squares = add_up(each * each for each in z.values())
        is_used = op("<=", point, needed) * op("<=", squares, FARTHEST**2)
        density = self.column("Normal density", is_used * op("exp", squares * -0.5))
        whole = self.column(f"Sum of the densities of {self.name}", op("over_points", density))
        self.weight = self.column("Weight", density / whole)

    def column(self, name: str, formula: Term, group: str = GRID) -> Term:
        if not isinstance(formula, Op) or formula.name == "in_state":
            return formula
        return self.book.named(name, formula, group=group, inherit=False)

    def _read(self, latent: Expression) -> dict[str, list[str]]:
        """Note each measurement's persistence, and give those that share each z."""
        joint, kindred = self.translate.structure.joint, dict[str, list[str]]()
        for test, node in _tests(latent):
            rho = [in_state(self.translate(node), at) for at in range(self.translate.states.size)]
            if set(joint.block_of[test.name]) - set(joint.read_with[test.name]):
                remedy = "A test that is joined to another by `dependence` or `by` cannot persist."
                self.book.limit(f"The persistence of {test.name}", op("greatest", *rho), 0, remedy)
            elif first := self.rho.get(test.measurement):
                gaps = (op("abs", a - b) for a, b in zip(first, rho, strict=True))
                name = f"The gap in persistence between {test.name} and another cut-off"
                remedy = "Give each cut-off of one measurement the same persistence."
                self.book.limit(name, op("greatest", *gaps), 0, remedy)
            else:
                self.rho[test.measurement] = rho
                kindred.setdefault(test.kin, []).append(test.measurement)
        return kindred
