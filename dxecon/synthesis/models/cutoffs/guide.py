"""A rough fit, which gives starting values and says how much each study knows of its effects.

Only the speed of a fit depends on it.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.models.cutoffs.likelihood import (
    LOCATIONS,
    LOG_SCALES,
    ConditionalLikelihood,
    CutoffCounts,
)

ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Guide:
    """Each unit's likelihood as two normal observations, on the log scale of the cut-offs.

    One is of its log scale, and one of its logit at the cut-off `pivot`. These are (group, study,
    1), and a precision may be 0. `means` and `sds` are of the four effects.
    """

    pivot: Array
    logit: Array
    logit_precision: Array
    log_scale: Array
    scale_precision: Array
    means: Array
    sds: Array

    def of_study(self, study: int) -> "Guide":
        """What one study knows of its effects."""
        parts = (getattr(self, field.name) for field in fields(self))
        return Guide(*(part[:, [study]] if part.ndim == 3 else part for part in parts))

    @cached_property
    def weights(self) -> tuple[Array, Array]:
        """One over the SD of each observation: of the logit, and of the log scale."""
        return np.sqrt(self.logit_precision), np.sqrt(self.scale_precision)

    @cached_property
    def shrinkage(self) -> Array:
        """The share of each unit's log scale that comes from the other studies."""
        return 1 / (1 + self.sds[LOG_SCALES, None, None] ** 2 * self.scale_precision)


def rough_fit(data: CutoffCounts) -> Guide:
    """Damped scoring of the studies' effects, in turn with EM for independent normal effects."""
    width = max(float(data.log_cutoff.std()), 1e-3)
    means = np.array([0, 0, np.log(width), np.log(width)])
    sds = np.array([3 * width, 3 * width, 0.5, 0.5])
    effects = np.repeat(means[:, None, None], data.studies, axis=1)
    for _ in range(ROUNDS):
        score, _, curvature = (
            part[..., 0].T for part in ConditionalLikelihood(data, effects, None).curvatures()
        )
        covariance = np.linalg.inv(curvature + np.diag(sds**-2))
        score = score - (effects[..., 0].T - means) / sds**2
        step = (covariance @ score[..., None])[..., 0].T
        # No location moves by more than two scales, and no log scale by more than a half.
        reach = abs(step[LOCATIONS]) / np.exp(effects[LOG_SCALES, :, 0]) / 2
        excess = np.vstack([reach, 2 * abs(step[LOG_SCALES])]).max(axis=0)
        effects[..., 0] += step / np.maximum(excess, 1)
        means = effects.mean(axis=(1, 2))
        variances = effects.var(axis=(1, 2)) + np.einsum("sii->i", covariance) / data.studies
        typical = np.concatenate([np.exp(means[LOG_SCALES]), [0.5, 0.5]])
        sds = np.clip(np.sqrt(variances), 0.3 * typical, [np.inf, np.inf, 0.7, 0.7])
    known = ConditionalLikelihood(data, effects, None).information()
    return Guide(
        known.pivot,
        known.logit + _step(known.logit_score, known.logit_precision),
        known.logit_precision,
        effects[LOG_SCALES] + _step(known.scale_score, known.scale_precision),
        known.scale_precision,
        means,
        sds,
    )


def _step(score: Array, precision: Array) -> Array:
    return np.clip(score / np.maximum(precision, 1e-6), -2, 2)
