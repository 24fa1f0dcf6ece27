"""Hoyer and Kuss's simulation study: bias, coverage and convergence for a difference of two tests.

    python simulate.py [--replicates 1000] [--seed 1] [--out results]
                       [--workers N | --scheduler ADDRESS]

Run it again after an interruption, and it goes on from the batches that were finished.
"""

import argparse
import itertools
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import parallel_config
from scipy import special  # its functions, imported by name into a script, cannot reach a worker

from dxecon.errors import InputError
from dxecon.graph.streams import stream
from dxecon.parallel import each, on_cluster
from dxecon.synthesis.engines.design import CovarianceStructure, Design
from dxecon.synthesis.engines.maximum_likelihood.mixed_model import (
    Maximum,
    has_finite_estimate,
    maximize_each,
)
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.models.bivariate.summaries import Uncertainty, Z, t_quantile

FIRST_TEST = (0.7, 0.8)
VARIANCE = 0.27  # of each logit between studies
# Of a sensitivity with a specificity, and of the two sensitivities or the two specificities.
CORRELATIONS = {"none": (0.0, 0.0), "negative": (-0.3, -0.2), "mixed": (-0.3, 0.2)}
EFFECTS = {"quadrivariate": 4, "shared": 2}
SIDES = ("sensitivity", "specificity")


class Scenario(NamedTuple):
    """The second test's accuracy, and how the four logits are correlated between studies."""

    sensitivity: float
    specificity: float
    correlation: str

    @property
    def name(self) -> str:
        return f"{self.sensitivity:g}-{self.specificity:g}-{self.correlation}"


SCENARIOS = [
    Scenario(*values)
    for values in itertools.product((0.65, 0.7, 0.8), (0.75, 0.8, 0.9), CORRELATIONS)
]


def review(scenario: Scenario, replicate: int, seed: int) -> np.ndarray:
    """Correct results and people tested, as (2, cell, study), from a random stream of its own."""
    rng = stream(seed, f"{scenario.name} {replicate}")
    people = rng.integers(30, 200, rng.integers(10, 30, endpoint=True), endpoint=True)
    diseased = rng.integers(0, people, endpoint=True)
    across, alike = CORRELATIONS[scenario.correlation]
    correlation = np.array([np.roll([1, across, alike, across], shift) for shift in range(4)])
    effects = np.linalg.cholesky(VARIANCE * correlation) @ rng.standard_normal((4, len(people)))
    accuracy = special.expit(special.logit([*FIRST_TEST, *scenario[:2]])[:, None] + effects)
    total = np.array([diseased, people - diseased] * 2)
    return np.array([rng.binomial(total, accuracy), total], float)


def design_of(model: str) -> Design:
    effects = EFFECTS[model]
    names = tuple(f"parameter {i}" for i in range(4 + effects * (effects + 1) // 2))
    return Design(np.eye(4)[..., None], CovarianceStructure.unstructured(effects), names, ())


def differences(best: Maximum, design: Design) -> dict[str, float]:
    """The first test less the second, and its standard error by the delta method."""
    known = Uncertainty(design, np.empty(0), best.parameters, best.covariance)
    found = {}
    for cell, side in enumerate(SIDES):
        values = special.expit(known.rows[:, cell]) - special.expit(known.rows[:, cell + 2])
        found |= {side: values[0], f"{side}_error": np.sqrt(known.delta(values))}
    return found


def fit_batch(scenario: Scenario, replicates: list[int], seed: int) -> pd.DataFrame:
    """Fit reviews with one number of studies together, by the search of `--method ml`."""
    correct, total = np.stack([review(scenario, one, seed) for one in replicates], axis=2)
    rows = []
    for model in EFFECTS:
        design = design_of(model)
        counts = Counts(correct, total, design)
        finite = has_finite_estimate(counts).all(axis=0)
        for replicate, is_finite, best in zip(
            replicates, finite, maximize_each(counts), strict=True
        ):
            pivots = [row[-1].item() for row in design.factor(best.parameters[None])]
            rows.append(
                {"model": model, "replicate": replicate, "studies": total.shape[-1]}
                | {"converged": is_finite and best.converged, "singular": 0 in pivots}
                | differences(best, design)
            )
    return pd.DataFrame(rows)


def simulate(
    out: Path, *, replicates: int, seed: int, scenarios: list[Scenario] = SCENARIOS
) -> pd.DataFrame:
    """A row for each fit. The batches do not depend on the workers, so neither does the result."""
    folder = out / f"batches-of-{replicates}-seed-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    batches: dict[Path, tuple[Scenario, list[int]]] = {}
    for scenario, replicate in itertools.product(scenarios, range(replicates)):
        path = folder / f"{scenario.name}-{review(scenario, replicate, seed).shape[-1]}.csv"
        batches.setdefault(path, (scenario, []))[1].append(replicate)
    left = [path for path in batches if not path.exists()]
    finished = zip(
        left, each(partial(fit_batch, *batches[path], seed) for path in left), strict=True
    )
    for done, (path, fits) in enumerate(finished, start=len(batches) - len(left) + 1):
        fits.to_csv(path.with_suffix(".partial"), index=False)
        path.with_suffix(".partial").replace(path)
        print(f"\r{done} of {len(batches)} batches", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return pd.concat(
        pd.read_csv(path).assign(
            true_sensitivity=round(FIRST_TEST[0] - scenario.sensitivity, 2),
            true_specificity=round(FIRST_TEST[1] - scenario.specificity, 2),
            correlation=scenario.correlation,
        )
        for path, (scenario, _) in batches.items()
    ).reset_index(drop=True)


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    """By scenario, then pooled. Bias is in points and coverage in percent, of converged fits."""

    def summary(group: pd.DataFrame) -> dict[str, float]:
        kept = group[group["converged"]]
        row = {"fits": len(group), "converged": len(kept), "singular": kept["singular"].sum()}
        quantiles = {"coverage": (kept["studies"] - 1).map(t_quantile), "normal_coverage": Z}
        for side in SIDES:
            error = kept[side] - kept[f"true_{side}"]
            measures = {"bias": error} | {
                name: error.abs() <= quantile * kept[f"{side}_error"]
                for name, quantile in quantiles.items()
            }
            for name, values in measures.items():
                row[f"{side}_{name}"] = 100 * values.mean()
                row[f"{side}_{name}_mc_error"] = 100 * values.sem()
        return row

    keys = ["model", "true_sensitivity", "true_specificity", "correlation"]
    groups = [*fits.groupby(keys)]
    groups += [((model, "all", "all", "all"), group) for model, group in fits.groupby("model")]
    table = pd.DataFrame(dict(zip(keys, key, strict=True)) | summary(rows) for key, rows in groups)
    return table.rename(columns={f"true_{side}": f"{side}_difference" for side in SIDES}).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=1000, help="reviews in each scenario")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, default=-1, help="by default, one for each core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()
    if options.replicates < 1 or options.workers == 0:
        parser.error("--replicates and --workers must be at least 1")
    address = options.scheduler
    try:
        with on_cluster(address) if address else parallel_config(n_jobs=options.workers):
            table = summarise(
                simulate(options.out, replicates=options.replicates, seed=options.seed)
            )
    except InputError as error:
        parser.error(str(error))
    table.to_csv(options.out / "summary.csv", index=False)
    print(table.tail(len(EFFECTS)).set_index("model").iloc[:, 3:].T.to_string())
    print(f"Each scenario is in {options.out / 'summary.csv'}.")


if __name__ == "__main__":
    main()
