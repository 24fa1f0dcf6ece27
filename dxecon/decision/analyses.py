"""The further analyses that a model asks for, checked against its names."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Partition
from dxecon.graph.named_values import Graph
from dxecon.spec.places import Place
from dxecon.spec.sections.analyses import Study, Subgroup, SweepSpec
from dxecon.spec.sections.settings import Settings
from dxecon.spec.sections.values import is_rest

MAX_SWEEP_POINTS = 10_000


def declare_subgroups(
    subgroups: Mapping[str, Subgroup], place: Place, values: Declarations
) -> Partition | None:
    """Each subgroup's share of people, if there are any."""
    shares = {
        name: None
        if is_rest(own.share)
        else values.value(f"subgroups.{name}.share", own.share, place / name / "share")
        for name, own in subgroups.items()
    }
    return values.whole("subgroups", shares, place, suffix=".share") if shares else None


@dataclass(frozen=True)
class Sweep:
    """The points to try for each value, by its full name."""

    grids: Mapping[str, list[float]]  # for one value or two
    probabilistic: bool


def read_sweep(spec: SweepSpec, place: Place, graph: Graph) -> Sweep:
    """A sweep, by the full names of its values."""
    given = spec.grids
    for name in given:
        if name.partition(".")[0] in ("settings", *Settings.names()) and name not in graph.values:
            raise (place / name).error(
                f"{name} is a setting, and a sweep takes values. Try it under `scenarios`; the "
                "CEAC already covers every willingness to pay."
            )
    grids = {graph.resolve(name, place / name): grid for name, grid in given.items()}
    if len(grids) not in (1, 2) or len(grids) < len(given):
        raise place.error(f"a sweep varies one value or two, and this names {listed(given)}.")
    place.limit(MAX_SWEEP_POINTS, *((len(grid), "points") for grid in grids.values()))
    return Sweep(grids, spec.probabilistic)


def check_study(study: Study, place: Place, tests: Collection[str]) -> Study:
    """The same study, if its tests are the model's."""
    for test in study.tests:
        (place / "tests").choose(test, tests, "test")
    if len(set(study.tests)) < len(study.tests):
        raise (place / "tests").error("a test is listed twice. For a repeat, use `repeat_of`.")
    return study
