"""The bivariate, shared and quadrivariate models: from a table and options to a `Fit`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.synthesis.data.studies import Studies, read_studies
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES, FEW_STUDIES_SD, WIDE_SD
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import METHODS, SAMPLERS
from dxecon.synthesis.models.bivariate import adequacy, comparison, estimation
from dxecon.synthesis.models.bivariate.bayes.priors import choose
from dxecon.synthesis.models.bivariate.comparison import MultivariateFit
from dxecon.synthesis.models.bivariate.contrasts import tabulate
from dxecon.synthesis.models.bivariate.handover import mixed_handover
from dxecon.synthesis.models.bivariate.layout import (
    QUANTILES,
    Layout,
    MixedOptions,
    QuadrivariateOptions,
    SharedOptions,
    check_quantiles,
)
from dxecon.synthesis.models.bivariate.result import BivariateFit, MixedFit
from dxecon.tables import Source


def read(source: Source, options: MixedOptions) -> Studies:
    check_quantiles(options)
    alone = options.model == "bivariate" and not options.covariate
    if options.given("quantiles") and options.quantiles == "t" and alone:
        raise InputError(
            "`quantiles` is for differences, ratios and effects, and one test with no covariate "
            "has none. Leave it out."
        )
    studies = read_studies(
        source,
        test=options.test,
        **options.reading,
        several_tests=options.model != "bivariate",
        covariates=options.covariate,
    )
    if options.model != "bivariate":
        adequacy.check_tests(studies, options.model)
    layout = Layout(studies, options)
    adequacy.check_covariates(layout)
    adequacy.check_structure(layout)
    choose(options.priors, design=layout.design)  # for its errors
    if isinstance(options, SharedOptions) and options.compare:
        comparison.check_comparable(layout)
    layout.regression.point(options.at, warn_outside=True)
    return studies


def fit_model(studies: Studies, options: MixedOptions) -> MixedFit:
    layout = Layout(studies, options)
    if options.method != "bayes":
        return _fit_by_likelihood(layout)
    few = adequacy.behind_an_sd(layout) <= FEW_STUDIES
    priors, wide = (
        choose(options.priors, few_studies=is_few, design=layout.design) for is_few in (few, False)
    )
    fit = _fit_by_bayes(layout, priors.table())
    if wide == priors:
        return fit
    note = (
        f"With so few studies an SD's default prior is {FEW_STUDIES_SD}. Compare the alternative "
        f"fit under {WIDE_SD}, the default for larger reviews."
    )
    # It is only shown, so it is not worth the wait for NUTS.
    quick = Layout(studies, options.model_copy(update={"sampler": "collapsed"}))
    return replace(fit, alternative=_fit_by_bayes(quick, wide.table()), notes=(*fit.notes, note))


def _fit_by_bayes(layout: Layout, priors: pd.DataFrame) -> MixedFit:
    rng = layout.studies.rng(layout.options.fit_seed)
    found = estimation.by_bayes(layout.counts, layout.options, priors, rng)
    few = adequacy.few_studies(
        layout, "so the priors drive the SDs and the width of every interval"
    )
    return replace(_assemble(layout, found, few, rng), priors=priors)


def _fit_by_likelihood(layout: Layout) -> MixedFit:
    adequacy.require_finite_estimate(layout)
    rng = layout.studies.rng(layout.options.fit_seed)
    found = estimation.by_likelihood(layout.counts, layout.options, layout.studies.source, rng)
    notes = adequacy.few_studies(
        layout, "so these intervals may be far too narrow; with `bayes` the prior drives the spread"
    )
    notes += adequacy.on_the_boundary(layout, np.asarray(found.known.estimate))
    return _assemble(layout, found, notes, rng)


def _assemble(
    layout: Layout, found: estimation.Estimate, notes: Sequence[str], rng: np.random.Generator
) -> MixedFit:
    known, options, overall = found.known, layout.options, dict(found.overall)
    if "log_likelihood" in overall and (layout.pairs or layout.point):
        overall["bic"] = comparison.bic(layout, overall["log_likelihood"])
    means, effects = layout.means(known.sample, layout.point), known.new_study_effects(rng)
    new_study = means + np.tile(effects, means.shape[-1] // effects.shape[-1])
    margins = layout.margins(known, new_study, layout.point)
    own: dict[str, Any] = known.as_tables(
        dict(zip(layout.new_study_names, new_study.T, strict=True))
    )
    if isinstance(options, SharedOptions) and options.compare:
        own["compared_structures"] = comparison.compare_structures(layout)
    if options.model == "shared":
        doubt, is_warning = comparison.doubt_shared_effects(layout)
        if is_warning:
            notes = [doubt, *notes]
        else:
            own["shared_effects_remarks"] = (doubt,)
    return (MultivariateFit if layout.pairs else BivariateFit)(
        studies=layout.studies,
        options=options,
        table=tabulate(layout, margins, layout.point, overall),
        **own,
        **found.fields(notes),
    )


def _family(options: type[MixedOptions], *choices: str) -> Family:
    several = issubclass(options, SharedOptions)
    return Family(
        options=options,
        methods=tuple(METHODS),
        samplers=SAMPLERS,
        data=Studies,
        result=MultivariateFit if several else BivariateFit,
        read=read,
        fit=fit_model,
        handover=mixed_handover,
        allowed={"quantiles": QUANTILES},
        choices=choices,
        revision=6,
    )


FAMILIES = {
    "bivariate": _family(MixedOptions),
    "shared": _family(SharedOptions),
    "quadrivariate": _family(QuadrivariateOptions, "structure"),
}
