"""Reading run.nc. It is data: nothing in it is run, and nothing that it names is opened."""

import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from itertools import count, takewhile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dxecon.decision.model import Model, from_sections
from dxecon.decision.validity.faults import faults
from dxecon.display import number
from dxecon.errors import InputError, warn
from dxecon.files import File
from dxecon.psa.results.cost_effectiveness import PSA
from dxecon.psa.run import Run, _evaluate
from dxecon.spec.places import Origin, Place
from dxecon.store.files.netcdf import (
    FORMATS,
    find_saved,
    from_dataset,
    read_groups,
    read_with_format,
    subgroups,
)
from dxecon.store.runs.archive import FIELDS, fits_needed
from dxecon.store.runs.migrations import MIGRATIONS, Groups
from dxecon.store.runs.provenance import Saved, saved_file
from dxecon.store.runs.sections_json import Attachments
from dxecon.store.runs.stored_paths import without_absolute_paths
from dxecon.synthesis.evidence.entries import read_evidence
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.storage import from_groups, load_fit

if TYPE_CHECKING:
    import xarray as xr

# Of a result's own size. Processors and library versions differ by far less.
TOLERANCE = 1e-8


def load_run(path: str | PathLike[str]) -> Any:
    """The `Run` that a results folder or its run.nc holds; for `dxecon psa`, the `PSA`.

    It needs no other file, and fits nothing. Its draws and results are the stored ones, and it
    warns if this version of dxecon would compute others, or would refuse the model.
    """
    path, kind = find_saved(Path(path))
    if kind == "fit":
        raise InputError(
            f"{path}: this is a fit of studies, not a run of a model. Name it under `evidence` in "
            "a model file, and use the folder that `dxecon run` writes."
        )
    groups: Groups
    groups, saved_as = read_with_format(path, kind="run")
    try:
        groups = without_absolute_paths(groups)
        for earlier in range(saved_as, FORMATS["run"]):
            groups = MIGRATIONS[earlier](groups)
        about = {key: json.loads(text) for key, text in groups["about"].attrs.items()}
        about["date"], dict(about["versions"])  # a report reads these later, so look for them now
        psa, disagreement = _restore(groups, about, path.parent)
    except InputError as error:
        raise InputError(f"{path}: this saved run cannot be opened. {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(f"{path}: this saved run is damaged. Run the model again.") from None
    object.__setattr__(psa, "_saved", Saved(path, about, groups, disagreement))
    if disagreement:
        warn(f"{path}: {disagreement}")
    return psa


def load_saved_fit(path: Path) -> Fit[Any, Any]:
    """A fit with the file of studies that `write_report` saved beside it, if any."""
    fit, files = load_fit(path), subgroups(read_groups(path, kind="fit"), "files/").values()
    try:
        return replace(fit, _files={g.attrs["name"]: saved_file(g, path.parent) for g in files})
    except (KeyError, ValueError):
        raise InputError(f"{path}: this saved fit is damaged. Fit the studies again.") from None


def _restore(groups: Groups, about: Mapping[str, Any], folder: Path) -> tuple[PSA, str]:
    attached = Attachments(
        [from_dataset(own[""]) for own in _numbered(groups, "frames")],
        [from_groups(own) for own in _numbered(groups, "fits")],
    )
    files: dict[str, dict[str, File]] = {}
    for own in _numbered(groups, "files"):
        attributes = own[""].attrs
        read = files.setdefault(attributes["evidence"], {})
        read[attributes["name"]] = saved_file(own[""], folder)
    fields = {name: attached.restored(about[key]) for key, name in FIELDS.items()}
    fields |= {name: tuple(fields[name]) for name in ("wtp", "notes", "_defaults")}
    results, inputs = groups["results"], from_dataset(groups["inputs"])
    fields["strategies"] = tuple(map(str, results["strategy"].to_numpy()))
    for part in ("cost", "qalys"):
        fields[f"_{part}"] = results[part].transpose("strategy", "draw").to_numpy().astype(float)
    if fields["comparator"] not in fields["strategies"] or not fields["wtp"]:
        raise ValueError("the settings do not fit the results")
    if "model" not in about:
        return PSA(**fields, _given_inputs=inputs, _files=files.get("", {})), ""
    fresh = _evaluate(_model(about, attached, files))
    if (fresh.strategies, fresh._size) != (fields["strategies"], fields["_cost"].shape[-1]):
        raise ValueError("the results are not those of the model")
    run = replace(fresh, **fields)
    vars(run)["_inputs"] = inputs
    doubts = [_superseded(run.model, about), _disagreement(run, fresh, about["versions"]["dxecon"])]
    return run, " ".join(filter(None, doubts))


def _numbered(groups: Groups, folder: str) -> list[dict[str, "xr.Dataset"]]:
    """The groups under `folder/0`, `folder/1` and so on, where "" names that group itself."""
    named = {f"{name}/": group for name, group in subgroups(groups, f"{folder}/").items()}
    found = takewhile(bool, (subgroups(named, f"{at}/") for at in count()))
    return [{name.rstrip("/"): group for name, group in own.items()} for own in found]


def _model(
    about: Mapping[str, Any], attached: Attachments, files: Mapping[str, dict[str, File]]
) -> Model:
    lines = {tuple(keys): line for keys, line in about["lines"]}
    root = Place(Origin(about["model_file"], lines=lines, files=files.get("", {}), sealed=True))
    root.origin.is_format_1 = about.get("first_format") == 1
    sections = attached.restored(about["model"])
    for name, options in (sections.get("evidence") or {}).items():
        place = root / "evidence" / name
        if (maker := about["made_apart"].get(name)) is not None:
            place = Place(Origin(maker, files=files.get(name, {}), sealed=True))
        sections["evidence"][name] = read_evidence(options, place)
    replaced = [
        (own["name"], attached.restored(own["value"]), Place(Origin(own["by"])) / own["name"])
        for own in about["replaced"]
    ]
    model = from_sections(sections, root, replaced)
    fits = {tuple(user["for"]): attached.fits[user["fit"]["$fit"]] for user in about["fits"]}
    for whose, evidence, key, _ in fits_needed(model):
        evidence.place.origin.fits[key] = fits[tuple(whose)]
    return model


def _superseded(model: Model, about: Mapping[str, Any]) -> str:
    """Why running the same model file today would stop, or give other results."""
    if not (reasons := [*faults(model), *about.get("outdated", ())]):
        return ""
    return " ".join(
        [
            "The main results are those that were saved, but the model should be run again.",
            *reasons,
        ]
    )


def _disagreement(stored: Run, fresh: Run, saved_by: str) -> str:
    gaps = []
    for name, then, now in (
        ("cost", stored._cost, fresh._cost),
        ("QALYs", stored._qalys, fresh._qalys),
    ):
        if not (gap := np.abs(now - then)).max() <= TOLERANCE * np.abs(then).max():
            strategy = stored.strategies[gap.max(axis=-1).argmax()]
            gaps.append(f"the {name} of {strategy} by up to {number(gap.max())} in a draw")
    if not gaps:
        return ""
    return (
        f"The results that dxecon {saved_by} stored are not those that dxecon {version('dxecon')} "
        f"computes from the same model: they differ in {', and '.join(gaps)}. The draws and the "
        "main results are the stored ones; every further analysis and export is computed afresh, "
        "and may not match them. Run the model again to have one set."
    )
