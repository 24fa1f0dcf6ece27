"""What the page hands back: the model with its data, and the report."""

import io
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath

import dxecon
from dxecon.app.draft import MODEL, Attachment, Draft
from dxecon.app.figures import DRAWING
from dxecon.app.uploads import self_contained
from dxecon.errors import InputError, listed

COMMAND = f"dxecon run {MODEL}"
KINDS = {"model": "Model and data", "html": "Report", "docx": "Word report"}


def download(kind: str, draft: Draft, *, with_people: bool = False) -> tuple[str, bytes]:
    """The name and contents of one of `KINDS`."""
    if kind == "model":
        return "model.zip", _zipped(self_contained(draft), with_people)
    run = dxecon.evaluate(draft.load())
    with DRAWING, tempfile.TemporaryDirectory() as folder:
        if kind == "docx":
            (report,) = dxecon.export_run(run, Path(folder, "report.docx"))
        else:
            report = dxecon.write_report(run, Path(folder))
        return report.name, report.read_bytes()


def _zipped(draft: Draft, with_people: bool) -> bytes:
    files, left_out = {MODEL: draft.text.encode()}, []
    people = {draft.files[name].digest for name in draft.people_files}
    read = draft.load().structure.place.origin.files
    for name in read.keys() - {MODEL}:
        path, raw = PureWindowsPath(name), draft.table(name).raw
        if path.anchor or ".." in path.parts:
            raise InputError(f"{name} lies outside the model's folder. Give its own name alone.")
        if with_people or Attachment.of(raw).digest not in people:
            files[path.as_posix()] = raw
        else:
            left_out.append(path.as_posix())
    notes = [f"For the numbers on the page, run this in this folder:\n\n{COMMAND}\n"]
    if left_out:
        notes.insert(0, f"First put {listed(left_out)} here. Rows of people are left out.\n")
    files.setdefault("README.txt", "\n".join(notes).encode())
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, raw in sorted(files.items()):
            archive.writestr(name, raw)
    return packed.getvalue()
