"""Whether everyone's remaining life is counted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.tree import Leaf, Step, children, opening
from dxecon.decision.pathways.versions import scopes_of
from dxecon.decision.screening.families import schedule_families
from dxecon.decision.structure import Structure
from dxecon.decision.varying import pick
from dxecon.errors import InputError
from dxecon.graph.definitions import Computed, Unbound
from dxecon.graph.distributions.joint_inputs import Column
from dxecon.graph.evidence import Accuracy
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph
from dxecon.graph.population_average import Setting
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.outcomes import NO_COHORT

COST, QALYS, LIFE_YEARS = range(len(MEASURES))
# Every cohort's totals are set to the first and then, a measure at a time, to the second.
SMALL, LARGE = 0.01, 1e6
LEAST_RISE = 1e-3  # any less is rounding


def cohort_totals(structure: Structure) -> dict[str, tuple[Cohort, str]]:
    """The cohort and measure of each name such as `early.qalys`."""
    return {
        f"{name}.{measure}": (cohort, measure)
        for name, cohort in structure.cohorts.items()
        for measure in MEASURES
    }


def totals_read(structure: Structure, graph: Graph, names: Iterable[str]) -> list[str]:
    """The cohorts' totals that these values read, but not those that such a cohort reads."""
    totals, found = cohort_totals(structure), []
    waiting = list(dict.fromkeys(names)) if totals else []
    seen = set(waiting)
    for name in waiting:  # it grows as it is read
        node = graph.values[name].definition
        # A total may have been replaced by a formula of others.
        if name in totals and not (
            isinstance(node, Computed) and totals_read(structure, graph, node.inputs)
        ):
            found.append(name)
        else:
            waiting += sorted(node.inputs - seen)
            seen |= node.inputs
    return found


@dataclass(frozen=True)
class _Ending:
    """People of one true state who end in one action."""

    action: str
    strategy: str  # empty for the outcome alone, as the pathway search meets it
    # Whether its (cost, QALYs, life years) rise with the totals of (cost, QALYs, life years).
    rises: NDArray[np.bool_]

    @property
    def takes_lifetime(self) -> bool:
        return bool(self.rises.diagonal().any() or self.rises[QALYS].any())


def forgotten_cohorts(structure: Structure) -> list[str]:
    """Outcomes that end people's lives in silence, while others in their true state live on.

    An amount takes a lifetime if it rises when all cohorts' totals do. So a mixture of cohorts
    does, and the difference between two does not.
    """
    if not structure.cohorts:
        return []
    scope, outcomes = _probe(structure), structure.outcomes
    found: dict[tuple[str, str], str] = {}
    for state in structure.people.states:
        alone = [
            _Ending(action, "", _rise(structure, state, payoff, scope) > LEAST_RISE)
            for (own, action), payoff in outcomes.payoffs.items()
            if own == state
        ]
        for endings in (alone, list(_endings(structure, state, scope))):
            for ending, lost, other in _losses(structure, state, endings):
                message = _message(structure, state, ending, lost, other)
                found.setdefault((state, ending.action), message)
    return [*found.values(), *_unfollowed_states(structure, scope)]


def _unfollowed_states(structure: Structure, scope: Scope) -> Iterator[str]:
    """A strategy that changes the mix of true states moves people between their outcomes too."""
    outcomes = structure.outcomes
    moving = (name for name in structure.exemplars if _changes_people(structure, name))
    if (strategy := next(moving, None)) is None:
        return
    if not _have_rewards(structure, QALYS):
        return  # the cost of a disease is rightly borne only by those who have it
    followed = [
        state
        for state in structure.people.states
        if any(ending.rises[QALYS].any() for ending in _endings(structure, state, scope))
    ]
    for state, action in outcomes.payoffs if followed else ():
        if state not in followed and (state, action) not in outcomes.without_cohort:
            yield (
                f"{outcomes.place / state / action}: no cohort counts these people's remaining "
                f"life, though one does in the state {followed[0]}, and the strategy "
                f"{strategy!r} changes how many are in each. {_remedy(structure)}"
            )


def _changes_people(structure: Structure, strategy: str) -> bool:
    graph = structure.graph
    withs = [step.replacements for step in opening(structure.strategies[strategy])]
    replaced = {name for own in withs if own for name in graph.expand(own)}
    return bool(replaced) and not graph.behind(structure.people.names).isdisjoint(replaced)


