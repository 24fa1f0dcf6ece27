"""Points in the prior's standard normal coordinates, and their likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dxecon.graph.streams import Array, Flags, Integers

DIMENSION, ROW = 0, -1  # points are (dimension, row)
POPULATIONS = 4  # particle i belongs to population i % POPULATIONS
HALVES = (slice(0, None, 2), slice(1, None, 2))  # two populations each


@dataclass(frozen=True)
class Particles:
    z: Array
    log_likelihood: Array

    def __len__(self) -> int:
        return len(self.log_likelihood)

    def __getitem__(self, rows: Integers | Flags | slice) -> "Particles":
        return Particles(self.z[:, rows], self.log_likelihood[rows])

    def log_density(self, power: float = 1) -> Array:
        """The log of prior x likelihood^power, but for a constant."""
        return power * self.log_likelihood - (self.z**2).sum(axis=DIMENSION) / 2

    def replaced(self, where: Flags, others: "Particles") -> "Particles":
        return Particles(
            np.where(where, others.z, self.z),
            np.where(where, others.log_likelihood, self.log_likelihood),
        )


def joined(parts: list[Particles]) -> Particles:
    return Particles(
        np.hstack([part.z for part in parts]), np.hstack([part.log_likelihood for part in parts])
    )


class OutOfEvaluationsError(Exception):
    """The likelihood has been computed as often as it may be."""


class Likelihood:
    """Makes particles of points, and counts the rows that it has computed."""

    def __init__(
        self, log_likelihood: Callable[[Array], Array], dimensions: int, most: int
    ) -> None:
        self._log_likelihood = log_likelihood
        self.dimensions = dimensions
        self.most = most
        self.evaluations = 0

    def __call__(self, z: Array) -> Particles:
        if self.evaluations + z.shape[ROW] > self.most:
            raise OutOfEvaluationsError
        self.evaluations += z.shape[ROW]
        found = np.asarray(self._log_likelihood(z), dtype=float)
        return Particles(z, np.where(np.isfinite(found), found, -np.inf))
