"""Pathways made of tests and actions alone, which are what the search ranges over."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from dxecon.decision.pathways import Act, Ask, Pathway
from dxecon.decision.structure import Structure
from dxecon.decision.tree import Chance, Leaf, Split, Step, Tree, Unfolder, nodes
from dxecon.errors import listed

# An action, or a test with what follows each of its results.
Plan: TypeAlias = str | tuple[str, tuple["Plan", ...]]

MOST_ENDINGS_TOLD = 5
_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def as_yaml(structure: Structure, plan: Plan) -> str:
    """One line that can stand after a strategy's name in the model file."""
    if isinstance(plan, str):
        return _scalar(plan)
    test, branches = plan
    routes = zip(structure.tests[test].all_results, branches, strict=True)
    written = ", ".join(f"{_scalar(key)}: {as_yaml(structure, then)}" for key, then in routes)
    return f"{{test: {_scalar(test)}, {written}}}"


@cache
def _scalar(text: str) -> str:
    plain = text.isidentifier() and text.lower() not in _YAML_WORDS
    return text if plain else json.dumps(text, ensure_ascii=False)


def in_words(structure: Structure, plan: Plan) -> str:
    """A short plan in full, and a long one by its tests."""
    if endings(plan) > MOST_ENDINGS_TOLD:
        labels = [structure.tests[test].label for test in tests_in(plan)]
        return f"one that starts with {labels[0]} and may go on to {listed(labels[1:], 'or')}"
    if isinstance(plan, str):
        return plan
    test = structure.tests[plan[0]]
    routes = zip(test.all_results, plan[1], strict=True)
    told = "; ".join(f"if {result}, {in_words(structure, then)}" for result, then in routes)
    return f"{test.label} ({told})"


def tests_in(plan: Plan) -> list[str]:
    if isinstance(plan, str):
        return []
    return list(dict.fromkeys([plan[0], *(test for then in plan[1] for test in tests_in(then))]))


def longest_path(plan: Plan) -> int:
    return 0 if isinstance(plan, str) else 1 + max(map(longest_path, plan[1]))


def endings(plan: Plan) -> int:
    return 1 if isinstance(plan, str) else sum(map(endings, plan[1]))


def with_plans(structure: Structure, plans: Mapping[str, Plan]) -> Structure:
    """The same model with these plans as its strategies."""
    place = structure.place / "strategies"

    def pathway(plan: Plan) -> Pathway:
        if isinstance(plan, str):
            return Act(plan, place)
        results = structure.tests[plan[0]].all_results
        return Ask(plan[0], dict(zip(results, map(pathway, plan[1]), strict=True)))

    trees = {
        name: Unfolder(structure.tests, place).strategy(pathway(plan), place)
        for name, plan in plans.items()
    }
    return replace(structure, strategies=trees)


def extras_of(structure: Structure, strategy: str, max_tests: int | None) -> list[str]:
    """What a listed strategy has that no plan can have, in words."""
    found = []
    for node in nodes(structure.strategies[strategy]):
        if isinstance(node, Chance):
            found.append("a chance node")
        elif isinstance(node, Step):
            found += ["a node's own cost or QALYs"] * bool(node.payoff)
            found += ["a `with`"] * bool(node.replacements)
    if max_tests is not None and max(map(len, structure.paths[strategy])) > max_tests:
        found.append("more tests on one path than the limit")
    return list(dict.fromkeys(found))


def plan_of(structure: Structure, strategy: str) -> Plan:
    """A strategy that has no extras, as a plan. Tests done at once are done one after another."""

    def follow(node: Tree, ordered: tuple[str, ...], known: Mapping[str, str]) -> Plan:
        if ordered:
            test, results = ordered[0], structure.tests[ordered[0]].all_results
            return test, tuple(follow(node, ordered[1:], {**known, test: r}) for r in results)
        if isinstance(node, Step):
            return follow(node.then, node.tests, known)
        if isinstance(node, Split):
            if node.test not in known:  # another cut-off of a measurement already made
                return follow(node, (node.test,), known)
            return follow(node.branches[known[node.test]], (), known)
        assert isinstance(node, Leaf)
        return node.action

    return follow(structure.strategies[strategy], (), {})
