"""A strategy unfolded into a tree, in which each test is done at most once on a path.

The evaluator and the drawing both read this tree, so they cannot disagree.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.reading import Act, Ask, Extras, Gamble, Judge, Pathway, Rule
from dxecon.decision.pathways.rules import AtLeast, Condition, Not, Shows, tests_in
from dxecon.decision.testing.tests import FAILED, Test
from dxecon.decision.varying import narrow, tests_behind
from dxecon.graph.named_values import Value
from dxecon.spec.places import Place
from dxecon.spec.sections.by import Varying

MAX_NODES = 200_000


@dataclass(frozen=True, eq=False)
class Leaf:
    action: str
    done: tuple[str, ...]  # the tests on the path
    place: Place


@dataclass(frozen=True, eq=False)
class Split:
    """People divide by a test's result, given the results above."""

    test: str
    known: Mapping[str, str]
    branches: Mapping[str, "Tree"]


@dataclass(frozen=True, eq=False)
class Chance:
    label: str
    chance: Varying[str]  # by state at most
    branches: Mapping[str, "Tree"]  # yes, no


@dataclass(frozen=True, eq=False)
class Judgement(Chance):
    """Everyone here takes one branch, by whether a probability reaches `chance`, its threshold."""

    written: Judge

    @property
    def threshold(self) -> str:
        return self.written.threshold


@dataclass(frozen=True, eq=False)
class Step:
    """Everyone here has `tests` done, bears `payoff`, and goes on under `replacements`."""

    then: "Tree"
    tests: tuple[str, ...] = ()
    payoff: Payoff | None = None
    replacements: Mapping[str, Value] | None = None
    further_cutoffs: tuple[str, ...] = ()  # tests done here whose measurement is paid for already


Tree = Leaf | Split | Chance | Step


def children(node: Tree) -> list[Tree]:
    if isinstance(node, Step):
        return [node.then]
    return [] if isinstance(node, Leaf) else list(node.branches.values())


def nodes(tree: Tree) -> Iterator[Tree]:
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(children(node))


def withs(tree: Tree) -> Iterator[tuple[Step, Mapping[str, Value]]]:
    """Each step that has a `with`, and what it replaces."""
    for node in nodes(tree):
        if isinstance(node, Step) and node.replacements:
            yield node, node.replacements


def opening(tree: Tree) -> list[Step]:
    """The steps above the first branch, which everyone takes."""
    return [tree, *opening(tree.then)] if isinstance(tree, Step) else []


@dataclass(frozen=True)
class _Path:
    known: Mapping[str, str]
    done: tuple[str, ...] = ()


_Next = Callable[[_Path], Tree]


