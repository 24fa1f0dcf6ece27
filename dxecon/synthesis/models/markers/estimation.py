"""From a checked cohort to its fit: the table, the draws, the curves and the notes."""

from itertools import combinations

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, plural
from dxecon.graph.streams import Array, Z, stream
from dxecon.synthesis.estimates import (
    SIDES,
    STATES,
    Key,
    Rows,
    as_table,
    by_column,
    grouped_by_test,
)
from dxecon.synthesis.models.markers import curves
from dxecon.synthesis.models.markers.accuracy import (
    Estimate,
    auc,
    observed_auc,
    positive_rates,
    rule_rates,
    share_limits,
    with_limits,
)
from dxecon.synthesis.models.markers.bootstrap import MOST_UNITS, PRIOR_PEOPLE, Bootstrap
from dxecon.synthesis.models.markers.cohort import Cohort
from dxecon.synthesis.models.markers.keeping import as_frame
from dxecon.synthesis.models.markers.options import MarkerOptions
from dxecon.synthesis.models.markers.planes import planes
from dxecon.synthesis.models.markers.reading.people import FEWEST_IN_A_STATE, People
from dxecon.synthesis.models.markers.result import MarkerFit

MOST_COMPARED = 12  # tests, in every pair; more are each compared with the first
MOST_IN_A_DECISION_CURVE = 6  # of the rules, and the markers at their cut-offs
FEWEST_DRAWS = 2_000  # from which limits are read
MOST_NUMBERS = 250_000_000

Estimates = dict[Key, Estimate]


def fit_markers(people: People, options: MarkerOptions) -> MarkerFit:
    cohort, measurements = people.cohort, people.measurements
    assert cohort and measurements
    _check_draws(people, options.draws)
    bootstrap = Bootstrap(cohort, max(options.draws, FEWEST_DRAWS), options.fit_seed)
    definitions, prevalence = measurements.definitions, _prevalence(bootstrap)
    estimates: Estimates = {(name, "auc"): auc(bootstrap, name) for name in people.tests}
    treated = {
        name: (
            rule_rates(bootstrap.diseased, rule.formula),
            rule_rates(bootstrap.healthy, rule.formula),
        )
        for name, rule in definitions.rules.items()
    }
    for name, (tpf, fpf) in treated.items():
        estimates[name, "sensitivity"] = _column(tpf, 0)
        estimates[name, "specificity"] = _column(_complement(fpf), 0)
    for name, cutoffs in people.details["cutoffs"].items():
        if cutoffs:
            estimates |= _at_cutoffs(bootstrap, name, cutoffs, prevalence)
    estimates |= _differences(bootstrap, people.tests, estimates)
    rows = _estimate_rows(people, estimates)
    table = as_table(grouped_by_test(rows | _score_rows(people), people.table["test"].tolist()))
    treated |= _at_each_cutoff(people, estimates)
    scores = {
        name: (
            positive_rates(bootstrap.diseased, name, curves.THRESHOLDS),
            positive_rates(bootstrap.healthy, name, curves.THRESHOLDS),
        )
        for name in definitions.scores
    }
    edges = {name: curves.band_edges(cohort.markers[name]) for name in people.tests}
    return MarkerFit(
        studies=people,
        options=options,
        table=table.droplevel("test") if people.test else table,
        sample=pd.DataFrame(
            by_column({("" if people.test else t, q): own[1] for (t, q), own in estimates.items()})
        ),
        notes=(*_directions(cohort, estimates), *_ties(people, cohort), *_separations(people)),
        roc=curves.joined([curves.roc_curve(bootstrap, name) for name in people.tests]),
        bands=curves.joined([curves.band_counts(cohort, *own) for own in edges.items()]),
        band_accuracy=curves.joined(
            [curves.cutoff_curve(bootstrap, *own) for own in edges.items()]
        ),
        calibration=curves.joined([curves.calibration(cohort, name) for name in scores]),
        decision_curve=curves.decision_curves(
            scores | dict(list(treated.items())[:MOST_IN_A_DECISION_CURVE]), prevalence
        ),
        planes=planes(people, cohort, definitions),
        kept_people=as_frame(cohort) if options.keep_people else None,
    )


def _check_draws(people: People, draws: int) -> None:
    units = sum(min(count, MOST_UNITS) + PRIOR_PEOPLE for count in people.counts)
    cutoffs = sum(map(len, people.details["cutoffs"].values()))
    each = units + 4 * (3 * cutoffs + 2 * len(people.table) + 100 * len(people.details["scores"]))
    if draws * each > MOST_NUMBERS:
        raise InputError(
            f"{people.source}: {draws:,} draws of this cohort are too many to hold in memory. Ask "
            f"for at most {MOST_NUMBERS // each:,}, or for fewer markers and cut-offs."
        )


def _prevalence(bootstrap: Bootstrap) -> Estimate:
    """The cohort's own, under Jeffreys' prior."""
    diseased, healthy = bootstrap.cohort.counts()
    rng = stream(bootstrap.seed, "prevalence")
    draws = rng.beta(diseased + 0.5, healthy + 0.5, (bootstrap.draws, 1))
    return np.array(diseased / (diseased + healthy)), draws


