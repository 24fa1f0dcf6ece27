"""Tables that arrive with typed columns: DataFrames, Stata's files and ArviZ's."""

import io
import warnings
from itertools import product

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.files import File
from dxecon.store.files.netcdf import check_whole
from dxecon.tables.cells import clean
from dxecon.tables.limits import MAX_CELLS, MAX_ROWS, check_size
from dxecon.tables.table import Column, Numbers, Table

HDF5 = b"\x89HDF"


def from_frame(frame: pd.DataFrame, source: str = "the DataFrame") -> Table:
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_column(column) for _, column in frame.items()]
    held = np.zeros(len(frame), bool)
    for own in columns:
        held |= ~np.isnan(own.values) if isinstance(own, Numbers) else np.array(own, str) != ""
    rows = np.flatnonzero(held).tolist()
    if not held.all():
        columns = [_column(column) for _, column in frame.iloc[rows].items()]
    header = tuple(clean(str(name)) for name in frame.columns)
    return Table(source, header, tuple(columns), [row + 1 for row in rows], stored=True)


def _column(column: pd.Series) -> Column:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        # By way of its text, a single-precision 6.1 stays 6.1.
        short = column.dtype.kind == "f" and column.dtype.itemsize < 8
        values = column.to_numpy()
        return Numbers((values.astype(str) if short else values).astype(float))
    cells = column.to_numpy(object)
    return [clean(str(cell)) for cell in np.where(pd.isna(cells), "", cells)]


def is_stata(file: File) -> bool:
    """Releases before Stata 13 start with their number, then the order of their bytes."""
    old = file.path.suffix.lower() == ".dta" and file.raw[1:3] in (b"\1\1", b"\2\1")
    return old or file.raw.startswith(b"<stata_dta>")


def read_stata(file: File) -> Table:
    """A value that has a label is read as its label, as Stata shows it."""
    source = file.shown
    try:
        stream = io.BytesIO(file.raw)
        with warnings.catch_warnings(action="ignore"), pd.read_stata(stream, iterator=True) as data:
            frame = data.read(min(MAX_ROWS, MAX_CELLS // len(data.variable_labels())) + 1)
        check_size(source, rows=len(frame), columns=len(frame.columns))
    except InputError:
        raise
    except Exception:  # pandas reports damage in many ways
        raise InputError(
            f"{source}: this Stata file is empty or damaged, or gives two values one label. In "
            "Stata, write it with `export delimited`."
        ) from None
    return from_frame(frame, source)


def read_arviz(file: File) -> Table:
    """The group `posterior`, with a column such as `theta[2]` for each element of each variable."""
    import xarray as xr

    source, stream = file.shown, io.BytesIO(file.raw)
    header: list[str] = []
    columns: list[Numbers] = []
    try:
        check_whole(stream)
        with xr.open_dataset(stream, group="posterior", engine="h5netcdf") as posterior:
            chains = posterior.sizes["chain"]
            size = chains * posterior.sizes["draw"]
            drawn = {
                str(name): variable.transpose("chain", "draw", ...)
                for name, variable in posterior.data_vars.items()
                if {"chain", "draw"} <= set(variable.dims) and variable.dtype.kind in "biuf"
            }
            check_size(source, rows=size, columns=sum(own.size for own in drawn.values()) // size)
            for name, variable in drawn.items():
                labels = product(*(map(str, variable[dim].to_numpy()) for dim in variable.dims[2:]))
                header += [f"{name}[{','.join(label)}]" if label else name for label in labels]
                columns += map(Numbers, variable.to_numpy().reshape(size, -1).T.astype(float))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, RuntimeError, TypeError, ZeroDivisionError):
        raise InputError(
            f"{source}: this is not an ArviZ file with a group `posterior` of chains and draws, or "
            "it is damaged. If dxecon saved it, give it as `fit`, or use the draws.csv beside it."
        ) from None
    rows = range(1, size + 1)
    return Table(source, tuple(header), tuple(columns), rows, stored=True, chains=chains)
