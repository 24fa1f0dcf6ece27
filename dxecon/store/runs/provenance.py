"""What a run was made from: the files that it read, and the versions that ran it."""

import json
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from dxecon.decision.model import Model
from dxecon.errors import listed
from dxecon.files import File, PersonalFile
from dxecon.psa.run import PSA, Run
from dxecon.spec.places import Origin
from dxecon.store.files.cache import LIBRARIES
from dxecon.store.files.groups import Group, Variable
from dxecon.store.files.manifest import checksum, checksum_of_bytes
from dxecon.store.files.netcdf import from_dataset
from dxecon.store.files.short_names import ShortNames, relative_path
from dxecon.store.runs.saved import SavedPSA


@dataclass(frozen=True, kw_only=True)
class SavedFile(File):
    """A file as a saved run holds it. `path` is how it was named then, and is never opened."""

    location: Path | None  # where the original should be now, if that is known
    original: tuple[str, int] | None = None  # its SHA-256 and size, if paths were taken out of it


def versions(psa: PSA | None = None) -> dict[str, str]:
    """Those that made these results."""
    if isinstance(psa, SavedPSA):
        return psa.about.versions
    return {name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()}


def origins(model: Model) -> dict[str, Origin]:
    """The model's own under "", and that of each evidence made apart from it under its name."""
    model.variants  # noqa: B018 - they may read further files
    structure = model.structure
    found = {name: evidence.place.origin for name, evidence in structure.evidence.items()}
    own = structure.place.origin
    return {"": own} | {name: origin for name, origin in found.items() if origin is not own}


def files_by_reader(psa: PSA) -> dict[tuple[str, str], File]:
    """Each file, by the key of its origin and the name that the user gave it."""
    if not isinstance(psa, Run):
        return {("", name): file for name, file in psa.simulation.files.items()}
    return {
        (reader, name): file
        for reader, origin in origins(psa.model).items()
        for name, file in origin.files.items()
    }


def files_read(psa: PSA) -> dict[str, File]:
    found: dict[str, File] = {}
    for (reader, name), file in files_by_reader(psa).items():
        is_same = name not in found or fingerprint(found[name]) == fingerprint(file)
        found[name if is_same else f"{name} ({reader})"] = file
    return found


def paths_read(psa: PSA) -> list[Path]:
    return locations(files_read(psa).values())


def model_paths(model: Model) -> list[Path]:
    return locations(file for origin in origins(model).values() for file in origin.files.values())


def locations(files: Iterable[File]) -> list[Path]:
    return [path for file in files if (path := location(file))]


def location(file: File) -> Path | None:
    return file.location if isinstance(file, SavedFile | PersonalFile) else file.path


def fingerprint(file: File) -> str:
    """The SHA-256 of the file as it was read."""
    return original[0] if (original := _original(file)) else checksum_of_bytes(file.raw)


def _original(file: File) -> tuple[str, int] | None:
    return file.original if isinstance(file, SavedFile | PersonalFile) else None


def short_names(files: Iterable[tuple[str, File]]) -> ShortNames:
    """Those of these files, each of which comes with the name that the user gave it."""
    named = list(files)
    return ShortNames((name for name, _ in named), (str(file.path) for _, file in named))


def short_names_of(psa: PSA) -> ShortNames:
    return short_names((name, file) for (_, name), file in files_by_reader(psa).items())


def file_group(name: str, file: File, out: Path, **more: str) -> Group:
    """A file as it is stored in the folder `out`, with the way from there to its original."""
    path = location(file)
    way = relative_path(path, out) if path else ""
    attributes: dict[str, object] = {"name": name, "shown": str(file.path), "path": way}
    attributes["sha256"] = checksum_of_bytes(file.raw)
    if original := _original(file):
        attributes["original_sha256"], attributes["original_size"] = original
    if isinstance(file, PersonalFile):
        attributes["cohorts"] = json.dumps(file.outlines)
    return Group(
        {"bytes": Variable(("byte",), np.frombuffer(file.raw, np.uint8))}, attributes | more
    )


