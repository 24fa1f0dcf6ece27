"""The parameters of the model, and which of them each covariance structure leaves free."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.triangles import cholesky, full
from dxecon.synthesis.models.cutoffs.likelihood import (
    EFFECTS,
    GROUPS,
    LOCATIONS,
    LOG_SCALES,
    CutoffCounts,
    box_cox,
)

MEANS = tuple(f"mean_{effect}" for effect in EFFECTS)
SDS = tuple(f"sd_{effect}" for effect in EFFECTS)
# By the positions of the two effects, in the order of numpy's upper triangle.
CORRELATIONS = {
    "correlation_locations": (0, 1),
    "correlation_healthy": (0, 2),
    "correlation_location_healthy_log_scale_diseased": (0, 3),
    "correlation_location_diseased_log_scale_healthy": (1, 2),
    "correlation_diseased": (1, 3),
    "correlation_log_scales": (2, 3),
}
OWN_SCALE = "correlation_location_log_scale"  # of the restricted structure, in both groups
POWER = "power"  # of the Box-Cox transformation
ORDER = [2, 3, 0, 1]  # log scales first; it is its own inverse


class CutoffStructure(NamedTuple):
    varying: int  # the first so many effects differ between studies
    correlations: tuple[str, ...]
    fewest_studies: int  # with fewer, the counts alone cannot give the covariance


STRUCTURES = {
    "full": CutoffStructure(4, tuple(CORRELATIONS), 5),
    "restricted": CutoffStructure(4, ("correlation_locations", OWN_SCALE), 4),
    "independent": CutoffStructure(4, (), 3),
    "common-scale": CutoffStructure(2, ("correlation_locations",), 3),
    "fixed": CutoffStructure(0, (), 1),
}


@dataclass(frozen=True, eq=False)
class Parameters:
    """Many values of the parameters, along each array's last axis.

    A study with covariates x has the effects `means` + `slopes` x + `factor` u, for standard
    normal u; the slopes act on the locations alone. A power of None is the log scale.
    """

    means: Array  # (effect, point)
    slopes: Array  # (group, covariate, point)
    factor: Array  # (effect, deviate, point)
    power: Array | None

    def expected(self, design: Array) -> Array:
        """The mean effects, as (effect, study, point), of studies with these rows of covariates."""
        effects = np.repeat(self.means[:, None], len(design), axis=1)
        if design.size:
            effects[LOCATIONS] += design @ self.slopes
        return effects

    def rescaled(self, log_unit: float) -> Self:
        """The same model for cut-offs that are exp(`log_unit`) times as large.

        This follows from g(k c) = g(k) + k^power g(c).
        """
        power = np.zeros(1) if self.power is None else self.power
        stretch = np.exp(power * log_unit)
        means, factor = self.means.copy(), self.factor.copy()
        means[LOCATIONS] = box_cox(log_unit, power) + stretch * means[LOCATIONS]
        means[LOG_SCALES] += power * log_unit
        factor[LOCATIONS] *= stretch
        return replace(self, means=means, slopes=stretch * self.slopes, factor=factor)


@dataclass(frozen=True, eq=False)
class CutoffModel:
    """The data and the choices that define a likelihood."""

    data: CutoffCounts
    structure: str
    box_cox: bool
    design: Array  # (study, covariate)
    covariates: tuple[str, ...] = ()

    @property
    def varying(self) -> int:
        return STRUCTURES[self.structure].varying

    @property
    def slope_names(self) -> tuple[str, ...]:
        return tuple(f"coefficient_{group}@{name}" for group in GROUPS for name in self.covariates)

    @property
    def names(self) -> tuple[str, ...]:
        """The free parameters, as they are reported."""
        correlations = STRUCTURES[self.structure].correlations
        power = (POWER,) if self.box_cox else ()
        return (*MEANS, *self.slope_names, *SDS[: self.varying], *correlations, *power)

    def of_study(self, study: int) -> Self:
        return replace(self, data=self.data.of_study(study), design=self.design[[study]])

    def named(self, parameters: Parameters) -> dict[str, Array]:
        """The free parameters by name. A correlation is 0 where one of its SDs is."""
        covariance = np.einsum("ikp,jkp->ijp", parameters.factor, parameters.factor)
        sds = np.sqrt(np.einsum("iip->ip", covariance))
        unit = np.where(sds > 0, sds, 1)
        matrix = np.clip(covariance / unit / unit[:, None], -1, 1)
        found = {name: matrix[pair] for name, pair in CORRELATIONS.items()}
        found[OWN_SCALE] = np.where(sds[0] * sds[2] > 0, matrix[0, 2], matrix[1, 3])
        found |= zip((*MEANS, *SDS), (*parameters.means, *sds), strict=True)
        found |= zip(self.slope_names, np.concatenate(list(parameters.slopes)), strict=True)
        if parameters.power is not None:
            found[POWER] = parameters.power
        return {name: found[name] for name in self.names}

    def parameters(self, columns: Mapping[str, Array]) -> Parameters:
        """The inverse of `named`."""
        means = np.array([columns[name] for name in MEANS])
        points = means.shape[-1]
        slopes = np.reshape([columns[name] for name in self.slope_names], (2, -1, points))
        sds = np.array([columns.get(name, np.zeros(points)) for name in SDS])
        factor = sds[:, None] * correlation_factor(columns, points)
        return Parameters(means, slopes, factor, columns.get(POWER))


def correlation_factor(columns: Mapping[str, Array], points: int) -> Array:
    """Of the matrix of whichever correlations are named, triangular in `ORDER`.

    In the restricted structure a log scale depends on the rest through its own location alone.
    """
    matrix = np.repeat(np.eye(4)[..., None], points, axis=-1)
    if OWN_SCALE in columns:
        r, s = columns["correlation_locations"], columns[OWN_SCALE]
        columns = dict(zip(CORRELATIONS, (r, s, r * s, r * s, s, r * s * s), strict=True))
    for name, (i, j) in CORRELATIONS.items():
        matrix[i, j] = matrix[j, i] = columns.get(name, 0)
    return full(cholesky(matrix[ORDER][:, ORDER]))[ORDER][:, ORDER]
