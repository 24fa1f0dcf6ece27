"""The ROC curve and c-index of a score, from each pattern's chance in the diseased and healthy.

Both arguments have an axis for each test, and sum to one.
"""

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.special import expit, log_expit

TIE = 1e-8  # scores, in log odds, that differ by less are the same score
RULES = ("likelihood_ratio", "logistic")


def likelihood_ratio_score(diseased: Array, healthy: Array) -> Array:
    """log P(x | diseased) / P(x | healthy). By Neyman and Pearson's lemma no score does better."""
    tiny = np.finfo(float).tiny
    return np.log(diseased + tiny) - np.log(healthy + tiny)


def logistic_score(diseased: Array, healthy: Array, prevalence: float) -> Array:
    """The linear predictor of a logistic regression on the results, without interactions.

    It is fitted to the exact chances, as if to an endless sample at this prevalence, by Newton's
    method. Where a result is conclusive its weight grows without end, but the ranking settles.
    """
    results = np.indices(diseased.shape).reshape(diseased.ndim, -1)
    dummies = [
        shown == result
        for shown, count in zip(results, diseased.shape, strict=True)
        for result in range(1, count)
    ]
    design = np.column_stack([np.ones(diseased.size), *dummies])
    ill, well = prevalence * diseased.ravel(), (1 - prevalence) * healthy.ravel()

    def fit(score: Array) -> float:
        return float(ill @ log_expit(score) + well @ log_expit(-score))

    score = np.zeros(diseased.size)
    for _ in range(100):
        risk, rest = expit(score), expit(-score)
        information = design.T @ (design * ((ill + well) * risk * rest)[:, None])
        slope = design.T @ (ill * rest - well * risk)
        step = design @ np.linalg.lstsq(information, slope, rcond=1e-13)[0]
        while fit(score + step) < fit(score) - 1e-14:
            step /= 2
        score += step
        if np.abs(step).max() < 1e-11:
            break
    return score.reshape(diseased.shape)


def roc_curve(score: Array, diseased: Array, healthy: Array) -> Array:
    """(fpf or sensitivity, point) of "positive if the score is at least s", from (0, 0) up."""
    order = np.argsort(-score, axis=None)
    order = order[(diseased + healthy).flat[order] > 0]
    last_of_tie = np.diff(score.flat[order], append=-np.inf) < -TIE
    points = np.cumsum([healthy.flat[order], diseased.flat[order]], axis=1)[:, last_of_tie]
    return np.hstack([np.zeros((2, 1)), points])


def c_index(curve: Array) -> float:
    """The chance that a diseased person outscores a healthy one, ties counting half."""
    return float(np.trapezoid(curve[1], curve[0]))


def combinations(
    diseased: Array, healthy: Array, prevalence: float
) -> tuple[dict[str, float], pd.DataFrame]:
    """Each rule's c-index, and its ROC curve as rows of rule, fpf and sensitivity."""
    scores = (
        likelihood_ratio_score(diseased, healthy),
        logistic_score(diseased, healthy, prevalence),
    )
    curves = {rule: roc_curve(s, diseased, healthy) for rule, s in zip(RULES, scores, strict=True)}
    rows = [(rule, *point) for rule, curve in curves.items() for point in curve.T]
    indices = {f"c_{rule}": c_index(curve) for rule, curve in curves.items()}
    return indices, pd.DataFrame(rows, columns=["rule", "fpf", "sensitivity"])
