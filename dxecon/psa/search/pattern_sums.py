"""Sums over draws and states, for each pattern of results at each choice of operating points."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dxecon.decision.people import ROW
from dxecon.decision.testing.joint_results import MAX_CELLS, MAX_PATTERNS, connected
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.search.space import Done, Space

BLOCK = 1_000_000  # numbers multiplied out at once
STACK = 4_000_000  # numbers of joint tables held at once


@dataclass(frozen=True)
class Sums:
    """The mean over draws of sum_s P(x | s) c(s), for each column c of shape (state, row).

    It is NaN at operating points where the model has no value, as when a dependence is infeasible.
    """

    space: Space
    scope: Scope
    columns: Callable[[Scope], list[Array]]
    _known: dict[Done, Array] = field(default_factory=dict)

    def of(self, done: Done) -> Array:
        """(*points, *results, column)."""
        if (wider := one_pass(self.space, done)) not in self._known:
            self._known[wider] = self._at_every_start(wider)
        return self._known[wider].sum(tuple(self.space.added_axes(done, wider)[1]))

    def _at_every_start(self, tests: Done) -> Array:
        space, found = self.space, []
        shape = (*space.grid(tests), *space.shape(tests), len(self.columns(self.scope)))
        for scope in self._scopes(self.scope, space.chosen(())):
            try:
                found.append(self._means(scope, tests))
            except InputError:
                if scope is self.scope:
                    raise
                found.append(np.full(shape[len(space.chosen(())) :], np.nan))
        return np.reshape(found, shape)

    def _means(self, scope: Scope, tests: Done) -> Array:
        """The group with the most points is taken a few at a time, to keep memory flat."""
        space, columns = self.space, self.columns(scope)
        states = len(space.structure.people.states)
        first, *others = independent_groups(space, scope, tests) or [()]
        rest = [_stacked(list(self._tables(scope, group))) for group in others]
        at_once = max(1, STACK // (math.prod(space.shape(first)) * states * scope.rows.draws))
        tables, parts = self._tables(scope, first), []
        while some := list(itertools.islice(tables, at_once)):
            parts.append(_mean_products([_stacked(some), *rest], columns, states))
        sizes = {name: len(options) for name, options in space.options.items()}
        sizes |= dict(zip(tests, space.shape(tests), strict=True))
        order = [name for group in (first, *others) for name in (*self._points(group), *group)]
        total = np.concatenate(parts).reshape(*(sizes[name] for name in order), len(columns))
        return total.transpose(*map(order.index, (*self._points(tests), *tests)), len(order))

    def _points(self, tests: Done) -> tuple[str, ...]:
        return self.space.chosen(tests)[len(self.space.chosen(())) :]

    def _scopes(self, scope: Scope, names: Sequence[str]) -> Iterator[Scope]:
        """Every choice of these points, the last changing fastest."""
        if not names:
            yield scope
            return
        for point in self.space.options[names[0]]:
            inner = scope if point is None else scope.at({names[0]: point})
            yield from self._scopes(inner, names[1:])

    def _tables(self, scope: Scope, group: Done) -> Iterator[Array]:
        """(pattern, state, row) at each choice of the group's points."""
        structure, patterns = self.space.structure, math.prod(self.space.shape(group))
        for inner in self._scopes(scope, self._points(group)):
            try:
                rows = inner.draws_of(structure.joint.names(group))
                if patterns * len(structure.people.states) * rows > MAX_CELLS and group:
                    raise structure.tests[group[0]].place.error(
                        f"the joint distribution of {listed(group)} over {rows:,} draws has more "
                        f"than {MAX_CELLS:,} cells, which is the limit. Use fewer draws."
                    )
                table = structure.joint.table(inner, group) if group else np.ones((1, 1))
            except InputError:
                if inner is self.scope:
                    raise
                table = np.full((patterns, 1, 1), np.nan)
            yield table.reshape(patterns, *table.shape[-2:])


def one_pass(space: Space, done: Done) -> Done:
    """Tests that depend on each other share one pass over the draws, if it needs no more points."""
    block_of = space.structure.joint.block_of
    wider = tuple(test for test, block in block_of.items() if not set(block).isdisjoint(done))
    too_wide = math.prod(space.shape(wider)) > MAX_PATTERNS
    return done if too_wide or space.chosen(wider) != space.chosen(done) else wider


def independent_groups(space: Space, scope: Scope, tests: Done) -> list[Done]:
    """Groups that share no dependence, clinical setting or point; the most points first."""
    joint, axes = space.structure.joint, [space.axes[name] for name in space.chosen(tests)]
    links = [joint.related(scope, test, tests) for test in tests]
    links += [tuple(axis.readers.intersection(tests)) for axis in axes if not axis.at_start]
    # On their curves, tests of one evidence share its settings whatever stood in their place.
    for name, evidence in space.structure.evidence.items():
        if evidence.settings and axes:
            links.append(tuple(test for test in tests if joint.tests[test].evidence == name))
    groups = dict.fromkeys(connected(tests, links).values())
    return sorted(groups, key=lambda group: -math.prod(space.grid(group)))


def _stacked(tables: list[Array]) -> Array:
    return np.concatenate(np.broadcast_arrays(*tables)) if tables[1:] else tables[0]


def _mean_products(tables: list[Array], columns: list[Array], states: int) -> Array:
    """The mean over rows, summed over states, of each product of a cell of every table and a
    column: (*cells, column). It is the matrix product of two sides of like size."""
    sizes = [*map(len, tables), len(columns)]
    sides: list[list[int]] = [[], [len(tables)]]
    for at in sorted(range(len(tables)), key=lambda at: -sizes[at]):
        min(sides, key=lambda side: math.prod(sizes[i] for i in side)).append(at)
    widths = [math.prod(sizes[at] for at in side) for side in sides]
    rows = max(array.shape[ROW] for array in (*tables, *columns))
    step, total = max(1, BLOCK // (states * max(widths))), np.zeros(widths)
    for start in range(0, rows, step):
        block = slice(start, min(start + step, rows))
        factors = [_flat(table, states, block) for table in tables]
        factors.append(np.vstack([_flat(column, states, block) for column in columns]))
        left, right = (_multiplied_out([factors[at] for at in side]) for side in sides)
        total += left @ right.T
    order = [*sides[0], *sides[1]]
    return (total / rows).reshape([sizes[at] for at in order]).transpose(np.argsort(order))


def _multiplied_out(factors: list[Array]) -> Array:
    product = factors[0]
    for factor in factors[1:]:
        product = (product[:, None] * factor).reshape(-1, product.shape[1])
    return product


def _flat(array: Array, states: int, block: slice) -> Array:
    """Some rows of an array that ends in (state, row), as (the other axes, state and row)."""
    part, rows = array if array.shape[ROW] == 1 else array[..., block], block.stop - block.start
    return np.broadcast_to(part, (*part.shape[:-2], states, rows)).reshape(-1, states * rows)
