"""The likelihood of Jones et al. (2019, Stat Med 38:4789), given each study's effects.

In one group of one study (a "unit") the share of people above a cut-off c is expit(eta), with
eta = (location - g(c)) / scale. The counts between cut-offs are multinomial, and an interval with
logits a > b has the probability expit(a) expit(-b) (1 - exp(b - a)). So the log-likelihood is that
of a logistic regression on the cut-offs, plus one term for each gap between two of them.

Cut-offs are divided by a central one, which keeps the Box-Cox power apart from the other
parameters. Effects are (effect, study, point): many points of the parameter space go at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from dxecon.graph.streams import Array, Integers
from dxecon.special import exprel
from dxecon.synthesis.engines.binomial import log_coefficients, log_kernel

GROUPS = ("healthy", "diseased")
EFFECTS = tuple(f"{kind}_{group}" for kind in ("location", "log_scale") for group in GROUPS)
LOCATIONS, LOG_SCALES = slice(0, 2), slice(2, 4)


def box_cox(log_cutoff: Array | float, power: Array | float) -> Array:
    """(c^power - 1) / power, which is log c at a power of 0."""
    return np.asarray(log_cutoff * exprel(power * log_cutoff))


def box_cox_slope(log_cutoff: Array, power: Array) -> Array:
    """The derivative of `box_cox` in the power."""
    x = power * log_cutoff
    near = abs(x) < 1e-4
    return log_cutoff**2 * np.where(near, 0.5 + x / 3, (np.exp(x) - exprel(x)) / (x + near))


@dataclass(frozen=True, eq=False)
class CutoffCounts:
    """A row for each cut-off of each unit, by unit and then by rising cut-off."""

    studies: int
    log_centre: float
    unit: Integers  # group * studies + study
    log_cutoff: Array  # less `log_centre`
    over: Array  # people between this cut-off and the next
    under: Array  # people between the one before and this

    @classmethod
    def of(cls, study: Integers, cutoff: Array, above: Array, total: Array) -> Self:
        """From each row's study (0, 1, ...) and cut-off, and (group, row) counts of people.

        A unit's total is the one at its lowest cut-off. A row with nobody in a group says nothing
        of that group.
        """
        studies, logs = int(study.max()) + 1, np.log(cutoff)
        centre = float(np.average(logs, weights=1 / np.bincount(study)[study]))
        unit, logs = np.concatenate([study, study + studies]), np.tile(logs - centre, 2)
        order = np.lexsort((logs, unit))
        order = order[total.ravel()[order] > 0]
        unit, above, total = unit[order], above.ravel()[order].astype(float), total.ravel()[order]
        first = np.diff(unit, prepend=-1) > 0
        over = above - np.where(np.roll(first, -1), 0, np.roll(above, -1))
        under = np.where(first, total, np.roll(above, 1)) - above
        return cls(studies, centre, unit, logs[order], over, under)

    @property
    def studies_with_several_cutoffs(self) -> int:
        """How many studies report a group at more than one cut-off."""
        return len(set(self.unit[1:][np.diff(self.unit) == 0] % self.studies))

    def of_study(self, study: int) -> Self:
        """One study's counts, about the same central cut-off."""
        own = self.unit % self.studies == study
        rows = (self.log_cutoff[own], self.over[own], self.under[own])
        return type(self)(1, self.log_centre, self.unit[own] // self.studies, *rows)

    @cached_property
    def gaps(self) -> Integers:
        """The rows that have people between their cut-off and a next one."""
        return np.flatnonzero((np.diff(self.unit) == 0) & (self.over[:-1] > 0))

    @cached_property
    def _adders(self) -> "tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]":
        rows = np.arange(len(self.unit))
        adder = scipy.sparse.csr_array(
            (np.ones(len(rows)), (self.unit, rows)), (2 * self.studies, len(rows))
        )
        return adder, adder[:, self.gaps]

    def add_rows(self, values: Array) -> Array:
        """(row, point) summed to (group, study, point)."""
        return np.asarray(self._adders[0] @ values).reshape(2, self.studies, -1)

    def add_gaps(self, values: Array) -> Array:
        """(gap, point) summed to (group, study, point)."""
        return np.asarray(self._adders[1] @ values).reshape(2, self.studies, -1)

    def log_coefficients(self) -> float:
        """The logs of the multinomial coefficients, which no parameter changes."""
        lowest = self.under[np.diff(self.unit, prepend=-1) > 0]
        totals = lowest + np.bincount(self.unit, self.over)[np.unique(self.unit)]
        return log_coefficients(totals, lowest, self.over)


class Information(NamedTuple):
    """The likelihood of each unit in coordinates in which it is log-concave and uncorrelated:
    `logit`, that at the transformed cut-off `pivot`, and the log scale."""

    pivot: Array
    logit: Array
    logit_score: Array
    logit_precision: Array
    scale_score: Array
    scale_precision: Array


class ConditionalLikelihood:
    """The log-likelihood at some effects, and its derivatives. A power of None is the log scale."""

    def __init__(self, data: CutoffCounts, effects: Array, power: Array | None) -> None:
        self.data, self.power, self.location = data, power, effects[LOCATIONS]
        logs = data.log_cutoff[:, None]
        self.marker = logs if power is None else box_cox(logs, power)
        self.slope = np.exp(-effects[LOG_SCALES])
        self.row_slope = self.slope.reshape(2 * data.studies, -1)[data.unit]
        self.eta = self.location.reshape(2 * data.studies, -1)[data.unit] - self.marker
        self.eta *= self.row_slope
        self.gap = self.eta[data.gaps] - self.eta[data.gaps + 1]
        self.over, self.near = data.over[:, None], (data.over + data.under)[:, None]
        self.between = self.over[data.gaps]
        self.odds_against = np.exp(np.minimum(-self.eta, 700))
        self.above = 1 / (1 + self.odds_against)
        self.gap_odds = 1 / np.expm1(np.minimum(self.gap, 700))
        self.residual = self.over - self.near * self.above
        self.gap_pull = self.between * self.gap_odds

    def value(self) -> Array:
        """For each (study, point), without the multinomial coefficients."""
        rows = self.data.add_rows(log_kernel(self.eta, self.over, self.near))
        gaps = self.data.add_gaps(self.between * np.log1p(self.gap_odds))
        return np.asarray((rows - gaps).sum(axis=0))

    def score(self) -> Array:
        """The derivative in each (effect, study, point)."""
        data = self.data
        by_scale = data.add_rows(self.residual * self.eta) + data.add_gaps(self.gap_pull * self.gap)
        return np.concatenate([self.slope * data.add_rows(self.residual), -by_scale])

    def power_score(self) -> Array:
        """The derivative in the Box-Cox power, for each point."""
        assert self.power is not None
        gaps = self.data.gaps
        moves = self.row_slope * box_cox_slope(self.data.log_cutoff[:, None], self.power)
        widening = (self.gap_pull * (moves[gaps + 1] - moves[gaps])).sum(axis=0)
        return np.asarray(widening - (self.residual * moves).sum(axis=0))

    def information(self) -> Information:
        """Each unit's score and precision, in its logit and in its log scale."""
        data = self.data
        weight = self.near * self.odds_against * self.above**2
        precision, score = data.add_rows(weight), data.add_rows(self.residual)
        pivot = data.add_rows(weight * self.marker) / np.maximum(precision, 1e-300)
        lever = (pivot.reshape(2 * data.studies, -1)[data.unit] - self.marker) * self.row_slope
        pull = self.gap_pull * self.gap
        return Information(
            pivot,
            (self.location - pivot) * self.slope,
            score,
            precision,
            -data.add_rows(self.residual * lever) - data.add_gaps(pull),
            data.add_rows(weight * lever**2) + data.add_gaps(pull * self.gap * (1 + self.gap_odds)),
        )

    def curvatures(self) -> tuple[Array, Array, Array]:
        """The score, minus the Hessian, and a version of that which is never indefinite.

        They are (effect, study, point) and (effect, effect, study, point).
        """
        known, slope = self.information(), self.slope
        by_logit = known.logit_precision
        score = np.concatenate(
            [slope * known.logit_score, known.scale_score - known.logit * known.logit_score]
        )
        safe = np.zeros((4, *score.shape))
        location, scale = np.array([0, 1]), np.array([2, 3])
        safe[location, location] = by_logit * slope**2
        safe[location, scale] = safe[scale, location] = -by_logit * slope * known.logit
        safe[scale, scale] = by_logit * known.logit**2 + known.scale_precision
        exact = safe.copy()
        exact[location, scale] += score[LOCATIONS]
        exact[scale, location] += score[LOCATIONS]
        exact[scale, scale] += score[LOG_SCALES]
        return score, exact, safe
