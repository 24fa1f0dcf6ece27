"""Sentences on delays, and on nodes that read a probability. They quote no value."""

from dxecon.decision.delays.delay import Delay
from dxecon.decision.pathways.tree import Judgement, Leaf, nodes
from dxecon.decision.structure import Structure
from dxecon.decision.validity.delays import courses
from dxecon.errors import listed


def routing_in_words(structure: Structure) -> list[str]:
    """A paragraph for each delay, and one if any node reads a probability."""
    paragraphs = [_delay(structure, delay) for delay in structure.delays]
    every = (node for tree in structure.exemplars.values() for node in nodes(tree))
    if any(isinstance(node, Judgement) for node in every):
        paragraphs.append(
            "Where a pathway reads a probability, that comes by Bayes' theorem from the prevalence "
            "and all results so far, with any dependence between them. It is worked out with each "
            "uncertain input at its mean, as a clinician cannot know the true values, so the rule "
            "is the same in every draw."
        )
    return paragraphs


def _delay(structure: Structure, delay: Delay) -> str:
    own = [course for course in courses(structure) if course.delay is delay]
    leaves = [node for node in nodes(delay.tree) if isinstance(node, Leaf)]
    tests = dict.fromkeys(structure.tests[test].label for leaf in leaves for test in leaf.done)
    actions = listed(dict.fromkeys(leaf.action for leaf in leaves), "or")
    states = [state for course in own for state in course.missed.chain.states if state.alive]
    seen = dict.fromkeys(state.label for state in states if state.name in delay.returning)
    is_everywhere = all(state.name in delay.returning for state in states)
    who = "Those who are alive" if is_everywhere else f"Those in {listed(seen, 'or', most=20)}"
    when = "after a fixed delay" if delay.after else "at random"
    uses = f" may use {listed(tests, most=20)}, and" if tests else ""
    sentences = [
        f"People in the state {delay.state} whose pathway ends in {delay.action} live as the "
        f"cohort {listed((course.missed.label for course in own), 'or')} until they are found.",
        f"{who} come back {when} ({delay.name}.{'after' if delay.after else 'rate'}).",
        f"A visit{uses} ends in {actions}.",
    ]
    if delay.can_miss_again:
        limit = f"up to {delay.visits} visits in all" if delay.after else "with no limit"
        again = f"come back, {limit}" if delay.visits > 1 or not delay.after else "stay missed"
        sentences.append(f"Those who are missed again {again}.")
    if tests and delay.is_independent:
        sentences.append(
            "A visit's results are taken as independent of earlier ones, given the true state."
        )
    if not all(course.is_continuous for course in own):
        sentences.append(
            "A visit that falls within a cycle is shared between that cycle's two ends, so that "
            "its mean time is kept."
        )
    sentences.append(
        "The results include these visits; a strategy's tree and accuracy are those of the "
        "first testing alone."
    )
    return " ".join(sentences)
