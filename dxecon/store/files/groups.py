"""A netCDF group in memory, and its layout in an HDF5 file.

xarray opens these files, but is too slow to import for a rerun. The layout is netCDF-4's, with
xarray's conventions for truth values (bytes marked `dtype: bool`) and characters (`_Encoding`).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LONG_TEXT = 1_000  # rows
_NO_VARIABLE = "This is a netCDF dimension but not a netCDF variable."


@dataclass(frozen=True, eq=False)
class Variable:
    dims: tuple[str, ...]
    values: NDArray[Any]  # text is an array of objects
    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Group:
    variables: dict[str, Variable] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Variable:
        return self.variables[name]

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def with_attrs(self, **attrs: Any) -> Self:
        return replace(self, attrs=self.attrs | attrs)

    def identical(self, other: "Group") -> bool:
        """Whether the two hold the same, missing values included."""
        return (self.attrs, self.variables.keys()) == (other.attrs, other.variables.keys()) and all(
            (own.dims, own.attrs) == (other[name].dims, other[name].attrs)
            and np.array_equal(own.values, other[name].values, own.values.dtype.kind == "f")
            for name, own in self.variables.items()
        )


def texts(items: Iterable[object]) -> NDArray[Any]:
    """The values of a variable of text."""
    return np.array(list(map(str, items)), object)


def write_group(group: Group, target: Any, *, compress: bool) -> int:
    """Fill a group of h5py, in a quarter of h5netcdf's time. Returns its size, uncompressed."""
    target.attrs.update(group.attrs)
    for name, variable in group.variables.items():
        stored, options = _encoded(name, variable, compress=compress)
        dataset = target.create_dataset(name, data=stored.values, **options)
        dataset.attrs.update(stored.attrs)
        if stored.dims == (name,):
            dataset.make_scale(name)
            continue
        for axis, (dim, size) in enumerate(zip(stored.dims, dataset.shape, strict=True)):
            if dim not in target:  # so a variable that labels a dimension must come first
                target.create_dataset(dim, (size,), "f4").make_scale(f"{_NO_VARIABLE}{size:10}")
            dataset.dims[axis].attach_scale(target[dim])
    return sum(dataset.nbytes for dataset in target.values() if hasattr(dataset, "nbytes"))


def _encoded(name: str, variable: Variable, *, compress: bool) -> tuple[Variable, dict[str, Any]]:
    """As it is stored, with the options that h5py needs for it."""
    import h5py

    dims, values, attrs = variable.dims, variable.values, variable.attrs
    if values.dtype == bool:
        return Variable(dims, values.astype(np.int8), attrs | {"dtype": "bool"}), {}
    if values.dtype != object:
        return variable, {}
    if not compress or len(values) < LONG_TEXT or dims == (name,):
        return variable, {"dtype": h5py.string_dtype()}
    # A string takes 50 bytes however short it is, and HDF5 cannot compress it. Characters it can.
    codes, distinct = pd.factorize(values)
    characters = np.array([text.encode() for text in distinct])[codes, None].view("S1")
    stored = Variable((*dims, f"{name}_character"), characters, attrs | {"_Encoding": "utf-8"})
    chunks = min(len(values), 4 * LONG_TEXT), characters.shape[1]
    return stored, {"compression": "gzip", "compression_opts": 1, "chunks": chunks}


def groups_under(source: Any) -> Iterator[tuple[str, Group]]:
    """Each group that holds anything within one of h5netcdf, after its path."""
    for child in source.groups.values():
        labels_first = sorted(
            child.variables.items(), key=lambda one: one[0] not in child.dimensions
        )
        variables = {name: _decoded(stored) for name, stored in labels_first}
        if variables or child.attrs:
            yield child.name.lstrip("/"), Group(variables, dict(child.attrs))
        yield from groups_under(child)


def _decoded(stored: Any) -> Variable:
    dims, values, attrs = tuple(stored.dimensions), np.asarray(stored[...]), dict(stored.attrs)
    attrs.pop("_FillValue", None)  # NaN, which needs no decoding
    if attrs.pop("dtype", None) == "bool":
        values = values.astype(bool)
    if attrs.pop("_Encoding", None):
        rows = values.view(f"S{values.shape[-1]}").ravel()
        dims, values = dims[:-1], texts(row.decode() for row in rows.tolist())
    return Variable(dims, values, attrs)
