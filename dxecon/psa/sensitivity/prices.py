"""What a test may cost, for some strategy with it to be the best."""

import logging
from collections.abc import Callable
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd

from dxecon.decision.moving import move
from dxecon.decision.structure import Structure
from dxecon.decision.testing.tests import Test
from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import COST, QALYS, costs_and_qalys

logger = logging.getLogger(__name__)

FIRST_GUESS = 1_000.0
COLUMNS = ["wtp", "test", "price", "highest_price", "highest_price_error", "strategy", "against"]

Sides = tuple[list[str], list[str]]


def _family(structure: Structure, test: Test) -> set[str]:
    """This test and its repeats."""
    family = {test.name}
    for _ in structure.tests:
        family |= {name for name, other in structure.tests.items() if other.repeats in family}
    return family


def with_and_without(structure: Structure, test: Test) -> Sides:
    """The strategies that do this test or a repeat of it, and those that do not."""
    family, sides = _family(structure, test), (list[str](), list[str]())
    for name in structure.strategies:
        sides[family.isdisjoint(structure.tests_of(name))].append(name)
    return sides


def _worth_trying(run: Evaluation, users: list[str]) -> list[str]:
    """Those among the run's contenders, and the best of them all at each headline `wtp`."""
    means, rows = run.alternatives, run.positions(users)
    benefit = np.outer(run.wtp, means.mean_qalys[rows]) - means.mean_cost[rows]
    tried = {*run.contenders.strategies, *(users[at] for at in benefit.argmax(axis=1))}
    return [name for name in users if name in tried]


def price_of(structure: Structure, test: Test) -> str:
    """The name of its price. An InputError says why, if it has no single one."""
    if not isinstance(cost := test.payoff.cost, str):
        raise InputError("Its price differs by state.")
    if shares := structure.graph.behind([cost]).intersection(structure.shares_used):
        raise InputError(f"Its price changes with {listed(sorted(shares))}.")
    return cost


def highest_prices(run: Evaluation) -> Result:
    structure, rows, notes = run.structure, [], []
    logger.info("Finding the highest price of each test")
    for test in structure.tests.values():
        users, others = with_and_without(structure, test)
        if users and not others:
            notes.append(f"Every strategy has {test.label}, so no price rules it out.")
        if not (users and others):
            continue
        users = users if run.is_quick_to_total else _worth_trying(run, users)
        try:
            name = price_of(structure, test)
            price = float(mean(run.scope[name]))
            results_at = _by_price(run, name, users + _linked(structure, name, others))
            for wtp in run.wtp:
                found = _break_even(run, name, (users, others), wtp, results_at)
                rows.append((wtp, test.name, price, *found))
        except InputError as error:
            notes.append(f"{test.label} has no highest price. {error}")
            continue
        same = (results_at(0.0) == results_at(FIRST_GUESS)).all(axis=(0, -1))
        if fixed := list(compress(users, same)):
            notes.append(
                f"The highest price of {test.label} leaves out {listed(fixed, most=4)}, where "
                "that price is not paid."
            )
    table = pd.DataFrame(rows, columns=COLUMNS)
    if rows and not run.is_quick_to_total:
        notes += run.among_contenders(
            "Each price was varied only in the best strategy with that test, and in {}. Another "
            "might bear a higher one."
        )
    if (table["highest_price"] < 0).any():
        notes.append("A negative price means that the test is not worth doing even if free.")
    return run.result("", "The highest price at which each test is cost-effective", table, notes)


def _linked(structure: Structure, name: str, others: list[str]) -> list[str]:
    """Those that read a test's price without doing it."""
    return [other for other in others if name in structure.reads[other]]


def _by_price(run: Evaluation, name: str, strategies: list[str]) -> Callable[[float], Array]:
    """Their cost and QALYs at any price. If that is only paid, one more evaluation serves."""

    def evaluated(price: Array | float) -> Array:
        scope = move(run.structure, run.scope, {name: price})
        return costs_and_qalys(run.structure, scope, strategies)

    if not run.structure.is_only_paid(name):
        return cache(evaluated)
    rows, own = run.positions(strategies), run.scope[name]
    uses = (evaluated(own + FIRST_GUESS)[COST] - run.cost[rows]) / FIRST_GUESS
    return lambda price: np.stack([run.cost[rows] + (price - own) * uses, run.qalys[rows]])


def _break_even(
    run: Evaluation, name: str, sides: Sides, wtp: float, results_at: Callable[[float], Array]
) -> tuple[float, float, str, str]:
    """The price, its error, and the two strategies that tie there.

    `results_at` gives those of the test's users, and then of the others that are `_linked`.
    By the secant method, whose first step is exact unless a formula bends the price.
    """
    users, others = sides
    linked = _linked(run.structure, name, others)
    rivals = run.net_benefit(wtp, run.positions(others))
    is_linked = np.isin(others, linked)

    def lead_at(price: float) -> tuple[Array, str]:
        """Each user's net benefit over the best of the others, and which that is."""
        results = results_at(price)
        benefit = wtp * results[QALYS] - results[COST]
        rivals[is_linked] = benefit[len(users) :]
        best = int(mean(rivals).argmax())
        return benefit[: len(users)] - rivals[best], others[best]

    before, price = 0.0, FIRST_GUESS
    lead, rival = lead_at(before)
    for _ in range(30):
        earlier, (lead, rival) = lead, lead_at(price)
        uses = mean(earlier - lead) / (price - before)
        if uses.max() < 1e-12:
            if linked:
                break
            raise InputError("No strategy pays its own price, as each replaces it.")
        roots = np.where(uses > 1e-12, price + mean(lead) / np.maximum(uses, 1e-12), -np.inf)
        best = int(roots.argmax())
        if abs(roots[best] - price) <= 1e-9 * (1 + abs(price)):
            error = monte_carlo_error(lead[best]) / uses[best]
            return float(roots[best]), float(error), users[best], rival
        before, price = price, float(roots[best])
    raise InputError("Net benefit does not fall steadily with it. Sweep the price to see why.")
