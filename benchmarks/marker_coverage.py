"""Coverage of the intervals for markers.

Each simulated cohort has 30 diseased and 90 healthy people. A marker is normal with an SD of 1 in
each state. The rule is `A > 1 or B > 1`, where disease raises A by 1 and B by 1.5, and they have a
correlation of 0.5. A sensitivity's estimate has only 31 values, so no interval covers it equally
often at every true value; the target is for the mean over the six. The last rows are logistic
scores of independent markers, which disease raises by 1 and 0.8; by 1, 0.8, 0.5, 0.3 and 0; or not
at all. A score's true AUC is that of its fitted coefficients in the population.
"""

import numpy as np
from scipy.stats import multivariate_normal, norm

from benchmarks.measuring import sized
from benchmarks.section import Section
from dxecon.formulas.formula import Formula
from dxecon.formulas.syntax import syntax_tree
from dxecon.synthesis.models.markers.accuracy import (
    auc,
    positive_rates,
    rule_rates,
    share_limits,
    with_limits,
)
from dxecon.synthesis.models.markers.bootstrap import Bootstrap
from dxecon.synthesis.models.markers.cohort import Cohort, Marker
from dxecon.synthesis.models.markers.scores.validation import fit_score

DISEASED = np.arange(120) < 30
DRAWS = 2_000
SENSITIVITIES = np.array([0.95, 0.9, 0.8, 0.7, 0.6, 0.5])
SHIFTS = {"A": 1.0, "B": 1.5, "C": 0.5, "D": 2.0}
ERRORS = 0.5 + 0.5 * np.eye(len(SHIFTS))
RULE = Formula("rule", syntax_tree("max(A > 1, B > 1)"))
SCORES = {"2 markers": [1, 0.8], "5 markers": [1, 0.8, 0.5, 0.3, 0], "12 noise markers": [0] * 12}
TRUTHS = [
    *(("Sensitivity", own) for own in SENSITIVITIES),
    ("Sensitivity of the rule", 1 - multivariate_normal([1, 1.5], ERRORS[:2, :2]).cdf([1, 1])),
    *(("AUC", norm.cdf(shift / np.sqrt(2))) for shift in sorted(SHIFTS.values())),
]


def binormal_cohort(rng: np.random.Generator) -> np.ndarray:
    """A row for each of TRUTHS: the truth, estimate, lower and upper limits, and mean draw."""
    errors = rng.multivariate_normal(np.zeros(len(SHIFTS)), ERRORS, len(DISEASED)).T
    markers = {
        name: Marker(name, (own + shift * DISEASED)[None])
        for (name, shift), own in zip(SHIFTS.items(), errors, strict=True)
    }
    bootstrap = Bootstrap(Cohort(DISEASED, markers), DRAWS, 1)
    shares = [
        positive_rates(bootstrap.diseased, "A", norm.isf(SENSITIVITIES, SHIFTS["A"])),
        rule_rates(bootstrap.diseased, RULE),
    ]
    areas = [auc(bootstrap, name) for name in sorted(SHIFTS, key=SHIFTS.get)]
    limits = [share_limits(*own, DISEASED.sum()) for own in shares]
    limits += [with_limits(*own) for own in areas]
    means = np.hstack([draws.mean(axis=0) for _, draws in shares + areas])
    return np.column_stack([[truth for _, truth in TRUTHS], np.column_stack(limits).T, means])


def scored_cohort(rng: np.random.Generator, shifts: list[float]) -> np.ndarray:
    """The same five figures for the AUC of a score."""
    values = rng.normal(size=(len(shifts), len(DISEASED))) + np.outer(shifts, DISEASED)
    markers = {f"x{at}": Marker(f"x{at}", own[None]) for at, own in enumerate(values)}
    score = fit_score("score", list(markers), "logistic", Cohort(DISEASED, markers), None)
    bootstrap = Bootstrap(Cohort(DISEASED, markers | {"score": score.marker}), DRAWS, 1)
    slopes, (area, draws) = score.coefficients[1:], auc(bootstrap, "score")
    truth = norm.cdf(slopes @ shifts / np.sqrt(2 * slopes @ slopes))
    return np.array([truth, *with_limits(area, draws), draws.mean()])


def summary(name: str, cohorts: np.ndarray) -> dict[str, object]:
    truth, estimate, lower, upper, mean = cohorts.T
    covered = 100 * ((lower <= truth) & (truth <= upper))
    return {
        "Quantity": name,
        "Cohorts": len(cohorts),
        "Truth": truth.mean(),
        "Mean estimate": estimate.mean(),
        "Mean draw": mean.mean(),
        "Covered, %": covered.mean(),
        "Its error": f"{covered.std() / np.sqrt(len(covered)):.1f}",
    }


def measure(section: Section) -> None:
    rng = np.random.default_rng(1)
    cohorts = np.array([binormal_cohort(rng) for _ in range(sized(3_000, least=20))])
    rows = [summary(name, cohorts[:, at]) for at, (name, _) in enumerate(TRUTHS)]
    sensitivities, others = np.split([row["Covered, %"] for row in rows], [len(SENSITIVITIES)])
    for name, shifts in SCORES.items():
        cohorts = np.array([scored_cohort(rng, shifts) for _ in range(sized(400, least=20))])
        rows.append(summary(f"AUC of a score of {name}", cohorts))
    section.table(rows)
    judged = [sensitivities.mean(), *others]
    section.at_least("Least for mean sensitivity, the rule or a marker's AUC, %", min(judged), 93)
    section.at_most("Greatest for those, %", max(judged), 97)
    section.at_least("For the score of noise, %", rows[-1]["Covered, %"], 93)
