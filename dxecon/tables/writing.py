"""Tables as CSV."""

import pandas as pd


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A CSV file in UTF-8. Excel needs a byte-order mark to read "£", so only ASCII has none."""
    text = to_csv(table)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def to_csv(table: pd.DataFrame) -> str:
    """CSV at full precision."""
    ready = table.rename(columns=_as_text)
    for name, column in ready.items():
        if pd.api.types.is_bool_dtype(column):
            ready[name] = column.map({True: "true", False: "false"})
        elif not pd.api.types.is_numeric_dtype(column):
            ready[name] = column.map(_as_text)
    return ready.to_csv(index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts with = + - or @. An apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
