"""The evidence: each synthesis with its studies, estimates, influence and diagnostics."""

import pandas as pd

from dxecon.decision.pathways.sites import uses
from dxecon.decision.structure import Structure
from dxecon.display import Labels
from dxecon.errors import listed
from dxecon.graph.evidence import Accuracy
from dxecon.graph.named_values import layers
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.registry import gathered
from dxecon.report.sections.fits.entry import FitReport
from dxecon.synthesis.engines.samplers.diagnostics import MAX_RHAT, MIN_ESS
from dxecon.synthesis.fit import Fit

TARGETS = {
    "mean": "the summary point",
    "predictive": "the accuracy in one new setting, drawn afresh in each draw",
    "population": "each pathway's accuracy averaged over settings",
    "study": "the shrunken estimate for {study}",
}


def fits_of(run: Run) -> dict[str, Fit]:
    samples = {
        name: run.model.structure.joint_inputs[name].sample(run.evaluation.scope.rows)
        for name in run.model.structure.evidence
    }
    return {name: sample.fit for name, sample in samples.items() if isinstance(sample.fit, Fit)}


def target_in_words(run: Run, evidence: str) -> str:
    """What a model takes from its evidence. A study's target is `study` and then its name."""
    kind, _, study = run.model.structure.evidence[evidence].choices["target"][0].partition(" ")
    fit = fits_of(run).get(evidence)
    if kind == "mean" and _is_read_on_a_curve(run, evidence):
        return "the summary curve, at the operating point that each strategy gives the test"
    if kind != "mean" and fit is not None and fit.accuracy_is_common:
        own = f" (only the fit's prevalence is that of {study})"
        return "the accuracy that is common to all studies" + (
            own if fit.model == "latent-class" else ""
        )
    return TARGETS[kind].format(study=study)


def _is_read_on_a_curve(run: Run, evidence: str) -> bool:
    nodes = (
        layer.definition
        for name, _, scope in uses(run.model.structure, run.evaluation.scope)
        for layer in layers(scope.graph.values[name])
    )
    return any(isinstance(n, Accuracy) and n.on_curve and n.joint.name == evidence for n in nodes)


def evidence(document: Document, run: Run) -> None:
    structure, fits = run.model.structure, fits_of(run)
    if not structure.evidence:
        return
    document.section("The evidence")
    for name, source in structure.evidence.items():
        document.heading(f"{name}: {source.description}")
        if "target" in source.choices:
            target, default = source.choices["target"]
            document.text(
                f"Target: {target}{' (default)' if default else ''}. The model uses "
                f"{target_in_words(run, name)}, keeping each draw's values together."
            )
        document.text(_other_names(structure, name))
        if name in fits:
            # A fit's tests go by the names in its file of studies, which are not the model's.
            part = document.with_labels(Labels({name: _subject(structure, name)}))
            own = (
                mean(run.evaluation.scope["prevalence"])
                if structure.people.has_prevalence
                else None
            )
            part.text(_report(fits[name]).summary(fits[name]))
            _estimates(part, fits[name], name, [] if own is None else [float(own)])
            _checks(part, fits[name], name)
            continue
        columns = structure.joint_inputs[name].sample(run.evaluation.scope.rows).columns
        rows = [(column, float(mean(draws)), *interval(draws)) for column, draws in columns.items()]
        table = pd.DataFrame(rows, columns=["quantity", "mean", "lower", "upper"])
        caption = f"What the evidence on {_subject(structure, name)} gives the model."
        document.table(caption, table)


def _subject(structure: Structure, evidence: str) -> str:
    """The one test that takes its accuracy from this evidence, or else the evidence itself."""
    tests = [t.label for t in structure.tests.values() if t.evidence == evidence and not t.repeats]
    return tests[0] if len(tests) == 1 else structure.labels[evidence]


def _other_names(structure: Structure, evidence: str) -> str:
    """A sentence that matches each test of the studies to its label, where the two differ."""
    labels: dict[str, list[str]] = {}
    for test in structure.tests.values():
        if test.evidence == evidence and not test.repeats and test.assay:
            labels.setdefault(test.assay, []).append(test.label)
    renamed = [
        f"“{assay}” is called {listed(own, 'or')}"
        for assay, own in labels.items()
        if own != [assay]
    ]
    source = "the file of people" if structure.evidence[evidence].people else "the studies"
    lead = f"Tests are named here as in {source}. In the rest of this report,"
    return f"{lead} {'; '.join(renamed)}." if renamed else ""


def synthesis_report(document: Document, fit: Fit) -> None:
    """The sections of a report on one fit alone."""
    document.section("The answer")
    if not fit.passed:
        document.text("This fit failed its diagnostics. Every result is in doubt.", style="alert")
    document.text(_report(fit).summary(fit), style="lead")
    document.bullets(fit.caveats())
    rows = _report(fit).rows
    document.section(f"Estimates and {rows}")
    _estimates(document, fit, "", [0.01, 0.05, 0.1, 0.2, 0.5])
    document.section("Checks")
    _checks(document, fit, "")
    document.text(f"Seed {fit.seed}; {len(fit.draws):,} draws; {rows} from {fit.studies.source}.")


def _report(fit: Fit) -> FitReport:
    return gathered("sections", "FITS")[fit.kind]


def _estimates(document: Document, fit: Fit, name: str, prevalences: list[float]) -> None:
    document.csv(f"synthesis_{name}", fit.table.reset_index())
    _report(fit).estimates(document, fit, name, prevalences)


def _checks(document: Document, fit: Fit, name: str) -> None:
    _report(fit).checks(document, fit, name)
    document.bullets(fit.remarks())
    document.table("Priors, each on its parameter's own scale.", fit.priors, folded=True)
    sampler = "NUTS" if fit.sampler == "nuts" else f"the {fit.sampler} sampler"
    document.table(
        f"Diagnostics of {sampler}: {'passed' if fit.passed else 'failed'}. R-hat must be at most "
        f"{MAX_RHAT}, and each effective size at least {MIN_ESS:,}.",
        fit.diagnostics.reset_index(),
        folded=fit.passed,
    )
    if fit.chains and len(fit.draws) >= 40 and "trace" in gathered("figures", "FIGURES")[fit.kind]:
        caption = (
            "The sampler's chains, thinned for the figure. They should overlap, with no drift."
        )
        document.figure(f"trace_{name}", caption, fit, "trace")
