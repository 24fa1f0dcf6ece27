"""The bivariate likelihood, and that of any binomial mixed model, by adaptive quadrature.

In the bivariate model (Chu and Cole 2006, J Clin Epidemiol 59:1331) a study has
tp ~ Binomial(diseased, expit(eta1)) and tn ~ Binomial(healthy, expit(eta2)), with

    eta1 = m1 + a u1,    eta2 = m2 + b u1 + c u2,    u1 and u2 independent standard normal,

and a row of parameters is (m1, m2, a, b, c). `design` gives the general form. A study's likelihood
is the integral over u, which is taken by Gauss-Hermite quadrature about the integrand's mode. Start
at `log_likelihood`. Every function takes many rows of parameters at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from dxecon.graph.streams import Array, Flags, Integers
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.binomial import log_coefficients
from dxecon.synthesis.engines.design import BIVARIATE, CovarianceStructure, Design, marginal
from dxecon.synthesis.engines.quadrature.expansion import expanded
from dxecon.synthesis.engines.samplers.conditional import independent_chains
from dxecon.synthesis.engines.triangles import Triangle, dot

ROW, STUDY = -2, -1  # arrays end in (row of parameters, study); the axes of the nodes come first
BLOCK = 60_000  # numbers handled at a time, so that they stay in the processor's cache
FEW_MATRICES = 100
ROWS = 2048  # expanded at a time
LARGEST_EXPONENT = 600.0  # the binomial kernel is flat or zero long before exp overflows


@dataclass(frozen=True)
class Counts:
    """Correct results and people tested, as (cell, data set, study), and the model for them.

    In the bivariate model cell 0 is the diseased and cell 1 the healthy. A cell of nobody adds
    nothing. A single data set serves every row of parameters; several are paired with the rows.
    """

    correct: Array
    total: Array
    design: Design = BIVARIATE

    def take(self, rows: slice | Integers | Flags) -> Self:
        """The data sets that go with these rows of parameters."""
        if self.correct.shape[ROW] == 1:
            return self
        return replace(self, correct=self.correct[:, rows], total=self.total[:, rows])

    def take_studies(self, studies: slice | Integers | Flags) -> Self:
        """Some of the studies, with their part of the design."""
        design = self.design.take_studies(studies)
        correct, total = (np.ascontiguousarray(x[..., studies]) for x in (self.correct, self.total))
        return type(self)(correct, total, design)

    @cached_property
    def distinct(self) -> tuple[Self, Integers]:
        """Each different study once, and which of those each study is. Tiny studies often agree."""
        studies = self.total.shape[STUDY]
        if self.total.shape[ROW] > 1 or self.design.fixed.shape[STUDY] > 1:
            return self, np.arange(studies)
        cells = np.concatenate([self.correct, self.total])[:, 0]
        keys = list(zip(*cells.tolist(), strict=True))  # far quicker than `np.unique` on an axis
        positions = {key: at for at, key in enumerate(keys)}
        kept = sorted(positions)
        ranks = {key: rank for rank, key in enumerate(kept)}
        some = self.take_studies(np.array([positions[key] for key in kept], np.intp))
        return some, np.array([ranks[key] for key in keys], np.intp)

    def normal_approximation(self, added: Array | float = 0.5) -> tuple[Array, Array]:
        """Empirical logits and their precisions. These guide searches and enter no result."""
        right, wrong = self.correct + added, self.total - self.correct + added
        return np.log(right / wrong), (self.total > 0) * right * wrong / (right + wrong)

    def log_coefficients(self) -> float:
        """The logarithm of the product of the binomial coefficients."""
        return log_coefficients(self.total, self.correct, self.total - self.correct)


def logits(parameters: Array, *u: Array, design: Design = BIVARIATE) -> Array:
    """Each cell's logit, as (cell, row, study), at the study effects u."""
    return _shifted(design.centres(parameters), triangles.times(design.factor(parameters), u))


def _shifted(centres: Array, shifts: Sequence[Array]) -> Array:
    eta = np.empty((len(centres), *np.broadcast_shapes(centres[0].shape, shifts[0].shape)))
    for effect, shift in enumerate(shifts):
        np.add(centres[effect :: len(shifts)], shift, out=eta[effect :: len(shifts)])
    return eta


