"""Changes to a model by name, as `replace`, `--set`, a scenario and a subgroup make them."""

from collections.abc import Mapping
from typing import NamedTuple

from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.records import parse, plain_copy
from dxecon.spec.sections.settings import Settings

# The keys that are not values, but shape a Markov model or a lookup, by how deep each lies.
_SHAPING: dict[str, dict[int, tuple[str, ...]]] = {
    "markov": {1: ("counting", "discount_at"), 3: ("tunnel",), 5: ("survival",)},
    "lookups": {1: ("file", "key", "value", "beyond", "life_table", "sex", "period", "holds")},
}


class Replacement(NamedTuple):
    """A new value for a name. It is kept beside the spec, since it may read the old value."""

    name: str
    value: object  # as written
    place: Place


def shaping_key(spec: ModelSpec, name: str) -> tuple[str, ...] | None:
    """The keys that lead to `name`, if it shapes a Markov model or a lookup of this spec."""
    for section, keys in _SHAPING.items():
        *path, key = name.removeprefix(f"{section}.").split(".")
        if key in keys.get(len(path), ()):
            part = plain_copy(getattr(spec, section))
            for step in path:
                part = part.get(step) if isinstance(part, dict) else None
            if isinstance(part, dict):
                return section, *path, key
    return None


def with_setting(settings: Settings, key: str, inner: str, value: object, place: Place) -> Settings:
    """The settings with a new value for `key` or, as in `discount.costs`, for a key inside it."""
    written = settings.written()
    if inner:
        others = written.get(key)
        value = {**(others if isinstance(others, Mapping) else {}), inner: value}
    return parse(Settings, written | {key: value}, place)
