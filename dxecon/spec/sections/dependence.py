"""The section `dependence`."""

from collections.abc import Sequence
from typing import Annotated, Self, TypeVar

from pydantic import BeforeValidator, WithJsonSchema, model_validator
from typing_extensions import TypeAliasType

from dxecon.errors import listed
from dxecon.spec.places import HERE, shown
from dxecon.spec.records import Part, Text, Texts, described
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.values import ValueSpec
from dxecon.spec.shapes import IS_LIST, IS_UNANNOTATED_MAPPING, AnyText, FirstThat, Omittable

T = TypeVar("T")

MEASURES = ("correlation", "odds_ratio", "share_of_max", "latent_correlation", "evidence")


def _tests_and_value(items: Sequence[object]) -> list[object]:
    pairs: list[object] = []
    for at, item in enumerate(items or [None]):
        if not isinstance(item, list | tuple) or len(item) < 3:
            raise (HERE / at).error(
                f"expected a pair such as [A, B, 0.3], but found {shown(item)}."
            )
        pairs.append((item[:-1], item[-1]))
    return pairs


def _without_by(raw: object) -> dict[str, object]:
    cases = HERE.mapping(raw, "")
    return {state: case for state, case in cases.items() if (state, case) != ("by", TRUE_STATE)}


# Written as [[A, B, value], ...], and held as (tests, value).
Pairs = Annotated[
    list[tuple[list[AnyText], T]],
    BeforeValidator(_tests_and_value),
    WithJsonSchema({"type": "array", "items": {"type": "array", "minItems": 3}}),
]
EachState = Annotated[dict[str, T], BeforeValidator(_without_by)]
OfOnePair = Annotated[EachState[ValueSpec] | ValueSpec, FirstThat(IS_UNANNOTATED_MAPPING)]
InOneState = Annotated[Pairs[ValueSpec] | ValueSpec, FirstThat(IS_LIST)]
Measure = TypeAliasType(
    "Measure",
    Annotated[
        Pairs[OfOnePair] | EachState[InOneState] | ValueSpec,
        FirstThat(IS_LIST, IS_UNANNOTATED_MAPPING),
    ],
)


class DependenceSpec(Part):
    """How some tests go together within a true state."""

    tests: Texts = described("The tests that go together.")
    correlation: Omittable[Measure] = described(
        "Phi between binary tests: one value, one for each state, or a list of pairs.", None
    )
    odds_ratio: Omittable[Measure] = described(
        "The odds ratio between two binary tests. It is always feasible.", None
    )
    share_of_max: Omittable[Measure] = described(
        "The share of the greatest covariance of two binary tests, from -1 to 1.", None
    )
    latent_correlation: Omittable[Measure] = described(
        "The correlation of a Gaussian copula. It suits any ordered results.", None
    )
    evidence: Text = described("The entry of evidence whose joint table to use.", "")

    @property
    def measure(self) -> str:
        """Which of `MEASURES` it gives."""
        return next(filter(self.given, MEASURES))

    @model_validator(mode="after")
    def _suits_its_tests(self) -> Self:
        if sum(map(self.given, MEASURES)) != 1:
            raise HERE.error(f"give exactly one of {listed(MEASURES, 'or')}.")
        if len(self.tests) < 2:
            raise (HERE / "tests").error("list two tests or more.")
        if len(self.tests) > 2 and self.measure in ("odds_ratio", "share_of_max"):
            raise (HERE / self.measure).error(
                f"`{self.measure}` joins two tests. For more, use `latent_correlation` or "
                "`correlation`."
            )
        return self
