"""One study in which only some people had the reference standard."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dxecon.display import as_text
from dxecon.errors import FitError, InputError, listed
from dxecon.graph.streams import Array
from dxecon.synthesis.data.pattern_cells import BINARY
from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.engines.maximum_likelihood.intervals import (
    FISHER,
    LOG,
    LOGIT,
    DeltaMethod,
    Scale,
)
from dxecon.synthesis.engines.priors.choice import no_priors
from dxecon.synthesis.engines.samplers import dirichlet
from dxecon.synthesis.estimates import (
    ENDS,
    SIDES,
    STATES,
    Quantities,
    Rows,
    as_table,
    grouped_by_test,
    medians,
)
from dxecon.synthesis.inputs import check_draws
from dxecon.synthesis.models.joint import contingency, results
from dxecon.synthesis.models.joint.corrections import (
    ASSUMPTIONS,
    BEGG_GREENES,
    CAPTURE_RECAPTURE,
    HOMOGENEOUS_ODDS_RATIO,
    INDEPENDENCE,
    completed,
)
from dxecon.synthesis.models.joint.counts import (
    MAX_NUMBERS,
    VerificationOptions,
    check_patterns,
    check_states,
    complete,
    read_counts,
)
from dxecon.synthesis.models.joint.rules import PositivityRules
from dxecon.synthesis.models.joint.single import mixing_rows
from dxecon.tables import Source

MAX_PATTERNS = 64
MOST_ROUNDS = 20  # of drawing, so a form must explain about one draw in twenty
STEP = 1e-5  # of the delta method, in the log of a count
NAIVE = "verified only"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VerificationFit(results.PatternFit):
    """Accuracy corrected for partial verification. `draws` also holds the study's prevalence."""

    kind = "verification"

    corrections: pd.DataFrame  # what `comparison` copies

    @property
    def form(self) -> str:
        """The correction that was used."""
        return str(self.studies.details["form"])

    @property
    def title(self) -> str:
        return "Partial verification"

    @property
    def comparison(self) -> pd.DataFrame:
        """Each test among the verified alone, and under each correction that the data allow."""
        return self.corrections.copy()

    def remarks(self) -> list[str]:
        default = " (default)" if self.options.form == "auto" else ""
        return [f"Form: {self.form}{default}. It assumes that {ASSUMPTIONS[self.form]}."]

    def _side_by_side(self) -> pd.DataFrame:
        table = self.comparison
        return table.drop(columns=table.filter(regex="^missed_.*_(lower|upper)$").columns)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\nSide by side\n{as_text(self._side_by_side())}"


def read(source: Source, options: VerificationOptions) -> PatternCounts:
    counts = read_counts(source, options)
    if len(counts) > 1:
        raise InputError(
            f"{counts.source}: there are {len(counts)} studies ({listed(counts.names)}), and each "
            "may have verified different people. Choose one with `study` or --study or, to pool "
            "two tests, use the model `joint`, which allows for the unverified."
        )
    check_patterns(counts, MAX_PATTERNS)
    counts = complete(counts, list(counts.tests), allowed=options.complete_only)
    check_states(counts)
    dirichlet.people_added(options.priors, math.prod(counts.shape))  # for its errors
    allowed, why = _forms(counts)
    default = HOMOGENEOUS_ODDS_RATIO if HOMOGENEOUS_ODDS_RATIO in allowed else allowed[0]
    form = default if options.form == "auto" else options.form
    if form not in allowed:
        raise InputError(
            f"{counts.source}: the form `{form}` does not suit these data, as {why}. Use "
            f"{listed((f'`{name}`' for name in allowed), 'or')}."
        )
    return replace(counts, details={**counts.details, "form": form})


def _people(counts: PatternCounts) -> Array:
    """The one study, as (diseased, healthy and unverified; an axis for each test)."""
    return np.asarray(counts.people[0][(slice(None),) + (slice(-1),) * len(counts.tests)])


