"""Where on its curve should each test work?"""

import numpy as np
import pandas as pd

from dxecon.display import money, number, percent
from dxecon.errors import InputError
from dxecon.psa.operating_points.best_points import POINT_COLUMNS
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Document, Method
from dxecon.report.figures.runs.operating_points import at_own_prevalence, distinct
from dxecon.report.figures.style import context_of
from dxecon.report.sections.analyses.cutoffs import best_in_cohort

COHORT_CAVEAT = (
    "A cohort's marker has no summary curve, and is moved between its people's values. Its best "
    "cut-off was chosen on those people, and only the corrected net benefit allows for that."
)
FPF_CAVEAT = (
    "A false positive fraction (fpf) helps only if the test can be set to work there: its curve "
    "does not say which cut-off gives which point."
)


def _best_here(result: Result) -> pd.DataFrame:
    """The best points at the model's own prevalence, of strategies that differ, with labels."""
    table, curve = result.table, result.details["curve"]
    if table.empty:
        return table
    rows = [(t, *item) for t, own in curve.groupby("test") for item in distinct(own).items()]
    labels = pd.DataFrame(rows, columns=["test", "strategy", "label"])
    return at_own_prevalence(table, result).merge(labels)


def best_cutoffs(run: Run) -> list[str]:
    """For the first page: each marker's best cut-off, in the strategy that is then best."""
    return [*best_in_cohort(run), *_best_on_curves(run)]


def _best_on_curves(run: Run) -> list[str]:
    fitted = [
        name
        for name, test in run.model.structure.tests.items()
        if test.curve and test.curve.point == "cutoff" and not test.is_counted
    ]
    if not fitted:
        return []
    try:
        here = _best_here(run.operating_points())
    except InputError:
        return []
    here = here[here["test"].isin(fitted) & (here["wtp"] == run.wtp[0])]
    here = here[~here["before_with"].astype(bool)]  # those are not the cut-offs that are used
    loss = money(run.model.structure.settings.acceptable_loss, run.currency)
    among = "".join(run.evaluation.among_contenders(" and among {}"))
    return [
        f"{run.effect.opening(row.wtp, run.currency)}{among}, the best cut-off for "
        f"{run.model.structure.tests[row.test].label} is {number(row.point, 3)}"
        f"{', at the edge of the data' if row.at_limit else ''}; any from "
        f"{number(row.acceptable_from, 3)} to {number(row.acceptable_to, 3)} loses under {loss} "
        "per person."
        for row in here.sort_values("nmb", ascending=False).drop_duplicates("test").itertuples()
    ]


def operating_points(document: Document, run: Run) -> None:
    try:
        result = run.operating_points()
    except InputError:  # a prevalence that cannot be varied, as the section above explains
        document.csv("operating_points", pd.DataFrame(columns=list(POINT_COLUMNS)))
        return
    table = result.table
    document.csv("operating_points", table)
    if table.empty and not result.notes:
        return
    document.section("Where on its curve should each test work?")
    loss = money(run.model.structure.settings.acceptable_loss, run.currency)
    document.method(
        "Each test is moved along its summary curve, with any other test held where the model "
        "has it. The best point has the highest expected net benefit, within the studies' "
        f"range where that is known. The acceptable points lose under {loss} per person "
        "against it.",
        Method(FPF_CAVEAT if "fpf" in set(table["kind"]) else ""),
        Method(COHORT_CAVEAT if "optimism" in table else ""),
        *result.notes,
    )
    if table.empty:
        return
    document.csv("net_benefit_along_curve", result.details["curve"])
    modelled = run.net_benefit().table.rename(columns={"nmb": "nmb_as_modelled"})
    shown = _best_here(result).merge(modelled[["wtp", "strategy", "nmb_as_modelled"]])
    shown["nmb_as_modelled"] = shown["nmb_as_modelled"].where(shown["label"] == shown["strategy"])
    shown["strategy"] = shown["label"]
    shown["remark"] = np.where(shown["at_limit"], "at the edge of the range", "")
    columns = [
        *("wtp", "strategy", "test", "kind", "point", "acceptable_from", "acceptable_to"),
        *("sensitivity", "specificity", "nmb", "corrected_nmb", "nmb_as_modelled", "remark"),
    ]
    own = context_of(result).own_prevalence
    at = "" if np.isnan(own) else f" at a prevalence of {percent(own)}"
    document.table(f"The best operating points{at}.", shown.filter(columns))
    featured = table[table["strategy"].isin(run.simulation.context.featured)].drop_duplicates(
        "test"
    )
    for test, kind in zip(featured["test"], featured["kind"], strict=True):
        _figures(document, run, result, test, has_cutoff=kind == "cutoff")


def _figures(document: Document, run: Run, result: Result, test: str, *, has_cutoff: bool) -> None:
    label = run.model.structure.tests[test].label
    if has_cutoff:
        caption = f"The accuracy of {label} at each cut-off."
        document.figure(f"accuracy_{test}", caption, result, "accuracy", test=test)
    caption = f"Net benefit along the curve of {label}, at the model's prevalence."
    document.figure(f"curve_{test}", caption, result, "curve", test=test)
    if has_cutoff and run.simulation.is_uncertain:
        caption = (
            f"How often each cut-off of {label} is best. The one that is best most often need "
            "not have the highest expected net benefit."
        )
        document.figure(f"how_often_{test}", caption, result, "probability", test=test)
    if result.table["prevalence"].nunique() > 1:
        caption = f"The best operating point of {label} at each prevalence."
        document.figure(f"best_point_{test}", caption, result, "best", test=test)
