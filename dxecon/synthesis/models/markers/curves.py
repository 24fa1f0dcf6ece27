"""The tables behind a fit's figures. They are stored, so none has a row for a person."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.special import betaincinv
from dxecon.synthesis.estimates import ENDS
from dxecon.synthesis.models.markers.accuracy import (
    Estimate,
    bands,
    net_benefit,
    positive_rates,
    share_limits,
    with_limits,
)
from dxecon.synthesis.models.markers.bootstrap import Bootstrap
from dxecon.synthesis.models.markers.cohort import Cohort, Marker

MOST_BANDS = 10
FEWEST_IN_A_BAND = 5  # people
IN_A_RISK_GROUP = 20  # people, where there are enough for three groups
CURVE_DRAWS = 2_000
MOST_ROC_CUTOFFS = 1_000
FPF = np.linspace(0, 1, 201)
THRESHOLDS = np.arange(1, 100) / 100


def limited(name: str, estimate: Estimate, people: int | None = None) -> dict[str, Array]:
    """Three columns. `people` is how many it is a share of, if it is one."""
    limits = share_limits(*estimate, people) if people else with_limits(*estimate)
    return {name + end: own for end, own in zip(ENDS, limits, strict=True)}


def band_edges(marker: Marker) -> Array:
    """Round cut-offs near the deciles, with at least `FEWEST_IN_A_BAND` people between any two."""
    values = np.sort(marker.values[0, marker.measured])
    distinct = np.unique(values)
    if len(distinct) <= MOST_BANDS or marker.levels:
        spans = np.column_stack([distinct[:-1], distinct[1:]])
    else:
        deciles = np.arange(1, MOST_BANDS)[:, None] / MOST_BANDS
        spans = np.quantile(values, deciles + np.array([-0.025, 0.025]))
    edges, before = [], 0
    for low, high in spans.tolist():
        low = max(low, marker.lowest)
        following = distinct[distinct > low].min(initial=np.inf)
        high = min(max(high, following), marker.highest)
        if not low < high < np.inf:
            continue
        count = int(np.searchsorted(values, edge := roundest(low, high), side="right"))
        if min(count - before, len(values) - count) >= FEWEST_IN_A_BAND:
            edges.append(edge)
            before = count
    return np.array(edges)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but short of, `high`."""
    largest = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(largest, largest - 16, -1):
        steps = math.ceil(low / 10.0**power - 1e-9)
        if low <= (number := float(f"{steps}e{power}")) < high:
            return number
    return low


def band_counts(cohort: Cohort, name: str, edges: Array) -> pd.DataFrame:
    """The people of each state between the edges; for a score, the mean over its plain splits."""
    marker = cohort.markers[name]
    cell = bands(marker.values[: marker.plain], edges)
    counts = {
        state: np.bincount(cell[:, people].ravel() + 1, minlength=len(edges) + 2)[1:] / marker.plain
        for state, people in (("diseased", cohort.diseased), ("healthy", ~cohort.diseased))
    }
    return pd.DataFrame(
        {"test": name, "above": [-np.inf, *edges], "to": [*edges, np.inf], **counts}
    )


def accuracy_at(bootstrap: Bootstrap, name: str, cutoffs: Array) -> tuple[Estimate, Estimate]:
    """Sensitivity and specificity at cut-offs in any order."""
    ascending, position = np.unique(cutoffs, return_inverse=True)
    (tpf, tpf_draws), (fpf, fpf_draws) = (
        (seen[position], draws[:, position].astype(float))
        for seen, draws in (positive_rates(own, name, ascending) for own in bootstrap.samples)
    )
    return (tpf, tpf_draws), (1 - fpf, 1 - fpf_draws)


def cutoff_curve(bootstrap: Bootstrap, name: str, cutoffs: Array) -> pd.DataFrame:
    sensitivity, specificity = accuracy_at(bootstrap, name, cutoffs)
    ill, well = bootstrap.cohort.counts([name])
    columns = limited("sensitivity", sensitivity, ill) | limited("specificity", specificity, well)
    return pd.DataFrame({"test": name, "cutoff": cutoffs, **columns})


