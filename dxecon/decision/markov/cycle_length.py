"""Whether a Markov model still means the same when its cycle's length is replaced."""

from dxecon.decision.structure import Structure
from dxecon.errors import listed


def unconverted_probabilities(structure: Structure) -> list[str]:
    """A message for each model whose cycle was replaced, while its probabilities were not."""
    graph, messages = structure.graph, []
    for chain in dict.fromkeys(cohort.chain for cohort in structure.cohorts.values()):
        years = f"{chain.name}.cycle_years"
        chances = [move.chance for state in chain.states for move in state.moves if move.chance]
        fixed = [name for name in chances if graph.behind([name]).isdisjoint(structure.replaced)]
        if fixed and years in structure.replaced:
            messages.append(
                f"{structure.replaced[years]}: the cycle's length changes, but these probabilities "
                f"for one cycle do not follow it: {listed(fixed, most=4)}. Write them as rates, or "
                f"use {years} in them."
            )
    return messages
