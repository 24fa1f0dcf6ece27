"""Estimates and 95% intervals of any function of a model's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.synthesis.quantities import PLAIN, Scale
from dxecon.synthesis.summaries import median_row
from dxecon.values.streams import Array, Z

Columns = Mapping[str, Array]
STEP = 1e-4  # of the delta method's differences, in standard errors


def stencil(estimate: Array, factor: Array) -> Array:
    """The estimate, then a small step up and down each column of a factor of its covariance."""
    return np.vstack([estimate, estimate + STEP * factor.T, estimate - STEP * factor.T])


def columns_of(table: pd.DataFrame) -> dict[str, Array]:
    return {name: np.ascontiguousarray(table[name]) for name in table}


@dataclass(frozen=True, eq=False)
class Known:
    """Draws of the parameters and, for maximum likelihood, their values at a `stencil`."""

    sample: Columns
    near: Columns | None = None

    def interval(
        self, quantity: Callable[[Columns], Array], scale: Scale = PLAIN, *, drawn: bool = False
    ) -> list[float]:
        """Estimate, limits and Monte Carlo error of a quantity that is given on its working scale.

        `drawn` takes the limits from the draws even where there is a maximum.
        """
        with np.errstate(all="ignore"):  # on a boundary the scale is infinite: no interval
            if self.near is None:
                return median_row(scale.back(quantity(self.sample)))
            values = quantity(self.near)
            if drawn:
                limits = median_row(scale.back(quantity(self.sample)))[1:3]
            else:
                up, down = values[1:].reshape(2, -1)
                half = Z * np.linalg.norm(up - down) / (2 * STEP)
                limits = list(scale.back(values[0] + np.array([-half, half])))
            return [float(scale.back(values[0])), *limits, np.nan]
