"""Strategies as trees of choices. A rule is shown as the tree that it means, in its own order."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dxecon.app import yaml_edits
from dxecon.app.draft import Draft, texts_in
from dxecon.app.form.values import GONE
from dxecon.app.yaml_edits import at, entries
from dxecon.errors import InputError
from dxecon.spec.sections.pathways import NODE_KEYS

TREAT, DISCHARGE = "treat", "discharge"
SECTION = "strategies"
FOR_ALL = {TREAT: "Treat everyone", DISCHARGE: "No testing"}
COMPARATORS = (("comparator",), ("settings", "comparator"))
LONGEST_NAME = 90


@dataclass(frozen=True)
class Node:
    """An action or a named pathway, or a test with what follows each result."""

    choice: str
    branches: dict[str, "Node"] = field(default_factory=dict)

    def written(self) -> object:
        branches = {result: node.written() for result, node in self.branches.items()}
        if branches in ({}, {"positive": TREAT, "negative": DISCHARGE}):
            return self.choice
        return {"test": self.choice, **branches}

    def with_choice(self, path: Sequence[str], node: "Node") -> "Node":
        if not path:
            return node
        if path[0] not in self.branches:
            raise InputError(GONE)
        changed = self.branches[path[0]].with_choice(path[1:], node)
        return Node(self.choice, self.branches | {path[0]: changed})


@dataclass(frozen=True)
class Strategy:
    name: str
    tree: Node | None  # None if only the model file can say it
    text: str
    may_swap: bool


def labels(draft: Draft) -> dict[str, str]:
    """Of the tests, by name."""
    tests = entries(draft.sections, "tests")
    return {name: str(at(test, ("label",)) or name) for name, test in tests.items()}


def endings(draft: Draft) -> list[str]:
    """The actions and named pathways."""
    outcomes = entries(draft.sections, "outcomes")
    actions = (action for state in outcomes for action in entries(outcomes, state))
    return list(dict.fromkeys([*actions, *entries(draft.sections, "pathways")]))


def results_of(draft: Draft, name: str) -> list[str]:
    test = entries(draft.sections, "tests", name)
    test = entries(draft.sections, "tests", str(test.get("repeat_of"))) | test
    results = ["below", "between", "above"] if "cutoffs" in test else ["positive", "negative"]
    for row in list(entries(test, "results").values())[:1]:
        results = list(entries(row, "dirichlet") or entries(row)) or results
    return results + (["failed"] if "failure" in test else [])


def strategies(draft: Draft) -> list[Strategy]:
    return [
        Strategy(name, _tree(draft, raw), yaml_edits.flow(raw), len(_joined(draft, raw)[1]) == 2)
        for name, raw in entries(draft.sections, SECTION).items()
    ]


def comparator(draft: Draft) -> str:
    given = (at(draft.sections, keys) for keys in COMPARATORS)
    return str(next(filter(None, [*given, *entries(draft.sections, SECTION)]), ""))


def add_strategy(draft: Draft, first: str, joiner: str = "", second: str = "") -> Draft:
    """An action or a test alone; or two tests, of which the second is done only if needed."""
    tests = labels(draft)
    if first not in (*tests, *endings(draft)):
        raise InputError(GONE)
    raw = _opened(draft, first).written()
    if joiner in ("or", "and"):
        if first == second or not {first, second} <= tests.keys():
            raise InputError("Choose two different tests.")
        if any(results_of(draft, name) != ["positive", "negative"] for name in (first, second)):
            raise InputError(
                "These tests have other results too. Add one, then choose what follows."
            )
        raw = f"{first} {joiner} {second}"
    return draft.put((SECTION, _unused(draft, described(draft, raw))), raw)


def remove_strategy(draft: Draft, name: str) -> Draft:
    if len(entries(draft.sections, SECTION).keys() - {name}) < 1:
        raise InputError("A model needs a strategy. Add another first.")
    for keys in COMPARATORS:
        draft = draft.without(keys) if at(draft.sections, keys) == name else draft
    return draft.without((SECTION, name))


def rename_strategy(draft: Draft, name: str, value: str) -> Draft:
    known, new = entries(draft.sections, SECTION), " ".join(value.split())
    if name not in known:
        raise InputError(GONE)
    if not new or (new != name and new in known):
        raise InputError("Give each strategy a name of its own.")
    text = yaml_edits.rename(draft.text, (SECTION, name), new)
    for mix in ("current", "proposed"):
        text = yaml_edits.rename(text, ("budget", mix, name), new)
    draft = draft.with_text(text)
    for keys, _ in [own for own in texts_in(draft.written) if own[1] == name]:
        draft = draft.put(keys, new) if keys[-1] == "comparator" else draft
    return draft


def set_comparator(draft: Draft, value: str) -> Draft:
    return draft.put(COMPARATORS["comparator" not in draft.sections], value)


def set_step(draft: Draft, name: str, path: Sequence[str], value: str) -> Draft:
    """What is done after these results."""
    tree = _tree(draft, at(draft.sections, (SECTION, name)))
    if tree is None or value not in (*labels(draft), *endings(draft)):
        raise InputError(GONE)
    return draft.put((SECTION, name), tree.with_choice(path, _opened(draft, value)).written())


def swap_order(draft: Draft, name: str) -> Draft:
    joiner, tests = _joined(draft, at(draft.sections, (SECTION, name)))
    if len(tests) != 2:
        raise InputError(GONE)
    return draft.put((SECTION, name), f" {joiner} ".join(reversed(tests)))


def without_test(draft: Draft, test: str) -> tuple[Draft, dict[str, Any]]:
    """With no strategy that names this test; and the strategies that went."""
    going = {
        name: raw
        for name, raw in entries(draft.sections, SECTION).items()
        if test in tests_in(draft, raw)
    }
    if going.keys() == entries(draft.sections, SECTION).keys() and going:
        raise InputError("Every strategy uses this test. First add one that does not.")
    for name in going:
        draft = remove_strategy(draft, name)
    return draft, going


def tests_in(draft: Draft, raw: object) -> set[str]:
    texts = (text for keys, text in texts_in(raw) if keys[-1:] != ("label",))
    return {word for text in texts for word in re.findall(r"\w+", text)} & labels(draft).keys()


def is_of(raw: object, known: Collection[str]) -> bool:
    """Whether each test, action and pathway that a strategy's steps name is among these."""
    steps = (text for keys, text in texts_in(raw) if not {*keys} & {*NODE_KEYS, "for", "chance"})
    return all(word in known for text in steps for word in re.findall(r"(?<!\.)\b\w+", text))


