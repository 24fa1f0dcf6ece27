"""The evidence: each synthesis with its studies, estimates, influence and diagnostics."""

from typing import Any

import pandas as pd

from dxecon.psa.benefit import interval, mean
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.registry import FitReport, gathered
from dxecon.synthesis.diagnostics import MAX_RHAT, MIN_ESS
from dxecon.synthesis.fit import Fit

TARGETS = {
    "mean": "the summary point",
    "predictive": "the accuracy in one new setting, drawn afresh in each draw",
    "population": "each pathway's accuracy averaged over settings",
    "study": "the shrunken estimate for {study}",
}


def fits_of(run: Run) -> dict[str, Fit[Any, Any]]:
    samples = {
        name: run._structure.joint_inputs[name].sample(run._scope)
        for name in run._structure.evidence
    }
    return {name: sample.fit for name, sample in samples.items() if isinstance(sample.fit, Fit)}


def target_in_words(target: str, fit: Fit[Any, Any] | None) -> str:
    """What a model takes from its evidence. A study's target is `study` and then its name."""
    kind, _, study = target.partition(" ")
    if kind != "mean" and fit is not None:
        common = "the accuracy that is common to all studies"
        if fit.model == "latent-class" and fit._options.form_for(len(fit.studies)) == "common":
            return f"{common} (only the fit's prevalence is that of {study})"
        if fit.model == "cutoffs" and fit._options.structure == "fixed":
            return common
    return TARGETS[kind].format(study=study)


def evidence(document: Document, run: Run) -> None:
    structure, fits = run._structure, fits_of(run)
    if not structure.evidence:
        return
    document.section("The evidence")
    document = document.without_labels()  # a fit's tests go by the names in its file of studies
    for name, source in structure.evidence.items():
        document.heading(f"{name}: {source.description}")
        if "target" in source.choices:
            target, default = source.choices["target"]
            document.text(
                f"Target: {target}{' (default)' * default}. The model uses "
                f"{target_in_words(target, fits.get(name))}, keeping each draw's values together."
            )
        if name in fits:
            own = mean(run._scope["prevalence"]) if structure.people.has_prevalence else None
            document.text(_report(fits[name]).summary(fits[name]))
            _estimates(document, fits[name], name, [] if own is None else [float(own)])
            _checks(document, fits[name], name)
            continue
        columns = structure.joint_inputs[name].sample(run._scope).columns
        rows = [(column, float(mean(draws)), *interval(draws)) for column, draws in columns.items()]
        table = pd.DataFrame(rows, columns=["quantity", "mean", "lower", "upper"])
        document.table(f"What {name} gives the model.", table)


def synthesis_report(document: Document, fit: Fit[Any, Any]) -> None:
    """The sections of a report on one fit alone."""
    document.section("The answer")
    if not fit.passed:
        document.text("This fit failed its diagnostics. Every result is in doubt.", style="alert")
    document.text(_report(fit).summary(fit), style="lead")
    document.bullets(fit._caveats())
    document.section("Estimates and studies")
    _estimates(document, fit, "", [0.01, 0.05, 0.1, 0.2, 0.5])
    document.section("Checks")
    _checks(document, fit, "")
    document.text(f"Seed {fit.seed}; {len(fit.draws):,} draws; studies from {fit.studies.source}.")


def _report(fit: Fit[Any, Any]) -> FitReport:
    return gathered("sections", "FITS")[fit._kind]


def _estimates(document: Document, fit: Fit[Any, Any], name: str, prevalences: list[float]) -> None:
    document.csv(f"synthesis_{name}", fit.table.reset_index())
    _report(fit).estimates(document, fit, name, prevalences)


def _checks(document: Document, fit: Fit[Any, Any], name: str) -> None:
    _report(fit).checks(document, fit, name)
    document.bullets(fit._remarks())
    document.table("Priors, each on its parameter's own scale.", fit.priors, folded=True)
    sampler = "NUTS" if fit.sampler == "nuts" else f"the {fit.sampler} sampler"
    document.table(
        f"Diagnostics of {sampler}: {'passed' if fit.passed else 'failed'}. R-hat must be at most "
        f"{MAX_RHAT}, and each effective size at least {MIN_ESS:,}.",
        fit.diagnostics.reset_index(),
        folded=fit.passed,
    )
    if fit.chains and len(fit.draws) >= 40 and "trace" in gathered("figures", "FIGURES")[fit._kind]:
        caption = (
            "The sampler's chains, thinned for the figure. They should overlap, with no drift."
        )
        document.figure(f"trace_{name}", caption, fit, "trace")
