"""Maximum likelihood, with each study's effects integrated out by Laplace's approximation."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, Flags
from dxecon.special import ndtr, ndtri
from dxecon.synthesis.engines import triangles
from dxecon.synthesis.engines.maximum_likelihood import search
from dxecon.synthesis.engines.maximum_likelihood.newton import by_differences
from dxecon.synthesis.engines.triangles import full, matmul, matvec
from dxecon.synthesis.models.cutoffs import intervals, structures
from dxecon.synthesis.models.cutoffs.guide import rough_fit
from dxecon.synthesis.models.cutoffs.likelihood import LOCATIONS, LOG_SCALES, ConditionalLikelihood
from dxecon.synthesis.models.cutoffs.structures import CutoffModel, Parameters

STEP = 1e-4  # of the differences, in coordinates whose units are the rough fit's SDs
FLAT = 1e-2  # a curvature under which the data say nothing of a direction
NEGLIGIBLE = 3e-3  # an SD, or what is left of one given the other effects, that counts as 0
NUMBERS = 200_000  # handled at a time


class LaplaceFit(NamedTuple):
    """The estimate in the likelihood's coordinates, and a factor of its covariance there."""

    likelihood: "LaplaceLikelihood"
    point: Array
    factor: Array
    log_likelihood: float
    faults: list[str]

    def near(self) -> pd.DataFrame:
        """The parameters at the estimate, then a step up and down each column of the factor."""
        return self.likelihood.named(search.stencil(self.point, intervals.STEP * self.factor.T))

    def draws(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        """Of the parameters: normal in each group's logit and its slope, which stays above 0.

        The slope is one over the scale. A location is a cut-off plus the logit there times the
        scale, so the likelihood's ridge is curved in the location and the log scale. Draws that
        are normal in those two would leave it, and give accuracies that the counts rule out.
        """
        steps = rng.standard_normal((size, self.factor.shape[1])) @ self.factor.T
        units, covariance = self.likelihood.guide.sds, self.factor @ self.factor.T
        for location, log_scale in ((0, 2), (1, 3)):
            if variance := covariance[log_scale, log_scale]:
                # From the location to the cut-off whose logit is uncorrelated with the scale.
                lever = covariance[location, log_scale] / variance / units[log_scale]
                change = units[log_scale] * steps[:, log_scale]
                logit = lever + steps[:, location] - lever * change
                error = units[log_scale] * np.sqrt(variance)
                slope = 1 - error * ndtri(ndtr(change / error) * ndtr(1 / error))  # of the estimate
                steps[:, location] = logit / slope - lever
                steps[:, log_scale] = -np.log(slope) / units[log_scale]
        return self.likelihood.named(self.point + steps)


class LaplaceLikelihood:
    """A function of coordinates that have no edge, so that a singular fit is an ordinary point.

    They are the means, the slopes, the free entries of the covariance's factor, and any power. The
    restricted structure has no such entries, and takes the roots of its SDs and two angles.
    """

    def __init__(self, model: CutoffModel) -> None:
        self.model, self.guide = model, rough_fit(model.data)
        rows, columns = np.tril_indices(model.varying)
        free = (rows == columns) | (model.structure != "independent")
        self.rows, self.columns = rows[free], columns[free]
        spread = (self.rows == self.columns) * 0.8
        if model.structure == "restricted":
            spread = np.array([0.9] * 4 + [0, 0])
        self.linear = linear = 4 + len(model.slope_names)
        self.varies: Flags = np.ones((4, 1, 1), np.bool_)
        self.singular = False
        self.start = np.concatenate([np.zeros(linear), spread, np.zeros(int(model.box_cox))])
        self.modes = np.zeros((4, model.data.studies, 1))

    def parameters(self, x: Array) -> Parameters:
        """At (coordinate, point), for cut-offs divided by their centre."""
        model, unit = self.model, self.guide.sds[:, None]
        means, slopes, spread = np.split(x, [4, self.linear])
        widths = model.design.std(axis=0)[:, None]
        slopes = slopes.reshape(2, -1, x.shape[-1]) * unit[LOCATIONS, None] / widths
        factor = np.zeros((4, 4, x.shape[-1]))
        if model.structure == "restricted":
            names = structures.STRUCTURES["restricted"].correlations
            angles = dict(zip(names, np.sin(spread[4:6]), strict=True))
            sds = self.varies * spread[:4, None] ** 2
            factor = sds * structures.correlation_factor(angles, x.shape[-1])
        else:
            factor[self.rows, self.columns] = spread[: len(self.rows)]
        means = self.guide.means[:, None] + unit * means
        return Parameters(means, slopes, unit[:, None] * factor, x[-1] if model.box_cox else None)

    def about(self, point: Array) -> Self:
        """Coordinates that start at this point, and stay on any boundary that it has reached.

        The factor is pivoted, widest effect first. Otherwise a small early entry would leave later
        ones free to turn, and draws along that tangent would be far too wide.
        """
        new, model = copy(self), self.model
        factor = self.parameters(point[:, None]).factor[..., 0] / self.guide.sds[:, None]
        left, waiting = factor @ factor.T, list(range(model.varying))
        entries: dict[tuple[int, int], float] = {}
        new.varies = (left.diagonal() > NEGLIGIBLE**2)[:, None, None]
        while waiting and left.diagonal().max() > NEGLIGIBLE**2:
            pivot = int(left.diagonal().argmax())
            column = left[pivot] / np.sqrt(left[pivot, pivot])
            rows = [pivot] if model.structure == "independent" else waiting
            entries |= {(row, pivot): column[row] for row in rows}
            left = left - np.outer(column, column)
            waiting.remove(pivot)
        new.start, new.singular, new.modes = point, bool(waiting), np.zeros_like(self.modes)
        if model.structure != "restricted":
            new.rows, new.columns = np.array(list(entries), np.intp).reshape(-1, 2).T
            power = point[self.linear + len(self.rows) :]
            new.start = np.concatenate([point[: self.linear], list(entries.values()), power])
        return new

    def named(self, points: Array) -> pd.DataFrame:
        """The parameters in the marker's own units, for each row of coordinates."""
        at = self.parameters(points.T).rescaled(self.model.data.log_centre)
        return pd.DataFrame(self.model.named(at))

    def __call__(self, points: Array) -> Array:
        """At rows that are all close to the first, whose modes start the search for theirs."""
        size = max(1, NUMBERS // len(self.model.data.unit))
        with np.errstate(all="ignore"):  # a point that overflows has no likelihood
            first, modes = self._laplace(points[:1], self.modes)
            if not np.isfinite(first).all():
                return np.full(len(points), -np.inf)
            self.modes = modes
            blocks = (points[start : start + size] for start in range(1, len(points), size))
            return np.concatenate([first, *(self._laplace(block, modes)[0] for block in blocks)])

    def _laplace(self, points: Array, start: Array) -> tuple[Array, Array]:
        at = self.parameters(points.T)
        expected, factor = at.expected(self.model.design), at.factor[:, :, None]
        across, u = factor.swapaxes(0, 1), np.repeat(start, len(points), axis=-1)

        def evaluate(u: Array) -> tuple[ConditionalLikelihood, Array]:
            terms = ConditionalLikelihood(self.model.data, expected + matvec(factor, u), at.power)
            return terms, np.nan_to_num(terms.value() - (u * u).sum(axis=0) / 2, nan=-np.inf)

        def precision_root(curvature: Array) -> triangles.Triangle:
            information = matmul(across, matmul(curvature, factor))
            return triangles.cholesky(triangles.plus_identity(information))

        terms, height = evaluate(u)
        for _ in range(100):
            score, exact, safe = terms.curvatures()
            root = precision_root(exact)
            pivots = np.array([row[-1] for row in root])
            if not (concave := (pivots > 0).all(axis=0)).all():
                root = list(np.where(concave, full(root), full(precision_root(safe))))
            k = full(triangles.inverse(root))
            step = matvec(k.swapaxes(0, 1), matvec(k, matvec(across, score) - u))
            if not abs(step).max() > 1e-10:
                break
            step /= np.maximum(abs(matvec(factor, step)[LOG_SCALES]).max(axis=0), 1)
            for _ in range(30):
                terms, new = evaluate(u + step)
                if not (worse := new < height - 1e-6).any():
                    break
                step = np.where(worse, step / 3, step)
            u, height = u + step, new
        value = (height - np.log(pivots).sum(axis=0)).sum(axis=0)
        found = np.isfinite(value) & (abs(step).max(axis=(0, 1)) < 1e-6)
        return np.where(found, value, -np.inf), u

    def mean_and_score(self, point: Array) -> tuple[float, Array]:
        """The mean of the studies' log-likelihoods at one point, and its gradient."""
        values = self(search.stencil(point, STEP * np.eye(len(point)))) / self.model.data.studies
        if not np.isfinite(values).all():
            return -np.inf, np.zeros_like(point)
        return values[0], search.central_differences(values, STEP)


def maximize(model: CutoffModel) -> LaplaceFit:
    """Fit the cut-off model by maximum likelihood.

    A study's likelihood is the integrand at its mode times det(I + L'HL)^(-1/2), where L is the
    factor of the effects' covariance and H is minus the Hessian of the counts' log-likelihood in
    the effects. A second search runs in coordinates that suit the first one's maximum.

    Parameters
    ----------
    model
        The counts, the covariance structure and the marker's scale.

    Returns
    -------
    LaplaceFit
        Its `faults` say why the estimate cannot be trusted, if it cannot.
    """
    likelihood, studies = LaplaceLikelihood(model), model.data.studies
    first = search.quasi_newton(likelihood.mean_and_score, likelihood.start)
    likelihood = likelihood.about(first.point)
    best = search.quasi_newton(likelihood.mean_and_score, likelihood.start)
    curvature = by_differences(likelihood, 10 * STEP)(best.point[None], np.arange(1))[2][0]
    information, faults = search.ObservedInformation(curvature, flat=FLAT), []
    if not information.is_maximum(studies * best.score):
        faults.append(search.NOT_CONVERGED)
    elif abs(information.flat_directions[: likelihood.linear]).max(initial=0) > 0.1:
        faults.append("the counts do not determine the mean locations and scales")
    log_likelihood = studies * best.value + model.data.log_coefficients()
    return LaplaceFit(likelihood, best.point, information.factor, log_likelihood, faults)
