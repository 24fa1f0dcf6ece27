"""How every analysis varies a model: it changes a base value, and each `with` applies on top."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.graph.definitions import fixed, total
from dxecon.graph.moved import moved
from dxecon.graph.named_values import Definition, Value
from dxecon.graph.scope import Scope
from dxecon.spec.sections.values import REST


def move(structure: Structure, scope: Scope, numbers: Mapping[str, ArrayLike]) -> Scope:
    """The same rows with these base values set to numbers, or to arrays of one for each row."""
    targets = {name: fixed(x) for name, x in numbers.items()}
    if PREVALENCE in targets and a_with_changes_shares(structure):
        del targets[PREVALENCE]
        return _move_shares(structure, move_to(structure, scope, targets), numbers[PREVALENCE])
    return move_to(structure, scope, targets)


def move_to(structure: Structure, scope: Scope, targets: Mapping[str, Definition]) -> Scope:
    """`move`, where a target may be computed from other values."""
    graph = scope.graph
    # One name may stand for a value in each state, and a `with` may act behind any of those.
    members = {
        member: target
        for name, target in targets.items()
        for member in ([name] if name in graph.values else graph.implied.get(name, [name]))
    }
    return scope.redefine(graph.expand(moved(graph, members, structure.with_targets)))


def would_cancel_a_with(structure: Structure, name: str) -> bool:
    """Whether a number written in this formula's place would cut it off from a `with`."""
    graph, value = structure.graph, structure.graph.values[name]
    behind = graph.behind(value.definition.inputs) if value.text else set()
    return not behind.isdisjoint(structure.with_targets)


def a_with_changes_shares(structure: Structure) -> bool:
    """Whether the model has `states`, and a `with` changes the share of people in one."""
    behind = structure.graph.behind(structure.people.partition.names.values())
    return PREVALENCE not in behind and not behind.isdisjoint(structure.with_targets)


def _move_shares(structure: Structure, scope: Scope, prevalence: ArrayLike) -> Scope:
    """Under `states`, prevalence is a sum of shares, so it is they that are moved."""
    people, graph = structure.people, scope.graph
    names = people.partition.names
    shares = people.shares(scope.at({PREVALENCE: prevalence}))
    targets = {
        name: fixed(share)
        for name, share in zip(names.values(), shares, strict=True)
        if graph.values[name].text != REST
    }
    summed = Value(total(names[state] for state in people.diseased), graph.place(PREVALENCE))
    return move_to(structure, scope, targets).redefine({PREVALENCE: summed})
