"""A model's settings, and its free text for the report."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dxecon.decision.presets import PRESETS
from dxecon.graph.declare import grouped_by_point
from dxecon.spec.places import Place
from dxecon.spec.records import Number, Numbers, Record, Text, Texts, Whole, as_list, parse

MAX_DRAWS = 1_000_000
MAX_GRID_POINTS = 2_000

Rate = Annotated[Number, Field(ge=0, lt=1)]


class Discount(Record):
    costs: Rate = 0.035
    qalys: Rate = 0.035


class Settings(Record):
    preset: Text | None = None
    wtp: Annotated[Numbers, Field(min_length=1, max_length=20)] = Field(
        default=[20_000.0, 30_000.0]
    )
    currency: Text = "GBP"
    draws: Annotated[Whole, Field(ge=1, le=MAX_DRAWS)] = 10_000
    seed: Annotated[Whole, Field(ge=0)] = 1
    discount: Discount = Field(default_factory=Discount)
    prevalence_grid: list[float] | None = None
    wtp_grid: list[float] | None = None
    diseased: Texts = Field(default=["diseased"])
    positive: Texts = Field(default=["treat"])
    comparator: Text | None = None
    acceptable_loss: Annotated[Number, Field(gt=0)] = 1.0


class About(Record):
    population: Text = ""
    setting: Text = ""
    perspective: Text = ""
    price_year: Text = ""
    assumptions: Texts = Field(default=[])


class _Span(Record):
    start: Number = Field(alias="from")
    to: Number
    points: Annotated[Whole, Field(ge=2, le=MAX_GRID_POINTS)] = 50


class _Points(Record):
    points: Annotated[Numbers, Field(min_length=1, max_length=MAX_GRID_POINTS)]


def read_grid(raw: object, place: Place, *, high: float = np.inf, low: float = 0) -> list[float]:
    """A list of numbers, or `{from:, to:, points:}`, as points in rising order."""
    if isinstance(raw, Mapping):
        span = parse(_Span, raw, place)
        points = [float(f"{x:.12g}") for x in np.linspace(span.start, span.to, span.points)]
    else:
        points = parse(_Points, {"points": as_list(raw)}, place).points
    for point in points:
        if not low <= point <= high:
            remedy = "Write it as a proportion." if high == 1 else "Correct it."
            raise place.error(f"{point:g} is outside {low:g} to {high:g}. {remedy}")
    return sorted(set(points))


def read_settings(raw: object, place: Place) -> Settings:
    given: dict[str, Any] = place.mapping({} if raw is None else raw, "{draws: 10000}")
    if given.get("preset") is not None:
        preset = PRESETS[(place / "preset").choose(given["preset"], PRESETS, "preset")]
        rates = (place / "discount").mapping(given.get("discount", {}), "{costs: 0.035}")
        given = preset.under(given | {"discount": rates})
    if "discount" in given:
        given["discount"] = parse(Discount, given["discount"], place / "discount")
    for key, high in (("prevalence_grid", 1), ("wtp_grid", np.inf)):
        if key in given:
            given[key] = read_grid(given[key], place / key, high=high)
    settings = parse(Settings, given, place)
    read_grid(settings.wtp, place / "wtp")
    return (
        settings.model_copy(update={"wtp": list(dict.fromkeys(settings.wtp))})
        if settings.given("wtp")
        else settings
    )


def wtps_grouped_by_point(raw: Any, place: Place) -> list[str]:
    """A message for each willingness to pay such as 20.000, in settings that have been read."""
    written = as_list((raw or {}).get("wtp", []))
    return [doubt for wtp in written if (doubt := grouped_by_point(str(wtp), place / "wtp"))]
