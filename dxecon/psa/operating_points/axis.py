"""The operating points that a test can be moved to, and those that lie outside the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon.decision.pathways.versions import readings
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.display import number
from dxecon.graph.evidence import Accuracy
from dxecon.graph.measured import shown_steps
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.special import expit, logit

FARTHEST = 11.5  # logits: an fpf of 1 in 100,000 from either end
STEP = 0.25
MOST_CUTOFFS = 50
WIDEST_EVEN = 25  # cut-offs whose ends are further apart than this ratio rise by ratios
_ROUND = np.array([1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8])
NAMES = {"fpf": "false positive fraction", "cutoff": "cut-off"}

Scale = tuple[Callable[..., Array], Callable[..., Array]]


def scale_of(kind: str, lowest: float) -> Scale:
    """To the scale on which accuracy is smooth, and back."""
    if kind == "fpf":
        return logit, expit
    return (np.log, np.exp) if lowest > 0 else (np.positive, np.positive)


@dataclass(frozen=True)
class Axis:
    """The points that a test is moved through. A position is a point on the axis's `scale`."""

    test: Test
    kind: str  # fpf or cutoff
    scale: Scale
    positions: Array

    def point(self, position: float) -> float:
        return float(f"{self.scale[1](position):.14g}")

    def allowed(self, position: float) -> float:
        """The nearest step of a cohort's marker. Any other curve can work anywhere."""
        if not (self.test.curve and self.test.curve.steps):
            return position
        steps = self.scale[0](np.array(self.test.curve.steps))
        return float(steps[np.abs(steps - position).argmin()])


def axis_of(test: Test) -> Axis:
    assert test.curve
    kind, (low, high) = test.curve.point, test.curve.observed or (0, 1)
    scale = scale_of(kind, low)
    if test.is_counted:
        return Axis(test, kind, scale, scale[0](np.array(shown_steps(test.curve.steps))))
    if kind == "cutoff":
        return Axis(test, kind, scale, scale[0](round_cutoffs(low, high)))
    low, high = np.clip(logit([low, high]), -FARTHEST, FARTHEST)
    count = max(25, int(np.ceil((high - low) / STEP)) + 1) if high > low else 1
    return Axis(test, kind, scale, np.linspace(low, high, count))


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10 and so on, in any decade, that is as large."""
    power = math.floor(math.log10(least))
    steps = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    return next(step for step in steps if step >= least * (1 - 1e-9))


def round_cutoffs(low: float, high: float) -> Array:
    """The two ends, and between them the cut-offs that a guideline could name."""
    if low == high:
        return np.array([low], float)
    if low > 0 and high / low > WIDEST_EVEN:
        powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        inner = np.outer(10**powers, _ROUND).ravel()
        return np.r_[low, inner[(inner > 1.05 * low) & (inner < high / 1.05)], high]
    step = round_step((high - low) / MOST_CUTOFFS)
    inner = step * np.arange(np.ceil(low / step + 0.3), np.floor(high / step - 0.3) + 1)
    return np.r_[low, inner, high]


def leader(structure: Structure, name: str) -> Test:
    """The test whose operating point this one has: itself, unless it is a repeat."""
    test = structure.tests[name]
    return leader(structure, test.follows) if test.follows else test


def curve_tests(structure: Structure) -> dict[Test, list[str]]:
    """Each test that can move along a curve, with the strategies that do it or its repeat."""
    found: dict[Test, dict[str, None]] = {}
    for strategy in structure.strategies:
        for name in structure.tests_of(strategy):
            if (test := leader(structure, name)).movable:
                found.setdefault(test, {})[strategy] = None
    return {test: list(strategies) for test, strategies in found.items()}


def is_extrapolated(point: float, observed: tuple[float, float] | None) -> bool:
    slack = 1e-9 * abs(point)
    return observed is not None and not observed[0] - slack <= point <= observed[1] + slack


def extrapolations(structure: Structure, scope: Scope) -> list[str]:
    """A note for each point outside the studies' range at which some strategy reads a test."""
    if not any(test.curve for test in structure.tests.values()):
        return []
    read = dict.fromkeys(
        (leader(structure, test.name), inner) for _, test, inner in readings(structure, scope)
    )
    notes: dict[str, None] = {}
    for test, inner in read:
        if not (test.curve and test.curve.observed):
            continue
        names = [f"{test.name}.cutoffs.{end}" for end in ("low", "high")]
        if test.movable:
            node = inner.graph.values[f"{test.name}.sensitivity"].definition
            on_curve = isinstance(node, Accuracy) and node.on_curve
            names = [f"{test.name}.{test.curve.point}"] if on_curve else []
        for point in (float(inner[name].mean()) for name in names):
            if is_extrapolated(point, test.curve.observed):
                low, high = map(number, test.curve.observed)
                notes[
                    f"{test.label} at {test.curve.point} {number(point)} is extrapolated: the "
                    f"{'cut-offs that part the cohort' if test.is_counted else 'studies'} run "
                    f"from {low} to {high}."
                ] = None
    return list(notes)
