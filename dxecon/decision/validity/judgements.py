"""Where a node may read the probability of disease."""

from dxecon.decision.pathways.tree import Judgement, nodes
from dxecon.decision.structure import Structure


def check_judgements(structure: Structure) -> None:
    """Refuse one that people reach after the start, when prevalence no longer describes them."""
    for tree in structure.trees[len(structure.strategies) :]:
        for node in (node for node in nodes(tree) if isinstance(node, Judgement)):
            raise node.written.place.error(
                "`probability_at_least` starts from the prevalence, so it cannot stand in a "
                "programme's round or a delay's visit, where the chance of disease rests on age "
                "and on earlier results. Route that pathway by its tests' results."
            )
