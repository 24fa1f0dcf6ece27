"""Strategies that differ only in when their rounds are, followed together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.pathways.sources import ACTION, Source
from dxecon.decision.pathways.tree import Step
from dxecon.decision.pathways.versions import kinds_under
from dxecon.decision.people import STATE
from dxecon.decision.screening.programmes import Programme, ProgrammeTotal
from dxecon.decision.screening.rounds import MEASURES
from dxecon.decision.screening.schedule import Calendar, Rounds, Timing
from dxecon.decision.structure import Structure
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.member_withs import With, texts
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

T = TypeVar("T")


def schedule_families(structure: Structure, strategies: Iterable[str]) -> list[list[str]]:
    """These strategies, in groups within which nothing differs but the schedules."""
    if not structure.programmes:
        return [[name] for name in strategies]
    alike: dict[str, list[str]] = {}
    for name in strategies:
        alike.setdefault(structure.exemplar[name], []).append(name)
    found: list[list[str]] = []
    for first, members in alike.items():
        withs = _withs(structure, members) if members[1:] else [{}]
        others = [name for name in withs[0] if not _only_sets_rounds(structure, first, name)]
        groups: dict[str, list[str]] = {}
        for member, key in zip(members, _keys(withs, others), strict=True):
            groups.setdefault(key, []).append(member)
        found += groups.values()
    return found


def family_totals(structure: Structure, family: Sequence[str], scope: Scope) -> Array | None:
    """Cost and QALYs for each person, as (measure, strategy, row), of one of those groups.

    None if something has replaced the totals of a programme, which then do not count as they are.
    """
    ledger, flow = ledger_of(structure, family[0], scope), structure.flow(family[0])
    rows, shares = scope.rows, ledger.shares
    found = np.zeros((len(MEASURES), len(family), 1))
    for source, inner, reach in ledger.entries:
        if not _programme(structure, source):
            amounts = (rows[source.amount(measure, inner)] for measure in MEASURES)
            each = [(shares * rows[reach] * amount).sum(axis=STATE) for amount in amounts]
            found = found + np.stack(np.broadcast_arrays(*each))[:, None]
    kinds = kinds_under(structure, family[0], scope)
    for (_, kind), group in zip(kinds, ledger.groups, strict=True):
        for place, (source, inner, reach) in zip(flow.places, group.entries, strict=True):
            if not (programme := _programme(structure, source)):
                continue
            names = (name for own in source.payoffs.values() if own for name in own.names)
            if not all(_is_total(inner.graph.values[name].definition) for name in names):
                return None
            members = _Members(structure, family, kind, place.region)
            calendar = programme.following(inner).calendar
            schedules = tuple(members.rounds(t.timing, calendar) for t in programme.tracks.values())
            totals = rows[programme.under_schedules(inner, schedules)]
            found = found + np.einsum("sr,fsmr->mfr", shares * rows[reach], totals)
    return found


def _programme(structure: Structure, source: Source) -> Programme | None:
    return structure.programmes.get(source.name) if source.kind == ACTION else None


def _is_total(definition: object) -> bool:
    return isinstance(definition, ProgrammeTotal)


def _withs(structure: Structure, family: Sequence[str]) -> list[With]:
    """Strategies are alike only if each opens with a `with`."""
    trees = map(structure.strategies.__getitem__, family)
    return [
        tree.replacements for tree in trees if type(tree) is Step and tree.replacements is not None
    ]


def _keys(withs: Sequence[With], names: Sequence[str]) -> list[str]:
    """For each `with`, what it wrote for these names."""
    written = zip(*(texts(withs, name) for name in names), strict=True)
    return list(map(";".join, written)) if names else [""] * len(withs)


def _touched(structure: Structure, name: str) -> set[str]:
    replaced = {name, *structure.graph.implied.get(name, ())}
    return replaced | structure.followers(replaced)


def _only_sets_rounds(structure: Structure, strategy: str, name: str) -> bool:
    """Whether this value reaches a strategy's results through nothing but the ages of rounds."""
    values, touched = structure.graph.values, _touched(structure, name)
    outside = structure.read_in(structure.strategies[strategy])
    read = {name for name in outside if not _is_total(values[name].definition)}
    read.update(outside & structure.with_targets)
    read.update(structure.people.names, *(t.names.values() for t in structure.traits.values()))
    for each in structure.programmes.values():
        read.update(each.history.inputs, each.history.chain.timing.values(), each.read_in_rounds)
    return touched.isdisjoint(read)


@dataclass
class _Members:
    """The strategies of a family, where one kind of person enters a programme."""

    structure: Structure
    names: Sequence[str]
    scope: Scope  # of that kind of person
    region: int

    def __post_init__(self) -> None:
        self._withs = _withs(self.structure, self.names)

    def rounds(self, timing: Timing, calendar: Calendar) -> tuple[Rounds, ...]:
        """Those of one track, in each strategy."""

        def whole(scope: Scope) -> Rounds:
            return timing.cycles(Arguments(timing.nodes(scope), scope.rows), calendar)

        def cycles(name: str, *, is_age: bool = True) -> list[int]:
            return self._each([name], lambda scope: calendar.cycle_at(scope, name, is_age=is_age))

        if not timing.is_regular(timing.nodes(self._scope(0))):
            return tuple(self._each(timing.names, whole))
        first, last, every = timing.regular
        return tuple(
            map(calendar.regular, cycles(first), cycles(last), cycles(every, is_age=False))
        )

    def _each(self, inputs: Sequence[str], find: Callable[[Scope], T]) -> list[T]:
        """What rests on `inputs` alone, found once for all the strategies that agree on them."""
        names = [n for n in self._withs[0] if not _touched(self.structure, n).isdisjoint(inputs)]
        keys = _keys(self._withs, names)
        known = {
            key: find(self._scope(at)) for key, at in {k: at for at, k in enumerate(keys)}.items()
        }
        return [known[key] for key in keys]

    def _scope(self, at: int) -> Scope:
        return self.structure.flow(self.names[at]).scopes(self.scope)[self.region]
