"""The joint distribution of all the tests' results in each state."""

import graphlib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from dxecon.decision.people import STATE, People, by_state
from dxecon.decision.testing.dependence import OBSERVED, Dependence
from dxecon.decision.testing.nested_cutoffs import Group, nested_table
from dxecon.decision.testing.operating_points import BANDS
from dxecon.decision.testing.pattern_formulas import PatternFormulas
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import each, pick
from dxecon.errors import listed
from dxecon.graph.expressions.methods import Arguments, Method
from dxecon.graph.expressions.nodes import Expression, Kind, NoFormulaError
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.population_average import (
    OVER_SETTINGS,
    SETTING,
    average,
    average_through,
    open_settings,
)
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
    has_settings: bool  # whether any evidence is averaged over clinical settings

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

    def is_observed(self, test: str) -> bool:
        """Whether it is joined to other markers as they were in a cohort."""
        return test in self.entry_of and self.entry_of[test].measure == OBSERVED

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
        suits_any = entry is None or entry.measure in ("latent_correlation", OBSERVED)
        if entry and not suits_any and first.results != test.results:
            raise entry.place.error(
                f"{both}, so this entry holds for both, and one has three results. Use "
                "`latent_correlation`."
            )

    def _needed(self, test: str, wanted: Sequence[str]) -> tuple[str, ...]:
        """A test's block, less the cut-offs, and a cohort's markers, that nothing asks about."""
        block = self.block_of[test]
        kept = {*wanted, *(parent for name in block for parent in self.tests[name].parents)}
        stated = (name for name in block if not self.is_observed(name))
        kept |= {names[0] for name in stated if kept.isdisjoint(names := self.read_with[name])}
        needed = tuple(name for name in block if name in kept)
        if (count := self._count(needed)) > MAX_PATTERNS:
            raise self.tests[test].place.error(
                f"{listed(needed)} depend on each other and have {count:,} patterns of results, "
                f"over the limit of {MAX_PATTERNS:,}. Join fewer tests."
            )
        return needed

    def chances(self, scope: Scope, test: str, known: Mapping[str, str]) -> Expression:
        """The chance of each of a test's results given others': (result, state, row)."""
        related = self.related(scope, test, list(known))
        given = tuple((name, known[name]) for name in related if name != test)
        return Conditional(self, test, given, related.index(test)).of(self._table(scope, related))

    def conditional(self, scope: Scope, test: str, known: Mapping[str, str]) -> Array:
        """The value of those `chances`."""
        return scope.rows[self.chances(scope, test, known)]

    def as_done(self, test: str, done: Mapping[str, Scope]) -> Scope:
        """The scope for a test's `chances`, from that in which it and each known test was done.

        Those are in the order done. Dependence is as it was when the last of its tests was done.
        """
        related = self.related(done[test], test, list(done))
        in_order = [name for name in done if name in related]
        last = done[in_order[-1]]
        if done[in_order[0]] is last:
            return last
        nodes: dict[str, Expression] = {}
        for count, name in enumerate(in_order, 1):
            then, entry = done[name], self.entry_of.get(name)
            nodes |= {value: then.expression(value) for value in self.tests[name].names}
            so_far = [self.tests[each].measurement for each in in_order[:count]]
            for term in entry.settled_by(so_far) if entry else ():
                if nodes.setdefault(term, then.expression(term)) is not then.expression(term):
                    raise then.graph.place(term).error(
                        f"a `with` changes {term} before {name} is done, but that also joins tests "
                        "that have been done already. Give each pair a value of its own, and "
                        f"replace only those of {name}."
                    )
        if all(node is last.expression(name) for name, node in nodes.items()):
            return last
        return last.with_nodes({n: last.expression(n) for n in self.names(related)} | nodes)

    def related(self, scope: Scope, test: str, others: Sequence[str]) -> tuple[str, ...]:
        """The test, and those of the others whose results say something about it."""
        if not self.has_settings:
            return tuple(name for name in self.block_of[test] if name == test or name in others)
        present = [name for name in self.tests if name == test or name in others]
        shared: dict[object, list[str]] = {}
        for name in present:
            for link in (self.block_of[name], *self._settings(scope, name)):
                shared.setdefault(link, []).append(name)
        return connected(present, shared.values())[test]

    def table(self, scope: Scope, tests: tuple[str, ...]) -> Array:
        """The joint table of these tests, given in the model's order, averaged over settings."""
        return scope.rows[self._table(scope, tests)]

    def _table(self, scope: Scope, tests: tuple[str, ...]) -> Expression:
        def find(owner: Scope) -> Expression:
            blocks = tuple(dict.fromkeys(self._needed(test, tests) for test in tests))
            table = _Table(tests, blocks).of(*(self._block(owner, block) for block in blocks))
            # One test's own values are averaged already, and no entry changes its margin.
            if SETTING in table.axes and (tests[1:] or self.tests[tests[0]].parents):
                return self._averaged(owner, tests, table)
            return table

        return scope.remember(("table", self._key(tests)), self.names(tests), find)

    def _averaged(self, scope: Scope, tests: tuple[str, ...], table: Expression) -> Expression:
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
                if name and test.name in members and open_settings(scope, [name])
            ]
            for side in SIDES
        ]
        fixed = scope.at({name: 0.5 for names in sides for name in names})
        if open_settings(fixed, self.names(tests)) or self._reads_across(scope, sides):
            return _Averaged(None).of(table)
        return _Averaged(len(sides[0])).of(table, *map(scope.expression, itertools.chain(*sides)))

    def _reads_across(self, scope: Scope, sides: list[list[str]]) -> bool:
        """Whether a formula of dependence or failure reads one of these, and so may mix the two."""
        names = [name for entry in self.entries for name in entry.names]
        names += [name for test in self.tests.values() for name in each(test.failure) if name]
        return not scope.graph.behind(names).isdisjoint(itertools.chain(*sides))

    def _key(self, tests: tuple[str, ...]) -> tuple[object, ...]:
        """What defines their table, so that a sweep of one pair reuses every other block's."""
        members = (member for test in tests for member in self.block_of[test])
        return tests, tuple(self.entry_of.get(member) for member in members)

    def _settings(self, scope: Scope, test: str) -> list[tuple[str, ...]]:
        names = self._names[test]
        return scope.remember(("settings", names), names, lambda owner: open_settings(owner, names))

    def _count(self, tests: Iterable[str]) -> int:
        return math.prod(len(self.tests[test].all_results) for test in tests)

    def _block(self, scope: Scope, block: tuple[str, ...]) -> Expression:
        names, key = self._names[block[0]], self._key(block)

        def find(owner: Scope) -> Expression:
            return _Block(self.tests[block[0]], key, tuple(sorted(names)), self, block).reading(
                owner
            )

        return scope.remember(("block", key), names, find)

    def block_table(self, values: Arguments, block: tuple[str, ...]) -> Array:
        """The table of tests that depend on each other, before any averaging over settings."""
        self.tests[block[0]].place.limit(
            MAX_CELLS,
            (self._count(block), f"patterns of {listed(block)}"),
            (len(self.people.states), "states"),
            (values.draws_of(values.nodes), "draws"),
        )
        units = dict.fromkeys(self._unit(name, block) for name in block)
        return reduce(np.multiply, (self._factor(values, unit, block) for unit in units))

    def _unit(self, name: str, block: tuple[str, ...]) -> tuple[Group, ...]:
        """The tests of each measurement in this test's entry or, with none, of its own."""
        named = self.entry_of[name].tests if name in self.entry_of else (self.tests[name],)
        groups = (
            tuple(self.tests[other] for other in self.read_with[test.name] if other in block)
            for test in named
        )
        return tuple(filter(None, groups))

    def _factor(self, scope: Values, unit: tuple[Group, ...], block: tuple[str, ...]) -> Array:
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
        stacked = np.stack(np.broadcast_arrays(*tables)) if parents else tables[0][None]
        stacked = stacked.reshape(*map(len, cases), *stacked.shape[1:])
        return _spread(stacked, parents + [test.name for test in tests], block)

    def _in_state(
        self, scope: Values, unit: tuple[Group, ...], given: Mapping[str, str], state: str
    ) -> Array:
        tests = [test for group in unit for test in group]
        orders = {test: self.order(scope, test, given) for test in tests if len(tests) > 1}

        def table_of(chosen: Group) -> Array:
            margins = [self.margin(scope, test, given, state) for test in chosen]
            if len(chosen) == 1:
                return margins[0]
            entry = self.entry_of[chosen[0].name]
            return entry.table_of(chosen, scope, state, margins, [orders[test] for test in chosen])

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

    def margin(self, scope: Values, test: Test, given: Mapping[str, str], state: str) -> Array:
        """The chance of each result, given that the test does not fail: (result, row)."""
        partition = pick(test.chances, {**given, TRUE_STATE: state})
        chances = dict(zip(partition.names, partition.evaluate(scope), strict=True))
        return np.stack(np.broadcast_arrays(*(chances[result] for result in test.results)))

    def order(self, scope: Values, test: Test, given: Mapping[str, str]) -> list[int]:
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


