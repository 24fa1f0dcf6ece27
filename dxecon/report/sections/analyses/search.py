"""Is there a better pathway, and where should two tests on one path work?"""

import math
from dataclasses import replace

import pandas as pd

from dxecon.display import money, number
from dxecon.errors import InputError, plural
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.kept_analyses import kept_as
from dxecon.psa.operating_points.paired_points import paired_points
from dxecon.psa.results.cost_effectiveness import expected_net_benefit
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.psa.search.best_pathway import best_pathways, search_size
from dxecon.psa.simulation import computed_once
from dxecon.report.document import Document
from dxecon.report.figures.style import context_of

TITLE = "Is there a better pathway?"
MOST_POSITIONS_UNASKED = 3**8
MOST_TREES = 2
MOST_SURFACES = 3
LONGEST_SHOWN = 400  # letters of a pathway in the frontier's table


def search(document: Document, run: Run) -> None:
    if not run.model.structure.tests:
        return
    document.section(TITLE)
    if isinstance(result := _searched(run.evaluation), str):
        document.text(result)
    else:
        findings(document, result)


def better_pathway(run: Run) -> str | None:
    """A sentence for the first page, if the report's search beats every listed strategy.

    It is of the first headline willingness to pay at which a pathway is better. There is none if
    the gain may come from leaving out what a listed strategy is charged.
    """
    if not run.model.structure.tests or isinstance(result := _searched(run.evaluation), str):
        return None
    # A gain that the choice of cut-offs in a cohort may explain is none.
    flattery = result.table.get("optimism", 0)
    better = result.table[(result.table["gain"] > flattery) & (result.table["leaves_out"] == "")]
    if better.empty:
        return None
    row, currency = better.iloc[0], context_of(result).currency
    doubt = " That is within Monte Carlo error." if row["gain"] < 2 * row["gain_error"] else ""
    return (
        f"The search found a better pathway: {row['description']}. "
        f"{run.effect.opening(row['wtp'], currency)} it is worth {money(row['gain'], currency)} "
        f"more per person than {row['best_listed']}, the best listed strategy.{doubt}"
        f"{_flattery(row.get('optimism', 0), currency)}"
    )


def _flattery(optimism: float, currency: str) -> str:
    if math.isnan(optimism):
        return " Its cut-offs were chosen in the cohort, and how far that flatters it is not known."
    if optimism <= 0:
        return ""
    return (
        " That is before correction: choosing its cut-offs in the cohort flatters it by about "
        f"{money(optimism, currency)} a person, and choosing its shape there by more that is not "
        "measured."
    )


@computed_once
def _searched(run: Evaluation) -> Result | str:
    """The search on a run's draws, or why none was made."""
    if run.structure.programmes:
        return "No search was made. dxecon search finds the best ages for a programme's rounds."
    if search_size(run.structure) > MOST_POSITIONS_UNASKED:
        return "These tests are too many to search unasked. Run dxecon search on the model."
    return result.notes[0] if (result := _quick_search(run)).table.empty else result


@kept_as("search")
def _quick_search(run: Evaluation) -> Result:
    """With no rows, and a note of why, if there can be none."""
    try:
        return best_pathways(run.structure, run.scope, quick=True)
    except InputError as error:  # in a test or an outcome that no listed strategy uses
        return run.result("", TITLE, pd.DataFrame(), [f"The pathways were not searched. {error}"])


def verdicts(result: Result) -> list[str]:
    currency, sentences = context_of(result).currency, []
    for row in result.table.itertuples():
        gap, rival = money(abs(row.gain), currency), row.best_listed
        error = f" (Monte Carlo error {number(row.gain_error, 2)})" if row.gain_error > 0 else ""
        flattery = _flattery(optimism := getattr(row, "optimism", 0), currency)
        if row.gain == 0:
            finding = f"no pathway searched beats {rival}"
        elif row.leaves_out:
            finding = (
                f"the search shows no pathway to be better than {rival}: the one that it puts "
                f"first leaves out what {row.leaves_out!r} is charged"
            )
        elif row.gain > 0 and not row.gain > optimism:  # as when the optimism is not known
            finding = f"the search shows no pathway to be better than {rival}"
            flattery = f" The one that it puts first is ahead in this cohort.{flattery}"
        elif row.gain > 0:
            finding = f"a pathway beats {rival}, the best listed strategy, by {gap} a person{error}"
        else:
            finding = f"the best pathway searched falls short of {rival} by {gap} a person{error}"
        sentences.append(f"{result.effect.opening(row.wtp, currency)}, {finding}.{flattery}")
    return sentences


