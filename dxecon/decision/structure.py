"""A model once it has been read and checked: what the analyses work from."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

from dxecon.decision.analyses import Sweep
from dxecon.decision.calibration.calibration import Calibration
from dxecon.decision.calibration.targets import Target
from dxecon.decision.delays.delay import Delay
from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.labels import labels_of, owner_labels
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.pathways.flow import Flow
from dxecon.decision.pathways.payoffs import Outcomes, Payoff
from dxecon.decision.pathways.sources import Sources
from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree, nodes, opening, withs
from dxecon.decision.people import People
from dxecon.decision.planning.plans import Plans
from dxecon.decision.screening.programmes import Programme, ProgrammeTotal
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import each
from dxecon.display import Labels
from dxecon.effects import Effect
from dxecon.formulas.formula import SHARE
from dxecon.graph.definitions import Partition
from dxecon.graph.distributions.joint_inputs import Joint as JointInput
from dxecon.graph.evidence import Evidence
from dxecon.graph.member_withs import first_like, mentions
from dxecon.graph.named_values import Graph, Value, layers
from dxecon.spec.places import Place
from dxecon.spec.sections.analyses import Research
from dxecon.spec.sections.counts import CountSpec
from dxecon.spec.sections.settings import About, Settings

# Strategies times draws: the most that are held, and that are made unasked where all are alike.
MAX_RESULTS, MOST_COPIES = 40_000_000, 600_000
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Structure:
    title: str
    about: About
    settings: Settings
    effect: Effect
    counts: Mapping[str, CountSpec]
    set_aside: tuple[str, ...]  # the QALYs and utilities that another measure of effect replaces
    graph: Graph
    written: Graph  # before any scenario, subgroup or `--set` replaced a value
    replaced: Mapping[str, Place]  # each value that one of those replaced, and where
    people: People
    evidence: Mapping[str, Evidence]
    joint_inputs: Mapping[str, JointInput]
    joint: Joint
    strategies: Mapping[str, Tree]
    families: Mapping[str, str]  # each strategy's name as it was written, as in "Scan at {c}"
    outcomes: Outcomes
    cohorts: Mapping[str, Cohort]
    traits: Mapping[str, Partition]
    programmes: Mapping[str, Programme]
    subgroups: Partition | None
    sweeps: Mapping[str, Sweep]
    research: Research
    plans: Plans
    targets: Sequence[Target]
    calibration: Calibration | None
    ambiguities: tuple[str, ...]  # those that show only as the sections are read
    place: Place
    reshaped: frozenset[str] = frozenset()  # keys replaced that are not values, such as a tunnel

    @property
    def tests(self) -> Mapping[str, Test]:
        return self.joint.tests

    @property
    def comparator(self) -> str:
        return self.settings.comparator or next(iter(self.strategies))

    @property
    def wtp(self) -> list[float]:
        """The headline values. In a cost comparison, net benefit is minus the cost."""
        return [0.0] if self.effect.is_none else self.settings.wtp

    @cached_property
    def draws(self) -> int:
        """How many to make. Many strategies with nothing uncertain get one, as all would agree."""
        asked = self.settings.draws
        most = MAX_RESULTS if self.settings.given("draws") else MOST_COPIES
        if asked * len(self.strategies) <= most:
            return asked
        values = (self.graph.values, *map(self.graph.expand, self._withs))
        return asked if any(value.random for own in values for value in own.values()) else 1

    @property
    def positive(self) -> list[str]:
        return [action for action in self.outcomes.actions if action in self.settings.positive]

    @cached_property
    def labels(self) -> Labels:
        values = self.written.values
        return labels_of(values, owner_labels(values, self.tests, self.evidence, self.cohorts))

    @cached_property
    def sources(self) -> Sources:
        states, payoffs = self.people.states, self.outcomes.payoffs
        actions = {a: {s: payoffs.get((s, a)) for s in states} for a in self.outcomes.actions}

        def watched(name: str) -> list[str]:
            """Of a programme: the tests whose z it shares with a pathway that leads to it."""
            shared = self.programmes[name].kindred if name in self.programmes else ()
            return [test for test in shared if self.tests[test].persistence]

        return Sources(self.tests, actions, states, watched)

    @cached_property
    def trees(self) -> list[Tree]:
        """Those of its strategies, of its programmes' rounds and of its delays' visits."""
        tracks = (track for own in self.programmes.values() for track in own.tracks.values())
        return [
            *self.strategies.values(),
            *(t.tree for t in tracks),
            *(d.tree for d in self.delays),
        ]

    @cached_property
    def delays(self) -> list[Delay]:
        """Those of its outcomes."""
        delayed = (own for own in self.cohorts.values() if isinstance(own, DelayedCohort))
        return list(dict.fromkeys(cohort.course.delay for cohort in delayed))

    @cached_property
    def exemplar(self) -> dict[str, str]:
        """For each strategy, the first that differs from it only in the numbers of its `with`.

        The two read the same values in the same places, so a question of names has one answer.
        """
        firsts: dict[tuple[Tree, int], str] = {}
        return {
            name: firsts.setdefault((tree.then, id(first_like(tree.replacements))), name)
            if type(tree) is Step and tree.replacements
            else name
            for name, tree in self.strategies.items()
        }

    @cached_property
    def exemplars(self) -> dict[str, Tree]:
        """The tree of each of those."""
        return {name: self.strategies[name] for name in dict.fromkeys(self.exemplar.values())}

    @cached_property
    def shapes(self) -> list[Tree]:
        """Its `trees`, with only the exemplars among its strategies."""
        return [*self.exemplars.values(), *self.trees[len(self.strategies) :]]

    def _by_strategy(self, find: Callable[[Tree], T]) -> dict[str, T]:
        """What rests on no number of a `with`, found for the exemplars alone."""
        found = {name: find(tree) for name, tree in self.exemplars.items()}
        return {name: found[first] for name, first in self.exemplar.items()}

    def programmes_of(self, strategy: str) -> list[Programme]:
        return self._entered[strategy] if self.programmes else []

    @cached_property
    def _entered(self) -> dict[str, list[Programme]]:
        def find(tree: Tree) -> list[Programme]:
            names = dict.fromkeys(node.action for node in nodes(tree) if isinstance(node, Leaf))
            return [self.programmes[name] for name in names if name in self.programmes]

        return self._by_strategy(find)

    def flow(self, strategy: str) -> Flow:
        if strategy not in self._flows:
            tree, states = self.strategies[strategy], len(self.people.states)
            self._flows[strategy] = Flow(tree, self.sources, states)
        return self._flows[strategy]

    @cached_property
    def _flows(self) -> dict[str, Flow]:
        return {}

    @cached_property
    def size(self) -> int:
        """The nodes of all its trees."""

        def count(tree: Tree) -> int:
            return sum(1 for _ in nodes(tree))

        tracks = self.trees[len(self.strategies) :]
        return sum(self._by_strategy(count).values()) + sum(map(count, tracks))

    @cached_property
    def paths(self) -> dict[str, list[tuple[str, ...]]]:
        """For each strategy, the different sequences of tests that a person can have."""
        return self._by_strategy(
            lambda tree: list(dict.fromkeys(n.done for n in nodes(tree) if isinstance(n, Leaf)))
        )

    def tests_of(self, strategy: str) -> list[str]:
        """Those of its own pathway, and of the rounds that it leads to."""
        every = [*self.paths[strategy], *(each.tests for each in self.programmes_of(strategy))]
        return list(dict.fromkeys(test for tests in every for test in tests))

    @cached_property
    def pairs(self) -> dict[tuple[str, str], list[str]]:
        """Each pair of tests that shares a path, in the model's order, with the strategies."""
        rank = {test: at for at, test in enumerate(self.tests)}
        found: dict[tuple[str, str], dict[str, None]] = {}
        own: dict[str, set[tuple[str, str]]] = {}
        for strategy, first in self.exemplar.items():
            if first not in own:
                paths = {tuple(sorted(path, key=rank.__getitem__)) for path in self.paths[first]}
                own[first] = {pair for path in paths for pair in itertools.combinations(path, 2)}
            for pair in own[first]:
                found.setdefault(pair, {})[strategy] = None
        order = sorted(found, key=lambda pair: (rank[pair[0]], rank[pair[1]]))
        return {pair: list(found[pair]) for pair in order}

    @cached_property
    def reads(self) -> dict[str, frozenset[str]]:
        """For each strategy, every value that its results by state can rest on."""
        behind = cache(lambda names: frozenset(self.graph.behind(names)))  # a family shares them
        return self._by_strategy(lambda tree: behind(self.read_in(tree) | self.read_by_withs(tree)))

    @cached_property
    def used(self) -> frozenset[str]:
        return self.read_by_people.union(*{*self.reads.values()})

    @cached_property
    def read_by_people(self) -> frozenset[str]:
        """Every value that the shares of the true states can rest on."""
        return frozenset(self.graph.behind(self.people.names))

    @cached_property
    def read_by_targets(self) -> frozenset[str]:
        """Every value that a calibration's targets or priors can rest on."""
        names = [name for target in self.targets for name in target.names]
        priors = self.calibration.rests_on if self.calibration else frozenset()
        return frozenset(self.graph.behind(names)) | priors

    @cached_property
    def only_for_qalys(self) -> frozenset[str]:
        """The values that play no part, as the measure of effect is not QALYs."""
        if not self.set_aside:
            return frozenset()
        graph = self.graph
        totals = [f"{cohort}.qalys" for cohort in self.cohorts]
        aside = self._read_by(self.set_aside).union(totals)
        # A cohort rests on all that its `with` reads, so `used` would keep these too.
        named = {n for n in aside if graph.place(n).keys[:1] in (("parameters",), ("lookups",))}
        idle = (aside - self.used) | named
        others = (name for name, value in graph.values.items() if value.text and name not in idle)
        return frozenset(idle - self._read_by(others) - self.read_by_targets)

    def _read_by(self, names: Iterable[str]) -> set[str]:
        """These and all that they read, under any `with`, short of what a cohort rests on."""
        found, waiting = set[str](), set(names)
        while waiting:
            found |= self.graph.behind(waiting, stop=lambda node: hasattr(node, "cohort"))
            versions = (value for name, value in self.versions if name in found)
            waiting = {name for value in versions for name in value.definition.inputs} - found
            waiting &= self.graph.values.keys()
        return found

    @cached_property
    def shares_used(self) -> list[str]:
        return sorted(name for name in self.used if name.startswith(f"{SHARE}("))

    @cached_property
    def under_each_with(self) -> list[tuple[Mapping[str, Value], frozenset[str]]]:
        """What each `with` replaces, and the values that can be read under it, in `shapes`."""
        found: list[tuple[Mapping[str, Value], frozenset[str]]] = []
        for tree in self.exemplars.values():
            first, by_withs = opening(tree), self.read_by_withs(tree)
            for step, replacements in withs(tree):
                people = self.people.names if step in first else ()
                found.append((replacements, self.read_in(step).union(by_withs, people)))
        for programme in self.programmes.values():
            steps = (s for t in programme.tracks.values() for s in withs(t.tree))
            found += [(replacements, programme.read_in_rounds) for _, replacements in steps]
        return found + [(cohort.replacements, cohort.inputs) for cohort in self.cohorts.values()]

    def _withs_in(self, trees: Iterable[Tree]) -> list[Mapping[str, Value]]:
        """Each that was written there or on a cohort, however many paths lead to it."""
        steps = {id(own): own for tree in trees for _, own in withs(tree)}
        return [*steps.values(), *(cohort.replacements for cohort in self.cohorts.values())]

    @cached_property
    def _withs(self) -> list[Mapping[str, Value]]:
        """They replace every name that any `with` does, and read every name that any reads."""
        return self._withs_in(self.shapes)

    @cached_property
    def versions(self) -> list[tuple[str, Value]]:
        """Each value that holds in only a part of the model, after the name that it takes there."""
        return [version for own in self._withs_in(self.trees) for version in own.items()]

    def versions_with(self, word: str) -> list[Value]:
        """Those of the `with`s in which this word was written, which among thousands are few."""
        chosen = (own for own in self._withs_in(self.trees) if mentions(own, word))
        return [value for own in chosen for value in own.values()]

    @cached_property
    def with_targets(self) -> frozenset[str]:
        """Every value that some `with` replaces."""
        names = {name for own in self._withs for name in own}
        return frozenset(names).union(*(self.graph.implied.get(name, ()) for name in names))

    def is_confidential(self, name: str) -> bool:
        """Whether a replacement of this value is."""
        return self.graph.hides_replacement(name, self.written)

    def amounts(self, measure: str) -> list[str]:
        """The name of each amount of a measure that a test, node, outcome, state or move gives."""
        payoffs = [test.payoff for test in self.tests.values()]
        payoffs += [*self.outcomes.payoffs.values(), *self.step_payoffs]
        payoffs += [a.payoff for own in self.programmes.values() for a in own.actions.values()]
        names = [
            name for payoff in payoffs for name in each(getattr(payoff.own or payoff, measure))
        ]
        for cohort in self.cohorts.values() if measure != "life_years" else ():
            for state in cohort.chain.states:
                names.append(state.cost if measure == "cost" else state.utility)
                names += [getattr(move, measure) for move in state.moves]
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def step_payoffs(self) -> list[Payoff]:
        """Those that nodes of pathways have of their own."""
        every = (node for tree in self.shapes for node in nodes(tree))
        return list(dict.fromkeys(n.payoff for n in every if isinstance(n, Step) and n.payoff))

    def is_overruled(self, name: str) -> bool:
        """Whether every strategy that reads this value first replaces it outright."""
        if name not in self.with_targets or name not in self.graph.values:
            return False
        base = self.graph.values[name]

        def keeps(strategy: str) -> bool:
            graph = self.graph
            for step in opening(self.strategies[strategy]):
                graph = graph.redefine(graph.expand(step.replacements or {}))
            # By its place, since a move along a curve keeps `sensitivity * 0.7` but copies it.
            written = (
                layer.place for layer in layers(graph.values[name]) if layer.text == base.text
            )
            return base.place in written

        is_of_people = name in self.read_by_people
        readers = [each for each in self.exemplars if is_of_people or name in self.reads[each]]
        return bool(readers) and not any(map(keeps, readers))

    def is_only_paid(self, cost: str) -> bool:
        """Whether a test's cost enters no formula, so that every total is a straight line in it."""
        readers = self.followers([cost])
        if not self.with_targets.isdisjoint([cost, *readers]):
            return False
        return all(isinstance(self.graph.values[n].definition, ProgrammeTotal) for n in readers)

    def is_linear(self, strategy: str) -> bool:
        """Whether its net benefit is sure to be a straight line in prevalence."""
        return self.exemplar[strategy] not in self._bent

    @cached_property
    def _bent(self) -> set[str]:
        people = self.people.names
        return {
            strategy
            for strategy in self.exemplars
            if not self.reads[strategy].isdisjoint([*people, *self.shares_used])
            or self.own_versions(people, [strategy])
        }

    @cached_property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(v.warning for v in self.graph.values.values() if v.warning))

    def direct(self, strategy: str) -> list[str]:
        return sorted(self.read_in(self.strategies[strategy]))

    def own_versions(self, names: Iterable[str], strategies: Iterable[str]) -> list[str]:
        """The values, of these and those behind them, that these strategies replace."""
        behind = self.graph.behind(names)
        found = (
            name
            for strategy in strategies
            for _, written in withs(self.strategies[strategy])
            for name in written
            if not behind.isdisjoint([name, *self.graph.implied.get(name, ())])
        )
        return list(dict.fromkeys(found))

    def followers(self, names: Collection[str]) -> set[str]:
        """The other values that rest on these, in any part of the model."""
        found, waiting = set(names), list(names)
        while waiting:
            new = self._readers.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found.difference(names)

    @cached_property
    def _readers(self) -> dict[str, set[str]]:
        readers: dict[str, set[str]] = {}
        for values in (self.graph.values, *map(self.graph.expand, self._withs)):
            for name, value in values.items():
                for read in value.definition.inputs:
                    readers.setdefault(read, set()).add(name)
        return readers

    def read_by_withs(self, tree: Tree) -> frozenset[str]:
        """The values that the replacements in this tree read."""
        names: set[str] = set()
        for _, written in withs(tree):
            for value in (*written.values(), *self.graph.expand(written).values()):
                names.update(value.definition.inputs & self.graph.values.keys())
        return frozenset(names)

    def read_in(self, tree: Tree) -> frozenset[str]:
        """The values that the tests, nodes and outcomes of this tree read."""
        return self.read_at(nodes(tree))

    def read_at(self, some: Iterable[Tree]) -> frozenset[str]:
        """The values that these nodes read, without the nodes below them."""
        names: set[str] = set()
        tests: set[str] = set()
        actions: set[str] = set()
        for node in some:
            match node:
                case Leaf():
                    actions.add(node.action)
                case Split():
                    tests.add(node.test)
                case Chance():
                    names.update(each(node.chance))
                case Step():
                    tests.update(node.tests)
                    names.update(node.payoff.names if node.payoff else ())
        payoffs = [self.tests[test].payoff for test in tests]
        payoffs += [p for (_, action), p in self.outcomes.payoffs.items() if action in actions]
        names.update(self.joint.names(tests), *(payoff.names for payoff in payoffs))
        return frozenset(names)
