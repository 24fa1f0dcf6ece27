"""The `with` of a member of a family that differs from an earlier member only in its numbers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dxecon.graph.named_values import Graph, Value

With = Mapping[str, Value]


@dataclass(eq=False)
class MemberWith(Mapping[str, Value]):
    """It replaces the same names as `first`, so a check of names need read only that one.

    A family may have thousands, and so each makes its own values only when they are read.
    """

    first: With
    numbers: Sequence[Value]  # each was written at the place of one of those, and reads nothing
    owner: str

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.first)

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def _values(self) -> dict[str, Value]:
        own = {number.place: number for number in self.numbers}
        return {
            name: replace(own[value.place], owner=self.owner, confidential=value.confidential)
            for name, value in self.first.items()
        }


def first_like(replacements: With) -> With:
    """The first `with` that differs from this only in its numbers. That may be this one."""
    return replacements.first if type(replacements) is MemberWith else replacements


def texts(family: Sequence[With], name: str) -> list[str]:
    """What each `with` wrote for a name. All have the same `first_like`."""
    members = (own for own in family if type(own) is MemberWith)
    if (member := next(members, None)) is None:
        return [own[name].text for own in family]
    places = [number.place for number in member.numbers]
    at = places.index(member.first[name].place)
    return [(own.numbers[at] if type(own) is MemberWith else own[name]).text for own in family]


def mentions(replacements: With, word: str) -> bool:
    """Whether any of its values was written with this word. No member's values are made."""
    values = replacements.numbers if type(replacements) is MemberWith else replacements.values()
    return any(word in value.text for value in values)


def reaching(graph: Graph, withs: Iterable[With], names: Collection[str]) -> list[With]:
    """Those that replace any of these values."""
    reaches: dict[int, bool] = {}
    found = []
    for own in withs:
        if (key := id(first := first_like(own))) not in reaches:
            reaches[key] = any(name in names for name in graph.expand(first))
        if reaches[key]:
            found.append(own)
    return found
