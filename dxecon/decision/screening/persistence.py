"""Errors that persist: each person has one standard normal z for each test, for life.

A test shares it with its repeats, and with other points of its curve.

Rank a test's results from the most positive, and let u be the usual chance of one at least so
positive. Given z and the persistence rho, that chance is

    F(u | z) = Phi((Phi^-1(u) + sqrt(rho) z) / sqrt(1 - rho)).

A result is the interval between two such u, and the results of one measurement are the overlap of
theirs. Its chance given z is its usual chance times (F(high | z) - F(low | z)) / (high - low).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dxecon.decision.people import STATE, by_state, in_states
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.testing.tests import FAILED, Test
from dxecon.errors import listed
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.special import ndtr, ndtri

FARTHEST = 6.0  # SDs; two people in a billion lie beyond
MAX_NODES = 20_000


@dataclass(frozen=True)
class Latent:
    """The points at which people's z are taken. Each row spaces them as its persistence needs."""

    rho: dict[str, Array]  # by measurement, if its errors persist: (state, row)
    kin: dict[str, str]  # the same: the test whose z it shares
    steps: dict[str, Array]  # by that test: (row,)

    @cached_property
    def _places(self) -> Array:
        """In steps from 0, of each point that any row may need: (test, point)."""
        finest = np.array([own.min() for own in self.steps.values()])
        axes = np.meshgrid(*(np.arange(-count, count + 1) for count in _on_each_side(finest)))
        places = np.array([each.ravel() for each in axes]) if axes else np.zeros((0, 1))
        return places[:, ((places * finest[:, None]) ** 2).sum(axis=0) <= FARTHEST**2]

    @property
    def count(self) -> int:
        return self._places.shape[1]

    @cached_property
    def z(self) -> dict[str, Array]:
        """By the test whose z it is: (point, 1, row)."""
        each = zip(self.steps.items(), self._places, strict=True)
        return {name: places[:, None, None] * step for (name, step), places in each}

    @cached_property
    def weights(self) -> Array:
        """(point, 1, row). A row with long steps gives none to its outer points."""
        squares = sum((own**2 for own in self.z.values()), np.zeros((1, 1, 1)))
        density = np.exp(-squares / 2, where=squares <= FARTHEST**2, out=np.zeros(squares.shape))
        return density / density.sum(axis=0)


@dataclass(frozen=True)
class Persistence(Kind):
    """Its arguments are the persistence of each of these tests, and its value a `Latent`."""

    joint: Joint
    tests: tuple[Test, ...]

    def compute(self, rows: Rows, *args: Expression) -> Latent:
        rho: dict[str, Array] = {}
        for test, given in zip(self.tests, (rows[arg] for arg in args), strict=True):
            if not np.allclose(rho.setdefault(test.measurement, given), given, rtol=1e-12, atol=0):
                raise (test.place / "persistence").error(
                    f"{listed(self.joint.read_with[test.name])} are cut-offs of one measurement, "
                    "so their errors persist alike. Give each the same `persistence`."
                )
            if given.any():
                self._check_stands_alone(test)
        rho = {name: given for name, given in rho.items() if given.any()}
        kin = {test.measurement: test.kin for test in self.tests}
        most: dict[str, Array] = {}
        for name, given in rho.items():
            most[kin[name]] = np.maximum(most.get(kin[name], 0), np.atleast_2d(given).max(STATE))
        steps = {name: step_of_z(highest) for name, highest in most.items()}
        sizes = [(2 * int(_on_each_side(s.min())) + 1, f"points for {n}") for n, s in steps.items()]
        for test in self.tests[:1]:
            (test.place / "persistence").limit(MAX_NODES, *sizes)
        return Latent(rho, kin, steps)

    def _check_stands_alone(self, test: Test) -> None:
        joint = self.joint
        if others := [n for n in joint.block_of[test.name] if n not in joint.read_with[test.name]]:
            if joint.is_observed(test.name):
                raise (test.place / "persistence").error(
                    f"{test.name} was measured in the same people as {listed(others)}, and their "
                    "dependence cannot be combined with a persistence above 0. Give 0, or make one "
                    "test of the markers, under the evidence's `scores`."
                )
            raise (test.place / "persistence").error(
                f"{test.name} is joined to {listed(others)} by `dependence` or `by`, which cannot "
                "be combined with a persistence above 0. Give 0, or describe the tests of a round "
                "as one test with ordered `results`."
            )


def step_of_z(rho: Any) -> Any:
    """For the trapezoid rule, whose error falls as exp(-2 pi^2 (width / step)^2).

    The width is that of the normal density times a run of about four results. `rho` is a number,
    an array or an export's cell.
    """
    return 0.9 / (1 + 4 * rho / (1 - rho)) ** 0.5


def _on_each_side(step: Array) -> Array:
    return np.floor(FARTHEST / step)


def persistence_of(joint: Joint, tests: Iterable[str], scope: Scope) -> Expression:
    """The node of the `Persistence` of those of these tests that give one."""
    given = tuple(test for name in tests if (test := joint.tests[name]).persistence)
    each = (in_states(scope, test.persistence or "", joint.people.states) for test in given)
    return Persistence(joint, given).of(*each)


@dataclass(frozen=True)
class Interval(Method):
    """The usual chances of a more positive result, and of one as positive: (2, state, row)."""

    joint: Joint
    test: Test
    result: str
    names: tuple[str, ...] = field(compare=False)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        values, joint, test = self.arguments(rows, *args), self.joint, self.test
        order = joint.order(values, test, {})
        rank = order.index(test.results.index(self.result))
        chances = by_state([joint.margin(values, test, {}, s) for s in joint.people.states])[order]
        return np.stack([chances[:rank].sum(axis=0), chances[: rank + 1].sum(axis=0)]).clip(0, 1)


@dataclass(frozen=True)
class Tilt(Kind):
    """How much likelier than usual some results are at each point of z: (point, state, row).

    Its arguments are a `Persistence`, and the interval of each result.
    """

    measurements: tuple[str, ...]  # of those results

    def compute(self, rows: Rows, *args: Expression) -> Array:
        latent, tilt = rows[args[0]], np.ones((1, 1, 1))
        for name in dict.fromkeys(name for name in self.measurements if name in latent.rho):
            own = (rows[a] for m, a in zip(self.measurements, args[1:], strict=True) if m == name)
            lows, highs = np.stack(np.broadcast_arrays(*own), axis=1)
            low, high, rho = lows.max(axis=0), highs.min(axis=0), latent.rho[name]
            below, within = (_given(latent.z[latent.kin[name]], u, rho) for u in (low, high))
            tilt = tilt * (within - below) / np.where(high > low, high - low, np.inf)
        return tilt


def _given(z: Array, u: Array, rho: Array) -> Array:
    """F(u | z): (point, state, row)."""
    if ((u == 0) | (u == 1)).all():  # as at one end of any result of a test that has two
        return u
    return ndtr((ndtri(u) + np.sqrt(rho) * z) / np.sqrt(1 - rho))


def tilt_of(joint: Joint, latent: Expression, seen: Sequence[tuple[str, str, Scope]]) -> Expression:
    """The node of the `Tilt` of some tests' results, each with the scope in which it was done."""
    read = [(joint.tests[name], result, scope) for name, result, scope in seen if result != FAILED]
    read = [each for each in read if each[0].persistence]
    intervals = (Interval(joint, test, r, tuple(test.names)).reading(s) for test, r, s in read)
    return Tilt(tuple(test.measurement for test, _, _ in read)).of(latent, *intervals)
