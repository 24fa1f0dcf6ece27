"""The chapter on diagnostic accuracy: how each synthesis was made, its studies and its results."""

from dxecon.display import number
from dxecon.errors import listed, plural
from dxecon.export.word.draft import Draft
from dxecon.psa.run import Run
from dxecon.report.sections.evidence import evidence, fits_of, target_in_words
from dxecon.report.sections.fits.latent_class import taken_as_perfect
from dxecon.report.sections.quantities import parameter_in_words
from dxecon.synthesis.data import quadas
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.bivariate.result import MixedFit
from dxecon.synthesis.models.joint.corrections import ASSUMPTIONS, BEGG_GREENES
from dxecon.synthesis.models.joint.single import PairedFit
from dxecon.synthesis.models.latent_class.result import LatentClassFit
from dxecon.synthesis.models.markers.bootstrap import PRIOR_WEIGHT
from dxecon.synthesis.models.markers.result import MarkerFit
from dxecon.synthesis.models.network.result import NetworkFit

MODELS = {
    "bivariate": "the bivariate model: each study's counts are binomial, and its logit sensitivity "
    "and specificity are jointly normal between studies (Chu and Cole 2006). The summary ROC curve "
    "is that of the equivalent hierarchical model (Rutter and Gatsonis 2001)",
    "shared": "the bivariate model (Chu and Cole 2006), with a mean for each test and one pair of "
    "study effects that all the tests of a study share",
    "quadrivariate": "the quadrivariate model, in which a study's logit sensitivities and "
    "specificities of both tests are jointly normal (Hoyer and Kuss 2018)",
    "cutoffs": "a model of the marker's distribution in people with and without the condition, "
    "which uses every cut-off that each study reports (Jones et al. 2019)",
    "cutoff-covariate": "the quadrivariate model, with each test's cut-off as a covariate (Hoyer "
    "and Kuss 2018)",
    "joint": "a model of the chance of each pattern of the tests' results in each true state, so "
    "that their dependence within a person is estimated with their accuracy",
}
NETWORKS = {
    "separate": "a separate model for each test, which makes no use of comparisons within studies "
    "(Menten and Lesaffre 2015)",
    "direct": "a model of the direct comparisons within studies (Menten and Lesaffre 2015)",
    "indirect": "a network model of the direct and indirect comparisons (Menten and Lesaffre 2015)",
    "arm": "the arm-based network model (Nyaga et al. 2018)",
}
SCORES = {
    "logistic": "a logistic regression on",
    "discriminant": "the linear discriminant of",
    "distribution-free": "a linear score, chosen for its area under the ROC curve (Pepe and "
    "Thompson 2000), of",
}
ESTIMATION = {
    "bayes": "Estimation was Bayesian; estimates are posterior medians with equal-tailed 95% "
    "credible intervals.",
    "ml": "Estimation was by maximum likelihood, and draws for the economic model came from the "
    "estimates' large-sample distribution.",
    "bootstrap": "Estimation was by maximum likelihood, and intervals and draws came from a "
    "parametric bootstrap.",
    "pql": "Estimation was by penalised quasi-likelihood (Breslow and Clayton 1993).",
}


def methods(draft: Draft, run: Run) -> None:
    structure, fits = run.model.structure, fits_of(run)
    if not structure.evidence:
        draft.text(
            "No studies were pooled. Each test's accuracy is an input of the model, and stands "
            "with its source in the table of inputs."
            if structure.tests
            else ""
        )
        return
    cohorts = [name for name, fit in fits.items() if isinstance(fit, MarkerFit)]
    if len(cohorts) < len(structure.evidence):
        draft.owed("how studies were found, selected and assessed for risk of bias.")
    if cohorts:
        draft.owed("how the cohort was recruited, and how its markers and true states were found.")
    if any(fit.studies.details.get("quadas") for fit in fits.values()):
        draft.text("The studies' quality is rated with QUADAS-2 (Whiting et al. 2011).")
    for name, source in structure.evidence.items():
        target, _ = source.choices.get("target", ("", False))
        used = f"The economic model uses {target_in_words(run, name)}." if target else ""
        if name in fits:
            draft.text(*_fit(name, fits[name]), used)
        else:
            draft.text(f"The evidence “{name}” is taken as given: {source.description}.", used)


