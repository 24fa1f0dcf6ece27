"""Maximum likelihood for the common form."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.errors import FitError, listed
from dxecon.graph.streams import Array, Flags, Z
from dxecon.special import chdtrc
from dxecon.synthesis.engines.binomial import log_coefficients
from dxecon.synthesis.engines.maximum_likelihood import intervals, search
from dxecon.synthesis.engines.verdict import verdict
from dxecon.synthesis.estimates import SIDES, Quantities, Rows, by_column, column, numbered
from dxecon.synthesis.models.latent_class import checks, quantities
from dxecon.synthesis.models.latent_class.cells import Cells
from dxecon.synthesis.models.latent_class.common_form import STEP, CommonForm
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.identify import Identification
from dxecon.synthesis.models.latent_class.options import LatentClassOptions
from dxecon.synthesis.models.latent_class.result import LatentClassFit, finished
from dxecon.synthesis.models.network.comparison import DIFFERENCES, RATIOS

ON_THE_EDGE = 1e-4  # in an angle
FLAT = 0.05  # a curvature that lets an angle's standard error span its whole range
WIDEST = 3.0  # a logit's standard error beyond which its normal interval means nothing
PRECISE = 0.02  # one under which the profile likelihood is as good as quadratic
MOST_PROFILED = 10  # studies, above which a prevalence's profile is taken to be quadratic too
FOR_LIMITS = 10_000  # draws
COMPARED = (*DIFFERENCES, *RATIOS)
WEAK = 0.4  # an angle's standard error


def fit_by_likelihood(
    data: LatentClassData,
    design: Design,
    options: LatentClassOptions,
    identification: Identification,
    rng: np.random.Generator,
) -> LatentClassFit:
    """Fit the latent class model in which every study has the same accuracy.

    Parameters
    ----------
    data, design, options
        The patterns of results, the model for them, and what the user asked for.
    identification
        What those patterns can identify.
    rng
        The source of the draws and of the predictive checks.

    Returns
    -------
    LatentClassFit
        With Wald intervals, and profile intervals wherever those would mislead.

    Raises
    ------
    FitError
        If the model is not identified, or its likelihood is flat at the maximum.
    """
    if not identification.identified:
        raise FitError(
            f"{data.source}: the {identification.shortfall()} No one set of values has the "
            "maximum likelihood. Add a test or a population, fix some values, or use the method "
            "`bayes` with informative priors."
        )
    model = CommonForm(design, data.cells.observed)
    maxima = model.maxima()
    keys = [design.keys[at] for at in design.free] + quantities.prevalence_keys(data.names)
    names = np.array([column(key) for key in keys])
    angles, edge, covariance, converged = _settled(model, maxima[0], names, data.source)

    def reported(points: Array) -> Quantities:
        values = model.values(points)[0]
        table = model.table(values, design.constants)
        prevalence = quantities.of_prevalence(data.names, values[len(design.free) :])
        return quantities.with_comparisons(design, quantities.of_table(design, table) | prevalence)

    drawn = intervals.normal_draws(angles, covariance, options.draws, rng).T
    draws = reported(drawn)
    rows = _intervals(reported, angles, covariance, on_edge=bool(edge.any()))
    errors = np.sqrt(covariance.diagonal())
    # On the logit scale, an angle's standard error is multiplied by 4 / sin(2 angle).
    profiled = 4 * errors > WIDEST * abs(np.sin(2 * angles))
    profiled[len(design.free_accuracies) : len(design.free)] = True
    for at in np.flatnonzero(profiled & (errors > 0)).tolist():
        many = at >= len(design.free) and len(data) > MOST_PROFILED
        exact = not many and (edge[at] or errors[at] > PRECISE)
        rows[keys[at]][1:3] = _profile(model, angles, at, errors[at], exact=exact)
    for at, source in enumerate(design.sources):
        rows[design.keys[at]] = rows[design.keys[source]]

    whole = replace(model, cells=data.cells)
    chances = whole.probabilities(angles[:, None])
    checked = checks.check(data, np.repeat(chances, checks.replicates_for(data.cells), 1), rng)
    deviance = max(float(checked.studies["deviance"].iloc[-1]), 0.0)
    freedom = data.cells.degrees_of_freedom - identification.parameters
    p_value = chdtrc(freedom, deviance) if freedom > 0 else None
    notes = checked.doubts(p_value, data, design, model.parameters(angles))
    notes += _rough(names[edge], names[errors > WEAK])
    faults = [] if converged else [search.NOT_CONVERGED]
    sample = by_column({key: own for key, own in draws.items() if key[1] not in COMPARED})
    fit = LatentClassFit(
        studies=data,
        options=options,
        sample=pd.DataFrame(sample),
        study_prevalence=numbered(model.values(drawn)[0][len(design.free) :].T),
        pattern_checks=checked.patterns,
        pair_checks=checked.pairs,
        study_checks=checked.studies,
        parameter_count=identification.parameters,
        jacobian_rank=identification.rank,
        p_value=p_value,
        deviance=deviance,
        degrees_of_freedom=freedom,
        **verdict(faults + _second_maximum(model, maxima, names), notes),
    )
    return finished(fit, rows, {"log_likelihood": _log_likelihood(data.cells, chances[:, 0])})


def _rough(on_edge: NDArray[np.str_], weak: NDArray[np.str_]) -> list[str]:
    notes = []
    if on_edge.size:
        notes.append(
            f"The maximum is on the boundary for {listed(on_edge)}. Those intervals are from "
            "the profile likelihood, and other parameters' may be too narrow; the method `bayes` "
            "has no such trouble."
        )
    if weak.size:
        notes.append(
            f"The data barely identify {listed(weak)}, so the intervals and draws are rough. Use "
            "the method `bayes`, with informative priors."
        )
    return notes


def _second_maximum(
    model: CommonForm, maxima: list[search.LocalMaximum], names: NDArray[np.str_]
) -> list[str]:
    if len(maxima) < 2 or (gap := maxima[0].value - maxima[1].value) >= intervals.PROFILE_DROP:
        return []
    values, rival = (model.parameters(one.point) for one in maxima[:2])
    at = int(abs(rival - values).argmax())
    return [
        f"the likelihood has a second maximum only {gap:.2f} lower in its logarithm, where "
        f"{names[at]} is {rival[at]:.2f} and not {values[at]:.2f}. Try the method `bayes` "
        "with informative priors, or allow for dependence"
    ]


def _settled(
    model: CommonForm, best: search.LocalMaximum, names: NDArray[np.str_], source: str
) -> tuple[Array, Flags, Array, bool]:
    """The angles with any edge made exact, which are on one, their covariance, and convergence."""
    design, angles, quarter = model.design, best.point, np.pi / 2
    edge = abs(angles - np.round(angles / quarter) * quarter) < ON_THE_EDGE
    angles = np.where(edge, np.round(angles / quarter) * quarter, angles)
    # A test that never errs in a state has no errors to share, whatever the strength.
    idle = np.zeros(len(angles), bool)
    strengths = slice(len(design.free_accuracies), len(design.free))
    idle[strengths] = abs(model.information(angles).diagonal()[strengths]) < 1e-5
    angles = np.where(idle, 0 if design.dependence.group else quarter / 2, angles)
    used = np.ix_(~idle, ~idle)
    information = search.ObservedInformation(model.information(angles)[used], flat=FLAT)
    if information.flat_directions.size:
        moving = np.flatnonzero(~idle)[abs(information.flat_directions[:, 0]) > 0.05]
        raise FitError(
            f"{source}: the likelihood is flat at its maximum, so these data do not identify "
            f"{listed(names[moving])}. That happens when the populations have one prevalence, or "
            "tests do not agree beyond chance. Use the method `bayes` with informative priors."
        )
    covariance = np.zeros((len(angles),) * 2)
    covariance[used] = information.covariance
    return angles, edge & ~idle, covariance, information.is_maximum(best.score[~idle])


def _scale(quantity: str) -> intervals.Scale:
    if quantity in SIDES or quantity.startswith("prevalence"):
        return intervals.LOGIT
    return intervals.LOG if quantity in RATIOS else intervals.PLAIN


def _intervals(
    reported: Callable[[Array], Quantities], angles: Array, covariance: Array, *, on_edge: bool
) -> Rows:
    """By the delta method. It cannot see a boundary, so there comparisons come from draws."""
    rng = np.random.default_rng(0)  # one set of data has one table
    draws = on_edge and reported(intervals.normal_draws(angles, covariance, FOR_LIMITS, rng).T)
    delta, rows = intervals.DeltaMethod(covariance, STEP), {}
    for (test, quantity), values in reported(delta.points(angles).T).items():
        scale, estimate = _scale(quantity), float(np.round(values[0], 14))
        limits = delta.interval(values, scale)[1:]
        with np.errstate(all="ignore"):
            sound = scale is intervals.LOGIT and delta.variance(scale.forward(values)) < WIDEST**2
        if draws and not sound:
            lower, upper = np.quantile(draws[test, quantity], [0.025, 0.975])
            limits = [min(lower, estimate), max(upper, estimate)]
        # A test that never errs has no odds.
        if scale is intervals.LOG and not 1e-12 < values[0] < 1e12:
            estimate, limits = np.nan, [np.nan, np.nan]
        rows[test, quantity] = [estimate, *limits, np.nan]
    return rows


def _profile(
    model: CommonForm, angles: Array, at: int, error: float, *, exact: bool
) -> list[float]:
    """The values either side at which the best log-likelihood has fallen by `PROFILE_DROP`."""
    low, high = model.limits[at]
    top, centre = model.value_and_score(angles)[0], np.arcsin(abs(np.sin(angles[at])))
    # An angle on an edge has no slope, so a search would never leave it.
    start = model.angles(model.parameters(angles))

    def value(angle: float) -> float:
        return float(low + (high - low) * np.sin(angle) ** 2)

    def drop(angle: float) -> float:
        ranges = model.limits.copy()
        ranges[at] = value(angle)
        return top - replace(model, ranges=ranges).maximize(start).value

    if not exact:
        return [value(end) for end in np.clip(centre + Z * error * np.r_[-1, 1], 0, np.pi / 2)]
    limit = partial(intervals.profile_limit, drop, centre, step=min(2.2 * error, 0.2))
    return [value(limit(end=end)) for end in (0, np.pi / 2)]


def _log_likelihood(cells: Cells, chances: Array) -> float:
    """The multinomial's, coefficients included."""
    seen = cells.count > 0
    kernel = float(cells.count[seen] @ np.log((chances * cells.done)[seen]))
    return log_coefficients(cells.sizes, cells.count) + kernel
