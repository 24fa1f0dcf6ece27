"""Rows of values, computed when first asked for and again only where something has changed."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dxecon.errors import listed
from dxecon.formulas.operations import LARGEST
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.streams import Array

T = TypeVar("T")

# Probabilities that should sum to one miss it by about this much in floating point.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Rows:
    """The draws of one run. With `at_means` there is one row, each input at its mean."""

    draws: int
    seed: int
    at_means: bool = False
    # Draws of joint inputs, shared with the rows at the means so that nothing is fitted twice.
    samples: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    kept: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)  # of cohorts
    notes: dict[str, str] = field(default_factory=dict, compare=False, repr=False)  # by value
    # What stops the base case or a scenario, but not an analysis that passes through such values.
    faults: dict[str, str] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Fixed:
    """A number, or one for each row."""

    values: Array
    inputs: frozenset[str] = frozenset()

    def evaluate(self, scope: "Scope") -> Array:
        return self.values


@dataclass(eq=False)
class Scope:
    """A graph under some rows. Every value is an array of one number, or of one for each row."""

    graph: Graph
    rows: Rows
    parent: "Scope | None" = None
    changed: frozenset[str] = frozenset()  # against the parent
    pinned: frozenset[str] = frozenset()  # held by an analysis, whatever a `with` says
    # What each value that a `with` has replaced was before any did.
    before_withs: Mapping[str, Value] = field(default_factory=dict, repr=False)
    _known: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    _stale: dict[str, bool] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: str) -> Array:
        if name in self._known:
            return self._known[name]
        owner = self.owner((name,))
        if name not in owner._known:
            owner._known[name] = owner._checked(name)
        return owner._known[name]

    def remember(self, key: Hashable, inputs: Iterable[str], compute: Callable[["Scope"], T]) -> T:
        """Compute anything that rests on `inputs` alone once for all scopes that agree on them."""
        owner = self.owner(inputs)
        if key not in owner._known:
            owner._known[key] = compute(owner)
        return owner._known[key]

    def owner(self, names: Iterable[str]) -> "Scope":
        """The outermost scope in which these values are what they are here."""
        scope, names = self, tuple(names)
        while scope.parent is not None and not any(map(scope._is_stale, names)):
            scope = scope.parent
        return scope

    def _is_stale(self, name: str) -> bool:
        if name not in self._stale:
            inputs = self.graph.values[name].node.inputs
            self._stale[name] = name in self.changed or any(map(self._is_stale, inputs))
        return self._stale[name]

    def redefine(self, values: Mapping[str, Value], *, pin: bool = False) -> "Scope":
        changed = frozenset(values)
        pinned = self.pinned | changed if pin else self.pinned
        return Scope(
            self.graph.redefine(values), self.rows, self, changed, pinned, self.before_withs
        )

    def replace(self, replacements: Mapping[str, Value]) -> "Scope":
        """The same rows under a `with`, which replaces values and all that depends on them."""
        free = {
            name: value
            for name, value in self.graph.expand(replacements).items()
            if name not in self.pinned and value is not self.graph.values.get(name)
        }
        if not free:
            return self
        inner = self.redefine(free)
        inner.graph.check(free)
        old = {name: self.graph.values[name] for name in free if name in self.graph.values}
        inner.before_withs = old | dict(self.before_withs)
        return inner

    def at(self, numbers: Mapping[str, ArrayLike], *, pin: bool = False) -> "Scope":
        """The same rows with some values set outright, to numbers or to one for each row.

        That cuts them off from any `with` behind them, so an analysis uses `moving.move`.
        """
        values = {
            name: Value(Fixed(np.atleast_1d(np.asarray(number, float))), self.graph.place(name))
            for name, number in numbers.items()
        }
        return self.redefine(self.graph.expand(values), pin=pin)

    def draws_of(self, names: Iterable[str]) -> int:
        """How many draws these values have, without computing them: 1 if none is uncertain."""
        uncertain = any(self.graph.values[name].random for name in self.graph.behind(names))
        return self.rows.draws if uncertain and not self.rows.at_means else 1

    def _checked(self, name: str) -> Array:
        value = self.graph.values[name]
        values = value.node.evaluate(self)
        if value.finite and not (held := np.abs(values) <= LARGEST).all():
            fault = f"over {LARGEST:g}" if np.isfinite(values).all() else "undefined or infinite"
            raise value.place.error(
                f"{name} is {fault}{self.extent(~held)}."
                f"{self.causes([name])} Look for a division by zero, the log or root of a "
                "negative number, or an SD of zero under a summary curve."
            )
        if (limits := self.graph.ranges.get(name)) is None:
            return values
        low, high = values.min(), values.max()
        if low < limits.low - ROUNDING or high > limits.high + ROUNDING:
            outside = (values < limits.low - ROUNDING) | (values > limits.high + ROUNDING)
            worst = low if low < limits.low - ROUNDING else high
            allowed = f"{limits.low:g} to {limits.high:g}"
            fault = f"outside {allowed}" if np.isfinite(limits.high) else f"below {limits.low:g}"
            found = f"it is {worst:.6g}" if values.size == 1 else f"as far as {worst:.4g}"
            raise value.place.error(
                f"{name} is {fault}{self.extent(outside)} ({found}).{self.causes([name])} "
                f"{limits.remedy}"
            )
        # Only rounding error is left to remove.
        inside = limits.low <= low and high <= limits.high
        return values if inside else np.clip(values, limits.low, limits.high)

    def extent(self, faulty: np.ndarray[Any, Any] | np.bool_) -> str:
        """How many draws a fault touches, as words to follow it."""
        while faulty.ndim > 1:  # the axes before the rows are cycles, or places in a tunnel
            faulty = faulty.any(axis=0)
        if faulty.size == 1:
            return ""
        count = int(faulty.sum())
        return f" in {100 * count / faulty.size:.3g}% of draws, {count:,} of {faulty.size:,}"

    def causes(self, names: Iterable[str]) -> str:
        """A sentence that quotes what the user wrote for these values, and behind them."""
        names = list(names)
        behind = self.graph.behind(names)
        quoted = [
            f"{name} = {value.text}" + (f" (line {value.place.line})" if value.place.line else "")
            for name, value in self.graph.values.items()
            if name in behind and value.text
        ]
        return f" It comes from {listed(quoted, most=6)}." if quoted else ""
