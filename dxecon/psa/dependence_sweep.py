"""Does dependence matter? Each pair of tests on a path, over its whole feasible range."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dxecon.decision import measures
from dxecon.decision.dependence import Dependence, Terms
from dxecon.decision.structure import Structure
from dxecon.decision.tally import tally
from dxecon.errors import InfeasibleError, listed
from dxecon.psa.accuracy import sensitivity_specificity, why_no_accuracy
from dxecon.psa.benefit import Contestants, mean
from dxecon.psa.changes import changes_of_best
from dxecon.psa.rows import readings
from dxecon.values.scope import Scope
from dxecon.values.settings import open_settings
from dxecon.values.streams import Array

logger = logging.getLogger(__name__)

ALL = "all states"
POINTS = 21
FARTHEST_ODDS = 1_000.0
KEYS = ["first", "second", "measure", "state"]
COLUMNS = [
    *KEYS,
    *("value", "wtp", "strategy", "sensitivity", "specificity", "nmb", "probability_best"),
    *("on_frontier", "feasible", "stated"),
]


def dependence_sweep(
    structure: Structure, scope: Scope, base: Array, wtps: Sequence[float]
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The sweep's table, and details. `base` is the run's own (2, strategy, draw) results."""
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
        for state in [*structure.people.states, *[ALL] * (len(structure.people.states) > 1)]:
            line = _Line(structure, scope, pair, state, base, accuracy)
            ranges.append((*line.key, line.stated, *line.feasible))
            frames += [line.table(value, wtps) for value in line.grid]
            for wtp in wtps:
                for value, below, above in changes_of_best(line.means, line.grid, wtp):
                    changes.append((*line.key, wtp, value, names[below], names[above]))
    details = {
        "pairs": pd.DataFrame(pairs, columns=["first", "second", "in_the_model", "swept"]),
        "ranges": pd.DataFrame(ranges, columns=[*KEYS, "stated", "from", "to"]),
        "changes": pd.DataFrame(changes, columns=[*KEYS, "wtp", "value", "below", "above"]),
    }
    details["pairs"].attrs["strategies"] = structure.pairs
    table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=COLUMNS)
    return table, details


def _assumption(structure: Structure, first: str, second: str) -> str:
    joint = structure.joint
    if second in joint.read_with[first]:
        return "one measurement, paid for once"
    if (entry := joint.entry_of.get(first)) and entry is joint.entry_of.get(second):
        return f"joined by {entry.name} ({entry.measure})"
    if second in joint.block_of[first]:
        return "joined through `by`"
    return "assumed independent (default)"


def _why_not(structure: Structure, first: str, second: str) -> str:
    joint = structure.joint
    if second in joint.read_with[first]:
        return "their results are nested"
    for test in (first, second):
        if others := [name for name in joint.block_of[test] if name not in (first, second)]:
            return f"{test} is already joined to {listed(others)}"
    if structure.tests[first].parents or structure.tests[second].parents:
        return "`by` states their whole joint distribution"
    return ""


def _evaluate(structure: Structure, scope: Scope, strategies: list[str]) -> tuple[Array, Array]:
    """Draws of cost and QALYs, and mean sensitivity and specificity, for these strategies."""
    results = np.empty((2, len(strategies), scope.rows.draws))
    accuracy = np.full((2, len(strategies)), np.nan)
    for at, strategy in enumerate(strategies):
        counted = tally(structure, strategy, scope)
        results[0, at], results[1, at] = map(counted.per_person, (counted.cost, counted.qalys))
        if not why_no_accuracy(structure):
            accuracy[:, at] = [mean(side) for side in sensitivity_specificity(structure, counted)]
    return results, accuracy