def _forms(counts: PatternCounts) -> tuple[tuple[str, ...], str]:
    """The forms that these data allow, and why no others do."""
    people = _people(counts)
    verified, unverified = people[:-1].sum(axis=0), people[-1]
    never = (verified == 0) & (unverified > 0)
    two = list(counts.results.values()) == [BINARY, BINARY]
    if recapture := two and verified[1, 1] == 0:
        never[1, 1] = False
    for cell in np.argwhere(never):
        pattern = (f"{t} {r[at]}" for (t, r), at in zip(counts.results.items(), cell, strict=True))
        raise InputError(
            f"{counts.source}: none of the {unverified[tuple(cell)]:,.0f} people with "
            f"{listed(pattern)} was verified, so nothing shows how many are diseased. A correction "
            "needs some of each pattern verified, or two tests with all but the double negatives."
        )
    if not recapture:
        if two:
            why = "some people who were negative on both tests were verified"
        else:
            why = "capture-recapture takes two tests that are positive or negative"
        return (BEGG_GREENES,), why
    for state, table in zip(STATES, people, strict=False):
        if not table[0, 0]:
            raise InputError(
                f"{counts.source}: no {state} person is positive on both {listed(counts.tests)}, "
                "so their overlap cannot show how many both miss. Capture-recapture needs some."
            )
    if unverified[1, 1]:
        return CAPTURE_RECAPTURE, "nobody who was negative on both tests was verified"
    return (INDEPENDENCE,), "the number negative on both tests is not given"


@dataclass(frozen=True)
class _Correction:
    rows: Rows
    draws: pd.DataFrame
    explained: float  # the share of draws in which the form is possible


def fit(counts: PatternCounts, options: VerificationOptions) -> VerificationFit:
    people, form, bayes = _people(counts), counts.details["form"], options.method == "bayes"
    check_draws(counts, options.draws, each=4 * people.size, most=MAX_NUMBERS)
    found = {name: _correct(counts, options, name) for name in _forms(counts)[0]}
    possible = {name: one for name, one in found.items() if one is not None}
    if form not in possible:
        others = listed((f"`{name}`" for name in possible), "or")
        raise FitError(
            f"{counts.source}: if {ASSUMPTIONS[form]}, the number of double negatives in some "
            f"state is negative or undefined, so the form `{form}` has no answer. Try "
            f"{f'the form {others}' if possible else 'the method `bayes`'}."
        )
    chosen, naive = possible[form], _naive(counts)
    rows = chosen.rows | {(test, f"naive_{side}"): row for (test, side), row in naive.items()}
    if bayes:
        rows |= mixing_rows(chosen.draws)
    else:
        rows["", "log_likelihood"] = [_log_likelihood(people, form)]
    return VerificationFit(
        studies=counts,
        table=as_table(grouped_by_test(rows)),
        sampler=dirichlet.SAMPLER if bayes else None,
        priors=dirichlet.prior_table(options.priors, people[0].size) if bayes else no_priors(),
        notes=tuple(_notes(counts, form, possible, bayes)),
        options=options,
        sample=chosen.draws,
        corrections=_comparison(naive, possible),
    )


def _correct(counts: PatternCounts, options: VerificationOptions, form: str) -> _Correction | None:
    people, bayes = _people(counts), options.method == "bayes"

    def reported(weights: Array) -> Quantities:
        everyone = tuple(range(weights.ndim - 1))
        table = completed(weights * people.sum() / weights.sum(axis=everyone), form)
        found = results.quantities(counts.results, results.within_states(table))
        found["", "prevalence"] = table[0].sum(everyone[:-1]) / table.sum(everyone)
        if form != BEGG_GREENES:
            found |= {("", f"missed_{s}"): x for s, x in zip(STATES, table[:, 1, 1], strict=True)}
        return found

    if not bayes and np.isnan(completed(people[..., None], form)).any():
        return None
    shapes = people.copy()
    shapes[:-1] += bayes * dirichlet.people_added(options.priors, people[0].size)
    size, rng = max(options.draws, dirichlet.FEWEST_DRAWS), counts.rng(options.fit_seed)
    weights, made = np.empty((*people.shape, 0)), 0
    while weights.shape[-1] < size:
        if made == MOST_ROUNDS * size:
            return None
        new, made = rng.standard_gamma(shapes[..., None], (*shapes.shape, size)), made + size
        possible = np.isfinite(completed(new, form)).reshape(-1, size).all(axis=0)
        weights = np.concatenate([weights, new[..., possible]], axis=-1)
    explained, weights = weights.shape[-1] / made, weights[..., :size]
    drawn = reported(weights)
    draws = results.columns(counts.results, results.within_states(completed(weights, form)))
    draws |= {name: values for (test, name), values in drawn.items() if not test}
    rows = medians(drawn) if bayes else _by_delta_method(reported, people)
    return _Correction(rows, pd.DataFrame(draws), explained)


