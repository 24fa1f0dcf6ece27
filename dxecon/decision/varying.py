"""Working with values that differ `by` true state, or by another test's result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from dxecon.graph.declare import Declarations
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE, By, Varying
from dxecon.spec.sections.values import ByTrait

T = TypeVar("T")
U = TypeVar("U")


def pick(varying: Varying[Any], given: Mapping[str, str]) -> Any:
    """The one case that holds, given the state and the result of each test."""
    while isinstance(varying, By):
        varying = varying.cases[given[varying.key]]
    return varying


def narrow(varying: Varying[T], key: str, label: str) -> Varying[T]:
    """What is left to vary once one state or result is known."""
    if not isinstance(varying, By):
        return varying
    if varying.key == key:
        return narrow(varying.cases[label], key, label)
    return By(varying.key, {k: narrow(case, key, label) for k, case in varying.cases.items()})


def each(varying: Varying[Any]) -> Iterator[Any]:
    """Every case, however deep."""
    if isinstance(varying, By):
        for case in varying.cases.values():
            yield from each(case)
    else:
        yield varying


def convert(varying: Varying[Any], change: Callable[[Any], U]) -> Varying[U]:
    """The same cases, each changed."""
    if isinstance(varying, By):
        return By(varying.key, {k: convert(case, change) for k, case in varying.cases.items()})
    return change(varying)


def tests_behind(*varyings: Varying[Any]) -> list[str]:
    """The tests on whose results these vary."""
    found: list[str] = []
    for varying in varyings:
        if isinstance(varying, By):
            found += [varying.key, *tests_behind(*varying.cases.values())]
    return [key for key in dict.fromkeys(found) if key != TRUE_STATE]


def _by_trait(spec: Varying[Any], place: Place) -> Any:
    """As it is read where a value can vary by nothing else."""
    if isinstance(spec, dict):
        raise place.error(
            "give each level one value. For categories, put `by` under each of those."
        )
    if not isinstance(spec, By):
        return spec
    cases = {level: _by_trait(case, place / level) for level, case in spec.cases.items()}
    return ByTrait.model_construct(by=spec.key, **cases)


@dataclass(frozen=True)
class Conditions:
    """What `by` may name here, and the cases that each needs."""

    values: Declarations
    states: Sequence[str]
    results_of: Callable[[object, Place], Sequence[str]] | None = None

    def declare(
        self,
        name: str,
        spec: Varying[Any],
        place: Place,
        one: Callable[[str, Any, Place], Varying[T]],
    ) -> Varying[T]:
        """Declare `spec` by `one`; under `by`, once for each case, with the case in its name."""
        if not isinstance(spec, By):
            return one(name, spec, place)
        key, cases = spec.key, spec.cases
        if key in self.values.traits:
            return one(name, _by_trait(spec, place), place)
        if key == TRUE_STATE:
            place.every(cases, self.states, "state")
        elif self.results_of:
            place.every(cases, self.results_of(key, place / "by"), f"{key} result")
        else:
            raise (place / "by").error(
                f"{key!r} is not a trait, and only a probability can vary by a test. Write `by: "
                "state`, or put this amount on the branch that follows the result."
            )
        declared = {
            label: self.declare(f"{name}.{label}", case, place / label, one)
            for label, case in cases.items()
        }
        varying = By(key, declared)
        if members := [member for member in each(varying) if isinstance(member, str)]:
            self.values.group(name, members, place)
        return varying