@dataclass(frozen=True)
class _Block(Method):
    first: Test  # which ties it to one model
    key: tuple[object, ...]
    names: tuple[str, ...] = field(compare=False)
    joint: Joint = field(compare=False)  # a sweep of one pair keeps every other block
    tests: tuple[str, ...] = field(compare=False)

    def is_by_row(self, *args: Expression) -> bool:
        """A copula, a fit of margins and the order of several results each look at all rows."""
        joint = self.joint
        entries = (joint.entry_of[name] for name in self.tests if name in joint.entry_of)
        is_plain = all(
            joint.tests[name].is_binary and not joint.read_with[name][1:] for name in self.tests
        )
        return is_plain and all(entry.has_closed_form for entry in entries)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return self.joint.block_table(self.arguments(rows, *args), self.tests)


@dataclass(frozen=True)
class _Table(Kind):
    """The table of some tests. Its arguments are those of their blocks, which are independent."""

    tests: tuple[str, ...]
    blocks: tuple[tuple[str, ...], ...]

    keeps_to_rows = True

    def compute(self, rows: Rows, *args: Expression) -> Array:
        parts = []
        for block, whole in zip(self.blocks, args, strict=True):
            others = tuple(at for at, test in enumerate(block) if test not in self.tests)
            part = rows[whole].sum(others) if others else rows[whole]
            parts.append(_spread(part, [t for t in block if t in self.tests], self.tests))
        return reduce(np.multiply, parts)


