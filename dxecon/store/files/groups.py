"""A netCDF group in memory, and its way to and from h5netcdf.

xarray opens these files, but is too slow to import for a rerun. They keep its conventions for truth
values (bytes marked `dtype: bool`) and for rows of characters (`_Encoding`).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LONG_TEXT = 1_000  # rows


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
    """Fill a group of h5netcdf. Returns the size of its data, uncompressed."""
    encoded = {
        name: _encoded(name, own, compress=compress) for name, own in group.variables.items()
    }
    target.attrs.update(group.attrs)
    target.dimensions = {
        dim: size
        for stored, _ in encoded.values()
        for dim, size in zip(stored.dims, stored.values.shape, strict=True)
    }
    for name, (stored, options) in encoded.items():
        written = target.create_variable(name, stored.dims, data=stored.values, **options)
        written.attrs.update(stored.attrs)
    return sum(stored.values.nbytes for stored, _ in encoded.values())


def _encoded(name: str, variable: Variable, *, compress: bool) -> tuple[Variable, dict[str, Any]]:
    """As it is stored, with the options that h5netcdf needs for it."""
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
        variables = {name: _decoded(stored) for name, stored in child.variables.items()}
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
