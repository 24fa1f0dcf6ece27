"""The cost-effectiveness results, their Monte Carlo error, and what ignoring correlation does."""

from dataclasses import replace
from functools import partial

import pandas as pd

from dxecon.display import money
from dxecon.errors import InputError
from dxecon.psa.run import PSA, Run
from dxecon.report.document import Document
from dxecon.report.figures.runs.cost_effectiveness import ceac_panels
from dxecon.report.figures.style import WIDTH
from dxecon.report.sections.phrases import leading_table, only_leading


def results(document: Document, psa: PSA) -> None:
    if psa.effect.is_none:
        _cost_comparison(document, psa)
        return
    document.section("Cost-effectiveness")
    is_abridged = bool(psa.simulation.context.leading)
    document.csv("pairwise", (pairwise := psa.pairwise()).table)
    document.csv("net_benefit", (benefit := psa.net_benefit()).table)
    document.csv("ceac", (ceac := psa.ceac()).table)
    document.csv("evpi", (evpi := psa.evpi()).table)
    document.figure(
        "plane",
        "The cost-effectiveness plane. Large marks are means"
        + ("; small dots are up to 1,000 draws." if psa.simulation.is_uncertain else "."),
        psa.incremental(),
    )
    leading_table(
        document,
        psa,
        f"Expected net monetary benefit (NMB, {psa.currency}) and net health benefit "
        f"(NHB, {psa.effect.plural}) per person, at each willingness to pay (WTP)."
        + (" Ranks and probabilities are over all the strategies." if is_abridged else ""),
        benefit.table.filter(regex="(?<!_error)$"),
    )
    gaps = pairwise.table.drop_duplicates("strategy")
    leading_table(
        document,
        psa,
        f"{pairwise.title}. Each ratio is a ratio of means.",
        gaps[["strategy", "incremental_cost", f"incremental_{psa.effect.column}", "reading"]],
    )
    gains = pairwise.table.filter(regex="^(wtp|strategy|incremental_n[mh]b(_lower|_upper)?)$")
    leading_table(document, psa, f"Net benefit against {psa.comparator}.", gains)
    _deterministic(document, psa)
    document.heading("How sure is the choice?")
    document.figure(
        "ceac",
        "Cost-effectiveness acceptability curves and frontier. The grey band follows the strategy "
        "of highest expected net benefit, which need not be the one that is most often best. "
        "Dotted lines mark the headline values."
        + (
            f" Each probability is against all {len(psa.strategies):,} strategies."
            if is_abridged
            else ""
        ),
        ceac,
    )
    if psa.simulation.is_uncertain:
        document.figure("evpi", "The expected value of perfect information (EVPI).", evpi)


def _cost_comparison(document: Document, psa: PSA) -> None:
    document.section("Savings")
    for name in ("pairwise", "net_benefit", "evpi"):
        document.csv(name, getattr(psa, name)().table)
    savings = psa.pairwise().table.filter(regex="^(strategy|incremental_nmb(_lower|_upper)?)$")
    leading_table(
        document,
        psa,
        f"What each strategy saves against {psa.comparator}, per person ({psa.currency}). A "
        "negative saving is an extra cost.",
        savings.rename(columns=lambda name: name.replace("incremental_nmb", "saving")),
    )
    chances = psa.net_benefit().table[["strategy", "rank", "probability_best"]]
    leading_table(
        document,
        psa,
        "Ranks by expected cost, and the share of draws in which each is the cheapest of all.",
        chances.rename(columns={"probability_best": "probability_cheapest"}),
    )
    _deterministic(document, psa)


def _deterministic(document: Document, psa: PSA) -> None:
    if isinstance(psa, Run):
        deterministic = psa.deterministic()
        rule = deterministic.notes[:1] if deterministic.shown_strategies else ()
        document.table(" ".join([f"{deterministic.title}.", *rule]), deterministic.printed_table())
        document.csv("deterministic", deterministic.table)


def correlation_ignored(document: Document, run: Run) -> None:
    try:
        naive = run.without_correlation()
    except InputError as error:
        if run.simulation.is_uncertain and run.model.structure.tests:
            document.section("What if the correlation were ignored?")
            document.text(f"This comparison is not made. {error}")
        return
    document.section("What if the correlation were ignored?")
    wtp = run.wtp[0]
    kept, ignored = (
        money(each.simulation.acceptability[wtp].evpi, run.currency) for each in (run, naive)
    )
    document.method(
        "For teaching, the run is repeated with each test's specificity shuffled among the "
        "draws, as when the two accuracies are given separate distributions. Each keeps its "
        "own mean and spread; what changes is how uncertain the decision looks.",
        f"{run.effect.opening(wtp, run.currency)} the EVPI is {kept} with the correlation and "
        f"{ignored} without it.",
    )
    frames = []
    for label, each in (("kept", run), ("ignored", naive)):
        gains = each.pairwise().table.filter(regex="^(wtp|strategy|incremental_nmb.*)$")
        chances = each.net_benefit().table.filter(regex="^(wtp|strategy|probability_best.*)$")
        both = chances.merge(gains, how="left").assign(correlation=label)
        frames.append(
            both.assign(evpi=[each.simulation.acceptability[value].evpi for value in both["wtp"]])
        )
    table = pd.concat(frames).sort_index(kind="stable")
    table = table[["wtp", "strategy", "correlation", *table.columns[2:].drop("correlation")]]
    document.csv("correlation_ignored", table)
    shown = table[(table["wtp"] == wtp) & table["strategy"].isin(run.simulation.context.featured)]
    document.table(
        f"With and without the correlation, {run.effect.at(wtp, run.currency)}, "
        f"against {run.comparator}." + only_leading(run),
        shown.drop(columns=["wtp", "evpi"]),
    )
    if run.effect.is_none:
        return
    curves = {
        "Correlation kept": run.ceac(),
        "Correlation ignored": replace(naive.ceac(), context=run.simulation.context),
    }
    caption = (
        "Acceptability curves with the correlation of sensitivity and specificity, and without."
    )
    document.drawing("correlation_ignored", caption, partial(ceac_panels, curves), (WIDTH, 3.8))


def monte_carlo_error(document: Document, psa: PSA) -> None:
    if not psa.simulation.is_uncertain:
        return
    document.section("Are there enough draws?")
    evpi = psa.evpi().table.set_index("wtp").loc[psa.wtp[0]]
    document.method(
        "Monte Carlo (MC) errors are standard errors by batch means, which allows for "
        "autocorrelation. Four times the draws halves them.",
        f"The EVPI of {money(evpi['evpi'], psa.currency)} has an error of "
        f"{money(evpi['evpi_error'], psa.currency)}.",
    )
    errors = psa.incremental().table.filter(regex="^strategy$|_error$")
    for result in (psa.net_benefit(), psa.pairwise()):
        table = result.table[result.table["wtp"] == psa.wtp[0]]
        errors = errors.merge(table.filter(regex="^strategy$|_error$"), how="left", on="strategy")
    price = psa.effect.at(psa.wtp[0], psa.currency)
    caption = f"Monte Carlo errors of the means, with net benefit {price}."
    leading_table(document, psa, caption, errors)
    caption = (
        f"Convergence of net benefit against {psa.comparator} {price}. Bands are 1.96 "
        "Monte Carlo errors for that many draws."
    )
    document.figure("convergence", caption, psa.convergence())
