"""The side of its cut-off on which each marker of a cohort is positive."""

from dataclasses import replace
from typing import Any

from dxecon.app.draft import Draft
from dxecon.app.form.values import GONE
from dxecon.app.yaml_edits import at, entries
from dxecon.errors import InputError
from dxecon.spec.records import as_list
from dxecon.synthesis.models.markers.options import POSITIVE_SIDES, same_name


def direction(draft: Draft, entry: str, marker: str) -> str:
    """Blank where the model file gives the sides in order, with no names."""
    general, named = _written(draft, entry, "positive")
    if own := same_name(marker, named):
        return named[own]
    words = {word.strip() for text in general for word in text.split(",")} or {POSITIVE_SIDES[0]}
    return words.pop() if len(words) == 1 else ""


def set_direction(draft: Draft, entry: str, marker: str, value: str) -> Draft:
    if not same_name(marker, _markers(draft, entry)):
        raise InputError(GONE)
    if value not in POSITIVE_SIDES:
        raise InputError("Choose above or below.")
    return _with_side(draft, entry, marker, value)


def with_directions_following(before: Draft, draft: Draft) -> Draft:
    """`positive` may name only markers in use, so a side leaves and returns with its marker."""
    for entry, own in entries(draft.sections, "evidence").items():
        if not at(own, ("people",)):
            continue
        old, new = _markers(before, entry), _markers(draft, entry)
        aside = dict(draft.set_aside.get(key := f"positive in {entry}", {}))
        for marker, side in _written(draft, entry, "positive")[1].items():
            if same_name(marker, old) and not same_name(marker, new):
                draft, aside[marker] = _with_side(draft, entry, marker, ""), side
        for marker in list(aside):
            if same_name(marker, new) and not same_name(marker, old):
                draft = _with_side(draft, entry, marker, aside.pop(marker))
        if aside or key in draft.set_aside:
            draft = replace(draft, set_aside={**draft.set_aside, key: aside})
    return draft


def _markers(draft: Draft, entry: str) -> list[str]:
    """Those that the entry lists, and those that the model's tests take from it."""
    columns, defined = _written(draft, entry, "test")
    tests = entries(draft.sections, "tests")
    own = (name for name, test in tests.items() if at(test, ("evidence",)) == entry)
    return [*columns, *defined, *(str(tests[name].get("test") or name) for name in own)]


def _written(draft: Draft, entry: str, key: str) -> tuple[list[str], dict[str, str]]:
    """An option's bare words, and those given as NAME=word or {NAME: word}."""
    bare, named = list[str](), dict[str, str]()
    for item in as_list(at(draft.sections, ("evidence", entry, key)) or []):
        if isinstance(item, dict):
            named |= {str(name): ",".join(map(str, as_list(own))) for name, own in item.items()}
        elif "=" in str(item):
            name, _, word = str(item).partition("=")
            named[name.strip()] = word.strip()
        else:
            bare.append(str(item))
    return bare, named


def _with_side(draft: Draft, entry: str, marker: str, side: str) -> Draft:
    """A blank side takes the marker out. Every other marker keeps the side that it had."""
    general, named = _written(draft, entry, "positive")
    named = named | {same_name(marker, named) or marker: side}
    named = {name: word for name, word in named.items() if word}
    items: list[Any] = [*general, *([named] if named else [])]
    keys = ("evidence", entry, "positive")
    return draft.put(keys, items[0] if len(items) == 1 else items) if items else draft.without(keys)
