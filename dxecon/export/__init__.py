"""A run as files for Excel, R and Word, or in the layouts of SAVI and BCEA."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from dxecon.errors import InputError, listed, warn
from dxecon.export.input_sheet import write_inputs as write_inputs
from dxecon.export.redaction import has_secrets, on_public_values
from dxecon.psa.run import PSA, Run
from dxecon.spec.places import Origin, Place
from dxecon.store.files.destination import Destination
from dxecon.store.runs.provenance import paths_read
from dxecon.store.runs.restore import SavedRun, load_run
from dxecon.store.runs.saved import SavedPSA

logger = logging.getLogger(__name__)


class Writer(NamedTuple):
    """From results and a file's stem to the name and content of each file."""

    function: str  # by name, so that it is imported only when it is needed
    suffix: str
    endings: tuple[str, ...]  # what follows the stem in the name of each file
    needs_model: bool = False
    redacts: bool = True


_SAVI = ("_parameters.csv", "_costs.csv", "_effects.csv")
_BCEA = ("_parameters.csv", "_results.csv")
WRITERS = {
    "xlsx": Writer("excel:workbook", ".xlsx", (".xlsx",), needs_model=True),
    "r": Writer("r:script", ".R", (".R", "_draws.csv"), needs_model=True),
    "docx": Writer("word:docx", ".docx", (".docx",)),
    "savi": Writer("layouts:savi", ".csv", _SAVI, redacts=False),
    "bcea": Writer("layouts:bcea", ".csv", _BCEA, redacts=False),
}


def export_run(
    result: PSA | str | PathLike[str],
    out: str | PathLike[str],
    *,
    format: str | None = None,
    redact: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write a run, or a folder of saved results, for other software. Nothing is refitted.

    Parameters
    ----------
    result
        A run, a PSA that was made elsewhere, or the folder or run.nc of either. If this version
        of dxecon would compute other results than were saved, a warning says so, as do the notes
        of a workbook, a script or a Word report that is not redacted.
    out
        The file. Any others that the format needs are named after it.
    format
        `xlsx`, `r`, `docx`, `savi` or `bcea`. Default: as `out` is named.
    redact
        Take confidential values out, with the results that would reveal them.
    force
        Replace files that are in the way. By default only an earlier export is replaced, if it
        has not been changed. An input never is.

    Returns
    -------
    list of Path
        The files written.

    Examples
    --------
    >>> export_run("results", "model.xlsx")
    """
    out = Path(out)
    kind = _format(format, out)
    writer = WRITERS[kind]
    named = out.suffix.lower() == writer.suffix.lower()
    stem = out.stem if named else out.name
    spelt = {stem + writer.suffix: out.name} if named else {}  # as the user spelt it
    names = [spelt.get(stem + ending, stem + ending) for ending in writer.endings]
    if isinstance(result, str | PathLike):
        result = load_run(result)
    if not isinstance(result, PSA):
        raise InputError(
            "An export is of a run. Pass what `evaluate(model)` returns, or its folder."
        )
    if writer.needs_model and not isinstance(result, Run):
        others = listed((key for key, each in WRITERS.items() if not each.needs_model), "or")
        raise InputError(
            f"These results are a PSA that was made elsewhere, so there is no model to write as "
            f"{kind}. Choose {others}."
        )
    inputs = paths_read(result)
    if isinstance(result, SavedPSA):
        inputs.append(result.path)
    if isinstance(result, SavedRun) and result.alert:
        result = Run(replace(result.evaluation, notes=(result.alert, *result.notes)))
    destination = Destination(out.parent, "export", names, inputs=inputs, force=force)
    destination.check()
    if redact and isinstance(result, Run):
        result = on_public_values(result)
    if not writer.redacts and isinstance(result, Run) and has_secrets(result.model):
        if redact:
            raise InputError(
                f"The layout {kind} holds every input and result, so nothing can be taken out. "
                "Give each confidential value a `public` one."
            )
        warn(f"These files reveal confidential values, which the layout {kind} cannot mark.")
    logger.info("Writing %s", out)
    write = resolve_name(f"{__name__}.{writer.function}")
    files = write(result, stem, **({"redact": redact} if writer.redacts else {}))
    files = {spelt.get(name, name): raw for name, raw in files.items()}
    destination.write(files)
    return [out.with_name(name) for name in files]


def _format(given: str | None, out: Path) -> str:
    if out.is_dir() or not out.name:
        raise InputError(f"{out}: this is a folder. Name the file to write, as in model.xlsx.")
    suffix = out.suffix.lower().lstrip(".")
    if given is None and suffix not in WRITERS:
        raise InputError(
            f"{out}: its name does not tell the format. Give one of {listed(WRITERS, 'or')}."
        )
    kind = Place(Origin("the format")).choose((given or suffix).lower(), WRITERS, "format")
    if suffix in WRITERS and suffix != kind:
        raise InputError(
            f"{out}: a file of the format {kind} should end in {WRITERS[kind].suffix}."
        )
    return kind
