"""The section `lookups`."""

from typing import Annotated, Any

from dxecon.spec.places import HERE
from dxecon.spec.records import Number, Part, Text, described, offered
from dxecon.spec.sections.values import Notes, ValueSpec
from dxecon.spec.shapes import IS_MAPPING, SHAPING, AnyText, Deferred, FirstThat, TableSource, has

NEAREST = "nearest"


class TableLookup(Notes):
    """A column of a table, by the numbers in another."""

    file: Annotated[TableSource, SHAPING] = described("The table.")
    key: Annotated[Text, SHAPING] = described(
        "The column to look in: numbers, or bands such as 18-24, <18, 75+ and 2017/18."
    )
    value: Annotated[Deferred, SHAPING] = described(
        "A column, or a formula or distribution of columns; or one for each level of a trait."
    )
    where: Annotated[dict[AnyText, Deferred], SHAPING] = described(
        "The rows to keep: for each column, a value, a condition or a list of them.", {}
    )
    beyond: Annotated[ValueSpec | None, SHAPING] = described(
        "For an argument outside the keys: nearest, or a value.", None
    )


class SexMix(Part):
    """Both sexes, in a given proportion."""

    male: Number = described("The share who are male.", ge=0, le=1)
    at_age: Number = described(
        "The age at which that share holds. After it the sexes are weighted by their survivors."
    )


class SexByTrait(Part):
    """Each person's own sex."""

    by: Text = described("A trait whose levels are the sexes, such as male and female.")


Sex = Annotated[SexByTrait | SexMix | AnyText, FirstThat(has("by"), IS_MAPPING)]


class LifeTableLookup(Notes):
    """The yearly probability of death by age."""

    life_table: Annotated[TableSource, SHAPING] = described(
        "A published life table. The lookup gives the yearly probability of death by age."
    )
    sex: Annotated[Sex | None, SHAPING] = described(
        "male, female, mixed, a mix such as {male: 0.45, at_age: 60}, or {by: TRAIT}.",
        None,
        examples=["male", "female", "mixed"],
    )
    period: Annotated[Text, SHAPING] = described(
        "The sheet or year to take, where there are several.", ""
    )
    holds: Annotated[Text, SHAPING] = described(
        "What the figures are, unless a heading such as qx or mx says.",
        "",
        json_schema_extra=offered(["probabilities", "rates"]),
    )
    beyond: Annotated[ValueSpec | None, SHAPING] = described(
        "For an age outside the table: nearest, or a value.", None
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if "life_table" not in fields:
            raise HERE.error(
                "`sex`, `period` and `holds` go with `life_table: FILE`. Write that in place of "
                "`file`, `key` and `value`."
            )
        return super().prepare(fields)


LookupSpec = Annotated[
    LifeTableLookup | TableLookup, FirstThat(has("life_table", "sex", "period", "holds"))
]
