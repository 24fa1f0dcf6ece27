"""What the page hands back: the model with its data, and the report."""

import io
import json
import os
import shlex
import subprocess
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath

from ruamel.yaml import YAML

import dxecon
from dxecon.files import decode
from dxecon.psa import Explorer

MODEL = "model.yaml"


def command(explorer: Explorer) -> str:
    """The command that gives the page's numbers from the downloaded model."""
    words = ["dxecon", "run", MODEL]
    for name, value in explorer.values.items():
        words += ["--set", f"{name}={value!r}".removesuffix(".0")]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def download(kind: str, explorer: Explorer) -> tuple[str, bytes]:
    """The name and contents of the model or a report, as the sliders stand."""
    if kind == "model":
        return "model.zip", _model(explorer)
    run = dxecon.evaluate(explorer.model())
    with tempfile.TemporaryDirectory() as folder:
        if kind == "docx":
            (report,) = dxecon.export_run(run, Path(folder, "report.docx"))
        else:
            report = dxecon.write_report(run, Path(folder))
        return report.name, report.read_bytes()


def _model(explorer: Explorer) -> bytes:
    (name, text), *data = explorer.model().files.items()
    if additions := explorer.additions:
        yaml, rewritten = YAML(), io.BytesIO()
        yaml.preserve_quotes, yaml.width = True, 100
        sections = yaml.load(decode(text, Path(name)).replace("\u00a0", " "))
        for section, entries in json.loads(json.dumps(additions)).items():
            sections[section] = sections.get(section) or {}
            sections[section].update(entries)
        yaml.dump(sections, rewritten)
        text = rewritten.getvalue()
    files = {MODEL: text}
    notes = ["For the numbers on the page, run this in this folder:", "", command(explorer), ""]
    for at, (name, raw) in enumerate(data, start=1):
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts:  # unpacking must stay inside the folder
            path = PureWindowsPath("elsewhere", f"{at}_{path.name}")
            notes.append(f"First, in {MODEL}, change {name} to {path.as_posix()}.")
        files[path.as_posix()] = raw
    files.setdefault("README.txt", "\n".join(notes).encode())
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, raw in files.items():
            archive.writestr(name, raw)
    return packed.getvalue()
