"""Strategies that have one pathway, and differ only in the numbers of their `with`s and nodes."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dxecon.decision.pathways.tree import Chance, Judgement, Leaf, Split, Step, Tree, nodes
from dxecon.decision.structure import Structure
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.scope import Scope
from dxecon.graph.templates import taken_apart, with_variables


class _Written(NamedTuple):
    """One of a strategy's own values."""

    name: str
    value: Value
    within: int | None  # the id of its `with`; none for a node's chance, cost or QALYs
    variables: list[str]  # a name for each number in it


@dataclass
class _Form:
    """A strategy taken apart. Two with the same `parts` differ only in their `numbers`."""

    parts: list[Hashable] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)  # by variable
    written: list[_Written] = field(default_factory=list)
    _seen: dict[Hashable, int] = field(default_factory=dict)  # many paths may lead to one node

    @classmethod
    def of(cls, strategy: str, tree: Tree, graph: Graph) -> "_Form":
        form = cls()
        for node in nodes(tree):
            form.parts.append(_shape(node))
            for name in _names_at(node):
                if not name.startswith(f"strategies.{strategy}."):
                    form.parts.append(name)
                elif form._is_new(name):
                    form._add(name, graph.values[name], None, is_top=False)
            if isinstance(node, Step) and (own := node.replacements) and form._is_new(id(own)):
                form.parts.append(tuple(own))
                for name, value in own.items():
                    form._add(name, value, id(own), is_top=node is tree)
        return form

    @property
    def of_nodes(self) -> list[_Written]:
        return [own for own in self.written if own.within is None]

    def _is_new(self, key: Hashable) -> bool:
        count = len(self._seen)
        self.parts.append(at := self._seen.setdefault(key, count))
        return at == count

    def _add(self, name: str, value: Value, within: int | None, *, is_top: bool) -> None:
        form, numbers = taken_apart(value)
        variables = [_variable(len(self.numbers) + at) for at in range(len(numbers))]
        if is_top and form is None:
            variables = [_variable(name)]
        self.parts.append(form)
        self.numbers.update(zip(variables, numbers, strict=True))
        self.written.append(_Written(name, value, within, variables))


@dataclass(frozen=True)
class Alike:
    """A model's strategies, in families."""

    first: Mapping[str, str]  # of each strategy that has others like it, the first of them
    numbers: Mapping[str, Mapping[str, float]]  # those in which it differs, by `OwnNumber`
    of_nodes: Mapping[str, Sequence[_Written]]  # the values of its nodes, if they have any
    structure: Structure  # of the firsts alone, each with `OwnNumber`s for those numbers

    def families(self, strategies: Iterable[str], scope: Scope) -> list[list[str]]:
        """Those of these strategies that are in a family, and whose nodes are as written."""
        found: dict[str, list[str]] = {}
        for name in strategies:
            first = self.first.get(name)
            if first and self._is_as_written(name, scope) and self._is_as_written(first, scope):
                found.setdefault(first, []).append(name)
        return list(found.values())

    def form(self, strategy: str, but_for: Collection[str], scope: Scope) -> Hashable:
        """What it shares with each strategy that differs only in what it sets these values to."""
        if strategy not in self.first or not self._is_as_written(strategy, scope):
            return strategy
        ignored = set(map(_variable, but_for))
        numbers = self.numbers[strategy].items()
        return self.first[strategy], *(number for name, number in numbers if name not in ignored)

    def _is_as_written(self, strategy: str, scope: Scope) -> bool:
        return all(scope.graph.values[own.name] is own.value for own in self.of_nodes[strategy])


_ALIKE: WeakKeyDictionary[Structure, Alike] = WeakKeyDictionary()
_FORMS: WeakKeyDictionary[Tree, dict[str, _Form]] = WeakKeyDictionary()


def alike(structure: Structure) -> Alike:
    """Its families, whether they were written with `for` or one by one."""
    if structure not in _ALIKE:
        _ALIKE[structure] = _sorted_out(structure)
    return _ALIKE[structure]


