"""The container for saved fits and runs: netCDF groups under a format version."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.files import MEGABYTE, File, legible, refused
from dxecon.retrying import retrying
from dxecon.store.files.atomic_write import settle

if TYPE_CHECKING:
    import xarray as xr

Groups = dict[str, "xr.Dataset"]

FORMATS = {"run": 2, "fit": 1}
KINDS = tuple(FORMATS)
MAX_COMPRESSION = 100


def write_groups(
    path: str | PathLike[str], groups: Mapping[str, "xr.Dataset"], *, kind: str
) -> None:
    """Write datasets under names such as `draws` or `evidence/hba1c`."""
    import xarray as xr

    stamp = {
        "dxecon_kind": kind,
        "dxecon_format": FORMATS[kind],
        "dxecon_version": version("dxecon"),
    }
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=stamp), **groups})
    for node in tree.subtree:  # some hold names of files
        node.attrs = {k: legible(v) if isinstance(v, str) else v for k, v in node.attrs.items()}
    # By way of memory, because a full disk makes HDF5 crash the process.
    Path(path).write_bytes(tree.to_netcdf(engine="h5netcdf"))


def read_groups(source: str | PathLike[str] | File, *, kind: str) -> Groups:
    return read_with_format(source, kind=kind)[0]


def read_with_format(source: str | PathLike[str] | File, *, kind: str) -> tuple[Groups, int]:
    """The groups as they were stored, and the format that they are in."""
    import xarray as xr

    path = source.path if isinstance(source, File) else Path(source)
    if not isinstance(source, File):
        settle(path.parent)
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Check its name and folder.")
    try:
        file = io.BytesIO(source.raw) if isinstance(source, File) else retrying(path.open, "rb")
        with file:
            number = _format_of(file, path, kind)
            check_whole(file)
            with xr.open_datatree(file, engine="h5netcdf") as opened:
                tree = opened.load()
    except InputError:
        raise
    except PermissionError:
        raise refused(path) from None
    except Exception:  # HDF5 and the layers above it report damage in many ways
        raise InputError(f"{path}: this is not a saved {kind}, or it is damaged.") from None
    groups = {
        node.path.lstrip("/"): node.to_dataset(inherit=False)
        for node in tree.descendants
        if node.has_data or node.has_attrs
    }
    return groups, number


def _format_of(file: IO[bytes], path: Path, kind: str) -> int:
    """Only the root is read, since a newer format may hold what this version takes for damage."""
    import h5py

    with h5py.File(file, "r") as root:
        found, number, maker = (
            root.attrs.get(f"dxecon_{key}") for key in ("kind", "format", "version")
        )
    if found != kind:
        raise InputError(f"{path}: this is not a {kind} that dxecon saved. Use its {kind}.nc.")
    if number not in range(1, FORMATS[kind] + 1):
        raise InputError(
            f"{path}: dxecon {maker} saved this {kind} in format {number}, and this version reads "
            f"up to format {FORMATS[kind]}. Upgrade dxecon."
        )
    return int(np.asarray(number).item())  # netCDF stores a number as an array of one


def find_saved(path: Path) -> tuple[Path, str]:
    """The file that a results folder or file name stands for, and whether it is a run or a fit."""
    import h5py

    settle(path if path.is_dir() else path.parent)
    if path.is_dir():
        for kind in KINDS:
            if (path / f"{kind}.nc").is_file():
                return path / f"{kind}.nc", kind
        raise InputError(
            f"{path}: this folder has no run.nc or fit.nc. Give one that `dxecon run`, `dxecon "
            "psa` or `dxecon synth --out` wrote."
        )
    if not path.is_file():
        raise InputError(f"{path}: there is no such file or folder. Check its name.")
    try:
        opened = retrying(path.open, "rb")
    except PermissionError:
        raise refused(path) from None
    with opened, suppress(OSError), h5py.File(opened, "r") as file:
        if (kind := str(file.attrs.get("dxecon_kind"))) in KINDS:
            return path, kind
    raise InputError(
        f"{path}: this is not a saved run or fit, or it is damaged. Give the folder of results "
        "that `dxecon run` or `dxecon synth --out` wrote."
    )


def check_whole(file: IO[bytes]) -> None:
    """Raise ValueError unless an HDF5 file holds all its data: the format can name other files."""
    import h5py

    room = MAX_COMPRESSION * file.seek(0, io.SEEK_END) + MEGABYTE
    with h5py.File(file, "r") as root:
        groups, seen = [root], set()
        for group in groups:
            if group in seen:
                raise ValueError("a group is linked twice")
            seen.add(group)
            for name in group:
                if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                    raise ValueError("it has a link")
                if isinstance(item := group[name], h5py.Group):
                    groups.append(item)
                elif isinstance(item, h5py.Dataset):
                    room -= item.nbytes
                    if item.external or item.is_virtual or room < 0:
                        raise ValueError("it does not hold its data")
    file.seek(0)


def subgroups(groups: Mapping[str, "xr.Dataset"], prefix: str) -> Groups:
    """The groups whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): g for name, g in groups.items() if name.startswith(prefix)}


def to_dataset(table: pd.DataFrame) -> "xr.Dataset":
    """A table as a group. Its names are data, since a user's name may hold a slash.

    Columns of floats form one matrix, `values`, as a variable for each would be slow to read.
    """
    import xarray as xr

    index = [name for name in table.index.names if name is not None]
    table = table.reset_index(drop=not index)
    floats = np.array([dtype.kind == "f" for dtype in table.dtypes], bool)
    variables: dict[str, Any] = {
        f"column_{at}": ("row", _plain(table.iloc[:, at]), {"name": name})
        for at, name in enumerate(table.columns)
        if not floats[at]
    }
    if floats.any():
        variables["values"] = (("row", "column"), table.iloc[:, floats].to_numpy())
        variables["column"] = ("column", np.array(table.columns[floats], dtype=object))
    attributes = {"columns": json.dumps(list(table.columns)), "index": json.dumps(index)}
    if not len(table):
        return xr.Dataset(attrs=attributes | {"types": json.dumps(list(map(str, table.dtypes)))})
    return xr.Dataset(variables, attrs=attributes)


def from_dataset(group: "xr.Dataset") -> pd.DataFrame:
    names, index = (json.loads(group.attrs[key]) for key in ("columns", "index"))
    if "types" in group.attrs:
        types = dict(zip(names, json.loads(group.attrs["types"]), strict=True))
        table = pd.DataFrame(columns=names).astype(types)
    else:
        floats = iter(group["values"].to_numpy().T if "values" in group else ())
        columns = {
            at: group[key].to_numpy() if (key := f"column_{at}") in group else next(floats)
            for at in range(len(names))
        }
        table = pd.DataFrame(columns).set_axis(names, axis="columns")
    return table.set_index(index) if index else table


def _plain(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return np.array(column.astype(object).fillna("").tolist(), dtype=str)
