"""Annotations for the parts of a model that can be written in more than one way.

Each tells pydantic how to read the part, and the JSON Schema how to describe it.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Annotated, Any, TypeVar, get_args

import pandas as pd
from pydantic import BeforeValidator, GetCoreSchemaHandler, GetJsonSchemaHandler, GetPydanticSchema
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from dxecon.spec.places import HERE, shown
from dxecon.spec.records import BRANCH

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Condition:
    """A test of what was written, in Python and in JSON Schema."""

    holds: Callable[[object], bool]
    schema: JsonSchemaValue


def has(*keys: str) -> Condition:
    """The condition that it is a mapping with any of these keys."""
    return Condition(
        lambda raw: isinstance(raw, Mapping) and any(key in raw for key in keys),
        {"type": "object", "anyOf": [{"required": [key]} for key in keys]},
    )


IS_MAPPING = Condition(lambda raw: isinstance(raw, Mapping), {"type": "object"})
IS_LIST = Condition(lambda raw: isinstance(raw, list | tuple), {"type": "array"})
IS_BY_TRAIT = Condition(
    lambda raw: (
        isinstance(raw, Mapping) and isinstance(raw.get("by"), str) and raw["by"] != "state"
    ),
    {
        "type": "object",
        "required": ["by"],
        "properties": {"by": {"type": "string", "not": {"const": "state"}}},
    },
)
IS_UNANNOTATED_MAPPING = Condition(
    lambda raw: isinstance(raw, Mapping) and "value" not in raw and not IS_BY_TRAIT.holds(raw),
    {"type": "object", "not": {"anyOf": [{"required": ["value"]}, IS_BY_TRAIT.schema]}},
)


class FirstThat:
    """Read a union as the first member whose condition holds. The last member needs none.

    So a mistake is told of the one member that the user meant, and not of each in turn.
    """

    def __init__(self, *conditions: Condition) -> None:
        self.conditions = conditions

    def _branch(self, raw: object) -> str:
        holding = (at for at, condition in enumerate(self.conditions) if condition.holds(raw))
        return f"{BRANCH}{next(holding, len(self.conditions))}"

    def __get_pydantic_core_schema__(self, union: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        members = map(handler.generate_schema, get_args(union))
        branches = {f"{BRANCH}{at}": member for at, member in enumerate(members)}
        return core_schema.tagged_union_schema(branches, self._branch)

    def __get_pydantic_json_schema__(
        self, schema: Any, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        *members, chain = handler(schema)["oneOf"]
        for condition, member in reversed(list(zip(self.conditions, members, strict=True))):
            chain = {"if": condition.schema, "then": member, "else": chain}
        return chain


@dataclass(frozen=True, eq=False)
class Leaf:
    """A part with no parts of its own, which `read` checks and `schema` describes."""

    read: Callable[[Any], object]
    schema: JsonSchemaValue

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.read)

    def __get_pydantic_json_schema__(self, *_: object) -> JsonSchemaValue:
        return dict(self.schema)


def such_as(example: str) -> BeforeValidator:
    """For a mapping whose keys are the user's own names. A mistake shows this example."""
    return BeforeValidator(partial(HERE.mapping, example=example))


def one_of(choices: Collection[str], what: str) -> Leaf:
    """For a word from a list. A mistake calls it an unknown `what`."""
    return Leaf(partial(HERE.choose, known=choices, what=what), {"enum": list(choices)})


def blank_is_empty(raw: object) -> object:
    """For a mapping whose key may stand with nothing under it."""
    return {} if raw is None else raw


def _table_source(raw: object) -> object:
    if not isinstance(raw, str | PathLike | pd.DataFrame):
        raise ValueError(f"expected the name of a file, but found {shown(raw)}.")
    return raw


def _switch(raw: object) -> bool:
    if not isinstance(raw, bool):
        raise ValueError(f"write true or false, not {shown(raw)}.")
    return raw


# Marks a key that is not a value, yet may be replaced by name. The model is then built anew.
SHAPING = object()
# A key that may be left out, and is then None, but may not be left blank.
Omittable = Annotated[
    T | None, GetPydanticSchema(lambda union, handler: handler.generate_schema(get_args(union)[0]))
]
# A section that gives each of its entries a name.
Named = Annotated[dict[str, T], such_as("{name: ...}"), BeforeValidator(blank_is_empty)]
# What can be checked only once a name is resolved or a file is read, as the new value of a
# scenario can. Whatever knows its meaning passes it to `parse`.
Deferred = Annotated[object, Leaf(lambda raw: raw, {})]
AnyText = Annotated[str, Leaf(str, {"type": ["string", "number"]})]
Switch = Annotated[bool, Leaf(_switch, {"type": "boolean"})]
TableSource = Annotated[str | PathLike[str] | pd.DataFrame, Leaf(_table_source, {"type": "string"})]
