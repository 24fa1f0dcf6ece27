"""A delay as it has been read: when missed people come back, and where each visit leads."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dxecon.decision.delays.amounts import ONE, ZERO, Amounts, amounts_of, times, unless, weighted
from dxecon.decision.markov.chain import CLOCKS, State
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.pathways.flow import Flow, chances_at_forks
from dxecon.decision.pathways.mixtures import Mixture, share_in_mixture
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.sources import ACTION, STEP
from dxecon.decision.pathways.tree import Tree
from dxecon.decision.people import InState
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.varying import pick
from dxecon.graph.expressions.nodes import Expression, Labelled, add_up
from dxecon.graph.scope import Scope
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE

HEADING = "Delays"


class Phase(NamedTuple):
    """How people live once an action has been taken."""

    cohort: Cohort | None  # None after an outcome that says `cohort: none`
    region: int  # of the visit's pathway, whose `with` holds there
    name: str


class Ending(NamedTuple):
    """A way in which a visit ends the delay, for people in one true state."""

    entry: int  # of the visit's flow
    phase: Phase
    payoff: Payoff  # the outcome's own amounts
    mixture: Mixture | None


class Found(NamedTuple):
    """The same as nodes."""

    phase: Phase
    chance: Expression
    amounts: Amounts


class Visit(NamedTuple):
    """What becomes of one person who comes back."""

    found: list[Found]
    chance: Expression  # of not being missed again
    amounts: Amounts  # of its tests and steps, on average


class Marks(NamedTuple):
    """Values that are 0 in the model. An analysis sets one to tell a delay's costs apart."""

    ahead: str  # 1 leaves out visits that are counted at the start of the cycle in which they fall
    outcomes: str  # 1 leaves out the own amounts of the outcomes in which visits end
    uses: Mapping[str, str]  # by test and action: a cost for each time that a visit has it


@dataclass(frozen=True, eq=False)
class Delay:
    """The `found` of one outcome."""

    name: str
    state: str  # the true state and the action of that outcome
    action: str
    after: str | None  # the name of a fixed delay
    rates: Mapping[str, str]  # or else of the rate of coming back, by health state
    returning: tuple[str, ...]  # the health states in which people come back
    visits: int  # the most, after a fixed delay
    tree: Tree
    flow: Flow
    joint: Joint
    endings: Mapping[str, list[Ending]]  # by true state
    moves: Mapping[str, str]
    time: str  # what becomes of that clock: "continues", "restarts", or "" if it is not said
    is_independent: bool  # whether the model says so of each visit's results
    marks: Marks
    names: frozenset[str]  # the values that its timing and its visits read
    place: Place

    @cached_property
    def can_miss_again(self) -> bool:
        """Whether a visit can end in the action that began the delay."""
        ends = (place.source for place in self.flow.places if place.source.kind == ACTION)
        return any(source.name == self.action for source in ends)

    def true_state(self, health_state: str) -> str:
        """As in a programme, a health state that is named after a true state is that state."""
        return health_state if health_state in self.joint.people.states else self.state

    def entered(self, phase: Phase, health_state: str) -> State | None:
        """The state of a phase in which someone goes on who was found in this one."""
        name = self.moves.get(health_state, health_state)
        states = phase.cohort.chain.states if phase.cohort else ()
        return next((state for state in states if state.name == name), None)

    def visit(self, scope: Scope, health_state: str) -> Visit:
        """One visit, by a person in this state."""
        state = self.true_state(health_state)
        return scope.remember((self, state), self.names, lambda owner: self._visit(owner, state))

    def _visit(self, scope: Scope, state: str) -> Visit:
        scopes = self.flow.scopes(scope)
        forks = chances_at_forks(self.joint, self.flow, scopes)
        if any(not fork.axes.isdisjoint(CLOCKS) for fork in forks):
            raise (self.place / "then").error(
                "a test's accuracy or a chance here changes with age or time, which a delay cannot "
                "follow. Give it one value."
            )
        reaches = self.flow.written_out(*forks)[1]

        def reach(entry: int) -> Expression:
            if reaches[entry] is ONE:
                return ONE
            label = f"{self.name}: share of visits with {self.flow.places[entry].source.name}"
            in_state = InState(self.joint.people.states.index(state)).of(reaches[entry])
            return Labelled(label, HEADING).of(in_state)

        def amounts(entry: int, payoff: Payoff | None) -> Amounts:
            assert payoff
            names = (pick(own, {TRUE_STATE: state}) for own in (payoff.cost, payoff.qalys))
            return amounts_of(scopes[self.flow.places[entry].region], *names)

        found, kept = [], unless(scope, self.marks.outcomes)
        for entry, phase, payoff, mixture in self.endings[state]:
            share = ONE
            if mixture and phase.cohort:
                share = share_in_mixture(mixture, phase.cohort, scopes[phase.region])
            own = weighted([(kept, amounts(entry, payoff))])
            found.append(Found(phase, times(reach(entry), share), own))
        on_the_way: list[tuple[Expression, Amounts]] = []
        for entry, (source, *_) in enumerate(self.flow.places):
            if source.kind != ACTION:
                on_the_way.append((reach(entry), amounts(entry, source.payoffs[state])))
            if source.kind != STEP:
                mark = amounts_of(scope, self.marks.uses[source.name], None)
                on_the_way.append((reach(entry), mark))
        chance = add_up(each.chance for each in found) if found else ZERO
        return Visit(found, chance if self.can_miss_again else ONE, weighted(on_the_way))
