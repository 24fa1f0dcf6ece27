"""A user's table of 2x2 counts, checked once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, nearest, warn
from dxecon.graph.streams import Flags, Integers
from dxecon.special import betaincinv
from dxecon.synthesis.data import headings, overlap, quadas, selection
from dxecon.synthesis.data.covariates import read_covariate
from dxecon.synthesis.data.headings import CELLS as CELLS
from dxecon.synthesis.data.two_by_two import disagreements, read_counts
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.inputs import Data, stream_of
from dxecon.tables import Source, Table, read_table
from dxecon.tables.filters import meaning

MAX_STUDIES = 2_000
MAX_ROWS = 20_000
MOST_ROWS_IN_A_FILE = 200_000  # before any are left out


class Studies(Data):
    """`table` has study, test and cutoff (where these vary), the counts, and any covariates."""

    def of_test(self, test: str) -> "Studies":
        """The rows of one test."""
        rows = self.table[self.table["test"] == test].drop(columns="test")
        details = {key: facts for key, facts in self.details.items() if key != "quadas"}
        return replace(self, table=rows.reset_index(drop=True), tests=(test,), details=details)

    @property
    def ratings(self) -> pd.DataFrame:
        """The QUADAS-2 ratings of each row of `table`, in as many columns as the file has."""
        return pd.DataFrame(self.details.get("quadas", {}), index=self.table.index)

    @cached_property
    def _cells(self) -> Integers:
        """As (cell, row). Taking columns one by one is quicker than making a table of them."""
        return np.array([self.table[cell].to_numpy() for cell in CELLS])

    @property
    def counts(self) -> Counts:
        """The right results and the people in each group, for the bivariate likelihood."""
        tp, fp, fn, tn = self._cells.astype(float)[:, None]
        return Counts(np.stack([tp, tn]), np.stack([tp + fn, tn + fp]))

    @property
    def fpf_range(self) -> tuple[float, float]:
        """The lowest and highest false positive fractions observed."""
        return self._range_among(slice(None))

    def fpf_range_of(self, test: int) -> tuple[float, float]:
        """The same for the test at this place among `tests`."""
        return self._range_among(self.test_positions == test)

    def _range_among(self, rows: slice | Flags) -> tuple[float, float]:
        _, fp, _, tn = self._cells[:, rows]
        fpf = fp / np.where(fp + tn > 0, fp + tn, np.nan)
        return float(np.fmin.reduce(fpf)), float(np.fmax.reduce(fpf))

    @cached_property
    def test_positions(self) -> Integers:
        """Where each row's test is among `tests`."""
        if len(self.tests) == 1:
            return np.zeros(len(self.table), np.intp)
        places = {test: at for at, test in enumerate(self.tests)}
        return np.array([places[test] for test in self.table["test"].tolist()], np.intp)

    @cached_property
    def study_positions(self) -> Integers:
        """Where each row's study is among `names`."""
        places: dict[str, int] = {}
        names = self.table["study"].tolist()
        return np.array([places.setdefault(name, len(places)) for name in names], np.intp)

    def rng(self, seed: int) -> np.random.Generator:
        """The random numbers of a fit of these counts."""
        return stream_of(seed, "synthesis", repr(self._cells.T.tolist()).encode())

    def position(self, name: str) -> int:
        """Where a study is among `names`. An `InputError` suggests a name if it is not there."""
        if name not in self.names:
            raise InputError(
                f"{self.source}: the fit has no study {name!r}.{nearest(str(name), self.names)} "
                f"Its studies are {listed(self.names)}."
            )
        return self.names.index(name)

    def observed(self) -> pd.DataFrame:
        """The counts, with each accuracy and its exact 95% limits (Clopper and Pearson 1934)."""
        table = self.table.copy()
        for name, cells in {"sensitivity": ("tp", "fn"), "specificity": ("tn", "fp")}.items():
            right, wrong = (table[cell].astype(float) for cell in cells)
            table[name] = right / (right + wrong)
            lower = betaincinv(right, wrong + 1, 0.025).where(right > 0, 0.0)
            upper = betaincinv(right + 1, wrong, 0.975).where(wrong > 0, 1.0)
            table[f"{name}_lower"] = lower.where(table[name].notna())
            table[f"{name}_upper"] = upper.where(table[name].notna())
        return table


class _Study(NamedTuple):
    name: str
    at: int  # in the table
    row: int  # as a spreadsheet shows it
    test: str
    cutoff: str | float
    counts: tuple[int, ...]


