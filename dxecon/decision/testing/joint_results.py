"""The joint distribution of all the tests' results in each state."""

import graphlib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dxecon.decision.people import STATE, People, by_state
from dxecon.decision.testing.dependence import Dependence
from dxecon.decision.testing.nested_cutoffs import Group, nested_table
from dxecon.decision.testing.operating_points import BANDS
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import each, pick
from dxecon.errors import listed
from dxecon.graph.population_average import Setting, average, average_through, open_settings
from dxecon.graph.result_order import named_order
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.tests import SIDES

MAX_PATTERNS = 4_096
MAX_CELLS = 60_000_000  # patterns x states x draws


def connected(items: Sequence[str], links: Iterable[Iterable[str]]) -> dict[str, tuple[str, ...]]:
    """For each item, all those that a chain of links joins it to, itself included, in order."""
    groups = {item: {item} for item in items}
    for link in links:
        merged = set().union(*(groups[item] for item in link))
        groups |= dict.fromkeys(merged, merged)
    return {item: tuple(other for other in items if other in groups[item]) for item in items}


@dataclass(frozen=True, eq=False)
class Joint:
    """Tests fall into blocks that are independent of each other given the state.

    A block's table has an axis for each test, then (state, row).
    """

    tests: Mapping[str, Test]
    entries: tuple[Dependence, ...]
    people: People

    @cached_property
    def entry_of(self) -> dict[str, Dependence]:
        """An entry that names one cut-off of a marker holds at each of its cut-offs."""
        return {
            name: entry
            for entry in self.entries
            for test in entry.tests
            for name in self.read_with[test.name]
        }

    @cached_property
    def read_with(self) -> dict[str, tuple[str, ...]]:
        """For each test, all that read its measurement, itself included."""
        readers: dict[str, list[str]] = {}
        for name, test in self.tests.items():
            readers.setdefault(test.measurement, []).append(name)
        return {name: tuple(readers[test.measurement]) for name, test in self.tests.items()}

    @cached_property
    def block_of(self) -> dict[str, tuple[str, ...]]:
        links = [[test.name for test in entry.tests] for entry in self.entries]
        links += [[*self.read_with[name], *test.parents] for name, test in self.tests.items()]
        return connected(list(self.tests), links)

    @cached_property
    def _names(self) -> dict[str, frozenset[str]]:
        own = {
            name: test.names + (self.entry_of[name].names if name in self.entry_of else [])
            for name, test in self.tests.items()
        }
        return {
            name: frozenset(value for member in block for value in own[member])
            for name, block in self.block_of.items()
        }

    def names(self, tests: Iterable[str]) -> frozenset[str]:
        """The values that the results of these tests rest on."""
        return frozenset().union(*(self._names[test] for test in tests))

    def joined(self, first: str, second: str) -> bool:
        """Whether an entry, `by` or one measurement states how these two tests go together."""
        entry = self.entry_of.get(first)
        by = first in self.tests[second].parents or second in self.tests[first].parents
        shared = entry is not None and entry is self.entry_of.get(second)
        return by or shared or second in self.read_with[first]

    def needs_entry(self, first: str, second: str) -> bool:
        """A test and its repeat, or two points of one curve, are never assumed independent."""
        return self.tests[first].kin == self.tests[second].kin and not self.joined(first, second)

    def check(self) -> None:
        unit = {name: test.measurement for name, test in self.tests.items()}
        unit |= {name: entry.name for name, entry in self.entry_of.items()}
        order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for name, test in self.tests.items():
            order.add(unit[name], *(unit[parent] for parent in test.parents))
            self._needed(name, (name,))
            self._check_measurement(test)
        try:
            order.prepare()
        except graphlib.CycleError as error:
            circle = [name for name in self.tests if unit[name] in error.args[1]]
            entry = next(filter(None, map(self.entry_of.get, circle)), None)
            raise (entry or self.tests[circle[0]]).place.error(
                f"{listed(circle)} are joined both {'by this entry' if entry else 'as one marker'} "
                "and through `by`, which would count their dependence twice. Keep one of the two."
            ) from None

    def _check_measurement(self, test: Test) -> None:
        first, entry = self.tests[self.read_with[test.name][0]], self.entry_of.get(test.name)
        both = f"{first.name} and {test.name} are cut-offs of one measurement"
        if (first.failure is None) != (test.failure is None):
            raise test.place.error(f"{both}, so they fail together. Give both one `failure`.")
        if entry and entry.measure != "latent_correlation" and first.results != test.results:
            raise entry.place.error(
                f"{both}, so this entry holds for both, and one has three results. Use "
                "`latent_correlation`."
            )

    def _needed(self, test: str, wanted: Sequence[str]) -> tuple[str, ...]:
        """A test's block, without the cut-offs of a marker that nothing asks about."""
        block = self.block_of[test]
        kept = {*wanted, *(parent for name in block for parent in self.tests[name].parents)}
        kept |= {names[0] for name in block if kept.isdisjoint(names := self.read_with[name])}
        needed = tuple(name for name in block if name in kept)
        if (count := self._count(needed)) > MAX_PATTERNS:
            raise self.tests[test].place.error(
                f"{listed(needed)} depend on each other and have {count:,} patterns of results, "
                f"over the limit of {MAX_PATTERNS:,}. Join fewer tests."
            )
        return needed

    def conditional(self, scope: Scope, test: str, known: Mapping[str, str]) -> Array:
        """The chance of each of a test's results given others': (result, state, row)."""
        related = self.related(scope, test, list(known))
        table = self.table(scope, related)
        cell = tuple(
            slice(None) if name == test else self.tests[name].all_results.index(known[name])
            for name in related
        )
        if len(related) == 1:
            return table
        reached = table[cell].sum(axis=0)
        return table[cell] / np.where(reached > 0, reached, 1)

    def related(self, scope: Scope, test: str, others: Sequence[str]) -> tuple[str, ...]:
        """The test, and those of the others whose results say something about it."""
        present = [name for name in self.tests if name == test or name in others]
        shared: dict[object, list[str]] = {}
        for name in present:
            for link in (self.block_of[name], *self._settings(scope, name)):
                shared.setdefault(link, []).append(name)
        return connected(present, shared.values())[test]

    def table(self, scope: Scope, tests: tuple[str, ...]) -> Array:
        """The joint table of these tests, given in the model's order, averaged over settings."""

        def compute(owner: Scope) -> Array:
            shared = [s for test in tests for s in self._settings(owner, test)]
            # One test's own values are averaged already, and no entry changes its margin.
            if shared and (tests[1:] or self.tests[tests[0]].parents):
                return self._averaged(owner, tests, list(dict.fromkeys(shared)))
            table = np.ones(1)
            for block in dict.fromkeys(self._needed(test, tests) for test in tests):
                unwanted = tuple(at for at, name in enumerate(block) if name not in tests)
                part = self._block(owner, block).sum(axis=unwanted)
                table = table * _spread(part, [name for name in block if name in tests], tests)
            return table

        return scope.remember(("table", self._key(tests)), self.names(tests), compute)

    def _averaged(self, scope: Scope, tests: tuple[str, ...], settings: list[Setting]) -> Array:
        """The table averaged over settings.

        Sensitivities act only in diseased states and specificities in the others, so each side can
        be averaged in fewer dimensions than the whole.
        """
        members = {name for test in tests for name in self._needed(test, tests)}
        sides = [
            [
                name
                for test in self.tests.values()
                for name in each(test.accuracy.get(side))
                if name and test.name in members and open_settings(scope, frozenset([name]))
            ]
            for side in SIDES
        ]
        table = partial(self.table, tests=tests)
        fixed = scope.at({name: 0.5 for names in sides for name in names})
        if open_settings(fixed, self.names(tests)) or self._reads_across(scope, sides):
            return average(scope, settings, table)
        return average_through(scope, settings, table, sides)

    def _reads_across(self, scope: Scope, sides: list[list[str]]) -> bool:
        """Whether a formula of dependence or failure reads one of these, and so may mix the two."""
        names = [name for entry in self.entries for name in entry.names]
        names += [name for test in self.tests.values() for name in each(test.failure) if name]
        return not scope.graph.behind(names).isdisjoint(itertools.chain(*sides))

    def _key(self, tests: tuple[str, ...]) -> tuple[object, ...]:
        """What defines their table, so that a sweep of one pair reuses every other block's."""
        members = (member for test in tests for member in self.block_of[test])
        return tests, tuple(self.entry_of.get(member) for member in members)

    def _settings(self, scope: Scope, test: str) -> list[Setting]:
        names = self._names[test]
        return scope.remember(("settings", names), names, lambda owner: open_settings(owner, names))

    def _count(self, tests: Iterable[str]) -> int:
        return math.prod(len(self.tests[test].all_results) for test in tests)

    def _block(self, scope: Scope, block: tuple[str, ...]) -> Array:
        def compute(owner: Scope) -> Array:
            self._check_size(owner, block)
            units = dict.fromkeys(self._unit(name, block) for name in block)
            return math.prod((self._factor(owner, unit, block) for unit in units), start=np.ones(1))

        return scope.remember(("block", self._key(block)), self._names[block[0]], compute)

    def _check_size(self, scope: Scope, block: tuple[str, ...]) -> None:
        patterns, states = self._count(block), len(self.people.states)
        if patterns * states * scope.rows.draws > MAX_CELLS:  # which spares most blocks a search
            self.tests[block[0]].place.limit(
                MAX_CELLS,
                (patterns, f"patterns of {listed(block)}"),
                (states, "states"),
                (scope.draws_of(self._names[block[0]]), "draws"),
            )

    def _unit(self, name: str, block: tuple[str, ...]) -> tuple[Group, ...]:
        """The tests of each measurement in this test's entry or, with none, of its own."""
        named = self.entry_of[name].tests if name in self.entry_of else (self.tests[name],)
        return tuple(
            tuple(self.tests[other] for other in self.read_with[test.name] if other in block)
            for test in named
        )

    def _factor(self, scope: Scope, unit: tuple[Group, ...], block: tuple[str, ...]) -> Array:
        """The chances of one unit's tests, given those that they vary `by`."""
        tests = [test for group in unit for test in group]
        parents = list(dict.fromkeys(parent for test in tests for parent in test.parents))
        cases = [self.tests[parent].all_results for parent in parents]
        tables = []
        for results in itertools.product(*cases):
            given = dict(zip(parents, results, strict=True))
            tables.append(
                by_state([self._in_state(scope, unit, given, s) for s in self.people.states])
            )
        stacked = np.stack(np.broadcast_arrays(*tables))
        stacked = stacked.reshape(*map(len, cases), *stacked.shape[1:])
        return _spread(stacked, parents + [test.name for test in tests], block)

    def _in_state(
        self, scope: Scope, unit: tuple[Group, ...], given: Mapping[str, str], state: str
    ) -> Array:
        tests = [test for group in unit for test in group]
        orders = {test: self.order(scope, test, given) for test in tests if len(tests) > 1}

        def table_of(chosen: Group) -> Array:
            margins = [self.margin(scope, test, given, state) for test in chosen]
            if len(chosen) == 1:
                return margins[0]
            entry = self.entry_of[chosen[0].name]
            return entry.table(scope, state, margins, [orders[test] for test in chosen])

        nested = len(tests) > len(unit)
        table = nested_table(unit, orders, table_of) if nested else table_of(tuple(tests))
        for group in (group for group in unit if group[0].failure is not None):
            failure, *others = (scope[pick(t.failure, {**given, TRUE_STATE: state})] for t in group)
            if not all(np.allclose(failure, other, rtol=1e-12, atol=0) for other in others):
                raise group[-1].place.error(
                    f"{listed(test.name for test in group)} are cut-offs of one measurement, so "
                    "they fail together. Give each the same `failure`, named under `parameters`."
                )
            failed = table.sum(axis=tuple(map(tests.index, group))) * failure
            table = np.pad(table * (1 - failure), [*((0, int(t in group)) for t in tests), (0, 0)])
            table[tuple(-1 if test in group else slice(None) for test in tests)] = failed
        return table

    def margin(self, scope: Scope, test: Test, given: Mapping[str, str], state: str) -> Array:
        """The chance of each result, given that the test does not fail: (result, row)."""
        partition = pick(test.chances, {**given, TRUE_STATE: state})
        chances = dict(zip(partition.names, partition.evaluate(scope), strict=True))
        return np.stack(np.broadcast_arrays(*(chances[result] for result in test.results)))

    def order(self, scope: Scope, test: Test, given: Mapping[str, str]) -> list[int]:
        """Results from the most positive down: by their names or else as written, starting from
        the end that diseased people favour."""
        if test.results == BANDS and test.curve and test.curve.positive == "below":
            return [0, 1, 2]
        if order := named_order(test.results):
            return order
        written = list(range(len(test.results)))
        if not self.people.has_prevalence:
            return written
        diseased, healthy = (
            np.mean([(written @ self.margin(scope, test, given, state)).mean() for state in group])
            for group in (self.people.diseased, self.people.healthy)
        )
        return written if diseased <= healthy else written[::-1]


def _spread(table: Array, axes: Sequence[str], onto: Sequence[str]) -> Array:
    """A table whose leading axes are these tests, laid out to broadcast over the tests `onto`."""
    padded = table.reshape(
        *table.shape[:STATE], *[1] * (len(onto) - len(axes)), *table.shape[STATE:]
    )
    return np.moveaxis(padded, range(len(axes)), [onto.index(test) for test in axes])