def with_names_following(before: Draft, after: Draft) -> Draft:
    """A strategy whose name said what it does is renamed when that changes."""
    for name, raw in entries(after.sections, SECTION).items():
        old = at(before.sections, (SECTION, name))
        said = described(before, old) if old is not None else ""
        is_described = said and re.fullmatch(rf"{re.escape(said)}( \(\d+\))?", name)
        if is_described and (says := described(after, raw)) not in ("", said):
            after = rename_strategy(after, name, _unused(after, says))
    return after


def described(draft: Draft, raw: object) -> str:
    """A strategy in words that give the order of its tests."""
    tests = labels(draft)

    def words(node: Node, *, is_inner: bool) -> str:
        steps = list(further(node))
        text = tests.get(node.choice, node.choice) + (
            ", then " + " or ".join(steps) if steps else ""
        )
        return f"({text})" if steps and is_inner else text

    def further(node: Node) -> Iterator[str]:
        usual = {"positive": Node(TREAT), "negative": Node(DISCHARGE)}
        for result, branch in node.branches.items():
            if branch != usual.get(result):
                yield f"{words(branch, is_inner=True)} if {result}"

    if (tree := _tree(draft, raw)) is None:
        return ""
    text = FOR_ALL.get(tree.choice) or words(tree, is_inner=False)
    # In a strategy's name, braces stand for the variables of a family.
    text = text.replace("{", "(").replace("}", ")")
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def _unused(draft: Draft, name: str) -> str:
    known = entries(draft.sections, SECTION)
    numbered = (f"{name} ({count})" for count in range(2, len(known) + 3))
    return next(own for own in (name, *numbered) if own not in known)


def _opened(draft: Draft, choice: str) -> Node:
    """A test that has just been chosen treats those who are positive."""
    if choice not in labels(draft):
        return Node(choice)
    actions = endings(draft) or [TREAT, DISCHARGE]
    yes, no = (own if own in actions else actions[0] for own in (TREAT, DISCHARGE))
    results = results_of(draft, choice)
    is_positive = ("positive", "above", "high").__contains__
    return Node(choice, {result: Node(yes if is_positive(result) else no) for result in results})


def _joined(draft: Draft, raw: object) -> tuple[str, list[str]]:
    """The word and the tests of a rule such as `A or B or C`."""
    words = raw.split() if isinstance(raw, str) else []
    tests, joiners = words[::2], set(words[1::2]) or {"or"}
    is_plain = joiners in ({"or"}, {"and"}) and len(words) % 2
    binary = (
        t in labels(draft) and results_of(draft, t) == ["positive", "negative"] for t in tests
    )
    return (joiners.pop(), tests) if is_plain and all(binary) else ("", [])


def _tree(draft: Draft, raw: object) -> Node | None:
    if isinstance(raw, str) and raw in endings(draft):
        return Node(raw)
    node = dict(raw) if isinstance(raw, Mapping) else {"rule": raw}
    if isinstance(test := node.pop("test", None), str) and test in labels(draft):
        branches = {result: _tree(draft, own) for result, own in node.items()}
        known = {result: own for result, own in branches.items() if own}
        is_plain = known and known.keys() == node.keys() and node.keys().isdisjoint(NODE_KEYS)
        return Node(test, known) if is_plain else None
    joiner, tests = _joined(draft, node.pop("rule", None))
    if not tests or node.keys() - {"positive", "negative"}:
        return None
    yes, no = (
        _tree(draft, node.get("positive", TREAT)),
        _tree(draft, node.get("negative", DISCHARGE)),
    )
    if not (yes and no):
        return None
    for name in reversed(tests):
        tree = Node(name, {"positive": yes, "negative": no})
        yes, no = (yes, tree) if joiner == "or" else (tree, no)
    return tree
