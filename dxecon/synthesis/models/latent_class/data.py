"""A user's file as the results of binary tests in the same people."""

import warnings
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, plural, warn
from dxecon.graph.streams import Flags
from dxecon.synthesis.data.headings import is_header
from dxecon.synthesis.data.pattern_cells import BINARY, NEGATIVE, POSITIVE
from dxecon.synthesis.data.patterns import find_study, header_with, read_chosen, titled
from dxecon.synthesis.data.studies import read_studies
from dxecon.synthesis.inputs import Data, check_draws
from dxecon.synthesis.models.latent_class.bayes.priors import priors_of
from dxecon.synthesis.models.latent_class.cells import NOT_DONE, Cells, all_cells
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.options import (
    LatentClassOptions,
    check_options,
    design_of,
)
from dxecon.synthesis.models.network.graph import connected_parts
from dxecon.tables import Source, open_source, read_table

MOST_TESTS = 20
MOST_STUDIES = 300
MOST_CELLS = 10_000
MOST_NUMBERS = 30_000_000  # draws of the studies' own accuracy and prevalence
REFERENCE = "reference"


class LatentClassData(Data):
    """`table` has `study`, each test (1, 0 or `NOT_DONE`) and `count`, a row for each pattern."""

    @cached_property
    def cells(self) -> Cells:
        study = pd.Index(self.names).get_indexer(self.table["study"])
        results = self.table[list(self.tests)].to_numpy(np.int64)
        return all_cells(study, results, self.table["count"].to_numpy(np.int64))

    @cached_property
    def done(self) -> Flags:
        """Whether anyone had the test, as (study, test)."""
        had = self.table[list(self.tests)] != NOT_DONE
        return had.groupby(self.table["study"], sort=False).any().to_numpy()

    @cached_property
    def together(self) -> Flags:
        """Whether anyone had both, as (test, test)."""
        had = self.table[list(self.tests)].to_numpy() != NOT_DONE
        return had.T @ had


def read(source: Source, options: LatentClassOptions) -> LatentClassData:
    source = open_source(source)
    reader = _from_studies if _is_study_table(source, options) else _from_patterns
    table, found = reader(source, options)
    origin, tests = found.source, tuple(table.columns[1:-1])
    people = table.groupby("study", sort=False)["count"].sum()
    for name in people.index[people == 0]:
        of = f" of {titled(name)}" if name else ""
        raise InputError(
            f"{origin}: every count{of} is 0. Enter the numbers of people, or leave the study out."
        )
    # One order, whatever the file's, so that the same people give the same fit.
    table = table[table["count"] > 0].assign(order=lambda t: people.index.get_indexer(t["study"]))
    order = np.lexsort([*(-table[test] for test in tests[::-1]), table["order"]])
    table = table.iloc[order, :-1].reset_index(drop=True)
    data = LatentClassData(table, tests, origin)
    check_options(options, len(data))
    _check_size(data, options)
    design = design_of(tests, options)
    _check_links(data, design)
    _check_possible(data, design)
    priors_of(design, data.names, options)  # for its errors
    own = _doubts(data, design, options)
    for note in own:
        warn(note)
    return replace(data, excluded=found.excluded, notes=(*found.notes, *own), faults=found.faults)


def _is_study_table(source: Source, options: LatentClassOptions) -> bool:
    """Whether it has tp, fp, fn and tn, and not patterns."""
    of_patterns = header_with(None), header_with(options.reference)
    with warnings.catch_warnings(action="ignore"):  # the reader that follows gives them
        table = read_table(
            source,
            header=lambda cells: any(test(cells) for test in (is_header, *of_patterns)),
            columns=options.columns,
        )
    return is_header(table.header) and table.find("count") is None


def _from_patterns(source: Source, options: LatentClassOptions) -> tuple[pd.DataFrame, Data]:
    found = read_chosen(source, options)
    for test, results in found.results.items():
        if results != BINARY:
            raise InputError(
                f"{found.source}: {test} has the results {listed(results)}, but a latent class "
                "model takes positive and negative. Recode them as 1 and 0 or, if this column is "
                "not a test, name those that are with --test."
            )
    tests = found.table.columns[1:-1]
    if len(tests) < 2:
        raise InputError(
            f"{found.source}: {tests[0]} is the only test, and a latent class model needs two or "
            "more in the same people. Add a column for the reference standard."
        )
    codes = {POSITIVE: 1, NEGATIVE: 0}
    table = found.table.copy()
    for test in tests:
        table[test] = table[test].map(codes).fillna(NOT_DONE).astype(np.int64)
    return table, found


