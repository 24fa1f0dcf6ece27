"""Whether everyone's remaining life is counted."""

from dxecon.decision.structure import Structure
from dxecon.decision.tree import Leaf, nodes
from dxecon.decision.varying import each


def forgotten_cohorts(structure: Structure) -> list[str]:
    """An outcome without QALYs, in a state whose other outcomes last a lifetime, means death."""
    trees = structure.strategies.values()
    reached = {node.action for tree in trees for node in nodes(tree) if isinstance(node, Leaf)}
    payoffs, values = structure.outcomes.payoffs, structure.graph.values
    followed = {state for (state, _), payoff in payoffs.items() if payoff.cohort}
    return [
        f"{structure.outcomes.place / state / action}: these people get no QALYs, while others in "
        f"the state {state} enter a cohort. Give them a cohort too or, if that is meant, qalys: 0."
        for (state, action), payoff in payoffs.items()
        if state in followed and action in reached and not payoff.cohort
        if not any(values[name].text or values[name].node.inputs for name in each(payoff.qalys))
    ]
