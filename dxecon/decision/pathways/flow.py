"""People flowing down a strategy's tree, as one node of the graph. Arrays are (state, row)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dxecon.decision.pathways.beliefs import as_known, probability_of, reaches
from dxecon.decision.pathways.sources import Source, Sources
from dxecon.decision.pathways.tree import (
    Chance,
    Judgement,
    Leaf,
    Split,
    Step,
    Tree,
    children,
    nodes,
    opening,
)
from dxecon.decision.people import in_states
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.varying import each
from dxecon.graph.expressions.nodes import Expression, Item, Kind, add_up, as_expression, product
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import having, kinds_of_people, level_name


@dataclass(frozen=True)
class Branch(Kind):
    """The share of each state on one branch, which an export shows at its depth in the tree."""

    label: str
    depth: int

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        return args[0]


class Stop(NamedTuple):
    """A node of a tree, with what holds there."""

    node: Tree
    region: int
    done_in: Mapping[str, int]  # the region of each test that has been done or read, in that order
    entries: list[int]  # those that it adds to


class EntryPlace(NamedTuple):
    """What an entry of a ledger is."""

    source: Source
    region: int
    seen: tuple[tuple[str, str, int], ...]  # each watched test, its result and its region


class Flow(Kind):
    """The share of each state that reaches each entry of a ledger.

    Its arguments are the chances at each fork, from the top down: those of a test's results, or
    that of a chance node's `yes`. Region 0 has the model's own values. Each `with` starts one.
    """

    keeps_to_rows = True

    def __init__(self, tree: Tree, sources: Sources, states: int) -> None:
        self.states, self.stops = states, list[Stop]()
        self._withs: list[tuple[int, Mapping[str, Value]]] = []  # each with the region around it
        places: dict[EntryPlace, int] = {}
        regions: dict[tuple[int, int], int] = {}  # many paths may lead to one written `with`
        waiting: list[tuple[int, Mapping[str, int], Mapping[str, str]]] = [(0, {}, {})]
        for node in nodes(tree):
            region, done_in, known = waiting.pop()
            if isinstance(node, Step) and node.replacements:
                if (key := (region, id(node.replacements))) not in regions:
                    self._withs.append((region, node.replacements))
                    regions[key] = len(self._withs)
                region = regions[key]
            if new := [test for test in _tests_at(node) if test not in done_in]:
                done_in = {**done_in, **dict.fromkeys(new, region)}
            entries = []
            for source in sources.at(node):
                seen = tuple((t, r, done_in[t]) for t, r in known.items() if t in source.watched)
                entries.append(places.setdefault(EntryPlace(source, region, seen), len(places)))
            self.stops.append(Stop(node, region, done_in, entries))
            if isinstance(node, Split):
                waiting += [(region, done_in, {**known, node.test: r}) for r in node.branches][::-1]
            else:
                waiting += [(region, done_in, known)] * len(children(node))
        self.places = list(places)
        self.opening = sum(bool(step.replacements) for step in opening(tree))  # the people's region

    def scopes(self, scope: Scope) -> list[Scope]:
        """The values that hold in each region."""
        found = [scope]
        for around, replacements in self._withs:
            found.append(found[around].under_with(replacements))
        return found

    def way_to(self, node: Tree) -> list[tuple[Stop, str]]:
        """Each fork above a node, from the top down, with the branch that leads there."""
        way = []
        while node in self._above:
            way.append(self._above[node])
            node = way[-1][0].node
        return [(stop, branch) for stop, branch in reversed(way) if branch]

    @cached_property
    def _above(self) -> dict[Tree, tuple[Stop, str]]:
        found: dict[Tree, tuple[Stop, str]] = {}
        for stop in self.stops:
            if isinstance(stop.node, Split | Chance):
                found |= {child: (stop, branch) for branch, child in stop.node.branches.items()}
            elif isinstance(stop.node, Step):
                found[stop.node.then] = stop, ""
        return found

    def reaches(self, rows: Rows, *args: Expression) -> Iterator[Array]:
        """The share at each node, from the top down. Only those of one path are held at once."""
        waiting, forks = [np.ones((self.states, 1))], iter(args)
        for node, *_ in self.stops:
            yield (reach := waiting.pop())
            match node:
                case Step():
                    waiting.append(reach)
                case Split():
                    waiting += [reach * chance for chance in rows[next(forks)][::-1]]
                case Chance():
                    yes = rows[next(forks)]
                    waiting += [reach * (1 - yes), reach * yes]

    def compute(self, rows: Rows, *args: Expression) -> dict[int, Array]:
        totals: dict[int, Array] = {}
        for stop, reach in zip(self.stops, self.reaches(rows, *args), strict=True):
            for entry in stop.entries:
                totals[entry] = totals[entry] + reach if entry in totals else reach
        return totals

    def written_out(self, *args: Expression) -> tuple[list[Expression], dict[int, Expression]]:
        """The same as formulas: the share at each node, and the sum for each entry."""
        shares, parts = [], dict[int, list[Expression]]()
        waiting, forks = [(as_expression(1), 0)], iter(args)
        for node, *_, entries in self.stops:
            reach, depth = waiting.pop()
            shares.append(reach)
            for entry in entries:
                parts.setdefault(entry, []).append(reach)
            if isinstance(node, Step):
                waiting.append((reach, depth))
            elif not isinstance(node, Leaf):
                for label, chance in reversed(_branches(node, next(forks))):
                    waiting.append((Branch(label, depth).of(reach * chance), depth + 1))
        return shares, {entry: add_up(own) for entry, own in parts.items()}


def scope_at(joint: Joint, stop: Stop, scopes: Sequence[Scope]) -> Scope:
    """That of its region. For a test's results, each test is instead as it was when it was done."""
    if not isinstance(stop.node, Split) or not stop.region:
        return scopes[stop.region]
    read = {*stop.node.known, stop.node.test}
    done = {test: scopes[region] for test, region in stop.done_in.items() if test in read}
    return joint.as_done(stop.node.test, done)


