"""Tables as CSV."""

import csv
import io
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from numpy.typing import NDArray
from pydantic_core import to_json

MANY_ROWS, CELLS_AT_ONCE = 500, 200_000


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A CSV file in UTF-8."""
    return to_csv(table).encode(_encoding(table))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """The same on disk, a few rows at a time: millions of draws would be gigabytes as one text."""
    with path.open("w", encoding=_encoding(table), newline="") as file:
        _write(table, file)


def to_csv(table: pd.DataFrame) -> str:
    """CSV at full precision."""
    _write(table, text := io.StringIO(newline=""))
    return text.getvalue()


def _write(table: pd.DataFrame, file: TextIO) -> None:
    ready, size = _ready(table), 1 + CELLS_AT_ONCE // (1 + table.shape[1])
    if len(table) < MANY_ROWS or not (ready.dtypes == "float64").any():
        ready.to_csv(file, index=False, lineterminator="\n")
        return
    ready.head(0).to_csv(file, index=False, lineterminator="\n")
    columns = [column for _, column in ready.items()]
    arrays = [
        c.to_numpy() if c.dtype == "float64" else c.to_numpy(object, na_value="") for c in columns
    ]
    for first in range(0, len(table), size):
        cells = (_cells(each[first : first + size]) for each in arrays)
        csv.writer(file, lineterminator="\n").writerows(zip(*cells, strict=True))


def _cells(column: NDArray[Any]) -> list[Any]:
    """Floats have the shortest digits that read back the same, as in pandas, but much sooner."""
    if column.dtype == object:
        return column.tolist()
    text = to_json(column.tolist(), inf_nan_mode="constants").decode()[1:-1]
    return text.replace("NaN", "").replace("Infinity", "inf").split(",")


def _encoding(table: pd.DataFrame) -> str:
    """Excel needs a byte-order mark to read "£", so only ASCII has none."""
    words = table.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()
    return "ascii" if all(map(str.isascii, map(str, [*table, *words]))) else "utf-8-sig"


def _ready(table: pd.DataFrame) -> pd.DataFrame:
    ready = table.rename(columns=_as_text)
    for name, dtype in ready.dtypes.items():
        if pd.api.types.is_bool_dtype(dtype):
            ready[name] = ready[name].map({True: "true", False: "false"})
        elif not pd.api.types.is_numeric_dtype(dtype):
            ready[name] = ready[name].map(_as_text)
    return ready


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts with = + - or @. An apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
