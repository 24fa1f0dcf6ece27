"""Memory and workers as schedules and draws grow.

Each row is one `evaluate` in a new process. The programme is simulated: four states, 40 yearly
cycles, a test whose errors persist, and illustrative costs. The cohorts are those of the
`sick_sicker` case study. Results are the draws of every strategy's cost and effect and of every
input. Working memory is the peak, less those and less what the process held after a run of 200
draws. The last column is this process's own CPU time when two local workers take blocks, whose
results must be the same to the last digit.

A programme's rounds are made for one block of draws at a time. Above 10,000 draws its natural
history, which every schedule and later analysis reads, waits in a temporary file. That file grows
with the draws and is not counted: here it is about 200 MB for 100,000. A cohort with over 10,000
draws keeps only its totals, and works out its items again if a breakdown asks for them.
"""

import hashlib
import itertools
import json
import sys
import warnings

import pandas as pd
from joblib import parallel_config

from benchmarks.measuring import CASES, peak_megabytes, python, sized, timed
from benchmarks.section import Section
from dxecon import Model, evaluate, load_model

AGES = range(40, 80)
SCHEDULES = [(a, b, every) for every in range(1, 6) for a, b in itertools.combinations(AGES, 2)]


def programme(schedules: int) -> Model:
    states = {
        "healthy": {
            "utility": 1,
            "to": {"diseased": "onset * age / 60", "dead": 0.02, "healthy": "rest"},
        },
        "diseased": {"utility": "beta(5, 5)", "to": {"dead": "beta(2, 8)", "diseased": "rest"}},
        "cured": {"utility": 0.9, "to": {"dead": 0.02, "cured": "rest"}},
        "dead": {"alive": False},
    }
    offer = {
        "markov": "course",
        "tracks": {"usual": {"pathway": "Stool", "from": "first", "to": "last", "every": "gap"}},
        "actions": {"treat": {"move": {"diseased": "cured"}}, "discharge": {}},
    }
    chosen = SCHEDULES[:: len(SCHEDULES) // schedules][:schedules]
    family = {
        "for": pd.DataFrame(chosen, columns=["a", "b", "c"]),
        "with": {"first": "a", "last": "b", "gap": "c"},
    }
    stool = {"sensitivity": "beta(70, 30)", "specificity": 0.95, "persistence": 0.1, "cost": 10}
    return Model(
        prevalence=0.01,
        parameters={"first": 50, "last": 70, "gap": 2, "onset": "beta(4, 996)"},
        markov={"course": {"start_age": AGES.start, "cycles": len(AGES), "states": states}},
        tests={"Stool": stool},
        programmes={"offer": offer},
        strategies={"{a} to {b} every {c}": {**family, "programme": "offer"}},
    )


def one_run(schedules: int, draws: int, workers: int) -> dict[str, object]:
    model = programme(schedules) if schedules else load_model(CASES / "sick_sicker" / "model.yaml")
    evaluate(model, draws=200)
    before = peak_megabytes()
    with parallel_config(n_jobs=workers):
        seconds, run = timed(lambda: evaluate(model, draws=draws).evaluation)
    used = peak_megabytes() - before
    results = (run.cost.nbytes + run.qalys.nbytes + run.inputs.to_numpy().nbytes) / 2**20
    digest = hashlib.sha256(run.cost.tobytes() + run.qalys.tobytes()).hexdigest()
    return {"seconds": seconds, "results": results, "working": used - results, "digest": digest}


def apart(*arguments: int) -> dict[str, float]:
    return json.loads(python("-m", "benchmarks.blocks", *arguments).printed)


def measure(section: Section) -> None:
    few, many = sized(1_000), sized(10_000)
    pairs = {
        "schedules": ((300, few), (3_000, few)),
        "draws of a programme": ((5, many), (5, 10 * many)),
        "draws of cohorts": ((0, many), (0, 10 * many)),
    }
    rows = []
    for what, sizes in pairs.items():
        small, large = runs = [apart(*size, 1) for size in sizes]
        rows += [
            {
                "Model": f"{schedules:,} schedules" if schedules else "Cohorts",
                "Draws": draws,
                "Results, MB": run["results"],
                "Working, MB": run["working"],
                "Seconds": run["seconds"],
            }
            for (schedules, draws), run in zip(sizes, runs, strict=True)
        ]
        shared = apart(*sizes[-1], 2)
        assert shared["digest"] == large["digest"]
        rows[-1]["Seconds here, with workers"] = shared["seconds"]
        growth = large["working"] - small["working"]
        section.at_most(f"More working MB for ten times the {what}", growth, 50)
    section.table(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(one_run(*map(int, sys.argv[1:]))))
