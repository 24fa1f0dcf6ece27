"""The moves and rewards of missed people, and of the same people once they are found."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dxecon.decision.delays.amounts import (
    ONE,
    ZERO,
    Amounts,
    amounts_of,
    mean_of,
    times,
    unless,
    weighted,
)
from dxecon.decision.delays.delay import Delay, Found, Phase
from dxecon.decision.delays.timing import share_ahead, visits_a_year, visits_at_end, visits_at_start
from dxecon.decision.markov.by_cycles import AT_START
from dxecon.decision.markov.chain import TRAPEZOID, Move, State, rate_names
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.state_values import chances_of
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, Kind, add_up, apply
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.expressions.substitution import binding
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

MISSED = "not found"
_NEW_STAY = {"cycle_in_state": ONE, "time_in_state": ZERO}


class Stage(NamedTuple):
    """A health state in one phase."""

    phase: Phase
    state: State | None  # None if the phase has no cohort

    @property
    def name(self) -> str:
        return f"{self.state.name} ({self.phase.name})" if self.state else self.phase.name


class Route(NamedTuple):
    """A way to a stage."""

    to: Stage
    size: Expression  # a rate in continuous time, and else a chance
    tolls: Amounts


class Plan(NamedTuple):
    """All that happens in one stage."""

    rewards: Amounts  # for a year
    routes: dict[Stage, Route]


@dataclass(frozen=True)
class _Agreed(Kind):
    """A value of two cohorts' timing, which must be the same in both."""

    key: str
    cohorts: tuple[str, str]
    place: Place

    def compute(self, rows: Rows, *args: Expression) -> Array:
        first, second = (rows[arg] for arg in args)
        if not np.allclose(first, second, rtol=1e-9, atol=0):
            raise self.place.error(
                f"people go from the cohort {self.cohorts[0]} to {self.cohorts[1]}, but the two "
                f"differ in `{self.key}`. Give both the same."
            )
        return first

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        return args[0]


@dataclass(frozen=True)
class _Chance(Method):
    """The chance of a move in a cycle, once its state's row has been checked."""

    state: State
    to: str
    names: tuple[str, ...]

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return chances_of(self.state, self.arguments(rows, *args))[self.to]

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        own = next(move.chance for move in self.state.moves if move.to == self.to)
        return args[self.names.index(own)] if own else 1 - add_up(args)