def findings(document: Document, result: Result, *, style: str = "") -> None:
    frontier = result.details["frontier"]
    document.csv("search", result.table)
    document.csv("search_frontier", frontier)
    if len(result.details["points"]):
        document.csv("search_points", result.details["points"])
    document.text(*verdicts(result), style=style)
    document.method(
        "The search tries ways of choosing the next test, or an action, from the results so "
        "far. It takes the model at its word: check that a pathway could be delivered, and "
        "that the evidence holds for people who reach each test by that route."
    )
    document.bullets(result.notes)
    document.table(
        f"{result.title}. Each pastes under strategies in the model file.",
        result.table.filter(
            [
                "wtp",
                "nmb",
                "nmb_error",
                "corrected_nmb",
                "cost",
                result.effect.column,
                "most_tests",
                "pathway",
            ]
        ),
    )
    if len(nodes := result.details["tree"]):
        names = tuple(nodes["strategy"].unique())
        context = replace(context_of(result), strategies=names, featured=names)
        trees = replace(result, table=nodes, details={}, kind="tree", context=context)
        for name in names[:MOST_TREES]:
            document.figure("search_tree", f"{name}, with people per 1,000.", trees, strategy=name)
    if result.effect.is_none:  # the frontier is then the one cheapest pathway
        return
    caption = "The listed strategies, and the efficient frontier of the pathways searched."
    document.figure("search_frontier", caption, result)
    long = frontier["pathway"].str.len() > LONGEST_SHOWN
    starts = frontier.rename(columns={"wtp_from": "icer"}).drop(columns="wtp_to")
    document.table(
        f"The frontier, of {plural(len(frontier), 'pathway')}. Each is the best found from its "
        "own ICER up to the next one's.",
        starts.assign(pathway=frontier["pathway"].mask(long, "in tables/search_frontier.csv")),
        folded=len(frontier) > 8,
        data=frontier,
    )


@kept_as("paired_points")
def _best_pairs(run: Evaluation) -> Result:
    """In the best few strategies that have a pair."""
    tests, paths = run.structure.tests, run.structure.paths
    best_first = expected_net_benefit(run).table.sort_values("rank", kind="stable")["strategy"]
    with_two = [
        name
        for name in best_first.unique()
        if any(sum(tests[test].movable for test in path) > 1 for path in paths[name])
    ]
    table, surface, notes = paired_points(
        run.structure, run.scope, run.wtp, strategies=with_two[:MOST_SURFACES], quick=True
    )
    if len(with_two) > MOST_SURFACES and (notes or len(table)):
        notes.insert(0, f"Only the best {MOST_SURFACES} such strategies are shown.")
    title = "Best pairs of operating points"
    return run.result("paired_points", title, table, notes, surface=surface)


def points_together(document: Document, run: Run) -> None:
    if sum(test.movable for test in run.model.structure.tests.values()) < 2:
        return
    result = _best_pairs(run.evaluation)
    table, notes = result.table, result.notes
    if table.empty and not notes:
        return
    document.section("Where should two tests on one path work?")
    document.method(
        "The best point for one test depends on where the other works, so here both move along "
        "their summary curves at once, at the model's own prevalence. Gain is the net benefit "
        "over the strategy as modelled.",
        *notes,
    )
    if table.empty:
        return
    document.csv("paired_points", table)
    columns = table.columns[: table.columns.get_loc("at_limit") + 1]
    shown = table.filter([*columns, "optimism", "corrected_nmb"])
    document.table("The best two operating points, each an fpf or a cut-off.", shown)
    for row in table[table["wtp"] == run.wtp[0]].head(MOST_SURFACES).itertuples():
        document.figure(
            f"points_{row.first}_{row.second}",
            f"The net benefit that {row.strategy} loses away from the best points of "
            f"{document.labels[row.first]} and {document.labels[row.second]}.",
            result,
            strategy=row.strategy,
            pair=(row.first, row.second),
        )
