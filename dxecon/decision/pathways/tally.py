"""The evaluator: rows of values through a strategy's tree, on whole arrays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree, children, opening
from dxecon.decision.people import STATE, by_state
from dxecon.decision.structure import Structure
from dxecon.decision.varying import pick
from dxecon.formulas.formula import SHARE
from dxecon.graph.scope import ROUNDING, Scope
from dxecon.graph.streams import Array
from dxecon.spec.sections.by import TRUE_STATE, By, Varying

K = TypeVar("K")


@dataclass(frozen=True)
class Charge:
    payoff: Payoff
    scope: Scope
    reach: Array  # the share of each state that bears it: (state, row)


@dataclass(frozen=True)
class Tally:
    """What one strategy does to the people in each state. Arrays are (state, row)."""

    states: tuple[str, ...]
    shares: Array
    actions: Mapping[str, Array]
    tests: Mapping[str, Array]
    charges: list[Charge]

    @cached_property
    def cost(self) -> Array:
        return self._total(lambda payoff: payoff.cost)

    @cached_property
    def qalys(self) -> Array:
        return self._total(lambda payoff: payoff.qalys)

    @cached_property
    def life_years(self) -> Array:
        return self._total(lambda payoff: payoff.life_years)

    def per_person(self, in_each_state: Array) -> Array:
        return (self.shares * in_each_state).sum(axis=STATE)

    def _total(self, part: Callable[[Payoff], Varying[str] | None]) -> Array:
        total = np.zeros((len(self.states), 1))
        for charge in self.charges:
            if (amount := part(charge.payoff)) is not None:
                values = in_states(charge.scope, amount, self.states)
                if values.any():
                    total = total + charge.reach * values
        return total


def in_states(scope: Scope, value: Varying[str], states: tuple[str, ...]) -> Array:
    if not isinstance(value, By):
        return scope[value]
    return by_state([scope[pick(value, {TRUE_STATE: state})] for state in states])


def opening_scope(structure: Structure, strategy: str, scope: Scope) -> Scope:
    """The scope in which a strategy meets its people: under any `with` above its first branch."""
    for step in opening(structure.strategies[strategy]):
        scope = scope.replace(step.replacements or {})
    return scope


def scopes_of(tree: Tree, scope: Scope) -> Iterator[tuple[Tree, Scope]]:
    """Each node, from the top down, with the scope that holds at it."""
    inner: dict[tuple[Scope, int], Scope] = {}
    waiting = [(tree, scope)]
    while waiting:
        node, scope = waiting.pop()
        if isinstance(node, Step) and node.replacements:
            if (key := (scope, id(node.replacements))) not in inner:
                inner[key] = scope.replace(node.replacements)
            scope = inner[key]
        yield node, scope
        waiting += [(child, scope) for child in reversed(children(node))]


def walk(structure: Structure, tree: Tree, scope: Scope) -> Iterator[tuple[Tree, Scope, Array]]:
    """Each node, with the scope that holds at it and the share of each state that reaches it."""
    states = structure.people.states
    reaches = [np.ones((len(states), 1))]
    for node, inner in scopes_of(tree, scope):
        yield node, inner, (reach := reaches.pop())
        match node:
            case Step():
                reaches.append(reach)
            case Split():
                chances = structure.joint.conditional(inner, node.test, node.known)
                reaches += [reach * chance for chance in chances[::-1]]
            case Chance():
                chance = in_states(inner, node.chance, states)
                reaches += [reach * (1 - chance), reach * chance]


def tally(structure: Structure, strategy: str, scope: Scope) -> Tally:
    tests: dict[str, Array] = {}
    actions: dict[str, Array] = {}
    endings: dict[tuple[str, Scope], Array] = {}
    borne: dict[tuple[Payoff, Scope], Array] = {}
    for node, inner, reach in walk(structure, structure.strategies[strategy], scope):
        if isinstance(node, Leaf):
            _add(endings, (node.action, inner), reach)
        elif isinstance(node, Step):
            if node.payoff:
                _add(borne, (node.payoff, inner), reach)
            for test in node.tests:
                _add(tests, test, reach)
                _add(borne, (structure.tests[test].payoff, inner), reach)
    for (action, inner), reach in endings.items():
        _add(actions, action, reach)
        for payoff, share in outcome_shares(structure, f"the strategy {strategy!r}", action, reach):
            borne[payoff, inner] = share
    shares = structure.people.shares(opening_scope(structure, strategy, scope))
    scopes = {inner: inner for _, inner in borne}
    if structure.shares_used:
        reached = {f"{SHARE}({name})": reach for name, reach in (actions | tests).items()}
        numbers = {
            name: (shares * reached.get(name, 0)).sum(axis=STATE) for name in structure.shares_used
        }
        scopes = {inner: inner.at(numbers) for inner in scopes}
    charges = [Charge(payoff, scopes[inner], reach) for (payoff, inner), reach in borne.items()]
    return Tally(structure.people.states, shares, actions, tests, charges)


def outcome_shares(
    structure: Structure, who: str, action: str, reach: Array
) -> Iterator[tuple[Payoff, Array]]:
    """The outcome of an action in each state, with `reach` in that state alone."""
    states, outcomes = structure.people.states, structure.outcomes
    for at, state in enumerate(states):
        if payoff := outcomes.payoffs.get((state, action)):
            yield payoff, reach * np.eye(len(states))[:, at, None]
        elif reach[at].max() > ROUNDING:
            raise (outcomes.place / state).error(
                f"the outcome of {action!r} in the state {state!r} is missing, and {who} reaches "
                f"it. Add `{action}: {{cost: ..., qalys: ...}}` under `{state}`, or `{action}: "
                "{}` for none."
            )


def _add(totals: dict[K, Array], key: K, amount: Array) -> None:
    totals[key] = totals[key] + amount if key in totals else amount
