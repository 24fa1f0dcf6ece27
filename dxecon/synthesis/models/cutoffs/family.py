"""From checked studies to a fit of the model of Jones et al., with its table and notes."""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd

from dxecon.errors import FitError, listed, plural
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.maximum_likelihood.intervals import FISHER, LOG
from dxecon.synthesis.engines.priors.reading import Prior
from dxecon.synthesis.engines.triangles import matvec
from dxecon.synthesis.engines.verdict import verdict
from dxecon.synthesis.estimates import as_table, overall_rows, worst_mixing
from dxecon.synthesis.family import Family
from dxecon.synthesis.models.bivariate.summaries import WIDEST_SD_RATIO
from dxecon.synthesis.models.cutoffs import laplace
from dxecon.synthesis.models.cutoffs.bayes import priors, sampling
from dxecon.synthesis.models.cutoffs.handover import cutoff_handover
from dxecon.synthesis.models.cutoffs.intervals import Columns, CutoffUncertainty, columns_of
from dxecon.synthesis.models.cutoffs.likelihood import EFFECTS
from dxecon.synthesis.models.cutoffs.one_test import (
    CutoffOptions,
    model_of,
    read,
    simpler_structures,
    too_few,
)
from dxecon.synthesis.models.cutoffs.reading import PEOPLE, extrapolated
from dxecon.synthesis.models.cutoffs.result import CutoffFit, inverted_curves
from dxecon.synthesis.models.cutoffs.structures import (
    CORRELATIONS,
    MEANS,
    OWN_SCALE,
    POWER,
    SDS,
    STRUCTURES,
    CutoffModel,
)

FEWEST_FOR_PREDICTION = 10_000  # draws, from which a new study's limits are read
SINGULAR = (
    "The covariance of the study effects is singular: an SD is 0, or the correlations are on their "
    "boundary. This is the maximum, and is common when studies are few or small. The method "
    "`bayes` allows for spread that the data cannot rule out."
)


def fit_model(studies: Studies, options: CutoffOptions) -> CutoffFit:
    model, rng = model_of(studies, options), studies.rng(options.fit_seed)
    method = _by_bayes if options.method == "bayes" else _by_likelihood
    fit, overall = method(studies, options, model, rng)
    fit = replace(fit, sample=_with_new_study(model, fit.sample, rng))
    known = CutoffUncertainty.of(fit.sample, fit.maximum, columns_of)
    rows = {name: _parameter_interval(known, name) for name in model.names}
    if known.near is not None:
        rows |= {name: [] for name in _undefined(model, known.near)}
    keyed = {("", name): row for name, row in (fit.accuracy_rows() | rows).items()}
    table = as_table(keyed | overall_rows(overall)).droplevel("test")
    notes = extrapolated(studies.table, fit.shown_cutoffs) + inverted_curves(table)
    return replace(fit, table=table, notes=(*fit.notes, *notes))


def _by_bayes(
    studies: Studies, options: CutoffOptions, model: CutoffModel, rng: np.random.Generator
) -> tuple[CutoffFit, dict[str, float]]:
    """The fit as yet without its table, and the rows that belong to no parameter."""
    chosen, prior_table = priors.priors_of(model, options.priors)
    run = sampling.sample_posterior(model, chosen, options.draws, rng)
    judged = run.verdict(
        *_weight_of_priors(studies, options, model, chosen, prior_table, run.table)
    )
    fit = CutoffFit(
        studies=studies, options=options, sample=run.table, priors=prior_table, **judged
    )
    return fit, worst_mixing(run.diagnostics)


def _by_likelihood(
    studies: Studies, options: CutoffOptions, model: CutoffModel, rng: np.random.Generator
) -> tuple[CutoffFit, dict[str, float]]:
    _require_both_results(studies)
    best = laplace.maximize(model)
    near, notes = best.near(), [SINGULAR] if best.likelihood.singular and not best.faults else []
    fit = CutoffFit(
        studies=studies,
        options=options,
        sample=best.draws(max(options.draws, FEWEST_FOR_PREDICTION), rng),
        maximum=near.assign(**{f"predictive_{e}": near[f"mean_{e}"] for e in EFFECTS}),
        **verdict(best.faults, notes, "Try a simpler `structure`, or the method `bayes`."),
    )
    return fit, {"log_likelihood": best.log_likelihood}


