"""Reading the `dependence` section."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dxecon.decision.people import People
from dxecon.decision.testing.dependence import Dependence, Terms, check_binary
from dxecon.decision.testing.observed import observed_entries
from dxecon.decision.testing.tests import Test
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import alias
from dxecon.graph.evidence import Evidence
from dxecon.graph.named_values import Range
from dxecon.spec.places import Place, shown
from dxecon.spec.records import plain_copy
from dxecon.spec.sections.dependence import DependenceSpec, InOneState, Measure, OfOnePair

T = TypeVar("T")

RANGES = {
    "correlation": Range(-1, 1, "A correlation lies between -1 and 1."),
    "odds_ratio": Range(0, np.inf, "An odds ratio is positive, and 1 for independent tests."),
    "share_of_max": Range(-1, 1, "Write the share as a proportion."),
    "latent_correlation": Range(-1, 1, "A correlation lies between -1 and 1."),
}


def declare_dependence(
    specs: Mapping[str, DependenceSpec],
    place: Place,
    values: Declarations,
    people: People,
    tests: Mapping[str, Test],
    evidence: Mapping[str, Evidence],
) -> dict[str, Dependence]:
    """Each entry with its values declared, once it is known to suit its tests."""
    entries: dict[str, Dependence] = {e.name: e for e in observed_entries(tests, values, people)}
    observed = {test.measurement: entry for entry in entries.values() for test in entry.tests}
    taken: dict[str, tuple[str, str]] = {}
    for name, spec in specs.items():
        where = place / name
        values.claim(name, "dependence entry", where)
        for test in spec.tests:
            (where / "tests").choose(test, tests, "test")
            if cohort := observed.get(measurement := tests[test].measurement):
                raise (where / "tests").error(
                    f"{listed(each.name for each in cohort.tests)} were measured in the same "
                    f"people of {cohort.name}, so they go together as observed, and {test} can be "
                    "in no other entry. Remove it from this one. To join a further test to it, "
                    f"give that test's accuracy `by: {test}`."
                )
            if measurement in taken:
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
        measure = spec.measure
        if measure == "evidence":
            entries[name] = _from_evidence(name, spec.evidence, members, evidence, people, where)
        else:
            independent = measure != "odds_ratio" and getattr(spec, measure) == 0
            if measure != "latent_correlation" and not independent:
                check_binary(members, measure, where / measure)
            reader = _TermReader(values, people, spec.tests, measure)
            terms = reader.by_state(f"{name}.{measure}", getattr(spec, measure), where / measure)
            entries[name] = Dependence(name, members, measure, terms, where / measure)
    return entries


@dataclass(frozen=True)
class _TermReader:
    values: Declarations
    people: People
    tests: list[str]
    measure: str

    def by_state(self, name: str, spec: Measure, place: Place) -> dict[str, Terms]:
        states = self.people.states
        if isinstance(spec, list):
            terms: dict[str, dict[tuple[int, ...], str]] = {state: {} for state in states}
            for joined, own, value, where in self._listed(name, spec, place):
                for state, member in self._per_state(own, value, where).items():
                    terms[state][joined] = member
            found: dict[str, Terms] = dict(terms)
        elif isinstance(spec, dict):
            place.every(spec, states, "state")
            found = {s: self._in_state(f"{name}.{s}", spec[s], place / s) for s in states}
        else:
            return {s: self._all_pairs(n) for s, n in self._per_state(name, spec, place).items()}
        self.values.group(name, [n for terms in found.values() for n in terms.values()], place)
        self.values.ranges[name] = RANGES[self.measure]
        return found

    def _per_state(self, name: str, spec: OfOnePair, place: Place) -> dict[str, str]:
        """One value for each state, which can be replaced for one state or for all."""
        limits, states = RANGES[self.measure], self.people.states
        if not isinstance(spec, dict):
            self.values.value(name, spec, place, limits)
            return {
                s: self.values.derive(f"{name}.{s}", alias(name), place, limits) for s in states
            }
        place.every(spec, states, "state")
        names = {s: self.values.value(f"{name}.{s}", spec[s], place / s, limits) for s in states}
        self.values.group(name, list(names.values()), place)
        return names

    def _in_state(self, name: str, spec: InOneState, place: Place) -> Terms:
        limits = RANGES[self.measure]
        if not isinstance(spec, list):
            return self._all_pairs(self.values.value(name, spec, place, limits))
        return {
            joined: self.values.value(own, value, where, limits)
            for joined, own, value, where in self._listed(name, spec, place)
        }

    def _all_pairs(self, name: str) -> Terms:
        return dict.fromkeys(itertools.combinations(range(len(self.tests)), 2), name)

    def _listed(
        self, name: str, pairs: list[tuple[list[str], T]], place: Place
    ) -> list[tuple[tuple[int, ...], str, T, Place]]:
        most = len(self.tests) if self.measure == "correlation" else 2
        terms: dict[tuple[int, ...], tuple[tuple[int, ...], str, T, Place]] = {}
        for at, (tests, value) in enumerate(pairs):
            where = place / at
            if len(tests) > most:
                found = shown([*tests, plain_copy(value)])
                raise where.error(f"expected a pair such as [A, B, 0.3], but found {found}.")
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
