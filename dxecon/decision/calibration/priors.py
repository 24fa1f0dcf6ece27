"""The calibrated parameters, each as a function of independent standard normal coordinates.

The sampler works in those coordinates, so it meets one prior with no bounds whatever was written.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dxecon import special
from dxecon.formulas.formula import CALL
from dxecon.graph.definitions import Drawn, Fixed
from dxecon.graph.distributions.joint_inputs import Column, DirichletShare
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.expressions.substitution import Given
from dxecon.graph.named_values import Graph, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

NORMAL_DRAWS = 200_000  # that stand for a multinormal, which can give any number


def members_of(name: str, graph: Graph, place: Place) -> list[str]:
    """The uncertain values that an entry of `parameters` names: one, or all that go together."""
    values = graph.values
    if whole := [own for own, value in values.items() if value.random == name]:
        return whole
    full = graph.resolve(name, place)
    if full in values and (group := values[full].random):
        return [own for own, value in values.items() if value.random == group]
    # A value for each state or level, or the rate of a move.
    return [own for own, value in values.items() if value.random and own.startswith(f"{full}.")]


def can_be_calibrated(graph: Graph, name: str) -> bool:
    """Whether it is one number in each draw, and not a table."""
    definition = layers(graph.values[name])[-1].definition
    return not name.endswith(CALL) and isinstance(definition, Drawn | DirichletShare | Column)


def with_draws(scope: Scope, draws: Mapping[str, Array]) -> Scope:
    """Where these uncertain values have these draws."""
    values = scope.graph.values
    return scope.redefine(
        {n: replace(values[n], definition=Fixed(Given(own).of())) for n, own in draws.items()}
    )


def _by_tail(
    z: Array, lower: Callable[..., Array], upper: Callable[..., Array], *shape: Array
) -> Array:
    """Each side from its own tail's probability, since a rank near 1 has few digits left."""
    z, *parameters = np.broadcast_arrays(z, *shape)
    found = np.empty(z.shape)
    for side, inverse in ((z <= 0, lower), (z > 0, upper)):
        found[side] = inverse(*(own[side] for own in parameters), special.ndtr(-np.abs(z[side])))
    return found


def _gamma(z: Array, shape: Array) -> Array:
    return _by_tail(z, special.gammaincinv, special.gammainccinv, shape)


# The quantile at the normal score z, for each family that a target can push far into its tail.
_AT_SCORE: dict[str, Callable[..., Array]] = {
    "normal": lambda z, mean, sd: mean + sd * z,
    "lognormal": lambda z, mean, sd: np.exp(mean + sd * z),
    "logitnormal": lambda z, mean, sd: special.expit(mean + sd * z),
    "logistic": lambda z, at, scale: at + scale * (special.log_ndtr(z) - special.log_ndtr(-z)),
    "halfnormal": lambda z, sd: -sd * special.ndtri(special.ndtr(-z) / 2),
    "gamma": lambda z, shape, rate: _gamma(z, shape) / rate,
    "beta": lambda z, a, b: _by_tail(z, special.betaincinv, special.betainccinv, a, b),
}


@dataclass(frozen=True, eq=False)
class Prior(ABC):
    """Of one value, or of several that are uncertain together. Each has a coordinate."""

    names: tuple[str, ...]

    @abstractmethod
    def draws(self, coordinates: Array, scope: Scope) -> Array:
        """Its values at these coordinates, both as (name, row). `scope` has any that it reads."""


@dataclass(frozen=True, eq=False)
class Single(Prior):
    drawn: Drawn

    def draws(self, coordinates: Array, scope: Scope) -> Array:
        with self.drawn.place.blame():
            distribution = self.drawn.recipe.bind(scope.__getitem__)
        if distribution.family not in _AT_SCORE:
            return distribution.quantile(special.ndtr(coordinates))
        with np.errstate(all="ignore"):  # what overflows is infeasible
            return _AT_SCORE[distribution.family](coordinates, *distribution.parameters.values())


@dataclass(frozen=True, eq=False)
class Dirichlet(Prior):
    counts: tuple[str, ...]

    def draws(self, coordinates: Array, scope: Scope) -> Array:
        weights = [
            np.where(scope[count] > 0, _gamma(z, scope[count]), 0)
            for count, z in zip(self.counts, coordinates, strict=True)
        ]
        with np.errstate(invalid="ignore"):
            return np.array(weights) / sum(weights)


@dataclass(frozen=True, eq=False)
class Copula(Prior):
    """A prior that is known by its draws: their own margins, joined by a Gaussian copula."""

    stored: Array  # (name, draw)

    @cached_property
    def _scores(self) -> Array:
        count = self.stored.shape[-1]
        return special.ndtri((np.arange(count) + 0.5) / count)

    @cached_property
    def _root(self) -> Array:
        """Of the correlation between the draws' normal scores."""
        scores = self._scores[self.stored.argsort(axis=-1).argsort(axis=-1)]
        eigenvalues, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(scores)))
        return (vectors * np.sqrt(eigenvalues.clip(0))) @ vectors.T

    @cached_property
    def _margins(self) -> Array:
        return np.sort(self.stored, axis=-1)

    def draws(self, coordinates: Array, scope: Scope) -> Array:
        pairs = zip(self._root @ coordinates, self._margins, strict=True)
        return np.array([self._quantile(scores, margin) for scores, margin in pairs])

    def _quantile(self, scores: Array, margin: Array) -> Array:
        """Each tail goes on at the slope of its outer draws, so the targets can reach past them."""
        known, inner = self._scores, len(margin) // 40 + 1
        found = np.interp(scores, known, margin)
        for end, other in ((0, inner), (-1, -1 - inner)):
            slope = (margin[end] - margin[other]) / (known[end] - known[other])
            found += slope * np.where(scores / known[end] > 1, scores - known[end], 0)
        return found


def priors_of(names: Iterable[str], scope: Scope) -> list[Prior]:
    """In an order in which each comes after any that it reads."""
    graph, groups = scope.graph, dict[str, list[str]]()
    for name in sorted(names, key=lambda name: len(graph.behind([name]))):
        groups.setdefault(graph.values[name].random, []).append(name)
    found = (_prior(own, scope) for own in groups.values())
    return [prior for prior in found if prior.names]


def _prior(names: list[str], scope: Scope) -> Prior:
    values = [scope.graph.values[name] for name in names]
    first = values[0].definition
    if isinstance(first, Drawn):
        return Single(tuple(names), first)
    if isinstance(first, DirichletShare):
        shares = (value.definition for value in values)
        counts = [own.counts[own.position][0] for own in shares if isinstance(own, DirichletShare)]
        if len(counts) < len(first.counts):
            raise values[0].place.error(
                "one share of this calibrated Dirichlet has been replaced, and the others would "
                "no longer sum to one with it. Replace its counts."
            )
        return Dirichlet(tuple(names), tuple(counts))
    assert isinstance(first, Column)
    rows = Rows(NORMAL_DRAWS, scope.rows.seed) if values[0].text == "multinormal" else scope.rows
    columns = {name: Scope(scope.graph, rows)[name] for name in names}
    varying = {name: draws for name, draws in columns.items() if np.ptp(draws)}
    return Copula(tuple(varying), np.array(list(varying.values())))
