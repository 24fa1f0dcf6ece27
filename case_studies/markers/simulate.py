"""A simulated cohort with two markers. Neither the people nor the markers are real.

`python simulate.py` writes simulated_people.csv again.
"""

from pathlib import Path

import numpy as np
import pandas as pd

# The logs of the markers are normal, with an SD of 1 and this correlation in each true state.
CORRELATION = 0.3
SHIFTS = {"protein": 1.4, "kinase": 1.6}  # of the mean log, in people with a poor outcome
MEDIANS = {"protein": 20, "kinase": 5}  # in people with a good one


def simulate(poor, good, seed):
    rng = np.random.default_rng(seed)
    is_poor = rng.permutation(poor + good) < poor
    logs = rng.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], poor + good)
    table = pd.DataFrame({"id": np.arange(1, poor + good + 1)})
    for at, (name, shift) in enumerate(SHIFTS.items()):
        table[name] = (MEDIANS[name] * np.exp(logs[:, at] + shift * is_poor)).round(2)
    return table.assign(outcome=np.where(is_poor, "Poor", "Good"))


if __name__ == "__main__":
    path = Path(__file__).with_name("simulated_people.csv")
    simulate(poor=80, good=220, seed=1).to_csv(path, index=False, lineterminator="\n")