def roc_curve(bootstrap: Bootstrap, name: str) -> pd.DataFrame:
    """Sensitivity at each false positive fraction of a fixed grid, with pointwise limits."""
    marker = bootstrap.cohort.markers[name]
    values = marker.values[:, marker.measured]
    cutoffs = np.unique(values)
    if len(cutoffs) > MOST_ROC_CUTOFFS:  # as many for each state, however rare one is
        diseased = bootstrap.cohort.diseased[marker.measured]
        at = np.linspace(0, 1, MOST_ROC_CUTOFFS // 2)
        cutoffs = np.unique([np.quantile(values[:, own], at) for own in (diseased, ~diseased)])
    cutoffs = np.concatenate([[-np.inf], cutoffs])
    step = -1 if marker.positive == "above" else 1

    def on_grid(tpf: Array, fpf: Array) -> Array:
        return np.interp(FPF, np.r_[0, fpf[::step], 1], np.r_[0, tpf[::step], 1])

    draws = min(CURVE_DRAWS, bootstrap.draws)
    ill, well = (positive_rates(own, name, cutoffs, draws) for own in bootstrap.samples)
    curves = np.array([on_grid(*pair) for pair in zip(ill[1], well[1], strict=True)])
    estimate = on_grid(ill[0], well[0])
    return pd.DataFrame({"test": name, "fpf": FPF, **limited("sensitivity", (estimate, curves))})


def calibration(cohort: Cohort, name: str) -> pd.DataFrame:
    """Predicted and observed risk in equal groups, ordered by each person's held-out score."""
    marker = cohort.markers[name]
    risk = marker.values[: marker.plain, marker.measured].mean(axis=0)
    groups = np.clip(len(risk) // IN_A_RISK_GROUP, 3, MOST_BANDS)
    groups = max(1, min(groups, len(risk) // FEWEST_IN_A_BAND))
    # People with equal scores stay together, since the cohort is in order of true state.
    edges: list[float] = []
    for edge in np.unique(np.quantile(risk, np.arange(1, groups) / groups)).tolist():
        inside = ((risk <= edge) & (risk > max(edges, default=-1))).sum()
        edges += [edge] if min(inside, (risk > edge).sum()) >= FEWEST_IN_A_BAND else []
    group = np.searchsorted(edges, risk)
    people = np.bincount(group)
    diseased = np.bincount(group, cohort.diseased[marker.measured]).astype(int)
    healthy = people - diseased
    lower = np.where(diseased > 0, betaincinv(diseased, healthy + 1, 0.025), 0)  # Clopper-Pearson
    upper = np.where(healthy > 0, betaincinv(diseased + 1, healthy, 0.975), 1)
    return pd.DataFrame(
        {
            "test": name,
            "people": people,
            "diseased": diseased,
            "predicted": np.bincount(group, risk) / people,
            "observed": diseased / people,
            "observed_lower": lower,
            "observed_upper": upper,
        }
    )


def net_benefits(tpf: Estimate, fpf: Estimate, prevalence: Estimate, threshold: Array) -> Estimate:
    seen, draws = (
        net_benefit(sensitivity=ill, fpf=well, prevalence=share, threshold=threshold)
        for ill, well, share in zip(tpf, fpf, prevalence, strict=True)
    )
    return seen, draws


def decision_curves(
    rates: Mapping[str, tuple[Estimate, Estimate]], prevalence: Estimate
) -> pd.DataFrame:
    """From the shares of each state that are positive, at every threshold or once for all."""
    curves = []
    for name, estimates in rates.items():
        tpf, fpf, share = ((seen, draws[:CURVE_DRAWS]) for seen, draws in (*estimates, prevalence))
        columns = limited("net_benefit", net_benefits(tpf, fpf, share, THRESHOLDS))
        curves.append(pd.DataFrame({"test": name, "threshold": THRESHOLDS, **columns}))
    return joined(curves)


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    tables = [table for table in tables if len(table)] or tables[:1]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"test": []}, dtype=str)
