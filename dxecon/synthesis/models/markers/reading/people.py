"""A file of people, checked against what is asked of it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dxecon.errors import InputError, plural, warn
from dxecon.files import File
from dxecon.formulas.operations import LARGEST
from dxecon.synthesis.inputs import Data
from dxecon.synthesis.models.markers.cohort import Cohort, Marker
from dxecon.synthesis.models.markers.options import (
    FORMS,
    POSITIVE_SIDES,
    MarkerOptions,
    choice_for_each,
    named,
)
from dxecon.synthesis.models.markers.reading.definitions import Definitions, define
from dxecon.synthesis.models.markers.reading.rows import Rows, open_table, read_rows
from dxecon.synthesis.models.markers.scores.validation import Score, aligned, check_score, fit_score
from dxecon.tables import Source, open_source

MOST_CUTOFFS = 200
FEWEST_IN_A_STATE = 2


@dataclass(frozen=True, eq=False)
class Measurements:
    """What was read of each person. It is never stored."""

    definitions: Definitions
    judged: Cohort
    training: Cohort | None  # those to whom scores are fitted, if they are other people


@dataclass(frozen=True, eq=False)
class People(Data):
    """One cohort. `table` and `details`, which are stored, hold nothing of any one person.

    `table` has a row for each marker, score and rule: how many of each state have it. `details` has
    those counts for the whole cohort, what each test is, and a SHA-256 of all the values.
    """

    measurements: Measurements | None = field(default=None, repr=False)
    kept: Cohort | None = field(default=None, repr=False)  # from a fit saved with `keep_people`

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Each score, fitted and judged."""
        if (own := self.measurements) is None:
            return {}
        return {
            name: fit_score(name, terms, self.details["forms"][name], own.judged, own.training)
            for name, terms in own.definitions.scores.items()
        }

    @cached_property
    def cohort(self) -> Cohort | None:
        """The people on whom tests are judged, with their scores; or None if they were not kept."""
        if self.measurements is None:
            return self.kept
        judged = self.measurements.judged
        return Cohort(judged.diseased, {**judged.markers, **aligned(self.scores)})

    @property
    def counts(self) -> tuple[int, int]:
        """Of the diseased and the healthy."""
        return self.details["diseased"], self.details["healthy"]

    @property
    def test(self) -> str:
        names = self.table["test"]
        return names.iloc[0] if len(names) == 1 else ""


def read(source: Source, options: MarkerOptions) -> People:
    sources = [open_source(own) for own in (source, options.validation) if own is not None]
    tables = [open_table(own, options) for own in sources]
    headings = dict.fromkeys(h for t in tables for h in (*t.header, *t.former.values()) if h)
    definitions = define(options, list(headings), tables[0].source)
    if not definitions.scores:
        for key, given in (("validate", len(tables) > 1), ("form", options.form)):
            if given:
                raise InputError(f"`{key}` is for scores. Add one, as in --score both=A+B.")
    judged = read_rows(tables[-1], options, definitions, definitions.markers)
    training = read_rows(tables[0], options, definitions, definitions.terms) if tables[1:] else None
    cohort = _directed(judged.cohort, definitions, options)
    table = _counts(cohort, definitions, judged.source)
    notes = [*judged.notes, *_missing(cohort, definitions)]
    if training:
        _check_apart(training, judged)
        _check_markers(training.cohort, definitions.terms, training.source)
        notes += [f"In {training.source}: {note}" for note in training.notes]
    fitted_to = training or judged
    for name, terms in definitions.scores.items():
        notes += check_score(name, terms, fitted_to.cohort, fitted_to.source)
    cutoffs, skipped = _cutoffs(cohort, definitions, options.cutoff)
    for note in (notes := notes + skipped):
        warn(note)
    details = _details(cohort, training, definitions, options) | {"cutoffs": cutoffs}
    return People(
        table,
        tuple(definitions.tests),
        judged.source,
        notes=tuple(notes),
        details=details,
        personal=tuple(own.path for own in sources if isinstance(own, File)),
        measurements=Measurements(definitions, cohort, training.cohort if training else None),
    )


def _directed(cohort: Cohort, definitions: Definitions, options: MarkerOptions) -> Cohort:
    """A score is a probability of disease, and a rule has its own signs, so neither has a side."""
    names = [name for name in definitions.tests if name not in definitions.scores]
    if options.positive and not names:
        raise InputError(
            "`positive` is for the markers of `test`. A score finds its own signs, and a rule "
            "states them, so leave it out."
        )
    sides = choice_for_each("positive", options.positive, names, POSITIVE_SIDES)
    directed = {name: replace(cohort.markers[name], positive=side) for name, side in sides.items()}
    return Cohort(cohort.diseased, {**cohort.markers, **directed})


def _needs(definitions: Definitions) -> dict[str, list[str]]:
    """The markers that each test and rule needs of a person."""
    scores = definitions.scores
    return {name: [*scores.get(name, [name])] for name in definitions.tests} | {
        name: [term for own in rule.markers for term in scores.get(own, [own])]
        for name, rule in definitions.rules.items()
    }


def _counts(cohort: Cohort, definitions: Definitions, source: str) -> pd.DataFrame:
    _check_markers(cohort, definitions.markers, source)
    rows = [("", name, *cohort.counts(needs)) for name, needs in _needs(definitions).items()]
    for _, name, *counts in rows:
        _check_states(source, name, counts)
    return pd.DataFrame(rows, columns=["study", "test", "diseased", "healthy"])


def _check_states(source: str, name: str, counts: Sequence[int]) -> None:
    if min(counts) < FEWEST_IN_A_STATE:
        raise InputError(
            f"{source}: {name} is known for {counts[0]:,} of the diseased and {counts[1]:,} of the "
            f"healthy, but accuracy needs at least {FEWEST_IN_A_STATE} of each. Fill in the "
            "column, add people, or leave it out."
        )


