"""The value of each input at which another strategy has the highest expected net benefit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.decision.varying import each
from dxecon.errors import InputError
from dxecon.graph.definitions import Drawn
from dxecon.graph.distributions.joint_inputs import DirichletShare
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import interval, is_best, mean
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.change_points import Change, first_change
from dxecon.psa.sensitivity.input_groups import (
    fixed_inputs,
    limits_of,
    plausible_range,
    uncertain_inputs,
)
from dxecon.psa.sensitivity.response_surface import ResponseSurface, cautions
from dxecon.psa.simulation import computed_once
from dxecon.spec.places import Origin, Place

logger = logging.getLogger(__name__)

SCAN_POINTS = 41
MOST_PROGRAMMES = 200  # strategies that have one, times draws
MOST_FOLLOWED, NEAR_THE_BEST = 100, 5  # strategies; of more, so many at each point have a PSA
REACH = 10  # how many times its own size a value without limits is moved
COLUMNS = [
    *("wtp", "input", "label", "value", "switch_below", "best_below", "switch_above", "best_above"),
    *("tried_from", "tried_to", "best_at_value", "fixed", "lower", "upper"),
]


def is_slow_to_search(run: Evaluation) -> bool:
    """Whether its screening programmes rule out hundreds of evaluations that nobody asked for."""
    programmes = sum(bool(run.structure.programmes_of(strategy)) for strategy in run.strategies)
    return programmes * (run.size if uncertain_inputs(run.structure) else 1) > MOST_PROGRAMMES


@computed_once
def default_switching_values(run: Evaluation) -> Result:
    if is_slow_to_search(run):
        note = (
            "Switching values were not looked for, as each would follow the screening programmes "
            "many times over. Name the inputs to switching_values in Python, or sweep them."
        )
        return run.result("", "Switching values", pd.DataFrame(columns=COLUMNS), [note])
    return switching_values(run, None, None)


def switching_values(run: Evaluation, asked: Sequence[str] | None, wtp: float | None) -> Result:
    whole, structure, price, rows = run, run.structure, run.chosen_wtp(wtp), []
    cut = []
    if asked is None:
        cut = run.among_contenders(
            "Only {} were compared, so another may take the lead sooner than is shown. To compare "
            "all, name the inputs to switching_values in Python."
        )
        run, every = run.contenders, _every_input(structure)
        overruled = [name for name in every if structure.is_overruled(name)]
        names = [name for name in every if name not in overruled]
    else:
        overruled = []
        names = [structure.graph.resolve(name, Place(Origin("switching_values"))) for name in asked]
    logger.info("Looking for switching values")
    base = mean(run.results_in(run.scope))
    for name in names:
        try:
            rows.append(_row(run, name, price, base))
        except InputError:
            if asked is not None:
                raise
    table = pd.DataFrame(rows, columns=COLUMNS)
    if asked is None:  # one of several shares that must sum to one cannot move alone
        table = table[table["tried_from"] < table["tried_to"]].reset_index(drop=True)
    title = "The nearest values at which another strategy has the highest expected net benefit"
    shares = [name for name in table["input"] if _other_shares(structure, name)]
    notes = cut + cautions(whole, [name for name in table["input"] if name not in shares])
    notes += cautions(whole, overruled)
    if len(run.strategies) > MOST_FOLLOWED:
        notes.append(
            f"All {len(run.strategies):,} strategies were compared along each input's range with "
            f"the others at their means. The {NEAR_THE_BEST} best at each value were then compared "
            "on the draws."
        )
    if shares:
        notes.append("As one share of a Dirichlet moves, the others keep their ratios.")
    return whole.result("", title, table, notes, tuple(COLUMNS[1:10]))


def nearest_first(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that switch, with a `distance` that is 1 at the end of the input's own range."""
    below = (table["value"] - table["switch_below"]) / (table["value"] - table["lower"]).abs()
    above = (table["switch_above"] - table["value"]) / (table["upper"] - table["value"]).abs()
    switches = table["switch_below"].notna() | table["switch_above"].notna()
    distance = np.fmin(below, above).fillna(0)  # it is 0 / 0 where strategies tie at the value
    return table.assign(distance=distance)[switches].sort_values("distance", kind="stable")


