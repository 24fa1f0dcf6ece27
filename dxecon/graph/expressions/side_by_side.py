"""Models that differ only in a few numbers, worked out at once as the rows of one.

Short arrays take less time than the Python that hands them on. So the rows of many members of a
family are laid end to end, and pass through each node together.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.expressions.substitution import Variable, bound
from dxecon.graph.streams import Array

MEMBER = "member of a family"  # the axis of all that rests on a member's own numbers


@dataclass(frozen=True)
class OwnNumber(Variable):
    """A number of which each member has its own."""

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments | {self.name, MEMBER}


@dataclass(frozen=True, repr=False, kw_only=True)
class SideBySide(Rows):
    """The `width` rows of the first member, then those of the second, and so on.

    A node that is not `is_by_row` is worked out for one member at a time, in the rows of `one`.
    """

    one: Rows
    members: tuple[Mapping[str, float], ...] = field(compare=False)  # by `OwnNumber`'s name
    width: int
    _held: list[Expression] = field(default_factory=list, compare=False)  # to keep their values

    def __getitem__(self, node: Expression) -> Any:
        if (found := self.values.get(node)) is not None:
            return found
        if MEMBER not in node.axes:
            found = self.one[node]
            if not isinstance(found, np.ndarray) or found.shape[-1] == 1:
                return found
            found = self._joined([found] * len(self.members))
        elif isinstance(node.kind, OwnNumber):
            found = np.repeat([own[node.kind.name] for own in self.members], self.width)
        elif node.kind.is_by_row(*node.args):
            return super().__getitem__(node)
        else:
            self._held.extend(each := [bound(node, own) for own in self.members])
            found = self._joined([self.one[own] for own in each])
        self.values[node] = found
        return found

    def apart(self, values: Array) -> Array:
        """Values whose last axis is of these rows, with axes (member, row) in its place."""
        before, shape = values.shape[:-1], (len(self.members), self.width)
        return values[..., None] if values.shape[-1] == 1 else values.reshape(*before, *shape)

    def _joined(self, each: list[Array]) -> Array:
        if not all(
            isinstance(own, np.ndarray) and own.shape[-1] in (1, self.width) for own in each
        ):
            raise InputError("The members of this family cannot be laid side by side.")
        joined = np.empty((*each[0].shape[:-1], len(each), self.width))
        for at, own in enumerate(each):
            joined[..., at, :] = own
        return joined.reshape(*joined.shape[:-2], -1)