def _sorted_out(structure: Structure) -> Alike:
    first, trees = dict[str, str](), dict[str, Tree]()
    numbers: dict[str, dict[str, float]] = {}
    of_nodes: dict[str, list[_Written]] = {}
    shared: dict[Hashable, Value] = {}  # so that families share what follows from the same number
    for family in _by_form(structure):
        name, form = next(iter(family.items()))
        varied = {
            v for own in family.values() for v, x in own.numbers.items() if x != form.numbers[v]
        }
        written = [own for own in form.written if not varied.isdisjoint(own.variables)]
        if _reaches_a_cohort(structure, written):  # each must be run apart, which takes the time
            continue
        values: dict[int | None, dict[str, Value]] = {}
        for own in written:
            new = with_variables(own.value, [v if v in varied else "" for v in own.variables])
            is_plain = own.variables == [_variable(own.name)]
            values.setdefault(own.within, {})[own.name] = (
                shared.setdefault(own.name, new) if is_plain else new
            )
        tree = _rewritten(structure.strategies[name], values, {})
        trees[name] = Step(tree, replacements=values[None]) if None in values else tree
        for member, each in family.items():
            first[member], of_nodes[member] = name, each.of_nodes
            numbers[member] = {v: x for v, x in each.numbers.items() if v in varied}
    return Alike(first, numbers, of_nodes, replace(structure, strategies=trees))


def _by_form(structure: Structure) -> list[dict[str, _Form]]:
    """Each two or more strategies that have one form. Programmes are followed another way."""
    families: dict[Hashable, dict[str, _Form]] = {}
    for name, tree in structure.strategies.items():
        if structure.programmes_of(name):
            continue
        if name not in (known := _FORMS.setdefault(tree, {})):
            known[name] = _Form.of(name, tree, structure.graph)
        own = [each.name for each in known[name].of_nodes]
        if not own or (structure.with_targets.isdisjoint(own) and not structure.followers(own)):
            families.setdefault(tuple(known[name].parts), {})[name] = known[name]
    return [family for family in families.values() if len(family) > 1]


def _reaches_a_cohort(structure: Structure, written: Iterable[_Written]) -> bool:
    values = structure.graph.values
    replaced = structure.graph.expand({own.name: own.value for own in written})
    followers = structure.followers(replaced).intersection(values)
    return any(hasattr(values[name].definition, "cohort") for name in followers)


def _rewritten(
    node: Tree, values: Mapping[int | None, dict[str, Value]], withs: dict[int, dict[str, Value]]
) -> Tree:
    """With these values in its `with`s. `withs` holds those made, as each is made only once."""
    if isinstance(node, Step):
        if own := node.replacements:
            own = withs.setdefault(id(own), {**own, **values.get(id(own), {})})
        return replace(node, then=_rewritten(node.then, values, withs), replacements=own)
    if isinstance(node, Leaf):
        return node
    branches = {key: _rewritten(then, values, withs) for key, then in node.branches.items()}
    return replace(node, branches=branches)


def _variable(key: str | int) -> str:
    return f"a member's {key}"


def _shape(node: Tree) -> Hashable:
    """All of a node but its values. One whose values vary by state is like no other."""
    match node:
        case Leaf():
            return node.action
        case Split():
            return node.test, *node.branches
        case Chance():
            return id(node) if isinstance(node, Judgement) or not _names_at(node) else Chance
        case Step():
            payoff = bool(node.payoff) if _names_at(node) else id(node.payoff)
            return node.tests, node.further_cutoffs, payoff, bool(node.replacements)


def _names_at(node: Tree) -> list[str]:
    """Those of its chance, or its cost and QALYs, if each is one value."""
    named: list[object] = []
    if type(node) is Chance:
        named = [node.chance]
    elif isinstance(node, Step) and node.payoff:
        named = [node.payoff.cost, node.payoff.qalys]
    names = [name for name in named if isinstance(name, str)]
    return names if names == named else []
