"""Variables such as `age`, and putting one node in the place of another."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from dxecon.errors import InputError
from dxecon.graph.expressions.nodes import Expression, Kind, Number
from dxecon.graph.streams import Array


@dataclass(frozen=True)
class Variable(Kind):
    """A name that has a value only in some part of the model. It is an axis until it gets one."""

    name: str
    elsewhere: str = ""  # the error for reading it outside that part

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments | {self.name}

    def compute(self, rows: Any, *args: Expression) -> Array:
        raise InputError(self.elsewhere)


@dataclass(frozen=True, eq=False)
class Given(Kind):
    """Numbers that an analysis or a numerical method has set."""

    values: Array

    is_kept = False

    def compute(self, rows: Any, *args: Expression) -> Array:
        return self.values


def given(numbers: ArrayLike) -> Expression:
    """The node of a number, or of an array whose last axis is of rows."""
    values = np.atleast_1d(np.asarray(numbers, float))
    return (Number(values.item()) if values.shape == (1,) else Given(values)).of()


@dataclass(eq=False)
class Substitution:
    """Makes of any node the same with some others replaced. What rests on none stays as it is."""

    axes: Collection[str]  # each node that is replaced varies along one of these
    instead_of: Callable[[Expression], Expression | None]
    _made: dict[Expression, Expression] = field(default_factory=dict)

    def __call__(self, node: Expression) -> Expression:
        if node.axes.isdisjoint(self.axes):
            return node
        if node not in self._made:
            new = self.instead_of(node)
            self._made[node] = new or node.kind.of(*[self(arg) for arg in node.args])
        return self._made[node]


def binding(variables: Mapping[str, Expression]) -> Substitution:
    """The substitution that gives these variables their values."""

    def value_of(node: Expression) -> Expression | None:
        return variables.get(node.kind.name) if isinstance(node.kind, Variable) else None

    return Substitution(variables.keys(), value_of)


_BOUND: WeakValueDictionary[tuple[Hashable, ...], Expression] = WeakValueDictionary()


def bound(node: Expression, numbers: Mapping[str, float]) -> Expression:
    """The node with its variables set to numbers. While that lives, it is not made again."""
    if node.axes.isdisjoint(numbers):
        return node
    if (found := _BOUND.get(key := (node, *numbers.items()))) is None:
        variables = {name: given(number) for name, number in numbers.items()}
        found = _BOUND[key] = binding(variables)(node)
    return found
