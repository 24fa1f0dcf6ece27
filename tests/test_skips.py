"""A run without the reference data says what it left out."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """\
import pytest

@pytest.mark.parametrize("case", range(3))
def test_against_a_reference(shared, case):
    assert shared.name == "shared"

@pytest.mark.skip(reason="no printer")
def test_printing():
    pass
"""


def summary(folder, *options):
    tests = folder / "checkout" / "tests"
    tests.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), tests)
    (tests / "test_some.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", *options]
    printed = subprocess.check_output(command, cwd=tests.parent, text=True)
    return [line for line in printed.splitlines() if "SKIPPED" in line]


@pytest.mark.parametrize(
    "options",
    [(), pytest.param(("-p", "xdist.plugin", "-n", "1"), marks=pytest.mark.slow)],
    ids=["one process", "workers, as in CI"],
)
def test_skips_are_counted_by_reason(tmp_path, options):
    assert summary(tmp_path, *options) == [
        "3 SKIPPED: the reference data in ../shared are absent",
        "1 SKIPPED: no printer",
    ]


def test_nothing_is_said_of_reference_data_that_are_there(tmp_path):
    (tmp_path / "shared" / "reference").mkdir(parents=True)
    assert summary(tmp_path) == ["1 SKIPPED: no printer"]
