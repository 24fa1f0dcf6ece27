"""Tables of draws that do not have a heading for each strategy's cost and QALYs, made so."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.errors import InputError, listed, plural
from dxecon.psa.external import headings
from dxecon.psa.external.headings import COST, PARTS, Results
from dxecon.tables import Table
from dxecon.tables.cells import is_number, squeezed
from dxecon.tables.grid import STATISTIC
from dxecon.tables.table import Column, Numbers

DRAW, STRATEGY = "draw", "strategy"
# Of each, the first that a table has is the one. heemod writes `.strategy_names` and `.index`.
_STRATEGIES = (
    *(STRATEGY, "strategyname", "strategynames", "strategies", "strategyid", "intervention"),
    *("treatment", "trt", "arm", "option", "alternative", "comparator"),
)
_TOTAL = re.compile(r"(grand )?total( costs?)?|all|overall|sum", re.IGNORECASE)
_HESIM = ("category", "dr", "grpid")  # these place a row, and are not inputs

Codes = NDArray[np.intp]


class Reshaped(NamedTuple):
    table: Table  # with a row for each draw
    results: Results  # of the parts that it holds
    notes: list[str]
    draws: tuple[str, ...] = ()  # what a long table calls each


def is_header(cells: Sequence[str]) -> bool:
    """Of a long table, or of Amua's."""
    names = set(map(squeezed, cells))
    is_long = not names.isdisjoint(_STRATEGIES) and any(map(headings.part_named, cells))
    return is_long or {"iteration", "parameters"} <= names


def strategy_column(table: Table) -> int | None:
    """The column that makes a table long, by saying which strategy each row is of."""
    names = list(map(squeezed, table.header))
    at = next((names.index(name) for name in _STRATEGIES if name in names), None)
    if at is None or all(headings.results_of(table)[0].values()):
        return None
    # In a file of one part, `Treatment` may head a strategy's own column.
    has_parts = any(map(headings.part_named, table.header))
    is_plain = names[at].startswith(STRATEGY) or not table.has_numbers(at)
    return at if is_plain or (has_parts and len(set(table.cells(at))) < len(table)) else None


def _parts(table: Table, columns: Collection[int], given: Collection[str]) -> dict[str, int]:
    """Which of these columns is headed as the costs, and which as the QALYs."""
    found = {}
    for part in PARTS:
        own = [at for at in columns if headings.part_named(table.header[at]) == part]
        own = [at for at in own if table.header[at] in given] or own
        if len(own) > 1:
            raise InputError(
                f"{table.source}: {listed(repr(table.header[at]) for at in own)} could each hold "
                f'the {part}. Choose one, as in `--column "{part}={table.header[own[0]]}"`.'
            )
        if own:
            found[part] = own[0]
    return found


def _blocks(table: Table) -> dict[int, range]:
    """Amua heads an empty column with each outcome, and follows it with one for each strategy."""
    starts = [at for at, name in enumerate(table.header) if name and table.is_blank(at)]
    repeated = {name for name, count in Counter(table.header).items() if name and count > 1}
    alike: dict[tuple[str, ...], dict[int, range]] = defaultdict(dict)
    for start in starts:
        if names := tuple(takewhile(repeated.__contains__, table.header[start + 1 :])):
            alike[names][start] = range(start + 1, start + 1 + len(names))
    return next((blocks for blocks in alike.values() if len(blocks) > 1), {})


def from_blocks(table: Table, given: Collection[str]) -> Reshaped | None:
    """Amua's layout, if the table has it. `given` has the names that the user assigned."""
    if not (blocks := _blocks(table)):
        return None
    parts, results = _parts(table, blocks, given), {}
    for part in PARTS:
        if part not in parts:
            raise InputError(
                f"{table.source}: the outcomes are {listed(table.header[at] for at in blocks)}. "
                f"Say which of them is the {part}, as in `--column {part}=HEADING`."
            )
        columns = blocks[parts[part]]
        results[part] = {headings.titled(table.header[at]): at for at in columns}
        if len(results[part]) < len(columns):
            raise InputError(f"{table.source}: two strategies have one name. Rename one.")
    names = {table.header[at] for at in blocks[parts[COST]]}
    header = [
        "" if name in names or table.is_blank(at) else name for at, name in enumerate(table.header)
    ]
    for start in parts.values():
        for at in blocks[start]:
            header[at] = f"{table.header[start]} ({table.header[at]})"
    unread = [table.header[start] for start in blocks if start not in parts.values()]
    return Reshaped(
        replace(table, header=tuple(header)), results, headings.output_notes(table, unread)
    )


