"""The values that hold in each part of a strategy. Analyses ask here, and apply no `with`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.pathways.flow import Flow
from dxecon.decision.pathways.sources import ACTION
from dxecon.decision.pathways.tree import Split, Step, Tree, opening, withs
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.schedule import Clocks
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.errors import InputError, listed
from dxecon.graph.declare import read_replacement
from dxecon.graph.definitions import fixed
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.traits import Levels, having, kinds_of_people, level_name, levels_in
from dxecon.spec.places import Place
from dxecon.spec.sections.values import NewValue


def opening_scope(structure: Structure, strategy: str, scope: Scope) -> Scope:
    """The scope in which a strategy meets its people: under any `with` above its first branch."""
    for step in opening(structure.strategies[strategy]):
        scope = scope.under_with(step.replacements) if step.replacements else scope
    return scope


def scopes_of(structure: Structure, strategy: str, scope: Scope) -> Iterator[tuple[Tree, Scope]]:
    """Each node of its tree from the top down, with the scope that holds at it."""
    flow = structure.flow(strategy)
    scopes = flow.scopes(scope)
    return ((stop.node, scopes[stop.region]) for stop in flow.stops)


def kinds_under(structure: Structure, strategy: str, scope: Scope) -> list[tuple[Levels, Scope]]:
    """Each combination of the traits that a strategy reads, with the scope of those who have it."""
    if not structure.traits:
        return [({}, scope)]
    read = [name for name in structure.traits if level_name(name) in structure.reads[strategy]]
    unset = [name for name in read if name not in levels_in(structure.traits, scope.graph)]
    kinds = kinds_of_people(structure.traits, unset)
    return [(own, scope.for_kind((*own.items(),), having(structure.traits, own))) for own in kinds]


def changes(
    structure: Structure, strategy: str, scope: Scope
) -> Iterator[tuple[Step, Scope, Collection[str]]]:
    """Each step that replaces values, the scope from there on, and the names that it gives."""
    for node, inner in scopes_of(structure, strategy, scope):
        if isinstance(node, Step) and node.replacements:
            yield node, inner, node.replacements.keys()


@contextmanager
def naming_withs(structure: Structure, strategy: str) -> Iterator[None]:
    """A fault may lie in a strategy's `with`, far from where it shows."""
    try:
        yield
    except InputError as error:
        # A fault in a schedule gives its own line, and no other fault comes from one.
        timing = {name for own in structure.programmes.values() for name in own.schedule}
        given = [each for _, own in withs(structure.strategies[strategy]) for each in own.items()]
        if not (places := list(dict.fromkeys(str(v.place) for n, v in given if n not in timing))):
            if any(name in str(error) for name, _ in given):
                raise type(error)(f"{error} This is in the strategy {strategy!r}.") from None
            raise
        raise type(error)(
            f"{error} This is in the strategy {strategy!r}, which has a `with` at "
            f"{listed(places, most=4)}."
        ) from None


def only_sets(structure: Structure, step: Step, inner: Scope, numbers: Mapping[str, float]) -> bool:
    """Whether these plain numbers do all that one of those `changes` does."""
    others = {name: v for name, v in (step.replacements or {}).items() if name not in numbers}
    read = inner.at(numbers).graph.behind([*structure.read_in(step), *structure.people.names])
    certain = all(np.ptp(inner[name]) == 0 for name in numbers)
    return certain and read.isdisjoint(inner.graph.expand(others))


def numbers_as_values(numbers: Mapping[str, ArrayLike], place: Place) -> dict[str, Value]:
    """For a step of a strategy that an analysis makes."""
    return {name: Value(fixed(number), place) for name, number in numbers.items()}


def with_numbers(tree: Tree, numbers: Mapping[str, ArrayLike], place: Place) -> Tree:
    """The same tree, in which these values are these numbers."""
    return Step(tree, replacements=numbers_as_values(numbers, place))


def with_written(
    tree: Tree, changes: Mapping[str, NewValue], place: Place, *, instead_of: Collection[str]
) -> Tree:
    """The same tree under these changes, with some names taken out of the `with` at its top."""
    if isinstance(tree, Step) and tree.replacements:
        kept = {name: value for name, value in tree.replacements.items() if name not in instead_of}
        tree = replace(tree, replacements=kept)
    new = {name: read_replacement(name, raw, place, stream=name) for name, raw in changes.items()}
    return Step(tree, replacements=new)


def readings(
    structure: Structure, scope: Scope, strategies: Iterable[str] | None = None
) -> Iterator[tuple[str, Test, Scope]]:
    """Each strategy with each test that it reads, and the scope in which that test was done.

    A test whose results vary with age or time has a scope for each round, with the clocks set.
    """
    for strategy in structure.strategies if strategies is None else strategies:
        for flow, scopes, rounds in _flows_with_rounds(structure, strategy, scope):
            for node, _, done_in, _ in flow.stops:
                if isinstance(node, Split):
                    test, inner = structure.tests[node.test], scopes[done_in[node.test]]
                    read = map(inner.expression, structure.joint.names([test.name]))
                    if rounds and any(not own.axes.isdisjoint(CLOCKS) for own in read):
                        yield from ((strategy, test, inner.at(clocks)) for clocks in rounds())
                    else:
                        yield strategy, test, inner


def flows_of(
    structure: Structure, strategy: str, scope: Scope
) -> Iterator[tuple[Flow, list[Scope]]]:
    """For each kind of person: its tree and each track that it leads to, with their scopes."""
    return ((flow, scopes) for flow, scopes, _ in _flows_with_rounds(structure, strategy, scope))


def _flows_with_rounds(
    structure: Structure, strategy: str, scope: Scope
) -> Iterator[tuple[Flow, list[Scope], Callable[[], list[Clocks]] | None]]:
    flow = structure.flow(strategy)
    for _, own in kinds_under(structure, strategy, scope):
        yield flow, (scopes := flow.scopes(own)), None
        for name, region in dict.fromkeys(
            (at.source.name, at.region) for at in flow.places if at.source.kind == ACTION
        ):
            if programme := structure.programmes.get(name):
                for track in programme.tracks.values():
                    rounds = partial(_clocks_of_rounds, programme, track.name, scopes[region])
                    yield track.flow, track.flow.scopes(scopes[region]), rounds


def _clocks_of_rounds(programme: Programme, track: str, scope: Scope) -> list[Clocks]:
    """At each round of a track at which the schedule lets anyone be due."""
    following = programme.following(scope)
    return [following.calendar.clocks(at) for at in sorted(following.due_cycles.get(track, ()))]
