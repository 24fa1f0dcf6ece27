"""What was written in a way that can be read, but seldom means what it would be read as."""

from dxecon.decision.structure import Structure
from dxecon.graph.declare import categories, grouped_by_point
from dxecon.graph.definitions import Drawn, Scaled, chain_of_names
from dxecon.graph.named_values import Graph


def noted_in_reading(structure: Structure) -> list[str]:
    return list(structure.ambiguities)


def betas_by_moments(structure: Structure) -> list[str]:
    """A beta such as beta(0.1, 0.02), whose mean is 0.83."""
    return [
        f"{value.place}: {doubt}"
        for value in structure.graph.values.values()
        if isinstance(value.definition, Drawn)
        and (doubt := value.definition.recipe.seems_by_moments())
    ]


def costs_grouped_by_point(structure: Structure) -> list[str]:
    """A cost such as 2.900, or a parameter or replacement that stands for one."""
    graph = structure.graph
    parts = (
        part for cost in structure.amounts("cost") for part in categories(graph, cost).values()
    )
    names = dict.fromkeys(name for part in parts for name in _as_typed(graph, part))
    values = [graph.values[name] for name in names]
    if not structure.with_targets.isdisjoint(names):
        values += [value for name, value in structure.versions if name in names]
    return [
        f"{doubt} Otherwise write {float(value.text):g}."
        for value in values
        if (doubt := grouped_by_point(value.text, value.place))
    ]


def people_grouped_by_point(structure: Structure) -> list[str]:
    """People or slots such as 120.000, in a budget or a capacity."""
    graph = structure.graph
    lists = (graph.values[name].definition for name in structure.plans.names)
    names = [*structure.plans.names, *(n for own in lists for n in getattr(own, "members", ()))]
    values = (graph.values[chain_of_names(graph, name)[-1]] for name in names)
    return [doubt for value in values if (doubt := grouped_by_point(value.text, value.place))]


def _as_typed(graph: Graph, name: str) -> list[str]:
    """Its chain of names, followed on through any price year or perspective."""
    chain = chain_of_names(graph, name)
    last = graph.values[chain[-1]].definition
    return chain + _as_typed(graph, last.amount) if isinstance(last, Scaled) else chain
