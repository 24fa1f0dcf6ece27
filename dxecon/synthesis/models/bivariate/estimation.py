"""Fitting any binomial mixed model by any method: from counts and their design to an `Estimate`."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dxecon.errors import FitError, listed
from dxecon.graph.streams import stream
from dxecon.synthesis.assembly import worst_mixing
from dxecon.synthesis.data.studies import CELLS, Studies
from dxecon.synthesis.engines.design import Design, natural_form
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.maximum_likelihood.bootstrap import Replicates, bootstrap
from dxecon.synthesis.engines.maximum_likelihood.intervals import normal_draws
from dxecon.synthesis.engines.maximum_likelihood.pql import fit_pql
from dxecon.synthesis.engines.maximum_likelihood.restrictions import restrictions_of
from dxecon.synthesis.engines.maximum_likelihood.search import NOT_CONVERGED
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.engines.samplers.diagnostics import FAILED
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.bivariate.bayes.posterior import sample_collapsed
from dxecon.synthesis.models.bivariate.bayes.pymc_model import sample_nuts
from dxecon.synthesis.models.bivariate.summaries import Uncertainty

logger = logging.getLogger(__name__)

FEWEST_REPLICATES = 1000  # for a percentile interval


class Estimate(NamedTuple):
    """`overall` has the rows that belong to no test, and `sampling` a Bayesian fit's own fields."""

    known: Uncertainty
    overall: Mapping[str, float]
    notes: Sequence[str]
    faults: Sequence[str]
    sampling: Mapping[str, Any]

    def fields(self, notes: Sequence[str] = ()) -> dict[str, Any]:
        """The fields of a `Fit` that depend on the method, with a model's own `notes`."""
        failure = [f"{FAILED}{listed(self.faults)}."] if self.faults else []
        return {
            "notes": (*failure, *notes, *self.notes),
            "passed": not self.faults,
            **self.sampling,
        }


def stream_of(studies: Studies, options: Options) -> np.random.Generator:
    """Named after the counts, so that fits of different data are independent under one seed."""
    counts = repr(studies.table[CELLS].to_numpy().tolist())
    return stream(options.fit_seed, f"synthesis {hashlib.sha256(counts.encode()).hexdigest()}")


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
    sampling = {"sampler": run.sampler, "priors": priors, "diagnostics": run.diagnostics}
    sampling["chains"] = run.chains
    return Estimate(
        known, worst_mixing(run.diagnostics), [*notes, *run.notes], run.faults, sampling
    )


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
    return Estimate(known, overall, notes, faults, {})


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
