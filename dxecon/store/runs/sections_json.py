"""A model's sections as JSON, and back.

What JSON cannot hold becomes a mapping whose one key starts with `$`. A user's own key that starts
with `$` gets a second.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.evidence import Evidence
from dxecon.spec.places import Typed
from dxecon.synthesis.record import FitRecord


@dataclass
class Attachments:
    """The DataFrames and fits that are stored beside the JSON, which gives their positions."""

    frames: list[pd.DataFrame] = field(default_factory=list)
    fits: list[FitRecord] = field(default_factory=list)

    def plain(self, raw: object) -> Any:
        match raw:
            case Evidence():
                return self.plain(raw.options)
            case Mapping():
                return {_escaped(str(key)): self.plain(value) for key, value in raw.items()}
            case np.ndarray() | np.generic():
                return self.plain(raw.tolist())
            case list() | tuple() | range():
                return [self.plain(item) for item in raw]
            case pd.DataFrame():
                return {"$frame": _position(self.frames, raw)}
            case FitRecord():
                return {"$fit": _position(self.fits, raw)}
            case Typed():
                return {"$number": raw.text}
            case None | str() | int() | float():
                return raw
            case Real():
                return float(raw)
            case PathLike():
                return str(raw)
        return {"$unsaved": type(raw).__name__}

    def restored(self, plain: object) -> Any:
        match plain:
            case {"$frame": int(at)}:
                return self.frames[at]
            case {"$fit": int(at)}:
                return self.fits[at]
            case {"$number": str(text)}:
                return Typed(text)
            case {"$unsaved": kind}:
                raise InputError(f"the model held a {kind}, which could not be saved with it.")
            case dict():
                return {key.removeprefix("$"): self.restored(item) for key, item in plain.items()}
            case list():
                return [self.restored(item) for item in plain]
        return plain


def as_stored(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's DataFrame with columns of plain numbers or of text, which read as it does."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        column
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        else column.astype(object).where(column.notna(), "").map(str)
        for _, column in frame.items()
    ]
    return pd.concat(columns, axis="columns").set_axis(list(map(str, frame)), axis="columns")


def _escaped(key: str) -> str:
    return f"${key}" if key.startswith("$") else key


def _position(kept: list[Any], item: object) -> int:
    if not any(other is item for other in kept):
        kept.append(item)
    return next(at for at, other in enumerate(kept) if other is item)
