"""Diagnostic tests: their results, the chance of each in each state, and their price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dxecon.decision.pathways.payoffs import Payoff, declare_payoff
from dxecon.decision.people import People
from dxecon.decision.testing.operating_points import BANDS, KEYS, SIDES, Points, check_point
from dxecon.decision.varying import (
    TRUE_STATE,
    By,
    Conditions,
    Varying,
    convert,
    each,
    narrow,
    tests_behind,
)
from dxecon.errors import listed
from dxecon.graph.declare import Declarations, is_rest
from dxecon.graph.evidence import Assay, Curve, Evidence
from dxecon.graph.named_values import PROBABILITY, Value
from dxecon.graph.nodes import Partition, alias
from dxecon.spec.places import Place
from dxecon.spec.records import Record, Text, parse

POSITIVE, NEGATIVE, FAILED = "positive", "negative", "failed"
NODE_KEYS = ("cost", "qalys", "with", "label")
_SOURCES = {
    "evidence": ("evidence",),
    "repeat_of": ("repeat_of",),
    "results": ("results",),
    "sensitivity": ("sensitivity", "specificity"),
}


class _Spec(Record):
    sensitivity: Any = None
    specificity: Any = None
    results: Any = None
    evidence: Text = ""
    test: Text = ""
    fpf: Any = None
    cutoff: Any = None
    cutoffs: Any = None
    repeat_of: Text = ""
    failure: Any = None
    cost: Any = None
    qalys: Any = None
    label: Text = ""


@dataclass(frozen=True, eq=False)
class Test:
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
    measurement: str = ""  # cut-offs of one marker share it; any other test has its own name

    @property
    def movable(self) -> bool:
        """Whether one value moves it along a curve."""
        return self.curve is not None and self.results != BANDS

    @property
    def all_results(self) -> tuple[str, ...]:
        return self.results if self.failure is None else (*self.results, FAILED)

    @property
    def is_binary(self) -> bool:
        return self.results == (POSITIVE, NEGATIVE)

    @property
    def parents(self) -> list[str]:
        """The tests that its probabilities vary `by`."""
        return tests_behind(self.chances, self.failure)

    @property
    def names(self) -> list[str]:
        """The values that its probabilities read."""
        chances = [name for partition in each(self.chances) for name in partition.names.values()]
        return chances + [name for name in each(self.failure) if name]


@dataclass
class TestReader:
    """Declares tests on demand, as one may repeat, or vary by, another written after it."""

    __test__ = False

    raw: Mapping[str, object]
    place: Place
    values: Declarations
    people: People
    evidence: Mapping[str, Evidence]
    tests: dict[str, Test] = field(default_factory=dict)
    _open: list[str] = field(default_factory=list)

    def read_all(self) -> dict[str, Test]:
        for name in self.raw:
            self.values.claim(name, "test", self.place / name)
        return {name: self.get(name, self.place / name) for name in self.raw}

    def get(self, name: object, place: Place) -> Test:
        name = place.choose(name, self.raw, "test")
        if name in self._open:
            circle = " -> ".join([*self._open[self._open.index(name) :], name])
            raise place.error(f"tests are defined by each other ({circle}). Let one stand alone.")
        if name not in self.tests:
            self._open.append(name)
            self.tests[name] = self._read(name, self.place / name)
            self._open.pop()
        return self.tests[name]

    def conditions(self, states: Sequence[str]) -> Conditions:
        return Conditions(self.values, states, lambda key, at: self.get(key, at).all_results)

    def probability(
        self, name: str, raw: object, place: Place, states: Sequence[str]
    ) -> Varying[str]:
        one = partial(self.values.value, limits=PROBABILITY)
        return self.conditions(states).declare(name, raw, place, one)

    def _read(self, name: str, place: Place) -> Test:
        spec = parse(_Spec, self.raw[name], place)
        given = {key: getattr(spec, key) for key in spec.model_fields_set}
        original = self.get(spec.repeat_of, place / "repeat_of") if "repeat_of" in given else None
        _check_keys(given, place, repeat=original is not None)
        evidence, assay = self._assay(name, spec, original, place)
        source = self.evidence[evidence].assays[assay] if evidence else None
        curve, point = source.curve if source else None, check_point(given, source, place)
        follows = original.name if original and not point else ""
        if original:
            if not original.accuracy and given.keys() & set(SIDES):
                raise place.error(f"{original.name} has `results`, so its repeat has them too.")
            given = _inherited(original, accuracy=not point) | given
        elif source and not point:
            given |= _from_evidence(evidence, source, self.people, place)
        if source and curve:
            points = Points(name, evidence, curve, self.values, place)
            if point == "cutoffs":
                given["results"] = points.bands(given[point], self.people.groups)
            elif "results" not in given:
                given |= points.one(given, follows, source.specificity)
        is_marker = curve is not None and curve.point == "cutoff" and not original
        accuracy: dict[str, Varying[str]]
        if "results" in given:
            accuracy, chances = {}, self._results(name, given["results"], place / "results")
        else:
            accuracy, chances = self._binary(name, given, place)
        failure = None
        if "failure" in given:
            states = self.people.states
            failure = self.probability(
                f"{name}.failure", given["failure"], place / "failure", states
            )
        label = spec.label or name
        return Test(
            name=name,
            label=label,
            place=place,
            results=_labels(chances, place / "results", can_fail=failure is not None),
            chances=chances,
            failure=failure,
            payoff=declare_payoff(name, given, place, self.values, self.people, label),
            kin=original.kin if original else f"{evidence}.{assay}" if evidence else name,
            accuracy=accuracy,
            evidence=evidence,
            assay=assay,
            curve=curve,
            repeats=spec.repeat_of,
            follows=follows,
            measurement=f"{evidence}.{assay}" if is_marker else name,
        )

    def _assay(
        self, name: str, spec: _Spec, original: Test | None, place: Place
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
        self, name: str, given: Mapping[str, object], place: Place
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
            accuracy[key] = self.probability(f"{name}.{key}", given[key], place / key, states)
            partition = convert(
                accuracy[key], partial(self.values.either, labels=labels, place=place)
            )
            chances |= dict.fromkeys(states, partition)
        return accuracy, By(TRUE_STATE, chances)

    def _results(self, name: str, raw: object, place: Place) -> Varying[Partition]:
        rows = place.mapping(raw, "{diseased: {high: 0.6, low: rest}}")
        if rows.get("by", TRUE_STATE) != TRUE_STATE:  # the other test first, and the states within
            inner = self.conditions(self.people.states)
            return inner.declare(f"{name}.results", rows, place, self._states)
        return self._states(f"{name}.results", rows, place)

    def _states(self, name: str, raw: object, place: Place) -> Varying[Partition]:
        rows = {**place.mapping(raw, "{diseased: {high: 0.6, low: rest}}"), "by": TRUE_STATE}
        return self.conditions(self.people.states).declare(name, rows, place, self._row)

    def _row(self, name: str, raw: object, place: Place) -> Varying[Partition]:
        row = place.mapping(raw, "{high: 0.6, low: rest}")
        if not any(isinstance(share, Mapping) and "by" in share for share in row.values()):
            return self.values.partition(name, row, place)
        shares = {
            label: None
            if is_rest(share)
            else self.probability(f"{name}.{label}", share, place / label, self.people.states)
            for label, share in row.items()
        }
        return self._split_row(name, shares, place)

    def _split_row(self, name: str, shares: Mapping[str, Any], place: Place) -> Varying[Partition]:
        """A row in which some probabilities vary, as one whole row for each case."""
        first = next((share for share in shares.values() if isinstance(share, By)), None)
        if first is None:
            return self.values.whole(name, shares, place)
        cases = {}
        for case in first.cases:
            narrowed = {label: narrow(share, first.key, case) for label, share in shares.items()}
            cases[case] = self._split_row(f"{name}.if_{case}", narrowed, place)
        return By(first.key, cases)


def _check_keys(given: Mapping[str, object], place: Place, *, repeat: bool) -> None:
    sources = [keys for keys in _SOURCES.values() if any(key in given for key in keys)]
    if repeat and sources[-1] == _SOURCES["sensitivity"] and given.keys().isdisjoint(KEYS):
        sources.pop()  # a repeat may differ on one side
    if len(sources) != 1:
        found = f"has {listed(f'`{keys[0]}`' for keys in sources)}" if sources else "has none"
        raise place.error(
            "a test takes its accuracy from one of `sensitivity` with `specificity`, `evidence`, "
            f"`results` or `repeat_of`. This one {found}."
        )
    if missing := [key for key in sources[0] if key not in given]:
        raise place.error(f"{missing[0]!r} is missing. Add it.")
    if "test" in given and "evidence" not in given:
        raise (place / "test").error("`test` picks a test from `evidence`, and there is none here.")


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
    return {
        "results": {
            state: {label: value(name) for label, name in source.results[group].items()}
            for state, group in people.groups.items()
        }
    }


def _inherited(original: Test, *, accuracy: bool) -> dict[str, object]:
    """A repeat as if it had been written out, each value pointing at the original's."""

    def written(part: Any) -> object:
        if isinstance(part, By):
            return {"by": part.key, **{label: written(case) for label, case in part.cases.items()}}
        if isinstance(part, Partition):
            return {label: written(name) for label, name in part.names.items()}
        return Value(alias(part), original.place)

    parts: dict[str, object] = {
        **((original.accuracy or {"results": original.chances}) if accuracy else {}),
        "cost": original.payoff.cost,
        "qalys": original.payoff.qalys,
        "failure": original.failure,
    }
    return {key: written(part) for key, part in parts.items() if part is not None}
