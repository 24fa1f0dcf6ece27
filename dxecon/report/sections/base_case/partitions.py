"""The curves of a partitioned survival model, and what was done where they cross."""

import numpy as np
import pandas as pd

from dxecon.display import number, percent
from dxecon.errors import plural
from dxecon.psa.results.result import Result
from dxecon.report.document import Document
from dxecon.report.figures.runs.cohorts import MOST_LINES
from dxecon.report.sections.phrases import only

LANDMARKS = (1, 2, 5, 10, 20)  # years


def partitions(document: Document, result: Result) -> None:
    """`result` is that of `run.cohorts()`."""
    curves, crossings = result.details["curves"], result.details["crossings"]
    if curves.empty:
        return
    document.method(
        "A partitioned survival model takes its shares from curves, and has no moves. Each curve "
        "is named after a state, and is the share in that state or an earlier one. So the last is "
        "overall survival."
    )
    for markov, own in curves.groupby("markov", sort=False):
        cut = only(MOST_LINES, own["cohort"].nunique(), "cohorts")
        caption = f"The curves of “{markov}”, as means over draws.{cut}"
        document.figure(f"states_{markov}", caption, result, "curves", markov=markov)
    document.csv("survival_curves", curves)
    document.table(
        "Each mean curve: the years until it falls to a half, and its height at some times. Both "
        "are interpolated between the ends of cycles.",
        _landmarks(curves),
    )
    document.csv("crossings", crossings)
    if crossings.empty:
        document.text("No two curves cross by over a millionth of the cohort, in any draw.")
        return
    shares = {key: crossings[key].map(percent) for key in ("share_of_draws", "widest_gap")}
    document.table(
        "Curves that cross. In those draws, the one that gives way is held to the other. The "
        "earliest and median years are when they first cross. The widest gap is a share of the "
        "cohort, in any draw. The years between them are a mean over all draws.",
        crossings.assign(**shares),
        data=crossings,
    )


def _landmarks(curves: pd.DataFrame) -> pd.DataFrame:
    rows, last = [], curves.groupby("cohort")["curve"].last()
    for (cohort, curve), own in curves.groupby(["cohort", "curve"], sort=False):
        times, heights = own["time"].to_numpy(), own["survival"].to_numpy()
        median = f"over {number(times[-1])}"
        if (is_below := heights <= 0.5).any():
            pair = [is_below.argmax(), max(is_below.argmax() - 1, 0)]
            median = number(np.interp(0.5, heights[pair], times[pair]), 3)
        name = "Alive" if curve == last[cohort] else curve
        row = {"cohort": cohort, "curve": name, "median_years": median}
        for years in LANDMARKS:
            height = f"{np.interp(years, times, heights):.1%}"
            row[f"at {plural(years, 'year')}"] = height if years <= times[-1] + 1e-9 else ""
        rows.append(row)
    return pd.DataFrame(rows)
