"""Estimates and 95% intervals of any function of a model's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.special import ndtri
from dxecon.synthesis.engines.maximum_likelihood.intervals import PLAIN, DeltaMethod, Scale
from dxecon.synthesis.estimates import median_row

Columns = Mapping[str, Array]
Quantity = Callable[[Columns], Array]
STEP = 1e-4  # of the delta method's differences, in standard errors


def columns_of(table: pd.DataFrame) -> dict[str, Array]:
    return {name: np.ascontiguousarray(table[name]) for name in table}


@dataclass(frozen=True, eq=False)
class CutoffUncertainty:
    """Draws of the parameters and, for maximum likelihood, their values at `LaplaceFit.near`."""

    sample: Columns
    near: Columns | None = None

    @classmethod
    def of(
        cls,
        sample: pd.DataFrame,
        maximum: pd.DataFrame | None,
        read: Callable[[pd.DataFrame], Columns],
    ) -> Self:
        return cls(read(sample), None if maximum is None else read(maximum))

    def interval(self, quantity: Quantity, scale: Scale = PLAIN) -> list[float]:
        """Estimate, limits and Monte Carlo error of a quantity given on its working scale."""
        with np.errstate(all="ignore"):  # on a boundary the scale is infinite: no interval
            if self.near is None:
                return median_row(scale.back(quantity(self.sample)))
            values = quantity(self.near)
            return [*map(float, scale.back(np.array(_delta(values).interval(values)))), np.nan]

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
            values = summary(self.near)
            estimate, error = values[0], np.sqrt(_delta(values).variance(values))
            scores = ndtri((centres.argsort().argsort() + 0.5) / len(centres))
            limits = median_row(scale.back(estimate + error * scores + departures))[1:3]
            return [float(scale.back(estimate)), *limits, np.nan]


def _delta(values: Array) -> DeltaMethod:
    """The steps from the maximum are uncorrelated, and measured in standard errors."""
    return DeltaMethod(np.eye(len(values) // 2), STEP)
