"""What run.nc holds. These names are the format, which docs/outputs.md describes to users.

==================  =========================================================================
``about``           an attribute, in JSON, for each field of `About` or `AboutRun`
``results``         ``cost`` and ``qalys``, by strategy and draw
``inputs``          a table of the draws of the uncertain inputs
``tables/<name>``   each table of the report
``files/<n>``       each file that was read, as `provenance.file_group` lays it out
``evidence/<name>`` a table of the draws of each evidence
``answers/<n>``     what a run counted in a file of people, of which ``files`` holds no byte
``analyses/<name>`` a result that only those people could give again
``frames/<n>``      each DataFrame that the model holds
``fits/<n>/``       each fit, laid out as in fit.nc
``posteriors/<n>/`` each calibration, with a table for each field of a `Posterior`
==================  =========================================================================
"""

import json
from typing import Any

from pydantic import BaseModel, Field

from dxecon.effects import QALYS, Effect
from dxecon.psa.simulation import Simulation
from dxecon.store.files.groups import Group, Variable, texts
from dxecon.store.files.netcdf import Groups, from_dataset, to_dataset
from dxecon.store.runs.sections_json import Attachments

_AXES = ("strategy", "draw")


class _Terms(BaseModel, frozen=True, from_attributes=True):
    """The fields of a `Simulation` that are stored as they are, under their own names."""

    title: str
    comparator: str
    wtp: tuple[float, ...] = Field(min_length=1)
    currency: str
    effect: Effect = QALYS
    notes: tuple[str, ...]
    wtp_grid: list[float] | None
    population: float
    defaults: tuple[str, ...]


class About(_Terms, frozen=True):
    """What any results were reported with."""

    groups: Any  # those of --evppi, as `Attachments.plain` writes them
    draws: int
    date: str
    versions: dict[str, str]


class Replaced(BaseModel, frozen=True):
    """A value that `--set` or `Model.replace` gave."""

    name: str
    value: Any  # as `Attachments.plain` writes it
    by: str


class FitUse(BaseModel, frozen=True):
    """Which stored fit an evidence of the model, or of a scenario or subgroup, has."""

    evidence: tuple[str, ...] = Field(alias="for")  # the keys that lead to it
    fit: dict[str, int]  # {"$fit": n}


class AboutRun(About, frozen=True):
    """The same, and all that it takes to build the model again."""

    seed: int
    model: dict[str, Any]  # its sections, as `Attachments.plain` writes them
    model_file: str
    lines: list[tuple[tuple[str | int, ...], int]]  # of each key in that file
    cells: list[tuple[tuple[str | int, ...], str]] = []  # of each key from a sheet of inputs
    sheets: list[str] = []  # the files that held those
    made_apart: dict[str, str]  # what made each evidence that the model did not read itself
    replaced: list[Replaced]
    fits: list[FitUse]
    # Which stored posterior the model has, under no keys, and each scenario or subgroup.
    posteriors: list[tuple[tuple[str, ...], int]] = []
    first_format: int | None = None  # only a migration writes these two
    outdated: tuple[str, ...] = ()


def read_about(groups: Groups) -> About:
    written = {key: json.loads(text) for key, text in groups["about"].attrs.items()}
    return (AboutRun if "model" in written else About).model_validate(written)


def about_simulation(simulation: Simulation, *, date: str, versions: dict[str, str]) -> About:
    terms, groups = dict(_Terms.model_validate(simulation)), Attachments().plain(simulation.groups)
    return About(**terms, groups=groups, draws=simulation.size, date=date, versions=versions)


def simulation_groups(simulation: Simulation, about: About) -> Groups:
    """The groups that `read_about` and `read_simulation` read."""
    written = about.model_dump(by_alias=True, exclude_unset=True)
    return {
        "results": Group(
            {
                "strategy": Variable(("strategy",), texts(simulation.strategies)),
                "cost": Variable(_AXES, simulation.cost),
                "qalys": Variable(_AXES, simulation.qalys),
            }
        ),
        "inputs": to_dataset(simulation.inputs),
        "about": Group(attrs={key: json.dumps(value) for key, value in written.items()}),
    }


def read_simulation(groups: Groups, about: About) -> Simulation:
    results = groups["results"]
    strategies = tuple(map(str, results["strategy"].values))
    cost, qalys = (
        own.values.transpose(list(map(own.dims.index, _AXES))).astype(float)
        for own in (results["cost"], results["qalys"])
    )
    shape = len(strategies), about.draws
    if about.comparator not in strategies or not cost.shape == qalys.shape == shape:
        raise ValueError("the settings do not fit the results")
    return Simulation(
        **{name: getattr(about, name) for name in _Terms.model_fields},
        strategies=strategies,
        cost=cost,
        qalys=qalys,
        given_inputs=from_dataset(groups["inputs"]),
        groups=Attachments().restored(about.groups),
    )
