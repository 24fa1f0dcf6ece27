"""Tables as CSV."""

import io
import re
from itertools import chain, groupby
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic_core import to_json

MANY_ROWS, CELLS_AT_ONCE = 500, 200_000
_SPECIAL = re.compile(r'[",\r\n]')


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
    if len(table) < MANY_ROWS or table.shape[1] < 2:
        ready.to_csv(file, index=False, lineterminator="\n")
        return
    ready.head(0).to_csv(file, index=False, lineterminator="\n")
    blocks: list[NDArray[Any]] = []  # neighbouring columns of floats go together
    for is_float, run in groupby(enumerate(ready.dtypes), lambda column: column[1] == "float64"):
        own = ready.iloc[:, [at for at, _ in run]]
        blocks += [own.to_numpy()] if is_float else [_fields(column) for _, column in own.items()]
    for first in range(0, len(table), size):
        parts = (_lines(block[first : first + size]) for block in blocks)
        file.write("\n".join(map(",".join, zip(*parts, strict=True))) + "\n")


def _fields(column: pd.Series) -> NDArray[Any]:
    """The text of each cell, in quotes where RFC 4180 asks for them."""
    codes, distinct = pd.factorize(column.astype(str).where(column.notna(), ""))
    fields = (
        '"' + own.replace('"', '""') + '"' if _SPECIAL.search(own) else own for own in distinct
    )
    return np.array(list(fields), object)[codes]


def _lines(block: NDArray[Any]) -> list[str]:
    """Floats have the shortest digits that read back the same, as in pandas, but much sooner."""
    if block.dtype == object:
        return block.tolist()
    text = to_json(block.tolist(), inf_nan_mode="constants").decode()[2:-2]
    if not np.isfinite(block).all():
        text = text.replace("NaN", "").replace("Infinity", "inf")
    return text.split("],[")


def _encoding(table: pd.DataFrame) -> str:
    """Excel needs a byte-order mark to read "£", so only ASCII has none."""
    worded = (_texts(column) for _, column in table.items() if column.dtype.kind not in "biuf")
    is_ascii = all("".join(map(str, words)).isascii() for words in chain([table.columns], worded))
    return "ascii" if is_ascii else "utf-8-sig"


def _ready(table: pd.DataFrame) -> pd.DataFrame:
    ready = table.rename(columns=_as_text)
    for name, dtype in ready.dtypes.items():
        if pd.api.types.is_bool_dtype(dtype):
            ready[name] = ready[name].map({True: "true", False: "false"})
        elif dtype.kind not in "iuf" and any(_as_text(c) is not c for c in _texts(ready[name])):
            ready[name] = ready[name].map(_as_text)
    return ready


def _texts(column: pd.Series) -> list[object]:
    """Its cells, without the repeats of a long column of names."""
    return list(column.unique() if isinstance(column.dtype, pd.StringDtype) else column)


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts with = + - or @. An apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
