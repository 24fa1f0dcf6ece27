"""Trace plots of a Bayesian fit's chains."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dxecon.errors import InputError
from dxecon.report.figures.style import WIDTH, nth_colour, panels, ticks, wrap
from dxecon.report.registry import Drawing
from dxecon.synthesis.fit import Fit

F = TypeVar("F", bound=Fit)

MOST_CHAINS = 4
MOST_IN_A_COLUMN = 5
POINTS = 300  # a longer chain is thinned to about this many


def trace_of(draws_of: Callable[[F], pd.DataFrame], remark: str = "") -> Drawing:
    """A panel for each column of a fit's `draws_of`, under the column's name."""

    def traced(fit: F) -> pd.DataFrame:
        if not fit.chains:
            raise InputError("Only a Bayesian fit has chains to trace.")
        return draws_of(fit)

    def draw(fit: F, ax: Axes) -> None:
        _draw(traced(fit), fit.chains, ax, remark)

    def size(fit: F) -> tuple[float, float]:
        rows, _ = _shape(traced(fit))
        return WIDTH, 0.7 + 0.9 * rows

    return Drawing(draw, size)


def trace_of_slowest(draws_of: Callable[[F], pd.DataFrame]) -> Drawing:
    """Only the columns of least effective size, in the model's order."""

    def slowest(fit: F) -> pd.DataFrame:
        draws, sizes = draws_of(fit), fit.diagnostics["ess_bulk"]
        sizes = sizes[sizes.index.isin(draws.columns)]
        least = sizes.nsmallest(MOST_IN_A_COLUMN).index
        return draws[[name for name in sizes.index if name in least]]

    return trace_of(slowest, ", for the quantities that mixed most slowly")


def _shape(draws: pd.DataFrame) -> tuple[int, int]:
    columns = 1 if len(draws.columns) <= MOST_IN_A_COLUMN else 2
    return math.ceil(len(draws.columns) / columns), columns


def _draw(draws: pd.DataFrame, chains: int, ax: Axes, remark: str) -> None:
    rows, columns = _shape(draws)
    grid, count = panels(ax, rows, columns).ravel(), len(draws.columns)
    for axes, (name, values) in zip(grid, draws.items(), strict=False):
        for at, chain in enumerate(np.array_split(values.to_numpy(), chains)[:MOST_CHAINS]):
            shown = np.arange(0, len(chain), max(1, len(chain) // POINTS))
            axes.plot(shown, chain[shown], color=nth_colour(at), lw=0.4, alpha=0.8)
        axes.set_title(wrap(str(name), 100 // columns), pad=2, fontsize=8)
        axes.margins(x=0)
        axes.locator_params(axis="x", nbins=8 // columns)
        axes.locator_params(axis="y", nbins=3)
        axes.tick_params(labelsize=8, labelbottom=False)
    which = "each chain" if chains <= MOST_CHAINS else f"each of {MOST_CHAINS} of the {chains}"
    for axes in grid[count - columns : count]:
        axes.set_xlabel(f"Draw within chain{remark}\n(a colour for {which})")
        axes.tick_params(labelbottom=True)
        ticks(axes, "x")
    for axes in grid[count:]:
        axes.set_axis_off()
