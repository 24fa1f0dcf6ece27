"""What is reported, as functions of rows of (m1, m2, SD, SD, correlation).

m1 and m2 are the mean logits of sensitivity and of specificity (not of fpf), and the correlation
is theirs too.
"""

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import expit, log_expit, logit
from dxecon.synthesis.engines.design import BIVARIATE
from dxecon.synthesis.engines.maximum_likelihood.intervals import FISHER, LOG, LOGIT, PLAIN

PARAMETERS = BIVARIATE.names
IN_CACHE = 20_000  # numbers
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(32)


# In the order of a fit's table.
SCALES = {
    "sensitivity": LOGIT,
    "specificity": LOGIT,
    "logit_sensitivity": PLAIN,
    "logit_specificity": PLAIN,
    "sd_sensitivity": LOG,
    "sd_specificity": LOG,
    "correlation": FISHER,
    "predictive_sensitivity": LOGIT,
    "predictive_specificity": LOGIT,
    "hsroc_lambda": PLAIN,
    "hsroc_theta": PLAIN,
    "hsroc_beta": PLAIN,
    "lr_positive": LOG,
    "lr_negative": LOG,
    "diagnostic_odds_ratio": LOG,
    "auc_observed_range": LOGIT,
    "auc_standardised": LOGIT,
}


def model_quantities(natural: Array) -> dict[str, Array]:
    """The parameters, the summary point, and the same model in Rutter and Gatsonis's terms.

    With k = sqrt(sd_specificity / sd_sensitivity): Lambda = k m1 + m2 / k, Theta = (k m1 - m2 / k)
    / 2 and beta = 2 log k (Harbord et al. 2007, Biostatistics 8:239). An SD of 0 leaves them NaN.
    """
    m1, m2 = natural.T[:2]
    k = slope(natural) ** -0.5
    return {
        "sensitivity": expit(m1),
        "specificity": expit(m2),
        **dict(zip(PARAMETERS, natural.T, strict=True)),
        "hsroc_lambda": k * m1 + m2 / k,
        "hsroc_theta": (k * m1 - m2 / k) / 2,
        "hsroc_beta": 2 * np.log(k),
    }


def derived_quantities(natural: Array, fpf_range: tuple[float, float]) -> dict[str, Array]:
    """Se / (1 - Sp), (1 - Se) / Sp and their ratio at the summary point; the curve's area."""
    m1, m2 = natural.T[:2]
    low, high = fpf_range
    area = curve_area(natural, low, high) if high > low else np.full(len(natural), np.nan)
    with np.errstate(over="ignore"):
        return {
            "lr_positive": np.exp(log_expit(m1) - log_expit(-m2)),
            "lr_negative": np.exp(log_expit(-m1) - log_expit(m2)),
            "diagnostic_odds_ratio": np.exp(m1 + m2),
            "auc_observed_range": area,
            "auc_standardised": area / (high - low),
        }


def slope(natural: Array) -> Array:
    """The summary curve's slope in logits, sd_sensitivity / sd_specificity; NaN if either is 0."""
    sd1, sd2 = np.where(natural.T[2:4] > 0, natural.T[2:4], np.nan)
    return sd1 / sd2


def summary_curve(natural: Array, fpf: float) -> Array:
    """Sensitivity at `fpf`: logit Se = m1 + slope (logit fpf + m2).

    Rutter and Gatsonis (2001), Stat Med 20:2865.
    """
    return expit(curve_logit(natural, fpf))


def curve_logit(natural: Array, fpf: float) -> Array:
    m1, m2 = natural.T[:2]
    return m1 + slope(natural) * (logit(fpf) + m2)


def curve_area(natural: Array, low: float, high: float) -> Array:
    """The area under each row's summary curve from one fpf to another, by Gauss-Legendre.

    A steep curve is nearly a step, so it is integrated along sensitivity, where it is nearly flat.
    """
    m1, m2 = natural.T[:2]
    k, ends = slope(natural), np.array([low, high])
    heights = np.array([summary_curve(natural, end) for end in ends])
    steep = k > 1
    start, stop = np.where(steep, heights, ends[:, None])
    intercept, rate = np.where(steep, [-m2 - m1 / k, 1 / k], [m1 + k * m2, k])
    total, width = np.zeros(len(natural)), stop - start
    size = max(1, IN_CACHE // max(len(natural), 1))
    with np.errstate(divide="ignore", over="ignore"):
        for some in (slice(first, first + size) for first in range(0, len(_POINTS), size)):
            x = start + width * ((_POINTS[some, None] + 1) / 2)
            heights_at = 1 / (1 + np.exp(rate * np.log((1 - x) / x) - intercept))
            total += _WEIGHTS[some] @ heights_at
    total *= width / 2
    return np.where(steep, high * heights[1] - low * heights[0] - total, total)


def predictive_values(natural: Array, prevalence: float) -> tuple[Array, Array]:
    """PPV and NPV at the summary point, by Bayes's rule in logits."""
    m1, m2 = natural.T[:2]
    before = logit(prevalence)
    return (
        expit(before + log_expit(m1) - log_expit(-m2)),
        expit(-before + log_expit(m2) - log_expit(-m1)),
    )
