"""Strategies that have one pathway, and differ only in the numbers of the `with` at its top."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree, nodes
from dxecon.decision.structure import Structure
from dxecon.formulas.formula import no_names
from dxecon.graph.definitions import Computed, Fixed
from dxecon.graph.expressions.side_by_side import OwnNumber
from dxecon.graph.named_values import Value


@dataclass(frozen=True)
class Alike:
    """A model's strategies, in families."""

    first: Mapping[str, str]  # of each strategy that has others like it, the first of them
    numbers: Mapping[str, Mapping[str, float]]  # its own, by the name of their `OwnNumber`
    structure: Structure  # of the firsts alone, each with `OwnNumber`s in its `with`

    def families(self, strategies: Iterable[str]) -> list[list[str]]:
        """Those of these strategies that are in a family, by family."""
        found: dict[str, list[str]] = {}
        for name in strategies:
            if name in self.first:
                found.setdefault(self.first[name], []).append(name)
        return list(found.values())

    def form(self, strategy: str, but_for: Collection[str]) -> Hashable:
        """What it has in common with each strategy that differs from it only in these values."""
        if strategy not in self.first:
            return strategy
        ignored = set(map(_variable, but_for))
        numbers = self.numbers[strategy].items()
        return self.first[strategy], *(number for name, number in numbers if name not in ignored)


_ALIKE: WeakKeyDictionary[Structure, Alike] = WeakKeyDictionary()
_FORMS: WeakKeyDictionary[Tree, tuple[Hashable, dict[str, float]]] = WeakKeyDictionary()


def alike(structure: Structure) -> Alike:
    """Its families, whether they were written with `for` or one by one."""
    if structure not in _ALIKE:
        _ALIKE[structure] = _sorted_out(structure)
    return _ALIKE[structure]


def _sorted_out(structure: Structure) -> Alike:
    families: dict[Hashable, list[str]] = {}
    numbers: dict[str, dict[str, float]] = {}
    for name, tree in structure.strategies.items():
        if type(tree) is Step and tree.replacements and not structure.programmes_of(name):
            if tree not in _FORMS:
                _FORMS[tree] = _form(tree, tree.replacements)
            form, numbers[name] = _FORMS[tree]
            families.setdefault(form, []).append(name)
    first, trees = dict[str, str](), dict[str, Tree]()
    shared: dict[str, Value] = {}  # so that families share what follows from the same number
    for family in (family for family in families.values() if len(family) > 1):
        tree = structure.strategies[family[0]]
        assert type(tree) is Step
        written = dict(tree.replacements or {})
        if _reaches_a_cohort(structure, written):  # each must be run apart, which takes the time
            continue
        for name, value in written.items():
            if (variable := _variable(name)) in numbers[family[0]]:
                own = replace(value, definition=Fixed(OwnNumber(variable).of()))
                written[name] = shared.setdefault(name, own)
        trees[family[0]] = replace(tree, replacements=written)
        first |= dict.fromkeys(family, family[0])
    return Alike(first, numbers, replace(structure, strategies=trees))


def _reaches_a_cohort(structure: Structure, written: Mapping[str, Value]) -> bool:
    values, replaced = structure.graph.values, structure.graph.expand(written)
    followers = structure.followers(replaced).intersection(values)
    return any(hasattr(values[name].definition, "cohort") for name in followers)


@cache
def _variable(name: str) -> str:
    return f"a member's {name}"


def _form(tree: Step, written: Mapping[str, Value]) -> tuple[Hashable, dict[str, float]]:
    """All of a strategy but the plain numbers of its `with`; and those."""
    numbers = {name: _number(value) for name, value in written.items()}
    numbers = {name: number for name, number in numbers.items() if np.isfinite(number)}
    entries = tuple((name, name in numbers or _meaning(value)) for name, value in written.items())
    form = entries, tree.tests, tree.payoff, tuple(map(_part, nodes(tree.then)))
    return form, {_variable(name): number for name, number in numbers.items()}


def _number(value: Value) -> float:
    """NaN if it is not a plain number."""
    written = value.definition
    if type(written) is Computed and not written.inputs:
        return written.formula.evaluate(no_names).item()
    return written.number if type(written) is Fixed else np.nan


def _meaning(value: Value) -> Hashable:
    written = value.definition
    return written.formula.text if type(written) is Computed else id(value)


def _part(node: Tree) -> Hashable:
    match node:
        case Leaf():
            return node.action
        case Split():
            return node.test, *node.branches
        case Chance():
            return id(node)
        case Step():
            return node.tests, node.further_cutoffs, node.payoff, id(node.replacements)
