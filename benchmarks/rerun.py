"""Running again.

The diabetes case, each time in a new process and into the same folder. The peers are `python -c
"import pandas"`, and the cold run of the same case at the release 7993e12. The time to the table is
the CPU time used when its first line arrives.

The release gave switching values only at the means, for eight inputs. In a profile of the rerun
with a new price, a quarter is the figures that change, which matplotlib lays out once and draws as
PNG and as SVG; 15% is switching values; about 35% the other analyses; 7% writing `run.nc`, the CSV
files and the page; and 12% comes before the table. Of that last part, two thirds is imports:
pandas, scipy's special functions, pydantic and dxecon's own modules.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.earlier import RELEASE, checked_out
from benchmarks.measuring import CASES, dxecon, python, sized, so_far
from benchmarks.section import Section

MODEL = Path("diabetes", "model.yaml")
GOES = 3


def until_the_table(*arguments: object) -> float:
    command = [sys.executable, "-m", "dxecon", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        seconds, _ = so_far(process.pid)
        process.terminate()
    return seconds


def measure(section: Section) -> None:
    options = "--draws", sized(10_000, least=400)
    with tempfile.TemporaryDirectory() as folder, checked_out() as release:
        old = {"PYTHONPATH": release, "DXECON_CACHE": f"{folder}/old cache"}
        command = "run", release / "case_studies" / MODEL, *options, "--out", f"{folder}/old"
        then = python("-P", "-m", "dxecon", *command, env=old).seconds
        command = "run", CASES / MODEL, *options, "--out", f"{folder}/results"
        cold = dxecon(*command).seconds
        changed = dxecon(*command, "--set", "HbA1c.cost=9").seconds
        same = dxecon(*command, "--set", "HbA1c.cost=9").seconds
        table = min(until_the_table(*command, "--set", "HbA1c.cost=8") for _ in range(GOES))
    pandas = min(python("-c", "import pandas").seconds for _ in range(GOES))
    jobs = {
        "`import pandas`": pandas,
        f"The cold run at {RELEASE}": then,
        "The cold run": cold,
        "One price changed: to the printed table": table,
        "One price changed: the whole rerun": changed,
        "Nothing changed": same,
    }
    section.table({"Job": job, "Seconds": seconds} for job, seconds in jobs.items())
    section.at_most("To the table, over `import pandas`", table / pandas, 3)
    section.at_most("The whole rerun, over the release's cold run", changed / then, 0.25)
    section.at_most("Nothing changed, over the release's cold run", same / then, 0.1)
