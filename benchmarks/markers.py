"""A marker's ROC curve against scikit-learn.

One simulated marker, with no ties, in 10,000 people of whom a fifth are diseased. Each side makes
2,000 Bayesian bootstrap draws of the ROC curve and gives the sensitivity of each at 201 false
positive fractions. scikit-learn's `roc_curve` is called once a draw, with the weights. dxecon is
charged for its weights too, and reads its curves at 1,000 cut-offs. The last row is the whole of
`dxecon synth --out`, in a new process, for two markers and their score in a million people.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import dxecon, need_python, sized, timed
from benchmarks.section import Section
from dxecon.synthesis.models.markers.bootstrap import Bootstrap
from dxecon.synthesis.models.markers.cohort import Cohort, Marker
from dxecon.synthesis.models.markers.curves import FPF, roc_curve

DRAWS = 2_000


def simulated(people: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    diseased = rng.random(people) < 0.2
    a, b = rng.normal(size=(2, people)) + np.outer([1.2, 0.8], diseased)
    return pd.DataFrame({"diseased": diseased.astype(int), "a": a, "b": b})


def looped(diseased: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The band's two limits."""
    from sklearn import metrics

    rng, curves = np.random.default_rng(1), []
    for _ in range(DRAWS):
        weights = rng.standard_exponential(len(values))
        fpf, tpf, _ = metrics.roc_curve(diseased, values, sample_weight=weights)
        curves.append(np.interp(FPF, fpf, tpf))
    return np.quantile(curves, [0.025, 0.975], axis=0)


def measure(section: Section) -> None:
    need_python("sklearn")
    people = simulated(10_000)
    diseased, values = people["diseased"].to_numpy() == 1, people["a"].to_numpy()
    cohort = Cohort(diseased, {"a": Marker("a", values[None])})
    ours, curve = timed(lambda: roc_curve(Bootstrap(cohort, DRAWS, 1), "a"), 3)
    theirs, band = timed(lambda: looped(diseased, values), 3)
    section.ratios("scikit-learn", {"2,000 ROC curves of 10,000 people": (ours, theirs, 10)})
    gaps = curve[["sensitivity_lower", "sensitivity_upper"]].to_numpy().T - band
    section.at_most("Largest gap between the two bands", np.abs(gaps[:, 1:]).max(), 0.01)
    many = sized(1_000_000, least=1_000)
    with tempfile.TemporaryDirectory() as folder:
        simulated(many).to_csv(path := Path(folder, "people.csv"), index=False)
        asked = "--model markers --reference diseased --test a --test b --score both=a+b"
        used = dxecon("synth", path, *asked.split(), "--out", Path(folder, "results"))
    section.table([{"People": many, "Seconds": used.seconds, "Peak MB": used.megabytes}])
    section.at_most(f"Peak MB for {many:,} people", used.megabytes, 2_000)
