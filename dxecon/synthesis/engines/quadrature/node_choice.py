"""How many quadrature nodes each study needs for a posterior, judged at points drawn from it.

A constant error in the log-likelihood cancels from a posterior, so it is the error's SD over the
points that counts: it bounds the bias of any posterior mean, in posterior SDs. An error that is
smooth in the parameters can be fitted and taken off, and then only what is left of it counts.

The points are "probes", and a "rung" is a place on the ladder of numbers of nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.engines.quadrature.likelihood import STUDY, Counts, study_log_likelihoods

PROBES = 100  # posterior points at which the quadrature is checked
FINEST_GRID = 9**4  # nodes in all; a study that needs more is cheaper by NUTS
FARTHEST = 4.5  # SDs of the probes; a trend is level beyond


def node_ladder(effects: int) -> tuple[int, ...]:
    """Nodes an axis, from rough to fine. With two effects one node stands for `expansion`."""
    return (1, 5, 9, 15, 25, 41, 67) if effects <= 2 else (1, 3, 5, 7, 9, 13, 17)


class Trend(NamedTuple):
    """A polynomial in the standardised coordinates: quadratic, if the probes can bear that."""

    centre: Array
    scale: Array
    coefficients: Array

    def __call__(self, z: Array) -> Array:
        x = _standardised(z, self.centre, self.scale)
        if len(self.coefficients) == len(x):
            return self.coefficients @ x
        form = np.zeros((len(x), len(x)))
        form[np.tril_indices(len(x))] = self.coefficients
        return np.einsum("in,in->n", x, form @ x)


def _standardised(z: Array, centre: Array, scale: Array) -> Array:
    """A row of ones, and a row for each coordinate."""
    return np.vstack([np.ones(len(z)), ((z - centre) / scale).T.clip(-FARTHEST, FARTHEST)])


def _terms(z: Array, centre: Array, scale: Array) -> Array:
    x = _standardised(z, centre, scale)
    i, j = np.tril_indices(len(x))
    return x[i] * x[j] if len(i) <= PROBES / 3 else x


class _Rungs:
    """Each study's log-likelihood at the probes on each rung, worked out when first needed."""

    def __init__(self, parameters: Array, counts: Counts) -> None:
        effects, self._studies = counts.design.effects, np.arange(counts.total.shape[STUDY])
        # With two effects one node has Laplace's next term, and only seven surely improve on it.
        ladder = (1, 7, 11, 17, 27, 41, 67) if effects <= 2 else node_ladder(effects)
        self.nodes = np.array([nodes for nodes in ladder if nodes**effects <= FINEST_GRID])
        self._values = np.empty((len(parameters), len(self.nodes), len(self._studies)))
        self._known = np.zeros(self._values.shape[1:], bool)
        self._parameters, self._counts = parameters, counts

    def __getitem__(self, rung: Integers) -> Array:
        """As (probe, study), given a rung for each study."""
        missing = ~self._known[rung, self._studies]
        for level in np.unique(rung[missing]):
            group = missing & (rung == level)
            self._values[:, level, group] = study_log_likelihoods(
                self._parameters, self._counts.take_studies(group), int(self.nodes[level])
            )
            self._known[level, group] = True
        return self._values[:, rung, self._studies]

    def enough(self, tolerance: float) -> tuple[Integers, float]:
        """Rungs that are within `tolerance` of the next ones, if any are, and the SD reached."""
        top = np.full(len(self._studies), len(self.nodes) - 2)
        return _climb(lambda rung: self[rung] - self[rung + 1], top, tolerance)


def _climb(
    errors_on: Callable[[Integers], Array], top: Integers, tolerance: float
) -> tuple[Integers, float]:
    """The studies that add most to the total error climb first."""
    rung = np.zeros_like(top)
    while True:
        errors = errors_on(rung)
        error, own = errors.sum(axis=STUDY).std(), errors.std(axis=0) * (rung < top)
        moved = (own > own.max() / 3) & (error > tolerance)
        if not moved.any():
            return rung, float(error)
        rung += moved


def choose_nodes(parameters: Array, counts: Counts, tolerance: float) -> tuple[Integers, float]:
    """Nodes for each study such that the error has an SD under `tolerance`, and the SD reached."""
    rungs = _Rungs(parameters, counts)
    rung, error = rungs.enough(tolerance)
    return rungs.nodes[rung], error


def choose_nodes_and_trend(
    z: Array, parameters: Array, counts: Counts, tolerance: float
) -> tuple[Integers, Trend, float]:
    """Fewer nodes than `choose_nodes`, a trend to add for what they miss, and the SD of the error.

    `z` has the probes' coordinates. Each probe's error is judged by the trend through the others.
    """
    rungs = _Rungs(parameters, counts)
    top, error = rungs.enough(tolerance)
    finest, centre, scale = rungs[top + 1], z.mean(axis=0), z.std(axis=0)
    terms = _terms(z, centre, scale).T
    fitter = np.linalg.pinv(terms)
    residual = np.eye(len(z)) - terms @ fitter
    left_out = residual / residual.diagonal()[:, None]
    rung, _ = _climb(lambda rung: left_out @ (finest - rungs[rung]), top, tolerance)
    missed = (finest - rungs[rung]).sum(axis=STUDY)
    return rungs.nodes[rung], Trend(centre, scale, fitter @ (missed - missed.mean())), error
