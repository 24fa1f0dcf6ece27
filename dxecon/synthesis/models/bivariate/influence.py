"""Leave one study out: how far each study moves the summary point."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from dxecon.errors import listed
from dxecon.graph.streams import Array, Integers, stream
from dxecon.parallel import each
from dxecon.special import expit
from dxecon.synthesis.engines.design import cholesky_form, natural_form
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.quadrature.likelihood import STUDY, Counts, study_log_likelihoods
from dxecon.synthesis.engines.quadrature.node_choice import PROBES, choose_nodes
from dxecon.synthesis.engines.samplers.proposal import effective_number, normalise
from dxecon.synthesis.models.bivariate.bayes.posterior import sample_collapsed
from dxecon.synthesis.models.bivariate.layout import Layout
from dxecon.synthesis.models.bivariate.summaries import Margin, squared_distance

MOST_DRAWS = 10_000
FEWEST_EFFECTIVE = 0.05  # share of the draws; below it, reweighting gives way to a new fit
STUDIES_IN_A_JOB = 16  # fixed, so that no result depends on the number of workers

T = TypeVar("T")


def leave_one_out(layout: Layout, margin: Margin, priors: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each study of one test left out, by Bayes if the fit was, or else by ML.

    Cook's distance is d' V^-1 d / 2, where d is the change in the two mean logits and V their
    covariance in the full fit.
    """
    studies, known = layout.studies, margin.known
    full = np.median(margin.rows, axis=0) if known.estimate is None else margin.rows[0]
    if len(studies) == 1:
        without, method = np.empty((0, 5)), "With one study there is none to leave out."
    elif known.estimate is None:
        changes, method = _posterior_changes(layout, known.sample, priors, seed)
        without = full + changes
    else:
        estimate = known.estimate
        if layout.options.method == "pql":  # a change must be from the fit of the refits' method
            estimate = mixed_model.maximize(layout.counts).parameters
            full = layout.view(natural_form(estimate[None]), 0, layout.point)[0]
        natural, method = refitted(layout, estimate)
        without = layout.view(natural, 0, layout.point)
    accuracy, covariance = expit(without[:, :2]), margin.ellipse(predictive=False)[1]
    columns = {
        "sensitivity": accuracy[:, 0],
        "specificity": accuracy[:, 1],
        "sensitivity_change": accuracy[:, 0] - expit(full[0]),
        "specificity_change": accuracy[:, 1] - expit(full[1]),
        "sd_sensitivity": without[:, 2],
        "sd_specificity": without[:, 3],
        "cooks_distance": squared_distance(without[:, :2] - full[:2], covariance) / 2,
    }
    table = pd.DataFrame(columns, index=pd.Index(studies.names[: len(without)], name="study"))
    table.attrs["method"] = method
    return table


def refitted(layout: Layout, estimate: Array) -> tuple[Array, str]:
    """The maximum without each study, in natural form, and a sentence on how it was found."""
    studies, counts = layout.studies, layout.counts
    refit = partial(_maxima, estimate, counts, mixed_model.refit_ladder(estimate, counts))
    without = natural_form(np.array(_for_each_study(refit, len(studies))), counts.design.effects)
    method = "The model was refitted by maximum likelihood without each study in turn."
    if lost := [name for name, row in zip(studies.names, without, strict=True) if np.isnan(row[0])]:
        method += f" Without {listed(lost, 'or')} no finite estimate was found."
    return without, method


def _for_each_study(find: Callable[[range], Sequence[T]], studies: int) -> list[T]:
    every = range(studies)
    jobs = (partial(find, every[at : at + STUDIES_IN_A_JOB]) for at in every[::STUDIES_IN_A_JOB])
    return [row for rows in each(jobs) for row in rows]


def _maxima(
    estimate: Array, counts: Counts, ladder: tuple[int, ...], left_out: range
) -> list[Array]:
    others = np.arange(counts.total.shape[STUDY]) != np.array(left_out)[:, None]
    emptied = Counts(counts.correct * others, counts.total * others, counts.design)
    return list(mixed_model.refit(estimate, emptied, ladder))  # a study of nobody adds nothing


def _posterior_changes(
    layout: Layout, sample: Array, priors: pd.DataFrame, seed: int
) -> tuple[Array, str]:
    """Changes in the posterior medians. Dividing by a study's likelihood takes it out."""
    sample = sample[:: -(-len(sample) // MOST_DRAWS)]
    # A chain repeats rows, and each need be evaluated only once.
    sample, repeats = np.unique(sample, axis=0, return_counts=True)
    probes = stream(seed, "influence").choice(cholesky_form(sample), PROBES)
    nodes, _ = choose_nodes(probes, layout.counts, tolerance=0.05)
    find = partial(_medians_without, layout, sample, repeats, nodes, priors, seed)
    without, refits = zip(*_for_each_study(find, len(layout.studies)), strict=True)
    method = (
        "Posterior medians without each study, under the same priors, were found by weighting "
        "the draws by the inverse of that study's likelihood."
    )
    if sampled := [name for name in refits if name]:
        method += f" The weights were too uneven, so the model was refitted, for {listed(sampled)}."
    medians = _weighted_medians(layout.view(sample, 0, layout.point))
    return np.array(without) - medians(np.log(repeats)), method


def _medians_without(
    layout: Layout,
    sample: Array,
    repeats: Integers,
    nodes: Integers,
    priors: pd.DataFrame,
    seed: int,
    left_out: range,
) -> list[tuple[Array, str]]:
    """For each study, the medians without it, and its name if that took a new fit."""
    names, counts, parameters = layout.studies.names, layout.counts, cholesky_form(sample)
    medians, found = _weighted_medians(layout.view(sample, 0, layout.point)), []
    for index in left_out:
        is_it = np.arange(len(names)) == index
        own = study_log_likelihoods(parameters, counts.take_studies(is_it), int(nodes[index]))
        log_weights = np.log(repeats) - own.ravel()
        if effective_number(log_weights) >= FEWEST_EFFECTIVE * len(sample):
            found.append((medians(log_weights), ""))
            continue
        rng = stream(seed, f"influence {index}")
        run = sample_collapsed(counts.take_studies(~is_it), priors, 1, rng)
        if run.faults:
            found.append((np.full(5, np.nan), f"{names[index]} (which failed its diagnostics)"))
        else:
            natural = natural_form(run.draws["parameters"], counts.design.effects)
            drawn = layout.view(natural, 0, layout.point)
            found.append((np.median(drawn, axis=0), names[index]))
    return found


def _weighted_medians(sample: Array) -> Callable[[Array], Array]:
    """From the log weight of each row to the median of each column."""
    order = sample.T.argsort()
    values = np.take_along_axis(sample.T, order, -1)

    def medians(log_weights: Array) -> Array:
        weights = normalise(log_weights)[order]
        shares = weights.cumsum(axis=-1) - weights / 2
        return np.array([np.interp(0.5, *pair) for pair in zip(shares, values, strict=True)])

    return medians
