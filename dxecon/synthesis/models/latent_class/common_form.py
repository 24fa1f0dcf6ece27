"""The model in which every study has the same accuracy: its maxima, and what its data identify.

A free parameter is low + (high - low) sin^2(angle). Every angle is allowed, so a maximum on the
edge of the range, as when a test makes no errors, is an ordinary smooth maximum in the angle.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.maximum_likelihood import search
from dxecon.synthesis.models.latent_class.cells import Cells
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import TINY, Lookup, in_each_state, mixed

STEP = 1e-5  # of central differences, whose error is then near 1e-10
FLAT = 1e-7  # a singular value this far below the largest is rounding
STARTS = 12
SAME_MAXIMUM = 0.03  # the furthest apart that two searches end, in any accuracy


@dataclass(frozen=True, eq=False)
class CommonForm:
    """Its angles are those of the design's free parameters, then of each study's prevalence."""

    design: Design
    cells: Cells
    ranges: Array | None = None  # (angle, low and high), if narrower than the design's
    # (angle, 2): the powers of sin^2 and cos^2 in a beta density that stands for each prior.
    guide: Array | None = None

    @cached_property
    def lookup(self) -> Lookup:
        """Where each cell finds its tests' chances."""
        return Lookup.of(self.cells.study, self.cells.results, self.design.dependence)

    @cached_property
    def limits(self) -> Array:
        """Each parameter's range, as (angle, low and high)."""
        whole = [*map(self.design.bounds, self.design.free), *[(0, 1)] * len(self.cells.sizes)]
        return np.array(whole, float) if self.ranges is None else self.ranges

    @cached_property
    def _axes(self) -> Array:
        """A row for each shared angle, then one for all the prevalences, as no cell has two."""
        shared = len(self.design.free)
        return np.eye(shared + 1)[:, np.minimum(np.arange(len(self.limits)), shared)]

    def values(self, angles: Array) -> tuple[Array, Array]:
        """The parameters and 1 less each, from angles as (angle, point)."""
        low, high = self.limits.T[..., None]
        values = low + (high - low) * np.sin(angles) ** 2
        return values + TINY, 1 - high + (high - low) * np.cos(angles) ** 2 + TINY

    def parameters(self, angles: Array) -> Array:
        """The parameters at one point."""
        return self.values(angles[:, None])[0][:, 0]

    def angles(self, values: Array) -> Array:
        """Of one point, which is first moved a little way inside the ranges."""
        low, high = self.limits.T
        return np.arcsin(np.sqrt(np.clip((values - low) / (high - low), 0.005, 0.995)))

    def table(self, values: Array, constants: Array) -> Array:
        """The design's table, as (row, state, point)."""
        fixed = np.repeat(constants[:, None] + TINY, values.shape[1], axis=1)
        shared = np.vstack([values[: len(self.design.free)], fixed])
        return shared[self.design.places].reshape(-1, 2, values.shape[1])

    def probabilities(self, angles: Array) -> Array:
        """The chance of each cell's pattern in its study, as (cell, point)."""
        design, (values, rest) = self.design, self.values(angles)
        tests, shared = len(design.tests), len(design.free)
        right, wrong = self.table(values, design.constants), self.table(rest, 1 - design.constants)
        strength, studies = right[tests:], len(values) - shared
        right, wrong = (np.tile(side[:tests], (studies, 1, 1)) for side in (right, wrong))
        states = in_each_state(right, wrong, strength, self.lookup, design.dependence, tests=tests)
        return mixed(states, values[shared:], rest[shared:], self.lookup)

    def slopes(self, angles: Array) -> tuple[Array, Array]:
        """Each cell's probability, and its slope in each shared angle and last in its study's."""
        found = self.probabilities(search.stencil(angles, STEP * self._axes).T)
        return found[:, 0], search.central_differences(found, STEP)

    def value_and_score(self, angles: Array) -> tuple[float, Array]:
        """The log-likelihood, with no constant and with any guide, and its gradient."""
        chances, slopes = self.slopes(angles)
        chances = np.maximum(chances, 1e-200)  # a covariance at its bound empties a cell
        score = slopes * (self.cells.count / chances)[:, None]
        value = float(self.cells.count @ np.log(chances))
        gradient = np.r_[score[:, :-1].sum(axis=0), self.cells.by_study(score[:, -1])]
        if self.guide is not None:
            (a, b), sin, cos = self.guide.T, np.sin(angles), np.cos(angles)
            value += a @ np.log(sin**2) + b @ np.log(cos**2)
            gradient += 2 * (a * cos / sin - b * sin / cos)
        return value, gradient

    def information(self, angles: Array) -> Array:
        """The observed information, from differences of the gradient."""
        shared, step = len(self.design.free), 10 * STEP
        points = search.stencil(angles, step * self._axes)
        scores = np.transpose([self.value_and_score(point)[1] for point in points])
        rows = -search.central_differences(scores, step).T
        found = np.diag(rows[-1])
        found[:shared] = rows[:-1]
        found[shared:, :shared] = found[:shared, shared:].T
        return (found + found.T) / 2

    def maximize(self, start: Array) -> search.LocalMaximum:
        """The maximum that a search from these angles reaches."""
        sizes = self.cells.sizes
        people = np.r_[np.full(len(self.design.free), sizes.sum() / 2), sizes]
        # Were each person's state known, an angle would have this standard error.
        errors = 0.5 / np.sqrt(people)
        return search.quasi_newton(
            self.value_and_score, start, errors=errors, tolerance=1e-7, limited_memory=True
        )

    def youden(self, angles: Array) -> Array:
        """Se + Sp - 1, as (test, point)."""
        table = self.table(self.values(angles)[0], self.design.constants)
        return table[: len(self.design.tests)].sum(axis=1) - 1

    def maxima(self, starts: int = STARTS) -> list[search.LocalMaximum]:
        """The distinct maxima that scattered starts lead to, the highest first.

        Each has Se + Sp > 1 for the design's known test or, if there is none, on average.
        """
        known = self.design.known_test

        def upright(one: search.LocalMaximum) -> bool:
            youden = self.youden(one.point[:, None])
            return bool((youden.mean() if known is None else youden[known, 0]) >= 0)

        rng, found = np.random.default_rng(0), []  # one set of data has one answer
        for _ in range(starts):
            one = self.maximize(self.scattered(rng))
            found.append(one if upright(one) else self.maximize(self._mirrored(one.point)))
        # Priors or fixed values may allow no upright maximum.
        found = sorted([*filter(upright, found)] or found, key=lambda one: -one.value)
        values = self.values(np.array([one.point for one in found]).T)[0]
        values = values[: len(self.design.free_accuracies)].T
        apart = abs(values[:, None] - values).max(axis=-1, initial=0) > SAME_MAXIMUM
        return [one for at, one in enumerate(found) if apart[at, :at].all()]

    def covariance(self, angles: Array) -> Array:
        """Of the angles near a maximum, with no direction wider than their whole range."""
        sizes, directions = np.linalg.eigh(self.information(angles))
        return directions / np.maximum(sizes, 1) @ directions.T

    def scattered(self, rng: np.random.Generator) -> Array:
        """A point with no coincidences, at which the tests are better than chance."""
        design = self.design
        sizes = len(design.free_accuracies), len(design.free_strengths), len(self.cells.sizes)
        low, high = (np.repeat(ends, sizes) for ends in ((0.55, 0.05, 0.05), (0.95, 0.5, 0.9)))
        return self.angles(rng.uniform(low, high))

    def _mirrored(self, angles: Array) -> Array:
        """The point with the two states' names swapped."""
        design, values = self.design, self.values(angles[:, None])[0]
        swapped = self.table(values, design.constants)[:, ::-1, 0].copy()
        swapped[: len(design.tests)] = 1 - swapped[: len(design.tests)]
        return self.angles(np.r_[swapped.ravel()[design.free], 1 - values[len(design.free) :, 0]])

    def flat_directions(self, angles: Array) -> Array:
        """The directions, as (angle, direction), in which no cell's probability changes."""
        chances, slopes = self.slopes(angles)
        slopes = slopes / np.sqrt(chances)[:, None]
        shared, own, cells = slopes[:, :-1], slopes[:, -1:], self.cells
        # Each prevalence takes up what it can of a change in the shared parameters.
        taken = cells.by_study(own * shared) / np.maximum(cells.by_study(own**2), TINY)
        if not shared.size:
            return np.zeros((len(angles), 0))
        left = np.linalg.qr(shared - own * taken[cells.study], mode="r")
        largest = np.linalg.norm(left, 2)
        flat = scipy.linalg.null_space(
            left, rcond=FLAT * np.linalg.norm(shared) / max(largest, TINY)
        )
        return np.vstack([flat, -taken @ flat])