def _probe(structure: Structure) -> Scope:
    """Inputs at their means, but for any that would need a fit or a pathway, in four rows."""
    graph = structure.graph
    numbers: dict[str, float | Array] = {
        name: 0.5
        for name, value in graph.values.items()
        if isinstance(value.definition, Column | Accuracy | Setting | Unbound)
    }
    for name, (_, measure) in cohort_totals(structure).items():
        numbers[name] = np.where(np.array(["", *MEASURES]) == measure, LARGE, SMALL)
    return Scope(graph, Rows(1, structure.settings.seed, at_means=True)).at(numbers, hold=True)


def _rise(structure: Structure, state: str, payoff: Payoff, scope: Scope) -> Array:
    """How far each of a payoff's measures rises with the cohorts' totals of each measure."""
    rise = (
        np.eye(len(MEASURES)) * LARGE
        if payoff.cohort or payoff.programme
        else np.zeros((len(MEASURES),) * 2)
    )
    for at, measure in enumerate(MEASURES):
        name = pick(getattr(payoff.own or payoff, measure), {TRUE_STATE: state})
        if name and totals_read(structure, scope.graph, [name]):
            try:
                rise[at] += scope[name][1:] - scope[name][0]
            except InputError:  # the formula refuses such totals, so reading one must do
                rise[at, at] += LARGE
    return rise


def _endings(structure: Structure, state: str, scope: Scope) -> Iterator[_Ending]:
    """Each leaf of each strategy, under its `with` and with what the nodes above it add."""
    rise = cache(partial(_rise, structure, state))
    for strategy, *_ in schedule_families(structure, structure.strategies):
        waiting = [np.zeros((len(MEASURES),) * 2)]
        for node, inner in scopes_of(structure, strategy, scope):
            so_far = waiting.pop()
            if isinstance(node, Step) and node.payoff:
                so_far = so_far + rise(node.payoff, inner)
            elif isinstance(node, Leaf) and (
                payoff := structure.outcomes.payoffs.get((state, node.action))
            ):
                yield _Ending(node.action, strategy, so_far + rise(payoff, inner) > LEAST_RISE)
            waiting += [so_far] * len(children(node))


def _losses(
    structure: Structure, state: str, endings: list[_Ending]
) -> Iterator[tuple[_Ending, str, _Ending]]:
    """Each ending that lacks something, what that is, and an ending that has it."""
    outcomes = structure.outcomes
    # Cohorts with no utilities, read only for their cost, are streams of cost like any typed one.
    streams = not _have_rewards(structure, QALYS) and not any(
        e.rises[QALYS:].any() for e in endings
    )
    whole = next((ending for ending in endings if ending.takes_lifetime and not streams), None)
    parts = {
        (at, words): next((ending for ending in endings if ending.rises[at, at]), None)
        for at, words in ((COST, "costs"), (QALYS, "QALYs"))
        if _have_rewards(structure, at)
    }
    for ending in endings:
        if whole is None or (state, ending.action) in outcomes.without_cohort:
            continue
        if not ending.takes_lifetime:
            yield ending, "remaining life", whole
        for (at, words), other in parts.items():
            if other and not ending.rises[at].any():
                yield ending, f"lifetime {words}", other


def _have_rewards(structure: Structure, at: int) -> bool:
    """Whether any cohort has costs, or QALYs, written for its states or moves."""
    graph = structure.graph
    states = [state for cohort in structure.cohorts.values() for state in cohort.chain.states]
    names = [state.cost if at == COST else state.utility for state in states]
    names += [getattr(move, MEASURES[at]) for state in states for move in state.moves]
    return any(graph.values[other].text for other in graph.behind(filter(None, names)))


def _message(structure: Structure, state: str, ending: _Ending, lost: str, other: _Ending) -> str:
    def under(each: _Ending) -> str:
        return f" under the strategy {each.strategy!r}" if each.strategy else ""

    return (
        f"{structure.outcomes.place / state / ending.action}: no cohort counts these people's "
        f"{lost}{under(ending)}, though one does for those in the state {state} who get "
        f"{other.action}{under(other)}. {_remedy(structure)}"
    )


def _remedy(structure: Structure) -> str:
    remedy = (
        "Give this outcome a cohort too or, if its own amounts are all that follows, write "
        f"`cohort: {NO_COHORT}`."
    )
    if NO_COHORT in structure.cohorts:
        remedy += f" For that, first rename your cohort {NO_COHORT!r}."
    return remedy
