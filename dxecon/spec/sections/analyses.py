"""The sections that ask for further analyses: `scenarios`, `subgroups`, `sweeps` and `research`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from dxecon.spec.places import HERE
from dxecon.spec.records import Number, Part, Record, Text, Texts, Whole, as_list, described
from dxecon.spec.sections.grids import Grid
from dxecon.spec.sections.values import PROPORTION, ValueSpec
from dxecon.spec.shapes import Deferred, Switch, such_as

MAX_VARIANTS = 200
BASE, POOLED = "Base case", "All subgroups"

Amount = Annotated[Number, Field(ge=0)]
# New values, settings or evidence options by name. Only the model can tell which each name is.
Changes = Annotated[dict[str, Deferred], such_as("{prevalence: 0.03}")]


class Subgroup(Part):
    """Some of the people, and what is different for them."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Deferred]

    share: ValueSpec = described("Its share of all people, or rest.", json_schema_extra=PROPORTION)

    @property
    def changes(self) -> Mapping[str, object]:
        """What it replaces."""
        return self.__pydantic_extra__

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("share") is None:
            raise HERE.error("a subgroup needs its `share` of people: a proportion, or `rest`.")
        for name in fields:
            if name.removeprefix("settings.") in ("draws", "seed"):
                raise (HERE / name).error(
                    "subgroups are pooled within each draw, so they keep the model's draws "
                    "and seed. Remove this."
                )
        return fields


class SweepSpec(Part):
    """A grid for one value or two."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Grid]

    probabilistic: Switch = described(
        "Use the draws of the other inputs, and not their means.", False
    )

    @property
    def grids(self) -> Mapping[str, list[float]]:
        """The points to try, by the name of each value as it was written."""
        return self.__pydantic_extra__


Sizes = Annotated[list[Annotated[Whole, Field(ge=1, le=10**9)]], BeforeValidator(as_list)]


class Study(Record):
    """A study that could be done, in which everyone has `tests` and the reference standard."""

    tests: Texts = described("Up to three tests, done in everyone.", min_length=1, max_length=3)
    sizes: Sizes = described(
        "The numbers of people to try.",
        [50, 100, 200, 500, 1_000, 2_000, 5_000],
        min_length=1,
        max_length=50,
    )
    prevalence: Annotated[Number, Field(ge=0, le=1)] | None = described(
        "The prevalence among those recruited. By default the model's.", None
    )
    between_studies: bool = described(
        "Whether its accuracy varies about the mean as the review's studies do.", True
    )
    cost: Amount = described("The study's fixed cost.", 0)
    cost_per_person: Amount = described("The cost of each person recruited.", 0)


class Research(Record):
    """The population and the studies for the value of information."""

    people_per_year: Amount = described("How many people the decision affects each year.", 0)
    years: Whole = described("For how many years it stands.", 10, ge=1, le=1_000)
    groups: dict[Text, Texts] = described("Named groups of inputs, for the EVPPI.", {})
    studies: Annotated[dict[str, Study], such_as("{New study: {tests: [Scan]}}")] = described(
        "Studies that could be done, for the EVSI.", {}
    )

    def population(self, rate: float) -> float:
        """Everyone whom the decision affects, discounted from the start of each year."""
        return self.people_per_year * sum((1 + rate) ** -year for year in range(self.years))
