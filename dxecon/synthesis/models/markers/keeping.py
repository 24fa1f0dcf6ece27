"""A cohort as a table, for a fit that is asked to keep its people."""

import json
from dataclasses import fields

import numpy as np
import pandas as pd

from dxecon.synthesis.models.markers.cohort import Cohort, Marker

STATE = "diseased"


def as_frame(cohort: Cohort) -> pd.DataFrame:
    """A column for each replicate of each marker, headed by the marker's other fields as JSON."""
    columns = {STATE: cohort.diseased.astype(float)}
    for marker in cohort.markers.values():
        about = {own.name: getattr(marker, own.name) for own in fields(marker) if own.repr}
        for replicate, values in enumerate(marker.values):
            columns[json.dumps([replicate, about])] = values
    return pd.DataFrame(columns)


def from_frame(frame: pd.DataFrame) -> Cohort:
    found: dict[str, list[str]] = {}
    for heading in frame.columns.drop(STATE):
        found.setdefault(json.loads(heading)[1]["name"], []).append(heading)
    markers = {}
    for name, headings in found.items():
        about = json.loads(headings[0])[1]
        values = np.ascontiguousarray(frame[headings].to_numpy().T)
        markers[name] = Marker(values=values, **about | {"levels": tuple(about["levels"])})
    return Cohort(frame[STATE].to_numpy() == 1, markers)
