"""A delay's phases as one Markov model, whose cohort is followed and exported like any other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from dxecon.decision.delays.amounts import QALYS, ZERO, Amounts, Made
from dxecon.decision.delays.course import Course, Plan, Stage
from dxecon.decision.markov.chain import CLOCKS, Chain, Move, State
from dxecon.decision.markov.cohorts import DISCOUNTED, Cohort, Total
from dxecon.decision.markov.hazards import Competing
from dxecon.decision.markov.siblings import Siblings
from dxecon.decision.markov.starts import Start
from dxecon.decision.markov.trace import MEASURES
from dxecon.graph.declare import Declarations, categories
from dxecon.graph.definitions import Partition, total
from dxecon.graph.expressions.nodes import Expression, add_up
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.scope import Scope
from dxecon.spec.sections.markov import MAX_STATES


@dataclass(frozen=True, eq=False)
class DelayedCohort(Cohort):
    """People who live as one cohort until they are found, and then as others."""

    course: Course
    stages: dict[str, Stage]  # what each of its health states stands for

    def _check_length(self, scope: Scope, model: Graph) -> None:
        for phase in self.course.phases:
            if phase.cohort:
                phase.cohort._check_length(self.course.inside(phase, scope), model)  # noqa: SLF001


class _Sibling(NamedTuple):
    """Such a cohort among those that share their steps. It is not one of their Markov model's."""

    name: str
    label: str
    inputs: frozenset[str]
    replacements: Mapping[str, Value]
    starting: Callable[[Scope], Start]


