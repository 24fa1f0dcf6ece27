"""The tables of a PSA made elsewhere: one file, several that belong together, or their sheets."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dxecon.errors import InputError, listed, plural
from dxecon.files import File
from dxecon.psa.external import headings, reshaping
from dxecon.psa.external.headings import COST, PARTS, QALYS
from dxecon.psa.external.reshaping import Reshaped
from dxecon.tables import Source, Table, open_source, read_table
from dxecon.tables.cells import squeezed
from dxecon.tables.filters import Filter, as_values, kept_rows
from dxecon.tables.grid import without_statistics
from dxecon.tables.workbook import Workbook, is_workbook

INPUTS, BOTH = "inputs", "both"
_HINT = re.compile(
    r"(?P<both>result|output|cost.?effectiveness)|(?P<inputs>param|input|theta)|(?P<cost>cost)"
    r"|(?P<qalys>effect|qaly|benefit)",
    re.IGNORECASE,
)
Column = tuple[Table, int]


@dataclass
class Gathered:
    tables: list[Table]
    results: dict[str, dict[str, Column]] = field(default_factory=dict)  # by part and strategy
    others: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _hint(name: str) -> str:
    """What a file's or sheet's name says that it holds. Its last such word decides."""
    found = [match.lastgroup for match in _HINT.finditer(name)]
    return (found[-1] or "") if found else ""


def gather(
    sources: Sequence[Source], columns: Mapping[str, str], where: Mapping[str, object]
) -> Gathered:
    opened = list(map(open_source, sources))
    notes: list[str] = []
    first = opened[0]
    found_beside = False
    if len(opened) == 1 and isinstance(first, File) and is_workbook(first) and not first.sheet:
        opened, found_beside = [*_sheets(first)], True
    tables = [_read(source, columns, alone=len(opened) == 1) for source in opened]
    _require_columns(tables, columns, where)
    laid_out = [_laid_out(_filtered(table, where), columns) for table in tables]
    tables = [own.table for own in laid_out]
    hints = [_hint(own.sheet or own.path.stem) if isinstance(own, File) else "" for own in opened]
    if (
        found_beside
        and len(tables) > 1
        and hints[-1] == INPUTS
        and len(tables[-1]) != len(tables[0])
    ):
        # In a whole model, a sheet called Inputs lists them and holds no draws.
        notes.append(
            f"{tables[-1].source}: its {plural(len(tables[-1]), 'row')} are not the "
            f"{plural(len(tables[0]), 'draw')} of the results, so it is not read."
        )
        del tables[-1], hints[-1], laid_out[-1]
    if where:
        kept = (f"{name} {listed(as_values(given), 'or')}" for name, given in where.items())
        notes.append(f"Only the rows with {listed(kept)} are read.")
    found = Gathered(tables, notes=notes)
    roles = [BOTH] if len(tables) == 1 else list(map(_role, laid_out, hints))
    _assign(found, laid_out, roles, columns)
    _check_rows(tables)
    _check_draws([own for own in laid_out if own.draws])
    return found


def _require_columns(
    tables: list[Table], columns: Mapping[str, str], where: Collection[str]
) -> None:
    for name in columns:
        if all(table.find(name) is None for table in tables):
            tables[0].require(columns[name])
    for name in where:
        if all(table.asked_for(name) is None for table in tables):
            tables[0].require(name)


def _is_header(cells: Sequence[str]) -> bool:
    return headings.is_header(cells) or reshaping.is_header(cells)


def _sheets(file: File) -> list[File]:
    """The sheet of results, or those of costs and effects; then any of parameters."""
    book = Workbook(file)
    named = {role: [n for n in book.names if _hint(n) == role] for role in (*PARTS, INPUTS)}
    chosen = book.candidates(_is_header) if len(book.names) > 1 else []
    chosen = [name for name in chosen if name not in (*named[COST], *named[QALYS])] or chosen
    if len(named[COST]) == len(named[QALYS]) == 1 and {*chosen} <= {*named[COST], *named[QALYS]}:
        chosen = [*named[COST], *named[QALYS]]
    elif len(chosen) != 1:
        return [file]
    inputs = [name for name in named[INPUTS] if name not in chosen]
    return [replace(file, sheet=name) for name in [*chosen, *inputs * (len(inputs) == 1)]]


def _read(source: Source, columns: Mapping[str, str], *, alone: bool) -> Table:
    mapped = set(map(squeezed, columns.values()))

    def is_header(cells: Sequence[str]) -> bool:
        return _is_header(cells) or not mapped.isdisjoint(map(squeezed, cells))

    table = headings.with_labels(read_table(source, header=is_header))
    own = {name: given for name, given in columns.items() if alone or table.find(given) is not None}
    return table.renamed(own)


def _filtered(table: Table, where: Mapping[str, object]) -> Table:
    """By those of the filters whose column it has."""
    filters = [
        Filter(at, as_values(given))
        for name, given in where.items()
        if (at := table.asked_for(name)) is not None
    ]
    return table.keeping(kept_rows(table, filters, range(len(table)))) if filters else table


def _laid_out(table: Table, given: Collection[str]) -> Reshaped:
    """With a row for each draw. Its `results` are empty if its headings are to tell them."""
    if (at := reshaping.strategy_column(table)) is not None:
        return reshaping.from_long(table, at, given)
    table = without_statistics(table)
    return reshaping.from_blocks(table, given) or Reshaped(table, {}, [])


def _role(laid_out: Reshaped, hint: str) -> str:
    table, parts = laid_out.table, list(laid_out.results)
    if parts:
        return BOTH if len(parts) > 1 else parts[0]
    if hint == INPUTS:
        return INPUTS
    if all(headings.results_of(table)[0].values()):
        return BOTH
    named = headings.part_alone(table)
    if named and hint in PARTS and named != hint:
        raise InputError(
            f"{table.source}: its name says that it holds {hint}, and its headings {named}. "
            "Correct the one that is wrong."
        )
    return named or (hint if hint in PARTS else INPUTS)


def _assign(
    found: Gathered, laid_out: list[Reshaped], roles: list[str], given: Collection[str]
) -> None:
    if sorted(role for role in roles if role != INPUTS) not in ([BOTH], [COST, QALYS]):
        words = {BOTH: "results", COST: "costs", QALYS: "effects", INPUTS: "parameters"}
        seen = (f"{t.source} holds {words[r]}" for t, r in zip(found.tables, roles, strict=True))
        raise InputError(
            f"Going by their names and headings, {listed(seen)}. A PSA needs one table of results, "
            "or one of costs and one of effects. Put those words in the names of the files or "
            "sheets, or head the columns cost.<strategy> and qalys.<strategy>."
        )
    for (table, own, notes, _), role in zip(laid_out, roles, strict=True):
        spare: list[int] = []
        if role == BOTH and len(own) == 1:
            [lacking] = set(PARTS) - own.keys()
            raise InputError(
                f"{table.source}: there is no column of {lacking}. Name the file that holds them "
                f"too or, if this one does, say which heading, as in `--column {lacking}=HEADING`."
            )
        if role == BOTH and not own:
            own, spare = headings.results_of(table)
            headings.check_pairs(table, own)
        elif role != INPUTS and not own:
            own = {role: headings.strategies_of(table)}
        for part, columns in own.items():
            found.results[part] = {name: (table, at) for name, at in columns.items()}
        taken = {at for columns in own.values() for at in columns.values()}
        rest = [at for at in headings.data_columns(table) if at not in taken]
        found.notes += notes
        if role == BOTH:
            rest = _inputs_among(found, table, own, rest, given)
        if spare := [at for at in spare if at in rest]:
            found.notes.append(
                f"{table.source}: no column of QALYs goes with "
                f"{listed(repr(table.header[at]) for at in spare)}, so each is an input."
            )
        found.others += [(table, at) for at in rest]
    _pair(found)


def _inputs_among(
    found: Gathered,
    table: Table,
    results: headings.Results,
    rest: list[int],
    given: Collection[str],
) -> list[int]:
    """The columns beside the results that are no result themselves, or that the user names."""
    named = {at for at in rest if table.header[at] in given}
    if derived := [at for at in headings.derived(table) if at in rest and at not in named]:
        names = listed(repr(table.header[at]) for at in derived)
        found.notes.append(
            f"{table.source}: what is worked out from the results is not read: {names}."
        )
    rest = [at for at in rest if at not in derived]
    sets = [own for own in headings.outputs(table, results, rest) if named.isdisjoint(own)]
    outputs = sorted({at for own in sets for at in own})
    for note in headings.output_notes(table, [table.header[at] for at in outputs]):
        found.notes.append(f'{note} If one is an input, name it, as in `--column "NAME=HEADING"`.')
    return [at for at in rest if at not in outputs]


def _pair(found: Gathered) -> None:
    """By name; or in order, as SAVI does, where the two tables share no name."""
    costs, qalys = found.results[COST], found.results[QALYS]
    if costs.keys() == qalys.keys() and costs:
        return
    if len(costs) != len(qalys) or not costs or costs.keys() & qalys.keys():
        raise InputError(
            f"{listed(table.source for table in found.tables)}: the costs are of {listed(costs)}, "
            f"but the effects of {listed(qalys)}. Give both the same strategies."
        )
    pairs = listed(f"{one} with {other}" for one, other in zip(costs, qalys, strict=True))
    found.notes.append(f"Costs and effects share no names, so they are paired in order: {pairs}.")
    found.results[QALYS] = dict(zip(costs, qalys.values(), strict=True))


def _check_rows(tables: list[Table]) -> None:
    first = tables[0]
    for table in tables:
        if not len(table):
            raise InputError(f"{table.source}: there are no draws under the header.")
        if len(table) != len(first):
            raise InputError(
                f"{table.source} has {plural(len(table), 'draw')}, but {first.source} has "
                f"{len(first):,}. They are joined row by row, so take both from one run."
            )
    counted = [(t, t.numbers(at)) for t in tables if (at := headings.counter_of(t)) is not None]
    for table, numbers in counted[1:]:
        if (numbers.argsort() != counted[0][1].argsort()).any():
            raise InputError(
                f"{table.source} numbers its draws in another order than {counted[0][0].source}. "
                "They are joined row by row, so sort both alike."
            )


def _check_draws(long: list[Reshaped]) -> None:
    for own in long[1:]:
        if own.draws != long[0].draws:
            raise InputError(
                f"{own.table.source} has the draws {listed(own.draws, most=6)}, but "
                f"{long[0].table.source} has {listed(long[0].draws, most=6)}. Take both from one "
                "run, in one order."
            )
