"""Net benefit and what follows from it. Arrays of results end in (strategy, draw)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.results.frontier import ROUNDING

STRATEGY, DRAW = -2, -1
IN_CACHE = 100_000  # numbers; a copy of more takes longer than a loop over long rows


def net_benefit(*, cost: Array, qalys: Array, wtp: float | Array) -> Array:
    return wtp * qalys - cost


def mean(draws: Array) -> Array:
    """The mean over draws, which for a constant is exactly that constant."""
    if draws.size > IN_CACHE and draws.ndim > 1 and draws.shape[DRAW] >= IN_CACHE // 20:
        return np.array([mean(each) for each in draws])
    return draws[..., 0] + (draws - draws[..., :1]).mean(axis=DRAW)


def interval(draws: Array) -> Array:
    """The 2.5% and 97.5% points, along a new first axis."""
    # numpy sorts faster than it partitions at several places, which is then quick.
    return np.quantile(np.sort(draws), [0.025, 0.975], axis=DRAW, overwrite_input=True)


def is_best(*, cost: Array, qalys: Array, wtp: float | Array) -> NDArray[np.bool_]:
    """Which strategies have the highest net benefit, from one cost and QALYs for each."""
    benefit = net_benefit(cost=cost, qalys=qalys, wtp=wtp)
    slack = ROUNDING * (wtp * np.abs(qalys).max() + np.abs(cost).max())
    return benefit >= benefit.max(axis=-1, keepdims=True) - slack


@dataclass(frozen=True)
class Acceptability:
    """The strategies against each other at one willingness to pay."""

    probability: Array  # of being best; exact ties share it equally
    probability_error: Array
    on_frontier: NDArray[np.bool_]  # highest expected net benefit
    expected_loss: Array
    evpi: float
    evpi_error: float


class Alternatives:
    """Draws of cost and QALYs, with what every willingness to pay has in common worked out once."""

    def __init__(self, cost: Array, qalys: Array, ties: list[Array] | None = None) -> None:
        self.cost, self.qalys = cost, qalys
        self.mean_cost, self.mean_qalys = mean(cost), mean(qalys)
        # In each draw, the greatest difference in cost, and in QALYs, that may be only rounding.
        self.ties = ties or [
            ROUNDING * np.maximum(part.max(axis=STRATEGY), -part.min(axis=STRATEGY))
            for part in (cost, qalys)
        ]

    def at(self, wtp: float) -> Acceptability:
        benefit = net_benefit(cost=self.cost, qalys=self.qalys, wtp=wtp)
        highest = benefit.max(axis=STRATEGY)
        tied = benefit >= highest - (self.ties[0] + wtp * self.ties[1])
        wins = tied[winners := tied.any(axis=DRAW)]  # of very many, few are ever best
        wins = wins if wins.sum() == len(highest) else wins / wins.sum(axis=STRATEGY)
        probability, error = np.zeros(len(tied)), np.full(len(tied), monte_carlo_error(0 * highest))
        probability[winners], error[winners] = wins.mean(axis=DRAW), monte_carlo_error(wins)
        best = is_best(cost=self.mean_cost, qalys=self.mean_qalys, wtp=wtp)
        chosen = best.argmax()
        regret = np.where(tied[chosen], 0, highest - benefit[chosen])
        expected = net_benefit(cost=self.mean_cost, qalys=self.mean_qalys, wtp=wtp)
        return Acceptability(
            probability=probability,
            probability_error=error,
            on_frontier=best,
            expected_loss=regret.mean() + np.where(best, 0, expected[chosen] - expected),
            evpi=float(regret.mean()),
            evpi_error=float(monte_carlo_error(regret)),
        )
