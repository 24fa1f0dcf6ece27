"""A user's file of several tests' results in the same people, checked once."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, nearest, warn
from dxecon.graph.streams import Array
from dxecon.synthesis.data import headings, selection
from dxecon.synthesis.data.pattern_cells import BINARY as BINARY
from dxecon.synthesis.data.pattern_cells import labels_of, meaning_of, plain, read_results
from dxecon.synthesis.data.two_by_two import read_count
from dxecon.synthesis.inputs import Data, Options, stream_of
from dxecon.tables import HeaderTest, Source, Table, read_table
from dxecon.tables.cells import squeezed
from dxecon.tables.filters import meaning

STUDY, COUNT = "study", "count"
STUDY_COLUMNS = (STUDY, "studyid", "study_id", "study id", "study name", "author")
COUNT_COLUMNS = (COUNT, "counts", "frequency", "freq", "n")

_PERSON = re.compile(r"((patient|person|participant|subject|row)[ _.]?)?(id|no\.?|number)?", re.I)
_TOTALS = {"total", "totals", "grand total", "sum"}


class PatternCounts(Data):
    """`table` has `study`, each test, any reference and `count`, with one row for each pattern.

    A result is `positive`, `negative` or a category in lower case, and empty if not done.
    """

    @cached_property
    def results(self) -> dict[str, tuple[str, ...]]:
        """By test, from the most positive down where the names tell it, and else alphabetically."""
        return dict(zip(self.tests, map(tuple, self.details["results"]), strict=True))

    @property
    def reference(self) -> str:
        """The column of true states, or nothing."""
        return self.details["reference"]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.results.values()))

    @cached_property
    def people(self) -> Array:
        """Counts as (study, state, an axis for each test). Without a reference, no state axis.

        The states are diseased and healthy. Each axis after the first ends with "not done".
        """
        axes = {**({self.reference: BINARY} if self.reference else {}), **self.results}
        found = np.zeros([len(self), *(len(labels) + 1 for labels in axes.values())])
        columns = {STUDY: self.names, **axes}.items()
        cells = tuple(pd.Index(labels).get_indexer(self.table[name]) for name, labels in columns)
        np.add.at(found, cells, self.table[COUNT].to_numpy())  # a blank's position is -1
        return found

    def keeping(self, rows: pd.Series, *notes: str) -> Self:
        """With only the rows that are marked. Any `notes` on the others are raised and kept."""
        for note in notes:
            warn(note)
        table = self.table[rows].reset_index(drop=True)
        return replace(self, table=table, notes=(*self.notes, *notes))

    def rng(self, seed: int) -> np.random.Generator:
        """The random numbers of a fit of these counts."""
        return stream_of(seed, "patterns", self.people.tobytes())


def titled(study: str) -> str:
    """A study's name as it can stand in a sentence."""
    return f"study {study}" if study[:1].isdigit() else study


def empty_studies(patterns: PatternCounts) -> list[str]:
    """A note on any studies in which every count is 0."""
    people = patterns.table.groupby(STUDY, sort=False)[COUNT].sum()
    if people.all():
        return []
    empty = listed(people.index[people == 0])
    return [f"{patterns.source}: every count of {empty} is 0, so it is left out."]


def header_with(reference: str | None) -> HeaderTest:
    """A test of whether a row of cells is the header of a file with this reference column."""
    landmarks = {COUNT, STUDY} if reference is None else {squeezed(str(reference))}
    return lambda cells: len(cells) > 1 and not landmarks.isdisjoint(map(squeezed, cells))


def read_chosen(source: Source, options: Options) -> PatternCounts:
    """The patterns that a model's options ask for."""
    reference, study = (getattr(options, name, None) for name in ("reference", "study"))
    return read_patterns(
        source, reference=reference, tests=options.test, study=study, **options.reading
    )


