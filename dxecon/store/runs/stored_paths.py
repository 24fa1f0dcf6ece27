"""The groups of a run.nc or fit.nc, with every absolute path of an input taken out."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from dxecon.errors import InputError
from dxecon.files import File, decode, is_absolute
from dxecon.store.files.groups import Group, Variable
from dxecon.store.files.netcdf import Groups, read_groups, subgroups, write_groups
from dxecon.store.files.short_names import ShortNames
from dxecon.tables.frames import HDF5


def without_absolute_paths(groups: Groups) -> Groups:
    """The same run or fit, in which files go by their `ShortNames`."""
    files = subgroups(groups, "files/").values()
    short = ShortNames((file.attrs["name"] for file in files), _other_paths(groups))
    found = {name: _renamed(group, short) for name, group in groups.items()}
    model_file = json.loads(found["about"].attrs.get("model_file", '""'))
    for name in subgroups(found, "files/"):
        group = found[f"files/{name}"]
        file = File(Path(group.attrs["name"]), group["bytes"].values.tobytes())
        is_model = group.attrs["shown"] == model_file
        raw = _model_file(file, short) if is_model else _saved_fit(file)
        if raw != file.raw:
            found[f"files/{name}"] = _rewritten(group, raw)
    return found


def _other_paths(groups: Groups) -> Iterator[str]:
    for name, group in groups.items():
        if name.startswith("files/"):
            yield group.attrs["shown"]
        elif "json" in group.attrs:  # of a fit
            yield json.loads(group.attrs["json"])["studies"]["source"]


def _renamed(group: Group, short: ShortNames) -> Group:
    variables = {
        name: replace(own, values=short.applied(own.values))
        for name, own in group.variables.items()
    }
    return Group(variables, short.applied(group.attrs))


def _model_file(file: File, short: ShortNames) -> bytes:
    text = decode(file.raw, file.path)
    return file.raw if (renamed := short.applied(text)) == text else renamed.encode()


def _saved_fit(file: File) -> bytes:
    """The bytes of a file, which change only if it is a fit that names its studies' folder."""
    with suppress(InputError):  # it is some other file
        groups = read_groups(file, kind="fit") if file.raw.startswith(HDF5) else {}
        if any(map(is_absolute, _other_paths(groups))):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "fit.nc")
                write_groups(path, without_absolute_paths(groups), kind="fit")
                return path.read_bytes()
    return file.raw


def _rewritten(group: Group, raw: bytes) -> Group:
    """The group of a file with other bytes, and with what is needed to know the original again."""
    original = {
        "original_sha256": group.attrs["sha256"],
        "original_size": group["bytes"].values.size,
    }
    attributes = original | group.attrs | {"sha256": hashlib.sha256(raw).hexdigest()}
    return Group({"bytes": Variable(("byte",), np.frombuffer(raw, np.uint8))}, attributes)