def _fit(name: str, fit: Fit) -> list[str]:
    if isinstance(fit, MarkerFit):
        return _cohort(name, fit)
    options, studies = fit.options, fit.studies
    tests = f" of {listed(studies.tests)}" if any(studies.tests) else ""
    sentences = [
        f"For the evidence “{name}”, {plural(len(studies), 'study', 'studies')}{tests} "
        f"{'was' if len(studies) == 1 else 'were'} analysed with {_model(fit)}.",
        f"Left out: {listed(studies.excluded, most=100)}." if studies.excluded else "",
        _estimation(fit),
    ]
    if covariates := getattr(options, "covariate", None):
        sentences.insert(1, f"Accuracy was regressed on {listed(covariates)}.")
    if len(fit.priors):
        defaults = fit.priors.iloc[:, 2].all()
        sentences.append(f"The priors{', all defaults,' if defaults else ''} are tabulated below.")
    if fit.chains and len(fit.diagnostics):
        sampler = {"nuts": " of the No-U-Turn sampler (Hoffman and Gelman 2014)"}
        sentences.append(
            f"The chains{sampler.get(fit.sampler or '', '')} were judged by rank "
            "R-hat and effective sample size (Vehtari et al. 2021), and "
            f"{'passed' if fit.passed else 'failed'}."
        )
    return sentences


def _cohort(name: str, fit: MarkerFit) -> list[str]:
    (diseased, healthy), details = fit.studies.counts, fit.studies.details
    judged = "judged on other people" if details["training"] else "cross-validated"
    return [
        f"For the evidence “{name}”, {listed(fit.studies.tests)} came from one cohort of "
        f"{diseased + healthy:,} people, {diseased:,} of them with the condition.",
        "Estimates are as observed. Intervals and draws came from a Bayesian bootstrap of the "
        f"people within each true state (Rubin 1981), under a prior worth {PRIOR_WEIGHT} of a "
        "person, so the dependence between markers is the observed one.",
        *(
            f"The score {score} was {SCORES[details['forms'][score]]} {listed(terms)}, and its "
            f"accuracy was {judged}."
            for score, terms in fit.scores.items()
        ),
    ]


def _model(fit: Fit) -> str:
    if isinstance(fit, NetworkFit):
        return NETWORKS[fit.options.form]
    if isinstance(fit, LatentClassFit):
        assumed = taken_as_perfect(fit) or "nobody's true state is taken as known"
        return f"a latent class model, in which {assumed} (Menten and Lesaffre 2015)"
    if fit.model == "verification":
        form = fit.studies.details["form"]
        said = f"correction for partial verification, which assumes that {ASSUMPTIONS[form]}"
        if form == BEGG_GREENES:
            return f"a {said} (Begg and Greenes 1983)"
        return f"a capture-recapture {said}"
    return MODELS.get(fit.model, f"the {fit.model} model")


def _estimation(fit: Fit) -> str:
    drawn = "draws for the economic model came from a Dirichlet distribution of the counts"
    if isinstance(fit, PairedFit):
        return f"Estimates are as observed, and {drawn}."
    if fit.model == "verification" and fit.method == "ml":
        return f"Estimation was by maximum likelihood, and {drawn}."
    return ESTIMATION[fit.method]


def included_studies(draft: Draft, run: Run) -> None:
    for name, fit in fits_of(run).items():
        studies = fit.studies
        if isinstance(fit, MarkerFit):
            draft.table(f"The people of {name} who have each test.", studies.table.iloc[:, 1:])
        if isinstance(studies, Studies):  # patterns of results stand beside their fit
            has_forest = isinstance(fit, MixedFit)  # which shows each study's accuracy
            table = studies.table if has_forest else studies.observed()
            if "cutoff" in table:
                table = table.assign(cutoff=[number(value, 8) for value in table["cutoff"]])
            draft.table(
                f"The studies of {name}: true and false positives (TP, FP), and false and true "
                "negatives (FN, TN)." + ("" if has_forest else " The intervals are exact."),
                table.rename(columns={"cutoff": "Cut-off"}),
            )
        if isinstance(studies, Studies) and studies.details.get("quadas"):
            ratings = studies.ratings.rename(columns=_domain)
            rated = studies.table.filter(["study", "test"]).join(ratings).drop_duplicates()
            draft.table(f"QUADAS-2 ratings of the studies of {name}.", rated)


def _domain(column: str) -> str:
    kind, domain = column.split("_")
    return f"{quadas.KINDS[kind]}: {quadas.DOMAINS[domain]}"


def results(draft: Draft, run: Run) -> None:
    """The HTML report's section, with parameters in words and no second table of the studies."""
    evidence(draft, run)
    for table in [block for block in draft.blocks if block["kind"] == "table"]:
        headings = [name for name, _ in table["columns"]]
        if {"Study", "TP", "TN"} <= set(headings):
            draft.blocks.remove(table)
        for at in (at for at, name in enumerate(headings) if name == "Parameter"):
            for row in table["rows"]:
                row[at] = parameter_in_words(row[at])
