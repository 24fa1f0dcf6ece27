"""A test's persistence from a paired study of the test and its repeat."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dxecon.decision.people import People
from dxecon.decision.testing.copula import FAR, bivariate_cdf
from dxecon.errors import listed
from dxecon.formulas.formula import parse_formula
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Computed, fixed
from dxecon.graph.evidence import Evidence, Patterns
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, NoFormulaError
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.named_values import Range, Value
from dxecon.graph.streams import Array
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE, By
from dxecon.spec.sections.tests import PairedPersistence
from dxecon.special import ndtri

MOST_PERSISTENCE = 0.99
HALVINGS = 45  # of the range from -1 to 1, which leaves under 1e-13
_BINARY = ("positive", "negative")
_LASTING = Range(0, 1, "It is the share of the study's correlation that lasts between rounds.")


def tetrachoric(table: Array) -> Array:
    """The r at which Phi2(Phi^-1(a), Phi^-1(b); r) is the chance that two tests are both positive.

    `table` is (first result, second result, row), positive first, and a and b are its margins.
    Phi2 rises with r, so bisection finds it. An empty cell gives -1 or 1, and a result that never
    varies gives 0.
    """
    table = table / table.sum(axis=(0, 1))
    margins = np.minimum([table[0].sum(axis=0), table[:, 0].sum(axis=0)], 1)
    first, second = np.clip(ndtri(margins), -FAR, FAR)
    correlation = np.zeros(table.shape[-1])
    for step in 0.5 ** np.arange(1, HALVINGS + 1):
        correlation += step * np.sign(table[0, 0] - bivariate_cdf(first, second, correlation))
    agree, differ = table[0, 0] * table[1, 1], table[0, 1] * table[1, 0]
    return np.where(agree * differ > 0, correlation, np.sign(agree - differ))


@dataclass(frozen=True)
class Tetrachoric(Method):
    """Of two binary tests in one state. It is both the value's definition and its node."""

    names: tuple[str, ...]  # of the chance of each pattern
    shape: tuple[int, ...]  # of the table of those
    pair: tuple[int, ...]  # the two tests' axes

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.names)

    def expression(self, scope: Values) -> Expression:
        return self.reading(scope)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        cells = np.stack(np.broadcast_arrays(*(rows[arg] for arg in args)))
        table = np.moveaxis(cells.reshape(*self.shape, -1), self.pair, (0, 1))
        return tetrachoric(table.reshape(2, 2, math.prod(self.shape) // 4, -1).sum(axis=2))

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        raise NoFormulaError("a tetrachoric correlation is found numerically")


def persistence_from(
    name: str,
    spec: PairedPersistence,
    evidence: Mapping[str, Evidence],
    people: People,
    values: Declarations,
    place: Place,
) -> By[Value]:
    """Declare the study's correlations under `name`, and give the persistence in each state.

    No correlation under 0 can hold between every two of any number of rounds, and one near 1 needs
    ever more points of quadrature. So a draw beyond a limit is put at that limit. Leaving it out
    would change the accuracy, which comes from the same row.
    """
    source = (place / "evidence").choose(spec.evidence, evidence, "evidence")
    patterns = evidence[source].patterns
    if patterns is None:
        raise (place / "evidence").error(
            f"{source} does not say how a test and its repeat go together in one person. That "
            "takes paired results, under `patterns`."
        )
    shape, pair = tuple(map(len, patterns.results.values())), _pair(spec, patterns, place)
    given = Value(fixed(1), place, "1") if spec.lasting is None else spec.lasting
    lasting = values.value(f"{name}.lasting", given, place / "lasting", _LASTING)
    tests = listed([list(patterns.results)[axis] for axis in pair])
    held = {}
    for group in dict.fromkeys(people.groups.values()):
        cells = tuple(f"{source}.{cell}" for cell in patterns.cells[group])
        meaning = f"tetrachoric correlation of {tests} in {source}"
        found = Value(Tetrachoric(cells, shape, pair), place, meaning)
        own = values.add(f"{name}.tetrachoric.{group}", found)
        text = f"min(max({lasting} * {own}, 0), {MOST_PERSISTENCE})"
        held[group] = Value(Computed(parse_formula(text)), place, text)
    return By(TRUE_STATE, {state: held[group] for state, group in people.groups.items()})


def _pair(spec: PairedPersistence, patterns: Patterns, place: Place) -> tuple[int, ...]:
    """The axes of the test and its repeat in the evidence's table."""
    known = list(patterns.results)
    where = place / "tests" if spec.given("tests") else place
    what = f"test of the evidence {spec.evidence}"
    chosen = [where.choose(test, known, what) for test in spec.tests] or known
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise where.error(
            f"{spec.evidence} has {listed(known)}. Name the two that are the test and its repeat, "
            f"as in `tests: [{known[0]}, {known[1]}]`."
        )
    for test in chosen:
        if patterns.results[test] != _BINARY:
            raise where.error(
                f"a tetrachoric correlation is of results that are positive or negative, and "
                f"{test} has {listed(patterns.results[test])}. Recode it so in the study's file."
            )
    return tuple(map(known.index, chosen))
