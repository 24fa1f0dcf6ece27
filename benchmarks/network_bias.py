"""Confounding by study.

Simulated reviews of 30 studies, each of 600 people with a perfect reference standard. Ten compare A
with C where every test does well, ten B with C where every test does badly, and ten A with B in
between. Model 1 pools each test apart, and Model 3 compares them within studies. The bias is that
of the posterior median of A - B.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import sized
from benchmarks.section import Section
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.engines.samplers.sampling import sample
from dxecon.synthesis.models.network.choices import NetworkOptions, priors_of, structure_of
from dxecon.synthesis.models.network.model import data_and_settings, network_model
from dxecon.synthesis.models.network.reading import read_network

LOGITS = {"A": np.array([1.2, 1.5]), "B": np.array([1.6, 1.2]), "C": np.array([0.8, 1.8])}
LEVELS = {"AB": 0.0, "AC": 0.6, "BC": -0.6}  # added to both logits of every test in such a study
SD_OF_LEVEL, SD_OF_CONTRAST = 0.5, 0.15
STUDIES_OF_A_PAIR, DISEASED, HEALTHY = 10, 200, 400
NAMES = ("sensitivity_difference", "specificity_difference")
TRUTH = dict(zip(NAMES, expit(LOGITS["A"]) - expit(LOGITS["B"]), strict=True))
BRIEF = Effort(acceptances=(0.8,), shortest=600, warm_up=150)  # ample for a median


def simulate(rng: np.random.Generator) -> pd.DataFrame:
    rows = []
    for (pair, shift), number in product(LEVELS.items(), range(STUDIES_OF_A_PAIR)):
        level = rng.normal(shift, SD_OF_LEVEL, 2)
        for test in pair:
            own = rng.normal(0, SD_OF_CONTRAST / np.sqrt(2), 2)
            tp, tn = rng.binomial([DISEASED, HEALTHY], expit(LOGITS[test] + level + own))
            rows.append((f"{pair} {number + 1}", test, tp, HEALTHY - tn, DISEASED - tp, tn))
    return pd.DataFrame(rows, columns=["study", "test", "tp", "fp", "fn", "tn"])


def differences(table: pd.DataFrame, form: str, rng: np.random.Generator) -> np.ndarray:
    """The median and 95% limits of A - B, on each side."""
    options = NetworkOptions(form=form)
    studies = read_network(table, options)
    priors, structure = priors_of(studies, options), structure_of(studies, options)
    data, settings = data_and_settings(studies, structure, priors, LINKS["logit"])
    posterior = sample(
        Nuts(network_model, data, settings=settings, effort=BRIEF),
        draws=1,
        rng=rng,
        report=lambda kept: {
            "A - B": expit(kept["means"][:, 0::3]) - expit(kept["means"][:, 1::3])
        },
    )
    return posterior.table.quantile([0.5, 0.025, 0.975]).to_numpy()


def bias(reviews: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(2015), []
    tables = [simulate(rng) for _ in range(reviews)]
    for form in ("separate", "indirect"):
        found = np.array([differences(table, form, rng) for table in tables])
        for (name, truth), (median, lower, upper) in zip(TRUTH.items(), found.T, strict=True):
            error = median.std(ddof=1) / np.sqrt(reviews)
            covered = int(((lower < truth) & (truth < upper)).sum())
            rows.append((form, name, truth, median.mean() - truth, error, covered))
    return pd.DataFrame(
        rows, columns=["form", "quantity", "truth", "bias", "bias_error", "covered"]
    )


def measure(section: Section) -> None:
    table = bias(reviews := sized(40, least=2))
    section.table(
        {
            "Model": {"separate": "1", "indirect": "3"}[row.form],
            "Difference in": row.quantity.removesuffix("_difference"),
            "Truth": row.truth,
            "Bias": row.bias,
            "Its simulation error": row.bias_error,
            f"95% intervals that cover, of {reviews}": row.covered,
        }
        for row in table.itertuples()
    )
    network = table[table["form"] == "indirect"]
    errors = (network["bias"] / network["bias_error"]).abs().max()
    section.at_most("Model 3's larger bias, in simulation errors", errors, 3)
