"""Strategies compared at many points of a line, along which every draw's results run straight.

They do so as prevalence moves, and as the dependence of two tests does. In each draw the best
strategy then changes only a few times, just as it does with willingness to pay.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dxecon.graph.streams import Array, batch_means, error_of_batches
from dxecon.psa.results.envelope import acceptability_curves
from dxecon.psa.results.net_benefit import Acceptability, Alternatives, is_best, net_benefit


class StraightLine:
    """From the results at a weight of 0 to those at a weight of 1."""

    def __init__(self, start: Alternatives, stop: Alternatives) -> None:
        self.ends = start, stop

    def means(self, weight: float) -> Array:
        """Cost and QALYs, as (2, strategy)."""
        start, stop = (np.array([end.mean_cost, end.mean_qalys]) for end in self.ends)
        return start + weight * (stop - start)

    def acceptability(self, weights: Sequence[float], wtp: float) -> list[Acceptability]:
        """At each of these weights."""
        start, stop = self._benefits(wtp)
        ties = [end.ties[0] + wtp * end.ties[1] for end in self.ends]
        grid, places = np.unique(weights, return_inverse=True)
        # Net benefit is start + weight * slope, so the weight takes the part of `wtp`.
        curves = acceptability_curves(Alternatives(-start, stop - start, ties), grid)
        return [
            replace(curves[at], on_frontier=is_best(cost=cost, qalys=qalys, wtp=wtp))
            for at, (cost, qalys) in zip(places, map(self.means, weights), strict=True)
        ]

    def errors(self, weights: Sequence[float], wtp: float) -> list[Array]:
        """The Monte Carlo error of each strategy's net benefit, at each of these weights."""
        start, stop = map(batch_means, self._benefits(wtp))
        return [error_of_batches((1 - weight) * start + weight * stop) for weight in weights]

    def _benefits(self, wtp: float) -> list[Array]:
        return [net_benefit(cost=end.cost, qalys=end.qalys, wtp=wtp) for end in self.ends]