def read_patterns(
    source: Source,
    *,
    reference: str | None = None,
    tests: Sequence[str] | None = None,
    study: str | None = None,
    exclude: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
) -> PatternCounts:
    """Read and check a row for each pattern of results, with its `count`, or for each person.

    Parameters
    ----------
    source
        A file or a DataFrame.
    reference
        The column of true states, if there is one.
    tests
        The columns of results. Default: all the others, but for `study` and a person's number.
    study
        The one study to keep. Default: all.
    exclude, where, columns
        As for `read_studies`.

    Returns
    -------
    PatternCounts
        One row for each study and pattern.

    Raises
    ------
    InputError
        Naming the row, the cause and the remedy.
    """
    named = [tests] if isinstance(tests, str) else [str(test) for test in tests or ()]
    table = read_table(source, header=header_with(reference), columns=columns)
    if not len(table):
        raise InputError(f"{table.source}: there are no results under the header. Add them.")
    truth = None if reference is None else _reference(table, str(reference))
    chosen = [table.require(test) for test in named]
    study_at = table.find(*STUDY_COLUMNS)
    count_at = next(
        (at for at in map(table.find, COUNT_COLUMNS) if at not in (None, *chosen)), None
    )
    filters = [headings.asked_for(table, str(name)) for name in where or {}]
    year_at = None if study_at is None else table.find(*selection.YEAR)
    others = [
        at
        for at, name in enumerate(table.header)
        if at not in (truth, study_at, year_at, count_at, *chosen, *filters)
        and not _PERSON.fullmatch(name)
    ]
    studies = _studies(table, study_at)
    rows = _rows_of(table, studies, study, exclude, where or {})
    _check_totals(table, rows)
    selection.check_name_cells(table, study_at, rows)
    notes: list[str] = []
    if not chosen:
        chosen, notes = _varied(table, others, rows)
    read = [*chosen, *([] if truth is None else [truth])]
    _check_columns(table, chosen, read, (study_at, count_at))

    cells = [read_results(table, at, rows, is_reference=at == truth) for at in read]
    patterns = list(zip([studies[row] for row in rows], *cells, strict=True))
    for row, pattern in zip(rows, patterns, strict=True):
        if not any(pattern[1:]):
            raise InputError(
                f"{table.place(row)}: there are no results. If this is a row of totals or a "
                "footnote, delete it."
            )
    counts: Counter[tuple[str | None, ...]] = Counter()
    if count_at is None:
        counts.update(patterns)
        _check_people(table, counts, [at for at in range(len(table.header)) if at not in read])
        notes += _repeated_people(table, rows, studies)
    else:
        _check_repeats(
            table, rows, patterns, [at for at in (*others, *filters) if at not in chosen]
        )
        for row, pattern in zip(rows, patterns, strict=True):
            what = f"{table.place(row)}: {table.header[count_at]}"
            counts[pattern] += read_count(table, table.rows[row][count_at], what)

    names = [table.header[at] for at in read]
    frame = pd.DataFrame([(*key, n) for key, n in counts.items()], columns=[STUDY, *names, COUNT])
    results = [list(labels_of(found)) for found in cells[: len(chosen)]]
    for note in notes:
        warn(note)
    left_out = set() if study is not None else set(studies) - {studies[row] for row in rows}
    excluded = tuple(name for name in dict.fromkeys(studies) if name and name in left_out)
    details = {"reference": "" if truth is None else names[-1], "results": results}
    found, said = tuple(names[: len(chosen)]), (*table.notes, *notes)
    return PatternCounts(frame.fillna(""), found, table.source, excluded, said, details)


def _reference(table: Table, name: str) -> int:
    if (at := table.find(name)) is None:
        raise InputError(
            f"{table.source}: there is no column {name!r} to be the reference."
            f"{nearest(name, table.header)} Name the column that holds each person's true state; "
            f"the columns are {listed(filter(None, table.header))}."
        )
    return at


def _varied(table: Table, columns: list[int], rows: list[int]) -> tuple[list[int], list[str]]:
    """The columns that can be tests, and a note of those that say one thing, and not a result."""
    kept, notes = [], []
    for at in columns:
        table.check(at, rows)
        texts = {table.rows[row][at].casefold() for row in rows} - {""}
        if len(texts) > 1 or any(meaning_of(text) in BINARY for text in texts):
            kept.append(at)
        else:
            notes.append(f"{table.source}: {table.header[at]!r} holds no results, so is not read.")
    return kept, notes


