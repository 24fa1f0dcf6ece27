"""What a value comes to at the means, found before anything is fitted or any cohort is run."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from dxecon.decision.markov.chain import Chain
from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.graph.definitions import Drawn
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import having, kinds_of_people, level_name

MOST_CYCLES = 10_000


def typical(structure: Structure, graph: Graph, name: str) -> float:
    """Its median over the kinds of people, or NaN if it has no single value yet."""
    found = []
    for scope in _people(structure, graph, [name]):
        with suppress(InputError):  # of which the run will tell
            found.append(scope[name].item())
    return float(np.median(found)) if found else np.nan


def horizon(structure: Structure, graph: Graph, chain: Chain) -> float:
    """In years."""
    cycles, years = (typical(structure, graph, chain.timing[k]) for k in ("cycles", "cycle_years"))
    return cycles * years


def by_cycle(structure: Structure, graph: Graph, chain: Chain, name: str) -> Iterator[Array]:
    """For each kind of person, its value at the start of each cycle, on entering a state then."""
    for scope in _people(structure, graph, [name, *chain.timing.values()]):
        try:
            timing = {key: scope[own].item() for key, own in chain.timing.items()}
        except InputError:
            continue
        count = int(np.clip(timing["cycles"], 1, MOST_CYCLES))
        # A table need not reach the horizon, if nobody lives so long.
        for cycle in (np.arange(count), np.arange(min(count, 2))):
            time = cycle * timing["cycle_years"]
            clocks = {"cycle": cycle + 1, "time": time, "age": timing.get("start_age", 0) + time}
            try:
                found = scope.at({**clocks, "cycle_in_state": 1, "time_in_state": 0})[name]
            except InputError:
                continue
            yield np.broadcast_to(found, cycle.shape)
            break


def _people(structure: Structure, graph: Graph, names: Collection[str]) -> Iterator[Scope]:
    """None if these values need a fit or a cohort's result."""
    behind, traits = graph.behind(names), structure.traits
    for value in (layer for name in behind for layer in layers(graph.values[name])):
        is_joint = value.random in structure.joint_inputs and not isinstance(
            value.definition, Drawn
        )
        if is_joint or hasattr(value.definition, "cohort"):
            return
    scope = Scope(graph, Rows(1, 0, at_means=True))
    for levels in kinds_of_people(traits, [own for own in traits if level_name(own) in behind]):
        yield scope.redefine(having(traits, levels))
