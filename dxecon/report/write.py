"""From a fit or a run to its folder of results."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from dxecon.errors import InputError, listed, plural, warn
from dxecon.psa.run import PSA, Run
from dxecon.report.document import Document
from dxecon.report.earlier_figures import EarlierFigures
from dxecon.report.output import REPORT, csv_writer, fit_folder, psa_folder, run_folder
from dxecon.report.parts import DRAWS, RUN, add_sections, chosen_parts
from dxecon.report.sections import evidence
from dxecon.store.files.destination import Destination
from dxecon.store.files.netcdf import write_groups
from dxecon.store.files.short_names import ShortNames
from dxecon.store.runs import archive, provenance
from dxecon.store.runs.saved import SavedPSA
from dxecon.store.runs.stored_paths import without_absolute_paths
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.storage import to_groups

logger = logging.getLogger(__name__)


def write_report(
    result: Fit | PSA,
    out: str | PathLike[str],
    *,
    only: str | Iterable[str] | None = None,
    force: bool = False,
) -> Path:
    """Write `report.html`, with its figures, tables and draws beside it.

    The folder changes only if everything can be written, and other files in it are left alone.

    Parameters
    ----------
    result
        A fit, a run, or a PSA that was made elsewhere.
    out
        The folder.
    only
        For a quick run: the parts to make, as `dxecon run --only` names them. The incremental
        table is always made, and ``"table"`` asks for nothing else. What earlier results had
        beyond these parts is removed, as it would be out of date. Default: every part.
    force
        Replace files that are in the way. By default only those that dxecon wrote are replaced,
        if they are results of the same kind and have not been changed. An input never is.

    Returns
    -------
    Path
        The report.

    Examples
    --------
    >>> write_report(evaluate(load_model("model.yaml")), "results")
    >>> write_report(run, "quick", only=["scenarios", "run"])
    """
    if not isinstance(result, Fit | PSA):
        raise InputError("A report is of a fit or a run. Pass what `evaluate(model)` returns.")
    source = result.path if isinstance(result, SavedPSA) else None
    return write_results(result, Path(out), source=source, only=only, force=force).folder / REPORT


def write_results(
    result: Fit | PSA,
    out: Path,
    *,
    source: Path | None,
    force: bool,
    only: str | Iterable[str] | None = None,
) -> Destination:
    """`write_report` of results that may have been read from the file `source`."""
    if isinstance(result, Fit) and only is not None:
        raise InputError("only: the report of a fit has no parts to choose among. Leave this out.")
    parts = chosen_parts(only, has_model=isinstance(result, Run))
    destination = _destination(result, out, force)
    if source and source.resolve().parent == out.resolve():  # all that it holds is written again
        destination = replace(destination, adopted=[source.name])
        parts = list(dict.fromkeys([*parts, RUN]))
    destination.check()
    document = _of_fit(result, out) if isinstance(result, Fit) else _of_psa(result, out, parts)
    write_document(document, destination)
    return destination


def _destination(result: Fit | PSA, out: Path, force: bool) -> Destination:
    if isinstance(result, Fit):
        inputs = [Path(result.studies.source), *provenance.locations(result.files.values())]
        return fit_folder(out, inputs, force)
    if isinstance(result, Run):
        return run_folder(out, result.model, force)
    return psa_folder(out, result, force)


def new_document(title: str, *details: str) -> Document:
    return Document(title, " · ".join([*details, f"dxecon {version('dxecon')}", str(date.today())]))


def write_document(document: Document, destination: Destination) -> Path:
    logger.info("Saving to %s", destination.folder)
    destination.write(document.outputs())
    if document.earlier:
        document.earlier.note()
    return destination.folder / REPORT


def shorten_paths(document: Document, short: ShortNames) -> None:
    """Take the user's folders out of a finished document, wherever it quotes a file's name."""
    document.title, document.blocks = short.applied([document.title, document.blocks])
    document.tables = short.applied(document.tables)


def _alert(document: Document, alerts: list[str]) -> None:
    """On the terminal, and at the top of a report that has been written."""
    for at, alert in enumerate(alerts, start=1):
        warn(alert)
        document.text(alert, style="alert")
        document.blocks.insert(at, document.blocks.pop())


def _of_fit(fit: Fit, out: Path) -> Document:
    test = listed(fit.studies.tests, most=4)
    document = new_document(f"Accuracy of {test or 'the test'}", fit.description)
    evidence.synthesis_report(document, fit)
    _alert(document, provenance.changed_files(fit.files))
    groups = to_groups(fit) | {
        f"files/{at}": provenance.file_group(name, file, out)
        for at, (name, file) in enumerate(fit.files.items())
    }
    shorten_paths(document, provenance.short_names(fit.files.items()))
    document.files |= {
        "draws.csv": csv_writer(fit.draws),
        "fit.nc": lambda path: write_groups(path, without_absolute_paths(groups), kind="fit"),
    }
    return document


def _of_psa(psa: PSA, out: Path, parts: Sequence[str]) -> Document:
    redrawn = [f"redrawn from the run of {psa.about.date}"] if isinstance(psa, SavedPSA) else []
    document = new_document(psa.title, plural(psa.simulation.size, "draw"), *redrawn)
    for change in provenance.changed_files(provenance.files_read(psa)):
        warn(change)  # the first page says it too
    if isinstance(psa, Run):
        document.labels = psa.model.structure.labels
    document.effect, document.earlier = psa.effect, EarlierFigures(out)
    add_sections(document, psa, parts)
    if isinstance(psa, SavedPSA):
        _alert(document, provenance.changed_tables(psa, document.tables))
    shorten_paths(document, provenance.short_names_of(psa))
    if DRAWS in parts:
        document.files["draws.csv"] = csv_writer(psa.draws)
    if RUN in parts:
        document.files["run.nc"] = lambda path: write_groups(
            path, archive.run_groups(psa, document.tables, out), kind="run"
        )
    return document