def _check_markers(cohort: Cohort, names: Sequence[str], source: str) -> None:
    for name in names:
        _check_states(source, name, cohort.counts([name]))
        values = cohort.markers[name].values
        if np.nanmin(values) == np.nanmax(values):
            raise InputError(
                f"{source}: {name} is constant: everybody has the same value, so it cannot tell "
                "the states apart. Check the column, or leave it out."
            )
        if np.nanmax(np.abs(values)) > LARGEST:
            raise InputError(f"{source}: {name} has a value beyond {LARGEST:g}. Correct it.")


def _missing(cohort: Cohort, definitions: Definitions) -> list[str]:
    whole, notes = cohort.counts(), []
    for name in definitions.columns:
        ill, well = (all_ - own for all_, own in zip(whole, cohort.counts([name]), strict=True))
        if ill or well:
            notes.append(
                f"{name} is missing for {plural(ill + well, 'person', 'people')}: {ill:,} of the "
                f"{whole[0]:,} diseased and {well:,} of the {whole[1]:,} healthy. They are left "
                "out of each result that needs it."
            )
    return notes


def _check_apart(training: Rows, judged: Rows) -> None:
    """Two cohorts may both number their people from 1, so their values must agree too."""

    def keys(rows: Rows) -> pd.Series:
        terms = [rows.cohort.markers[name].values[0] for name in training.cohort.markers]
        named = [] if rows.identifiers is None else [rows.identifiers]
        frame = pd.DataFrame(dict(enumerate([rows.cohort.diseased, *terms, *named])))
        return pd.util.hash_pandas_object(frame, index=False)

    ours, theirs = keys(training), keys(judged)
    if judged.identifiers is None:
        is_same = np.array_equal(np.sort(ours), np.sort(theirs))
        shared = int(theirs.isin(ours).sum()) if is_same or _beyond_chance(ours, theirs) else 0
    else:
        shared = int((theirs.isin(ours) & (judged.identifiers != "")).sum())
    if shared:
        raise InputError(
            f"{judged.source}: by their values, {plural(shared, 'person is', 'people are')} also "
            f"in {training.source}, so this would not judge a score on other people. Remove them "
            "from one file, or leave `validate` out to cross-validate. If they are other people, "
            "name the column that tells them apart as the `id`."
        )


def _beyond_chance(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether far more pairs of rows match between two files than the matches within each imply.

    Between independent samples the chance of a match is at most the geometric mean of the two
    chances within them, by the Cauchy-Schwarz inequality. The constants allow for small counts.
    """
    counts = ours.value_counts(), theirs.value_counts()
    within = [((own * (own - 1)).sum() + 6) / (own.sum() * (own.sum() - 1)) for own in counts]
    expected = len(ours) * len(theirs) * np.sqrt(np.prod(within))
    return bool((counts[0] * counts[1]).sum() > 2 * expected + 10)


def _cutoffs(
    cohort: Cohort, definitions: Definitions, asked: Sequence[str]
) -> tuple[dict[str, dict[str, float]], list[str]]:
    """Each test's cut-offs by their labels, and a note for each that a test could not take."""
    if len(asked) > MOST_CUTOFFS:
        raise InputError(f"There are over {MOST_CUTOFFS} cut-offs. Ask for fewer at once.")

    def value(name: str, given: str | float) -> float:
        if name not in definitions.scores:
            return cohort.markers[name].cutoff(given)
        number = Marker(name, np.empty((1, 0))).cutoff(given)
        if not 0 < number < 1:
            raise InputError(
                f"the score {name} is a probability of disease, so {number:g} is not a cut-off of "
                "it. Give one between 0 and 1."
            )
        return number

    for rule in definitions.rules.values():
        for name, number in rule.cutoffs:
            value(name, number)
    found: dict[str, dict[str, float]] = {name: {} for name in definitions.tests}
    notes = []
    for text in asked:
        only, label = named("cutoff", text, definitions.tests)
        refusals = {}
        for name in [only] if only else definitions.tests:
            try:
                found[name][label] = value(name, label)
            except InputError as error:
                refusals[name] = error
        if not any(label in found[name] for name in ([only] if only else found)):
            raise next(iter(refusals.values()), InputError("A rule has its own cut-offs."))
        notes += [f"{name} has no accuracy at {label}: {why}" for name, why in refusals.items()]
    return found, notes


def _details(
    cohort: Cohort, training: Rows | None, definitions: Definitions, options: MarkerOptions
) -> dict[str, Any]:
    digest = hashlib.sha256()
    for own in (cohort, *([training.cohort] if training else [])):
        digest.update(own.diseased.tobytes())
        for marker in own.markers.values():
            digest.update(repr(marker).encode() + marker.values.tobytes())
    diseased, healthy = cohort.counts()
    scores = definitions.scores
    return {
        "diseased": diseased,
        "healthy": healthy,
        "sha256": digest.hexdigest(),
        "positive": {name: marker.positive for name, marker in cohort.markers.items()},
        "levels": {name: list(levels) for name, levels in definitions.levels.items()},
        "scores": {name: list(terms) for name, terms in scores.items()},
        "columns": {
            name: [own for own in definitions.behind(needs) if own not in definitions.formulas]
            for name, needs in _needs(definitions).items()
        },
        "forms": choice_for_each("form", options.form, list(scores), FORMS),
        "fitted_to": {
            name: list((training.cohort if training else cohort).counts(terms))
            for name, terms in scores.items()
        },
        "training": training.source if training else "",
        "rules": list(definitions.rules),
        "asked": list(options.test),
    }
