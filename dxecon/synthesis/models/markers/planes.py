"""Two markers in the plane: each state as its means and covariance, and a rule's regions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dxecon.graph.streams import Array
from dxecon.special import expit
from dxecon.synthesis.models.markers.cohort import Cohort, Marker
from dxecon.synthesis.models.markers.curves import FEWEST_IN_A_BAND, band_edges
from dxecon.synthesis.models.markers.reading.definitions import Definitions
from dxecon.synthesis.models.markers.reading.people import People
from dxecon.synthesis.models.markers.result import Plane

MOST_PLANES = 4
POINTS = 41
REACH = 2.6  # in SDs
SKEWED = 1.0  # a positive marker with more skewness has a log scale
RISKS = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class _Regions:
    name: str
    kind: str  # "rule", "score", or "pair": how many of two markers are positive
    markers: Sequence[str]
    value: Callable[[Array, Array], Array]
    levels: Sequence[float]  # of the value, between regions
    cutoffs: Sequence[tuple[str, float]] = ()


def planes(people: People, cohort: Cohort, definitions: Definitions) -> tuple[Plane, ...]:
    """As JSON can hold them. Too few people to hide in a mean have none."""
    found = [
        own
        for own in _regions(people, cohort, definitions)
        if min(cohort.counts(own.markers)) >= FEWEST_IN_A_BAND
    ]
    return tuple(_plane(own, cohort.complete(own.markers)) for own in found[:MOST_PLANES])


def _regions(people: People, cohort: Cohort, definitions: Definitions) -> Iterator[_Regions]:
    cutoffs = people.details["cutoffs"]
    rules = {name: rule for name, rule in definitions.rules.items() if len(rule.markers) == 2}
    for name, rule in rules.items():

        def result(*values: Array, rule: Any = rule) -> Array:
            return rule.formula.evaluate(dict(zip(rule.markers, values, strict=True)).__getitem__)

        yield _Regions(name, "rule", rule.markers, result, [0.5], rule.cutoffs)
    scores = {name: terms for name, terms in definitions.scores.items() if len(terms) == 2}
    for name, terms in scores.items():

        def risk(x: Array, y: Array, b: Array = people.scores[name].coefficients) -> Array:
            return expit(b[0] + b[1] * x + b[2] * y)

        yield _Regions(name, "score", terms, risk, sorted({*cutoffs[name].values()})[:4] or RISKS)
    if rules or scores:
        return
    names = list(dict.fromkeys([*definitions.tests, *definitions.terms]))
    pair = [cohort.markers[name] for name in names if name not in definitions.scores][:2]
    at = [next(iter(cutoffs.get(own.name, {}).values()), _middle(own)) for own in pair]
    if len(pair) == 2 and not np.isnan(at).any():

        def positives(x: Array, y: Array) -> Array:
            return pair[0].beyond(x, at[0]) + 1.0 * pair[1].beyond(y, at[1])

        names = [own.name for own in pair]
        yield _Regions("", "pair", names, positives, [0.5, 1.5], [*zip(names, at, strict=True)])


def _middle(marker: Marker) -> float:
    edges = band_edges(marker)
    return float(edges[len(edges) // 2]) if len(edges) else np.nan


def _plane(regions: _Regions, cohort: Cohort) -> Plane:
    markers = [cohort.markers[name] for name in regions.markers]
    logged = [_is_skewed(marker) for marker in markers]
    values = np.array(
        [
            np.log(m.values[0]) if log else m.values[0]
            for m, log in zip(markers, logged, strict=True)
        ]
    )
    states = [values[:, cohort.diseased], values[:, ~cohort.diseased]]
    means = np.array([own.mean(axis=-1) for own in states])
    covariances = np.array([np.cov(own) for own in states])
    spreads = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    lows, highs = (means - REACH * spreads).min(axis=0), (means + REACH * spreads).max(axis=0)
    grids = []
    for marker, log, low, high in zip(markers, logged, lows, highs, strict=True):
        own = np.array([at for name, at in regions.cutoffs if name == marker.name], float)
        own = np.log(own[own > 0]) if log else own
        low, high = own.min(initial=low), own.max(initial=high)
        margin = 0.05 * (high - low) or 0.5
        # A point on each side of a cut-off makes its region's edge sharp.
        edges = [*own - 1e-4 * margin, *own + 1e-4 * margin]
        grid = np.unique([*np.linspace(low - margin, high + margin, POINTS), *edges])
        grids.append(np.exp(grid) if log else grid)
    return {
        "name": regions.name,
        "kind": regions.kind,
        "markers": list(regions.markers),
        "cutoffs": [list(pair) for pair in regions.cutoffs],
        "logged": logged,
        "means": means.tolist(),
        "covariances": covariances.tolist(),
        "grids": [grid.tolist() for grid in grids],
        "values": regions.value(*np.meshgrid(*grids)).round(4).tolist(),
        "levels": list(regions.levels),
    }


def _is_skewed(marker: Marker) -> bool:
    values = marker.values[0]
    if marker.levels or values.min() <= 0:
        return False
    return bool(((values - values.mean()) ** 3).mean() > SKEWED * values.std() ** 3)
