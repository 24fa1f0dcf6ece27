"""What the benchmarks share: their data, CPU time, peak memory, other processes and R."""

import io
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

HERE = Path(__file__).resolve().parent
CASES = HERE.parent / "case_studies"
SHARED = HERE.parent.parent / "shared" / "data"
EFFECTIVE = 5_000  # draws, to which samplers' times are scaled

# Linux starts a process's peak memory at its parent's, so a small parent stands between.
_LAUNCH = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{used.ru_utime + used.ru_stime} {used.ru_maxrss / 1024}")
sys.exit(status)"""


class Absent(Exception):
    """A peer or a data file is not on this machine."""


@dataclass(frozen=True)
class Usage:
    seconds: float  # of CPU, with those of its own children
    megabytes: float  # the peak of its largest process
    printed: str


def sized(usual: int, least: int = 1) -> int:
    """A number of draws, refits or repeats, under the command's --size."""
    return max(least, round(usual * float(os.environ.get("BENCHMARK_SIZE", 1))))


def shared(name: str) -> Path:
    if not (SHARED / name).exists():
        raise Absent(f"../shared/data/{name}")
    return SHARED / name


def need_python(package: str) -> None:
    if find_spec(package) is None:
        raise Absent(f"the Python package {package}")


def need_r(*packages: str) -> None:
    if shutil.which("Rscript") is None:
        raise Absent("R")
    for package in packages:
        found = ["Rscript", "-e", f"find.package('{package}')"]
        if subprocess.run(found, capture_output=True).returncode:
            raise Absent(f"the R package {package}")


def timed(job: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least CPU seconds of some goes, and the result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def peak_megabytes() -> float:
    """Of this process so far. Each benchmark has a process of its own."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def so_far(process: int) -> tuple[float, float]:
    """The CPU seconds of a running process, and the megabytes that it now holds."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def python(*arguments: object, env: Mapping[str, object] | None = None, status: int = 0) -> Usage:
    """What a new Python process uses. It must exit with `status`."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCH, *command],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
    )
    if done.returncode != status:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    printed, _, used = done.stdout.rstrip("\n").rpartition("\n")
    return Usage(*map(float, used.split()), printed)


def dxecon(*arguments: object, **options: Any) -> Usage:
    return python("-m", "dxecon", *arguments, **options)


def run_r(script: str, table: pd.DataFrame, *arguments: object) -> str:
    """What `Rscript SCRIPT TABLE.csv ARGUMENTS...` prints."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        command = ["Rscript", HERE / script, path, *map(str, arguments)]
        return subprocess.check_output(command, text=True)


class Rate(NamedTuple):
    """How fast a sampler is."""

    name: str
    seconds: float
    sizes: pd.Series  # the effective draws of each quantity
    setting_up: float = math.nan  # seconds that it is not charged for

    @property
    def needed(self) -> float:
        """The seconds for EFFECTIVE draws of the slowest quantity."""
        return self.seconds * EFFECTIVE / self.sizes.min()


@dataclass(frozen=True)
class Chains:
    """What JAGS drew in one form of a model."""

    form: str
    seconds: float  # of sampling alone
    setting_up: float  # the seconds before that, where the script gives them
    draws: pd.DataFrame  # chains end to end
    sizes: pd.Series  # bulk effective sizes, by dxecon's estimator

    @property
    def rate(self) -> Rate:
        return Rate(f"JAGS, {self.form}", self.seconds, self.sizes, self.setting_up)


def jags(script: str, table: pd.DataFrame, iterations: int, chains: int = 4) -> list[Chains]:
    """Run `SCRIPT TABLE.csv FOLDER ITERATIONS`.

    For each form it writes FOLDER/FORM.csv and prints a line: FORM SECONDS [SECONDS_OF_SETTING_UP].
    """
    from dxecon.synthesis.engines.samplers.diagnostics import diagnose

    found = []
    with tempfile.TemporaryDirectory() as folder:
        printed = io.StringIO(run_r(script, table, folder, iterations))
        for form, *times in pd.read_csv(printed, sep=r"\s+", names=range(3)).to_numpy():
            draws = pd.read_csv(Path(folder, f"{form}.csv"))
            sizes = diagnose(draws.to_numpy().T.reshape(-1, chains, iterations), draws.columns)
            name = form.replace("non_", "non-").replace("_", " ")
            found.append(Chains(name, *times, draws, sizes["ess_bulk"]))
    return found
