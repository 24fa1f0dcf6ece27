"""Simulated studies of a marker whose true distribution is known."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from dxecon.synthesis.models.cutoffs.likelihood import box_cox


def simulate_studies(
    *,
    means: Sequence[float],
    sds: Sequence[float],
    cutoffs: Sequence[float],
    correlations: ArrayLike | None = None,
    studies: int = 20,
    reported: tuple[int, int] = (1, 6),
    people: tuple[int, int] = (150, 600),
    prevalence: float = 0.3,
    power: float = 0.0,
    positive: str = "above",
    seed: int = 1,
) -> pd.DataFrame:
    """A table of study, cutoff, tp, fp, fn and tn.

    `means`, `sds` and the matrix of `correlations` are of the study effects: the locations of the
    healthy and the diseased, then their log scales. Each study's number of `people`, and how many
    of the `cutoffs` it has `reported`, are drawn evenly between the two limits given.
    """
    rng, rows = np.random.default_rng(seed), []
    factor = np.linalg.cholesky(
        np.eye(4) if correlations is None else np.asarray(correlations, float)
    )
    for study in range(1, studies + 1):
        effects = np.asarray(means) + np.asarray(sds) * (factor @ rng.standard_normal(4))
        size = int(rng.integers(*people, endpoint=True))
        diseased = rng.binomial(size, prevalence)
        count = min(int(rng.integers(*reported, endpoint=True)), len(cutoffs))
        chosen = np.sort(rng.choice(cutoffs, count, replace=False))
        positives = []
        for group, total in enumerate((size - diseased, diseased)):
            logits = (box_cox(np.log(chosen), power) - effects[group]) / np.exp(effects[group + 2])
            below = rng.multinomial(total, np.diff([0, *expit(logits), 1])).cumsum()[:-1]
            positives.append(total - below if positive == "above" else below)
        rows += [
            (f"Simulated {study:02}", cutoff, tp, fp, diseased - tp, size - diseased - fp)
            for cutoff, fp, tp in zip(chosen, *positives, strict=True)
        ]
    return pd.DataFrame(rows, columns=["study", "cutoff", "tp", "fp", "fn", "tn"])


def simulate_two_tests(
    *,
    lines: Mapping[str, Sequence[float]],
    cutoffs: Mapping[str, Sequence[float]],
    covariance: ArrayLike,
    studies: int = 20,
    people: tuple[int, int] = (150, 600),
    same_people: bool = True,
    seed: int = 1,
) -> pd.DataFrame:
    """Studies that each report one to four cut-offs of two tests, as Hoyer and Kuss model them.

    A test's `lines` are the intercept and slope of its logit sensitivity, then of its logit
    specificity. Their model has new people at each cut-off; a real study has the `same_people`.
    """
    rng, rows = np.random.default_rng(seed), []
    for study in range(1, studies + 1):
        effects = rng.multivariate_normal(np.zeros(4), np.asarray(covariance), method="cholesky")
        size = int(rng.integers(*people, endpoint=True))
        totals = size // 3, size - size // 3
        for (test, line), shifts in zip(lines.items(), effects.reshape(2, 2), strict=True):
            chosen = np.sort(rng.choice(cutoffs[test], rng.integers(1, 5), replace=False))
            right = []
            for (intercept, slope), shift, total in zip(
                np.reshape(line, (2, 2)), shifts, totals, strict=True
            ):
                ranks = rng.random((total, 1 if same_people else len(chosen)))
                right.append((ranks < expit(intercept + slope * chosen + shift)).sum(axis=0))
            rows += [
                (f"Simulated {study:02}", test, cutoff, tp, totals[1] - tn, totals[0] - tp, tn)
                for cutoff, tp, tn in zip(chosen, *right, strict=True)
            ]
    return pd.DataFrame(rows, columns=["study", "test", "cutoff", "tp", "fp", "fn", "tn"])
