"""Several tests in the same studies in a report: their differences, structures and influence."""

import pandas as pd

from dxecon.errors import DxeconError
from dxecon.report.document import Document
from dxecon.report.sections.fits import bivariate
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import percentages
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.bivariate.comparison import (
    MOST_STUDIES_UNASKED,
    MultivariateFit,
    p_text,
)

MOST_PAIRS_IN_WORDS = 3
MOST_INFLUENTIAL = 5


def summary(fit: MultivariateFit) -> str:
    table, tests = fit.table[["estimate", "lower", "upper"]], fit.studies.tests
    sentences = [f"{fit.description}. Intervals are 95%."]
    for test in tests:
        se, sp = (percentages(table.loc[(test, side)]) for side in SIDES)
        sentences.append(f"{test} has a sensitivity of {se} and a specificity of {sp}.")
    for first, second in fit.layout.pairs[:MOST_PAIRS_IN_WORDS]:
        rows = (
            100 * table.loc[(f"{tests[first]} - {tests[second]}", f"{side}_difference")]
            for side in SIDES
        )
        se, sp = ("{:z.1f} percentage points ({:z.1f} to {:z.1f})".format(*row) for row in rows)
        sentences.append(
            f"{tests[first]} less {tests[second]} is {se} in sensitivity, and {sp} in specificity."
        )
    return " ".join(sentences) + bivariate.scope(fit)


def estimates(
    document: Document, fit: MultivariateFit, name: str, prevalences: list[float]
) -> None:
    bivariate.tables(document, fit, "")
    document.text(
        "The tests are linked through the studies that report them. Correlation between studies "
        "is not dependence within a person: separate 2x2 tables do not say whether the tests err "
        "in the same people, which matters to any pathway that uses both."
    )
    if prevalences:
        values = {test: fit.predictive_values(prevalences, test=test) for test in fit.studies.tests}
        table = pd.concat(values, names=["test"]).reset_index("test")
        document.table("Predictive values at each test's summary point.", table)
    bivariate.studies(document, fit, name, "")
    document.figure(
        f"sroc_{name}",
        "Linked ROC plot. A grey line joins the tests of one study. Each curve covers its test's "
        f"observed range.{bivariate.scope(fit)}",
        fit,
        "sroc",
    )


def checks(document: Document, fit: MultivariateFit, name: str) -> None:
    if len(fit.studies) > MOST_STUDIES_UNASKED:
        document.text(
            f"Above {MOST_STUDIES_UNASKED} studies, structures are not compared and studies are "
            "not left out unasked. In Python, call fit.structures() and fit.influence()."
        )
        return
    for part, what in ((_structures, "comparison of structures"), (_influence, "influence table")):
        try:
            part(document, fit, name)
        except DxeconError as error:
            document.text(f"There is no {what}. {error}")


def _structures(document: Document, fit: MultivariateFit, name: str) -> None:
    table = fit.structures()
    document.csv(f"structures_{name}", table.reset_index())
    shown = {
        "Parameters": table["parameters"].astype(int),
        "Log-likelihood": table["log_likelihood"].map("{:,.2f}".format),
        "BIC": table["bic"].map("{:,.2f}".format),
        "Likelihood ratio": table["chi_squared"].dropna().map("{:,.2f}".format),
        "Degrees of freedom": table["df"].dropna().map("{:.0f}".format),
        "Significance": table["p_value"].dropna().map(p_text),
    }
    document.table(
        "Covariance structures of the study effects, each fitted by maximum likelihood and tested "
        f"against the unstructured one. The lowest BIC is that of: {table['bic'].idxmin()}. The "
        "shared model lies on a boundary, so its p-value is too large.",
        pd.DataFrame(shown, table.index).fillna("").reset_index(),
        data=table.reset_index(),
    )


def _influence(document: Document, fit: MultivariateFit, name: str) -> None:
    table = fit.influence()
    document.csv(f"influence_{name}", table.reset_index())
    shown = table.filter(regex="(_difference|^cooks_distance)$")
    document.table(
        f"The differences without each of the most influential studies. {table.attrs['method']}",
        shown.nlargest(MOST_INFLUENTIAL, "cooks_distance")
        .rename(columns=lambda column: ": ".join(column.removesuffix("_difference").rsplit(".", 1)))
        .reset_index(),
        data=table.reset_index(),
    )


FITS = {"linked": FitReport(summary, estimates, checks)}
