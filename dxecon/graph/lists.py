"""A list that is replaced as a whole, as the ages of a track's rounds are."""

from collections.abc import Sequence
from dataclasses import dataclass

from dxecon.graph.checked import Named
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.named_values import Value
from dxecon.graph.streams import Array
from dxecon.spec.places import Place


@dataclass(frozen=True, eq=False)
class Listed:
    """With `members` of None, it only marks a name that a list may replace."""

    name: str
    place: Place
    members: Sequence[Value] | None = None

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset().union(*(member.definition.inputs for member in self.members or ()))

    def expression(self, scope: Values) -> Expression:
        members = (
            Named(f"{self.name}.{at}", member, None).of(member.definition.expression(scope))
            for at, member in enumerate(self.members or (), 1)
        )
        return _Members(self).of(*members)


@dataclass(frozen=True)
class _Members(Kind):
    written: Listed

    def compute(self, rows: Rows, *args: Expression) -> Array:
        raise self.written.place.error(f"{self.written.name} is a list, so no formula can read it.")


def members_of(node: Expression) -> Sequence[Expression] | None:
    """Of a named list, or None if nothing has replaced it. One number is a list of one."""
    (given,) = node.args
    if not isinstance(given.kind, _Members):
        return [node]
    return None if given.kind.written.members is None else given.args


def check_target(value: Value, old: Value | None) -> None:
    """Refuse a list in the place of a value that is one number."""
    takes_a_list = old is not None and isinstance(old.definition, Listed)
    if isinstance(value.definition, Listed) and not takes_a_list:
        raise value.place.error(
            "expected a number, a distribution or a formula, but found a list. Only the `ages` of "
            "a track take one. To try several values, use `for` or a sweep."
        )