class Cell(NamedTuple):
    """One binomial kernel near the mode, turned so that its probability there is at most 1/2.

    Neither it nor its complement then rounds to 0.
    """

    sign: Array
    events: Array
    total: Array
    probability: Array

    def change(self, moves: Sequence[Array]) -> tuple[Array, Array]:
        """The change in the log kernel, and the growth of 1 + odds, as the turned logit moves.

        On a grid each of `moves` has one axis, so their exponentials are few.
        """
        moves = [np.minimum(move, LARGEST_EXPONENT / len(moves)) for move in moves]
        growth = reduce(np.multiply, map(np.exp, moves), self.probability)
        growth += 1 - self.probability
        change = np.log(growth)
        change *= -self.total
        change += self.events * sum(moves[:-1])  # on a grid this lacks the last axis, so is small
        change += self.events * moves[-1]
        return change, growth

    def slope(self, growth: Array) -> Array:
        """The kernel's first derivative in the logit. It takes the place of `growth`."""
        slope = np.divide(self.sign * self.total * (1 - self.probability), growth, out=growth)
        slope -= self.sign * (self.total - self.events)
        return slope

    def slopes(self, growth: Array) -> tuple[Array, Array]:
        """The kernel's first derivative in the logit, and minus its second. See `slope`."""
        q = (1 - self.probability) / growth
        q *= 1 - q
        q *= self.total
        return self.slope(growth), q


class Integrand(NamedTuple):
    """Each study's integrand in coordinates x in which it is close to a standard normal.

    The effects are u = mode + scale x, which moves the logits by load x. Both matrices are lower
    triangular, so on a grid of k nodes an axis the first logit costs k evaluations, the second
    k^2, and so on.
    """

    mode: Array
    scale: Array
    load: Array
    cells: Array
    log_peak: Array

    @classmethod
    def around_mode(cls, parameters: Array, counts: Counts) -> Self:
        """Centred on each study's most likely effects, and scaled by the curvature there."""
        design, studies = counts.design, counts.total.shape[STUDY]
        entries = np.repeat(parameters.T[design.coefficients :, :, None], studies, STUDY)
        factor, centres = triangles.triangle(entries, design.effects), design.centres(parameters)
        mode = _find_mode(centres, factor, counts)
        eta = _shifted(centres, triangles.times(factor, mode))
        turned, distance = eta > 0, abs(eta)
        odds = np.exp(-distance)
        p = odds / (1 + odds)
        events = np.where(turned, counts.total - counts.correct, counts.correct)
        weights = design.by_effect(counts.total * p * (1 - p))
        scale = triangles.inverse(triangles.curvature_root(factor, list(weights)))
        load = [
            dot(row[j:], triangles.column(scale, j, j)) for row in factor for j in range(len(row))
        ]
        kernel = (events * distance + counts.total * np.log1p(odds)).sum(axis=0)
        return cls(
            np.array(mode),
            np.array([entry for row in scale for entry in row]),
            np.array(load),
            np.array([1 - 2.0 * turned, events, np.broadcast_to(counts.total, p.shape), p]),
            np.log(reduce(np.multiply, [row[-1] for row in scale])) - kernel - dot(mode, mode) / 2,
        )

    def kernels(self) -> list[Cell]:
        """Each cell's binomial kernel."""
        return [Cell(*cell) for cell in self.cells.swapaxes(0, 1)]

    def effects(self, x: Sequence[Array]) -> list[Array]:
        """The effects u at the coordinates x."""
        scale = triangles.triangle(self.scale, len(x))
        return [dot([1, *x], [mode, *row]) for mode, row in zip(self.mode, scale, strict=True)]

    def effect_lines(self) -> Array:
        """The same as coefficients on 1 and each x: (effect, term, row, study)."""
        scale = triangles.full(triangles.triangle(self.scale, len(self.mode)))
        return np.concatenate([self.mode[:, None], scale], axis=1)

    def effects_at_nodes(self, nodes: int) -> list[Array]:
        """The effects u on the grid that `integrate` uses."""
        return self.effects(_grid(nodes, len(self.mode))[0])

    def log_height(self, x: Sequence[Array]) -> tuple[Array, list[Array]]:
        """The log integrand less `log_peak`, and each cell's `growth`."""
        size, cells = len(x), self.kernels()
        load = triangles.triangle(self.load, size)
        height, growths = dot(self.mode, self.mode) / 2, [np.empty(0)] * len(cells)
        for effect, u in enumerate(self.effects(x)):
            u *= u
            u *= -0.5
            u += height
            height = u
            for index in range(effect, len(cells), size):
                moves = [cells[index].sign * entry * x[j] for j, entry in enumerate(load[effect])]
                change, growths[index] = cells[index].change(moves)
                height += change
        return height, growths

    def integrate(self, nodes: int) -> tuple[Array, Array, list[Array]]:
        """The log integral, then the nodes' unnormalised weights and each cell's `growth`."""
        x, log_weights = _grid(nodes, len(self.mode))
        height, growths = self.log_height(x)
        height += log_weights
        weights = np.exp(height, out=height)
        total = weights.reshape(-1, *self.log_peak.shape).sum(axis=0)
        return self.log_peak + np.log(total), weights, growths


