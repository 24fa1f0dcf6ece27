"""Whether each test's results lead the right way, wherever in a strategy it stands.

At a test, let m(s) be the share of people in state s, p(k | s) the chance of result k, P(k) its
chance over all of them, and v(k, s) any score of the branch that follows. Then

    gain = sum over k and s of  m(s) (p(k | s) - P(k)) v(k, s)

is what the test adds to a lottery that sends as many people down each branch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations

import numpy as np

from dxecon.decision.pathways.ledger import ledger_of, walk
from dxecon.decision.pathways.sources import Source
from dxecon.decision.pathways.tree import (
    Chance,
    Judgement,
    Leaf,
    Split,
    Step,
    Tree,
    children,
    nodes,
)
from dxecon.decision.pathways.versions import kinds_under, opening_scope
from dxecon.decision.people import in_states
from dxecon.decision.structure import Structure
from dxecon.display import percent
from dxecon.errors import listed
from dxecon.graph.result_order import named_order
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import Findings, Trial, attempt

CARE, COST, QALYS = range(3)  # the scores of a branch, each by state
ROUNDING = 1e-9


def routes(subject: Subject) -> Findings:
    structure = subject.structure
    # A large family repeats a few trees, and one of each will do.
    distinct = {_outline(structure, name): name for name in structure.strategies}
    chosen = {*subject.strategies, *distinct.values()}
    for name in structure.strategies:
        if name in chosen and any(structure.paths[name]):
            for _, people in kinds_under(structure, name, subject.means):
                yield from attempt(
                    f"the branches of {name}", partial(_strategy, subject, name, people)
                )


def _outline(structure: Structure, name: str) -> tuple[str, ...]:
    words = (
        node.action if isinstance(node, Leaf) else node.test
        for node in nodes(structure.strategies[name])
        if isinstance(node, Leaf | Split)
    )
    return structure.families[name], *words


def _strategy(subject: Subject, name: str, people: Scope) -> Findings:
    structure, wtp = subject.structure, subject.run.wtp[0]
    ledger = ledger_of(structure, name, subject.means)
    scope = people.at({key: ledger.rows[ledger.share(key)] for key in structure.shares_used})
    care = _levels_of_care(structure, opening_scope(structure, name, scope), wtp)
    if len(set(care.values())) == 1:
        yield "No branch was judged, as no action stands out as care: see `settings.positive`."
        return
    scores: dict[Tree, Array] = {}
    slips: dict[str, None] = {}
    reached: set[Tree] = set()
    for node, inner, reach in reversed(list(walk(structure, name, scope))):
        below = np.array([scores.pop(child) for child in children(node)])
        if reach.any():
            reached.add(node)
        if isinstance(node, Judgement):  # everyone takes one branch
            scores[node] = below[int(node.branches["yes"] not in reached)]
            continue
        scores[node] = _scores(structure, node, inner, below, care)
        if isinstance(node, Split):
            here = (ledger.shares * reach)[:, 0]
            slips[_Fork(structure, node, inner, here, below, care, wtp).slip()] = None
    found = list(filter(None, reversed(slips)))
    what = f"Places in {name} where a test leads the wrong way"
    yield Trial(what, len(found), 0, hint=" ".join(found[:2]))


def _amounts(scope: Scope, source: Source) -> Array:
    """(score, state), with nothing where an action has no outcome."""
    cost, qalys = (scope.rows[source.amount(part, scope)] for part in ("cost", "qalys"))
    return np.array(np.broadcast_arrays(np.zeros(len(source.payoffs)), cost.ravel(), qalys.ravel()))


def _levels_of_care(structure: Structure, scope: Scope, wtp: float) -> dict[str, int]:
    """Positive actions rank first, then any that serves the diseased better than the healthy's."""
    people = structure.people
    ill = np.isin(people.states, people.diseased)
    outcomes = {n: _amounts(scope, source) for n, source in structure.sources.actions.items()}
    benefit = {name: wtp * each[QALYS] - each[COST] for name, each in outcomes.items()}
    given = structure.outcomes.payoffs
    open_to_all = [name for name in outcomes if all((s, name) in given for s in people.states)]
    usual = max(open_to_all or outcomes, key=lambda name: benefit[name][~ill].sum())

    def helps(name: str) -> bool:
        gains = (outcomes[name][QALYS] - outcomes[usual][QALYS], benefit[name] - benefit[usual])
        has_outcome = [(state, name) in given for state in people.states]
        return any((gain[ill & has_outcome] > 0).any() for gain in gains)

    return {name: 2 if name in structure.positive else int(helps(name)) for name in outcomes}


def _scores(
    structure: Structure, node: Tree, scope: Scope, below: Array, care: Mapping[str, int]
) -> Array:
    """The mean level of care, cost and QALYs from a node on: (score, state)."""
    own = sum(_amounts(scope, source) for source in structure.sources.at(node))
    match node:
        case Leaf():
            return own + np.eye(3)[CARE, :, None] * care[node.action]
        case Step():
            return below[0] + own
        case Chance():
            chance = scope.rows[in_states(scope, node.chance, structure.people.states)].ravel()
            return chance * below[0] + (1 - chance) * below[1]
        case Split():
            chances = structure.joint.conditional(scope, node.test, node.known)[..., 0]
            return (chances[:, None] * below).sum(axis=0)