@dataclass(frozen=True)
class _Averaged(Kind):
    """Its arguments are a table and, if settings act only through them, its tests' accuracies."""

    sensitivities: int | None  # how many of those come before the specificities

    def compute(self, rows: Rows, *args: Expression) -> Array:
        table, *accuracies = args
        if (count := self.sensitivities) is None:
            return average(rows, table)
        return average_through(rows, table, [accuracies[:count], accuracies[count:]])


@dataclass(frozen=True)
class Conditional(Kind):
    """The chance of each of a test's results, given others'. Its argument is their joint table."""

    joint: Joint
    test: str
    known: tuple[tuple[str, str], ...]  # each other test of that table, and its result
    axis: int  # this test's, in that table

    is_kept, keeps_to_rows = False, True

    def compute(self, rows: Rows, *args: Expression) -> Array:
        if not self.known:
            return rows[args[0]]
        results = [self.joint.tests[name].all_results.index(result) for name, result in self.known]
        cells = rows[args[0]][(*results[: self.axis], slice(None), *results[self.axis :])]
        reached = cells.sum(axis=0)
        return cells / np.where(reached > 0, reached, 1)

    def formula_of_item(self, rows: Rows, at: int, *args: Expression) -> Expression:
        joint, (table,) = self.joint, args
        if SETTING in table.axes and (self.known or joint.block_of[self.test][1:]):
            raise NoFormulaError(OVER_SETTINGS)
        nodes: dict[str, Expression] = {}
        for block in table.args:
            assert isinstance(block.kind, _Block)
            nodes |= zip(block.kind.names, block.args, strict=True)
        values = Arguments(nodes, rows)
        formulas = PatternFormulas(joint.tests, joint.entry_of, joint.people, values, joint.order)
        result = joint.tests[self.test].all_results[at]
        return formulas.conditional(self.test, result, dict(self.known))


def _spread(table: Array, axes: Sequence[str], onto: Sequence[str]) -> Array:
    """A table whose leading axes are these tests, laid out to broadcast over the tests `onto`."""
    if tuple(axes) == tuple(onto):
        return table
    padded = table.reshape(
        *table.shape[:STATE], *[1] * (len(onto) - len(axes)), *table.shape[STATE:]
    )
    return np.moveaxis(padded, range(len(axes)), [onto.index(test) for test in axes])