@dataclass(frozen=True, eq=False)
class Course:
    """The people of one cohort through a delay. Each method gives nodes in a scope."""

    delay: Delay
    missed: Cohort
    is_continuous: bool

    @cached_property
    def first(self) -> Phase:
        """The phase of those who have not been found."""
        return Phase(self.missed, 0, MISSED)

    @cached_property
    def phases(self) -> list[Phase]:
        """That one, and each that follows."""
        ends = (self.delay.endings[self.delay.true_state(name)] for name in self.returning)
        return list(dict.fromkeys([self.first, *(end.phase for own in ends for end in own)]))

    @cached_property
    def returning(self) -> list[str]:
        """The health states that missed people can reach, and in which they come back."""
        return [name for name in reachable(self.missed) if name in self.delay.returning]

    def inside(self, phase: Phase, scope: Scope) -> Scope:
        """The values that hold in a phase."""
        assert phase.cohort
        return phase.cohort.inside(self.delay.flow.scopes(scope)[phase.region])

    def timing(self, key: str, scope: Scope) -> Expression:
        """The `cycles`, `cycle_years` or `start_age` of every phase."""
        (name, node), *others = (
            (
                phase.cohort.name,
                self.inside(phase, scope).expression(phase.cohort.chain.timing[key]),
            )
            for phase in self.phases
            if phase.cohort and key in phase.cohort.chain.timing
        )
        for other, own in others:
            if own is not node:
                node = _Agreed(key, (name, other), self.delay.place).of(node, own)
        return node

    def found_in(self, state: str) -> list[Stage]:
        """Where a visit can take a missed person in this health state."""
        if state not in self.returning:
            return []
        ends = self.delay.endings[self.delay.true_state(state)]
        return [Stage(end.phase, self.delay.entered(end.phase, state)) for end in ends]

    def targets(self, stage: Stage) -> list[Stage]:
        """Each stage that its people can be in next, itself included if they can stay."""
        if stage.state is None:
            return [stage]
        found = [self._after(stage, move) for move in stage.state.moves]
        if stage.phase == self.first:
            seen_in = (
                [stage.state.name] if self.is_continuous else [m.to for m in stage.state.moves]
            )
            found += [each for name in seen_in for each in self.found_in(name)]
        return list(dict.fromkeys(found))

    def plan(self, stage: Stage, scope: Scope) -> Plan:
        """What happens in a stage that has a health state."""
        assert stage.state
        rewards = self._rewards(stage, scope)
        routes = list(self._moves(stage, scope))
        if stage.phase != self.first:
            return Plan(rewards, _merged(routes))
        if not self.is_continuous:
            parts = (part for route in routes for part in self._at_end(stage, route, scope))
            return Plan(rewards, _merged(list(parts)))
        if (name := stage.state.name) not in self.returning:
            return Plan(rewards, _merged(routes))
        pace = visits_a_year(self.delay, scope, name, self.timing("cycle_years", scope))
        visit = self.delay.visit(scope, name)
        ends = [Route(self._on(each, name), each.chance, each.amounts) for each in visit.found]
        routes += [end._replace(size=times(pace, end.size)) for end in _merged(ends).values()]
        return Plan(weighted([(1, rewards), (pace, visit.amounts)]), _merged(routes))

    def start(self, scope: Scope) -> tuple[dict[Stage, Expression], Amounts]:
        """The share who start in each stage, and the amounts of visits before the first cycle."""
        inside, shares = self.inside(self.first, scope), dict[Stage, list[Expression]]()
        years, spent = self.timing("cycle_years", scope), []
        clocks = {"time": ZERO, "cycle": ONE, **_NEW_STAY}
        if any(phase.cohort and phase.cohort.chain.has_age for phase in self.phases):
            clocks["age"] = self.timing("start_age", scope)
        at_start = binding(clocks)
        for state in (s for s in self.missed.chain.states if s.name in self.missed.start.names):
            people = inside.expression(self.missed.start.names[state.name])
            if not self.is_continuous and state.name in self.returning:
                visit = self.delay.visit(scope, state.name)
                visits = people * at_start(visits_at_start(self.delay, scope, state.name, years))
                for each in visit.found:
                    found = times(visits, each.chance)
                    shares.setdefault(self._on(each, state.name), []).append(found)
                    spent.append((found, each.amounts))
                spent.append((visits, visit.amounts))
                people = people - times(visits, visit.chance)
            shares.setdefault(Stage(self.first, state), []).append(people)
        kept = unless(scope, self.delay.marks.ahead)
        amounts = {key: times(at_start(own), kept) for key, own in weighted(spent).items()}
        return {stage: add_up(parts) for stage, parts in shares.items()}, amounts

    def _on(self, found: Found, state: str) -> Stage:
        return Stage(found.phase, self.delay.entered(found.phase, state))

    def _after(self, stage: Stage, move: Move) -> Stage:
        assert stage.phase.cohort
        states = stage.phase.cohort.chain.states
        return Stage(stage.phase, next(state for state in states if state.name == move.to))

    def _timed(self, phase: Phase, scope: Scope, node: Expression) -> Expression:
        """With `time` counted from being found, if the model says so."""
        if phase == self.first or self.delay.time != "restarts" or not self.delay.after:
            return node
        since = scope.expression("time") - scope.expression(self.delay.after)
        return binding({"time": since})(node)

    def _amounts(self, phase: Phase, scope: Scope, cost: str | None, qalys: str | None) -> Amounts:
        found = amounts_of(self.inside(phase, scope), cost, qalys)
        return {key: self._timed(phase, scope, amount) for key, amount in found.items()}

    def _rewards(self, stage: Stage, scope: Scope) -> Amounts:
        if stage.state is None:
            return {}
        return self._amounts(stage.phase, scope, stage.state.cost, stage.state.utility)

    def _moves(self, stage: Stage, scope: Scope) -> Iterator[Route]:
        """Those of its own Markov model. In continuous time, staying is not one."""
        state, phase, inside = stage.state, stage.phase, self.inside(stage.phase, scope)
        assert state
        rates = rate_names(inside.graph, state)
        if self.is_continuous and rates is None:
            raise self.delay.place.error(
                f"this delay is followed in continuous time, so a move from {state.name} cannot be "
                "replaced by a probability. Replace its `rate`."
            )
        chances = tuple(move.chance for move in state.moves if move.chance)
        for move in state.moves:
            if not self.is_continuous:
                size = _Chance(state, move.to, chances).reading(inside)
            elif rates and move.to in rates:
                size = self._timed(phase, scope, inside.expression(rates[move.to]))
            else:
                continue
            tolls = self._amounts(phase, scope, move.cost, move.qalys)
            yield Route(self._after(stage, move), size, tolls)

    def _at_end(self, stage: Stage, route: Route, scope: Scope) -> Iterator[Route]:
        """By cycles: those who take a move, parted by the visits at the cycle's end."""
        assert route.to.state
        if (name := route.to.state.name) not in self.returning:
            yield route
            return
        years, visit = self.timing("cycle_years", scope), self.delay.visit(scope, name)
        visits = visits_at_end(self.delay, scope, name, years)
        ahead = partial(share_ahead, self.delay, scope, name, years)
        kept = unless(scope, self.delay.marks.ahead, ahead)
        tolls = weighted([(1, route.tolls), (times(visits, kept), visit.amounts)])
        yield Route(route.to, route.size * (1 - times(visits, visit.chance)), tolls)
        # The cycle's end counts people where they then are, but these spent it as missed people.
        late = years * (1 - AT_START[self.missed.chain.counting or TRAPEZOID])
        as_missed = self._on_arrival(stage, route.to, scope)
        for each in visit.found:
            to = self._on(each, name)
            change = weighted([(1, as_missed), (-1, self._on_arrival(stage, to, scope))])
            own = weighted([(1, tolls), (kept, each.amounts), (late, change)])
            yield Route(to, route.size * times(visits, each.chance), own)

    def _on_arrival(self, source: Stage, target: Stage, scope: Scope) -> Amounts:
        """The rewards of a stage, for those who reach it from another at a cycle's end."""
        clocks = _NEW_STAY
        if target == source and source.state and source.state.tunnel > 1:
            stayed = apply("min", scope.expression("cycle_in_state"), source.state.tunnel - 1)
            years = self.timing("cycle_years", scope)
            clocks = {"cycle_in_state": stayed + 1, "time_in_state": stayed * years}
        return {key: binding(clocks)(own) for key, own in self._rewards(target, scope).items()}


def reachable(cohort: Cohort) -> list[str]:
    """The health states that a cohort's people can be in."""
    moves = {state.name: [move.to for move in state.moves] for state in cohort.chain.states}
    found = list(cohort.start.names)
    for name in found:  # it grows as it is read
        found += [to for to in moves[name] if to not in found]
    return found


def _merged(routes: list[Route]) -> dict[Stage, Route]:
    """One route to each stage, with the mean toll of those who take it."""
    by_target: dict[Stage, list[Route]] = {}
    for route in routes:
        by_target.setdefault(route.to, []).append(route)
    return {
        to: Route(to, add_up(r.size for r in own), mean_of([(r.size, r.tolls) for r in own]))
        for to, own in by_target.items()
    }
