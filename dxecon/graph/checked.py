"""A value of the model as a node of the graph, which knows its name and refuses what is wrong."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.formulas.formula import CALL
from dxecon.formulas.operations import LARGEST
from dxecon.graph.expressions.nodes import DRAW, Expression, Kind, behind
from dxecon.graph.expressions.rows import ROUNDING, Rows, in_draws
from dxecon.graph.named_values import Range, Value
from dxecon.graph.streams import Array
from dxecon.spec.places import Place


@dataclass(frozen=True)
class Named(Kind):
    """Its one argument is what the name stands for, with every replacement made."""

    name: str
    value: Value
    limits: Range | None

    keeps_to_rows = True

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments | {DRAW} if self.value.random else of_arguments

    def compute(self, rows: Rows, *args: Expression) -> Array:
        values, limits = rows[args[0]], self.limits
        if limits is None and not self.value.finite:
            return values
        low, high = _extremes(np.asarray(values))
        if self.value.finite and not -LARGEST <= low <= high <= LARGEST:
            held = np.abs(values) <= LARGEST
            fault = f"over {LARGEST:g}" if np.isfinite(values).all() else "undefined or infinite"
            remedy = (
                "Look for a division by zero, the log or root of a negative number, or an SD of "
                "zero under a summary curve."
            )
            remedy += _undefined_rows(rows, args)
            raise self._error(f"{fault}{in_draws(~held)}", remedy, *args)
        if limits is None:
            return values
        if low < limits.low - ROUNDING or high > limits.high + ROUNDING:
            outside = (values < limits.low - ROUNDING) | (values > limits.high + ROUNDING)
            if limits.cause:
                where = "" if outside.all() else in_draws(outside)
                raise self._error_saying(f"{limits.cause}{where}", limits.remedy, *args)
            worst = low if low < limits.low - ROUNDING else high
            allowed = f"{limits.low:g} to {limits.high:g}"
            fault = f"outside {allowed}" if np.isfinite(limits.high) else f"below {limits.low:g}"
            found = f"it is {worst:.6g}" if values.size == 1 else f"as far as {worst:.4g}"
            raise self._error(f"{fault}{in_draws(outside)} ({found})", limits.remedy, *args)
        # Only rounding error is left to remove.
        inside = limits.low <= low and high <= limits.high
        return values if inside else np.clip(values, limits.low, limits.high)

    def _error(self, fault: str, remedy: str, *args: Expression) -> InputError:
        return self._error_saying(f"{self.name} is {fault}", remedy, *args)

    def _error_saying(self, lead: str, remedy: str, *args: Expression) -> InputError:
        """It quotes what the user wrote for this value, and behind it."""
        written = [each for each in (*named_behind(args), self) if each.value.text]
        quoted = [
            f"{each.name} = {each.value.text}" + (f" ({where})" if where else "")
            for each in sorted(written, key=lambda each: each.value.place.line or 0)
            for where in [each.value.place.cell_or_line]
        ]
        causes = f" It comes from {listed(quoted, most=6)}." if quoted else ""
        return self.value.place.error(f"{lead}.{causes} {remedy}")


def _extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest, or NaN if any is. Most values are one number, which is quick."""
    return (values.item(), values.item()) if values.size == 1 else (values.min(), values.max())


def _undefined_rows(rows: Rows, nodes: Iterable[Expression]) -> str:
    """A sentence on any rows without a value, in the lookups that these nodes read."""
    found: list[str] = []
    for node in behind(nodes):
        if isinstance(node.kind, Named) and node.kind.name.endswith(CALL):
            with suppress(InputError):  # as when the table changes with the cycle
                found += rows[node].undefined_rows()
    return f" A lookup has no value in {listed(dict.fromkeys(found), most=4)}." if found else ""


def named_behind(nodes: Iterable[Expression]) -> list[Named]:
    """The values of the model that these nodes are, or rest on."""
    return list(dict.fromkeys(node.kind for node in behind(nodes) if isinstance(node.kind, Named)))


def place_of(node: Expression) -> Place:
    """Where the value of this node was written."""
    return named_behind([node])[0].value.place