@dataclass(frozen=True)
class _Fork:
    """A test at one place in a tree. The result `failed` is left aside."""

    structure: Structure
    node: Split
    scope: Scope
    people: Array  # the share of everyone who are here, by state
    below: Array  # (result, score, state)
    care: Mapping[str, int]
    wtp: float

    def slip(self) -> str:
        """Why it leads the wrong way, if the actions and the outcomes agree that it does."""
        if not (self.people.sum() > 0 and self._is_backward() and not self._is_meant()):
            return ""
        test, (diseased, healthy) = self.structure.tests[self.node.test], self._in_groups
        if test.name not in next(n for n in nodes(self.node) if isinstance(n, Leaf)).done:
            return ""  # only a chance hangs on it
        ranks = self.structure.joint.order(self.scope, test, {}) if test.is_counted else []
        for worse, better in permutations(range(len(test.results)), 2):
            points_to_disease = (
                diseased[worse] * healthy[better] > diseased[better] * healthy[worse]
            )
            if test.is_counted and ranks.index(worse) > ranks.index(better):
                continue  # a cohort's marker may fall below chance by luck, and its fit says so
            less, more = (self.node.branches[test.results[at]] for at in (worse, better))
            if points_to_disease and self._covers(more, less) and not self._covers(less, more):
                return self._words(worse, better)
        return ""

    @cached_property
    def _ill(self) -> Array:
        return np.isin(self.structure.people.states, self.structure.people.diseased).astype(float)

    @cached_property
    def _is_one_sided(self) -> bool:
        """Whether only one of two states gets here. The test is then judged as if both did."""
        return len(self.people) == 2 and not self.people.all()

    @cached_property
    def _mix(self) -> Array:
        return np.full(2, 0.5) if self._is_one_sided else self.people / self.people.sum()

    def _given(self, known: Mapping[str, str]) -> Array:
        """The chance of each result among those who get one: (result, state)."""
        count = len(self.structure.tests[self.node.test].results)
        chances = self.structure.joint.conditional(self.scope, self.node.test, known)[:count, :, 0]
        read = chances.sum(axis=0)
        return chances / np.where(read > 0, read, 1)

    @cached_property
    def _alone(self) -> Array:
        """Dependence can turn a test round, so its own accuracy is looked at too."""
        parents = self.structure.tests[self.node.test].parents
        return self._given({key: self.node.known[key] for key in self.node.known if key in parents})

    @cached_property
    def _here(self) -> Array:
        return self._alone if self._is_one_sided else self._given(self.node.known)

    @cached_property
    def _in_groups(self) -> list[Array]:
        """The chance of each result in the diseased, and in the healthy."""
        groups = (self._mix * self._ill, self._mix * (1 - self._ill))
        return [self._alone @ group / (group.sum() or 1) for group in groups]

    def _gain(self, chances: Array, scores: Array) -> float:
        """See the module's docstring. A gain that is only rounding is 0."""
        lottery, scores = (chances @ self._mix)[:, None], scores[: len(chances)]
        gain = float((self._mix * (chances - lottery) * scores).sum())
        return gain if abs(gain) > ROUNDING * np.abs(scores).max() else 0.0

    def _is_backward(self) -> bool:
        """Whether it gives care to the healthy in place of the diseased, against a lottery."""
        right = self.below[:, CARE] * (2 * self._ill - 1)
        return self._gain(self._here, right) < 0 and self._gain(self._alone, right) < 0

    def _is_meant(self) -> bool:
        """Whether the outcomes favour that, as when a staging scan spares people futile surgery.

        Net benefit alone does not show it: a treatment that is not worth its cost is best given to
        those in whom it costs least.
        """
        scores = self.below[: len(self._here)]
        benefit = self.wtp * scores[:, QALYS] - scores[:, COST]
        health = self._gain(self._here, scores[:, QALYS])
        is_of_use = (self._mix * self._here * benefit).sum() > (benefit @ self._mix).max()
        return health > 0 or (self._gain(self._here, benefit) > 0 and (health == 0 or is_of_use))

    def _covers(self, more: Tree, less: Tree, known: Mapping[str, str] | None = None) -> bool:
        """Whether one branch offers as much care as another, whatever the later tests show."""
        known = known or {}
        match less:
            case Leaf():
                return self._offers(more, self.care[less.action], known)
            case Split():
                return all(
                    self._covers(more, branch, {**known, less.test: result})
                    for result, branch in less.branches.items()
                )
        return all(self._covers(more, child, known) for child in children(less))

    def _offers(self, node: Tree, level: int, known: Mapping[str, str]) -> bool:
        match node:
            case Leaf():
                return self.care[node.action] >= level
            case Split() if node.test in known:
                return self._offers(node.branches[known[node.test]], level, known)
            case Split():
                return all(self._offers(child, level, known) for child in children(node))
        return any(self._offers(child, level, known) for child in children(node))

    def _words(self, worse: int, better: int) -> str:
        test, (diseased, healthy) = self.structure.tests[self.node.test], self._in_groups
        earlier = [f"{name} {result}" for name, result in self.node.known.items()]
        where = f"After {listed(earlier)}, " if earlier else ""
        order = named_order(test.results)
        if order and order.index(worse) > order.index(better):
            return (
                f"{where}{test.label} is worse than chance: it is {test.results[better]} in "
                f"{percent(diseased[better])} of the diseased and {percent(healthy[better])} of "
                "the healthy. Look for an accuracy that was entered as its complement."
            )
        return (
            f"{where}{test.label} leads to less care when {test.results[worse]}, which points to "
            f"disease, than when {test.results[better]}. Those two branches look exchanged."
        )
