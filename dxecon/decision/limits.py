"""The largest models that are read and run. docs/limits.md states these."""

import math
from graphlib import TopologicalSorter

from dxecon.decision.structure import MAX_RESULTS, Structure
from dxecon.graph.named_values import Graph
from dxecon.spec.places import Place

# On what is held in memory.
MAX_INPUTS = 100_000_000
MAX_TABLE_ROWS = 2_000_000
# On what takes time.
MAX_STEPS = 20_000_000_000
MAX_VARIANT_RESULTS = 2_000_000_000
MAX_VARIANT_PARTS = 2_000_000


def check_run(structure: Structure, variants: int = 0) -> None:
    """Refuse, before anything is fitted or drawn, a run whose sizes multiply to too much.

    A model that is too large is still read, so that `--draws` can bring it down.
    """
    settings, root = structure.settings, structure.place
    place, states = root / "settings" / "draws", len(structure.people.states)
    draws, strategies = (structure.draws, "draws"), (len(structure.strategies), "strategies")
    wtps = len(settings.wtp), "values of wtp"
    place.limit(MAX_RESULTS, strategies, draws)
    place.limit(MAX_RESULTS, (states, "states"), (states, "states"), draws)
    place.limit(MAX_INPUTS, (_uncertain(structure.graph), "uncertain values"), draws)
    place.limit(MAX_STEPS, (structure.size, "nodes"), (states, "states"), draws)
    place.limit(MAX_VARIANT_RESULTS, (variants, "scenarios and subgroups"), strategies, draws)

    def check_grid(where: Place, drawn: int, points: int, *others: tuple[int, str]) -> None:
        where.limit(MAX_TABLE_ROWS, (points, "points"), *others, strategies)
        where.limit(MAX_STEPS, (drawn, "points"), strategies, draws)

    for key, others in (("wtp_grid", ()), ("prevalence_grid", (wtps,))):
        if grid := getattr(settings, key):
            check_grid(root / "settings" / key, len(grid), len(grid), *others)
    points = {
        name: math.prod(map(len, own.grids.values())) for name, own in structure.sweeps.items()
    }
    drawn = sum(points[name] for name, own in structure.sweeps.items() if own.probabilistic)
    check_grid(root / "sweeps", drawn, sum(points.values()), wtps)


def check_variants(structure: Structure, count: int) -> None:
    """Each scenario and subgroup is a whole model, read afresh."""
    parts = len(structure.graph.values) + structure.size
    (structure.place / "scenarios").limit(
        MAX_VARIANT_PARTS, (count, "scenarios and subgroups"), (parts, "values and nodes")
    )


def _uncertain(graph: Graph) -> int:
    """How many of the values that were written have a number for each draw."""
    found: set[str] = set()
    inputs = {name: value.definition.inputs for name, value in graph.values.items()}
    for name in TopologicalSorter(inputs).static_order():
        if graph.values[name].random or not found.isdisjoint(inputs[name]):
            found.add(name)
    return sum(bool(graph.values[name].text or graph.values[name].random) for name in found)