@dataclass
class _Line:
    """One pair's dependence varied in one state, or in all, with the others as modelled."""

    structure: Structure
    scope: Scope
    pair: tuple[str, str]
    state: str
    base: Array
    accuracy: Array
    _knots: dict[float, tuple[Array, Array] | None] = field(default_factory=dict)
    _means: dict[float, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        joint, states = self.structure.joint, self.structure.people.states
        entry = joint.entry_of.get(self.pair[0])
        self.tests = entry.tests if entry else tuple(self.structure.tests[t] for t in self.pair)
        self.states = states if self.state == ALL else (self.state,)
        self.measure = self._measure(entry)
        self.key = (*self.pair, self.measure, self.state)
        place = entry.place if entry else self.structure.place / "dependence"
        # The swept value has a name that no model can use; other states keep the model's table.
        self.name = f"<{self.measure} of {self.pair[0]} and {self.pair[1]}>"
        terms: dict[str, Terms] = {state: {(0, 1): self.name} for state in self.states}
        swept = Dependence("the sweep", self.tests, self.measure, terms, place, otherwise=entry)
        entries = (*(other for other in joint.entries if other is not entry), swept)
        graph = self.scope.at({self.name: 0}).graph
        self.varied = replace(self.structure, graph=graph, joint=replace(joint, entries=entries))
        self.changed = self.structure.pairs[self.pair]
        self.at = [list(self.structure.strategies).index(name) for name in self.changed]
        self.stated = self._stated(entry)
        self.feasible, self.grid = self._range()

    def _measure(self, entry: Dependence | None) -> str:
        if not all(test.is_binary for test in self.tests):
            return "latent_correlation"
        if entry and entry.measure not in ("evidence", "correlation"):
            return entry.measure
        # Across settings the margins reach extremes at which hardly any phi is feasible.
        if open_settings(self.scope, self.structure.joint.names(self.pair)):
            return "share_of_max"
        return "odds_ratio" if entry and entry.measure == "evidence" else "correlation"

    def _stated(self, entry: Dependence | None) -> float:
        """The model's own value on this line, if it has one."""
        if entry is None:
            return 0.0
        if entry.measure != self.measure:
            return np.nan
        values = {float(mean(self.scope[entry.terms[state][0, 1]])) for state in self.states}
        return values.pop() if len(values) == 1 else np.nan

    def _range(self) -> tuple[tuple[float, float], list[float]]:
        """The ends of the range that is swept, and the values to list."""
        own = [] if np.isnan(self.stated) else [self.stated]
        if self.measure == "odds_ratio":
            points = np.geomspace(1 / FARTHEST_ODDS, FARTHEST_ODDS, 25)
            return (points[0], points[-1]), sorted({*(float(f"{p:.12g}") for p in points), *own})
        low, high, beyond = -1.0, 1.0, []
        if self.measure == "correlation":
            (low, high), at_means = self._phi_bounds()
            # The limits at the means are listed too, marked infeasible if any draw forbids them.
            beyond = [x for x in at_means if not low - 1e-9 <= x <= high + 1e-9]
        inner = [round(x, 12) for x in np.linspace(low, high, POINTS)[1:-1].tolist()]
        return (low, high), sorted({low, *inner, high, 0.0, *own, *beyond})

    def _phi_bounds(self) -> list[list[float]]:
        """The least and greatest phi in every draw, and then at the means.

        They hold wherever a strategy reads the pair, as a `with` may change the tests' accuracy.
        """
        joint, bounds = self.structure.joint, []
        read = readings(self.structure, self.scope, self.changed)
        for scope in {inner for _, test, inner in read if test.name in self.pair} or [self.scope]:
            for state in self.states:
                margins = [joint.margin(scope, test, {}, state)[0] for test in self.tests]
                lows, highs = measures.phi_bounds(*margins)
                bounds.append([(lows.max(), highs.min()), measures.phi_bounds(*map(mean, margins))])
        lows, highs = np.transpose(bounds)  # each is (every draw or the means, scope and state)
        return np.column_stack([lows.max(axis=-1), highs.min(axis=-1)]).tolist()

    def _exactly(self, value: float) -> tuple[Array, Array] | None:
        try:
            return _evaluate(self.varied, self.scope.at({self.name: value}), self.changed)
        except InfeasibleError:
            return None

    def _results(self, value: float) -> tuple[Array, Array] | None:
        """What `_evaluate` gives for the strategies that do both tests, or None if infeasible."""
        low, high = self.feasible
        linear = self.measure in ("correlation", "share_of_max") and not self.structure.shares_used
        if not (linear and low <= value <= high):
            return self._exactly(value)
        # Every cell of the table is a straight line from independence to either end.
        end = high if value > 0 else low
        for knot in {0.0, end} - self._knots.keys():
            self._knots[knot] = self._exactly(knot)
        start, stop = self._knots[0.0], self._knots[end]
        if start is None or stop is None:  # an end is infeasible after all
            return self._exactly(value)
        weight = value / end if value else 0
        return start[0] + weight * (stop[0] - start[0]), start[1] + weight * (stop[1] - start[1])

    def _whole(self, value: float) -> tuple[Array, Array] | None:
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
        contests = [] if found is None else list(map(Contestants(*found[0]).at, wtps))
        columns = {
            **dict(zip(KEYS, self.key, strict=True)),
            "value": value,
            "wtp": np.repeat(wtps, len(names)),
            "strategy": names * len(wtps),
            "sensitivity": np.tile(accuracy[0], len(wtps)),
            "specificity": np.tile(accuracy[1], len(wtps)),
            "nmb": np.concatenate([wtp * qalys - cost for wtp in wtps]),
            "probability_best": np.concatenate([c.probability for c in contests])
            if found
            else np.nan,
            "on_frontier": np.concatenate([c.on_frontier for c in contests]) if found else False,
            "feasible": found is not None,
            "stated": self.stated,
        }
        return pd.DataFrame(columns)
