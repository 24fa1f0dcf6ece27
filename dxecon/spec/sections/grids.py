"""A grid of numbers: a list, or evenly spaced from one to another."""

import math
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, GetPydanticSchema

from dxecon.spec.records import Number, Numbers, Record, Whole, described
from dxecon.spec.shapes import IS_MAPPING, FirstThat

MAX_GRID_POINTS = 2_000


class Span(Record):
    """Evenly spaced points."""

    start: Number = described("The first point.", alias="from")
    to: Number = described("The last point.")
    points: Whole = described("How many points, evenly spaced.", 50, ge=2, le=MAX_GRID_POINTS)


def _points(grid: Span | list[float]) -> list[float]:
    if isinstance(grid, Span):
        grid = [float(f"{x:.12g}") for x in np.linspace(grid.start, grid.to, grid.points)]
    return sorted(set(grid))


def check_range(points: list[float], high: float = math.inf) -> list[float]:
    """The same points, unless one is below 0 or above `high`."""
    for point in points:
        if not 0 <= point <= high:
            remedy = "Write it as a proportion." if high == 1 else "Correct it."
            raise ValueError(f"{point:g} is outside 0 to {high:g}. {remedy}")
    return points


_Listed = Annotated[Numbers, Field(min_length=1, max_length=MAX_GRID_POINTS)]
_Written = Annotated[Span | _Listed, FirstThat(IS_MAPPING)]
# However it is written, it is held as its points in rising order.
Grid = Annotated[
    list[float],
    GetPydanticSchema(lambda _, handler: handler.generate_schema(_Written)),
    AfterValidator(_points),
]
PrevalenceGrid = Annotated[Grid, AfterValidator(partial(check_range, high=1))]
WtpGrid = Annotated[Grid, AfterValidator(check_range)]
