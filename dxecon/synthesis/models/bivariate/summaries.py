"""Estimates, 95% intervals and regions, by whichever method made the fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, Z
from dxecon.special import expit, stdtrit
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.design import Design, natural_form, sds_and_factor
from dxecon.synthesis.engines.maximum_likelihood.intervals import (
    FISHER,
    LOG,
    LOGIT,
    PLAIN,
    DeltaMethod,
    Scale,
)
from dxecon.synthesis.estimates import SIDES, median_row
from dxecon.synthesis.models.bivariate.quantities import (
    SCALES,
    derived_quantities,
    model_quantities,
)

CHI_SQUARED = -2 * np.log(0.05)  # the 95% point on 2 degrees of freedom
STEP = 1e-6  # of the delta method's differences; far below the smallest SD that is not 0
WIDEST_SD_RATIO = 1000  # an upper limit this many times an SD says only that it is near 0


def t_quantile(freedom: int) -> float:
    """For a 95% interval; NaN, and so no interval, with no degrees of freedom."""
    return float(stdtrit(freedom, 0.975))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """All that a fit knows about the parameters of a `design`.

    `sample` holds every draw made, in natural form. `estimate` is the row of parameters at the
    maximum, if there is one; with its `covariance`, intervals come from the delta method and not
    from the sample.
    """

    design: Design
    sample: Array
    estimate: Array | None = None
    covariance: Array | None = None

    def __post_init__(self) -> None:
        # Sums depend on the order in memory, and a saved fit must give the same last digit.
        for name in ("sample", "estimate", "covariance"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.asfortranarray(array))

    def as_tables(self, beside: Mapping[str, Array] | None = None) -> dict[str, pd.DataFrame]:
        """The fields `sample`, `maximum` and `covariance` of a fit, or those that it has.

        `beside` has further columns for the sample.
        """
        names, lower = self.design.names, zip(*np.tril_indices(self.design.effects), strict=True)
        columns = [*names[: self.design.coefficients], *(f"L{i + 1}{j + 1}" for i, j in lower)]
        beside = beside or {}
        sample = np.vstack([self.sample.T, *beside.values()]).T
        parts = {"sample": pd.DataFrame(sample, columns=[*names, *beside], copy=False)}
        if self.estimate is not None:
            parts["maximum"] = pd.DataFrame(self.estimate[None], columns=columns)
        if self.covariance is not None:
            parts["covariance"] = pd.DataFrame(self.covariance, columns=columns)
        return parts

    @cached_property
    def rows(self) -> Array:
        """The rows, in natural form, at which `interval` needs a quantity: any estimate first."""
        if self.estimate is None:
            return self.sample
        if self.covariance is None:
            return np.vstack([natural_form(self.estimate, self.design.effects), self.sample])
        points = DeltaMethod(self.covariance, STEP).points(self.estimate)
        return natural_form(points, self.design.effects)

    def delta(self, values: Array) -> Array:
        """The variance of a quantity at `rows`, or the covariance of a stack of them."""
        assert self.covariance is not None
        return DeltaMethod(self.covariance, STEP).variance(values)

    def interval(self, values: Array, scale: Scale, quantile: float = Z) -> list[float]:
        """Estimate, lower, upper and Monte Carlo error, from a quantity at `rows`."""
        if self.estimate is None:
            return median_row(values)
        if np.isnan(values[0]):
            return [np.nan] * 4
        if self.covariance is None:
            return [values[0], *median_row(values[1:])[1:3], np.nan]
        return [*DeltaMethod(self.covariance, STEP).interval(values, scale, quantile), np.nan]

    def sd_interval(self, values: Array) -> list[float]:
        """As `interval`, with no limits where the delta method says only that the SD is near 0."""
        row = self.interval(values, LOG)
        if self.covariance is not None and row[2] > WIDEST_SD_RATIO * row[0]:
            row[1:3] = np.nan, np.nan
        return row

    def correlation_interval(self, i: int, j: int) -> list[float]:
        """As `interval`, for the correlation of the effects i and j, where i > j."""
        values, sds = self.rows[:, self.design.correlation(i, j)], self.rows[:, self.design.sds]
        return self.interval(self.correlation(values, sds[:, i], sds[:, j]), FISHER)

    def new_study_effects(self, rng: np.random.Generator) -> Array:
        """One new study's effects for each row of `sample`, as (draw, effect)."""
        sds, factor = sds_and_factor(self.sample, self.design.effects)
        return (sds * triangles.times(factor, list(rng.standard_normal(sds.shape)))).T

    def band(self, values: Array, scale: Scale) -> list[float]:
        """The estimate and limits of a probability, which may be the same in every row."""
        if (values == values[0]).all():
            return [values[0]] * 3
        return self.interval(values, scale)[:3]

    def band_of_logits(self, logits: Array) -> list[float]:
        """The same, for a probability that may round to 0 or 1 while its limits do not."""
        if self.covariance is None or np.isinf(logits).all():
            return self.band(expit(logits), LOGIT)
        return list(expit(self.interval(logits, PLAIN)[:3]))

    def correlation(self, values: Array, sd1: Array, sd2: Array) -> Array:
        """A correlation at `rows`, which is undefined where an estimated SD is 0."""
        return values if self.estimate is None else np.where(sd1 * sd2 > 0, values, np.nan)


