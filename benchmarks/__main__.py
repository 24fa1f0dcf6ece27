"""Run benchmarks, and rewrite their sections of the page of figures.

A benchmark is a module named in NAMES. Its docstring is its title and method, and its
`measure(section)` adds its figures and targets.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks import page
from benchmarks.measuring import HERE, Absent
from benchmarks.section import MISSED, Section

NAMES = (
    "start_up",
    "cold_start",
    "rerun",
    "scale",
    "family",
    "synthesis",
    "two_tests",
    "cutoffs",
    "network",
    "network_bias",
    "classes",
    "joint",
    "markers",
    "marker_coverage",
    "pathways",
    "cohorts",
    "screening",
    "blocks",
    "calibration",
    "inputs",
    "exports",
    "app",
)


def run_here(name: str, size: float, path: Path) -> bool:
    """Whether no target was missed."""
    warnings.simplefilter("ignore", import_module("dxecon").DxeconWarning)
    module, section = import_module(f"benchmarks.{name}"), Section()
    try:
        module.measure(section)
    except Absent as absent:
        print(f"{name} needs {absent}, so its section is left as it was.\n")
        return True
    arguments = name if size == 1 else f"{name} --size {size:g}"
    print(text := page.section_text(module.__doc__, arguments, str(section)))
    page.update(path, NAMES, name, text)
    return MISSED not in text


def run_apart(name: str, size: float, path: Path) -> bool:
    """In a new process, with no fit cached, so that none inherits another's memory or failure."""
    print(f"Running {name}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as cache:
        # Idle BLAS threads spin, and would be charged as CPU time.
        settings = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        settings["LOKY_MAX_CPU_COUNT"] = "1"  # the time of workers would not be charged
        settings |= {"DXECON_CACHE": cache, "BENCHMARK_SIZE": str(size)}
        settings["PYTHONDONTWRITEBYTECODE"] = ""  # as an installed copy has its bytecode
        command = [sys.executable, "-m", "benchmarks", name, "--here"]
        command += [f"--size={size}", f"--page={path.resolve()}"]
        return not subprocess.call(command, env=os.environ | settings, cwd=HERE.parent)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.split("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--size", type=float, default=1, help="multiplies the length of the runs")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs" / "benchmarks.md")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]}. The choices are {', '.join(NAMES)}.")
    run = run_here if given.here else run_apart
    short = [name for name in given.names or NAMES if not run(name, given.size, given.page)]
    if short and not given.here:
        print(f"Missed a target, or failed: {', '.join(short)}.", file=sys.stderr)
    return int(bool(short))


if __name__ == "__main__":
    raise SystemExit(main())
