"""What tells one binomial mixed model from another: its design matrix and covariance structure.

A study has cells, each a binomial count. With q study effects, cell c has the logit

    fixed[c] . coefficients + (L u)[c mod q],    u standard normal,  L lower triangular.

A row of `parameters` is the coefficients and then L row by row. No value is out of bounds, so a
zero variance or a correlation of -1 is an ordinary point. The same row in `natural` form is the
coefficients, the SDs and then the correlations (1, 0), (2, 0), (2, 1) and so on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dxecon.graph.streams import Array, Flags, Integers
from dxecon.synthesis.engines.links import Values
from dxecon.synthesis.engines.triangles import Triangle, cholesky, dot, outer, triangle


@dataclass(frozen=True)
class CovarianceStructure:
    """The covariance of the study effects, and the restrictions on it.

    Effect i has the variance of effect `variances[i]`, which is i or an earlier one. Each pair
    (i, j) in `zeros`, with i > j, is uncorrelated.
    """

    variances: tuple[int, ...]
    zeros: frozenset[tuple[int, int]] = frozenset()

    @classmethod
    def unstructured(cls, effects: int) -> Self:
        """Every variance and correlation is free."""
        return cls(tuple(range(effects)))

    @property
    def effects(self) -> int:
        """The number of study effects."""
        return len(self.variances)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Each pair (i, j) of effects with i > j, in the order of the correlations."""
        return [(i, j) for i in range(self.effects) for j in range(i)]

    @property
    def free(self) -> list[bool]:
        """For each SD and then each correlation, whether it is a parameter of its own."""
        own = [first == i for i, first in enumerate(self.variances)]
        return own + [pair not in self.zeros for pair in self.pairs]

    def correlation_factor(self, partial: Sequence[Values]) -> tuple[Triangle, Values]:
        """The correlation matrix's Cholesky factor, from a number in (-1, 1) for each free pair.

        Without zeros these are partial correlations (Lewandowski et al. 2009, J Multivar Anal
        100:1989). Each zero adds the entry that cancels its covariance, and the row is scaled back
        to length 1. Also returns the Jacobian from the numbers to the free correlations.
        """
        given, rows, jacobian = iter(partial), list[list[Values]](), 1.0
        for i in range(self.effects):
            row: list[Values] = []
            left, cancelling = 1.0, []
            for j, earlier in enumerate(rows):
                if (i, j) in self.zeros:
                    row.append(-dot(row, earlier) / earlier[j])
                    cancelling.append(row[j])
                else:
                    share = next(given)
                    row.append(share * left**0.5)
                    jacobian = jacobian * left**0.5 * earlier[j]
                    left = left * (1 - share) * (1 + share)
            shrink = (1 + dot(cancelling, cancelling)) ** -0.5
            rows.append([entry * shrink for entry in (*row, left**0.5)])
            jacobian = jacobian * shrink ** (i - len(cancelling) + 2)
        return rows, jacobian


@dataclass(frozen=True, eq=False)
class Design:
    """The fixed and random effects of a binomial mixed model.

    Even effects are of sensitivity, and odd ones of specificity.

    Attributes
    ----------
    fixed
        The design matrix, as (cell, coefficient, study), with one study if all are alike.
    structure
        The covariance of the study effects.
    names
        A name for each entry of a row in natural form.
    priors
        The name of each coefficient's prior.
    """

    fixed: Array
    structure: CovarianceStructure
    names: tuple[str, ...]
    priors: tuple[str, ...]

    @property
    def coefficients(self) -> int:
        """The number of fixed effects."""
        return self.fixed.shape[1]

    @property
    def effects(self) -> int:
        """The number of study effects."""
        return self.structure.effects

    @property
    def sds(self) -> slice:
        """Where the SDs are in a row in natural form."""
        return slice(self.coefficients, self.coefficients + self.effects)

    def correlation(self, i: int, j: int) -> int:
        """Where the correlation of effects i and j is, for i > j."""
        return self.sds.stop + i * (i - 1) // 2 + j

    @property
    def free(self) -> Flags:
        """For each entry of a row in natural form, whether it is a parameter of its own."""
        return np.array([True] * self.coefficients + self.structure.free)

    @property
    def free_names(self) -> list[str]:
        """The names of the entries that are `free`."""
        return [name for name, free in zip(self.names, self.free, strict=True) if free]

    def take_studies(self, studies: slice | Integers | Flags) -> Self:
        """The design of some of the studies."""
        return self if self.fixed.shape[-1] == 1 else replace(self, fixed=self.fixed[..., studies])

    def by_effect(self, cells: Array) -> Array:
        """The sum over the cells of each effect, along the first axis."""
        if len(cells) == self.effects:
            return cells
        return cells.reshape(-1, self.effects, *cells.shape[1:]).sum(axis=0)

    def centres(self, parameters: Array) -> Array:
        """The logits of a study whose effects are 0, as (cell, row, study)."""
        return parameters[:, : self.coefficients] @ self.fixed

    def factor(self, parameters: Array) -> Triangle:
        """L, each entry as (row, 1)."""
        return triangle(parameters.T[self.coefficients :, :, None], self.effects)


def cholesky_form(natural: Array, effects: int = 2) -> Array:
    """Rows in natural form as rows of parameters."""
    sds, rows = sds_and_factor(natural, effects)
    entries = [sd * entry for sd, row in zip(sds, rows, strict=True) for entry in row]
    return _joined([*_split(natural, effects)[0], *entries])


def sds_and_factor(natural: Array, effects: int) -> tuple[Array, Triangle]:
    """From rows in natural form, the SDs and the Cholesky factor of the correlations."""
    spread = _split(natural, effects)[1]
    correlations = iter(spread[effects:])
    matrix = [[*(next(correlations) for _ in range(i)), 1.0] for i in range(effects)]
    return spread[:effects], cholesky(matrix, zero=1e-7)


def natural_form(parameters: Array, effects: int = 2) -> Array:
    """The inverse of `cholesky_form`. A correlation is 0 where an SD is 0."""
    coefficients, spread = _split(parameters, effects)
    factor = triangle(spread, effects)
    sds = [np.sqrt(dot(row, row)) for row in factor]
    scales = [np.where(sd > 0, sd, 1) for sd in sds]
    correlations = [
        np.clip(dot(factor[i], factor[j]) / (scales[i] * scales[j]), -1, 1)
        for i in range(effects)
        for j in range(i)
    ]
    return _joined([*coefficients, *sds, *correlations])


def marginal(parameters: Array, effects: int, kept: Sequence[int]) -> Array:
    """The rows of parameters of a model that has only these effects."""
    coefficients, spread = _split(parameters, effects)
    factor = triangle(spread, effects)
    rows = cholesky(outer([factor[effect] for effect in kept]), zero=0.0)
    return np.stack([*coefficients, *(entry for row in rows for entry in row)], axis=-1)


def _split(rows: Array, effects: int) -> list[Array]:
    return np.split(rows.T, [-effects * (effects + 1) // 2])


def _joined(columns: Sequence[Array]) -> Array:
    """As rows, with each column together in memory: that is how they are read."""
    return np.array(columns).T


BIVARIATE = Design(
    np.eye(2)[..., None],
    CovarianceStructure.unstructured(2),
    ("logit_sensitivity", "logit_specificity", "sd_sensitivity", "sd_specificity", "correlation"),
    ("mean_sensitivity", "mean_specificity"),
)
