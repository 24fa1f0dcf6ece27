"""The posterior, in coordinates in which it is close to a normal.

An SD or a partial correlation is a smooth map of the whole line onto its prior's support, so it has
no edge. The coefficients are standardised by their approximate posterior *given* the covariance,
which removes the funnel between a mean and its SD. Only the speed of sampling depends on this.
"""

from collections.abc import Sequence

import numpy as np

from dxecon.special import log_ndtr, ndtr, ndtri_exp
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.priors.reading import LKJ, Prior, normal_approximation
from dxecon.synthesis.engines.quadrature.likelihood import STUDY, Array, Counts
from dxecon.synthesis.engines.quadrature.normal_approximation import NormalModel

LARGEST = 1e4  # logits. Beyond this the arithmetic fails, and no posterior has any mass.


class Coordinates:
    """A row of z has an entry for each coefficient, each free SD and each free correlation."""

    def __init__(self, counts: Counts, priors: Sequence[Prior]) -> None:
        self._design, self._priors = counts.design, priors
        self._normal = NormalModel(*counts.normal_approximation(_added(counts)), counts.design)
        count = counts.design.coefficients
        centres, precisions = np.transpose([normal_approximation(p) for p in priors[:count]])
        imagined = np.column_stack([centres, np.eye(count)])
        self._guide = imagined.T * precisions @ imagined

    def __call__(self, z: Array) -> tuple[Array, Array]:
        """Rows of z as rows of parameters, and the log prior density of each row of z."""
        count = self._design.coefficients
        with np.errstate(all="ignore"):  # far in a proposal's tails; such rows get zero density
            entries, log_density = self._factor(z.T[count:])
            coefficients, log_given = self._coefficients(z.T[:count], entries)
            log_density += log_given
        parameters = np.vstack([coefficients, entries])
        possible = np.isfinite(log_density) & (abs(parameters) < LARGEST).all(axis=0)
        return np.where(possible, parameters, 0).T, np.where(possible, log_density, -np.inf)

    def _factor(self, z: Array) -> tuple[Array, Array]:
        structure = self._design.structure
        *of_sds, joint = self._priors[-structure.effects - 1 :]
        columns, log_density = iter(z), np.zeros(z.shape[-1])
        sds: list[Array] = []
        for effect, (first, prior) in enumerate(zip(structure.variances, of_sds, strict=True)):
            if first < effect:
                sds.append(sds[first])
                continue
            sd, log_slope = _onto_support(next(columns), *prior.support)
            log_density += log_slope + prior.logpdf(sd)
            sds.append(sd)
        partial = [_onto_support(column, *joint.support) for column in columns]
        unit, jacobian = structure.correlation_factor([value for value, _ in partial])
        log_density += np.log(jacobian) + sum(log_slope for _, log_slope in partial)
        if isinstance(joint, LKJ):
            log_density += 2 * (joint.eta - 1) * sum(np.log(row[-1]) for row in unit)
        else:
            log_density += joint.logpdf(unit[1][0])
        entries = [sd * x for sd, row in zip(sds, unit, strict=True) for x in row]
        return np.array(entries), log_density

    def _coefficients(self, z: Array, entries: Array) -> tuple[list[Array], Array]:
        root, _ = self._normal.reduce(entries.T, self._guide)
        found: list[Array] = []
        log_density = np.zeros(z.shape[-1])
        for column, (target, *row), prior in zip(z, root[1:], self._priors, strict=False):
            centre, scale = (target - triangles.dot(row, found)) / row[-1], 1 / row[-1]
            t, log_slope = cut_normal(column, (np.array(prior.support)[:, None] - centre) / scale)
            found.append(centre + scale * t)
            log_density += np.log(scale) + log_slope + prior.logpdf(found[-1])
        return found, log_density


def _added(counts: Counts) -> Array:
    """To each count: a half, or less where the halves of many studies would outweigh the events."""
    right, total = (cells.sum(STUDY, keepdims=True) for cells in (counts.correct, counts.total))
    studies = np.maximum((counts.total > 0).sum(STUDY, keepdims=True), 1)
    return np.minimum(0.5, (np.minimum(right, total - right) + 0.5) / studies)


def _onto_support(z: Array, low: float, high: float) -> tuple[Array, Array]:
    """The uniform's or the unit exponential's quantile at Phi(z), and the map's log slope."""
    log_normal = -z * z / 2 - np.log(2 * np.pi) / 2
    if np.isfinite(high):
        return low + (high - low) * ndtr(z), np.log(high - low) + log_normal
    excess = -log_ndtr(-z)
    return low + excess, log_normal + excess


def cut_normal(z: Array, limits: Array) -> tuple[Array, Array | float]:
    """The quantile at Phi(z) of a standard normal cut to `limits`, and the map's log slope."""
    if np.isinf(limits).all():
        return z, 0.0
    # Work in the lower tail, where the normal's logarithmic distribution function is exact.
    sign = np.where(limits[0] > -limits[1], -1, 1)
    below, above = log_ndtr(np.sort(sign * limits, axis=0))
    log_mass = above + np.log1p(-np.exp(below - above))
    t = sign * ndtri_exp(np.logaddexp(below, log_mass + log_ndtr(sign * z)))
    return t, log_mass + (t * t - z * z) / 2
