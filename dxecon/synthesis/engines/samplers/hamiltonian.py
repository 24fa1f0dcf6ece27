"""Hamiltonian Monte Carlo with many chains in step, so that numpy does the work.

Nothing here knows the model. Positions are (coordinate, chain). The chains share one step size
and one metric, learnt from all of them in a warm-up that is then thrown away.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dxecon.graph.streams import Array

# Positions, and whether the log density is wanted too -> log density, gradient.
Target = Callable[[Array, bool], tuple[Array, Array]]

WINDOWS = (15, 15, 25, 45, 30)  # iterations of warm-up; the metric changes after all but the last
DIVERGENT = 1000  # an error in the energy beyond which the path has left the posterior, as in Stan
MOST_STEPS = 20


class State(NamedTuple):
    position: Array
    density: Array
    gradient: Array


def transition(
    target: Target, state: State, step: Array, steps: int, rng: np.random.Generator
) -> tuple[State, Array]:
    """The next state of each chain under a unit metric, and its proposal's error in the energy."""
    momentum = rng.standard_normal(state.position.shape)
    before = (momentum**2).sum(axis=0) / 2 - state.density
    position, density, gradient = state
    with np.errstate(all="ignore"):  # a path that overflows is rejected below
        for index in range(steps):
            momentum += (step if index else step / 2) * gradient
            position = position + step * momentum
            density, gradient = target(position, index == steps - 1)
        error = ((momentum + step / 2 * gradient) ** 2).sum(axis=0) / 2 - density - before
    error = np.where(np.isfinite(error), error, np.inf)
    accepted = error < rng.standard_exponential(len(error))
    pairs = zip((position, density, gradient), state, strict=True)
    return State(*(np.where(accepted, new, old) for new, old in pairs)), error


@dataclass(frozen=True)
class _Whitened:
    """The target in units of its own spread: in full for the leading coordinates, else by SDs."""

    target: Target
    factor: Array
    sds: Array

    def restore(self, white: Array) -> Array:
        lead = len(self.factor)
        return np.concatenate([self.factor @ white[:lead], self.sds * white[lead:]])

    def __call__(self, white: Array, with_density: bool) -> tuple[Array, Array]:
        lead = len(self.factor)
        density, gradient = self.target(self.restore(white), with_density)
        return density, np.concatenate(
            [self.factor.T @ gradient[:lead], self.sds * gradient[lead:]]
        )

    def state(self, position: Array) -> State:
        lead = len(self.factor)
        white: Array = np.concatenate(
            [np.linalg.solve(self.factor, position[:lead]), position[lead:] / self.sds]
        )
        with np.errstate(all="ignore"):
            return State(white, *self(white, True))

    def learnt(self, visited: Array) -> Self:
        """From positions as (coordinate, visit), shrunk a little towards no correlation."""
        lead = len(self.factor)
        covariance = np.asarray(np.cov(visited[:lead]), float)
        share = lead / (lead + visited.shape[-1] / 4)
        covariance += share * (np.diag(covariance.diagonal()) - covariance) + 1e-12 * np.eye(lead)
        sds = visited[lead:].std(axis=-1, keepdims=True) + 1e-6
        return replace(self, factor=np.linalg.cholesky(covariance), sds=sds)


class Chains:
    """Chains that have been warmed up, and can be run for as long as is needed.

    `spread` is a guess at the SDs of the leading coordinates, which are the ones that `run`
    returns; the rest should be near standard normal. `acceptance` is the share aimed at, and
    `reach` the mean length of a path, in posterior SDs.
    """

    def __init__(
        self,
        target: Target,
        start: Array,
        spread: Array,
        rng: np.random.Generator,
        *,
        acceptance: float,
        reach: float,
        patience: int = 1,
    ) -> None:
        self.rng, self.reach, self.step = rng, reach, 0.2
        self.target = _Whitened(target, np.diag(spread), np.ones((len(start) - len(spread), 1)))
        self.state = self.target.state(start)
        for number, window in enumerate(WINDOWS, 1):
            visited, chances, steps = [], [], []
            for index in range(patience * window):
                chances.append(np.exp(-np.maximum(self._advance(most=4 * number), 0)))
                self.step *= np.exp((chances[-1].mean() - acceptance) * 2 / np.sqrt(index + 2))
                visited.append(self.target.restore(self.state.position))
                steps.append(self.step)
            if number < len(WINDOWS):
                # A chain that is stuck, or lost where the density is negligible, joins another.
                moving, height = np.mean(chances, axis=0), self.state.density
                lost = height < np.quantile(height, 0.75) - 10 - 5 * np.sqrt(len(start) / 2)
                good = np.flatnonzero(~lost & (moving >= np.median(moving[~lost]) / 4))
                own = np.arange(len(moving))
                chosen = np.where(np.isin(own, good), own, rng.choice(good, len(own)))
                self.target = self.target.learnt(np.hstack([v[:, good] for v in visited[3:]]))
                self.state = self.target.state(visited[-1][:, chosen])
        self.step = float(np.mean(steps[len(steps) // 2 :]))

    def run(self, length: int) -> tuple[Array, int]:
        """The leading coordinates as (coordinate, chain, draw), and how many paths diverged."""
        factor, kept, divergent = self.target.factor, [], 0
        for _ in range(length):
            divergent += int((self._advance(most=MOST_STEPS) > DIVERGENT).sum())
            kept.append(factor @ self.state.position[: len(factor)])
        return np.stack(kept, axis=-1), divergent

    def _advance(self, most: int) -> Array:
        # Lengths vary so that no path is periodic; short steps take a chain through narrow places.
        steps = int(min(np.ceil(self.rng.uniform(0.5, 1.5) * self.reach / self.step), most))
        step = self.step * self.rng.triangular(0.1, 1.3, 1.3, len(self.state.density))
        self.state, error = transition(self.target, self.state, step, steps, self.rng)
        return error
