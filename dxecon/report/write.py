"""From a fit or a run to its folder of results."""

import logging
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from dxecon.errors import InputError, listed, plural, warn
from dxecon.netcdf import write_groups
from dxecon.psa.analysis import PSA
from dxecon.psa.run import Run
from dxecon.report import archive, provenance
from dxecon.report.document import Document
from dxecon.report.output import check_folder, csv_writer, publish
from dxecon.report.sections import (
    answer,
    checks,
    dependence,
    evidence,
    information,
    lifetime,
    methods,
    model,
    operating,
    results,
    search,
    sensitivity,
    sweeps,
    together,
)
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.storage import to_groups

logger = logging.getLogger(__name__)

PSA_SECTIONS: list[Callable[[Document, PSA], None]] = [
    answer.answer,
    results.results,
    information.information,
    results.monte_carlo_error,
    methods.methods,
]
RUN_SECTIONS: list[Callable[[Document, Run], None]] = [
    answer.answer,
    evidence.evidence,
    model.model,
    lifetime.cohorts,
    results.results,
    model.accuracy,
    lifetime.breakdown,
    sensitivity.inputs,
    sensitivity.scenarios,
    sensitivity.subgroups,
    sweeps.prevalence,
    operating.operating_points,
    search.points_together,
    dependence.dependence,
    together.together,
    search.search,
    information.information,
    results.correlation_ignored,
    results.monte_carlo_error,
    checks.checks,
    methods.methods,
]


def write_report(result: Fit[Any, Any] | PSA, out: str | PathLike[str]) -> Path:
    """Write `report.html` into the folder `out`, with its figures, tables and draws beside it.

    The folder changes only if everything can be written, and other files in it are left alone.
    Returns the path of the report.
    """
    check_folder(Path(out))
    if isinstance(result, Fit):
        read = [Path(result.studies.source), *map(provenance.location, result._files.values())]
        return write_document(_of_fit(result, Path(out)), out, inputs=[*filter(None, read)])
    if not isinstance(result, PSA):
        raise InputError("A report is of a fit or a run. Pass what `evaluate(model)` returns.")
    return write_document(_of_psa(result, Path(out)), out, inputs=provenance.paths_read(result))


def new_document(title: str, *details: str) -> Document:
    return Document(title, " · ".join([*details, f"dxecon {version('dxecon')}", str(date.today())]))


def write_document(document: Document, out: str | PathLike[str], *, inputs: list[Path]) -> Path:
    logger.info("Saving to %s", out)
    publish(Path(out), document.outputs(), inputs=inputs)
    return Path(out) / "report.html"


def _alert(document: Document, alerts: list[str]) -> None:
    """On the terminal, and at the top of a report that has been written."""
    for at, alert in enumerate(alerts, start=1):
        warn(alert)
        document.text(alert, style="alert")
        document.blocks.insert(at, document.blocks.pop())


def _of_fit(fit: Fit[Any, Any], out: Path) -> Document:
    test = listed(fit.studies.tests, most=4)
    document = new_document(f"Accuracy of {test or 'the test'}", fit.description)
    evidence.synthesis_report(document, fit)
    _alert(document, provenance.changed_files(fit._files))
    groups = to_groups(fit) | {
        f"files/{at}": provenance.file_group(name, file, out)
        for at, (name, file) in enumerate(fit._files.items())
    }
    document.files |= {
        "draws.csv": csv_writer(fit.draws),
        "fit.nc": lambda path: write_groups(path, groups, kind="fit"),
    }
    return document


def _of_psa(psa: PSA, out: Path) -> Document:
    redrawn = [f"redrawn from the run of {psa._saved.about['date']}"] if psa._saved else []
    document = new_document(psa.title, plural(psa._size, "draw"), *redrawn)
    for change in provenance.changed_files(provenance.files_read(psa)):
        warn(change)  # the first page says it too
    if isinstance(psa, Run):
        document.labels = psa._structure.labels
        for run_section in RUN_SECTIONS:
            run_section(document, psa)
    else:
        for section in PSA_SECTIONS:
            section(document, psa)
    if psa._saved:
        _alert(document, provenance.changed_tables(psa._saved, document.tables))
    document.files |= {
        "draws.csv": csv_writer(psa.draws),
        "run.nc": lambda path: write_groups(
            path, archive.run_groups(psa, document.tables, out), kind="run"
        ),
    }
    return document
