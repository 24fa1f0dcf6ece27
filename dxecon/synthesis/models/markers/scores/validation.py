"""A score's coefficients, and each person's score from a fit that did not see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dxecon.errors import InputError, listed, plural
from dxecon.graph.streams import Array, stream
from dxecon.special import expit
from dxecon.synthesis.models.markers.cohort import REPLICATE, Cohort, Marker, Mask, censoring_notes
from dxecon.synthesis.models.markers.scores.distribution_free import MOST_PAIRS, distribution_free
from dxecon.synthesis.models.markers.scores.linear import discriminant, information, logistic

FOLDS = 10
MOST_SPLITS = 16
REWEIGHTED = 2  # further splits for each plain one, whose training people take bootstrap weights
FEWEST_FOR_A_TERM, ENOUGH_FOR_A_TERM, FEWEST = 2, 10, 4  # people in the smaller state
BLOCK = 2_000_000  # the numbers in the designs that are fitted at once


@dataclass(frozen=True, eq=False)
class Score:
    marker: Marker  # out of sample
    apparent: Cohort = field(repr=False)  # the people that it was fitted to, with their scores
    coefficients: Array  # the intercept first, in the markers' own units
    covariance: Array
    separated: bool


def check_score(name: str, terms: Sequence[str], cohort: Cohort, source: str) -> list[str]:
    """Refuse a score that these people cannot bear. Returns any notes."""
    counts = cohort.counts(terms)
    fewest, state = min(counts), "diseased" if counts[0] <= counts[1] else "healthy"
    has = (
        f"the score {name} has {plural(len(terms), 'marker')}, and {fewest:,} {state} people with "
        f"{'it' if len(terms) == 1 else 'all of them'}"
    )
    if fewest < (needed := max(FEWEST, FEWEST_FOR_A_TERM * len(terms))):
        most = fewest // FEWEST_FOR_A_TERM if fewest >= FEWEST else 0
        remedy = f"Keep at most {plural(most, 'marker')}, or add people." if most else "Add people."
        raise InputError(f"{source}: {has}. It needs at least {needed}. {remedy}")
    values = _values(cohort.complete(terms), terms)
    spread = values.std(axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0) > 0, spread, np.inf)
    left = np.abs(np.diag(np.linalg.qr(scaled, mode="r"))) / np.sqrt(len(values))
    for at in np.flatnonzero(left < 1e-5).tolist():
        varies = np.ptp(values[:, at]) > 0
        cause = f"a linear function of {listed(terms[:at])}" if varies else "constant"
        raise InputError(
            f"{source}: in the score {name}, {terms[at]} is {cause}, so it adds nothing. Leave "
            "it out."
        )
    notes = censoring_notes(f"The score {name}", [cohort.markers[term] for term in terms])
    if fewest < ENOUGH_FOR_A_TERM * len(terms):
        notes.append(
            f"T{has[1:]}. With fewer than {ENOUGH_FOR_A_TERM} for each marker its coefficients are "
            "unstable, and its apparent accuracy flatters it."
        )
    return notes


def _values(cohort: Cohort, terms: Sequence[str]) -> Array:
    return np.column_stack([cohort.markers[term].values[0] for term in terms])


def fit_score(
    name: str, terms: Sequence[str], form: str, judged: Cohort, training: Cohort | None
) -> Score:
    """Fitted to `training` and judged on the others or, with none, cross-validated."""
    fitted_to = training or judged
    # In an order of its own, so that the folds do not move with the other markers asked for.
    order = np.lexsort([*_values(fitted_to, sorted(terms)).T, fitted_to.diseased])
    order = order[fitted_to.measured(terms)[order]]
    values, diseased = _values(fitted_to, terms)[order], fitted_to.diseased[order]
    centre, spread = values.mean(axis=0), values.std(axis=0)
    design = np.column_stack([np.ones(len(values)), (values - centre) / spread])
    to_units = np.diag([1, *1 / spread])
    to_units[0, 1:] = -centre / spread
    everybody = np.ones((1, len(values)))
    estimate, separated = logistic(design, diseased, everybody)
    covariance = np.linalg.inv(information(design, everybody, estimate)[0])
    if form != "logistic":
        estimate = _fit(form, design, diseased, everybody)
    if training is None or form != "logistic":
        splits = _splits(form, design, diseased, len(fitted_to))
        held_out, jackknife = _cross_validate(form, design, diseased, splits)
        if form != "logistic":  # the folds keep the odds of disease, which are in doubt too
            covariance = jackknife
            covariance[0, 0] += 1 / diseased.sum() + 1 / (~diseased).sum()
    coefficients = to_units @ estimate[0]
    if training is None:
        scores = np.full((len(held_out), len(judged)), np.nan)
        scores[:, order] = held_out
    else:
        scores = expit(coefficients[0] + _values(judged, terms) @ coefficients[1:])[None]
    plain = max(1, len(scores) // (1 + REWEIGHTED))
    return Score(
        Marker(name, scores, is_score=True, plain=plain),
        Cohort(diseased, {name: Marker(name, estimate @ design.T)}),
        coefficients,
        to_units @ covariance @ to_units.T,
        bool(separated[0]),
    )


def _fit(form: str, design: Array, diseased: Mask, weights: Array) -> Array:
    if form == "logistic":
        return logistic(design, diseased, weights)[0]
    return (discriminant if form == "discriminant" else distribution_free)(
        design, diseased, weights
    )


def _splits(form: str, design: Array, diseased: Mask, people: int) -> int:
    """Fewer where each takes longer. Where people are many, the choice of folds matters little.

    It is a power of two, so that one score's replicates can be repeated to match another's.
    """
    affordable = min(MOST_SPLITS, 200_000 // people)
    if form == "distribution-free":
        pairs, terms = min(MOST_PAIRS, diseased.sum() * (~diseased).sum()), design.shape[-1] - 1
        turns = 1 if terms <= 2 else 3 * (terms + 12)
        affordable = min(affordable, 1_000_000 // (pairs * turns))
    return 2 ** int(np.log2(max(1, affordable)))


def aligned(scores: Mapping[str, Score]) -> dict[str, Marker]:
    """The scores' markers, each with as many replicates, so that a rule can join any of them."""
    markers = {name: score.marker for name, score in scores.items()}
    plain = max((marker.plain for marker in markers.values()), default=1)
    return {
        name: replace(own, values=own.values.repeat(plain // own.plain, REPLICATE), plain=plain)
        for name, own in markers.items()
    }


def _cross_validate(form: str, design: Array, diseased: Mask, splits: int) -> tuple[Array, Array]:
    """Held-out probabilities, (replicate, person), and the coefficients' jackknife covariance.

    Each person's result rests on everybody else's, so weighting the held-out people alone gives
    intervals that are too narrow (Bates, Hastie and Tibshirani 2024, JASA 119:1434). The later
    replicates therefore weight the training people too.
    """
    rng = stream(0, "folds")  # an estimate does not move with the seed of the draws
    states = [np.flatnonzero(diseased), np.flatnonzero(~diseased)]
    folds = min(FOLDS, *map(len, states))
    scores = np.empty((splits * (1 + REWEIGHTED), len(design)))
    covariance = np.zeros((design.shape[-1],) * 2)
    at_once = max(1, BLOCK // design.size)
    for replicate, held_out in enumerate(scores):
        fold = np.empty(len(design), np.intp)
        for members in states:
            fold[members] = rng.permutation(len(members)) % folds
        is_plain = replicate < splits
        weights = np.ones(len(design)) if is_plain else rng.standard_exponential(len(design))
        fits = []
        for first in range(0, folds, at_once):
            own = weights * (fold != np.arange(first, min(first + at_once, folds))[:, None])
            for members in states:  # so that no fit's intercept tells which people it lacks
                own[:, members] *= len(members) / own[:, members].sum(axis=-1, keepdims=True)
            fits.append(_fit(form, design, diseased, own))
        coefficients = np.concatenate(fits)
        held_out[:] = expit((design * coefficients[fold]).sum(axis=-1))
        if is_plain:
            covariance += (folds - 1) * np.cov(coefficients.T, bias=True) / splits
        else:
            held_out[:] = _in_order_of(held_out, scores[replicate % splits])
    return scores, covariance


def _in_order_of(order: Array, values: Array) -> Array:
    """The same values, given out again to the people by their ranks in `order`.

    The score that will be used has fixed coefficients. So how well it ranks people is in doubt, but
    a refit's different scale, which would only slide each cut-off along the curve, is beside the
    point.
    """
    _, rank, ties = np.unique(order, return_inverse=True, return_counts=True)
    return np.sort(values)[ties.cumsum() - (ties + 1) // 2][rank]
