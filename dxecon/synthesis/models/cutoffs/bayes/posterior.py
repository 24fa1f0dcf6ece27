"""The posterior of the parameters and the study effects, in coordinates that suit a sampler.

Each SD and correlation is a quantile at Phi(z), so that it has no edge. The means are standardised
by their approximate posterior given those, and `effects` does the same for the studies.
"""

from collections.abc import Mapping

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import exprel, log_ndtr, ndtr
from dxecon.synthesis.engines.priors.reading import LKJ, Prior, normal_approximation
from dxecon.synthesis.engines.samplers.transforms import located
from dxecon.synthesis.models.cutoffs.bayes.effects import Effects
from dxecon.synthesis.models.cutoffs.guide import Guide
from dxecon.synthesis.models.cutoffs.likelihood import box_cox
from dxecon.synthesis.models.cutoffs.structures import (
    MEANS,
    ORDER,
    POWER,
    SDS,
    STRUCTURES,
    CutoffModel,
    Parameters,
    correlation_factor,
)

# Of each mean. Studies with one cut-off each still say something of the scales, together.
LEAST_PRECISION = (1e-3, 1e-3, 8, 8)
STUDY = 0  # the axis of studies, in a group's part of the guide
STEP = 1e-6  # of the differences. An error in a gradient costs acceptance, never exactness.