def effect_step(
    design: Design, factor: Triangle, weights: Array, residuals: Array, u: Sequence[Array] = ()
) -> list[Array]:
    """Newton's step for the effects from u, or else from 0: (I + L'WL)^-1 (L' residuals - u)."""
    weights, residuals = design.by_effect(weights), design.by_effect(residuals)
    if design.effects > 2 and residuals[0].size <= FEW_MATRICES:
        return _stacked_step(triangles.full(factor), weights, residuals, u)
    root = triangles.curvature_root(factor, list(weights))
    gradient = triangles.transposed_times(factor, list(residuals))
    for entry, effect in zip(gradient, u, strict=False):
        entry -= effect
    return triangles.solve(root, triangles.solve_transposed(root, gradient))


def _stacked_step(
    factor: Array, weights: Array, residuals: Array, u: Sequence[Array]
) -> list[Array]:
    """The same by LAPACK. With few matrices the time goes on calls, and this makes few."""
    curvature = np.einsum("ki...,kj...->ij...", factor * weights[:, None], factor).T
    gradient = np.einsum("ki...,k...->i...", factor, residuals) - (u or 0)
    step = np.linalg.solve(curvature + np.eye(len(factor)), gradient.T[..., None])
    return list(step[..., 0].T)


def _find_mode(centres: Array, factor: Triangle, counts: Counts) -> list[Array]:
    """Each study's most likely effects, by Newton's method from the normal approximation."""
    observed, precision = counts.normal_approximation()
    u = effect_step(counts.design, factor, precision, precision * (observed - centres))
    _refine(u, centres, factor, counts, steps=100)
    return u


def _refine(u: list[Array], centres: Array, factor: Triangle, counts: Counts, steps: int) -> None:
    """Move u to the mode in place. Once most studies are there, the others go on alone."""
    while steps := steps - 1:
        p = _shifted(centres, triangles.times(factor, u))
        p = 1 / (1 + np.exp(np.minimum(-p, LARGEST_EXPONENT)))
        expected = counts.total * p
        step = effect_step(counts.design, factor, expected * (1 - p), counts.correct - expected, u)
        # A move of d logits is safe up to 1. Cutting more to 1 + log d saves a line search.
        move = reduce(np.maximum, map(abs, triangles.times(factor, step)))
        length = np.maximum(move, 1)
        damping = (1 + np.log(length)) / length
        for effect, along in zip(u, step, strict=True):
            effect += damping * along
        far = move > 0.01  # what is left is of the order of this step's square
        if not far.any():
            return
        if move.size > 1000 and far.mean() < 0.5:
            break
    else:
        return
    at = np.flatnonzero(far)

    def of_cells(cells: Array) -> Array:
        return np.broadcast_to(cells, p.shape).reshape(len(p), -1).take(at, axis=STUDY)

    own, entries = [x.take(at) for x in u], [[x.take(at) for x in row] for row in factor]
    few = Counts(of_cells(counts.correct), of_cells(counts.total), counts.design)
    _refine(own, of_cells(centres), entries, few, steps)
    for effect, values in zip(u, own, strict=True):
        effect.put(at, values)


@cache
def _grid(nodes: int, effects: int) -> tuple[list[Array], Array]:
    """Nodes on an axis for each effect, and log weights for an integrand with its own density."""
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    log_weights = np.log(weights / weights.sum()) + points**2 / 2
    shapes = [[nodes if i == j else 1 for j in range(effects + 2)] for i in range(effects)]
    axes = [points.reshape(shape) for shape in shapes]
    return axes, reduce(np.add, map(log_weights.reshape, shapes))


@cache
def linear_terms(nodes: int, effects: int) -> Array:
    """1 and each coordinate, at every node of that grid in turn: (term, node)."""
    return np.reshape(np.broadcast_arrays(1.0, *_grid(nodes, effects)[0]), (effects + 1, -1))