def _from_studies(source: Source, options: LatentClassOptions) -> tuple[pd.DataFrame, Data]:
    """A two-by-two table is the four patterns of a test and its reference standard."""
    found = read_studies(source, test=options.test, **options.reading)
    if (options.reference or REFERENCE).casefold() != REFERENCE:
        raise InputError(
            f"{found.source}: this file has tp, fp, fn and tn, so its reference standard is called "
            f"`{REFERENCE}`, not {options.reference!r}. Leave that option out to let it be wrong."
        )
    wanted = found.names
    if options.study is not None:
        wanted = [find_study(options.study, wanted, found.source)]
    patterns = {"tp": (1, 1), "fp": (1, 0), "fn": (0, 1), "tn": (0, 0)}
    rows = [
        (row["study"], *pattern, int(row[cell]))
        for row in found.table.to_dict("records")
        for cell, pattern in patterns.items()
        if row["study"] in wanted
    ]
    test = "index" if found.test.casefold() in ("", "study", "count", REFERENCE) else found.test
    table = pd.DataFrame(rows, columns=["study", test, REFERENCE, "count"])
    return table, found


def _check_size(data: LatentClassData, options: LatentClassOptions) -> None:
    studies, tests = data.done.shape
    cells = sum(2 ** int(own) for own in data.done.sum(axis=1))
    sizes = (
        (tests, MOST_TESTS, "tests", "Choose some with --test"),
        (studies, MOST_STUDIES, "studies", "Keep some with --where"),
        (cells, MOST_CELLS, "possible patterns of results", "Choose fewer tests with --test"),
    )
    for size, most, what, remedy in sizes:
        if size > most:
            raise InputError(
                f"{data.source}: there are {size:,} {what}, over the latent class model's limit "
                f"of {most:,}. {remedy}."
            )
    varying = options.form_for(studies) != "common"
    each = studies * (1 + 2 * tests * varying) + 3 * tests**2
    check_draws(data, options.draws, each=each, most=MOST_NUMBERS)


def _check_links(data: LatentClassData, design: Design) -> None:
    """Tests measure one condition only if people link them."""
    tests, together = np.array(data.tests), data.together
    for test in tests[~together.diagonal()]:
        raise InputError(
            f"{data.source}: nobody has a result for {test}. Remove its column, or name the "
            "other tests with --test."
        )
    if len(parts := connected_parts(pd.DataFrame(together, list(data.tests)))) > 1:
        raise InputError(
            f"{data.source}: the tests fall into {len(parts)} parts that nobody links, so the "
            f"network is disconnected: {'; '.join(map(listed, parts))}. Fit each part by itself, "
            "or add a study that joins them."
        )
    for members in design.dependence.sets:
        if not np.triu(together[np.ix_(members, members)], 1).any():
            raise InputError(
                f"{data.source}: nobody had {listed(tests[list(members)])} together, so nothing "
                "shows their dependence. Take them out of `dependent`."
            )


def _check_possible(data: LatentClassData, design: Design) -> None:
    """Fixed values can make a pattern that was seen impossible."""
    right = np.nan_to_num(design.fixed_accuracy, nan=0.5)
    results = data.table[list(data.tests)].to_numpy()[..., None]
    chances = np.where(results == [1, 0], right, np.where(results == NOT_DONE, 1, 1 - right))
    for row in np.flatnonzero(chances.prod(axis=1).sum(axis=1) == 0):
        pattern = (
            f"{t} {r}" for t, r in zip(data.tests, results[row, :, 0], strict=True) if r >= 0
        )
        raise InputError(
            f"{data.source}: the fixed accuracies allow nobody to have {listed(pattern)}, yet "
            f"{plural(data.table['count'][row], 'person', 'people')} did. Fix fewer, or give "
            "priors in their place."
        )


def _doubts(data: LatentClassData, design: Design, options: LatentClassOptions) -> list[str]:
    notes = []
    for at, test in enumerate(data.tests):
        if design.owners[at] not in design.estimated:
            continue
        if len(seen := set(data.table[test]) - {NOT_DONE}) == 1:
            notes.append(
                f"{data.source}: {test} is {'positive' if 1 in seen else 'negative'} in everyone, "
                "so it cannot tell the classes apart."
            )
        if options.form_for(len(data)) != "common" and data.done[:, at].sum() == 1:
            notes.append(
                f"{data.source}: {test} is in one study only "
                f"({data.names[data.done[:, at].argmax()]}), so the model and its priors supply "
                "its spread between studies."
            )
    return notes
