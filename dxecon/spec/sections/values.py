"""A value, wherever one stands: a number, a formula or a distribution; or a joint input."""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, model_validator
from typing_extensions import TypeAliasType

from dxecon.spec.places import HERE, Place, shown
from dxecon.spec.records import Number, Numbers, Part, Text, as_list, described, parse_as
from dxecon.spec.shapes import (
    IS_LIST,
    IS_MAPPING,
    IS_UNANNOTATED_MAPPING,
    AnyText,
    Condition,
    Deferred,
    FirstThat,
    Leaf,
    Omittable,
    TableSource,
    has,
    such_as,
)

REST = "rest"
JOINTS = ("dirichlet", "multinormal", "draws")
MAX_MEMBERS = 500  # of one Dirichlet or multivariate normal
# For an editor alone. The model checks each draw of a probability when it is evaluated.
PROPORTION = {"minimum": 0, "maximum": 1}


class Prebuilt:
    """A value that dxecon has made itself, and puts where a user would have written one."""


def is_rest(raw: object) -> bool:
    """Whether this is the word for the share that the others leave."""
    return isinstance(raw, str) and raw.strip() == REST


def is_identifier(name: str) -> bool:
    """Whether a formula and a rule can both hold this name."""
    return name.isidentifier() and name not in ("and", "or", "not", "at_least", "majority")


def _expression(raw: object) -> object:
    is_number = isinstance(raw, Real) and not isinstance(raw, bool)
    if not (is_number or isinstance(raw, Prebuilt) or (isinstance(raw, str) and raw.strip())):
        raise ValueError(f"expected a number, a distribution or a formula, but found {shown(raw)}.")
    return raw  # as it was typed, which is how the report shows it


_EXPRESSION = {
    "type": ["number", "string"],
    "pattern": "^[^%£$€]+$",
    "patternErrorMessage": "Write a number, formula or distribution, with no % or currency sign.",
}
Expression = Annotated[float | str | Prebuilt, Leaf(_expression, _EXPRESSION)]


class Notes(Part):
    """What can be said of a value, a joint input or a lookup."""

    label: Text = described("The name to display.", "")
    source: Text = described("Where it comes from.", "")
    confidential: bool = described("Mark it, and remove it from redacted exports.", False)
    public: Deferred = described("What a redacted export runs on in its place.", None)


class AnnotatedValue(Notes):
    """A value with its label and source."""

    value: "ValueSpec" = described("A number, a distribution or a formula.")
    price_year: Text = described("For a cost: the year of its prices, such as 2017/18.", "")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        HERE.only(fields, ANNOTATION_KEYS)
        if fields.keys() & {*JOINTS, "columns"}:
            raise HERE.error("a joint input gives several values. Put it under `parameters`.")
        return {"value": None, **fields}


class ByTrait(Part):
    """A value with one case for each level of a trait."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, "ValueSpec"]

    by: Text = described("A trait. Give a value for each of its levels.")

    @property
    def cases(self) -> Mapping[str, "ValueSpec"]:
        """The value at each level."""
        return self.__pydantic_extra__


ValueSpec = TypeAliasType(
    "ValueSpec",
    Annotated[ByTrait | AnnotatedValue | Expression, FirstThat(has("by"), IS_MAPPING)],
)


def parse_value(raw: object, place: Place) -> ValueSpec:
    """Check something `Deferred` that has turned out to be a value."""
    return parse_as(ValueSpec, raw, place)


class Multinormal(Part):
    """Jointly normal values."""

    mean: dict[str, Number] = described("Each value's mean, by name.")
    covariance: list[Numbers] = described("The covariance matrix, in the order of mean.", [])
    sd: dict[str, Number] = described("Each value's SD, by name.", {})
    correlation: Annotated[list[Numbers], BeforeValidator(as_list)] = described(
        "One correlation for all pairs, or a matrix.", []
    )

    @model_validator(mode="after")
    def _has_one_spread(self) -> Self:
        HERE.limit(MAX_MEMBERS, (len(self.mean), "inputs"))
        if self.model_fields_set not in ({"mean", "covariance"}, {"mean", "sd", "correlation"}):
            raise HERE.error("give `mean` with either `covariance`, or `sd` and `correlation`.")
        return self


Counts = Annotated[dict[str, ValueSpec], such_as("{mild: 30, severe: 12}")]
Files = Annotated[list[TableSource] | TableSource, FirstThat(IS_LIST)]
Columns = Annotated[dict[str, AnyText], such_as("{sensitivity: sens}")]


class JointSpec(Notes):
    """Several values that are uncertain together."""

    dirichlet: Omittable[Counts] = described(
        "Counts by name. It gives probabilities that sum to one.", None
    )
    multinormal: Omittable[Multinormal] = described("Jointly normal values.", None)
    draws: Omittable[Files] = described(
        "A table, CODA output or an ArviZ file. It gives a value for each column.", None
    )
    columns: Columns | None = described(
        "The names to take from the draws, each with its column or a formula of columns.", None
    )

    @property
    def kind(self) -> str:
        """Which of `JOINTS` it is."""
        return next(filter(self.given, JOINTS))

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if _NAMES_A_JOINT.holds(fields.get("value")):  # with its notes around it, as any value may
            fields = HERE.mapping(fields.pop("value"), "") | fields
        HERE.only(fields, ANNOTATION_KEYS)
        kind, *others = (kind for kind in (*JOINTS, "value") if kind in fields)
        if others:
            raise (HERE / others[0]).error(f"give either `{kind}` or `{others[0]}`, not both.")
        if "columns" in fields and kind != "draws":
            raise (HERE / "columns").error("this goes with `draws` alone. Remove it.")
        return fields


ANNOTATION_KEYS = ("value", "price_year", *JointSpec.names())
_NAMES_A_JOINT = has(*JOINTS)
IS_JOINT = Condition(
    lambda raw: (
        isinstance(raw, Mapping) and any(map(_NAMES_A_JOINT.holds, (raw, raw.get("value"))))
    ),
    {
        "anyOf": [
            _NAMES_A_JOINT.schema,
            {
                "type": "object",
                "required": ["value"],
                "properties": {"value": _NAMES_A_JOINT.schema},
            },
        ]
    },
)

Parameter = Annotated[JointSpec | ValueSpec, FirstThat(IS_JOINT)]
# Probabilities that sum to one, of which one may be `rest`.
Shares = Annotated[
    JointSpec | Annotated[dict[str, ValueSpec], such_as("{high: 0.6, low: rest}")],
    FirstThat(IS_JOINT),
]
# One amount, or one for each category.
Cost = TypeAliasType(
    "Cost", Annotated[dict[AnyText, ValueSpec] | ValueSpec, FirstThat(IS_UNANNOTATED_MAPPING)]
)
NewValue = Annotated[list[Expression] | ValueSpec, FirstThat(IS_LIST)]  # a list is of ages
# A `with`: new values, by the names of those that they replace.
Replacements = Annotated[dict[str, NewValue], such_as("{Scan.cost: 30}")]
