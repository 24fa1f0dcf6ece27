"""Save files for later releases to open: `python ../make.py fit run` in a format's folder.

Name the kinds whose format is new, and run it once. The files of a released format are never made
again. All the data are simulated, and the draws are far too few to use.
"""

import shutil
import sys
import tempfile
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from dxecon import evaluate, load_model, read_psa, synthesize, write_report

rng = np.random.default_rng(1)
NAMES = [f"Simulated {number}" for number in range(1, 9)]


def two_tests():
    rows = []
    for study, test in product(NAMES, "AB"):
        logits = rng.normal(1.2, 0.5, (2, 1)) + np.outer([-1, 1], [-0.8, 0, 0.8])
        tp, tn = (expit(logits) * [[60], [150]]).astype(int)
        rows += zip([study] * 3, test * 3, [10, 20, 40], tp, 150 - tn, 60 - tp, tn, strict=True)
    return pd.DataFrame(rows, columns=["study", "test", "cutoff", "tp", "fp", "fn", "tn"])


def patterns():
    rows = []
    for study, results in product(NAMES[:4], product([1, 0], repeat=3)):
        ill, well = (np.prod(np.where(results, p, 1 - p)) for p in (0.85, 0.08))
        rows.append((study, *results, 1 + rng.poisson(90 * ill + 210 * well)))
    return pd.DataFrame(rows, columns=["study", "A", "B", "truth", "count"])


def cohort():
    truth = np.arange(40) % 2
    a, b = (rng.normal(size=(2, 40)) + truth).round(2)
    return pd.DataFrame({"truth": truth, "A": a, "B": b})


def small(fit):
    """The fit without the draws that it made beyond those asked for."""
    alternative = fit.alternative and small(fit.alternative)
    return replace(fit, sample=fit.thinned_sample(), alternative=alternative)


def save(result, kind, name):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        write_report(result, folder)
        shutil.copy(Path(folder, f"{kind}.nc"), name)


def save_fits():
    curves, people = two_tests(), patterns()
    pairs = curves[curves["cutoff"] == 20].drop(columns="cutoff")
    one = people[people["study"] == NAMES[0]]
    unverified = pd.DataFrame([(NAMES[0], 0, 0, None, 200)], columns=one.columns)
    fits = {
        "three_studies": (pd.read_csv("studies.csv")[:3], {}),
        "quadrivariate": (pairs, {"model": "quadrivariate", "method": "ml"}),
        "shared": (pairs, {"model": "shared", "method": "bootstrap"}),
        "cutoffs": (curves, {"model": "cutoffs", "test": "A"}),
        "cutoff_covariate": (curves, {"model": "cutoff-covariate", "method": "ml"}),
        "network": (pairs, {"model": "network"}),
        "latent_class": (people, {"model": "latent-class"}),
        "joint": (people, {"model": "joint", "reference": "truth"}),
        "paired_study": (one, {"model": "joint", "reference": "truth"}),
        "verification": (
            pd.concat([one, unverified]),
            {"model": "verification", "reference": "truth"},
        ),
        "markers": (
            cohort(),
            {"model": "markers", "reference": "truth", "test": "A", "keep_people": True}
            | {"scores": {"both": "A+B"}, "form": "discriminant"},
        ),
    }
    short = {"draws": 100, "cache": False, "allow_failed_diagnostics": True}
    for name, (studies, options) in fits.items():
        small(synthesize(studies, **options, **short)).save(f"{name}.fit.nc")
    save(small(synthesize("studies.csv", **short)), "fit", "fit.nc")


def save_runs():
    save(run := evaluate(load_model("model.yaml")), "run", "run.nc")
    save(read_psa(run.draws), "run", "psa.run.nc")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        for kind in sys.argv[1:]:
            {"fit": save_fits, "run": save_runs}[kind]()
