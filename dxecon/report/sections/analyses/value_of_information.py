"""Is more research worth its cost?"""

from dataclasses import replace

import pandas as pd

from dxecon.display import money, number
from dxecon.errors import listed
from dxecon.psa.run import PSA, Run
from dxecon.report.document import Document, Method
from dxecon.report.figures.style import MOST_BARS
from dxecon.report.sections.phrases import is_certain, only

TITLE = "What is worth finding out?"


def information(document: Document, psa: PSA) -> None:
    evppi = psa.evppi()
    document.csv("evppi", evppi.table)
    has_studies = isinstance(psa, Run) and bool(psa.model.structure.research.studies)
    if not psa.simulation.is_uncertain or len(psa.strategies) < 2 or evppi.table.empty:
        if has_studies:
            document.section(TITLE)
            document.text(_why_nothing_is_valued(psa))
        return
    document.section(TITLE)
    wtp, people = psa.wtp[0], psa.simulation.population
    evpi = psa.simulation.acceptability[wtp].evpi
    document.text(
        f"{psa.effect.opening(wtp, psa.currency)} the EVPI is "
        f"{money(evpi, psa.currency)} a person.",
        _bound(psa, evpi, people),
        Method(
            "The EVPPI is the part that would be gained by knowing some inputs exactly. It is "
            "found by regression, and the parts need not add up."
        ),
        *evppi.notes,
    )
    if evpi > 0:
        cut = only(MOST_BARS, evppi.table["parameters"].nunique(), "values", "highest")
        document.figure("evppi", f"{evppi.title}.{cut}", evppi)
    document.table(f"{evppi.title}.", evppi.table, folded=len(evppi.table) > 16)
    if isinstance(psa, Run) and has_studies:
        _studies(document, psa)


def _why_nothing_is_valued(psa: PSA) -> str:
    if len(psa.strategies) < 2:
        return "There is only one strategy, so no study could change the choice: its EVSI is zero."
    if psa.simulation.size == 1 and not is_certain(psa):
        return "One draw says nothing about uncertainty, so no study is valued."
    return "Nothing in these results is uncertain, so the EVSI of any study is zero."


def _bound(psa: PSA, evpi: float, people: float) -> str:
    if evpi == 0:
        return "One strategy is best in every draw, so every EVPPI there is zero too."
    if not people:
        return ""
    return (
        f"For the {number(people)} people whom the decision affects, after discounting, that is "
        f"{money(people * evpi, psa.currency)}: no research into the model's uncertain inputs can "
        "be worth more."
    )


def _studies(document: Document, run: Run) -> None:
    result = run.evsi()
    document.heading("Is a new study worth its cost?")
    document.bullets(result.notes)
    findings, informative = [], []
    table, values = result.table[result.table["wtp"] == run.wtp[0]].copy(), ["evsi", "evppi"]
    rounding_error = 1e-9 * run.simulation.acceptability[run.wtp[0]].evpi
    table[values] = table[values].where(table[values] > rounding_error, 0)
    for name, own in table.groupby("study", sort=False):
        if own["evppi"].any() and (own["evsi"] > 2 * own["standard_error"]).any():
            informative.append(name)
            findings.append(f"{name}: {_worth(run, own)}")
        else:
            findings.append(f"{name}: {_nothing(own)}. {_why_nothing(run, name, own)}")
    document.text(f"{run.effect.opening(run.wtp[0], run.currency)}:")
    document.bullets(findings)
    if informative:
        drawn = replace(result, table=result.table[result.table["study"].isin(informative)])
        document.figure("evsi", f"{result.title}.", drawn)
    document.table(f"{result.title}.", result.table, folded=True)
    document.csv("evsi", result.table)


def _worth(run: Run, sizes: pd.DataFrame) -> str:
    top = sizes.loc[sizes["evsi"].idxmax()]
    worth = f"its EVSI reaches {money(top['evsi'], run.currency)} a person, with {top['size']:,}"
    if "net_gain" not in sizes:
        return f"{worth} people."
    best = sizes.loc[sizes["net_gain"].idxmax()]
    if best["net_gain"] <= 0:
        return f"{worth} people, but no size that was tried is worth its cost."
    return (
        f"{worth} people. Of the sizes tried, {best['size']:,} people gain the most, "
        f"{money(best['net_gain'], run.currency)} after the study's cost (standard error "
        f"{number(best['net_gain_error'], 2)})."
    )


def _nothing(sizes: pd.DataFrame) -> str:
    if not sizes["evsi"].any():
        return "its EVSI is zero at every size tried"
    if not sizes["evppi"].any():  # no study is worth more than exact knowledge
        return "its EVSI is zero, and the table's estimates of it are only Monte Carlo error"
    return "its EVSI is too small to tell from zero, at every size tried"


def _why_nothing(run: Run, study: str, sizes: pd.DataFrame) -> str:
    structure, limit = run.model.structure, sizes["evppi"].iloc[0]
    tests = structure.research.studies[study].tests
    accuracy = f"the accuracy of {listed(structure.labels[test] for test in tests)}"
    measured = structure.joint.names(tests)
    if run.simulation.acceptability[run.wtp[0]].evpi == 0:
        return "One strategy is best in every draw, so no result could change the choice."
    if run.evaluation.scope.draws_of(measured) == 1 and not structure.own_versions(
        measured, run.strategies
    ):
        return f"The model takes {accuracy} as known, so a study has nothing to add."
    if limit == 0:
        return f"Even exact knowledge of {accuracy} would not change the choice."
    return (
        f"Exact knowledge of {accuracy} would be worth {money(limit, run.currency)} a person, but "
        "this study would seldom or never tell enough to change the choice."
    )
