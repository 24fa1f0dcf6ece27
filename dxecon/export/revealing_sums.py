"""Probabilities that sum to one: if none is `rest`, the others give a confidential one away."""

from dxecon.decision.pathways.mixtures import Mixture
from dxecon.decision.structure import Structure
from dxecon.decision.varying import each
from dxecon.graph.named_values import Graph
from dxecon.spec.sections.values import REST


def rests_on_secret(graph: Graph, name: str) -> bool:
    return any(graph.values[other].confidential for other in graph.behind([name]))


def summed_with_secrets(structure: Structure) -> set[str]:
    """Every written part of each whole that has no `rest`, and rests on a confidential value."""
    graph, cohorts = structure.graph, structure.cohorts.values()
    partitions = [structure.people.partition, structure.subgroups]
    partitions += [cohort.start for cohort in cohorts]
    lifetimes = (payoff.cohort for payoff in structure.outcomes.payoffs.values())
    partitions += [own.shares for own in lifetimes if isinstance(own, Mixture)]
    partitions += structure.traits.values()
    partitions += [row for test in structure.tests.values() for row in each(test.chances)]
    wholes = [list(partition.names.values()) for partition in partitions if partition]
    for state in (state for cohort in cohorts for state in cohort.chain.states):
        if all(move.chance for move in state.moves):
            wholes.append([str(move.chance) for move in state.moves])
    for mix in structure.plans.budget.mixes.values() if structure.plans.budget else ():
        if len(names := list(filter(None, mix.names.values()))) == len(mix.names):
            lists = (getattr(graph.values[name].definition, "members", ()) for name in names)
            wholes.append([*names, *(year for own in lists for year in own)])
    found: set[str] = set()
    for names in wholes:
        texts = {name: graph.values[name].text for name in names}
        if REST not in texts.values() and any(rests_on_secret(graph, name) for name in names):
            found.update(name for name, text in texts.items() if text)
    return found
