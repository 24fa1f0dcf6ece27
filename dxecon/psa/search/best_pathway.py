"""The best adaptive pathway of a model's tests and their operating points."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.display import money
from dxecon.errors import listed, plural
from dxecon.graph.measured import unrecorded
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.cutoffs.choosing import Chooser
from dxecon.psa.operating_points.axis import extrapolations
from dxecon.psa.results.frontier import FRONTIER, incremental
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Context, Result
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.results.trees import tree_table
from dxecon.psa.search import cohorts
from dxecon.psa.search import notes as search_notes
from dxecon.psa.search.backward_induction import Point, Prices, Solver
from dxecon.psa.search.charges import charge_left_out
from dxecon.psa.search.gains import gain_columns
from dxecon.psa.search.grid import Refiner, with_grid
from dxecon.psa.search.plans import (
    Plan,
    as_yaml,
    endings,
    extras_of,
    in_words,
    label_at,
    longest_path,
    plan_of,
    tests_in,
    with_plans,
)
from dxecon.psa.search.points import point_axes
from dxecon.psa.search.share_formulas import ROUNDS, good_plans, plan_near, shares_read
from dxecon.psa.search.space import MAX_POSITIONS, Space
from dxecon.psa.search.step_values import expected_step_payoffs

logger = logging.getLogger(__name__)

FRONTIER_WORK = 100_000_000  # positions x solutions
REFINING_WORK = 100_000  # in the units of `search_grid.work`, for each headline
REFINING_WORK_UNASKED = 6_000
MOST_ENDINGS_DRAWN = 32


def search_size(structure: Structure, max_tests: int | None = None) -> int:
    """The positions at held points, 3^n for n binary tests, counted only to the search's limit."""
    return Space(structure, max_tests).size


def best_pathways(
    structure: Structure,
    scope: Scope,
    *,
    max_tests: int | None = None,
    hold_points: bool = False,
    quick: bool = False,
) -> Result:
    """`search` on the draws of a run. `quick` gives up sooner on tests that are slow to move."""
    chooser = Chooser(structure, scope := unrecorded(scope))
    space, wtps = _checked_space(structure, max_tests), structure.wtp
    prices, shares = [Prices(wtp) for wtp in wtps], shares_read(structure)
    own = costs_and_qalys(structure, scope)
    space = replace(space, axes={} if hold_points else point_axes(structure, scope))
    space, spread = with_grid(space, scope, passes=ROUNDS if shares else 1)
    logger.info("Searching %s", plural(space.size, "combination") + " of tests and results")
    best, corners, caveats = _solved(space, scope, prices, shares)

    # The sum holds each point from its first use on, which a listed strategy need not do.
    extras = {name: extras_of(space, scope, name) for name in structure.strategies}
    ahead = _ahead(structure, own, best, prices) + _ahead(structure, own, corners + best)
    inside = [plan_of(space, scope, name) for name in dict.fromkeys(ahead) if not extras[name]]
    rivals = best + _evaluated(structure, scope, inside)

    def solve(nearby: Space, plan: Plan, price: Prices) -> Point:
        if shares:
            return plan_near(nearby, scope, shares, plan, price)
        return Solver(nearby, expected_step_payoffs(nearby, scope)).best([price])[0]

    allowed = REFINING_WORK_UNASKED if quick else REFINING_WORK
    refiners = [Refiner(space, scope, spread, solve, allowed) for _ in prices]
    for refiner, price, first in zip(refiners, prices, best, strict=True):
        start = _best_of([first, *rivals], price)
        if (refined := refiner.refine(start, price)) is not start:
            rivals += _evaluated(structure, scope, [refined.plan])
    best = [_best_of([first, *rivals], price) for first, price in zip(best, prices, strict=True)]
    listed_plans = [name for name in structure.strategies if not extras[name]]
    tuned = cohorts.at_best_cutoffs(space, chooser, [point.plan for point in best], listed_plans)
    rivals += _evaluated(structure, scope, tuned)
    best = [_best_of([first, *rivals], price) for first, price in zip(best, prices, strict=True)]

    found = with_plans(structure, {as_yaml(structure, p.plan): p.plan for p in best})
    table = _headlines(structure, own, found, costs_and_qalys(found, scope), best)
    table["leaves_out"] = [
        charge_left_out(space, scope, point.plan, price, extras) if gain > 0 else ""
        for point, price, gain in zip(best, prices, table["gain"], strict=True)
    ]
    table, flattery = cohorts.corrected(table, space, Chooser(found, scope))
    cost, qalys = mean(own)
    outside = [listed(its) if its else "" for its in extras.values()]
    details = {
        "frontier": _frontier(structure, corners + rivals),
        "points": search_notes.points_table(space),
        "tree": _trees(structure, scope, best),
        "strategies": pd.DataFrame(
            {"strategy": list(extras), "cost": cost, "qalys": qalys, "outside": outside}
        ),
    }
    notes = (
        *caveats,
        *flattery,
        *search_notes.left_out(table, extras),
        *search_notes.beaten(structure, table, _ahead(structure, own, corners + rivals), extras),
        *search_notes.points_tried(
            space, refined=all(each.finished for each in refiners), quick=quick
        ),
        *extrapolations(found, scope),
        *search_notes.assumptions(space, found),
    )
    names, currency = tuple(structure.strategies), structure.settings.currency
    limit = "" if max_tests is None else f", with at most {plural(max_tests, 'test')} a person"
    return Result(
        f"The best of the pathways searched{limit}",
        table,
        notes,
        details,
        kind="search",
        context=Context(
            names,
            names,
            structure.comparator,
            tuple(wtps),
            currency,
            structure.labels,
            structure.effect,
        ),
        shown=(
            "wtp",
            "nmb",
            *table.columns.intersection(["corrected_nmb"]),
            "best_listed",
            "gain",
            "pathway",
        ),
    )


