"""What a test may cost, and how accurate it must be, for some strategy with it to be the best."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.decision.tests import Test
from dxecon.display import money
from dxecon.errors import InputError
from dxecon.psa.benefit import STRATEGY, mean
from dxecon.psa.results import Result
from dxecon.psa.rows import COST, QALYS, results
from dxecon.values.places import Origin, Place
from dxecon.values.records import Number, Record, parse
from dxecon.values.streams import Array, monte_carlo_error

if TYPE_CHECKING:
    from dxecon.psa.run import Run

logger = logging.getLogger(__name__)

SENSITIVITIES, SPECIFICITIES = np.linspace(0, 1, 21), np.linspace(0, 1, 101)
COLUMNS = ["wtp", "test", "price", "highest_price", "highest_price_error", "strategy", "against"]

Sides = tuple[list[str], list[str]]


def _sides(structure: Structure, test: Test) -> Sides:
    """The strategies that do this test or a repeat of it, and those that do not."""
    family = {test.name}
    for _ in structure.tests:
        family |= {name for name, other in structure.tests.items() if other.repeats in family}
    users = [name for name in structure.strategies if family.intersection(structure.tests_of(name))]
    return users, [name for name in structure.strategies if name not in users]


def highest_prices(run: "Run") -> Result:
    structure, rows, notes = run._structure, [], []
    logger.info("Finding the highest price of each test")
    for test in structure.tests.values():
        users, others = _sides(structure, test)
        if users and not others:
            notes.append(f"Every strategy has {test.label}, so no price rules it out.")
        if not (users and others and isinstance(test.payoff.cost, str)):
            continue
        known: dict[float, Array] = {}
        for wtp in run.wtp:
            try:
                found = _break_even(run, test.payoff.cost, (users, others), wtp, known)
            except InputError as error:
                notes.append(f"{test.label} has no highest price. {error}")
                break
            price = float(mean(run._scope[test.payoff.cost]))
            rows.append((wtp, test.name, price, *found))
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

    before, price = 0.0, 1_000.0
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
    se, sp, cost = (*map(test.accuracy.get, ("sensitivity", "specificity")), test.payoff.cost)
    users, others = _sides(structure, test)
    if not (isinstance(se, str) and isinstance(sp, str) and isinstance(cost, str)):
        raise place.error(f"{name} needs one sensitivity, one specificity and one price for this.")
    if not (users and others):
        raise place.error(f"this takes some strategies with {name}, and some without.")
    means = run._at_means
    price = means[cost].item() if price is None else parse(_Price, {"price": price}, place).price
    grid = np.meshgrid(SPECIFICITIES, SENSITIVITIES, indexing="ij")
    scope = means.at({sp: grid[0].ravel(), se: grid[1].ravel()}, pin=True).at({cost: price})
    with_it, without = results(structure, scope, users), results(structure, means, others)
    notes = []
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
        least = np.fmin.reduce(_first_root(lead), axis=0)
        frames.append(
            pd.DataFrame({"wtp": wtp, "specificity": SPECIFICITIES, "sensitivity": least})
        )
    table = pd.concat(frames, ignore_index=True).assign(test=name, price=price)
    own = pd.DataFrame({"label": test.label, "sensitivity": means[se], "specificity": means[sp]})
    title = (
        f"The least sensitivity at which {test.label} is cost-effective at "
        f"{money(price, run.currency)}, with the other inputs at their means"
    )
    return run._result("required_accuracy", title, table, notes, modelled=own)


def _first_root(lead: Array) -> Array:
    """The sensitivity, along the last axis, at which a lead first reaches 0. NaN if never."""
    after = (lead >= 0).argmax(axis=-1)[..., None]
    low, high = (
        np.take_along_axis(lead, at, -1)[..., 0] for at in (np.maximum(after - 1, 0), after)
    )
    back = high / np.where(high > low, high - low, np.inf) * SENSITIVITIES[1]
    return np.where(high >= 0, SENSITIVITIES[after[..., 0]] - back, np.nan)
