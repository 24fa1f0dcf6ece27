"""Whose costs count, and at what prices."""

import pandas as pd

from dxecon.decision.costing.perspectives import base_perspective
from dxecon.display import money, percent
from dxecon.errors import listed
from dxecon.formulas.formula import DISCOUNT_RATE
from dxecon.graph.price_years import BASE, Adjusted, index_name
from dxecon.psa.results.leading import leading
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.sections.phrases import only


def summary(run: Run, *, in_full: bool) -> list[str]:
    """For the first page: the perspective and, `in_full`, the answer from the others."""
    settings = run.model.structure.settings
    if not (base := base_perspective(settings)):
        return []
    sentences = [f"Costs are from the perspective “{base}”."]
    if in_full and len(settings.perspectives) > 1 and len(run.strategies) > 1:
        benefit = run.perspectives().details["net_benefit"]
        rows = benefit[(benefit["rank"] == 1) & (benefit["wtp"] == run.wtp[0])]
        best = rows.groupby("perspective", sort=False)["strategy"].agg(listed)
        changed = [f"{own} from “{title}”" for title, own in best.items() if own != best[base]]
        price = f"{run.effect.opening(run.wtp[0], run.currency)}, the best strategy"
        sentences.append(
            f"{price} becomes {listed(changed)}."
            if changed
            else f"{price} is the same from every perspective."
        )
    return sentences


def perspectives(document: Document, run: Run) -> None:
    settings = run.model.structure.settings
    if not settings.perspectives:
        return
    result = run.perspectives()
    benefit, counted = result.details["net_benefit"], result.details["categories"]
    document.section("Does the answer depend on whose costs count?")
    document.method(
        "Each perspective counts some categories of cost, on the same draws. A cost that has no "
        "category counts in all. Unless a scenario chooses another, every other result is from "
        f"the perspective “{base_perspective(settings)}”."
    )
    wide = counted.pivot_table("counted", "category", "perspective", "any", sort=False)
    wide = wide.add_suffix(" ").rename_axis(columns=None).reset_index()
    document.table("The categories that each perspective counts.", wide, data=counted)
    _side_by_side(document, run, result)
    best = benefit[benefit["rank"] == 1].rename(columns={"strategy": "best_strategy"})
    document.table(
        "The best strategy from each.",
        best[["perspective", "wtp", "best_strategy", "probability_best"]],
    )
    if len(run.strategies) > 1:
        caption = "Net benefit from each perspective, with 95% intervals."
        document.figure("perspectives", caption, result)
    document.csv("perspectives", result.table)
    document.csv("perspectives_net_benefit", benefit)


def _side_by_side(document: Document, run: Run, result: Result) -> None:
    each = dict(list(result.table.groupby("perspective", sort=False)))
    shown = {name for own in each.values() for name in leading(own, run.comparator, run.wtp)}
    first = each[base_perspective(run.model.structure.settings)]
    table = first.loc[first["strategy"].isin(shown), ["strategy", run.effect.column]]
    table = table.set_index("strategy")
    for title, own in each.items():
        own = own.set_index("strategy").loc[table.index]
        icer = own["icer"].map(lambda x: "" if pd.isna(x) else money(x, run.currency))
        table[f"Cost: {title}"] = own["cost"]
        if not run.effect.is_none:
            table[f"ICER: {title}"] = icer.where(own["status"] == "frontier", own["status"])
    ratios = " Each ICER is against the previous strategy on that perspective's frontier."
    document.table(
        f"The perspectives side by side, per person.{'' if run.effect.is_none else ratios}"
        + only(len(table), len(first), "strategies", "leading"),
        table.reset_index(),
        data=result.table,
    )


def prices(document: Document, run: Run) -> None:
    """How costs were brought to one price year, and the rate behind any annuity."""
    structure, scope = run.model.structure, run.evaluation.scope
    if DISCOUNT_RATE in structure.used:
        document.text(
            "Each annuity that names no rate is at the discount rate for costs, "
            f"{percent(structure.settings.discount.costs)} a year, and is paid at each year's end."
        )
    rows = [
        (name, own.year, scope[index_name(own.year)][0], scope[BASE][0])
        for name, value in structure.graph.values.items()
        if isinstance(own := value.definition, Adjusted)
    ]
    if rows:
        year = structure.settings.price_year
        table = pd.DataFrame(rows, columns=["input", "price_year", "index_then", "index_now"])
        table["factor"] = table["index_now"] / table["index_then"]
        document.table(
            f"Costs that were brought to the prices of {year}. Any other is taken to be at those "
            "prices already.",
            table,
        )
        document.csv("price_years", table)
