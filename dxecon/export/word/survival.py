"""What the methods say of a partition, and of all that is done to a survival curve."""

from collections.abc import Iterator

from dxecon.decision.markov.chain import Chain
from dxecon.errors import listed
from dxecon.graph.named_values import Graph
from dxecon.spec.sections.markov import LATER

AREAS = (
    "Amounts accrue in continuous time, over the areas between the curves, so no half-cycle "
    "correction is needed."
)
# By the name of the value that each declares. None gives a number, which may be confidential.
_DONE = {
    "tail_from": "A Kaplan-Meier table is followed until a fitted tail takes over, for {}.",
    "cure": "A mixture cure model leaves a share whom the fitted hazard never strikes, for {}.",
    "waning.to": "Any hazard ratio wanes to 1 in a straight line, for {}.",
    "background_rate": "A background rate is added to the hazard, for {}.",
    "minimum_rate": "The hazard is held to a minimum rate, for {}.",
}


def describe_partition(chain: Chain) -> Iterator[str]:
    yield "Each living state has a survival curve, of the share in that state or an earlier one."
    if chain.gives_way:
        done = "raised to the earlier" if chain.gives_way == LATER else "lowered to the later"
        yield f"Where two curves cross, the {chain.gives_way} is {done}."


def describe_hazards(chain: Chain, graph: Graph) -> Iterator[str]:
    for key, sentence in _DONE.items():
        found = [
            f"the curve of {state.label}"
            if chain.is_partitioned
            else f"the move from {state.label} to {to.label}"
            for state, to in chain.pairs
            for move in state.moves
            if move.to == to.name and f"{move.chance}.{key}" in graph.values
        ]
        if found:
            yield sentence.format(listed(found, most=20))
