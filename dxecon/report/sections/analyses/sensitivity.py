"""What does the answer hang on? Single inputs, prices, scenarios and subgroups."""

import pandas as pd

from dxecon.display import sentence_case
from dxecon.errors import InputError, listed
from dxecon.psa.results.leading import leading
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.psa.sensitivity.sweeps import is_abridged, listed_sweeps
from dxecon.psa.sensitivity.switching_values import is_slow_to_search, nearest_first
from dxecon.report.document import Document
from dxecon.report.figures.runs.sensitivity import MOST_VARIANTS
from dxecon.report.figures.style import MOST_BARS
from dxecon.report.sections.base_case.model import changes
from dxecon.report.sections.phrases import changes_of_best, only

MOST_REGIONS = 2


def inputs(document: Document, run: Run) -> None:
    if len(run.strategies) < 2:
        return
    tornado, prices = run.tornado(), run.highest_prices()
    if not (len(tornado.table) or len(prices.table) or run.model.structure.sweeps):
        return
    document.section("What does the answer hang on?")
    if len(tornado.table):
        _tornado(document, tornado)
        _switching_values(document, run)
    if len(prices.table):
        _prices(document, run, prices)
    for title, result in listed_sweeps(run.evaluation).items():
        document.heading(title)
        document.text(*result.notes)
        document.figure(f"sweep_{title}", f"{result.title}.", result)
        changed = changes_of_best(result.details["changes"])
        if changed.empty and "second_input" not in result.table:
            document.text("No value that was tried changes the best strategy.")
        is_cut = is_abridged(run.evaluation, run.model.structure.sweeps[title])
        among = ", among those that were compared" if is_cut else ""
        document.table(f"Where the best strategy changes{among}.", changed)
        document.csv(f"sweep_{title}", result.table)


def _tornado(document: Document, tornado: Result) -> None:
    table = tornado.table
    document.method(
        "Each input spans its 95% interval in turn, with the others at their means. Inputs "
        "that are uncertain together, such as a synthesis, never move apart: they have one "
        "bar, which holds 95% of their draws. A fixed input moves 20% either way, which "
        "shows its influence and says nothing of its uncertainty.",
        *tornado.notes,
    )
    cut = only(MOST_BARS, len(table), "bars", "widest")
    document.figure("tornado", f"{tornado.title}.{cut}", tornado)
    document.csv("tornado", table)


def _switching_values(document: Document, run: Run) -> None:
    result = run.switching_values()
    document.csv("switching_values", result.table)
    switching = nearest_first(result.table)
    others = result.table["input"].drop(switching.index).map(document.labels)
    document.heading("At what value would the choice change?")
    if result.table.empty and run.model.structure.programmes:
        document.text(" ".join(result.notes))
        return
    document.method(
        "Each input is fixed at one value after another, with the others as drawn. Lower and "
        "upper bound its 95% interval or, for a fixed input, 20% either way. The inputs "
        "that are nearest to changing the choice, against that range, come first.",
        *result.notes,
    )
    columns = ["input", "value", "lower", "upper"]
    columns += ["switch_below", "best_below", "switch_above", "best_above"]
    if switching["best_at_value"].nunique() > 1:
        columns.append("best_at_value")
    document.table(
        f"{result.title}, {run.effect.at(run.wtp[0], run.currency)}. A blank means that the "
        "best does not change on that side, within the values tried."
        + "".join(run.evaluation.among_contenders(" It compares only {}.")),
        switching[columns],
    )
    if len(others):
        document.text(f"No value that was tried changes the choice for {listed(others, most=12)}.")


def _prices(document: Document, run: Run, prices: Result) -> None:
    document.heading("What may a test cost, and how good must it be?")
    document.method(
        "Up to its highest price, a strategy with the test has a higher expected net benefit "
        "than any without it.",
        *prices.notes,
    )
    document.table(f"{prices.title}.", prices.table)
    document.csv("highest_prices", prices.table)
    if is_slow_to_search(run.evaluation) or run.evaluation.contenders is not run.evaluation:
        document.text("The accuracy that each test needs was not looked for, as that is slow.")
        return
    regions: list[Result] = []
    for test in prices.table["test"].unique():
        if len(regions) < MOST_REGIONS and not run.model.structure.tests[test].repeats:
            try:
                regions.append(region := run.required_accuracy(test))
            except InputError:  # it is not binary, or its dependence does not suit every accuracy
                continue
            caption = " ".join([f"{region.title}.", *region.notes])
            document.figure(f"required_accuracy_{test}", caption, region)
    if regions:
        document.csv("required_accuracy", pd.concat([r.table for r in regions], ignore_index=True))


def scenarios(document: Document, run: Run) -> None:
    _variants(document, run, "scenarios", "What if the assumptions differ?")


def subgroups(document: Document, run: Run) -> None:
    _variants(document, run, "subgroups", "Does the answer differ by subgroup?")


def _variants(document: Document, run: Run, kind: str, question: str) -> None:
    if not run.model.variants[kind]:
        return
    result = run.scenarios() if kind == "scenarios" else run.subgroups()
    benefit = result.details["net_benefit"]
    document.section(question)
    document.method(
        "Each is a whole probabilistic run, on the same random numbers as the base case."
    )
    document.bullets(
        changes(run, name, written) for name, written in run.model.spec.written()[kind].items()
    )
    document.text(*result.notes)
    best = benefit[benefit["rank"] == 1].rename(columns={"strategy": "best_strategy"})
    document.table(
        "The best strategy in each.", best[[kind[:-1], "wtp", "best_strategy", "probability_best"]]
    )
    cut = only(MOST_VARIANTS, benefit[kind[:-1]].nunique(), "rows")
    document.figure(kind, f"Net benefit in each {kind[:-1]}, with 95% intervals.{cut}", result)
    for name, own in result.printed_table().groupby(kind[:-1], sort=False):
        terms = benefit[benefit[kind[:-1]] == name]
        names = leading(own, terms["against"].iloc[0], terms["wtp"].unique())
        caption = f"Fully incremental results: {name}."
        caption += only(len(names), len(own), "strategies", "leading")
        caption += " They are chosen on its own results." if len(names) < len(own) else ""
        document.table(caption, own[own["strategy"].isin(names)].iloc[:, 1:], folded=True)
    document.csv(kind, result.table)
    document.csv(f"{kind}_net_benefit", benefit)


def best_strategies(run: Run) -> set[str]:
    """The best at the leading willingness to pay, with any that tie."""
    benefit = run.net_benefit().table
    return set(benefit["strategy"][(benefit["wtp"] == run.wtp[0]) & (benefit["rank"] == 1)])


def changed_answers(run: Run) -> list[str]:
    """For the first page: the scenarios and subgroups in which another strategy is best."""
    base, sentences = best_strategies(run), []
    for kind, analysis in (("scenario", run.scenarios), ("subgroup", run.subgroups)):
        if run.model.variants[f"{kind}s"]:
            rows = analysis().details["net_benefit"].query("rank == 1").drop_duplicates(kind)
            price = run.effect.at(run.wtp[0], run.currency)
            if (rows["wtp"] != run.wtp[0]).any():
                price = "at each one's own leading willingness to pay"
            rows = rows[~rows["strategy"].isin(base)]
            found = [f"{row['strategy']} in “{row[kind]}”" for _, row in rows.iterrows()]
            sentences.append(
                f"By {kind}, the best strategy {price} becomes {listed(found, most=5)}."
                if found
                else f"{sentence_case(price)}, the best strategy is the same in every {kind}."
            )
    return sentences
