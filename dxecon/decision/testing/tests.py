"""Diagnostic tests: their results, the chance of each in each state, and their price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dxecon.decision.pathways.payoffs import Payoff, declare_payoff
from dxecon.decision.people import People
from dxecon.decision.testing.operating_points import (
    BANDS,
    Points,
    check_point,
    with_numbers_for_words,
)
from dxecon.decision.testing.tetrachoric import MOST_PERSISTENCE, persistence_from
from dxecon.decision.varying import (
    Conditions,
    convert,
    each,
    narrow,
    tests_behind,
)
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Partition, alias
from dxecon.graph.evidence import Assay, Curve, Evidence
from dxecon.graph.measured import WEIGHTS
from dxecon.graph.named_values import PROBABILITY, Range, Value
from dxecon.graph.result_order import named_order
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE, By, Varying, VaryingValue
from dxecon.spec.sections.evidence import EvidenceEntry
from dxecon.spec.sections.pathways import NODE_KEYS
from dxecon.spec.sections.tests import SIDES, PairedPersistence, Row, TestSpec
from dxecon.spec.sections.values import JointSpec, is_rest

POSITIVE, NEGATIVE, FAILED = "positive", "negative", "failed"
PERSISTENCE = Range(
    0,
    MOST_PERSISTENCE,
    f"It is a correlation. For results that never change, give {MOST_PERSISTENCE}.",
)


@dataclass(frozen=True, eq=False)
class Test:
    """A test, as the names of its values."""

    __test__ = False  # its name would make pytest collect it

    name: str
    label: str
    place: Place
    results: tuple[str, ...]  # apart from `failed`
    chances: Varying[Partition]
    failure: Varying[str] | None
    payoff: Payoff
    kin: str  # tests that share this measure the same thing, so cannot be assumed independent
    accuracy: Mapping[str, Varying[str]] = field(default_factory=dict)  # sensitivity, specificity
    evidence: str = ""
    assay: str = ""  # its name in that evidence
    curve: Curve | None = None
    repeats: str = ""  # its `repeat_of`
    follows: str = ""  # the test whose operating point it repeats
    persistence: Varying[str] | None = None
    measurement: str = ""  # cut-offs of one marker share it; any other test has its own name

    @property
    def movable(self) -> bool:
        """Whether one value moves it along a curve."""
        return self.curve is not None and self.results != BANDS

    @property
    def is_counted(self) -> bool:
        """Whether its accuracy is counted in a cohort with a row a person."""
        return bool(self.curve and self.curve.steps)

    @property
    def cutoffs(self) -> tuple[str, ...]:
        """The names of the cut-offs at which it is counted, the lower first."""
        keys = ("cutoffs.low", "cutoffs.high") if self.results == BANDS else ("cutoff",)
        return tuple(f"{self.name}.{key}" for key in keys) if self.is_counted else ()

    @property
    def all_results(self) -> tuple[str, ...]:
        """Its results, with `failed` if it can fail."""
        return self.results if self.failure is None else (*self.results, FAILED)

    @property
    def is_binary(self) -> bool:
        """Whether it is positive or negative, unless it fails."""
        return self.results == (POSITIVE, NEGATIVE)

    @property
    def most_positive(self) -> str:
        """By the names of its results or, if those do not tell, the first."""
        if self.results == BANDS and self.curve and self.curve.positive == "below":
            return self.results[0]
        return self.results[(named_order(self.results) or [0])[0]]

    @property
    def persistence_names(self) -> list[str]:
        return [name for name in each(self.persistence) if name]

    @property
    def parents(self) -> list[str]:
        """The tests that its probabilities vary `by`."""
        return tests_behind(self.chances, self.failure)

    @property
    def names(self) -> list[str]:
        """The values that its probabilities read."""
        chances = [name for partition in each(self.chances) for name in partition.names.values()]
        if self.is_counted and not self.repeats:  # its table with other markers reads these
            chances += [f"{self.evidence}.{WEIGHTS}", *self.cutoffs]
        return chances + [name for name in each(self.failure) if name]


def as_named_by(tests: Mapping[str, TestSpec], name: str, entry: EvidenceEntry) -> EvidenceEntry:
    """The evidence of this name. Of a cohort, only the markers that these tests name are read."""
    if not (isinstance(entry, Evidence) and entry.with_markers):
        return entry
    only = next(iter(entry.assays)) if len(entry.assays) == 1 else ""
    named = (spec.test or only or test for test, spec in tests.items() if spec.evidence == name)
    return entry.with_markers(tuple(dict.fromkeys(named)))


@dataclass
class TestReader:
    """Declares tests on demand, as one may repeat, or vary by, another written after it."""

    __test__ = False

    specs: Mapping[str, TestSpec]
    place: Place
    values: Declarations
    people: People
    evidence: Mapping[str, Evidence]
    tests: dict[str, Test] = field(default_factory=dict)
    _open: list[str] = field(default_factory=list)

    def read_all(self) -> dict[str, Test]:
        """Every test, in the order written."""
        for name in self.specs:
            self.values.claim(name, "test", self.place / name)
        return {name: self.get(name, self.place / name) for name in self.specs}

    def get(self, name: object, place: Place) -> Test:
        """The test of this name, which was asked for at `place`."""
        name = place.choose(name, self.specs, "test")
        if name in self._open:
            circle = " -> ".join([*self._open[self._open.index(name) :], name])
            raise place.error(f"tests are defined by each other ({circle}). Let one stand alone.")
        if name not in self.tests:
            self._open.append(name)
            self.tests[name] = self._read(name, self.place / name)
            self._open.pop()
        return self.tests[name]

    def conditions(self, states: Sequence[str]) -> Conditions:
        """What a probability may vary by: these states, or any test."""
        return Conditions(self.values, states, lambda key, at: self.get(key, at).all_results)

    def probability(
        self, name: str, spec: VaryingValue, place: Place, states: Sequence[str]
    ) -> Varying[str]:
        """Declare a probability, which may vary by these states or by a test."""
        one = partial(self.values.value, limits=PROBABILITY)
        return self.conditions(states).declare(name, spec, place, one)

    def _read(self, name: str, place: Place) -> Test:
        spec, states = self.specs[name], self.people.states
        original = (
            self.get(spec.repeat_of, place / "repeat_of") if spec.given("repeat_of") else None
        )
        evidence, assay = self._assay(name, spec, original, place)
        source = self.evidence[evidence].assays[assay] if evidence else None
        curve = source.curve if source else None
        spec = with_numbers_for_words(spec, curve) if curve else spec
        point = check_point(spec, source, place)
        follows = original.name if original and not point else ""
        # From here on, `spec` is as if all that follows from it had been written out.
        if original:
            if not original.accuracy and any(map(spec.given, SIDES)):
                raise place.error(f"{original.name} has `results`, so its repeat has them too.")
            inherited = _inherited(original, accuracy=not point)
            spec = spec.model_copy(update={k: v for k, v in inherited.items() if not spec.given(k)})
        elif source and not point:
            spec = spec.model_copy(update=_from_evidence(evidence, source, self.people, place))
        if source and curve:
            points = Points(name, evidence, assay, curve, self.values, place)
            if spec.cutoffs is not None:
                rows = points.bands(spec.cutoffs, self.people.groups)
                spec = spec.model_copy(update={"results": By(TRUE_STATE, rows)})
            elif spec.results is None:
                on_curve = points.one(getattr(spec, curve.point), follows, source.specificity)
                spec = spec.model_copy(update=on_curve)
        is_marker = curve is not None and curve.point == "cutoff" and not original
        accuracy: dict[str, Varying[str]] = {}
        if spec.results is None:
            accuracy, chances = self._binary(name, spec, place)
        else:
            declare = self.conditions(states).declare
            chances = declare(f"{name}.results", spec.results, place / "results", self._row)
        failure = None
        if spec.failure is not None:
            failure = self.probability(f"{name}.failure", spec.failure, place / "failure", states)
        persistence = self._persistence(f"{name}.persistence", spec, place / "persistence")
        label = spec.label or name
        return Test(
            name=name,
            label=label,
            place=place,
            results=_labels(chances, place / "results", can_fail=failure is not None),
            chances=chances,
            failure=failure,
            payoff=declare_payoff(name, spec, place, self.values, self.people, label),
            kin=original.kin if original else f"{evidence}.{assay}" if evidence else name,
            accuracy=accuracy,
            evidence=evidence,
            assay=assay,
            curve=curve,
            repeats=spec.repeat_of,
            follows=follows,
            persistence=persistence,
            measurement=f"{evidence}.{assay}" if is_marker else name,
        )

    def _persistence(self, name: str, spec: TestSpec, place: Place) -> Varying[str] | None:
        if (given := spec.persistence) is None:
            return None
        if isinstance(given, PairedPersistence):
            given = persistence_from(name, given, self.evidence, self.people, self.values, place)
        one = partial(self.values.value, limits=PERSISTENCE)
        return Conditions(self.values, self.people.states).declare(name, given, place, one)

    def _assay(
        self, name: str, spec: TestSpec, original: Test | None, place: Place
    ) -> tuple[str, str]:
        if original:
            return original.evidence, original.assay
        if not spec.given("evidence"):
            return "", ""
        evidence = (place / "evidence").choose(spec.evidence, self.evidence, "evidence")
        assays = self.evidence[evidence].assays
        if len(assays) == 1 and not spec.test:
            return evidence, next(iter(assays))
        what = f"test of the evidence {evidence}"
        return evidence, (place / "test").choose(spec.test or name, [a for a in assays if a], what)

    def _binary(
        self, name: str, spec: TestSpec, place: Place
    ) -> tuple[dict[str, Varying[str]], Varying[Partition]]:
        if not self.people.diseased:
            raise place.error(
                f"sensitivity needs a diseased state, and none of {listed(self.people.states)} is "
                "one. List them under `settings: {diseased: [...]}`, or give this test `results`."
            )
        sides = {
            "sensitivity": (self.people.diseased, (POSITIVE, NEGATIVE)),
            "specificity": (self.people.healthy, (NEGATIVE, POSITIVE)),
        }
        accuracy = {}
        chances: dict[str, Varying[Partition]] = {}
        for key, (states, labels) in sides.items():
            accuracy[key] = self.probability(
                f"{name}.{key}", getattr(spec, key), place / key, states
            )
            partition = convert(
                accuracy[key], partial(self.values.either, labels=labels, place=place)
            )
            chances |= dict.fromkeys(states, partition)
        return accuracy, By(TRUE_STATE, chances)

    def _row(self, name: str, row: Row, place: Place) -> Varying[Partition]:
        if isinstance(row, JointSpec):
            return self.values.partition(name, row, place)
        declare = self.conditions(self.people.states).declare
        shares = {
            label: None
            if is_rest(share)
            else declare(f"{name}.{label}", share, place / label, self.values.value)
            for label, share in row.items()
        }
        return self._split_row(name, shares, place)

    def _split_row(self, name: str, shares: Mapping[str, Any], place: Place) -> Varying[Partition]:
        """A row in which some probabilities may vary, as one whole row for each case."""
        first = next((share for share in shares.values() if isinstance(share, By)), None)
        if first is None:
            return self.values.whole(name, shares, place)
        cases = {}
        for case in first.cases:
            narrowed = {label: narrow(share, first.key, case) for label, share in shares.items()}
            cases[case] = self._split_row(f"{name}.if_{case}", narrowed, place)
        return By(first.key, cases)


def _labels(chances: Varying[Partition], place: Place, *, can_fail: bool) -> tuple[str, ...]:
    first, *others = each(chances)
    for other in others:
        other.place.every(other.names, first.names, "result")
    for label in first.names:
        if label in (*NODE_KEYS, "test", "for", "by") or (can_fail and label == FAILED):
            raise (first.place / label).error(f"{label!r} cannot name a result. Choose another.")
    return (POSITIVE, NEGATIVE) if {*first.names} == {POSITIVE, NEGATIVE} else tuple(first.names)


def _from_evidence(evidence: str, source: Assay, people: People, place: Place) -> dict[str, object]:
    def value(name: str | None) -> Value:
        return Value(alias(f"{evidence}.{name}"), place / "evidence")

    if not source.results:
        return {"sensitivity": value(source.sensitivity), "specificity": value(source.specificity)}
    rows = {
        state: {label: value(name) for label, name in source.results[group].items()}
        for state, group in people.groups.items()
    }
    return {"results": By(TRUE_STATE, rows)}


def _inherited(original: Test, *, accuracy: bool) -> dict[str, object]:
    """A repeat as if it had been written out, each value pointing at the original's."""

    def written(part: Partition | str) -> object:
        if isinstance(part, Partition):
            return {label: written(name) for label, name in part.names.items()}
        return Value(alias(part), original.place)

    parts: dict[str, object] = {
        **((original.accuracy or {"results": original.chances}) if accuracy else {}),
        "cost": original.payoff.cost,
        "qalys": original.payoff.qalys,
        "failure": original.failure,
        "persistence": original.persistence,
    }
    return {key: convert(part, written) for key, part in parts.items() if part is not None}
