"""A strategy's ledger: each test, step and action, who reaches it, and what it costs and gives.

Totals, counts of resources and breakdowns are all sums over it. Arrays are (state, row).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dxecon.decision.pathways.flow import chances_at_forks, scope_at
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.sources import ACTION, STEP, TEST, Source
from dxecon.decision.pathways.tree import Tree
from dxecon.decision.pathways.versions import kinds_under, opening_scope
from dxecon.decision.people import STATE
from dxecon.decision.screening.persistence import tilt_of
from dxecon.decision.structure import Structure
from dxecon.formulas.formula import SHARE
from dxecon.graph.expressions.nodes import Expression, Item, Kind, Labelled, add_up, product
from dxecon.graph.expressions.rows import ROUNDING, Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import Levels


class Entry(NamedTuple):
    source: Source
    scope: Scope  # the values that hold where it falls
    reach: Expression  # the share of each state that bears it


class Group(NamedTuple):
    """The people who have one combination of levels of traits. With no trait, it is everyone."""

    levels: Levels
    share: Expression | None
    flow: Expression
    entries: list[Entry]  # in the order of the flow's


@dataclass(frozen=True)
class PerPerson(Kind):
    """A mean over people. Its arguments are each state's share, and a value in each state."""

    keeps_to_rows = True

    def compute(self, rows: Rows, *args: Expression) -> Array:
        shares, in_each = args
        return (rows[shares] * rows[in_each]).sum(axis=STATE)


@dataclass(frozen=True)
class _Borne(Kind):
    """The sum of reach times amount. Its arguments are those two, for each entry in turn."""

    states: int

    keeps_to_rows = True

    def compute(self, rows: Rows, *args: Expression) -> Array:
        total = np.zeros((self.states, 1))
        for reach, amount in zip(args[::2], args[1::2], strict=True):
            if rows[amount].any():  # most tests have no QALYs
                total = total + rows[reach] * rows[amount]
        return total

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        return add_up(reach * amount for reach, amount in zip(args[::2], args[1::2], strict=True))


@dataclass(frozen=True)
class Ledger:
    """What one strategy does to the people in each state."""

    states: tuple[str, ...]
    rows: Rows
    people: Expression  # the share in each state
    groups: tuple[Group, ...]
    entries: tuple[Entry, ...]

    def total(self, measure: str) -> Expression:
        """Of `cost`, `qalys` or `life_years`, for one person in each state."""
        pairs = ((e.reach, e.source.amount(measure, e.scope)) for e in self.entries)
        return _Borne(len(self.states)).of(*(node for pair in pairs for node in pair))

    def share(self, name: str) -> Expression:
        """Of all people, for a name such as `share(treat)`."""
        own = (e for e in self.entries if e.source.kind != STEP and name == share_of(e.source.name))
        return add_up(PerPerson().of(self.people, entry.reach) for entry in own)

    def with_shares(self, shares: Mapping[str, Expression]) -> "Ledger":
        """The same, where costs and QALYs read these for `share()`."""
        scopes = {each: each.with_nodes(shares) for each in {e.scope for e in self.entries}}
        return replace(self, entries=tuple(e._replace(scope=scopes[e.scope]) for e in self.entries))

    @cached_property
    def cost(self) -> Array:
        return self.rows[self.total("cost")]

    @cached_property
    def qalys(self) -> Array:
        return self.rows[self.total("qalys")]

    @property
    def shares(self) -> Array:
        return self.rows[self.people]

    @cached_property
    def tests(self) -> dict[str, Array]:
        """The share of each state that has each test."""
        return self._reaching(TEST)

    @cached_property
    def actions(self) -> dict[str, Array]:
        """The share of each state that ends in each action."""
        return self._reaching(ACTION)

    def per_person(self, in_each_state: Array) -> Array:
        return (self.shares * in_each_state).sum(axis=STATE)

    def payoffs(self) -> Iterator[tuple[Payoff, Scope]]:
        """Each payoff that someone may bear, with the values that hold for it."""
        found = (
            (payoff, e.scope)
            for e in self.entries
            for payoff in e.source.payoffs.values()
            if payoff
        )
        return iter(dict.fromkeys(found))

    def _reaching(self, kind: str) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for source, _, reach in self.entries:
            if source.kind == kind:
                found[source.name] = found.get(source.name, 0) + self.rows[reach]
        return found


