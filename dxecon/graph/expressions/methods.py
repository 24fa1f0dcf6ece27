"""A numerical method, such as a copula or a cohort's trace, as one node of the graph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from dxecon.graph.expressions.nodes import DRAW, Expression, Kind
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.expressions.substitution import Substitution, binding, given
from dxecon.graph.streams import Array

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Arguments:
    """The arguments of a numerical method by name, with any variables that it has set."""

    nodes: Mapping[str, Expression]
    rows: Rows
    variables: Mapping[str, Expression] = field(default_factory=dict)
    _steady: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def _bind(self) -> Substitution:
        return binding(self.variables)

    def expression(self, name: str) -> Expression:
        return self.variables.get(name) or self._bind(self.nodes[name])

    def __getitem__(self, name: str) -> Array:
        return self.rows[self.expression(name)]

    def at(self, variables: Mapping[str, ArrayLike]) -> "Arguments":
        """The same with these variables set to numbers, or set anew."""
        return self.with_variables({name: given(numbers) for name, numbers in variables.items()})

    def with_variables(self, variables: Mapping[str, Expression]) -> "Arguments":
        return replace(self, variables={**self.variables, **variables})

    def remember(self, key: Hashable, inputs: Iterable[str], find: Callable[["Arguments"], T]) -> T:
        """Find what rests on `inputs` alone. If they read no variable, that is done only once."""
        if any(not self.nodes[name].axes.isdisjoint(self.variables) for name in inputs):
            return find(self)
        if key not in self._steady:
            self._steady[key] = find(self)
        return self._steady[key]

    def axes(self, names: Iterable[str]) -> frozenset[str]:
        """Those along which any of these varies, before a variable is set."""
        return frozenset().union(*(self.nodes[name].axes for name in names))

    def draws_of(self, names: Iterable[str]) -> int:
        """How many draws these have, without computing them: 1 if none is uncertain."""
        return self.rows.draws if DRAW in self.axes(names) and not self.rows.at_means else 1


class Method(Kind):
    """A node that reads its arguments by their names in the model."""

    names: tuple[str, ...]

    def reading(self, values: Values) -> Expression:
        """Its node, with each argument as it is in these values."""
        return self.of(*[values.expression(name) for name in self.names])

    def arguments(self, rows: Rows, *args: Expression) -> Arguments:
        return Arguments(dict(zip(self.names, args, strict=False)), rows)
