"""Strategies of one shape differ only by their inputs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations, islice

from dxecon.decision.pathways.tree import Chance, Judgement, Leaf, Split, Step, nodes
from dxecon.decision.pathways.versions import changes, with_numbers
from dxecon.decision.varying import pick
from dxecon.graph.streams import Array
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import Findings, Trial, attempt
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.spec.sections.by import TRUE_STATE, Varying

MOST_PAIRS = 6
Shape = tuple[tuple[object, ...], list[str]]  # the tree without its names, and its inputs in order


def twins(subject: Subject) -> Findings:
    """The model's own pairs, then each of a few strategies beside a copy of itself."""
    shapes = {name: _shape(subject, name) for name in subject.strategies}
    pairs = (
        (first, second, one[1], other[1])
        for (first, one), (second, other) in combinations(shapes.items(), 2)
        if one and other and one[0] == other[0] and _can_trade(one[1], other[1])
    )
    for first, second, *inputs in islice(pairs, MOST_PAIRS):
        yield from attempt(f"{first} and {second}", partial(_pair, subject, first, second, *inputs))
    for name in subject.strategies[-MOST_PAIRS:]:
        yield from attempt(name, partial(_copy, subject, name))


def _shape(subject: Subject, strategy: str) -> Shape | None:
    """None if the strategy has inputs besides those of its own tests and nodes."""
    structure = subject.structure
    tests, joint = structure.tests_of(strategy), structure.joint
    if any(changes(structure, strategy, subject.means)) or structure.programmes_of(strategy):
        return None
    if structure.shares_used or len({joint.block_of[test] for test in tests}) < len(tests):
        return None
    outline: list[object] = []
    values: list[Varying[str]] = []
    for node in nodes(structure.strategies[strategy]):
        match node:
            case Leaf():
                outline.append(node.action)
            case Chance() if not isinstance(node, Judgement):
                outline.append(Chance)
                values.append(node.chance)
            case Split() if node.test in tests:
                outline.append((tests.index(node.test), tuple(node.branches)))
            case Step():
                outline.append((tuple(map(tests.index, node.tests)), bool(node.payoff)))
                values += [node.payoff.cost, node.payoff.qalys] if node.payoff else []
            case _:
                return None
    cases = [{TRUE_STATE: state} for state in structure.people.states]
    names = []
    for test in (structure.tests[name] for name in tests):
        if test.parents:
            return None
        outline.append(test.all_results)
        values += [test.payoff.cost, test.payoff.qalys, *filter(None, [test.failure])]
        names += [pick(test.chances, case).names[r] for case in cases for r in test.results]
    return tuple(outline), names + [pick(value, case) for value in values for case in cases]


def _can_trade(first: list[str], second: list[str]) -> bool:
    """Whether their inputs pair off one to one, each either shared or a strategy's alone."""
    pairs = set(zip(first, second, strict=True))
    apart = [pair for pair in pairs if pair[0] != pair[1]]
    return bool(apart) and len({*first, *second}) == len(pairs) + len(apart)


def _alike(what: str, found: Array, expected: Array) -> Findings:
    yield Trial(f"Cost of {what}", found[0], expected[0])
    yield Trial(f"Effects of {what}", found[1], expected[1])


def _pair(subject: Subject, first: str, second: str, ones: list[str], twos: list[str]) -> Findings:
    structure, means = subject.structure, subject.means

    def given(to_first: list[str], to_second: list[str]) -> Array:
        pairs = zip([*ones, *twos], [*to_first, *to_second], strict=True)
        scope = means.at({name: means[source] for name, source in pairs}, hold=True)
        return costs_and_qalys(structure, scope, [first, second])[..., 0].T

    same = given(ones, ones)
    yield from _alike(f"{second} with the inputs of {first}", same[1], same[0])
    shared = [name for payoff in structure.outcomes.payoffs.values() for name in payoff.names]
    # An outcome that reads one test's value does so for both strategies, so cannot be swapped.
    if means.graph.behind([*shared, *structure.people.names]).isdisjoint([*ones, *twos]):
        own, swapped = given(ones, twos), given(twos, ones)
        yield from _alike(f"{first} after a swap with {second}", swapped[0], own[1])
        yield from _alike(f"{second} after a swap with {first}", swapped[1], own[0])


def _copy(subject: Subject, strategy: str) -> Findings:
    """The copy takes its costs and QALYs from a `with`, and the original from the model."""
    structure, means = subject.structure, subject.means
    tree = structure.strategies[strategy]
    names = [name for measure in ("cost", "qalys") for name in structure.amounts(measure)]
    read = set(structure.direct(strategy))
    names = [name for name in names if name in read] or names
    one = {name: 1.0 + at for at, name in enumerate(names)}
    two = {name: 3 * amount for name, amount in one.items()}

    def given(to_original: Mapping[str, float], to_copy: Mapping[str, float]) -> Array:
        copy = with_numbers(tree, to_copy, structure.place)
        both = replace(structure, strategies={"a": tree, "b": copy})
        return costs_and_qalys(both, means.at(to_original))[..., 0].T

    same, apart, swapped = given(one, one), given(one, two), given(two, one)
    yield from _alike(f"a copy of {strategy} on the same trial amounts", same[1], same[0])
    yield from _alike(f"{strategy} and a copy, on swapped amounts", swapped.T, apart[::-1].T)
