"""The calibration: how it was done, how well the model fits, and what was learnt."""

from collections import Counter

from dxecon.errors import listed, plural
from dxecon.psa.results.calibration import LEAST_P
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.figures.runs.calibration import MOST_DENSITIES, paired, target_panels
from dxecon.report.sections.phrases import only

_TARGETS = [
    *("observed", "observed_lower", "observed_upper"),
    *("modelled", "modelled_lower", "modelled_upper", "p_value"),
]


def calibration(document: Document, run: Run) -> None:
    if not run.model.structure.calibration:
        return
    result = run.calibration()
    document.section("Calibration")
    document.text(*how_calibrated(run))
    document.bullets(result.notes)
    _targets(document, result)
    if len(result.table):
        _parameters(document, result)


def how_calibrated(run: Run) -> list[str]:
    """The method, in sentences."""
    own = run.model.structure.calibration
    assert own
    kinds = Counter(target.kind for target in own.fitted)
    others = len(own.targets) - len(own.fitted)
    if not own.priors:
        why = "Every listed parameter has been fixed" if own.fitted else "No target is fitted"
        return [f"{why}, so nothing was calibrated. The targets are only shown against the model."]
    count = len(run.calibration().table)
    likelihoods = listed(f"{n} {kind}" if len(kinds) > 1 else kind for kind, n in kinds.items())
    return [
        f"{plural(count, 'parameter')} {'was' if count == 1 else 'were'} calibrated to "
        f"{plural(len(own.fitted), 'target')} ({likelihoods}) by Bayes' rule, with each "
        "parameter's distribution as its prior, and the targets independent given the parameters.",
        f"{plural(others, 'more target')} {'is' if others == 1 else 'are'} for validation, and "
        "left out of the likelihood."
        if others
        else "",
        f"The posterior was sampled by {own.posterior.method}, in "
        f"{own.posterior.evaluations:,} evaluations of the targets.",
        "Each draw of the run takes one whole draw of it, which keeps the parameters' "
        "correlations. The deterministic case takes the posterior means.",
    ]


def _targets(document: Document, result: Result) -> None:
    table = result.details["targets"]
    document.heading("Does the model fit its targets?")
    drawn = sum(len(own) for panels in target_panels(result) for own in panels)
    caption = "Each target as observed, and as the model gives it."
    document.figure("targets", caption + only(drawn, len(table), "targets", "first"), result)
    shown = table[["label", *_TARGETS, "use", "likelihood", "source"]]
    document.table(
        "The targets. A count is shown with its exact limits, and as a proportion if it is "
        f"binomial. The p-value is posterior predictive and two-sided: one under {LEAST_P} says "
        "that the model would seldom give what was observed.",
        shown.rename(columns={"label": "target"}),
        folded=len(table) > 15,
        data=table,
    )
    document.csv("targets", table)


def _parameters(document: Document, result: Result) -> None:
    table, count = result.table, len(result.table)
    document.heading("What do the targets say of each parameter?")
    names = {"label": "parameter", "prior": "prior_as_written", "prior_mean": "prior"}
    names |= {"mean": "posterior", "lower": "posterior_lower", "upper": "posterior_upper"}
    shown = table.drop(columns="parameter").rename(columns=names)
    columns = [
        f"{part}{end}" for part in ("prior", "posterior") for end in ("", "_lower", "_upper")
    ]
    document.table(
        "Each parameter's mean before and after calibration.",
        shown[["parameter", "prior_as_written", *columns]],
        data=table,
    )
    document.csv("calibration", table)
    caption = "Each prior and posterior, drawn to the same height."
    caption += only(min(count, MOST_DENSITIES), count, "parameters", "first")
    document.figure("calibration", caption, result, "priors")
    if count > 1:
        caption = "Posterior draws of each pair of parameters, with their correlation."
        caption += only(len(paired(result)), count, "parameters", "most correlated")
        document.figure("calibration_pairs", caption, result, "pairs")
    document.table(
        f"Diagnostics of the sampler, which passed, for its {len(result.details['draws']):,} "
        "draws. R-hat compares independent populations of particles.",
        shown[["parameter", "ess", "rhat"]].astype({"ess": int}),
        folded=True,
        data=table,
    )
