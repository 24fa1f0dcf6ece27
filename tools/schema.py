"""Write the JSON Schema of model files: `python tools/schema.py`.

Keys, types, bounds and defaults come from the classes that read a model. schema.yaml adds each
key's description, and the shapes that those classes leave to other code.
"""

import json
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name

from ruamel.yaml import YAML

from dxecon.cli.new import SCHEMA
from dxecon.decision.build import SECTIONS
from dxecon.decision.pathways.reading import _KINDS
from dxecon.decision.testing.tests import NODE_KEYS
from dxecon.synthesis.catalogue import MODELS, family_of
from dxecon.synthesis.evidence.entries import _OF_THE_RUN, SOURCES, _Common

SOURCE = Path(__file__).with_name("schema.yaml")
BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
# Where a reader wants a number, it also takes arithmetic that names no value, such as 1 / 12.
CONSTANT = {
    "pattern": r"^[-+*/^().0-9eE ]+$|[a-z]\(",
    "patternErrorMessage": "Write a number, with no comma, % or currency sign.",
}


def ref(name):
    return {"$ref": f"#/definitions/{name}"}


def shape(written):
    """A schema from `NAME`, `many NAME`, `list NAME`, `one of module:CHOICES` or a schema."""
    if not isinstance(written, str):
        return written
    if written.startswith("one of "):
        return {"enum": list(resolve_name(written.split()[-1]))}
    if written.startswith("many "):
        return {"type": ["object", "null"], "additionalProperties": shape(written[5:])}
    if written.startswith("list "):
        return {"type": "array", "items": shape(written[5:])}
    return ref(written)


def expand(part):
    """Put each shape in the place of its `{is: ...}`."""
    if isinstance(part, list):
        return [expand(item) for item in part]
    if not isinstance(part, dict):
        return part
    return shape(part["is"]) if "is" in part else {key: expand(v) for key, v in part.items()}


def as_typed(field):
    """Pydantic's schema of a field, widened to all that a user may type for it."""
    if "anyOf" in field:
        return {"anyOf": [as_typed(choice) for choice in field["anyOf"]]}
    kind = field.get("type")
    if "enum" in field:
        return {"enum": field["enum"]}
    if kind in ("number", "integer"):
        bounds = {BOUNDS.get(k, k): v for k, v in field.items() if k in (*BOUNDS, *BOUNDS.values())}
        return {"type": [kind, "string"], **CONSTANT, **bounds}
    if kind == "string":
        return {"type": ["string", "number"]}
    if kind == "array":
        item = as_typed(field["items"])
        return {"anyOf": [item, {"type": "array", "items": item}]}
    if kind == "object" and isinstance(inner := field.get("additionalProperties"), dict):
        return {"type": "object", "additionalProperties": as_typed(inner)}
    return {"type": kind} if kind else {}


def fields_of(record):
    """Each key's schema, with its default if it has one worth showing."""
    found = record.model_json_schema()["properties"]
    return {
        key: as_typed(field) | ({"default": field["default"]} if field.get("default") else {})
        for key, field in found.items()
    }


def described(name, fields, entry):
    """An object with just these keys, each of which `entry` must describe."""
    if odd := fields.keys() ^ entry["keys"].keys():
        raise SystemExit(f"{SOURCE.name} and the reader of {name} differ in {sorted(odd)}.")
    properties = {}
    for key, written in entry["keys"].items():
        own, description = written if isinstance(written, list) else (None, written)
        schema = expand(shape(own)) if own else fields[key]
        if "$ref" in schema:  # draft 7 ignores whatever stands beside a reference
            schema = {"allOf": [schema]}
        default = {k: v for k, v in fields[key].items() if k == "default"}
        properties[key] = {"description": description, **schema, **default}
    whole = {"type": "object", "properties": properties, "additionalProperties": False}
    return whole | expand(entry.get("also", {}))


def from_record(name, entry):
    record = resolve_name(entry["reader"])
    required = record.model_json_schema().get("required")
    return described(name, fields_of(record), entry) | ({"required": required} if required else {})


def evidence(entry):
    """The keys of every model, of which an entry may use those of its own."""
    common = {source: {} for source in SOURCES} | fields_of(_Common)
    variants, rules = defaultdict(list), []
    for model in MODELS:
        family = family_of(model)
        own = {k: v for k, v in fields_of(family.options).items() if k not in _OF_THE_RUN}
        for key, field in own.items():
            field.pop("default", None)
            variants[key] += [field] * (field not in variants[key])
        rules.append(
            {
                "if": {"properties": {"model": {"const": model}}, "required": ["model"]},
                "then": {
                    "propertyNames": {"enum": [*common, *own]},
                    "properties": {"method": {"enum": list(family.methods)}},
                },
            }
        )
    fields = {key: ways[0] if len(ways) == 1 else {"anyOf": ways} for key, ways in variants.items()}
    one_source = {"oneOf": [{"required": [source]} for source in SOURCES]}
    return described("evidence", fields | common, entry) | {"allOf": [one_source, *rules]}


def pathways(nodes, common):
    """A node's kind is the first of the reader's kinds that it has as a key."""
    found, choice = {}, {"anyOf": [{"required": [kind]} for kind in _KINDS]}
    for kind in reversed(_KINDS):
        entry, name = nodes[kind], f"{kind}_node"
        fields = {key: {} for key in (*entry["keys"], *NODE_KEYS, "for")}
        found[name] = described(name, fields, entry | {"keys": entry["keys"] | common})
        choice = {"if": {"type": "object", "required": [kind]}, "then": ref(name), "else": choice}
    offered = {kind: {"description": nodes[kind]["keys"][kind][1]} for kind in _KINDS}
    return found | {"pathway": {"type": ["string", "object"], "properties": offered, **choice}}


def build():
    source = YAML(typ="safe").load(SOURCE.read_text("utf-8"))
    sections = {key: {} for key in ("format", "comparator", *SECTIONS)}
    definitions = {name: from_record(name, entry) for name, entry in source["records"].items()}
    definitions["evidence"] = evidence(source["evidence"])
    definitions |= pathways(source["nodes"], source["any_node"])
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "dxecon model file, format 1",
        **described("the file", sections, source["file"]),
        "definitions": definitions | expand(source["shapes"]),
    }


def text():
    return json.dumps(build(), indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(text(), "utf-8", newline="\n")
