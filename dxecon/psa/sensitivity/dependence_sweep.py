"""Does dependence matter? Each pair of tests on a path, from one extreme to the other."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.decision.pathways.ledger import Ledger
from dxecon.decision.pathways.many_ledgers import from_ledgers
from dxecon.decision.pathways.tree import Judgement, nodes
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.accuracy import sensitivity_specificity, why_no_accuracy
from dxecon.psa.results.net_benefit import Acceptability, Alternatives, mean
from dxecon.psa.results.result import Result
from dxecon.psa.results.straight_line import StraightLine
from dxecon.psa.results.strategy_totals import totals
from dxecon.psa.sensitivity.change_points import changes_of_best
from dxecon.psa.sensitivity.dependence_scales import Scale, scales
from dxecon.psa.sensitivity.long_tables import in_blocks_of
from dxecon.psa.simulation import computed_once

logger = logging.getLogger(__name__)

KEYS = ["first", "second", "measure", "state"]
COLUMNS = [
    *KEYS,
    *("value", "wtp", "strategy", "sensitivity", "specificity", "nmb", "probability_best"),
    *("on_frontier", "feasible", "stated"),
]

MOST_ROWS = 100_000  # of a report's file, which would otherwise be most of what a run writes

Found = tuple[Array, Array]  # draws of cost and QALYs, and mean accuracy


@computed_once
def dependence_sweep(run: Evaluation) -> Result:
    notes = run.among_contenders(
        "Only {}, and their pairs of tests, were swept. Another may be best at some values."
    )
    run = run.contenders
    structure, scope, wtps = run.structure, run.scope, run.wtp
    names, pairs, changes, ranges = list(structure.strategies), [], [], []
    frames: list[pd.DataFrame] = []
    accuracy = np.full((2, len(structure.strategies)), np.nan)
    for at, pair in enumerate(structure.pairs):
        reason = _why_not(structure, *pair)
        pairs.append((*pair, _assumption(structure, *pair), f"no: {reason}" if reason else "yes"))
        if reason:
            continue
        logger.info(
            "Sweeping the dependence of %s and %s (%d of %d)", *pair, at + 1, len(structure.pairs)
        )
        if not frames:
            accuracy = _evaluate(structure, scope, names)[1]
        for scale in scales(structure, scope, pair):
            line = _Line(scale, run.alternatives, accuracy, wtps)
            frames.append(line.table())
            ranges.append((*line.key, scale.stated, *line.feasible()))
            for wtp in wtps:
                for value, below, above in changes_of_best(line.means, scale.grid, wtp):
                    changes.append((*line.key, wtp, value, names[below], names[above]))
    details = {
        "pairs": pd.DataFrame(pairs, columns=["first", "second", "in_the_model", "swept"]),
        "ranges": pd.DataFrame(ranges, columns=[*KEYS, "stated", "from", "to"]),
        "changes": pd.DataFrame(changes, columns=[*KEYS, "wtp", "value", "below", "above"]),
    }
    table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=COLUMNS)
    result = run.result("dependence", "Dependence sweep", table, notes, (), **details)
    return replace(result, context=replace(run.context, pairs=structure.pairs))


def table_to_write(sweep: Result) -> tuple[pd.DataFrame, list[str]]:
    """Its table for a file, with a note if that has only the strategies that matter."""
    table, context = sweep.table, sweep.context
    if len(table) <= MOST_ROWS or not (context and context.leading):
        return table, []
    kept = {*context.leading, *table["strategy"][table["on_frontier"]]}
    for pair, rows in table.groupby(["first", "second"], sort=False):
        users = rows[rows["strategy"].isin(context.pairs[pair])]
        kept.update(users.groupby("strategy")["nmb"].max().nlargest(2).index)
    note = (
        f"Of the {len(context.strategies):,} strategies that were swept, dependence.csv has "
        f"{len(kept)}: the leading ones, any that is best at some value, and the best two "
        "that do each pair of tests. In Python, `run.dependence_sweep()` has them all."
    )
    return table[table["strategy"].isin(kept)].reset_index(drop=True), [note]


def _assumption(structure: Structure, first: str, second: str) -> str:
    joint = structure.joint
    if second in joint.read_with[first]:
        return "one measurement, paid for once"
    if (entry := joint.entry_of.get(first)) and entry is joint.entry_of.get(second):
        if joint.is_observed(first):
            return f"as observed in {entry.name}"
        return f"joined by {entry.name} ({entry.measure})"
    if second in joint.block_of[first]:
        return "joined through `by`"
    return "assumed independent (default)"


def _why_not(structure: Structure, first: str, second: str) -> str:
    joint = structure.joint
    if second in joint.read_with[first]:
        return "their results are nested"
    if joint.is_observed(first) and joint.joined(first, second):
        return "both markers were measured in the same people, and their dependence is drawn"
    if any({first, second} & {*programme.tests} for programme in structure.programmes.values()):
        return "a programme's rounds use them"
    for test in (first, second):
        if others := [name for name in joint.block_of[test] if name not in (first, second)]:
            return f"{test} is already joined to {listed(others)}"
    if structure.tests[first].parents or structure.tests[second].parents:
        return "`by` states their whole joint distribution"
    entry = joint.entry_of.get(first)
    cells = entry.names if entry and entry.measure == "evidence" else []
    if changed := structure.own_versions(cells, structure.strategies):
        return f"a `with` changes their evidence, by way of {listed(changed)}"
    return ""


def _evaluate(structure: Structure, scope: Scope, strategies: list[str]) -> Found:
    """Draws of cost and QALYs, and mean sensitivity and specificity, for these strategies."""
    results = np.empty((2, len(strategies), scope.rows.draws))
    accuracy = np.full((2, len(strategies)), np.nan)
    has_accuracy = not why_no_accuracy(structure)
    places = {name: at for at, name in enumerate(strategies)}

    def sums(ledger: Ledger) -> list[Array]:
        return [
            *totals(ledger),
            *(sensitivity_specificity(structure, ledger) if has_accuracy else ()),
        ]

    for names, found in from_ledgers(structure, scope, strategies, sums):
        at = [places[name] for name in names]
        results[:, at] = found[:2]
        if has_accuracy:
            accuracy[:, at] = mean(found[2:])
    return results, accuracy


class _Point(NamedTuple):
    """Every strategy at one value of a scale."""

    means: Array  # cost and QALYs, as (2, strategy)
    accuracy: Array
    acceptability: Sequence[Acceptability]  # at each headline `wtp`; none if it is infeasible


class _Side(NamedTuple):
    """From independence to one end of a scale, where all results are straight lines."""

    end: float
    means: tuple[Array, Array]  # at each


@dataclass
class _Line:
    """Results along one scale, with everything else as modelled."""

    scale: Scale
    base: Alternatives
    accuracy: Array
    wtps: Sequence[float]
    _means: dict[float, Array] = field(default_factory=dict)
    _sides: list[_Side] = field(default_factory=list)

    def __post_init__(self) -> None:
        scale = self.scale
        self.structure, self.key = scale.structure, (*scale.pair, scale.measure, scale.state)
        self.terms = [*(scale.entry.names if scale.entry else ()), *scale.moved]
        self.readers = self.structure.followers(self.terms)
        self.changed = self._strategies()
        places = {name: at for at, name in enumerate(self.structure.strategies)}
        self.at = [places[name] for name in self.changed]
        straight = dict(self._straight_points())
        self.points = {x: straight.get(x) or self._point(x, self.wtps) for x in scale.grid}

    def _strategies(self) -> list[str]:
        """Those that do both tests, or whose costs or outcomes read the stated dependence."""
        structure, users = self.structure, set(self.structure.pairs[self.scale.pair])
        return [s for s in structure.strategies if s in users or structure.reads[s] & self.readers]

    def _may_bend(self) -> bool:
        """Whether anything but the flow of people down a tree can follow from the dependence."""
        structure = self.structure
        return bool(
            self.readers
            or structure.own_versions(self.terms, structure.exemplars)
            or structure.shares_used
            or structure.delays
            or structure.joint.has_settings  # which can tie a third test to the pair
            or any(isinstance(node, Judgement) for tree in structure.shapes for node in nodes(tree))
        )

    def _exactly(self, value: float) -> Found | None:
        """What `_evaluate` gives for the strategies that change, or None if it is infeasible."""
        if self.scale.entry is None and value == self.scale.stated:
            results = np.stack([self.base.cost[self.at], self.base.qalys[self.at]])
            return results, self.accuracy[:, self.at]
        try:
            return _evaluate(*self.scale.at(value), self.changed)
        except InputError:  # a `with` on top can take it past an extreme
            return None

    def _with_the_rest(self, found: Found) -> tuple[Alternatives, Array]:
        cost, qalys, accuracy = self.base.cost.copy(), self.base.qalys.copy(), self.accuracy.copy()
        (cost[self.at], qalys[self.at]), accuracy[:, self.at] = found
        return Alternatives(cost, qalys), accuracy

    def _straight_points(self) -> Iterator[tuple[float, _Point]]:
        """Every cell of the table is a straight line from independence to either end, and so are
        the results, unless a formula bends them. No draws are kept."""
        scale = self.scale
        if scale.measure not in ("correlation", "share_of_max") or not (start := self._exactly(0)):
            return
        first, before = self._with_the_rest(start) if scale.entry else (self.base, self.accuracy)
        for end in filter(None, (scale.low, scale.high)):
            if not ((stop := self._exactly(end)) and self._is_straight(start, stop, end)):
                continue
            last, after = self._with_the_rest(stop)
            line = StraightLine(first, last)
            self._sides.append(_Side(end, (line.means(0), line.means(1))))
            values = [value for value in scale.grid if 0 <= value / end <= 1]
            weights = [value / end for value in values]
            compared = zip(*(line.acceptability(weights, wtp) for wtp in self.wtps), strict=True)
            for value, weight, own in zip(values, weights, compared, strict=True):
                yield value, _Point(line.means(weight), before + weight * (after - before), own)

    def _is_straight(self, start: Found, stop: Found, end: float) -> bool:
        if not self._may_bend():
            return True
        if (middle := self._exactly(end / 2)) is None:
            return False
        bend = np.abs(start[0] + stop[0] - 2 * middle[0]).max(axis=(1, 2))
        return bool((bend <= 1e-12 * np.abs(middle[0]).max(axis=(1, 2))).all())

    def feasible(self) -> tuple[float, float]:
        """The least and the greatest value that could be evaluated."""
        values = [x for x in self.scale.grid if np.isfinite(self.means(x)).all()] or [np.nan]
        return values[0], values[-1]

    def means(self, value: float) -> Array:
        for end, (start, stop) in self._sides:
            if 0 <= value / end <= 1:
                return start + value / end * (stop - start)
        if value not in self._means:
            self._point(value, ())
        return self._means[value]

    def _point(self, value: float, wtps: Sequence[float]) -> _Point:
        if (found := self._exactly(value)) is None:
            self._means[value] = nothing = np.full(self.accuracy.shape, np.nan)
            return _Point(nothing, nothing, ())
        results, accuracy = self._with_the_rest(found)
        self._means[value] = np.array([results.mean_cost, results.mean_qalys])
        return _Point(self._means[value], accuracy, list(map(results.at, wtps)))

    def table(self) -> pd.DataFrame:
        names = tuple(self.structure.strategies)
        blocks = [
            {
                **dict(zip(KEYS, self.key, strict=True)),
                "value": value,
                "wtp": wtp,
                "strategy": names,
                "sensitivity": accuracy[0],
                "specificity": accuracy[1],
                "nmb": wtp * qalys - cost,
                "probability_best": compared[at].probability if compared else np.nan,
                "on_frontier": compared[at].on_frontier if compared else False,
                "feasible": bool(compared),
                "stated": self.scale.stated,
            }
            for value, ((cost, qalys), accuracy, compared) in self.points.items()
            for at, wtp in enumerate(self.wtps)
        ]
        return in_blocks_of(len(names), blocks)
