import gc
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT))  # for `benchmarks`, and last, so that an installed dxecon comes first
gc.set_threshold(50_000, 20, 20)  # as the command line does


def pytest_terminal_summary(terminalreporter):
    """Count the skipped tests by reason, so that a run without its references cannot look whole."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[-1].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} SKIPPED: {reason}", yellow=True, bold=True)


@pytest.fixture(scope="session")
def shared():
    """The optional folder of reference data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("the reference data in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def case_studies():
    return ROOT / "case_studies"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["DXECON_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and give its status, output and errors."""
    from dxecon.cli import main

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def simple():
    """A model of one test, in which any section can be replaced or, by None, left out."""
    from dxecon import Model

    def build(**sections):
        base = {
            "prevalence": 0.1,
            "tests": {"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": 40}},
            "strategies": {"None": "discharge", "Test": "A"},
            "outcomes": {
                "diseased": {"treat": {"qalys": 0.2}, "discharge": {}},
                "healthy": {"treat": {"cost": 500}, "discharge": {}},
            },
            "settings": {"draws": 200},
        }
        return Model(**base | sections)

    return build


@pytest.fixture(scope="session")
def replayed():
    """A tape's log density and gradient at a point, by the machine code that nutpie calls."""
    from dxecon.synthesis.engines.tape import replay

    def run(tape, point):
        arrays = np.array(point, float), np.empty(len(point)), np.empty(1), replay.packed(tape)
        status = replay.density.ctypes(len(point), *map(np.ctypeslib.as_ctypes, arrays))
        return (np.nan if status else arrays[2][0]), arrays[1]

    return run