def _solved(
    space: Space, scope: Scope, prices: list[Prices], shares: list[str]
) -> tuple[list[Point], list[Point], list[str]]:
    """The grid's best plan at each price, plans that include its frontier's, and caveats."""
    if shares:
        corners = good_plans(space, scope, shares)
        caveat = (
            f"Some amounts read {listed(shares)}, so net benefit is not a sum over results and "
            "the search is not exact. Each pathway's figures are its true ones, but a better "
            "pathway may exist."
        )
        return [_best_of(corners, price) for price in prices], corners, [caveat]
    solver, caveats = Solver(space, expected_step_payoffs(space, scope)), []
    best = _evaluated(space.structure, scope, [point.plan for point in solver.best(prices)])
    corners, whole = solver.frontier(FRONTIER_WORK // space.size)
    if not whole:
        caveats.append(
            "The frontier has too many corners to list, so others lie between those given. That "
            "does not touch the headline pathways. For them all, limit the tests."
        )
    if solver.worth.passed_over:
        caveats.append(
            "Operating points at which the model has no value were passed over, as where a stated "
            "dependence is infeasible or a low cut-off is above the high one."
        )
    return best, corners, caveats


def _evaluated(structure: Structure, scope: Scope, plans: Sequence[Plan]) -> list[Point]:
    """Each plan's cost and QALYs as a run would give them."""
    totals = {
        plan: mean(costs_and_qalys(with_plans(structure, {"searched": plan}), scope))[:, 0].tolist()
        for plan in dict.fromkeys(plans)
    }
    return [Point(totals[plan][0], totals[plan][1], plan) for plan in plans]


def _best_of(points: Sequence[Point], price: Prices) -> Point:
    """The first that no other beats by more than rounding error."""
    top = max(points, key=lambda point: price.of(point.cost, point.qalys))
    least = price.of(top.cost, top.qalys) - price.rounding(top.cost, top.qalys) / 2
    return next(point for point in points if price.of(point.cost, point.qalys) >= least)


def _ahead(
    structure: Structure, own: Array, points: Sequence[Point], prices: Sequence[Prices] = ()
) -> list[str]:
    """The listed strategies that beat all these plans at one of the prices, or else at any."""
    (cost, qalys), found = mean(own), np.array([point[:2] for point in points]).T
    if not prices:  # the gap to a frontier is widest at one of its ICERs, or at an end
        table, _ = incremental([str(at) for at in range(len(points))], *found)
        icers = table["icer"][table["status"] == FRONTIER].fillna(0)
        prices = [*map(Prices, icers), Prices(1, 0)]
    better = np.zeros(len(cost), bool)
    for price in prices:
        better |= price.of(cost, qalys) - price.of(*found).max() > price.rounding(cost, qalys) / 2
    return list(itertools.compress(structure.strategies, better))


def _checked_space(structure: Structure, max_tests: int | None) -> Space:
    if (space := Space(structure, max_tests)).size > MAX_POSITIONS:
        most = next(n for n in itertools.count() if search_size(structure, n + 1) > MAX_POSITIONS)
        raise (structure.place / "tests").error(
            f"{len(structure.tests)} tests make over {MAX_POSITIONS:,} combinations of tests and "
            f"results, which is the limit of the search. Allow at most {most} a person, with "
            f"--max-tests {most} or max_tests={most}, or remove some tests."
        )
    return space


def _headlines(
    structure: Structure, own: Array, found: Structure, draws: Array, best: Sequence[Point]
) -> pd.DataFrame:
    """Each best pathway as the evaluator sees it, against the best of the listed strategies."""
    rows = []
    for wtp, point in zip(structure.wtp, best, strict=True):
        pathway, price = as_yaml(structure, point.plan), Prices(wtp)
        its = draws[:, list(found.strategies).index(pathway)]
        (cost, qalys), rival = mean(its), int(price.of(*mean(own)).argmax())
        rows.append(
            {
                "wtp": wtp,
                "nmb": price.of(cost, qalys),
                "pathway": pathway,
                "cost": cost,
                "qalys": qalys,
                "nmb_error": float(monte_carlo_error(price.of(*its))),
                "most_tests": longest_path(point.plan),
                "best_listed": list(structure.strategies)[rival],
                **gain_columns(its, own[:, rival], price),
                "description": in_words(structure, point.plan),
            }
        )
    return pd.DataFrame(rows)


def _frontier(structure: Structure, points: Sequence[Point]) -> pd.DataFrame:
    """The plans that are best at some willingness to pay, by rising cost."""
    distinct = {as_yaml(structure, point.plan): point for point in points}
    cost, qalys = np.array([point[:2] for point in distinct.values()]).T
    table, _ = incremental(list(distinct), cost, qalys)
    table = table[table["status"] == FRONTIER].drop_duplicates("against")  # one of any twins
    starts = table["icer"].fillna(0).tolist()
    columns = {
        "wtp_from": starts,
        "wtp_to": [*starts[1:], np.inf],
        "cost": table["cost"].tolist(),
        "qalys": table["qalys"].tolist(),
        "most_tests": [longest_path(distinct[name].plan) for name in table["strategy"]],
        "pathway": table["strategy"].tolist(),
    }
    return pd.DataFrame(columns)


def _trees(structure: Structure, scope: Scope, best: Sequence[Point]) -> pd.DataFrame:
    settings, prices = structure.settings, defaultdict(list)
    for wtp, point in zip(structure.wtp, best, strict=True):
        if 1 < endings(point.plan) <= MOST_ENDINGS_DRAWN:
            prices[point.plan].append(money(wtp, settings.currency))
    plans = {f"Best found at {listed(its, most=3)}": plan for plan, its in prices.items()}
    if not plans:
        return pd.DataFrame()
    table = tree_table(with_plans(structure, plans), scope, plans)
    labels = [
        label_at(structure, *test, short=True) for plan in plans.values() for test in tests_in(plan)
    ]
    table.loc[table["kind"] == "test", "label"] = labels
    return table
