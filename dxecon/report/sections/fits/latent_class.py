"""A latent class fit in a report: accuracy, studies and predictive checks."""

from itertools import compress

import pandas as pd

from dxecon.display import percent
from dxecon.errors import listed
from dxecon.report.document import Document
from dxecon.report.figures.fits.latent_class import MOST_PAIRS
from dxecon.report.sections.fits.comparison import comparisons
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import estimates_are, left_out, only, percentages
from dxecon.report.sections.quantities import in_words
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.latent_class.result import LatentClassFit
from dxecon.synthesis.models.network.comparison import DIFFERENCES, RATIOS
from dxecon.synthesis.printing import FOOTER_ROWS

MOST_IN_WORDS = 4
LINES_IN_A_FIGURE = 100


def summary(fit: LatentClassFit) -> str:
    def span(test: str, side: str) -> str:
        row = fit.table.loc[(test, side)]
        is_fixed = pd.isna(row["lower"])
        text = f"{percent(row['estimate'])} (fixed)" if is_fixed else percentages(row)
        return f"{side} {text}"

    tests = [fit.studies.tests[at] for at in fit.design.estimated]
    each = [f"{test}: {listed(span(test, side) for side in SIDES)}." for test in tests]
    sentences = [
        f"{fit.description} of {fit.studies.table['count'].sum():,} people.",
        *(["With 95% intervals:", *each] if 0 < len(each) <= MOST_IN_WORDS else []),
        ""
        if fit.identified
        else "The data do not identify this model, so the answer rests on its priors.",
    ]
    return " ".join(filter(None, sentences)) + left_out(fit)


def taken_as_perfect(fit: LatentClassFit) -> str:
    """A clause on the tests, or sides of tests, that are fixed at 1; or nothing."""
    found = []
    for test, perfect in zip(fit.studies.tests, fit.design.fixed_accuracy == 1, strict=True):
        sides = [f"the {side} of “{test}”" for side in compress(SIDES, perfect)]
        found += [f"the test “{test}”"] if perfect.all() else sides
    verb = "is" if len(found) == 1 else "are"
    return f"{listed(found)} {verb} taken as perfect" if found else ""


def estimates(document: Document, fit: LatentClassFit, name: str, prevalences: list[float]) -> None:
    bayes = fit.method == "bayes"
    if (fit.design.fixed_accuracy == 1).all(axis=-1).any():
        document.text(
            f"Here {taken_as_perfect(fit)}, so the true state is inferred only for people who "
            "lack a perfect test's result."
        )
    else:
        document.text(
            "A latent class model infers the condition from how the tests agree. Accuracy is for "
            "whatever they share, which is the disease only if nothing else makes them agree."
        )
    caption = "Each test's accuracy, with 95% intervals. A point alone is fixed."
    caption += " Where the posterior resembles its prior, the data said little." if bayes else ""
    document.figure(f"accuracy_{name}", caption, fit, "accuracy")
    compared = bayes and len(fit.compared_tests) > 1
    table = fit.table.reset_index()
    elsewhere = FOOTER_ROWS + DIFFERENCES + RATIOS if compared else FOOTER_ROWS
    table = table[~table["quantity"].isin(elsewhere)]
    document.table(f"{estimates_are(fit)}.", in_words(table), data=table)
    if compared:
        comparisons(document, fit, name)
    if len(fit.studies) > 1:
        own = fit.study_table()
        document.csv(f"studies_{name}", own)
        step = max(1, LINES_IN_A_FIGURE // max(3, own["test"].nunique()))
        what = "prevalence and shrunken accuracy" if own["test"].any() else "prevalence"
        for start in range(0, len(fit.studies), step):
            caption = f"Each study's {what}{', continued' if start else ''}, with 95% intervals."
            rows = slice(start, start + step)
            document.figure(f"studies_{name}", caption, fit, "studies", rows=rows)


def checks(document: Document, fit: LatentClassFit, name: str) -> None:
    found = fit.predictive_checks()
    for key, table in found.items():
        document.csv(f"check_{key}_{name}", table)
    source = "the posterior" if fit.method == "bayes" else "the estimates"
    document.figure(
        f"check_patterns_{name}",
        f"Each study's patterns of results beside replicates from {source}. A good fit leaves at "
        "most about 1 in 20 outside its interval.",
        fit,
        "patterns",
    )
    if len(fit.studies.tests) > 2 and len(found["pairs"]):
        document.figure(
            f"check_pairs_{name}",
            "How far each pair of tests agrees. A point to the right of its interval suggests "
            "dependence within a class that the model lacks."
            + only(MOST_PAIRS, len(found["pairs"]), "pairs", "worst explained"),
            fit,
            "pairs",
        )
    if fit.method == "bayes" and len(fit.studies) > 1:
        document.table(
            "Each study's mean deviance, and that of its replicates. A small p-value marks a study "
            "that the model fits poorly.",
            found["studies"],
            folded=True,
        )
    document.table(
        f"People with each pattern of {listed(fit.studies.tests, most=20)}; a dot is not done.",
        found["patterns"],
        folded=True,
    )


FITS = {"classes": FitReport(summary, estimates, checks)}
