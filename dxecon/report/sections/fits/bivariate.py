"""A bivariate fit in a report: its studies, estimates and influence."""

import math

import pandas as pd

from dxecon.display import number, percent
from dxecon.errors import listed
from dxecon.report.document import Document
from dxecon.report.figures.fits.bivariate import MOST_INFLUENTIAL, moses_line
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import (
    ACCURACY_LABELS,
    COMPARISON_LABELS,
    estimates_are,
    left_out,
    of_test,
    only,
)
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.bivariate.result import BivariateFit, MixedFit

MOST_FOR_INFLUENCE = 100
ROWS_IN_A_FOREST = 50
QUANTITIES = {
    **ACCURACY_LABELS,
    **COMPARISON_LABELS,
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "diagnostic_odds_ratio": "Diagnostic odds ratio",
    "sd_sensitivity": "SD of logit sensitivity between studies",
    "sd_specificity": "SD of logit specificity between studies",
    "correlation": "Correlation of logit sensitivity with logit specificity",
    "hsroc_lambda": "HSROC accuracy (lambda)",
    "hsroc_theta": "HSROC positivity (theta)",
    "hsroc_beta": "HSROC shape (beta)",
    "auc_observed_range": "Area under the curve, over the observed range",
    "auc_standardised": "The same area, standardised",
    "logit_sensitivity_effect": "Effect on logit sensitivity",
    "logit_specificity_effect": "Effect on logit specificity",
    "sensitivity_change": "Change in sensitivity from the first category",
    "specificity_change": "Change in specificity from the first category",
    "correlation_sensitivity_sensitivity": "Correlation of the logit sensitivities",
    "correlation_specificity_specificity": "Correlation of the logit specificities",
    "correlation_sensitivity_specificity": "Correlation of first sensitivity, second specificity",
    "correlation_specificity_sensitivity": "Correlation of first specificity, second sensitivity",
    "log_likelihood": "Log-likelihood",
    "bic": "BIC",
}


def summary(fit: BivariateFit) -> str:
    def span(name: str) -> str:
        return f"{percent(fit.table.loc[name, 'lower'])} to {percent(fit.table.loc[name, 'upper'])}"

    se, sp = (percent(fit.table.loc[side, "estimate"]) for side in ("sensitivity", "specificity"))
    people = fit.studies.table[["tp", "fp", "fn", "tn"]].to_numpy().sum()
    return (
        f"{fit.description} of {people:,} people. Sensitivity is {se} (95% interval "
        f"{span('sensitivity')}) and specificity {sp} ({span('specificity')}). In a new study, "
        f"expect a sensitivity of {span('predictive_sensitivity')} and a specificity of "
        f"{span('predictive_specificity')}.{scope(fit)}"
    )


def summaries_at(fit: Fit) -> str:
    """A sentence, after a space, on the values of any covariates."""
    values = fit.covariates_in_words
    return f" The summaries are at {values}." if values else ""


def scope(fit: Fit) -> str:
    """Sentences on where the estimates hold, and on any studies left out."""
    return summaries_at(fit) + left_out(fit)


def tables(document: Document, fit: MixedFit, of: str) -> None:
    caption = f"{estimates_are(fit)}{of}. A blank is undefined.{summaries_at(fit)}"
    document.table(caption, _labelled(fit), data=fit.table.reset_index())
    if fit.alternative:
        doubt = "" if fit.alternative.passed else " This fit failed its diagnostics."
        differ = fit.priors["prior"] != fit.alternative.priors["prior"]
        above, here = (one.priors["prior"][differ].iloc[0] for one in (fit, fit.alternative))
        document.table(
            f"With so few studies the prior on {listed(fit.priors['parameter'][differ])} matters. "
            f"Above it is {above}; here, for comparison, it is {here}.{doubt}",
            _labelled(fit.alternative),
            data=fit.alternative.table.reset_index(),
        )


def studies(document: Document, fit: MixedFit, name: str, of: str) -> None:
    """The forest plots, in parts that fit a page, and the studies against each covariate."""
    step = math.ceil(len(fit.studies) / math.ceil(len(fit.studies.table) / ROWS_IN_A_FOREST))
    for start in range(0, len(fit.studies), step):
        caption = f"The studies{of}{', continued' if start else ''}, with exact 95% intervals."
        rows = slice(start, start + step)
        document.figure(f"forest_{name}", caption + summaries_at(fit), fit, "forest", rows=rows)
    for covariate in fit.layout.point:
        others = " Other covariates are held as in the table." if len(fit.layout.point) > 1 else ""
        document.figure(
            f"regression_{name}_{covariate}",
            f"Accuracy{of} against {covariate}: each study (hollow), and the fit with its 95% "
            f"interval.{others} A pattern between studies need not hold between people.",
            fit,
            "regression",
            covariate=covariate,
        )


def estimates(document: Document, fit: BivariateFit, name: str, prevalences: list[float]) -> None:
    of = of_test(fit, document.labels[name])
    tables(document, fit, of)
    if prevalences:
        document.table(
            "Predictive values at the summary point.", fit.predictive_values(prevalences)
        )
    studies(document, fit, name, of)
    document.figure(
        f"sroc_{name}",
        f"Summary ROC plot{of}. The confidence region is for the summary point; the prediction "
        f"region is where a new study's true accuracy may lie.{summaries_at(fit)} {_moses(fit)}",
        fit,
        "sroc",
        moses=True,
    )


def _labelled(fit: MixedFit) -> pd.DataFrame:
    table = fit.table.reset_index()
    base, mark, place = table["quantity"].str.partition("@").to_numpy().T
    labels = [
        f"{QUANTITIES.get(name, name)}{': ' if at else ''}{where.replace('=', ' = ', 1)}"
        for name, at, where in zip(base, mark, place, strict=True)
    ]
    return table.assign(quantity=labels)[pd.Index(base).isin(QUANTITIES)]


def _moses(fit: BivariateFit) -> str:
    if (line := moses_line(fit)) is None:
        return ""
    return (
        f"The Moses-Littenberg curve (intercept {number(line.intercept, 3)}, slope "
        f"{number(line.slope, 3)}) is superseded and is shown for teaching; nothing uses it."
    )


def influence(document: Document, fit: BivariateFit, name: str) -> None:
    if len(fit.studies) > MOST_FOR_INFLUENCE:
        document.text(
            f"Leaving out one study at a time is not done unasked above {MOST_FOR_INFLUENCE} "
            "studies. In Python, call fit.influence()."
        )
        return
    table = fit.influence()
    document.csv(f"influence_{name}", table.reset_index())
    if table["sensitivity"].isna().all():
        document.text(table.attrs["method"])
        return
    caption = (
        "Leaving out one study at a time, the most influential first. The line and band are the "
        f"estimate and 95% interval from all studies. {table.attrs['method']}"
    )
    caption += only(MOST_INFLUENTIAL, len(table), "studies")
    document.figure(f"influence_{name}", caption, fit, "influence", table=table)


FITS = {"fit": FitReport(summary, estimates, influence)}
