"""Help, and a mistake in a model file.

Each is a new process, the least of several goes, against `python -c "import pandas"`. The mistakes
are made in the diabetes case's model file. One in a scenario or an outcome is found only once its
studies have been read and all of its sections built.

In a profile of such a late mistake, three quarters of the time is imports: pandas and what it
needs, then dxecon's own modules. The last row adds scipy's, which a beta, gamma, logit-normal or
logistic needs when it is given by its 95% limits.
"""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measuring import CASES, Usage, dxecon, python, sized
from benchmarks.section import Section

MISTAKES = {
    "A bracket left open": ("{admissions: c_admission}", "{admissions: c_admission"),
    "A misspelt key": ("start_age: 58", "start_aeg: 58"),
    "An impossible distribution": ("beta(mean=0.8, se=0.01)", "beta(mean=8, se=0.01)"),
    "A misspelt name in a scenario": ("{hr_care: 0.9}", "{hr_cure: 0.9}"),
    "An outcome that no strategy reaches": ("discharge: {}", "discharge: {}\n    refer: {}"),
}
SOLVED = "That outcome, with a beta given by its limits"
BY_LIMITS = ("beta(mean=0.8, se=0.01)", "beta(mean=0.8, lower=0.78, upper=0.82)")


def measure(section: Section) -> None:
    jobs: dict[str, Callable[[], Usage]] = {
        "`import pandas`": partial(python, "-c", "import pandas"),
        "`dxecon --help`": partial(dxecon, "--help"),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(CASES / "diabetes", Path(name, "case"))
        text = (folder / "model.yaml").read_text("utf-8")
        texts = {mistake: text.replace(*change) for mistake, change in MISTAKES.items()}
        texts[SOLVED] = texts["An outcome that no strategy reaches"].replace(*BY_LIMITS)
        for at, (mistake, wrong) in enumerate(texts.items()):
            (model := folder / f"{at}.yaml").write_text(wrong, "utf-8")
            jobs[mistake] = partial(dxecon, "run", model, "--out", folder / "results", status=2)
        # In turn, so that a change in the machine's speed falls on all alike.
        rounds = [{job: run().seconds for job, run in jobs.items()} for _ in range(sized(15))]
    times = {job: min(one[job] for one in rounds) for job in jobs}
    peer = times["`import pandas`"]
    section.table({"Job": job, "Seconds": own, "Ratio": own / peer} for job, own in times.items())
    section.at_most("Highest ratio", max(times.values()) / peer, 2)
