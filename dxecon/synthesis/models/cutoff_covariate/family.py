"""The model of two tests at many cut-offs: from a table and options to a `Fit`."""

from dataclasses import replace

import numpy as np

from dxecon.display import number
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.priors.choice import no_priors
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES
from dxecon.synthesis.estimates import as_table, grouped_by_test, overall_rows
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import METHODS, SAMPLERS
from dxecon.synthesis.models.bivariate import estimation
from dxecon.synthesis.models.bivariate.bayes.priors import prior_table
from dxecon.synthesis.models.bivariate.summaries import Uncertainty
from dxecon.synthesis.models.cutoff_covariate import design
from dxecon.synthesis.models.cutoff_covariate.design import CutoffRegression, TwoTestOptions
from dxecon.synthesis.models.cutoff_covariate.handover import two_curves_handover
from dxecon.synthesis.models.cutoff_covariate.result import NEW_STUDY, TwoCurvesFit
from dxecon.synthesis.models.cutoffs.reading import extrapolated


def fit_two_curves(studies: Studies, options: TwoTestOptions) -> TwoCurvesFit:
    lines, rng = CutoffRegression(studies, options), studies.rng(options.fit_seed)
    design = lines.design
    fewest = min(range(2), key=lambda test: lines.of_test(test)["study"].nunique())
    few = (count := lines.of_test(fewest)["study"].nunique()) <= FEW_STUDIES
    priors = no_priors()
    if options.method == "bayes":
        priors = prior_table(options.priors, few_studies=few, design=design)
        found = estimation.by_bayes(lines.counts, options, priors, rng)
    else:
        found = estimation.by_likelihood(lines.counts, options, studies.source, rng)
    known, parts = found.known, found.known.as_tables()
    parts["sample"][NEW_STUDY] = known.new_study_effects(rng)
    thin = (
        f"{lines.tests[fewest]} is in only {count} of the studies, which say little about its "
        "spread between studies."
    )
    notes = _notes(lines, known)
    fields = found.fields([thin, *notes] if few else notes)
    fit = TwoCurvesFit(studies=studies, options=options, priors=priors, **parts, **fields)
    rows = grouped_by_test(fit.estimates(), first=lines.tests)
    return replace(fit, table=as_table(rows | overall_rows(found.overall)))


def _notes(lines: CutoffRegression, known: Uncertainty) -> list[str]:
    notes = []
    if lines.studies.table.duplicated(["study", "test"]).any():
        notes.append(
            "This model takes a study's tables as independent, though they hold the same people, "
            "so its intervals are approximate. For one test, prefer the model `cutoffs`."
        )
    if why := lines.too_few_paired():
        notes.append(f"The prior drives the structure: {why}. Compare the structure `independent`.")
    if why := lines.wrong_way(known.sample):
        notes.append(why[0].upper() + why[1:])
    factor = [] if known.estimate is None else lines.design.factor(known.estimate[None])
    if any(row[-1].item() == 0 for row in factor):
        notes.append(
            "The covariance of the study effects is singular. This is the maximum, and is common "
            "when studies are few or small."
        )
    natural = known.rows if known.estimate is None else known.rows[:1]
    for test, name in enumerate(lines.tests):
        own = dict(lines.cutoffs[test])
        for cutoff in lines.cutoffs[1 - test].values():
            specificity = lines.logits(natural, 1 - test, cutoff)[1]
            matching = np.median(lines.cutoff_at(natural, test, specificity))
            own[f"the matching cut-off {number(matching, 3)}"] = float(matching)
        notes += extrapolated(lines.of_test(test), own, f" of {name}")
    return notes


FAMILIES = {
    "cutoff-covariate": Family(
        options=design.TwoTestOptions,
        methods=tuple(METHODS),
        samplers=SAMPLERS,
        data=Studies,
        result=TwoCurvesFit,
        read=design.read,
        fit=fit_two_curves,
        handover=two_curves_handover,
        choices=("scale", "structure", "positive"),
        revision=2,
    ),
}
