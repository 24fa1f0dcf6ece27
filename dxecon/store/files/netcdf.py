"""The container for saved fits and runs: netCDF groups under a format version."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.files import MEGABYTE, File, legible, refused
from dxecon.retrying import retrying
from dxecon.store.files.atomic_write import settle
from dxecon.store.files.groups import Group, Variable, groups_under, texts, write_group

Groups = dict[str, Group]

FORMATS = {"run": 2, "fit": 1}
KINDS = tuple(FORMATS)
MAX_COMPRESSION = 100


def write_groups(path: str | PathLike[str], groups: Mapping[str, Group], *, kind: str) -> None:
    """Write groups under names such as `draws` or `evidence/hba1c`."""
    stamp = {
        "dxecon_kind": kind,
        "dxecon_format": [FORMATS[kind]],
        "dxecon_version": version("dxecon"),
    }
    groups = {"": Group(attrs=stamp), **groups}
    memory, unpacked = _in_memory(groups, compress=True)
    if unpacked > MAX_COMPRESSION * len(memory.getbuffer()):  # `check_whole` would refuse it
        memory, _ = _in_memory(groups, compress=False)
    Path(path).write_bytes(memory.getbuffer())


def _in_memory(groups: Mapping[str, Group], *, compress: bool) -> tuple[io.BytesIO, int]:
    """The file, and the size of its data. On disk, a lack of room makes HDF5 crash the process."""
    import h5netcdf

    memory, unpacked = io.BytesIO(), 0
    with h5netcdf.File(memory, "w") as root:
        for name, group in sorted(groups.items(), key=lambda one: one[0].count("/")):  # outer first
            target = root.create_group(name) if name else root
            # Some are names of files.
            names = {k: legible(v) for k, v in group.attrs.items() if isinstance(v, str)}
            unpacked += write_group(group.with_attrs(**names), target, compress=compress)
    return memory, unpacked


def read_groups(source: str | PathLike[str] | File, *, kind: str) -> Groups:
    return read_with_format(source, kind=kind)[0]


def read_with_format(source: str | PathLike[str] | File, *, kind: str) -> tuple[Groups, int]:
    """The groups as they were stored, and the format that they are in."""
    import h5netcdf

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
            with h5netcdf.File(file, "r", decode_vlen_strings=True) as root:
                return dict(groups_under(root)), number
    except InputError:
        raise
    except PermissionError:
        raise refused(path) from None
    except Exception:  # HDF5 and the layers above it report damage in many ways
        raise InputError(f"{path}: this is not a saved {kind}, or it is damaged.") from None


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


def subgroups(groups: Mapping[str, Group], prefix: str) -> Groups:
    """The groups whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): g for name, g in groups.items() if name.startswith(prefix)}


def to_dataset(table: pd.DataFrame) -> Group:
    """A table as a group. Its names are data, since a user's name may hold a slash.

    Columns of floats form one matrix, `values`, as a variable for each would be slow to read.
    """
    index = [name for name in table.index.names if name is not None]
    table = table.reset_index(drop=not index)
    floats = np.array([dtype.kind == "f" for dtype in table.dtypes], bool)
    variables = {
        f"column_{at}": Variable(("row",), _plain(table.iloc[:, at]), {"name": name})
        for at, name in enumerate(table.columns)
        if not floats[at]
    }
    if floats.any():
        variables["column"] = Variable(("column",), texts(table.columns[floats]))
        variables["values"] = Variable(("row", "column"), table.iloc[:, floats].to_numpy())
    attributes = {"columns": json.dumps(list(table.columns)), "index": json.dumps(index)}
    if not len(table):
        return Group(attrs=attributes | {"types": json.dumps(list(map(str, table.dtypes)))})
    return Group(variables, attrs=attributes)


def from_dataset(group: Group) -> pd.DataFrame:
    names, index = (json.loads(group.attrs[key]) for key in ("columns", "index"))
    if "types" in group.attrs:
        types = dict(zip(names, json.loads(group.attrs["types"]), strict=True))
        table = pd.DataFrame(columns=names).astype(types)
    else:
        floats = iter(group["values"].values.T if "values" in group else ())
        columns = {
            at: group[key].values if (key := f"column_{at}") in group else next(floats)
            for at in range(len(names))
        }
        table = pd.DataFrame(columns).set_axis(names, axis="columns")
    return table.set_index(index) if index else table


def _plain(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return texts(column.to_numpy(object, na_value=""))
