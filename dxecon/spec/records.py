"""Parts of a model that have a fixed set of keys, checked by pydantic and explained by us."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.functional_validators import ModelWrapValidatorHandler

from dxecon.formulas.formula import no_names, parse_formula
from dxecon.formulas.operations import LARGEST
from dxecon.spec.places import HERE, Misshapen, Place, shown


def _number(raw: object) -> float:
    if isinstance(raw, str) and not (formula := parse_formula(raw)).names:
        raw = formula.evaluate(no_names).item()
    if isinstance(raw, bool) or not isinstance(raw, Real) or not -LARGEST <= raw <= LARGEST:  # type: ignore[operator]
        raise ValueError(f"expected a number, but found {shown(raw)}.")
    return float(raw)


def _whole(raw: object) -> int:
    if not _number(raw).is_integer():
        raise ValueError(f"expected a whole number, but found {shown(raw)}.")
    return int(str(raw)) if str(raw).isdecimal() else int(_number(raw))


def _text(raw: object) -> str:
    if isinstance(raw, bool) or not isinstance(raw, str | Real):
        raise ValueError(f"expected text, but found {shown(raw)}. Put it in quotation marks.")
    return str(raw)


def as_list(raw: object) -> list[Any]:
    """The items of a sequence, or else the one item."""
    return list(raw) if isinstance(raw, list | tuple | range | np.ndarray) else [raw]


Number = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_whole)]
Text = Annotated[str, BeforeValidator(_text)]
Numbers = Annotated[list[Number], BeforeValidator(as_list)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]


def described(description: str, default: object = ..., **options: Any) -> Any:
    """Declare a key of a record. The JSON Schema, and so an editor, shows its description.

    Parameters
    ----------
    description
        What the key means, in a sentence or two.
    default
        Its value when it is left out. Without one, the key is required.
    **options
        Further arguments of `pydantic.Field`, such as `alias` or `ge`.
    """
    return Field(default, description=description, **options)


def offered(choices: Iterable[str]) -> dict[str, Any]:
    """The `json_schema_extra` of a key whose reader checks it against these choices."""
    return {"enum": list(choices)}


class Record(BaseModel):
    """A mapping with a fixed set of keys. A check raises `HERE.error`, or a `ValueError`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def given(self, key: str) -> bool:
        """Whether this key was written, and not left at its default."""
        return key in self.model_fields_set

    @classmethod
    def names(cls) -> list[str]:
        """Its keys, as a user writes them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Check which keys are given, before their values are checked. A subclass adds rules."""
        if cls.model_config["extra"] == "forbid":
            HERE.only(fields, cls.names())
        return fields

    @model_validator(mode="before")
    @classmethod
    def _keys(cls, raw: object) -> object:
        if isinstance(raw, cls):
            return raw
        example = "" if isinstance(raw, Mapping) else cls._example()
        return cls.prepare(HERE.mapping(raw, example))

    @classmethod
    def _example(cls) -> str:
        needed = [
            field.alias or name for name, field in cls.model_fields.items() if field.is_required()
        ]
        return f"{{{(needed or cls.names())[0]}: ...}}"


class Part(Record):
    """A record of a model, which can give back the very words and numbers that it was read from."""

    _source: Mapping[str, object] = PrivateAttr()

    def written(self) -> dict[str, Any]:
        """A copy of this part as the user wrote it, in plain dicts and lists."""
        return plain_copy(self._source)

    @model_validator(mode="wrap")
    @classmethod
    def _remember(cls, raw: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        self = read(raw)
        if self is not raw:
            self._source = raw
        return self


def plain_copy(raw: Any) -> Any:
    """A copy of the nested dicts and lists, in which each `Part` is as it was written."""
    if isinstance(raw, Part):
        return raw.written()
    if isinstance(raw, Mapping):
        return {key: plain_copy(value) for key, value in raw.items()}
    return [plain_copy(item) for item in raw] if isinstance(raw, list | tuple) else raw


def every_part(raw: Any) -> Iterator[Any]:
    """What was written, and then all that it holds at any depth."""
    yield raw
    if isinstance(raw, Mapping | list):
        for part in raw.values() if isinstance(raw, Mapping) else raw:
            yield from every_part(part)


def texts_in(raw: object) -> set[str]:
    """Each text, number and path that it holds, as text."""
    return {str(part) for part in every_part(raw) if isinstance(part, str | int | float | Path)}


R = TypeVar("R", bound=Record)
BRANCH = "\0"  # starts the step by which pydantic names a branch of a union, which is not a key
TOO_DEEP = "a pathway or a chain of tests is too deep to follow. Shorten it."


def parse(record: type[R], raw: object, place: Place) -> R:
    """Check `raw` as a record, and tell its first mistake with the place, cause and remedy."""
    return parse_as(record, raw, place)


def parse_as(shape: object, raw: object, place: Place) -> Any:
    """The same for any shape, such as a union."""
    try:
        return _adapter(shape).validate_python(raw)
    except ValidationError as error:
        raise _explain(error.errors()[0], place) from None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _explain(problem: Mapping[str, Any], place: Place) -> Exception:
    if problem["type"].startswith("recursion"):
        return place.error(TOO_DEEP)
    cause = problem.get("ctx", {}).get("error")
    for step in (*problem["loc"], *(cause.keys if isinstance(cause, Misshapen) else ())):
        if not str(step).startswith(BRANCH):
            place /= step
    if problem["type"] == "missing":
        return place.error(f"{problem['loc'][-1]!r} is missing. Add it.")
    if problem["type"] == "value_error":
        return place.error(str(cause))
    if problem["type"] == "dict_type" and "where" in problem["loc"][-1:]:
        return place.error(
            f"found {shown(problem['input'])}, but `where` gives each column its value or "
            'condition. Write it as in {age: ">= 50"} or {setting: primary care}.'
        )
    wanted = problem["msg"].replace("Input", "it")
    text = f"found {shown(problem['input'])}, but {wanted[0].lower()}{wanted[1:]}."
    if 1 in map(problem.get("ctx", {}).get, ("lt", "le")):
        text += " Write it as a proportion: 0.035 for 3.5%."
    return place.error(text)
