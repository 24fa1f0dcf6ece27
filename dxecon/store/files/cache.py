"""The user's cache folder, and notes in it on what a folder of results was made from."""

import hashlib
import json
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from dxecon.errors import DxeconError
from dxecon.store.files.atomic_write import replace_files

PACKAGE = Path(__file__).parents[2]
LIBRARIES = ("dxecon", "numpy", "scipy", "pandas", "matplotlib", "pymc", "nutpie")


def cache_folder(kind: str) -> Path:
    """Where results of this kind are kept between runs."""
    return Path(os.environ.get("DXECON_CACHE") or user_cache_path("dxecon")) / kind


def read_note(results: Path, kind: str) -> Any:
    """What this very software last noted of that folder; or None, as if the note is damaged."""
    try:
        made_by, note = json.loads(_path(results, kind).read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    return note if made_by == _software() else None


def write_note(results: Path, kind: str, note: object) -> None:
    """A note only saves time, so one that cannot be written is done without."""
    path = _path(results, kind)
    with suppress(OSError, DxeconError):
        replace_files(path.parent, {path.name: json.dumps([_software(), note]).encode()})


def _path(results: Path, kind: str) -> Path:
    name = hashlib.sha256(os.fsencode(results.resolve())).hexdigest()[:32]
    return cache_folder("results") / f"{name}.{kind}.json"


@cache
def _software() -> str:
    """The files count as well as the version, which stays the same while they are edited."""
    described: list[object] = [sys.version, *map(version, LIBRARIES)]
    for path in sorted(path for path in PACKAGE.rglob("*.*") if path.suffix != ".pyc"):
        status = path.stat()
        described.append((str(path), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(repr(described).encode()).hexdigest()
