"""A joint meta-analysis, or a correction for partial verification, in a report."""

from collections.abc import Callable

import pandas as pd

from dxecon.display import number, percent
from dxecon.errors import listed
from dxecon.report.document import Document
from dxecon.report.figures.fits.joint import MOST_POINTS
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import estimates_are, left_out, only
from dxecon.synthesis.estimates import SIDES, STATES
from dxecon.synthesis.models.joint.corrections import ASSUMPTIONS
from dxecon.synthesis.models.joint.meta import JointFit
from dxecon.synthesis.models.joint.results import PatternFit
from dxecon.synthesis.models.joint.verification import VerificationFit

MOST_IN_A_SENTENCE = 4
MOST_PAIRS_DRAWN = 2


def _span(
    fit: PatternFit, test: str, quantity: str, show: Callable[[float, int], str] = percent
) -> str:
    row = fit.table.to_dict("index")[test, quantity]
    limits = (
        f" ({show(row['lower'], 3)} to {show(row['upper'], 3)})" if pd.notna(row["lower"]) else ""
    )
    return show(row["estimate"], 3) + limits


def _accuracy(fit: PatternFit) -> str:
    return " ".join(
        f"For {test}, sensitivity is {_span(fit, test, SIDES[0])} and specificity "
        f"{_span(fit, test, SIDES[1])}."
        for test in list(fit.findings.single)[:MOST_IN_A_SENTENCE]
    )


def _rules(document: Document, fit: PatternFit, name: str) -> None:
    table = fit.rule_table
    shown = table.filter(regex="^(rule|s[a-z]+(_lower|_upper|_if_independent)?)$").round(3)
    document.table(f"{estimates_are(fit)} for each test and rule.", shown, data=table)
    pairs = [f"{first} and {second}" for first, second in fit.findings.pairs]
    if pairs:
        measures = [f"{measure}_{state}" for measure in ("odds_ratio", "phi") for state in STATES]
        found = fit.wide_table(pairs, measures).rename(columns={"rule": "tests"})
        document.table("Dependence within each state.", found)
        document.figure(
            f"rules_{name}",
            "Each test and rule, and what multiplying the tests' own accuracies would give.",
            fit,
            "rules",
        )


def _everything(document: Document, fit: PatternFit) -> None:
    table = fit.table.reset_index()
    errors = ", with its Monte Carlo error" if table["mc_error"].notna().any() else ""
    document.table(f"Every estimate{errors}.", table, folded=True)


def joint_summary(fit: JointFit) -> str:
    people = fit.studies.people.sum()
    first, second = fit.findings.pairs[-1]
    ratios = [_span(fit, f"{first} and {second}", f"odds_ratio_{s}", number) for s in STATES]
    return (
        f"{fit.description} of {people:,.0f} people, with 95% intervals. {_accuracy(fit)} The odds "
        f"ratio between {first} and {second}, which is 1 for independent tests, is {ratios[0]} in "
        f"the diseased and {ratios[1]} in the healthy.{left_out(fit)}"
    )


def joint_estimates(document: Document, fit: JointFit, name: str, prevalences: list[float]) -> None:
    _rules(document, fit, name)
    first, second = fit.studies.tests
    given = [test for test, side in fit.table.index if side == SIDES[0] and " given " in test]
    table = fit.wide_table(given, SIDES).rename(columns={"rule": "test"})
    document.table(f"The accuracy of {second} after each result of {first}.", table)
    cut = only(MOST_POINTS, len(fit.rule_table), "tests and rules")
    document.figure(f"roc_{name}", f"The tests and rules, with 95% intervals.{cut}", fit, "roc")
    pairs = fit.findings.pairs[:MOST_PAIRS_DRAWN]
    if fit.studies.people[:, :-1, :-1, :-1].any():
        for at, pair in enumerate(pairs):
            caption = f"The dependence of {listed(pair)} in each study that gave anyone both."
            document.figure(f"odds_ratios_{name}", caption, fit, "dependence", pair=at)
    document.table("The people in each study, and who had which test.", fit.study_table())
    _everything(document, fit)


def verification_summary(fit: VerificationFit) -> str:
    people = fit.studies.people
    return (
        f"Of {people.sum():,.0f} people, {people[:, :-1].sum():,.0f} were verified. These figures, "
        f"with 95% intervals, assume that {ASSUMPTIONS[fit.form]}. {_accuracy(fit)} Prevalence is "
        f"{_span(fit, '', 'prevalence')}."
    )


def verification_estimates(
    document: Document, fit: VerificationFit, name: str, prevalences: list[float]
) -> None:
    caption = "Each test among the verified alone, which is biased, and under each correction."
    document.csv(f"corrections_{name}", fit.comparison)
    document.table(caption, fit.comparison)
    document.figure(f"corrections_{name}", caption, fit, "corrections")
    if len(fit.studies.tests) > 1:
        _rules(document, fit, name)
    counts = fit.studies.table.drop(columns="study").replace("", "not done")
    document.table("The people with each pattern of results.", counts, folded=True)
    _everything(document, fit)


FITS = {
    "joint": FitReport(joint_summary, joint_estimates),
    "verification": FitReport(verification_summary, verification_estimates),
}