class LogPosterior:
    """A target for `hamiltonian`: the parameters' coordinates lead, then (effect, study)."""

    def __init__(self, model: CutoffModel, priors: Mapping[str, Prior], guide: Guide) -> None:
        self.model, self.priors, self.guide = model, priors, guide
        self.size = len(model.names)
        self.stencil = STEP * np.eye(self.size, self.size + 1, 1)[..., None]
        self.linear = {
            name: normal_approximation(priors[name]) for name in MEANS + model.slope_names
        }
        self.widths = np.tile(model.design.std(axis=0), 2)
        # The part of a location that moves with the mean scale, for want of a scale of its own.
        tied = guide.shrinkage if model.varying > 2 else np.ones_like(guide.shrinkage)
        self.tied = tied.mean(axis=(1, 2)) ** 2

    def _pooled(self, k: int, means: Array, sds: Array, power: Array) -> tuple[Array, Array]:
        """What the studies together say of a mean: a centre, and one study's own variance.

        They are weighted as in a meta-analysis at these SDs. A location is the study's logit
        times its likely scale, so it needs the mean and the SD of the group's log scales.
        """
        guide, group, studies = self.guide, k % 2, self.model.data.studies
        pivot = guide.pivot[group] + self.model.data.log_centre
        seen, precision = guide.log_scale[group] + power * pivot, guide.scale_precision[group]
        if k < 2:
            shrinkage = 1 / (1 + sds[k + 2] ** 2 * precision)
            scale = np.exp(seen + shrinkage * (means[k + 2] - seen))
            logit, known = guide.logit[group], guide.logit_precision[group]
            seen = box_cox(pivot, power) + logit * scale
            doubt = logit**2 * shrinkage * sds[k + 2] ** 2
            precision = known / (1 + known * doubt) / scale**2
        precision = precision + LEAST_PRECISION[k] / studies
        weight = precision / (1 + sds[k] ** 2 * precision)
        total = weight.sum(axis=STUDY)
        within = (weight / precision).sum(axis=STUDY) / total
        return (weight * seen).sum(axis=STUDY) / total, within

    def start(self, chains: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Scattered first positions, and a guess at the SD of each parameter's coordinate."""
        linear = len(self.linear)
        spread = np.full(self.size, min(0.5, 1.5 / np.sqrt(self.model.data.studies)))
        spread[:linear] = 1 if self.model.varying else 0.3
        spread[-1] = 0.05 if self.model.box_cox else spread[-1]
        centre = np.zeros(self.size)
        centre[linear : linear + self.model.varying] = 0.3
        effects = 4 * self.model.data.studies
        scatter = rng.uniform(-1, 1, (self.size + effects, chains))
        scatter[: self.size] = centre[:, None] + spread[:, None] * scatter[: self.size]
        return scatter, spread

    def parameters(self, z: Array) -> tuple[Parameters, Array]:
        """The parameters at these coordinates, in the marker's own units, and their log prior."""
        model, priors, guide = self.model, self.priors, self.guide
        at, centre = dict(zip(model.names, z, strict=True)), model.data.log_centre
        density, power = np.zeros(z.shape[-1]), np.zeros(1)
        if model.box_cox:
            power, density = located(at[POWER], 0, 1, priors[POWER])
        stretch = np.exp(power * centre)
        factor, part = self._correlations(at, len(density))
        density += part
        means, sds, shift, precisions = np.zeros((4, 4, len(density)))
        # In SDs: the covariance of the means, and `shift` their centres, given those already set.
        studies = model.data.studies
        left = np.einsum("ikp,jkp->ijp", factor, factor) / studies
        for k in ORDER:
            unit = guide.sds[k]
            if k < 2:
                # Single cut-offs show the spread of locations only as a multiple of the scale.
                widening = np.exp(means[k + 2] - guide.means[k + 2]) / stretch
                unit = unit * stretch * widening ** self.tied[k]
            if k < model.varying:
                sds[k], part = _positive(at[SDS[k]], unit, priors[SDS[k]])
                density += part
            guess, within = self._pooled(k, means, sds, power)
            guess = guess + sds[k] * shift[k]
            precision = 1 / (sds[k] ** 2 * abs(left[k, k]) + within / studies)
            means[k], part = self._mean(MEANS[k], at[MEANS[k]], guess, precision)
            density += part
            gain = left[k] * (sds[k] * precision)
            shift += gain * (means[k] - guess)
            left = left - gain * (sds[k] * left[k, :, None])
            precisions[k] = studies / (sds[k] ** 2 + within)
        factor = sds[:, None] * factor
        slopes: Array = np.zeros((len(self.widths), len(density)))
        for k, name in enumerate(model.slope_names):
            precision = precisions[k // len(model.covariates)] * self.widths[k] ** 2
            slopes[k], part = self._mean(name, at[name], np.zeros(1), precision)
            density += part
        slopes = slopes.reshape(2, -1, len(density))
        found = Parameters(means, slopes, factor, power if model.box_cox else None)
        return found, density

    def _mean(self, name: str, z: Array, guess: Array, precision: Array) -> tuple[Array, Array]:
        prior_centre, prior_precision = self.linear[name]
        variance = 1 / (precision + prior_precision)
        centre = variance * (guess * precision + prior_centre * prior_precision)
        return located(z, centre, np.sqrt(variance), self.priors[name])

    def _correlations(self, at: Mapping[str, Array], points: int) -> tuple[Array, Array]:
        """A factor of the correlation matrix that is triangular in `ORDER`, and its log prior."""
        names = STRUCTURES[self.model.structure].correlations
        if self.model.structure == "full":
            # The partial correlations of a C-vine are independent under LKJ (Lewandowski 2009).
            prior = self.priors[names[0]]
            eta = prior.eta if isinstance(prior, LKJ) else 1
            z = np.array([at[name] for name in names])
            below, above = ndtr(z), ndtr(-z)
            rest = 4 * below * above
            columns, rows = np.triu_indices(4, 1)
            density = ((eta - columns[:, None] / 2) * np.log(rest) - z * z / 2).sum(axis=0)
            factor, left = np.zeros((4, 4, points)), np.ones((4, points))
            for i, j, partial, kept in zip(
                rows, columns, below - above, np.sqrt(rest), strict=True
            ):
                factor[i, j], left[i] = partial * left[i], kept * left[i]
            factor[range(4), range(4)] = left
            return factor[ORDER][:, ORDER], density
        found, density = {}, np.zeros(points)
        for name in names:
            low, high = self.priors[name].support
            found[name] = low + (high - low) * ndtr(at[name])
            density += self.priors[name].logpdf(found[name]) - at[name] ** 2 / 2
        return correlation_factor(found, points), density

    def __call__(self, position: Array, with_density: bool) -> tuple[Array, Array]:
        """The log density (else 0) and its gradient. The map to the parameters is differenced."""
        size, chains = self.size, position.shape[-1]
        near, log_prior = self.parameters((position[:size, None] + self.stencil).reshape(size, -1))
        near = near.rescaled(-self.model.data.log_centre)
        here = Parameters(
            near.means[..., :chains],
            near.slopes[..., :chains],
            near.factor[..., :chains],
            None if near.power is None else near.power[:chains],
        )
        z = position[size:].reshape(4, self.model.data.studies, chains)
        effects = Effects(self.model, self.guide, here, z)
        density = effects.log_density().sum(axis=0) if with_density else 0
        pulls, by_z = effects.gradient()
        heights = log_prior.reshape(size + 1, chains).copy()
        for values, pull in zip(vars(near).values(), vars(pulls).values(), strict=True):
            if pull is not None and pull.size:
                values = values.reshape(-1, size + 1, chains)
                heights += np.einsum("kpc,kc->pc", values, pull.reshape(-1, chains))
        gradient = np.concatenate([(heights[1:] - heights[0]) / STEP, by_z.reshape(-1, chains)])
        return density + log_prior[:chains], gradient


def _positive(z: Array, unit: Array | float, prior: Prior) -> tuple[Array, Array]:
    """An exponential's quantile at Phi(z), bent under any upper limit, and its log prior."""
    low, high = prior.support
    unit = unit / (1 + unit / (high - low))
    excess = -log_ndtr(-z)
    bend = unit * excess / (high - low)
    value = low + unit * excess * exprel(-bend)
    return value, prior.logpdf(value) + np.log(unit) + excess - z * z / 2 - bend