def _with_new_study(
    model: CutoffModel, sample: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """One new study's effects in each draw, which serve every cut-off."""
    at = model.parameters(columns_of(sample))
    effects = at.means + matvec(at.factor, rng.standard_normal(at.means.shape))
    return sample.assign(**{f"predictive_{name}": effects[k] for k, name in enumerate(EFFECTS)})


def _parameter_interval(known: CutoffUncertainty, name: str) -> list[float]:
    """An SD's interval is symmetric on the log scale, and a correlation's on Fisher's."""
    scale = {"sd": LOG, "correlation": FISHER}.get(name.partition("_")[0])
    if scale is None or known.near is None:
        return known.interval(itemgetter(name))
    found = known.interval(lambda columns: scale.forward(columns[name]), scale)
    # On a boundary the delta method gives no interval.
    estimate, _, upper, _ = found
    on_boundary = upper > estimate * WIDEST_SD_RATIO if scale is LOG else abs(estimate) > 1 - 1e-6
    if on_boundary:
        found[1:3] = np.nan, np.nan
    return found


def _undefined(model: CutoffModel, near: Columns) -> list[str]:
    """The correlations of effects whose estimated SD is 0."""
    varies = [name in near and near[name][0] > 0 for name in SDS]
    defined = {name: varies[i] and varies[j] for name, (i, j) in CORRELATIONS.items()}
    defined[OWN_SCALE] = defined["correlation_healthy"] or defined["correlation_diseased"]
    return [name for name in model.names if not defined.get(name, True)]


def _weight_of_priors(
    studies: Studies,
    options: CutoffOptions,
    model: CutoffModel,
    chosen: Mapping[str, Prior],
    table: pd.DataFrame,
    sample: pd.DataFrame,
) -> list[str]:
    notes = []
    if len(studies) < STRUCTURES[options.structure].fewest_studies:
        notes.append(
            f"There are too few studies: {too_few(studies, options)}, so the priors drive it. "
            f"{simpler_structures(studies)}"
        )
    several = model.data.studies_with_several_cutoffs
    defaults = set(table.loc[table["default"], "parameter"])
    narrower = [
        f"{text} for {pair}"
        for pair, text in priors.for_sparse_data(model).items()
        if any(name.startswith(pair) for name in defaults)
    ]
    if narrower:
        notes.append(
            f"With {plural(len(studies), 'study', 'studies')}, {several} of them with several "
            "cut-offs, the default priors are narrower than for a large review: "
            f"{listed(narrower)}. They move the result, so compare others."
        )
    if not several:
        notes.append("With no study at two cut-offs, trust the curve only among their cut-offs.")
    for name in (name for name in model.names if name in (*MEANS, *SDS, POWER)):
        low, high = chosen[name].support
        edges = [high] if name in SDS and low == 0 else [low, high]
        for edge in edges if np.isfinite(high - low) else []:
            # A flat posterior would put 5% of its draws here.
            if (abs(sample[name] - edge) < (high - low) / 20).mean() > 0.025:
                notes.append(
                    f"The posterior of {name} reaches {edge:g}, where its prior ends, so the prior "
                    "limits it. Compare a fit under another prior."
                )
    return notes


def _require_both_results(studies: Studies) -> None:
    for people, cells in PEOPLE.items():
        for cell in cells:
            if not studies.table[cell].any():
                raise FitError(
                    f"{studies.source}: {cell} is 0 in every row, so the location of the {people} "
                    "has no finite maximum likelihood estimate. Use the method `bayes`."
                )


FAMILIES = {
    "cutoffs": Family(
        options=CutoffOptions,
        methods=("bayes", "ml"),
        samplers=("auto",),
        data=Studies,
        result=CutoffFit,
        read=read,
        fit=fit_model,
        handover=cutoff_handover,
        choices=("scale", "structure", "positive"),
        revision=4,
    ),
}
