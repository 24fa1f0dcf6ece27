"""Small results of long work, kept without the large arrays that went into them.

A node's value lasts as long as the node, and a node holds all that it rests on. So these are found
by the form of the nodes, which holds no value.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dxecon.graph.expressions.nodes import Expression, behind

MOST_SHELVED = 25_000_000  # numbers, on all shelves
MOST_SHELVES = 64


@dataclass
class Shelf:
    """Results that rest on the same nodes."""

    results: dict[Hashable, Any] = field(default_factory=dict)
    size: int = 0

    def put(self, key: Hashable, result: object, size: int) -> None:
        """Keep a result of `size` numbers, if there is room."""
        if self.size + size <= MOST_SHELVED // 4:
            self.results[key], self.size = result, self.size + size


@dataclass
class Shelves:
    _by_form: dict[Hashable, Shelf] = field(default_factory=dict)

    def of(self, nodes: Sequence[Expression]) -> Shelf:
        """That of these nodes, or of any that were made alike. The longest unused are dropped."""
        places = {node: at for at, node in enumerate(behind(nodes))}
        form = (
            *(places[node] for node in nodes),
            *((node.kind, *(places[arg] for arg in node.args)) for node in places),
        )
        shelves = self._by_form
        shelf = shelves.pop(form, None) or Shelf()
        while len(shelves) >= MOST_SHELVES or sum(s.size for s in shelves.values()) > MOST_SHELVED:
            del shelves[next(iter(shelves))]
        shelves[form] = shelf
        return shelf
