"""Where a test works on its evidence's curve: at an fpf, at a cut-off, or at two cut-offs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from dxecon.formulas.formula import parse_formula
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Computed, alias, total
from dxecon.graph.evidence import Assay, Curve
from dxecon.graph.measured import WEIGHTS, CountedAccuracy
from dxecon.graph.named_values import PROBABILITY, Range, Value
from dxecon.spec.places import Place
from dxecon.spec.sections.tests import SIDES, Cutoffs, Row, TestSpec
from dxecon.spec.sections.values import ValueSpec

BANDS = ("below", "between", "above")
_FPF = Range(0, 1, "The false positive fraction is 1 - specificity, as a proportion.")
_SCORE = Range(0, 1, "A score is a probability of disease, so write a cut-off of 30% as 0.3.")
_IN_ORDER = Range(
    0, 1, "Swap them, or keep them apart.", "the cut-off `low` must not be above `high`, but it is"
)


def with_numbers_for_words(spec: TestSpec, curve: Curve) -> TestSpec:
    """A cut-off may be one of a marker's ordered words, and a marker of two values needs none."""

    def number(raw: object) -> object:
        return curve.words.get(raw.strip().casefold(), raw) if isinstance(raw, str) else raw

    if spec.cutoffs is not None:
        ends = {end: number(getattr(spec.cutoffs, end)) for end in spec.cutoffs.names()}
        return spec.model_copy(update={"cutoffs": spec.cutoffs.model_copy(update=ends)})
    if spec.given("cutoff"):
        return spec.model_copy(update={"cutoff": number(spec.cutoff)})
    if len(curve.steps) == 1 and not spec.point and not spec.given("repeat_of"):
        return spec.model_copy(update={"cutoff": curve.steps[0]})
    return spec


def check_point(spec: TestSpec, source: Assay | None, place: Place) -> str:
    """The key by which the test gives its point, if any, once it is known to suit the evidence."""
    curve = source.curve if source else None
    if key := spec.point:
        if curve is None:
            why = source.why_no_curve if source else "Only a test from `evidence` has one."
            raise (place / key).error(f"`{key}` needs a summary curve. {why}")
        if not key.startswith(curve.point):
            other = {
                "fpf": "It does not say which cut-off gives which point: that takes studies with "
                "their cut-offs, and `model: cutoffs`.",
                "cutoff": "Give a cut-off in the marker's own units.",
            }
            raise (place / key).error(
                f"this evidence's curve takes `{curve.point}`, not `{key}`. {other[curve.point]}"
            )
        return key
    if source and curve and source.sensitivity is None and not spec.given("repeat_of"):
        raise place.error(
            "this evidence has an accuracy for every cut-off, so the test needs `cutoff:` or "
            "`cutoffs:`. A strategy's `with` can then change it."
        )
    return ""


@dataclass(frozen=True)
class Points:
    """Declares the values that put one test on its curve."""

    test: str
    evidence: str
    assay: str
    curve: Curve
    values: Declarations
    place: Place

    def accuracy_at(self, point: str) -> dict[str, Value]:
        """Sensitivity and specificity at the value named `point`."""
        where = self.place / self.curve.point
        if self.curve.steps:
            inputs = Computed(parse_formula(f"{self.evidence}.{WEIGHTS} + {point}"))
            counted = partial(
                CountedAccuracy, inputs, self.values.joint_inputs[self.evidence], True, self.assay
            )
            positive = int(self.curve.positive == "above")
            nodes = counted(group=0, band=positive), counted(group=1, band=1 - positive)
            return {side: Value(node, where) for side, node in zip(SIDES, nodes, strict=True)}
        return {
            side: self.values.accuracy(self.evidence, getattr(self.curve, side), where, point)
            for side in SIDES
        }

    def one(self, point: ValueSpec | None, follows: str, summary: str | None) -> dict[str, Value]:
        """Declare `NAME.fpf` or `NAME.cutoff`, and return the accuracy there if one is given.

        Giving it a value, here or later, moves the test along its curve.
        """
        key = self.curve.point
        name, place, limits = f"{self.test}.{key}", self.place / key, self._limits
        on_curve = self.accuracy_at(name)
        self.values.implied[name] = {f"{self.test}.{side}": on_curve[side] for side in SIDES}
        if point is not None:
            self.values.value(name, point, place, limits)
            return on_curve
        if follows:
            self.values.derive(name, alias(f"{follows}.{key}"), place, limits)
        elif key == "fpf":
            fpf = total([f"{self.evidence}.{summary}"], taken_from=1)
            self.values.derive(name, fpf, place, limits)
        return {}

    def bands(self, cutoffs: Cutoffs, groups: Mapping[str, str]) -> dict[str, Row]:
        """The `results` of one measurement read at two cut-offs, for each state by its group."""
        place, name = self.place / "cutoffs", f"{self.test}.cutoffs"
        positive: dict[str, dict[str, str]] = {"diseased": {}, "healthy": {}}
        for end in cutoffs.written():
            point = self.values.value(
                f"{name}.{end}", getattr(cutoffs, end), place / end, self._limits
            )
            se, sp = (
                self.values.add(f"{self.test}.{end}.{side}", accuracy, PROBABILITY)
                for side, accuracy in self.accuracy_at(point).items()
            )
            positive["diseased"][end], positive["healthy"][end] = se, f"(1 - {sp})"
        rows: dict[str, Row] = {}
        for state, group in groups.items():
            above = positive[group]
            if self.curve.positive == "below":
                above = {end: f"(1 - {chance})" for end, chance in above.items()}
            shares = f"1 - {above['low']}", f"{above['low']} - {above['high']}", above["high"]
            rows[state] = {
                band: Value(Computed(parse_formula(share)), place)
                for band, share in zip(BANDS, shares, strict=True)
            }
            self.values.ranges[f"{self.test}.results.{state}.between"] = _IN_ORDER
        return rows

    @property
    def _limits(self) -> Range:
        if self.curve.point == "fpf":
            return _FPF
        if self.curve.is_score:
            return _SCORE
        # A formula may take the cut-off's logarithm. A count of people does not.
        observed = None if self.curve.steps else self.curve.observed
        positive = observed is not None and observed[0] > 0
        return Range(0 if positive else -np.inf, np.inf, "Give it in the marker's own units.")
