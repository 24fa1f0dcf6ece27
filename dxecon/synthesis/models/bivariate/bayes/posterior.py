"""The mixed model's posterior with the study effects integrated out, for the default sampler.

In its coordinates it is close to a normal. An SD or a partial correlation has no edge, and the
coefficients are standardised by their approximate posterior *given* the covariance, which removes
the funnel between a mean and its SD. Only the speed of sampling depends on this.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.design import Design, natural_form
from dxecon.synthesis.engines.priors.reading import LKJ, Prior, normal_approximation
from dxecon.synthesis.engines.quadrature.likelihood import STUDY, Counts, log_likelihood
from dxecon.synthesis.engines.quadrature.node_choice import PROBES, Trend, choose_nodes_and_trend
from dxecon.synthesis.engines.quadrature.normal_approximation import NormalModel
from dxecon.synthesis.engines.samplers.metropolis import Density, IndependenceMetropolis
from dxecon.synthesis.engines.samplers.sampling import Draws, Posterior, sample
from dxecon.synthesis.engines.samplers.transforms import located, onto_support
from dxecon.synthesis.models.bivariate.bayes.priors import parse_priors

LARGEST = 1e4  # logits. Beyond this the arithmetic fails, and no posterior has any mass.


def sample_collapsed(
    counts: Counts, priors: pd.DataFrame, draws: int, rng: np.random.Generator
) -> Posterior:
    """At least `draws` draws of `parameters`, in Cholesky form. `priors` is a `prior_table`."""
    design, fewest = counts.design, np.ones(counts.total.shape[STUDY], int)
    density = _Collapsed(counts, Coordinates(counts, parse_priors(priors, design)), fewest)
    is_sd = np.zeros(len(design.names))
    is_sd[design.sds] = 1
    starts = np.outer([-2.0, -1.0, 0.0, 1.0], is_sd[design.free])
    sampler = IndependenceMetropolis(density, starts)
    return sample(sampler, draws=draws, rng=rng, report=partial(free_parameters, design))


def free_parameters(design: Design, draws: Draws) -> Draws:
    """What either sampler is judged on: each free parameter, in natural form."""
    natural = natural_form(draws["parameters"], design.effects)
    return dict(zip(design.free_names, natural.T[design.free], strict=True))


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
            sd, log_slope = onto_support(next(columns), *prior.support)
            log_density += log_slope + prior.logpdf(sd)
            sds.append(sd)
        partials = [onto_support(column, *joint.support) for column in columns]
        unit, jacobian = structure.correlation_factor([value for value, _ in partials])
        log_density += np.log(jacobian) + sum(log_slope for _, log_slope in partials)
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
            value, log_prior = located(column, centre, scale, prior)
            found.append(value)
            log_density += log_prior
        return found, log_density


def _added(counts: Counts) -> Array:
    """To each count: a half, or less where the halves of many studies would outweigh the events."""
    right, total = (cells.sum(STUDY, keepdims=True) for cells in (counts.correct, counts.total))
    studies = np.maximum((counts.total > 0).sum(STUDY, keepdims=True), 1)
    return np.minimum(0.5, (np.minimum(right, total - right) + 0.5) / studies)


@dataclass(frozen=True)
class _Collapsed(Density):
    counts: Counts
    coordinates: Coordinates
    nodes: Integers  # for each study
    trend: Trend | None = None  # what those nodes miss
    error: float = 0.0
    probes = PROBES

    @property
    def work(self) -> int:
        seen = self.counts.design.by_effect(self.counts.total)[:, 0] > 0
        _, distinct = np.unique(self.counts.distinct[1], return_index=True)
        return int((self.nodes ** seen.sum(axis=0))[distinct].sum())

    @cached_property
    def _groups(self) -> dict[int, Counts]:
        """The studies that take each number of nodes."""
        return {
            n: self.counts.take_studies(self.nodes == n) for n in np.unique(self.nodes).tolist()
        }

    def evaluate(self, z: Array) -> tuple[Array, Array]:
        parameters, density = self.coordinates(z)
        for nodes, group in self._groups.items():
            with np.errstate(all="ignore"):  # far in a proposal's tails, and refused below
                density += log_likelihood(parameters, group, nodes)
        density += self.correction(z)
        return parameters, np.where(np.isfinite(density), density, -np.inf)

    def correction(self, z: Array) -> Array | float:
        return self.trend(z) if self.trend else 0.0

    def tuned(self, z: Array, tolerance: float) -> Self:
        found = choose_nodes_and_trend(z, self.coordinates(z)[0], self.counts, tolerance)
        return type(self)(self.counts, self.coordinates, *found)
