"""The section `tests`."""

from collections.abc import Mapping
from typing import Annotated, Any

from typing_extensions import TypeAliasType

from dxecon.errors import listed
from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, Texts, described
from dxecon.spec.sections.by import HAS_BY, TRUE_STATE, By, Cases, VaryingCost, VaryingValue
from dxecon.spec.sections.values import IS_JOINT, PROPORTION, JointSpec, ValueSpec
from dxecon.spec.shapes import Condition, FirstThat, Omittable, has, such_as

SIDES = ("sensitivity", "specificity")
POINT_KEYS = ("fpf", "cutoff", "cutoffs")
_SOURCES = (("evidence",), ("repeat_of",), ("results",), SIDES)
_IS_BY_TEST = Condition(
    lambda raw: isinstance(raw, Mapping) and raw.get("by", TRUE_STATE) != TRUE_STATE,
    HAS_BY.schema | {"properties": {"by": {"not": {"const": TRUE_STATE}}}},
)

# The chance of each result, in one true state.
Row = Annotated[
    JointSpec | Annotated[dict[str, VaryingValue], such_as("{high: 0.6, low: rest} for a state")],
    FirstThat(IS_JOINT),
]
VaryingRow = TypeAliasType(
    "VaryingRow", Annotated[Annotated[By[Row], Cases(lambda: VaryingRow)] | Row, FirstThat(HAS_BY)]
)
# A row for each true state, perhaps within each result of another test.
Results = TypeAliasType(
    "Results",
    Annotated[
        Annotated[By[Row], Cases(lambda: VaryingResults)]
        | Annotated[By[Row], Cases(lambda: VaryingRow)],
        FirstThat(_IS_BY_TEST),
    ],
)
VaryingResults = TypeAliasType(
    "VaryingResults",
    Annotated[Annotated[By[Row], Cases(lambda: VaryingResults)] | Results, FirstThat(HAS_BY)],
)


class Cutoffs(Part):
    """Two cut-offs of one measurement."""

    low: ValueSpec = described("The lower cut-off.")
    high: ValueSpec = described("The upper cut-off.")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        HERE.every(fields, cls.names(), "cut-off")
        return fields


class PairedPersistence(Part):
    """A persistence from a study of a test and its repeat in the same people."""

    evidence: Text = described("The entry of evidence that has the paired results.")
    tests: Texts = described("The test and its repeat there, if it has more than those two.", [])
    lasting: Omittable[ValueSpec] = described(
        "The share of the study's correlation that lasts from round to round. By default, all.",
        None,
        json_schema_extra=PROPORTION,
    )


Persistence = Annotated[PairedPersistence | VaryingValue, FirstThat(has("evidence"))]


class TestSpec(Part):
    """A test's accuracy, cost and chance of failure."""

    __test__ = False  # its name would make pytest collect it

    sensitivity: Omittable[VaryingValue] = described(
        "The chance of a positive result in a diseased state.", None, json_schema_extra=PROPORTION
    )
    specificity: Omittable[VaryingValue] = described(
        "The chance of a negative result in any other state.", None, json_schema_extra=PROPORTION
    )
    results: Omittable[Results] = described(
        "For each true state, the chance of each result. One may be rest.", None
    )
    evidence: Text = described("The entry of evidence that gives this test's accuracy.", "")
    test: Text = described("Its name in that evidence, if not its own.", "")
    fpf: Omittable[ValueSpec] = described(
        "A point on the summary curve: 1 - specificity.", None, json_schema_extra=PROPORTION
    )
    cutoff: Omittable[ValueSpec] = described("A cut-off in the marker's own units.", None)
    cutoffs: Omittable[Cutoffs] = described(
        "Two cut-offs, which give the results below, between and above.", None
    )
    repeat_of: Text = described("The test that this repeats on a new sample.", "")
    failure: Omittable[VaryingValue] = described(
        "The chance of the result failed.", None, json_schema_extra=PROPORTION
    )
    persistence: Omittable[Persistence] = described(
        "The latent correlation between one person's results in different rounds.",
        None,
        json_schema_extra=PROPORTION,
    )
    cost: Omittable[VaryingCost] = described("The cost of doing the test once.", None)
    qalys: Omittable[VaryingValue] = described("The QALYs from doing it. A harm is negative.", None)
    label: Text = described("The name to display.", "")

    @property
    def point(self) -> str:
        """Which of `POINT_KEYS` it gives, if any."""
        return next(filter(self.given, POINT_KEYS), "")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        sources = [keys for keys in _SOURCES if fields.keys() & keys]
        points = [key for key in POINT_KEYS if key in fields]
        if "repeat_of" in fields and sources[-1] == SIDES and not points:
            sources.pop()  # a repeat may differ on one side
        if len(sources) != 1:
            found = f"has {listed(f'`{keys[0]}`' for keys in sources)}" if sources else "has none"
            raise HERE.error(
                "a test takes its accuracy from one of `sensitivity` with `specificity`, "
                f"`evidence`, `results` or `repeat_of`. This one {found}."
            )
        if missing := [key for key in sources[0] if key not in fields]:
            raise HERE.error(f"{missing[0]!r} is missing. Add it.")
        if "test" in fields and "evidence" not in fields:
            raise (HERE / "test").error(
                "`test` picks a test from `evidence`, and there is none here."
            )
        if len(points) > 1:
            raise (HERE / points[1]).error(f"give one of {listed(points, 'or')}, not both.")
        return fields
