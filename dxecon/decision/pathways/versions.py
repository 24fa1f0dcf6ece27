"""The values that hold in each part of a strategy. Its `with`s are applied here, and only here."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from dxecon.decision.pathways.tree import Split, Step, Tree, children, opening
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.graph.definitions import fixed
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.spec.places import Place


def opening_scope(structure: Structure, strategy: str, scope: Scope) -> Scope:
    """The scope in which a strategy meets its people: under any `with` above its first branch."""
    for step in opening(structure.strategies[strategy]):
        scope = scope.under_with(step.replacements) if step.replacements else scope
    return scope


def scopes_of(tree: Tree, scope: Scope) -> Iterator[tuple[Tree, Scope]]:
    """Each node, from the top down, with the scope that holds at it."""
    inner: dict[tuple[Scope, int], Scope] = {}  # many paths may lead to one written `with`
    waiting = [(tree, scope)]
    while waiting:
        node, scope = waiting.pop()
        if isinstance(node, Step) and node.replacements:
            if (key := (scope, id(node.replacements))) not in inner:
                inner[key] = scope.under_with(node.replacements)
            scope = inner[key]
        yield node, scope
        waiting += [(child, scope) for child in reversed(children(node))]


def changes(tree: Tree, scope: Scope) -> Iterator[tuple[Step, Scope, Collection[str]]]:
    """Each step that replaces values, the scope from there on, and the names that it gives."""
    for node, inner in scopes_of(tree, scope):
        if isinstance(node, Step) and node.replacements:
            yield node, inner, node.replacements.keys()


def only_sets(structure: Structure, step: Step, inner: Scope, numbers: Mapping[str, float]) -> bool:
    """Whether these plain numbers do all that one of those `changes` does."""
    others = {name: v for name, v in (step.replacements or {}).items() if name not in numbers}
    read = inner.at(numbers).graph.behind([*structure.read_in(step), *structure.people.names])
    certain = all(np.ptp(inner[name]) == 0 for name in numbers)
    return certain and read.isdisjoint(inner.graph.expand(others))


def numbers_as_values(numbers: Mapping[str, float], place: Place) -> dict[str, Value]:
    """For a step of a strategy that an analysis makes."""
    return {name: Value(fixed(number), place) for name, number in numbers.items()}


def readings(
    structure: Structure, scope: Scope, strategies: Iterable[str] | None = None
) -> Iterator[tuple[str, Test, Scope]]:
    """Each strategy with each test that it reads, and the scope in which it does."""
    for strategy in structure.strategies if strategies is None else strategies:
        for node, inner in scopes_of(structure.strategies[strategy], scope):
            if isinstance(node, Split):
                yield strategy, structure.tests[node.test], inner