def saved_file(group: Group, folder: Path) -> SavedFile | PersonalFile:
    way = str(group.attrs["path"])
    # Only a relative path is followed, so that a stranger's run cannot name a server or a drive.
    where = folder.resolve() / way if way and not PureWindowsPath(way).anchor else None
    raw = group["bytes"].values.tobytes()
    if checksum_of_bytes(raw) != group.attrs["sha256"]:
        raise ValueError("a file is not the one that was saved")
    original = None
    if "original_sha256" in group.attrs:
        original = str(group.attrs["original_sha256"]), int(group.attrs["original_size"])
    shown = Path(group.attrs["shown"])
    if original and "cohorts" in group.attrs:
        outlines = json.loads(group.attrs["cohorts"])
        return PersonalFile(shown, raw, location=where, original=original, outlines=outlines)
    return SavedFile(shown, raw, location=where, original=original)


def changed_files(files: Mapping[str, File]) -> list[str]:
    """A sentence for the saved files that have since changed, and one for those that are gone."""
    found: dict[str, list[str]] = {}
    people = []  # such a file is expected to stay behind when results are passed on
    for name, file in files.items():
        if isinstance(file, SavedFile) and (fate := _fate(file)):
            found.setdefault(fate, []).append(name)
        elif isinstance(file, PersonalFile) and file.contents is None and _fate(file) == "changed":
            people.append(
                f"Since these results were saved, {name} has changed. They come from its people "
                "as they were then."
            )
    return people + [
        f"Since these results were saved, {listed(names)} {'has' if len(names) == 1 else 'have'} "
        f"{fate}. They come from the saved {'copy' if len(names) == 1 else 'copies'}."
        for fate, names in found.items()
    ]


def unchanged_files(files: Mapping[str, File]) -> list[str]:
    """Those that were found, and are as they were saved."""
    return [
        name
        for name, file in files.items()
        if isinstance(file, SavedFile | PersonalFile) and not _fate(file)
    ]


def _fate(file: SavedFile | PersonalFile) -> str:
    try:
        if file.location is None:
            return "not been compared with any original, for lack of a path to it"
        if not file.location.is_file():
            return "gone or been moved"
        # A file of another size is not opened, so a stranger's run learns nothing from one.
        size = file.original[1] if file.original else len(file.raw)
        same = file.location.stat().st_size == size and checksum(file.location) == fingerprint(file)
        return "" if same else "changed"
    except (OSError, ValueError):
        return "become unreadable"


def since_saved(psa: PSA) -> list[str]:
    """What the reader of a report on a saved run must be told."""
    alerts = [psa.alert] if isinstance(psa, SavedPSA) and psa.alert else []
    return alerts + changed_files(files_read(psa))


def changed_tables(saved: SavedPSA, tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """A sentence that names the tables whose numbers are not the stored ones, if there are any."""
    names = [
        f"{name}.csv"
        for name, table in tables.items()
        if (group := saved.groups.get(f"tables/{name}")) is not None
        and not _same_numbers(from_dataset(group), table)
    ]
    if not names:
        return []
    return [
        f"This version of dxecon computes other numbers than were saved for {listed(names)}. The "
        "report shows the new ones, and run.nc keeps the old."
    ]


def _same_numbers(then: pd.DataFrame, now: pd.DataFrame) -> bool:
    shared = then.select_dtypes("number").columns.intersection(now.select_dtypes("number").columns)
    old, new = (table[shared].to_numpy(float) for table in (then, now))
    sizes = np.abs(np.where(np.isfinite(old), old, 0)).max(axis=0, initial=0)
    return old.shape == new.shape and bool(
        np.isclose(new, old, rtol=0, atol=1e-6 * sizes + 1e-9, equal_nan=True).all()
    )
