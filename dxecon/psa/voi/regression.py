"""The value of information by regression (Strong et al. 2014, Med Decis Making 34:311).

Each strategy's net benefit against the best is regressed on what would be learnt. The value of
learning it is the mean over draws of the highest fitted gain, or 0 if none gains.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.results.net_benefit import DRAW, STRATEGY, mean

KNOTS = 10
MOST_TERMS = 300
DRAWS_FOR_A_TERM = 10
MOST_RIVALS = 30
GUIDING_DRAWS = 1_000  # on which those are chosen
WARINESS = 1.4  # each degree of freedom counts this much, as plain GCV is apt to overfit

Term = tuple[tuple[int, int], ...]  # for each variable in a product: which, and which function


class Smoother:
    """A penalised tensor-product spline of some variables, given as (variable, draw).

    Each variable has a ladder of functions: a straight line, then ever wavier natural splines.
    A term is a product of them, and its roughness the product of (1 + rung). The smoothest terms
    are kept, which for many variables means main effects and simple interactions.
    """

    def __init__(self, variables: Array) -> None:
        count = variables.shape[DRAW]
        ladders = [_ladder(values) for values in variables if np.ptp(values)]
        budget = min(MOST_TERMS, 10 * len(ladders) ** 2, count // DRAWS_FOR_A_TERM)
        terms = list(islice(_terms([len(ladder) for ladder in ladders]), max(budget, len(ladders))))
        design = np.empty((len(terms), count))
        for row, (roughness, term) in zip(design, terms, strict=True):
            row[:] = math.prod(ladders[variable][rung - 1] for variable, rung in term)
            row -= row.mean()
            row *= 1e3 if roughness == 2 else roughness**-1.5  # straight lines go unpenalised
        sizes, directions = np.linalg.eigh(design @ design.T)
        kept = sizes > 1e-13 * sizes.max(initial=0)
        self._sizes = sizes[kept] / count
        # Their product is an orthonormal basis, which takes longer to form than all its uses do.
        self._rotation, self._design = (directions[:, kept] / np.sqrt(sizes[kept])).T, design

    def fit(self, values: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The fitted values, and the same smoothing as a function of any others."""
        count, centred = len(values), values - values.mean()
        parts = self._parts(centred)
        shrink = self._sizes / (self._sizes + np.logspace(-10, 1, 45)[:, None])
        left = max(centred @ centred - parts @ parts, 0) + (1 - shrink) ** 2 @ parts**2
        freedom = np.maximum(count - WARINESS * (1 + shrink.sum(axis=-1)), 1e-9)
        chosen = shrink[(left / freedom**2).argmin()]

        def smooth(other: Array) -> Array:
            return other.mean() + self._joined(chosen * self._parts(other - other.mean()))

        return values.mean() + self._joined(chosen * parts), smooth

    def unpenalised(self, values: Array, draws: slice) -> Array:
        """A rough fit to each row of `values`, in some of the draws."""
        means = values.mean(axis=DRAW)[:, None]
        return means + self._joined(self._parts(values - means), draws)

    def _parts(self, centred: Array) -> Array:
        """Values by draw, as amounts of each function of the basis."""
        return (centred @ self._design.T) @ self._rotation.T

    def _joined(self, parts: Array, draws: slice = slice(None)) -> Array:
        return (parts @ self._rotation) @ self._design[:, draws]


Smoothers = Smoother | Callable[[int, int], Smoother]  # or one for each strategy against another


def _ladder(values: Array) -> Array:
    """Functions of one variable with mean 0 and variance 1, uncorrelated, the smoothest first."""
    from scipy.interpolate import CubicSpline

    line = (values - values.mean()) / values.std()
    knots = np.unique(np.quantile(line, np.linspace(0, 1, KNOTS), method="nearest"))
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-9]
    if len(knots) < 3:
        return line[None]
    waves = np.cos(np.pi * np.outer(np.linspace(0, 1, len(knots)), np.arange(2, len(knots))))
    splines = CubicSpline(knots, waves, bc_type="natural")(line)
    functions = np.linalg.qr(np.column_stack([np.ones_like(line), line, splines]))[0]
    return functions.T[1:] * np.sqrt(len(line))


def _terms(heights: list[int]) -> Iterator[tuple[int, Term]]:
    """Every term with its roughness, the smoothest first."""
    waiting: list[tuple[int, int, Term]] = [(1, 0, ())]
    while waiting:
        roughness, _, term = heapq.heappop(waiting)
        last, rung = term[-1] if term else (-1, 0)
        if term:
            yield roughness, term
            if rung < heights[last]:
                higher = (*term[:-1], (last, rung + 1))
                heapq.heappush(waiting, (roughness // (rung + 1) * (rung + 2), len(term), higher))
        for variable in range(last + 1, len(heights)):
            heapq.heappush(waiting, (2 * roughness, len(term) + 1, (*term, (variable, 1))))


def _most_gainful(gains: Array) -> list[int]:
    """Up to `MOST_RIVALS` rows, each chosen for what it adds to the highest of those before it.

    Chosen each on its own merits, they would be near copies, and miss gains in other directions.
    """
    rows = np.unique(gains.argmax(axis=STRATEGY))
    chosen, highest = dict[int, None](), np.zeros(gains.shape[DRAW])
    for _ in range(MOST_RIVALS):
        row = int(rows[np.maximum(gains[rows], highest).sum(axis=DRAW).argmax()])
        chosen[row], highest = None, np.maximum(highest, gains[row])
    return list(chosen)


def information(benefit: Array, smoother: Smoothers) -> tuple[float, float]:
    """The value of information and its standard error, from net benefit as (strategy, draw).

    The error is that of the mean of each draw's influence, which is its fitted gain plus its
    pull on the fits that matter.
    """
    expected = mean(benefit)
    best = int(expected.argmax())
    gains = benefit - benefit[best]
    # A strategy that beats the best in no draw cannot beat it on average over any of them.
    upside = np.maximum(gains, 0).mean(axis=DRAW)
    rivals = [at for at in np.argsort(-upside, kind="stable") if upside[at] > 0]
    if not rivals:
        return 0.0, 0.0
    if len(rivals) > MOST_RIVALS:
        some = slice(None, None, -(-gains.shape[DRAW] // GUIDING_DRAWS))
        guide = gains[:, some] if callable(smoother) else smoother.unpenalised(gains, some)
        rivals = [rivals[at] for at in _most_gainful(guide[rivals])]
    fits = [
        (smoother(int(at), best) if callable(smoother) else smoother).fit(gains[at])
        for at in rivals
    ]
    fitted = np.array([np.zeros(benefit.shape[DRAW]), *(values for values, _ in fits)])
    gain, winner = fitted.max(axis=STRATEGY), fitted.argmax(axis=STRATEGY)
    influence = gain + sum(
        smooth((winner == row + 1).astype(float)) * (gains[at] - values)
        for row, (at, (values, smooth)) in enumerate(zip(rivals, fits, strict=True))
    )
    return float(gain.mean()), float(monte_carlo_error(influence))
