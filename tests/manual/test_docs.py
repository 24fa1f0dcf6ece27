"""The manual builds, names all that is public, and its commands and code run as it says."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from pytest import approx
from typer.main import get_command

import dxecon
from dxecon.cli import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("**/*.md"), *ROOT.glob("case_studies/*/*.md")])
PAGES += [ROOT / "lessons" / "README.md"]
COMMANDS = get_command(app).commands
CI = (ROOT / ".ci" / "run").read_text("utf-8")
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    """The language and text of each fenced block."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))


def python_of(page):
    return [text for language, text in blocks_of(page) if language == "python"]


def steps_of(block):
    return [step.strip() for step in re.split(r"&&|\n", block.replace("\\\n", "")) if step.strip()]


def arguments_of(step):
    """What follows `dxecon`, or None for any other program."""
    program, *arguments = shlex.split(step, comments=True) or [""]
    return arguments if Path(program).name == "dxecon" else None


def code_in(*pages):
    text = "".join(page.read_text("utf-8") for page in pages)
    return set(re.findall(r"--[\w-]+|\w+", " ".join(re.findall(r"(?s)```.*?```|`.+?`", text))))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, but for the case studies."""
    shutil.copytree(ROOT / "case_studies", tmp_path / "case_studies")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_site_builds_strictly_and_loads_nothing_from_outside(tmp_path):
    build = ["-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run([sys.executable, *build], cwd=ROOT, check=True)
    assert (tmp_path / "model.schema.json").is_file()
    assert (tmp_path / "case_studies" / "diabetes" / "index.html").is_file()
    for page in tmp_path.glob("**/*.html"):
        assert not re.search(r'(src|<link[^>]*href)="(https?:)?//', page.read_text("utf-8")), page


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_command_and_option(name):
    page = DOCS / "command-line.md"
    assert f"`dxecon {name}" in page.read_text("utf-8")
    options = {flag for one in COMMANDS[name].params for flag in one.opts if flag[:2] == "--"}
    assert options - code_in(page) == set()


def test_the_reference_has_every_public_name():
    packages = [path.parent.name for path in (ROOT / "dxecon").glob("*/__init__.py")]
    names = set()
    for module in (dxecon, *(import_module(f"dxecon.{name}") for name in packages)):
        for name in getattr(module, "__all__", ()):
            names.add(name)
            if inspect.isclass(public := getattr(module, name)):
                names |= {member for member in vars(public) if not member.startswith("_")}
    internal = {"variants", "calibrated_as", "unreplaced"}  # of a Model, for the package
    internal |= {"evaluation", "context", "shown", "printed_table", "as_html"}  # Run, Result
    internal |= {"shown_strategies"}
    assert names - internal - code_in(DOCS / "python.md") == set()


def test_every_command_that_is_shown_is_one_that_dxecon_takes():
    shell = [text for page in PAGES for kind, text in blocks_of(page) if kind == "sh"]
    shown = [given for text in shell for given in map(arguments_of, steps_of(text)) if given]
    assert len(shown) > 25
    for name, *rest in (given for given in shown if given != ["--version"]):
        COMMANDS[name].make_context(name, rest)


@pytest.mark.parametrize("path", sorted(ROOT.glob("case_studies/[a-z]*")), ids=name_of)
def test_a_case_study_has_a_question_data_a_command_and_an_answer(path):
    text = (path / "README.md").read_text("utf-8")
    assert re.match(r"# .+\?\n", text) and "**Data.**" in text and "**Answer.**" in text
    (command,) = steps_of(blocks_of(path / "README.md")[0][1])
    assert any((path / word).is_file() for word in command.split())
    assert f"case_studies/{path.name}/" in (DOCS / "index.md").read_text("utf-8")


def assert_printed(shown, printed):
    """Each line shown was printed, but for Monte Carlo error, which other libraries may change."""

    def parts(line):
        numbers = [float(text.replace(",", "")) for text in re.findall(NUMBER, line)]
        return re.sub(NUMBER, "0", line).split(), numbers

    lines = [parts(line) for line in printed.splitlines()]
    for words, numbers in (parts(line) for line in shown.splitlines() if line.strip("- ")):
        assert (words, approx(numbers, rel=0.03, abs=3e-4)) in lines, printed


def replace_sections(path, block):
    text = path.read_text("utf-8")
    for section in re.finditer(r"(?m)^(\w+):.*\n(?:[ \t].*\n)*", block):
        text, count = re.subn(rf"(?m)^{section[1]}:.*\n(?:[ \t].*\n)*", section[0], text)
        assert count == 1, section[1]
    path.write_text(text, "utf-8")


def follow(page, cli):
    """Do as the page says, in order. A block of text is what the last commands printed."""
    printed, names = "", {}
    for language, block in blocks_of(page):
        if language == "sh":
            printed = "" if any(map(arguments_of, steps_of(block))) else printed
            for step in steps_of(block):
                if (arguments := arguments_of(step)) is None:
                    # CI installs and tests by these very lines; the last test here builds a wheel.
                    assert step.endswith("pip install .") or step in CI, step
                    continue
                status, out, errors = cli(*arguments)
                assert status == 0, (step, errors)
                printed += out
        elif language == "text":
            assert_printed(block, printed)
        elif language == "yaml":
            replace_sections(Path("model.yaml"), block)
        else:
            assert language == "python", block
            exec(block, names)


@pytest.mark.slow
def test_the_readme_does_as_it_says(folder, cli):
    follow(ROOT / "README.md", cli)
    assert (folder / "results" / "report.html").is_file()


@pytest.mark.slow
def test_the_tutorial_ends_in_a_word_report_and_an_excel_model(folder, cli):
    from docx import Document
    from openpyxl import load_workbook

    follow(DOCS / "tutorial.md", cli)
    tables = Document("report.docx").tables
    assert "Scan if positive" in {row.cells[0].text for table in tables for row in table.rows}
    book = load_workbook("model.xlsx", read_only=True)
    cells = [cell for sheet in book for row in sheet.iter_rows(max_row=40) for cell in row]
    assert "Scan if positive" in {cell.value for cell in cells}
    assert any(cell.data_type == "f" for cell in cells)
    book.close()


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(filter(python_of, DOCS.glob("**/*.md"))), ids=name_of)
def test_python_blocks_run(page, folder):
    from matplotlib import pyplot

    names = {}
    exec(compile("\n".join(python_of(page)), name_of(page), "exec"), names)
    pyplot.close("all")
    assert len(names) > 1


@pytest.mark.slow
def test_an_installed_copy_does_the_main_job_from_anywhere(tmp_path):
    site = tmp_path / "site"
    install = ["-m", "pip", "install", "--no-deps", "--target", site, ROOT]
    subprocess.run([sys.executable, *install], check=True)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment)

    where = python("-c", "import dxecon; print(dxecon.__file__)")
    assert Path(where.decode().strip()).is_relative_to(site)
    for example in ("starter", "lessons", "coverage"):
        python("-m", "dxecon", "new", example)
    assert b"frontier" in python("-m", "dxecon", "run", "model.yaml", "--draws", "500")
    assert len(list(tmp_path.glob("lessons/*.ipynb"))) == 8
    for name in ("results/report.html", "model.schema.json", "coverage/simulate.py"):
        assert (tmp_path / name).is_file()
