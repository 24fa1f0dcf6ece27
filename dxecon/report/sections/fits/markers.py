"""Markers measured in one cohort, in a report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dxecon.display import percent
from dxecon.errors import listed
from dxecon.report.document import Document
from dxecon.report.figures.fits.markers import MOST_BANDED, MOST_SHOWN
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import only, percentages
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.markers.result import MarkerFit

MOST_IN_A_SUMMARY = 4
LIMITS = ["estimate", "lower", "upper"]


def _shown(row: pd.Series) -> str:
    return f"{row['estimate']:z.3f} ({row['lower']:z.3f} to {row['upper']:z.3f})"


def _held_out(fit: MarkerFit) -> str:
    return "externally validated" if fit.studies.details["training"] else "cross-validated"


def summary(fit: MarkerFit) -> str:
    rows, (diseased, healthy), tests = fit.estimates, fit.studies.counts, fit.studies.tests
    sentences = [f"Of {diseased + healthy:,} people, {diseased:,} are diseased."]
    areas = [
        f"{_shown(rows.loc[(name, 'auc')])} for "
        + (f"the {_held_out(fit)} score {name}" if name in fit.scores else name)
        for name in tests[:MOST_IN_A_SUMMARY]
    ]
    if areas:
        rest = " The table has the others." if len(tests) > len(areas) else ""
        sentences.append(f"The area under the ROC curve (AUC) is {listed(areas)}.{rest}")
    if (pair := (" - ".join(tests[:2]), "auc_difference")) in rows.index:
        sentences.append(f"That of {tests[0]} less that of {tests[1]} is {_shown(rows.loc[pair])}.")
    for test, label in _points(fit)[:MOST_IN_A_SUMMARY]:
        at = f"@{label}" if label else ""
        sensitivity, specificity = (percentages(rows.loc[(test, side + at)]) for side in SIDES)
        subject = f"At {label}, {test}" if label else f"The rule {test}"
        sentences.append(f"{subject} has sensitivity {sensitivity} and specificity {specificity}.")
    return " ".join([*sentences, "Intervals are 95%."])


def _points(fit: MarkerFit) -> list[tuple[str, str]]:
    """Each rule, and each test with each cut-off that was asked of it."""
    cutoffs = fit.studies.details["cutoffs"]
    asked = [(test, label) for test, labels in cutoffs.items() for label in labels]
    return [*((rule, "") for rule in fit.rules), *asked]


def estimates(document: Document, fit: MarkerFit, name: str, prevalences: list[float]) -> None:
    _areas(document, fit)
    curves = len(fit.studies.tests)
    bands = "the first three" if curves > MOST_BANDED else "each"
    document.figure(
        f"roc_{name}",
        (f"ROC curves, with a pointwise 95% band for {bands}." if curves else "ROC plot.")
        + (f" A score's curve is {_held_out(fit)}." if fit.scores else "")
        + (" A rule is a point, with its 95% intervals." if fit.rules else "")
        + only(MOST_SHOWN, curves, "curves")
        + only(MOST_SHOWN, len(fit.rules), "rules"),
        fit,
        "roc",
    )
    _accuracy(document, fit)
    if curves:
        _bands(document, fit, name)
    if fit.scores:
        _scores(document, fit, name)
    if len(fit.decision_curve):
        document.csv(f"decision_curve_{name}", fit.decision_curve)
        shown = fit.decision_curve["test"].nunique()
        document.figure(
            f"decision_curve_{name}",
            "The decision curve: true positives, less false positives at the odds of the risk at "
            f"which one would treat. It holds at this cohort's prevalence, "
            f"{percent(fit.prevalence)}, and counts no cost of testing. Bands are pointwise 95%"
            f"{', for the first three' if shown > MOST_BANDED else ''}."
            + only(MOST_SHOWN, len(fit.scores) + _fixed_results(fit), "curves"),
            fit,
            "decision_curve",
        )
    for plane in fit.planes:
        caption = _plane_caption(fit, plane)
        document.figure(f"marker_plane_{name}", caption, fit, "plane", test=plane["name"])


def _fixed_results(fit: MarkerFit) -> int:
    return sum(test not in fit.scores for test, _ in _points(fit))


def _of_quantity(fit: MarkerFit, quantity: str) -> pd.DataFrame:
    table = fit.long_table()
    return table[table["quantity"] == quantity]


def _areas(document: Document, fit: MarkerFit) -> None:
    areas, counts = _of_quantity(fit, "auc"), fit.studies.table.set_index("test")
    shown = counts.loc[areas["test"], ["diseased", "healthy"]].reset_index()
    shown["AUC (95% interval)"] = [_shown(row) for _, row in areas.iterrows()]
    caption = "The area under each ROC curve, and the people who have each test. Ties count half."
    if fit.scores:
        apparent = _of_quantity(fit, "apparent_auc").set_index("test")["estimate"]
        shown["Apparent AUC"] = shown["test"].map(apparent.map("{:.3f}".format))
        caption += (
            f" A score's AUC is {_held_out(fit)}. Its apparent AUC is in the people that it was "
            "fitted to, which tends to flatter it."
        )
    document.table(caption, shown, data=areas)
    pairs = _of_quantity(fit, "auc_difference")
    differences = [_shown(row) for _, row in pairs.iterrows()]
    document.table(
        "Differences in AUC, each in the people who have both tests.",
        pd.DataFrame({"Tests": pairs["test"], "Difference (95% interval)": differences}),
        folded=len(pairs) > 10,
        data=pairs,
    )


def _accuracy(document: Document, fit: MarkerFit) -> None:
    rows = fit.estimates
    shown = pd.DataFrame(
        {"test": test, "Cut-off": label}
        | {
            f"{side.capitalize()} (95% interval)": _shown(
                rows.loc[(test, f"{side}@{label}" if label else side)]
            )
            for side in SIDES
        }
        for test, label in _points(fit)
    )
    table = fit.long_table()
    data = table[table["quantity"].str.startswith(SIDES)]
    document.table("Accuracy at the cut-offs and rules that were asked for.", shown, data=data)


def _bands(document: Document, fit: MarkerFit, name: str) -> None:
    document.csv(f"roc_{name}", fit.roc)
    document.csv(f"bands_{name}", fit.bands)
    document.figure(
        f"distributions_{name}",
        "Each marker by true state, in bands that end at round values near its deciles."
        + only(MOST_SHOWN, len(fit.studies.tests), "tests"),
        fit,
        "distributions",
    )
    curve = fit.curve()
    document.csv(f"cutoff_curve_{name}", curve)
    labels = [fit.value_label(*row) for row in zip(curve["test"], curve["cutoff"], strict=True)]
    document.table(
        "Accuracy with a cut-off at the end of each band. One that is picked from this table for "
        "its results will do less well in other people.",
        curve.assign(cutoff=labels).rename(columns={"cutoff": "Cut-off"}),
        folded=True,
        data=curve,
    )


def _scores(document: Document, fit: MarkerFit, name: str) -> None:
    table = fit.long_table()
    rows = table[table["quantity"].str.startswith("coefficient.")]
    terms = rows["quantity"].str.removeprefix("coefficient.")
    document.table(
        "Each score's coefficients, in log odds of disease for each unit of a marker.",
        pd.DataFrame({"Score": rows["test"], "Term": terms}).join(rows[LIMITS]),
        data=rows,
    )
    document.csv(f"score_calibration_{name}", fit.calibration)
    document.figure(
        f"score_calibration_{name}",
        f"Calibration of the {_held_out(fit)} risks. Each point is a group of people, with an "
        "exact 95% interval. The risks hold where disease is as common as among the people that "
        "the score was fitted to." + only(MOST_SHOWN, len(fit.scores), "scores"),
        fit,
        "calibration",
    )


def _plane_caption(fit: MarkerFit, plane: Mapping[str, Any]) -> str:
    cutoffs = listed(f"{fit.value_label(name, at)} for {name}" for name, at in plane["cutoffs"])
    regions = {
        "rule": f"the regions of the rule {plane['name']}",
        "score": f"the risk that the score {plane['name']} predicts",
        "pair": f"cut-offs of {cutoffs}",
    }
    return (
        f"{plane['markers'][1]} against {plane['markers'][0]}, with {regions[plane['kind']]}. No "
        "person is shown: the ellipses would hold 50% (solid) and 90% (dashed) of a state if it "
        "were normal on these scales."
    )


FITS = {"markers": FitReport(summary, estimates, rows="people")}
