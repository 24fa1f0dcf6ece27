"""What will it cost each year, and can the service do it?"""

from typing import Any

import pandas as pd

from dxecon.display import money, number, percent
from dxecon.errors import listed, plural
from dxecon.psa.operating_points.axis import NAMES
from dxecon.psa.planning.capacity import MIX, SINGLE, UNLIMITED
from dxecon.psa.planning.variants import KINDS
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.figures.style import MOST_BARS
from dxecon.report.sections.phrases import only

MOST_FIGURES = 4


def summary(run: Run) -> list[str]:
    """For the first page."""
    plans = run.model.structure.plans
    sentences = [
        *(_fitting(run, run.capacity())[:2] if plans.capacity else ()),
        *([_impact(run, run.budget())] if plans.budget else ()),
    ]
    return list(filter(None, sentences))


def _impact(run: Run, result: Result) -> str:
    (total,) = result.details["total"].itertuples()
    over = f"Over {plural(total.years, 'year')}, the budget's proposed mix"
    if total.lower == total.upper == total.impact == 0:
        return f"{over} costs the same as the current one."

    def rounded(amount: float) -> str:
        return money(float(f"{amount:.3g}"), run.currency)

    sign = -1 if total.impact < 0 else 1
    ends = " to ".join(map(rounded, sorted([sign * total.lower, sign * total.upper])))
    return (
        f"{over} costs {rounded(abs(total.impact))} {'less' if sign < 0 else 'more'} than the "
        f"current one{f' (95% interval {ends})' if total.lower < total.upper else ''}."
    )


def _by_year(table: pd.DataFrame, row: str) -> pd.DataFrame:
    """The impact, with a column for each year."""
    wide = table.pivot_table("impact", row, "year", sort=False).round()
    return (
        wide.astype("Int64")
        .rename(columns="Year {}".format)
        .rename_axis(columns=None)
        .reset_index()
    )


def budget(document: Document, run: Run) -> None:
    if not run.model.structure.plans.budget:
        return
    document.section("What would it cost each year?")
    document.method(
        "People enter at the start of each year, are shared among strategies as each mix says, and "
        "bring their later costs into later years. The costs are those of the cost-effectiveness "
        "results, undiscounted (Sullivan et al. 2014). The impact is the proposed mix less the "
        "current one."
    )
    result = run.budget()
    details = result.details
    document.text(_impact(run, result), *result.notes)
    document.table(f"{result.title}.", result.table)
    document.csv("budget", result.table)
    document.figure("budget", "The budget impact in each year, by category of cost.", result)
    document.table(
        "Those who enter each strategy in each year, and what one entrant costs in their own "
        "first year, second year and so on.",
        details["entrants"],
        folded=True,
    )
    for name, row, caption in (
        ("categories", "category", f"The impact by category of cost ({run.currency})."),
        ("stages", "stage", f"The impact by the stage at which costs fall ({run.currency})."),
        ("counts", "counted", "The change in the number of each test and action."),
    ):
        table = details[name]
        if table[row].nunique() > (name != "counts"):
            shown = (
                table.assign(counted=table[row].map(document.labels)) if row == "counted" else table
            )
            is_wide = len(result.table) <= 8
            document.table(caption, _by_year(shown, row) if is_wide else shown, data=table)
    for name in ("total", "entrants", "categories", "stages", "counts"):
        document.csv(f"budget_{name}", details[name])
    if len((tornado := run.budget_tornado()).table):
        document.heading("What does the budget hang on?")
        document.method(
            "Each input spans its 95% interval in turn or, if it is fixed, moves 20% either way, "
            "with the others at their means. A fixed forecast of people or of a share moves in all "
            "its years together.",
            *tornado.notes,
        )
        cut = only(MOST_BARS, len(tornado.table), "bars", "widest")
        document.figure("budget_tornado", f"{tornado.title}.{cut}", tornado)
        document.csv("budget_tornado", tornado.table)
    for kind in (kind for kind in KINDS if run.model.variants[f"{kind}s"]):
        each = run.budget(by=kind)
        total = each.details["total"]
        caption = f"{each.title}, over all its years."
        document.table(caption, total.drop(columns=["impact_error", "probability_saving"]))
        document.csv(f"budget_{kind}s", each.table)
        document.csv(f"budget_{kind}s_total", total)


