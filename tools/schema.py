"""Write the JSON Schema of model files: `python tools/schema.py`.

Keys, descriptions, types, bounds and defaults all come from the classes that read a model: those
of `dxecon.spec` and, for `evidence`, the options of each model of synthesis.
"""

import json
from collections import defaultdict

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from dxecon.cli.new import SCHEMA
from dxecon.spec.model import FORMAT, ModelFile
from dxecon.spec.records import as_list
from dxecon.spec.sections.markov import state_or_blank
from dxecon.spec.sections.pathways import KINDS
from dxecon.spec.shapes import blank_is_empty
from dxecon.synthesis.catalogue import MODELS, family_of
from dxecon.synthesis.evidence.entries import OF_THE_RUN, SOURCES, Common, Sources

BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
# Where a reader wants a number, it also takes arithmetic that names no value, such as 1 / 12.
CONSTANT = {
    "pattern": r"^[-+*/^().0-9eE ]+$|[a-z]\(",
    "patternErrorMessage": "Write a number, with no comma, % or currency sign.",
}


class AsTyped(GenerateJsonSchema):
    """Pydantic's schema, widened to all that a user may type."""

    def float_schema(self, schema):
        return super().float_schema(schema) | {"type": ["number", "string"], **CONSTANT}

    def int_schema(self, schema):
        return super().int_schema(schema) | {"type": ["integer", "string"], **CONSTANT}

    def str_schema(self, schema):
        return {"type": ["string", "number"]}

    def function_before_schema(self, schema):
        inner, reader = super().function_before_schema(schema), schema["function"]["function"]
        if reader is as_list:
            return {"anyOf": [inner["items"], inner]}
        if reader in (blank_is_empty, state_or_blank):
            return {"anyOf": [inner, {"type": "null"}]}
        return inner

    def field_title_should_be_set(self, schema):
        return False

    def sort(self, value, parent_key=None):
        return value


def tidied(part, *, are_names=False):
    """In draft 7, which editors read, and with no title or default that says nothing."""
    if isinstance(part, list):
        return [tidied(item) for item in part]
    if not isinstance(part, dict):
        return part
    if are_names:
        return {name: tidied(item) for name, item in part.items()}
    found = {
        BOUNDS.get(key, key): tidied(item, are_names=key in ("properties", "definitions"))
        for key, item in part.items()
        if key != "title" and (key != "default" or item)
    }
    if "$ref" in found and len(found) > 1:  # draft 7 ignores whatever stands beside a reference
        found["allOf"] = [{"$ref": found.pop("$ref")}]
    return found


def schema_of(record, definitions):
    """A record's schema. Those of its parts are added to `definitions`."""
    template = "#/definitions/{model}"
    found = TypeAdapter(record).json_schema(ref_template=template, schema_generator=AsTyped)
    definitions |= found.pop("$defs", {})
    return found


def evidence(definitions):
    """The keys of every model, of which an entry may use those of its own.

    A key that several models have is described by the first.
    """
    common = schema_of(Sources, definitions)["properties"]
    common |= schema_of(Common, definitions)["properties"]
    shapes, descriptions, rules = defaultdict(list), {}, []
    for model in MODELS:
        family = family_of(model)
        own = schema_of(family.options, definitions)["properties"]
        own = {key: field for key, field in own.items() if key not in OF_THE_RUN}
        for key, field in own.items():
            field.pop("default", None)
            if description := field.pop("description", None):
                descriptions.setdefault(key, description)
            if field not in shapes[key]:
                shapes[key].append(field)
        rules.append(
            {
                "if": {"properties": {"model": {"const": model}}, "required": ["model"]},
                "then": {
                    "propertyNames": {"enum": [*common, *own]},
                    "properties": {"method": {"enum": list(family.methods)}},
                },
            }
        )
    methods = dict.fromkeys(method for model in MODELS for method in family_of(model).methods)
    shapes |= {"model": [{"enum": list(MODELS)}], "method": [{"enum": list(methods)}]}
    options = {key: {"description": descriptions[key], "anyOf": shapes[key]} for key in shapes}
    return {
        "type": "object",
        "properties": common | options,
        "additionalProperties": False,
        "allOf": [{"oneOf": [{"required": [source]} for source in SOURCES]}, *rules],
    }


def allow_for(definitions):
    """Let an editor check a family as the node that it will be, and offer each kind of node."""
    nodes = {kind: definitions[f"{kind.split('_')[0].title()}Node"]["properties"] for kind in KINDS}
    for keys in nodes.values():
        keys["for"] = definitions["Family"]["properties"]["for"]
    definitions["TargetSpec"]["properties"]["for"] = definitions["Family"]["properties"]["for"]
    targets = definitions["CalibrationSpec"]["properties"]["targets"]["then"]
    targets["additionalProperties"] = {"$ref": "#/definitions/TargetSpec"}
    definitions["Family"] = {"$ref": "#/definitions/PathwaySpec"}
    offered = {kind: {"description": keys[kind]["description"]} for kind, keys in nodes.items()}
    definitions["PathwaySpec"]["properties"] = offered


def allow_value_around_joints(definitions):
    """`JointSpec.prepare` takes a joint input out from under `value`."""
    inner = {"description": "The joint input.", "$ref": "#/definitions/JointSpec"}
    definitions["JointSpec"]["properties"]["value"] = inner


def build():
    definitions = {}
    whole = schema_of(ModelFile, definitions)
    definitions["Evidence"] = evidence(definitions)
    entries, _ = whole["properties"]["evidence"]["anyOf"]
    entries["additionalProperties"] = {"$ref": "#/definitions/Evidence"}
    allow_for(definitions)
    allow_value_around_joints(definitions)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"dxecon model file, format {FORMAT}",
        **tidied(whole | {"definitions": definitions}),
    }


if __name__ == "__main__":
    text = json.dumps(build(), indent=1)
    SCHEMA.write_text(text + "\n", "utf-8", newline="\n")