def from_long(table: Table, strategy: int, given: Collection[str]) -> Reshaped:
    """A row for each strategy in each draw. What is the same for every strategy is an input."""
    if not (parts := _parts(table, range(len(table.header)), given)):
        raise InputError(
            f"{table.source}: each row is of one strategy, but nothing is headed as costs or as "
            f"QALYs, among {listed(filter(None, table.header))}. Give each a column of its own, "
            "and name any unusual heading, as in `--column cost=HEADING --column qalys=HEADING`."
        )
    draw = headings.draw_column(table)
    table, notes = _without_statistics(table, draw)
    if not len(table):
        raise InputError(f"{table.source}: there are no draws under the header.")
    table, category, said = _totals(table, parts)
    of_strategy, strategies = _labels(table, strategy)
    of_category, categories = _labels(table, category)
    if draw is not None:
        of_draw, draws = _labels(table, draw, by_number=True)
    else:
        of_draw, draws = _in_order(table, [of_strategy, of_category]), []
        said.append(
            f"{table.source}: no column numbers the draws, so each strategy's rows are paired in "
            "order. If one does, name it with `--column draw=HEADING`."
        )
    axes = {
        DRAW: (of_draw, draws or [str(at + 1) for at in range(of_draw.max() + 1)]),
        STRATEGY: (of_strategy, strategies),
        "category": (of_category, categories),
    }
    rows = _grid(table, axes, [draw, strategy, category, *parts.values()])
    first = rows[:, 0, 0]
    header = [DRAW]
    columns: list[Column] = [Numbers(np.arange(1.0, len(first) + 1))]
    results: Results = {part: {} for part in parts}
    for part, at in parts.items():
        totals = table.numbers(at)[rows].sum(axis=-1)
        for name, values in zip(map(headings.titled, strategies), totals.T, strict=True):
            results[part][name] = len(columns)
            header.append(f"{part}.{name}")
            columns.append(Numbers(values))
    unread = []
    for at, name in enumerate(table.header):
        if not name or at in (draw, *parts.values()) or squeezed(name) in _STRATEGIES + _HESIM:
            continue
        codes = _codes(table, at)
        if (codes[rows] == codes[first, None, None]).all():
            header.append(name)
            columns.append(table.column_at(at, first.tolist()))
        else:
            unread.append(name)
    numbers = [table.row_numbers[row] for row in first]
    wide = replace(
        table, header=tuple(header), columns=tuple(columns), row_numbers=numbers, above=()
    )
    notes += said + headings.output_notes(table, unread)
    return Reshaped(wide, results, notes, tuple(draws))


def _without_statistics(table: Table, draw: int | None) -> tuple[Table, list[str]]:
    cells = [] if draw is None else table.cells(draw)
    words = [text for text in dict.fromkeys(cells) if STATISTIC.fullmatch(text)]
    if not words:
        return table, []
    note = f"{table.source}: the rows of {listed(words)} summarise the draws, and are not read."
    return table.keeping([row for row, text in enumerate(cells) if text not in words]), [note]


def _totals(table: Table, parts: Collection[str]) -> tuple[Table, int | None, list[str]]:
    """hesim's costs by category: the rows of their total, or else the column to add up over."""
    at = table.find("category")
    cells = [] if at is None else table.cells(at)
    categories = list(dict.fromkeys(cells))
    if len(categories) < 2 or list(parts) != [COST]:
        return table, None, []
    if totals := list(filter(_TOTAL.fullmatch, categories)):
        return table.keeping([row for row, text in enumerate(cells) if text in totals]), None, []
    return table, at, [f"{table.source}: each cost is the sum of {listed(categories)}."]