def _by_delta_method(reported: Callable[[Array], Quantities], people: Array) -> Rows:
    """Normal intervals on a scale without bounds. The log of a count x has the variance 1 / x.

    For one test's accuracy that is Begg and Greenes's variance of the logit.
    """
    delta = DeltaMethod(np.diag(1 / np.where(people > 0, people, np.inf).ravel()), STEP)
    factors = np.exp(delta.points(np.zeros(people.size))).T.reshape(*people.shape, -1)
    return {
        key: [values[0], *delta.interval(values.round(14), _scale(key[1]))[1:]]
        for key, values in reported(people[..., None] * factors).items()
    }


def _scale(quantity: str) -> Scale:
    if quantity.startswith(("odds_ratio", "missed")):
        return LOG
    return FISHER if quantity.startswith("phi") or quantity.endswith("difference") else LOGIT


def _log_likelihood(people: Array, form: str) -> float:
    """Of the cells seen. Independence does not model how many are negative on both tests."""
    seen = people.copy()
    if form == INDEPENDENCE:
        seen[-1, 1, 1] = 0
    return contingency.log_likelihood(seen)


def _naive(counts: PatternCounts) -> Rows:
    """Each test among the verified alone, with Wilson's interval."""
    verified = _people(counts)[:-1]
    return {
        (test, side): list(contingency.wilson(table[right].sum(), table.sum()))
        for test, positive in PositivityRules(counts.results).single.items()
        for side, right, table in zip(SIDES, (positive, ~positive), verified, strict=True)
    }


def _comparison(naive: Rows, possible: dict[str, _Correction]) -> pd.DataFrame:
    table = []
    for test in dict.fromkeys(test for test, _ in naive):
        for form, rows in {NAIVE: naive, **{k: one.rows for k, one in possible.items()}}.items():
            row: dict[str, object] = {"test": test, "form": form}
            for key in (*((test, side) for side in SIDES), ("", "missed_diseased")):
                row |= dict(zip((key[1] + end for end in ENDS), rows.get(key, ()), strict=False))
            table.append(row)
    return pd.DataFrame(table)


def _notes(
    counts: PatternCounts, form: str, possible: dict[str, _Correction], bayes: bool
) -> list[str]:
    people, chosen, notes = _people(counts), possible[form], []
    if form == BEGG_GREENES and not people[-1].any():
        notes.append("Everyone was verified, so there is nothing to correct.")
    elif form != BEGG_GREENES:
        missed = (
            f"{one.rows['', 'missed_diseased'][0]:,.1f} under {name}"
            for name, one in possible.items()
        )
        notes.append(
            "Nobody negative on both tests was verified, so the number of diseased people among "
            f"them rests on an assumption that the data cannot confirm: it is {listed(missed)}."
        )
    if form == INDEPENDENCE and (observed := people[-1, 1, 1]):
        low, high = np.quantile(chosen.draws.filter(like="missed_").sum(axis=1), [0.025, 0.975])
        if not low <= observed <= high:
            notes.append(
                f"Independence expects {low:,.0f} to {high:,.0f} people to be negative on both "
                f"tests, but {observed:,.0f} were. The data contradict it, so use another form."
            )
    if chosen.explained < 1:
        notes.append(
            f"In {100 * (1 - chosen.explained):.2g}% of draws this form needs a negative number of "
            "people. Its assumption rules those draws out, so new ones replaced them."
        )
    if not bayes and (people[:-1] == 0).sum() > 2 * (form != BEGG_GREENES):
        notes.append(
            "Some pattern has no verified person in a state. Maximum likelihood takes that chance "
            "as exactly 0, so intervals are too narrow or absent. The method `bayes` does not."
        )
    return notes
