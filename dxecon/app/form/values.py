"""A value of the model as a number with its standard error, or else as it is written."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dxecon.app.draft import Draft
from dxecon.app.yaml_edits import at, entries
from dxecon.errors import InputError
from dxecon.spec.places import Keys, Typed
from dxecon.spec.sections.values import IS_JOINT
from dxecon.spec.yaml_reader import read_scalar

FAMILIES = ("beta", "gamma", "lognormal", "normal")
CURRENCIES = ("GBP", "EUR", "USD")
GONE = "That is no longer in the model."
_BY_MOMENTS = re.compile(
    rf"({'|'.join(FAMILIES)})\(\s*mean\s*=\s*([^,\s]+)\s*,\s*se\s*=\s*([^)\s]+)\s*\)"
)
_PROPORTIONS = ("prevalence", "sensitivity", "specificity", "fpf", "failure", "states")


@dataclass(frozen=True)
class Field:
    keys: Keys
    label: str
    text: str  # its mean or, if it is not plain, all of it
    error: str = ""
    family: str = ""
    source: str = ""
    is_plain: bool = True  # a number, perhaps with a standard error
    may_vary: bool = True


def field(draft: Draft, keys: Keys, label: str = "", *, may_vary: bool = True) -> Field:
    raw, notes = at(draft.sections, keys), dict[str, Any]()
    while isinstance(raw, Mapping) and "value" in raw:
        raw, notes = raw["value"], {**raw, **notes}
    text = "" if raw is None else _text(raw)
    found = Field(keys, label or str(notes.get("label") or keys[-1]), text, may_vary=may_vary)
    found = replace(found, source=str(notes.get("source") or ""))
    if (moments := _BY_MOMENTS.fullmatch(text)) and all(map(_is_number, moments.groups()[1:])):
        return replace(found, family=moments[1], text=moments[2], error=moments[3])
    return replace(found, is_plain=raw is None or _is_number(text))


def fields(draft: Draft, keys: Keys, label: str, *, may_vary: bool = True) -> Iterator[Field]:
    """That at these keys, or one for each category or case there."""
    raw = at(draft.sections, keys)
    if isinstance(raw, list) or IS_JOINT.holds(raw):
        return
    if not isinstance(raw, Mapping) or "value" in raw:
        yield field(draft, keys, label, may_vary=may_vary)
        return
    for key in (key for key in raw if key != "by"):
        yield from fields(draft, (*keys, key), f"{label or keys[-1]}, {key}", may_vary=may_vary)


def people(draft: Draft) -> list[Field]:
    if "states" in draft.sections:
        return [own for own in fields(draft, ("states",), "Share") if own.text != "rest"]
    return [*fields(draft, ("prevalence",), "Prevalence, as a proportion")]


def willingness_to_pay(draft: Draft, label: str) -> Field:
    """The leading one. It is blank where the default or a preset gives it."""
    keys: Keys = ("settings", "wtp")
    keys += (0,) if isinstance(at(draft.sections, keys), list) else ()
    return field(draft, keys, label, may_vary=False)


def parameters(draft: Draft) -> list[Field]:
    names = entries(draft.sections, "parameters")
    return [own for name in names for own in fields(draft, ("parameters", name), "")]


def outcomes(draft: Draft) -> list[Field]:
    """Amounts that are typed under `outcomes`, and are not made of parameters."""
    named, found = entries(draft.sections, "parameters"), list[Field]()
    for state in entries(draft.sections, "outcomes"):
        for action in entries(draft.sections, "outcomes", state):
            for key in entries(draft.sections, "outcomes", state, action).keys() & {
                "cost",
                "qalys",
            }:
                label = f"{'Cost' if key == 'cost' else 'QALYs'} of {action}, if {state}"
                found += fields(draft, ("outcomes", state, action, key), label)
    found.sort(key=lambda own: own.keys[3])
    return [own for own in found if named.keys().isdisjoint(re.findall(r"\w+", own.text))]


def set_value(draft: Draft, keys: Keys, value: str) -> Draft:
    """A number, a distribution or a formula. The old value's standard error goes with it."""
    old, text = _existing(draft, keys), " ".join(value.split())
    if text == old.text:
        return draft
    if not text or re.search("[%£$€]", text) or re.fullmatch(r"[-+\d\s,.]+", text):
        _check_number(text, keys)
    if "wtp" in keys or _is_number(text):
        _check_number(text, keys)
    changed = draft.with_value(keys, read_scalar(text) if _is_number(text) else text)
    remark = f"The standard error of {old.error} went with the old value." if old.error else ""
    return replace(changed, remark=remark)


