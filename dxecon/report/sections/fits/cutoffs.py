"""A synthesis over many cut-offs in a report."""

import pandas as pd

from dxecon.display import number
from dxecon.report.document import Document
from dxecon.report.sections.fits.bivariate import scope, summaries_at
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import (
    ACCURACY_LABELS,
    estimates_are,
    left_out,
    of_test,
    percentages,
)
from dxecon.report.sections.quantities import in_words
from dxecon.synthesis.estimates import ENDS, SIDES
from dxecon.synthesis.models.cutoff_covariate.result import TwoCurvesFit
from dxecon.synthesis.models.cutoffs.reading import cutoff_range
from dxecon.synthesis.models.cutoffs.result import ACCURACIES, CutoffFit

MOST_IN_A_SUMMARY = 3


def summary(fit: CutoffFit) -> str:
    low, high = (number(end, 6) for end in cutoff_range(fit.studies.table))
    points = (
        f" At {label}, sensitivity is {percentages(fit.table.loc[f'sensitivity@{label}'])} and "
        f"specificity {percentages(fit.table.loc[f'specificity@{label}'])}."
        for label in list(fit.shown_cutoffs)[:MOST_IN_A_SUMMARY]
    )
    return (
        f"{fit.description}, with {len(fit.studies.table):,} tables at cut-offs from {low} to "
        f"{high}. Values {fit.options.positive} the cut-off are positive.{''.join(points)} "
        f"Intervals are 95%.{scope(fit)}"
    )


def accuracy_table(curve: pd.DataFrame) -> pd.DataFrame:
    """The rows of a curve as a reader wants them, with each cut-off as text."""
    shown = curve.filter(["test"]).assign(**{"Cut-off": [number(x, 8) for x in curve["cutoff"]]})
    shown = shown.join(curve[[side + end for side in SIDES for end in ENDS]])
    for name in ACCURACIES[2:]:
        limits = zip(curve[f"{name}_lower"], curve[f"{name}_upper"], strict=True)
        shown[ACCURACY_LABELS[name]] = [f"{low:.3f} to {high:.3f}" for low, high in limits]
    return shown


def studies_table(document: Document, fit: CutoffFit | TwoCurvesFit, name: str) -> None:
    document.csv(f"cutoff_curve_{name}", fit.curve())
    studies = fit.study_table()
    shown = studies.assign(cutoff=[number(value, 8) for value in studies["cutoff"]])
    document.table(
        "The studies, with exact 95% intervals.",
        shown.rename(columns={"cutoff": "Cut-off"}),
        folded=True,
        data=studies,
    )


def estimates(document: Document, fit: CutoffFit, name: str, prevalences: list[float]) -> None:
    of, kind = of_test(fit, document.labels[name]), estimates_are(fit).lower()
    curve = fit.curve(list(fit.shown_cutoffs.values()))
    document.table(
        f"Accuracy{of} by cut-off: {kind}, and the range in which a new study's may lie."
        + summaries_at(fit),
        accuracy_table(curve),
        data=curve,
    )
    document.figure(
        f"cutoffs_{name}",
        f"Accuracy{of} against the cut-off, over the range that the studies report. The intervals "
        f"are pointwise.{summaries_at(fit)}",
        fit,
        "cutoffs",
    )
    document.figure(
        f"sroc_{name}",
        f"Summary ROC plot{of}, with cut-offs labelled.{summaries_at(fit)}",
        fit,
        "sroc",
    )
    marker = "logarithm" if fit.options.scale == "log" else "Box-Cox transformation"
    document.table(
        f"The parameters of the model of Jones et al. (2019). In each study and group the {marker} "
        "of the marker is logistic; its location and log scale vary between studies.",
        fit.table.loc[list(fit.cutoff_model.names)].reset_index(),
    )
    studies_table(document, fit, name)


def summary_of_two(fit: TwoCurvesFit) -> str:
    first, second = fit.studies.tests

    def shown(test: str, quantity: str) -> str:
        estimate, low, high = fit.table.loc[(test, quantity)].iloc[:3]
        return f"{estimate:z.3f} ({low:z.3f} to {high:z.3f})"

    pair, index = f"{first} - {second}", 0 if fit.regression.cutoffs[0] else 1
    test, label = fit.studies.tests[index], next(iter(fit.regression.cutoffs[index]))
    return (
        f"{fit.description}. The area under the summary ROC curve is {shown(first, 'auc')} for "
        f"{first} and {shown(second, 'auc')} for {second}, a difference of "
        f"{shown(pair, 'auc_difference')}. At the specificity that {test} has at {label}, "
        f"{shown(test, f'specificity@{label}')}, the sensitivity of {first} less that of {second} "
        f"is {shown(pair, f'sensitivity_difference@{test}={label}')}. Intervals are "
        f"95%.{left_out(fit)}"
    )


def estimates_of_two(
    document: Document, fit: TwoCurvesFit, name: str, prevalences: list[float]
) -> None:
    asked = zip(fit.studies.tests, fit.regression.cutoffs, strict=True)
    curves = [fit.curve(list(own.values()), test=test) for test, own in asked if own]
    both = pd.concat(curves, ignore_index=True)
    document.table(
        "Accuracy by cut-off, and the range in which a new study's may lie.",
        accuracy_table(both),
        data=both,
    )
    document.figure(
        f"sroc_{name}",
        "The summary ROC curves over the cut-offs that the studies report, and the difference in "
        "sensitivity at equal specificity. The intervals are pointwise.",
        fit,
        "sroc",
    )
    document.figure(f"cutoffs_{name}", "Each test's accuracy against its cut-off.", fit, "cutoffs")
    table = fit.table.reset_index()
    rest = ~table["quantity"].str.partition("@")[0].isin(ACCURACIES) & (table["test"] != "")
    document.table(
        "The comparison, and the parameters of the model of Hoyer and Kuss. A slope is in logits "
        f"for each unit of the {'log ' if fit.regression.logged else ''}cut-off. "
        "A blank is undefined.",
        in_words(table[rest]),
        data=table,
    )
    document.csv(f"sensitivity_difference_{name}", fit.difference())
    studies_table(document, fit, name)


FITS = {
    "cutoffs": FitReport(summary, estimates),
    "two curves": FitReport(summary_of_two, estimates_of_two),
}
