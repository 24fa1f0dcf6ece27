"""Tables as CSV."""

from pathlib import Path

import pandas as pd


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A CSV file in UTF-8."""
    return to_csv(table).encode(_encoding(table))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """The same on disk, a few rows at a time: millions of draws would be gigabytes as one text."""
    with path.open("w", encoding=_encoding(table), newline="") as file:
        _ready(table).to_csv(file, index=False, lineterminator="\n")


def to_csv(table: pd.DataFrame) -> str:
    """CSV at full precision."""
    return _ready(table).to_csv(index=False, lineterminator="\n")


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