@dataclass
class Unfolder:
    tests: Mapping[str, Test]
    place: Place
    count: int = 0
    # What follows the `with` of a strategy, which a family shares; and its count of nodes.
    _shared: dict[Pathway, tuple[Tree, int]] = field(default_factory=dict)

    def strategy(self, pathway: Pathway, place: Place) -> Tree:
        self.place = place
        if not isinstance(pathway, Extras):
            return self._unfold(pathway, _Path({}))
        if pathway.then in self._shared:
            then, count = self._shared[pathway.then]
            self._count(count + 1)
        else:
            before, then = self.count, self._unfold(pathway.then, _Path({}))
            self._shared[pathway.then] = then, self.count - before
            self._count(1)
        return Step(then, (), pathway.payoff, pathway.replacements)

    def _count(self, more: int) -> None:
        self.count += more
        if self.count > MAX_NODES:
            raise self.place.error(
                f"the strategies unfold into over {MAX_NODES:,} nodes, which is the limit. "
                "Use fewer strategies, or shorter pathways."
            )

    def _unfold(self, node: Pathway, path: _Path) -> Tree:
        self._count(not isinstance(node, Ask))
        match node:
            case Act():
                return Leaf(node.action, path.done, node.place)
            case Extras():
                return Step(self._unfold(node.then, path), (), node.payoff, node.replacements)
            case Ask():
                routes = node.routes
                return self._ask(
                    node.test, path, lambda p: self._unfold(routes[p.known[node.test]], p)
                )
            case Gamble():
                return self._gamble(node, node.chance, path)
            case Judge():
                return self._judge(node, path)
            case Rule():
                at_once = list(tests_in(node.condition)) if node.parallel else []
                return self._do(at_once, path, lambda p: self._rule(node, p))

    def _do(self, tests: list[str], path: _Path, then: _Next) -> Tree:
        new = tuple(test for test in dict.fromkeys(tests) if test not in path.done)
        if not new:
            return then(path)
        first: dict[str, str] = {}  # a measurement is paid for once, at however many cut-offs
        for test in path.done + new:
            first.setdefault(self.tests[test].measurement, test)
        paid = tuple(test for test in new if test in first.values())
        free = tuple(test for test in new if test not in paid)
        return Step(then(_Path(path.known, path.done + new)), paid, further_cutoffs=free)

    def _read(self, test: str, path: _Path, then: _Next) -> Tree:
        if test in path.known:
            return then(path)
        branches = {
            result: then(_Path({**path.known, test: result}, path.done))
            for result in self.tests[test].all_results
        }
        return Split(test, path.known, branches)

    def _ask(self, test: str, path: _Path, then: _Next) -> Tree:
        self._count(2)  # doing it and reading it
        return self._do([test], path, lambda after: self._read(test, after, then))

    def _gamble(self, node: Gamble, chance: Varying[str], path: _Path) -> Tree:
        # A chance may hang on the result that a test would give, whether or not it is done.
        if test := next(iter(tests_behind(chance)), ""):
            return self._read(
                test, path, lambda p: self._gamble(node, narrow(chance, test, p.known[test]), p)
            )
        branches = {"yes": self._unfold(node.then, path), "no": self._unfold(node.otherwise, path)}
        return Chance(node.label, chance, branches)

    def _judge(self, node: Judge, path: _Path) -> Tree:
        # A rule that did its tests at once may have been decided without reading them all.
        if test := next((test for test in path.done if test not in path.known), ""):
            self._count(1)
            return self._read(test, path, lambda p: self._judge(node, p))
        if unseen := [test for test in path.known if test not in path.done]:
            raise node.place.error(
                f"a chance above this node varies by {unseen[0]}, which has not been done, so the "
                "probability here would give its result away. Do that test first, or let the "
                "chance vary by `state`."
            )
        branches = {"yes": self._unfold(node.then, path), "no": self._unfold(node.otherwise, path)}
        return Judgement(f"{node.label} reaches its threshold", node.threshold, branches, node)

    def _rule(self, rule: Rule, path: _Path) -> Tree:
        for test in tests_in(rule.condition):
            if self.tests[test].failure is not None and path.known.get(test, FAILED) == FAILED:
                routes = ", ".join(f"{result}: ..." for result in self.tests[test].all_results)
                raise rule.place.error(
                    f"{test} can fail, and a rule has no route for the result `failed`. "
                    f"Use a test node: {{test: {test}, {routes}}}."
                )
        return self._decide(
            rule.condition,
            path,
            lambda p: self._unfold(rule.positive, p),
            lambda p: self._unfold(rule.negative, p),
        )

    def _decide(self, condition: Condition, path: _Path, yes: _Next, no: _Next) -> Tree:
        match condition:
            case Shows(test, result):
                return self._ask(test, path, lambda p: (yes if p.known[test] == result else no)(p))
            case Not():
                return self._decide(condition.part, path, no, yes)
            case AtLeast(count, parts):
                if count == 0 or count > len(parts):
                    return (yes if count == 0 else no)(path)
                return self._decide(
                    parts[0],
                    path,
                    lambda p: self._decide(AtLeast(count - 1, parts[1:]), p, yes, no),
                    lambda p: self._decide(AtLeast(count, parts[1:]), p, yes, no),
                )
