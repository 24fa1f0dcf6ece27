"""Changes to a model by name, as `replace`, `--set`, a scenario and a subgroup make them."""

from collections.abc import Mapping
from typing import NamedTuple

from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.records import Part, parse
from dxecon.spec.sections.planning import BUDGET, CAPACITY, planning_key
from dxecon.spec.sections.settings import Settings
from dxecon.spec.sections.spreads import SAYS_WHICH
from dxecon.spec.shapes import SHAPING


class Replacement(NamedTuple):
    """A new value for a name. It is kept beside the spec, since it may read the old value."""

    name: str
    value: object  # as written
    place: Place


def shaping_key(spec: ModelSpec, name: str, value: object = None) -> tuple[str, ...] | None:
    """The keys that lead to `name`, if it, or this new value of it, shapes a part of this spec."""
    for section in ("markov", "lookups", "outcomes", "calibration"):
        *path, key = name.removeprefix(f"{section}.").split(".")
        part: object = getattr(spec, section)
        for step in path:
            entries = vars(part) if isinstance(part, Part) else part
            part = entries.get(step) if isinstance(entries, Mapping) else None
        if isinstance(part, str) and path[1:2] == ["partition"] and key == "survival":
            return section, *path  # a curve that was written alone
        field = type(part).model_fields.get(key) if isinstance(part, Part) else None
        is_spread = key in ("start_age", "after") and SAYS_WHICH.holds(value)
        if field and (SHAPING in field.metadata or is_spread):
            return section, *path, key
    return planning_key({BUDGET: spec.budget, CAPACITY: spec.capacity}, name, value)


def with_setting(settings: Settings, key: str, inner: str, value: object, place: Place) -> Settings:
    """The settings with a new value for `key` or, as in `discount.costs`, for a key inside it."""
    written = settings.written()
    if inner:
        others = written.get(key)
        value = {**(others if isinstance(others, Mapping) else {}), inner: value}
    return parse(Settings, written | {key: value}, place)
