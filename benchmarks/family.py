"""A family of 325 strategies.

A whole `dxecon run` of a simulated model, report included, beside the same run at the release
7993e12. A risk score at 36 pairs of sensitivity and specificity chooses who enters one of nine
pathways over three tests; the last strategy is no testing. Its cohorts have 7 states and 72 cycles,
and there are 1,000 draws. The two runs must give the same means.

The release gave switching values only at the means, for eight inputs; they are now on the draws,
for all 26. In a profile, three tenths of the time is the figures, a fifth switching values, a tenth
each the dependence sweep and the checks, and a tenth starting up and writing. The draws alone, in
`draws.csv` and in `run.nc`, are 18 MB, which is over a tenth of the release's bytes. The rest is
tables, in CSV and again in `run.nc`, and figures.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.earlier import RELEASE, checked_out
from benchmarks.measuring import python, sized
from benchmarks.section import Section

LEVELS = [0.5, 0.6, 0.7, 0.8, 0.9, 0.99]
RULES = (
    "First",
    "Second",
    "First and Second",
    "Gene and First",
    "Gene and Second",
    "Gene and First and Second",
    "First and Gene",
    "Second and Gene",
    "First and Second and Gene",
)


def course() -> dict[str, object]:
    def state(name: str, cost: str, utility: str, **moves: str) -> tuple[str, dict[str, object]]:
        to = {"dead": "p_death"} | moves | {name: "rest"}
        return name, {"cost": cost, "utility": f"{utility} * (1 - 0.002 * time)", "to": to}

    found, bones, cancer = "p_found", "p_bones * (1 + age / 100)", "p_cancer"
    states = [
        state("missed", "0", "u_missed", treated=found, missed_bones=bones, missed_cancer=cancer),
        state("missed_bones", "c_bones", "u_missed * u_bones", bones=found, missed_cancer=cancer),
        state("missed_cancer", "c_cancer", "u_missed * u_cancer", dead="p_fatal", cancer=found),
        state("treated", "c_care", "u_treated", bones=f"rr * {bones}", cancer=f"rr * {cancer}"),
        state("bones", "c_care + c_bones", "u_treated * u_bones", cancer=f"rr * {cancer}"),
        state("cancer", "c_care + c_cancer", "u_treated * u_cancer", dead="p_fatal"),
        ("dead", {"alive": False}),
    ]
    return {"cycles": 72, "start_age": 28, "states": dict(states)}


def write_model(folder: Path, draws: int) -> Path:
    accuracy = {"Score.sensitivity": "se", "Score.specificity": "sp"}
    family = {"for": {"se": LEVELS, "sp": LEVELS}, "with": accuracy}
    model = {
        "title": "A simulated family with illustrative costs",
        "settings": {"draws": draws},
        "parameters": {
            "c_biopsy": "gamma(mean=450, se=60)",
            "c_care": "gamma(mean=120, se=20)",
            "c_bones": "gamma(mean=300, se=50)",
            "c_cancer": "gamma(mean=9000, se=1500)",
            "u_missed": "beta(mean=0.79, se=0.015)",
            "u_treated": "beta(mean=0.83, se=0.015)",
            "u_bones": "beta(mean=0.92, se=0.02)",
            "u_cancer": "beta(mean=0.7, se=0.05)",
            "p_found": "beta(mean=0.08, se=0.015)",
            "p_bones": "beta(mean=0.006, se=0.001)",
            "p_cancer": "beta(mean=0.0008, se=0.0002)",
            "p_fatal": "beta(mean=0.15, se=0.02)",
            "rr": "lognormal(median=0.6, lower=0.45, upper=0.8)",
            "p_death": "probability(3e-5 * exp(0.095 * age), 1)",
        },
        "markov": {"course": course()},
        "cohorts": {
            "early": {"markov": "course", "start": "treated"},
            "late": {"markov": "course", "start": "missed"},
        },
        "prevalence": "beta(mean=0.01, se=0.002)",
        "tests": {
            "Score": {"sensitivity": 0.8, "specificity": 0.8, "cost": 1},
            "First": {"sensitivity": "beta(90, 10)", "specificity": "beta(174, 26)", "cost": 11},
            "Second": {"sensitivity": "beta(88, 12)", "specificity": "beta(198, 2)", "cost": 15},
            "Gene": {"sensitivity": "beta(99, 1)", "specificity": "beta(110, 90)", "cost": 120},
        },
        "strategies": {"No testing": "discharge"}
        | {f"{rule} at {{se}}, {{sp}}": {"rule": f"Score and {rule}"} | family for rule in RULES},
        "outcomes": {
            "diseased": {
                "treat": {"cohort": "early", "cost": "c_biopsy"},
                "discharge": {"cohort": "late"},
            },
            "healthy": {"treat": {"cost": "c_biopsy"}, "discharge": {}},
        },
    }
    (path := folder / "model.yaml").write_text(json.dumps(model, indent=1))  # JSON is YAML too
    return path


def whole_run(model: Path, out: Path, **env: object) -> dict[str, float]:
    used = python("-P", "-m", "dxecon", "run", model, "--out", out, env=env)
    written = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    return {"Seconds": used.seconds, "MB written": written / 1e6, "Peak MB": used.megabytes}


def measure(section: Section) -> None:
    with tempfile.TemporaryDirectory() as name, checked_out() as release:
        model = write_model(folder := Path(name), sized(1_000, least=50))
        then = whole_run(model, folder / "then", PYTHONPATH=release)
        now = whole_run(model, folder / "now")
        means = (pd.read_csv(folder / each / "tables/strategies.csv") for each in ("then", "now"))
        np.testing.assert_allclose(*(table[["cost", "qalys"]] for table in means), rtol=1e-9)
    section.table([{"Run": RELEASE, **then}, {"Run": "Now", **now}])
    section.at_most("Share of the release's time", now["Seconds"] / then["Seconds"], 0.1)
    section.at_most("Share of its bytes", now["MB written"] / then["MB written"], 0.1)