def _fitting(run: Run, result: Result) -> list[str]:
    """At the leading willingness to pay: the best single strategy, any better point, the mix."""
    wtp = run.wtp[0]
    choices, points, mix = (
        table[table["wtp"] == wtp]
        for table in (result.details["choices"], result.details["points"], result.table)
    )
    rows = {row.choice: row for row in choices.itertuples()}
    best, single = rows[UNLIMITED], rows.get(SINGLE)

    def over(row: Any) -> str:
        chance = row.probability_over
        return f" (it runs over in {percent(chance, 2)} of draws)" if chance else ""

    if single and not single.loss:
        sentences = [f"{single.strategy}, the best strategy, fits the capacity{over(single)}."]
    else:
        sentences = [
            f"{best.strategy}, the best strategy, does not fit the capacity. "
            + (
                f"The best single strategy that does is {single.strategy}, which gives up "
                f"{money(single.loss, run.currency)} of net benefit per person{over(single)}."
                if single
                else "Nor does any other strategy alone."
            )
        ]
    sentences[0] = f"{run.effect.opening(wtp, run.currency)}, {sentences[0]}"
    top = max(points.itertuples(), key=lambda row: row.nmb, default=None)
    gain = top.nmb - single.nmb if top and single else None
    sentences.append(
        f"The best {NAMES[top.kind]} of {run.evaluation.labels[top.test]} that fits is "
        f"{number(top.point, 3)}, in “{top.strategy}”"
        + (
            f", which gains {money(gain, run.currency)} per person over {single.strategy}"
            if gain and single
            else ""
        )
        + f"{over(top)}."
        if top and (gain is None or gain > 1e-9 * abs(top.nmb))
        else ""
    )
    if len(mix) > 1:
        parts = listed(f"{percent(row.share)} to {row.strategy}" for row in mix.itertuples())
        sentences.append(f"If people can be split, the best mix sends {parts}{over(rows[MIX])}.")
    return sentences


def capacity(document: Document, run: Run) -> None:
    if not run.model.structure.plans.capacity:
        return
    document.section("What can the service take?")
    document.method(
        "A strategy fits if its expected use in a year is within every limit. Use is counted in "
        "the steady state, with the same number of people entering each year. The best mix is the "
        "one of highest expected net benefit that fits, found by linear programming. What just "
        "fits on average runs over about half the time, so the chance of that is given too."
    )
    result = run.capacity()
    details = result.details
    document.text(*_fitting(run, result), *result.notes)
    document.table(
        "Net benefit per person under the limits. The loss is against the best strategy with no "
        "limit, and the probability is that of running over any limit.",
        details["choices"].drop(columns="nmb"),
    )
    document.table(f"{result.title}.", result.table)
    document.csv("capacity", result.table)
    use = details["use"]
    if leading := run.simulation.context.leading:
        use = use[
            use["strategy"].isin(
                [*leading, *result.table["strategy"], *details["choices"]["strategy"]]
            )
        ]
    whose = "each leading or chosen strategy" if leading else "each strategy"
    document.table(f"Slots a year that {whose} would take, if everyone had it.", use, data=use)
    document.heading("What is one more slot worth?")
    document.table(
        f"Each resource under the best mix. The worth is the net benefit ({run.currency}) of one "
        "more slot, beyond its cost in the model, and holds for each further slot up to the "
        "capacity shown.",
        details["slots"],
    )
    resources = list(details["slots"]["resource"].unique())
    for resource in resources[:MOST_FIGURES]:
        caption = f"Net benefit against the capacity for {document.labels[resource]}."
        caption += " The mix also keeps to the other limits." if resources[1:] else ""
        document.figure(f"capacity_{resource}", caption, result, resource=resource)
    if len(points := details["points"]):
        document.heading("At what operating point does a test fit?")
        document.table(
            "The point of highest expected net benefit at which each strategy fits, within the "
            "range of the evidence, with any limit that it fills.",
            points.drop(columns="nmb"),
        )
    for name, table in details.items():
        if len(table) and name != "net_benefit":
            document.csv(f"capacity_{name}", table)
    for kind in (kind for kind in KINDS if run.model.variants[f"{kind}s"]):
        each = run.capacity(by=kind)
        document.heading(f"Does the best mix differ by {kind}?")
        document.text(*each.notes)
        document.table(f"{each.title}.", each.table)
        document.csv(f"capacity_{kind}s", each.table)
