"""A fit as netCDF groups. docs/outputs.md lists them; later versions must read them."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dxecon.errors import InputError
from dxecon.files import File
from dxecon.store.files.atomic_write import Content, replace_files
from dxecon.store.files.destination import Destination
from dxecon.store.files.netcdf import from_dataset, read_groups, subgroups, to_dataset, write_groups
from dxecon.store.files.short_names import ShortNames
from dxecon.synthesis.catalogue import family_of
from dxecon.synthesis.fit import Fit

if TYPE_CHECKING:
    import xarray as xr

ALTERNATIVE, PARTS = "alternative/", "parts/"
_TABLES = ("table", "priors", "diagnostics")
_SETTINGS = ("sampler", "notes", "passed", "chains")
_ORIGIN = ("tests", "source", "excluded", "notes", "details")


def save_fit(fit: Fit[Any, Any], path: str | PathLike[str], *, force: bool = False) -> None:
    path = Path(path)
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(
            f"{path}: the fit cannot be saved there. Name a file in a folder that exists."
        )
    inputs = [file.path for file in fit._files.values()]
    adopted = [path.name] if _is_fit(path) else []  # its own checksums vouch for it
    destination = Destination(
        path.parent, "Fit.save", [path.name], inputs=inputs, adopted=adopted, force=force
    )
    destination.write({path.name: _writer(fit)})


def store_fit(fit: Fit[Any, Any], path: Path) -> None:
    """Save a fit in the cache, where every file is dxecon's to replace."""
    replace_files(path.parent, {path.name: _writer(fit)})


def _writer(fit: Fit[Any, Any]) -> Content:
    return partial(write_groups, groups=to_groups(fit), kind="fit")


def _is_fit(path: Path) -> bool:
    try:
        load_fit(path)
    except InputError:
        return False
    return True


def load_fit(path: str | PathLike[str] | File) -> Any:
    """Read a `Fit` that `Fit.save` or `dxecon synth --out` wrote."""
    groups = read_groups(path, kind="fit")
    try:
        return from_groups(groups)
    except (KeyError, TypeError, ValueError):
        name = path.path if isinstance(path, File) else path
        raise InputError(f"{name}: this saved fit is damaged. Fit the studies again.") from None


def to_groups(fit: Fit[Any, Any]) -> dict[str, "xr.Dataset"]:
    """Each table as a group, and everything else as JSON in the group `about`."""
    import xarray as xr

    tables = {name: getattr(fit, name) for name in _TABLES} | {"studies": fit.studies.table}
    tables |= {PARTS + name: table for name, table in fit._parts.items()}
    about = {name: getattr(fit, name) for name in _SETTINGS} | {
        "options": fit._options.model_dump(),
        "given": sorted(fit._options.model_fields_set),
        "facts": fit._facts,
        "studies": {name: getattr(fit.studies, name) for name in _ORIGIN},
        "parts": {name: _digest(table) for name, table in fit._parts.items()},
    }
    groups = {name: to_dataset(table) for name, table in tables.items()}
    groups["about"] = xr.Dataset(attrs={"json": as_json(about)})
    if fit.alternative is not None:
        groups |= {ALTERNATIVE + name: group for name, group in to_groups(fit.alternative).items()}
    return groups


def from_groups(groups: Mapping[str, "xr.Dataset"]) -> Fit[Any, Any]:
    about = json.loads(groups["about"].attrs["json"])
    about = ShortNames([about["studies"]["source"]]).applied(about)
    family = family_of(about["options"]["model"])
    parts = {name: from_dataset(groups[PARTS + name]) for name in about["parts"]}
    if {name: _digest(table) for name, table in parts.items()} != about["parts"]:
        raise ValueError("the draws are not those that were saved")
    # Every option keeps the value that it had, whatever its default is now.
    options = family.options.model_validate(about["options"])
    inner = subgroups(groups, ALTERNATIVE)
    return family.result(
        **_with_tuples({name: about[name] for name in _SETTINGS}),
        **{name: from_dataset(groups[name]) for name in _TABLES},
        studies=family.data(from_dataset(groups["studies"]), **_with_tuples(about["studies"])),
        alternative=from_groups(inner) if inner else None,
        _options=family.options.model_construct(set(about["given"]), **dict(options)),
        _parts=parts,
        _facts=about["facts"],
    )


def as_json(content: object) -> str:
    return json.dumps(content, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))


def _with_tuples(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in mapping.items()}


def _digest(table: pd.DataFrame) -> str:
    numbers = table.select_dtypes("number").to_numpy("<f8")
    return hashlib.sha256(numbers.tobytes()).hexdigest()
