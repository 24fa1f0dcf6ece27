"""Parts of a model that have a fixed set of keys, checked by pydantic and explained by us."""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from dxecon.formulas.formula import no_names, parse_formula
from dxecon.formulas.operations import LARGEST
from dxecon.spec.places import Place, shown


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
    return list(raw) if isinstance(raw, list | tuple | range | np.ndarray) else [raw]


Number = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_whole)]
Text = Annotated[str, BeforeValidator(_text)]
Numbers = Annotated[list[Number], BeforeValidator(as_list)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def given(self, key: str) -> bool:
        return key in self.model_fields_set

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.model_fields)


R = TypeVar("R", bound=Record)


def parse(record: type[R], raw: object, place: Place) -> R:
    keys = [field.alias or name for name, field in record.model_fields.items()]
    fields = place.mapping(raw, f"{{{keys[0]}: ...}}")
    place.only(fields, keys)
    try:
        return record.model_validate(fields)
    except ValidationError as error:
        raise _explain(error.errors()[0], place) from None


def _explain(problem: Mapping[str, Any], place: Place) -> Exception:
    for key in problem["loc"]:
        place /= key
    if problem["type"] == "missing":
        return place.error(f"{problem['loc'][-1]!r} is missing. Add it.")
    if problem["type"] == "value_error":
        return place.error(str(problem["ctx"]["error"]))
    wanted = problem["msg"].replace("Input", "it")
    text = f"found {shown(problem['input'])}, but {wanted[0].lower()}{wanted[1:]}."
    share = 1 in map(problem.get("ctx", {}).get, ("lt", "le"))
    return place.error(text + " Write it as a proportion: 0.035 for 3.5%." * share)
