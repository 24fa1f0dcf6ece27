"""A model's uncertain inputs in the groups that move together, and rows in which only one moves."""

from collections.abc import Iterable
from dataclasses import replace

from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.values.graph import Value
from dxecon.values.nodes import Drawn
from dxecon.values.scope import Fixed, Scope
from dxecon.values.streams import Array, stream, uniforms


def uncertain_inputs(
    structure: Structure, among: Iterable[str] | None = None
) -> dict[str, list[str]]:
    """The names of the values that some strategy uses, by the input or joint input drawn."""
    wanted = structure.used if among is None else structure.used & structure.graph.behind(among)
    found: dict[str, list[str]] = {}
    for name, value in structure.graph.values.items():
        if value.random and name in wanted:
            found.setdefault(value.random, []).append(name)
    return found


def label_of(structure: Structure, group: str, names: list[str]) -> str:
    if group in structure.evidence:
        return f"{group} (synthesis)"
    return structure.graph.values[names[0]].label or group


def at_ranks(value: Value, ranks: Array) -> Value:
    assert isinstance(value.node, Drawn)
    return replace(value, node=replace(value.node, ranks=ranks))


def only_varying(names: Iterable[str], draws: Scope, means: Scope) -> Scope:
    """These values as they were drawn, and every other at its mean."""
    varying = {}
    for name in names:
        value = draws.graph.values[name]
        if isinstance(value.node, Drawn) and value.node.inputs:  # it may follow a cycle or a `with`
            ranks = uniforms(stream(draws.rows.seed, value.node.stream), draws.rows.draws)
            varying[name] = at_ranks(value, ranks)
        else:
            varying[name] = replace(value, node=Fixed(draws[name]))
    return means.redefine(varying)


def columns_of(names: Iterable[str], scope: Scope) -> list[Array] | None:
    """The draws of those that vary, or None if one is not a plain column, as a lookup is not."""
    try:
        found = [scope[name] for name in names]
    except InputError:
        return None
    if not all(hasattr(draws, "size") for draws in found):
        return None
    return [draws for draws in found if draws.size > 1]