def share_of(step: str) -> str:
    """The name by which a formula reads the share of people who have a test or an action."""
    return f"{SHARE}({step})"


def ledger_of(
    structure: Structure, strategy: str, scope: Scope, rows: Rows | None = None
) -> Ledger:
    """The ledger of a strategy, with every `with` in it applied. `rows` may be `SideBySide`."""
    rows, opening = rows or scope.rows, opening_scope(structure, strategy, scope)
    people, groups = structure.people.expression(opening), []
    for levels, own in kinds_under(structure, strategy, scope):
        groups.append(_group(structure, strategy, levels, _share(structure, levels, opening), own))
    for node in (*(group.flow for group in groups), people):
        rows[node]  # a fault in a probability comes before any in a cost
    entries = [entry for group in groups for entry in group.entries]
    entries.sort(key=lambda entry: entry.source.kind == ACTION)
    for source, _, reach in entries:
        for at, (state, payoff) in enumerate(source.payoffs.items()):
            if payoff is None and rows[reach][at].max() > ROUNDING:
                raise _no_outcome(structure, strategy, state, source.name)
    ledger = Ledger(structure.people.states, rows, people, tuple(groups), tuple(entries))
    if not structure.shares_used:
        return ledger
    return ledger.with_shares(
        {
            name: Labelled(name, "Shares of people", strategy).of(ledger.share(name))
            for name in structure.shares_used
        }
    )


def _share(structure: Structure, levels: Levels, scope: Scope) -> Expression | None:
    """Of the people who have these levels. Traits are independent of each other."""
    for trait in levels:
        structure.traits[trait].evaluate(scope)  # which checks that its shares sum to one
    names = [structure.traits[trait].names[level] for trait, level in levels.items()]
    return product(map(scope.expression, names)) if names else None


def _group(
    structure: Structure, strategy: str, levels: Levels, share: Expression | None, scope: Scope
) -> Group:
    joint, kind = structure.joint, structure.flow(strategy)
    scopes, entries = kind.scopes(scope), []
    flow = kind.of(*chances_at_forks(joint, kind, scopes))
    for at, (source, region, seen) in enumerate(kind.places):
        inner, reach = scopes[region], Item(at).of(flow)
        if seen:  # results on the way into a programme say something of the z that it shares
            programme = structure.programmes[source.name]
            results = [(test, result, scopes[done_in]) for test, result, done_in in seen]
            inner = inner.with_nodes(
                {programme.tilt: tilt_of(joint, programme.latent(inner), results)}
            )
        entries.append(Entry(source, inner, share * reach if share else reach))
    return Group(levels, share, flow, entries)


def walk(structure: Structure, strategy: str, scope: Scope) -> Iterator[tuple[Tree, Scope, Array]]:
    """Each node from the top down, the scope at it, and the share of each state that reaches it.

    The share is of all kinds of people together, and the scope is that of the first kind.
    """
    flow, opening = structure.flow(strategy), opening_scope(structure, strategy, scope)
    kinds = kinds_under(structure, strategy, scope)
    scopes = [flow.scopes(own) for _, own in kinds]
    shares = [_share(structure, levels, opening) for levels, _ in kinds]
    weights = [scope.rows[share] if share else 1 for share in shares]
    each = [flow.reaches(scope.rows, *chances_at_forks(structure.joint, flow, s)) for s in scopes]
    for stop, *reaches in zip(flow.stops, *each, strict=True):
        reach = np.asarray(sum(w * own for w, own in zip(weights, reaches, strict=True)))
        yield stop.node, scope_at(structure.joint, stop, scopes[0]), reach


def _no_outcome(structure: Structure, strategy: str, state: str, action: str) -> Exception:
    return (structure.outcomes.place / state).error(
        f"the outcome of {action!r} in the state {state!r} is missing, and the strategy "
        f"{strategy!r} reaches it. Add `{action}: {{cost: ..., qalys: ...}}` under `{state}`, or "
        f"`{action}: {{}}` for none."
    )
