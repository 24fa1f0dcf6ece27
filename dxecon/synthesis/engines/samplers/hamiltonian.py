"""Hamiltonian Monte Carlo (Neal 2011, arXiv:1206.1901) with many chains in step, for numpy.

Nothing here knows the model. Positions are (coordinate, chain). The chains share one step size
and one metric, learnt from all of them in a warm-up that is then thrown away.
"""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.samplers.diagnostics import shortfall
from dxecon.synthesis.engines.samplers.sampling import Draws, Posterior, Run

logger = logging.getLogger(__name__)

# Positions, and whether the log density is wanted too -> log density, gradient.
Target = Callable[[Array, bool], tuple[Array, Array]]

WINDOWS = (15, 15, 25, 45, 30)  # iterations of warm-up; the metric changes after all but the last
DIVERGENT = 1000  # an error in the energy beyond which the path has left the posterior, as in Stan
MOST_STEPS = 20  # in a path of the usual reach
REACH = 2.0  # the mean length of a path, in posterior SDs
CHAINS = 25  # a step of them all costs little more than a step of one
SHORTEST, LONGEST = 200, 1_600  # draws of a chain; it is longer only if asked to be


class State(NamedTuple):
    """Where each chain is, with the log density and its gradient there."""

    position: Array
    density: Array
    gradient: Array


def _transition(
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


class Hamiltonian:
    """A `Sampler` that runs on until its chains pass, or else starts again with shorter steps.

    Parameters
    ----------
    target
        The log density and its gradient.
    start
        From a number of chains and a generator to scattered first positions, and a guess at the
        SDs of the leading coordinates. The rest should have SDs near 1.
    named
        From the coordinates that are kept, as (coordinate, point), to the parameters by name.
    acceptances
        The share of proposals to accept in each attempt.
    reach
        The mean length of a path, in posterior SDs. A curved ridge needs long ones.
    keep_all
        Whether every coordinate is kept, or only the leading ones.
    """

    name, chains, divergence_limits = "Hamiltonian", CHAINS, (0.005, 0.02)

    def __init__(
        self,
        target: Target,
        start: Callable[[int, np.random.Generator], tuple[Array, Array]],
        named: Callable[[Array], Draws],
        acceptances: Sequence[float],
        *,
        reach: float = REACH,
        keep_all: bool = False,
    ) -> None:
        self._density, self._start, self._named = target, start, named
        self._acceptances, self._attempt = acceptances, 1
        self._reach, self._keep_all = reach, keep_all
        self._visited: list[Array] = []  # what is kept of each draw since the warm-up

    def run(self, draws: int, rng: np.random.Generator) -> Run:
        """Warm up if need be, and run on until there are at least `draws` draws."""
        if not self._visited:
            self._warm_up(rng)
            self._length, self._divergences = max(SHORTEST, math.ceil(draws / CHAINS)), 0
        factor = self._target.factor
        for made in range(len(self._visited), self._length):
            if made % max(SHORTEST, self._length // 10) == 0:
                logger.info("Sampling: %d of %d draws", made * CHAINS, self._length * CHAINS)
            self._divergences += int((self._advance(MOST_STEPS, rng) > DIVERGENT).sum())
            white = self._state.position
            kept = self._target.restore(white) if self._keep_all else factor @ white[: len(factor)]
            self._visited.append(kept)
        points = np.stack(self._visited, axis=-1).reshape(len(self._visited[0]), -1)
        # In blocks, since a model may hold each point's value for every study at once.
        blocks = [self._named(one) for one in np.array_split(points, self._length // SHORTEST, -1)]
        named = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return Run(named, self._divergences)

    def revise(self, failed: Posterior) -> bool:
        """Lengthen the chains if that could be enough, or else drop them for shorter steps."""
        factor, is_last = shortfall(failed.diagnostics), self._attempt == len(self._acceptances)
        # Shorter steps are the better remedy for a large shortfall, while they are untried.
        hopeless = self._length * factor > LONGEST * (4 if is_last else 0.7)
        if not (failed.diverged or hopeless or self._length >= LONGEST):
            self._length = min(int(self._length * np.clip(1.2 * factor, 1.3, 2)), LONGEST)
            return True
        self._attempt, self._visited = self._attempt + 1, []
        return not is_last

    def _warm_up(self, rng: np.random.Generator) -> None:
        acceptance, self._step = self._acceptances[self._attempt - 1], 0.2
        logger.info("Warming up %d chains, to accept %.0f%% of paths", CHAINS, 100 * acceptance)
        start, spread = self._start(CHAINS, rng)
        self._target = _Whitened(
            self._density, np.diag(spread), np.ones((len(start) - len(spread), 1))
        )
        self._state = self._target.state(start)
        for number, window in enumerate(WINDOWS, 1):
            visited, chances, steps = [], [], []
            for index in range(self._attempt * window):
                chances.append(np.exp(-np.maximum(self._advance(4 * number, rng), 0)))
                self._step *= np.exp((chances[-1].mean() - acceptance) * 2 / np.sqrt(index + 2))
                visited.append(self._target.restore(self._state.position))
                steps.append(self._step)
            if number < len(WINDOWS):
                # A chain that is stuck, or lost where the density is negligible, joins another.
                moving, height = np.mean(chances, axis=0), self._state.density
                lost = height < np.quantile(height, 0.75) - 10 - 5 * np.sqrt(len(start) / 2)
                good = np.flatnonzero(~lost & (moving >= np.median(moving[~lost]) / 4))
                own = np.arange(len(moving))
                chosen = np.where(np.isin(own, good), own, rng.choice(good, len(own)))
                self._target = self._target.learnt(np.hstack([v[:, good] for v in visited[3:]]))
                self._state = self._target.state(visited[-1][:, chosen])
        self._step = float(np.mean(steps[len(steps) // 2 :]))

    def _advance(self, most: int, rng: np.random.Generator) -> Array:
        # Lengths vary so that no path is periodic; short steps take a chain through narrow places.
        wanted = np.ceil(rng.uniform(0.5, 1.5) * self._reach / self._step)
        steps = int(min(wanted, most * self._reach / REACH))
        step = self._step * rng.triangular(0.1, 1.3, 1.3, len(self._state.density))
        self._state, error = _transition(self._target, self._state, step, steps, rng)
        return error
