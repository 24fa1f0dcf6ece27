"""A model's uncertain inputs in the groups that move together, and rows in which only one moves."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.formulas.formula import DISCOUNT_RATE
from dxecon.graph.definitions import Computed, Drawn, Fixed, chain_of_names
from dxecon.graph.expressions.substitution import Given, given
from dxecon.graph.measured import is_weights
from dxecon.graph.named_values import PRICE_INDEX, Graph, Range, Value, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.graph.traits import ByLevel
from dxecon.spec.sections.calibration import CALIBRATION

FIXED_SPREAD = 0.2


def uncertain_inputs(
    structure: Structure, among: Iterable[str] | None = None, *, used: Collection[str] | None = None
) -> dict[str, list[str]]:
    """The names of the values that some strategy uses, by the input or joint input drawn.

    `used` stands in for what the strategies use.
    """
    wanted = structure.used - structure.only_for_qalys if used is None else frozenset(used)
    wanted = wanted if among is None else wanted & structure.graph.behind(among)
    found: dict[str, list[str]] = {}
    for name, value in structure.graph.values.items():
        if value.random and name in wanted:
            found.setdefault(value.random, []).append(name)
    return found


def fixed_inputs(structure: Structure, *, used: Collection[str] | None = None) -> list[str]:
    """The numbers that were typed as known, that some strategy uses, and that can move alone.

    A cycle's length, the horizon and the ages of rounds shape the model, so they are for scenarios.
    """
    values = structure.graph.values
    used = structure.used - structure.only_for_qalys if used is None else used
    shaping = {
        f"{cohort.chain.name}.{key}"
        for cohort in structure.cohorts.values()
        for key in ("cycles", "cycle_years")
    }
    shaping.update(n for own in structure.programmes.values() if own.tracks for n in own.schedule)
    tied = structure.graph.behind(shaping.intersection(values))
    return [
        name
        for name, value in values.items()
        if value.text and name in used and name not in tied
        if isinstance(layers(value)[-1].definition, Fixed | Computed) and not value.random
        if all(map(_is_setting, value.definition.inputs))
    ]


def _is_setting(name: str) -> bool:
    """These have no bars of their own, so a formula of them and of numbers is a fixed input."""
    return name == DISCOUNT_RATE or name.startswith(f"{PRICE_INDEX}.")


def plausible_range(structure: Structure, name: str, own: float) -> Array:
    """For a fixed input, which has no interval: 20% either way, within any limits that it has."""
    ends = own + abs(own) * np.array([-FIXED_SPREAD, FIXED_SPREAD])
    return ends.clip(*limits_of(structure, name))


def limits_of(structure: Structure, name: str) -> tuple[float, float]:
    """The least and the most that a value can be, as can any other that merely names it."""
    graph, low, high = structure.graph, -np.inf, np.inf
    utilities = (state.utility for c in structure.cohorts.values() for state in c.chain.states)
    ranges = {**dict.fromkeys(utilities, Range(-np.inf, 1, "")), **graph.ranges}
    for other, limits in ranges.items():
        if name in (_named_by(graph, other) if other in graph.values else [other]):
            low, high = max(low, limits.low), min(high, limits.high)
    return low, high


def _named_by(graph: Graph, name: str) -> list[str]:
    """Its chain of names and, if that ends in a value by trait, the chain of each case."""
    chain = chain_of_names(graph, name)
    last = graph.values[chain[-1]].definition
    cases = last.cases if isinstance(last, ByLevel) else ()
    return chain + [other for case in cases for other in _named_by(graph, case)]


def label_of(structure: Structure, group: str, names: list[str]) -> str:
    if group in structure.evidence:
        return f"{group} ({'people' if structure.evidence[group].people else 'synthesis'})"
    if structure.calibration and group == CALIBRATION:
        return "Calibrated parameters"
    return structure.graph.values[names[0]].label or group


def at_ranks(value: Value, ranks: Array) -> Value:
    assert isinstance(value.definition, Drawn)
    return replace(value, definition=replace(value.definition, ranks=given(ranks)))


def only_varying(names: Iterable[str], draws: Scope, means: Scope) -> Scope:
    """These values as they were drawn, and every other at its mean."""
    varying = {}
    for name in names:
        value = draws.graph.values[name]
        if isinstance(value.definition, Drawn) and value.definition.inputs:
            # It may follow a cycle or a `with`.
            ranks = uniforms(stream(draws.rows.seed, value.definition.stream), draws.rows.draws)
            varying[name] = at_ranks(value, ranks)
        else:
            varying[name] = replace(value, definition=Fixed(Given(draws[name]).of()))
    return means.redefine(varying)


def columns_of(names: Sequence[str], scope: Scope) -> list[Array] | None:
    """The draws of those that vary, or None if one is not a plain column, as a lookup is not."""
    if any(is_weights(scope.graph.values[name]) for name in names):
        return None
    try:
        found = [scope[name] for name in names]
    except InputError:
        return None
    if not all(hasattr(draws, "size") for draws in found):
        return None
    return [draws for draws in found if draws.size > 1]