def _every_input(structure: Structure) -> list[str]:
    """A synthesis is represented by the accuracy of its tests, not by its own parameters."""
    uncertain = [
        name
        for group, names in uncertain_inputs(structure).items()
        for name in names
        if group not in structure.evidence
    ]
    accuracies = [
        name
        for test in structure.tests.values()
        if test.evidence and not test.follows
        for side in test.accuracy.values()
        for name in each(side)
        if name in structure.used
    ]
    # A cohort's cut-off would switch just where it passes a person, and so give their very value.
    cutoffs = {name for test in structure.tests.values() for name in test.cutoffs}
    every = dict.fromkeys([*uncertain, *accuracies, *fixed_inputs(structure)])
    return [n for n in every if not (cutoffs and cutoffs & {n, *structure.followers([n])})]


def _other_shares(structure: Structure, name: str) -> tuple[str, ...]:
    """The rest of its Dirichlet, if it is a share of one."""
    values = structure.graph.values
    if not isinstance(own := values[name].definition, DirichletShare):
        return ()
    return tuple(
        other
        for other, value in values.items()
        if isinstance(value.definition, DirichletShare) and value.definition.counts == own.counts
        if other != name
    )


def _row(run: Evaluation, name: str, wtp: float, base: Array) -> tuple[object, ...]:
    structure = run.structure
    try:
        own, draws = run.at_means[name].item(), run.scope[name]
    except (InputError, KeyError, AttributeError):  # it changes with time, or is a lookup
        raise InputError(f"{name} has no single value to start from. Sweep it.") from None
    others = _other_shares(structure, name)
    scan = sorted({own, *_scan(run, name, own)})
    guide = _guide(run, name, others, scan)
    if len(run.strategies) > MOST_FOLLOWED and np.isfinite(guide.means(own)).all():
        guide = _near_the_best(guide, base - guide.means(own), wtp)
        run, base = guide.run, base[:, run.positions(guide.run.strategies)]
    exact = ResponseSurface(run, (name,), True, others)
    # Evidence may be known exactly, and a single draw shows no spread.
    if is_fixed := draws.size < run.size or not run.is_random(name):
        exact.known[own,] = base
    if np.isnan(exact.means(own)).any():
        raise InputError(f"{name} cannot be fixed at its mean. {exact.faults[own,]}")
    nearest: list[float | str] = []
    reached = []
    for outwards in (scan[scan.index(own) :: -1], scan[scan.index(own) :]):
        possible = [x for x in outwards if x == own or (x,) not in guide.faults]
        change, last = _nearest_change(guide, exact, possible, wtp)
        nearest += [change.point, run.strategies[change.after]] if change else [np.nan, ""]
        reached.append(last)
    best = run.strategies[_winners(exact.means(own), wtp).argmax()]
    spread = plausible_range(structure, name, own) if is_fixed else interval(draws)
    label = structure.graph.values[name].label
    return (wtp, name, label, own, *nearest, *reached, best, is_fixed, *spread)


def _guide(
    run: Evaluation, name: str, others: tuple[str, ...], scan: list[float]
) -> ResponseSurface:
    """Every strategy's results along the scan, with the other inputs at their means."""
    guide, points = ResponseSurface(run, (name,), False, others), [(value,) for value in scan]
    if len(run.strategies) > MOST_FOLLOWED:  # a few find the impossible values sooner
        few = replace(guide, run=run.among(run.context.featured), known={}, faults=guide.faults)
        few.fill(points)
        guide.known |= {at: np.full((2, len(run.strategies)), np.nan) for at in few.faults}
    if possible := [point for point in points if point not in guide.faults]:
        guide.fill(possible)
    return guide