def blocks(
    parameters: Array, counts: Counts, nodes: int
) -> Iterator[tuple[slice, slice, Integrand]]:
    """The integrands in pieces that fit the cache, each with its rows and its studies."""
    cells, _, studies = counts.total.shape
    # With four effects a piece takes so many calls that a larger one repays leaving the cache.
    room = max(16, BLOCK * (counts.design.effects - 1) // nodes**counts.design.effects)
    height = max(1, room // studies)
    width = studies if height > 1 else -(-studies // max(1, studies // room))
    # Modes need no nodes, so they are found for many pieces at once.
    many = max(1, BLOCK // (2 * cells * studies))
    many -= many % height if many > height else 0
    for first in range(0, len(parameters), many):
        rows = slice(first, first + many)
        whole = Integrand.around_mode(parameters[rows], counts.take(rows))
        count = len(whole.log_peak)
        for top in range(0, count, height):
            bottom = min(top + height, count)
            for left in range(0, studies, width):
                some = slice(left, left + width)
                piece = Integrand(*(array[..., top:bottom, some] for array in whole))
                yield slice(first + top, first + bottom), some, piece


def _reduced(parameters: Array, counts: Counts) -> Iterator[tuple[Integers, Array, Counts]]:
    """Groups of studies, each with its own model: a study of one test needs only two effects."""
    design, everyone = counts.design, np.arange(counts.total.shape[STUDY])
    seen = design.by_effect(counts.total).reshape(design.effects // 2, -1, len(everyone)).sum(1) > 0
    alone = seen & (seen.sum(axis=0) < len(seen))
    if not alone.any():
        yield everyone, parameters, counts
    elif (others := everyone[~alone.any(axis=0)]).size:
        yield others, parameters, counts.take_studies(others)
    for test in np.flatnonzero(alone.any(axis=STUDY)).tolist():
        some = counts.take_studies(alone[test])
        cells = np.arange(len(some.total)) % design.effects // 2 == test
        own = replace(
            design, fixed=some.design.fixed[cells], structure=CovarianceStructure.unstructured(2)
        )
        rows = marginal(parameters, design.effects, [2 * test, 2 * test + 1])
        yield everyone[alone[test]], rows, Counts(some.correct[cells], some.total[cells], own)


def _integrals(
    parameters: Array, counts: Counts, nodes: int
) -> Iterator[tuple[slice, Integers, Array]]:
    for group, own, some in _reduced(parameters, counts):
        if nodes == 1 and some.design.effects == 2:
            guide = some.normal_approximation()
            for first in range(0, len(own), ROWS):
                rows = slice(first, first + ROWS)
                yield rows, group, expanded(own[rows], some.correct, some.total, guide, some.design)
        else:
            for rows, studies, integrand in blocks(own, some, nodes):
                yield rows, group[studies], integrand.integrate(nodes)[0]


def study_log_likelihoods(parameters: Array, counts: Counts, nodes: int) -> Array:
    """The terms of `log_likelihood`, which takes the same arguments, as (row, study)."""
    counts, which = counts.distinct
    values = np.empty((len(parameters), counts.total.shape[STUDY]))
    for rows, studies, integrals in _integrals(parameters, counts, nodes):
        values[rows, studies] = integrals
    return values[:, which]


def log_likelihood(parameters: Array, counts: Counts, nodes: int) -> Array:
    """The sum over studies of log E[product over cells of p^y (1 - p)^(n - y)].

    A cell has y right results among n people, p is the expit of its logit, and the expectation is
    over the study effects u. Add `Counts.log_coefficients` for the full log-likelihood.

    Parameters
    ----------
    parameters
        As (row, parameter); in the bivariate model a row is (m1, m2, a, b, c).
    counts
        The studies and their design.
    nodes
        The number of quadrature nodes for each study effect.

    Returns
    -------
    numpy.ndarray
        One value for each row.

    Examples
    --------
    One study with 8 of 10 right in each group, at 0.8 for both and with no spread:

    >>> counts = Counts(correct=np.full((2, 1, 1), 8.0), total=np.full((2, 1, 1), 10.0))
    >>> row = np.array([[np.log(4), np.log(4), 0, 0, 0]])
    >>> log_likelihood(row, counts, nodes=9).round(3).tolist()  # 16 log 0.8 + 4 log 0.2
    [-10.008]
    """
    counts, which = counts.distinct
    values, repeats = np.zeros(len(parameters)), np.bincount(which)
    for rows, studies, integrals in _integrals(parameters, counts, nodes):
        values[rows] += integrals @ repeats[studies]
    return values


def draw_study_logits(parameters: Array, counts: Counts, rng: np.random.Generator) -> Array:
    """One draw of each study's logits given its counts and each row, as (cell, row, study)."""
    integrand = Integrand.around_mode(parameters, counts)
    point = independent_chains(
        lambda x: integrand.log_height(list(x))[0], integrand.mode.shape, rng, steps=80, freedom=3
    )
    return logits(parameters, *integrand.effects(list(point)), design=counts.design)
