"""Results are sent to other people, so a file is named in them without the user's own folders."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain, count
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from dxecon.files import is_absolute, legible, portable


class ShortNames:
    """What stands for each absolute path among the names of some files.

    That is the file's own name. Where two would be the same, the files of one folder go under
    `folder2/`, and so on. `others` are further paths, which need not stay distinct.
    """

    def __init__(self, names: Iterable[str], others: Iterable[str] = ()) -> None:
        short = {path: PureWindowsPath(path).name for path in filter(is_absolute, others)}
        short |= _distinct(list(names))
        # A path may stand as it is, or quoted as in YAML and JSON.
        self._spelt = {
            spelling(path): spelling(name)
            for path, name in short.items()
            for spelling in (_quoted_in_ascii, _quoted, legible, str)
        }
        paths = "|".join(map(re.escape, sorted(self._spelt, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w./\\])(?:{paths})")

    def applied(self, content: Any) -> Any:
        """Text, an array, a table, or lists and dicts of them, with these names put in."""
        match content:
            case _ if not self._spelt:
                return content
            case str() if self._pattern.search(content):
                return type(content)(self._pattern.sub(lambda path: self._spelt[path[0]], content))
            case dict():
                return {key: self.applied(item) for key, item in content.items()}
            case list():
                return [self.applied(item) for item in content]
            case np.ndarray() if content.dtype == object and self._is_in(content):
                return np.frompyfunc(self.applied, 1, 1)(content)
            case pd.DataFrame():
                table = copy(content)
                for at, dtype in enumerate(content.dtypes):
                    if pd.api.types.is_string_dtype(dtype) and self._is_in(content.iloc[:, at]):
                        table.isetitem(at, content.iloc[:, at].map(self.applied).astype(dtype))
                return table
        return content

    def _is_in(self, column: "np.ndarray | pd.Series") -> bool:
        """A long column has few distinct texts. Any other cell may hold some."""
        cells = column.tolist()
        return set(map(type, cells)) != {str} or any(map(self._pattern.search, set(cells)))


def _distinct(names: list[str]) -> dict[str, str]:
    taken = {portable(name).as_posix() for name in names if not is_absolute(name)}
    by_folder: dict[Path, list[str]] = {}
    for name in filter(is_absolute, names):
        by_folder.setdefault(portable(name).parent, []).append(name)
    short: dict[str, str] = {}
    for own in by_folder.values():  # they stay together, as the files of CODA output must
        for folder in chain([""], (f"folder{number}/" for number in count(2))):
            tried = {name: folder + PureWindowsPath(name).name for name in own}
            if taken.isdisjoint(tried.values()):
                break
        short |= tried
        taken.update(tried.values())
    return short


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _quoted_in_ascii(text: str) -> str:
    return json.dumps(text)[1:-1]


def told_apart(paths: Sequence[Path]) -> list[str]:
    """Each path as it is or, if it is absolute, as few of its last parts as tell it from others."""
    for length in count(1):
        names = [legible(Path(*path.parts[1:][-length:]) if path.root else path) for path in paths]
        if len(set(names)) == len(set(paths)) or length >= max(len(p.parts) for p in paths):
            break
    return names


def relative_path(path: Path, folder: Path) -> str:
    """The way from a folder to a file. There is none if it would spell out the user's folders."""
    path, folder = path.resolve(), folder.resolve()
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - it never raises
    shared = next((own for own in (folder, *folder.parents) if path.is_relative_to(own)), None)
    if shared is None or shared == shared.parent:  # another drive, or only the root in common
        return ""
    if path.is_relative_to(home) and not shared.is_relative_to(home):
        return ""
    return Path(os.path.relpath(path, folder)).as_posix()
