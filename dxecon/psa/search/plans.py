"""Pathways made of tests, operating points and actions alone, which the search ranges over."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np

from dxecon.decision.pathways.reading import Act, Ask, Extras, Pathway
from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree, Unfolder, nodes
from dxecon.decision.pathways.versions import numbers_as_values, only_sets
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.graph.scope import Scope
from dxecon.psa.search.points import points_by_step
from dxecon.psa.search.space import Space

MOST_ENDINGS_TOLD = 5
OVER_LIMIT = "more tests on one path than the limit"
POINT_WORDS = {
    "fpf": "false positive fraction",
    "cutoff": "cut-off",
    "cutoffs.low": "low cut-off",
    "cutoffs.high": "high cut-off",
}
SHORT_POINT_WORDS = {
    "fpf": "fpf",
    "cutoff": "cut-off",
    "cutoffs.low": "low",
    "cutoffs.high": "high",
}
_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}

Points: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Plan:
    """An action, or a test with what follows each of its results, under a `with` of `points`."""

    step: str
    branches: tuple["Plan", ...] = ()
    points: tuple[tuple[str, float], ...] = ()

    def under(self, points: Points) -> "Plan":
        """The same plan at these operating points, wherever it does not set its own."""
        return replace(self, points=tuple({**points, **dict(self.points)}.items()))


def as_yaml(structure: Structure, plan: Plan) -> str:
    """One line that can stand after a strategy's name in the model file."""
    return in_one_line(_written(structure, plan))


def _written(structure: Structure, plan: Plan) -> object:
    if not plan.branches and not plan.points:
        return plan.step
    keys: dict[str, object] = {"test" if plan.branches else "action": plan.step}
    if plan.points:
        keys["with"] = dict(plan.points)
    return keys | {key: _written(structure, then) for key, then in _routes(structure, plan)}


def in_one_line(raw: object) -> str:
    """A part of a model file, as YAML."""
    if isinstance(raw, Mapping):
        return f"{{{', '.join(f'{_scalar(k)}: {in_one_line(v)}' for k, v in raw.items())}}}"
    if isinstance(raw, list):
        return f"[{', '.join(map(in_one_line, raw))}]"
    if isinstance(raw, float):
        return in_full(raw)
    return _scalar(raw) if isinstance(raw, str) else json.dumps(raw, default=float)


def in_full(point: float) -> str:
    """Digits that read back as the very same number."""
    return np.format_float_positional(point, trim="-")


@cache
def _scalar(text: str) -> str:
    plain = all(map(str.isidentifier, text.split("."))) and text.lower() not in _YAML_WORDS
    return text if plain else json.dumps(text, ensure_ascii=False)


def _routes(structure: Structure, plan: Plan) -> Iterator[tuple[str, Plan]]:
    results = structure.tests[plan.step].all_results if plan.branches else ()
    return zip(results, plan.branches, strict=True)


def tests_in(plan: Plan) -> Iterator[tuple[str, Points]]:
    """Each test, from the top down, with the operating points in force there."""
    if plan.branches:
        yield plan.step, dict(plan.points)
    for then in plan.branches:
        yield from tests_in(then.under(dict(plan.points)))


def label_at(structure: Structure, name: str, points: Points, *, short: bool = False) -> str:
    """A test's label, with the point at which it works. `short` fits the box of a tree."""
    test = structure.tests[name]
    own = [
        f"{words} {in_full(points[key])}"
        for kind, words in (SHORT_POINT_WORDS if short else POINT_WORDS).items()
        if (key := f"{name}.{kind}") in points
    ]
    if own:
        return f"{test.label} at {listed(own)}"
    if test.follows and any(f"{test.follows}.{kind}" in points for kind in POINT_WORDS):
        return f"{test.label} at the same point"
    return test.label


def in_words(structure: Structure, plan: Plan) -> str:
    """A short plan in full, and a long one by its tests."""
    if not plan.branches:
        return plan.step
    points = dict(plan.points)
    first = label_at(structure, plan.step, points)
    later = dict.fromkeys(structure.tests[t].label for t, _ in tests_in(plan) if t != plan.step)
    if later and endings(plan) > MOST_ENDINGS_TOLD:
        return f"one that starts with {first} and may go on to {listed(later, 'or')}"
    told = "; ".join(
        f"if {result}, {in_words(structure, then.under(points))}"
        for result, then in _routes(structure, plan)
    )
    return f"{first} ({told})"


def longest_path(plan: Plan) -> int:
    return 1 + max(map(longest_path, plan.branches)) if plan.branches else 0


def endings(plan: Plan) -> int:
    return sum(map(endings, plan.branches)) or 1


def with_plans(structure: Structure, plans: Mapping[str, Plan]) -> Structure:
    """The same model with these plans as its strategies."""
    place = structure.place / "strategies"

    def pathway(plan: Plan) -> Pathway:
        routes = {result: pathway(then) for result, then in _routes(structure, plan)}
        body = Ask(plan.step, routes) if routes else Act(plan.step, place)
        values = numbers_as_values(dict(plan.points), place)
        return Extras(None, values, body) if values else body

    trees = {
        name: Unfolder(structure.tests, place).strategy(pathway(plan), place)
        for name, plan in plans.items()
    }
    return replace(structure, strategies=trees)


def extras_of(space: Space, scope: Scope, strategy: str) -> list[str]:
    """What a listed strategy has that no plan of the space can have, in words."""
    structure, found = space.structure, []
    for node in nodes(structure.strategies[strategy]):
        if isinstance(node, Chance):
            found.append("a chance node")
        elif isinstance(node, Step) and node.payoff:
            found.append("an amount of a node's own")
    steps = points_by_step(structure, scope, strategy, space.axes)
    if not all(only_sets(structure, *step) for step in steps):
        found.append("a `with` that does more than fix a point" if space.axes else "a `with`")
    if space.max_tests is not None and max(map(len, structure.paths[strategy])) > space.max_tests:
        found.append(OVER_LIMIT)
    return list(dict.fromkeys(found))


def plan_of(space: Space, scope: Scope, strategy: str) -> Plan:
    """A strategy with no chance node, less its extras. Tests done at once are done in turn."""
    structure = space.structure
    steps = points_by_step(structure, scope, strategy, space.axes)
    points = {step: own for step, _, own in steps}

    def follow(node: Tree, ordered: tuple[str, ...], known: Mapping[str, str]) -> Plan:
        if ordered:
            test, results = ordered[0], structure.tests[ordered[0]].all_results
            return Plan(test, tuple(follow(node, ordered[1:], {**known, test: r}) for r in results))
        if isinstance(node, Step):
            return follow(node.then, node.tests, known).under(points.get(node, {}))
        if isinstance(node, Split):
            if node.test not in known:  # another cut-off of a measurement already made
                return follow(node, (node.test,), known)
            return follow(node.branches[known[node.test]], (), known)
        assert isinstance(node, Leaf)
        return Plan(node.action)

    return follow(structure.strategies[strategy], (), {})
