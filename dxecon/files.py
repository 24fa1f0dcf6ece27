"""Reading a user's file, within a limit on its size."""

import math
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from charset_normalizer import from_bytes

from dxecon.errors import InputError, nearest
from dxecon.packing import not_sent
from dxecon.retrying import retrying

MEGABYTE = 1_000_000
MAX_MEGABYTES = 500
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class File:
    """A file already read, so that a run can keep exactly the bytes that it used."""

    path: Path
    raw: bytes = field(repr=False)
    sheet: str = field(default="", kw_only=True)  # the one that is wanted, of a workbook
    # The means to read each file of its folder, by name. An upload has none.
    beside: Callable[[], Mapping[str, Callable[[], "File"]]] = field(
        default=dict, kw_only=True, repr=False, compare=False
    )

    for_workers = not_sent

    @property
    def shown(self) -> str:
        """Its name in messages and results, which must not give away the user's folders."""
        name = legible(self.path)
        return PureWindowsPath(name).name if is_absolute(name) else name


@dataclass(frozen=True, kw_only=True)
class PersonalFile(File):
    """A table with a row a person. `raw` is empty, so whatever copies files copies none of it."""

    original: tuple[str, int]  # its SHA-256 and size
    location: Path | None = None  # where the original should be, if that is known
    # The `File` or DataFrame itself, which a saved run lacks.
    contents: object = field(default=None, repr=False, compare=False)
    # What such a run has instead: an outline of each cohort that was read from it, and the answers
    # that each run had of that cohort, by question.
    outlines: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    answers: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False, compare=False)


def is_absolute(name: str) -> bool:
    """On whichever system the name was written."""
    return bool(PureWindowsPath(name).root)


def legible(name: object) -> str:
    """A file's name as text that can be stored. Outside a UTF-8 locale, it may hold raw bytes."""
    return str(name).encode(errors=sys.getfilesystemencodeerrors()).decode(errors="replace")


def portable(name: str) -> Path:
    """The file that a model means, whichever system and locale it was written on."""
    return Path(os.fsdecode(name.encode(errors=sys.getfilesystemencodeerrors())).replace("\\", "/"))


def split_sheet(name: str) -> tuple[str, str]:
    """`review.xlsx#Studies` is a file and a sheet. Any other # is part of a file's name."""
    match = re.fullmatch(r"(.*?\.xls[xm]?)#([^/\\]+)", name, re.IGNORECASE)
    return (match[1], match[2]) if match else (name, "")


def open_file(name: str, read: Callable[[str], File], beside: Callable[[str], list[str]]) -> File:
    """The file or sheet of this name. `beside` lists a file's folder, by names for `read`."""
    name, sheet = split_sheet(name)
    file = read(name)

    def others() -> dict[str, Callable[[], File]]:
        return {re.split(r"[/\\]", other)[-1]: partial(read, other) for other in beside(name)}

    return File(file.path, file.raw, sheet=sheet, beside=others)


def from_disk(name: str) -> File:
    return open_file(
        name,
        lambda own: File(Path(own), read_bytes(Path(own), megabytes=MAX_MEGABYTES)),
        lambda own: [str(path) for path in Path(own).parent.glob("*") if path.is_file()],
    )


def read_bytes(path: Path, *, megabytes: float) -> bytes:
    limit = int(megabytes * MEGABYTE)
    if os.path.isdir(path):  # noqa: PTH112 - it never raises
        raise InputError(f"{path}: the file cannot be read: it is a folder.")
    try:
        with retrying(path.open, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            raw = b"" if size > limit else file.read(size or limit + 1)
    except FileNotFoundError:
        siblings = (sibling.name for sibling in path.parent.glob("*"))
        hint = nearest(path.name, siblings) or " Check its name and folder."
        raise InputError(f"{path}: there is no such file.{hint}") from None
    except PermissionError:
        raise refused(path) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path}: the file cannot be read: {cause}.") from None
    if max(size, len(raw)) > limit:
        raise InputError(f"{path}: the file is over the limit of {megabytes:g} MB.")
    return raw


def refused(path: Path) -> InputError:
    """What to say of a file that the system will not open."""
    return InputError(
        f"{path}: the file cannot be read, as access is denied. If it is open in Excel or another "
        "program, close it and try again."
    )


def decode(raw: bytes, path: Path) -> str:
    # Text such as "≥10" looks garbled to the library, so its scores are ignored: the first of the
    # encodings that can read the bytes is right.
    found = from_bytes(raw, cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(found, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise InputError(
            f"{path}: this is not a text file in UTF-8, UTF-16 or Windows-1252. "
            "Save it as text; in Excel, choose the type 'CSV UTF-8'."
        )
    return str(text)
