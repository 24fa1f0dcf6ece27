"""The ways in which a model's strategies run its cohorts."""

from collections.abc import Iterator, Mapping

from dxecon.decision.markov.chain import TRAPEZOID, Chain, is_continuous
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.trace import CONTINUOUS
from dxecon.decision.pathways.tree import withs
from dxecon.decision.structure import Structure
from dxecon.graph.member_withs import reaching
from dxecon.graph.named_values import Graph, Value

Withs = list[Mapping[str, Value]]


def ways(structure: Structure) -> Iterator[tuple[Cohort, Withs]]:
    """Each cohort under its own `with`, and again under each other that reaches it."""
    for cohort in structure.cohorts.values():
        yield cohort, [cohort.replacements]
        if structure.with_targets.isdisjoint(read := structure.graph.behind(cohort.inputs)):
            continue
        steps = {id(own): own for tree in structure.strategies.values() for _, own in withs(tree)}
        for own in reaching(structure.graph, steps.values(), read):
            yield cohort, [own, cohort.replacements]


def under(graph: Graph, applied: Withs) -> Graph:
    for own in applied:
        graph = graph.redefine(graph.expand(own))
    return graph


def countings(structure: Structure, chain: Chain) -> list[str]:
    """How its cohorts are counted: in one way, unless a `with` puts a probability for a rate."""
    graphs = (under(structure.graph, own) for c, own in ways(structure) if c.chain is chain)
    found = {CONTINUOUS if is_continuous(chain, g) else chain.counting or TRAPEZOID for g in graphs}
    return sorted(found)
