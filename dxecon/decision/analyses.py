"""The sections that ask for further analyses: scenarios, subgroups, sweeps and research."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dxecon.decision.settings import Settings, read_grid
from dxecon.errors import listed
from dxecon.graph.declare import Declarations, is_rest
from dxecon.graph.named_values import Graph
from dxecon.graph.nodes import Partition
from dxecon.spec.places import Place
from dxecon.spec.records import Number, Record, Text, Texts, Whole, as_list, parse

MAX_VARIANTS = 200
MAX_SWEEP_POINTS = 10_000
SHARE = "share"
BASE, POOLED = "Base case", "All subgroups"

Amount = Annotated[Number, Field(ge=0)]


def read_variants(kind: str, raw: object, root: Place) -> dict[str, dict[str, Any]]:
    """What each of the `scenarios` or `subgroups` replaces."""
    place = root / kind
    written = place.mapping({} if raw is None else raw, "{Name: {prevalence: 0.03}}")
    place.limit(MAX_VARIANTS, (len(written), kind))
    found = {}
    for name, changes in written.items():
        if name == (BASE if kind == "scenarios" else POOLED):
            raise (place / name).error(f"the report uses {name!r} for its own row. Rename this.")
        found[name] = (place / name).mapping(changes, "{prevalence: 0.03}")
        if kind == "subgroups":
            found[name].pop(SHARE, None)
            for key in found[name]:
                if key.removeprefix("settings.") in ("draws", "seed"):
                    raise (place / name / key).error(
                        "subgroups are pooled within each draw, so they keep the model's draws "
                        "and seed. Remove this."
                    )
    return found


def declare_subgroups(
    raw: Mapping[str, Any], place: Place, values: Declarations
) -> Partition | None:
    shares: dict[str, str | None] = {}
    for name, written in raw.items():
        where = place / name
        if (share := where.mapping(written, "{share: 0.7, prevalence: 0.03}").get(SHARE)) is None:
            raise where.error("a subgroup needs its `share` of people: a proportion, or `rest`.")
        own = f"subgroups.{name}.{SHARE}"
        shares[name] = None if is_rest(share) else values.value(own, share, where / SHARE)
    return values.whole("subgroups", shares, place, suffix=f".{SHARE}") if shares else None


@dataclass(frozen=True)
class Sweep:
    grids: Mapping[str, list[float]]  # for one value or two
    probabilistic: bool


def read_sweep(raw: object, place: Place, graph: Graph) -> Sweep:
    given = place.mapping(raw, "{Scan.cost: {from: 0, to: 200, points: 21}}")
    if not isinstance(probabilistic := given.pop("probabilistic", False), bool):
        raise (place / "probabilistic").error("write true or false.")
    for name in given:
        if name.partition(".")[0] in ("settings", *Settings.names()) and name not in graph.values:
            raise (place / name).error(
                f"{name} is a setting, and a sweep takes values. Try it under `scenarios`; the "
                "CEAC already covers every willingness to pay."
            )
    grids = {
        graph.resolve(name, place / name): read_grid(grid, place / name, low=-math.inf)
        for name, grid in given.items()
    }
    if len(grids) not in (1, 2) or len(grids) < len(given):
        raise place.error(f"a sweep varies one value or two, and this names {listed(given)}.")
    place.limit(MAX_SWEEP_POINTS, *((len(grid), "points") for grid in grids.values()))
    return Sweep(grids, probabilistic)


class Study(Record):
    """A study that could be done, in which everyone has `tests` and the reference standard."""

    tests: Annotated[Texts, Field(min_length=1, max_length=3)]
    sizes: Annotated[
        list[Annotated[Whole, Field(ge=1, le=10**9)]],
        BeforeValidator(as_list),
        Field(min_length=1, max_length=50),
    ] = Field(default=[50, 100, 200, 500, 1_000, 2_000, 5_000])
    prevalence: Annotated[Number, Field(ge=0, le=1)] | None = None
    between_studies: bool = True
    cost: Amount = 0
    cost_per_person: Amount = 0


class Research(Record):
    people_per_year: Amount = 0
    years: Annotated[Whole, Field(ge=1, le=1_000)] = 10
    groups: dict[Text, Texts] = Field(default={})
    studies: dict[Text, Study] = Field(default={})

    def population(self, rate: float) -> float:
        """Everyone whom the decision affects, discounted from the start of each year."""
        return self.people_per_year * sum((1 + rate) ** -year for year in range(self.years))


def read_study(raw: object, place: Place, tests: Collection[str]) -> Study:
    study = parse(Study, raw, place)
    for test in study.tests:
        (place / "tests").choose(test, tests, "test")
    if len(set(study.tests)) < len(study.tests):
        raise (place / "tests").error("a test is listed twice. For a repeat, use `repeat_of`.")
    return study


def read_research(raw: Mapping[str, Any], place: Place, tests: Collection[str]) -> Research:
    where = place / "studies"
    written = where.mapping(raw.get("studies", {}), "{New study: {tests: [Scan]}}")
    studies = {name: read_study(study, where / name, tests) for name, study in written.items()}
    return parse(Research, {**raw, "studies": studies}, place)
