"""One file's people, with each column and formula that is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from dxecon.errors import InputError, listed, plural
from dxecon.formulas.formula import Formula
from dxecon.formulas.operations import LARGEST
from dxecon.graph.streams import Array
from dxecon.synthesis.models.markers.cohort import Cohort, Marker, censoring_notes
from dxecon.synthesis.models.markers.options import MarkerOptions
from dxecon.synthesis.models.markers.reading import columns
from dxecon.synthesis.models.markers.reading.definitions import Definitions
from dxecon.synthesis.models.markers.reading.repeats import repeated_rows
from dxecon.tables import Source, Table, read_table
from dxecon.tables.cells import squeezed
from dxecon.tables.filters import Filter, as_values, kept_rows

DIGITS = 11  # significant, of a formula's value


@dataclass(frozen=True, eq=False)
class Rows:
    source: str
    cohort: Cohort
    notes: list[str]
    identifiers: NDArray[np.object_] | None = field(repr=False)


def open_table(source: Source, options: MarkerOptions) -> Table:
    """The rows that `where` keeps."""
    reference = squeezed(options.reference or "")
    table = read_table(
        source, header=lambda cells: reference in map(squeezed, cells), columns=options.columns
    )
    if not len(table):
        raise InputError(
            f"{table.source}: there are no people under the header. Add a row for each."
        )
    if not options.reference:
        raise InputError(
            f"{table.source}: name the column of true states, with `reference` or --reference. "
            f"The columns are {listed(filter(None, table.header), most=30)}."
        )
    if not options.where:
        return table
    filters = [Filter(_column(table, key), as_values(own)) for key, own in options.where.items()]
    if not (rows := kept_rows(table, filters, range(len(table)))):
        raise InputError(f"{table.source}: `where` keeps nobody. Relax it.")
    return table.keeping(rows)


def _column(table: Table, name: str) -> int:
    at = table.asked_for(name)
    return table.require(name) if at is None else at


def read_rows(
    table: Table, options: MarkerOptions, definitions: Definitions, wanted: Sequence[str]
) -> Rows:
    """Those with a known true state, in an order that the file's own does not change."""
    reference = _column(table, options.reference or "")
    states = columns.read_states(table, reference, options.diseased, options.healthy)
    identifiers = (
        columns.read_identifiers(table, _column(table, options.id)) if options.id else None
    )
    notes, known = [] if options.id else repeated_rows(table), ~np.isnan(states)
    if not known.all():
        unknown = plural(int((~known).sum()), "person has", "people have")
        notes.append(
            f"{unknown} no {table.header[reference]}, and are left out. If a marker decided who "
            "had the reference standard, every accuracy is biased."
        )
        table = table.keeping(np.flatnonzero(known).tolist())
    markers: dict[str, Marker] = {}
    for name in definitions.behind(wanted):
        if name in definitions.formulas:
            markers[name], own = _formula(table, name, definitions.formulas[name], markers)
        else:
            levels, at = definitions.levels.get(name, ()), _column(table, name)
            markers[name], own = columns.read_marker(table, at, name, levels, options.missing)
        notes += own
    cohort = Cohort(states[known] == 1, markers)
    order = np.lexsort([*(marker.values[0] for marker in markers.values()), cohort.diseased])
    if options.complete_only:
        order = order[cohort.measured(markers)[order]]
        if lacking := len(cohort) - len(order):
            notes.append(
                f"Every result leaves out the {lacking:,} of {len(cohort):,} who lack a marker."
            )
    identifiers = None if identifiers is None else identifiers[known][order]
    return Rows(table.source, cohort.of(order), notes, identifiers)


def _formula(
    table: Table, name: str, formula: Formula, markers: dict[str, Marker]
) -> tuple[Marker, list[str]]:
    parts = [markers[own] for own in formula.in_order]
    if formula.text == parts[0].name:  # only another name for it
        return replace(parts[0], name=name), []
    values = formula.evaluate(lambda own: markers[own].values[0])
    measured = np.logical_and.reduce([part.measured for part in parts])
    for row in np.flatnonzero(measured & ~(np.abs(values) <= LARGEST)).tolist():
        where = listed(f"{part.name} is {part.values[0, row]:.6g}" for part in parts)
        raise InputError(
            f"{table.place(row)}: {name} is undefined or infinite, as {where}. Change the formula, "
            "as in log(A + 1), or correct the row."
        )
    values = _rounded(np.where(measured, values, np.nan))
    return Marker(name, values[None]), censoring_notes(name, parts)


def _rounded(values: Array) -> Array:
    """So that 1.3 - 1.1 ties with 0.8 - 0.6, and with a cut-off of 0.2."""
    distinct, position = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.{DIGITS}g}") for value in distinct.tolist()])[position]
