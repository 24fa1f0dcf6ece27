"""A price year or a perspective that would act on something other than was meant."""

from collections.abc import Iterable

from dxecon.decision.costing.perspectives import counts, switches
from dxecon.decision.delays.amounts import Made
from dxecon.decision.markov.cohorts import Total
from dxecon.decision.screening.programmes import ProgrammeTotal
from dxecon.decision.structure import Structure
from dxecon.decision.tallies.subjects import Call
from dxecon.errors import listed
from dxecon.graph.declare import categories
from dxecon.graph.definitions import chain_of_names
from dxecon.graph.price_years import Adjusted


def priced_non_costs(structure: Structure) -> list[str]:
    """A `price_year` on a probability, a rate, a utility or the like."""
    graph = structure.graph
    priced = [name for name, own in graph.values.items() if isinstance(own.definition, Adjusted)]
    if not priced:
        return []
    others = [name for name in (*graph.ranges, *structure.amounts("qalys")) if name in graph.values]
    costs = [*structure.amounts("cost"), *(f"{name}.cost" for name in structure.cohorts)]
    wrong = _read_by(structure, others) - _read_by(structure, costs)
    wrong.update(name for other in others for name in chain_of_names(graph, other))
    return [
        f"{graph.place(name) / 'price_year'}: {name} is not used as a cost, but its `price_year` "
        "would raise it with prices. Remove that. The year of a study goes under `source`."
        for name in priced
        if name in wrong
    ]


def _read_by(structure: Structure, names: Iterable[str]) -> set[str]:
    """These and what their formulas read under any `with`, short of what a cohort rests on."""
    found, waiting, graph = set[str](), set(names), structure.graph
    while waiting := (waiting - found) & graph.values.keys():
        found |= graph.behind(
            waiting, stop=lambda own: isinstance(own, Total | ProgrammeTotal | Made | Call)
        )
        versions = (value for name, value in structure.versions if name in found)
        waiting = {name for value in versions for name in value.definition.inputs}
    return found


def unsplit_costs(structure: Structure) -> list[str]:
    """One amount in place of a cost of which some perspective leaves out a part."""
    if not (perspectives := list(structure.settings.perspectives.values())):
        return []
    graph, written, found = structure.graph, structure.written, []
    switched = switches(graph, perspectives[0])
    replaced = [(name, graph.values[name]) for name in structure.replaced if name in graph.values]
    for name, value in (*replaced, *structure.versions):
        members = [own for own in (name, *written.implied.get(name, ())) if own in written.values]
        left_out = {
            category: part.removesuffix(" counted")
            for member in members
            for category, part in categories(written, member).items()
            if category and not all(counts(own, category) for own in perspectives)
        }
        if not left_out or value.text in ("0", "0.0"):
            continue
        if graph.behind(value.definition.inputs & graph.values.keys()).isdisjoint(switched):
            found.append(
                f"{value.place}: this replaces the whole of {name}, so it cannot be told how much "
                f"of it is {listed(left_out, 'or')}, which a perspective leaves out. Replace its "
                f"parts, such as {next(iter(left_out.values()))}; or scale them all, as in "
                f"{name} * 1.2."
            )
    return found
