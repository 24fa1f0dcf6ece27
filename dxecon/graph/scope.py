"""From names to nodes. Every replacement of a value is made here, before anything is evaluated."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from dxecon.graph.checked import Named
from dxecon.graph.definitions import Fixed, fixed
from dxecon.graph.expressions.nodes import DRAW, Expression
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.streams import Array

T = TypeVar("T")


@dataclass(eq=False)
class Scope:
    """What each name stands for in one part of a model, and the rows in which to evaluate it.

    A scope makes a new node only for what differs from the scope around it. A node's value lasts
    as long as some scope holds that node.
    """

    graph: Graph
    rows: Rows
    parent: "Scope | None" = None
    changed: frozenset[str] = frozenset()  # against the parent
    held: frozenset[str] = frozenset()  # set by an analysis, whatever a `with` says
    # What each value that a `with` has replaced was before any did.
    before_withs: Mapping[str, Value] = field(default_factory=dict, repr=False)
    _known: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    _stale: dict[str | frozenset[str], bool] = field(default_factory=dict, repr=False)
    # For each kind of person: the graph and the memos of its scope, which would hold this one.
    _kinds: dict[Hashable, tuple[Any, ...]] = field(default_factory=dict, repr=False)
    # Of a kind: the same values, as the parent's changes to that kind in the grandparent.
    _swapped: "Scope | None" = field(default=None, repr=False)

    def __getitem__(self, name: str) -> Array:
        """The value of this name: one number, or one for each row."""
        return self.rows[self.expression(name)]

    def for_workers(self) -> tuple[Any, ...]:
        """Without the nodes that it has made."""
        around = self.parent, self.changed, self.held, self.before_withs
        return Scope, (self.graph, self.rows, *around)

    def expression(self, name: str) -> Expression:
        """The node that this name stands for."""
        if name not in self._known:
            if (owner := self.owner((name,))) is self:
                value = self.graph.values[name]
                named = Named(name, value, self.graph.ranges.get(name))
                self._known[name] = named.of(value.definition.expression(self))
            else:
                self._known[name] = owner.expression(name)
        return self._known[name]

    def remember(self, key: Hashable, inputs: Iterable[str], find: Callable[["Scope"], T]) -> T:
        """Find what rests on `inputs` alone, once for all scopes that agree on them."""
        owner = self.owner(inputs)
        if key not in owner._known:
            owner._known[key] = find(owner)
        return owner._known[key]

    def owner(self, names: Iterable[str]) -> "Scope":
        """The outermost scope in which these values are what they are here."""
        scope, names = self, tuple(names)
        while scope.parent is not None:
            if not any(map(scope._is_stale, names)):
                scope = scope.parent
            elif (
                (other := scope._swapped) and other.parent and not any(map(other._is_stale, names))
            ):
                scope = other.parent
            else:
                break
        return scope

    def _is_stale(self, name: str) -> bool:
        if name not in self._stale:
            inputs = self.graph.values[name].definition.inputs
            if name not in self.changed and inputs not in self._stale:  # many may share these
                self._stale[inputs] = any(map(self._is_stale, inputs))
            self._stale[name] = name in self.changed or self._stale[inputs]
        return self._stale[name]

    @property
    def outermost(self) -> "Scope":
        """The model's own values, before any `with` or analysis."""
        return self if self.parent is None else self.parent.outermost

    def changed_since(self, other: "Scope") -> frozenset[str] | None:
        """The values that were replaced in making this from another; None if it was not so made."""
        if self is other:
            return frozenset()
        earlier = self.parent.changed_since(other) if self.parent else None
        return None if earlier is None else earlier | self.changed

    def redefine(self, values: Mapping[str, Value], *, hold: bool = False) -> "Scope":
        """With these values in place of others. With `hold`, in every part of the model."""
        changed = frozenset(values)
        held = self.held | changed if hold else self.held
        return Scope(self.graph.redefine(values), self.rows, self, changed, held, self.before_withs)

    def for_kind(self, key: Hashable, levels: Mapping[str, Value]) -> "Scope":
        """`redefine`, for the people who have these levels of traits, which `key` stands for.

        Each kind's nodes are made once, and an analysis makes only those that rest on its change.
        """
        if key not in self._kinds:
            self._kinds[key] = self.graph.redefine(levels), {}, {}, {}
        graph, known, stale, moved = self._kinds[key]
        around = self.held, self.before_withs, known
        inner = Scope(graph, self.rows, self, frozenset(levels), *around, stale)
        if self.parent is not None:
            unmoved = self.parent.for_kind(key, levels)
            inner._swapped = Scope(graph, self.rows, unmoved, self.changed, *around, moved)
        return inner

    def with_nodes(self, nodes: Mapping[str, Expression]) -> "Scope":
        """Where these names stand for these very nodes."""
        inner = self.redefine({n: Value(Fixed(x), self.graph.place(n)) for n, x in nodes.items()})
        inner._known.update(nodes.items())
        return inner

    def under_with(self, replacements: Mapping[str, Value]) -> "Scope":
        """The same rows under a `with`, which replaces values and all that depends on them."""
        free = {
            name: value
            for name, value in self.graph.expand(replacements).items()
            if name not in self.held and value is not self.graph.values.get(name)
        }
        if not free:
            return self
        inner = self.redefine(free)
        inner.graph.check(free)
        old = {name: self.graph.values[name] for name in free if name in self.graph.values}
        inner.before_withs = old | dict(self.before_withs)
        return inner

    def at(self, numbers: Mapping[str, ArrayLike], *, hold: bool = False) -> "Scope":
        """The same rows with some values set outright, to numbers or to one for each row.

        That cuts them off from any `with` behind them, so an analysis uses `moving.move`.
        """
        values = {name: Value(fixed(x), self.graph.place(name)) for name, x in numbers.items()}
        return self.redefine(self.graph.expand(values), hold=hold)

    def draws_of(self, names: Iterable[str]) -> int:
        """How many draws these values have, without computing them: 1 if none is uncertain."""
        uncertain = any(DRAW in self.expression(name).axes for name in names)
        return self.rows.draws if uncertain and not self.rows.at_means else 1
