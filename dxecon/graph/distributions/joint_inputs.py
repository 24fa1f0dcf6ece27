"""Inputs that are uncertain together, and so keep their row: Dirichlet, normal or stored draws."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxecon.errors import InputError
from dxecon.graph.distributions.random_draws import AtMeans, Ranks
from dxecon.graph.expressions.nodes import DRAW, Expression, Kind, Labelled, add_up, apply
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.packing import NotSentError, not_sent
from dxecon.spec.places import Place
from dxecon.spec.sections.values import Multinormal
from dxecon.special import ndtri


@dataclass(frozen=True)
class Sample:
    """Named columns of draws. A column that is known exactly holds one number."""

    columns: Mapping[str, Array]
    means: Mapping[str, float] = field(default_factory=dict)  # where they are known exactly
    why_no_curve: str = ""
    fit: Any = None  # what made them, which only the report looks at
    notes: tuple[str, ...] = ()  # what a reader should know of that fit

    def for_workers(self) -> tuple[Any, ...]:
        """Without its fit. That of a cohort, which holds more than draws, is never sent."""
        if type(self) is not Sample:
            raise NotSentError
        return Sample, (self.columns, self.means, self.why_no_curve)


# From the number of draws, the run's seed and the input's name.
Sampler = Callable[[int, int, str], Sample]


@dataclass(frozen=True, eq=False)
class Joint:
    name: str
    sampler: Sampler
    place: Place
    is_placed: bool = False  # whether its sampler's errors say where they are

    def for_workers(self) -> tuple[Any, ...]:
        """A worker has the draws that were made here, and can make no others."""
        return Joint, (self.name, not_sent, self.place)

    def sample(self, rows: Rows) -> Sample:
        if self.name not in rows.samples:
            with nullcontext() if self.is_placed else self.place.blame():
                rows.samples[self.name] = self.sampler(rows.draws, rows.seed, self.name)
        return rows.samples[self.name]


@dataclass(frozen=True)
class Column(Kind):
    """One column of a joint input's draws. It is both the value's definition and its node."""

    joint: Joint
    column: str
    inputs: frozenset[str] = frozenset()
    prior: Joint | None = None  # whose column it was, before it was calibrated

    def expression(self, scope: Values) -> Expression:
        return self.of()

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return frozenset({DRAW})

    def compute(self, rows: Rows, *args: Expression) -> Array:
        sample = self.joint.sample(rows)
        draws = sample.columns[self.column]
        return np.array([sample.means.get(self.column, draws.mean())]) if rows.at_means else draws


@dataclass(frozen=True)
class DirichletShare:
    """One of several gamma draws, each of shape its count, as a share of their sum."""

    counts: tuple[tuple[str, str], ...]  # the name of each count, and of its random stream
    position: int

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.counts)

    def expression(self, scope: Values) -> Expression:
        weights, whole = scope.remember(self.counts, self.inputs, self._weights)
        return weights[self.position] / whole

    def _weights(self, scope: Values) -> tuple[list[Expression], Expression]:
        weights = []
        for name, key in self.counts:
            count = scope.expression(name)
            gamma = apply("gamma_quantile", Ranks(key).of(), count)
            drawn = apply("ifelse", apply(">", count, 0), gamma, 0)
            weight = apply("ifelse", AtMeans().of(), count, drawn)
            weights.append(Labelled(f"{key}.weight", "Dirichlet weights").of(weight))
        return weights, add_up(weights)


def choose_rows(stored: int, draws: int, seed: int, name: str) -> NDArray[np.intp]:
    """Which stored rows a run uses: whole rows, without replacement.

    Runs of neighbouring rows stay together, so Monte Carlo errors still see a chain's
    autocorrelation. The runs are shuffled, so two files made with one seed are not paired.
    """
    if stored < draws:
        raise InputError(
            f"there are {stored:,} stored draws, but the run needs {draws:,}, and no draw is used "
            f"twice. Run with --draws {stored}, or store more."
        )
    generator = stream(seed, name)
    rows = np.sort(generator.choice(stored, draws, replace=False))
    runs = np.array_split(np.roll(rows, generator.integers(draws)), math.isqrt(draws))
    return np.concatenate([runs[at] for at in generator.permutation(len(runs))])


def stored(columns: Mapping[str, Array]) -> Sampler:
    def sample(draws: int, seed: int, name: str) -> Sample:
        rows = choose_rows(len(next(iter(columns.values()))), draws, seed, name)
        return Sample({column: values[rows] for column, values in columns.items()})

    return sample


def normal(means: Mapping[str, float], covariance: Array) -> Sampler:
    scale = np.sqrt(np.abs(np.diag(covariance)))
    unit = np.where(scale > 0, scale, 1)
    eigenvalues, vectors = np.linalg.eigh(covariance / np.outer(unit, unit))
    if not np.allclose(covariance, covariance.T, rtol=1e-9, atol=0):
        raise InputError("the matrix is not symmetric. Check each entry against its mirror image.")
    if eigenvalues.min() < -1e-10:
        raise InputError(
            "the covariance is not positive semi-definite, so no distribution has it. Check that "
            "each covariance is within the product of the two standard errors."
        )
    # The symmetric root is unique, so the draws do not depend on the linear algebra library.
    root = scale[:, None] * (vectors * np.sqrt(np.maximum(eigenvalues, 0))) @ vectors.T

    def sample(draws: int, seed: int, name: str) -> Sample:
        ranks = [uniforms(stream(seed, f"{name}.{column}"), draws) for column in means]
        columns = {
            column: mean + (deviation if spread else np.zeros(1))
            for (column, mean), deviation, spread in zip(
                means.items(), root @ ndtri(ranks), scale, strict=True
            )
        }
        return Sample(columns, means)

    return sample


def multinormal(spec: Multinormal, place: Place) -> tuple[list[str], Sampler]:
    size = len(spec.mean)
    rows = spec.covariance or spec.correlation
    if spec.given("sd") and [len(row) for row in rows] == [1]:
        rows = (np.eye(size) + rows[0][0] * (1 - np.eye(size))).tolist()
    if not size or [len(row) for row in rows] != [size] * size:
        raise place.error(f"the matrix needs {size} rows of {size}, in the order of `mean`.")
    matrix = np.array(rows)
    if spec.given("sd"):
        (place / "sd").every(spec.sd, spec.mean, "input")
        sds = np.array([spec.sd[name] for name in spec.mean])
        if (sds < 0).any() or (np.diag(matrix) != 1).any():
            raise place.error("each sd must be 0 or more, and each own correlation must be 1.")
        matrix *= np.outer(sds, sds)
    with place.blame():
        return list(spec.mean), normal(spec.mean, matrix)
