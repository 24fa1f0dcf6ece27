"""The binomial and multinomial likelihood of counts, which every model builds on.

Two kinds of code write it out again for speed: the quadrature, as a change from each study's mode,
and the numba kernels, whose cache notices a change to no file but their own. The tests hold each
of them to scipy's binomial distribution.
"""

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import gammaln, xlogy
from dxecon.synthesis.engines.links import Values, softplus


def log_kernel(logit: Values, events: Values, total: Values) -> Values:
    """The binomial log-likelihood without its coefficient: y x - n log(1 + exp x).

    Parameters
    ----------
    logit
        x, the logit of an event's chance, as an array or a PyTensor tensor.
    events, total
        y events among n people.

    Returns
    -------
    array or tensor
        One value for each count.
    """
    return events * logit - total * softplus(logit)


def log_coefficients(totals: Values, *counts: Values) -> float:
    """The log of the product of the multinomial coefficients n! / (y1! y2! ...).

    Parameters
    ----------
    totals
        The number of people in each sample.
    *counts
        The counts into which those people fall, in any number of arrays.

    Returns
    -------
    float
        What `log_kernel`, or a sum of y log p, lacks of the full log-likelihood.
    """
    return float(np.sum(gammaln(totals + 1)) - sum(gammaln(y + 1).sum() for y in counts))


def deviance_terms(observed: Array, expected: Array) -> Array:
    """2 O log(O / E) for each count. Over all of a sample's outcomes they add up to G^2."""
    return 2 * xlogy(observed, observed / np.maximum(expected, 1e-300))