@dataclass(frozen=True, eq=False)
class Margin:
    """One test at given covariates, as a bivariate model.

    `rows` is `known.rows` as (m1, m2, SD, SD, correlation), and `new_study` has a new study's two
    logits in each draw.
    """

    known: Uncertainty
    rows: Array
    new_study: Array

    def table(self, fpf_range: tuple[float, float]) -> dict[str, list[float]]:
        known, rows = self.known, self.rows
        values = model_quantities(rows) | derived_quantities(rows, fpf_range)
        values["correlation"] = known.correlation(rows[:, 4], rows[:, 2], rows[:, 3])
        found = {name: known.interval(value, SCALES[name]) for name, value in values.items()}
        for side, name in enumerate(SIDES):
            found[f"predictive_{name}"] = self._predictive(side)
            found[f"sd_{name}"] = known.sd_interval(values[f"sd_{name}"])
        return {name: found[name] for name in SCALES}

    def _predictive(self, side: int) -> list[float]:
        drawn, centre = expit(self.new_study[:, side]), self.rows[0, side]
        if self.known.estimate is None:
            return median_row(drawn)
        if self.known.covariance is None:
            return [expit(centre), *median_row(drawn)[1:3], np.nan]
        half = Z * np.sqrt(self.ellipse(predictive=True)[1][side, side])
        return [*expit(centre + np.array([0, -half, half])), np.nan]

    def ellipse(self, *, predictive: bool) -> tuple[Array, Array, float]:
        """The centre, covariance and squared radius of a 95% region for the two logits."""
        if self.known.covariance is not None:
            sds, rho = self.rows[0, 2:4], self.rows[0, 4]
            between = np.outer(sds, sds) * [[1, rho], [rho, 1]]
            covariance = self.known.delta(self.rows.T[:2]) + predictive * between
            return self.rows[0, :2], covariance, CHI_SQUARED
        drawn = self.rows[-len(self.new_study) :, :2]
        points = np.ascontiguousarray(self.new_study if predictive else drawn)
        centre, covariance = points.mean(axis=0), np.cov(points.T)
        radii = squared_distance(points - centre, covariance)
        return centre, covariance, float(np.quantile(radii, 0.95))

    def outline(self, *, predictive: bool) -> Array:
        """Sensitivity and specificity round the region's edge, ending where they start."""
        centre, covariance, squared_radius = self.ellipse(predictive=predictive)
        values, vectors = np.linalg.eigh(covariance)
        angle = 2 * np.pi * (np.arange(241) % 240) / 240
        axes = vectors * np.sqrt(squared_radius * abs(values))
        return expit(centre[:, None] + axes @ [np.cos(angle), np.sin(angle)])


def squared_distance(offsets: Array, covariance: Array) -> Array:
    """Mahalanobis's, for each row."""
    return ((offsets @ np.linalg.pinv(covariance)) * offsets).sum(axis=-1)
