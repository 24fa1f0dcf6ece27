"""Does dependence matter? Each pair of tests on a path, from one extreme to the other."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.accuracy import sensitivity_specificity, why_no_accuracy
from dxecon.psa.results.net_benefit import Alternatives, mean
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.change_points import changes_of_best
from dxecon.psa.sensitivity.dependence_scales import Scale, scales
from dxecon.psa.simulation import computed_once

logger = logging.getLogger(__name__)

KEYS = ["first", "second", "measure", "state"]
COLUMNS = [
    *KEYS,
    *("value", "wtp", "strategy", "sensitivity", "specificity", "nmb", "probability_best"),
    *("on_frontier", "feasible", "stated"),
]

Found = tuple[Array, Array]  # draws of cost and QALYs, and mean accuracy


@computed_once
def dependence_sweep(run: Evaluation) -> Result:
    notes = run.among_contenders(
        "Only {}, and their pairs of tests, were swept. Another may be best at some values."
    )
    run = run.contenders
    structure, scope, wtps = run.structure, run.scope, run.wtp
    base = np.stack([run.cost, run.qalys])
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
            line = _Line(scale, base, accuracy)
            frames += [line.table(value, wtps) for value in scale.grid]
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
    for at, strategy in enumerate(strategies):
        ledger = ledger_of(structure, strategy, scope)
        results[0, at], results[1, at] = map(ledger.per_person, (ledger.cost, ledger.qalys))
        if has_accuracy:
            accuracy[:, at] = [mean(side) for side in sensitivity_specificity(structure, ledger)]
    return results, accuracy


@dataclass
class _Line:
    """Results along one scale, with everything else as modelled."""

    scale: Scale
    base: Array
    accuracy: Array
    _knots: dict[float, Found | None] = field(default_factory=dict)
    _means: dict[float, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        scale = self.scale
        self.structure, self.key = scale.structure, (*scale.pair, scale.measure, scale.state)
        self.changed = self._strategies()
        self.at = [list(self.structure.strategies).index(name) for name in self.changed]

    def _strategies(self) -> list[str]:
        """Those that do both tests, or whose costs or outcomes read the stated dependence."""
        structure, entry = self.structure, self.scale.entry
        terms = set(entry.names if entry else ())
        readers = {
            n for n, value in structure.graph.values.items() if value.definition.inputs & terms
        }
        return [
            name
            for name in structure.strategies
            if name in structure.pairs[self.scale.pair] or structure.reads[name] & readers
        ]

    def feasible(self) -> tuple[float, float]:
        """The least and the greatest value that could be evaluated."""
        values = [x for x in self.scale.grid if np.isfinite(self.means(x)).all()] or [np.nan]
        return values[0], values[-1]

    def _exactly(self, value: float) -> Found | None:
        try:
            return _evaluate(*self.scale.at(value), self.changed)
        except InputError:  # a `with` on top can take it past an extreme
            return None

    def _results(self, value: float) -> Found | None:
        """What `_evaluate` gives for the strategies that change, or None if it is infeasible."""
        scale = self.scale
        if scale.measure not in ("correlation", "share_of_max"):
            return self._exactly(value)
        # Every cell of the table is a straight line from independence to either end, and so are
        # the results, unless a formula bends them.
        end = scale.high if value > 0 else scale.low
        for knot in {0.0, end / 2, end} - self._knots.keys():
            self._knots[knot] = self._exactly(knot)
        start, middle, stop = (self._knots[knot] for knot in (0.0, end / 2, end))
        if not (start and middle and stop and abs(value) <= abs(end)):
            return self._exactly(value)
        size = np.abs(middle[0]).max(axis=(1, 2), keepdims=True)
        if (np.abs(start[0] + stop[0] - 2 * middle[0]) > 1e-12 * size).any():
            return self._exactly(value)
        weight = value / end if value else 0
        return start[0] + weight * (stop[0] - start[0]), start[1] + weight * (stop[1] - start[1])

    def _whole(self, value: float) -> Found | None:
        """The same for all the strategies."""
        if (found := self._results(value)) is None:
            self._means[value] = np.full(self.accuracy.shape, np.nan)
            return None
        results, accuracy = self.base.copy(), self.accuracy.copy()
        results[:, self.at], accuracy[:, self.at] = found
        self._means[value] = mean(results)
        return results, accuracy

    def means(self, value: float) -> Array:
        if value not in self._means:
            self._whole(value)
        return self._means[value]

    def table(self, value: float, wtps: Sequence[float]) -> pd.DataFrame:
        names, found = list(self.structure.strategies), self._whole(value)
        cost, qalys = self._means[value]
        accuracy = self._means[value] if found is None else found[1]
        at_each_wtp = [] if found is None else list(map(Alternatives(*found[0]).at, wtps))
        columns = {
            **dict(zip(KEYS, self.key, strict=True)),
            "value": value,
            "wtp": np.repeat(wtps, len(names)),
            "strategy": names * len(wtps),
            "sensitivity": np.tile(accuracy[0], len(wtps)),
            "specificity": np.tile(accuracy[1], len(wtps)),
            "nmb": np.concatenate([wtp * qalys - cost for wtp in wtps]),
            "probability_best": np.concatenate([c.probability for c in at_each_wtp])
            if found
            else np.nan,
            "on_frontier": np.concatenate([c.on_frontier for c in at_each_wtp]) if found else False,
            "feasible": found is not None,
            "stated": self.scale.stated,
        }
        return pd.DataFrame(columns)
