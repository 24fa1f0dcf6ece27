"""A lookup as columns of cells."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from dxecon.export.program.formulas import as_term
from dxecon.export.program.frames import Frame
from dxecon.export.program.terms import ROWS, Axis, Cell, InexpressibleError, Term, op
from dxecon.formulas.formula import CALL
from dxecon.graph.lookups import Lookup
from dxecon.graph.named_values import Value
from dxecon.graph.nodes import Computed
from dxecon.graph.streams import Array
from dxecon.spec.sections.lookups import NEAREST

if TYPE_CHECKING:
    from dxecon.export.program.values import Values


def table(values: "Values", frame: Frame, name: str, value: Value, node: Lookup) -> Cell:
    """The column of its values, beside that of its keys."""
    title = name.removesuffix(CALL)
    fresh = Axis(ROWS, title, len(node.keys), value.source)
    keys = values.input(
        (title, id(node)), Cell(f"{title}.key", fresh), lambda: (node.keys, None), keep=node
    )
    axis = keys.axis or fresh
    axis.keys = keys

    def column(label: str, find: Callable[[], tuple[Array, Array | None]], *basis: Value) -> Cell:
        cell = Cell(f"{title}.{label}", axis, written=value, basis=list(basis))
        secret = any(each.confidential for each in (value, *basis))
        return values.input((axis, label, *map(id, basis)), cell, find, secret, basis)

    def read(key: str, at: Term | None = None) -> Term:
        if key not in node.columns:
            return values.read(frame, key, at)
        return column(key, lambda: (node.columns[key][:, 0], None))

    def stored() -> tuple[Array, Array | None]:
        means, draws = (scope[name].table for scope in (frame.means, frame.draws))  # type: ignore[attr-defined]
        return means[:, 0], draws if draws.shape[-1] > 1 else None

    outside = [] if isinstance(node.value, str) else list(node.value.inputs - node.columns.keys())
    if value.confidential and values.redact:
        return column("value", stored)
    try:
        if isinstance(node.value, str):
            formula = read(node.value)
        elif isinstance(node.value, Computed):
            formula = as_term(node.value.formula, read)
        else:
            formula = values.drawn(node.value, read, values.random(frame, node.name, axis))
    except InexpressibleError as error:
        formula = cell = column("value", stored, *frame.basis(outside).values())
        cell.pasted = str(error) if outside else ""
    if formula.axis is not axis:
        raise InexpressibleError(f"the table {title} changes with the cycle")
    if isinstance(formula, Cell):
        return formula
    return values.named(f"{title}.value", formula, written=value)


def value_at(values: "Values", frame: Frame, name: str, at: Term) -> Term:
    node, rows = frame.means.graph.values[name].node, values.read(frame, name)
    assert isinstance(node, Lookup) and rows.axis and rows.axis.keys
    found = op("lookup", rows.axis.keys, rows, at)
    if node.beyond == NEAREST:
        return found
    beyond = values.read(frame, node.beyond) if node.beyond else op("undefined")
    return op("ifelse", op("within", rows.axis.keys, at), found, beyond)
