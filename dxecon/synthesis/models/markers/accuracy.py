"""Accuracy in a cohort: as it was observed, and in each draw of the bootstrap.

Those who lack a marker are left out of whatever needs it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxecon.formulas.formula import Formula
from dxecon.graph.streams import Array
from dxecon.synthesis.models.markers.bootstrap import CELL, Bootstrap, Cells, Sample, blocks
from dxecon.synthesis.models.markers.cohort import Cohort, Marker, Mask

Estimate = tuple[Array, Array]  # what was observed, and its draws along a first axis


def oriented(marker: Marker, values: Array) -> Array:
    """With the higher values positive."""
    return values if marker.positive == "above" else -values


def ranked(ill: Array, well: Array) -> tuple[Cells, Cells, int]:
    """Each value's rank among the distinct values of both states, or -1; and how many there are."""
    both = np.concatenate([ill, well])
    known, ranks = ~np.isnan(both), np.full(len(both), -1)
    distinct, ranks[known] = np.unique(both[known], return_inverse=True)
    return ranks[: len(ill)], ranks[len(ill) :], len(distinct)


def _shares(cell: Cells, cells: int, weights: Array | None = None) -> Array:
    sums = np.bincount(cell + 1, weights, cells + 1)[1:]
    return sums / sums.sum()


def _below(shares: Array) -> Array:
    """The share below each rank, with half of those that tie."""
    return shares.cumsum(axis=CELL) - shares / 2


def observed_auc(cohort: Cohort, name: str) -> float:
    """P(a diseased person ranks above a healthy one), with ties counting half."""
    marker, areas = cohort.markers[name], []
    for values in oriented(marker, marker.values[: marker.plain]):
        ill, well, cells = ranked(values[cohort.diseased], values[~cohort.diseased])
        areas.append(_shares(ill, cells) @ _below(_shares(well, cells)))
    return float(np.mean(areas))


def auc(bootstrap: Bootstrap, name: str, among: Mask | None = None) -> Estimate:
    """Of everybody who has the marker, or only of those `among` them."""
    cohort, every = bootstrap.cohort, np.arange(bootstrap.draws)
    values = [oriented(cohort.markers[name], own.values(name)) for own in bootstrap.samples]
    if among is not None:
        cohort = cohort.of(among)
        for own, sample in zip(values, bootstrap.samples, strict=True):
            own[:, np.flatnonzero(~among[sample.members])] = np.nan
    is_large = any(sample.is_grouped for sample in bootstrap.samples)
    draws, replicates = np.empty(bootstrap.draws), len(values[0])
    for replicate, pair in enumerate(zip(*values, strict=True)):
        taken = list(blocks(every, replicate, replicates, 0))
        for block, areas in zip(
            taken,
            (_projected if is_large else _exact)(bootstrap, *ranked(*pair), taken),
            strict=True,
        ):
            draws[block] = areas
    return np.array(observed_auc(cohort, name)), draws.clip(0, 1)


def _exact(
    bootstrap: Bootstrap, ill: Cells, well: Cells, cells: int, taken: Sequence[NDArray[np.intp]]
) -> list[Array]:
    diseased, healthy = bootstrap.samples
    tallies, areas = (diseased.tally(ill, cells), healthy.tally(well, cells)), []
    for block in taken:
        above, below = diseased.sums(tallies[0], block), healthy.sums(tallies[1], block)
        pairs = above.sum(axis=CELL) * below.sum(axis=CELL)
        areas.append((above * _below(below)).sum(axis=CELL) / pairs)
    return areas


def _projected(
    bootstrap: Bootstrap, ill: Cells, well: Cells, cells: int, taken: Sequence[NDArray[np.intp]]
) -> list[Array]:
    """Hoeffding's projection: the sum of each state's weighted mean placement, less the AUC.

    What it omits has a variance of the order of 1 / (diseased x healthy).
    """
    diseased, healthy = bootstrap.samples
    above = _shares(ill, cells, diseased.mean_weights)
    below = _shares(well, cells, healthy.mean_weights)
    areas = [np.full(len(block), -above @ _below(below)) for block in taken]
    for sample, rank, placement in (
        (diseased, ill, _below(below)),
        (healthy, well, 1 - _below(above)),
    ):
        cell = np.minimum(rank, 0)
        tally = np.vstack([sample.tally(cell, 1, own) for own in (placement[rank], None)])
        for block, own in zip(taken, areas, strict=True):
            placed, whole = sample.sums(tally, block)
            own += placed / whole
    return areas


def bands(values: Array, cutoffs: Array) -> Cells:
    """How many of the ascending cut-offs each value is above, or -1 if it is missing."""
    return np.where(np.isnan(values), -1, np.searchsorted(cutoffs, values))


def positive_rates(sample: Sample, name: str, cutoffs: Array, draws: int | None = None) -> Estimate:
    """The share of a state that is positive at each ascending cut-off, in the first `draws`."""
    marker, cells = sample.cohort.markers[name], len(cutoffs) + 1
    cell, taken = bands(sample.values(name), cutoffs), np.arange(draws or sample.draws)
    seen = np.mean([_shares(own[sample.is_person], cells) for own in cell[: marker.plain]], axis=0)
    rates: NDArray[Any] = np.empty((len(cutoffs), len(taken)), np.float32)
    for replicate, own in enumerate(cell):
        tally = sample.tally(own, cells).astype(np.float32)
        for block in blocks(taken, replicate, len(cell), cells):
            rates[:, block[0] : block[-1] + 1 : len(cell)] = _positive(
                marker, sample.sums(tally, block)
            )
    return _positive(marker, seen), rates.T


def _positive(marker: Marker, sums: Array) -> Array:
    """Added up from the positive end, so that a small share keeps its digits."""
    step = -1 if marker.positive == "above" else 1
    running = sums[::step].cumsum(axis=CELL)
    return (running[:-1] / running[-1])[::step]


def rule_rates(sample: Sample, rule: Formula) -> Estimate:
    """The share of a state in which a rule is positive."""
    result = rule.evaluate(sample.values)
    cell = np.nan_to_num(result, nan=-1).astype(np.intp)
    plain = max(sample.cohort.markers[name].plain for name in rule.names)
    seen = np.nanmean(result[:plain, sample.is_person])
    return np.array([seen]), sample.shares(cell, 2)[:, 1:]


def net_benefit(*, sensitivity: Array, fpf: Array, prevalence: Array, threshold: Array) -> Array:
    """True positives less false positives x t / (1 - t), for each person tested.

    Vickers and Elkin (2006), Med Decis Making 26:565. t is the risk at which one would treat.
    """
    return prevalence * sensitivity - (1 - prevalence) * fpf * threshold / (1 - threshold)


def with_limits(estimate: Array, draws: Array) -> tuple[Array, Array, Array]:
    """The equal-tailed 95% limits, widened where need be to hold the estimate, as for 20 of 20."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)


def share_limits(estimate: Array, draws: Array, people: int) -> tuple[Array, Array, Array]:
    """As `with_limits`, but a share of all or none of the people has the exact binomial limit.

    There a small prior's interval is too short: Brown, Cai and DasGupta (2001), Stat Sci 16:101.
    """
    _, lower, upper = with_limits(estimate, draws)
    least = 0.025 ** (1 / people)
    return (
        estimate,
        np.where(estimate == 1, np.minimum(lower, least), lower),
        np.where(estimate == 0, np.maximum(upper, 1 - least), upper),
    )
