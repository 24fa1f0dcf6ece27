"""Each scenario and subgroup as cells of its own, and the inputs that it shares with the base case.

As in dxecon, a change to a shared input holds in each of them, unless that one replaces the input.
"""

import logging
import warnings
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dxecon.decision.model import Model
from dxecon.errors import DxeconError
from dxecon.export.cells import Program, translate
from dxecon.export.cells.terms import Axis, Cell
from dxecon.psa.run import Run

logger = logging.getLogger(__name__)

# Of all the variants of one export: the cells that are compared, and the draws that are their own.
MOST_CELLS, MOST_DRAWS = 3_000_000, 5_000_000
_TOO_LARGE = "the export would be too large"


@dataclass
class Variant:
    kind: str  # "scenario" or "subgroup"
    name: str
    changes: list[str]  # the names that it replaces
    program: Program
    # Of its inputs: the base case's cell for each that is the very same.
    shared: dict[Cell, Cell] = field(default_factory=dict)
    # The same for each that is written alike but has other numbers, as after another fit.
    following: dict[Cell, Cell] = field(default_factory=dict)

    @property
    def own(self) -> list[Cell]:
        """Its inputs that the base case does not have."""
        return [cell for cell in self.program.inputs if cell not in self.shared]

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()}: {self.name}"


class Variants(NamedTuple):
    held: list[Variant]
    left_out: list[str]  # a sentence for each


class _LeftOutError(Exception):
    """Says why, and quotes no value."""


def variants_of(base: Program) -> Variants:
    """Those of its model, as far as an export can hold them."""
    model, found = base.run.model, Variants([], [])
    cells = draws = 0
    for kinds, models in model.variants.items():
        for name, own in models.items():
            kind = kinds.removesuffix("s")
            try:
                if cells + size_of(base) > MOST_CELLS:
                    raise _LeftOutError(_TOO_LARGE)
                logger.info("Laying out the %s %s", kind, name)
                changes = list(model.spec.variants[kinds][name])
                variant = _paired(Variant(kind, name, changes, _translated(base, own)), base)
                more = sum(cell.draws.size for cell in variant.own if cell.draws is not None)
                if draws + more > MOST_DRAWS:
                    raise _LeftOutError(_TOO_LARGE)
            except _LeftOutError as why:
                found.left_out.append(f"The {kind} “{name}” is left out, as {why}.")
            else:
                found.held.append(variant)
                cells, draws = cells + size_of(variant.program), draws + more
    return found


def size_of(program: Program) -> int:
    """How many numbers it works out."""
    return sum(cell.value.size for cell in program.cells if cell.formula)


def _translated(base: Program, model: Model) -> Program:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the report gives them
            run = Run(base.run.evaluation.variant(model))
    except DxeconError:
        raise _LeftOutError("it does not run") from None
    if run.simulation.size != base.run.simulation.size:
        raise _LeftOutError("it has another number of draws")
    if (run.strategies, run.effect) != (base.run.strategies, base.run.effect):
        raise _LeftOutError("it has other strategies, or another measure of effect")
    if run.model.structure.people.states != base.run.model.structure.people.states:
        raise _LeftOutError("it has other true states")
    return translate(run, redact=base.redact, in_loops=base.book.in_loops)


def _paired(variant: Variant, base: Program) -> Variant:
    twins = {_origin(cell): cell for cell in reversed(base.inputs)}
    replaced = {name.removeprefix("settings.") for name in variant.changes}
    for cell in variant.program.inputs:
        if (twin := twins.pop(_origin(cell), None)) is None:
            continue
        if twin.hidden and not cell.hidden:
            raise _LeftOutError("it would show a confidential value")
        if not cell.written and not replaced.isdisjoint([cell.name, cell.name.partition(".")[0]]):
            continue  # a setting
        if _are_equal(cell, twin):
            variant.shared[cell] = twin
        elif cell.written and not (cell.axis or cell.hidden):
            variant.following[cell] = twin
            cell.note = "A value typed over the base case's holds here too."
    # A table is shared whole or not at all.
    apart: set[Axis] = {cell.axis for cell in variant.own if cell.axis}
    variant.shared = {cell: twin for cell, twin in variant.shared.items() if cell.axis not in apart}
    return variant


def _origin(cell: Cell) -> tuple[object, ...]:
    """The same for an input of two models if it was written once for both."""
    written = (cell.written.place.keys, cell.written.text) if cell.written else None
    return cell.name, bool(cell.pasted), written


def _are_equal(cell: Cell, twin: Cell) -> bool:
    if cell.secret != twin.secret or (cell.draws is None) != (twin.draws is None):
        return False
    pairs = [(cell.value, twin.value), (cell.draws, twin.draws)]
    return all(a is None or b is None or np.array_equal(a, b, equal_nan=True) for a, b in pairs)
