"""What a test may cost, and how accurate it must be, for some strategy with it to be the best."""

import logging
from collections.abc import Callable
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.decision.tests import Test
from dxecon.decision.varying import each
from dxecon.display import money
from dxecon.errors import InfeasibleError, InputError, listed
from dxecon.psa.benefit import STRATEGY, mean
from dxecon.psa.results import Result
from dxecon.psa.rows import COST, QALYS, results
from dxecon.values.nodes import chain_of_names
from dxecon.values.places import Origin, Place
from dxecon.values.records import Number, Record, parse
from dxecon.values.scope import Scope
from dxecon.values.streams import Array, monte_carlo_error

if TYPE_CHECKING:
    from dxecon.psa.run import Run

logger = logging.getLogger(__name__)

SENSITIVITIES, SPECIFICITIES = np.linspace(0, 1, 21), np.linspace(0, 1, 101)
FIRST_GUESS = 1_000.0
COLUMNS = ["wtp", "test", "price", "highest_price", "highest_price_error", "strategy", "against"]

Sides = tuple[list[str], list[str]]


def _family(structure: Structure, test: Test) -> set[str]:
    """This test and its repeats."""
    family = {test.name}
    for _ in structure.tests:
        family |= {name for name, other in structure.tests.items() if other.repeats in family}
    return family


def _sides(structure: Structure, test: Test) -> Sides:
    """The strategies that do this test or a repeat of it, and those that do not."""
    family = _family(structure, test)
    users = [name for name in structure.strategies if family.intersection(structure.tests_of(name))]
    return users, [name for name in structure.strategies if name not in users]


def _lever(structure: Structure, test: Test, users: list[str]) -> str:
    """The value to set for another price.

    That is the test's cost or, so as to keep a discount, a parameter that the cost only names and
    that a `with` changes. It must not be another test's price too.
    """
    graph, cost, family = structure.graph, test.payoff.cost, _family(structure, test)
    if not isinstance(cost, str):
        raise InputError("Its price differs by state.")
    if shares := graph.behind([cost]).intersection(structure.shares_used):
        raise InputError(f"Its price changes with {listed(sorted(shares))}.")
    others = (other for name, other in structure.tests.items() if name not in family)
    theirs = {
        name for t in others for own in each(t.payoff.cost) for name in chain_of_names(graph, own)
    }
    named = chain_of_names(graph, cost)[1:]
    chain = [cost, *(name for name in named if name not in theirs)]
    changed = structure.withs_behind([cost], users)
    if lost := [name for name in changed if name not in chain]:
        raise InputError(f"A `with` changes its price by way of {listed(lost)}. Sweep that.")
    return next((name for name in reversed(chain) if name in changed), cost)


def highest_prices(run: "Run") -> Result:
    structure, rows, notes = run._structure, [], []
    logger.info("Finding the highest price of each test")
    for test in structure.tests.values():
        users, others = _sides(structure, test)
        if users and not others:
            notes.append(f"Every strategy has {test.label}, so no price rules it out.")
        if not (users and others):
            continue
        known: dict[float, Array] = {}
        try:
            name = _lever(structure, test, users)
            price = float(mean(run._scope[name]))
            for wtp in run.wtp:
                found = _break_even(run, name, (users, others), wtp, known)
                rows.append((wtp, test.name, price, *found))
        except InputError as error:
            notes.append(f"{test.label} has no highest price. {error}")
            continue
        same = (known[0] == known[FIRST_GUESS]).all(axis=(0, -1))
        if fixed := list(compress(users, same)):
            notes.append(
                f"The highest price of {test.label} leaves out {listed(fixed, most=4)}, where "
                "that price is not paid."
            )
    table = pd.DataFrame(rows, columns=COLUMNS)
    if (table["highest_price"] < 0).any():
        notes.append("A negative price means that the test is not worth doing even if free.")
    return run._result("", "The highest price at which each test is cost-effective", table, notes)


def _break_even(
    run: "Run", name: str, sides: Sides, wtp: float, known: dict[float, Array]
) -> tuple[float, float, str, str]:
    """The price, its error, and the two strategies that tie there. `known` keeps results by price.

    By the secant method, whose first step is exact unless a formula bends the price.
    """
    users, others = sides
    linked = [other for other in others if name in run._structure.reads[other]]
    rivals = run._benefit(wtp, [run.strategies.index(other) for other in others])

    def lead_at(price: float) -> tuple[Array, str]:
        """Each user's net benefit over the best of the others, and which that is."""
        if price not in known:
            known[price] = results(run._structure, run._scope.at({name: price}), users + linked)
        benefit = wtp * known[price][QALYS] - known[price][COST]
        rivals[[others.index(other) for other in linked]] = benefit[len(users) :]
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