def read_studies(
    source: Source,
    *,
    test: str | Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
    several_tests: bool = False,
    several_cutoffs: bool = False,
    covariates: Sequence[str] = (),
) -> Studies:
    """Read and check a table of 2x2 counts, in any layout of docs/input-files.md.

    Parameters
    ----------
    source
        A file or a DataFrame with study, tp, fp, fn and tn.
    test
        The test or tests to keep, in this order. Default: all.
    exclude
        Studies to leave out, by name.
    where
        Keeps the rows whose column holds a given value, or any of a list of values.
    columns
        For each of our names, the heading that the file has for it.
    several_tests, several_cutoffs
        Whether a study's name links its rows. The result then has that column.
    covariates
        Further columns to read, which come under the names given here.

    Returns
    -------
    Studies
        One row for each study, test and cut-off.

    Raises
    ------
    InputError
        Naming the row, the cause and the remedy.
    """
    table = read_table(source, header=headings.is_header, columns=columns)
    if len(table) > MOST_ROWS_IN_A_FILE:
        _check_size(table.source, len(table), len(table))
    table = headings.lengthened(table, keep_test=several_tests or bool(test))
    counted = headings.count_columns(table)
    if not len(table):
        raise InputError(f"{table.source}: there are no studies under the header. Add a row each.")
    linked = several_tests or several_cutoffs
    names = selection.study_names(table, needed=linked)
    asked = [test] if isinstance(test, str) else test or ()
    selection.choose_tests(table, asked, [])  # a test that is misspelt is the first thing to say
    named = selection.named_rows(table, names, exclude)
    unwanted = named | selection.of_other_tests(table, asked)
    wanted = [row for row in range(len(names)) if row not in unwanted]
    wanted = selection.filtered(table, where or {}, wanted)
    selection.check_name_cells(table, headings.name_column(table), wanted)
    for row in wanted:
        selection.check_name(table, row, names[row])
    tests = selection.choose_tests(table, asked, wanted)
    test_of = {row: name for name, rows in tests.items() for row in rows}
    rows = [row for row in wanted if row in test_of]
    _check_size(table.source, len(rows), len({names[r] for r in rows}) if linked else len(rows))
    _check_tests(
        table.source, list(tests), {test_of[row] for row in rows}, several_tests, several_cutoffs
    )
    cutoffs = _cutoffs(table, rows, names, several_cutoffs)
    found = [
        _Study(
            names[row],
            row,
            table.row_numbers[row],
            test_of[row],
            cutoffs[row],
            read_counts(table, row, names[row], counted),
        )
        for row in rows
    ]
    studies, notes = _resolve_repeats(table, found, linked, several_cutoffs)
    unnamed, faults = overlap.without_names(table, {study.at: study.counts for study in studies})
    notes += unnamed + selection.idle_exclusions(table, names, exclude, asked)
    notes += disagreements(table, {study.at: study.counts for study in studies}, counted)
    ratings, doubts = quadas.read_ratings(table, [study.at for study in studies])
    notes += doubts
    for name in tests:
        of_test = [study for study in studies if study.test == name]
        source_of_test = f"{table.source}, test {name}" if several_tests else table.source
        notes += _check_sides(source_of_test, of_test) + _sums(table.source, of_test)
    keys: dict[str, list[str] | list[str | float]] = {"study": [s.name for s in studies]}
    keys |= {"test": [s.test for s in studies]} if several_tests else {}
    keys |= {"cutoff": [s.cutoff for s in studies]} if several_cutoffs else {}
    cells = np.array([study.counts for study in studies], np.int64).T
    frame = pd.DataFrame(keys | dict(zip(CELLS, cells, strict=True)))
    for name in covariates:
        if name.lower() in frame.columns.str.lower():
            raise InputError(f"{table.source}: {name!r} is in the model already. Leave it out.")
        frame[name] = read_covariate(table, name, {study.at: study.name for study in studies})
    for note in notes:
        warn(note)
    kept = {names[row] for row in rows}
    # A row that is excluded by its number is listed, though others of its name are kept.
    labels = (
        selection.with_row(names[row], table.row_numbers[row]) if names[row] in kept else names[row]
        for row in sorted(test_of)
        if names[row] not in kept or row in named
    )
    excluded = dict.fromkeys(labels)
    details: dict[str, object] = {"quadas": ratings} if ratings else {}
    details |= {"rows": [study.row for study in studies]} if several_cutoffs else {}
    said = (*table.notes, *notes)
    return Studies(frame, tuple(tests), table.source, tuple(excluded), said, details, faults)


def _check_size(source: str, rows: int, studies: int) -> None:
    if not 0 < studies <= MAX_STUDIES or rows > MAX_ROWS:
        raise InputError(
            f"{source}: {studies:,} studies are left to fit, but a fit takes from 1 to "
            f"{MAX_STUDIES:,}, in at most {MAX_ROWS:,} rows. Check `test`, `exclude` and `where`, "
            "and that a row is a study."
        )


