"""What was written in a way that can be read, but seldom means what it would be read as."""

from dxecon.decision.pathways.tree import Step, nodes
from dxecon.decision.structure import Structure
from dxecon.decision.varying import each
from dxecon.graph.declare import categories, grouped_by_point
from dxecon.graph.nodes import Drawn, chain_of_names


def noted_in_reading(structure: Structure) -> list[str]:
    return list(structure.ambiguities)


def betas_by_moments(structure: Structure) -> list[str]:
    """A beta such as beta(0.1, 0.02), whose mean is 0.83."""
    return [
        f"{value.place}: {doubt}"
        for value in structure.graph.values.values()
        if isinstance(value.node, Drawn) and (doubt := value.node.recipe.seems_by_moments())
    ]


def costs_grouped_by_point(structure: Structure) -> list[str]:
    """A cost such as 2.900, or a parameter or replacement that stands for one."""
    graph = structure.graph
    trees = structure.strategies.values()
    steps = [node for tree in trees for node in nodes(tree) if isinstance(node, Step)]
    payoffs = [*structure.outcomes.payoffs.values(), *(t.payoff for t in structure.tests.values())]
    payoffs += [step.payoff for step in steps if step.payoff]
    costs = [name for payoff in payoffs for name in each((payoff.own or payoff).cost)]
    for state in (state for cohort in structure.cohorts.values() for state in cohort.chain.states):
        costs += [state.cost, *(move.cost for move in state.moves if move.cost)]
    parts = (part for cost in dict.fromkeys(costs) for part in categories(graph, cost).values())
    names = dict.fromkeys(name for part in parts for name in chain_of_names(graph, part))
    values = [graph.values[name] for name in names]
    withs = [step.replacements or {} for step in steps]
    withs += [cohort.replacements for cohort in structure.cohorts.values()]
    values += [value for own in withs for name, value in own.items() if name in names]
    return [
        f"{doubt} Otherwise write {float(value.text):g}."
        for value in values
        if (doubt := grouped_by_point(value.text, value.place))
    ]
