"""The command that writes the page of figures. No benchmark is run."""

import sys
import types
from importlib import import_module
from pathlib import Path

import pytest

pytest.importorskip("fcntl", reason="the benchmarks need Linux")

from benchmarks.__main__ import NAMES, run_here
from benchmarks.measuring import Absent

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Put a function in the place of a benchmark, and give the verdict and the page."""

    def call(name, measure):
        module = types.ModuleType(name, f"Title of {name}.\n\nIts method.")
        module.measure = measure
        monkeypatch.setitem(sys.modules, f"benchmarks.{name}", module)
        return run_here(name, 1, tmp_path / "page.md"), (tmp_path / "page.md").read_text("utf-8")

    return call


def test_a_section_is_replaced_in_its_place_and_the_others_are_kept(run):
    run("app", lambda section: section.table([{"Job": "One", "Seconds": 1234.5678}]))
    assert run("scale", lambda section: section.at_most("Growth", 3.14159, 12))[0]
    met, page = run("scale", lambda section: section.at_most("Growth", 12.5, 12))
    assert not met and "3.14" not in page
    parts = ["# Benchmarks", "## Title of scale", "Growth: 12.5 (at most 12: **missed**)"]
    parts += ["## Title of app", "| One | 1,235 |"]
    assert [page.count(part) for part in parts] == [1] * 5
    assert sorted(parts, key=page.index) == parts


def test_a_benchmark_that_lacks_its_peer_says_so_and_keeps_its_section(run, capsys):
    def absent(section):
        raise Absent("JAGS")

    _, before = run("joint", lambda section: section.text("The old figure."))
    assert run("joint", absent) == (True, before)
    assert "joint needs JAGS" in capsys.readouterr().out


def test_every_benchmark_is_listed_and_still_imports():
    files = (ROOT / "benchmarks").glob("[a-z]*.py")
    assert {path.stem for path in files if "\ndef measure(" in path.read_text("utf-8")} == {*NAMES}
    for name in NAMES:
        title, method = import_module(f"benchmarks.{name}").__doc__.split("\n\n", 1)
        assert len(title) < 80 and method.strip(), name
