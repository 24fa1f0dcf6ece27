"""Reading the `dependence` section."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dxecon.decision.people import People
from dxecon.decision.testing.dependence import Dependence, Terms, check_binary
from dxecon.decision.testing.tests import Test
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.evidence import Evidence
from dxecon.graph.named_values import Range
from dxecon.graph.nodes import alias
from dxecon.spec.places import Place, shown
from dxecon.spec.records import Record, Text, Texts, parse

RANGES = {
    "correlation": Range(-1, 1, "A correlation lies between -1 and 1."),
    "odds_ratio": Range(0, np.inf, "An odds ratio is positive, and 1 for independent tests."),
    "share_of_max": Range(-1, 1, "Write the share as a proportion."),
    "latent_correlation": Range(-1, 1, "A correlation lies between -1 and 1."),
}


class _Entry(Record):
    tests: Texts
    correlation: Any = None
    odds_ratio: Any = None
    share_of_max: Any = None
    latent_correlation: Any = None
    evidence: Text = ""


def declare_dependence(
    raw: Mapping[str, object],
    place: Place,
    values: Declarations,
    people: People,
    tests: Mapping[str, Test],
    evidence: Mapping[str, Evidence],
) -> dict[str, Dependence]:
    entries: dict[str, Dependence] = {}
    taken: dict[str, tuple[str, str]] = {}
    for name, written in raw.items():
        where = place / name
        values.claim(name, "dependence entry", where)
        spec = parse(_Entry, written, where)
        for test in spec.tests:
            (where / "tests").choose(test, tests, "test")
            if (measurement := tests[test].measurement) in taken:
                other, entry = taken[measurement]
                raise (where / "tests").error(
                    f"{test} is already in the entry {entry!r}, and a test is in at most one, "
                    "once. Put all the tests in one entry, with a list of pairs."
                    if other == test
                    else f"{other} and {test} are cut-offs of one measurement, so their results "
                    f"are nested, and the entry {entry!r} holds for both. Name only one of them; "
                    "for a new sample, use `repeat_of`."
                )
            taken[measurement] = test, name
        members = tuple(tests[test] for test in spec.tests)
        measure = _measure(spec, members, where)
        if measure == "evidence":
            entries[name] = _from_evidence(name, spec.evidence, members, evidence, people, where)
        else:
            reader = _TermReader(values, people, spec.tests, measure)
            terms = reader.by_state(f"{name}.{measure}", getattr(spec, measure), where / measure)
            entries[name] = Dependence(name, members, measure, terms, where / measure)
    return entries


def _measure(spec: _Entry, members: tuple[Test, ...], place: Place) -> str:
    measures = [key for key in (*RANGES, "evidence") if spec.given(key)]
    if len(measures) != 1:
        raise place.error(f"give exactly one of {listed([*RANGES, 'evidence'], 'or')}.")
    measure = measures[0]
    if len(members) < 2:
        raise (place / "tests").error("list two tests or more.")
    if len(members) > 2 and measure in ("odds_ratio", "share_of_max"):
        raise (place / measure).error(
            f"`{measure}` joins two tests. For more, use `latent_correlation` or `correlation`."
        )
    independent = measure != "odds_ratio" and getattr(spec, measure) == 0
    if measure not in ("latent_correlation", "evidence") and not independent:
        check_binary(members, measure, place / measure)
    return measure


@dataclass(frozen=True)
class _TermReader:
    values: Declarations
    people: People
    tests: list[str]
    measure: str

    def by_state(self, name: str, raw: object, place: Place) -> dict[str, Terms]:
        states = self.people.states
        if isinstance(raw, list | tuple):
            terms: dict[str, dict[tuple[int, ...], str]] = {state: {} for state in states}
            for joined, own, value, where in self._listed(name, raw, place):
                for state, member in self._per_state(own, value, where).items():
                    terms[state][joined] = member
            found: dict[str, Terms] = dict(terms)
        elif (cases := self._cases(raw, place)) is not None:
            found = {s: self._in_state(f"{name}.{s}", cases[s], place / s) for s in states}
        else:
            return {s: self._all_pairs(n) for s, n in self._per_state(name, raw, place).items()}
        self.values.group(name, [n for terms in found.values() for n in terms.values()], place)
        self.values.ranges[name] = RANGES[self.measure]
        return found

    def _cases(self, raw: object, place: Place) -> dict[str, Any] | None:
        if not isinstance(raw, Mapping) or "value" in raw:
            return None
        cases = {k: v for k, v in place.mapping(raw, "").items() if (k, v) != ("by", "state")}
        place.every(cases, self.people.states, "state")
        return cases

    def _per_state(self, name: str, raw: object, place: Place) -> dict[str, str]:
        """One value for each state, which can be replaced for one state or for all."""
        limits, states = RANGES[self.measure], self.people.states
        if (cases := self._cases(raw, place)) is None:
            self.values.value(name, raw, place, limits)
            return {
                s: self.values.derive(f"{name}.{s}", alias(name), place, limits) for s in states
            }
        names = {s: self.values.value(f"{name}.{s}", cases[s], place / s, limits) for s in states}
        self.values.group(name, list(names.values()), place)
        return names

    def _in_state(self, name: str, raw: object, place: Place) -> Terms:
        limits = RANGES[self.measure]
        if not isinstance(raw, list | tuple):
            return self._all_pairs(self.values.value(name, raw, place, limits))
        return {
            joined: self.values.value(own, value, where, limits)
            for joined, own, value, where in self._listed(name, raw, place)
        }

    def _all_pairs(self, name: str) -> Terms:
        return dict.fromkeys(itertools.combinations(range(len(self.tests)), 2), name)

    def _listed(
        self, name: str, raw: Any, place: Place
    ) -> list[tuple[tuple[int, ...], str, object, Place]]:
        most = len(self.tests) if self.measure == "correlation" else 2
        terms: dict[tuple[int, ...], tuple[tuple[int, ...], str, object, Place]] = {}
        for at, item in enumerate(raw or [None]):
            where = place / at
            if not isinstance(item, list | tuple) or not 3 <= len(item) <= most + 1:
                raise where.error(f"expected a pair such as [A, B, 0.3], but found {shown(item)}.")
            *tests, value = item
            chosen = [where.choose(test, self.tests, "test of this entry") for test in tests]
            joined = tuple(sorted(map(self.tests.index, chosen)))
            if joined in terms or len(set(joined)) < len(joined):
                raise where.error(f"{listed(chosen)} are given twice. Keep one.")
            terms[joined] = joined, ".".join([name, *chosen]), value, where
        return list(terms.values())


def _from_evidence(
    name: str,
    source: str,
    members: tuple[Test, ...],
    evidence: Mapping[str, Evidence],
    people: People,
    place: Place,
) -> Dependence:
    where = place / "evidence"
    patterns = evidence[where.choose(source, evidence, "evidence")].patterns
    if patterns is None:
        raise where.error(
            f"{source} does not say how tests go together in one person. That takes paired "
            "results, under `patterns`."
        )
    assays = list(patterns.results)
    axes, cells = [], np.arange(len(patterns.cells["diseased"]))
    cells = cells.reshape([len(results) for results in patterns.results.values()])
    for test in members:
        own = test.assay if test.evidence == source and not test.follows else test.name
        axis = assays.index((place / "tests").choose(own, assays, f"test of the evidence {source}"))
        results = patterns.results[own]
        if axis in axes or set(results) != set(test.results):
            raise where.error(
                f"{test.name} must match a test of its own in {source}, where {own} has the "
                f"results {listed(results)}."
            )
        cells = cells.take([results.index(result) for result in test.results], axis=axis)
        axes.append(axis)
    terms: dict[str, Terms] = {}
    for state, group in people.groups.items():
        names = patterns.cells[group]
        terms[state] = {(at,): f"{source}.{names[cell]}" for at, cell in enumerate(cells.flat)}
    return Dependence(name, members, "evidence", terms, where, (cells.shape, tuple(axes)))