def _column(estimate: Estimate, at: int) -> Estimate:
    return estimate[0][at], estimate[1][:, at]


def _complement(estimate: Estimate) -> Estimate:
    return 1 - estimate[0], 1 - estimate[1]


def _at_cutoffs(
    bootstrap: Bootstrap, name: str, cutoffs: dict[str, float], prevalence: Estimate
) -> Estimates:
    points = np.array([*cutoffs.values()], float)
    sensitivity, specificity = curves.accuracy_at(bootstrap, name, points)
    found = {"sensitivity": sensitivity, "specificity": specificity}
    if bootstrap.cohort.markers[name].is_score:
        fpf = _complement(specificity)
        found["net_benefit"] = curves.net_benefits(sensitivity, fpf, prevalence, points)
    return {
        (name, f"{quantity}@{label}"): _column(own, at)
        for at, label in enumerate(cutoffs)
        for quantity, own in found.items()
    }


def _at_each_cutoff(people: People, estimates: Estimates) -> dict[str, tuple[Estimate, Estimate]]:
    """The shares of each state that a marker calls positive, under the name of that rule."""
    found = {}
    for name, cutoffs in people.details["cutoffs"].items():
        sign = ">" if people.details["positive"].get(name) == "above" else "<="
        for label in () if name in people.details["scores"] else cutoffs:
            tpf = estimates[name, f"sensitivity@{label}"]
            fpf = _complement(estimates[name, f"specificity@{label}"])
            found[f"{name} {sign} {label}"] = (tpf[0], tpf[1][:, None]), (fpf[0], fpf[1][:, None])
    return found


def _differences(bootstrap: Bootstrap, tests: tuple[str, ...], estimates: Estimates) -> Estimates:
    """Each on the people who have both tests."""
    cohort, found = bootstrap.cohort, {}
    for pair in combinations(tests, 2):
        if len(tests) > MOST_COMPARED and pair[0] != tests[0]:
            break
        if min(counts := cohort.counts(pair)) < FEWEST_IN_A_STATE:
            continue
        first, second = (
            estimates[name, "auc"]
            if cohort.counts([name]) == counts
            else auc(bootstrap, name, cohort.measured(pair))
            for name in pair
        )
        found[" - ".join(pair), "auc_difference"] = first[0] - second[0], first[1] - second[1]
    return found


def _estimate_rows(people: People, estimates: Estimates) -> Rows:
    counts, rows = people.table.set_index("test"), {}
    for (test, quantity), own in estimates.items():
        state = dict(zip(SIDES, STATES, strict=True)).get(quantity.partition("@")[0])
        limits = share_limits(*own, counts.at[test, state]) if state else with_limits(*own)
        rows[test, quantity] = [*map(float, limits)]
    return rows


def _score_rows(people: People) -> Rows:
    rows: Rows = {}
    for name, score in people.scores.items():
        rows[name, "apparent_auc"] = [observed_auc(score.apparent, name)]
        terms, errors = (
            ["intercept", *people.details["scores"][name]],
            np.diag(score.covariance) ** 0.5,
        )
        for term, value, error in zip(terms, score.coefficients, errors, strict=True):
            rows[name, f"coefficient.{term}"] = [value, value - Z * error, value + Z * error]
    return rows


def _directions(cohort: Cohort, estimates: Estimates) -> list[str]:
    notes = []
    for (name, quantity), (area, _) in estimates.items():
        if quantity == "auc" and area < 0.5 and not (marker := cohort.markers[name]).is_score:
            side, other, word = (
                ("higher", "below", "low")
                if marker.positive == "above"
                else ("lower", "above", "high")
            )
            notes.append(
                f"The AUC of {name} is below 0.5, with {side} values positive. It was not flipped, "
                f"since a direction chosen from the data flatters a marker. If {word} values are "
                f"known to mean disease, give `--positive {name}={other}` (in a model file, "
                f"`positive: {{{name}: {other}}}`)."
            )
    return notes


def _ties(people: People, cohort: Cohort) -> list[str]:
    notes = []
    for name, cutoffs in people.details["cutoffs"].items():
        marker = cohort.markers[name]
        counts: dict[str, Array] = {
            label: (marker.values[0] == at).sum() for label, at in cutoffs.items()
        }
        if tied := [
            f"{label} ({plural(int(n), 'person', 'people')})" for label, n in counts.items() if n
        ]:
            result = "negative" if marker.positive == "above" else "positive"
            notes.append(
                f"A value of {name} that is exactly {listed(tied, 'or')} counts as {result}."
            )
    return notes


def _separations(people: People) -> list[str]:
    return [
        f"The markers of {name} separate the states, wholly or in part, which they may not do in "
        "other people. "
        + (
            "Its coefficients are those of the discriminant"
            if people.details["forms"][name] == "discriminant"
            else "The likelihood has no maximum, so Firth's penalty keeps the coefficients finite"
        )
        + ", and their intervals are rough."
        for name, score in people.scores.items()
        if score.separated
    ]
