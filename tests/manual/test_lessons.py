"""The lessons run in a real kernel, draw their figures, and state the numbers that they print."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
LESSONS = sorted(path.name for path in ROOT.glob("lessons/*.ipynb"))
NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


def unsupported(prose, printed):
    """The bold numbers of `prose` to which nothing in `printed` rounds."""
    values = [float(text.replace(",", "")) for text in re.findall(NUMBER, printed)]
    missing = []
    for bold in re.findall(r"\*\*(.+?)\*\*", prose):
        digits = re.fullmatch(f"({NUMBER})%?", bold.replace("£", ""))[1].replace(",", "")
        scale, half = 100 if "%" in bold else 1, 0.5001 / 10 ** len(digits.partition(".")[2])
        if not any(abs(scale * value - float(digits)) <= half for value in values):
            missing.append(bold)
    return missing


def test_a_stale_number_is_noticed():
    prose = "**2.6%**, **-£8.44**, **£18,600**, **0.90**, **£8.44** and **0.13**"
    assert unsupported(prose, "0.026087 -8.441 18,600 0.9 0.1249") == ["£8.44", "0.13"]


def test_they_are_stored_without_results_and_use_public_names_only():
    assert len(LESSONS) == 8
    for name in LESSONS:
        notebook = nbformat.read(ROOT / "lessons" / name, as_version=4)
        nbformat.validate(notebook)
        assert name in (ROOT / "lessons" / "README.md").read_text("utf-8")
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            assert not cell.outputs
            assert not re.search(r"\._|from dxecon|import dxecon\.", cell.source)


@pytest.mark.parametrize(
    ("copy", "original"),
    [
        ("diabetes_studies.csv", "diabetes/studies.csv"),
        ("simulated_cutoffs.csv", "cutoff/simulated_studies.csv"),
        ("simulated_people.csv", "markers/simulated_people.csv"),
    ],
)
def test_their_data_are_the_case_studies(copy, original, case_studies):
    assert (ROOT / "lessons" / copy).read_bytes() == (case_studies / original).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_runs_and_says_what_it_prints(name, cli, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    assert cli("new", "lessons", "--out", tmp_path)[0] == 0
    notebook = nbformat.read(tmp_path / name, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    printed, stated = "", 0
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            assert unsupported(cell.source, printed) == [], printed
            stated += cell.source.count("**") // 2
            continue
        figures = [output for output in cell.outputs if "image/png" in output.get("data", {})]
        assert len(figures) == len(re.findall(r"dxecon\.plot\(|plt\.subplots\(", cell.source))
        assert not [output for output in cell.outputs if "Warning" in output.get("text", "")]
        printed = "\n".join(
            output.get("text") or output.data["text/plain"]
            for output in cell.outputs
            if output not in figures
        )
    assert stated >= 10
