"""The Bayesian fit of a latent class model, in any of its forms."""

import numpy as np
import pandas as pd

from dxecon.errors import plural
from dxecon.special import expit
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES
from dxecon.synthesis.estimates import by_column, medians, numbered, thinned, worst_mixing
from dxecon.synthesis.models.latent_class import quantities
from dxecon.synthesis.models.latent_class.bayes.priors import describe_priors, prevalence_names
from dxecon.synthesis.models.latent_class.bayes.problem import LONG, MEDIUM, SHORT, BayesianProblem
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.identify import Identification
from dxecon.synthesis.models.latent_class.options import LatentClassOptions
from dxecon.synthesis.models.latent_class.result import LatentClassFit, finished


def fit_by_bayes(
    data: LatentClassData,
    design: Design,
    options: LatentClassOptions,
    identification: Identification,
    rng: np.random.Generator,
) -> LatentClassFit:
    """Sample the posterior, check the fit, and say where the priors decide it."""
    problem = BayesianProblem(data, design, options)
    structure = problem.structure
    effort = LONG if identification.unidentified_studies else MEDIUM
    posterior = problem.sample(rng, effort if structure else SHORT)
    kept = posterior.draws
    shown = {name: thinned(values, options.draws) for name, values in kept.items()}
    found, in_studies = problem.reported(kept), None
    means = problem.entries(kept).iloc[:, : len(design.free_accuracies) if structure else 0]
    if structure:
        effects = rng.standard_normal(kept["effects"][:, :1].shape)
        new = problem.in_studies(kept, effects).reshape(len(effects), -1)
        for at in np.flatnonzero(np.isnan(design.fixed_accuracy.ravel())):
            test, side = design.keys[at]
            found[test, f"predictive_{side}"] = new[:, at]
        in_studies = numbered(problem.in_studies(shown, shown["effects"]))
    checked, anchor = problem.check(kept, rng), problem.survey.anchor
    p_value = checked.studies["p_value"].iloc[-1]
    notes = _reliance(problem, identification)
    notes += checked.doubts(p_value, data, design, None if structure else problem.survey.starts[0])
    fit = LatentClassFit(
        studies=data,
        options=options,
        sample=pd.DataFrame(by_column(quantities.in_order(design, found))).join(means),
        study_prevalence=numbered(expit(shown["odds"])),
        study_accuracy=in_studies,
        pattern_checks=checked.patterns,
        pair_checks=checked.pairs,
        study_checks=checked.studies,
        parameter_count=identification.parameters,
        jacobian_rank=identification.rank,
        p_value=p_value,
        anchor="" if anchor is None else design.tests[anchor],
        priors=problem.priors.table(brief=True),
        **posterior.verdict(*notes),
    )
    rows = medians(quantities.with_comparisons(design, found))
    return finished(fit, rows, worst_mixing(posterior.diagnostics))


def _reliance(problem: BayesianProblem, identification: Identification) -> list[str]:
    """Where the priors, and not the data, decide the answer."""
    priors, studies = problem.priors, problem.data.names
    if not identification.identified:
        loose = np.isin(problem.design.free, identification.loose)
        names = [name for name, row in problem.targets.items() if row[: len(loose)][loose].any()]
        vague = priors.given.isdisjoint(names)
        if identification.loose_prevalence:
            names += prevalence_names(studies, problem.options)
        opening = "Even with one accuracy in all studies, the" if problem.structure else "The"
        advice = " None is informative: give priors for one test's accuracy." if vague else ""
        return [
            f"{opening} {identification.shortfall()} However many people are tested, these priors "
            f"carry the answer: {describe_priors(priors, names)}.{advice}"
        ]
    if problem.structure and identification.unidentified_studies:
        few = len(studies) <= FEW_STUDIES
        advice = " With so few studies, consider the form `common`." if few else ""
        return [
            f"In {identification.unidentified_studies} of the "
            f"{plural(len(studies), 'study', 'studies')} there are more parameters than the data "
            "can identify. The normal distribution between studies holds the model together, with "
            f"these priors: {describe_priors(priors, list(priors))}. Try others, to see how much "
            f"they matter.{advice}"
        ]
    return []
