"""Reading a model's table of people so that nothing which copies the model's files can copy it."""

import hashlib
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from dxecon.files import File, PersonalFile, split_sheet
from dxecon.spec.places import Origin, Place, shown


def withhold(raw: object, place: Place) -> tuple[str, PersonalFile]:
    """The name by which the model knows a file or DataFrame of people, and what stands for it."""
    files = place.origin.files
    if isinstance(raw, pd.DataFrame):
        content = repr(list(raw.columns)).encode()
        content += pd.util.hash_pandas_object(raw).to_numpy().tobytes()
        return stand_in(place.origin, hashlib.sha256(content).hexdigest(), raw.copy())
    if not isinstance(raw, str | PathLike) or raw == "":
        raise place.error(f"expected the name of a file, but found {shown(raw)}.")
    name, _ = split_sheet(str(raw))
    if name not in files:
        with place.blame():
            file = place.origin.read(name)
        original = hashlib.sha256(file.raw).hexdigest(), len(file.raw)
        files[name] = PersonalFile(
            file.path, b"", original=original, contents=file, location=file.path
        )
    if not isinstance(withheld := files[name], PersonalFile):
        raise place.error(
            f"{name} holds another of the model's tables too, so a run would store it whole. Put "
            "the people in a file of their own."
        )
    return str(raw), withheld


def stand_in(origin: Origin, digest: str, contents: object) -> tuple[str, PersonalFile]:
    """For people who come from no file, a name among the files under which to keep answers."""
    name = f"the people given in Python ({digest[:8]})"
    new = PersonalFile(Path(name), b"", original=(digest, 0), contents=contents)
    withheld = origin.files.setdefault(name, new)
    assert isinstance(withheld, PersonalFile)
    return name, withheld


def table_of(name: str, withheld: PersonalFile) -> File | pd.DataFrame | None:
    """What the readers take, unless it was left out of the saved run that this came from."""
    if isinstance(contents := withheld.contents, File):
        return replace(contents, sheet=split_sheet(name)[1])
    return contents if isinstance(contents, pd.DataFrame) else None
