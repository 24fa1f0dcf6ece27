"""At which cut-offs should a cohort's markers work?"""

import numpy as np

from dxecon.display import money
from dxecon.psa.cutoffs.best_cutoffs import SHOWN
from dxecon.psa.cutoffs.designs import counted_tests
from dxecon.psa.run import Run
from dxecon.report.document import Document


def _has_cohort(run: Run) -> bool:
    return any(test.is_counted for test in run.model.structure.tests.values())


def best_in_cohort(run: Run) -> list[str]:
    """For the first page: the strategy that is best once its cut-offs are chosen and corrected."""
    if not _has_cohort(run) or (table := run.best_cutoffs().table).empty:
        return []
    wtp, structure = run.wtp[0], run.model.structure
    best = table.loc[table["corrected_nmb"][table["wtp"] == wtp].idxmax()]
    others = run.net_benefit().table
    plain = [name for name in run.strategies if not counted_tests(structure, name)]
    others = others[(others["wtp"] == wtp) & others["strategy"].isin(plain)]
    kind = "adaptive cut-offs" if best["adaptive"] else "cut-offs"
    text = (
        f"{run.effect.opening(wtp, run.currency)}, the best use of the cohort's markers is "
        f"{best['strategy']}, with these {kind}: {best['cutoffs']}. Choosing them on the same "
        f"people flatters it by {money(best['optimism'], run.currency)} per person."
    )
    if others.empty:
        return [text]
    rival = others.loc[others["nmb"].idxmax()]
    lead = best["corrected_nmb"] - rival["nmb"]
    return [
        f"{text} Corrected for that, it is worth {money(abs(lead), run.currency)} "
        f"{'more' if lead > 0 else 'less'} than {rival['strategy']}."
    ]


def cutoffs(document: Document, run: Run) -> None:
    if not _has_cohort(run):
        return
    result = run.best_cutoffs()
    table, chosen = result.table, result.details["cutoffs"]
    if table.empty and not result.notes:
        return
    document.section("Which cut-offs are best in the cohort?")
    document.method(
        "All the cut-offs of a strategy are chosen together, for the highest expected net benefit. "
        "In an adaptive strategy, a test has its own cut-off after each earlier result. Cut-offs "
        "that are chosen on the same people flatter themselves. So they are chosen again in each "
        "of many resamples, and optimism is how much better those do in their resample than in the "
        "cohort. Quote the corrected net benefit, though the bootstrap removes only part of the "
        "bias. The other results of this report are at the "
        "cut-offs as modelled, and are not corrected: if those were chosen from this cohort, they "
        "are flattered too.",
        *result.notes,
    )
    if table.empty:
        return
    document.text(*best_in_cohort(run))
    document.csv("best_cutoffs", table)
    document.csv("chosen_cutoffs", chosen)
    document.table("Each strategy at its best cut-offs.", table[list(SHOWN)])
    caption = "What the best cut-offs gain, before and after the correction for choosing them."
    document.figure("best_cutoffs", caption, result)
    remark = np.where(chosen["at_limit"], "at the edge of the data", "")
    document.table(
        "Each cut-off, with the range that holds 95% of the resamples' choices.",
        chosen.drop(columns="at_limit").assign(remark=remark),
        folded=len(chosen) > 12,
        data=chosen,
    )
