"""From a user's file to a network that the chosen form can fit."""

import warnings
from dataclasses import replace

import pandas as pd

from dxecon.errors import InputError, listed, plural, warn
from dxecon.spec.places import Origin, Place
from dxecon.synthesis.data.pattern_cells import BINARY
from dxecon.synthesis.data.patterns import COUNT, STUDY, PatternCounts, empty_studies, read_chosen
from dxecon.synthesis.data.studies import CELLS, Studies, read_studies
from dxecon.synthesis.models.network.choices import FORMS, NetworkOptions, priors_of
from dxecon.synthesis.models.network.graph import connected_parts, head_to_head, shared_studies
from dxecon.tables import Source

MAX_TESTS = 30
MAX_ROWS = 1_500


def read_network(source: Source, options: NetworkOptions) -> Studies:
    shape = _check_options(options)
    if options.reference is None:
        studies = read_studies(source, test=options.test, several_tests=True, **options.reading)
    else:
        studies = _from_patterns(source, options)
    _check_size(studies)
    said = len(studies.notes)
    if options.form == "direct":
        studies = _direct_only(studies)
    notes = (*studies.notes, *_disconnected(studies, options.form), *_seen_once(studies))
    details = {"structure": shape, "baseline": _baseline(studies, options)}
    studies = replace(studies, notes=notes, details=details)
    priors_of(studies, options)  # for its errors
    for note in notes[said:]:
        warn(note)
    return studies


def _check_options(options: NetworkOptions) -> str:
    """The covariance structure, once the options are known to agree."""
    form, place = FORMS[options.form], Place(Origin("options")) / "structure"
    if options.baseline is not None and form.kind != "contrast":
        raise InputError(f"The form {options.form!r} has no baseline test. Leave `baseline` out.")
    if options.complete_only and options.reference is None:
        raise InputError("`complete_only` is for a file of patterns. Name its `reference` too.")
    shape = form.structures[0] if options.structure is None else options.structure
    return place.choose(shape, form.structures, f"structure of the form {options.form}")


def _check_size(studies: Studies) -> None:
    tests = studies.tests
    if len(tests) < 2:
        found = f"there is only {tests[0]}" if tests[0] else "no column `test` names any"
        raise InputError(
            f"{studies.source}: a network needs two tests or more, but {found}. Give a row for "
            "each study and test, or use the model `bivariate`."
        )
    if len(tests) > MAX_TESTS or len(studies.table) > MAX_ROWS:
        raise InputError(
            f"{studies.source}: there are {len(tests):,} tests in {len(studies.table):,} rows, but "
            f"a network takes at most {MAX_TESTS} tests and {MAX_ROWS:,} rows. Check that a test "
            "is spelt alike throughout, or choose some with `test`."
        )


def _direct_only(studies: Studies) -> Studies:
    if len(studies.tests) > 2:
        raise InputError(
            f"{studies.source}: the form 'direct' compares two tests, but there are "
            f"{listed(studies.tests)}. Choose two with `test`. The form 'indirect' takes them all, "
            "and its report sets direct beside indirect estimates."
        )
    both = head_to_head(studies.table, *studies.tests)
    if not both.any():
        raise InputError(
            f"{studies.source}: no study has both {listed(studies.tests)}, so there is no direct "
            "comparison. A study's rows must have the same name. If they do, use the form "
            "'indirect' with a test that links the two, or the form 'separate'."
        )
    left_out = tuple(studies.table.loc[~both, "study"])
    note = (
        f"{studies.source}: only studies of both tests are used, which leaves out "
        f"{plural(len(left_out), 'study', 'studies')} ({listed(left_out, most=6)})."
    )
    return replace(
        studies,
        table=studies.table[both].reset_index(drop=True),
        excluded=studies.excluded + left_out,
        notes=(*studies.notes, note) if left_out else studies.notes,
    )


