"""The numpy back end: the value of any node, in every draw of a run at once."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.shelves import Shelf, Shelves
from dxecon.graph.streams import Array

T = TypeVar("T")

# Probabilities that should sum to one miss it by about this much in floating point.
ROUNDING = 1e-12
FEW_DRAWS = 200
MOST_AVERAGES = 1_000
_FAULTY: ContextVar[list[NDArray[np.bool_]] | None] = ContextVar("faulty draws", default=None)


@dataclass(frozen=True, repr=False)
class Rows:
    """The draws of one run. With `at_means` there is one row, each input at its mean."""

    draws: int
    seed: int
    at_means: bool = False
    # Draws of joint inputs, shared with the rows at the means so that nothing is fitted twice.
    samples: dict[str, Any] = field(default_factory=dict, compare=False)
    # Nodes that are slow to compute, held so that their values outlive their users; and their size.
    kept: dict[Expression, int] = field(default_factory=dict, compare=False)
    # The same for the latest averages over draws, which are small.
    averages: deque[Expression] = field(
        default_factory=lambda: deque(maxlen=MOST_AVERAGES), compare=False
    )
    shelves: Shelves = field(default_factory=Shelves, compare=False)
    notes: dict[str, str] = field(default_factory=dict, compare=False)  # by value
    # What stops the base case or a scenario, but not an analysis that passes through such values.
    faults: dict[str, str] = field(default_factory=dict, compare=False)
    values: WeakKeyDictionary[Expression, Any] = field(
        default_factory=WeakKeyDictionary, compare=False
    )

    def __getitem__(self, node: Expression) -> Any:
        if not node.kind.is_kept:
            return node.kind.compute(self, *node.args)
        if (found := self.values.get(node)) is None:
            found = self.values[node] = node.kind.compute(self, *node.args)
        return found

    def for_workers(self) -> tuple[Any, ...]:
        """With the draws of joint inputs, and nothing that was computed from them."""
        given = {"samples": self.samples, "notes": self.notes, "faults": self.faults}
        return Rows, (self.draws, self.seed, self.at_means), given

    def means(self) -> "Rows":
        """The same run with each input at its mean."""
        return replace(self, at_means=True, values=WeakKeyDictionary())

    def for_trials(self) -> "Rows":
        """At the means, where nothing that is tried leaves a note or a fault."""
        return replace(self.means(), kept={}, notes={}, faults={})

    def quietly(self) -> "Rows":
        """The same rows, in which nothing leaves a note or a fault."""
        return replace(self, notes={}, faults={})

    def shelf(self, nodes: Sequence[Expression]) -> Shelf:
        """For results that rest on these. With few rows they are as soon found again: it is new."""
        return Shelf() if self.at_means or self.draws < FEW_DRAWS else self.shelves.of(nodes)

    def keep(self, node: Expression, size: int, most: int) -> None:
        """Hold a node whose value has `size` numbers, and drop the oldest that are over `most`."""
        self.kept[node] = size
        while len(self.kept) > 1 and sum(self.kept.values()) > most:
            del self.kept[next(iter(self.kept))]


class Values(Protocol):
    """Values by name: all those of a model, or the few that one numerical method reads."""

    @property
    def rows(self) -> Rows: ...

    def expression(self, name: str) -> Expression: ...

    def __getitem__(self, name: str) -> Array: ...

    def remember(self, key: Hashable, inputs: Iterable[str], find: Callable[[Any], T]) -> T: ...


@contextmanager
def faulty_draws() -> Iterator[list[NDArray[np.bool_]]]:
    """Collect the rows of each fault that is told `in_draws`, so that the rest can be tried."""
    noted: list[NDArray[np.bool_]] = []
    token = _FAULTY.set(noted)
    try:
        yield noted
    finally:
        _FAULTY.reset(token)


def in_draws(faulty: NDArray[np.bool_] | np.bool_) -> str:
    """How many draws a fault touches, as words to follow it."""
    while faulty.ndim > 1:  # the axes before the rows are cycles, or places in a tunnel
        faulty = faulty.any(axis=0)
    if (noted := _FAULTY.get()) is not None:
        noted.append(np.atleast_1d(faulty))
    if faulty.size == 1:
        return ""
    count = int(faulty.sum())
    return f" in {100 * count / faulty.size:.3g}% of draws, {count:,} of {faulty.size:,}"