def _check_tests(
    source: str, tests: list[str], left: set[str], several: bool, several_cutoffs: bool
) -> None:
    if len(tests) > 1 and not several:
        other = "quadrivariate" if len(tests) == 2 else "network"
        raise InputError(
            f"{source}: there are several tests ({listed(tests)}), but this model fits one. Choose "
            "it with `--test`, or `test` in Python or a model file; or use the model "
            f"`{'cutoff-covariate' if several_cutoffs else other}`. If that column only describes "
            "one test, say so with `--column test=none`."
        )
    for test in tests:
        if test not in left:
            raise InputError(
                f"{source}: no study of {test!r} is left. Check `exclude` and `where`."
            )


def _cutoffs(
    table: Table, rows: list[int], names: list[str], needed: bool
) -> dict[int, str | float]:
    column = headings.find(table, "cutoff")
    if not needed:
        return {row: "" if column is None else table.rows[row][column] for row in rows}
    column = table.require("cutoff") if column is None else column
    cutoffs: dict[int, str | float] = {}
    for row in rows:
        text, what = table.rows[row][column], f"{table.place(row)} ({names[row]}): the cut-off"
        if (number := table.number(text, what=what)) is None:
            raise InputError(
                f"{what} is {repr(text) if text else 'blank'}. Enter a plain number in the "
                "marker's units, with no sign or unit beside it, or exclude the study."
            )
        cutoffs[row] = number
    return cutoffs


def _resolve_repeats(
    table: Table, found: list[_Study], linked: bool, several_cutoffs: bool
) -> tuple[list[_Study], list[str]]:
    """Rows with one name are one study if their counts agree, and otherwise separate studies."""
    source, by_name = table.source, defaultdict(list)
    for study in found:
        by_name[study.name, study.test, several_cutoffs and study.cutoff].append(study)
    studies, notes = [], []
    for (name, *_), group in by_name.items():
        if len({meaning(str(study.cutoff)) for study in group}) > 1:
            raise InputError(
                f"{_place(source, group)} has several cut-offs "
                f"({listed(study.cutoff or 'blank' for study in group)}), and this model would "
                "count its people more than once. Keep one row a study, choose a cut-off with "
                f"`where`, or use the model `{'cutoff-covariate' if linked else 'cutoffs'}`."
            )
        by_counts = defaultdict(list)
        for study in group:
            by_counts[study.counts].append(study)
        notes += [
            f"{_place(source, copies)} is repeated with the same counts, and is counted once."
            for copies in by_counts.values()
            if len(copies) > 1
        ]
        distinct = [copies[0] for copies in by_counts.values()]
        if len(distinct) > 1 and linked:
            raise InputError(
                f"{_place(source, distinct)} has different counts for one "
                f"{'cut-off' if several_cutoffs else 'test'}, and this model links a study's rows "
                "by its name. If they are separate studies, name them apart; if not, keep one."
            )
        if len(distinct) > 1:
            notes.append(
                f"{_place(source, distinct)} names rows with different counts, which are taken "
                "as separate studies. If they hold the same people, keep one."
                + overlap.how_they_differ(table, [study.at for study in distinct])
            )
            distinct = [
                study._replace(name=selection.with_row(name, study.row)) for study in distinct
            ]
        studies += distinct
    return sorted(studies, key=lambda study: study.row), notes


def _place(source: str, group: list[_Study]) -> str:
    rows = dict.fromkeys(study.row for study in group)  # a wide table has several in one
    return f"{source}, {'rows' if len(rows) > 1 else 'row'} {listed(rows)}: {group[0].name!r}"


def _check_sides(source: str, studies: list[_Study]) -> list[str]:
    notes = []
    for people, (right, wrong), other in (
        ("diseased", (0, 2), "specificity"),
        ("healthy", (3, 1), "sensitivity"),
    ):
        empty = [s.name for s in studies if s.counts[right] + s.counts[wrong] == 0]
        if len(empty) == len(studies):
            raise InputError(
                f"{source}: {CELLS[right]} and {CELLS[wrong]} are 0 in every study, so there are "
                f"no {people} people and only {other} could be estimated. Check the headings."
            )
        if without := list(dict.fromkeys(empty)):
            notes.append(
                f"{source}: with no {people} people, {listed(without)} "
                f"{'informs' if len(without) == 1 else 'inform'} {other} alone."
            )
    return notes


def _sums(source: str, studies: list[_Study]) -> list[str]:
    """A warning for a row of totals under a name that does not give it away."""
    totals = np.sum([study.counts for study in studies], axis=0)
    halves = tuple((totals / 2).tolist())
    return [
        f"{_place(source, [study])} has counts that are the sums of all the other rows. "
        "If it is a row of totals, delete it."
        for study in studies
        if len(studies) > 2 and study.counts == halves
    ]
