"""The page of figures: a heading that names the machine, then a section for each benchmark."""

import fcntl
import os
import platform
import re
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("numpy", "scipy", "pandas", "matplotlib", "pymc", "nutpie")
HEADING = """# Benchmarks

`python -m benchmarks [NAME ...]` writes this page, or the named sections of it. It needs Linux,
takes about half an hour in all, and exits 1 if a target is missed or a benchmark fails. One whose
peer or data is absent keeps its old section. The peers are Debian's `jags`, `r-cran-rjags` and
`r-cran-lme4`, and `heormodel` and `scikit-learn` from PyPI; other people's reviews are read from
`../shared`.
`--size 0.1` shortens the runs, `--size 5` lengthens them, and `--page FILE` writes elsewhere.

Seconds are CPU time, with BLAS on one thread, and MB is the peak resident memory of one process.
dxecon and its peer are measured in the same run: read the ratios. Effective draws are bulk
effective sizes, by one estimator for both. A peer's time that is scaled up from a short run is
rough.

The page was last written with {software}.
"""


def machine() -> str:
    processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    name = processor[1] if processor else platform.machine()
    return f"{name}, {os.cpu_count()} cores, {gigabytes:.0f} GB"


def section_text(docstring: str, arguments: str, figures: str) -> str:
    """A benchmark's docstring is its title, and then its method."""
    title, _, method = docstring.strip().partition("\n\n")
    return (
        f"## {title.removesuffix('.')}\n\n{method}\n\n{figures}\n\n"
        f"*`python -m benchmarks {arguments}`, on {date.today()}: {machine()}.*\n"
    )


def update(page: Path, order: Sequence[str], name: str, text: str) -> None:
    """Replace one section. The lock lets several commands share the page."""
    libraries = (f"{library} {version(library)}" for library in LIBRARIES)
    heading = HEADING.format(
        software=", ".join([f"Python {platform.python_version()}", *libraries])
    )
    with page.open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        sections = {
            named[1]: old.strip() + "\n"
            for old in re.split(r"(?m)^(?=## )", file.read())
            if (named := re.search(r"(?m)^\*`python -m benchmarks (\w+)", old))
        } | {name: text}
        whole = "\n".join([heading, *(sections[one] for one in order if one in sections)])
        file.truncate(0)
        file.write(whole)
