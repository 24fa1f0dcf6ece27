"""The target `population`: averaging over the clinical settings that studies are drawn from.

A model's `settings` section is another thing, and is in `decision/settings.py`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.special import expit, logit, ndtri

SOBOL_POINTS = 2048


@dataclass(frozen=True)
class Setting:
    """A deviate that places a setting. It has a value only while settings are averaged over."""

    names: tuple[str, ...]  # all the deviates of its evidence
    spreads: tuple[str, ...]
    inputs: frozenset[str] = frozenset()

    def evaluate(self, scope: Scope) -> Array:
        return np.zeros(1)


def open_settings(scope: Scope, names: frozenset[str]) -> list[Setting]:
    """The settings that these values still have to be averaged over, one for each evidence."""
    nodes = (scope.graph.values[name].node for name in sorted(scope.graph.behind(names)))
    return list(dict.fromkeys(node for node in nodes if isinstance(node, Setting)))


def average(scope: Scope, settings: Sequence[Setting], compute: Callable[[Scope], Array]) -> Array:
    """The mean of `compute` over settings, within each row."""
    names = [name for setting in settings for name in setting.names]
    spread = max(scope[name].max() for setting in settings for name in setting.spreads)
    mean = np.zeros(1)
    for point, weight in _quadrature(len(names), float(spread)):
        mean = mean + weight * compute(scope.at(dict(zip(names, point, strict=True))))
    return mean


def average_chance(
    scope: Scope, settings: Sequence[Setting], chance: Callable[[Scope], Array]
) -> Array:
    """`average` for one probability, in one dimension if its logit is linear in the deviates."""
    if (line := _logit_line(scope, settings, chance)) is None:
        return average(scope, settings, chance)
    sd = np.sqrt((line[1:] ** 2).sum(axis=0))
    return sum((w * expit(line[0] + sd * z) for (z,), w in _quadrature(1, sd.max())), np.zeros(1))


def average_through(
    scope: Scope,
    settings: Sequence[Setting],
    compute: Callable[[Scope], Array],
    groups: Sequence[Sequence[str]],
) -> Array:
    """`average`, where settings act only through these probabilities and no result mixes groups.

    If their logits are linear in the deviates, each group is normal in no more dimensions than it
    has members, and the groups can share one set of points.
    """
    centres: dict[str, Array] = {}
    loadings: dict[str, Array] = {}
    for names in filter(None, groups):
        found = (_logit_line(scope, settings, itemgetter(name)) for name in names)
        if len(lines := [line for line in found if line is not None]) < len(names):
            return average(scope, settings, compute)
        stacked = np.array(np.broadcast_arrays(*lines))  # (name, centre or deviate, row)
        sizes, axes = np.linalg.eigh(np.einsum("idr,jdr->rij", stacked[:, 1:], stacked[:, 1:]))
        rank = (sizes.max(axis=0) > 1e-12).sum()
        factors = (axes * np.sqrt(np.maximum(sizes, 0))[:, None])[..., ::-1][..., :rank]
        centres |= dict(zip(names, stacked[:, 0], strict=True))
        loadings |= dict(zip(names, factors.transpose(1, 0, 2), strict=True))
    dimensions = max(1, *(own.shape[-1] for own in loadings.values()))
    spread = max(np.sqrt((own**2).sum(axis=-1)).max() for own in loadings.values())
    mean = np.zeros(1)
    for point, weight in _quadrature(dimensions, spread):
        chances = {
            n: expit(centres[n] + own @ point[: own.shape[-1]]) for n, own in loadings.items()
        }
        mean = mean + weight * compute(scope.at(chances))
    return mean


def _logit_line(
    scope: Scope, settings: Sequence[Setting], chance: Callable[[Scope], Array]
) -> Array | None:
    """The logit at the centre, then its slope in each deviate; or None if it is not linear."""
    names = [name for setting in settings for name in setting.names]
    trial = 1.3 * np.cos(1 + np.arange(len(names)))
    points = np.vstack([np.zeros(len(names)), np.eye(len(names)), trial])
    found = [logit(chance(scope.at(dict(zip(names, point, strict=True))))) for point in points]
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
