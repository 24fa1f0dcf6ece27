"""Figures are most of a report's time, so one whose data have not changed is not drawn again."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from pydantic import BaseModel

from dxecon.store.files.cache import read_note, write_note
from dxecon.store.files.manifest import checksum_of_bytes

NOTE, FORMATS = "figures", ("png", "svg")


@dataclass
class EarlierFigures:
    """Those in a folder of results, each by a fingerprint of all that it was drawn from."""

    folder: Path
    drawn: dict[str, list[str]] = field(default_factory=dict)  # name, and each file's SHA-256

    def __post_init__(self) -> None:
        self._earlier = read_note(self.folder, NOTE) or {}
        self._style = repr(sorted((k, v) for k, v in dict.items(mpl.rcParams) if k != "backend"))

    def rendered(
        self, name: str, drawn_from: object, render: Callable[[], tuple[bytes, ...]]
    ) -> tuple[bytes, ...]:
        """The figure in each of `FORMATS`."""
        try:
            key = fingerprint([drawn_from, self._style])
        except _OpaqueError:
            return render()
        files = self._found(key) or render()
        self.drawn[key] = [name, *map(checksum_of_bytes, files)]
        return files

    def note(self) -> None:
        """For the next report in this folder."""
        write_note(self.folder, NOTE, self.drawn)

    def _found(self, key: str) -> tuple[bytes, ...]:
        try:
            name, *checksums = self._earlier[key]
            files = [(self.folder / "figures" / f"{name}.{end}").read_bytes() for end in FORMATS]
        except (KeyError, OSError):
            return ()
        return tuple(files) if list(map(checksum_of_bytes, files)) == checksums else ()


class _OpaqueError(Exception):
    """Something whose content cannot be told, and so may have changed."""


def fingerprint(data: object) -> str:
    """The same for equal data, however they lie in memory; a pickle is not."""
    digest = hashlib.sha256()
    for part in _parts(data):
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()


def _parts(data: Any) -> Iterator[bytes]:
    yield type(data).__qualname__.encode()
    if data is None or isinstance(data, str | int | float | np.generic | PurePath | slice):
        yield repr(data).encode()
    elif isinstance(data, bytes):
        yield data
    elif isinstance(data, np.ndarray) and not data.dtype.hasobject:
        yield from (f"{data.dtype}{data.shape}".encode(), data.tobytes())
    elif isinstance(data, FunctionType) and "<" not in data.__qualname__:  # it closes over nothing
        yield f"{data.__module__}.{data.__qualname__}".encode()
    elif isinstance(data, list) and all(isinstance(each, str | float) for each in data):
        yield repr(data).encode()
    else:
        members = _members(data)
        yield len(members).to_bytes(8)
        for member in members:
            yield from _parts(member)


def _members(data: Any) -> list[object]:
    if isinstance(data, np.ndarray):
        return [data.shape, data.ravel().tolist()]
    if isinstance(data, pd.DataFrame):
        return [data.index, data.columns, *(_cells(column) for _, column in data.items())]
    if isinstance(data, pd.Series):
        return [data.index, data.name, _cells(data)]
    if isinstance(data, pd.Index):
        return [list(data.names), data.to_numpy()]
    if isinstance(data, Mapping):
        return list(data.items())
    if isinstance(data, list | tuple | BaseModel):
        return list(data)
    if isinstance(data, set | frozenset):
        return [*sorted(map(fingerprint, data))]
    if isinstance(data, partial):
        return [data.func, data.args, data.keywords]
    if is_dataclass(data) and not isinstance(data, type):
        return [getattr(data, each.name) for each in fields(data)]
    raise _OpaqueError


def _cells(column: pd.Series) -> object:
    if isinstance(column.dtype, pd.StringDtype):  # a few names, over and over
        codes, names = column.factorize()
        return codes, names.tolist()
    return column.to_numpy()
