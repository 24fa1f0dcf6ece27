"""Is there a better schedule?"""

from typing import Any

from dxecon.display import money, number
from dxecon.errors import plural
from dxecon.psa.results.result import Result
from dxecon.report.document import Document
from dxecon.report.figures.style import context_of

TITLE = "Is there a better schedule?"
SURPLUS = "Past the best number, the spare rounds go to the ages at which they lose least."


def verdicts(result: Result) -> list[str]:
    currency = context_of(result).currency
    return [
        f"{result.effect.opening(row.wtp, currency)}, the best schedule found has {_rounds(row)}. "
        f"{_against_listed(row, currency)} {_how_sure(row, currency)}"
        for row in result.table.itertuples()
    ]


def _rounds(row: Any) -> str:
    ages = f"{plural(row.rounds, 'round')}, at {row.ages}" if row.rounds else "no rounds"
    return ages + (f", with {row.points}" if row.points else "")


def _against_listed(row: Any, currency: str) -> str:
    rival = f"{row.best_listed}, the best listed strategy"
    if row.gain == 0:
        return f"It is worth the same as {rival}."
    error = f" (Monte Carlo error {number(row.gain_error, 2)})" if row.gain_error > 0 else ""
    verb = "beats" if row.gain > 0 else "falls short of"
    doubt = " That is within Monte Carlo error." if abs(row.gain) < 2 * row.gain_error else ""
    return f"It {verb} {rival}, by {money(abs(row.gain), currency)} a person{error}.{doubt}"


def _how_sure(row: Any, currency: str) -> str:
    if row.exact:
        return "The search is exact: no schedule among those searched is better."
    where = " with each input at its mean," if row.searched_at_means else ""
    margin = f" by more than {money(row.gap, currency)} a person" if row.gap else ""
    over_draws = " over the draws" if row.searched_at_means else ""
    return f"The search is not exact{over_draws}, but{where} none searched is better{margin}."


def findings(document: Document, result: Result, *, style: str = "") -> None:
    by_rounds, currency = result.details["by_rounds"], context_of(result).currency
    document.csv("search", result.table)
    document.csv("search_by_rounds", by_rounds)
    for verdict in verdicts(result):
        document.text(verdict, style=style)
    document.method(
        "The search ranges over every set of ages, regular or not. It takes the model at its "
        "word: check that a schedule could be delivered, and that the evidence on uptake and "
        "accuracy holds at those ages and intervals."
    )
    document.bullets(result.notes)
    document.table(
        f"{result.title}. Each pastes under strategies in the model file.",
        result.table[["wtp", "nmb", "nmb_error", "cost", result.effect.column, "pathway"]],
    )
    caption = "Net benefit of the best schedule found for each number of rounds."
    document.figure("search_rounds", caption, result, "rounds")
    for wtp, own in by_rounds.groupby("wtp", sort=False):
        price = result.effect.at(wtp, currency)
        caption = f"The best ages found for each number of rounds, {price}. {SURPLUS}"
        document.figure("search_ages", caption, result, "ages", wtp=wtp)
        columns = ["rounds", "ages", "points", "cost", result.effect.column, "gain", "exact", "gap"]
        document.table(
            f"The best schedule found for each number of rounds, {price}. Gain is net benefit "
            f"over {own['best_listed'].iloc[0]}, and gap the most by which another could be better"
            f"{' at the means' if own['searched_at_means'].any() else ''}.",
            own[columns],
            folded=len(own) > 12,
        )
