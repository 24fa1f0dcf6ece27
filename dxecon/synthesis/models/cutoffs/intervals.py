"""Estimates and 95% intervals of any function of a model's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, Z
from dxecon.special import ndtri
from dxecon.synthesis.models.bivariate.quantities import PLAIN, Scale
from dxecon.synthesis.models.bivariate.summaries import median_row

Columns = Mapping[str, Array]
Quantity = Callable[[Columns], Array]
STEP = 1e-4  # of the delta method's differences, in standard errors


def stencil(estimate: Array, factor: Array) -> Array:
    """The estimate, then a small step up and down each column of a factor of its covariance."""
    return np.vstack([estimate, estimate + STEP * factor.T, estimate - STEP * factor.T])


def columns_of(table: pd.DataFrame) -> dict[str, Array]:
    return {name: np.ascontiguousarray(table[name]) for name in table}


@dataclass(frozen=True, eq=False)
class CutoffUncertainty:
    """Draws of the parameters and, for maximum likelihood, their values at a `stencil`."""

    sample: Columns
    near: Columns | None = None

    def interval(self, quantity: Quantity, scale: Scale = PLAIN) -> list[float]:
        """Estimate, limits and Monte Carlo error of a quantity given on its working scale."""
        with np.errstate(all="ignore"):  # on a boundary the scale is infinite: no interval
            if self.near is None:
                return median_row(scale.back(quantity(self.sample)))
            estimate, error = _delta_method(quantity(self.near))
            return [*map(float, scale.back(estimate + Z * error * np.array([0, -1, 1]))), np.nan]

    def prediction(self, quantity: Quantity, summary: Quantity, scale: Scale) -> list[float]:
        """As `interval`, for a new study's `quantity`, which varies about the `summary`.

        About a maximum, each draw's departure from the summary is added to the summary as its own
        interval has it. So where studies do not vary, the two intervals are one.
        """
        if self.near is None:
            return self.interval(quantity, scale)
        with np.errstate(all="ignore"):
            centres = summary(self.sample)
            if not (departures := quantity(self.sample) - centres).any():
                return self.interval(summary, scale)
            estimate, error = _delta_method(summary(self.near))
            scores = ndtri((centres.argsort().argsort() + 0.5) / len(centres))
            limits = median_row(scale.back(estimate + error * scores + departures))[1:3]
            return [float(scale.back(estimate)), *limits, np.nan]


def _delta_method(values: Array) -> tuple[Array, float]:
    """The estimate and its standard error, from a quantity's values at a `stencil`."""
    up, down = values[1:].reshape(2, -1)
    return values[0], float(np.linalg.norm(up - down)) / (2 * STEP)
