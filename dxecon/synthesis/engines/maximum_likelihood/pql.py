"""Penalised quasi-likelihood (Breslow and Clayton 1993, JASA 88:9), as SAS's GLIMMIX has it.

About the current logits eta, with p = expit(eta) and w = n p (1 - p), the working response
eta + (y - n p) / w is taken as normal with the precision w. That linear mixed model is fitted by
restricted maximum likelihood, with no dispersion parameter, and its predictions are the next eta.
"""

from functools import partial

import numpy as np
import scipy

from dxecon.graph.streams import Array
from dxecon.special import expit
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.maximum_likelihood.mixed_model import Maximum, starting_points
from dxecon.synthesis.engines.maximum_likelihood.newton import by_differences
from dxecon.synthesis.engines.maximum_likelihood.restrictions import Restrictions
from dxecon.synthesis.engines.quadrature.likelihood import Counts, effect_step, logits
from dxecon.synthesis.engines.quadrature.normal_approximation import NormalModel

ROUNDS = 100
SETTLED = 1e-4  # the largest change in a logit
STEP = 2e-4  # of the differences in the entries of L


def fit_pql(counts: Counts) -> Maximum:
    """The estimate and its covariance. There is no likelihood to report."""
    design, count = counts.design, counts.design.coefficients
    eta, _ = counts.normal_approximation()
    starts = starting_points(counts)[:, count:]
    restrictions = Restrictions(design.structure, starts.shape[-1])
    for _ in range(ROUNDS):
        variance = np.maximum(expit(eta) * expit(-eta), 1e-12)
        weights = counts.total * variance
        working = eta + (counts.correct / np.maximum(counts.total, 1) - expit(eta)) / variance
        model = NormalModel(working, weights, design)
        objective = by_differences(partial(_restricted_likelihood, model), STEP)
        best = restrictions.maximize(objective, starts, 1e-10, 60)
        starts = best.point[[np.nan_to_num(best.value, nan=-np.inf).argmax()]]
        entries = restrictions.settle(starts)
        root = triangles.full(model.reduce(entries)[0])[..., 0]
        scale = np.linalg.inv(root[1:, 1:])
        parameters = np.append(scale @ root[1:, 0], entries)[None]
        gaps = weights * (working - design.centres(parameters))
        effects = effect_step(design, design.factor(parameters), weights, gaps)
        previous, eta = eta, logits(parameters, *effects, design=design)
        if settled := bool(abs(eta - previous).max() < SETTLED):
            break
    last = restrictions.maximize(objective, entries, np.inf, 0)
    covariance = scipy.linalg.block_diag(
        scale @ scale.T, restrictions.covariance(entries[0], last.curvature[0])
    )
    return Maximum(parameters[0], covariance, np.nan, settled and bool(last.decrement[0] < 1e-3))


def _restricted_likelihood(model: NormalModel, entries: Array) -> Array:
    """-(log det V + log det X'V^-1 X + residual sum of squares) / 2, up to a constant."""
    root, log_det = model.reduce(entries)
    diagonal = [row[-1] for row in root]
    return -(log_det + triangles.dot(root[0], root[0])) / 2 - np.log(diagonal[1:]).sum(axis=0)