def _disconnected(studies: Studies, form: str) -> list[str]:
    found = connected_parts(shared_studies(studies.table, studies.tests))
    if len(found) == 1:
        return []
    named = "; ".join(f"({at}) {listed(part, most=MAX_TESTS)}" for at, part in enumerate(found, 1))
    fact = (
        f"{studies.source}: the network is disconnected. No study links these {len(found)} parts: "
        f"{named}."
    )
    if form == "indirect":
        raise InputError(
            f"{fact} Check that a study's rows have the same name. Then fit one part, chosen with "
            "`test`, or use the form 'arm' or 'separate', which compares across studies and so may "
            "be confounded by study."
        )
    return [f"{fact} Comparisons between parts may be confounded by study."]


def _seen_once(studies: Studies) -> list[str]:
    once = studies.table.drop_duplicates("test", keep=False)
    return [
        f"{studies.source}: {test} is seen in one study only ({study}), so its estimate and rank "
        "rest on that study and on the spread that is assumed. If its name is misspelt, correct it."
        for study, test in zip(once["study"], once["test"], strict=True)
    ]


def _baseline(studies: Studies, options: NetworkOptions) -> str:
    """By default the test in most studies."""
    if options.baseline is None:
        counts = studies.table["test"].value_counts()
        return max(studies.tests, key=counts.__getitem__)
    spelt = {test.casefold(): test for test in studies.tests}
    asked = spelt.get(options.baseline.casefold(), options.baseline)
    return (Place(Origin(studies.source)) / "baseline").choose(asked, studies.tests, "test")


def _from_patterns(source: Source, options: NetworkOptions) -> Studies:
    """Each test's table against the reference, in each study that has both."""
    patterns = read_chosen(source, options)
    for test, results in patterns.results.items():
        if not set(results) <= set(BINARY):
            raise InputError(
                f"{patterns.source}: {test} has the results {listed(results)}, but a network needs "
                "positive or negative. Recode it, or choose other tests with `test`."
            )
    frame, notes = _two_by_two(patterns, options.complete_only)
    if absent := [test for test in patterns.results if test not in set(frame["test"])]:
        raise InputError(
            f"{patterns.source}: nobody has both {patterns.reference} and {listed(absent, 'or')}. "
            "Choose other tests with `test`, or use the model `latent-class`."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            studies = read_studies(frame, test=list(patterns.results), several_tests=True)
    except InputError as error:
        raise InputError(f"{patterns.source}:{str(error).partition(':')[2]}") from None
    notes += [note.replace(studies.source, patterns.source, 1) for note in studies.notes]
    for note in notes:
        warn(note)
    all_notes = (*patterns.notes, *notes)
    return replace(studies, source=patterns.source, excluded=patterns.excluded, notes=all_notes)


def _two_by_two(patterns: PatternCounts, complete_only: bool) -> tuple[pd.DataFrame, list[str]]:
    positive, negative = BINARY
    cells = [(positive, positive), (positive, negative), (negative, positive), (negative, negative)]
    table, rows, unverified, partial = patterns.table[patterns.table[COUNT] > 0], [], [], []
    for study, people in table.groupby(STUDY, sort=False):
        truth, count = people[patterns.reference], people[COUNT]
        if (truth == "").all():
            unverified.append(study)
            continue
        for test in patterns.results:
            counts = [count[(people[test] == a) & (truth == b)].sum() for a, b in cells]
            if any(counts):
                rows.append((study or "1", test, *counts))
            if (people[test] != "").any() and sum(counts) < count.sum():
                partial.append(f"{test} in {study or 'the study'}")
    lacking = (
        f"{patterns.source}: some people lack a result or {patterns.reference} for "
        f"{listed(partial, most=6)}. Leaving them out biases accuracy if who was tested rested on "
        "another result."
    )
    if partial and not complete_only:
        raise InputError(
            f"{lacking} Use the model `joint` or `verification`, or set `complete_only` to leave "
            "them out."
        )
    notes = [f"{lacking} They are left out."] if partial else []
    notes += empty_studies(patterns)
    if unverified:
        notes.append(
            f"{patterns.source}: nobody has {patterns.reference} in {listed(unverified)}, left out "
            "here. The model `latent-class` can use such studies."
        )
    return pd.DataFrame(rows, columns=["study", "test", *CELLS]), notes
