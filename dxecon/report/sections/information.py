"""Is more research worth its cost?"""

from dxecon.display import money, number
from dxecon.psa.analysis import PSA
from dxecon.psa.run import Run
from dxecon.report.document import Document, Method
from dxecon.report.figures.style import MOST_BARS
from dxecon.report.sections.phrases import only


def information(document: Document, psa: PSA) -> None:
    evppi = psa.evppi()
    document.csv("evppi", evppi.table)
    if not psa._is_uncertain or len(psa.strategies) < 2 or evppi.table.empty:
        return
    document.section("What is worth finding out?")
    wtp, people = psa.wtp[0], psa._population
    evpi = psa._contests[wtp].evpi
    document.text(
        f"At {money(wtp, psa.currency)} per QALY the EVPI is {money(evpi, psa.currency)} a person.",
        f"For the {number(people)} people whom the decision affects, after discounting, that is "
        f"{money(people * evpi, psa.currency)}: no research can be worth more." * bool(people),
        Method(
            "The EVPPI is the part that would be gained by knowing some inputs exactly. It is "
            "found by regression, and the parts need not add up."
        ),
        *evppi.notes,
    )
    cut = only(MOST_BARS, evppi.table["parameters"].nunique(), "values", "highest")
    document.figure("evppi", f"{evppi.title}.{cut}", evppi)
    document.table(f"{evppi.title}.", evppi.table, folded=len(evppi.table) > 16)
    if isinstance(psa, Run) and psa._structure.research.studies:
        _studies(document, psa)


def _studies(document: Document, run: Run) -> None:
    result = run.evsi()
    document.heading("Is a new study worth its cost?")
    document.bullets(result.notes)
    table = result.table[result.table["wtp"] == run.wtp[0]]
    if "net_gain" in table:
        best = table.loc[table.groupby("study", sort=False)["net_gain"].idxmax()]
        document.bullets(
            f"{row.study}: of the sizes tried, {row.size:,} people gain the most, "
            f"{money(row.net_gain, run.currency)} after the study's cost (standard error "
            f"{number(row.net_gain_error, 2)})."
            if row.net_gain > 0
            else f"{row.study}: no size that was tried is worth its cost."
            for row in best.itertuples()
        )
    document.figure("evsi", f"{result.title}.", result)
    document.table(f"{result.title}.", result.table, folded=True)
    document.csv("evsi", result.table)
