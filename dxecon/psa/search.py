"""The best of all adaptive pathways of a model's tests."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from dxecon.decision.faults import refuse_faults
from dxecon.decision.model import Model, with_settings
from dxecon.decision.structure import Structure
from dxecon.display import money
from dxecon.errors import InputError, listed, plural
from dxecon.psa.benefit import mean
from dxecon.psa.frontier import FRONTIER, incremental
from dxecon.psa.induction import TIE, Point, Prices, Solver
from dxecon.psa.knowledge import MAX_POSITIONS, Space, worth
from dxecon.psa.plans import as_yaml, endings, extras_of, in_words, longest_path, with_plans
from dxecon.psa.results import Context, Result
from dxecon.psa.rows import results
from dxecon.psa.shares import good_plans, shares_read
from dxecon.psa.trees import tree_table
from dxecon.values.scope import Rows, Scope
from dxecon.values.streams import Array, monte_carlo_error

logger = logging.getLogger(__name__)

FRONTIER_WORK = 100_000_000  # positions x solutions
MOST_ENDINGS_DRAWN = 32


def search(
    model: Model,
    *,
    max_tests: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
) -> Result:
    """The pathway of highest expected net benefit among all pathways of the model's tests.

    A pathway does a test or takes an action, according to the results so far. `max_tests` limits
    the tests that one person has. `draws` and `seed` replace the model's own settings.

    `table` has a row for each headline `wtp`, whose `pathway` is a line of YAML to paste under
    `strategies`. `details["frontier"]` holds the best pathway at every willingness to pay,
    `details["tree"]` the people at each node of the headline pathways that have up to 32 endings,
    and `details["strategies"]` the model's own strategies.
    """
    model = with_settings(model, draws=draws, seed=seed)
    refuse_faults(model)
    structure = model._structure
    scope = Scope(structure.graph, Rows(structure.settings.draws, structure.settings.seed))
    return best_pathways(structure, scope, max_tests=max_tests)


def search_size(structure: Structure, max_tests: int | None = None) -> int:
    """The positions that a search visits, 3^n for n binary tests, counted only to its limit."""
    return Space(structure, max_tests).size


def best_pathways(structure: Structure, scope: Scope, *, max_tests: int | None = None) -> Result:
    """`search` on the draws of a run."""
    space, wtps = _checked_space(structure, max_tests), structure.settings.wtp
    logger.info("Searching %s", plural(space.size, "combination") + " of tests and results")
    own = results(structure, scope)
    if shares := shares_read(structure):
        points = good_plans(space, scope, shares)
        best = [max(points, key=lambda p: Prices(wtp).of(p.cost, p.qalys)) for wtp in wtps]
        caveat = (
            f"Costs or QALYs read {listed(shares)}, so net benefit is not a sum over results and "
            "the search is not exact. Each pathway's figures are its true ones, but a better "
            "pathway may exist."
        )
    else:
        solver = Solver(space, worth(space, scope))
        best = solver.best([Prices(wtp) for wtp in wtps])
        points, whole = solver.frontier(FRONTIER_WORK // space.size)
        points = best + points
        caveat = (not whole) * (
            "The frontier has too many corners to list. Those given are on it, but others lie "
            "between them; the headline pathways are exact. For them all, limit the tests."
        )
    found = with_plans(structure, {as_yaml(structure, p.plan): p.plan for p in best})
    table = _headlines(structure, own, found, results(found, scope), best)
    cost, qalys = mean(own)
    details = {
        "frontier": _frontier(structure, points),
        "tree": _trees(structure, scope, best),
        "strategies": pd.DataFrame(
            {"strategy": list(structure.strategies), "cost": cost, "qalys": qalys}
        ),
    }
    notes = [caveat, *_beaten(space, table, cost, qalys), *_assumptions(space, found)]
    names, currency = tuple(structure.strategies), structure.settings.currency
    limit = "" if max_tests is None else f" with at most {plural(max_tests, 'test')} a person"
    return Result(
        f"The best pathway{' found' if shares else ' of all'}{limit}",
        table,
        tuple(filter(None, notes)),
        details,
        _kind="search",
        _context=Context(names, names, structure.comparator, tuple(wtps), currency),
        _shown=("wtp", "nmb", "best_listed", "gain", "pathway"),
    )


def _checked_space(structure: Structure, max_tests: int | None) -> Space:
    whole = isinstance(max_tests, Integral) and not isinstance(max_tests, bool)
    if max_tests is not None and not (whole and max_tests >= 0):
        raise InputError(f"max_tests is {max_tests!r}, but must be a whole number, 0 or more.")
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
    for wtp, point in zip(structure.settings.wtp, best, strict=True):
        pathway, price = as_yaml(structure, point.plan), Prices(wtp)
        its = draws[:, list(found.strategies).index(pathway)]
        (cost, qalys), rival = mean(its), int(price.of(*mean(own)).argmax())
        gains = price.of(*(its - own[:, rival]))
        tied = abs(mean(gains)) <= _rounding(wtp, cost, qalys)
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
                "gain": 0.0 if tied else float(mean(gains)),
                "gain_error": 0.0 if tied else float(monte_carlo_error(gains)),
                "description": in_words(structure, point.plan),
            }
        )
    return pd.DataFrame(rows)


def _rounding(wtp: float, cost: float, qalys: float) -> float:
    return 100 * TIE * (wtp * abs(qalys) + abs(cost))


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
    for wtp, point in zip(settings.wtp, best, strict=True):
        if 1 < endings(point.plan) <= MOST_ENDINGS_DRAWN:
            prices[point.plan].append(money(wtp, settings.currency))
    plans = {f"Best at {listed(its, most=3)}": plan for plan, its in prices.items()}
    return tree_table(with_plans(structure, plans), scope, plans) if plans else pd.DataFrame()


def _beaten(space: Space, table: pd.DataFrame, cost: Array, qalys: Array) -> list[str]:
    structure, notes = space.structure, []
    for row in table[table["gain"] < 0].itertuples():
        currency, ahead = structure.settings.currency, Prices(row.wtp).of(cost, qalys) - row.nmb
        others = int((ahead > _rounding(row.wtp, row.cost, row.qalys)).sum()) - 1
        if extras := extras_of(structure, row.best_listed, space.max_tests):
            notes.append(
                f"At {money(row.wtp, currency)} a QALY, the listed strategy {row.best_listed!r} "
                f"is better by {money(-row.gain, currency)}. It has {listed(extras)}, so it lies "
                "outside the pathways searched."
                + f" {plural(others, 'other')} outside them did better too."
                * (others > 0)
            )
    return notes


def _assumptions(space: Space, found: Structure) -> list[str]:
    structure, notes = space.structure, []
    pairs = itertools.combinations(structure.tests, 2)
    if apart := [f"{a} with {b}" for a, b in pairs if structure.joint.needs_entry(a, b)]:
        notes.append(
            f"Never put on one path: {listed(apart)}. They measure the same thing, and no entry "
            "under `dependence` says how they go together. Add one to search those pathways too."
        )
    block_of = structure.joint.block_of
    if assumed := [f"{a} with {b}" for a, b in found.pairs if b not in block_of[a]]:
        notes.append(f"Assumed independent given the true state (default): {listed(assumed)}.")
    paths = [path for own in found.paths.values() for path in own]
    if early := [
        f"{name} before {test.repeats}"
        for name, test in structure.tests.items()
        if test.repeats and any(name in p and test.repeats not in p[: p.index(name)] for p in paths)
    ]:
        notes.append(
            f"A best pathway does a repeat without its original first ({listed(early)}). If the "
            "repeat is cheaper only because it comes second, that gain is not to be had."
        )
    extras = [e for name in structure.strategies for e in extras_of(structure, name, None)]
    if extras:
        notes.append(
            "The pathways searched hold tests and actions alone, at the model's own values. Some "
            f"listed strategies have {listed(dict.fromkeys(extras), 'or')}; if that stands for "
            "something unavoidable, such as drop-out, the gain over them is not all to be had."
        )
    if curves := [test.label for test in structure.tests.values() if test.curve]:
        notes.append(f"The operating point of {listed(curves)} is held as the model gives it.")
    return notes
