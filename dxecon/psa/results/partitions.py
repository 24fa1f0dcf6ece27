"""The curves of each partitioned cohort, and where they cross."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dxecon.decision.markov.cohorts import Cohort
from dxecon.graph.scope import Scope

CURVES = ["cohort", "markov", "curve", "time", "survival"]
CROSSINGS = ["cohort", "earlier", "later", "gives_way", "share_of_draws", "earliest_year"]
CROSSINGS += ["median_year", "widest_gap", "widest_at_year", "mean_years_between"]


def partition_tables(found: Mapping[str, tuple[Cohort, Scope]]) -> dict[str, pd.DataFrame]:
    """`curves` and `crossings`, for these cohorts by label. Each curve is named by its state."""
    curves, crossings = [], []
    for label, (cohort, scope) in found.items():
        if not (chain := cohort.chain).is_partitioned:
            continue
        result = cohort.result(scope)
        times = np.arange(len(result.trace)) * result.years
        for state, curve in zip(chain.states[:-1], result.trace.cumsum(axis=1).T, strict=False):
            curves += [
                (label, chain.label, state.label, *at) for at in zip(times, curve, strict=True)
            ]
        for own in result.crossings:
            names = label, own.earlier.label, own.later.label, chain.gives_way
            when = own.times.min(), np.median(own.times)
            crossings.append(
                (*names, own.share_of_draws, *when, own.widest, own.widest_at, own.years)
            )
    return {
        "curves": pd.DataFrame(curves, columns=CURVES),
        "crossings": pd.DataFrame(crossings, columns=CROSSINGS),
    }
