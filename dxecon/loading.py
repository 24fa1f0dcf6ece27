"""Opening a model file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from dxecon.decision.model import Model, model_of
from dxecon.errors import InputError
from dxecon.files import MEGABYTE, File, decode, legible, read_bytes
from dxecon.graph.input_sheets.placing import with_inputs
from dxecon.spec.given_files import Given
from dxecon.spec.model import FORMAT, ModelFile, read_spec
from dxecon.spec.places import Origin, Place, shown
from dxecon.spec.yaml_reader import read_yaml

MAX_MEGABYTES = 1


def load_model(path: str | PathLike[str], *, files: Mapping[str, bytes] | None = None) -> Model:
    """Read and check a model file. Its evidence is fitted when the model is first evaluated.

    Parameters
    ----------
    path
        The YAML file. The files that it names are found from its folder.
    files
        The contents of the model file and its data, by name. With it, nothing is read from disk.

    Returns
    -------
    Model
        The model, for `evaluate`.

    Examples
    --------
    >>> run = evaluate(load_model("model.yaml"), draws=2000)
    """
    model = read_base_case(Path(path), files)
    model.variants  # noqa: B018 - making them checks them
    return model


def read_base_case(path: Path, files: Mapping[str, bytes] | None = None) -> Model:
    """The model, with its scenarios and subgroups not yet built: a replacement builds them anew."""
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
    root.only(sections, ModelFile.names())
    if "comparator" in sections:  # it reads well beside `strategies` too
        settings = (root / "settings").mapping(sections.get("settings") or {}, "{draws: 10000}")
        if "comparator" in settings:
            raise (root / "comparator").error("the comparator is under `settings` too. Keep one.")
        lines["settings", "comparator"] = lines["comparator",]
        sections["settings"] = {**settings, "comparator": sections.pop("comparator")}
    sections = with_inputs(sections, root)
    if sections.get("evidence") is not None:
        from dxecon.synthesis.evidence.entries import read_evidence

        entries = (root / "evidence").mapping(sections["evidence"], "{hba1c: {studies: data.csv}}")
        sections["evidence"] = {
            name: read_evidence(entry, root / "evidence" / name) for name, entry in entries.items()
        }
    return model_of(read_spec(sections, root), root)
