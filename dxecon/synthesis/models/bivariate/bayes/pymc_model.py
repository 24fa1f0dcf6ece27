"""The mixed model's posterior by NUTS, with every study's effects sampled."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.binomial import log_kernel
from dxecon.synthesis.engines.design import CovarianceStructure
from dxecon.synthesis.engines.priors.pymc_terms import variable
from dxecon.synthesis.engines.priors.reading import LKJ
from dxecon.synthesis.engines.quadrature.likelihood import STUDY, Counts
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.engines.samplers.sampling import Posterior, sample
from dxecon.synthesis.engines.tape import Tensor
from dxecon.synthesis.models.bivariate.bayes.posterior import free_parameters
from dxecon.synthesis.models.bivariate.bayes.priors import parse_priors, prior_texts

EFFORT = Effort(acceptances=(0.9, 0.95, 0.99), shortest=16_000, warm_up=1000)


def sample_nuts(
    counts: Counts, priors: pd.DataFrame, draws: int, rng: np.random.Generator
) -> Posterior:
    """At least `draws` draws of `parameters`, in Cholesky form. `priors` is a `prior_table`."""
    design, (cells, _, studies) = counts.design, counts.total.shape
    observed, precision = counts.normal_approximation()
    columns = {"correct": counts.correct, "total": counts.total}
    columns |= {"observed": observed, "precision": precision}
    data = {name: values[:, 0] for name, values in columns.items()}
    data["fixed"] = np.broadcast_to(design.fixed, (cells, design.coefficients, studies))
    *texts, correlation = prior_texts(priors, design)
    joint = parse_priors(priors, design)[-1]

    settings = design.structure, tuple(texts), joint if isinstance(joint, LKJ) else correlation
    sampler = Nuts(_model, data, settings=settings, effort=EFFORT)
    return sample(sampler, draws=draws, rng=rng, report=partial(free_parameters, design))


def _model(
    data: Mapping[str, Tensor],
    structure: CovarianceStructure,
    priors: tuple[str, ...],
    joint: LKJ | str,
) -> Mapping[str, Tensor]:
    """Each study's effects are standardised by their normal approximation.

    That suits large studies and small alike, where the centred and non-centred forms each suit one.
    It is done a test at a time, given the test before, which keeps the graph small.
    """
    import pymc as pm
    import pytensor.tensor as pt

    size, studies = structure.effects, data["total"].type.shape[STUDY]
    coefficients = variable("coefficients", priors[:-size])
    matrix = _factor(structure, priors[-size:], joint)
    factor = [[matrix[i, j] for j in range(i + 1)] for i in range(size)]
    centres = (data["fixed"] * coefficients[:, None]).sum(axis=1)

    weights, gaps = (
        [cells[effect::size].sum(axis=0) for effect in range(size)]
        for cells in (data["precision"], data["precision"] * (data["observed"] - centres))
    )
    u: list[Tensor] = []
    for first in range(0, size, 2):
        own = slice(first, first + 2)
        block = [row[first:] for row in factor[own]]
        root = triangles.curvature_root(block, weights[own])
        left = [gaps[i] - weights[i] * triangles.dot(factor[i], u) for i in (first, first + 1)]
        pulls = triangles.solve_transposed(root, triangles.transposed_times(block, left))
        noise = pm.Flat(f"x{first}", shape=(2, studies))
        u += triangles.solve(root, [pull + noise[i] for i, pull in enumerate(pulls)])
        pm.Potential(f"jacobian{first}", -pt.log(root[0][0] * root[1][1]))
    effects = pt.stack(u)
    eta = centres + (matrix @ effects)[np.arange(data["total"].type.shape[0]) % size]
    pm.Potential("counts", log_kernel(eta, data["correct"], data["total"]))
    pm.Potential("effects", -(effects**2) / 2)
    return {"parameters": pt.concatenate([coefficients, matrix[np.tril_indices(size)]])}


def _factor(structure: CovarianceStructure, priors: tuple[str, ...], joint: LKJ | str) -> Tensor:
    """The covariance's Cholesky factor, from the priors of the SDs and of the correlations.

    It is `CovarianceStructure.correlation_factor` on whole matrices.
    """
    import pymc as pm
    import pytensor.tensor as pt

    size, own = structure.effects, sorted(set(structure.variances))
    sds = variable("sds", [priors[i] for i in own])[[own.index(i) for i in structure.variances]]
    free = [pair for pair in structure.pairs if pair not in structure.zeros]
    if not free:
        return sds * np.eye(size)
    places = np.zeros((size, size, len(free)))
    places[*np.transpose(free), range(len(free))] = 1
    prior = "uniform(-1, 1)" if isinstance(joint, LKJ) else joint
    partials = (places * variable("partial", prior, len(free))).sum(axis=-1)
    log_left = pt.log1p(-(partials**2)) @ np.triu(np.ones((size, size)), 1) / 2
    unit = (partials + np.eye(size)) * pt.exp(log_left)
    for i, j in sorted(structure.zeros):
        unit = pt.set_subtensor(unit[i, j], -(unit[i] * unit[j]).sum() / unit[j, j])
    log_shrink = -pt.log((unit**2).sum(axis=1)) / 2
    if isinstance(joint, LKJ):
        is_free = places.sum(axis=-1)
        log_diagonal = (log_left * np.eye(size)).sum(axis=1) + log_shrink
        powers = is_free.sum(axis=0) + 2 * (joint.eta - 1)
        pm.Potential("partials", is_free * log_left)
        pm.Potential("matrix", powers * log_diagonal + (is_free.sum(axis=1) + 2) * log_shrink)
    return unit * (sds * pt.exp(log_shrink))[:, None]
