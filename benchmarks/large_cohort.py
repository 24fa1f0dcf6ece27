"""A script that either dxecon can run: `python large_cohort.py DRAWS` prints seconds and totals."""

import sys
import time
from typing import Any

from dxecon import Model, evaluate


def model() -> Model:
    states: dict[str, Any] = {
        f"s{at}": {
            "cost": f"gamma(mean={200 + 50 * at}, se=40)",
            "utility": f"beta({90 - 3 * at}, {10 + 3 * at})",
            "to": {
                "dead": f"death * {1 + at / 5}",
                **({f"s{at + 1}": "beta(20, 980)"} if at < 18 else {}),
                f"s{at}": "rest",
            },
        }
        for at in range(19)
    }
    return Model(
        parameters={"level": "gamma(mean=1e-5, se=1e-6)", "death": "level * exp(0.08 * age)"},
        markov={
            "course": {
                **{"cycles": 480, "cycle_years": "1 / 12", "start_age": 55},
                "states": states | {"dead": {"alive": False}},
            }
        },
        cohorts={"all": {"markov": "course", "start": "s0"}},
        states={"person": 1},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "all"}}},
    )


if __name__ == "__main__":
    built, start = model(), time.process_time()
    run = evaluate(built, draws=int(sys.argv[1]))
    print(time.process_time() - start, *run.draws[["cost.Care", "qalys.Care"]].mean())
