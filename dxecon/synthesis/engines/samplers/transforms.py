"""Smooth maps from the whole line onto a prior's support, so that a sampler meets no edge."""

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import log_ndtr, ndtr, ndtri_exp
from dxecon.synthesis.engines.priors.reading import Prior


def onto_support(z: Array, low: float, high: float) -> tuple[Array, Array]:
    """The uniform's or the unit exponential's quantile at Phi(z), and the map's log slope."""
    log_normal = -z * z / 2 - np.log(2 * np.pi) / 2
    if np.isfinite(high):
        return low + (high - low) * ndtr(z), np.log(high - low) + log_normal
    excess = -log_ndtr(-z)
    return low + excess, log_normal + excess


def located(
    z: Array, centre: Array | float, sd: Array | float, prior: Prior
) -> tuple[Array, Array]:
    """centre + sd z, bent where needed to stay within the prior's support, and z's log prior."""
    t, log_slope = _truncated_normal(z, (np.array(prior.support)[:, None] - centre) / sd)
    value = centre + sd * t
    return value, prior.logpdf(value) + np.log(sd) + log_slope


def _truncated_normal(z: Array, limits: Array) -> tuple[Array, Array | float]:
    """The quantile at Phi(z) of a standard normal cut to `limits`, and the map's log slope."""
    if np.isinf(limits).all():
        return z, 0.0
    # Work in the lower tail, where the normal's logarithmic distribution function is exact.
    sign = np.where(limits[0] > -limits[1], -1, 1)
    below, above = log_ndtr(np.sort(sign * limits, axis=0))
    log_mass = above + np.log1p(-np.exp(below - above))
    t = sign * ndtri_exp(np.logaddexp(below, log_mass + log_ndtr(sign * z)))
    return t, log_mass + (t * t - z * z) / 2
