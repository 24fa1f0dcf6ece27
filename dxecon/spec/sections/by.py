"""Values that differ `by` true state, or by another test's result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypeAliasType

from dxecon.spec.places import HERE
from dxecon.spec.sections.values import Cost, ValueSpec
from dxecon.spec.shapes import FirstThat, has

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

TRUE_STATE = "state"
HAS_BY = has("by")


@dataclass(frozen=True, eq=False)
class By(Generic[T_co]):
    """One case for each true state, or for each result of a test."""

    key: str  # "state", or the name of a test
    cases: Mapping[str, "T_co | By[T_co]"]


Varying: TypeAlias = T | By[T]


@dataclass(frozen=True, eq=False)
class Cases:
    """Read `{by: KEY, CASE: ...}` as a `By`. With no `by`, the cases are the true states."""

    shape: Callable[[], object]  # gives that of each case, which may be the one being defined

    def __get_pydantic_core_schema__(self, _: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        cases = core_schema.dict_schema(values_schema=handler.generate_schema(self.shape()))
        return core_schema.no_info_wrap_validator_function(self._read, cases)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        description = "state, a test or a trait. Give a value for each state, result or level."
        return handler(schema) | {
            "properties": {"by": {"type": "string", "description": description}}
        }

    @staticmethod
    def _read(raw: object, read_cases: Callable[[object], Any]) -> By[Any]:
        cases = HERE.mapping(raw, "{diseased: {high: 0.6, low: rest}}")
        key = cases.pop("by", TRUE_STATE)
        return By(key, read_cases(cases))


VaryingValue = TypeAliasType(
    "VaryingValue",
    Annotated[Annotated[By[ValueSpec], Cases(lambda: VaryingValue)] | ValueSpec, FirstThat(HAS_BY)],
)
VaryingCost = TypeAliasType(
    "VaryingCost",
    Annotated[Annotated[By[Cost], Cases(lambda: VaryingCost)] | Cost, FirstThat(HAS_BY)],
)