def _labels(
    table: Table, column: int | None, *, by_number: bool = False
) -> tuple[Codes, list[str]]:
    """Each row's position among a column's values, and those: as they come, or by their numbers."""
    if column is None:
        return np.zeros(len(table), np.intp), [""]
    table.check(column)
    cells = table.cells(column)
    if "" in cells:
        raise InputError(
            f"{table.place(cells.index(''))}: {table.header[column]} is blank, but every row needs "
            "one. Fill it in, or delete the whole row."
        )
    if by_number and all(map(is_number, set(cells))):
        codes, numbers = pd.factorize(table.numbers(column), sort=True)
        return codes, [f"{number:.15g}" for number in numbers]
    codes, labels = pd.factorize(np.array(cells, object))
    return codes, list(labels)


def _in_order(table: Table, keys: list[Codes]) -> Codes:
    """With no column of draws, a strategy's first row is its first draw, and so on."""
    draws = pd.Series(keys[0]).groupby(keys).cumcount().to_numpy()
    if not draws.any():
        raise InputError(
            f"{table.source}: there is one row for each strategy, so these are means and not the "
            "draws of a PSA. Give a row for each strategy in each draw. For the ICERs of means, "
            "use `incremental_table` in Python."
        )
    return draws


def _codes(table: Table, column: int) -> Codes:
    """A number for each cell, which is the same where the cells are."""
    own = table.columns[column]
    values = own.values if isinstance(own, Numbers) else np.array(own, object)
    return pd.factorize(values)[0]


def _grid(
    table: Table, axes: Mapping[str, tuple[Codes, list[str]]], used: Collection[int | None]
) -> Codes:
    """The one row of each draw, strategy and category."""
    codes = pd.DataFrame({axis: own for axis, (own, _) in axes.items()})
    shape = [len(labels) for _, labels in axes.values()]

    def words(position: Sequence[int]) -> str:
        named = ((axis, axes[axis][1][at]) for axis, at in zip(axes, position, strict=True))
        return listed(f"{axis} {label!r}" for axis, label in named if label)

    if (again := np.flatnonzero(codes.duplicated())).size:
        position = codes.iloc[again[0]]
        rows = np.flatnonzero((codes == position).all(axis="columns")).tolist()
        raise InputError(
            f"{table.source}, rows {listed(table.row_numbers[row] for row in rows)}: each is of "
            f"{words(position.tolist())}. {_choice(table, rows, used)}"
        )
    if len(table) < np.prod(shape):
        present = set(map(tuple, codes.to_numpy().tolist()))
        missing = next(position for position in np.ndindex(*shape) if position not in present)
        raise InputError(
            f"{table.source}: there is no row of {words(missing)}, and each of the "
            f"{plural(shape[0], DRAW)} needs one for every strategy "
            f"({listed(axes[STRATEGY][1])}). Add it, correct a name, or delete that draw."
        )
    return np.lexsort(codes.to_numpy().T[::-1]).reshape(shape)


def _choice(table: Table, rows: list[int], used: Collection[int | None]) -> str:
    """The remedy for several rows of one strategy in one draw."""
    differing = {
        name: values
        for at, name in enumerate(table.header)
        if name and at not in used
        if len(values := list(dict.fromkeys(table.columns[at][row] for row in rows))) > 1
        # A further outcome differs too, but its values do not come again in every draw.
        if len(set(table.cells(at))) == len(values)
    }
    if parts := [name for name in differing if squeezed(name) in ("stateid", "patientid")]:
        return (
            f"They are parts of a total, by {listed(parts)}. In hesim, save the `costs` and "
            "`qalys` that the model's `summarize()` gives."
        )
    if not differing:
        return "Keep one or, if they are of different runs, number the draws apart."
    seen = listed(f"{name} ({listed(values)})" for name, values in differing.items())
    options = " ".join(f'--where "{name}={values[-1]}"' for name, values in differing.items())
    return f"They differ in {seen}. Choose, as in `{options}`."
