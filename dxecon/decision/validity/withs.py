"""Where a `with` would not do what it says."""

from functools import cache

from dxecon.decision.structure import Structure
from dxecon.graph.definitions import Drawn


def cancelled_withs(structure: Structure) -> list[str]:
    """A message for each scenario, subgroup or `--set` that cuts a value off from a `with`."""
    graph, written = structure.graph, structure.written
    behind, found = cache(graph.behind), []
    for name, place in structure.replaced.items():
        replaced = {name, *graph.implied.get(name, ())}.intersection(written.values)
        cut_off = written.behind(replaced) - graph.behind(replaced)
        if cut_off.isdisjoint(structure.with_targets):
            continue
        for replacements, read in structure.under_each_with:
            if behind(read).isdisjoint(replaced):
                continue
            still_read = graph.redefine(graph.expand(replacements)).behind(replaced)
            for target, value in replacements.items():
                changed = {target, *graph.implied.get(target, ())}
                if not changed.isdisjoint(cut_off - still_read):
                    found.append(
                        f"{place}: this would cancel the `with` at {value.place}, which changes "
                        f"{name} by way of {target}. Replace {target} instead, or give {name} a "
                        f"formula that uses {target} or {name} itself, as in `{name} * 1.2`."
                    )
    return list(dict.fromkeys(found))


def shared_ranks(structure: Structure) -> list[str]:
    """A message for each distribution under a `with`, if it is drawn as format 1 drew it."""
    if not structure.place.origin.is_format_1:
        return []
    values = [*structure.graph.values.values()]
    values += [value for _, value in structure.versions]
    return [
        f"{value.place}: this saved run drew it at the same rank as any distribution that it "
        "replaces. Load the model file again, to draw it apart."
        for value in values
        if isinstance(value.definition, Drawn) and "with" in value.place.keys
    ]
