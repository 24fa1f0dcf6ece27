"""From a search to its folder of results."""

from pathlib import Path

from dxecon.decision.model import Model
from dxecon.errors import plural
from dxecon.psa.results.result import Result
from dxecon.report.sections.analyses import schedules, search
from dxecon.report.sections.base_case import methods
from dxecon.report.write import new_document, shorten_paths, write_document
from dxecon.store.files.destination import Destination
from dxecon.store.runs.provenance import short_names

SECTIONS = {"search": search, "schedules": schedules}  # by the kind of result


def write_search(model: Model, result: Result, destination: Destination) -> Path:
    structure = model.structure
    settings, files = structure.settings, structure.place.origin.files
    document = new_document(model.title, plural(structure.draws, "draw"), f"seed {settings.seed}")
    document.labels = structure.labels
    section = SECTIONS[result.kind]
    document.section(section.TITLE)
    for name, evidence in structure.evidence.items():
        if evidence.options.get("allow_failed_diagnostics"):
            doubt = f"The fit of {name} is let through even if it fails its diagnostics."
            document.text(doubt, style="alert")
    section.findings(document, result, style="lead")
    document.section("How this was made")
    document.bullets(
        f"{name}, {key}: {value}{' (default)' if default else ''}."
        for name, evidence in structure.evidence.items()
        for key, (value, default) in evidence.choices.items()
    )
    methods.replaced(document, model)
    methods.files_table(document, files)
    shorten_paths(document, short_names(files.items()))
    return write_document(document, destination)
