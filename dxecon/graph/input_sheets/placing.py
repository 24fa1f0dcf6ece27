"""From rows of inputs to their keys in a model, which is then read like any other."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from dxecon.errors import InputError, nearest
from dxecon.files import split_sheet
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.input_sheets.rows import Input, read_inputs
from dxecon.spec.places import Place, shown
from dxecon.spec.records import as_list, plain_copy
from dxecon.spec.sections.values import IS_JOINT, Notes, is_rest

INPUTS = "inputs"
_NOTES = (*Notes.names(), "price_year")
# A value's name starts with an entry of one of these, as `Scan.cost` does, or with the section.
_ENTRIES = ("tests", "markov", "cohorts", "dependence", "programmes", "pathways")
SECTIONS = ("parameters", "prevalence", "states", "outcomes", "traits", "subgroups", *_ENTRIES)


def with_inputs(sections: Mapping[str, Any], root: Place) -> dict[str, Any]:
    """The sections with each row of their `inputs` written in, and its cells noted at `root`."""
    if INPUTS not in sections:
        return dict(sections)
    found, place, inputs = plain_copy(sections), root / INPUTS, list[Input]()
    for source in as_list(found.pop(INPUTS)):
        inputs += read_inputs(place.table_source(source))
        root.origin.sheets |= {split_sheet(str(source))[0]} & root.origin.files.keys()
    seen: dict[tuple[str, ...], Input] = {}
    for own in _without_headings(inputs, found):
        keys = keys_of(own.name, found)
        if keys is None:
            raise own.error("name", _unknown(own.name, found))
        if (first := seen.setdefault(keys, own)) is not own:
            raise own.error("name", f"{own.name} is also in {first.cells['name']}. Keep one.")
        _write(own, keys, found, root)
    if not seen:
        raise place.error("there are no rows of inputs. Add some, or take this key out.")
    return found


def keys_of(name: str, sections: Mapping[str, Any]) -> tuple[str, ...] | None:
    """The keys that lead to the value of this name, if it can be kept in a sheet."""
    head, *rest = steps = tuple(name.split("."))
    if not rest:
        return steps if head == "prevalence" else ("parameters", head)
    if head in SECTIONS:
        return steps
    for section in (*_ENTRIES, "traits", "parameters"):
        if isinstance(entries := sections.get(section), Mapping) and head in entries:
            return section, *steps
    return None


def _unknown(name: str, sections: Mapping[str, Any]) -> str:
    head, held = name.partition(".")[0], [sections.get(section) for section in _ENTRIES]
    known = [*SECTIONS, *(str(key) for own in held if isinstance(own, Mapping) for key in own)]
    return (
        f"{name!r} names no value: {head!r} is no test, Markov model or other part of the model "
        f"that holds inputs.{nearest(head, known)} A parameter's name has no full stop, and "
        "settings stay in the model file."
    )


def _without_headings(inputs: list[Input], sections: Mapping[str, Any]) -> list[Input]:
    """A row with no value is a heading, such as "Costs", unless it looks like an input."""
    rest = {key: part for key, part in sections.items() if key not in ("title", "about")}
    words = set(re.findall(r"\w+", f"{rest} {[own.value for own in inputs]}"))
    for own in (own for own in inputs if own.value is None):
        is_name = re.fullmatch(r"\w+([._]\w+)+|prevalence", own.name)
        if is_name or own.name in words or own.notes.keys() - {"label"}:
            raise own.error("value", f"{own.name} has no value. Fill it in, or delete the row.")
    return [own for own in inputs if own.value is not None]


def _write(own: Input, keys: tuple[str, ...], sections: dict[str, Any], root: Place) -> None:
    part, cells = sections, root.origin.cells
    for depth, key in enumerate(keys[:-1], start=1):
        if part.get(key) is None:
            if key not in part and depth > 1:  # so a slip in any part of the name is laid to it
                cells[keys[:depth]] = own.cells["name"]
            part[key] = {}
        if not isinstance(part := part[key], dict):
            raise own.error(
                "name",
                f"{own.name} is a part of {root.within(keys[:depth])}, which is given "
                f"as a whole: {shown(part)}. Keep one of the two.",
            )
    old_value, old_notes = split_notes(part.get(keys[-1]))
    if old_value is not None and not _same(old_value, own.value):
        raise own.error(
            "value",
            f"{own.name} is {own.value} here, but {old_value} at {root.within(keys)}. Delete it "
            "from one of the two.",
        )
    value, inner_notes = split_notes(own.value)
    years = {str(each["price_year"]) for each in (old_notes, own.notes) if "price_year" in each}
    if len(years) > 1:
        raise own.error("price_year", f"{own.name} has another price year at {root.within(keys)}.")
    notes = _merged(old_notes, inner_notes, own.notes)
    is_plain = is_rest(value) or isinstance(value, list) or not (notes or keys[0] == "parameters")
    if is_plain and notes.get("confidential"):
        raise own.error("name", f"{own.value} cannot be confidential. Mark what it rests on.")
    part[keys[-1]] = value if is_plain else {"value": value, **notes}
    cells[keys] = own.cells["whole" if is_plain else "name"]
    if IS_JOINT.holds(value):
        part[keys[-1]], cells[keys] = {**value, **notes}, own.cells["whole"]
    cells |= {(*keys, key): own.cells[key] for key in ("value", *own.notes)}


def split_notes(raw: Any) -> tuple[Any, dict[str, Any]]:
    """A value as a model file has it, apart from its label, source and marks; and those."""
    is_annotated = isinstance(raw, Mapping) and (
        IS_JOINT.holds(raw) or raw.keys() <= {"value", *_NOTES}
    )
    if not is_annotated:
        return raw, {}
    notes = {key: raw[key] for key in _NOTES if key in raw}
    bare = {key: part for key, part in raw.items() if key not in notes}
    if bare.keys() != {"value"}:
        return bare or None, notes
    value, inner = split_notes(bare["value"])
    return value, _merged(inner, notes)


def _merged(*every: dict[str, Any]) -> dict[str, Any]:
    """The later notes win, but none takes a mark away."""
    marks = {"confidential": True} if any(own.get("confidential") is True for own in every) else {}
    return {key: note for own in every for key, note in own.items()} | marks


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return list(map(str, old)) == list(new) and all(map(_same, old.values(), new.values()))
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    return old == new or _meaning(old) == _meaning(new)


def _meaning(raw: object) -> object:
    """The same for a formula or a distribution, whatever its spacing and order of keywords."""
    try:
        tree = syntax_tree(str(raw))
    except InputError:
        return str(raw)
    if isinstance(tree, ast.Call) and tree.keywords and not tree.args:
        return _meaning(ast.unparse(tree.func)), {
            keyword.arg: _meaning(ast.unparse(keyword.value)) for keyword in tree.keywords
        }
    return tree.value if isinstance(tree, ast.Constant) else ast.dump(tree)
