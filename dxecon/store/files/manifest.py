"""A folder's record of the files that dxecon wrote there: the kind and checksum of each."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dxecon.retrying import retrying

MANIFEST = ".dxecon-files"

# In a manifest that has only names, the first of these that it lists tells the kind.
_KIND_BY_FILE = {
    "tables/deterministic.csv": "run",
    "run.nc": "psa",
    "fit.nc": "synth",
    "tables/search.csv": "search",
    "report.html": "compare",
}


class Entry(NamedTuple):
    kind: str  # the command that writes such files
    sha256: str  # empty if nothing tells what was written


def checksum(path: Path) -> str:
    with retrying(path.open, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_of_bytes(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()


def as_bytes(entries: Mapping[str, Entry]) -> bytes:
    return json.dumps({name: entry._asdict() for name, entry in entries.items()}, indent=1).encode()


def read_manifest(folder: Path) -> dict[str, Entry]:
    """The entry of each recorded file that is still there. A damaged manifest has none."""
    if not (path := folder / MANIFEST).is_file():
        return {}
    text = retrying(path.read_text, encoding="utf-8", errors="replace")
    try:
        if not text.startswith("{"):
            return _from_times(folder, text.split())
        entries = {name: Entry(**entry) for name, entry in json.loads(text).items()}
        return {name: entry for name, entry in entries.items() if (folder / name).is_file()}
    except (TypeError, ValueError):
        return {}


def _from_times(folder: Path, names: list[str]) -> dict[str, Entry]:
    """The entries of a manifest without checksums, as dxecon 0.1 wrote it.

    It wrote the files in the order listed, and the manifest last. So a file that is newer than the
    manifest may have been edited, and if the rest are out of order their times prove nothing.
    """
    kind = next((kind for name, kind in _KIND_BY_FILE.items() if name in names), "")
    finished = (folder / MANIFEST).stat().st_mtime
    times = {name: (folder / name).stat().st_mtime for name in names if (folder / name).is_file()}
    earlier = [name for name, time in times.items() if time <= finished]
    intact = earlier if earlier == sorted(earlier, key=times.__getitem__) else []
    return {name: Entry(kind, checksum(folder / name) if name in intact else "") for name in times}
