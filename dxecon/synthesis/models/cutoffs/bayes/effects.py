"""Each study's effects as a function of nearly standard normal coordinates, with its derivatives.

The effects are standardised by their approximate posterior given the parameters. That is the
centred form for a large study and the non-centred form for a small one. The log scales go first,
with the locations integrated out. The locations follow, given those scales, which straightens the
ridge along which a single cut-off ties a location to its scale. The density of the coordinates is
exact whatever the approximation.
"""

from functools import cached_property

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.triangles import (
    cholesky,
    full,
    inverse,
    matmul,
    matvec,
    plus_identity,
)
from dxecon.synthesis.models.cutoffs.guide import Guide
from dxecon.synthesis.models.cutoffs.likelihood import (
    LOCATIONS,
    LOG_SCALES,
    ConditionalLikelihood,
    box_cox,
    box_cox_slope,
)
from dxecon.synthesis.models.cutoffs.structures import CutoffModel, Parameters

KEPT = slice(-2, None)


class Effects:
    """At coordinates `z`, as (effect, study, point). The factor must be triangular in `ORDER`."""

    def __init__(self, model: CutoffModel, guide: Guide, at: Parameters, z: Array) -> None:
        self.model, self.guide, self.at = model, guide, at
        pivot, seen = guide.pivot, guide.log_scale
        if at.power is not None:
            pivot, seen = box_cox(pivot, at.power), seen + at.power * pivot
        values = at.expected(model.design)
        likely = seen + guide.shrinkage * (values[LOG_SCALES] - seen)
        self.scales = _Stage(guide, pivot, seen, values, at.factor, likely, z[LOG_SCALES])
        values = self.scales.after
        self.locations = _Stage(
            guide, pivot, seen, values, at.factor[:, LOCATIONS], values[LOG_SCALES], z[LOCATIONS]
        )
        self.values = self.locations.after

    @cached_property
    def _terms(self) -> ConditionalLikelihood:
        return ConditionalLikelihood(self.model.data, self.values, self.at.power)

    def log_density(self) -> Array:
        """Of the counts and the coordinates, for each (study, point), up to a constant."""
        return self._terms.value() + self.scales.log_density() + self.locations.log_density()

    def gradient(self) -> tuple[Parameters, Array]:
        """The derivatives of the summed log density in the parameters, and in the coordinates."""
        guide, power = self.guide, self.at.power
        pull = self._terms.score()
        pull[LOG_SCALES] += self.locations.pull_back(pull)
        by_likely = self.scales.pull_back(pull)
        pull[LOG_SCALES] += guide.shrinkage * by_likely
        first, second = self.scales, self.locations
        by_factor = first.by_factor
        by_factor[:, LOCATIONS] += second.by_factor
        by_power = None
        if power is not None:
            by_seen = first.by_seen + (1 - guide.shrinkage) * by_likely
            moves = (first.by_pivot + second.by_pivot) * box_cox_slope(guide.pivot, power)
            by_power = self._terms.power_score() + (moves + by_seen * guide.pivot).sum(axis=(0, 1))
        by_slopes = self.model.design.T @ pull[LOCATIONS]
        by_z = np.concatenate([second.by_z, first.by_z])
        return Parameters(pull.sum(axis=1), by_slopes, by_factor, by_power), by_z


class _Stage:
    """Set the last two of the deviates u in `before` + `factor` u.

    The guide's four observations, made linear at the log scales `near`, are a regression r = A u
    with unit errors. With K the inverse Cholesky factor of I + A'A, u = K'(K A' r + z).
    """

    def __init__(
        self,
        guide: Guide,
        pivot: Array,
        seen: Array,
        before: Array,
        factor: Array,
        near: Array,
        z: Array,
    ) -> None:
        self.factor, self.z = factor, z
        by_logit, self.by_scale = guide.weights
        self.weight, self.tilt = by_logit * np.exp(-near), by_logit * guide.logit
        self.miss = self.weight * (pivot - before[LOCATIONS])
        self.r = np.concatenate(
            [
                self.miss + self.tilt * (1 + before[LOG_SCALES] - near),
                self.by_scale * (seen - before[LOG_SCALES]),
            ]
        )
        locations, scales = factor[LOCATIONS, :, None], factor[LOG_SCALES, :, None]
        self.a = np.concatenate(
            [
                self.weight[:, None] * locations - self.tilt[:, None] * scales,
                self.by_scale[:, None] * scales,
            ]
        )
        precision = plus_identity(matmul(self.a.swapaxes(0, 1), self.a))
        self.k = full(inverse(cholesky(precision)))
        self.centre = matvec(self.k, matvec(self.a.swapaxes(0, 1), self.r))
        self.u = matvec(self.k[KEPT, KEPT].swapaxes(0, 1), self.centre[KEPT] + z)
        self.after = before + np.einsum("eip,isp->esp", factor[:, KEPT], self.u)

    def log_density(self) -> Array:
        return np.log(self.k[-2, -2] * self.k[-1, -1]) - (self.u * self.u).sum(axis=0) / 2

    def pull_back(self, pull: Array) -> Array:
        """Turn the derivative in `after` into that in `before`, and return that in `near`.

        A change dP in the precision changes K by -T K, where T is the lower triangle of K dP K'
        with its diagonal halved.
        """
        factor, k, z = self.factor, self.k, self.z
        by_u = np.einsum("esp,eip->isp", pull, factor[:, KEPT]) - self.u
        self.by_z = by_z = matvec(k[KEPT, KEPT], by_u)
        # `middle` is the last two rows of a symmetric matrix whose first block is 0.
        middle = by_z[:, None] * self.centre
        middle[:, KEPT] += self.centre[KEPT, None] * by_z
        for i in range(2):
            middle[i, i - 2] += z[i] * by_z[i] + 1
            middle[i, -1 - i] += z[1] * by_z[0]
        middle[:, KEPT] /= 2
        half = np.einsum("ai...,aj...->ij...", k[KEPT], matmul(middle, k))
        solved = matvec(k[KEPT].swapaxes(0, 1), by_z)
        by_a = self.r[:, None] * solved - matmul(self.a, half + half.swapaxes(0, 1))
        by_r = matvec(self.a, solved)

        by_locations = np.einsum("gisp,gsp->gip", by_a[LOCATIONS], self.weight)
        by_scales = np.einsum("gisp,gs->gip", by_a[LOG_SCALES], self.by_scale[..., 0])
        by_scales -= np.einsum("gisp,gs->gip", by_a[LOCATIONS], self.tilt[..., 0])
        self.by_factor = np.concatenate([by_locations, by_scales])
        self.by_factor[:, KEPT] += np.einsum("esp,isp->eip", pull, self.u)
        self.by_pivot = by_r[LOCATIONS] * self.weight
        self.by_seen = by_r[LOG_SCALES] * self.by_scale
        pull[LOCATIONS] -= self.by_pivot
        pull[LOG_SCALES] += by_r[LOCATIONS] * self.tilt - self.by_seen
        by_weight = np.einsum("gisp,gip->gsp", by_a[LOCATIONS], factor[LOCATIONS])
        return -by_weight * self.weight - by_r[LOCATIONS] * (self.miss + self.tilt)
