"""Screening schedules against a simulation.

The model is the `screening` case study, with the 8,161 strategies of Lin et al., at the means.
dxecon is charged for reading the model too. The peer simulates 100,000 people in numpy. It draws
their lives once, tries each schedule on the same people, and counts only screens and cases found.
Its time is scaled up from 40 schedules by the number of rounds, and its counts must agree with
dxecon's. Each side has the best of three goes. For the PSA, the test's accuracy and the time
for which the disease hides are uncertain.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import CASES, python, sized, timed
from benchmarks.section import Section
from dxecon import evaluate, load_model
from dxecon.decision.screening.futures import futures_of

PEOPLE, TRIED, GOES = 100_000, 40, 3
SCHEDULES = [
    (first, last, interval)
    for first in range(25, 101)
    for last in range(first, 101)
    for interval in range(1, 11 if last > first else 2)
    if (last - first) % interval == 0
]
PSA = """import sys, warnings, dxecon
warnings.simplefilter("ignore")
uncertain = {"Screen.sensitivity": "beta(95, 5)", "Screen.specificity": "beta(980, 20)"}
uncertain["years_hidden"] = "gamma(mean=5, se=0.5)"
dxecon.evaluate(dxecon.load_model(sys.argv[1]).replace(uncertain), draws=1000).ceac()"""


def spread(count: int) -> list[tuple[int, int, int]]:
    return [SCHEDULES[at] for at in np.linspace(0, len(SCHEDULES) - 1, count, dtype=int)]


def rounds_of(schedules: list[tuple[int, int, int]]) -> np.ndarray:
    return np.array([(last - first) // interval + 1 for first, last, interval in schedules])


def model_file(folder: Path, schedules: list[tuple[int, int, int]]) -> Path:
    table = pd.DataFrame(schedules, columns=["first", "last", "interval"])
    table.to_csv(folder / "schedules.csv", index=False)
    return folder / "model.yaml"


def seconds_for(path: Path) -> float:
    def job() -> None:
        futures_of.cache_clear()  # or a later go would gain from the first
        evaluate(load_model(path), draws=1).incremental()

    return timed(job, GOES)[0]


def simulate(schedules: list[tuple[int, int, int]]) -> np.ndarray:
    """The screens done and the cases found, for each schedule."""
    ages, random = pd.read_csv(CASES / "screening" / "ages.csv"), np.random.default_rng(1)
    grid, last_band = [*ages["age"], 100], ages.iloc[-1]
    death = np.interp(random.random(PEOPLE), [*(1 - ages["alive"]), 1], grid)
    ever = last_band["onset_so_far"] + 5 * last_band["onset"]
    onset = np.interp(random.random(PEOPLE), [*ages["onset_so_far"], ever], grid, right=np.inf)
    end = np.minimum(death, onset + random.exponential(5, PEOPLE))
    counts = np.zeros((len(schedules), 2))
    for own, (first, last, interval) in zip(counts, schedules, strict=True):
        waiting = np.ones(PEOPLE, bool)
        for age in range(first, last + 1, interval):
            waiting &= age < end
            is_hidden = onset <= age
            positive = waiting & (random.random(PEOPLE) < np.where(is_hidden, 0.95, 0.02))
            found = positive & is_hidden
            own += np.count_nonzero(waiting), np.count_nonzero(found)
            waiting &= ~found
    return counts


def measure(section: Section) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(CASES / "screening", Path(temporary, "model")))
        theirs, simulated = timed(lambda: simulate(spread(TRIED)), GOES)
        lives = timed(lambda: simulate([]), GOES)[0]
        table = evaluate(load_model(model_file(folder, spread(TRIED))), draws=1).programmes().table
        exact = table[["tests.Screen", "found"]].to_numpy()[1:] * PEOPLE / 1000
        # A person's screens go together, so their error is at most that of one round, times theirs.
        rounds = np.column_stack([rounds_of(spread(TRIED)), np.ones(TRIED)])
        assert (np.abs(simulated - exact) <= 4 * np.sqrt(rounds * exact + 1)).all()
        seven, many = (seconds_for(model_file(folder, spread(n))) for n in (7, 2_000))
        ours = seconds_for(model_file(folder, SCHEDULES))
        used = python("-c", PSA, model_file(folder, spread(sized(1_000))))
    theirs = lives + (theirs - lives) * rounds_of(SCHEDULES).sum() / rounds_of(spread(TRIED)).sum()
    section.ratios("numpy", {"Every schedule": (ours, theirs, 100)})
    section.text(f"A PSA of {sized(1_000):,} schedules by 1,000 draws takes {used.seconds:.0f} s.")
    section.at_most("Seconds for every schedule", ours, 60)
    section.at_most("2,000 schedules, as a multiple of seven", many / seven, 30)
    section.at_most("Peak MB of that PSA", used.megabytes, 2_000)
