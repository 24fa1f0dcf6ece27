"""The options and checked data of the models that trust a pattern file's reference."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dxecon.errors import InputError, listed
from dxecon.spec.records import Text, Texts, described
from dxecon.synthesis.data.pattern_cells import plain
from dxecon.synthesis.data.patterns import COUNT, PatternCounts, empty_studies, read_chosen, titled
from dxecon.synthesis.inputs import Options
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


def read_counts(source: Source, options: PatternOptions) -> PatternCounts:
    if not options.reference:
        raise InputError(
            f"The {options.model} model needs --reference (in a model file, `reference`): the "
            "column that holds each person's true state. If there is none, use the model "
            "`latent-class`."
        )
    read = read_chosen(source, options)
    if not (seen := read.table[COUNT] > 0).any():
        raise InputError(f"{read.source}: every count is 0. Enter the numbers of people.")
    counts = read.keeping(seen, *empty_studies(read))
    if isinstance(options, JointOptions):
        return replace(counts, faults=_absent_results(read, options.selected))
    return counts


def _absent_results(read: PatternCounts, selected: Sequence[str]) -> tuple[str, ...]:
    """A fault for each study with no row for a result of the first test that others often have."""
    test, known = read.tests[0], set(map(plain, selected))
    rows = read.table[~read.table["study"].map(plain).isin(known) & (read.table[test] != "")]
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


def check_patterns(counts: PatternCounts, most: int) -> None:
    if (patterns := math.prod(counts.shape)) > most:
        raise InputError(
            f"{counts.source}: {listed(counts.tests)} make {patterns:,} patterns of results, over "
            f"the limit of {most:,}. Group the results, or name fewer tests with `test` or --test."
        )


def check_states(counts: PatternCounts, who: str = "nobody") -> None:
    for at, (state, value) in enumerate((("diseased", 1), ("healthy", 0))):
        if not counts.people[:, at].any():
            raise InputError(
                f"{counts.source}: {who} is {state} ({counts.reference} = {value}). Check that "
                "the reference is the right column."
            )


def complete(counts: PatternCounts, columns: list[str], *, allowed: bool) -> PatternCounts:
    """Only the people who have a result in each of these columns, if that is allowed."""
    counts = counts.keeping(counts.table[COUNT] > 0)
    people, blank = counts.table[COUNT], counts.table[columns] == ""
    if not (lacking := blank.any(axis="columns")).any():
        return counts
    blanks = list(blank.columns[blank.any()])
    who = (
        f"{counts.source}: for {people[lacking].sum():,} of {people.sum():,} people, "
        f"{listed(blanks, 'or')} is blank or NA, which means not done"
    )
    bias = "biases accuracy if who was tested depended on their other results"
    if not allowed:
        other = "name only the tests that everyone had"
        if blanks == [counts.reference]:
            other = "correct for it with the model `verification`"
        raise InputError(
            f"{who}. Leaving them out {bias}. If it did not, set `complete_only` or "
            f"--complete-only; or {other}."
        )
    return counts.keeping(~lacking, f"{who}. They are left out, which {bias}.")
