"""The scales on which the dependence of two tests is swept, and how a value on one is set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dxecon.decision.moving import move_to
from dxecon.decision.pathways.versions import readings
from dxecon.decision.structure import Structure
from dxecon.decision.testing import measures
from dxecon.decision.testing.dependence import Dependence, Terms
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.testing.tests import Test
from dxecon.graph.definitions import chain_of_names, fixed
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.named_values import Definition
from dxecon.graph.population_average import open_settings
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.results.net_benefit import mean

ALL = "all states"
POINTS = 21
ODDS_RATIOS = np.logspace(-6, 6, 25)


@dataclass(frozen=True, eq=False)
class Scale:
    """One pair's dependence in one state, or in all, by one measure."""

    structure: Structure
    scope: Scope
    pair: tuple[str, str]
    state: str
    measure: str
    low: float = -1.0
    high: float = 1.0

    @property
    def entry(self) -> Dependence | None:
        return self.structure.joint.entry_of.get(self.pair[0])

    @property
    def tests(self) -> tuple[Test, ...]:
        return (
            self.entry.tests
            if self.entry
            else tuple(map(self.structure.tests.__getitem__, self.pair))
        )

    @property
    def states(self) -> tuple[str, ...]:
        return self.structure.people.states if self.state == ALL else (self.state,)

    @cached_property
    def stated(self) -> float:
        """The model's own value on this scale, if it has one."""
        if self.entry is None:
            return 0.0
        if self.entry.measure != self.measure:
            return np.nan
        values = {float(mean(self.scope[name])) for name in self._terms.values()}
        return values.pop() if len(values) == 1 else np.nan

    @cached_property
    def grid(self) -> list[float]:
        own = [] if np.isnan(self.stated) else [self.stated]
        if self.measure == "odds_ratio":
            return sorted({*(float(f"{ratio:.12g}") for ratio in ODDS_RATIOS), *own})
        inner = np.linspace(self.low, self.high, POINTS)[1:-1].tolist()
        return sorted({self.low, *(round(x, 12) for x in inner), self.high, 0.0, *own})

    def at(self, value: float) -> tuple[Structure, Scope]:
        """The model with this base value. A `with` on the stated dependence applies on top."""
        structure, entry = self.structure, self.entry
        targets: dict[str, Definition]
        if entry and entry.measure == self.measure:
            targets = dict.fromkeys(self.moved, fixed(value))
        elif entry and entry.measure == "correlation" and self._has_other_versions:
            read = tuple(name for test in self.tests for name in test.names)
            targets = {
                name: _PhiAtShare(structure.joint, self.tests, state, value, read)
                for state, name in self._terms.items()
            }
        else:
            return self._restated, self.scope.at({self._name: value})
        return structure, move_to(structure, self.scope, targets)

    @cached_property
    def moved(self) -> list[str]:
        """The values that are set, if the model states this measure.

        Where one was written for all the states, it is that one, which a formula may also read.
        """
        if not self.entry or self.entry.measure != self.measure:
            return []
        graph, terms = self.structure.graph, list(self._terms.values())
        written = {n if graph.values[n].text else chain_of_names(graph, n)[:2][-1] for n in terms}
        is_whole = len(self.states) == len(self.structure.people.states)
        return list(written) if is_whole and len(written) == 1 else terms

    @property
    def _terms(self) -> dict[str, str]:
        """The name of the entry's value in each state that is swept."""
        assert self.entry
        return {state: self.entry.terms[state][0, 1] for state in self.states}

    @cached_property
    def _has_other_versions(self) -> bool:
        return bool(self.structure.own_versions(self._terms.values(), self.structure.strategies))

    @property
    def _name(self) -> str:
        """One that no model can use."""
        return f"<{self.measure} of {self.pair[0]} and {self.pair[1]}>"

    @cached_property
    def _restated(self) -> Structure:
        """The model with an entry of this measure. Other states keep the model's own table."""
        structure, entry = self.structure, self.entry
        place = entry.place if entry else structure.place / "dependence"
        terms: dict[str, Terms] = {state: {(0, 1): self._name} for state in self.states}
        swept = Dependence("the sweep", self.tests, self.measure, terms, place, otherwise=entry)
        entries = (*(other for other in structure.joint.entries if other is not entry), swept)
        graph = self.scope.at({self._name: 0}).graph
        return replace(structure, graph=graph, joint=replace(structure.joint, entries=entries))


@dataclass(frozen=True, eq=False)
class _PhiAtShare(Method):
    """The phi that is this share of its extreme, at the accuracy with which the tests are read."""

    joint: Joint
    tests: tuple[Test, ...]
    state: str
    share: float
    names: tuple[str, ...]

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.names)

    def expression(self, scope: Scope) -> Expression:
        return self.reading(scope)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        low, high = _phi_bounds(self.joint, self.arguments(rows, *args), self.tests, self.state)
        return abs(self.share) * (low if self.share < 0 else high)


def scales(structure: Structure, scope: Scope, pair: tuple[str, str]) -> Iterator[Scale]:
    """For each state and for all at once: the stated measure, and one that reaches both extremes.

    They are the same but for phi, whose extremes differ between draws, states and strategies.
    """
    states = structure.people.states
    for state in [*states, ALL] if len(states) > 1 else states:
        shares = Scale(structure, scope, pair, state, "share_of_max")
        stated = shares.entry.measure if shares.entry else ""
        if not all(test.is_binary for test in shares.tests) or stated == "latent_correlation":
            yield replace(shares, measure="latent_correlation")
        elif stated in ("odds_ratio", "evidence"):
            yield replace(shares, measure="odds_ratio", low=ODDS_RATIOS[0], high=ODDS_RATIOS[-1])
        elif stated == "share_of_max" or open_settings(scope, structure.joint.names(pair)):
            yield shares  # across settings the margins reach extremes that allow hardly any phi
        else:
            lows, highs = _phi_extremes(shares)
            is_whole = max(np.ptp(lows), np.ptp(highs)) < 1e-9
            if stated or is_whole:
                low, high = float(lows.max()), float(highs.min())
                yield replace(shares, measure="correlation", low=low, high=high)
            if not is_whole:
                yield shares


def _phi_extremes(scale: Scale) -> Array:
    """The least phi and the greatest: in each draw and state, wherever the pair is read."""
    structure = scale.structure
    read = readings(structure, scale.scope, structure.pairs[scale.pair])
    scopes = {inner for _, test, inner in read if test.name in scale.pair} or {scale.scope}
    joint, tests = structure.joint, scale.tests
    return np.hstack(
        [_phi_bounds(joint, s, tests, state) for s in scopes for state in scale.states]
    )


def _phi_bounds(joint: Joint, scope: Values, tests: tuple[Test, ...], state: str) -> Array:
    return np.array(measures.phi_bounds(*(joint.margin(scope, t, {}, state)[0] for t in tests)))
