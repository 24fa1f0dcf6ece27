"""Any binomial mixed model: fitting it by any method, and what its result always has."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.errors import FitError, listed
from dxecon.graph.streams import Array, stream
from dxecon.synthesis.engines.design import Design, cholesky_form, natural_form
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.maximum_likelihood.bootstrap import Replicates, bootstrap
from dxecon.synthesis.engines.maximum_likelihood.intervals import normal_draws
from dxecon.synthesis.engines.maximum_likelihood.pql import fit_pql
from dxecon.synthesis.engines.maximum_likelihood.restrictions import restrictions_of
from dxecon.synthesis.engines.maximum_likelihood.search import NOT_CONVERGED
from dxecon.synthesis.engines.quadrature.likelihood import Counts, draw_study_logits
from dxecon.synthesis.engines.verdict import Verdict, verdict
from dxecon.synthesis.estimates import thinned, worst_mixing
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.bivariate.bayes.posterior import sample_collapsed
from dxecon.synthesis.models.bivariate.bayes.pymc_model import sample_nuts
from dxecon.synthesis.models.bivariate.summaries import Uncertainty
from dxecon.synthesis.models.study_fit import StudyFit

logger = logging.getLogger(__name__)

FEWEST_REPLICATES = 1000  # for a percentile interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedModelFit(StudyFit, ABC):
    """The result of any binomial mixed model. Its `sample` starts with the parameters."""

    maximum: pd.DataFrame | None = None  # the parameters, if estimated by maximum likelihood
    covariance: pd.DataFrame | None = None  # theirs, unless intervals come from a bootstrap

    @property
    @abstractmethod
    def counts(self) -> Counts:
        """The studies' counts, with the model's design."""

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """The draws and any maximum, from which every interval is found."""
        return Uncertainty(
            self.counts.design,
            self.sample.to_numpy()[:, : len(self.counts.design.names)],
            None if self.maximum is None else self.maximum.to_numpy()[0],
            None if self.covariance is None else self.covariance.to_numpy(),
        )

    @cached_property
    def natural_draws(self) -> Array:
        """A row in natural form for each row of `draws`."""
        return thinned(self.uncertainty.sample, self.options.draws)

    def _study_logits(self, study: str) -> tuple[Array, Array]:
        """One study's logits given its counts, and those with no effects, each as (draw, cell)."""
        counts = self.counts.take_studies(np.array([self.studies.position(study)]))
        parameters = cholesky_form(self.natural_draws, counts.design.effects)
        logits = draw_study_logits(parameters, counts, stream(self.seed, f"study {study}"))
        return logits[..., 0].T, counts.design.centres(parameters)[..., 0].T


class Estimate(NamedTuple):
    """`overall` has the rows that belong to no test, and `notes` what the method has to say."""

    known: Uncertainty
    overall: Mapping[str, float]
    verdict: Verdict
    notes: Sequence[str]

    def fields(self, notes: Sequence[str]) -> Verdict:
        """The verdict, with a model's own `notes` before the method's."""
        return self.verdict | {"notes": (*self.verdict["notes"], *notes, *self.notes)}


def by_bayes(
    counts: Counts, options: Options, priors: pd.DataFrame, rng: np.random.Generator
) -> Estimate:
    """`priors` is a `prior_table` for the design."""
    problem = (counts, priors, options.draws, rng)
    run = (sample_nuts if options.sampler == "nuts" else sample_collapsed)(*problem)
    notes = []
    if run.faults and options.sampler == "auto":
        logger.info("The collapsed sampler fell short; trying NUTS")
        notes = [f"NUTS was used because the collapsed sampler fell short: {listed(run.faults)}."]
        run = sample_nuts(*problem)
    known = Uncertainty(counts.design, natural_form(run.draws["parameters"], counts.design.effects))
    judged = replace(run, notes=(), advice="").verdict()
    return Estimate(known, worst_mixing(run.diagnostics), judged, [*notes, *run.notes])


def by_likelihood(
    counts: Counts, options: Options, source: str, rng: np.random.Generator
) -> Estimate:
    """By the method `ml`, `bootstrap` or `pql`. `source` names the studies in a message."""
    design = counts.design
    if infinite := np.flatnonzero(~mixed_model.has_finite_estimate(counts)).tolist():
        raise FitError(
            f"{source}: too few studies have both right and wrong results for a finite maximum "
            f"likelihood estimate of {listed(design.names[at] for at in infinite)}. Use the method "
            "`bayes`."
        )
    best = fit_pql(counts) if options.method == "pql" else mixed_model.maximize(counts)
    overall = {} if options.method == "pql" else {"log_likelihood": best.log_likelihood}
    notes, faults = [], [] if best.converged else [NOT_CONVERGED]
    if options.method != "bootstrap":
        covariance = best.covariance
        drawn = normal_draws(best.parameters, covariance, options.draws, rng)
        drawn = restrictions_of(design).retract(drawn)
    elif faults:
        raise FitError(
            f"{source}: {faults[0]}, so there is no fit to simulate from. Use the method `bayes`."
        )
    else:
        size = max(options.draws, FEWEST_REPLICATES)
        replicates = bootstrap(best.parameters, counts, size, rng)
        drawn, covariance = replicates.parameters, None
        if len(drawn) < size:
            raise FitError(f"{source}: hardly any refit has an estimate. Use `bayes`.")
        notes = _lost_replicates(replicates, design)
        if replicates.tried > 2 * size:
            faults.append("most bootstrap refits have no estimate")
    known = Uncertainty(design, natural_form(drawn, design.effects), best.parameters, covariance)
    return Estimate(known, overall, verdict(faults, ()), notes)


def _lost_replicates(replicates: Replicates, design: Design) -> list[str]:
    causes = {
        "had no finite estimate": replicates.infinite,
        "did not converge": replicates.unconverged,
    }
    notes = []
    if lost := [f"{count:,} {cause}" for cause, count in causes.items() if count]:
        notes.append(
            f"Of {replicates.tried:,} bootstrap refits, {listed(lost)}. New ones replaced them, "
            "which leaves the most extreme results out of the intervals."
        )
    sds = natural_form(replicates.parameters, design.effects)[:, design.sds]
    if flat := int((sds == 0).any(axis=-1).sum()):
        notes.append(
            f"An SD is 0 in {flat:,} of the {len(replicates.parameters):,} refits. They are kept, "
            "but have no curve and no correlation, so those intervals come from the others."
        )
    return notes
