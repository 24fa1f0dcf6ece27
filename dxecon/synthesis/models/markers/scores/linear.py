"""Logistic regression and the linear discriminant, fitted under many sets of weights at once.

`design` is (person, coefficient), with a first column of ones. `weights` is (fit, person), and a
result is (fit, coefficient), on the scale of the log odds of disease.
"""

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import expit
from dxecon.synthesis.models.markers.cohort import Mask

# Under separation each of Newton's steps adds about 1 to the log odds, and never less.
ML_STEPS, FIRTH_STEPS, HALVINGS = 25, 200, 20
TOLERANCE = 1e-6  # in anybody's log odds
RIDGE = 1e-12  # for a marker that is constant among the people of one fit
FURTHEST = 10  # SDs between the states' means; a discriminant's slopes grow no further beyond it


def information(design: Array, weights: Array, coefficients: Array) -> Array:
    risk = expit(coefficients @ design.T)
    return _cross_products(design, weights * risk * (1 - risk))


def _cross_products(design: Array, weights: Array) -> Array:
    products = (design.T * weights[:, None, :]) @ design
    return products + RIDGE * len(design) * np.eye(design.shape[-1])


def logistic(design: Array, diseased: Mask, weights: Array) -> tuple[Array, Mask]:
    """The maximum likelihood estimates, and which fits have none, as the states are separated.

    Those take Firth's penalty, half the log determinant of the information, which keeps them finite
    (Heinze and Schemper 2002, Stat Med 21:2409).
    """
    coefficients, separated = _newton(design, diseased, weights, firth=False)
    if separated.any():
        coefficients[separated] = _newton(design, diseased, weights[separated], firth=True)[0]
    return coefficients, separated


def _newton(design: Array, diseased: Mask, weights: Array, *, firth: bool) -> tuple[Array, Mask]:
    """The coefficients, and which fits did not converge."""

    def objective(coefficients: Array, own: Array) -> Array:
        odds = coefficients @ design.T
        value = (own * (diseased * odds - np.logaddexp(0, odds))).sum(axis=-1)
        if firth:
            value += np.linalg.slogdet(information(design, own, coefficients)).logabsdet / 2
        return value

    found, going = np.zeros((len(weights), design.shape[-1])), np.arange(len(weights))
    reached = objective(found, weights)
    for _ in range(FIRTH_STEPS if firth else ML_STEPS):
        own, start = weights[going], found[going]
        risk = expit(start @ design.T)
        variance = own * risk * (1 - risk)
        inverse = np.linalg.inv(_cross_products(design, variance))
        residual = own * (diseased - risk)
        if firth:
            leverage = variance * ((design @ inverse) * design).sum(axis=-1)
            residual += leverage * (0.5 - risk)
        step = (inverse @ (residual @ design)[..., None])[..., 0]
        moved = np.abs(np.where(own > 0, step @ design.T, 0)).max(axis=-1)
        value = objective(start + step, own)
        for _ in range(HALVINGS):
            if not (worse := value < reached[going] - 1e-9 * (1 + np.abs(value))).any():
                break
            step[worse] /= 2
            value[worse] = objective((start + step)[worse], own[worse])
        found[going], reached[going] = start + step, value
        if not (going := going[moved > TOLERANCE]).size:
            break
    return found, np.isin(np.arange(len(weights)), going)


def discriminant(design: Array, diseased: Mask, weights: Array) -> Array:
    """Fisher's: b = S^-1 (m1 - m0), with intercept log(n1 / n0) - b (m1 + m0) / 2.

    m1 and m0 are the states' means, and S their pooled covariance, on n - 2 degrees of freedom.
    """
    markers = design[:, 1:]
    states = weights * diseased, weights * ~diseased
    sizes = [own.sum(axis=-1, keepdims=True) for own in states]
    means = [own @ markers / size for own, size in zip(states, sizes, strict=True)]
    scatter = _cross_products(markers, weights)
    for mean, size in zip(means, sizes, strict=True):
        scatter -= (size * mean)[:, :, None] * mean[:, None, :]
    # A marker that is constant within each state would have an infinite coefficient.
    covariance = scatter / (sizes[0] + sizes[1] - 2)[..., None] + 1e-9 * np.eye(markers.shape[-1])
    slopes = np.linalg.solve(covariance, (means[0] - means[1])[..., None])[..., 0]
    distance = (slopes * (means[0] - means[1])).sum(axis=-1, keepdims=True)
    slopes *= FURTHEST**2 / np.maximum(distance, FURTHEST**2)
    middle = (slopes * (means[0] + means[1]) / 2).sum(axis=-1, keepdims=True)
    return np.hstack([np.log(sizes[0] / sizes[1]) - middle, slopes])