class _Price(Record):
    price: Number


def required_accuracy(run: "Run", name: str, price: float | None) -> Result:
    structure, place = run._structure, Place(Origin("required_accuracy"))
    test = structure.tests[place.choose(name, structure.tests, "test")]
    se, sp = map(test.accuracy.get, ("sensitivity", "specificity"))
    users, others = _sides(structure, test)
    if not (isinstance(se, str) and isinstance(sp, str)):
        raise place.error(f"{name} needs one sensitivity and one specificity for this.")
    if not (users and others):
        raise place.error(f"this takes some strategies with {name}, and some without.")
    try:
        cost = _lever(structure, test, users)
    except InputError as error:
        raise place.error(f"{name} needs one price for this. {error}") from None
    means = run._at_means
    price = means[cost].item() if price is None else parse(_Price, {"price": price}, place).price

    def at(accuracy: dict[str, Array]) -> Scope:
        return means.at(accuracy, pin=True).at({cost: price})

    # A phi is feasible for some accuracies only, and each state's limits are its own.
    sensitivities = _feasible(lambda x: results(structure, at({se: x}), users), SENSITIVITIES)
    specificities = _feasible(lambda x: results(structure, at({sp: x}), users), SPECIFICITIES)
    if not (sensitivities.size and specificities.size):
        raise place.error(f"the dependence of {name} allows hardly any accuracy but its own.")
    gaps = {
        "sensitivity": np.setdiff1d(SENSITIVITIES, sensitivities),
        "specificity": np.setdiff1d(SPECIFICITIES, specificities),
    }
    notes = [
        f"The stated dependence is infeasible at a {side} of "
        f"{listed((f'{x:g}' for x in gap), most=8)}, so the line runs straight across there."
        for side, gap in gaps.items()
        if gap.size
    ]
    grid = np.meshgrid(specificities, sensitivities, indexing="ij")
    scope = at({sp: grid[0].ravel(), se: grid[1].ravel()})
    with_it, without = results(structure, scope, users), results(structure, means, others)
    # A strategy without the test may read its values, as when another test is priced from it.
    if any(not structure.reads[other].isdisjoint([se, sp, cost]) for other in others):
        try:
            without = results(structure, scope, others)
        except InputError as error:
            notes.append(
                f"The strategies without {test.label} are held as modelled, as they cannot follow "
                f"every accuracy of it. {error}"
            )
    frames = []
    for wtp in run.wtp:
        rival = (wtp * without[QALYS] - without[COST]).max(axis=STRATEGY)
        lead = wtp * with_it[QALYS] - with_it[COST] - rival
        lead = np.broadcast_to(lead, (len(users), grid[0].size)).reshape(-1, *grid[0].shape)
        least = np.fmin.reduce(_first_root(lead, sensitivities), axis=0)
        frames.append(
            pd.DataFrame({"wtp": wtp, "specificity": specificities, "sensitivity": least})
        )
    table = pd.concat(frames, ignore_index=True).assign(test=name, price=price)
    own = pd.DataFrame({"label": test.label, "sensitivity": means[se], "specificity": means[sp]})
    title = (
        f"The least sensitivity at which {test.label} is cost-effective at "
        f"{money(price, run.currency)}, with the other inputs at their means"
    )
    return run._result("required_accuracy", title, table, notes, modelled=own)


def _feasible(evaluate: Callable[[Array], object], points: Array) -> Array:
    """The points at which a joint distribution exists, found by halving."""
    try:
        evaluate(points)
    except InfeasibleError:
        halves = np.array_split(points, 2) if points.size > 1 else []
        return np.concatenate([points[:0], *(_feasible(evaluate, half) for half in halves)])
    return points


def _first_root(lead: Array, sensitivities: Array) -> Array:
    """The sensitivity, along the last axis, at which a lead first reaches 0. NaN if never."""
    after = (lead >= 0).argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    low, high = (np.take_along_axis(lead, at[..., None], -1)[..., 0] for at in (before, after))
    step = sensitivities[after] - sensitivities[before]
    back = high / np.where(high > low, high - low, np.inf) * step
    return np.where(high >= 0, sensitivities[after] - back, np.nan)
