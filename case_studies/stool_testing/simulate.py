"""Simulate the registry and the trial to which model.yaml is calibrated. It does not use dxecon."""

from pathlib import Path

import numpy as np
from scipy import linalg

# The values that made the data, which the calibration should find.
TRUTH = {
    "onset_at_50": 0.0006,
    "onset_growth": 0.055,
    "r_local_spreads": 0.3,
    "r_regional_spreads": 0.45,
    "r_local_symptoms": 0.17,
}
PERSON_YEARS = [310_000, 290_000, 260_000, 230_000, 190_000, 140_000, 90_000]  # from 50, by fives
STAGED, TESTED = 1_500, 40_000
STEPS = 24  # in a year


def rates_at(age: float, risk: float) -> np.ndarray:
    """Well; three hidden stages; the same, treated; then diagnoses by stage, and years lived."""
    rates = np.zeros((11, 11))
    onset = risk * TRUTH["onset_at_50"] * np.exp(TRUTH["onset_growth"] * (age - 50))
    rates[[0, 1, 2], [1, 2, 3]] = onset, TRUTH["r_local_spreads"], TRUTH["r_regional_spreads"]
    rates[[1, 2, 3], [4, 5, 6]] = symptoms = TRUTH["r_local_symptoms"], 0.6, 2
    deaths = 0.003 * np.exp(0.1 * (age - 50)) + np.array([0, 0, 0, 0, 0.01, 0.07, 0.4])
    rates[:7, :7] -= np.diag(rates.sum(axis=1)[:7] + deaths)
    rates[[1, 2, 3], [7, 8, 9]] = symptoms
    rates[:7, 10] = 1
    return rates


def with_no_screening() -> np.ndarray:
    """Those columns at each birthday from 50 to 85."""
    whole = np.zeros((36, 11))
    for risk, share in ((3, 0.2), (0.5, 0.8)):
        now = np.pad([0.9983, 0.0012, 0.0004, 0.0001], (0, 7))
        for year in range(36):
            whole[year] += share * now
            for step in range(STEPS):
                now = now @ linalg.expm(rates_at(50 + year + (step + 0.5) / STEPS, risk) / STEPS)
    return whole


def simulate() -> tuple[str, list[int], int]:
    """The table of incidence, the cases at each stage, and those found in a first round at 60."""
    generator, history = np.random.default_rng(2026), with_no_screening()
    bands = np.diff(history[::5], axis=0)
    cases = generator.poisson(PERSON_YEARS * bands[:, 7:10].sum(axis=1) / bands[:, 10])
    rows = zip(range(50, 85, 5), cases, PERSON_YEARS, strict=True)
    table = "from_age,cases,person_years\n" + "".join(f"{a},{n},{years}\n" for a, n, years in rows)
    stages = generator.multinomial(STAGED, history[-1, 7:10] / history[-1, 7:10].sum())
    detection = 0.95 * history[10, :4] @ [0, 0.6, 0.8, 0.85] / history[10, :4].sum()
    return table, stages.tolist(), int(generator.binomial(TESTED, detection))


if __name__ == "__main__":
    incidence, by_stage, found = simulate()
    Path(__file__).with_name("incidence.csv").write_text(incidence, "utf-8")
    print(f"Local, regional and distant: {by_stage}. Found among {TESTED:,} tested: {found}.")
