"""The options and checked data of the models that trust a pattern file's reference."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dxecon.errors import InputError, listed, nearest, warn
from dxecon.graph.streams import Array
from dxecon.spec.records import Text, Texts, described
from dxecon.synthesis.data.pattern_cells import plain
from dxecon.synthesis.data.patterns import COUNT, PatternCounts, read_chosen, titled
from dxecon.synthesis.inputs import Data, Options, stream_of
from dxecon.tables import Source

MAX_NUMBERS = 40_000_000  # draws times what each one holds
MOST_EXPECTED_OF_NONE = 10  # people; by chance, so many would all be absent once in 20,000 times


class PatternOptions(Options):
    reference: Text = described("The column of a pattern file that holds the true state.", "")
    study: Text | None = described("Take this study alone.", None)
    complete_only: bool = described("Leave out people who lack a result.", False)
    form: Text = ""


class JointOptions(PatternOptions):
    form: Text = "odds-ratio"
    selected: Texts = described("Studies that enrolled people by the first test's result.", [])


class VerificationOptions(PatternOptions):
    form: Text = "auto"


class PatternData(Data):
    """A pattern file as a fit stores it, with an empty result for a test not done."""

    @cached_property
    def results(self) -> dict[str, tuple[str, ...]]:
        return dict(zip(self.tests, map(tuple, self.details["results"]), strict=True))

    @property
    def reference(self) -> str:
        return str(self.details["reference"])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.results.values()))

    @property
    def patterns(self) -> PatternCounts:
        table = self.table.copy()
        columns = [*self.tests, self.reference]
        table[columns] = table[columns].mask(table[columns] == "")
        return PatternCounts(table, self.results, self.reference, self.source, self.notes)

    @cached_property
    def people(self) -> Array:
        """As (study, state, an axis for each test). Each axis but the first ends in "not done"."""
        return self.patterns.people()

    def keeping(self, read: PatternCounts) -> "PatternData":
        """With only these rows, and their notes."""
        return replace(self, table=read.table.fillna("").reset_index(drop=True), notes=read.notes)

    def rng(self, seed: int) -> np.random.Generator:
        """The random numbers of a fit of these counts."""
        return stream_of(seed, "patterns", self.people.tobytes())


def read_counts(source: Source, options: PatternOptions) -> PatternData:
    if not options.reference:
        raise InputError(
            f"The {options.model} model needs --reference (in a model file, `reference`): the "
            "column that holds each person's true state. If there is none, use the model "
            "`latent-class`."
        )
    read = read_chosen(source, options)
    if not (kept := read.table[read.table[COUNT] > 0]).size:
        raise InputError(f"{read.source}: every count is 0. Enter the numbers of people.")
    details: dict[str, Any] = {
        "reference": read.reference,
        "results": list(map(list, read.results.values())),
    }
    notes = list(read.notes)
    if empty := [name for name in read.studies if name not in set(kept["study"])]:
        notes.append(f"{read.source}: every count of {listed(empty)} is 0, so it is left out.")
        warn(notes[-1])
    counts = PatternData(kept, tuple(read.results), read.source, read.excluded, (), details)
    if isinstance(options, JointOptions):
        counts = replace(counts, faults=_absent_results(read, options.selected))
    return counts.keeping(replace(read, table=kept, notes=tuple(notes)))


def _absent_results(read: PatternCounts, selected: Sequence[str]) -> tuple[str, ...]:
    """A fault for each study with no row for a result of the first test that others often have."""
    test, known = next(iter(read.results)), set(map(plain, selected))
    rows = read.table[~read.table["study"].map(plain).isin(known)]
    people = rows.groupby(["study", test], sort=False)[COUNT].sum().unstack()
    faults = []
    for study, own in people.iterrows():
        others = people.drop(index=study).sum()
        expected = (own.sum() * others / others.sum())[own.isna()]
        for result, count in expected[expected >= MOST_EXPECTED_OF_NONE].items():
            faults.append(
                f"{read.source}: {titled(str(study))} has no row with {test} {result}, where the "
                f"other studies suggest about {count:,.0f} people. If it enrolled people by their "
                f"result of {test}, name it under `selected` or --selected. If those people had no "
                "second test, add them with a blank; if there were none, give a count of 0."
            )
    return tuple(faults)


def check_form(form: str, known: tuple[str, ...], model: str) -> None:
    if form not in known:
        raise InputError(
            f"The {model} model has no form {form!r}.{nearest(form, known)} Its forms are "
            f"{listed(known)}."
        )


def check_patterns(counts: PatternData, most: int) -> None:
    if (patterns := math.prod(counts.shape)) > most:
        raise InputError(
            f"{counts.source}: {listed(counts.tests)} make {patterns:,} patterns of results, over "
            f"the limit of {most:,}. Group the results, or name fewer tests with `test` or --test."
        )


def check_draws(counts: PatternData, draws: int, width: int) -> None:
    if draws * width > MAX_NUMBERS:
        raise InputError(
            f"{counts.source}: {draws:,} draws of {width:,} values each are over the limit of "
            f"{MAX_NUMBERS:,} numbers. Ask for {MAX_NUMBERS // width:,} draws or fewer."
        )


def check_states(counts: PatternData) -> None:
    for at, (state, value) in enumerate((("diseased", 1), ("healthy", 0))):
        if not counts.people[:, at].any():
            raise InputError(
                f"{counts.source}: nobody is {state} ({counts.reference} = {value}). Check that "
                "the reference is the right column."
            )