def _near_the_best(guide: ResponseSurface, offset: Array, wtp: float) -> ResponseSurface:
    """Of the strategies that are among the best anywhere on the scan, however far off.

    They are ranked at the means, and again with the `offset` of each one's PSA from those.
    """
    whole, chosen = guide.run, set[int]()
    for means in (own for point, own in guide.known.items() if point not in guide.faults):
        for cost, qalys in (means, means + offset):
            chosen.update(np.argsort(cost - wtp * qalys, kind="stable")[:NEAR_THE_BEST])
    run = whole.among(whole.strategies[at] for at in chosen)
    rows = whole.positions(run.strategies)
    return replace(guide, run=run, known={at: own[:, rows] for at, own in guide.known.items()})


def _nearest_change(
    guide: ResponseSurface, exact: ResponseSurface, outwards: list[float], wtp: float
) -> tuple[Change | None, float]:
    """The first change along these values, and the end of the range that was searched.

    A whole PSA at each would be slow. So the results at the means say where to look, and the PSA
    is run there and at the far end.
    """
    near = outwards[0]
    for far in _worth_a_look(guide, exact, outwards, wtp):
        if change := first_change(exact.means, [near, far], wtp, exact.some):
            return change, outwards[-1]
        near = far if (far,) not in exact.faults else near
    return None, near


def _worth_a_look(
    guide: ResponseSurface, exact: ResponseSurface, outwards: list[float], wtp: float
) -> Iterator[float]:
    own, *others = outwards
    best, offset = _winners(exact.means(own), wtp).argmax(), exact.means(own) - guide.means(own)
    for value in others[:-1]:
        if not _winners(guide.means(value) + offset, wtp)[best]:
            if np.isnan(exact.means(value)).any():
                others = others[: others.index(value) + 1]
                break
            yield value
            offset = exact.means(value) - guide.means(value)
    # Some draws may forbid what the means allow, so halve the way to the last value that all do.
    allowed, forbidden = -1, len(others)
    trial = forbidden - 1
    while allowed + 1 < forbidden:
        if np.isnan(exact.means(others[trial])).any():
            forbidden = trial
        else:
            allowed = trial
        trial = (allowed + forbidden) // 2
    if allowed >= 0:
        yield others[allowed]


def _winners(means: Array, wtp: float) -> np.ndarray:
    cost, qalys = means
    return is_best(cost=cost, qalys=qalys, wtp=wtp)


def _scan(run: Evaluation, name: str, own: float) -> list[float]:
    """Even steps as far as the value can go, or as is worth looking."""
    structure, size = run.structure, abs(own) or 1.0
    low, high = (0, np.inf) if own > 0 else (-np.inf, np.inf)
    if isinstance(node := structure.graph.values[name].definition, Drawn):
        distribution = node.recipe.bind(run.at_means.__getitem__)
        if distribution.family not in ("uniform", "triangular"):  # their limits are only beliefs
            low, high = distribution.support
        size = max(abs(own), float(np.ptp(distribution.quantile([0.16, 0.84]))))
    elif isinstance(node, DirichletShare):
        low, high = 0, 1
    elif run.is_random(name):
        low, size = -np.inf, max(abs(own), 2 * float(run.scope[name].std()))
    least, most = limits_of(structure, name)
    low, high = least if np.isfinite(least) else low, min(high, max(most, own))
    for test in structure.tests.values():
        if test.curve and test.curve.observed and name == f"{test.name}.{test.curve.point}":
            low, high = test.curve.observed
    points = np.linspace(
        low if np.isfinite(low) else own - REACH * size,
        high if np.isfinite(high) else own + REACH * size,
        SCAN_POINTS,
    )
    if own < 1 < points[-1]:  # it may be a probability whose name does not say so
        points = np.r_[points, np.linspace(0, 1, SCAN_POINTS)[1:]]
    return (points.round().clip(1) if name.endswith(".cycles") else points).tolist()
