"""Opening a model file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from dxecon.decision.build import SECTIONS
from dxecon.decision.model import Model, from_sections
from dxecon.errors import InputError
from dxecon.files import MEGABYTE, File, decode, legible, read_bytes
from dxecon.modelfile.given import Given
from dxecon.spec.places import Origin, Place, shown
from dxecon.spec.yaml_reader import read_yaml

FORMAT = 1
MAX_MEGABYTES = 1


def load_model(path: str | PathLike[str], *, files: Mapping[str, bytes] | None = None) -> Model:
    """Read and check a model file. Its evidence is fitted when the model is first evaluated.

    With `files`, the model file and its data are taken from there by name, and never from disk.
    """
    path = Path(path)
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".dta"):
        raise InputError(
            f"{path}: this is a table, not a model file. `dxecon synth` pools a table of studies, "
            "and `dxecon new` writes a model file to start from."
        )
    origin: Origin
    if files is None:
        file = File(path, read_bytes(path, megabytes=MAX_MEGABYTES))
        origin = Origin(file.shown, path.parent, files={legible(path.name): file})
    else:
        origin = Given(File(path, b"").shown, given=dict(files))
        if len((file := origin.read(str(path))).raw) > MAX_MEGABYTES * MEGABYTE:
            raise InputError(f"{path}: the file is over the limit of {MAX_MEGABYTES} MB.")
    raw, lines = read_yaml(decode(file.raw, path), str(path))
    origin.lines, root = lines, Place(origin)
    sections = root.mapping(raw, "`strategies:` and `outcomes:`")
    if (version := sections.pop("format", FORMAT)) not in (FORMAT, str(FORMAT)) or version is True:
        raise (root / "format").error(
            f"the format is {shown(version)}, and this version of dxecon reads format {FORMAT}. "
            "Correct it or, if the file is newer, upgrade dxecon."
        )
    root.only(sections, ["format", "comparator", *SECTIONS])
    if "comparator" in sections:  # it reads well beside `strategies` too
        settings = (root / "settings").mapping(sections.get("settings") or {}, "{draws: 10000}")
        if "comparator" in settings:
            raise (root / "comparator").error("the comparator is under `settings` too. Keep one.")
        lines["settings", "comparator"] = lines["comparator",]
        sections["settings"] = {**settings, "comparator": sections.pop("comparator")}
    if sections.get("evidence") is not None:
        from dxecon.synthesis.evidence.entries import read_evidence

        entries = (root / "evidence").mapping(sections["evidence"], "{hba1c: {studies: data.csv}}")
        sections["evidence"] = {
            name: read_evidence(entry, root / "evidence" / name) for name, entry in entries.items()
        }
    model = from_sections(sections, root)
    model.variants  # noqa: B018 - making them checks them
    return model