def _check_columns(
    table: Table, tests: list[int], columns: list[int], reserved: tuple[int | None, ...]
) -> None:
    if not tests:
        raise InputError(
            f"{table.source}: no column holds a test's results. Add one for each test."
        )
    for at in columns:
        name = table.header[at]
        table.find(name)  # refuses two columns of one name
        if columns.count(at) > 1 or at in reserved or name.lower() == COUNT:
            raise InputError(
                f"{table.source}: the column {name!r} is given two jobs. Name each test once, and "
                "not the reference, study or count among them."
            )


def _studies(table: Table, column: int | None) -> list[str]:
    """Each row's study, as it is first spelt, with its year if that has a column of its own."""
    if column is None:
        return [""] * len(table)
    names = table.cells(column)
    spelt: dict[str, str] = {}
    first = {name: spelt.setdefault(plain(name), name) for name in dict.fromkeys(names)}
    return selection.with_years(table, column, [first[name] for name in names])


def find_study(name: object, studies: Sequence[str], source: str) -> str:
    """The study that a name means, as the file spells it. `source` names the file in an error."""
    known = {plain(study): study for study in dict.fromkeys(studies)}
    if (found := known.get(plain(str(name)))) is None:
        raise InputError(
            f"{source}: there is no study {str(name)!r}.{nearest(str(name), known.values())} "
            f"The studies named are {listed(filter(None, known.values()))}."
        )
    return found


def _rows_of(
    table: Table,
    studies: list[str],
    study: str | None,
    exclude: Sequence[str],
    where: Mapping[str, object],
) -> list[int]:
    kept = set(studies) if study is None else {find_study(study, studies, table.source)}
    kept -= {find_study(name, studies, table.source) for name in exclude}
    # A row with no study may belong to any, so only `where` can drop it.
    rows = [row for row, name in enumerate(studies) if name in kept or (kept and not name)]
    rows = selection.filtered(table, where, rows, _meaning)
    for row in rows if any(studies) else ():
        if not studies[row]:
            _check_totals(table, [row])
            raise InputError(
                f"{table.place(row)}: the study is blank. Name it in every row or, if this is a "
                "row of totals or a footnote, delete it."
            )
    if not rows:
        raise InputError(
            f"{table.source}: every study is excluded, or has no row that `where` keeps. Keep one "
            "or more."
        )
    return rows


def _meaning(text: str) -> object:
    return meaning(meaning_of(text) or "")


def _check_totals(table: Table, rows: list[int]) -> None:
    for row in rows:
        if next(filter(None, table.rows[row])).casefold().rstrip(":") in _TOTALS:
            raise InputError(f"{table.place(row)}: this is a row of totals. Delete it.")


def _check_repeats(
    table: Table, rows: list[int], patterns: list[tuple[str | None, ...]], unread: list[int]
) -> None:
    """Rows that differ in a column that is not read are different people, and are added up."""
    first: dict[tuple[str | None, ...], int] = {}
    for row, pattern in zip(rows, patterns, strict=True):
        key = (*pattern, *(meaning_of(table.rows[row][at]) for at in unread))
        if first.setdefault(key, row) != row:
            raise InputError(
                f"{table.place(row)}: this pattern of results is also in row "
                f"{table.row_numbers[first[key]]}. Delete the copy or, if these are different "
                "people, add the counts together in one row."
            )


def _check_people(table: Table, counts: Counter[tuple[str | None, ...]], unread: list[int]) -> None:
    """With no `count`, a row is a person; but people would share a pattern now and then."""
    numbers = [at for at in unread if all(text.isdecimal() for text in table.cells(at))]
    numbers = [at for at in numbers if table.header[at].lower() not in (*STUDY_COLUMNS, "id", "")]
    if numbers and max(counts.values()) == 1:
        raise InputError(
            f"{table.source}: there is no column `count`, so each row is one person, yet no two "
            f"rows are alike. If {table.header[numbers[0]]!r} holds numbers of people, head it "
            "`count`; if not, remove it."
        )


def _repeated_people(table: Table, rows: list[int], studies: list[str]) -> list[str]:
    for at, name in enumerate(table.header):
        first: dict[tuple[str, str], int] = {}
        for row in rows if name and _PERSON.fullmatch(name) else ():
            person = table.rows[row][at]
            if person and (earlier := first.setdefault((studies[row], person), row)) != row:
                return [
                    f"{table.place(row)}: {name} {person} is also in row "
                    f"{table.row_numbers[earlier]}. Each row counts as a different person."
                ]
    return []
