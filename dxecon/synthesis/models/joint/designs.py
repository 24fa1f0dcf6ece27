"""What each study of a joint meta-analysis did, and what the studies together leave unknown."""

import numpy as np
import pandas as pd

from dxecon.errors import listed
from dxecon.graph.streams import Array
from dxecon.synthesis.data.patterns import PatternCounts, titled
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES
from dxecon.synthesis.estimates import STATES

FEWEST_TO_EXPECT_EVERY_RESULT = 30


def design_table(counts: PatternCounts) -> pd.DataFrame:
    people = counts.people.sum(axis=(-2, -1)).astype(int)
    table = pd.DataFrame(people, columns=[*STATES, "unverified"])
    table.insert(0, "study", counts.names)
    table["design"] = [_design(counts, study.sum(axis=0)) for study in counts.people]
    selected = table["study"].isin(counts.details["selected"])
    table.loc[selected, "design"] += f"; enrolled by {counts.tests[0]}"
    return table


def _design(counts: PatternCounts, people: Array) -> str:
    both, alone = people[:-1, :-1], (people[:-1, -1], people[-1, :-1])
    tests = [test for test, own in zip(counts.tests, alone, strict=True) if own.any()]
    if not both.any():
        return f"{listed(tests, 'or')} alone" if tests else "the reference alone"
    if len(tests) != 1:
        return "both tests, in some people" if tests else "both tests"
    at = counts.tests.index(first := tests[0])
    followed, second = both.sum(axis=1 - at) > 0, counts.tests[1 - at]
    if followed.all():
        return f"{first} in all, {second} in some"
    return f"{second} only after {first} {listed(np.array(counts.results[first])[followed], 'or')}"


def cautions(counts: PatternCounts) -> list[str]:
    notes = [
        *_slips(counts),
        *_thin_evidence(counts),
        *_missing_results(counts),
        *_unverified(counts),
    ]
    if len(counts) <= FEW_STUDIES:
        notes.append(
            f"{len(counts)} studies say little about the spread between studies, so the priors "
            "drive the SDs and the width of every interval."
        )
    return notes


def _slips(counts: PatternCounts) -> list[str]:
    names, notes = np.array(counts.names), []
    people = counts.people
    if lone := names[np.count_nonzero(people, axis=(1, 2, 3)) == 1].tolist():
        notes.append(
            f"Everyone in {listed(map(titled, lone))} has one pattern of results. If that is a "
            "slip in a study's name, correct it."
        )
    both = people[:, :, :-1, :-1]
    for test, alone, totals in (
        (counts.tests[0], people[:, :, :-1, -1], both.sum(axis=3)),
        (counts.tests[1], people[:, :, -1, :-1], both.sum(axis=2)),
    ):
        if twice := names[(alone == totals).all(axis=(1, 2)) & alone.any(axis=(1, 2))].tolist():
            notes.append(
                f"In {listed(map(titled, twice))}, the rows of {test} alone equal the totals of "
                "the rows of both tests. If they are the same people, delete them, as each row "
                "counts."
            )
    return notes


def _thin_evidence(counts: PatternCounts) -> list[str]:
    (first, second), notes = counts.tests, []
    people = counts.people.sum(axis=1)
    for test, done in ((first, people[:, :-1]), (second, people[:, :, :-1])):
        if (studies := np.flatnonzero(done.any(axis=(1, 2)))).size == 1:
            notes.append(
                f"{test} is seen in one study only, {titled(counts.names[studies[0]])}, so the "
                "priors decide how it varies between studies."
            )
    both = counts.people[:, :-1, :-1, :-1].sum(axis=0)
    if lacking := [state for state, table in zip(STATES, both, strict=True) if not table.any()]:
        return [
            *notes,
            f"Nobody known to be {listed(lacking, 'or')} had both {first} and {second}, so their "
            "dependence, and every rule's accuracy, rests mainly on the priors.",
        ]
    for axis, (test, labels) in enumerate(counts.results.items()):
        if never := np.array(labels)[both.sum(axis=(0, 2 - axis)) == 0].tolist():
            notes.append(
                f"No study has {counts.tests[1 - axis]} in people with {test} "
                f"{listed(never, 'or')}, so that part of the table rests on the priors and on any "
                "studies of one test."
            )
    return notes


def _missing_results(counts: PatternCounts) -> list[str]:
    first = counts.people[:, :, :-1].sum(axis=(1, 3))
    odd = (first == 0).any(axis=1) & (first.sum(axis=1) >= FEWEST_TO_EXPECT_EVERY_RESULT)
    names = [n for n in np.array(counts.names)[odd] if n not in counts.details["selected"]]
    test = counts.tests[0]
    note = (
        f"Some result of {test} is never seen in {listed(map(titled, names))}, and is taken as a "
        f"count of 0. If people were enrolled by their result of {test}, name the study under "
        "`selected` or --selected; if the others had no second test, add them with a blank."
    )
    return [note] if names else []


def _unverified(counts: PatternCounts) -> list[str]:
    unverified = counts.people[:, -1].sum(axis=0)
    if not unverified.any():
        return []
    notes = [
        f"{unverified.sum():,.0f} people have no {counts.reference}. The model assumes that within "
        "a study this depended on their test results alone, and gives each study's prevalence a "
        "uniform prior."
    ]
    verified = counts.people[:, :-1].sum(axis=(0, 1))
    if verified[:-1, :-1].any() and (unverified * (verified == 0))[:-1, :-1].any():
        notes.append(
            "Some pattern of results is never verified in any study, so the number of diseased "
            "people that it hides, and with it each sensitivity, rests mainly on the priors."
        )
    return notes
