"""The target `population`: averaging over the clinical settings that studies are drawn from.

A model's `settings` section is another thing, and is in `spec/sections/settings.py`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dxecon.graph.expressions.nodes import Expression, behind
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.expressions.substitution import Substitution, Variable, binding, given
from dxecon.graph.streams import Array
from dxecon.special import expit, logit, ndtri

SETTING = "clinical setting"  # the axis of all that has yet to be averaged over settings
OVER_SETTINGS = "it is averaged over settings by numerical integration"
SOBOL_POINTS = 2048


@dataclass(frozen=True)
class Setting(Variable):
    """A deviate that places a setting. It has a value only while settings are averaged over.

    It is both the value's definition and its node, whose arguments are the `spreads`.
    """

    deviates: tuple[str, ...] = ()  # all those of its evidence
    spreads: tuple[str, ...] = ()
    inputs: frozenset[str] = frozenset()

    def expression(self, scope: Values) -> Expression:
        return self.of(*map(scope.expression, self.spreads))

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments | {self.name, SETTING}

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return np.zeros(1)


def _settings(nodes: Iterable[Expression]) -> dict[tuple[str, ...], Expression]:
    """For each evidence whose settings are open behind these: its deviates, and the node of one."""
    found = {n.kind.deviates: n for n in behind(nodes, SETTING) if isinstance(n.kind, Setting)}
    return dict(sorted(found.items(), key=lambda item: item[0]))


def open_settings(scope: Values, names: Iterable[str]) -> list[tuple[str, ...]]:
    """The deviates that these values still have to be averaged over, by evidence."""
    return list(_settings(map(scope.expression, names)))


def _deviates(node: Expression) -> list[str]:
    return [name for deviates in _settings([node]) for name in deviates]


def _at(rows: Rows, node: Expression, deviates: Sequence[str], point: Array) -> Array:
    return rows[binding(dict(zip(deviates, map(given, point), strict=True)))(node)]


def average(rows: Rows, node: Expression) -> Array:
    """The mean of a node over settings, within each row."""
    deviates = _deviates(node)
    spread = max(rows[sd].max() for setting in _settings([node]).values() for sd in setting.args)
    mean = np.zeros(1)
    for point, weight in _quadrature(len(deviates), float(spread)):
        mean = mean + weight * _at(rows, node, deviates, point)
    return mean


def average_chance(rows: Rows, chance: Expression) -> Array:
    """`average` for one probability, in one dimension if its logit is linear in the deviates."""
    if (line := _logit_line(rows, chance, _deviates(chance))) is None:
        return average(rows, chance)
    sd = np.sqrt((line[1:] ** 2).sum(axis=0))
    return sum((w * expit(line[0] + sd * z) for (z,), w in _quadrature(1, sd.max())), np.zeros(1))


def average_through(rows: Rows, node: Expression, groups: Sequence[Sequence[Expression]]) -> Array:
    """`average`, where settings act only through these probabilities and no result mixes groups.

    If their logits are linear in the deviates, each group is normal in no more dimensions than it
    has members, and the groups can share one set of points.
    """
    deviates = _deviates(node)
    centres: dict[Expression, Array] = {}
    loadings: dict[Expression, Array] = {}
    for chances in filter(None, groups):
        found = (_logit_line(rows, chance, deviates) for chance in chances)
        if len(lines := [line for line in found if line is not None]) < len(chances):
            return average(rows, node)
        stacked = np.array(np.broadcast_arrays(*lines))  # (chance, centre or deviate, row)
        sizes, axes = np.linalg.eigh(np.einsum("idr,jdr->rij", stacked[:, 1:], stacked[:, 1:]))
        rank = (sizes.max(axis=0) > 1e-12).sum()
        factors = (axes * np.sqrt(np.maximum(sizes, 0))[:, None])[..., ::-1][..., :rank]
        centres |= dict(zip(chances, stacked[:, 0], strict=True))
        loadings |= dict(zip(chances, factors.transpose(1, 0, 2), strict=True))
    dimensions = max(1, *(own.shape[-1] for own in loadings.values()))
    spread = max(np.sqrt((own**2).sum(axis=-1)).max() for own in loadings.values())
    mean = np.zeros(1)
    for point, weight in _quadrature(dimensions, spread):
        there = {
            chance: given(expit(centres[chance] + own @ point[: own.shape[-1]]))
            for chance, own in loadings.items()
        }
        mean = mean + weight * rows[Substitution([SETTING], there.get)(node)]
    return mean


def _logit_line(rows: Rows, chance: Expression, deviates: Sequence[str]) -> Array | None:
    """The logit at the centre, then its slope in each deviate; or None if it is not linear."""
    trial = 1.3 * np.cos(1 + np.arange(len(deviates)))
    points = np.vstack([np.zeros(len(deviates)), np.eye(len(deviates)), trial])
    found = [logit(_at(rows, chance, deviates, point)) for point in points]
    centre, *along, tried = np.broadcast_arrays(*found)
    with np.errstate(invalid="ignore"):
        slopes = np.array(along) - centre
        linear = (np.abs(centre + np.tensordot(trial, slopes, 1) - tried) < 1e-6).all()
    return np.concatenate([centre[None], slopes]) if linear else None


def sobol_normals(dimensions: int) -> Array:
    """Evenly spread standard normals, (dimension, point), with exact means and covariances."""
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(dimensions, seed=0).random(SOBOL_POINTS // 2)).T
    points = np.hstack([half, -half])
    return np.linalg.solve(np.linalg.cholesky(points @ points.T / SOBOL_POINTS), points)


def _quadrature(dimensions: int, spread: float) -> Iterator[tuple[Array, float]]:
    """Points and weights for the mean over independent standard normals.

    Up to two dimensions this is the trapezoid rule, whose error for expit(m + s z) falls as
    exp(-2 pi^2 / (s h)): the step h keeps it under 1e-6. Above two it is a Sobol rule.
    """
    if dimensions > 2:
        points, weights = sobol_normals(dimensions).T, np.ones(SOBOL_POINTS)
    else:
        step = float(np.clip(0.85 / max(spread, 1e-3), 0.15, 0.7))
        axis = step * np.arange(-int(5.7 / step), int(5.7 / step) + 1)
        points = np.stack(np.meshgrid(*[axis] * dimensions), axis=-1).reshape(-1, dimensions)
        points = points[(points**2).sum(axis=-1) <= 5.7**2]
        weights = np.exp(-(points**2).sum(axis=-1) / 2)
    return zip(points, weights / weights.sum(), strict=True)
