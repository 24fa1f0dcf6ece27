"""For both cut-off models: the checks of a table with many cut-offs a study, and which to show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxecon.display import number
from dxecon.errors import InputError, listed, warn
from dxecon.synthesis.data.studies import Studies, read_studies
from dxecon.synthesis.inputs import Options
from dxecon.tables import Source

MOST_STUDIES, MOST_ROWS, MOST_CUTOFFS = 300, 5_000, 200
# The cells of the healthy and the diseased who are above the cut-off, by which side is positive.
ABOVE = {"above": ["fp", "tp"], "below": ["tn", "fn"]}
PEOPLE = {"healthy": ["fp", "tn"], "diseased": ["tp", "fn"]}


def numbers_as_typed(texts: list[str]) -> list[str]:
    if len(texts) > MOST_CUTOFFS:
        raise ValueError(f"there are over {MOST_CUTOFFS} cut-offs. For more, use `fit.curve()`.")
    for text in texts:
        try:
            finite = np.isfinite(float(text))
        except ValueError:
            finite = False
        if not finite:
            raise ValueError(
                f"{text!r} is not a number. Give each cut-off by itself, in the marker's units, as "
                "in `--cutoff 6.5 --cutoff 7`."
            )
    return list(dict.fromkeys(text.strip() for text in texts))


def read_cutoffs(
    source: Source,
    options: Options,
    *,
    positive: Sequence[str],
    logged: bool,
    covariates: Sequence[str] = (),
) -> Studies:
    """Studies whose counts a marker could have given. `logged` needs cut-offs above 0.

    `positive` has the positive side of each test that the model takes.
    """
    several_tests = len(positive) > 1
    studies = read_studies(
        source,
        test=options.test,
        **options.reading,
        several_tests=several_tests,
        several_cutoffs=True,
        covariates=covariates,
    )
    if len(studies.tests) != len(positive):
        found = listed(filter(None, studies.tests))
        raise InputError(
            f"{studies.source}: this model compares two tests, but `test` names {found}. "
            "Choose two with `--test`; or, for one test, use the model `cutoffs`."
        )
    rows = studies.table.drop(columns=list(covariates)).assign(row=studies.details["rows"])
    if len(studies) > MOST_STUDIES or len(rows) > MOST_ROWS:
        raise InputError(
            f"{studies.source}: there are {len(studies):,} studies in {len(rows):,} rows, but this "
            f"model takes at most {MOST_STUDIES} in {MOST_ROWS:,}. Keep fewer cut-offs of each."
        )
    for row in rows[(rows["cutoff"] <= 0) & logged].itertuples():
        raise InputError(
            f"{studies.source}, row {row.row} ({row.study}): the cut-off is {row.cutoff:g}, but "
            "the model takes its logarithm or a power, so it must be above 0. Enter the limit of "
            "detection for a cut-off of 0, or add one constant to every cut-off."
        )
    notes = []
    for test, side in zip(studies.tests, positive, strict=True):
        own = rows[rows["test"] == test] if several_tests else rows
        place = f"{studies.source}, test {test}" if several_tests else studies.source
        notes += _check_test(place, own.sort_values("cutoff", kind="stable"), side, several_tests)
    for note in notes:
        warn(note)
    return replace(studies, notes=(*studies.notes, *notes))


def _check_test(place: str, rows: pd.DataFrame, positive: str, paired: bool) -> list[str]:
    notes = []
    if faults := _rises(rows, positive):
        other = "below" if positive == "above" else "above"
        remedy = "Correct the counts or the cut-offs, or exclude the study."
        if len(_rises(rows, other)) < len(faults):
            remedy = (
                f"If {'low' if other == 'below' else 'high'} values of the marker mean disease, "
                f"use `--positive {other}` (in a model file, `positive: {other}`)."
            )
            remedy += " Two tests may differ, as in `above,below`." if paired else ""
        first, *rest = faults
        more = f" The counts of {listed(rest)} run the same way." if rest else ""
        raise InputError(f"{place}, {faults[first]}{more} {remedy}")
    for people, cells in PEOPLE.items():
        seen = rows.assign(total=rows[cells].sum(axis="columns")).query("total > 0")
        if seen["cutoff"].nunique() == 1:
            raise InputError(
                f"{place}: every row with {people} people has the cut-off "
                f"{seen['cutoff'].iloc[0]:g}, so there is no curve to estimate. Use the model "
                "`bivariate`, or `quadrivariate` for two tests."
            )
        seen["lowest"] = seen.groupby("study")["total"].transform("first")
        for study, own in seen[seen["total"] != seen["lowest"]].groupby("study", sort=False):
            word = "rows" if len(own) > 1 else "row"
            notes.append(
                f"{place}, {word} {listed(own['row'])} ({study}): the total of "
                f"{people} people, {' + '.join(cells)}, is {listed(own['total'].unique(), 'or')}, "
                f"but {own['lowest'].iloc[0]} at the lowest cut-off. The fit takes "
                f"{'each row as it is' if paired else 'the latter'}. Check the counts; if these "
                "rows are of other people, name them as another study."
            )
    if not rows["study"].duplicated().any():
        notes.append(
            f"{place}: no study reports two cut-offs, so the curve's slopes rest on differences "
            "between studies alone, and the counts cannot confirm that values "
            f"{positive} the cut-off are positive."
        )
    return notes


def _rises(rows: pd.DataFrame, positive: str) -> dict[str, str]:
    """For each study in which more people are above a higher cut-off, where that first happens."""
    found: dict[str, str] = {}
    for (people, cells), cell in zip(PEOPLE.items(), ABOVE[positive], strict=True):
        seen = rows[rows[cells].sum(axis="columns") > 0]
        before = seen.groupby("study")[[cell, "cutoff", "row"]].shift()
        for at in seen.index[seen[cell] > before[cell]].sort_values():
            low, high = before.loc[at], seen.loc[at]
            found.setdefault(
                high["study"],
                f"rows {low['row']:.0f} and {high['row']} ({high['study']}): {cell} rises from "
                f"{low[cell]:.0f} at the cut-off {low['cutoff']:g} to {high[cell]} at "
                f"{high['cutoff']:g}, which puts {low[cell] - high[cell]:.0f} {people} people "
                "between them.",
            )
    return found


def cutoff_range(table: pd.DataFrame) -> tuple[float, float]:
    return float(table["cutoff"].min()), float(table["cutoff"].max())


def shown_cutoffs(table: pd.DataFrame, asked: Sequence[str], count: int = 3) -> dict[str, float]:
    """Those asked for, under their names as typed, or else those that most studies report."""
    if asked:
        return {text: float(text) for text in asked}
    counts = table["cutoff"].value_counts().sort_index()
    # Of equally common cut-offs, take ones spread over the range.
    least = counts.nlargest(count).min()
    chosen, tied = list(counts.index[counts > least]), counts.index[counts == least]
    for part in np.array_split(tied.to_numpy(), min(count - len(chosen), len(tied))):
        chosen.append(part[len(part) // 2])
    return {f"{value:.15g}": float(value) for value in sorted(chosen)}


def extrapolated(table: pd.DataFrame, cutoffs: dict[str, float], of: str = "") -> list[str]:
    low, high = cutoff_range(table)
    outside = [name for name, value in cutoffs.items() if not low <= value <= high]
    note = (
        f"The accuracy{of} at {listed(outside)} is extrapolated: the studies' cut-offs run from "
        f"{number(low, 6)} to {number(high, 6)}."
    )
    return [note] if outside else []
