"""Replacing a set of files in a folder: all of them, or none.

One writer at a time holds the folder's lock. It works in a hidden folder there, where `new` has the
files to come, `old` a copy of each that will go, and `added` an empty file for each that had no
forerunner. Each file is then put in by one rename, so none is ever missing or cut short. A note
stands in the folder during those renames, and whoever finds one that was left behind undoes them.
"""

import logging
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from dxecon.errors import InputError, listed, warn
from dxecon.retrying import retrying

logger = logging.getLogger(__name__)

Content = bytes | Callable[[Path], object]

LOCK = ".dxecon-lock"
PATIENCE = 600  # seconds
_STAGING = ".dxecon-" + "[0-9a-f]" * 8
_NOTE = "UNFINISHED{}.txt"
_NOTE_TEXT = (
    b"dxecon was stopped while it replaced files in this folder, so old and new are mixed.\n"
    b"The next dxecon command that reads results here, or writes any, puts the old ones back.\n"
)


@dataclass
class Swap:
    """New files that wait in the hidden folder, and the names of old ones that are to go."""

    staging: Path
    names: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)

    def staged(self, name: str) -> Path:
        return self.staging / "new" / name

    def add(self, name: str, content: Content) -> None:
        path = _made_way(self.staged(name))
        path.write_bytes(content) if isinstance(content, bytes) else content(path)
        self.names.append(name)


@contextmanager
def replacing(folder: Path, files: Mapping[str, Content]) -> Iterator[Swap]:
    """Write `files` aside, and put them in if the block ends well. Use it under `locked`."""
    # Not mkdtemp: on Windows, what is made in one stays unreadable to colleagues.
    swap = Swap(folder / f".dxecon-{uuid.uuid4().hex[:8]}")
    try:
        for name, content in files.items():
            swap.add(name, content)
        yield swap
        _put_in(folder, swap)
    finally:
        _clear(swap.staging)


def replace_files(folder: Path, files: Mapping[str, Content]) -> None:
    """Write `files`, whatever is there and with no record of them."""
    with locked(folder), replacing(folder, files):
        pass


def _put_in(folder: Path, swap: Swap) -> None:
    old, added = swap.staging / "old", swap.staging / "added"
    if len(swap.names) + len(swap.stale) > 1:  # one rename is whole by itself
        for name in swap.names:
            if (folder / name).is_file():
                retrying(shutil.copy2, folder / name, _made_way(old / name))
            else:
                _made_way(added / name).touch()
        _note(swap.staging).write_bytes(_NOTE_TEXT)
    for name in swap.stale:
        retrying((folder / name).replace, _made_way(old / name))
    for name in swap.names:
        retrying(swap.staged(name).replace, _made_way(folder / name))
    retrying(_note(swap.staging).unlink, missing_ok=True)


def check_closed(paths: Iterable[Path]) -> None:
    """Stop if another program holds any of these files, so that it could not be replaced."""
    held = list(paths)

    def probe() -> None:
        held[:] = filter(_is_held, held)
        if held:
            raise PermissionError

    try:
        retrying(probe)
    except PermissionError:
        raise InputError(
            f"{listed(held)} cannot be replaced while open in Excel or another program. Close "
            f"{'it' if len(held) == 1 else 'them'}, and try again. The earlier files are unchanged."
        ) from None


def _is_held(path: Path) -> bool:
    try:
        path.replace(path)  # it changes nothing, but Windows refuses it of an open file
    except PermissionError:
        return True
    return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Have the folder to oneself, with whatever an earlier writer left half done put right."""
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        try:
            held = lock.acquire(timeout=2)
        except Timeout:
            logger.info("Waiting for another run to finish writing to %s", folder)
            held = lock.acquire(timeout=PATIENCE)
        with held:
            try:
                for staging in sorted(folder.glob(_STAGING)):
                    if _clear(staging):
                        warn(
                            f"{folder}: a run was stopped while saving. The earlier files are back."
                        )
                yield
            finally:
                # filelock lets go of a lock file that is gone. On Windows it removes its own.
                with suppress(OSError):
                    (folder / LOCK).unlink()
    except Timeout:
        raise InputError(
            f"{folder}: another run is still writing here. End it, or choose another folder."
        ) from None
    except OSError as error:
        raise _explained(error, folder) from None


def settle(folder: Path) -> None:
    """Before reading results: wait for a writer that is among its renames, or undo a dead one's."""
    if _is_unfinished(folder):
        with locked(folder):
            pass


def _clear(staging: Path) -> bool:
    """Remove a writer's hidden folder, and say whether there were renames to undo first."""
    if unfinished := _note(staging).exists():
        for kept, target in _changed(staging, "old"):
            retrying(kept.replace, target)
        for _, target in _changed(staging, "added"):
            retrying(target.unlink, missing_ok=True)
        retrying(_note(staging).unlink)
    shutil.rmtree(staging, ignore_errors=True)
    return unfinished


def _changed(staging: Path, part: str) -> Iterator[tuple[Path, Path]]:
    """Each file of this part whose place in the folder has been changed, and that place."""
    folder = staging.parent.resolve()
    for path in sorted((staging / part).rglob("*")):
        name = path.relative_to(staging / part)
        # A folder from someone else may hold links that lead out of it.
        inside = all(own.resolve().is_relative_to(folder) for own in (path, folder / name))
        if inside and path.is_file() and not (staging / "new" / name).exists():
            yield path, folder / name


def _note(staging: Path) -> Path:
    return staging.with_name(_NOTE.format(staging.name))


def _is_unfinished(folder: Path) -> bool:
    return any(folder.glob(_NOTE.format(_STAGING)))


def _made_way(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _explained(error: OSError, folder: Path) -> InputError:
    name = Path(error.filename or LOCK).name
    what = "files" if name in (LOCK, folder.name) or name.startswith(".dxecon-") else name
    remedy = "Check that the disk has room, or choose another folder."
    if isinstance(error, PermissionError):
        remedy = (
            "If a file is open in Excel or another program, close it; or choose another folder."
        )
    state = (
        "Old and new files are mixed until a command here succeeds."
        if _is_unfinished(folder)
        else "The earlier files are unchanged."
    )
    cause = error.strerror or error
    return InputError(f"{folder}: {what} cannot be written there ({cause}). {remedy} {state}")
