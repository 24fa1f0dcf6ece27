"""A scenario, subgroup or `--set` that would undo a `with`."""

from functools import cache

from dxecon.decision.structure import Structure


def cancelled_withs(structure: Structure) -> list[str]:
    """A message for each replaced value that a `with` changed by way of another, but cannot now."""
    graph, written = structure.graph, structure.written
    behind, found = cache(graph.behind), []
    for name, place in structure.replaced.items():
        replaced = {name, *graph.implied.get(name, ())}.intersection(written.values)
        cut_off = written.behind(replaced) - graph.behind(replaced)
        if cut_off.isdisjoint(structure.with_targets):
            continue
        for replacements, read in structure.under_each_with:
            expanded = graph.expand(replacements)
            still_read = graph.redefine(expanded).behind(replaced)
            if behind(read).isdisjoint(replaced):
                continue
            for target, value in replacements.items():
                changed = {target, *graph.implied.get(target, ())}
                if not changed.isdisjoint(cut_off - still_read):
                    found.append(
                        f"{place}: this would cancel the `with` at {value.place}, which changes "
                        f"{name} by way of {target}. Replace {target} instead, or give {name} a "
                        f"formula that uses {target} or {name} itself, as in `{name} * 1.2`."
                    )
    return list(dict.fromkeys(found))
