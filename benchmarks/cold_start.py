"""A whole run from a cold start.

The diabetes case, in new processes with no cached fit and nothing compiled. The run includes its
scenarios' fits and the whole report. The peer is its one quadrivariate fit alone, with as many
draws, written in plain PyMC (`benchmarks/plain_pymc.py`) and compiled and sampled by nutpie.
"""

import tempfile

from benchmarks.measuring import CASES, HERE, dxecon, python, sized
from benchmarks.section import Section

CASE = CASES / "diabetes"


def measure(section: Section) -> None:
    draws = sized(10_000, least=400)
    with tempfile.TemporaryDirectory() as folder:
        cold = {
            "DXECON_CACHE": f"{folder}/fits",
            "NUMBA_CACHE_DIR": f"{folder}/numba",
            "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
        }
        command = "run", CASE / "model.yaml", "--draws", draws, "--out", f"{folder}/results"
        run = dxecon(*command, env=cold)
        fit = python(HERE / "plain_pymc.py", CASE / "studies.csv", draws, env=cold)
    jobs = {"The whole run": run, "One fit by PyMC": fit}
    section.table(
        {"Job": job, "Seconds": used.seconds, "Peak MB": used.megabytes}
        for job, used in jobs.items()
    )
    section.at_most("The run's time over PyMC's", run.seconds / fit.seconds, 1)
    section.at_most("The run's peak MB", run.megabytes, 500)
