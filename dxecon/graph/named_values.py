"""A model's named values: how each is defined, and which others it reads."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from dxecon.errors import listed, nearest
from dxecon.formulas.formula import CALL, no_function
from dxecon.graph.expressions.nodes import Expression
from dxecon.spec.places import Place
from dxecon.spec.sections.values import Prebuilt

MAX_CHAIN = 100
PRICE_INDEX = "price_index"
# The sections whose names may stand, or be left out, in front of a value's.
_PREFIXES = (
    *("parameters", "evidence", "tests", "dependence", "pathways", "strategies", "outcomes"),
    *("markov", "cohorts", "lookups", "traits", "programmes"),
)


class Definition(Protocol):
    """How a value is written. In a `Scope`, which says what its inputs are, it gives a node."""

    @property
    def inputs(self) -> frozenset[str]: ...

    def expression(self, scope: Any) -> Expression: ...


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    remedy: str
    cause: str = ""  # what to say instead, where a value outside it can mean only one thing


PROBABILITY = Range(
    0, 1, "Write it as a proportion; if it is uncertain, use a beta or logitnormal distribution."
)


@dataclass(frozen=True)
class Value(Prebuilt):
    """What a name stands for: how it is defined, where it was written, and what was said of it."""

    definition: Definition = field(compare=False)  # nodes are told apart by what it gives
    place: Place
    text: str = ""  # as written; empty for a value that dxecon derives
    label: str = ""
    source: str = ""
    confidential: bool = False
    public: object = field(default=None, compare=False)
    warning: str = ""
    random: str = ""  # for an uncertain input, the name of the input or joint input drawn
    finite: bool = True  # false where being undefined is an answer, as for a curve's slope
    irreplaceable: str = ""  # why a user cannot replace it, if that is so
    owner: str = ""  # of a replacement: the strategy, pathway or cohort that it holds in


@dataclass(frozen=True)
class Shadow:
    """A replacement that reads the value it replaces, as in `cost: cost * 2`."""

    definition: Definition
    name: str
    outer: Value

    @property
    def inputs(self) -> frozenset[str]:
        return (self.definition.inputs - {self.name}) | self.outer.definition.inputs

    def expression(self, scope: Any) -> Expression:
        return self.definition.expression(scope.redefine({self.name: self.outer}))


def _shadowing(name: str, value: Value, outer: Value) -> Value:
    """`value` in place of `outer`, which it reads. As in `x: normal(x, 1)`, both may be drawn.

    They then need different streams, or the two draws would have the same rank.
    """
    own: Any = value.definition
    while hasattr(own, "stream") and own.stream in _streams(outer.definition):
        own = replace(own, stream=f"{own.stream} again")
    return replace(value, definition=Shadow(own, name, outer), random=value.random or outer.random)


def layers(value: Value) -> list[Value]:
    """A value and, for as long as one reads the value that it replaced, that other."""
    return (
        [value, *layers(value.definition.outer)]
        if isinstance(value.definition, Shadow)
        else [value]
    )


def beneath(value: Value, new: Value, *, instead_of: Value) -> Value:
    """`value` with one of its `layers` exchanged. Those above still apply on top."""
    if value is instead_of:
        return new
    if not isinstance(value.definition, Shadow):
        return value
    outer = beneath(value.definition.outer, new, instead_of=instead_of)
    return replace(value, definition=replace(value.definition, outer=outer))


def _streams(written: Definition) -> set[str]:
    if isinstance(written, Shadow):
        return _streams(written.definition) | _streams(written.outer.definition)
    return {written.stream} if hasattr(written, "stream") else set()


@dataclass(frozen=True)
class Graph:
    values: Mapping[str, Value]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    # Replacing a name can redefine others: giving a test an fpf moves it onto its curve.
    implied: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)

    def resolve(self, name: str, place: Place, *, also: Iterable[str] = ()) -> str:
        """The value that a user means to change by `name`, with or without its section in front."""
        if name in self.values and (why := self.values[name].irreplaceable):
            raise place.error(why)
        section, _, rest = name.partition(".")
        spellings = [name, *(f"{part}.{name}" for part in _PREFIXES), f"{section}.states.{rest}"]
        for spelling in [*spellings, rest] if section in _PREFIXES else spellings:
            if spelling in self.values or spelling in self.implied:
                return spelling
        raise place.error(self.unknown(name, also))

    def place(self, name: str) -> Place:
        return self.values[name].place if name in self.values else Place(keys=(name,))

    def is_confidential(self, name: str) -> bool:
        """Whether this value is marked so, or one that it stands for."""
        return any(self.values[each].confidential for each in self._meant_by(name))

    def reveals_secret(self, name: str) -> bool:
        """Whether it is confidential, or rests on a value that is."""
        return bool(self.reached(name, self._marked))

    def hides_replacement(self, name: str, as_written: "Graph") -> bool:
        """Whether what replaces this value is confidential. `as_written` has nothing replaced."""
        return self.is_confidential(name) or as_written.reveals_secret(name)

    def reached(self, name: str, among: Collection[str]) -> set[str]:
        """The first of `among` on each way back from this value, in a graph not yet checked."""
        seen: set[str] = set()
        waiting = self._meant_by(name) if among else []
        while waiting:
            if (each := waiting.pop()) in self.values and each not in seen:
                seen.add(each)
                waiting.extend(() if each in among else self.values[each].definition.inputs)
        return seen.intersection(among)

    @cached_property
    def _marked(self) -> frozenset[str]:
        return frozenset(name for name, value in self.values.items() if value.confidential)

    def _meant_by(self, name: str) -> list[str]:
        return [each for each in (name, *self.implied.get(name, ())) if each in self.values]

    def unknown(self, name: str, also: Iterable[str] = ()) -> str:
        if name.endswith(CALL):
            lookups = [other.removesuffix(CALL) for other in self.values if other.endswith(CALL)]
            return no_function(name.removesuffix(CALL), lookups)
        if name + CALL in self.values:
            return f"{name} is a lookup, so it needs a value to look up, as in {name}(age)."
        if name.startswith(start := f"{PRICE_INDEX}."):
            years = [own.removeprefix(start) for own in self.values if own.startswith(start)]
            if years := list(filter(str.isdecimal, years)):
                return (
                    f"the price index has no figure for {name.removeprefix(start)}. It has "
                    f"{len(years)} years, from {years[0]} to {years[-1]}. Add that one to it."
                )
            return "a price year needs an index. Add `price_year` and `price_index` to `settings`."
        parts = [other for other in self.values if other.startswith(name + ".")]
        hint = f" Did you mean {parts[0]!r}?" if parts else nearest(name, [*self.values, *also])
        head = name.rpartition(".")[0] + "."
        if not hint and (siblings := [n for n in self.values if n.startswith(head)]):
            hint = f" There are {listed(siblings, most=8)}."
        return f"no value is named {name!r}.{hint or ' Define it under `parameters`.'}"

    def expand(self, replacements: Mapping[str, Value]) -> dict[str, Value]:
        """Replacements with all that they imply, ready for `redefine`."""
        expanded: dict[str, Value] = {}
        for name in replacements:
            for other, implied in self.implied.get(name, {}).items():
                # A test that moves along its curve keeps a change such as `sensitivity * 0.7`.
                old = self.values.get(other, implied)
                expanded[other] = beneath(old, implied, instead_of=layers(old)[-1])
        for name, value in replacements.items():
            if name in value.definition.inputs and name in self.values:
                value = _shadowing(name, value, expanded.get(name) or self.values[name])
            expanded[name] = value
        return expanded

    def redefine(self, values: Mapping[str, Value]) -> "Graph":
        return replace(self, values={**self.values, **values})

    def check(self, names: Iterable[str]) -> None:
        """Refuse an unknown name, or a cycle, anywhere behind these values."""
        depths: dict[str, int] = {}

        def depth(name: str, path: tuple[str, ...]) -> int:
            value = self.values[name]
            if name in path:
                cycle = " -> ".join((*path[path.index(name) :], name))
                raise value.place.error(
                    f"these formulas form a cycle, so none can be computed: {cycle}. "
                    "Give one of them a number or a distribution."
                )
            if len(path) + depths.get(name, 0) > MAX_CHAIN:
                raise value.place.error(
                    f"formulas rest on each other over {MAX_CHAIN} deep, which is the limit."
                )
            if name not in depths:
                inputs = sorted(value.definition.inputs)
                for unknown in (other for other in inputs if other not in self.values):
                    # The formula of a value with a price year is not one that the user wrote.
                    is_quoted = value.text not in ("", unknown) and not hasattr(
                        value.definition, "year"
                    )
                    quoted = f"in {value.text!r}, " if is_quoted else ""
                    raise value.place.error(quoted + self.unknown(unknown))
                depths[name] = 1 + max((depth(each, (*path, name)) for each in inputs), default=0)
            return depths[name]

        for name in names:
            depth(name, ())

    def behind(
        self, names: Iterable[str], stop: Callable[[Definition], bool] | None = None
    ) -> set[str]:
        """These names and every value that they rest on, but not behind a `stop`."""
        found: set[str] = set()
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                written = self.values[name].definition
                waiting.extend(() if stop and stop(written) else written.inputs)
        return found