@dataclass
class Joiner:
    """Declares the values of that Markov model, each of which is a part of a `Plan`."""

    name: str
    label: str
    course: Course
    values: Declarations

    def __post_init__(self) -> None:
        course = self.course
        self.place, self.missed = course.delay.place, course.missed
        self.cohorts = [phase.cohort for phase in course.phases if phase.cohort]
        for chain in (own.chain for own in self.cohorts if own.chain.is_partitioned):
            raise self.place.error(
                f"{chain.name} is a partition, whose curves do not say what becomes of someone who "
                "is found later. Write its states with moves."
            )
        self.inputs = course.delay.names.union(CLOCKS, *(own.inputs for own in self.cohorts))

    def cohort(self) -> DelayedCohort:
        """Declare all of it."""
        course, missed = self.course, self.missed
        starts = [
            Stage(course.first, s) for s in missed.chain.states if s.name in missed.start.names
        ]
        if not course.is_continuous:
            starts += [to for name in missed.start.names for to in course.found_in(name)]
        stages = list(dict.fromkeys(starts))
        shares = {
            stage.name: self._value(f"start.{stage.name}", self._share_in(stage))
            for stage in stages
        }
        for stage in stages:  # it grows as it is read
            stages += [to for to in course.targets(stage) if to not in stages]
        size = sum(stage.state.tunnel if stage.state else 1 for stage in stages)
        self.place.limit(MAX_STATES, (size, "health states, before and after being found,"))
        stages.sort(key=self._position)
        label = self.label
        chain = replace(
            missed.chain,
            name=self.name,
            label=label,
            has_age=any(own.chain.has_age for own in self.cohorts),
            states=tuple(map(self._state, stages)),
            place=self.place,
        )
        self._declare_timing(chain)
        start, named = Partition(shares, missed.start.place), {s.name: s for s in stages}
        cohort = DelayedCohort(
            self.name,
            label,
            chain,
            start,
            {},
            missed.rates,
            self._siblings(),
            self.place,
            course,
            named,
        )
        if course.is_continuous:  # so that it takes the same steps as those it is compared with
            cohort.siblings.cohorts.append(
                _Sibling(cohort.name, label, cohort.inputs, {}, cohort.starting)
            )
        for measure in MEASURES:
            own = Total(cohort, measure, measure in DISCOUNTED)
            self.values.derive(f"{self.name}.{measure}", own, self.place)
        return cohort

    def amounts(
        self, name: str, find: Callable[[Scope], Amounts], inputs: frozenset[str]
    ) -> tuple[str, str]:
        """Declare a cost, by category, and QALYs."""

        def declare(key: str, make: Callable[[Scope], Expression]) -> str:
            return self.values.derive(f"{self.name}.{name}.{key}", Made(make, inputs), self.place)

        def part(category: str) -> Callable[[Scope], Expression]:
            def make(scope: Scope) -> Expression:
                costs = {c: own for (measure, c), own in find(scope).items() if measure == "cost"}
                # A replacement may bring a category that was not written.
                return add_up(
                    own for c, own in costs.items() if category == (c if c in written else "")
                )

            return make

        graph = self.values.graph()
        written = dict.fromkeys(["", *(c for n in sorted(inputs) for c in categories(graph, n))])
        parts = {category: declare(f"cost: {category}", part(category)) for category in written}
        cost = self.values.split(f"{self.name}.{name}.cost", parts, self.place)
        return cost, declare("qalys", lambda scope: find(scope).get(QALYS, ZERO))

    @cached_property
    def read_at_start(self) -> frozenset[str]:
        """The values behind any visits before the first cycle."""
        names = [f"{self.name}.{key}" for own in self.cohorts for key in own.chain.timing]
        replaced = (value.definition.inputs for value in self.missed.replacements.values())
        return self.course.delay.names.union(names, self.missed.start.names.values(), *replaced)

    def _position(self, stage: Stage) -> tuple[int, int]:
        states = stage.phase.cohort.chain.states if stage.phase.cohort else ()
        return self.course.phases.index(stage.phase), states.index(
            stage.state
        ) if stage.state else 0

    def _siblings(self) -> Siblings:
        """By cycles, any gap from continuous time is judged on the cohorts as they were written."""
        is_judged = any(own.chain is self.missed.chain for own in self.cohorts[1:])
        if is_judged and not self.course.is_continuous:
            return Siblings((), {})
        return self.missed.siblings

    def _value(self, name: str, make: Callable[[Scope], Expression], finite: bool = True) -> str:
        value = Value(Made(make, self.inputs), self.place, finite=finite)
        return self.values.add(f"{self.name}.{name}", value)

    def _share_in(self, stage: Stage) -> Callable[[Scope], Expression]:
        return lambda scope: self.course.start(scope)[0][stage]

    def _declare_timing(self, chain: Chain) -> None:
        """Each reads no more than it must: what rests on a cycle's length is not varied."""
        graph, place = self.values.graph(), self.place
        for key, name in chain.timing.items():
            read = {own.chain.timing[key] for own in self.cohorts if key in own.chain.timing}
            withs = [(target, v) for own in self.cohorts for target, v in own.replacements.items()]
            for _ in withs:  # one replacement may read another
                behind = graph.behind(read)
                reaching = (v for target, v in withs if graph.resolve(target, v.place) in behind)
                read = read.union(*(value.definition.inputs for value in reaching))
            made = Made(lambda scope, key=key: self.course.timing(key, scope), frozenset(read))  # type: ignore[misc]
            why = f"this follows from {self.missed.chain.name}.{key}. Replace that."
            self.values.add(name, Value(made, place, irreplaceable=why))

    def _state(self, stage: Stage) -> State:
        name, written = f"states.{stage.name}", stage.state
        if written is None:
            nothing = self.values.derive(f"{self.name}.{name}: nothing", total([]), self.place)
            stay = (Move(stage.name, None),)
            return State(stage.name, stage.name, False, 1, nothing, nothing, stay, self.place)

        def plan(scope: Scope) -> Plan:
            key = (self.course, stage)
            return scope.remember(key, self.inputs, lambda owner: self.course.plan(stage, owner))

        cost, utility = self.amounts(name, lambda scope: plan(scope).rewards, self.inputs)
        targets = self.course.targets(stage)
        moving = [to for to in targets if to != stage or not self.course.is_continuous]
        moves = [self._move(f"{name}.to.{to.name}", to, plan) for to in moving]
        if self.course.is_continuous:
            rates = tuple(str(move.chance) for move in moves)
            moves = [self._competing(move, rates, f"{self.name}.{name}") for move in moves]
            moves.append(Move(stage.name, None))
        else:  # one takes the rest, so that a check can set the others
            rest = next((at for at, to in enumerate(moving) if to == stage), 0)
            moves[rest] = replace(moves[rest], chance=None)
        if stage.phase != self.course.first:
            tolled = {move.to for move in written.moves if move.cost or move.qalys}
            moves = [
                move if to.state and to.state.name in tolled else Move(move.to, move.chance)
                for move, to in zip(moves, [*moving, stage], strict=False)
            ]
        phase = stage.phase.cohort.label if stage.phase.cohort else ""
        is_plain = stage.phase.cohort and stage.phase.name == stage.phase.cohort.name
        label = f"{written.label} ({phase if is_plain else stage.phase.name})"
        return replace(
            written, name=stage.name, label=label, cost=cost, utility=utility, moves=tuple(moves)
        )

    def _move(self, name: str, to: Stage, plan: Callable[[Scope], Plan]) -> Move:
        """Its `chance` is the name of its size, which in continuous time is a rate."""
        key = f"{name}.rate" if self.course.is_continuous else name
        size = self._value(key, lambda scope: plan(scope).routes[to].size, finite=False)
        return Move(
            to.name,
            size,
            *self.amounts(name, lambda scope: plan(scope).routes[to].tolls, self.inputs),
        )

    def _competing(self, move: Move, rates: tuple[str, ...], state: str) -> Move:
        rate = str(move.chance)
        competing = Competing(rate, rates, f"{self.name}.cycle_years", state)
        return replace(
            move, chance=self.values.derive(rate.removesuffix(".rate"), competing, self.place)
        )