def chances_at_forks(joint: Joint, flow: Flow, scopes: Sequence[Scope]) -> list[Expression]:
    """The arguments of a flow's node."""
    forks = (stop for stop in flow.stops if isinstance(stop.node, Split | Chance))
    return [_chances_at(joint, flow, stop, scopes) for stop in forks]


def _chances_at(joint: Joint, flow: Flow, stop: Stop, scopes: Sequence[Scope]) -> Expression:
    if isinstance(fork := stop.node, Split):
        return joint.chances(scope_at(joint, stop, scopes), fork.test, fork.known)
    assert isinstance(fork, Chance)
    scope = scopes[stop.region]
    if not isinstance(fork, Judgement):
        return in_states(scope, fork.chance, joint.people.states)
    threshold = scope.expression(fork.threshold)
    threshold = as_known(
        f"Threshold for: {fork.written.label}", threshold, scope, fork.written.place
    )
    return reaches(_probability_at(joint, flow, fork, scopes), threshold)


def _probability_at(
    joint: Joint, flow: Flow, node: Judgement, scopes: Sequence[Scope]
) -> Expression:
    """Among all who have had these results and chances, whatever their unseen traits."""
    way = [(stop, to) for stop, to in flow.way_to(node) if not isinstance(stop.node, Judgement)]
    forks, traits = [stop.node for stop, _ in way], node.written.traits
    names = [name for fork in forks if isinstance(fork, Chance) for name in each(fork.chance)]
    names += joint.names(fork.test for fork in forks if isinstance(fork, Split))
    read = set[str]().union(*(scope.graph.behind(names) for scope in scopes if traits))
    likelihoods = []
    for levels in kinds_of_people(traits, (name for name in traits if level_name(name) in read)):
        own = flow.scopes(scopes[0].redefine(having(traits, levels))) if levels else scopes
        shares = [own[flow.opening].expression(traits[t].names[at]) for t, at in levels.items()]
        taken = (_taking(stop.node, _chances_at(joint, flow, stop, own), to) for stop, to in way)
        likelihoods.append(product([*shares, *taken]))
    prior = joint.people.expression(scopes[flow.opening])
    seen = [f"{_subject(stop.node)} {to}" for stop, to in way]
    name = f"{node.written.label} after {', '.join(seen)}" if seen else node.written.label
    probability = probability_of(node.written.states, joint.people, prior, likelihoods)
    return as_known(name, probability, scopes[0], node.written.place)


def _subject(fork: Tree) -> str:
    assert isinstance(fork, Split | Chance)
    return fork.test if isinstance(fork, Split) else f"{fork.label}:"


def _taking(node: Tree, fork: Expression, branch: str) -> Expression:
    """The chance of one branch."""
    if isinstance(node, Split):
        return Item(list(node.branches).index(branch)).of(fork)
    return fork if branch == "yes" else 1 - fork


def _tests_at(node: Tree) -> tuple[str, ...]:
    if isinstance(node, Step):
        return node.tests + node.further_cutoffs
    return (node.test,) if isinstance(node, Split) else ()


def _branches(node: Split | Chance, fork: Expression) -> list[tuple[str, Expression]]:
    """What each branch is called, and its chance."""
    return [
        (f"{_subject(node)} {answer}{_ending(then)}", _taking(node, fork, answer))
        for answer, then in node.branches.items()
    ]


def _ending(node: Tree) -> str:
    while isinstance(node, Step):
        node = node.then
    return f": {node.action}" if isinstance(node, Leaf) else ""
