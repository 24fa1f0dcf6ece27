"""A model's inputs as the sheet that `inputs:` reads."""

import ast
import io
import json
from collections.abc import Iterator, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from dxecon.decision.model import Model
from dxecon.errors import InputError, warn
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.distributions.recipes import recipe_of
from dxecon.graph.input_sheets.figures import SUMMARIES
from dxecon.graph.input_sheets.placing import SECTIONS, keys_of, split_notes
from dxecon.spec.records import every_part
from dxecon.spec.sections.values import JOINTS
from dxecon.spec.yaml_reader import read_scalar
from dxecon.store.files.destination import Destination
from dxecon.store.runs.provenance import model_paths
from dxecon.tables.writing import csv_bytes

# Each column, with its width in a workbook.
_COLUMNS = {"name": 34, "value": 26, "distribution": 13, **dict.fromkeys(SUMMARIES, 10)}
_COLUMNS |= {"price_year": 11, "label": 40, "source": 40, "confidential": 13, "public": 12}


def write_inputs(model: Model, out: str | PathLike[str], *, force: bool = False) -> Path:
    """Write a model's inputs as a sheet, which `inputs:` reads back to the same draws.

    It has a row for each value that the model gives by name. Settings, evidence, lookups and what
    stands under `strategies` or in a `with` are left to the model file.

    Parameters
    ----------
    model
        The model, with no value replaced since it was made.
    out
        The file, ending in `.xlsx` or `.csv`. It holds any confidential values, marked as such.
    force
        Replace a file that is in the way. By default only an earlier sheet of inputs is replaced,
        if it has not been changed. One that the model reads never is.

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> write_inputs(load_model("model.yaml"), "inputs.xlsx")
    """
    out = Path(out)
    if not isinstance(model, Model):
        raise InputError("Inputs are those of a model. Pass what `load_model` returns.")
    if out.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{out}: name a file that ends in .xlsx or .csv.")
    if model.replaced:
        raise InputError(
            f"{model.replaced[0].name} has been replaced, and a sheet holds a model's own inputs. "
            "Write those of the model as it was, and change the value in the sheet."
        )
    table = pd.DataFrame(list(_rows(model)), columns=list(_COLUMNS), dtype=object)
    content = _workbook(table) if out.suffix.lower() == ".xlsx" else csv_bytes(table)
    folder = Destination(out.parent, "inputs", [out.name], inputs=model_paths(model), force=force)
    folder.write({out.name: content})
    if table["confidential"].notna().any():
        warn(f"{out.name} holds confidential values, as the model does.")
    return out


def _rows(model: Model) -> Iterator[dict[str, object]]:
    sections, values = model.spec.written(), model.structure.written.values
    names: dict[tuple[str, ...], str] = {}  # the first value at each key, as a joint input has many
    for name, value in values.items():
        keys = tuple(map(str, value.place.keys))
        while len(keys) > 1 + (keys[:1] != ("prevalence",)) and keys[-1] in ("value", *JOINTS):
            keys = keys[:-1]
        if value.text and keys and keys[0] in SECTIONS and "with" not in keys:
            names.setdefault(keys, name)
    for keys, name in names.items():
        # A trait has nothing but values, so may be gone from the model file that reads the sheet.
        spellings = (*(() if keys[0] == "traits" else (name, ".".join(keys[1:]))), ".".join(keys))
        own = next((each for each in spellings if each and keys_of(each, sections) == keys), None)
        raw, notes = split_notes(_at(keys, sections))
        is_part = any(keys[:length] in names for length in range(len(keys)))
        has_table = any(isinstance(part, pd.DataFrame) for part in every_part(raw))
        if own and raw is not None and not is_part and not has_table:
            is_marked = "confidential" in notes and values[name].confidential
            notes |= {"confidential": "yes" if is_marked else None}
            yield {"name": own, **_in_columns(raw), **notes, "public": _cell(notes.get("public"))}


def _at(keys: tuple[str, ...], part: Any) -> Any:
    for key in keys:
        part = part.get(key) if isinstance(part, Mapping) else None
    return part


def _in_columns(value: object) -> dict[str, object]:
    """A distribution that is given by summaries has each in its own cell."""
    if isinstance(value, str) and value.strip():
        tree = syntax_tree(text := " ".join(value.split()))
        recipe = recipe_of(text, tree)
        if recipe and isinstance(tree, ast.Call) and not tree.args:
            figures = {str(k.arg): read_scalar(ast.unparse(k.value)) for k in tree.keywords}
            if all(key in SUMMARIES and isinstance(own, Real) for key, own in figures.items()):
                return {"distribution": recipe.family} | {k: _cell(v) for k, v in figures.items()}
    return {"value": _cell(value)}


def _cell(value: object) -> object:
    if isinstance(value, Real):
        number = float(value)
        return int(number) if number.is_integer() and abs(number) < 1e15 else number
    return _flow(value) if isinstance(value, Mapping | list) else value


def _flow(raw: object) -> str:
    """YAML on one line."""
    if isinstance(raw, Mapping):
        return "{" + ", ".join(f"{_flow(str(k))}: {_flow(own)}" for k, own in raw.items()) + "}"
    if isinstance(raw, list):
        return f"[{', '.join(map(_flow, raw))}]"
    if isinstance(raw, bool) or raw is None:
        return json.dumps(raw)
    if isinstance(raw, Real):
        return str(_cell(raw))
    is_word = str(raw).isidentifier() and read_scalar(str(raw)) == raw
    return str(raw) if is_word else json.dumps(str(raw), ensure_ascii=False)


def _workbook(table: pd.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    with Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        sheet, left = book.add_worksheet("Inputs"), book.add_format({"align": "left"})
        secret = book.add_format({"align": "left", "bg_color": "#7FFFFF", "underline": 1})
        for column, width in enumerate(_COLUMNS.values()):
            sheet.set_column(column, column, width, left)
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True, "bottom": 1}))
        sheet.freeze_panes(1, 1)
        for at, row in enumerate(table.to_dict("records"), start=1):
            for column, (key, cell) in enumerate(row.items()):
                is_figure = key in ("value", *SUMMARIES)
                style = secret if is_figure and row["confidential"] == "yes" else left
                if pd.isna(cell):
                    continue
                if isinstance(cell, Real) and float(f"{cell:.16g}") == cell:  # as it is stored
                    sheet.write_number(at, column, cell, style)
                else:
                    sheet.write_string(at, column, str(cell), style)
    return stream.getvalue()
