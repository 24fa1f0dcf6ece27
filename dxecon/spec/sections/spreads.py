"""A value for which a distribution could mean two things, such as a starting age."""

from typing import Annotated, Any

from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, Whole, described
from dxecon.spec.sections.values import Shares, ValueSpec
from dxecon.spec.shapes import IS_MAPPING, AnyText, FirstThat, Omittable, has

BETWEEN_PEOPLE, UNCERTAIN = "between_people", "uncertain"
MAX_POINTS = 40
SAYS_WHICH = has(BETWEEN_PEOPLE, UNCERTAIN)


class SpreadSpec(Part):
    """A value that differs between people, or is one uncertain number for them all."""

    between_people: Omittable[Annotated[Shares | AnyText, FirstThat(IS_MAPPING)]] = described(
        "A distribution, or the share of people at each value. Results are averaged over it.", None
    )
    uncertain: Omittable[ValueSpec] = described(
        "One value for everyone, which differs from draw to draw.", None
    )
    points: Whole = described(
        "How many values stand for the distribution between people.", 6, ge=2, le=MAX_POINTS
    )
    label: Text = described("The name to display.", "")
    source: Text = described("Where it comes from.", "")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if BETWEEN_PEOPLE in fields and UNCERTAIN in fields:
            raise (HERE / UNCERTAIN).error(
                f"give either `{BETWEEN_PEOPLE}` or `{UNCERTAIN}`. For both, name an uncertain "
                f"mean under `parameters`, and write `{BETWEEN_PEOPLE}: normal(that_mean, 10)`."
            )
        if "points" in fields and not isinstance(fields.get(BETWEEN_PEOPLE), str):
            raise (HERE / "points").error(
                f"this goes with a distribution under `{BETWEEN_PEOPLE}`. Remove it."
            )
        return fields


PersonalValue = Annotated[SpreadSpec | ValueSpec, FirstThat(SAYS_WHICH)]
