"""The rule for writing: replace only what dxecon wrote, of the same kind and unchanged since."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dxecon.errors import InputError, listed, warn
from dxecon.store.files.atomic_write import Content, check_closed, locked, replacing
from dxecon.store.files.manifest import MANIFEST, Entry, as_bytes, checksum, read_manifest

# A manifest from someone else may name any path, so no other is ever removed.
_RESULT = re.compile(r"((figures|tables)/)?\w+\.(csv|html|nc|png|svg)")


@dataclass(frozen=True)
class Destination:
    """A folder, and what is about to be written there. `check` it first, and `write` at the end."""

    folder: Path
    kind: str  # the command that writes such files
    names: Collection[str]  # the files that are sure to be written
    likely: Collection[str] = ()  # glob patterns of those that may be
    inputs: Collection[Path] = ()  # never replaced or removed, even by force
    adopted: Collection[str] = ()  # known to be of this kind, should the manifest lack them
    supersedes: bool = False  # whether earlier files of this kind go, even those not written again
    force: bool = False
    written: dict[str, str] = field(default_factory=dict)  # each file's SHA-256, after `write`

    def check(self) -> None:
        """Before any long work, stop on whatever would stop `write`."""
        self._check_places(self.names)
        if not self.folder.is_dir():
            return
        with locked(self.folder):
            entries = read_manifest(self.folder)
            found = (path for pattern in self.likely for path in sorted(self.folder.glob(pattern)))
            likely = [path.relative_to(self.folder).as_posix() for path in found]
            self._check_files([*self.names, *likely, *self._earlier(entries)], entries)

    def write(self, files: Mapping[str, Content]) -> None:
        """Write all of these files or none, by their paths within the folder."""
        self._check_places(files)
        with locked(self.folder), replacing(self.folder, files) as swap:
            entries = read_manifest(self.folder)
            stale = [name for name in self._earlier(entries) if name not in files]
            self._check_files(files, entries)
            kept = [name for name in stale if self._objection(name, entries)]
            swap.stale += [name for name in stale if name not in kept]
            entries = {name: entry for name, entry in entries.items() if name not in stale}
            self.written.update({name: checksum(swap.staged(name)) for name in files})
            entries |= {name: Entry(self.kind, self.written[name]) for name in files}
            swap.add(MANIFEST, as_bytes(entries))
        if kept:
            warn(
                f"{self.folder}: the new results do not include {listed(kept)}. What may have been "
                "edited is not removed, so move or delete it."
            )

    def _earlier(self, entries: Mapping[str, Entry]) -> list[str]:
        """The files that these supersede."""
        names = [name for name, entry in entries.items() if entry.kind == self.kind]
        own = [name for name in names if _RESULT.fullmatch(name) and not self._is_input(name)]
        return own if self.supersedes else []

    def _is_input(self, name: str) -> bool:
        path = self.folder / name
        return any(_is_same_file(path, read) for read in self.inputs)

    def _check_places(self, names: Iterable[str]) -> None:
        """Stop on what no force can mend."""
        for name in names:
            path = self.folder / name
            parent = next(parent for parent in path.parents if os.path.lexists(parent))
            if not os.path.isdir(parent):  # noqa: PTH112 - it never raises
                raise InputError(
                    f"{parent}: this is a file, not a folder. Choose another output folder."
                )
            if not os.access(parent, os.W_OK | os.X_OK):
                raise InputError(f"{parent}: you may not write in this folder. Choose another.")
            if os.path.isdir(path):  # noqa: PTH112
                raise InputError(
                    f"{path}: this is a folder, where a file is to be written. Rename it, or "
                    "choose another place."
                )
            if self._is_input(name):
                raise InputError(
                    f"{path}: the results would overwrite this file, which is an input. "
                    "Choose another place for them."
                )

    def _check_files(self, names: Iterable[str], entries: Mapping[str, Entry]) -> None:
        present = [
            name
            for name in dict.fromkeys(names)
            if os.path.lexists(self.folder / name) and not self._is_input(name)
        ]
        check_closed([self.folder / name for name in present])
        if self.force:
            return
        objections: dict[str, list[str]] = {}
        for name in present:
            if objection := self._objection(name, entries):
                objections.setdefault(objection, []).append(name)
        if objections:
            lines = [f"  {listed(own)}: {objection}\n" for objection, own in objections.items()]
            raise InputError(
                f"Nothing was written, so as not to lose what is in {self.folder.resolve().name}.\n"
                f"{''.join(lines)}Move what you want to keep, or choose another place. To replace "
                "it, add --force (in Python, force=True)."
            )

    def _objection(self, name: str, entries: Mapping[str, Entry]) -> str:
        """Why a file that is there may not be replaced, or nothing if it may."""
        if (entry := entries.get(name)) is None:
            return "" if name in self.adopted else "dxecon has no record of writing this"
        if entry.kind != self.kind:
            return f"results of another kind, from `{entry.kind}`"
        if not entry.sha256:
            return "from an earlier version of dxecon, and perhaps edited since"
        if entry.sha256 != checksum(self.folder / name):
            return "changed since dxecon wrote it"
        return ""


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except (OSError, ValueError):  # as when either is not there
        return False