def set_error(draft: Draft, keys: Keys, value: str) -> Draft:
    old = _existing(draft, keys)
    return _uncertain(draft, old, value.strip(), old.family or _family(old))


def set_family(draft: Draft, keys: Keys, value: str) -> Draft:
    old = _existing(draft, keys)
    return _uncertain(draft, old, old.error, value if value in FAMILIES else old.family)


def set_text(draft: Draft, keys: Keys, value: str) -> Draft:
    """A title, a label or a choice. Blank leaves it to the default."""
    if keys[:-1] != ("settings",) and at(draft.sections, keys[:-1]) is None:
        raise InputError(GONE)
    text = " ".join(value.split())
    return draft.put(keys, text) if text else draft.without(keys)


def _existing(draft: Draft, keys: Keys) -> Field:
    if keys[0] != "settings" and at(draft.sections, keys[:-1]) is None:
        raise InputError(GONE)
    return field(draft, keys)


def _uncertain(draft: Draft, old: Field, error: str, family: str) -> Draft:
    if not _is_number(old.text):
        raise InputError("Enter the value first, as a number.")
    if error and not (_is_number(error) and float(error) >= 0):
        raise InputError("A standard error is a number above 0. Leave it empty for a fixed value.")
    if not (error and float(error)):
        return draft.with_value(old.keys, read_scalar(old.text))
    mean = float(old.text)
    if mean == 0:
        raise InputError(
            "A value of 0 with a standard error would be negative in half of the draws. Enter its "
            "mean first."
        )
    if family == "beta" and not 0 < mean < 1:
        raise InputError("A beta distribution needs a value between 0 and 1.")
    if family == "beta" and float(error) >= (most := math.sqrt(mean * (1 - mean))):
        raise InputError(f"At this value the standard error must be under {most:.3g}.")
    if family != "normal" and mean < 0:
        raise InputError(f"A {family} distribution needs a value above 0.")
    return draft.with_value(old.keys, f"{family}(mean={old.text}, se={error})")


def _family(own: Field) -> str:
    mean = float(own.text) if _is_number(own.text) else 1
    is_share = re.match("[pu]_|utility|uptake|attendance", str(own.keys[-1])) and 0 < mean < 1
    return "beta" if _is_proportion(own.keys) or is_share else "gamma" if mean > 0 else "normal"


def _is_proportion(keys: Keys) -> bool:
    return (keys[2] if keys[0] == "tests" else keys[0]) in _PROPORTIONS


def _check_number(text: str, keys: Keys) -> None:
    if not _is_number(text):
        raise InputError("Enter a number, such as 2500 or 0.25, with no unit and no commas.")
    if _is_proportion(keys) and not 0 <= float(text) <= 1:
        raise InputError("Enter a proportion between 0 and 1. Write 10% as 0.1.")
    if float(text) < 0 and ("wtp" in keys or (keys[0] == "tests" and keys[2] == "cost")):
        raise InputError("This cannot be negative.")


def _is_number(text: str) -> bool:
    return isinstance(number := read_scalar(text), Typed) and math.isfinite(number)


def _text(raw: object) -> str:
    return raw.text if isinstance(raw, Typed) else str(raw)
