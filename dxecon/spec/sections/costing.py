"""The settings `perspectives`, `price_index` and `severity`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dxecon.spec.places import HERE
from dxecon.spec.records import Number, Part, Text, Texts, described
from dxecon.spec.sections.values import ValueSpec
from dxecon.spec.shapes import IS_MAPPING, FirstThat, Omittable, TableSource, such_as

MAX_PERSPECTIVES = 10
ALL = "all"


class Perspective(Part):
    """The categories of cost that count."""

    without: Texts = described("The categories that do not count. Every other cost does.", [])
    only: Texts = described("The categories that count. Every cost then needs one.", [])

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if len(fields) > 1 or fields.get("only") == []:
            raise HERE.error("name categories under either `without` or `only`.")
        return fields


def _in_full(raw: object) -> object:
    if isinstance(raw, Mapping):
        return raw
    if raw == ALL:
        return {}
    raise ValueError(
        f"write `{ALL}`, or say which categories of cost count, as in {{without: [travel]}} or "
        "{only: [tests, drugs]}."
    )


Perspectives = Annotated[
    dict[
        Text,
        Annotated[Perspective, BeforeValidator(_in_full, json_schema_input_type=Perspective | str)],
    ],
    Field(max_length=MAX_PERSPECTIVES),
    such_as("{NHS: {without: [travel]}, Societal: all}"),
]


class PriceIndex(Part):
    """A table of prices by year."""

    file: TableSource = described("The table, with a column `year`.")
    index: Text = described("The column that holds the index.", "")
    increase: Text = described("Or the one with each year's increase on the year before.", "")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.keys() >= {"index", "increase"}:
            raise HERE.error("name the column of either `index` or `increase`, not both.")
        return super().prepare(fields)


PriceIndexSpec = Annotated[PriceIndex | TableSource, FirstThat(IS_MAPPING)]


class Severity(Part):
    """The QALY shortfall of people with the condition."""

    general_population: ValueSpec = described(
        "The discounted QALYs of people of their age and sex without it: a cohort, or a value."
    )
    current_care: Omittable[ValueSpec] = described(
        "Their own, as a cohort or a value. By default, the diseased's under the comparator.", None
    )
    weight: Annotated[Number, Field(ge=1, le=10)] | None = described(
        "The weight of a QALY, in place of the one that the shortfall gives.", None
    )
